/* Prints templates and their parts in the language's own notation. */
#ifndef LRNNC_PRINT_H
#define LRNNC_PRINT_H

#include "front/checker.h"

typedef struct printer {
    GString *out;
    bool is_key; /* it prints the same text for all spellings of a rule, and leaves out its settings */
    /* If set, it may print a value in its own way, and then returns true. */
    bool (*print_value)(struct printer *p, const ast_value *value);
    bool (*print_variable)(struct printer *p, const ast_node *name); /* likewise */
    void *user;
} printer;

void print_node(printer *p, const ast_node *node);
void print_items(printer *p, ast_list items);
/* The list with a space before it, if it is not empty. */
void print_written_settings(printer *p, ast_list list);
void print_statement(printer *p, const ast_statement *statement);

/* With the fewest digits that read back as the same double, or as the same float. */
void print_number(GString *out, double number, bool as_float);

/* lrnn_quote_of, for a terminated name. */
const char *quote_of(const char *name, lrnn_name_role role);
/* Each prints the name, in quotes where its role needs them. */
void print_name(GString *out, const char *name, lrnn_name_role role);
void print_constant(GString *out, const char *name);
void print_predicate_name(GString *out, const char *name);
/* Without quotes, a reserved word could be read as a call of a function, or as an import. */
bool is_reserved_word(const char *name);
/* print_predicate_name, but a reserved word is quoted too. */
void print_body_predicate(GString *out, const char *name);

/* Has parentheses even with no arguments, so that it differs from the name of any weight. */
void print_ground_atom(GString *out, const program *prog, const literal *atom);
void print_shape(GString *out, lrnn_shape shape);
void print_transform(GString *out, const transform *function);
/* Those that are written, in one order and spelling; like print_written_settings. The offset is left out. */
void print_settings(GString *out, const settings *said);

#endif
