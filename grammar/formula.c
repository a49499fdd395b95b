/* The formulas of schemas, read by precedence climbing. They have their own tokens: here `i-1` is a difference. */
#include "base/diagnostics.h"
#include "base/text.h"
#include "schema.h"
#include "syntax.h"

#include <string.h>

uint32_t end_of_parameter(const char *text, uint32_t at) {
    uint32_t end = at;
    if (strchr("_0123456789", text[at]))
        return at;
    for (size_t bytes; text[end] != '-' && (bytes = lrnn_word_character(text + end)) > 0;)
        end += (uint32_t)bytes;
    while (end > at && text[end - 1] == '_')
        end--;
    return end;
}

uint32_t space_length(const char *text) {
    if (strchr("\r\n%/", *text))
        return 0;
    uint32_t code;
    const size_t bytes = lrnn_decode(&code, text);
    return bytes > 0 && lrnn_skip_blanks(text, text + bytes) > text ? (uint32_t)bytes : 0;
}

static void skip_spaces(schema_cursor *c) {
    for (;;) {
        const char *here = c->text + c->at;
        if (here[0] == '/' && here[1] == '*') {
            const char *end = c->text + context_source(c->ctx, c->file)->length;
            size_t depth = 1;
            here = lrnn_skip_nested_comment(here + 2, end, &depth);
            if (depth > 0)
                report_unclosed_comment(c->ctx, (span){c->file, c->at, c->at + 2});
            c->at = (uint32_t)((depth > 0 ? end : here) - c->text);
        } else if (space_length(here) > 0) {
            c->at += space_length(here);
        } else {
            return;
        }
    }
}

bool at_line_end(schema_cursor *c) {
    skip_spaces(c);
    return strchr("\r\n%", c->text[c->at]);
}

void report_expected(schema_cursor *c, const char *wanted) {
    const bool ends = at_line_end(c);
    if (!c->has_failed)
        report_error(c->ctx, (span){c->file, c->at, c->at}, "expected %s%s", wanted, ends ? ", but the line ends" : "");
    c->has_failed = true;
}

bool accept_token(schema_cursor *c, const char *token) {
    skip_spaces(c);
    const uint32_t length = (uint32_t)strlen(token);
    if (strncmp(c->text + c->at, token, length) != 0 ||
        (g_ascii_isalpha(*token) && end_of_parameter(c->text, c->at) != c->at + length))
        return false;
    c->at += length;
    return true;
}

bool expect_token(schema_cursor *c, const char *token) {
    if (accept_token(c, token))
        return true;
    report_expected(c, context_format(c->ctx, "'%s'", token));
    return false;
}

static formula *new_formula(schema_cursor *c, formula_kind kind, uint32_t start, const char *text) {
    formula *made = context_new(c->ctx, formula, 1);
    *made = (formula){.kind = kind, .span = {c->file, start, c->at}, .text = text};
    if (kind == FORMULA_LIST || kind == FORMULA_CALL)
        made->operands = context_list(c->ctx);
    return made;
}

static formula *refuse_nesting(schema_cursor *c, span where) {
    report_error(c->ctx, where, "this is nested more than %d deep", AST_MAX_NESTING);
    c->has_failed = true;
    return NULL;
}

/* Returns the parent, or NULL after an error in either. */
static formula *with_operand(schema_cursor *c, formula *parent, formula *operand) {
    if (!parent || !operand)
        return NULL;
    g_ptr_array_add(parent->operands, operand);
    parent->span.end = MAX(parent->span.end, operand->span.end);
    parent->depth = MAX(parent->depth, operand->depth + 1);
    return parent->depth > AST_MAX_NESTING ? refuse_nesting(c, parent->span) : parent;
}

static formula *closed_by(schema_cursor *c, formula *made, const char *close) {
    if (!made || !expect_token(c, close))
        return NULL;
    made->span.end = c->at;
    return made;
}

static formula *read_operands(schema_cursor *c, formula *parent, const char *close) {
    skip_spaces(c);
    if (c->text[c->at] != *close)
        do
            parent = with_operand(c, parent, read_formula(c));
        while (parent && accept_token(c, ","));
    return closed_by(c, parent, close);
}

static formula *read_quoted(schema_cursor *c) {
    const uint32_t start = c->at;
    const uint32_t end = start + 1 + (uint32_t)strcspn(c->text + start + 1, c->text[start] == '"' ? "\"\r\n" : "'\r\n");
    c->at = end;
    if (c->text[end] != c->text[start]) {
        report_expected(c, "a closing quote");
        return NULL;
    }
    c->at++;
    return new_formula(c, FORMULA_QUOTED, start, context_text(c->ctx, (span){c->file, start + 1, end}));
}

static formula *read_primary(schema_cursor *c) {
    skip_spaces(c);
    const uint32_t start = c->at;
    const char *here = c->text + start;
    if (accept_token(c, "("))
        return closed_by(c, read_formula(c), ")");
    if (accept_token(c, "["))
        return read_operands(c, new_formula(c, FORMULA_LIST, start, NULL), "]");
    if (*here == '\'' || *here == '"')
        return read_quoted(c);
    double number = 0;
    const bool is_number = lrnn_is_digit(here[*here == '.']);
    c->at = is_number ? (uint32_t)(lrnn_scan_number(&number, here, NULL) - c->text) : end_of_parameter(c->text, start);
    if (c->at == start) {
        report_expected(c, *here == '#' ? "a value; in a formula, a parameter has no '#'" : "a value");
        return NULL;
    }
    const char *text = context_text(c->ctx, (span){c->file, start, c->at});
    formula *made = new_formula(c, is_number ? FORMULA_NUMBER : FORMULA_WORD, start, text);
    made->number = number;
    if (is_number || c->text[c->at] != '(')
        return made;
    c->at++;
    return read_operands(c, new_formula(c, FORMULA_CALL, start, text), ")");
}

enum { LEVEL_OR, LEVEL_AND, LEVEL_NOT, LEVEL_COMPARISON, LEVEL_RANGE, LEVEL_SUM, LEVEL_PRODUCT, LEVEL_SIGN };

/* Takes the next token if it is an operator that binds at least as tightly as `*level`, and sets that to its own. */
static const char *accept_operator(schema_cursor *c, int *level) {
    static const struct {
        const char *token;
        int level;
    } operators[] = {
        {"or", LEVEL_OR},         {"and", LEVEL_AND},       {"==", LEVEL_COMPARISON}, {"!=", LEVEL_COMPARISON},
        {"<=", LEVEL_COMPARISON}, {">=", LEVEL_COMPARISON}, {"<", LEVEL_COMPARISON},  {">", LEVEL_COMPARISON},
        {"..", LEVEL_RANGE},      {"+", LEVEL_SUM},         {"-", LEVEL_SUM},         {"*", LEVEL_PRODUCT},
        {"/", LEVEL_PRODUCT},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(operators); i++)
        if (operators[i].level >= *level && accept_token(c, operators[i].token)) {
            *level = operators[i].level;
            return operators[i].token;
        }
    return NULL;
}

static formula *read_above(schema_cursor *c, int lowest);

static formula *read_unary(schema_cursor *c) {
    skip_spaces(c);
    const uint32_t start = c->at;
    const char *prefix = accept_token(c, "not") ? "not" : accept_token(c, "-") ? "-" : NULL;
    if (prefix) {
        formula *call = new_formula(c, FORMULA_CALL, start, prefix);
        return with_operand(c, call, read_above(c, *prefix == '-' ? LEVEL_SIGN : LEVEL_NOT));
    }
    formula *made = read_primary(c);
    while (made && c->text[c->at] == '[' && accept_token(c, "[")) {
        made = with_operand(c, new_formula(c, FORMULA_CALL, start, "[]"), made);
        made = made ? closed_by(c, with_operand(c, made, read_formula(c)), "]") : NULL;
    }
    return made;
}

static formula *read_above(schema_cursor *c, int lowest) {
    if (++c->nesting > AST_MAX_NESTING)
        return refuse_nesting(c, (span){c->file, c->at, c->at});
    formula *left = read_unary(c);
    const char *token;
    for (int level = lowest; left && (token = accept_operator(c, &level)); level = lowest) {
        left = with_operand(c, new_formula(c, FORMULA_CALL, left->span.start, token), left);
        left = left ? with_operand(c, left, read_above(c, level + 1)) : NULL;
    }
    c->nesting--;
    return left;
}

formula *read_formula(schema_cursor *c) {
    return read_above(c, LEVEL_OR);
}
