/* Fits the weights of some columns of a table, and scores them on the held-out queries.
 *
 * The model is a logistic regression, or a linear one for values, with a slight ridge and any L1 penalty. It is solved
 * by proximal Newton steps (Friedman, Hastie and Tibshirani, 2010).
 *
 * Rows that agree in all the columns form a group, and are computed once. Each new column splits off the rows where it
 * has a value, so the groups form a tree, and a gradient is one pass up that tree. */
#include "search/fit.h"

#include <math.h>

#define OFFSET_RIDGE 1e-3
#define SETTLED 1e-3    /* in nats: Newton's method ends when the loss falls by less */
#define LEAST_GAIN 1e-7 /* coordinate descent ends when a sweep gains less */
enum { MOST_NEWTON_STEPS = 50, MOST_HALVINGS = 30, MOST_SWEEPS = 500 };

static fit_group *group_at(const fit *f, uint32_t group) {
    return &g_array_index(f->groups, fit_group, group);
}

static bool is_linear(const fit *f) {
    return f->table->s->task == LRNN_REGRESSION;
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
    *f = (fit){t, held_out, NEW_ARRAY(fit_term), NEW_ARRAY(fit_group), .group_of = g_new0(uint32_t, t->rows->len)};
    fit_group all = {.term = LRNN_NONE, .count = t->rest};
    for (uint32_t row = 0; row < t->rows->len; row++) {
        const double share = is_trained(row_at(t, row), held_out) ? row_at(t, row)->weight : 0;
        all.count += share;
        all.sum += share * row_at(t, row)->target;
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
    APPEND(fit_group, f->groups, {parent, index, value, .sibling = latest, .logit = group_at(f, parent)->logit});
    return group_at(f, parent)->child = f->groups->len - 1;
}

fit *fit_columns(table *t, uint32_t held_out) {
    fit *f = fit_new(t, held_out);
    for (guint i = 0; i < t->columns->len; i++)
        add_term(f, i);
    solve_fit(f);
    return f;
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
        group_at(f, parent)->count -= row->weight;
        group_at(f, parent)->sum -= (double)row->weight * row->target;
        group_at(f, child)->count += row->weight;
        group_at(f, child)->sum += (double)row->weight * row->target;
    }
    APPEND(fit_term, f->terms,
           {column, true, .ridge = f->table->s->ridge * (c->trainable ? squares / c->trainable : 1)});
}

/* ---- Quadratic problems ---- */

/* The problem of one Newton step: minimise slope . step + step . curvature . step / 2 + sum(penalty * |start + step|).
 * Unknown 0 is the offset, which has no penalty. */
typedef struct {
    uint32_t size;
    double *curvature; /* row-major and positive definite; only the lower triangle is given. It owns the vectors too */
    double *slope, *start, *penalty;

    double *step;
    double *stiffness; /* only without penalties: the curvature along each unknown, if the others follow it */
} quadratic;

static quadratic quadratic_new(uint32_t size) {
    enum { VECTOR_COUNT = 5 };
    double *block = g_new0(double, (size_t)size *(size + VECTOR_COUNT)), *vectors = block + (size_t)size * size;
    return (quadratic){
        size, block, vectors, vectors + size, vectors + 2L * size, vectors + 3L * size, vectors + 4L * size};
}

static double *row_of(const quadratic *q, uint32_t i) {
    return q->curvature + (size_t)i * q->size;
}

/* Eliminates the offset, as if it always took its best value. This centres the columns, without which coordinate
 * descent would crawl. */
static void eliminate_first(quadratic *q) {
    for (uint32_t i = 1; i < q->size; i++) {
        const double share = row_of(q, i)[0] / q->curvature[0];
        q->slope[i] -= share * q->slope[0];
        for (uint32_t k = 1; k <= i; k++)
            row_of(q, k)[i] = row_of(q, i)[k] -= share * row_of(q, k)[0];
    }
}

static void descend_coordinates(quadratic *q) {
    double gain = INFINITY;
    for (int sweep = 0; sweep < MOST_SWEEPS && gain > LEAST_GAIN; sweep++) {
        gain = 0;
        for (uint32_t i = 1; i < q->size; i++) {
            const double *row = row_of(q, i), now = q->start[i] + q->step[i], pull = row[i] * now - q->slope[i];
            const double best = copysign(fmax(fabs(pull) - q->penalty[i], 0), pull) / row[i];
            for (uint32_t k = 1; k < q->size && best != now; k++)
                q->slope[k] += row[k] * (best - now);
            q->step[i] = best - q->start[i];
            gain = fmax(gain, row[i] * (best - now) * (best - now));
        }
    }
}

/* Gauss-Jordan in place, which needs no pivoting where the matrix is positive definite. */
static void solve_exactly(quadratic *q) {
    for (uint32_t p = 1; p < q->size; p++) {
        double *pivot_row = row_of(q, p);
        const double inverse = 1 / pivot_row[p];
        pivot_row[p] = 1;
        for (uint32_t k = 1; k < q->size; k++)
            pivot_row[k] *= inverse;
        for (uint32_t i = 1; i < q->size; i++) {
            double *row = row_of(q, i);
            const double factor = row[p];
            row[p] = i == p ? factor : 0;
            for (uint32_t k = 1; k < q->size && i != p; k++)
                row[k] -= factor * pivot_row[k];
        }
    }
    for (uint32_t i = 1; i < q->size; i++) {
        q->stiffness[i] = 1 / row_of(q, i)[i];
        for (uint32_t k = 1; k < q->size; k++)
            q->step[i] -= row_of(q, i)[k] * q->slope[k];
    }
}

/* Overwrites the curvature and the slope. */
static void minimise_quadratic(quadratic *q) {
    bool has_penalty = false;
    for (uint32_t i = 1; i < q->size; i++)
        has_penalty |= q->penalty[i] > 0;
    eliminate_first(q);
    (has_penalty ? descend_coordinates : solve_exactly)(q);
    double slope = q->slope[0];
    for (uint32_t i = 1; i < q->size; i++)
        slope += row_of(q, i)[0] * q->step[i];
    q->step[0] = -slope / q->curvature[0];
}

/* ---- Newton's method ---- */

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
    g_free(q.curvature);
    return before - f->loss;
}

void solve_fit(fit *f) {
    uint32_t *places = g_new0(uint32_t, f->terms->len + 1), size = 1;
    for (guint i = 0; i < f->terms->len; i++)
        places[i] = term_at(f, i)->is_active ? size++ : 0;
    f->loss = measure_loss(f);
    double fall = INFINITY;
    for (int i = 0; i < MOST_NEWTON_STEPS && fall > SETTLED; i++)
        fall = take_newton_step(f, places, size);
    g_free(places);
}

/* ---- Residuals and held-out scores ---- */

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

static uint32_t side_count(const table *t) {
    return MIN(t->target->atoms->arity, LRNN_SIDE_COUNT);
}

/* A pattern is a tuple with its first or its last argument left out. The rows that fit it are rivals. */
static void spell_pattern(uint32_t *words, const table *t, uint32_t row, uint32_t side) {
    read_words(words, &t->s->data->tuples, row_at(t, row)->tuple);
    words[lrnn_side_place(t->target->atoms->arity, side)] = LRNN_NONE;
}

void prepare_scoring(table *t) {
    if (t->patterns || t->s->task != LRNN_RANKS_ONLY)
        return;
    const uint32_t width = 1 + t->target->atoms->arity;
    t->rivals = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    t->patterns = NEW_ARRAY(uint32_t);
    lrnn_names patterns = {0};
    uint32_t words[MOST_TUPLE_WORDS];
    for (uint32_t i = 0; i < t->query_count * side_count(t); i++) {
        spell_pattern(words, t, i / side_count(t), i % side_count(t));
        const bool is_held_out = row_at(t, i / side_count(t))->fold < t->s->split_count;
        const uint32_t pattern = is_held_out ? intern_words(t->s->data, &patterns, words, width) : LRNN_NONE;
        if (pattern == t->rivals->len)
            g_ptr_array_add(t->rivals, NEW_ARRAY(uint32_t));
        g_array_append_val(t->patterns, pattern);
    }
    for (uint32_t row = 0; row < t->rows->len; row++) {
        for (uint32_t side = 0; side < side_count(t) && row_at(t, row)->next == LRNN_NONE; side++) {
            spell_pattern(words, t, row, side);
            const uint32_t pattern = find_words(&patterns, words, width);
            if (pattern != LRNN_NONE)
                g_array_append_val(t->rivals->pdata[pattern], row);
        }
    }
    lrnn_names_free(&t->s->data->heap, &patterns);
}

/* Filtered ranks, as in base/task.h. A rival that has no row is derived by no rule, so its logit is the offset. */
static void score_ranks(GArray *outcomes, const fit *f, uint32_t query) {
    const table *t = f->table;
    const double own = logit_of_row(f, query);
    const double constants = word_at(t->s->data->constant_counts, example_of(t->s->data, row_at(t, query)->tuple));
    for (uint32_t side = 0; side < side_count(t); side++) {
        const GArray *rows = t->rivals->pdata[word_at(t->patterns, query * side_count(t) + side)];
        double rank = 1 + MAX(constants - rows->len, 0) * lrnn_places_lost(own, f->offset);
        FOR_EACH_VALUE (uint32_t, row, rows)
            rank += row < t->query_count ? 0 : lrnn_places_lost(own, logit_of_row(f, row));
        APPEND(outcome, outcomes, {(float)(1 - 1 / rank), (float)(1 / rank)});
    }
}

static outcome score_query(const fit *f, uint32_t query) {
    const table *t = f->table;
    const double zero = is_linear(f) ? -t->mean / t->spread : -INFINITY;
    const double logit = t->target->is_underivable[query] ? zero : logit_of_row(f, query);
    const double wanted = row_at(t, query)->target;
    const float squared = (float)pow(prediction_of(f, logit) - wanted, 2);
    return is_linear(f) ? (outcome){squared, (float)(1 - squared / t->held_out_variance)}
                        : (outcome){4 * squared, (logit > 0) == (wanted > 0)};
}

/* The held-out queries of one group. */
typedef struct {
    uint32_t group;
    double logit, count, true_count;
} tied_queries;

static int compare_logits(const void *left, const void *right) {
    return ORDER(((const tied_queries *)right)->logit, ((const tied_queries *)left)->logit);
}

static uint32_t rank_group_of(const fit *f, uint32_t query) {
    return f->table->target->is_underivable[query] ? f->groups->len : f->group_of[query];
}

/* The mean of the scores is the average precision, which docs/metrics.md calls auc_pr. */
static void score_precisions(GArray *outcomes, const fit *f) {
    const table *t = f->table;
    const guint count = f->groups->len + 1;
    g_autofree tied_queries *ties = g_new(tied_queries, count);
    g_autofree double *precisions = g_new(double, count);
    for (guint i = 0; i < count; i++)
        ties[i] = (tied_queries){i, i < f->groups->len ? group_at(f, i)->logit : -INFINITY, 0, 0};
    for (uint32_t i = 0; i < t->query_count; i++) {
        ties[rank_group_of(f, i)].count += row_at(t, i)->fold == f->held_out;
        ties[rank_group_of(f, i)].true_count += row_at(t, i)->fold == f->held_out && row_at(t, i)->target > 0;
    }
    qsort(ties, count, sizeof *ties, compare_logits);
    double above = 0, true_above = 0;
    for (guint first = 0, end = 0; first < count; first++) {
        for (; end < count && !(ties[end].logit < ties[first].logit); end++) {
            above += ties[end].count;
            true_above += ties[end].true_count;
        }
        precisions[ties[first].group] = true_above / MAX(above, 1);
    }
    for (uint32_t i = 0; i < t->query_count; i++) {
        if (row_at(t, i)->fold != f->held_out)
            continue;
        const double precision = precisions[rank_group_of(f, i)];
        const outcome scored = {(float)(1 - precision), (float)(precision * above / MAX(true_above, 1))};
        APPEND(outcome, outcomes, row_at(t, i)->target > 0 ? scored : (outcome){0});
    }
}

void score_held_out(GArray *outcomes, const fit *f) {
    if (f->table->s->has_rare_class) {
        score_precisions(outcomes, f);
        return;
    }
    prepare_scoring(f->table);
    for (uint32_t i = 0; i < f->table->query_count; i++) {
        if (row_at(f->table, i)->fold != f->held_out)
            continue;
        if (f->table->s->task == LRNN_RANKS_ONLY)
            score_ranks(outcomes, f, i);
        else
            APPEND(outcome, outcomes, score_query(f, i));
    }
}
