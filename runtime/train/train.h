/* Minibatch training: an optimiser, and the training set that it takes steps on. train/fit.h puts epochs round these.
 *
 *     lrnn_training_set_begin(&set, heap, parameters, &queries, NULL, &settings);
 *     lrnn_optimiser_start(&optimiser, heap, parameters, &settings, count);
 *     lrnn_training_set_shuffle(&set, &random, order, count);
 *     lrnn_training_set_train(&set, &optimiser, order, count, settings.batch, &loss_sum);
 *
 * A step costs what its queries touch, and its result does not depend on the number of threads. step.c shows one. */
#ifndef LRNN_TRAIN_H
#define LRNN_TRAIN_H

#include "base/random.h"
#include "dataset/communicator.h"
#include "score/ranking.h"

/* ---- The optimiser: all that one step leaves to the next, but the weights ---- */

typedef struct {
    lrnn_heap *heap;
    lrnn_parameters *parameters;
    lrnn_settings settings;
    uint64_t steps, total_steps; /* taken, and planned */
    double rate;                 /* of the last step */
    /* A power of two by which the caller multiplies gradients, to keep them far from Adam's epsilon and from overflow.
     * Clipping and penalties allow for it. It is 0 until the first step sets it. */
    double loss_scale;
    bool masks_by_place; /* it goes on from a checkpoint that has no keys for dropout: see lrnn_pass */

    /* Private, but for checkpoints. */
    bool is_plain, uses_adam, has_schedule;
    uint32_t weight_count, tensor_count; /* that it has made room for */
    lrnn_reals mean, variance;           /* the first also serves momentum */
    double beta1_power, beta2_power;
    uint64_t checked_steps;
    LRNN_ARRAY(uint16_t) frozen;     /* lanes of each block; empty if nothing is */
    LRNN_ARRAY(lrnn_touch) unfrozen; /* the touches of a step, without the frozen lanes */
} lrnn_optimiser;

/* The settings are complete, and the schedule spans their epochs over `query_count` queries. Stop it even if this
 * fails. Stopping one that is zeroed does nothing. */
bool lrnn_optimiser_start(lrnn_optimiser *optimiser, lrnn_heap *heap, lrnn_parameters *parameters,
                          const lrnn_settings *settings, uint32_t query_count);
void lrnn_optimiser_stop(lrnn_optimiser *optimiser);

/* Makes room for atoms that were embedded since the start. */
bool lrnn_optimiser_follow(lrnn_optimiser *optimiser);

/* Moves the schedule on, for a step that makes no update. */
void lrnn_count_step(lrnn_optimiser *optimiser);

/* Moves the shards into the gradient, which the update would otherwise do. */
void lrnn_add_up_shards(lrnn_update *step, const lrnn_model *model);

/* Counts a step and an update, and fills in all of `step` but its gradient, touches and shards. */
void lrnn_count_update(lrnn_update *step, lrnn_optimiser *optimiser);

/* Of the update just counted, before any clipping. */
lrnn_adjustment lrnn_adjustment_of(const lrnn_optimiser *optimiser);

/* Counts the update, and adjusts its gradient. It is then ready for the model's `update`. */
void lrnn_prepare_update(lrnn_update *step, lrnn_optimiser *optimiser);

/* Fails if one of Adam's variances has overflowed, which would stop its weight for good. It looks only when that is
 * due: each time that the steps have doubled, and after the last. */
bool lrnn_check_moments(lrnn_optimiser *optimiser);
bool lrnn_are_moments_due(const lrnn_optimiser *optimiser);

/* Whether a tensor is among the names of the option `freeze`, which may be NULL. */
bool lrnn_is_frozen(const lrnn_parameters *parameters, uint32_t tensor, const char *names);

/* ---- Training sets ---- */

typedef struct lrnn_stepper lrnn_stepper;

/* Queries that are ready for training or for validation: each has its loss and its weight. Empty when zeroed.
 * Sets with their own heaps and parameters may share a dataset across threads. */
typedef struct {
    lrnn_heap *heap;
    lrnn_parameters *parameters;
    const lrnn_selection *queries;
    lrnn_settings settings;
    lrnn_losses losses;
    LRNN_ARRAY(double) weights; /* for the loss of each query of the dataset; no items if all are 1 */
    double loss_scale;          /* for the optimiser */
    bool shuffles_by_example;
    lrnn_shuffler shuffler;
    lrnn_random negatives; /* draws them */
    lrnn_stepper *stepper;
} lrnn_training_set;

static inline double lrnn_loss_weight(const lrnn_training_set *set, uint32_t query) {
    return set->weights.items ? set->weights.items[query] : 1;
}

/* The settings are complete, and the queries have targets. To train, pass no `training`: the embedded atoms that steps
 * can reach then become known. To validate, pass the training queries, which decide the losses and the weights, and are
 * no negatives. End the set even if this fails. */
bool lrnn_training_set_begin(lrnn_training_set *set, lrnn_heap *heap, lrnn_parameters *parameters,
                             const lrnn_selection *queries, const lrnn_selection *training,
                             const lrnn_settings *settings);
void lrnn_training_set_end(lrnn_training_set *set);

/* Puts some of its queries in the order of an epoch: see lrnn_join_examples. */
bool lrnn_training_set_shuffle(lrnn_training_set *set, lrnn_random *random, uint32_t *queries, uint32_t count);

/* Takes a step for each `batch` of some of its queries, which are indexes into the dataset's. Adds to `loss_sum` the
 * loss of each as it was before its step. Fails on a NaN or if memory runs out. */
bool lrnn_training_set_train(lrnn_training_set *set, lrnn_optimiser *optimiser, const uint32_t *queries, uint32_t count,
                             uint32_t batch, double *loss_sum);

/* The mean loss of its queries, weighed as in training, and against the same negatives each time. */
bool lrnn_training_set_loss(double *mean, lrnn_training_set *set);

/* On a device, steps leave the weights and the optimiser's moments there. This brings them back, and the next step
 * sends them again. So call it before they are read or changed. */
bool lrnn_fetch_training(lrnn_training_set *set);

/* ---- The rest is only for this folder. Steps (step.c) ---- */

/* Gives the set the memory and the threads for batches of about this size. `training` is as above. */
bool lrnn_start_steps(lrnn_training_set *set, const lrnn_selection *training, uint32_t batch);
void lrnn_stop_steps(lrnn_training_set *set);

/* Before scoring: gives back the memory of large passes, and copies the weights from a device. */
void lrnn_rest_steps(lrnn_training_set *set);

/* lrnn_training_set_loss for a set with negatives. */
bool lrnn_sampled_loss(double *mean, lrnn_training_set *set);

/* lrnn_training_set_loss on the set's device. It sets `is_done` unless the CPU must do that. */
bool lrnn_loss_on_device(double *mean, bool *is_done, lrnn_training_set *set);

/* ---- Negative sampling (negatives.c) ---- */

/* One query's part in the loss of a forward pass. The outputs of its negatives follow its own. */
typedef struct {
    uint32_t query;
    uint32_t output; /* in the pass's schedule; LRNN_NONE if the template does not mention its predicate */
    uint32_t negatives;
} lrnn_loss_term;

typedef struct {
    const lrnn_settings *settings;
    lrnn_knowledge knowledge;
    lrnn_query_grounder asker;
    lrnn_words drawn; /* for each side, `negatives` constants */
} lrnn_sampler;

/* It grounds on `thread_heap`, and may fail there or on the set's. It must not move. Stop it even if this fails. */
bool lrnn_sampler_start(lrnn_sampler *sampler, const lrnn_training_set *set, const lrnn_selection *training,
                        lrnn_heap *thread_heap);
void lrnn_sampler_stop(lrnn_sampler *sampler);

/* Grounds the queries with fresh negatives, and writes a term for each. The seed draws the neighbours; 0 takes all. The
 * schedule is good until the next call. */
const lrnn_schedule *lrnn_ground_with_negatives(lrnn_loss_term *terms, lrnn_sampler *sampler, lrnn_random *random,
                                                const uint32_t *queries, uint32_t count, uint64_t seed);

/* ---- Every replacement as a negative (all_negatives.c) ---- */

typedef struct lrnn_all_negatives lrnn_all_negatives;

/* `training` is as for a training set. Stop it even if this fails. Stopping NULL does nothing. */
bool lrnn_all_negatives_start(lrnn_all_negatives **made, const lrnn_training_set *set, const lrnn_selection *training);
void lrnn_all_negatives_stop(lrnn_all_negatives *all);

/* Forward, loss and backward, on threads. Adds `scale` times the gradient to that of `update`, and gives `update` the
 * touches, which may repeat and are good until the next call. */
bool lrnn_step_against_all(lrnn_update *update, double *loss_sum, lrnn_all_negatives *all, const uint32_t *queries,
                           uint32_t count, double scale, uint64_t dropout_seed);

/* The mean loss of the set's queries. */
bool lrnn_loss_against_all(double *mean, lrnn_all_negatives *all);

/* ---- Adding up the gradients of MPI ranks (allreduce.c) ---- */

typedef struct lrnn_allreduce lrnn_allreduce;

/* For the tensors that the parameters have now, which all ranks have. NULL if memory runs out. */
lrnn_allreduce *lrnn_allreduce_new(lrnn_heap *heap, lrnn_communicator *communicator, const lrnn_parameters *parameters);
void lrnn_allreduce_free(lrnn_allreduce *reducer);

/* Gives `step` the touches of all ranks, good until the next call, in which several may share a block. Sums `loss`
 * unless it is NULL, and so the gradient, which has no shards. */
bool lrnn_allreduce_step(lrnn_update *step, double *loss, lrnn_allreduce *reducer);

#endif
