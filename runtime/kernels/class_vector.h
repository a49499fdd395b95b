/* The vector of one class, and the steps on it that C has no operator for. Part of class.h. */

#if LRNN_CLASS == 1

typedef lrnn_real LRNN_VECTOR;
typedef lrnn_integer LRNN_INTEGERS;

LRNN_INLINE LRNN_INTEGERS LRNN_OF_CLASS(lrnn_select_integers)(LRNN_INTEGERS mask, LRNN_INTEGERS yes, LRNN_INTEGERS no) {
    return mask ? yes : no;
}

LRNN_INLINE LRNN_VECTOR LRNN_OF_CLASS(lrnn_select)(LRNN_INTEGERS mask, LRNN_VECTOR yes, LRNN_VECTOR no) {
    return mask ? yes : no;
}

LRNN_INLINE LRNN_INTEGERS LRNN_OF_CLASS(lrnn_lane_numbers)(void) {
    return 0;
}

LRNN_INLINE lrnn_real LRNN_OF_CLASS(lrnn_total)(LRNN_VECTOR x) {
    return x;
}

#else

typedef LRNN_VECTOR_OF(lrnn_real, LRNN_WIDTH) LRNN_VECTOR;
typedef LRNN_VECTOR_OF(lrnn_integer, LRNN_WIDTH) LRNN_INTEGERS;

/* `mask` is the result of comparing vectors. */
LRNN_INLINE LRNN_INTEGERS LRNN_OF_CLASS(lrnn_select_integers)(LRNN_INTEGERS mask, LRNN_INTEGERS yes, LRNN_INTEGERS no) {
    return (mask & yes) | (~mask & no);
}

LRNN_INLINE LRNN_VECTOR LRNN_OF_CLASS(lrnn_select)(LRNN_INTEGERS mask, LRNN_VECTOR yes, LRNN_VECTOR no) {
    return (LRNN_VECTOR)LRNN_OF_CLASS(lrnn_select_integers)(mask, (LRNN_INTEGERS)yes, (LRNN_INTEGERS)no);
}

LRNN_INLINE LRNN_INTEGERS LRNN_OF_CLASS(lrnn_lane_numbers)(void) {
    const union {
        lrnn_integer lanes[LRNN_BLOCK];
        LRNN_INTEGERS vector;
    } numbers = {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}};
    return numbers.vector;
}

/* The sum of the lanes. */
LRNN_INLINE lrnn_real LRNN_OF_CLASS(lrnn_total)(LRNN_VECTOR x) {
#if LRNN_WIDTH == 2
    return x[0] + x[1];
#elif LRNN_WIDTH == 4
    return (x[0] + x[2]) + (x[1] + x[3]);
#else
    const union {
        LRNN_VECTOR whole;
        LRNN_VECTOR_OF(lrnn_real, LRNN_WIDTH / 2) halves[2];
    } parts = {x};
#if LRNN_WIDTH == 8
    return lrnn_total_4(parts.halves[0] + parts.halves[1]);
#else
    return lrnn_total_8(parts.halves[0] + parts.halves[1]);
#endif
#endif
}

#endif

/* These two give `b` if either is NaN, as one x86 instruction does. */

LRNN_INLINE LRNN_VECTOR LRNN_OF_CLASS(lrnn_larger)(LRNN_VECTOR a, LRNN_VECTOR b) {
#if defined __AVX__ && LRNN_CLASS >= 8
    __asm__(LRNN_X86("max") " %2, %1, %0" : "=v"(b) : "v"(a), "v"(b));
    return b;
#else
    return LRNN_OF_CLASS(lrnn_select)(a > b, a, b);
#endif
}

LRNN_INLINE LRNN_VECTOR LRNN_OF_CLASS(lrnn_smaller)(LRNN_VECTOR a, LRNN_VECTOR b) {
#if defined __AVX__ && LRNN_CLASS >= 8
    __asm__(LRNN_X86("min") " %2, %1, %0" : "=v"(b) : "v"(a), "v"(b));
    return b;
#else
    return LRNN_OF_CLASS(lrnn_select)(a < b, a, b);
#endif
}

/* Subtracting zero, unlike adding it, changes no real, so it costs nothing. */
LRNN_INLINE LRNN_VECTOR LRNN_OF_CLASS(lrnn_splat)(lrnn_real x) {
    return x - (LRNN_VECTOR){0};
}

/* The vectors in a value of this size. */
LRNN_INLINE uint32_t LRNN_OF_CLASS(lrnn_vectors)(uint32_t size) {
    return (LRNN_CLASS < LRNN_BLOCK ? LRNN_CLASS : lrnn_whole_blocks(size)) / LRNN_WIDTH;
}

/* `x` as vector number `index` of a value, with its padding cleared. */
LRNN_INLINE LRNN_VECTOR LRNN_OF_CLASS(lrnn_trim)(LRNN_VECTOR x, uint32_t index, uint32_t size) {
    const lrnn_integer left = (lrnn_integer)size - (lrnn_integer)(index * LRNN_WIDTH);
    return LRNN_OF_CLASS(lrnn_select)(LRNN_OF_CLASS(lrnn_lane_numbers)() < left, x, (LRNN_VECTOR){0});
}

/* The inner product. It leaves out the padding, where an infinite factor may have turned a zero into NaN. */
LRNN_INLINE lrnn_real LRNN_OF_CLASS(lrnn_inner)(const lrnn_real *a, const lrnn_real *b, uint32_t size) {
    const uint32_t last = (size - 1) / LRNN_WIDTH;
    LRNN_VECTOR sum = LRNN_OF_CLASS(lrnn_trim)(LRNN_AT(a, last) * LRNN_AT(b, last), last, size);
    for (uint32_t v = 0; v < last; v++)
        sum += LRNN_AT(a, v) * LRNN_AT(b, v);
    return LRNN_OF_CLASS(lrnn_total)(sum);
}

/* to += factor * from, for values of this size. */
LRNN_INLINE void LRNN_OF_CLASS(lrnn_add_scaled)(lrnn_real *to, lrnn_real factor, const lrnn_real *from, uint32_t size) {
    for (uint32_t v = 0; v < LRNN_OF_CLASS(lrnn_vectors)(size); v++)
        LRNN_AT(to, v) += factor * LRNN_AT(from, v);
}
