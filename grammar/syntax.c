/* The C behind scanner.l and parser.y: it builds the tree, and checks the text of tokens. */
#include "syntax.h"

#include "base/diagnostics.h"
#include "base/text.h"
#include "data/reader.h"

#include <string.h>

/* ---- Building the tree ---- */

static bool is_too_deep(context *ctx, const ast_node *first) {
    for (const ast_node *node = first; node; node = node->next)
        if (node->depth > AST_MAX_NESTING) {
            report_nesting(ctx, node->span);
            return true;
        }
    return false;
}

void add_statement(syntax *state, ast_statement statement) {
    context *ctx = state->ctx;
    const bool is_broken = is_too_deep(ctx, statement.head) || is_too_deep(ctx, statement.items.first) ||
                           is_too_deep(ctx, statement.settings.first);
    ast_statement *kept = context_new(ctx, ast_statement, 1);
    *kept = is_broken ? (ast_statement){STATEMENT_BROKEN, .span = statement.span} : statement;
    g_ptr_array_add(state->statements, kept);
}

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

ast_node *ast_pair(context *ctx, ast_kind kind, const char *text, ast_node *left, ast_node *right) {
    const span whole = {left->span.file, left->span.start, right->span.end};
    return ast_adopt(ast_new(ctx, kind, whole, text), ast_append(ast_list_of(left), right));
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

/* ---- Errors that the scanner and both parsers share ---- */

void report_unclosed_comment(context *ctx, span opening) {
    report_error(ctx, opening, "this comment is never closed: comments nest, so each '/*' needs its own '*/'");
}

void report_nesting(context *ctx, span where) {
    report_error(ctx, where, "this is nested more than %d deep", AST_MAX_NESTING);
}

/* ---- Tokens ---- */

void report_stray_character(syntax *state, span where) {
    const gunichar c = g_utf8_get_char_validated(state->text + where.start, where.end - where.start);
    if (!g_unichar_validate(c))
        report_error(state->ctx, where, "this is not UTF-8; save the file in that encoding");
    else if (c == '\'' || c == '"')
        report_error(state->ctx, where, "this quote is not closed on its line");
    else if (c >= 0x2018 && c <= 0x201F)
        report_error(state->ctx, where, "curly quotes do not quote a name; use ' or \"");
    else
        report_error(state->ctx, where, "unexpected character '%s' (U+%04X)", context_text(state->ctx, where), c);
}

/* The scanner takes nearly any character beyond ASCII for a letter. But a word may hold only what data files allow. */
bool check_word(syntax *state, span word) {
    const char *end = lrnn_skip_word(state->text + word.start + (state->text[word.start] == '$'));
    const uint32_t at = (uint32_t)(end - state->text);
    if (at < word.end)
        report_stray_character(state, (span){word.file, at, (uint32_t)(g_utf8_next_char(end) - state->text)});
    return at >= word.end;
}

bool check_quoted(syntax *state, span quoted) {
    const char *fault;
    if (!g_utf8_validate_len(state->text + quoted.start, quoted.end - quoted.start, &fault)) {
        const uint32_t at = (uint32_t)(fault - state->text);
        report_stray_character(state, (span){quoted.file, at, at + 1});
        return false;
    }
    return true;
}

/* The limit is that of data files, which must be able to spell the same names. */
bool check_length(syntax *state, span token, bool is_quoted) {
    const uint32_t length = token.end - token.start - (is_quoted ? 2 : 0);
    if (length > LRNN_MAX_NAME_LENGTH)
        report_error(state->ctx, token, "this has %u bytes, but the limit is %d", length, LRNN_MAX_NAME_LENGTH);
    return length <= LRNN_MAX_NAME_LENGTH;
}
