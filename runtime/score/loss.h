/* Which loss suits what, and the margins that order saturated values. kernels/losses.h has the formulas. */
#ifndef LRNN_LOSS_H
#define LRNN_LOSS_H

#include "base/memory.h"
#include "kernels/losses.h"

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

/* Writes numbers that order values which only rounding has made equal, as where a sigmoid saturates.
 * `argument` is from lrnn_read_argument. */
void lrnn_find_margins(double *margins, const double *value, const double *argument, uint32_t size, lrnn_link link);

#endif
