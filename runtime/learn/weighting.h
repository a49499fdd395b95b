/* How much each query's loss counts in training. The targets are those of the training queries. */
#ifndef LRNN_WEIGHTING_H
#define LRNN_WEIGHTING_H

#include "learn/settings.h"
#include "learn/targets.h"

/* By index in the dataset. Its items are NULL if all are 1. */
typedef LRNN_ARRAY(double) lrnn_query_weights;

/* Gives each of `queries` the product of its own weight, that of its class, and, if the settings standardise, one over
 * the variance of its target. A failure sets the error of the targets' heap. */
bool lrnn_weigh_queries(lrnn_query_weights *weights, lrnn_targets *targets, const lrnn_selection *queries,
                        const lrnn_selection *training, const lrnn_settings *settings);

/* The `loss_scale` of learn/descent.h. It is 1 unless the unit of the targets is extreme. */
double lrnn_choose_loss_scale(const lrnn_targets *targets, const lrnn_settings *settings);

#endif
