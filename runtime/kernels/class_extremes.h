/* The maximum or minimum, element by element, over rows that each sum `arity` values. Part of class.h.
 *
 * A neuron's value is followed by an integer for each element: where its winning row starts among the neuron's rows.
 * The first of equal rows wins, and a NaN in any row gives NaN, so that it reaches the output. */

#ifndef LRNN_EXTREMES_ONCE
#define LRNN_EXTREMES_ONCE

enum { LRNN_EXTREME_VECTORS = 4 };

LRNN_INLINE void lrnn_extreme_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size, uint32_t arity) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const size_t stride = lrnn_stride(size);
    const uint32_t *words = f.operands;
    LRNN_ROLLED
    for (size_t i = 0; i < f.count; i++, words += 1 + *words * arity) {
        const lrnn_real *dy = f.dy + 2 * i * stride, *winners = f.y + (2 * i + 1) * stride;
        LRNN_ROLLED
        for (size_t e = 0; e < size; e++) {
            lrnn_integer winner;
            __builtin_memcpy(&winner, winners + e, sizeof winner);
            const uint32_t *row = words + 1 + winner;
            const lrnn_real adjoint = dy[e];
            lrnn_real *dx = f.adjoints + e;
            for (size_t k = 0; k < arity; k++)
                dx[row[k]] += adjoint;
        }
    }
}

#endif

/* Finds `vectors` vectors of a result and of its winners. */
LRNN_INLINE void LRNN_OF_CLASS(lrnn_extreme_part)(lrnn_real *y, lrnn_real *winners, const lrnn_real *values,
                                                  const uint32_t *words, uint32_t arity, bool least, uint32_t vectors) {
    const uint32_t *rows = words + 1, end = *words * arity;
    LRNN_VECTOR best[LRNN_EXTREME_VECTORS],
        squares[LRNN_EXTREME_VECTORS]; /* a sum of squares is NaN only if a term is */
    LRNN_INTEGERS winner[LRNN_EXTREME_VECTORS];
    LRNN_UNROLLED
    for (uint32_t v = 0; v < vectors; v++) {
        best[v] = LRNN_OF_CLASS(lrnn_splat)(least ? LRNN_LIBM(inf)() : -LRNN_LIBM(inf)());
        squares[v] = (LRNN_VECTOR){0};
        winner[v] = (LRNN_INTEGERS){0};
    }
    LRNN_ROLLED
    for (size_t row = 0; row < end; row += arity) {
        const LRNN_INTEGERS here = (LRNN_INTEGERS){0} + (lrnn_integer)row;
        LRNN_UNROLLED
        for (uint32_t v = 0; v < vectors; v++) {
            LRNN_VECTOR x = LRNN_AT(values + rows[row], v);
            for (size_t k = 1; k < arity; k++)
                x += LRNN_AT(values + rows[row + k], v);
            const LRNN_INTEGERS wins = least ? x < best[v] : x > best[v];
            squares[v] += x * x;
            best[v] = least ? LRNN_OF_CLASS(lrnn_smaller)(x, best[v]) : LRNN_OF_CLASS(lrnn_larger)(x, best[v]);
            winner[v] = LRNN_OF_CLASS(lrnn_select_integers)(wins, here, winner[v]);
        }
    }
    LRNN_UNROLLED
    for (uint32_t v = 0; v < vectors; v++) {
        LRNN_AT(y, v) = LRNN_OF_CLASS(lrnn_select)(squares[v] >= 0, best[v], squares[v]);
        __builtin_memcpy(&LRNN_AT(winners, v), &winner[v], sizeof winner[v]);
    }
}

LRNN_INLINE void LRNN_OF_CLASS(lrnn_extreme_forward)(const lrnn_pass *pass, const lrnn_run *run, uint32_t size,
                                                     uint32_t arity, bool least) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const uint32_t rest = LRNN_OF_CLASS(lrnn_vectors)(size) % LRNN_EXTREME_VECTORS, *words = f.operands;
    const size_t stride = lrnn_stride(size), whole = stride - rest * LRNN_WIDTH;
    LRNN_ROLLED
    for (size_t i = 0; i < f.count; i++, words += 1 + *words * arity) {
        lrnn_real *y = f.y + 2 * i * stride, *winners = y + stride;
        LRNN_ROLLED
        for (size_t at = 0; at < whole; at += LRNN_EXTREME_VECTORS * LRNN_WIDTH) {
            LRNN_OF_CLASS(lrnn_extreme_part)
            (y + at, winners + at, f.values + at, words, arity, least, LRNN_EXTREME_VECTORS);
        }
        if (rest)
            LRNN_OF_CLASS(lrnn_extreme_part)(y + whole, winners + whole, f.values + whole, words, arity, least, rest);
    }
}

LRNN_INLINE void LRNN_OF_CLASS(lrnn_max_forward)(const lrnn_pass *pass, const lrnn_run *run, uint32_t size,
                                                 uint32_t arity) {
    LRNN_OF_CLASS(lrnn_extreme_forward)(pass, run, size, arity, false);
}

LRNN_INLINE void LRNN_OF_CLASS(lrnn_max_backward)(const lrnn_pass *pass, const lrnn_run *run, uint32_t size,
                                                  uint32_t arity) {
    lrnn_extreme_backward(pass, run, size, arity);
}

LRNN_INLINE void LRNN_OF_CLASS(lrnn_min_forward)(const lrnn_pass *pass, const lrnn_run *run, uint32_t size,
                                                 uint32_t arity) {
    LRNN_OF_CLASS(lrnn_extreme_forward)(pass, run, size, arity, true);
}

LRNN_INLINE void LRNN_OF_CLASS(lrnn_min_backward)(const lrnn_pass *pass, const lrnn_run *run, uint32_t size,
                                                  uint32_t arity) {
    lrnn_extreme_backward(pass, run, size, arity);
}
