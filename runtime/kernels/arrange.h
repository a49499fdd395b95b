/* Kernels that move elements and compute nothing: constants, rearrangements, and weights taken as values. */
#ifndef LRNN_ARRANGE_H
#define LRNN_ARRANGE_H

#include "kernels/formulas.h"

LRNN_INLINE void lrnn_clear_run(const lrnn_frame *f, uint32_t size) {
    __builtin_memset(f->y, 0, (size_t)f->count * lrnn_stride(size) * sizeof *f->y);
}

/* y is a constant, given by all its elements or by those other than zero. */
LRNN_SHARED void lrnn_data_forward(const lrnn_pass *pass, const lrnn_run *run) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const uint32_t size = pass->stages[run->stage].size, *words = f.operands;
    lrnn_clear_run(&f, size);
    for (size_t i = 0; i < f.count; i++) {
        lrnn_real *y = f.y + i * lrnn_stride(size);
        uint32_t n = *words++;
        if (n >= LRNN_BORROWED) {
            const void *elements = words;
            if (n == LRNN_BORROWED)
                __builtin_memcpy(&elements, words, sizeof elements);
            __builtin_memcpy(y, elements, size * sizeof *y);
            words += n == LRNN_BORROWED ? 2 : size * LRNN_REAL_WORDS;
            continue;
        }
        LRNN_ROLLED
        for (; n; n--, words += LRNN_TERM_WORDS)
            y[words[0]] = lrnn_coefficient(words + 1);
    }
}

/* The scalar y is the sum of the coefficients of its terms. */
LRNN_SHARED void lrnn_count_forward(const lrnn_pass *pass, const lrnn_run *run) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const uint32_t *words = f.operands;
    for (size_t i = 0; i < f.count; i++) {
        double count = 0;
        LRNN_ROLLED
        for (uint32_t n = *words++; n; n--, words += LRNN_TERM_WORDS)
            count += lrnn_coefficient(words + 1);
        f.y[i] = (lrnn_real)count;
    }
}

/* A vector of a map, in which LRNN_NONE becomes -1. */
LRNN_INLINE lrnn_mask lrnn_map_lanes(const uint32_t *map) {
    typedef LRNN_VECTOR_OF(int32_t, LRNN_LANES) indexes;
    return __builtin_convertvector(*(const indexes *)map, lrnn_mask);
}

/* Lanes are counted modulo their number. */
LRNN_INLINE lrnn_vector lrnn_permute(lrnn_vector x, lrnn_mask lanes) {
#if defined __clang__ && defined __AVX2__ && !defined LRNN_DOUBLE
    __asm__("vpermps %2, %1, %0" : "=v"(x) : "v"(lanes), "v"(x));
    return x;
#elif defined __clang__
    lrnn_vector y = x;
    lanes &= LRNN_LANES - 1;
    for (int lane = 0; lane < LRNN_LANES; lane++)
        y[lane] = x[lanes[lane]];
    return y;
#else
    return __builtin_shuffle(x, lanes);
#endif
}

/* y[e] = x[map[e]], or 0 where that is LRNN_NONE, as it is up to the stride. This spreads the atoms of a small family
 * of rules over the lanes of a large one. */
LRNN_INLINE void lrnn_remap_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size, uint32_t source_size,
                                    const uint32_t *map) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const size_t stride = lrnn_stride(size);
    LRNN_ROLLED
    for (size_t i = 0; i < f.count; i++) {
        lrnn_real *y = f.y + i * stride;
        const uint32_t x = f.operands[i], lane = x % LRNN_LANES;
        if (source_size < LRNN_LANES && lrnn_stride(source_size) <= LRNN_LANES && stride >= LRNN_LANES) {
            /* The last lane of the source is zero, and that is where LRNN_NONE points. */
            const lrnn_vector around = *(const lrnn_vector *)(f.values + (x - lane));
            const lrnn_vector source =
                lrnn_trim_16(lrnn_permute(around, lrnn_lane_numbers_16() + (lrnn_integer)lane), 0, source_size);
            LRNN_UNROLLED
            for (size_t at = 0; at < stride; at += LRNN_LANES)
                *(lrnn_vector *)(y + at) = lrnn_permute(source, lrnn_map_lanes(map + at));
        } else {
            for (size_t e = 0; e < stride; e++)
                y[e] = map[e] == LRNN_NONE ? 0 : f.values[x + map[e]];
        }
    }
}

/* Up to this many elements of a source each get a vector in which to sum their adjoint. */
enum { LRNN_FEW_SOURCES = 8 };

LRNN_INLINE void lrnn_sum_by_source(lrnn_real *dx, const lrnn_real *dy, uint32_t size, uint32_t source_size,
                                    const uint32_t *map) {
    lrnn_vector sums[LRNN_FEW_SOURCES];
    LRNN_UNROLLED
    for (uint32_t s = 0; s < source_size; s++)
        sums[s] = lrnn_splat_16(0);
    LRNN_UNROLLED
    for (size_t at = 0; at < size; at += LRNN_LANES) {
        const lrnn_mask lanes = lrnn_map_lanes(map + at);
        const lrnn_vector adjoint = *(const lrnn_vector *)(dy + at);
        LRNN_UNROLLED
        for (uint32_t s = 0; s < source_size; s++) {
            sums[s] += lrnn_select_16(lanes == (lrnn_integer)s, adjoint, lrnn_splat_16(0));
        }
    }
    LRNN_UNROLLED
    for (uint32_t s = 0; s < source_size; s++)
        dx[s] += lrnn_total_16(sums[s]);
}

LRNN_INLINE void lrnn_remap_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size, uint32_t source_size,
                                     const uint32_t *map) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    LRNN_ROLLED
    for (size_t i = 0; i < f.count; i++) {
        const lrnn_real *dy = f.dy + i * lrnn_stride(size);
        lrnn_real *dx = f.adjoints + f.operands[i];
        if (source_size <= LRNN_FEW_SOURCES && size > LRNN_BLOCK) {
            lrnn_sum_by_source(dx, dy, size, source_size, map);
        } else {
            for (size_t e = 0; e < size; e++)
                if (map[e] != LRNN_NONE)
                    dx[map[e]] += dy[e];
        }
    }
}

/* y is x from element `at` on, and zero elsewhere. */
LRNN_INLINE void lrnn_place_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size, uint32_t source_size,
                                    uint32_t at) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    lrnn_clear_run(&f, size);
    LRNN_ROLLED
    for (size_t i = 0; i < f.count; i++) {
        __builtin_memcpy(f.y + i * lrnn_stride(size) + at, f.values + f.operands[i], source_size * sizeof *f.y);
    }
}

LRNN_INLINE void lrnn_add_reals(lrnn_real *restrict to, const lrnn_real *restrict from, size_t count) {
    for (size_t e = 0; e < count; e++)
        to[e] += from[e];
}

LRNN_INLINE void lrnn_place_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size, uint32_t source_size,
                                     uint32_t at) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    LRNN_ROLLED
    for (size_t i = 0; i < f.count; i++) {
        lrnn_add_reals(f.adjoints + f.operands[i], f.dy + i * lrnn_stride(size) + at, source_size);
    }
}

/* The w of a neuron's only term. */
LRNN_INLINE uint32_t lrnn_loaded_weight(const lrnn_frame *f, size_t neuron) {
    return f->operands[neuron * (1 + LRNN_TERM_WORDS) + 1];
}

/* y is a matrix weight, row-major. */
LRNN_SHARED void lrnn_load_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t rows, uint32_t cols) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const lrnn_shape shape = {rows, cols};
    lrnn_clear_run(&f, rows * cols);
    for (size_t i = 0; i < f.count; i++) {
        const lrnn_real *w = f.weights + lrnn_loaded_weight(&f, i);
        for (uint32_t e = 0; e < rows * cols; e++)
            f.y[i * lrnn_stride(rows * cols) + e] = w[lrnn_weight_slot(shape, e)];
    }
}

LRNN_SHARED void lrnn_load_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t rows, uint32_t cols) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const lrnn_shape shape = {rows, cols};
    for (size_t i = 0; i < f.count; i++) {
        lrnn_real *dw = f.gradient + lrnn_loaded_weight(&f, i);
        for (uint32_t e = 0; e < rows * cols; e++)
            dw[lrnn_weight_slot(shape, e)] += f.dy[i * lrnn_stride(rows * cols) + e];
    }
}

#endif
