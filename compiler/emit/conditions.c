#include "emit/emit.h"

#include "logic/build.h"

#include <string.h>

/* X, Y2 and Atom are safe as they are: keywords, macros and our own locals look different. */
static bool is_safe_name(const char *name) {
    size_t length = 1;
    while (g_ascii_islower(name[1]) ? g_ascii_isalnum(name[length]) : g_ascii_isdigit(name[length]))
        length++;
    return g_ascii_isupper(name[0]) && !name[length];
}

const char *shared_slot(join_printer *p, uint32_t index) {
    context *ctx = p->e->ctx;
    return context_format(ctx, "match[%s]", hole(ctx, context_format(ctx, "%u", index)));
}

const char *variable_name(join_printer *p, uint32_t index) {
    if (p->clause->is_in_parts)
        return shared_slot(p, index);
    context *ctx = p->e->ctx;
    const char *name = p->clause->rule->variables[index].name;
    return alias(ctx, is_safe_name(name) ? name : context_format(ctx, "var%u_%s", index, c_word(ctx, name)), index);
}

const char *term_value(join_printer *p, term t) {
    if (!t.is_variable)
        return hole(p->e->ctx, constant_id(p->e, t.index));
    p->is_read[t.index] = true;
    return variable_name(p, t.index);
}

const char *key_of(join_printer *p, const term *terms, uint32_t count, uint64_t columns) {
    GPtrArray *values = context_list(p->e->ctx);
    for (uint32_t i = 0; i < count; i++)
        if (columns >> i % 64 & 1)
            g_ptr_array_add(values, (char *)term_value(p, terms[i]));
    return values->len ? context_format(p->e->ctx, "LRNN_IDS(%s)", join_items(p->e->ctx, values, ", ")) : "NULL";
}

static const char *number(join_printer *p, const goal *g, uint32_t argument) {
    return context_format(p->e->ctx, is_evaluated(g->special) ? "lrnn_number_of(db, %s)" : "lrnn_operand(db, %s)",
                          term_value(p, g->terms[argument]));
}

/* Whether any of the first `firsts` arguments is spelt like a later one. */
static const char *any_alike(join_printer *p, const goal *g, uint32_t firsts) {
    GPtrArray *tests = context_list(p->e->ctx);
    for (uint32_t i = 0; i < firsts; i++)
        for (uint32_t j = i + 1; j < g->arity; j++)
            if (same_term(g->terms[i], g->terms[j]))
                return "true";
    for (uint32_t i = 0; i < firsts; i++)
        for (uint32_t j = i + 1; j < g->arity; j++)
            if (g->terms[i].is_variable || g->terms[j].is_variable)
                add_item(p->e, tests, "%s == %s", term_value(p, g->terms[i]), term_value(p, g->terms[j]));
    return tests->len ? join_items(p->e->ctx, tests, " || ") : "false";
}

static const char *arithmetic(join_printer *p, const goal *g, const char *symbol) {
    const char *left = number(p, g, 0), *right = number(p, g, 1);
    return strlen(symbol) == 1 ? context_format(p->e->ctx, "%s %s %s", left, symbol, right)
                               : context_format(p->e->ctx, "__builtin_%s(%s, %s)", symbol, left, right);
}

static const char *const operations[] = {
    [SPECIAL_EQ] = "==",      [SPECIAL_NEQ] = "!=",        [SPECIAL_LT] = "<",          [SPECIAL_LEQ] = "<=",
    [SPECIAL_GT] = ">",       [SPECIAL_GEQ] = ">=",        [SPECIAL_ADD] = "+",         [SPECIAL_SUB] = "-",
    [SPECIAL_MOD] = "fmod",   [SPECIAL_ADD_EVAL] = "+",    [SPECIAL_SUB_EVAL] = "-",    [SPECIAL_MUL_EVAL] = "*",
    [SPECIAL_DIV_EVAL] = "/", [SPECIAL_MOD_EVAL] = "fmod", [SPECIAL_MAX_EVAL] = "fmax", [SPECIAL_MIN_EVAL] = "fmin",
};

static const char *truth_of(join_printer *p, const goal *g) {
    context *ctx = p->e->ctx;
    switch (g->special) {
    case SPECIAL_TRUE:
    case SPECIAL_FALSE:
        return c_bool(g->special == SPECIAL_TRUE);
    case SPECIAL_ALLDIFF:
        return context_format(ctx, "!(%s)", any_alike(p, g, g->arity));
    case SPECIAL_IN:
        return any_alike(p, g, 1);
    case SPECIAL_MAXCARD:
        return context_format(ctx, "lrnn_has_at_most(db, %s, %s, %u)", term_value(p, g->terms[0]),
                              key_of(p, g->terms + 1, g->arity - 1, UINT64_MAX), g->arity - 1);
    case SPECIAL_NEXT:
        return context_format(ctx, "%s + 1 == %s", number(p, g, 0), number(p, g, 1));
    case SPECIAL_ADD:
    case SPECIAL_SUB:
    case SPECIAL_MOD:
        return context_format(ctx, "%s == %s", arithmetic(p, g, operations[g->special]), number(p, g, 2));
    default:
        break;
    }
    const char *left = term_value(p, g->terms[0]), *right = term_value(p, g->terms[1]);
    if (is_evaluated(g->special))
        return context_format(ctx, "lrnn_is_numeric(db, %s) && lrnn_is_numeric(db, %s)", left, right);
    return context_format(ctx, "lrnn_compare(db, %s, %s) %s 0", left, right, operations[g->special]);
}

const char *failure_of(join_printer *p, const goal *g) {
    if (g->kind == GOAL_DIFFERENT)
        return any_alike(p, g, 1);
    if (g->kind == GOAL_TYPE)
        return context_format(p->e->ctx, "lrnn_type(db, %s) != %s", term_value(p, g->terms[0]),
                              term_value(p, g->terms[1]));
    return g->negated ? truth_of(p, g) : context_format(p->e->ctx, "!(%s)", truth_of(p, g));
}

const char *solutions_of(join_printer *p, const goal *g, uint32_t unknown) {
    context *ctx = p->e->ctx;
    if (g->special == SPECIAL_EQ)
        return context_format(ctx, "lrnn_equal_constants(db, %s)", term_value(p, g->terms[1 - unknown]));
    if (g->special == SPECIAL_NEXT)
        return context_format(ctx, unknown ? "lrnn_solve(db, 0, %s + 1)" : "lrnn_solve(db, 1, %s)",
                              number(p, g, 1 - unknown));
    if (unknown == 2)
        return context_format(ctx, "lrnn_solve(db, 0, %s)", arithmetic(p, g, operations[g->special]));
    const char *call = g->special == SPECIAL_ADD ? "lrnn_solve(db, "
                       : unknown == 0            ? "lrnn_solve(db, -"
                                                 : "lrnn_solve_subtrahend(db, ";
    return context_format(ctx, "%s%s, %s)", call, number(p, g, 1 - unknown), number(p, g, 2));
}

const char *evaluation_of(join_printer *p, const goal *g) {
    return arithmetic(p, g, operations[g->special]);
}
