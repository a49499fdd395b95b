/* Decides which clauses a stratum has. logic/order.c then orders each. */
#include "logic/plan.h"

#include "base/diagnostics.h"
#include "logic/build.h"

enum {
    MOST_CHOOSING_RULES = 64,   /* choices copy code, so a larger template goes without */
    MOST_CHOOSING_PATTERNS = 8, /* as does a predicate that is asked in more ways */
    /* Of a rule's joins together. A C compiler takes cubic time for a nest of loops, so more are made in parts. */
    MOST_NESTED_LITERALS = 32,
    MOST_NESTED_GOALS = 256,
    MOST_SEMI_NAIVE_GOALS = 1024, /* in the clauses of a rule with many recursive literals */
    /* Ordering a clause takes time by the square of its goals. */
    MOST_CLAUSE_GOALS = 4096,
    MOST_RULE_GOALS = 65536,
};

GArray *copy_goals(planner *p, const GArray *goals) {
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

uint32_t count_recursive(const GArray *goals) {
    uint32_t count = 0;
    for (guint i = 0; i < goals->len; i++)
        count += g_array_index(goals, goal, i).is_recursive;
    return count;
}

clause *delta_clause(planner *p, const clause *whole, guint fresh) {
    clause *c = context_new(p->ctx, clause, 1);
    *c = *whole;
    c->goals = copy_goals(p, whole->goals);
    c->is_output = whole->is_output ? whole->is_output : outputs_of(p, whole);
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

bool has_room_for(planner *p, const clause *whole, uint32_t joins) {
    if (p->has_stopped)
        return false;
    const rule *r = whole->rule;
    if (whole->goals->len > MOST_CLAUSE_GOALS) {
        report_error(p->ctx, r->span, "this rule has %u conditions, but the limit is %d", whole->goals->len,
                     MOST_CLAUSE_GOALS);
        report_note(p->ctx, NOWHERE, "each pair of an @alldiff counts, and each variable's type or domain");
    } else if ((p->goal_counts[r->id] += whole->goals->len * joins) > MOST_RULE_GOALS) {
        report_error(p->ctx, r->span, "the joins of this rule pass the limit of %d steps; split it", MOST_RULE_GOALS);
        report_note(p->ctx, NOWHERE, "it is joined for each recursive literal, and each way that its head is asked");
    } else {
        return true;
    }
    p->has_stopped = true;
    return false;
}

static bool is_too_long_to_nest(const clause *c, uint32_t joins) {
    uint32_t literals = 0;
    for (guint i = 0; i < c->goals->len; i++) {
        const goal_kind kind = g_array_index(c->goals, goal, i).kind;
        literals += kind == GOAL_ATOM || kind == GOAL_SPECIAL;
    }
    return literals * joins > MOST_NESTED_LITERALS || c->goals->len * joins > MOST_NESTED_GOALS;
}

/* Returns whether matches can repeat their outputs. */
static bool add_semi_naive_clauses(planner *p, GPtrArray *clauses, const clause *whole) {
    const guint first = clauses->len;
    bool is_guarded = false;
    for (guint i = 0; i < whole->goals->len; i++) {
        is_guarded |= is_guard(&g_array_index(whole->goals, goal, i));
        if (g_array_index(whole->goals, goal, i).is_recursive)
            g_ptr_array_add(clauses, delta_clause(p, whole, i));
    }
    /* Demands of different patterns overlap, and later rounds can find other proofs of the same grounding. */
    bool can_repeat = is_guarded || (clauses->len > first && has_other_variables(whole));
    if (clauses->len == first)
        g_ptr_array_add(clauses, delta_clause(p, whole, G_MAXUINT));
    for (guint i = first; i < clauses->len; i++)
        can_repeat |= order_joins(p, g_ptr_array_index(clauses, i), false);
    return can_repeat;
}

/* One join of all rows, which runs again whenever a recursive relation has grown. A guard keeps a clause of its own,
 * so that a new demand does not repeat the work for all earlier ones. */
static void add_naive_clauses(planner *p, GPtrArray *clauses, clause whole) {
    GHashTable *triggers = g_hash_table_new(NULL, NULL);
    order_joins(p, &whole, false);
    for (guint i = 0; i < whole.goals->len; i++) {
        const goal *g = &g_array_index(whole.goals, goal, i);
        if (is_guard(g)) {
            clause *c = delta_clause(p, &whole, i);
            order_joins(p, c, false);
            g_ptr_array_add(clauses, c);
        } else if (g->is_recursive && g_hash_table_add(triggers, g->relation)) {
            clause *c = context_new(p->ctx, clause, 1);
            *c = whole;
            c->trigger = g->relation;
            g_ptr_array_add(clauses, c);
        }
    }
    g_hash_table_unref(triggers);
}

void add_clauses(planner *p, planned_stratum *layer, clause whole) {
    const uint32_t recursive = count_recursive(whole.goals);
    const bool has_many = recursive > MANY_RECURSIVE_GOALS;
    const bool is_naive = has_many && recursive * whole.goals->len > MOST_SEMI_NAIVE_GOALS;
    if (!has_room_for(p, &whole, is_naive ? 2 : MAX(recursive, 1)))
        return;
    whole.is_output = outputs_of(p, &whole);
    const uint32_t patterns = p->demands_of[whole.rule->head.predicate->id].pattern_count;
    whole.may_choose = p->may_choose && !has_many && patterns <= MOST_CHOOSING_PATTERNS;
    whole.is_in_parts = is_too_long_to_nest(&whole, MAX(recursive, 1));
    const guint first = layer->clauses->len;
    bool can_repeat = true;
    if (is_naive)
        add_naive_clauses(p, layer->clauses, whole);
    else
        can_repeat = add_semi_naive_clauses(p, layer->clauses, &whole);
    for (guint i = first; can_repeat && !whole.target && i < layer->clauses->len; i++)
        ((clause *)g_ptr_array_index(layer->clauses, i))->seen = seen_relation(p, &whole);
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
    if (source->is_on_demand) {
        plan_on_demand(p, number);
    } else {
        FOR_EACH (predicate, head, source->predicates) {
            FOR_EACH (rule, r, order->rules_of[head->id]) {
                add_clauses(p, layer, (clause){.rule = r, .goals = goals_of(p, r, number)});
            }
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
                 .demands_of = context_new(ctx, predicate_demands, prog->predicates->len),
                 .may_choose = joining_rules <= MOST_CHOOSING_RULES,
                 .goal_counts = context_new(ctx, uint32_t, prog->rules->len)};
    /* Readers first, as they decide which patterns a stratum is asked with. */
    for (guint number = order->strata->len; !p.has_stopped && number-- > 1;)
        plan_stratum(&p, number);
    return p.has_stopped ? NULL : result;
}
