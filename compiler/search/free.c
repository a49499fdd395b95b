/* The free search's main loop. For each target in turn it
 *   1. draws a sample of the queries, and grows a quick weighted theory on it;
 *   2. looks for an exact theory, with more effort in each pass. One that is found is checked on all queries, and those
 *      that it gets wrong join the sample. It stands if it is not much longer than a weighted theory with its errors:
 *      noise can be covered too, but only by a rule for each wrong label;
 *   3. otherwise grows weighted theories at falling prices, and lets validation choose one. Each fold runs a search of
 *      its own, which never sees the labels that it is scored on.
 * Nothing is kept that chance could have made. */
#include "search/grow.h"

#define FIRST_EFFORT (2u << 20)
#define LAST_EFFORT (128u << 20)
#define EXACT_WORK (320u << 20) /* for all passes */
#define DEEP_EFFORT (16u << 20) /* for the weighted theory at the full price */
#define FOLD_EFFORT (2u << 20)

/* An exact theory may be this much longer than a weighted one with its errors: times a factor, plus some nats. Between
 * the two factors, validation decides. */
#define SURE_FACTOR 1.2
#define DOUBTFUL_FACTOR 2.0
#define EXACT_ALLOWANCE 6.0
/* Chance seldom shortens the description of the labels by this many nats, and often lengthens it by fewer than that. */
#define SURE_SAVING 5.0
#define SURE_WASTE 12.0
/* In standard errors of the held-out loss. */
#define CLEAR_GAIN 2.5
#define ALLOWED_EXCESS 0.5
#define CLEAR_EXCESS 1.0

/* Among so many rules, some hold for two or three rare true queries by chance. This keeps their weights small. */
#define RARE_RIDGE 0.5

#define SEARCH_SHARE 0.9 /* of a target's time; the rest is for training on all queries */
#define DERIVING_STEPS (1u << 28)
enum { EXACT_ROWS = 2048, WEIGHTED_ROWS = 8192, ADDED_ROWS = 512, MOST_RESAMPLES = 8, MOST_REFINEMENTS = 6 };
enum { WEIGHTED_REFINEMENTS = 2 };
enum { EFFORT_RATIO = 4, SHUFFLES = 60, UNTESTABLE_ROWS = 20, DRAWS_PER_ROW = 4 };

static const float prices[] = {1, 0.6f, 0.4f, 0.25f, 0.15f};
enum { LEVEL_COUNT = G_N_ELEMENTS(prices) + 1, UNVALIDATED_LEVEL = 3 }; /* level 0 has no rules */

typedef struct {
    search *s;
    language *language;
    guint index;
    const target *target;
    rule_set *best;         /* so far */
    double doubtful_errors; /* if that is exact but in doubt, its errors on held-out rows; else INFINITY */

    sample queries;
    bool has_all_rows;
    grower grower;
    booster booster;
} learner;

/* ---- Samples ---- */

/* Draws false atoms of a closed target, by changing true ones. */
static void add_false_rows(GArray *rows, learner *l, uint32_t most) {
    search *s = l->s;
    const GArray *true_tuples = l->target->tuples, *domain = l->language->domain->tuples;
    const uint32_t arity = l->target->atoms->arity, true_count = rows->len;
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    FOR_EACH_VALUE (uint32_t, tuple, true_tuples)
        add_digest(taken, tuple);
    g_autoptr(GPtrArray) constants = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    while (constants->len < s->data->constant_counts->len)
        g_ptr_array_add(constants, NEW_ARRAY(uint32_t));
    uint32_t words[MOST_TUPLE_WORDS] = {0}, other[MOST_TUPLE_WORDS] = {0};
    FOR_EACH_VALUE (uint32_t, tuple, domain) {
        read_words(words, &s->data->tuples, tuple);
        append_word(constants->pdata[words[0]], words[1]);
    }
    for (uint32_t draw = 0; draw < DRAWS_PER_ROW * most && rows->len < most && true_count > 0; draw++) {
        const table_row source = g_array_index(rows, table_row, draw % true_count);
        read_words(words, &s->data->tuples, source.tuple);
        const GArray *own = constants->pdata[words[0]];
        for (uint32_t changes = 1 + lrnn_random_below(&s->random, arity); changes > 0; changes--) {
            const uint32_t position = 1 + lrnn_random_below(&s->random, arity);
            read_words(other, &s->data->tuples, word_at(true_tuples, lrnn_random_below(&s->random, true_tuples->len)));
            const bool borrows = other[0] == words[0] && lrnn_random_below(&s->random, 2);
            words[position] = borrows ? other[position] : word_at(own, lrnn_random_below(&s->random, own->len));
        }
        const uint32_t tuple = intern_words(s->data, &s->data->tuples, words, 1 + arity);
        if (add_digest(taken, tuple))
            APPEND(table_row, rows, {0, source.fold, tuple, LRNN_NONE, 1});
    }
}

/* The rarer class gets up to half of the rows. A sample's offset is then wrong, but its rules and their weights hold.
 */
static GArray *draw_rows(learner *l, uint32_t most) {
    table *all = table_new(l->s, l->target);
    g_autofree uint32_t *order = g_new(uint32_t, all->query_count + 1);
    uint32_t count = 0, sizes[2] = {0, 0};
    for (uint32_t i = 0; i < all->query_count; i++) {
        if (!l->target->is_underivable[i]) {
            order[count++] = i;
            sizes[row_at(all, i)->target > 0 && l->s->task != LRNN_REGRESSION]++;
        }
    }
    lrnn_shuffle(&l->s->random, order, count);
    sizes[0] = l->target->is_closed ? most : sizes[0];
    uint32_t room[2] = {most - MIN(sizes[1], most / 2), most - MIN(sizes[0], most / 2)};
    GArray *rows = NEW_ARRAY(table_row);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t *own = &room[row_at(all, order[i])->target > 0 && l->s->task != LRNN_REGRESSION];
        if (*own > 0)
            g_array_append_vals(rows, row_at(all, order[i]), 1);
        *own -= *own > 0;
    }
    table_free(all);
    l->has_all_rows = rows->len == count && !l->target->is_closed;
    if (l->target->is_closed)
        add_false_rows(rows, l, most);
    return rows;
}

static grower grower_new(const learner *l, uint32_t threads, uint64_t effort) {
    return (grower){l->language, &l->queries, threads, effort, .pool = new_bodies()};
}

static void drop_sample(learner *l) {
    if (!l->queries.rows)
        return;
    booster_free(&l->booster);
    g_ptr_array_unref(l->grower.pool);
    g_array_unref(l->queries.rows);
    g_free(l->queries.heads);
}

/* Starts anew on these rows, which it takes over. */
static void set_sample(learner *l, GArray *rows) {
    drop_sample(l);
    const uint32_t arity = l->target->atoms->arity;
    l->queries = (sample){l->target,
                          l->language->head_types[l->index],
                          arity,
                          rows->len,
                          rows->len / 64 + 1,
                          rows,
                          g_new(uint32_t, (size_t)rows->len * (1 + arity) + 1)};
    FOR_EACH_VALUE (table_row, query, rows)
        read_words(l->queries.heads + (size_t)query_at * (1 + arity), &l->s->data->tuples, query.tuple);
    l->grower = grower_new(l, l->s->options.threads, FIRST_EFFORT);
    l->booster = booster_new(&l->grower, l->s->final_fold);
}

static void boost_with(booster *b, float price, uint64_t effort) {
    b->grower->effort = effort;
    if (b->grower->queries->count > 0)
        boost(b, price);
}

/* ---- From a sample to all queries ---- */

static GArray *clauses_of(learner *l, const GPtrArray *bodies) {
    GArray *clauses = context_array(l->s->ctx, sizeof(clause));
    FOR_EACH (const body, b, bodies) {
        const form *f = context_own(l->s->ctx, form_of_body(&l->queries, b, l->language->domain), g_free);
        append_clause(clauses, clause_of_form(f));
    }
    return clauses;
}

/* Drops the clauses that derive too much. NULL if time ran out. */
static table *derive_table(search *s, const target *asked, GArray *clauses) {
    s->steps_left = DERIVING_STEPS;
    table *t = table_of_clauses(s, asked, clauses);
    if (s->state == OUT_OF_STEPS) {
        for (guint i = clauses->len; i-- > 0;) {
            lift_step_limit(s);
            s->steps_left = DERIVING_STEPS / 64;
            candidate_free(derive_clause(s, clause_at(clauses, i), scope_of_target(asked)));
            if (s->state == OUT_OF_STEPS)
                g_array_remove_index(clauses, i);
        }
        lift_step_limit(s);
        table_free(t);
        t = table_of_clauses(s, asked, clauses);
    }
    if (s->state != RUNNING)
        g_clear_pointer(&t, table_free);
    lift_step_limit(s);
    return t;
}

static void adopt(learner *l, rule_set *rules) {
    rule_set_free(l->best);
    l->best = rules;
}

/* False if time ran out. */
static bool adopt_weighted(learner *l, GArray *clauses) {
    table *t = derive_table(l->s, l->target, clauses);
    if (t)
        adopt(l, fit_rules(t, clauses, LRNN_NONE));
    g_clear_pointer(&t, table_free);
    return l->s->state == RUNNING;
}

/* ---- Exact theories ---- */

/* The training rows that the table's rules get wrong, in random order. */
static GArray *list_errors(learner *l, const table *t) {
    g_autofree bool *is_covered = g_new0(bool, t->rows->len + 1);
    FOR_EACH_VALUE (table_column, c, t->columns)
        for (uint32_t i = 0; i < c.count; i++)
            is_covered[c.rows[i]] = true;
    GArray *errors = NEW_ARRAY(uint32_t);
    FOR_EACH_VALUE (table_row, query, t->rows)
        if (is_trained(&query, l->s->final_fold) && is_covered[query_at] != (query.target > 0) &&
            !(query_at < t->query_count && l->target->is_underivable[query_at]))
            append_word(errors, query_at);
    lrnn_shuffle(&l->s->random, (uint32_t *)(void *)errors->data, errors->len);
    return errors;
}

/* The ridge must not keep a rule for one rare query from making it true. */
static rule_set *fit_exact(table *t, const GArray *clauses) {
    const double margin = 2;
    rule_set *rules = fit_rules(t, clauses, LRNN_NONE);
    rules->is_exact = true;
    rules->offset = fmin(rules->offset, -margin);
    FOR_EACH_VALUE (double, fitted, rules->weights)
        g_array_index(rules->weights, double, fitted_at) = fmax(fitted, margin - rules->offset);
    return rules;
}

static float *training_targets(const learner *l, uint32_t held_out) {
    float *targets = g_new(float, l->queries.count + 1);
    FOR_EACH_VALUE (table_row, query, l->queries.rows)
        targets[query_at] = is_trained(&query, held_out) ? query.target : NAN;
    return targets;
}

static float exact_limit(const learner *l, double factor) {
    const double length = l->s->split_count > 0 ? description_length(&l->booster) : 2 * l->booster.null_loss;
    const double doubted = fmin(factor * length, l->booster.null_loss);
    return (float)(fmax(SURE_FACTOR * length, l->has_all_rows ? doubted : 0) + EXACT_ALLOWANCE);
}

/* Those of the weighted rules, and of `others`, which may be NULL. Returns whether there are new ones to try. */
static bool refine_used_thresholds(learner *l, const GPtrArray *others) {
    g_autoptr(GPtrArray) modes = g_ptr_array_new();
    const GPtrArray *lists[] = {others, l->booster.rules};
    for (size_t k = others ? 0 : 1; k < G_N_ELEMENTS(lists); k++)
        FOR_EACH (const body, grown, lists[k])
            for (uint32_t i = 0; i < grown->length; i++)
                g_ptr_array_add(modes, (void *)grown->literals[i].mode);
    return refine_thresholds(l->language, modes);
}

/* Passes end when one brings nothing to a theory whose rules all have support. Returns the effort that found it. */
static uint64_t run_passes(learner *l, coverer *c) {
    uint64_t effort = FIRST_EFFORT, finding_effort = effort;
    c->most_work = l->grower.work + EXACT_WORK;
    for (int refinements = 0, idle = 0;
         effort <= LAST_EFFORT && l->grower.work + effort < c->most_work && has_time(l->s);) {
        const float before = c->cost;
        l->grower.effort = effort;
        improve_cover(c, exact_limit(l, DOUBTFUL_FACTOR));
        finding_effort = c->cost < before ? effort : finding_effort;
        idle = c->cost < before ? 0 : idle + 1;
        const bool is_supported = is_well_supported(c);
        if (idle > !is_supported && c->cost <= exact_limit(l, DOUBTFUL_FACTOR))
            break;
        if (is_supported || refinements++ >= MOST_REFINEMENTS || !refine_used_thresholds(l, c->tried))
            effort *= EFFORT_RATIO;
    }
    return finding_effort;
}

typedef struct {
    const learner *learner;
    float cost;
    uint64_t effort, seed;
    bool does_as_well[SHUFFLES];
} shuffle_test;

static void try_shuffle(void *user, uint32_t number) {
    shuffle_test *test = user;
    const learner *l = test->learner;
    g_autofree float *targets = training_targets(l, l->s->final_fold);
    lrnn_random random = {combine_digests(test->seed, number)};
    for (uint32_t i = l->queries.count; i > 1; i--) {
        const uint32_t k = lrnn_random_below(&random, i);
        const float swapped = targets[k];
        targets[k] = targets[i - 1];
        targets[i - 1] = swapped;
    }
    grower g = grower_new(l, 1, test->effort);
    coverer c = coverer_new(&g, targets);
    improve_cover(&c, test->cost);
    test->does_as_well[number] = c.cost <= test->cost;
    coverer_free(&c);
    g_ptr_array_unref(g.pool);
}

/* Where the saving does not decide, the same search must fail to do as well on shuffled labels. */
static bool is_more_than_chance(learner *l, float cost, uint64_t effort) {
    search *s = l->s;
    const double saving = l->booster.null_loss - cost;
    if (s->split_count == 0 || saving >= SURE_SAVING)
        return true;
    if (l->queries.count <= UNTESTABLE_ROWS) {
        show_progress(s, "'%s' has too few queries to tell its rules from chance", l->target->atoms->name);
        return true;
    }
    if (saving < -SURE_WASTE)
        return false;
    shuffle_test test = {l, cost, MIN(effort, EFFORT_RATIO * FIRST_EFFORT), lrnn_random_bits(&s->random), {0}};
    for_each_index(s->options.threads, SHUFFLES, try_shuffle, &test);
    return has_time(s) && !memchr(test.does_as_well, true, sizeof test.does_as_well);
}

typedef struct {
    const learner *learner;
    uint64_t effort;
    uint32_t *errors; /* for each split */
} fold_covers;

static uint32_t count_errors(const sample *queries, const GPtrArray *rules, uint32_t held_out) {
    uint32_t errors = 0;
    FOR_EACH_VALUE (table_row, query, queries->rows) {
        bool is_covered = false;
        FOR_EACH (const body, grown, rules)
            is_covered |= has_row(grown->rows, query_at);
        errors += query.fold == held_out && is_covered != (query.target > 0);
    }
    return errors;
}

static void cover_fold(void *user, uint32_t split) {
    const fold_covers *all = user;
    const learner *l = all->learner;
    g_autofree float *targets = training_targets(l, split);
    grower g = grower_new(l, 1, all->effort);
    coverer c = coverer_new(&g, targets);
    c.most_work = EXACT_WORK / 8;
    improve_cover(&c, INFINITY);
    all->errors[split] = count_errors(&l->queries, c.cheapest->len ? c.cheapest : c.tried, split);
    coverer_free(&c);
    g_ptr_array_unref(g.pool);
}

/* Each fold looks for an exact theory of its own. */
static double validate_covers(const learner *l, const coverer *c, uint64_t effort) {
    const search *s = l->s;
    if (s->final_fold != NO_FOLD)
        return count_errors(&l->queries, c->cheapest, s->final_fold);
    fold_covers all = {l, MIN(effort, FOLD_EFFORT), context_new(s->ctx, uint32_t, s->split_count)};
    for_each_index(s->options.threads, s->split_count, cover_fold, &all);
    double errors = 0;
    for (uint32_t split = 0; split < s->split_count; split++)
        errors += all.errors[split];
    return errors;
}

static bool can_stand(learner *l, const coverer *c, uint64_t effort) {
    if (c->cost > exact_limit(l, DOUBTFUL_FACTOR))
        return false;
    const bool is_supported = is_well_supported(c);
    if (!is_supported)
        boost_with(&l->booster, 1, EFFORT_RATIO * FIRST_EFFORT);
    if (c->cost > exact_limit(l, DOUBTFUL_FACTOR) || !is_more_than_chance(l, c->cost, effort))
        return false;
    if (!is_supported && c->cost > exact_limit(l, SURE_FACTOR))
        l->doubtful_errors = validate_covers(l, c, effort);
    return true;
}

/* The clauses of a cover of the sample that can stand, or NULL. */
static GArray *cover_sample(learner *l) {
    boost_with(&l->booster, 1, FIRST_EFFORT);
    g_autofree float *targets = training_targets(l, l->s->final_fold);
    uint32_t counts[2] = {0, 0};
    for (uint32_t i = 0; i < l->queries.count; i++)
        counts[targets[i] > 0] += !isnan(targets[i]);
    if (counts[0] == 0 || counts[1] == 0)
        return NULL;
    coverer c = coverer_new(&l->grower, targets);
    GArray *clauses = can_stand(l, &c, run_passes(l, &c)) ? clauses_of(l, c.cheapest) : NULL;
    coverer_free(&c);
    return clauses;
}

/* Gives training on all queries the time that the search has left it, or else a last second. */
static void end_search(search *s) {
    has_time(s);
    begin_last_phase(s);
}

/* Returns whether the target has its rules. */
static bool find_exact(learner *l) {
    search *s = l->s;
    for (int turn = 0; turn <= MOST_RESAMPLES; turn++) {
        GArray *clauses = cover_sample(l);
        const bool is_last = !has_time(s);
        if (clauses && is_last)
            end_search(s);
        table *t = clauses ? derive_table(s, l->target, clauses) : NULL;
        if (!t)
            return false;
        g_autoptr(GArray) errors = list_errors(l, t);
        if (errors->len == 0 || is_last) {
            adopt(l, errors->len ? fit_rules(t, clauses, LRNN_NONE) : fit_exact(t, clauses));
            table_free(t);
            return is_last || l->doubtful_errors == INFINITY;
        }
        GArray *rows = g_array_copy(l->queries.rows);
        for (guint i = 0; i < MIN(errors->len, ADDED_ROWS); i++)
            g_array_append_vals(rows, row_at(t, word_at(errors, i)), 1);
        table_free(t);
        set_sample(l, rows);
        l->has_all_rows = false;
        l->doubtful_errors = INFINITY;
    }
    return false;
}

/* ---- Weighted theories ---- */

/* The search that holds out one fold, with its rules at each level. */
typedef struct {
    grower grower;
    booster own, *booster;
    GArray *clauses[LEVEL_COUNT];
} fold_search;

typedef struct {
    fold_search *folds; /* the last is the final one */
    uint32_t count, level;
    GArray *losses[LEVEL_COUNT]; /* of outcome, held out */
    double errors[LEVEL_COUNT];
} level_search;

static void boost_fold(void *user, uint32_t index) {
    const level_search *all = user;
    boost_with(all->folds[index].booster, prices[all->level - 1], FOLD_EFFORT);
}

/* The highest price whose loss is hardly above the least; or level 0, if no rules are more than chance. */
static uint32_t choose_level(GArray *const *losses, uint32_t count, double saving) {
    uint32_t best = 1, chosen = 1;
    for (uint32_t level = 2; level < count; level++)
        best = excess_loss(losses[level], losses[best]) < 0 ? level : best;
    if (saving < SURE_SAVING && excess_loss(losses[0], losses[best]) < CLEAR_GAIN)
        return 0;
    while (excess_loss(losses[chosen], losses[best]) > ALLOWED_EXCESS)
        chosen++;
    return chosen;
}

/* Appends the outcomes of all queries that a split holds out, unless time runs out. */
static void score_split(GArray *outcomes, learner *l, GArray *clauses, uint32_t split) {
    table *t = derive_table(l->s, l->target, clauses);
    if (!t)
        return;
    fit *f = fit_columns(t, split);
    score_held_out(outcomes, f);
    fit_free(f);
    table_free(t);
}

/* Replaces the outcomes of the adopted rules by those of each fold's own. */
static void score_folds(learner *l, const fold_search *folds, uint32_t level) {
    g_autoptr(GArray) outcomes = NEW_ARRAY(outcome);
    for (uint32_t split = 0; split < l->s->split_count; split++)
        score_split(outcomes, l, folds[split].clauses[level], split);
    if (l->s->state == RUNNING)
        g_array_append_vals(g_array_set_size(l->best->outcomes, 0), outcomes->data, outcomes->len);
}

/* Notes the rules of one fold at the present level, and how they do. Where true queries are rare, a few that no rule
 * finds would decide the cross-entropy, so their precision counts instead. */
static void note_level(learner *l, level_search *all, uint32_t index, const booster *b) {
    GArray *clauses = all->folds[index].clauses[all->level] = clauses_of(l, b->rules);
    if (index >= l->s->split_count)
        return;
    g_autoptr(GArray) sampled = NEW_ARRAY(outcome);
    append_losses(sampled, b);
    FOR_EACH_VALUE (outcome, scored, sampled)
        all->errors[all->level] += 1 - scored.score;
    if (l->s->has_rare_class)
        score_split(all->losses[all->level], l, clauses, index);
    else
        g_array_append_vals(all->losses[all->level], sampled->data, sampled->len);
}

/* Returns how many levels ended in time. It stops once a lower price does clearly worse. */
static uint32_t descend_levels(learner *l, level_search *all) {
    search *s = l->s;
    const uint32_t end = s->split_count > 0 ? LEVEL_COUNT : UNVALIDATED_LEVEL + 1;
    l->grower.threads = all->folds->grower.threads;
    for (all->level = 1; all->level < end; all->level++) {
        const uint32_t level = all->level;
        for_each_index(s->options.threads, all->count - (level == 1), boost_fold, all);
        bool is_full = true;
        for (uint32_t i = 0; i < all->count && has_time(s); i++) {
            note_level(l, all, i, all->folds[i].booster);
            is_full &= all->folds[i].booster->rules->len >= s->options.rules;
        }
        if (!has_time(s))
            return level;
        const double least_excess = s->has_rare_class ? 2 * CLEAR_EXCESS : CLEAR_EXCESS;
        if (is_full || (level > 1 && excess_loss(all->losses[level], all->losses[level - 1]) > least_excess))
            return level + 1;
    }
    return end;
}

/* Where true queries are rare, most false ones are too easy to teach anything. So each is drawn by how likely the rules
 * so far find it, and is weighted to make up for those that are left out. NULL if time ran out. */
static GArray *draw_hard_rows(learner *l) {
    table *t = derive_table(l->s, l->target, clauses_of(l, l->booster.rules));
    if (!t)
        return NULL;
    fit *f = fit_columns(t, l->s->final_fold);
    g_autofree double *needs = g_new(double, t->query_count + 1);
    double true_count = 0, total = 0;
    for (uint32_t i = 0; i < t->query_count; i++) {
        needs[i] = 1 / sqrt(1 + exp(-logit_of_row(f, i)));
        true_count += row_at(t, i)->target;
        total += row_at(t, i)->target > 0 ? 0 : needs[i];
    }
    const double true_chance = fmin(WEIGHTED_ROWS / 2.0 / true_count, 1);
    GArray *rows = NEW_ARRAY(table_row);
    for (uint32_t i = 0; i < t->query_count; i++) {
        table_row drawn = *row_at(t, i);
        const double chance = drawn.target > 0 ? true_chance : fmin(WEIGHTED_ROWS / 2.0 * needs[i] / total, 1);
        drawn.weight = (float)(true_chance / chance);
        if (lrnn_random_unit(&l->s->random) < chance && !l->target->is_underivable[i])
            g_array_append_val(rows, drawn);
    }
    fit_free(f);
    table_free(t);
    return rows;
}

/* Also gives the nats that the rules save. The first thresholds are coarse, and further rules would patch their errors
 * by rote. So the rules are grown anew, with finer thresholds around those that they used. */
static GArray *grow_at_full_price(double *saving, learner *l) {
    GArray *clauses = NULL;
    for (int turn = 0;; turn++) {
        boost_with(&l->booster, 1, DEEP_EFFORT);
        if (turn == 0 || has_time(l->s)) {
            *saving = l->booster.null_loss - description_length(&l->booster);
            clauses = clauses_of(l, l->booster.rules);
        }
        if (turn == WEIGHTED_REFINEMENTS || !has_time(l->s) || !refine_used_thresholds(l, NULL))
            return clauses;
        set_sample(l, g_array_copy(l->queries.rows));
    }
}

static void find_weighted(learner *l) {
    search *s = l->s;
    if (!l->has_all_rows && s->task != LRNN_REGRESSION && has_time(s)) {
        GArray *rows = s->has_rare_class && !l->target->is_closed ? draw_hard_rows(l) : draw_rows(l, WEIGHTED_ROWS);
        if (rows)
            set_sample(l, rows);
    }
    double saving;
    GArray *cautious = grow_at_full_price(&saving, l);

    /* With validation files, the final search holds them out, and is the only one. */
    const uint32_t fold_count = s->final_fold == NO_FOLD ? s->split_count : 0;
    level_search all = {context_new(s->ctx, fold_search, fold_count + 1), .count = fold_count + 1};
    for (uint32_t level = 0; level < LEVEL_COUNT; level++)
        all.losses[level] = context_array(s->ctx, sizeof(outcome));
    for (uint32_t i = 0; i <= fold_count; i++) {
        fold_search *fold = &all.folds[i];
        fold->grower = grower_new(l, (s->options.threads + fold_count) / (fold_count + 1), FOLD_EFFORT);
        fold->own = booster_new(&fold->grower, i < fold_count ? i : s->final_fold);
        fold->booster = i < fold_count ? &fold->own : &l->booster;
        note_level(l, &all, i, &fold->own);
    }
    const uint32_t count = descend_levels(l, &all);
    const uint32_t level = count == 1 ? 0 : s->split_count > 0 ? choose_level(all.losses, count, saving) : count - 1;
    end_search(s);
    if (!l->best->is_exact || (level > 0 && all.errors[level] < l->doubtful_errors)) {
        if (level == 0 && saving >= SURE_SAVING)
            adopt_weighted(l, cautious);
        if (level > 0 && adopt_weighted(l, all.folds[fold_count].clauses[level]) && fold_count > 0)
            score_folds(l, all.folds, level);
    }
    for (uint32_t i = 0; i <= fold_count; i++) {
        booster_free(&all.folds[i].own);
        g_ptr_array_unref(all.folds[i].grower.pool);
    }
}

/* ---- Targets ---- */

static rule_set *learn_target(language *lang, guint index) {
    search *s = lang->s;
    learner l = {s, lang, index, target_at(s, index), no_rules(s, target_at(s, index)), .doubtful_errors = INFINITY};
    begin_phase(s, SEARCH_SHARE / (s->targets->len - index));
    if (l.target->atoms->arity > MOST_ARITY)
        show_progress(s, "'%s' gets no rules: only metarules take more than %d arguments", l.target->atoms->name,
                      MOST_ARITY);
    if (!has_time(s) || l.target->atoms->arity > MOST_ARITY)
        return l.best;
    set_sample(&l, draw_rows(&l, s->task == LRNN_REGRESSION ? WEIGHTED_ROWS : EXACT_ROWS));
    if (l.queries.count > 0 && (s->task == LRNN_REGRESSION || !find_exact(&l)))
        find_weighted(&l);
    drop_sample(&l);
    return l.best;
}

GPtrArray *grow_theory(search *s) {
    s->ridge = s->has_rare_class ? RARE_RIDGE : s->ridge;
    language *lang = language_new(s);
    GPtrArray *theory = new_theory();
    for (guint i = 0; i < s->targets->len; i++) {
        if (is_progress_due(s))
            show_progress(s, "growing the rules of target %u of %u", i + 1, s->targets->len);
        g_ptr_array_add(theory, learn_target(lang, i));
    }
    language_free(lang);
    return theory;
}
