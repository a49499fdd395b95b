/* Negative sampling (Bordes and others, 2013). Each true query is set against fresh false ones, made by replacing its
 * first or last argument. They are ground for the step that needs them and then forgotten. */
#ifndef LRNN_SAMPLING_H
#define LRNN_SAMPLING_H

#include "learn/descent.h"
#include "learn/loss.h"
#include "learn/random.h"
#include "learn/selection.h"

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
bool lrnn_sampled_step(lrnn_sampler *sampler, lrnn_descent *descent, const uint32_t *queries, uint32_t count,
                       double *loss_sum);

/* The mean loss of all its queries, against the same negatives each time. */
bool lrnn_sampled_loss(double *mean, lrnn_sampler *sampler);

#endif
