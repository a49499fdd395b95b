/* Dropout (Srivastava et al., 2014). Which elements are dropped is a hash of the pass's seed and their place among the
 * values, so backward finds them again and no state is kept. With the seed 0, for predicting, nothing is dropped. */
#ifndef LRNN_DROPOUT_H
#define LRNN_DROPOUT_H

#include "kernels/target.h"

typedef struct {
    uint32_t low, high, threshold;
    lrnn_real scale; /* of what is kept, so that the expected value does not change */
} lrnn_dropping;

LRNN_INLINE lrnn_dropping lrnn_dropping_of(const lrnn_pass *pass, double rate) {
    const double in_force = pass->dropout_seed ? rate : 0;
    const uint64_t seed = (pass->dropout_seed ^ pass->dropout_seed >> 29) * 0xbf58476d1ce4e5b9u;
    return (lrnn_dropping){(uint32_t)seed, (uint32_t)(seed >> 32), (uint32_t)(in_force * 4294967296.0),
                           (lrnn_real)(1 / (1 - in_force))};
}

LRNN_INLINE lrnn_real lrnn_survival(lrnn_dropping d, uint32_t place) {
    uint32_t hash = (place + d.low) * 0x9e3779b1u;
    hash = (hash ^ hash >> 16 ^ d.high) * 0x85ebca6bu;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35u;
    return (hash ^ hash >> 16) >= d.threshold ? d.scale : 0;
}

LRNN_INLINE void lrnn_dropout_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size, double rate) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const lrnn_dropping d = lrnn_dropping_of(pass, rate);
    const uint32_t stride = lrnn_stride(size), first = run->first;
    for (uint32_t i = 0; i < f.count; i++) {
        lrnn_real *restrict y = f.y + (size_t)i * stride;
        const lrnn_real *restrict x = f.values + f.operands[i];
        for (uint32_t j = 0; j < stride; j++)
            y[j] = x[j] * lrnn_survival(d, first + i * stride + j);
    }
}

LRNN_INLINE void lrnn_dropout_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size, double rate) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const lrnn_dropping d = lrnn_dropping_of(pass, rate);
    const uint32_t stride = lrnn_stride(size), first = run->first;
    for (uint32_t i = 0; i < f.count; i++) {
        const lrnn_real *restrict dy = f.dy + (size_t)i * stride;
        lrnn_real *restrict dx = f.adjoints + f.operands[i];
        for (uint32_t j = 0; j < stride; j++)
            dx[j] += dy[j] * lrnn_survival(d, first + i * stride + j);
    }
}

#endif
