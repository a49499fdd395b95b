/* Chooses a target's rules among the columns of its table, trains a set of rules, and compares theories.
 *
 * All columns are trained under an L1 penalty that falls level by level (the lasso's path; Tibshirani, 1996). At each
 * level the rules that have a weight are trained again without the penalty, and pruned: first to the budget of rules,
 * then of those that add too little. */
#include "search/fit.h"

#include <math.h>

/* In standard deviations of a column's gradient. A rule that passes a penalty gains half its square in nats. */
#define LEAST_PENALTY 0.25
#define LEVEL_RATIO 1.25
#define MOST_PRICE 8.0   /* nats */
#define CLEAR_EXCESS 2.0 /* standard errors */
enum { ADDED_AT_ONCE = 8, SPARE_RULES = 10, LEAST_SUPPORT = 3, QUERIES_PER_SUPPORT = 10 };

/* ---- The levels of the penalty ---- */

uint32_t count_levels(const search *s) {
    double most = 1;
    for (guint i = 0; i < s->targets->len; i++)
        most = MAX(most, target_at(s, i)->atoms->tuples->len);
    return 1 + (uint32_t)ceil(log(2 * sqrt(most) / LEAST_PENALTY) / log(LEVEL_RATIO));
}

static double penalty_at(const search *s, uint32_t level) {
    return LEAST_PENALTY * pow(LEVEL_RATIO, count_levels(s) - 1 - level);
}

uint32_t cautious_level(const search *s, uint32_t candidate_count) {
    uint32_t level = 0;
    while (level + 1 < count_levels(s) && penalty_at(s, level + 1) > sqrt(2 * log(candidate_count + 2.0)))
        level++;
    return level;
}

/* A longer rule must do a little better: one of twice the literals, by a fifth. */
static double length_factor(const table_column *c) {
    return pow(c->size.literals / 3.0, 0.25);
}

static double scale_of(const fit *f, const table_column *c, double row_count) {
    double sum = 0, squares = 0;
    for (uint32_t i = 0; i < c->trainable; i++) {
        const double value = is_trained(row_at(f->table, c->rows[i]), f->held_out) ? value_at(c, i) : 0;
        sum += value;
        squares += value * value;
    }
    const double spread = squares - sum * sum / row_count,
                 most_curvature = f->table->s->task == LRNN_REGRESSION ? 1 : 0.25;
    return spread > 1e-6 ? length_factor(c) * sqrt(spread * most_curvature) : INFINITY;
}

penalty_path path_new(table *t, uint32_t held_out, const GArray *inventions) {
    penalty_path p = {fit_new(t, held_out), inventions, .scales = g_new(double, t->columns->len),
                      .residuals = g_new(float, t->rows->len), .weights = g_array_new(false, true, sizeof(double))};
    p.offset = p.fit->offset;
    for (guint i = 0; i < t->columns->len; i++)
        p.scales[i] = scale_of(p.fit, column_at(t, i), g_array_index(p.fit->groups, fit_group, 0).count);
    return p;
}

void path_free(penalty_path *p) {
    fit_free(p->fit);
    g_array_unref(p->weights);
    g_free(p->scales);
    g_free(p->residuals);
}

/* ---- Under the penalty ---- */

typedef struct {
    uint32_t column;
    double steepness;
} steep_column;

static double steepness_of(const penalty_path *p, uint32_t column) {
    const table_column *c = column_at(p->fit->table, column);
    double gradient = 0;
    for (uint32_t i = 0; i < c->trainable; i++)
        gradient += p->residuals[c->rows[i]] * value_at(c, i);
    return fabs(gradient) / p->scales[column];
}

/* Makes terms of the few columns whose gradients pass the penalty most. Returns whether there were any. */
static bool add_strongest(penalty_path *p, double penalty) {
    fit *f = p->fit;
    const guint count = f->table->columns->len, before = f->terms->len;
    bool *is_term = g_new0(bool, count + 1);
    for (guint i = 0; i < before; i++)
        is_term[term_at(f, i)->column] = true;
    steep_column strongest[ADDED_AT_ONCE + 1] = {0};
    find_residuals(p->residuals, f);
    for (guint column = 0; column < count; column++) {
        const steep_column next = {column, is_term[column] ? 0 : steepness_of(p, column)};
        int position = ADDED_AT_ONCE;
        for (; position > 0 && strongest[position - 1].steepness < next.steepness; position--)
            strongest[position] = strongest[position - 1];
        strongest[position] = next;
    }
    for (int i = 0; i < ADDED_AT_ONCE && strongest[i].steepness > penalty; i++)
        add_term(f, strongest[i].column);
    g_free(is_term);
    return f->terms->len > before;
}

static void solve_under_penalty(penalty_path *p, double penalty) {
    fit *f = p->fit;
    g_array_set_size(p->weights, f->terms->len);
    f->offset = p->offset;
    for (guint i = 0; i < f->terms->len; i++) {
        fit_term *t = term_at(f, i);
        *t = (fit_term){t->column, true, g_array_index(p->weights, double, i), penalty * p->scales[t->column],
                        t->ridge,  0};
    }
    solve_fit(f);
    p->offset = f->offset;
    uint32_t weighted = 0;
    for (guint i = 0; i < f->terms->len; i++)
        weighted += (g_array_index(p->weights, double, i) = term_at(f, i)->weight) != 0;
    p->is_full = weighted >= f->table->s->options.rules * 3 / 2 + SPARE_RULES;
}

void go_to_level(penalty_path *p, uint32_t level) {
    const search *s = p->fit->table->s;
    if (p->is_full)
        return;
    do
        solve_under_penalty(p, penalty_at(s, level));
    while (!p->is_full && !is_late(s) && add_strongest(p, penalty_at(s, level)));
}

/* ---- Pruning ---- */

static const table_column *column_of_term(const fit *f, guint index) {
    return column_at(f->table, term_at(f, index)->column);
}

GArray *active_clauses(const fit *f) {
    GArray *clauses = NEW_ARRAY(clause);
    for (guint i = 0; i < f->terms->len; i++)
        if (term_at(f, i)->is_active)
            append_clause(clauses, column_of_term(f, i)->clause);
    return clauses;
}

static double worth_of(const fit *f, guint index) {
    return term_at(f, index)->saliency / pow(length_factor(column_of_term(f, index)), 2);
}

static uint32_t find_weakest(const fit *f, bool must_invent) {
    uint32_t weakest = LRNN_NONE;
    for (guint i = 0; i < f->terms->len; i++)
        if (term_at(f, i)->is_active && (!must_invent || column_of_term(f, i)->size.inventions > 0) &&
            (weakest == LRNN_NONE || worth_of(f, i) < worth_of(f, weakest)))
            weakest = i;
    return weakest;
}

/* Saliency underrates a rule that is never wrong, so the loss without it is measured too. */
static bool drop_weakest(penalty_path *p, double price) {
    fit *f = p->fit;
    const search *s = f->table->s;
    g_autoptr(GArray) active = active_clauses(f);
    const theory_size size = size_of(s, all_of(active), p->inventions);
    const bool invents_too_much = size.inventions + count_inventions(s, p->inventions) > s->invented;
    const bool is_too_large = invents_too_much || size.rules > s->options.rules;
    const uint32_t weakest = find_weakest(f, invents_too_much);
    if (weakest == LRNN_NONE || (!is_too_large && worth_of(f, weakest) >= price))
        return false;
    const double before = f->loss;
    term_at(f, weakest)->is_active = false;
    solve_fit(f);
    if (is_too_large || f->loss - before < price * pow(length_factor(column_of_term(f, weakest)), 2))
        return true;
    term_at(f, weakest)->is_active = true;
    solve_fit(f);
    return false;
}

/* A rule for one or two queries may be there for wrong labels. Only where true queries are few does it count. */
static bool has_enough_support(const fit *f, guint index) {
    const table *t = f->table;
    const double true_count = t->s->task == LRNN_REGRESSION ? t->trained_count : t->trained_sum;
    return support_of(t, column_of_term(f, index), f->held_out).count >=
           fmin(LEAST_SUPPORT, true_count / QUERIES_PER_SUPPORT);
}

void prune_level(penalty_path *p, uint32_t level) {
    fit *f = p->fit;
    for (guint i = 0; i < f->terms->len; i++) {
        fit_term *t = term_at(f, i);
        const double penalised = i < p->weights->len ? g_array_index(p->weights, double, i) : 0;
        *t = (fit_term){t->column, penalised != 0 && has_enough_support(f, i), penalised, 0, t->ridge, 0};
    }
    f->offset = p->offset;
    solve_fit(f);
    const double price = fmin(pow(penalty_at(f->table->s, level), 2) / 4, MOST_PRICE);
    while (drop_weakest(p, price))
        ;
}

/* ---- Sets of rules ---- */

/* The value of a recursive definition: how many of its clauses derive each atom. */
static void add_recursive_column(table *t, const GArray *clauses) {
    search *s = t->s;
    GArray *tuples = derive_self(s, clauses, t->target->atoms->arity);
    g_autoptr(GPtrArray) found = new_candidates();
    find_candidates(found, s, all_of(clauses), (join_scope){0});
    uint32_t *repeats = tuple_scratch(s);
    FOR_EACH (const candidate, c, found)
        FOR_EACH_VALUE (uint32_t, tuple, c->tuples)
            repeats[tuple]++;
    g_autoptr(GArray) counts = g_array_set_size(NEW_ARRAY(float), tuples->len);
    for (guint i = 0; i < tuples->len; i++)
        g_array_index(counts, float, i) = (float)repeats[word_at(tuples, i)];
    FOR_EACH (const candidate, c, found)
        mark_tuples(repeats, c->tuples, false);
    add_column(t, &(candidate){.tuples = tuples, .counts = counts});
}

static void keep_weights(rule_set *rules, const fit *f) {
    const table *t = f->table;
    const guint first = t->columns->len - rules->clauses->len; /* after the column of a recursion */
    for (guint i = 0; i < rules->clauses->len; i++) {
        APPEND(double, rules->weights, term_at(f, first ? 0 : i)->weight * t->spread);
        APPEND(rule_support, rules->supports, support_of(t, column_at(t, first + i), f->held_out));
    }
    rules->query_count = support_of(t, NULL, f->held_out).count;
    rules->offset = t->mean + f->offset * t->spread;
    rules->loss = f->loss;
}

table *table_of_clauses(search *s, const target *asked, const GArray *clauses) {
    table *t = table_new(s, asked);
    if (has_recursion(clauses))
        add_recursive_column(t, clauses);
    g_autoptr(GPtrArray) found = new_candidates();
    find_candidates(found, s, all_of(clauses), scope_of_target(asked));
    g_autoptr(GArray) nothing = NEW_ARRAY(uint32_t);
    guint next = 0;
    FOR_EACH_VALUE (clause, c, clauses) {
        const bool derives = next < found->len && is_same_clause(((candidate *)found->pdata[next])->clause, c);
        add_column(t, derives ? found->pdata[next++] : &(candidate){c, nothing, NULL});
    }
    return t;
}

typedef struct {
    table *table;
    rule_set *rules;
    uint32_t left_out;
    GArray **outcomes; /* of each split */
} split_fits;

/* With validation files, the one split is the final one. */
static void fit_split(void *user, uint32_t split) {
    const split_fits *all = user;
    const search *s = all->table->s;
    const GArray *clauses = all->rules->clauses;
    fit *f = fit_new(all->table, split < s->split_count ? split : NO_FOLD);
    for (guint i = 0; i < (has_recursion(clauses) ? 1 : clauses->len); i++) {
        add_term(f, i);
        term_at(f, i)->is_active = i != all->left_out;
    }
    solve_fit(f);
    all->outcomes[split] = NEW_ARRAY(outcome);
    if (split < s->split_count)
        score_held_out(all->outcomes[split], f);
    if (f->held_out == s->final_fold)
        keep_weights(all->rules, f);
    fit_free(f);
}

rule_set *fit_rules(table *t, const GArray *clauses, uint32_t left_out) {
    const search *s = t->s;
    rule_set *rules = g_new(rule_set, 1);
    *rules = (rule_set){g_array_copy((GArray *)clauses), NEW_ARRAY(double), NEW_ARRAY(rule_support),
                        .outcomes = NEW_ARRAY(outcome)};
    const uint32_t count = s->split_count + (s->final_fold == NO_FOLD);
    g_autofree GArray **outcomes = g_new(GArray *, count);
    prepare_scoring(t);
    for_each_index(s->options.threads, count, fit_split, &(split_fits){t, rules, left_out, outcomes});
    for (uint32_t split = 0; split < count; split++) {
        g_array_append_vals(rules->outcomes, outcomes[split]->data, outcomes[split]->len);
        g_array_unref(outcomes[split]);
    }
    return rules;
}

rule_set *train_rules(search *s, const target *asked, const GArray *clauses) {
    table *t = table_of_clauses(s, asked, clauses);
    rule_set *rules = fit_rules(t, clauses, LRNN_NONE);
    table_free(t);
    return rules;
}

rule_set *no_rules(search *s, const target *asked) {
    g_autoptr(GArray) none = NEW_ARRAY(clause);
    return train_rules(s, asked, none);
}

void rule_set_free(void *object) {
    rule_set *rules = object;
    g_array_unref(rules->clauses);
    g_array_unref(rules->weights);
    g_array_unref(rules->supports);
    g_array_unref(rules->outcomes);
    g_free(rules);
}

GPtrArray *new_theory(void) {
    return g_ptr_array_new_with_free_func(rule_set_free);
}

/* ---- Comparing ---- */

theory_summary summarise(const search *s, rule_set *const *sets, guint count) {
    theory_summary total = {.is_exact = true};
    g_autoptr(GArray) clauses = NEW_ARRAY(clause);
    for (guint i = 0; i < count; i++)
        g_array_append_vals(clauses, sets[i]->clauses->data, sets[i]->clauses->len);
    total.size = size_of(s, all_of(clauses), NULL);
    total.description_length = s->literal_price * total.size.literals;
    for (guint i = 0; i < count; i++) {
        total.is_exact &= sets[i]->is_exact;
        total.description_length += sets[i]->loss;
        total.score_count += sets[i]->outcomes->len;
        FOR_EACH_VALUE (outcome, scored, sets[i]->outcomes)
            total.score_sum += scored.score;
    }
    return total;
}

const char *score_name(const search *s) {
    return s->has_rare_class            ? "AUC-PR"
           : s->task == LRNN_LABELS     ? "accuracy"
           : s->task == LRNN_REGRESSION ? "R2"
                                        : "MRR";
}

/* An exact theory has seen every fold, so only validation files can score it. */
const char *describe_theory(search *s, const GPtrArray *theory) {
    const theory_summary total = summarise(s, sets_of(theory), theory->len);
    GString *out = g_string_new(count_of(s->ctx, total.size.rules, "rule"));
    if (total.size.inventions > 0)
        g_string_append_printf(out, ", %s", count_of(s->ctx, total.size.inventions, "invented predicate"));
    if (total.is_exact)
        g_string_append(out, ", exact in training");
    if (total.score_count > 0 && (!total.is_exact || s->data->has_validation))
        g_string_append_printf(out, "; validation %s %.3f", score_name(s), total.score_sum / total.score_count);
    return context_take(s->ctx, out);
}

double excess_loss(const GArray *a, const GArray *b) {
    double sum = 0, squares = 0;
    for (guint i = 0; i < a->len; i++) {
        const double excess = g_array_index(a, outcome, i).loss - g_array_index(b, outcome, i).loss;
        sum += excess;
        squares += excess * excess;
    }
    /* Rules that are all right differ a little, and evenly, in how sure they are. That must not count as clear. */
    const double least_spread = 1;
    return a->len ? sum / sqrt(squares - sum * sum / a->len + least_spread) : 0;
}

static GArray *join_outcomes(rule_set *const *sets, guint count) {
    GArray *all = NEW_ARRAY(outcome);
    for (guint i = 0; i < count; i++)
        g_array_append_vals(all, sets[i]->outcomes->data, sets[i]->outcomes->len);
    return all;
}

bool is_better(const search *s, rule_set *const *a, rule_set *const *b, guint count) {
    g_autoptr(GArray) ours = join_outcomes(a, count), theirs = join_outcomes(b, count);
    const double excess = excess_loss(ours, theirs);
    if (fabs(excess) > CLEAR_EXCESS)
        return excess < 0;
    return summarise(s, a, count).description_length < summarise(s, b, count).description_length - 0.01;
}
