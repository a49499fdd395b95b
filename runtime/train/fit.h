/* Whole runs of training, and cross-validation.
 *
 *     lrnn_learner learner = {heap, parameters, monitor, settings};
 *     lrnn_split split = {.training = queries};
 *     lrnn_fit_split(&result, &learner, &split);
 *     lrnn_score_selection(&scores, &learner, &split.validation, NULL, 0);
 *
 * A run is epochs of shuffled minibatches, watched on validation queries if there are any. The settings may ask for
 * several runs, from other random weights. A call that fails sets the learner's error. */
#ifndef LRNN_FIT_H
#define LRNN_FIT_H

#include "base/format.h"
#include "train/train.h"

/* ---- Planning ---- */

/* Fills in the defaults, but for those that depend on the targets. Some depend on the number of training queries, and
 * a later call with another number revises those. */
void lrnn_complete_settings(lrnn_settings *settings, const lrnn_model *model, uint32_t query_count);

/* Completes the learner's settings for `count` training queries, and chooses the objective that suits `queries`. */
bool lrnn_plan_learner(lrnn_learner *learner, const lrnn_selection *queries, uint32_t count);

/* The value of a setting as the user gave it, or else its default. NULL unless it has one, and bears on training. */
const char *lrnn_training_setting(char number[LRNN_NUMBER_BYTES], const lrnn_settings *settings, lrnn_setting setting);

/* Unless the settings name a device, gives a planned learner a GPU if there is one, and if training so many times on
 * about these queries gains from it. Either way the device is then open. */
bool lrnn_choose_device(lrnn_learner *learner, const lrnn_selection *queries, double times);

/* How many folds, or members of an ensemble, may train side by side. A device takes one, which may need all its memory.
 */
uint32_t lrnn_runs_at_once(const lrnn_settings *settings);

/* As in " --device cuda (NVIDIA H100)". */
void lrnn_describe_device(char *text, size_t room, const lrnn_settings *settings);

/* Tells the monitor that training starts, on `count` queries in each of `folds`, and with which settings. */
bool lrnn_report_plan(const lrnn_learner *learner, double count, uint32_t folds);

/* If the settings ask for validation and the split has none, moves that share of each class there from its training.
 * With `has_groups` it keeps together what folds do. */
bool lrnn_hold_out(lrnn_split *split, lrnn_heap *heap, const lrnn_settings *settings, bool has_groups);

/* ---- Training ---- */

typedef struct {
    uint32_t epochs;                       /* that the kept run took */
    uint32_t kept_epoch;                   /* 0 for the weights that it started from */
    uint32_t kept_run;                     /* from 1 */
    double training_loss, validation_loss; /* of the last epoch as it went, and of the kept one; NaN if there is none */
} lrnn_fit_result;

/* Trains a planned learner's weights in place, on the split's training queries, which need targets unless there are no
 * epochs. It leaves the weights that had the least loss on the validation queries if there are any, else the last of
 * the run with the least training loss. Embedded atoms that no training has reached become zero.
 *
 * After a failure the weights are those that it started from; after an interruption, those that it had. If the settings
 * name a checkpoint, it saves that at intervals and when interrupted, and may resume from it. Reports number its runs
 * on from `runs_before`. */
bool lrnn_fit(lrnn_fit_result *result, const lrnn_learner *learner, const lrnn_split *split, uint32_t runs_before);

/* The weights that a fit or a fold starts from, as the callback of its data gets them. */
struct lrnn_start {
    lrnn_error *error;
    lrnn_parameters *parameters;
};

/* Calls that callback, and then lrnn_fit for each member of the ensemble that the settings ask for, which the
 * parameters then hold. The result is the first member's. Member 2 has the checkpoint PATH.member2, and so on. */
bool lrnn_fit_ensemble(lrnn_fit_result *result, const lrnn_learner *learner, const lrnn_split *split,
                       uint32_t runs_before);
void lrnn_remove_checkpoints(const char *path, uint32_t members);

/* lrnn_fit_ensemble with all that comes before: it drops queries of the weight 0, refuses leaks, holds out validation
 * queries, and plans the learner. If the settings give 0 epochs, it only settles which embedded atoms are known. */
bool lrnn_fit_split(lrnn_fit_result *result, lrnn_learner *learner, lrnn_split *split);

/* Whether the settings resume an early checkpoint: one without a hash of its facts. Its run goes on as it began, so
 * with a validation share that was drawn query by query, with dropout by the places of neurons, and with every query
 * counted once, whatever its weight. */
bool lrnn_resumes_early_checkpoint(const lrnn_settings *settings);

/* Of the known tensors in a block that is laid out as the parameters. The same in either precision. */
uint64_t lrnn_hash_weights(const lrnn_parameters *parameters, const void *block);

/* ---- Cross-validation ---- */

/* Writes the fold, of `count`, that holds out each query. Folds are alike in size and in their share of any class;
 * in regression, each spans the range of the targets. The queries of an example stay together if there are several
 * examples, and so do equal examples: see base/split.h. */
bool lrnn_stratify(uint32_t *fold_of, uint32_t count, lrnn_heap *heap, const lrnn_selection *queries, lrnn_task task,
                   uint64_t seed);

/* Start it zeroed, and free the scores even after a failure. */
typedef struct {
    lrnn_scores scores; /* the means and deviations of the folds */
    uint32_t folds, repeats;
    uint32_t unseen_count; /* the most embedded atoms that one fold's training did not reach */
} lrnn_cv_result;

/* Both plan the learner, whose weights every fold starts from and none changes. Each repeat has the next seed. The
 * result, or the error, is the same for any number of threads.
 *
 * The first takes a fold for each of `all`, or stratifies them if `fold_of` is NULL, and drops those that are all gaps.
 * `validation` serves every fold, and may be NULL. The second takes whole splits, and `all` only decides the tasks. */
bool lrnn_cross_validate_folds(lrnn_cv_result *result, lrnn_learner *learner, lrnn_selection *all,
                               const lrnn_selection *validation, const uint32_t *fold_of);
bool lrnn_cross_validate_splits(lrnn_cv_result *result, lrnn_learner *learner, const lrnn_selection *all,
                                const lrnn_split *given, uint32_t count);

#endif
