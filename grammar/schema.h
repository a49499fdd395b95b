/* A template with schemas, as it is written: pieces of text, holes in its words, and the blocks that repeat them.
 *
 *     #for i in 1..n: h#i(X).      FOR i, with the body  WORD [TEXT "h", HOLE i],  TEXT "(X).",  LINE_END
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

/* The value of a "NAME=VALUE" of -D, which becomes a source of its own. NULL after an error. */
const formula *read_define(context *ctx, const char *define);

/* Where the name of a parameter that starts at `at` ends; `at` if there is none. */
uint32_t end_of_parameter(const char *text, uint32_t at);

/* ---- What schema_scanner.c and schema_parser.y share while they read one text ---- */

typedef enum { SCAN_LINE_START, SCAN_TEXT, SCAN_WORD, SCAN_FORMULA } scan_mode;

typedef struct {
    context *ctx;
    const char *text;
    uint32_t file, length;

    /* The scanner's. */
    scan_mode mode;
    uint32_t start, at;    /* of the token under way, and of the next byte */
    int last_token;        /* 0 at first */
    uint32_t indent;       /* of this line, or of the directive whose block has just ended */
    GArray *blocks;        /* of uint32_t: the indent of each open block's directive */
    int brackets;          /* that are open */
    const char *directive; /* the keyword of the last one, or NULL */
    bool takes_holes;      /* this line is no import */
    bool has_schemas;

    /* The parser's. */
    uint32_t depth; /* of the loops and conditions that are open */
    GPtrArray *pieces;
    const formula *defined;
} schema_reader;

#endif
