#include "search/path.h"

#include "search/clock.h"

#include <math.h>

/* A penalty is in standard deviations of a column's gradient, so a rule that passes it gains half its square in nats.
 */
#define LEAST_PENALTY 0.25
#define LEVEL_RATIO 1.25
#define MOST_PRICE 8.0 /* nats */
enum { ADDED_AT_ONCE = 8, SPARE_RULES = 10, LEAST_SUPPORT = 3, QUERIES_PER_SUPPORT = 10 };

uint32_t count_levels(const search *s) {
    double most = 1;
    for (guint i = 0; i < s->targets->len; i++)
        most = MAX(most, target_at(s, i)->atoms->tuples->len);
    return 1 + (uint32_t)ceil(log(2 * sqrt(most) / LEAST_PENALTY) / log(LEVEL_RATIO));
}

static double penalty_at(const search *s, uint32_t level) {
    return LEAST_PENALTY * pow(LEVEL_RATIO, count_levels(s) - 1 - level);
}

/* A longer rule must do a little better: one of twice the literals, by a fifth. */
static double handicap_of(const table_column *c) {
    return pow(c->size.literals / 3.0, 0.25);
}

static double scale_of(const fit *f, const table_column *c, double row_count) {
    double sum = 0, squares = 0;
    for (uint32_t i = 0; i < c->trainable; i++) {
        const double value = is_trained(row_at(f->table, c->rows[i]), f->held_out) ? value_at(c, i) : 0;
        sum += value;
        squares += value * value;
    }
    const double spread = squares - sum * sum / row_count, most_curvature = f->table->s->goal == GOAL_VALUES ? 1 : 0.25;
    return spread > 1e-6 ? handicap_of(c) * sqrt(spread * most_curvature) : INFINITY;
}

penalty_path path_new(table *t, uint32_t held_out, const GArray *inventions) {
    penalty_path p = {fit_new(t, held_out), inventions, g_new(double, t->columns->len), g_new(float, t->rows->len),
                      .weights = g_array_new(false, true, sizeof(double))};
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
    double pull;
} pulled_column;

static double pull_on(const penalty_path *p, uint32_t column) {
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
    pulled_column strongest[ADDED_AT_ONCE + 1] = {0};
    find_residuals(p->residuals, f);
    for (guint column = 0; column < count; column++) {
        const pulled_column next = {column, is_term[column] ? 0 : pull_on(p, column)};
        int position = ADDED_AT_ONCE;
        for (; position > 0 && strongest[position - 1].pull < next.pull; position--)
            strongest[position] = strongest[position - 1];
        strongest[position] = next;
    }
    for (int i = 0; i < ADDED_AT_ONCE && strongest[i].pull > penalty; i++)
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
    search *s = p->fit->table->s;
    if (p->is_full)
        return;
    do
        solve_under_penalty(p, penalty_at(s, level));
    while (!p->is_full && has_time(s) && add_strongest(p, penalty_at(s, level)));
}

/* ---- Pruning ---- */

static const table_column *column_of_term(const fit *f, guint index) {
    return column_at(f->table, term_at(f, index)->column);
}

static theory_size size_of_active(const penalty_path *p) {
    GArray *clauses = g_array_new(false, false, sizeof(clause));
    for (guint i = 0; i < p->fit->terms->len; i++)
        if (term_at(p->fit, i)->is_active)
            g_array_append_val(clauses, column_of_term(p->fit, i)->clause);
    const theory_size size = size_of_clauses(p->fit->table->s, clauses, p->inventions);
    g_array_unref(clauses);
    return size;
}

static double worth_of(const fit *f, guint index) {
    return term_at(f, index)->saliency / pow(handicap_of(column_of_term(f, index)), 2);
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
    const theory_size size = size_of_active(p);
    const bool invents_too_much = size.inventions + count_inventions(s, p->inventions) > s->invented;
    const bool is_too_large = invents_too_much || size.rules > s->options.rules;
    const uint32_t weakest = find_weakest(f, invents_too_much);
    if (weakest == LRNN_NONE || (!is_too_large && worth_of(f, weakest) >= price))
        return false;
    const double before = f->loss;
    term_at(f, weakest)->is_active = false;
    solve_fit(f);
    if (is_too_large || f->loss - before < price * pow(handicap_of(column_of_term(f, weakest)), 2))
        return true;
    term_at(f, weakest)->is_active = true;
    solve_fit(f);
    return false;
}

/* A rule for one or two queries may be there for wrong labels. Only where true queries are few does it count. */
static bool has_enough_support(const fit *f, guint index) {
    const table *t = f->table;
    const double true_count = t->s->goal == GOAL_VALUES ? t->trained_count : t->trained_sum;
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
