/* Dropout (Srivastava et al., 2014). Which elements are dropped is a hash of the pass's seed and the neuron's key,
 * which names its ground atom or grounding. So backward finds them again, no state is kept, and the layout of the
 * network plays no part. With the seed 0, for predicting, nothing is dropped. */
#ifndef LRNN_DROPOUT_H
#define LRNN_DROPOUT_H

#include "kernels/target.h"

typedef struct {
    uint32_t low, high, threshold;
    lrnn_real scale; /* of what is kept, so that the expected value does not change */
    bool has_keys;
} lrnn_dropping;

LRNN_INLINE lrnn_dropping lrnn_dropping_of(const lrnn_pass *pass, double rate) {
    const double in_force = pass->dropout_seed ? rate : 0;
    const uint64_t odd = pass->dropout_seed | 1, seed = (odd ^ odd >> 29) * 0xbf58476d1ce4e5b9u;
    return (lrnn_dropping){(uint32_t)seed, (uint32_t)(seed >> 32), (uint32_t)(in_force * 4294967296.0),
                           (lrnn_real)(1 / (1 - in_force)), pass->dropout_seed == odd};
}

LRNN_INLINE lrnn_real lrnn_survival(lrnn_dropping d, uint32_t element) {
    uint32_t hash = (element + d.low) * 0x9e3779b1u;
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
        const uint32_t *operands = f.operands + 2 * (size_t)i, key = d.has_keys ? operands[1] : first + i * stride;
        const lrnn_real *restrict x = f.values + operands[0];
        for (uint32_t j = 0; j < stride; j++)
            y[j] = x[j] * lrnn_survival(d, key + j);
    }
}

LRNN_INLINE void lrnn_dropout_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size, double rate) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const lrnn_dropping d = lrnn_dropping_of(pass, rate);
    const uint32_t stride = lrnn_stride(size), first = run->first;
    for (uint32_t i = 0; i < f.count; i++) {
        const lrnn_real *restrict dy = f.dy + (size_t)i * stride;
        const uint32_t *operands = f.operands + 2 * (size_t)i, key = d.has_keys ? operands[1] : first + i * stride;
        lrnn_real *restrict dx = f.adjoints + operands[0];
        for (uint32_t j = 0; j < stride; j++)
            dx[j] += dy[j] * lrnn_survival(d, key + j);
    }
}

#endif
