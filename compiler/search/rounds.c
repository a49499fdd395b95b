/* The search among metarules. Its main loop is find_theory, at the end of this file. Each round
 *   1. joins the metarules over a vocabulary of concepts, which gives the candidate rules;
 *   2. chooses a level of the L1 penalty by validation;
 *   3. trains and prunes each target's rules at that level, and tries recursive definitions against them;
 *   4. invents the next round's vocabulary from the strongest rules.
 * Rounds go on until they stop helping, or the budget is spent. The first round always ends with a theory: its joins
 * and its validation each get only a share of the time, and what they have by then is trained. */
#include "search/fit.h"

/* In standard errors: how far the loss may be above the least, and how far that must be below the loss with no rule. */
#define ALLOWED_EXCESS 0.5
#define LEAST_GAIN 1.0

/* Of the time that is left, in the first round. */
#define JOIN_SHARE 0.5
#define VALIDATION_SHARE 0.7

/* The joins that try inventions and recursions may take this many steps, beyond some multiple of those on the data
 * alone. Steps, unlike seconds, are the same in every run. */
#define SPARE_STEPS (1u << 24)
#define RECURSION_STEPS (1u << 26)
enum { STEP_MULTIPLE = 8, ROUNDS_OF_PATIENCE = 3, STRONGEST_KEPT = 16, CANDIDATES_PER_CHECK = 1024 };

typedef struct {
    search *s;
    uint32_t number;
    const GPtrArray *vocabulary, *candidates;
    uint64_t recursion_steps; /* that its joins may take; 0 in the last round */

    /* While it runs. */
    GArray *inventions;   /* ids of the concepts that the targets so far use */
    GPtrArray *outcomes;  /* a GArray for each level, of all targets in turn */
    GArray *outcome_ends; /* of uint32_t, for each target; empty if there was no validation */
    bool had_grace;

    /* For the next round, and for reports. */
    GPtrArray *strongest;   /* a GArray of clauses for each target and sign */
    GPtrArray *definitions; /* a GArray of clauses for each recursion */
    uint64_t column_count;
    bool cuts_recursion; /* for want of steps */
} search_round;

/* ---- Tables ---- */

static void offer_candidate(table *t, const candidate *c, theory_size size) {
    const restating_use use = use_of_restating(t->s, t->target, c->clause);
    if (use == READS_NONE)
        offer_column(t, c, size);
    if (use != READS_DIRECTLY)
        return;
    g_autoptr(candidate) without_own_facts = derive_clause(t->s, c->clause, scope_of_target(t->target));
    offer_column(t, without_own_facts, size);
}

static table *fill_table(const search_round *r, guint index, const char *phase) {
    search *s = r->s;
    const target *asked = target_at(s, index);
    const uint32_t spare = s->invented - count_inventions(s, r->inventions);
    if (is_progress_due(s))
        show_progress(s, "round %u: %s target %u of %u", r->number, phase, index + 1, s->targets->len);
    table *t = table_new(s, asked);
    FOR_EACH (const candidate, c, r->candidates) {
        if (c_at % CANDIDATES_PER_CHECK == 0 && !has_time(s))
            break;
        if (!can_define(c->clause.form, asked->atoms))
            continue;
        const theory_size size = size_of(s, just(&c->clause), r->inventions);
        if (size.inventions <= spare && size.rules <= s->options.rules)
            offer_candidate(t, c, size);
    }
    return t;
}

/* ---- Choosing the penalty ---- */

typedef struct {
    const search_round *round;
    table *table;
    GPtrArray **outcomes; /* for each split, a GArray for each level */
} level_scores;

static GPtrArray *new_level_outcomes(const search *s) {
    GPtrArray *outcomes = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (uint32_t level = 0; level < count_levels(s); level++)
        g_ptr_array_add(outcomes, NEW_ARRAY(outcome));
    return outcomes;
}

static void score_split(void *user, uint32_t split) {
    const level_scores *all = user;
    GPtrArray *outcomes = all->outcomes[split] = new_level_outcomes(all->table->s);
    penalty_path path = path_new(all->table, split, all->round->inventions);
    for (uint32_t level = 0; level < outcomes->len && !is_late(all->table->s); level++) {
        if (!path.is_full) {
            go_to_level(&path, level);
            prune_level(&path, level);
        }
        score_held_out(outcomes->pdata[level], path.fit);
    }
    path_free(&path);
}

static void score_levels(search_round *r, table *t) {
    g_autofree GPtrArray **outcomes = g_new(GPtrArray *, r->s->split_count);
    prepare_scoring(t);
    for_each_index(r->s->options.threads, r->s->split_count, score_split, &(level_scores){r, t, outcomes});
    for (uint32_t split = 0; split < r->s->split_count; split++) {
        FOR_EACH (const GArray, scored, outcomes[split])
            g_array_append_vals(r->outcomes->pdata[scored_at], scored->data, scored->len);
        g_ptr_array_unref(outcomes[split]);
    }
}

/* The highest penalty whose loss is hardly above the least. One level serves all targets, since a rare target has too
 * few queries to choose its own. */
static uint32_t choose_level(search_round *r) {
    search *s = r->s;
    for (guint i = 0; i < s->targets->len && has_time(s); i++) {
        table *t = fill_table(r, i, "validating");
        score_levels(r, t);
        g_array_append_val(r->outcome_ends, ((GArray *)r->outcomes->pdata[0])->len);
        table_free(t);
    }
    if (!has_time(s)) {
        g_array_set_size(r->outcome_ends, 0);
        return cautious_level(s, r->candidates->len);
    }
    uint32_t best = 0, chosen = 0;
    for (uint32_t level = 1; level < r->outcomes->len; level++)
        best = excess_loss(r->outcomes->pdata[level], r->outcomes->pdata[best]) < 0 ? level : best;
    if (excess_loss(r->outcomes->pdata[0], r->outcomes->pdata[best]) < LEAST_GAIN)
        return 0;
    while (chosen < best && excess_loss(r->outcomes->pdata[chosen], r->outcomes->pdata[best]) > ALLOWED_EXCESS)
        chosen++;
    return chosen;
}

/* ---- A target's rules ---- */

/* The result has the outcomes of each split's own choice of rules, since that choice never saw the split's queries. */
static rule_set *choose_rules(search_round *r, penalty_path *path, guint index, uint32_t chosen) {
    uint32_t level = 0;
    for (go_to_level(path, level); level < chosen && !path->is_full; go_to_level(path, level))
        level++;
    prune_level(path, level);
    g_autoptr(GArray) clauses = active_clauses(path->fit);
    if (r->number == 1 && !has_time(r->s) && !r->had_grace) {
        r->had_grace = true;
        begin_last_phase(r->s);
    }
    rule_set *rules = train_rules(r->s, target_at(r->s, index), clauses);
    if (r->s->state != RUNNING) {
        rule_set_free(rules);
        return no_rules(r->s, target_at(r->s, index));
    }
    if (r->outcome_ends->len == 0 || r->s->was_cut_short)
        return rules;
    const guint first = index ? word_at(r->outcome_ends, index - 1) : 0;
    const GArray *outcomes = r->outcomes->pdata[chosen];
    g_array_append_vals(g_array_set_size(rules->outcomes, 0), &g_array_index(outcomes, outcome, first),
                        word_at(r->outcome_ends, index) - first);
    return rules;
}

/* Adds a list of the first rules to pass the penalty that speak for the target, and one of those that speak against. */
static void list_strongest(search_round *r, penalty_path *path, uint32_t level, const rule_set *rules) {
    const table *t = path->fit->table;
    while (++level < r->outcomes->len && path->fit->terms->len < STRONGEST_KEPT)
        go_to_level(path, level);
    GArray *sides[2] = {context_array(r->s->ctx, sizeof(clause)), context_array(r->s->ctx, sizeof(clause))};
    for (guint i = 0; i < MIN(path->fit->terms->len, STRONGEST_KEPT); i++) {
        const table_column *c = column_at(t, term_at(path->fit, i)->column);
        g_array_append_val(sides[!speaks_for(t, c)], c->clause);
    }
    FOR_EACH_VALUE (clause, c, rules->clauses)
        add_new_clause(sides[g_array_index(rules->weights, double, c_at) < 0], c);
    g_ptr_array_add(r->strongest, sides[0]);
    g_ptr_array_add(r->strongest, sides[1]);
}

/* A recursive definition derives only what it holds true, so it must call those atoms true, and all others false. */
static bool can_stand(const search_round *r, const rule_set *rules) {
    const search *s = r->s;
    const theory_size size = size_of(s, all_of(rules->clauses), r->inventions);
    return g_array_index(rules->weights, double, 0) > 0 && rules->offset < 0 &&
           size.inventions + count_inventions(s, r->inventions) <= s->invented;
}

static void try_recursions(search_round *r, rule_set **rules, table *t) {
    search *s = r->s;
    GPtrArray *definitions = r->definitions;
    const GArray *strongest = r->strongest->pdata[r->strongest->len - 2];
    g_autoptr(GArray) seeds = NEW_ARRAY(clause);
    FOR_EACH_VALUE (clause, c, strongest)
        if (!c.form->counts)
            append_clause(seeds, c);
    const guint first = definitions->len;
    s->steps_left = r->recursion_steps / s->targets->len;
    grow_recursions(definitions, t, seeds, r->vocabulary);
    r->cuts_recursion |= s->state != RUNNING;
    lift_step_limit(s);
    for (guint i = first; i < definitions->len && has_time(s); i++) {
        rule_set *rival = train_rules(s, t->target, definitions->pdata[i]);
        const bool wins = s->state == RUNNING && can_stand(r, rival) && is_better(s, &rival, rules, 1);
        rule_set_free(wins ? *rules : rival);
        *rules = wins ? rival : *rules;
    }
}

static rule_set *learn_target(search_round *r, guint index, uint32_t level) {
    search *s = r->s;
    table *t = fill_table(r, index, "training");
    r->column_count += t->columns->len;
    penalty_path path = path_new(t, s->final_fold, r->inventions);
    rule_set *rules = choose_rules(r, &path, index, level);
    const bool goes_on = r->recursion_steps > 0 && !s->was_cut_short;
    if (goes_on)
        list_strongest(r, &path, level, rules);
    if (goes_on && s->task != LRNN_REGRESSION && t->target->restating->len == 0 && has_time(s))
        try_recursions(r, &rules, t);
    list_needs(r->inventions, s, all_of(rules->clauses));
    path_free(&path);
    table_free(t);
    return rules;
}

/* NULL if time ran out in a later round. */
static GPtrArray *run_round(search_round *r) {
    search *s = r->s;
    g_autoptr(GPtrArray) outcomes = new_level_outcomes(s);
    r->outcomes = outcomes;
    r->outcome_ends = context_array(s->ctx, sizeof(uint32_t));
    r->inventions = context_array(s->ctx, sizeof(uint32_t));
    r->strongest = context_list(s->ctx);
    r->definitions = context_list(s->ctx);
    if (r->number == 1)
        begin_phase(s, VALIDATION_SHARE);
    const uint32_t level = s->split_count > 0 ? choose_level(r) : outcomes->len - 1;
    if (r->number == 1)
        begin_last_phase(s);
    g_autoptr(GPtrArray) theory = new_theory();
    for (guint i = 0; i < s->targets->len; i++)
        g_ptr_array_add(theory, has_time(s) ? learn_target(r, i, level) : no_rules(s, target_at(s, i)));
    return s->state == RUNNING || r->number == 1 ? g_steal_pointer(&theory) : NULL;
}

/* ---- Rounds ---- */

/* The metarules that some target can use as they stand. */
static GArray *list_patterns(search *s) {
    GArray *patterns = context_array(s->ctx, sizeof(clause));
    FOR_EACH (const form, f, s->metarules) {
        bool is_wanted = false;
        FOR_EACH (const listed_atoms, asked, s->data->queries)
            is_wanted |= can_define(f, asked);
        if (is_wanted && !is_recursive((clause){f, NULL}))
            append_clause(patterns, (clause){f, NULL});
    }
    return patterns;
}

static join_scope scope_of_round(const search *s, const vocabulary *v) {
    return (join_scope){.vocabulary = v->concepts, .only_known = !s->has_closed_target};
}

/* Halves the tuples that guesses may hold, for later rounds too, until the joins end within `steps`. False if they
 * never do. */
static bool find_candidates_within(GPtrArray *found, search *s, vocabulary *v, uint64_t steps, uint64_t *allowed) {
    for (;;) {
        const uint64_t guessed = thin_guesses(v, *allowed);
        s->steps_left = steps;
        g_ptr_array_set_size(found, 0);
        find_candidates(found, s, all_of(list_patterns(s)), scope_of_round(s, v));
        const bool is_whole = s->state == RUNNING;
        lift_step_limit(s);
        if (!is_whole && s->state == RUNNING && guessed == 0)
            show_progress(s, "no further round: with the invented predicates, the metarules have too many matches");
        if (is_whole || s->state != RUNNING || guessed == 0)
            return is_whole;
        *allowed = guessed / 2;
    }
}

/* False if there is nothing new to try. */
static bool extend_vocabulary(search *s, vocabulary *v, const search_round *last, GArray *tried, uint64_t steps) {
    s->steps_left = steps;
    *v = propose_vocabulary(s, last->strongest, last->definitions);
    lift_step_limit(s);
    const uint32_t digest = (uint32_t)digest_of_vocabulary(s, v);
    const bool is_new = v->concepts->len > s->readable->len && !has_word(tried, digest);
    g_array_append_val(tried, digest);
    return is_new;
}

/* A theory that makes no mistake can only get shorter, and the next round shows if it will. */
static uint32_t patience_with(const search *s, const GPtrArray *theory) {
    const theory_summary total = summarise(s, sets_of(theory), theory->len);
    return total.score_count > 0 && total.score_sum > total.score_count * (1 - 1e-6) ? 1 : ROUNDS_OF_PATIENCE;
}

GPtrArray *find_theory(search *s) {
    g_autoptr(GPtrArray) candidates = new_candidates();
    GPtrArray *best = NULL;
    GArray *tried = context_array(s->ctx, sizeof(uint32_t));
    vocabulary v = {s->readable, s->readable->len};
    begin_phase(s, JOIN_SHARE);
    find_or_sample_candidates(candidates, s, list_patterns(s), scope_of_round(s, &v));
    has_time(s);
    const uint64_t steps = SPARE_STEPS + STEP_MULTIPLE * (UINT64_MAX - s->steps_left);
    uint64_t guessed_tuples = UINT64_MAX;
    for (uint32_t number = 1, best_number = 1;; number++) {
        search_round round = {s, number, v.concepts, candidates,
                              .recursion_steps = number < s->options.rounds ? MAX(steps, RECURSION_STEPS) : 0};
        GPtrArray *theory = run_round(&round);
        if (!theory)
            break;
        show_progress(s, "round %u: of %s, %s", number, count_of(s->ctx, round.column_count, "candidate"),
                      describe_theory(s, theory));
        if (round.cuts_recursion)
            show_progress(s, "round %u: not all recursions were tried, as they derive too much", number);
        const bool wins = !best || is_better(s, sets_of(theory), sets_of(best), theory->len);
        if (best)
            g_ptr_array_unref(wins ? best : theory);
        best = wins ? theory : best;
        best_number = wins ? number : best_number;
        if (number == s->options.rounds || number >= best_number + patience_with(s, best) || s->invented == 0)
            break;
        begin_phase(s, 1);
        if (s->was_cut_short || !extend_vocabulary(s, &v, &round, tried, steps))
            break;
        if (!find_candidates_within(candidates, s, &v, steps, &guessed_tuples))
            break;
    }
    return best;
}
