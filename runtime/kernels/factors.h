/* Products of any number of values, element by element and in doubles; and one element of a vector. */
#ifndef LRNN_FACTORS_H
#define LRNN_FACTORS_H

#include "kernels/arrange.h"

/* y is the product of the operands, or 1 minus the product of their complements. */
LRNN_INLINE void lrnn_factors_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size, bool is_noisyor) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const uint32_t *words = f.operands;
    lrnn_clear_run(&f, size);
    for (size_t i = 0; i < f.count; i++, words += 1 + *words)
        for (size_t e = 0; e < size; e++) {
            double y = is_noisyor ? 0 : 1;
            for (uint32_t k = 1; k <= *words; k++)
                y = lrnn_with_factor(y, f.values[words[k] + e], is_noisyor);
            f.y[i * lrnn_stride(size) + e] = (lrnn_real)y;
        }
}

LRNN_INLINE void lrnn_factors_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size, bool is_noisyor) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const uint32_t *words = f.operands;
    for (size_t i = 0; i < f.count; i++, words += 1 + *words)
        for (size_t e = 0; e < size; e++) {
            lrnn_factors factors = {f.dy[i * lrnn_stride(size) + e], 0};
            for (uint32_t k = 1; k <= *words; k++)
                lrnn_count_factor(&factors, f.values[words[k] + e], is_noisyor);
            for (uint32_t k = 1; k <= *words; k++)
                f.adjoints[words[k] + e] += lrnn_factor_adjoint(factors, f.values[words[k] + e], is_noisyor);
        }
}

LRNN_INLINE void lrnn_product_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    lrnn_factors_forward(pass, run, size, false);
}

LRNN_INLINE void lrnn_product_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    lrnn_factors_backward(pass, run, size, false);
}

LRNN_INLINE void lrnn_noisyor_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    lrnn_factors_forward(pass, run, size, true);
}

LRNN_INLINE void lrnn_noisyor_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    lrnn_factors_backward(pass, run, size, true);
}

/* The offset of an element. The operands are its index, which is a constant, and the vector. */
LRNN_INLINE size_t lrnn_picked(const lrnn_frame *f, size_t neuron, uint32_t size) {
    const size_t index = (size_t)f->values[f->operands[2 * neuron]];
    return f->operands[2 * neuron + 1] + (index < size ? index : 0);
}

/* The scalar y is one element of a vector. */
LRNN_INLINE void lrnn_element_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    for (size_t i = 0; i < f.count; i++)
        f.y[i] = f.values[lrnn_picked(&f, i, size)];
}

LRNN_INLINE void lrnn_element_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    for (size_t i = 0; i < f.count; i++)
        f.adjoints[lrnn_picked(&f, i, size)] += f.dy[i];
}

#endif
