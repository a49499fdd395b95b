/* The runtime's files that predictors are made of, built into lrnnc by embed.sh. */
#ifndef LRNNC_PREDICTOR_H
#define LRNNC_PREDICTOR_H

#include "base/context.h"
#include "base/program.h"
#include "driver/driver.h"
#include "emit/emit.h"

#include <string.h>

typedef struct {
    const char *path;         /* as an #include spells it; NULL after the last */
    const char *const *lines; /* up to NULL */
} embedded_source;

extern const embedded_source embedded_sources[];

/* ---- Items ---- */

/* Cuts a C file into what stands at its top level. It knows as much of C as the runtime's own files use. */

typedef enum {
    ITEM_OTHER,     /* a type */
    ITEM_DIRECTIVE, /* named if it defines a macro */
    ITEM_SYMBOL,    /* declares or defines a function or a variable */
    ITEM_FAMILY,    /* LRNN_MACRO(word, ...), which defines lrnn_word_*; its name is lrnn_word */
} item_kind;

typedef struct {
    item_kind kind;
    const char *start, *code, *end; /* blank lines and comments lie between the first two */
    const char *name;               /* or NULL */
    bool is_static;
} source_item;

/* Of source_item. They borrow the text. */
GArray *split_items(context *ctx, const char *text);

/* Moves *at past the next identifier that is no member's name, and returns its start; or NULL if none is before `end`.
 */
const char *next_identifier(const char **at, const char *end);

/* Unlike g_str_has_prefix, it does not measure the rest of the file. */
static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* ---- Paste ---- */

/* Joins generated code and the runtime's own sources into one file. */

/* The text of a file that is built into lrnnc, or NULL. */
const char *embedded_text(context *ctx, const char *path);

/* Appends `library` and then, under #ifdef LRNN_MAIN, `program_text`. Each comes after the runtime's functions that it
 * reaches, which are made static, and has its #include "..." lines replaced by those files. */
void paste_runtime(GString *out, context *ctx, const char *library, const char *program_text);

/* ---- Typed calls ---- */

/* The part of a predictor's header that follows the template: calls that add and ask for each predicate's atoms. */

const char *typed_calls(context *ctx, const program *prog, const char *prefix);

/* ---- Weights ---- */

/* A predictor's weights, as constant tables. */

/* Defines `built_in_predictor`, with the weights of the file `path`, or with NULL the template's own.
 * False after reporting that the file does not fit the template, or that there is none and weights are random. */
bool emit_built_in_weights(code *out, context *ctx, const compiled_template *t, const char *path);

/* ---- Emit predictor ---- */

/* Prints a predictor: one C file that needs only libc and libm, and its header. */

/* A failure is reported. */
void emit_predictor(GString *out, context *ctx, const compiled_template *t, const predictor_options *wanted);

#endif
