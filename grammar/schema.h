/* A template with schemas, as it is written: pieces of text, holes in its words, and the blocks that repeat them.
 *
 * Outside quotes, comments and imports, a "#" before a letter or "{" means nothing to the grammar proper. So a file
 * without one has no schemas, and goes to the parser as it is. The context owns everything here. */
#ifndef LRNNC_SCHEMA_H
#define LRNNC_SCHEMA_H

#include "ast.h"

typedef enum {
    FORMULA_NUMBER,
    FORMULA_WORD,      /* a parameter, or else the word itself */
    FORMULA_PARAMETER, /* `#text`, which must be one */
    FORMULA_QUOTED,
    FORMULA_LIST,
    FORMULA_CALL, /* of the function or operator `text` */
} formula_kind;

typedef struct {
    formula_kind kind;
    span span;
    const char *text;
    double number;
    GPtrArray *operands; /* of formula */
    uint32_t depth;
} formula;

typedef enum {
    PIECE_TEXT,
    PIECE_LINE_END,
    PIECE_HOLE,   /* `formula` */
    PIECE_WORD,   /* `body` holds its texts and holes */
    PIECE_LET,    /* #let name = formula */
    PIECE_FOR,    /* #for name in formula: body. Several names become nested loops */
    PIECE_OPEN,   /* #for Name: body. The name stays in the text, as a metavariable */
    PIECE_INVENT, /* #invent formula */
    PIECE_IF,     /* #if formula: body #else: otherwise */
} piece_kind;

typedef struct {
    piece_kind kind;
    span span;
    const char *name;
    const formula *formula;
    GPtrArray *body, *otherwise; /* of schema_piece */
} schema_piece;

/* Sets `pieces` to NULL if the source has no schemas. False after an error. */
bool read_schemas(GPtrArray **pieces, context *ctx, uint32_t file);

/* ---- Formulas. None passes the end of its line. ---- */

typedef struct {
    context *ctx;
    const char *text;
    uint32_t file, at, nesting;
    bool has_failed; /* only the first fault is reported */
} schema_cursor;

/* NULL after an error. */
formula *read_formula(schema_cursor *c);

/* Where the name of a parameter that starts at `at` ends; `at` if there is none. */
uint32_t end_of_parameter(const char *text, uint32_t at);
/* The bytes of the space at `text`, or 0 if it is none or ends the line. */
uint32_t space_length(const char *text);

/* Each skips spaces and comments first. A token is a mark, or a whole word. */
bool accept_token(schema_cursor *c, const char *token);
bool expect_token(schema_cursor *c, const char *token);
bool at_line_end(schema_cursor *c);
void report_expected(schema_cursor *c, const char *wanted);

#endif
