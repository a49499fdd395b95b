/* The kernels of the transformations that work in place on a whole run. transformations.h lists them.
 *
 * Those of single elements fill the widest vector with as many neurons as it holds. Backward turns the adjoint of the
 * result y into that of the argument x, from y alone. */
#ifndef LRNN_ACTIVATIONS_H
#define LRNN_ACTIVATIONS_H

#include "kernels/vector_math.h"

/* Sets each element of the run in `reals` to `formula`, in which `at` is its offset. Padding and notes stay. */
#define LRNN_EACH_ELEMENT(reals, formula)                                                                              \
    const lrnn_frame f = lrnn_frame_of(pass, run);                                                                     \
    const size_t pitch = pass->stages[run->stage].pitch, end = f.count * pitch;                                        \
    const size_t step = pitch < LRNN_LANES ? LRNN_LANES : pitch;                                                       \
    const lrnn_mask lanes = lrnn_lane_numbers_16() & (lrnn_integer)(pitch - 1);                                        \
    LRNN_ROLLED for (size_t first = 0; first < size; first += LRNN_LANES) {                                            \
        const lrnn_mask is_element = lanes < (lrnn_integer)(size - first);                                             \
        LRNN_ROLLED for (size_t at = first; at < end; at += step) {                                                    \
            lrnn_vector *vector = (lrnn_vector *)(f.reals + at);                                                       \
            *vector = lrnn_select_16(is_element, formula, *vector);                                                    \
        }                                                                                                              \
    }

/* dy * slope, but zero where dy is, as for the loser of a maximum, even if the slope is infinite. */
LRNN_INLINE lrnn_vector lrnn_chain(lrnn_vector dy, lrnn_vector slope) {
    return lrnn_select_16(dy == 0, dy, dy * slope);
}

// clang-format off
/* A row of the table defines lrnn_NAME_forward and lrnn_NAME_backward. */
#define LRNN_TRANSFORM(name, NAME, least, most, traits)
#define LRNN_ACTIVATION(name, NAME, least, most, traits, y_formula, dx_formula)                                        \
    LRNN_INLINE lrnn_vector lrnn_##name##_value(lrnn_vector x) {                                                       \
        return y_formula;                                                                                              \
    }                                                                                                                  \
    LRNN_INLINE lrnn_vector lrnn_##name##_adjoint(lrnn_vector y __attribute__((unused)),                               \
                                                  lrnn_vector dy __attribute__((unused))) {                            \
        return dx_formula;                                                                                             \
    }                                                                                                                  \
    LRNN_SHARED void lrnn_##name##_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {                \
        LRNN_EACH_ELEMENT(y, lrnn_##name##_value(*vector))                                                             \
    }                                                                                                                  \
    LRNN_SHARED void lrnn_##name##_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {               \
        LRNN_EACH_ELEMENT(dy, lrnn_##name##_adjoint(*(const lrnn_vector *)(f.y + at), *vector))                        \
    }
#include "kernels/transformations.h"

/* The slope of the negative side is not negative, so y tells the side. */
LRNN_SHARED void lrnn_leakyrelu_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size, lrnn_real slope) {
    LRNN_EACH_ELEMENT(y, lrnn_select_16(*vector > 0, *vector, slope * *vector))
}

LRNN_SHARED void lrnn_leakyrelu_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size, lrnn_real slope) {
    LRNN_EACH_ELEMENT(dy, lrnn_select_16(*(const lrnn_vector *)(f.y + at) > 0, *vector, slope * *vector))
}
// clang-format on

/* Shifts each neuron so that its largest element is zero, which changes neither a softmax nor a sparsemax.
 * One NaN makes them all NaN. */
LRNN_SHARED void lrnn_subtract_largest(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const size_t pitch = pass->stages[run->stage].pitch;
    lrnn_real *x = lrnn_frame_of(pass, run).y;
    for (uint32_t n = run->count; n; n--, x += pitch) {
        lrnn_real largest = x[0];
        for (size_t e = 1; e < size; e++)
            largest = x[e] > largest || __builtin_isnan(x[e]) ? x[e] : largest;
        for (size_t e = 0; e < size; e++)
            x[e] -= largest;
    }
}

LRNN_SHARED void lrnn_softmax_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const size_t pitch = pass->stages[run->stage].pitch;
    lrnn_subtract_largest(pass, run, size);
    lrnn_exp_forward(pass, run, size);
    lrnn_real *y = lrnn_frame_of(pass, run).y;
    for (uint32_t n = run->count; n; n--, y += pitch) {
        lrnn_real total = 0;
        for (size_t e = 0; e < size; e++)
            total += y[e];
        for (size_t e = 0; e < size; e++)
            y[e] /= total;
    }
}

LRNN_SHARED void lrnn_softmax_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const size_t pitch = pass->stages[run->stage].pitch;
    for (lrnn_frame f = lrnn_frame_of(pass, run); f.count; f.count--, f.y += pitch, f.dy += pitch) {
        lrnn_real mean = 0;
        for (size_t e = 0; e < size; e++)
            mean += f.y[e] * f.dy[e];
        for (size_t e = 0; e < size; e++)
            f.dy[e] = f.y[e] * (f.dy[e] - mean);
    }
}

/* The level above which the elements, of which the largest is zero, sum to 1. Each round drops those beneath the last
 * estimate, so there is nothing to sort (Michelot, 1986). */
LRNN_INLINE lrnn_real lrnn_sparsemax_level(const lrnn_real *x, uint32_t size) {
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

LRNN_SHARED void lrnn_sparsemax_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const size_t pitch = pass->stages[run->stage].pitch;
    lrnn_subtract_largest(pass, run, size);
    lrnn_real *y = lrnn_frame_of(pass, run).y;
    for (uint32_t n = run->count; n; n--, y += pitch) {
        const lrnn_real level = lrnn_sparsemax_level(y, size);
        for (size_t e = 0; e < size; e++)
            y[e] = y[e] <= level ? 0 : y[e] - level;
    }
}

LRNN_SHARED void lrnn_sparsemax_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const size_t pitch = pass->stages[run->stage].pitch;
    for (lrnn_frame f = lrnn_frame_of(pass, run); f.count; f.count--, f.y += pitch, f.dy += pitch) {
        lrnn_real total = 0, support = 0;
        for (size_t e = 0; e < size; e++) {
            total += f.y[e] > 0 ? f.dy[e] : 0;
            support += f.y[e] > 0;
        }
        for (size_t e = 0; e < size; e++)
            f.dy[e] = f.y[e] > 0 ? f.dy[e] - total / support : 0;
    }
}

#endif
