/* Prints plans, for --dump=plan and for messages. */
#include "logic/build.h"
#include "logic/plan.h"

enum { MOST_LOOPS_SHOWN = 12 };

static void print_terms(GString *out, const program *prog, const rule *r, const term *terms, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const char *name = terms[i].is_variable
                               ? r->variables[terms[i].index].name
                               : ((constant *)g_ptr_array_index(prog->constants, terms[i].index))->name;
        g_string_append_printf(out, "%s%s%s", i ? ", " : "(", name, i + 1 == count ? ")" : "");
    }
}

static void print_goal(GString *out, const program *prog, const rule *r, const goal *g) {
    static const char *const ranges[] = {"", "new ", "settled ", "known "};
    const char *name = g->kind == GOAL_ATOM        ? g->relation->name
                       : g->kind == GOAL_DIFFERENT ? "alldiff"
                       : g->kind == GOAL_TYPE      ? "type"
                                                   : special_name(g->special);
    g_string_append_printf(out, " %s%s%s%s", ranges[g->range], g->negated ? "!" : "", g->kind == GOAL_ATOM ? "" : "@",
                           name);
    print_terms(out, prog, r, g->terms, g->arity);
}

static void print_steps(GString *out, const program *prog, const clause *c, const step *s, int depth) {
    static const char *const verbs[] = {"scan", "look up", "probe", "test", "solve", "list", "choose", "emit"};
    for (; s; s = s->next) {
        g_string_append_printf(out, "%*s%s%s", 2 * depth, "", s->demand ? "ask and " : "", verbs[s->kind]);
        if (s->goal)
            print_goal(out, prog, c->rule, s->goal);
        if (s->kind == STEP_EMIT && c->target) {
            g_string_append_printf(out, " %s", c->target->name);
            print_terms(out, prog, c->rule, c->target_terms, c->target->arity);
        }
        g_string_append_printf(out, "%s%s\n", s->is_search ? ", until one matches" : "",
                               s->kind == STEP_EMIT && c->seen ? " once" : "");
        depth += s->kind != STEP_PROBE && s->kind != STEP_TEST;
        for (guint i = 0; s->kind == STEP_CHOOSE && i < s->alternatives->len; i++)
            print_steps(out, prog, c, g_ptr_array_index(s->alternatives, i), depth);
    }
}

void print_loops(GString *out, const program *prog, const clause *c) {
    uint32_t count = 0;
    for (const step *s = c->first; s; s = s->next) {
        s = s->kind == STEP_CHOOSE ? g_ptr_array_index(s->alternatives, 0) : s;
        if ((s->kind != STEP_SCAN && s->kind != STEP_LOOKUP) || s->goal->relation->asked)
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
