/* Scores weights on queries, beside the best constant prediction. Every query here has a target, and there is one at
 * least. A call that fails sets the heap's error. */
#ifndef LRNN_SCORE_H
#define LRNN_SCORE_H

#include "learn/loss.h"
#include "learn/metrics.h"
#include "learn/parameters.h"
#include "learn/selection.h"

typedef struct {
    lrnn_task task;
    lrnn_loss loss;
} lrnn_objective;

/* Reads the task from the targets. If `loss` is NULL, it takes cross-entropy for targets of 0 and 1 that come from a
 * sigmoid or a softmax, and squared error for all else. Fails if cross-entropy is asked for targets outside [0, 1]. */
bool lrnn_choose_objective(lrnn_objective *objective, lrnn_heap *heap, const lrnn_selection *queries,
                           const lrnn_loss *loss);

typedef struct {
    uint32_t query_count;
    double model[LRNN_METRIC_COUNT];
    double baseline[LRNN_METRIC_COUNT]; /* of predicting the mean target */
    uint32_t *confusion;                /* the caller's cells, to which scoring adds; or NULL */
} lrnn_scores;

/* Ranks are left undefined. */
bool lrnn_score(lrnn_scores *scores, lrnn_heap *heap, const lrnn_parameters *parameters, const lrnn_selection *queries,
                lrnn_objective objective, uint32_t threads);

/* Just the mean loss, and the values too unless `values` is NULL. `weights` is NULL, or has a factor for each of the
 * dataset's queries. */
bool lrnn_mean_loss(double *mean, double *values, lrnn_heap *heap, const lrnn_parameters *parameters,
                    const lrnn_selection *queries, const double *weights, lrnn_loss loss, uint32_t threads);

/* ---- The same for queries that are in no dataset ---- */

typedef struct {
    const lrnn_query *query;
    lrnn_link link;
    const double *value;
    const double *loss; /* NULL if it is still to be found from `stored`, the value before its link */
    const double *stored;
} lrnn_outcome;

/* Outcomes that can be gone through again and again. `read` gives the one at `*place`, good until the next, and moves
 * on. The first is at 0. It gives false after the last, or with the heap's error set. */
typedef struct lrnn_outcomes {
    bool (*read)(lrnn_outcome *outcome, struct lrnn_outcomes *outcomes, uint64_t *place, bool needs_link);
    lrnn_heap *heap;
    bool spills; /* they are to be scored in constant memory */
} lrnn_outcomes;

bool lrnn_choose_objective_of(lrnn_objective *objective, lrnn_outcomes *outcomes, const lrnn_loss *loss);
bool lrnn_score_outcomes(lrnn_scores *scores, lrnn_outcomes *outcomes, lrnn_objective objective);

#endif
