/* Solves a condition for its one unknown variable, so that a join need not try all constants for it.
 *
 * Terms move across the comparison as they do on paper: for T, `Cut - T <= 90` gives the lower bound Cut + -90. An
 * equation gives the candidates themselves, and an inequality a window of an ordered index. */
#include "logic/logic.h"

operand_view first_operand(operand_view whole) {
    return (operand_view){whole.code + 1, whole.terms, false};
}

static uint32_t count_terms(operand_view part) {
    uint32_t count = 0;
    for (const char *end = lrnn_skip_operand(part.code); part.code < end; part.code++)
        count += *part.code == LRNN_TERM;
    return count;
}

operand_view second_operand(operand_view whole) {
    const operand_view first = first_operand(whole);
    return (operand_view){lrnn_skip_operand(first.code), first.terms + count_terms(first), false};
}

static bool holds_term(operand_view part, const term *t) {
    return t >= part.terms && t < part.terms + count_terms(part);
}

bool may_divide_by_zero(const program *prog, const goal *g) {
    operand_view at = {g->formula, g->terms, false};
    for (; at.code && *at.code; at.terms += *at.code++ == LRNN_TERM) {
        if (*at.code != '/' && *at.code != LRNN_QUOTIENT && *at.code != LRNN_REMAINDER)
            continue;
        const operand_view divisor = second_operand(at);
        if (*divisor.code != LRNN_TERM || divisor.terms->is_variable ||
            g_ascii_strtod(((const constant *)prog->constants->pdata[divisor.terms->index])->name, NULL) == 0)
            return true;
    }
    return false;
}

/* The special literals that can be solved, as formulas over their arguments. `@next` adds 1, which is no term. */
static const char *formula_of(const goal *g) {
    static const char *const specials[] = {[LRNN_GOAL_EQ] = "=tt",
                                           [LRNN_GOAL_NEXT] = "=tt",
                                           [LRNN_GOAL_ADD] = "=+ttt",
                                           [LRNN_GOAL_SUB] = "=-ttt",
                                           [LRNN_GOAL_MOD] = "=rttt"};
    if (g->kind != GOAL_SPECIAL || g->negated)
        return NULL;
    return g->special < G_N_ELEMENTS(specials) ? specials[g->special] : g->formula;
}

static char mirrored(char comparison) {
    return comparison == '<' || comparison == LRNN_AT_MOST ? '>' : comparison == '=' ? '=' : '<';
}

bool solve_for(term_bound *out, const goal *g, const term *unknown) {
    const operand_view whole = {formula_of(g), g->terms, false};
    if (!whole.code || *whole.code == '!')
        return false;
    const bool is_left = holds_term(first_operand(whole), unknown);
    operand_view side = is_left ? first_operand(whole) : second_operand(whole);
    *out = (term_bound){.goal = g, .unknown = unknown, .comparison = mirrored(*whole.code)};
    out->comparison = is_left ? mirrored(out->comparison) : out->comparison;
    out->is_direct = *side.code == LRNN_TERM && (g->special != LRNN_GOAL_NEXT || !is_left);
    out->parts[out->count++] = is_left ? second_operand(whole) : first_operand(whole);
    while (*side.code != LRNN_TERM) {
        const char symbol = *side.code;
        if ((symbol != '+' && symbol != '-' && symbol != LRNN_NEGATIVE) || out->count == MOST_BOUND_PARTS)
            return false;
        const bool is_first = holds_term(first_operand(side), unknown);
        if (symbol != LRNN_NEGATIVE) {
            operand_view *moved = &out->parts[out->count++];
            *moved = is_first ? second_operand(side) : first_operand(side);
            moved->is_negative = symbol == '+' || !is_first;
        }
        if (symbol == LRNN_NEGATIVE || (symbol == '-' && !is_first)) {
            for (uint32_t i = 0; i < out->count; i++)
                out->parts[i].is_negative ^= true;
            out->comparison = mirrored(out->comparison);
        }
        side = is_first ? first_operand(side) : second_operand(side);
    }
    return true;
}
