/* The maximum or minimum, element by element, over rows that each sum `arity` values. Part of class.h.
 *
 * A neuron's value is followed by an integer for each element: where its winning row starts among the neuron's rows.
 * The first of equal rows wins, and a NaN in any row gives NaN, so that it reaches the output. */

#ifndef LRNN_EXTREMES_ONCE
#define LRNN_EXTREMES_ONCE

enum { LRNN_EXTREME_VECTORS = 4 };

#if defined __AVX512F__ && !defined LRNN_DOUBLE
/* Neighbouring elements tend to share a winner, and masks let one addition serve all that do. Returns the elements
 * done. */
LRNN_INLINE size_t lrnn_serve_by_winner(lrnn_real *adjoints, const lrnn_real *dy, const lrnn_real *winners,
                                        const uint32_t *rows, uint32_t size, uint32_t arity) {
    typedef LRNN_VECTOR_OF(int32_t, LRNN_LANES) integers;
    typedef LRNN_VECTOR_OF(lrnn_real, LRNN_LANES) reals;
    if (lrnn_stride(size) < LRNN_LANES)
        return 0;
    LRNN_ROLLED
    for (size_t at = 0; at < size; at += LRNN_LANES) {
        integers winner, adjoint;
        __builtin_memcpy(&winner, winners + at, sizeof winner);
        __builtin_memcpy(&adjoint, dy + at, sizeof adjoint);
        for (unsigned left = size - at < LRNN_LANES ? (1u << (size - at)) - 1 : 0xffff; left;) {
            int32_t row;
            uint16_t won;
            __builtin_memcpy(&row, winners + at + __builtin_ctz(left), sizeof row);
            const integers this_row = (integers){0} + row;
            __asm__("vpcmpeqd %2, %1, %0" : "=k"(won) : "v"(winner), "v"(this_row));
            left &= ~(unsigned)won;
            for (size_t k = 0; k < arity; k++)
                *(reals *)(adjoints + at + rows[(size_t)row + k]) += (reals)(adjoint & (winner == this_row));
        }
    }
    return size;
}
#else
#define lrnn_serve_by_winner(...) 0
#endif

LRNN_INLINE void lrnn_extreme_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size, uint32_t arity) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const size_t stride = lrnn_stride(size);
    const uint32_t *words = f.operands;
    LRNN_ROLLED
    for (size_t i = 0; i < f.count; i++, words += 1 + *words * arity) {
        const lrnn_real *dy = f.dy + 2 * i * stride, *winners = f.y + (2 * i + 1) * stride;
        LRNN_ROLLED
        for (size_t e = lrnn_serve_by_winner(f.adjoints, dy, winners, words + 1, size, arity); e < size; e++) {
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
