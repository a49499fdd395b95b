/* Writes indented C, and is the one place where a template's text becomes a C name, string or comment. */
#ifndef LRNNC_EMIT_TEXT_H
#define LRNNC_EMIT_TEXT_H

#include "context.h"

typedef struct {
    GString *text;
    int depth;
} code;

code new_code(context *ctx, int depth);
void emit_line(code *c, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* These own the braces: `open` follows its line with one, and `reopen` also starts with the one that closes. */
void emit_open(code *c, const char *format, ...) G_GNUC_PRINTF(2, 3);
void emit_reopen(code *c, const char *format, ...) G_GNUC_PRINTF(2, 3);
void emit_close(code *c, const char *after);

/* `items` holds strings. Writes as many to a line as fit, each followed by a comma. */
void emit_items(code *c, const GPtrArray *items);

const char *join_items(context *ctx, const GPtrArray *items, const char *separator);

/* Letters, digits and underscores that recall `name`. They need a prefix to be sure of being no keyword. */
const char *c_word(context *ctx, const char *name);
const char *c_string(context *ctx, const char *text);
const char *c_comment(context *ctx, const char *text); /* without the delimiters */
const char *c_double(context *ctx, double number);

/* "file:line", or with the column too. The file has no folders, so the output is the same wherever it is compiled. */
const char *short_place(context *ctx, span where, bool with_column);

#endif
