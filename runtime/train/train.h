/* Minibatch training. A step costs what its queries touch, and its result does not depend on the number of threads. */
#ifndef LRNN_TRAIN_H
#define LRNN_TRAIN_H

#include "base/random.h"
#include "base/settings.h"
#include "dataset/selection.h"
#include "predict/dataset.h"
#include "score/loss.h"
#include "score/objective.h"
#include "train/optimiser.h"

typedef struct {
    const lrnn_losses *losses;
    const double *weights; /* for the loss of each of the dataset's queries, or NULL */
    uint32_t batch;        /* the usual one */
    uint32_t threads;      /* at least 1 */
} lrnn_training_options;

/* The scratch of one run. Runs with their own heaps and optimisers may share a dataset across threads. */
typedef struct lrnn_training lrnn_training;

/* Borrows the optimiser, the dataset and the losses and weights of its queries. NULL if memory runs out. */
lrnn_training *lrnn_training_new(lrnn_heap *heap, lrnn_optimiser *optimiser, const lrnn_dataset *dataset,
                                 const lrnn_training_options *options);
void lrnn_training_free(lrnn_training *training);

/* Takes a step for each batch of `queries`: `count` indexes into the dataset's queries, all with targets, in the
 * order given. So an epoch is one call, after any shuffle, or several that each hold whole batches.
 * Adds to `loss_sum` the loss of each query as it was before its step. Fails on a NaN or if memory runs out. */
bool lrnn_train(lrnn_training *training, const uint32_t *queries, uint32_t count, uint32_t batch, double *loss_sum);

/* ---- Sampling ---- */

/* Negative sampling (Bordes and others, 2013). Each true query is set against fresh false ones, made by replacing its
 * first or last argument. They are ground for the step that needs them and then forgotten. */

typedef struct lrnn_sampler lrnn_sampler;

/* For `queries`, whose losses have the factors `weights`, by index in the dataset, unless that is NULL. To train, pass
 * no `training`: the embedded atoms of all candidates then become known. To validate, pass the training queries, which
 * are no negatives either. It borrows all but these. NULL on failure. */
lrnn_sampler *lrnn_sampler_new(lrnn_heap *heap, lrnn_parameters *parameters, const lrnn_selection *queries,
                               const lrnn_losses *losses, const double *weights, const lrnn_selection *training,
                               const lrnn_settings *settings);
void lrnn_sampler_free(lrnn_sampler *sampler);

/* All that one step leaves to the next. */
lrnn_random *lrnn_sampler_random(lrnn_sampler *sampler);

/* One step on some of its queries. Adds to `loss_sum` the loss of each, with that of its negatives. */
bool lrnn_sampled_step(lrnn_sampler *sampler, lrnn_optimiser *optimiser, const uint32_t *queries, uint32_t count,
                       double *loss_sum);

/* The mean loss of all its queries, against the same negatives each time. */
bool lrnn_sampled_loss(double *mean, lrnn_sampler *sampler);

/* ---- Weighting ---- */

/* How much each query's loss counts in training. The targets are those of the training queries. */

/* By index in the dataset. Its items are NULL if all are 1. */
typedef LRNN_ARRAY(double) lrnn_query_weights;

/* Gives each of `queries` the product of its own weight, that of its class, and, if the settings standardise, one over
 * the variance of its target. A failure sets the error of the targets' heap. */
bool lrnn_weigh_queries(lrnn_query_weights *weights, lrnn_targets *targets, const lrnn_selection *queries,
                        const lrnn_selection *training, const lrnn_settings *settings);

/* The `loss_scale` of train/optimiser.h. It is 1 unless the unit of the targets is extreme. */
double lrnn_choose_loss_scale(const lrnn_targets *targets, const lrnn_settings *settings);

/* ---- Course ---- */

/* Some queries made ready for training or for validation: weighed, and with their negatives if the settings draw any.
 */

/* Empty when zeroed. */
typedef struct {
    lrnn_heap *heap;
    lrnn_parameters *parameters;
    const lrnn_selection *queries;
    lrnn_settings settings;
    lrnn_losses losses;
    lrnn_query_weights weights;
    double loss_scale; /* for the optimiser */
    bool shuffles_by_example;
    lrnn_shuffler shuffler;
    lrnn_sampler *sampler;
    lrnn_training *training;
} lrnn_training_set;

/* The settings are complete, and the queries have targets. To train, pass no `training`: the embedded atoms beneath the
 * queries then become known. To validate, pass the training queries. End it even if this fails. */
bool lrnn_training_set_begin(lrnn_training_set *training_set, lrnn_heap *heap, lrnn_parameters *parameters,
                             const lrnn_selection *queries, const lrnn_selection *training,
                             const lrnn_settings *settings);
void lrnn_training_set_end(lrnn_training_set *training_set);

/* Puts some of its queries in the order of an epoch: see lrnn_join_examples. */
bool lrnn_training_set_shuffle(lrnn_training_set *training_set, lrnn_random *random, uint32_t *queries, uint32_t count);

/* Takes a step for each `batch` of some of its queries, and adds up their losses. Always pass the same optimiser. */
bool lrnn_training_set_train(lrnn_training_set *training_set, lrnn_optimiser *optimiser, const uint32_t *queries,
                             uint32_t count, uint32_t batch, double *loss_sum);

/* The mean loss of its queries, weighed as in training. */
bool lrnn_training_set_loss(double *mean, lrnn_training_set *training_set);

#endif
