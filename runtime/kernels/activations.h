/* The kernels of the transformations that work in place on a whole run. transformations.h lists them.
 *
 * Those of single elements fill the widest vector with as many neurons as it holds. Backward turns the adjoint of the
 * result y into that of the argument x, from y alone. */
#ifndef LRNN_ACTIVATIONS_H
#define LRNN_ACTIVATIONS_H

#include "kernels/formulas.h"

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

// clang-format off
/* A row of the table defines lrnn_NAME_forward and lrnn_NAME_backward. */
#define LRNN_TRANSFORM(name, NAME, least, most, traits)
#define LRNN_ACTIVATION(name, NAME, least, most, traits, y_formula, dx_formula)                                        \
    LRNN_SHARED void lrnn_##name##_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {                \
        LRNN_EACH_ELEMENT(y, lrnn_##name##_value(*vector))                                                             \
    }                                                                                                                  \
    LRNN_SHARED void lrnn_##name##_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {               \
        LRNN_EACH_ELEMENT(dy, lrnn_##name##_adjoint(*(const lrnn_vector *)(f.y + at), *vector))                        \
    }
#include "kernels/transformations.h"

LRNN_SHARED void lrnn_leakyrelu_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size, lrnn_real slope) {
    LRNN_EACH_ELEMENT(y, lrnn_leakyrelu_value(*vector, slope))
}

LRNN_SHARED void lrnn_leakyrelu_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size, lrnn_real slope) {
    LRNN_EACH_ELEMENT(dy, lrnn_leakyrelu_adjoint(*(const lrnn_vector *)(f.y + at), *vector, slope))
} // clang-format on

LRNN_SHARED void lrnn_softmax_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const size_t pitch = pass->stages[run->stage].pitch;
    lrnn_real *const y = lrnn_frame_of(pass, run).y;
    for (size_t i = 0; i < run->count; i++)
        lrnn_subtract_largest(y + i * pitch, size);
    lrnn_exp_forward(pass, run, size);
    for (size_t i = 0; i < run->count; i++)
        lrnn_divide_by_sum(y + i * pitch, size);
}

LRNN_SHARED void lrnn_softmax_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const size_t pitch = pass->stages[run->stage].pitch;
    for (lrnn_frame f = lrnn_frame_of(pass, run); f.count; f.count--, f.y += pitch, f.dy += pitch)
        lrnn_softmax_adjoint(f.dy, f.y, size);
}

LRNN_SHARED void lrnn_sparsemax_forward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const size_t pitch = pass->stages[run->stage].pitch;
    for (lrnn_frame f = lrnn_frame_of(pass, run); f.count; f.count--, f.y += pitch)
        lrnn_sparsemax_value(f.y, size);
}

LRNN_SHARED void lrnn_sparsemax_backward(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const size_t pitch = pass->stages[run->stage].pitch;
    for (lrnn_frame f = lrnn_frame_of(pass, run); f.count; f.count--, f.y += pitch, f.dy += pitch)
        lrnn_sparsemax_adjoint(f.dy, f.y, size);
}

#endif
