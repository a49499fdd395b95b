/* Prints the expressions of a join: its terms, its special literals, its arithmetic and its bounds.
 *
 * They are calls of inline functions whose kinds and operators are constants, which the C compiler reduces to their one
 * case. runtime/engine/conditions.h shows an example. */
#include "emit/joins.h"

#include <string.h>

/* ---- Terms ---- */

/* X, Y2 and Atom are safe as they are: keywords, macros and our own locals look different. */
static bool is_safe_name(const char *name) {
    size_t length = 1;
    while (g_ascii_islower(name[1]) ? g_ascii_isalnum(name[length]) : g_ascii_isdigit(name[length]))
        length++;
    return g_ascii_isupper(name[0]) && !name[length];
}

const char *variable_name(join_printer *p, const term *t) {
    if (p->clause->is_in_parts)
        return context_format(p->ctx, "match[%s]", operand_text(p->use, t));
    const char *name = p->clause->rule->variables[t->index].name;
    return is_safe_name(name) ? name : context_format(p->ctx, "var%u_%s", t->index, c_word(p->ctx, name));
}

const char *term_value(join_printer *p, const term *t) {
    if (!t->is_variable)
        return operand_text(p->use, t);
    p->is_read[t->index] = true;
    return variable_name(p, t);
}

const char *c_ids(context *ctx, const GPtrArray *values) {
    return values->len ? context_format(ctx, "LRNN_IDS(%s)", join_items(ctx, values, ", ")) : "NULL";
}

const char *key_of(join_printer *p, const term *terms, uint32_t count, uint64_t columns) {
    GPtrArray *values = context_list(p->ctx);
    for (uint32_t i = 0; i < count; i++)
        if (columns >> i % 64 & 1)
            g_ptr_array_add(values, (char *)term_value(p, &terms[i]));
    return c_ids(p->ctx, values);
}

/* ---- Formulas ---- */

/* By name where the character is not the operator itself. */
static const char *symbol_of(context *ctx, char symbol) {
    return symbol == LRNN_AT_MOST     ? "LRNN_AT_MOST"
           : symbol == LRNN_AT_LEAST  ? "LRNN_AT_LEAST"
           : symbol == LRNN_QUOTIENT  ? "LRNN_QUOTIENT"
           : symbol == LRNN_REMAINDER ? "LRNN_REMAINDER"
                                      : context_format(ctx, "'%c'", symbol);
}

static const char *quantity_of(join_printer *p, operand_view operand) {
    if (*operand.code == LRNN_TERM)
        return context_format(p->ctx, "lrnn_quantity_of(db, %s)", term_value(p, operand.terms));
    const char *first = quantity_of(p, first_operand(operand));
    if (*operand.code == LRNN_NEGATIVE)
        return context_format(p->ctx, "lrnn_negative(%s)", first);
    return context_format(p->ctx, "lrnn_calculate(%s, %s, %s)", first, symbol_of(p->ctx, *operand.code),
                          quantity_of(p, second_operand(operand)));
}

static const char *rule_of(join_printer *p) {
    return operand_text(p->use, &p->clause->rule);
}

const char *result_of(join_printer *p, const goal *g) {
    const operand_view value = second_operand((operand_view){g->formula, g->terms, false});
    if (*value.code == LRNN_TERM)
        return context_format(p->ctx, "lrnn_respell(db, %s)", term_value(p, value.terms));
    return context_format(p->ctx, "lrnn_make(db, %s, %s)", rule_of(p), quantity_of(p, value));
}

static const char *failure_of_formula(join_printer *p, const goal *g) {
    const operand_view whole = {g->formula, g->terms, false}, left = first_operand(whole),
                       right = second_operand(whole);
    const char *symbol = symbol_of(p->ctx, *g->formula);
    if (g->special == LRNN_GOAL_ASSIGN)
        return context_format(p->ctx, "%s != %s", result_of(p, g), term_value(p, g->terms));
    if (*left.code == LRNN_TERM && *right.code == LRNN_TERM)
        return context_format(p->ctx, "!lrnn_constants_compare(db, %s, %s, %s)", term_value(p, left.terms), symbol,
                              term_value(p, right.terms));
    return context_format(p->ctx, "!lrnn_compares(db, %s, %s, %s, %s)", rule_of(p), quantity_of(p, left), symbol,
                          quantity_of(p, right));
}

/* ---- Special literals ---- */

/* Whether the first argument is one of the others. Ids are compared in place, as an array of them would be slower. */
static const char *is_listed(join_printer *p, const goal *g) {
    GPtrArray *tests = context_list(p->ctx);
    if (has_term(&(literal){.arity = g->arity - 1, .terms = (term *)g->terms + 1}, g->terms[0]))
        return "true";
    for (const term *other = g->terms + 1; other < g->terms + g->arity; other++)
        if (g->terms->is_variable || other->is_variable)
            add_item(p->ctx, tests, "%s == %s", term_value(p, g->terms), term_value(p, other));
    return tests->len ? join_items(p->ctx, tests, " || ") : "false";
}

const char *failure_of(join_printer *p, const goal *g) {
    if (g->formula)
        return failure_of_formula(p, g);
    if (g->special == LRNN_GOAL_ELEMENT)
        return context_format(p->ctx, "!lrnn_is_index(db, %s, %u)", term_value(p, g->terms), g->size);
    if (g->kind == GOAL_DIFFERENT)
        return is_listed(p, g);
    if (g->special == LRNN_GOAL_IN)
        return context_format(p->ctx, g->negated ? "%s" : "!(%s)", is_listed(p, g));
    const char *kind = goal_kind_id(p->e, g->kind == GOAL_TYPE ? LRNN_GOAL_TYPE : g->special);
    return context_format(p->ctx, "%slrnn_special_holds(db, %s, %s, %u)", g->negated ? "" : "!", kind,
                          key_of(p, g->terms, g->arity, UINT64_MAX), g->arity);
}

static const char *number(join_printer *p, const goal *g, uint32_t argument) {
    return context_format(p->ctx, lrnn_is_eval(g->special) ? "lrnn_number_of(db, %s)" : "lrnn_operand(db, %s)",
                          term_value(p, &g->terms[argument]));
}

/* The double that an arithmetic literal makes of its first two arguments. */
static const char *arithmetic(join_printer *p, const goal *g) {
    static const char *const symbols[] = {
        [LRNN_GOAL_ADD] = "+",        [LRNN_GOAL_SUB] = "-",         [LRNN_GOAL_MOD] = "fmod",
        [LRNN_GOAL_ADD_EVAL] = "+",   [LRNN_GOAL_SUB_EVAL] = "-",    [LRNN_GOAL_MUL_EVAL] = "*",
        [LRNN_GOAL_DIV_EVAL] = "/",   [LRNN_GOAL_MOD_EVAL] = "fmod", [LRNN_GOAL_MAX_EVAL] = "fmax",
        [LRNN_GOAL_MIN_EVAL] = "fmin"};
    const char *symbol = symbols[g->special], *left = number(p, g, 0), *right = number(p, g, 1);
    g_assert(symbol);
    return strlen(symbol) == 1 ? context_format(p->ctx, "%s %s %s", left, symbol, right)
                               : context_format(p->ctx, "__builtin_%s(%s, %s)", symbol, left, right);
}

const char *value_of_special(join_printer *p, const goal *g) {
    if (g->special == LRNN_GOAL_TRUE)
        return "1";
    if (g->special == LRNN_GOAL_ELEMENT)
        return context_format(p->ctx, "lrnn_number_of(db, %s)", term_value(p, g->terms));
    return arithmetic(p, g);
}

/* ---- Bounds ---- */

/* Special literals compute in doubles, and refuse the numbers that those would round. */
static const char *part_of_bound(join_printer *p, const term_bound *b, operand_view part) {
    const goal *g = b->goal;
    const bool is_term = *part.code == LRNN_TERM;
    if (!g->formula && g->special != LRNN_GOAL_EQ)
        return context_format(p->ctx, "lrnn_from_real(%s)",
                              is_term ? number(p, g, (uint32_t)(part.terms - g->terms)) : arithmetic(p, g));
    if (is_term && g->arity == 2)
        return context_format(p->ctx, "lrnn_loose_quantity_of(db, %s)", term_value(p, part.terms));
    return quantity_of(p, part);
}

const char *bound_of(join_printer *p, const term_bound *b) {
    if (!b)
        return "NULL";
    GPtrArray *parts = context_list(p->ctx);
    for (const operand_view *part = b->parts; part < b->parts + b->count; part++)
        add_item(p->ctx, parts, part->is_negative ? "lrnn_negative(%s)" : "%s", part_of_bound(p, b, *part));
    if (b->goal->special == LRNN_GOAL_NEXT)
        add_item(p->ctx, parts, "lrnn_whole(%d)", b->unknown == b->goal->terms ? -1 : 1);
    return context_format(p->ctx, "LRNN_BOUND(%u, %s)", parts->len, join_items(p->ctx, parts, ", "));
}
