/* Functions of whole values, in which an element of the result depends on many of the operands'.
 *
 * A transformation may overwrite the result, so backward works from the operands. */
#ifndef LRNN_WHOLE_H
#define LRNN_WHOLE_H

#include "kernels/arrange.h"

/* The offset of the winner among a neuron's operands. */
LRNN_SHARED uint32_t lrnn_chosen(const lrnn_real *values, const uint32_t *words, uint32_t size, bool least,
                                 bool lexicographic) {
    uint32_t winner = words[1];
    lrnn_real best = lrnn_sum_elements(values + winner, size);
    for (uint32_t k = 2; k <= words[0]; k++)
        if (lrnn_beats(&best, values + words[k], values + winner, size, least, lexicographic))
            winner = words[k];
    return winner;
}

/* y is the operand with the largest, or least, sum of elements. */
LRNN_INLINE void lrnn_choose_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size, bool least,
                                     bool lexicographic) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const uint32_t stride = lrnn_stride(size), *words = f.operands;
    for (size_t i = 0; i < f.count; i++, words += 1 + *words) {
        const uint32_t x = lrnn_chosen(f.values, words, size, least, lexicographic);
        __builtin_memcpy(f.y + i * stride, f.values + x, stride * sizeof *f.y);
    }
}

/* No function follows a choice in its stage, so the winner is the first operand that equals the result. */
LRNN_INLINE void lrnn_choose_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size, bool least,
                                      bool lexicographic) {
    (void)least, (void)lexicographic;
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const uint32_t stride = lrnn_stride(size), *words = f.operands;
    for (size_t i = 0; i < f.count; i++, words += 1 + *words) {
        const uint32_t *x = words + 1;
        while (x < words + *words && __builtin_memcmp(f.values + *x, f.y + i * stride, size * sizeof *f.y) != 0)
            x++;
        lrnn_add_reals(f.adjoints + *x, f.dy + i * stride, stride);
    }
}

LRNN_SHARED void lrnn_matrices_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t rows, uint32_t inner,
                                       uint32_t cols) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    lrnn_clear_run(&f, rows * cols);
    for (size_t i = 0; i < f.count; i++) {
        const lrnn_real *a = f.values + f.operands[2 * i], *b = f.values + f.operands[2 * i + 1];
        lrnn_real *y = f.y + i * lrnn_stride(rows * cols);
        for (size_t r = 0; r < rows; r++)
            for (size_t k = 0; k < inner; k++)
                for (size_t c = 0; c < cols; c++)
                    y[r * cols + c] += a[r * inner + k] * b[k * cols + c];
    }
}

LRNN_SHARED void lrnn_matrices_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t rows, uint32_t inner,
                                        uint32_t cols) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    for (size_t i = 0; i < f.count; i++) {
        const size_t a = f.operands[2 * i], b = f.operands[2 * i + 1];
        const lrnn_real *dy = f.dy + i * lrnn_stride(rows * cols);
        for (size_t r = 0; r < rows; r++)
            for (size_t k = 0; k < inner; k++) {
                const lrnn_real left = f.values[a + r * inner + k];
                lrnn_real adjoint = 0;
                for (size_t c = 0; c < cols; c++) {
                    adjoint += dy[r * cols + c] * f.values[b + k * cols + c];
                    f.adjoints[b + k * cols + c] += left * dy[r * cols + c];
                }
                f.adjoints[a + r * inner + k] += adjoint;
            }
    }
}

/* y = a b, for matrices of rows by inner and of inner by cols. */
LRNN_INLINE void lrnn_matmul_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t rows, uint32_t inner,
                                     uint32_t cols) {
    if (rows * cols > 1) {
        lrnn_matrices_forward(pass, run, rows, inner, cols);
        return;
    }
    const lrnn_frame f = lrnn_frame_of(pass, run);
    LRNN_ROLLED
    for (size_t i = 0; i < f.count; i++) {
        const lrnn_real *a = f.values + f.operands[2 * i], *b = f.values + f.operands[2 * i + 1];
        f.y[i] = LRNN_FOR_SIZE(inner, lrnn_inner, a, b, inner);
    }
}

LRNN_INLINE void lrnn_matmul_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t rows, uint32_t inner,
                                      uint32_t cols) {
    if (rows * cols > 1) {
        lrnn_matrices_backward(pass, run, rows, inner, cols);
        return;
    }
    const lrnn_frame f = lrnn_frame_of(pass, run);
    LRNN_ROLLED
    for (size_t k = 0; k < 2 * (size_t)f.count; k++) {
        const uint32_t own = f.operands[k], other = f.operands[k ^ 1];
        LRNN_FOR_SIZE(inner, lrnn_add_scaled, f.adjoints + own, f.dy[k / 2], f.values + other, inner);
    }
}

LRNN_INLINE lrnn_angle lrnn_angle_between(const lrnn_real *a, const lrnn_real *b, uint32_t size) {
    return lrnn_angle_of(LRNN_FOR_SIZE(size, lrnn_inner, a, a, size), LRNN_FOR_SIZE(size, lrnn_inner, b, b, size),
                         LRNN_FOR_SIZE(size, lrnn_inner, a, b, size));
}

/* The scalar y is the cosine of the angle between two vectors. */
LRNN_INLINE void lrnn_cossim_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    LRNN_ROLLED
    for (size_t i = 0; i < f.count; i++) {
        f.y[i] = lrnn_angle_between(f.values + f.operands[2 * i], f.values + f.operands[2 * i + 1], size).cosine;
    }
}

LRNN_INLINE void lrnn_cossim_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    LRNN_ROLLED
    for (size_t i = 0; i < f.count; i++) {
        const uint32_t *x = f.operands + 2 * i;
        const lrnn_angle angle = lrnn_angle_between(f.values + x[0], f.values + x[1], size);
        LRNN_ROLLED
        for (size_t own = 0; own < 2; own++) {
            const lrnn_turn turn = lrnn_cosine_adjoint(angle, own, f.dy[i]);
            LRNN_FOR_SIZE(size, lrnn_add_scaled, f.adjoints + x[own], turn.toward, f.values + x[1 - own], size);
            LRNN_FOR_SIZE(size, lrnn_add_scaled, f.adjoints + x[own], turn.along, f.values + x[own], size);
        }
    }
}

LRNN_SHARED void lrnn_norm_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    lrnn_clear_run(&f, size);
    for (size_t i = 0; i < f.count; i++)
        lrnn_norm_value(f.y + i * lrnn_stride(size), f.values + f.operands[i], size);
}

LRNN_SHARED void lrnn_norm_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    for (size_t i = 0; i < f.count; i++)
        lrnn_add_norm_adjoint(f.adjoints + f.operands[i], f.values + f.operands[i], f.dy + i * lrnn_stride(size), size);
}

#endif
