/* Cross-validation. Folds share their dataset, and each trains its own copy of the parameters on one thread. */
#ifndef LRNN_CROSS_VALIDATION_H
#define LRNN_CROSS_VALIDATION_H

#include "learn/fit.h"
#include "learn/score.h"

typedef struct {
    lrnn_selection training, validation, test;
} lrnn_split;

void lrnn_split_free(lrnn_split *split, lrnn_heap *heap);

/* Writes the fold, of `count`, that holds out each query. Folds are alike in size and in their share of any class;
 * in regression, each spans the range of the targets. The queries of an example stay together if there are several
 * examples, and so do equal examples: see learn/split.h. */
bool lrnn_stratify(uint32_t *fold_of, uint32_t count, lrnn_heap *heap, const lrnn_selection *queries, lrnn_task task,
                   uint64_t seed);

/* If the settings ask for validation and the split has none, moves that share of each class there from its training.
 * With `has_groups` it keeps together what folds do. */
bool lrnn_hold_out(lrnn_split *split, lrnn_heap *heap, const lrnn_settings *settings, bool has_groups);

typedef struct {
    lrnn_scores scores;    /* see lrnn_average_folds */
    uint32_t unseen_count; /* the most embedded atoms that one fold's training did not reach */
} lrnn_cv_result;

/* The splits are those of each of the settings' repeats in turn, and each repeat has the next seed. The caller starts
 * the scores. The result, or the error, is the same for any number of threads. */
bool lrnn_cross_validate(lrnn_cv_result *result, lrnn_heap *heap, const lrnn_parameters *start,
                         const lrnn_split *splits, uint32_t count, lrnn_objective objective,
                         const lrnn_settings *settings, lrnn_monitor *monitor);

#endif
