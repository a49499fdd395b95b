/* A template as it is written. Nothing is resolved: `relu(a)` may yet be a call or an atom. The context owns it all.
 *
 *     h(X) :- {2} a(X).      RULE, with the head NAME h (NAME X) and the one item WEIGHTED {2} (NAME a (NAME X))
 *
 * No tree is more than AST_MAX_NESTING deep, so later passes may recurse. */
#ifndef LRNNC_AST_H
#define LRNNC_AST_H

#include "base/context.h"

#define AST_MAX_NESTING 64

/* A constraint is a rule whose head has this name, without quotes. */
#define AST_CONSTRAINT ":-"

typedef enum {
    VALUE_SCALAR, /* 0.5 */
    VALUE_VECTOR, /* [1, 2] */
    VALUE_MATRIX, /* [[1, 2], [3, 4]] */
    VALUE_SPARSE, /* [2,3| 0,1: 0.5] */
    VALUE_RANDOM, /* {2,3} */
} ast_value_kind;

typedef struct {
    span span;
    uint32_t index_count;
    double indexes[2], number;
} ast_entry;

typedef struct {
    ast_value_kind kind;
    span span;
    span bare_span;   /* without the name and the angle brackets */
    const char *name; /* after "$", or NULL */
    bool is_fixed;
    double scalar;
    const char *spelling; /* of a scalar */
    GArray *numbers;      /* of double: the elements, row by row; or the dimensions, if it is sparse or random */
    GArray *entries;      /* of ast_entry */
    uint32_t row_count;
    bool is_ragged;
} ast_value;

typedef enum {
    AST_NAME,     /* marks text/arity(children): an atom, a call or a term */
    AST_VALUE,    /* `value` alone: an offset, or a number as a term */
    AST_WEIGHTED, /* `value`, then one child */
    AST_GROUP,    /* (children) */
    AST_OPERATOR, /* children joined by `text`, which is "+", "*" or "@" */
    AST_TYPED,    /* text:child */
    AST_ELLIPSIS,
    AST_SETTING,   /* text=child */
    AST_WORDS,     /* [children] */
    AST_REFERENCE, /* $text */
    /* In a condition, a number is a NAME too. */
    AST_COMPARISON, /* two children, with `text` between them */
    AST_ARITHMETIC, /* the same; or "-", then one child */
    AST_AGGREGATE,  /* text, then BRACES */
    AST_SELECTION,  /* text(number), then BRACES */
    AST_BRACES,     /* {LIST : LIST} */
    AST_LIST,       /* children, with commas between them */
} ast_kind;

enum { MARK_NOT = 1, MARK_SOFT_NOT = 2, MARK_HIDDEN = 4, MARK_SPECIAL = 8 };

typedef struct ast_node ast_node;

typedef struct {
    ast_node *first, *last;
    uint32_t count;
} ast_list;

#define AST_EACH(node, list) for (ast_node *node = (list).first; node; (node) = (node)->next)

struct ast_node {
    ast_kind kind;
    span span;
    const char *text; /* without quotes */
    uint8_t marks;
    bool is_capitalised, is_quoted, has_parentheses, has_arity;
    bool is_open;   /* a metavariable, whose text is its name after a "#" */
    uint32_t arity; /* as written after "/" */
    uint32_t depth; /* of the tree beneath it */
    ast_value *value;
    ast_list children;
    ast_node *next;
};

typedef enum {
    STATEMENT_RULE,        /* head :- items. */
    STATEMENT_FACT,        /* head. */
    STATEMENT_LIST,        /* items. There are several, which states nothing */
    STATEMENT_DECLARATION, /* head, then `offset` or `settings` */
    STATEMENT_SETTINGS,    /* [settings] */
    STATEMENT_IMPORT,      /* of the file that head names */
    STATEMENT_BROKEN,      /* stands for one with a syntax error */
} ast_statement_kind;

typedef struct {
    ast_statement_kind kind;
    span span;
    ast_node *head;
    ast_list items, settings;
    ast_value *offset;
    bool is_metarule;
} ast_statement;

/* The statements of a source that the context holds. Syntax errors are reported, and skipped up to a full stop. */
GPtrArray *parse_template(context *ctx, uint32_t file);

static inline bool is_constraint_head(const ast_node *head) {
    return head->kind == AST_NAME && !head->is_quoted && g_str_equal(head->text, AST_CONSTRAINT);
}

ast_list ast_append(ast_list list, ast_node *node);

/* Errors that more than one reader finds. `opening` is the first two characters of the comment. */
void report_nesting(context *ctx, span where);
void report_unclosed_comment(context *ctx, span opening);

#endif
