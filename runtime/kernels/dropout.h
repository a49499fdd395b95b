/* The kernels of dropout, and of look-ups of data that passes through it. formulas.h draws the masks. */
#ifndef LRNN_DROPOUT_H
#define LRNN_DROPOUT_H

#include "kernels/arrange.h"

LRNN_INLINE void lrnn_dropout_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size, double rate) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const lrnn_dropping d = lrnn_dropping_of(pass->dropout_seed, rate);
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
    const lrnn_dropping d = lrnn_dropping_of(pass->dropout_seed, rate);
    const uint32_t stride = lrnn_stride(size), first = run->first;
    for (uint32_t i = 0; i < f.count; i++) {
        const lrnn_real *restrict dy = f.dy + (size_t)i * stride;
        const uint32_t *operands = f.operands + 2 * (size_t)i, key = d.has_keys ? operands[1] : first + i * stride;
        lrnn_real *restrict dx = f.adjoints + operands[0];
        for (uint32_t j = 0; j < stride; j++)
            dx[j] += dy[j] * lrnn_survival(d, key + j);
    }
}

/* Goes through the elements of one neuron of a look-up, and adds to `to` each survivor's part: going forward its column
 * of the weight to the value, and going backward the adjoint to its column of the gradient. Returns the next neuron. */
LRNN_INLINE const uint32_t *lrnn_add_survivors(lrnn_real *to, const lrnn_real *from, const lrnn_pass *pass,
                                               const uint32_t *words, uint32_t rows, bool is_backward) {
    lrnn_dropping d = lrnn_dropping_of(pass->dropout_seed, 0);
    uint32_t key = 0;
    const uint32_t *const end = words + 1 + (size_t)*words * LRNN_TERM_WORDS;
    for (words++; words < end; words += LRNN_TERM_WORDS) {
        if (*words == LRNN_MASK) {
            d = lrnn_dropping_of(pass->dropout_seed, pass->stages[(uint32_t)lrnn_coefficient(words + 1)].dropout);
            words += LRNN_TERM_WORDS;
            key = *words;
            continue;
        }
        const lrnn_real c = lrnn_coefficient(words + 1) * lrnn_survival(d, key + *words);
        const size_t column = (size_t)*words * lrnn_stride(rows);
        LRNN_FOR_SIZE(rows, lrnn_add_scaled, is_backward ? to + column : to, c, is_backward ? from : from + column,
                      rows);
    }
    return end;
}

/* y = W x, for a constant x that is mostly zeros and may pass through dropout. A template with dropout has these two in
 * the place of the plain look-up. */
LRNN_INLINE void lrnn_masked_lookup_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t rows) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const uint32_t *words = f.operands;
    lrnn_clear_run(&f, rows);
    for (size_t i = 0; i < f.count; i++)
        words = lrnn_add_survivors(f.y + i * lrnn_stride(rows), lrnn_stage_weight(pass, run), pass, words, rows, false);
}

LRNN_INLINE void lrnn_masked_lookup_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t rows) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const uint32_t *words = f.operands;
    for (size_t i = 0; i < f.count; i++)
        words =
            lrnn_add_survivors(lrnn_stage_gradient(pass, run), f.dy + i * lrnn_stride(rows), pass, words, rows, true);
}

#endif
