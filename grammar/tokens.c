/* Stands between the scanner and the parser, and finds the conditions in a rule's body.
 *
 * In a literal, `2 * a` is a weight and a hidden atom, and `<` opens a fixed weight. In a condition such as
 * `2 * A < B` both are operators. Only the comparison tells the two apart, and it may come any number of tokens later.
 * So the tokens of a whole body are read ahead. Each condition gets the token CONDITION before it, and its operators
 * get kinds of their own. */
#include "parser.h"

#include "base/diagnostics.h"

#include <string.h>

/* The tokens of one body, which end with a full stop or with the file. */
typedef struct {
    syntax *state;
    scanned_token *at, *last;
} body_reader;

static bool is_spelt(const syntax *state, const scanned_token *t, const char *text) {
    return t->span.end - t->span.start == strlen(text) && strncmp(state->text + t->span.start, text, strlen(text)) == 0;
}

static bool is_operand(const scanned_token *t) {
    return t->kind == TOKEN_WORD || t->kind == TOKEN_CAPITALISED || t->kind == TOKEN_QUOTED || t->kind == TOKEN_NUMBER;
}

/* The scanner takes the `-1` of `N -1` for a number, and the `/2` of `N/2` for an arity. */
static bool holds_operator(const syntax *state, const scanned_token *t) {
    return t->kind == TOKEN_ARITY || (t->kind == TOKEN_NUMBER && strchr("+-", state->text[t->span.start]));
}

/* The kind that a token has after an operand of a condition, or 0 if it is no operator. */
static int operator_kind(const syntax *state, const scanned_token *t) {
    switch (t->kind) {
    case '<':
    case '>':
    case '=':
    case TOKEN_COMPARISON:
        return TOKEN_COMPARISON;
    case TOKEN_NECK:
        return is_spelt(state, t, "<=") ? TOKEN_COMPARISON : 0;
    case '+':
    case '-':
    case TOKEN_PLUS:
        return TOKEN_ADDING;
    case '*':
    case TOKEN_TIMES:
    case TOKEN_MULTIPLYING:
        return TOKEN_MULTIPLYING;
    default:
        return is_spelt(state, t, "mod") ? TOKEN_MULTIPLYING : 0;
    }
}

/* A name before a brace is otherwise a slip, as in `a {2} b`, unless it is that of an aggregate. */
static bool opens_aggregate(const body_reader *r, const scanned_token *t) {
    if (t->kind != TOKEN_WORD || t == r->last || t[1].kind != '{')
        return false;
    return t + 1 < r->last && t[2].kind == TOKEN_NUMBER ? t->span.end == t[1].span.start : true;
}

/* As in `top(3){`. Returns the brace, or NULL. */
static scanned_token *brace_of_selection(const body_reader *r) {
    static const int kinds[] = {TOKEN_WORD, '(', TOKEN_NUMBER, ')', '{'};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (r->at + i == r->last || r->at[i].kind != kinds[i])
            return NULL;
    return is_spelt(r->state, r->at, "top") ? r->at + G_N_ELEMENTS(kinds) - 1 : NULL;
}

/* Whether operands and operators lead to a comparison or to an aggregate. */
static bool starts_condition(const body_reader *r) {
    bool wants_operand = true;
    for (const scanned_token *t = r->at; t < r->last; t++) {
        if (wants_operand && opens_aggregate(r, t))
            return true;
        if (!wants_operand && operator_kind(r->state, t) == TOKEN_COMPARISON)
            return true;
        if (wants_operand ? is_operand(t) : operator_kind(r->state, t) != 0)
            wants_operand = !wants_operand;
        else if (wants_operand ? t->kind != '(' && t->kind != '-' : t->kind != ')' && !holds_operator(r->state, t))
            return false;
    }
    return false;
}

/* The operator is `length` bytes from `start`. The parser then skips the statement without a further message. */
static void refuse_tight_operator(const body_reader *r, uint32_t start, uint32_t length) {
    context *ctx = r->state->ctx;
    const span where = {r->at->span.file, start, start + length};
    const char *symbol = context_text(ctx, where), *text = r->state->text;
    report_error(ctx, where, "as an operator, '%s' needs a space on both sides", symbol);
    report_mended_line(ctx, where,
                       context_format(ctx, "%s%s%s", g_ascii_isspace(text[start - 1]) ? "" : " ", symbol,
                                      g_ascii_isspace(text[where.end]) ? "" : " "));
    r->at->kind = TOKEN_TEMPLATE_error;
}

static void mark_items(body_reader *r, uint32_t depth);
static void mark_arithmetic(body_reader *r, uint32_t depth);

/* Goes from the opening brace to the closing one. False if it stops elsewhere. */
static bool mark_braces(body_reader *r, scanned_token *brace, uint32_t depth) {
    if (depth == AST_MAX_NESTING)
        return false;
    r->at = brace;
    do {
        r->at += r->at < r->last;
        mark_arithmetic(r, depth + 1);
    } while (r->at->kind == ',');
    if (r->at->kind == ':')
        mark_items(r, depth + 1);
    return r->at->kind == '}';
}

/* Goes up to the first token that cannot be part of the arithmetic. */
static void mark_arithmetic(body_reader *r, uint32_t depth) {
    for (bool wants_operand = true; r->at < r->last; r->at++) {
        scanned_token *t = r->at;
        const int kind = operator_kind(r->state, t);
        if (wants_operand && opens_aggregate(r, t)) {
            if (!mark_braces(r, t + 1, depth))
                return;
            wants_operand = false;
        } else if (wants_operand ? is_operand(t) : kind != 0) {
            if (!wants_operand && (t[-1].span.end == t->span.start || t->span.end == t[1].span.start))
                refuse_tight_operator(r, t->span.start, t->span.end - t->span.start);
            else if (!wants_operand)
                t->kind = kind;
            wants_operand = !wants_operand;
        } else if (!wants_operand && holds_operator(r->state, t)) {
            refuse_tight_operator(r, t->span.start, 1);
        } else if (!wants_operand && is_operand(t) && r->state->text[t[-1].span.end - 1] == '-') {
            refuse_tight_operator(r, t[-1].span.end - 1, 1);
        } else if (wants_operand ? t->kind != '(' && t->kind != '-' : t->kind != ')') {
            return;
        }
    }
}

/* Goes up to the comma or the brace that ends the item. */
static void skip_item(body_reader *r) {
    for (uint32_t open = 0; r->at < r->last; r->at++) {
        const int kind = r->at->kind;
        if (open == 0 && (kind == ',' || kind == '}'))
            return;
        open += kind == '(' || kind == '[' || kind == '{';
        open -= open > 0 && (kind == ')' || kind == ']' || kind == '}');
    }
}

/* Starts at the neck, or at the colon of an aggregate. */
static void mark_items(body_reader *r, uint32_t depth) {
    do {
        r->at++;
        scanned_token *brace = brace_of_selection(r);
        if (brace) {
            r->at->kind = TOKEN_TOP;
            const bool is_closed = mark_braces(r, brace, depth);
            r->at += is_closed;
        } else if (starts_condition(r)) {
            r->at->opens_condition = true;
            mark_arithmetic(r, depth);
        }
        skip_item(r);
    } while (r->at->kind == ',');
}

static void read_ahead(syntax *state, void *scanner) {
    GArray *ahead = g_array_set_size(state->ahead, 0);
    state->next_ahead = 0;
    scanned_token t = scan_token(scanner);
    g_array_append_val(ahead, t);
    if (t.kind != TOKEN_NECK)
        return;
    do {
        t = scan_token(scanner);
        g_array_append_val(ahead, t);
    } while (t.kind != '.' && t.kind != TOKEN_YYEOF);
    scanned_token *first = &g_array_index(ahead, scanned_token, 0);
    mark_items(&(body_reader){state, first, first + ahead->len - 1}, 0);
}

int next_token(TEMPLATE_STYPE *value, span *where, void *scanner, syntax *state) {
    (void)value; /* a token is just its span */
    if (state->next_ahead == state->ahead->len)
        read_ahead(state, scanner);
    scanned_token *t = &g_array_index(state->ahead, scanned_token, state->next_ahead);
    *where = t->span;
    if (t->opens_condition) {
        t->opens_condition = false;
        return TOKEN_CONDITION;
    }
    state->next_ahead++;
    state->previous = state->token;
    state->token = t->span;
    state->starts_line = t->starts_line;
    return t->kind;
}
