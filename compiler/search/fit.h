/* Weights for some columns of a table: a logistic regression, or a linear one for values, with a slight ridge and any
 * L1 penalty. Rows that agree in all these columns form a group, and are computed once. */
#ifndef LRNNC_FIT_H
#define LRNNC_FIT_H

#include "search/table.h"

typedef struct {
    uint32_t column;
    bool is_active; /* else its weight is zero */
    double weight, penalty, ridge;
    double saliency; /* after a fit with no penalty: about how much the loss would rise without it */
} fit_term;

/* The rows of its parent that have a value for a later term. Group 0 has no parent, and no values. */
typedef struct {
    uint32_t parent, term;
    float value;
    uint32_t child, sibling; /* the latest ones */
    double count, sum;       /* of its own training rows, and of their targets */
    double logit;
} fit_group;

typedef struct {
    table *table;
    uint32_t held_out;
    GArray *terms, *groups;
    uint32_t *group_of; /* each row */
    double offset;
    double loss; /* of the last fit, with its penalties, in nats; for values, less a constant */
} fit;

/* How one held-out query, or one of its ranks, came out. The loss is about 1 for a blind guess. For classes it is the
 * squared error, since with cross-entropy a few confident mistakes would drown out all else. */
typedef struct {
    float loss, score;
} mark;

/* Fits the offset alone. From now on the table takes no columns. */
fit *fit_new(table *t, uint32_t held_out);
void fit_free(fit *f);

/* It is active, with the weight zero. */
void add_term(fit *f, uint32_t column);

/* Goes on from the present weights. */
void solve_fit(fit *f);

/* For each row: its prediction less its target, or 0 if it is not trained on. */
void find_residuals(float *residuals, const fit *f);

/* Appends those of the held-out queries. */
void mark_held_out(GArray *marks, const fit *f);

static inline fit_term *term_at(const fit *f, guint index) {
    return &g_array_index(f->terms, fit_term, index);
}

static inline double logit_of_row(const fit *f, uint32_t row) {
    return g_array_index(f->groups, fit_group, f->group_of[row]).logit;
}

#endif
