/* The losses of one query. Cross-entropy is computed from the logit where there is one, which never saturates. */
#ifndef LRNN_LOSS_H
#define LRNN_LOSS_H

#include "engine/schedule.h"

typedef enum {
    LRNN_LOSS_MSE,      /* minimises the sum of squared errors, and reports their mean */
    LRNN_LOSS_XENT,     /* categorical after a softmax, else binary for each element */
    LRNN_LOSS_LOGITS,   /* cross-entropy of the output's sigmoid, or of its softmax if it is a vector */
    LRNN_LOSS_CONTRAST, /* of a query against its negatives, so only for learn/sampling.h */
} lrnn_loss;

/* Returns the loss as reported. `output` holds the query's value before its link, and may be overwritten. Writes to
 * `slope` the derivative, by that, of the loss as minimised. All three have `size` elements. */
double lrnn_query_loss(double *slope, double *output, lrnn_loss loss, const double *target, uint32_t size,
                       lrnn_link link);

/* Turns the derivative by an output, which has this value, into that by its logits. */
void lrnn_chain_through_link(double *slope, const double *value, uint32_t size, lrnn_link link);

#endif
