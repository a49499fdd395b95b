/* Decides which clauses each stratum has. order.c then orders the goals of each.
 *
 * A plain rule has one clause. Recursion is semi-naive: a rule has a clause for each recursive literal, which reads
 * only that literal's new rows. So `p(X,Z) :- p(X,Y), p(Y,Z).` has the clauses
 *
 *     new p(X,Y), known p(Y,Z)    and    settled p(X,Y), new p(Y,Z)
 *
 * A rule with dozens of recursive literals is instead joined whole in each round, as its clauses grow by their square.
 * A stratum that is derived on demand has magic sets (Bancilhon, Maier, Sagiv and Ullman, 1986). Lower strata are asked
 * from inside the loops, so negation is safe. */
#include "logic/logic.h"

#include "base/diagnostics.h"

#include <inttypes.h>

enum {
    /* With more, a guard included, a rule does without what costs a join for each, or for each pair of them. */
    MANY_RECURSIVE_GOALS = 8,
    MOST_CHOOSING_RULES = 64,   /* choices copy code, so a larger template goes without */
    MOST_CHOOSING_PATTERNS = 8, /* as does a predicate that is asked in more ways */
    /* Of a rule's joins together. A C compiler takes cubic time for a nest of loops, so more are made in parts. */
    MOST_NESTED_LITERALS = 32,
    MOST_NESTED_GOALS = 256,
    MOST_SEMI_NAIVE_GOALS = 1024, /* in the clauses of a rule with many recursive literals */
    /* Ordering a clause takes time by the square of its goals. */
    MOST_CLAUSE_GOALS = 4096,
    MOST_RULE_GOALS = 65536,
    MOST_PATTERNS = 16, /* of one predicate; any later one keeps only the arguments that all of these bind */
    /* A predicate that only queries read can be asked with any arguments bound, if it is as small as this. */
    MOST_QUERY_ARITY = 3,
    MOST_QUERY_RULES = 4,
    MOST_RANKED_ARITY = 5, /* beyond it, ranks ask for each candidate */
};

/* How one predicate is asked in one plan. */
typedef struct predicate_demands {
    uint32_t pattern_count;
    uint64_t sometimes_free; /* the arguments that a pattern leaves free, other than the one that binds none */
    uint64_t changing;       /* the arguments that its recursion does not hand down as they are */
} predicate_demands;

/* ---- Relations and indexes, each made once ---- */

static relation *add_relation(context *ctx, schema *tables, const char *name, uint32_t arity) {
    relation *r = context_new(ctx, relation, 1);
    *r = (relation){.id = tables->relations->len, .arity = arity, .name = name};
    g_ptr_array_add(tables->relations, r);
    return r;
}

schema *new_schema(context *ctx, const program *prog) {
    schema *tables = context_new(ctx, schema, 1);
    *tables = (schema){.relations = context_list(ctx),
                       .indexes = context_list(ctx),
                       .by_key = context_map(ctx),
                       .constants = context_map(ctx)};
    FOR_EACH (predicate, p, prog->predicates) {
        add_relation(ctx, tables, p->name, p->arity);
    }
    FOR_EACH (constant, c, prog->constants) {
        g_hash_table_insert(tables->constants, (char *)c->name, c);
    }
    return tables;
}

term constant_named(const schema *tables, const char *name) {
    return (term){false, ((const constant *)g_hash_table_lookup(tables->constants, name))->id};
}

static relation *find_relation(planner *p, const char *key, const char *name, uint32_t arity) {
    relation *r = g_hash_table_lookup(p->tables->by_key, key);
    if (!r) {
        r = add_relation(p->ctx, p->tables, name, arity);
        g_hash_table_insert(p->tables->by_key, (char *)key, r);
    }
    return r;
}

static relation *domain_relation(planner *p) {
    return p->tables->domain = find_relation(p, "domain", "domain", 1);
}

const relation_index *find_index(planner *p, const relation *r, uint64_t columns) {
    const char *key = context_format(p->ctx, "index %u %" PRIu64, r->id, columns);
    relation_index *index = g_hash_table_lookup(p->tables->by_key, key);
    if (!index) {
        index = context_new(p->ctx, relation_index, 1);
        *index = (relation_index){p->tables->indexes->len, r, columns};
        g_ptr_array_add(p->tables->indexes, index);
        g_hash_table_insert(p->tables->by_key, (char *)key, index);
    }
    return index;
}

/* ---- Goals ---- */

static void add_pair(planner *p, GArray *goals, goal_kind kind, term first, term second) {
    term *terms = context_new(p->ctx, term, 2);
    terms[0] = first;
    terms[1] = second;
    g_array_append_vals(goals, &(goal){.kind = kind, .visible = -1, .arity = 2, .terms = terms}, 1);
}

static goal atom_goal(planner *p, const literal *l, uint32_t stratum_number) {
    const stratification *order = p->result->order;
    const uint32_t number = order->stratum_of[predicate_read(l)->id];
    const stratum *layer = g_ptr_array_index(order->strata, number);
    return (goal){.kind = GOAL_ATOM,
                  .asked = layer->is_on_demand ? predicate_read(l) : NULL,
                  .is_recursive = number == stratum_number};
}

static void add_literal(planner *p, GArray *goals, const rule *r, uint32_t index, uint32_t stratum_number) {
    const literal *l = &r->body[index];
    if (l->special == LRNN_GOAL_ALLDIFF && !l->negated) {
        for (uint32_t i = 0; i < l->arity; i++)
            for (uint32_t j = 0; j < i; j++)
                add_pair(p, goals, GOAL_DIFFERENT, l->terms[j], l->terms[i]);
        return;
    }
    goal made = reads_predicate(l) ? atom_goal(p, l, stratum_number) : (goal){.kind = GOAL_SPECIAL};
    made.relation = l->predicate ? g_ptr_array_index(p->tables->relations, l->predicate->id) : NULL;
    made.special = l->special;
    made.negated = l->negated;
    made.visible = l->visible ? (int)count_visible(r, index) : -1;
    made.arity = l->arity;
    made.terms = l->terms;
    made.formula = l->formula;
    made.text = l->text;
    made.tuples = l->tuples;
    made.size = l->size;
    g_array_append_val(goals, made);
    p->tables->uses_numbers |= l->special && made.arity && l->special != LRNN_GOAL_IN;
    p->tables->computes |= is_condition(l);
}

/* The rule's literals, with @alldiff taken apart so that it prunes early, and a goal for each variable that has a type
 * or ranges over the domain. `stratum_number` is the stratum that the clause runs in. */
static GArray *goals_of(planner *p, const rule *r, uint32_t stratum_number) {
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

/* ---- Clauses ---- */

static GArray *copy_goals(planner *p, const GArray *goals) {
    return g_array_append_vals(context_array(p->ctx, sizeof(goal)), goals->data, goals->len);
}

static const bool *outputs_of(planner *p, const clause *c) {
    const rule *r = c->rule;
    bool *is_output = context_new(p->ctx, bool, r->variable_count);
    if (c->target) {
        mark_variables(is_output, c->target_terms, c->target->arity);
        return is_output;
    }
    mark_variables(is_output, r->head.terms, r->head.arity);
    mark_variables(is_output, r->tuple, r->tuple_length);
    for (guint i = 0; i < c->goals->len; i++) {
        const goal *g = &g_array_index(c->goals, goal, i);
        if (g->visible >= 0 || (r->duplicate_groundings && r->neuron))
            mark_variables(is_output, g->terms, g->arity);
    }
    return is_output;
}

/* Has the clause keep the outputs of its groundings, so that it can tell a repeat. */
static void remember_outputs(planner *p, clause *c) {
    term *outputs = context_new(p->ctx, term, c->rule->variable_count);
    uint32_t arity = 0;
    for (uint32_t v = 0; v < c->rule->variable_count; v++)
        if (c->is_output[v])
            outputs[arity++] = (term){true, v};
    const char *name = context_format(p->ctx, "seen_%s", c->rule->head.predicate->name);
    c->seen = find_relation(p, context_format(p->ctx, "seen %u", c->rule->id), name, arity);
    c->seen_terms = outputs;
}

static uint32_t count_recursive(const GArray *goals) {
    uint32_t count = 0;
    for (guint i = 0; i < goals->len; i++)
        count += g_array_index(goals, goal, i).is_recursive;
    return count;
}

/* The clause, not yet ordered, in which goal number `fresh` reads the new rows. */
static clause *delta_clause(planner *p, const clause *whole, guint fresh) {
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

/* Counts this many joins of the clause against its rule's limits. False after reporting one that is passed. */
static bool has_room_for(planner *p, const clause *whole, uint32_t joins) {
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

/* Whether nothing but its own bounds can turn a row of the window away. */
static bool has_only_bounds(const program *prog, const step *window) {
    const goal *g = window->goal;
    for (uint32_t i = 0; i < g->arity; i++)
        if (!(window->known >> i & 1) && has_term(&(literal){.arity = i, .terms = (term *)g->terms}, g->terms[i]))
            return false;
    for (const step *s = window->next; s->kind != STEP_EMIT; s = s->next) {
        const term_bound *own = window->lower && window->lower->goal == s->goal ? window->lower : window->upper;
        if (!own || own->goal != s->goal || own->comparison == '=' || may_divide_by_zero(prog, s->goal))
            return false;
    }
    return !window->is_search;
}

/* The one join of an aggregate. It runs once for each key, so its guard repeats nothing. */
static void add_fold_clause(planner *p, GPtrArray *clauses, const clause *whole) {
    const rule *r = whole->rule;
    clause *c = delta_clause(p, whole, 0);
    c->may_repeat = order_joins(p, c, false);
    for (step *s = c->first; s; s = s->next) {
        if (s->kind != STEP_WINDOW || r->fold == LRNN_FOLD_SUM)
            continue;
        if (r->fold == LRNN_FOLD_COUNT ? !c->may_repeat && has_only_bounds(p->prog, s)
                                       : same_term(s->goal->terms[s->column], r->tuple[0]))
            s->walk = r->fold == LRNN_FOLD_COUNT ? WALK_TO_COUNT : WALK_BEST;
    }
    g_ptr_array_add(clauses, c);
}

/* Orders and adds the joins that find all matches of `whole`, which needs only its rule, goals and target. */
static void add_clauses(planner *p, planned_stratum *layer, clause whole) {
    const uint32_t recursive = count_recursive(whole.goals);
    const bool has_many = recursive > MANY_RECURSIVE_GOALS;
    const bool is_naive = has_many && recursive * whole.goals->len > MOST_SEMI_NAIVE_GOALS;
    if (!has_room_for(p, &whole, is_naive ? 2 : MAX(recursive, 1)))
        return;
    whole.is_output = outputs_of(p, &whole);
    const uint32_t patterns = p->demands_of[whole.rule->head.predicate->id].pattern_count;
    whole.may_choose = p->may_choose && !has_many && patterns <= MOST_CHOOSING_PATTERNS;
    whole.is_in_parts = is_too_long_to_nest(&whole, MAX(recursive, 1));
    if (folds(whole.rule)) {
        add_fold_clause(p, layer->clauses, &whole);
        return;
    }
    const guint first = layer->clauses->len;
    bool can_repeat = true;
    if (is_naive)
        add_naive_clauses(p, layer->clauses, whole);
    else
        can_repeat = add_semi_naive_clauses(p, layer->clauses, &whole);
    for (guint i = first; can_repeat && !whole.target && i < layer->clauses->len; i++)
        remember_outputs(p, g_ptr_array_index(layer->clauses, i));
}

/* ---- Strata that are derived on demand ----
 *
 * A pattern says which arguments of a predicate are bound when it is asked, as in path(bound, free). Each rule is
 * planned once for each pattern of its head, behind a guard that holds the values asked for. Rules can ask a predicate
 * of n arguments in 2^n ways, so the patterns are limited. Asking by fewer arguments than are known is always right:
 * it only derives more atoms. */

static uint64_t all_arguments(const predicate *p) {
    return p->arity == 64 ? UINT64_MAX : ((uint64_t)1 << p->arity) - 1;
}

#define PATTERN_KEY "demand %u %" PRIx64

static const char *pattern_key(planner *p, const predicate *asked, uint64_t bound) {
    return context_format(p->ctx, PATTERN_KEY, asked->id, bound);
}

const relation *demands_of_aggregate(const schema *tables, const rule *tuples) {
    g_autofree char *key =
        g_strdup_printf(PATTERN_KEY, tuples->head.predicate->id, key_columns(tuples, tuples->head.arity));
    return g_hash_table_lookup(tables->by_key, key);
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
    if (asked->is_asked)
        demand_relation(p, asked, asked->asked_with);
    if (asked->is_internal)
        return;
    demand_relation(p, asked, all);
    for (uint64_t bound = 0; bound < all && (bound == 0 || (is_small && !is_read)); bound++)
        demand_relation(p, asked, bound);
    const bool may_be_ranked = !is_read && asked->arity > 1 && asked->arity <= MOST_RANKED_ARITY;
    if (may_be_ranked && is_scalar(asked->shape)) { /* with the first or the last argument left open */
        demand_relation(p, asked, all - 1);
        demand_relation(p, asked, all >> 1);
    }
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
        if (!only_proposes(s))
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

/* Call it once the clauses of all the stratum's readers are there. */
static void plan_on_demand(planner *p, uint32_t number) {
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

/* ---- The whole plan ---- */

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
    return ORDER(x, y);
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
                 .prog = prog,
                 .tables = tables,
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
