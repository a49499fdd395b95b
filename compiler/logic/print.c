/* Prints plans, for `--dump plan`, and the loops that a message about the budget names. */
#include "logic/logic.h"

enum { MOST_LOOPS_SHOWN = 12 };

static const char *term_name(const program *prog, const rule *r, term t) {
    return t.is_variable ? r->variables[t.index].name : ((constant *)g_ptr_array_index(prog->constants, t.index))->name;
}

void print_terms(GString *out, const program *prog, const rule *r, const term *terms, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        g_string_append_printf(out, "%s%s%s", i ? ", " : "(", term_name(prog, r, terms[i]), i + 1 == count ? ")" : "");
}

void print_formula(GString *out, const program *prog, const rule *r, const char *text, const term *terms) {
    for (; *text; text++)
        if (*text == '_')
            g_string_append(out, term_name(prog, r, *terms++));
        else
            g_string_append_c(out, *text);
}

const char *goal_name(const goal *g) {
    if (g->kind == GOAL_ATOM)
        return g->relation->name;
    return g->kind == GOAL_DIFFERENT ? "alldiff" : g->kind == GOAL_TYPE ? "type" : lrnn_goal_name(g->special);
}

static void print_goal(GString *out, const program *prog, const rule *r, const goal *g) {
    static const char *const ranges[] = {"", "new ", "settled ", "known "};
    if (g->formula) {
        print_formula(g_string_append_c(out, ' '), prog, r, g->text, g->terms);
        return;
    }
    g_string_append_printf(out, " %s%s%s%s", ranges[g->range], g->negated ? "!" : "", g->kind == GOAL_ATOM ? "" : "@",
                           goal_name(g));
    print_terms(out, prog, r, g->terms, g->arity);
}

static void print_steps(GString *out, const program *prog, const clause *c, const step *s, int depth) {
    static const char *const verbs[] = {"scan",  "look up", "probe", "test",   "look up", "compute",
                                        "solve", "count",   "list",  "choose", "emit"};
    for (; s; s = s->next) {
        g_string_append_printf(out, "%*s%s%s", 2 * depth, "", s->demand ? "ask and " : "", verbs[s->kind]);
        if (s->goal)
            print_goal(out, prog, c->rule, s->goal);
        if (s->kind == STEP_WINDOW)
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a window has a goal
            g_string_append_printf(out, ", in the order of %s%s", term_name(prog, c->rule, s->goal->terms[s->column]),
                                   s->walk == WALK_TO_COUNT ? ", counting at once"
                                   : s->walk == WALK_BEST   ? ", best first"
                                                            : "");
        if (s->kind == STEP_EMIT && folds(c->rule)) {
            g_string_append_printf(out, " %s", fold_name(c->rule->fold));
            print_terms(out, prog, c->rule, c->rule->tuple, c->rule->tuple_length);
        }
        if (s->kind == STEP_EMIT && c->target) {
            g_string_append_printf(out, " %s", c->target->name);
            print_terms(out, prog, c->rule, c->target_terms, c->target->arity);
        }
        g_string_append_printf(out, "%s%s\n", s->is_search ? ", until one matches" : "",
                               s->kind == STEP_EMIT && (c->seen || c->may_repeat) ? " once" : "");
        depth += !is_check(s);
        for (guint i = 0; s->kind == STEP_CHOOSE && i < s->alternatives->len; i++)
            print_steps(out, prog, c, g_ptr_array_index(s->alternatives, i), depth);
    }
}

void print_loops(GString *out, const program *prog, const clause *c) {
    uint32_t count = 0;
    for (const step *s = c->first; s; s = s->next) {
        s = s->kind == STEP_CHOOSE ? g_ptr_array_index(s->alternatives, 0) : s;
        if ((s->kind != STEP_SCAN && s->kind != STEP_LOOKUP && s->kind != STEP_WINDOW) || s->goal->relation->asked)
            continue;
        if (count == MOST_LOOPS_SHOWN) {
            g_string_append(out, " x ...");
            return;
        }
        g_string_append_printf(out, "%s%s", count++ ? " x " : "", s->goal->relation->name);
        print_terms(out, prog, c->rule, s->goal->terms, s->goal->arity);
    }
    if (count < 2)
        g_string_truncate(out, 0);
}

void print_plan(GString *out, const program *prog, const plan *p) {
    for (guint number = 1; number < p->order->strata->len; number++)
        FOR_EACH (clause, c, p->strata[number].clauses) {
            g_string_append_printf(out, "%s\n", c->rule->text);
            print_steps(out, prog, c, c->first, 1);
        }
}
