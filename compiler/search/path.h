/* Trains all of a table's candidates under an L1 penalty that falls level by level (Tibshirani, 1996). At each level
 * the rules that have a weight are retrained without it, and pruned: to the budget, and of those that add too little.
 */
#ifndef LRNNC_PATH_H
#define LRNNC_PATH_H

#include "search/fit.h"

typedef struct {
    fit *fit;                 /* its terms are in the order in which they got a weight */
    const GArray *inventions; /* the concepts that other targets use already */

    /* Private. */
    double *scales; /* of each column's penalty */
    float *residuals;
    GArray *weights; /* under the penalty */
    double offset;
    bool is_full; /* it has far more rules than the budget allows */
} penalty_path;

/* The same for all targets. Level 0 has the highest penalty. */
uint32_t count_levels(const search *s);

penalty_path path_new(table *t, uint32_t held_out, const GArray *inventions);
void path_free(penalty_path *p);

/* Levels come in rising order. */
void go_to_level(penalty_path *p, uint32_t level);

/* Leaves the pruned rules of the present level as the fit's active terms, retrained. */
void prune_level(penalty_path *p, uint32_t level);

#endif
