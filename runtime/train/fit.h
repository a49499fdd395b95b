/* A whole run of training: epochs of shuffled minibatches, watched on validation queries if there are any, and started
 * again from other random weights if the settings say so. */
#ifndef LRNN_FIT_H
#define LRNN_FIT_H

#include "base/settings.h"
#include "dataset/monitor.h"
#include "dataset/selection.h"
#include "score/score.h"
#include "weights/parameters.h"

typedef struct {
    uint32_t epochs;                       /* that the kept run took */
    uint32_t kept_epoch;                   /* 0 for the weights that it started from */
    uint32_t kept_run;                     /* from 1 */
    double training_loss, validation_loss; /* of the last epoch as it went, and of the kept one; NaN if there is none */
} lrnn_fit_result;

/* Trains in place, by complete settings. It leaves the weights that had the least loss on `validation` if that has
 * queries, else the last of the run with the least training loss. Embedded atoms that no training has reached become
 * zero. Unless there are no epochs, all queries need targets. Reports number its runs on from `runs_before`.
 * After a failure the weights are those that it started from; after an interruption, those that it had.
 * If the settings name a checkpoint, it saves that at intervals and when interrupted, and may resume from it. */
bool lrnn_fit(lrnn_fit_result *result, lrnn_parameters *parameters, lrnn_heap *heap, const lrnn_selection *training,
              const lrnn_selection *validation, const lrnn_settings *settings, lrnn_monitor *monitor,
              uint32_t runs_before);

/* ---- Cross validation ---- */

/* Cross-validation. Folds share their dataset, and each trains its own copy of the parameters on one thread. */

typedef struct {
    lrnn_selection training, validation, test;
} lrnn_split;

void lrnn_split_free(lrnn_split *split, lrnn_heap *heap);

/* Writes the fold, of `count`, that holds out each query. Folds are alike in size and in their share of any class;
 * in regression, each spans the range of the targets. The queries of an example stay together if there are several
 * examples, and so do equal examples: see base/split.h. */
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
