/* Runs the front end on a text. */
#ifndef LRNN_SUPPORT_FRONT_H
#define LRNN_SUPPORT_FRONT_H

#include "front/front.h"

typedef struct {
    context *ctx; /* owns the rest; the caller frees it */
    syntax_tree tree;
    program *prog;        /* NULL after an error */
    const char *messages; /* every diagnostic, which calls the file t.lrnn */
    const char *dump;     /* of the program, or "" */
} checked_text;

/* `defaults` is a preset; if NULL, the text's own applies, else `fuzzy`. `sample` is the text of an examples file, or
 * NULL. */
checked_text check_text(const char *text, const char *defaults, const char *sample);

/* A new file, which is removed when the context is freed. */
const char *write_scratch_file(context *ctx, const char *name, const char *text);

/* Fails the test unless each of the lines of `wanted` occurs in `text`, in that order. */
void expect_fragments(const char *text, const char *wanted, const char *subject);

/* The expansion of t.lrnn, then the messages. `define` and `sample` may be NULL. */
const char *expand_template(context *ctx, const char *text, const char *define, const char *sample);

#endif
