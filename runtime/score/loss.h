/* The losses of one query. Cross-entropy is computed from the logit where there is one, which never saturates. */
#ifndef LRNN_LOSS_H
#define LRNN_LOSS_H

#include "kernels/schedule.h"

typedef enum {
    LRNN_LOSS_MSE,           /* minimises the sum of squared errors, and reports their mean */
    LRNN_LOSS_XENT,          /* categorical after a softmax, else binary for each element */
    LRNN_LOSS_LOGITS,        /* cross-entropy of the output's sigmoid, or of its softmax if it is a vector */
    LRNN_LOSS_CONTRAST,      /* of a query against its negatives, so only for train/train.h */
    LRNN_LOSS_BINARY_LOGITS, /* cross-entropy of each element's sigmoid */
    LRNN_LOSS_MIXED,         /* no loss of a query: each target has the one that suits it */
    LRNN_LOSS_MAE,           /* absolute error; it and the next two are summed and reported as squared error is */
    LRNN_LOSS_HUBER,         /* half the squared error up to `huber_delta`, and linear beyond */
    LRNN_LOSS_GAUSSIAN,      /* negative log-likelihood: the output has means, and then the logs of their variances */
} lrnn_loss;

/* A loss with its parameter. */
typedef struct {
    lrnn_loss loss;
    double huber_delta;
} lrnn_criterion;

/* Squared error also serves classes, as it does in the LRNN paper. */
static inline bool lrnn_is_only_for_numbers(lrnn_loss loss) {
    return loss == LRNN_LOSS_MAE || loss == LRNN_LOSS_HUBER || loss == LRNN_LOSS_GAUSSIAN;
}

static inline bool lrnn_takes_any_target(lrnn_loss loss) {
    return loss == LRNN_LOSS_MSE || lrnn_is_only_for_numbers(loss);
}

static inline bool lrnn_takes_logits(lrnn_loss loss) {
    return loss == LRNN_LOSS_LOGITS || loss == LRNN_LOSS_BINARY_LOGITS;
}

/* The loss of each query of a dataset. */
typedef struct {
    lrnn_loss common;
    LRNN_ARRAY(uint8_t) each; /* only if that is LRNN_LOSS_MIXED */
    double huber_delta;
} lrnn_losses;

static inline lrnn_criterion lrnn_criterion_at(const lrnn_losses *losses, size_t query) {
    const lrnn_loss loss = losses->common == LRNN_LOSS_MIXED ? (lrnn_loss)losses->each.items[query] : losses->common;
    return (lrnn_criterion){loss, losses->huber_delta};
}

/* Returns the loss as reported. `output` holds the query's value before its link, and may be overwritten. Writes to
 * `slope` the derivative, by that, of the loss as minimised. All three have `size` elements. A target of NaN is a gap,
 * and costs nothing. */
double lrnn_query_loss(double *slope, double *output, lrnn_criterion criterion, const double *target, uint32_t size,
                       lrnn_link link);

/* Turns the derivative by an output, which has this value, into that by its logits. */
void lrnn_chain_through_link(double *slope, const double *value, uint32_t size, lrnn_link link);

/* Writes numbers that order values which only rounding has made equal, as where a sigmoid saturates.
 * `argument` is from lrnn_read_argument. */
void lrnn_find_margins(double *margins, const double *value, const double *argument, uint32_t size, lrnn_link link);

#endif
