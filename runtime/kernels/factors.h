/* Products of any number of values, element by element; and one element of a vector.
 *
 * The slope by one factor is the product of the others. Dividing the whole product by that factor fails where it is 0,
 * so zeros are counted apart, and the rest is multiplied in doubles. */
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
            for (uint32_t k = 1; k <= *words; k++) {
                const double x = f.values[words[k] + e];
                y = is_noisyor ? y + (1 - y) * x : y * x; /* the first keeps the digits of small chances */
            }
            f.y[i * lrnn_stride(size) + e] = (lrnn_real)y;
        }
}

LRNN_INLINE void lrnn_factors_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size, bool is_noisyor) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const uint32_t *words = f.operands;
    for (size_t i = 0; i < f.count; i++, words += 1 + *words)
        for (size_t e = 0; e < size; e++) {
            double rest = f.dy[i * lrnn_stride(size) + e];
            uint32_t zeros = 0;
            for (uint32_t k = 1; k <= *words; k++) {
                const double x = f.values[words[k] + e], factor = is_noisyor ? 1 - x : x;
                zeros += factor == 0;
                rest *= factor == 0 ? 1 : factor;
            }
            for (uint32_t k = 1; k <= *words && zeros < 2; k++) {
                const double x = f.values[words[k] + e], factor = is_noisyor ? 1 - x : x;
                f.adjoints[words[k] + e] += (lrnn_real)(factor == 0 ? rest : zeros ? 0 : rest / factor);
            }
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
