/* One step of an optimiser, as the trainer hands it to the model's `update`. */
#ifndef LRNN_UPDATE_H
#define LRNN_UPDATE_H

#include "engine/model.h"

typedef enum { LRNN_SGD, LRNN_ADAM } lrnn_optimizer;

#define LRNN_ADAM_BETA1 0.9
#define LRNN_ADAM_BETA2 0.999
#define LRNN_ADAM_EPSILON 1e-8

/* The arrays hold the model's reals, laid out as the parameter block and aligned to a block of them.
 * Only touched lanes change, and their gradient is left at zero. No two touches share a lane. */
struct lrnn_update {
    lrnn_optimizer optimizer;
    void *weights, *gradient;
    void *mean, *variance; /* Adam's moments of the gradient */
    const lrnn_touch *touches;
    uint32_t touch_count;

    /* A batch in shards: the touched blocks of these are first added to `gradient`, in order, and cleared. */
    void *const *shards;
    uint32_t shard_count;

    /* SGD subtracts rate * gradient. Adam subtracts rate * mean / (sqrt(variance) + epsilon), so the caller folds
     * both corrections for bias into these two. */
    double rate, epsilon;
};

#endif
