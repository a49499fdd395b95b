/* Cross-validation. Folds share their dataset, and each trains its own copy of the parameters on one thread. */
#ifndef LRNN_CROSS_VALIDATION_H
#define LRNN_CROSS_VALIDATION_H

#include "learn/fit.h"
#include "learn/score.h"

typedef struct {
    lrnn_selection training, validation, test;
} lrnn_split;

lrnn_split lrnn_empty_split(const lrnn_dataset *dataset);
void lrnn_split_free(lrnn_split *split, lrnn_heap *heap);

/* Adds each query to the test of one split and to the training of the others, keeping their order. The tests differ by
 * at most one in size and in their count of any class; in regression, each spans the range of the targets. */
bool lrnn_stratify(lrnn_split *splits, uint32_t count, lrnn_heap *heap, const lrnn_selection *queries, lrnn_task task,
                   uint64_t seed);

typedef struct {
    lrnn_scores mean;                    /* over the folds, with the sum of their query counts */
    double deviation[LRNN_METRIC_COUNT]; /* the standard deviation of the model's metrics */
    uint32_t unseen_count;               /* the most embedded atoms that one fold's training did not reach */
} lrnn_cv_result;

/* The options' `report` is called from several threads at once. The result, or the error, is the same for any number
 * of threads. */
bool lrnn_cross_validate(lrnn_cv_result *result, lrnn_heap *heap, const lrnn_parameters *start,
                         const lrnn_split *splits, uint32_t count, lrnn_task task, const lrnn_fit_options *options);

#endif
