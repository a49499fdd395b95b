/* The gradient of some queries of one example, from just the neurons beneath them. */
#ifndef LRNN_GRADIENT_H
#define LRNN_GRADIENT_H

#include "dataset/selection.h"
#include "score/worker.h"
#include "train/optimiser.h"

/* What is kept of a query from epoch to epoch. */
typedef struct {
    const lrnn_schedule *schedule; /* whose only output it is; NULL if that is not at hand */
    uint32_t bytes;                /* of that schedule, up to what is worth fetching ahead */
    uint32_t cost;                 /* its share of its example's work, in no particular unit */
} lrnn_query_plan;

lrnn_query_plan lrnn_plan_query(const lrnn_dataset *dataset, const lrnn_query *query);

/* One thread's state. It must not move once started. */
typedef struct {
    lrnn_worker worker;
    const lrnn_optimiser *optimiser;
    const lrnn_losses *losses;
    const double *weights;  /* of the dataset's queries, or NULL */
    lrnn_query_plan *plans; /* one for each query of the dataset; threads share them, but never an example */
    lrnn_scheduler *scheduler;
    LRNN_ARRAY(uint64_t) asked; /* for each query at hand, its output and then its index */

    /* The last cone cut, which serves again if the same outputs are asked for, as they are by a full batch. */
    const lrnn_schedule *cone;
    const lrnn_network *cone_network;
    lrnn_words cone_outputs;

    LRNN_ARRAY(lrnn_schedule *) kept; /* cones of single queries, to which plans point */
    size_t largest_to_keep;           /* in bytes */
} lrnn_learner;

/* The caller then sets `optimiser`, `losses`, `weights`, `plans` and `largest_to_keep`. Stop it even if this fails. */
bool lrnn_learner_start(lrnn_learner *learner, const lrnn_heap *parent, const lrnn_model *model,
                        const lrnn_dataset *dataset);
void lrnn_learner_stop(lrnn_learner *learner);

/* These add to `gradient` and to `loss_sum`. They return the schedule that they ran, which is good until the next
 * call, or NULL with the error of the worker's heap set. `batch` was gathered from `queries`. */
const lrnn_schedule *lrnn_learn_query(void *gradient, double *loss_sum, lrnn_learner *learner, uint32_t query);
const lrnn_schedule *lrnn_learn_group(void *gradient, double *loss_sum, lrnn_learner *learner, const lrnn_batch *batch,
                                      const lrnn_group *group, const uint32_t *queries);

#endif
