/* Turns a rule's body into goals: its literals, with @alldiff taken apart so that it prunes early, and a goal for each
 * variable's type and for each variable that ranges over the domain. */
#include "logic/build.h"
#include "logic/plan.h"

static void add_pair(planner *p, GArray *goals, goal_kind kind, term first, term second) {
    term *terms = context_new(p->ctx, term, 2);
    terms[0] = first;
    terms[1] = second;
    g_array_append_vals(goals, &(goal){.kind = kind, .visible = -1, .arity = 2, .terms = terms}, 1);
}

static goal atom_goal(planner *p, const literal *l, uint32_t stratum_number) {
    const stratification *order = p->result->order;
    const uint32_t number = order->stratum_of[l->predicate->id];
    const stratum *layer = g_ptr_array_index(order->strata, number);
    return (goal){.kind = GOAL_ATOM,
                  .asked = layer->is_on_demand ? l->predicate : NULL,
                  .is_recursive = number == stratum_number};
}

static void add_literal(planner *p, GArray *goals, const rule *r, uint32_t index, uint32_t stratum_number) {
    const literal *l = &r->body[index];
    if (l->special == SPECIAL_ALLDIFF && !l->negated) {
        for (uint32_t i = 0; i < l->arity; i++)
            for (uint32_t j = 0; j < i; j++)
                add_pair(p, goals, GOAL_DIFFERENT, l->terms[j], l->terms[i]);
        return;
    }
    goal made = l->special == SPECIAL_NONE ? atom_goal(p, l, stratum_number) : (goal){.kind = GOAL_SPECIAL};
    made.relation = l->predicate ? g_ptr_array_index(p->tables->relations, l->predicate->id) : NULL;
    made.special = l->special;
    made.negated = l->negated;
    made.visible = l->visible ? (int)count_visible(r, index) : -1;
    made.arity = l->special == SPECIAL_TRUE || l->special == SPECIAL_FALSE ? 0 : l->arity;
    made.terms = l->terms;
    g_array_append_val(goals, made);
    p->tables->uses_numbers |= made.kind == GOAL_SPECIAL && made.arity && l->special != SPECIAL_IN;
}

GArray *goals_of(planner *p, const rule *r, uint32_t stratum_number) {
    const stratification *order = p->result->order;
    GArray *goals = context_array(p->ctx, sizeof(goal));
    for (uint32_t i = 0; i < r->body_count; i++)
        add_literal(p, goals, r, i, stratum_number);
    for (uint32_t v = 0; v < r->variable_count; v++) {
        term *t = context_new(p->ctx, term, 1);
        *t = (term){true, v};
        if (r->variables[v].type && occurs_in_rule(r, *t))
            add_pair(p, goals, GOAL_TYPE, *t, constant_named(p->tables, r->variables[v].type));
        if (!ranges_over_domain(r, v))
            continue;
        const goal member = {.kind = GOAL_ATOM,
                             .relation = domain_relation(p),
                             .is_recursive = order->stratum_of[order->domain] == stratum_number,
                             .visible = -1,
                             .arity = 1,
                             .terms = t};
        g_array_append_val(goals, member);
    }
    return goals;
}
