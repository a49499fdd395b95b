/* Proximal Newton (Friedman, Hastie and Tibshirani, 2010). Groups form a tree, so a gradient is one pass up it. */
#include "search/fit.h"

#include "search/quadratic.h"
#include "search/ranks.h"

#include <math.h>

/* Keeps the weight of a rule that is never wrong finite: a prior with a standard deviation of 4.5. */
#define RIDGE 0.05
#define OFFSET_RIDGE 1e-3
#define SETTLED 1e-3 /* nats */
enum { MOST_NEWTON_STEPS = 50, MOST_HALVINGS = 30 };

static fit_group *group_at(const fit *f, uint32_t group) {
    return &g_array_index(f->groups, fit_group, group);
}

static bool is_linear(const fit *f) {
    return f->table->s->goal == GOAL_VALUES;
}

static double prediction_of(const fit *f, double logit) {
    return is_linear(f) ? logit : 1 / (1 + exp(-logit));
}

static double loss_of(const fit *f, double logit, double count, double sum) {
    return count * (is_linear(f) ? logit * logit / 2 : fmax(logit, 0) + log1p(exp(-fabs(logit)))) - sum * logit;
}

/* ---- Groups ---- */

fit *fit_new(table *t, uint32_t held_out) {
    fit *f = g_new(fit, 1);
    *f = (fit){t, held_out, g_array_new(false, false, sizeof(fit_term)), g_array_new(false, false, sizeof(fit_group)),
               .group_of = g_new0(uint32_t, t->rows->len)};
    fit_group all = {.term = LRNN_NONE, .count = t->rest};
    for (uint32_t row = 0; row < t->rows->len; row++) {
        all.count += is_trained(row_at(t, row), held_out);
        all.sum += is_trained(row_at(t, row), held_out) ? row_at(t, row)->target : 0;
    }
    g_array_append_val(f->groups, all);
    f->offset = is_linear(f) ? 0 : log((all.sum + 0.5) / (all.count - all.sum + 0.5));
    solve_fit(f);
    return f;
}

void fit_free(fit *f) {
    g_array_unref(f->terms);
    g_array_unref(f->groups);
    g_free(f->group_of);
    g_free(f);
}

static uint32_t child_of(fit *f, uint32_t parent, uint32_t index, float value) {
    const uint32_t latest = group_at(f, parent)->child;
    for (uint32_t child = latest; group_at(f, child)->term == index; child = group_at(f, child)->sibling)
        if (group_at(f, child)->value == value)
            return child;
    const fit_group added = {parent, index, value, .sibling = latest, .logit = group_at(f, parent)->logit};
    g_array_append_val(f->groups, added);
    return group_at(f, parent)->child = f->groups->len - 1;
}

void add_term(fit *f, uint32_t column) {
    const table_column *c = column_at(f->table, column);
    double squares = 0;
    for (uint32_t i = 0; i < c->count; i++) {
        const table_row *row = row_at(f->table, c->rows[i]);
        const uint32_t parent = f->group_of[c->rows[i]];
        const uint32_t child = f->group_of[c->rows[i]] = child_of(f, parent, f->terms->len, value_at(c, i));
        squares += i < c->trainable ? (double)value_at(c, i) * value_at(c, i) : 0;
        if (!is_trained(row, f->held_out))
            continue;
        group_at(f, parent)->count--;
        group_at(f, parent)->sum -= row->target;
        group_at(f, child)->count++;
        group_at(f, child)->sum += row->target;
    }
    const fit_term added = {column, true, .ridge = RIDGE * (c->trainable ? squares / c->trainable : 1)};
    g_array_append_val(f->terms, added);
}

/* ---- Solving ---- */

/* Also sets the logits. */
static double measure_loss(fit *f) {
    double loss = OFFSET_RIDGE * f->offset * f->offset / 2;
    for (guint i = 0; i < f->terms->len; i++) {
        fit_term *t = term_at(f, i);
        t->weight = t->is_active ? t->weight : 0;
        loss += t->penalty * fabs(t->weight) + t->ridge * t->weight * t->weight / 2;
    }
    for (guint i = 0; i < f->groups->len; i++) {
        fit_group *g = group_at(f, i);
        g->logit = i ? group_at(f, g->parent)->logit + term_at(f, g->term)->weight * g->value : f->offset;
        loss += g->count > 0 ? loss_of(f, g->logit, g->count, g->sum) : 0;
    }
    return loss;
}

/* `places` has the unknown of each term, or 0 if it is not active. Unknown 0 is the offset. */
static void expand_loss(quadratic *q, const fit *f, const uint32_t *places) {
    const guint count = f->groups->len;
    double *slopes = g_new0(double, count + 1), *curvatures = g_new0(double, count + 1);
    uint32_t *above = g_new0(uint32_t, count + 1); /* the nearest ancestor whose term is active */
    for (guint i = 1; i < count; i++) {
        const uint32_t parent = group_at(f, i)->parent;
        above[i] = parent == 0 || places[group_at(f, parent)->term] ? parent : above[parent];
    }
    for (guint i = count; i-- > 0;) {
        const fit_group *g = group_at(f, i);
        const double predicted = g->count > 0 ? prediction_of(f, g->logit) : 0;
        slopes[i] += g->count * predicted - g->sum;
        curvatures[i] += g->count * (is_linear(f) ? 1 : predicted * (1 - predicted));
        if (i == 0)
            break;
        slopes[g->parent] += slopes[i];
        curvatures[g->parent] += curvatures[i];
        if (!places[g->term])
            continue;
        double *row = q->curvature + (size_t)places[g->term] * q->size;
        q->slope[places[g->term]] += slopes[i] * g->value;
        row[0] += curvatures[i] * g->value;
        for (uint32_t k = i; k != 0; k = above[k])
            row[places[group_at(f, k)->term]] += curvatures[i] * g->value * group_at(f, k)->value;
    }
    q->slope[0] = slopes[0] + OFFSET_RIDGE * f->offset;
    q->curvature[0] = curvatures[0] + OFFSET_RIDGE;
    g_free(slopes);
    g_free(curvatures);
    g_free(above);
}

static void move_weights(fit *f, const quadratic *q, const uint32_t *places, double share) {
    f->offset = q->start[0] + share * q->step[0];
    for (guint i = 0; i < f->terms->len; i++)
        if (places[i])
            term_at(f, i)->weight = q->start[places[i]] + share * q->step[places[i]];
}

/* Returns how much the loss fell. */
static double take_newton_step(fit *f, const uint32_t *places, uint32_t size) {
    quadratic q = quadratic_new(size);
    expand_loss(&q, f, places);
    q.start[0] = f->offset;
    for (guint i = 0; i < f->terms->len; i++) {
        const fit_term *t = term_at(f, i);
        if (!places[i])
            continue;
        q.start[places[i]] = t->weight;
        q.penalty[places[i]] = t->penalty;
        q.slope[places[i]] += t->ridge * t->weight;
        q.curvature[(size_t)places[i] * (size + 1)] += t->ridge;
    }
    minimise_quadratic(&q);
    const double before = f->loss;
    for (int halvings = 0; halvings <= MOST_HALVINGS; halvings++) {
        move_weights(f, &q, places, halvings < MOST_HALVINGS ? ldexp(1, -halvings) : 0);
        if ((f->loss = measure_loss(f)) <= before + SETTLED / 100)
            break;
    }
    for (guint i = 0; i < f->terms->len; i++)
        term_at(f, i)->saliency = places[i] ? pow(term_at(f, i)->weight, 2) * q.stiffness[places[i]] / 2 : 0;
    quadratic_free(&q);
    return before - f->loss;
}

void solve_fit(fit *f) {
    uint32_t *places = g_new0(uint32_t, f->terms->len + 1), size = 1;
    for (guint i = 0; i < f->terms->len; i++)
        places[i] = term_at(f, i)->is_active ? size++ : 0;
    f->loss = measure_loss(f);
    for (int i = 0; i < MOST_NEWTON_STEPS && take_newton_step(f, places, size) > SETTLED;)
        i++;
    g_free(places);
}

/* ---- Results ---- */

void find_residuals(float *residuals, const fit *f) {
    float *predictions = g_new(float, f->groups->len);
    for (guint i = 0; i < f->groups->len; i++)
        predictions[i] = (float)prediction_of(f, group_at(f, i)->logit);
    for (uint32_t i = 0; i < f->table->rows->len; i++) {
        const table_row *row = row_at(f->table, i);
        residuals[i] = is_trained(row, f->held_out) ? predictions[f->group_of[i]] - row->target : 0;
    }
    g_free(predictions);
}

void mark_held_out(GArray *marks, const fit *f) {
    for (uint32_t i = 0; i < f->table->query_count; i++) {
        if (row_at(f->table, i)->fold != f->held_out)
            continue;
        const double zero = is_linear(f) ? -f->table->mean / f->table->spread : -INFINITY;
        const double logit = f->table->target->is_underivable[i] ? zero : logit_of_row(f, i);
        const double wanted = row_at(f->table, i)->target;
        const float squared = (float)pow(prediction_of(f, logit) - wanted, 2);
        const mark measured = is_linear(f) ? (mark){squared, (float)(1 - squared / f->table->held_out_variance)}
                                           : (mark){4 * squared, (logit > 0) == (wanted > 0)};
        if (f->table->s->goal == GOAL_RANKS)
            mark_ranks(marks, f, i);
        else
            g_array_append_val(marks, measured);
    }
}
