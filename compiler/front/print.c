/* Prints numbers, names, settings and statements in the language's own notation.
 *
 * A statement is printed on one line, from its syntax tree. It reads back as the same tree, but that the values of long
 * weights are abridged to their dimensions unless the printer has a `print_value`. */
#include "front/print.h"

#include "base/text.h"

#include <string.h>

void print_number(GString *out, double number, bool as_float) {
    char text[G_ASCII_DTOSTR_BUF_SIZE], format[sizeof "%.17g"];
    for (int digits = 6; digits <= 17; digits++) {
        g_snprintf(format, sizeof format, "%%.%dg", digits);
        const double read =
            g_ascii_strtod(g_ascii_formatd(text, sizeof text, format, as_float ? (float)number : number), NULL);
        if (as_float ? (float)read == (float)number : read == number)
            break;
    }
    g_string_append(out, text);
}

const char *quote_of(const char *name, lrnn_name_role role) {
    return lrnn_quote_of(name, strlen(name), role);
}

void print_name(GString *out, const char *name, lrnn_name_role role) {
    const char *quote = quote_of(name, role);
    g_string_append(out, quote);
    g_string_append(out, name);
    g_string_append(out, quote);
}

void print_constant(GString *out, const char *name) {
    print_name(out, name, LRNN_CONSTANT);
}

void print_predicate_name(GString *out, const char *name) {
    print_name(out, name, LRNN_TEMPLATE_PREDICATE);
}

bool is_reserved_word(const char *name) {
    return is_function_name(name) || g_str_equal(name, "import");
}

void print_body_predicate(GString *out, const char *name) {
    print_name(out, name, is_reserved_word(name) ? LRNN_ALWAYS_QUOTED : LRNN_TEMPLATE_PREDICATE);
}

void print_ground_atom(GString *out, const program *prog, const literal *atom) {
    print_predicate_name(out, atom->predicate->name);
    g_string_append_c(out, '(');
    for (uint32_t i = 0; i < atom->arity; i++) {
        const constant *argument = prog->constants->pdata[atom->terms[i].index];
        g_string_append(out, i ? "," : "");
        print_constant(out, argument->name);
    }
    g_string_append_c(out, ')');
}

void print_shape(GString *out, lrnn_shape shape) {
    if (shape.cols == 1)
        g_string_append_printf(out, "%u", shape.rows);
    else
        g_string_append_printf(out, "(%u,%u)", shape.rows, shape.cols);
}

static void print_range(GString *out, const char *key, uint32_t start, uint32_t end) {
    if (end)
        g_string_append_printf(out, "%s=[%u,%u]", key, start, end);
    else
        g_string_append_printf(out, "%s=...", key);
}

void print_transform(GString *out, const transform *function) {
    g_string_append(out, transform_name(function->kind));
    if (function->kind == TRANSFORM_SLICE) {
        print_range(out, "(rows", function->row_start, function->row_end);
        print_range(out, ", cols", function->col_start, function->col_end);
    } else if (function->kind == TRANSFORM_RESHAPE) {
        g_string_append(out, "(shape=");
        print_shape(out, (lrnn_shape){function->row_end, function->col_end});
    } else if (function->kind == TRANSFORM_LEAKYRELU) {
        g_string_append_c(out, '(');
        print_number(out, function->slope, false);
    } else {
        return;
    }
    g_string_append_c(out, ')');
}

static bool print_key(GString *out, size_t list_start, const ast_node *written, const char *key) {
    if (written)
        g_string_append_printf(out, "%s%s=", out->len == list_start ? " [" : ", ", key);
    return written;
}

void print_settings(GString *out, const settings *said) {
    const size_t start = out->len;
    if (print_key(out, start, said->written.combination, "combination"))
        g_string_append(out, combination_name(said->combination));
    if (print_key(out, start, said->written.transformation, "transformation"))
        print_transform(out, &said->transform);
    if (print_key(out, start, said->written.aggregation, "aggregation")) {
        if (said->softmax_terms)
            print_node(&(printer){.out = out}, said->written.aggregation->children.first);
        else
            g_string_append(out, aggregation_name(said->aggregation));
    }
    if (print_key(out, start, said->written.learnable, "learnable"))
        g_string_append(out, said->is_fixed ? "false" : "true");
    if (print_key(out, start, said->written.duplicates, "duplicate_grounding"))
        g_string_append(out, said->duplicate_groundings ? "true" : "false");
    if (print_key(out, start, said->written.dropout, "dropout"))
        print_number(out, said->dropout, false);
    if (print_key(out, start, said->written.shape, "shape"))
        print_shape(out, said->shape);
    if (print_key(out, start, said->written.restates, "restates"))
        print_predicate_name(out, said->written.restates->children.first->text);
    g_string_append(out, out->len > start ? "]" : "");
}

/* ---- Syntax trees ---- */

static void print_numbers(GString *out, const char *open, const GArray *numbers, const char *close) {
    FOR_EACH_VALUE (double, number, numbers)
        print_number(g_string_append(out, number_at ? "," : open), number, false);
    g_string_append(out, close);
}

static void print_bare_value(GString *out, const ast_value *value) {
    if (value->kind == VALUE_SCALAR)
        g_string_append(out, value->spelling);
    else if (value->kind == VALUE_VECTOR && value->numbers->len <= 2)
        print_numbers(out, "[", value->numbers, "]");
    else if (value->kind == VALUE_VECTOR)
        g_string_append_printf(out, "{%u}", value->numbers->len);
    else if (value->kind == VALUE_MATRIX)
        g_string_append_printf(out, "{%u,%u}", value->row_count, value->numbers->len / value->row_count);
    else
        print_numbers(out, "{", value->numbers, "}");
}

static void print_value(printer *p, const ast_value *value) {
    if (p->print_value && p->print_value(p, value))
        return;
    if (value->name)
        g_string_append_printf(p->out, "$%s=", value->name);
    if (value->name && p->is_key)
        return;
    g_string_append(p->out, value->is_fixed ? "<" : "");
    print_bare_value(p->out, value);
    g_string_append(p->out, value->is_fixed ? ">" : "");
}

static void print_list(printer *p, const char *open, ast_list list, const char *separator, const char *close) {
    g_string_append(p->out, open);
    AST_EACH (node, list) {
        print_node(p, node);
        g_string_append(p->out, node->next ? separator : "");
    }
    g_string_append(p->out, close);
}

void print_items(printer *p, ast_list items) {
    print_list(p, "", items, ", ", "");
}

static void print_name_node(printer *p, const ast_node *node) {
    static const char marks[] = "!~*@";
    if (p->print_variable && is_variable(node) && p->print_variable(p, node))
        return;
    for (int i = 0; marks[i]; i++)
        if (node->marks & 1U << i)
            g_string_append_c(p->out, marks[i]);
    /* Quotes and an arity tell a predicate from a function, and quotes a constant from a variable. */
    const bool keeps_spelling = !p->is_key || (node->children.count > 0 && is_function_name(node->text));
    const lrnn_name_role role = node->children.count > 0 ? LRNN_DATA_PREDICATE : LRNN_CONSTANT;
    if (node->is_quoted)
        print_name(p->out, node->text, keeps_spelling ? LRNN_ALWAYS_QUOTED : role);
    else
        g_string_append(p->out, node->text);
    if (node->has_arity && keeps_spelling)
        g_string_append_printf(p->out, "/%u", node->arity);
    if (node->children.count > 0 || (node->has_parentheses && !p->is_key))
        print_list(p, "(", node->children, ", ", ")");
}

static void print_operation(printer *p, const ast_node *node) {
    const ast_node *last = node->children.last;
    if (node->children.count == 2) {
        print_node(p, node->children.first);
        g_string_append_printf(p->out, " %s ", node->text);
    } else { /* a sign that touches a number is part of it */
        g_string_append(p->out, last->kind == AST_NAME && !last->is_capitalised ? "- " : "-");
    }
    print_node(p, last);
}

void print_node(printer *p, const ast_node *node) {
    switch (node->kind) {
    case AST_NAME:
        print_name_node(p, node);
        break;
    case AST_VALUE:
    case AST_WEIGHTED:
        print_value(p, node->value);
        print_list(p, node->kind == AST_WEIGHTED ? " " : "", node->children, "", "");
        break;
    case AST_GROUP:
        print_list(p, "(", node->children, ", ", ")");
        break;
    case AST_OPERATOR:
        print_list(p, "", node->children, (const char[]){' ', node->text[0], ' ', '\0'}, "");
        break;
    case AST_TYPED:
        print_predicate_name(p->out, node->text);
        print_list(p, node->children.first->text[0] == '-' ? ": " : ":", node->children, "", "");
        break;
    case AST_SETTING:
        g_string_append(p->out, node->text);
        print_list(p, "=", node->children, "", "");
        break;
    case AST_WORDS:
        print_list(p, "[", node->children, ", ", "]");
        break;
    case AST_REFERENCE:
        g_string_append_printf(p->out, "$%s", node->text);
        break;
    case AST_COMPARISON:
    case AST_ARITHMETIC:
        print_operation(p, node);
        break;
    case AST_AGGREGATE:
    case AST_SELECTION:
        g_string_append(p->out, node->text);
        print_list(p, node->kind == AST_SELECTION ? "(" : "", node->children, ")", "");
        break;
    case AST_BRACES:
        print_list(p, "{", node->children, " : ", "}");
        break;
    case AST_LIST:
        print_items(p, node->children);
        break;
    case AST_ELLIPSIS:
        g_string_append(p->out, "...");
        break;
    }
}

void print_written_settings(printer *p, ast_list list) {
    if (list.count > 0)
        print_list(p, " [", list, ", ", "]");
}

void print_statement(printer *p, const ast_statement *statement) {
    if (statement->kind == STATEMENT_SETTINGS) {
        print_list(p, "[", statement->settings, ", ", "]");
        return;
    }
    const bool is_constraint = statement->head && is_constraint_head(statement->head);
    if (statement->head)
        print_node(p, statement->head);
    if (statement->items.count > 0 || statement->kind == STATEMENT_FACT)
        print_list(p,
                   is_constraint                       ? " "
                   : statement->kind == STATEMENT_RULE ? " :- "
                                                       : "",
                   statement->items, ", ", ".");
    if (statement->offset) {
        g_string_append_c(p->out, ' ');
        print_value(p, statement->offset);
    }
    if (!p->is_key)
        print_written_settings(p, statement->settings);
}

static void print_statements(printer *p, const syntax_tree *tree) {
    FOR_EACH (const ast_statement, statement, tree->statements) {
        print_statement(p, statement);
        g_string_append_c(p->out, '\n');
    }
}

void print_syntax_tree(GString *out, const syntax_tree *tree) {
    print_statements(&(printer){.out = out}, tree);
}

static bool print_as_written(printer *p, const ast_value *value) {
    g_string_append(p->out, context_text(p->user, value->span));
    return true;
}

void print_expansion(GString *out, context *ctx, const syntax_tree *tree) {
    print_statements(&(printer){.out = out, .print_value = print_as_written, .user = ctx}, tree);
}
