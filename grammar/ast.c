/* What the parser's actions build with. */
#include "ast.h"

#include <string.h>

ast_node *ast_new(context *ctx, ast_kind kind, span where, const char *text) {
    ast_node *node = context_new(ctx, ast_node, 1);
    *node = (ast_node){.kind = kind, .span = where, .text = text};
    return node;
}

ast_list ast_append(ast_list list, ast_node *node) {
    if (list.last)
        list.last->next = node;
    return (ast_list){list.first ? list.first : node, node, list.count + 1};
}

ast_list ast_list_of(ast_node *node) {
    return ast_append((ast_list){0}, node);
}

ast_node *ast_adopt(ast_node *parent, ast_list children) {
    parent->children = children;
    AST_EACH (child, children)
        parent->depth = MAX(parent->depth, child->depth + 1);
    return parent;
}

/* A chain of one operator is one node, so that a long sum is not deep. */
ast_node *ast_operate(context *ctx, const char *symbol, ast_node *left, ast_node *right) {
    ast_node *chain = left;
    if (left->kind != AST_OPERATOR || strcmp(left->text, symbol) != 0)
        chain = ast_adopt(ast_new(ctx, AST_OPERATOR, left->span, symbol), ast_list_of(left));
    chain->children = ast_append(chain->children, right);
    chain->depth = MAX(chain->depth, right->depth + 1);
    chain->span.end = right->span.end;
    return chain;
}

ast_value *ast_new_value(context *ctx, ast_value_kind kind, span where, GArray *numbers) {
    ast_value *value = context_new(ctx, ast_value, 1);
    *value = (ast_value){.kind = kind, .span = where, .bare_span = where, .numbers = numbers};
    return value;
}

ast_value *ast_add_row(ast_value *matrix, GArray *row) {
    matrix->is_ragged |= matrix->numbers->len != (uint64_t)matrix->row_count * row->len;
    matrix->row_count++;
    g_array_append_vals(matrix->numbers, row->data, row->len);
    g_array_set_size(row, 0);
    return matrix;
}
