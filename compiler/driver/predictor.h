/* Predictors: one C file that needs only libc and libm, and its header. */
#ifndef LRNNC_PREDICTOR_H
#define LRNNC_PREDICTOR_H

#include "driver/driver.h"
#include "emit/emit.h"

/* A failure is reported. */
void emit_predictor(GString *out, context *ctx, const compiled_template *t, const predictor_options *wanted);

/* ---- The runtime's files that predictors are made of, which embed.sh builds into lrnnc ---- */

typedef struct {
    const char *path;         /* as an #include spells it; NULL after the last */
    const char *const *lines; /* up to NULL */
} embedded_source;

extern const embedded_source embedded_sources[];

/* NULL if there is no such file. */
const char *embedded_text(context *ctx, const char *path);

/* Appends `library` and then, under #ifdef LRNN_MAIN, `program_text`. Each has its #include "..." lines replaced by
 * those headers, and is followed by the runtime's functions that it reaches, which are made static. */
void paste_runtime(GString *out, context *ctx, const char *library, const char *program_text);

/* Moves *at past the next identifier that is no member's name, and returns its start; or NULL at `end`. */
const char *next_identifier(const char **at, const char *end);

#endif
