/* Every transformation of the language, one to a row. The compiler reads the names, ranges and traits (see
 * compiler/base/program.h), formulas.h makes functions of them, and
 * activations.h and device/stages.h make the kernels. Each defines the two macros before it includes this.
 *
 * To add a function of single elements, add a row
 *
 *     LRNN_ACTIVATION(name, NAME, least result, greatest result, traits, y, dx)
 *
 * `y` is its value in terms of x. `dx` is the gradient of x in terms of y and of y's gradient dy; x is gone by then.
 * All four are vectors: C's operators work on them, and so do the functions of vector_math.h. A NaN must stay
 * a NaN. The traits are 0 or
 *
 *     INCREASES    it never decreases but by rounding, and gives no NaN even at infinity, so it can follow a maximum
 *     SATURATES    it increases, but rounds large arguments to one value, so scores are ranked by its argument
 *     BREAKS_DOWN  it can turn a finite number into a NaN or an infinity
 *
 * An LRNN_TRANSFORM has no formulas. Those are written out in formulas.h, or compiler/neural/lower_expr.c
 * makes a stage of it. Besides the traits above, it may work BY_ELEMENT, or be one that only MOVES elements. */

// clang-format off
LRNN_TRANSFORM(identity, IDENTITY, -INFINITY, INFINITY, BY_ELEMENT | MOVES)
LRNN_ACTIVATION(tanh, TANH, -1, 1, INCREASES | SATURATES, lrnn_vector_tanh(x), dy * (1 - y * y))
LRNN_ACTIVATION(sigmoid, SIGMOID, 0, 1, INCREASES | SATURATES, 1 / (1 + lrnn_vector_exp(-x)), dy * y * (1 - y))
LRNN_ACTIVATION(lukasiewicz, LUKASIEWICZ, 0, 1, INCREASES | SATURATES,
                lrnn_sigmoid_value(6 * x + (lrnn_real)0.5), 6 * lrnn_sigmoid_adjoint(y, dy))
LRNN_ACTIVATION(relu, RELU, 0, INFINITY, INCREASES, lrnn_at_least(x, 0), lrnn_select_16(y > 0, dy, lrnn_splat_16(0)))
LRNN_TRANSFORM(leakyrelu, LEAKYRELU, -INFINITY, INFINITY, BY_ELEMENT | INCREASES)
LRNN_ACTIVATION(exp, EXP, 0, INFINITY, INCREASES | SATURATES | BREAKS_DOWN, lrnn_vector_exp(x), lrnn_chain(dy, y))
LRNN_ACTIVATION(log, LOG, -INFINITY, INFINITY, BREAKS_DOWN, lrnn_vector_log(x), lrnn_chain(dy, lrnn_vector_exp(-y)))
LRNN_ACTIVATION(sqrt, SQRT, 0, INFINITY, BREAKS_DOWN, lrnn_vector_sqrt(x), lrnn_chain(dy, 1 / (y + y)))
LRNN_ACTIVATION(signum, SIGNUM, 0, 1, INCREASES,
                lrnn_select_16(x > 0, lrnn_splat_16(1), lrnn_relu_value(x)), lrnn_splat_16(0))
LRNN_ACTIVATION(inverse, INVERSE, -INFINITY, INFINITY, BREAKS_DOWN, 1 / x, lrnn_chain(dy, -y * y))
LRNN_ACTIVATION(reverse, REVERSE, -INFINITY, INFINITY, 0, 1 - x, -dy)
LRNN_TRANSFORM(softmax, SOFTMAX, 0, 1, 0)
LRNN_TRANSFORM(sparsemax, SPARSEMAX, 0, 1, 0)
LRNN_TRANSFORM(norm, NORM, -INFINITY, INFINITY, 0)
LRNN_TRANSFORM(transpose, TRANSPOSE, -INFINITY, INFINITY, MOVES)
LRNN_TRANSFORM(slice, SLICE, -INFINITY, INFINITY, MOVES)
LRNN_TRANSFORM(reshape, RESHAPE, -INFINITY, INFINITY, MOVES)
// clang-format on

#undef LRNN_ACTIVATION
#undef LRNN_TRANSFORM
