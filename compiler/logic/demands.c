/* Plans the strata that are derived on demand.
 *
 * A pattern says which arguments of a predicate are bound when it is asked, as in path(bound, free). Each rule is
 * planned once for each pattern of its head, behind a guard that holds the values asked for. Rules can ask a predicate
 * of n arguments in 2^n ways, so the patterns are limited. Asking by fewer arguments than are known is always right:
 * it only derives more atoms. */
#include "logic/build.h"
#include "logic/plan.h"

#include <inttypes.h>

enum {
    MOST_PATTERNS = 16, /* of one predicate; any later one keeps only the arguments that all of these bind */
    /* A predicate that only queries read can be asked with any arguments bound, if it is as small as this. */
    MOST_QUERY_ARITY = 3,
    MOST_QUERY_RULES = 4,
};

static uint64_t all_arguments(const predicate *p) {
    return p->arity == 64 ? UINT64_MAX : ((uint64_t)1 << p->arity) - 1;
}

static const char *pattern_key(planner *p, const predicate *asked, uint64_t bound) {
    return context_format(p->ctx, "demand %u %" PRIx64, asked->id, bound);
}

relation *demand_relation(planner *p, const predicate *asked, uint64_t known) {
    predicate_demands *demands = &p->demands_of[asked->id];
    const bool has_room =
        demands->pattern_count < MOST_PATTERNS || g_hash_table_contains(p->demanded, pattern_key(p, asked, known));
    const uint64_t bound = has_room ? known : known & ~demands->sometimes_free;
    char *letters = context_new(p->ctx, char, asked->arity + 1);
    for (uint32_t i = 0; i < asked->arity; i++)
        letters[i] = bound >> i & 1 ? 'b' : 'f';
    const char *key = pattern_key(p, asked, bound);
    const char *name = context_format(p->ctx, "asked_%s_%s", asked->name, letters);
    relation *r = find_relation(p, key, name, (uint32_t)__builtin_popcountll(bound));
    r->asked = asked;
    r->bound = bound;
    if (g_hash_table_add(p->demanded, (char *)key)) {
        g_ptr_array_add(p->result->strata[p->result->order->stratum_of[asked->id]].patterns, r);
        demands->pattern_count++;
        demands->sometimes_free |= bound ? ~bound : 0;
    }
    return r;
}

static void add_query_patterns(planner *p, const predicate *asked, bool is_read) {
    const uint64_t all = all_arguments(asked);
    const bool is_small =
        asked->arity <= MOST_QUERY_ARITY && p->result->order->rules_of[asked->id]->len <= MOST_QUERY_RULES;
    if (asked->is_internal)
        return;
    demand_relation(p, asked, all);
    for (uint64_t bound = 0; bound < all && (bound == 0 || (is_small && !is_read)); bound++)
        demand_relation(p, asked, bound);
}

static const term *select_terms(planner *p, const term *terms, uint64_t columns) {
    term *selected = context_new(p->ctx, term, __builtin_popcountll(columns));
    for (uint32_t count = 0; columns; columns &= columns - 1)
        selected[count++] = terms[__builtin_ctzll(columns)];
    return selected;
}

/* The guard is its first goal. */
static clause guarded_clause(planner *p, uint32_t number, const rule *r, relation *pattern) {
    const goal guard = {.kind = GOAL_ATOM,
                        .relation = pattern,
                        .is_recursive = true,
                        .visible = -1,
                        .arity = pattern->arity,
                        .terms = select_terms(p, r->head.terms, pattern->bound)};
    return (clause){.rule = r, .goals = g_array_prepend_vals(goals_of(p, r, number), &guard, 1)};
}

static void add_demand_clause(planner *p, planned_stratum *layer, const rule *r, const GArray *before, const goal *g,
                              uint64_t known) {
    const relation *pattern = demand_relation(p, g->asked, known);
    const term *terms = select_terms(p, g->terms, pattern->bound);
    add_clauses(p, layer,
                (clause){.rule = r, .goals = copy_goals(p, before), .target = pattern, .target_terms = terms});
}

/* ---- Exact demands: each recursive goal is asked with whatever the goals before it have bound ---- */

static const step *order_for_demands(planner *p, const clause *guarded) {
    clause *passing = delta_clause(p, guarded, 0);
    order_joins(p, passing, true);
    return passing->first;
}

static bool asks_own_stratum(const goal *g) {
    return g->is_recursive && g->asked;
}

static void add_exact_demands(planner *p, planned_stratum *layer, const clause *guarded) {
    GArray *before = context_array(p->ctx, sizeof(goal));
    for (const step *s = order_for_demands(p, guarded); s->kind != STEP_EMIT; s = s->next) {
        if (asks_own_stratum(s->goal))
            add_demand_clause(p, layer, guarded->rule, before, s->goal, s->known);
        g_array_append_vals(before, s->goal, 1);
    }
}

/* The patterns that exact demands would lead to. */
typedef struct {
    GPtrArray *patterns; /* of relation, outside the schema */
    GHashTable *keys, *counts;
    bool has_too_many;
} pattern_trial;

static void try_pattern(pattern_trial *trial, planner *p, const predicate *asked, uint64_t bound) {
    if (!g_hash_table_add(trial->keys, (char *)pattern_key(p, asked, bound)))
        return;
    relation *pattern = context_new(p->ctx, relation, 1);
    *pattern = (relation){.arity = (uint32_t)__builtin_popcountll(bound), .asked = asked, .bound = bound};
    g_ptr_array_add(trial->patterns, pattern);
    const guint count = GPOINTER_TO_UINT(g_hash_table_lookup(trial->counts, asked)) + 1;
    g_hash_table_insert(trial->counts, (void *)asked, GUINT_TO_POINTER(count));
    trial->has_too_many |= count > MOST_PATTERNS;
}

static void try_rule(pattern_trial *trial, planner *p, const clause *guarded) {
    trial->has_too_many |= count_recursive(guarded->goals) > MANY_RECURSIVE_GOALS;
    if (trial->has_too_many || !has_room_for(p, guarded, 0))
        return;
    for (const step *s = order_for_demands(p, guarded); s->kind != STEP_EMIT; s = s->next)
        if (asks_own_stratum(s->goal))
            try_pattern(trial, p, s->goal->asked, s->known);
}

static bool can_afford_exact_demands(planner *p, uint32_t number) {
    pattern_trial trial = {context_list(p->ctx), context_map(p->ctx), g_hash_table_new(NULL, NULL), false};
    FOR_EACH (relation, pattern, p->result->strata[number].patterns) {
        try_pattern(&trial, p, pattern->asked, pattern->bound);
    }
    p->is_trial = true;
    for (guint i = 0; i < trial.patterns->len && !trial.has_too_many; i++) {
        relation *pattern = g_ptr_array_index(trial.patterns, i);
        FOR_EACH (rule, r, p->result->order->rules_of[pattern->asked->id]) {
            const clause guarded = guarded_clause(p, number, r, pattern);
            try_rule(&trial, p, &guarded);
        }
    }
    p->is_trial = false;
    g_hash_table_unref(trial.counts);
    return !trial.has_too_many;
}

/* ---- Coarse demands: each is asked with just the arguments that the whole recursion hands down unchanged, as M is in
 * state(M,A,New) :- state(M,A,_), or with none ---- */

/* The arguments that are constants, or variables of the `bound` arguments of the head. */
static uint64_t known_from_head(const rule *r, uint64_t bound, const term *terms, uint32_t arity) {
    uint64_t known = 0;
    for (uint32_t i = 0; i < arity; i++) {
        bool is_known = !terms[i].is_variable;
        for (uint32_t j = 0; j < r->head.arity; j++)
            is_known |= bound >> j & 1 && r->head.terms[j].is_variable && r->head.terms[j].index == terms[i].index;
        known |= (uint64_t)is_known << i;
    }
    return known;
}

/* Returns whether it found more. */
static bool mark_changing_arguments(planner *p, uint32_t number, const rule *r) {
    bool has_grown = false;
    for (const literal *l = r->body; l < r->body + r->body_count; l++) {
        if (!is_positive(l) || p->result->order->stratum_of[l->predicate->id] != number)
            continue;
        const uint64_t known = known_from_head(r, ~p->demands_of[r->head.predicate->id].changing, l->terms, l->arity);
        uint64_t *changing = &p->demands_of[l->predicate->id].changing;
        has_grown |= (~known & ~*changing) != 0;
        *changing |= ~known;
    }
    return has_grown;
}

static void find_changing_arguments(planner *p, uint32_t number) {
    const stratum *source = g_ptr_array_index(p->result->order->strata, number);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        FOR_EACH (predicate, head, source->predicates) {
            FOR_EACH (rule, r, p->result->order->rules_of[head->id]) {
                has_grown |= mark_changing_arguments(p, number, r);
            }
        }
    }
}

static void add_coarse_demands(planner *p, planned_stratum *layer, const clause *guarded) {
    const goal *guard = &g_array_index(guarded->goals, goal, 0);
    const GArray *before = g_array_append_vals(context_array(p->ctx, sizeof(goal)), guard, 1);
    for (const goal *g = guard + 1; g < guard + guarded->goals->len; g++) {
        if (!asks_own_stratum(g))
            continue;
        const uint64_t steady = ~p->demands_of[g->asked->id].changing;
        const uint64_t known = known_from_head(guarded->rule, guard->relation->bound, g->terms, g->arity);
        add_demand_clause(p, layer, guarded->rule, before, g, steady & ~known ? 0 : steady);
    }
}

void plan_on_demand(planner *p, uint32_t number) {
    const stratum *source = g_ptr_array_index(p->result->order->strata, number);
    planned_stratum *layer = &p->result->strata[number];
    const bool is_read = layer->patterns->len > 0;
    FOR_EACH (predicate, head, source->predicates) {
        add_query_patterns(p, head, is_read);
    }
    const bool is_coarse = source->is_recursive && !can_afford_exact_demands(p, number);
    if (is_coarse)
        find_changing_arguments(p, number);
    FOR_EACH (relation, pattern, layer->patterns) {
        FOR_EACH (rule, r, p->result->order->rules_of[pattern->asked->id]) {
            const clause guarded = guarded_clause(p, number, r, pattern);
            add_clauses(p, layer, guarded);
            if (source->is_recursive && !p->has_stopped)
                (is_coarse ? add_coarse_demands : add_exact_demands)(p, layer, &guarded);
        }
    }
}
