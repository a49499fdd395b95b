/* What the scanner and the parser share while they read one file. */
#ifndef LRNNC_SYNTAX_H
#define LRNNC_SYNTAX_H

#include "ast.h"

typedef struct {
    int kind;
    span span;
    bool starts_line, opens_condition;
} scanned_token;

typedef struct {
    context *ctx;
    const char *text;
    GPtrArray *statements;
    span token, previous;  /* the last two tokens that the parser was given */
    scanned_token scanned; /* the last that the scanner found */
    GArray *ahead;         /* of scanned_token: from `next_ahead` on, those that the parser has yet to be given */
    guint next_ahead;
    uint32_t offset; /* of the next byte to scan */
    uint32_t comment_depth;
    span comment;       /* where the outermost open comment starts */
    bool line_is_begun; /* a token stands earlier on this line */
    bool starts_line;   /* the last token is the first on its line */
} syntax;

scanned_token scan_token(void *scanner);

void add_statement(syntax *state, ast_statement statement);
ast_node *ast_new(context *ctx, ast_kind kind, span where, const char *text);
ast_list ast_list_of(ast_node *node);
ast_node *ast_adopt(ast_node *parent, ast_list children);
ast_node *ast_operate(context *ctx, const char *symbol, ast_node *left, ast_node *right);
ast_node *ast_pair(context *ctx, ast_kind kind, const char *text, ast_node *left, ast_node *right);
ast_value *ast_new_value(context *ctx, ast_value_kind kind, span where, GArray *numbers);
ast_value *ast_add_row(ast_value *matrix, GArray *row);

/* Each reports an error and returns false if the token's text is not well formed. */
bool check_word(syntax *state, span word);
bool check_quoted(syntax *state, span quoted);
bool check_length(syntax *state, span token, bool is_quoted);

void report_stray_character(syntax *state, span where);

#endif
