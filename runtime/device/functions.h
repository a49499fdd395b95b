/* The functions of single elements, by their numbers. This is code for a device: see dialect.h. */
#include "device/dialect.h"
#include "kernels/formulas.h"

// clang-format off
enum {
#define LRNN_TRANSFORM(name, NAME, ...) LRNN_##NAME,
#define LRNN_ACTIVATION(name, NAME, ...) LRNN_##NAME,
#include "kernels/transformations.h"
};

LRNN_INLINE lrnn_real lrnn_function_value(uint32_t function, lrnn_real slope, lrnn_real x) {
    switch (function) {
#define LRNN_TRANSFORM(...)
#define LRNN_ACTIVATION(name, NAME, ...) case LRNN_##NAME: return lrnn_##name##_value(x);
#include "kernels/transformations.h"
    case LRNN_LEAKYRELU: return lrnn_leakyrelu_value(x, slope);
    default: return x;
    }
}

LRNN_INLINE lrnn_real lrnn_function_adjoint(uint32_t function, lrnn_real slope, lrnn_real y, lrnn_real dy) {
    switch (function) {
#define LRNN_TRANSFORM(...)
#define LRNN_ACTIVATION(name, NAME, ...) case LRNN_##NAME: return lrnn_##name##_adjoint(y, dy);
#include "kernels/transformations.h"
    case LRNN_LEAKYRELU: return lrnn_leakyrelu_adjoint(y, dy, slope);
    default: return dy;
    }
}
// clang-format on
