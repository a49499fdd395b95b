/* The formulas of operations and their derivatives, each for one element or one neuron. The kernels of the CPU loop
 * over them, and those of a device give each to a thread: see portable.h.
 *
 * On the CPU an lrnn_vector is the machine's widest. On a device it is one real. */
#ifndef LRNN_FORMULAS_H
#define LRNN_FORMULAS_H

#include "kernels/portable.h"
#ifndef LRNN_ON_DEVICE
#include "kernels/vector_math.h"
#endif

/* ---- Functions of single elements. The adjoint of x is found from the result y and its adjoint dy ---- */

/* dy * slope, but zero where dy is, as for the loser of a maximum, even if the slope is infinite. */
LRNN_INLINE lrnn_vector lrnn_chain(lrnn_vector dy, lrnn_vector slope) {
    return lrnn_select_16(dy == 0, dy, dy * slope);
}

// clang-format off
/* A row of the table defines lrnn_NAME_value and lrnn_NAME_adjoint. */
#define LRNN_TRANSFORM(name, NAME, least, most, traits)
#define LRNN_ACTIVATION(name, NAME, least, most, traits, y_formula, dx_formula)                                        \
    LRNN_INLINE lrnn_vector lrnn_##name##_value(lrnn_vector x) {                                                       \
        return y_formula;                                                                                              \
    }                                                                                                                  \
    LRNN_INLINE lrnn_vector lrnn_##name##_adjoint(lrnn_vector y, lrnn_vector dy) {                                     \
        (void)y, (void)dy;                                                                                             \
        return dx_formula;                                                                                             \
    }
#include "kernels/transformations.h"
// clang-format on

LRNN_INLINE lrnn_vector lrnn_leakyrelu_value(lrnn_vector x, lrnn_real slope) {
    return lrnn_select_16(x > 0, x, slope * x);
}

/* The slope of the negative side is not negative, so y tells the side. */
LRNN_INLINE lrnn_vector lrnn_leakyrelu_adjoint(lrnn_vector y, lrnn_vector dy, lrnn_real slope) {
    return lrnn_select_16(y > 0, dy, slope * dy);
}

/* ---- Softmax and sparsemax, in place ---- */

LRNN_INLINE lrnn_real lrnn_sum_elements(LRNN_GLOBAL const lrnn_real *x, uint32_t size) {
    lrnn_real sum = 0;
    for (size_t e = 0; e < size; e++)
        sum += x[e];
    return sum;
}

/* Makes the largest element zero, which changes neither function. One NaN makes them all NaN. */
LRNN_INLINE void lrnn_subtract_largest(LRNN_GLOBAL lrnn_real *x, uint32_t size) {
    lrnn_real largest = x[0];
    for (size_t e = 1; e < size; e++)
        largest = x[e] > largest || LRNN_IS_NAN(x[e]) ? x[e] : largest;
    for (size_t e = 0; e < size; e++)
        x[e] -= largest;
}

/* A softmax is that, then exp of each element, and then this. */
LRNN_INLINE void lrnn_divide_by_sum(LRNN_GLOBAL lrnn_real *y, uint32_t size) {
    const lrnn_real total = lrnn_sum_elements(y, size);
    for (size_t e = 0; e < size; e++)
        y[e] /= total;
}

LRNN_INLINE void lrnn_softmax_adjoint(LRNN_GLOBAL lrnn_real *dy, LRNN_GLOBAL const lrnn_real *y, uint32_t size) {
    lrnn_real mean = 0;
    for (size_t e = 0; e < size; e++)
        mean += y[e] * dy[e];
    for (size_t e = 0; e < size; e++)
        dy[e] = y[e] * (dy[e] - mean);
}

/* The level above which the elements, of which the largest is zero, sum to 1. Each round drops those beneath the last
 * estimate, so there is nothing to sort (Michelot, 1986). */
LRNN_INLINE lrnn_real lrnn_sparsemax_level(LRNN_GLOBAL const lrnn_real *x, uint32_t size) {
    for (lrnn_real level = -1;;) {
        lrnn_real total = -1, above = 0;
        for (size_t e = 0; e < size; e++) {
            total += x[e] > level ? x[e] : 0;
            above += x[e] > level;
        }
        if (!(total / above > level))
            return level;
        level = total / above;
    }
}

LRNN_INLINE void lrnn_sparsemax_value(LRNN_GLOBAL lrnn_real *x, uint32_t size) {
    lrnn_subtract_largest(x, size);
    const lrnn_real level = lrnn_sparsemax_level(x, size);
    for (size_t e = 0; e < size; e++)
        x[e] = x[e] <= level ? 0 : x[e] - level;
}

LRNN_INLINE void lrnn_sparsemax_adjoint(LRNN_GLOBAL lrnn_real *dy, LRNN_GLOBAL const lrnn_real *y, uint32_t size) {
    lrnn_real total = 0, support = 0;
    for (size_t e = 0; e < size; e++) {
        total += y[e] > 0 ? dy[e] : 0;
        support += y[e] > 0;
    }
    for (size_t e = 0; e < size; e++)
        dy[e] = y[e] > 0 ? dy[e] - total / support : 0;
}

/* ---- Normalisation, to a mean of 0 and a variance of 1 ---- */

typedef struct {
    lrnn_real mean, scale; /* the scale is 1 over the deviation */
} lrnn_spread;

LRNN_INLINE lrnn_spread lrnn_spread_of(LRNN_GLOBAL const lrnn_real *x, uint32_t size) {
    /* Measured from the first element, equal elements have exactly their mean; the scale would magnify any error. */
    lrnn_real excess = 0, squares = 0;
    for (size_t e = 0; e < size; e++)
        excess += x[e] - x[0];
    const lrnn_real mean = x[0] + excess / (lrnn_real)size;
    for (size_t e = 0; e < size; e++)
        squares += (x[e] - mean) * (x[e] - mean);
    const lrnn_spread spread = {mean, 1 / LRNN_LIBM(sqrt)(squares / (lrnn_real)size + (lrnn_real)1e-10)};
    return spread;
}

LRNN_INLINE void lrnn_norm_value(LRNN_GLOBAL lrnn_real *y, LRNN_GLOBAL const lrnn_real *x, uint32_t size) {
    const lrnn_spread spread = lrnn_spread_of(x, size);
    for (size_t e = 0; e < size; e++)
        y[e] = (x[e] - spread.mean) * spread.scale;
}

LRNN_INLINE void lrnn_add_norm_adjoint(LRNN_GLOBAL lrnn_real *dx, LRNN_GLOBAL const lrnn_real *x,
                                       LRNN_GLOBAL const lrnn_real *dy, uint32_t size) {
    const lrnn_spread spread = lrnn_spread_of(x, size);
    const lrnn_real shift = lrnn_sum_elements(dy, size) / (lrnn_real)size;
    lrnn_real stretch = 0;
    for (size_t e = 0; e < size; e++)
        stretch += dy[e] * (x[e] - spread.mean);
    stretch *= spread.scale * spread.scale / (lrnn_real)size;
    for (size_t e = 0; e < size; e++)
        dx[e] += spread.scale * (dy[e] - shift - (x[e] - spread.mean) * stretch);
}

/* ---- The cosine of the angle between two vectors ---- */

typedef struct {
    lrnn_real cosine, lengths[2];
} lrnn_angle;

/* From their inner products. */
LRNN_INLINE lrnn_angle lrnn_angle_of(lrnn_real aa, lrnn_real bb, lrnn_real ab) {
    const lrnn_real a_length = LRNN_LIBM(sqrt)(aa), b_length = LRNN_LIBM(sqrt)(bb);
    const lrnn_angle angle = {ab / (a_length * b_length), {a_length, b_length}};
    return angle;
}

/* The adjoint of one vector is `toward` times the other, plus `along` times itself. */
typedef struct {
    lrnn_real toward, along;
} lrnn_turn;

LRNN_INLINE lrnn_turn lrnn_cosine_adjoint(lrnn_angle angle, size_t own, lrnn_real dy) {
    dy /= angle.lengths[own];
    const lrnn_turn turn = {dy / angle.lengths[1 - own], -dy * angle.cosine / angle.lengths[own]};
    return turn;
}

/* ---- The choice of the operand with the largest, or least, sum of elements ---- */

LRNN_INLINE bool lrnn_sorts_after(LRNN_GLOBAL const lrnn_real *a, LRNN_GLOBAL const lrnn_real *b, uint32_t size) {
    for (size_t e = 0; e < size; e++)
        if (a[e] != b[e])
            return a[e] > b[e];
    return false;
}

/* Whether x beats the winner so far, whose sum is `best` and then becomes x's. A tie goes to the first, or to the one
 * that sorts last. A NaN wins, so that it reaches the output. */
LRNN_INLINE bool lrnn_beats(lrnn_real *best, LRNN_GLOBAL const lrnn_real *x, LRNN_GLOBAL const lrnn_real *winner,
                            uint32_t size, bool least, bool lexicographic) {
    const lrnn_real sum = lrnn_sum_elements(x, size);
    const bool wins_tie = lexicographic && sum == *best && lrnn_sorts_after(x, winner, size);
    const bool wins = (least ? sum < *best : sum > *best) || wins_tie || LRNN_IS_NAN(sum);
    *best = wins ? sum : *best;
    return wins;
}

/* ---- A product, or a noisy-or: 1 minus the product of the complements ---- */

/* Takes in one more operand. It starts from 1, or for a noisy-or from 0, which keeps the digits of small chances. */
LRNN_INLINE double lrnn_with_factor(double y, double x, bool is_noisyor) {
    return is_noisyor ? y + (1 - y) * x : y * x;
}

/* The slope by one factor is the product of the others. Dividing the whole product by that factor fails where it is 0,
 * so zeros are counted apart. It starts from the result's adjoint and no zeros. */
typedef struct {
    double rest;
    uint32_t zeros;
} lrnn_factors;

LRNN_INLINE void lrnn_count_factor(lrnn_factors *factors, double x, bool is_noisyor) {
    const double factor = is_noisyor ? 1 - x : x;
    factors->zeros += factor == 0;
    factors->rest *= factor == 0 ? 1 : factor;
}

LRNN_INLINE lrnn_real lrnn_factor_adjoint(lrnn_factors factors, double x, bool is_noisyor) {
    const double factor = is_noisyor ? 1 - x : x;
    return (lrnn_real)(factors.zeros > (factor == 0) ? 0 : factor == 0 ? factors.rest : factors.rest / factor);
}

/* ---- Dropout (Srivastava et al., 2014) ---- */

/* Which elements are dropped is a hash of the pass's seed and the neuron's key, which names its ground atom or
 * grounding. So backward finds them again, no state is kept, and the layout of the network plays no part. With the seed
 * 0, for predicting, nothing is dropped. */
typedef struct {
    uint32_t low, high, threshold;
    lrnn_real scale; /* of what is kept, so that the expected value does not change */
    bool has_keys;
} lrnn_dropping;

LRNN_INLINE lrnn_dropping lrnn_dropping_of(uint64_t seed, double rate) {
    const double in_force = seed ? rate : 0;
    const uint64_t odd = seed | 1, mixed = (odd ^ odd >> 29) * 0xbf58476d1ce4e5b9u;
    const lrnn_dropping d = {(uint32_t)mixed, (uint32_t)(mixed >> 32), (uint32_t)(in_force * 4294967296.0),
                             (lrnn_real)(1 / (1 - in_force)), seed == odd};
    return d;
}

LRNN_INLINE lrnn_real lrnn_survival(lrnn_dropping d, uint32_t element) {
    uint32_t hash = (element + d.low) * 0x9e3779b1u;
    hash = (hash ^ hash >> 16 ^ d.high) * 0x85ebca6bu;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35u;
    return (hash ^ hash >> 16) >= d.threshold ? d.scale : 0;
}

/* ---- Operations on the planes of scores, but for functions ---- */

LRNN_INLINE lrnn_vector lrnn_combine_slots(uint32_t kind, lrnn_vector left, lrnn_vector right) {
    if (kind == LRNN_SCORE_GATE)
        return lrnn_select_16(right > 0, left, lrnn_splat_16(0));
    return kind == LRNN_SCORE_ADD ? left + right : left * right;
}

LRNN_INLINE lrnn_vector lrnn_adjoint_of_slot(uint32_t kind, bool is_right, lrnn_vector other, lrnn_vector dy) {
    if (kind == LRNN_SCORE_GATE)
        return is_right ? lrnn_splat_16(0) : lrnn_combine_slots(kind, dy, other);
    return kind == LRNN_SCORE_ADD ? dy : lrnn_chain(dy, other);
}

/* For the argument of a root, which rounding may have taken to zero or below. */
LRNN_INLINE lrnn_vector lrnn_clear_of_noise(lrnn_vector x, lrnn_vector noise) {
    return lrnn_select_16(lrnn_vector_abs(x) < noise, noise, x);
}

/* ---- Adam (Kingma and Ba, 2015) ---- */

/* Moves the moments on by the gradient g, and returns the direction of the step. */
LRNN_INLINE lrnn_vector lrnn_adam_direction(lrnn_vector *mean, lrnn_vector *variance, lrnn_vector g,
                                            lrnn_real epsilon) {
    *mean = (lrnn_real)LRNN_ADAM_BETA1 * *mean + (lrnn_real)(1 - LRNN_ADAM_BETA1) * g;
    *variance = (lrnn_real)LRNN_ADAM_BETA2 * *variance + (lrnn_real)(1 - LRNN_ADAM_BETA2) * g * g;
    return *mean / (lrnn_deviation(*variance) + epsilon);
}

#endif
