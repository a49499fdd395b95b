/* Errors and named warnings: collected by all passes, then printed together in source order. */
#ifndef LRNNC_DIAGNOSTICS_H
#define LRNNC_DIAGNOSTICS_H

#include "base/context.h"

/* For a message about no file in particular. */
#define NOWHERE ((span){UINT32_MAX, 0, 0})

typedef enum {
    WARN_MISSING_PREDICATE,
    WARN_UNREAD_PREDICATE,
    WARN_SINGLETON_VARIABLE,
    WARN_DISCONNECTED_BODY,
    WARN_NEGATED_VARIABLE,
    WARN_HYPHENATED_VARIABLE,
    WARN_DOMAIN_ARITHMETIC,
    WARN_NO_EFFECT,
    WARN_REPEATED,
    WARN_OVERLAPPING_FACTS,
    WARN_SHIFTED_WEIGHT,
    WARNING_COUNT
} warning;

const char *warning_name(warning kind);

/* Obeys what follows "-W": NAME, no-NAME, error, error=NAME or no-error=NAME. False if there is no such warning. */
bool configure_warning(context *ctx, const char *option);

/* False if the next such message would be left out, so that no time need be spent on a suggestion for it. */
bool error_is_shown(context *ctx);
bool warning_is_shown(context *ctx, warning kind);
void report_warning(context *ctx, warning kind, span where, const char *format, ...) G_GNUC_PRINTF(4, 5);

/* A note that shows the line with `replacement` in place of `where`, which lies within one line. */
void report_mended_line(context *ctx, span where, const char *replacement);

/* An error of the runtime's: a bare cause, or a message that comes with its own place and source line. */
void report_runtime_error(context *ctx, const char *message);

/* "; did you mean 'name'?", or "" for NULL. */
const char *did_you_mean(context *ctx, const char *name);

/* A warning that -Werror made an error fails the compilation, but is not counted, so that later passes still run. */
uint32_t error_count(context *ctx);
bool compilation_failed(context *ctx);

/* Prints the diagnostics that were reported since the last call. */
void print_diagnostics(GString *out, context *ctx, bool in_colour);
/* The same, to standard error. */
void flush_diagnostics(context *ctx);

#endif
