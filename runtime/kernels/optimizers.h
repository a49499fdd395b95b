/* SGD and lazy Adam, over the touched weights only. */
#ifndef LRNN_OPTIMIZERS_H
#define LRNN_OPTIMIZERS_H

#include "kernels/formulas.h"
#include "kernels/schedule.h"

/* Updates the lanes in `mask` of vector number `index`. */
LRNN_INLINE void lrnn_update_vector(const lrnn_update *step, size_t index, lrnn_mask mask) {
    lrnn_vector *weight = (lrnn_vector *)step->weights + index, *gradient = (lrnn_vector *)step->gradient + index;
    const lrnn_vector g = *gradient, w = *weight;
    lrnn_vector direction = g;
    if (step->optimizer == LRNN_ADAM) {
        lrnn_vector *mean = (lrnn_vector *)step->mean + index, *variance = (lrnn_vector *)step->variance + index;
        lrnn_vector m = *mean, v = *variance;
        direction = lrnn_adam_direction(&m, &v, g, (lrnn_real)step->epsilon);
        *mean = lrnn_select_16(mask, m, *mean);
        *variance = lrnn_select_16(mask, v, *variance);
    }
    *weight = lrnn_select_16(mask, w - (lrnn_real)step->rate * direction, w);
    *gradient = lrnn_select_16(mask, lrnn_splat_16(0), g);
}

LRNN_INLINE void lrnn_collect_shards(const lrnn_update *step, size_t first, size_t end) {
    for (uint32_t s = 0; s < step->shard_count; s++) {
        lrnn_vector *gradient = step->gradient, *shard = step->shards[s];
        LRNN_ROLLED
        for (size_t index = first; index < end; index++) {
            gradient[index] += shard[index];
            shard[index] = lrnn_splat_16(0);
        }
    }
}

LRNN_SHARED void lrnn_update_weights(const lrnn_update *update) {
    enum { VECTORS = LRNN_BLOCK / LRNN_LANES };
    const lrnn_update step = *update;
    const lrnn_mask none = {0}, bits = (none + 1) << lrnn_lane_numbers_16();
    for (uint32_t t = 0; t < step.touch_count; t++) {
        const lrnn_touch touch = step.touches[t];
        const size_t first = (size_t)touch.block * VECTORS, end = first + (size_t)touch.count * VECTORS;
        lrnn_collect_shards(&step, first, end);
        if ((touch.lanes & LRNN_ALL_LANES) == LRNN_ALL_LANES) {
            LRNN_ROLLED
            for (size_t index = first; index < end; index++)
                lrnn_update_vector(&step, index, ~none);
            continue;
        }
        uint32_t lanes = touch.lanes;
        LRNN_ROLLED
        for (size_t index = first; lanes; index++, lanes >>= LRNN_LANES) {
            lrnn_update_vector(&step, index, (bits & (lrnn_integer)lanes) != 0);
        }
    }
}

#endif
