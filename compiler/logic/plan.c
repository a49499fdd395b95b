/* Decides which clauses a stratum has. logic/order.c then orders each. */
#include "logic/plan.h"

#include "diagnostics.h"
#include "logic/build.h"

enum {
    MOST_CHOOSING_RULES = 64, /* choices copy code, so a larger template goes without */
    /* A predicate that only queries read can be asked with any arguments bound, if it is as small as this. */
    MOST_QUERY_ARITY = 3,
    MOST_QUERY_RULES = 4,
    /* Ordering a clause takes time by the square of its goals, and the ways to ask a predicate can be exponential. */
    MOST_CLAUSE_GOALS = 4096,
    MOST_RULE_GOALS = 65536,
};

static GArray *copy_goals(planner *p, const GArray *goals) {
    return g_array_append_vals(context_array(p->ctx, sizeof(goal)), goals->data, goals->len);
}

static void mark_variables(bool *marks, const term *terms, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (terms[i].is_variable)
            marks[terms[i].index] = true;
}

static const bool *outputs_of(planner *p, const clause *c) {
    const rule *r = c->rule;
    bool *is_output = context_new(p->ctx, bool, r->variable_count);
    if (c->target) {
        mark_variables(is_output, c->target_terms, c->target->arity);
        return is_output;
    }
    mark_variables(is_output, r->head.terms, r->head.arity);
    for (guint i = 0; i < c->goals->len; i++) {
        const goal *g = &g_array_index(c->goals, goal, i);
        if (g->visible >= 0 || (r->duplicate_groundings && r->neuron))
            mark_variables(is_output, g->terms, g->arity);
    }
    return is_output;
}

static const relation *seen_relation(planner *p, const clause *c) {
    uint32_t arity = 0;
    for (uint32_t v = 0; v < c->rule->variable_count; v++)
        arity += c->is_output[v];
    const char *name = context_format(p->ctx, "seen_%s", c->rule->head.predicate->name);
    return find_relation(p, context_format(p->ctx, "seen %u", c->rule->id), name, arity);
}

/* The clause in which goal number `fresh` reads the new rows. */
static clause *delta_clause(planner *p, const clause *whole, guint fresh) {
    clause *c = context_new(p->ctx, clause, 1);
    *c = *whole;
    c->goals = copy_goals(p, whole->goals);
    for (guint i = 0; i < c->goals->len; i++) {
        goal *g = &g_array_index(c->goals, goal, i);
        if (g->is_recursive)
            g->range = i < fresh ? ROWS_SETTLED : i == fresh ? ROWS_NEW : ROWS_KNOWN;
        if (i == fresh)
            c->trigger = g->relation;
    }
    return c;
}

static bool is_guard(const goal *g) {
    return g->relation && g->relation->asked;
}

static bool has_other_variables(const clause *c) {
    for (guint i = 0; i < c->goals->len; i++) {
        const goal *g = &g_array_index(c->goals, goal, i);
        for (uint32_t j = 0; j < g->arity; j++)
            if (g->terms[j].is_variable && !c->is_output[g->terms[j].index])
                return true;
    }
    return false;
}

static bool has_room_for(planner *p, const clause *whole) {
    if (p->has_stopped)
        return false;
    const rule *r = whole->rule;
    uint32_t recursive = 0;
    for (guint i = 0; i < whole->goals->len; i++)
        recursive += g_array_index(whole->goals, goal, i).is_recursive;
    if (whole->goals->len > MOST_CLAUSE_GOALS) {
        report_error(p->ctx, r->span, "this rule has %u conditions, but the limit is %d", whole->goals->len,
                     MOST_CLAUSE_GOALS);
        report_note(p->ctx, NOWHERE, "each pair of an @alldiff counts, and each variable's type or domain");
    } else if ((p->goal_counts[r->id] += whole->goals->len * MAX(recursive, 1)) > MOST_RULE_GOALS) {
        report_error(p->ctx, r->span, "the joins of this rule pass the limit of %d steps; split it", MOST_RULE_GOALS);
        report_note(p->ctx, NOWHERE, "it is joined for each recursive literal, and each way that its head is asked");
    } else {
        return true;
    }
    p->has_stopped = true;
    return false;
}

static void add_clauses(planner *p, planned_stratum *layer, clause whole) {
    if (!has_room_for(p, &whole))
        return;
    const guint first = layer->clauses->len;
    bool is_guarded = false;
    whole.is_output = outputs_of(p, &whole);
    for (guint i = 0; i < whole.goals->len; i++) {
        is_guarded |= is_guard(&g_array_index(whole.goals, goal, i));
        if (g_array_index(whole.goals, goal, i).is_recursive)
            g_ptr_array_add(layer->clauses, delta_clause(p, &whole, i));
    }
    /* Demands of different patterns overlap, and later rounds can find other proofs of the same grounding. */
    bool can_repeat = is_guarded || (layer->clauses->len > first && has_other_variables(&whole));
    if (layer->clauses->len == first)
        g_ptr_array_add(layer->clauses, delta_clause(p, &whole, G_MAXUINT));
    for (guint i = first; i < layer->clauses->len; i++)
        can_repeat |= order_joins(p, g_ptr_array_index(layer->clauses, i), false);
    for (guint i = first; can_repeat && !whole.target && i < layer->clauses->len; i++)
        ((clause *)g_ptr_array_index(layer->clauses, i))->seen = seen_relation(p, &whole);
}

static const term *select_terms(planner *p, const term *terms, uint64_t columns) {
    term *selected = context_new(p->ctx, term, __builtin_popcountll(columns));
    for (uint32_t count = 0; columns; columns &= columns - 1)
        selected[count++] = terms[__builtin_ctzll(columns)];
    return selected;
}

/* Each recursive goal is asked for with whatever the goals before it have bound. */
static void add_demand_clauses(planner *p, planned_stratum *layer, const clause *guarded) {
    clause *passing = delta_clause(p, guarded, 0);
    passing->is_output = outputs_of(p, passing);
    order_joins(p, passing, true);
    GArray *before = context_array(p->ctx, sizeof(goal));
    for (const step *s = passing->first; s->kind != STEP_EMIT; s = s->next) {
        if (s->goal->is_recursive && s->goal->asked)
            add_clauses(p, layer,
                        (clause){.rule = guarded->rule,
                                 .goals = copy_goals(p, before),
                                 .target = demand_relation(p, s->goal->asked, s->known),
                                 .target_terms = select_terms(p, s->goal->terms, s->known)});
        g_array_append_vals(before, s->goal, 1);
    }
}

static void plan_on_demand(planner *p, uint32_t number, const rule *r, relation *pattern) {
    const stratum *source = g_ptr_array_index(p->result->order->strata, number);
    const goal guard = {.kind = GOAL_ATOM,
                        .relation = pattern,
                        .is_recursive = true,
                        .visible = -1,
                        .arity = pattern->arity,
                        .terms = select_terms(p, r->head.terms, pattern->bound)};
    const clause guarded = {.rule = r, .goals = g_array_prepend_vals(goals_of(p, r, number), &guard, 1)};
    add_clauses(p, &p->result->strata[number], guarded);
    if (source->is_recursive && !p->has_stopped)
        add_demand_clauses(p, &p->result->strata[number], &guarded);
}

static void add_query_patterns(planner *p, const predicate *asked, bool is_read) {
    const uint64_t all = asked->arity == 64 ? UINT64_MAX : ((uint64_t)1 << asked->arity) - 1;
    const bool is_small =
        asked->arity <= MOST_QUERY_ARITY && p->result->order->rules_of[asked->id]->len <= MOST_QUERY_RULES;
    if (asked->is_internal)
        return;
    demand_relation(p, asked, all);
    for (uint64_t bound = 0; bound < all && (bound == 0 || (is_small && !is_read)); bound++)
        demand_relation(p, asked, bound);
}

static void plan_domain(planner *p, uint32_t number) {
    FOR_EACH (rule, r, p->result->order->domain_rules) {
        for (uint32_t i = 0; i < r->head.arity; i++)
            if (can_add_constant(r, i))
                add_clauses(p, &p->result->strata[number],
                            (clause){.rule = r,
                                     .goals = goals_of(p, r, number),
                                     .target = domain_relation(p),
                                     .target_terms = &r->head.terms[i]});
    }
}

static int by_trigger(const void *left, const void *right) {
    const relation *a = (*(clause *const *)left)->trigger, *b = (*(clause *const *)right)->trigger;
    const uint32_t x = a ? a->id + 1 : 0, y = b ? b->id + 1 : 0;
    return (x > y) - (x < y);
}

static void plan_stratum(planner *p, uint32_t number) {
    const stratification *order = p->result->order;
    const stratum *source = g_ptr_array_index(order->strata, number);
    planned_stratum *layer = &p->result->strata[number];
    const bool is_read = layer->patterns->len > 0;
    FOR_EACH (predicate, head, source->predicates) {
        if (source->is_on_demand) {
            add_query_patterns(p, head, is_read);
            continue;
        }
        FOR_EACH (rule, r, order->rules_of[head->id]) {
            add_clauses(p, layer, (clause){.rule = r, .goals = goals_of(p, r, number)});
        }
    }
    FOR_EACH (relation, pattern, layer->patterns) {
        FOR_EACH (rule, r, order->rules_of[pattern->asked->id]) {
            plan_on_demand(p, number, r, pattern);
        }
    }
    if (source->has_domain)
        plan_domain(p, number);
    g_ptr_array_sort(layer->clauses, by_trigger);
}

plan *plan_joins(context *ctx, schema *tables, const program *prog, const stratification *order) {
    plan *result = context_new(ctx, plan, 1);
    *result = (plan){order, context_new(ctx, planned_stratum, order->strata->len)};
    for (guint i = 0; i < order->strata->len; i++)
        result->strata[i] = (planned_stratum){context_list(ctx), context_list(ctx)};
    uint32_t joining_rules = 0;
    for (uint32_t id = 0; id < order->domain; id++)
        FOR_EACH (rule, r, order->rules_of[id]) {
            joining_rules += r->body_count > 2;
        }
    planner p = {.ctx = ctx,
                 .tables = tables,
                 .prog = prog,
                 .result = result,
                 .demanded = context_map(ctx),
                 .may_choose = joining_rules <= MOST_CHOOSING_RULES,
                 .goal_counts = context_new(ctx, uint32_t, prog->rules->len)};
    /* Readers first, as they decide which patterns a stratum is asked with. */
    for (guint number = order->strata->len; !p.has_stopped && number-- > 1;)
        plan_stratum(&p, number);
    return p.has_stopped ? NULL : result;
}
