/* Elementary functions on the machine's widest vector. Each passes a NaN on, and is right at infinity.
 * Names that end in _16 are those of class_vector.h for the widest class, where a macro adds that suffix. */
#ifndef LRNN_VECTOR_MATH_H
#define LRNN_VECTOR_MATH_H

typedef lrnn_vector_16 lrnn_vector;
typedef lrnn_integers_16 lrnn_mask;

#define LRNN_BY_LIBM(name, x)                                                                                          \
    for (int lane = 0; lane < LRNN_LANES; lane++)                                                                      \
    (x)[lane] = LRNN_LIBM(name)((x)[lane])

LRNN_INLINE lrnn_vector lrnn_at_least(lrnn_vector x, lrnn_real least) {
    return lrnn_larger_16(lrnn_splat_16(least), x);
}

LRNN_INLINE lrnn_vector lrnn_at_most(lrnn_vector x, lrnn_real most) {
    return lrnn_smaller_16(lrnn_splat_16(most), x);
}

LRNN_INLINE lrnn_vector lrnn_vector_abs(lrnn_vector x) {
    return lrnn_larger_16(-x, x);
}

LRNN_INLINE lrnn_vector lrnn_vector_sqrt(lrnn_vector x) {
#if defined __AVX__
    __asm__(LRNN_X86("sqrt") " %1, %0" : "=v"(x) : "v"(x));
#elif defined __SSE2__ && !defined LRNN_DOUBLE
    x = __builtin_ia32_sqrtps(x);
#elif defined __aarch64__ && !defined LRNN_DOUBLE
    __asm__("fsqrt %0.4s, %1.4s" : "=w"(x) : "w"(x));
#else
    LRNN_BY_LIBM(sqrt, x);
#endif
    return x;
}

/* The square root of one of Adam's variances, to well within its epsilon. */
LRNN_INLINE lrnn_vector lrnn_deviation(lrnn_vector variance) {
#if defined __AVX512F__ && !defined LRNN_DOUBLE
    /* The divider would be the bottleneck if it took the root too. One Newton step doubles the estimate's 14 bits. */
    const lrnn_vector x = lrnn_at_most(variance + 1e-36f, 1e38f);
    lrnn_vector inverse;
    __asm__("vrsqrt14ps %1, %0" : "=v"(inverse) : "v"(x));
    const lrnn_vector root = x * inverse;
    return root + 0.5f * inverse * (x - root * root);
#else
    return lrnn_vector_sqrt(variance);
#endif
}

LRNN_INLINE lrnn_vector lrnn_vector_log(lrnn_vector x) {
    LRNN_BY_LIBM(log, x);
    return x;
}

#ifdef LRNN_DOUBLE

LRNN_INLINE lrnn_vector lrnn_vector_exp(lrnn_vector x) {
    LRNN_BY_LIBM(exp, x);
    return x;
}

LRNN_INLINE lrnn_vector lrnn_vector_tanh(lrnn_vector x) {
    LRNN_BY_LIBM(tanh, x);
    return x;
}

#else

/* Splits x into n ln 2 + r, with r within ln 2 / 2 of zero. Returns e^r - 1, and sets `half_power` to 2^(n - 1),
 * which unlike 2^n is finite wherever e^x is. x must lie between -87.5 and 89. */
LRNN_INLINE lrnn_vector lrnn_split_exponential(lrnn_vector *half_power, lrnn_vector x) {
    typedef LRNN_VECTOR_OF(uint32_t, LRNN_LANES) bits;
    /* Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits, here with the bias of an exponent. */
    const float rounder = 0x1.8p23f + 126;
    const lrnn_vector shifted = x * 1.44269504f + rounder, n = shifted - rounder;
    *half_power = (lrnn_vector)((bits)shifted << 23);
    /* ln 2 in two parts, the first short enough for an exact product; then Taylor's series, economised. */
    const lrnn_vector r = x - n * 0x1.62ep-1f - n * 3.19461849e-5f, square = r * r;
    const lrnn_vector high = 0.04166647f + r * 0.00836313f + square * 0.00139336f;
    return r + square * (0.5f + r * 0.16666577f + square * high);
}

LRNN_INLINE lrnn_vector lrnn_vector_exp(lrnn_vector x) {
    lrnn_vector half_power;
    const lrnn_vector rest = lrnn_split_exponential(&half_power, lrnn_at_most(lrnn_at_least(x, -87.5f), 89));
    return (2 * rest + 2) * half_power;
}

/* tanh x = h / (h + 1) for h = (e^2x - 1) / 2, which is found without cancellation near zero. */
LRNN_INLINE lrnn_vector lrnn_vector_tanh(lrnn_vector x) {
    lrnn_vector half_power;
    const lrnn_vector rest = lrnn_split_exponential(&half_power, lrnn_at_most(lrnn_at_least(x + x, -20), 20));
    const lrnn_vector h = rest * half_power + (half_power - 0.5f);
    return h / (h + 1);
}

#endif

#endif
