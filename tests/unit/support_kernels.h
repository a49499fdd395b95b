/* Checks of every kernel, in the precision and for the instruction set of the file that includes this one.
 * Each returns what is wrong, or NULL. They need no test framework, so they also run where only a compiler is at hand.
 */
#ifndef LRNN_SUPPORT_KERNELS_H
#define LRNN_SUPPORT_KERNELS_H

#include "kernels/kernels.h"
#include "support_formulas.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

/* ---- Against the formulas, at sizes on both sides of each vector's and tile's edge ---- */

// clang-format off
#define PLAIN_CASES(X)                                                                                                 \
    X(SUM, sum, _1, 1, 7, 1)          X(SUM, sum, _4, 3, 7, 2)         X(SUM, sum, _8, 7, 5, 3)                        \
    X(SUM, sum, _16, 10, 1, 0)        X(SUM, sum, _16, 17, 6, 2)       X(SUM, sum, _16, 150, 7, 1)                     \
    X(LOOKUP, lookup, _1, 1)          X(LOOKUP, lookup, _4, 2)         X(LOOKUP, lookup, _16, 33)                      \
    X(LOAD, load, , 3, 5)             X(CHOOSE, choose, , 3, 0, 1)     X(CHOOSE, choose, , 18, 1, 0)                   \
    X(MAX, max, _1, 1, 1)             X(MIN, min, _1, 1, 2)            X(MAX, max, _4, 3, 2)                           \
    X(MIN, min, _8, 6, 1)             X(MAX, max, _16, 243, 5)         X(MIN, min, _16, 65, 2)                         \
    X(LINEAR, linear, _4, 2, 3)       X(LINEAR, linear, _8, 5, 37)     X(LINEAR, linear, _16, 10, 10)                  \
    X(LINEAR, linear, _16, 17, 6)     X(LINEAR, linear, _16, 70, 67)   X(LINEAR, linear, _4, 3, 1433)                  \
    X(DOT, dot, _4, 3)                X(DOT, dot, _8, 8)               X(DOT, dot, _16, 243)                           \
    X(ELPRODUCT, elproduct, _1, 1)    X(ELPRODUCT, elproduct, _16, 19) X(SCALE, scale, _8, 5)                          \
    X(SCALE, scale, _16, 20)          X(BROADCAST, broadcast, _4, 2)   X(BROADCAST, broadcast, _16, 17)                \
    X(MATMUL, matmul, , 1, 1, 1)      X(MATMUL, matmul, , 1, 21, 1)    X(MATMUL, matmul, , 3, 3, 3)                    \
    X(MATMUL, matmul, , 2, 5, 7)      X(COSSIM, cossim, , 3)           X(COSSIM, cossim, , 20)                         \
    X(PLACE, place, , 9, 3, 5)        X(PLACE, place, , 40, 17, 0)     X(NORM, norm, , 7)

#define REMAP_CASES(X) X(243, 3) X(27, 8) X(20, 1) X(9, 3) X(3, 2) X(40, 13) X(30, 33)

/* A transformation that follows another kernel. */
#define CHAINED_CASES(X)                                                                                               \
    X(tanh, SUM, sum, _4, 3, 1, 0)    X(tanh, SUM, sum, _16, 35, 1, 0) X(sigmoid, SUM, sum, _1, 1, 1, 0)               \
    X(sigmoid, MAX, max, _1, 1, 1)    X(sigmoid, MAX, max, _4, 3, 2)   X(sigmoid, MAX, max, _16, 17, 1)                \
    X(lukasiewicz, SUM, sum, _4, 3, 1, 0)                              X(relu, SUM, sum, _16, 10, 1, 0)                \
    X(exp, SUM, sum, _8, 5, 1, 0)     X(log, SUM, sum, _4, 3, 1, 0)    X(sqrt, SUM, sum, _4, 3, 1, 0)                  \
    X(signum, SUM, sum, _4, 3, 1, 0)  X(inverse, SUM, sum, _4, 3, 1, 0) X(reverse, SUM, sum, _4, 3, 1, 0)              \
    X(softmax, SUM, sum, _1, 1, 1, 0) X(softmax, SUM, sum, _16, 19, 1, 0)                                              \
    X(sparsemax, SUM, sum, _4, 3, 1, 0) X(sparsemax, SUM, sum, _16, 19, 1, 0)                                          \
    X(leaky, SUM, sum, _4, 3, 1, 0)   X(tanh, NORM, norm, , 5)         X(exp, COSSIM, cossim, , 5)
// clang-format on

#define lrnn_leaky_forward(pass, run, size) lrnn_leakyrelu_forward(pass, run, size, FORMULA_LEAK)
#define lrnn_leaky_backward(pass, run, size) lrnn_leakyrelu_backward(pass, run, size, FORMULA_LEAK)

#define NAME_FROM(prefix, a, b, c, ...) prefix##_##a##_##b##_##c
#define NAME(prefix, ...) NAME_FROM(prefix, __VA_ARGS__, 0, 0, 0)
#define DEFINE_KERNEL(name, steps)                                                                                     \
    static void name(const lrnn_pass *pass, const lrnn_run *run) {                                                     \
        steps;                                                                                                         \
    }

#define DEFINE_PLAIN(kind, name, class, ...)                                                                           \
    DEFINE_KERNEL(NAME(name##_forward, __VA_ARGS__), lrnn_##name##_forward##class(pass, run, __VA_ARGS__))             \
    DEFINE_KERNEL(NAME(name##_backward, __VA_ARGS__), lrnn_##name##_backward##class(pass, run, __VA_ARGS__))
#define DEFINE_REMAP(...)                                                                                              \
    DEFINE_KERNEL(NAME(spread, __VA_ARGS__), lrnn_remap_forward(pass, run, __VA_ARGS__, formula_map(__VA_ARGS__)))     \
    DEFINE_KERNEL(NAME(collect, __VA_ARGS__), lrnn_remap_backward(pass, run, __VA_ARGS__, formula_map(__VA_ARGS__)))
#define DEFINE_CHAINED(then, kind, name, class, ...)                                                                   \
    DEFINE_KERNEL(NAME(then##_after_##name, __VA_ARGS__), lrnn_##name##_forward##class(pass, run, __VA_ARGS__);        \
                  lrnn_##then##_forward(pass, run, pass->stages->size))                                                \
    DEFINE_KERNEL(NAME(then##_before_##name, __VA_ARGS__), lrnn_##then##_backward(pass, run, pass->stages->size);      \
                  lrnn_##name##_backward##class(pass, run, __VA_ARGS__))

PLAIN_CASES(DEFINE_PLAIN)
REMAP_CASES(DEFINE_REMAP)
CHAINED_CASES(DEFINE_CHAINED)

#define ENTRY(text, forward, backward, kind, then, ...)                                                                \
    {text "(" #__VA_ARGS__ ")", NAME(forward, __VA_ARGS__), NAME(backward, __VA_ARGS__), kind, {__VA_ARGS__}, then},
#define PLAIN_ENTRY(kind, name, class, ...)                                                                            \
    ENTRY(#name, name##_forward, name##_backward, FORMULA_##kind, NULL, __VA_ARGS__)
#define REMAP_ENTRY(...) ENTRY("remap", spread, collect, FORMULA_REMAP, NULL, __VA_ARGS__)
#define CHAINED_ENTRY(then, kind, name, class, ...)                                                                    \
    ENTRY(#then " of " #name, then##_after_##name, then##_before_##name, FORMULA_##kind, #then, __VA_ARGS__)

static const char *complain(const char *subject, const char *wrong, double at) {
    static char message[200];
    snprintf(message, sizeof message, "%s: %s, at %g", subject, wrong, at);
    return message;
}

static const char *check_formulas(void) {
    static const kernel_case cases[] = {{"data(37)", lrnn_data_forward, NULL, FORMULA_DATA, {37}, NULL},
                                        {"count", lrnn_count_forward, NULL, FORMULA_COUNT, {1}, NULL},
                                        PLAIN_CASES(PLAIN_ENTRY) REMAP_CASES(REMAP_ENTRY) CHAINED_CASES(CHAINED_ENTRY)};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *wrong = check_kernel(&cases[i], sizeof(lrnn_real));
        if (wrong)
            return complain(cases[i].name, wrong, (double)i);
    }
    return NULL;
}

/* ---- At the edges of the reals ---- */

#define REAL_EPSILON (sizeof(lrnn_real) == sizeof(float) ? FLT_EPSILON : DBL_EPSILON)

typedef void in_place_kernel(const lrnn_pass *pass, const lrnn_run *run, uint32_t size);

/* The value of a scalar neuron; with `backward`, its argument's adjoint when its own is zero. */
static double apply_to(in_place_kernel *forward, in_place_kernel *backward, double x) {
    lrnn_real values[LRNN_BLOCK] = {(lrnn_real)x}, adjoints[LRNN_BLOCK] = {0};
    const lrnn_stage stage = {.size = 1, .pitch = 1};
    const lrnn_pass pass = {.stages = &stage, .operands = &stage.arity, .values = values, .adjoints = adjoints};
    const lrnn_run run = {.count = 1};
    forward(&pass, &run, 1);
    if (backward)
        backward(&pass, &run, 1);
    return backward ? adjoints[0] : values[0];
}

static bool is_accurate(in_place_kernel *forward, const char *name, double x) {
    const double wanted = (lrnn_real)formula_of_element(name, (lrnn_real)x), got = apply_to(forward, NULL, x);
    return got == wanted || fabs(got - wanted) <= 3 * REAL_EPSILON * fabs(wanted) + 2 * FLT_MIN;
}

static const char *check_accuracy(void) {
    static const struct {
        const char *name;
        in_place_kernel *forward;
    } functions[] = {{"exp", lrnn_exp_forward}, {"tanh", lrnn_tanh_forward}, {"sigmoid", lrnn_sigmoid_forward}};
    for (size_t f = 0; f < sizeof functions / sizeof *functions; f++)
        for (int i = -6000; i <= 6000; i++) {
            const double magnitude = pow(10, i / 150.0); /* from zero to infinity, as floats */
            const double points[] = {i / 61.0, i / 4001.0, magnitude, -magnitude, i < 0 ? -INFINITY : INFINITY};
            for (size_t p = 0; p < sizeof points / sizeof *points; p++)
                if (!is_accurate(functions[f].forward, functions[f].name, points[p]))
                    return complain(functions[f].name, "inaccurate", points[p]);
        }
    return NULL;
}

/* Every row of transformations.h that has its own formulas. */
static const char *check_activation_edges(void) {
    enum { INCREASES = 1, SATURATES = 2, BREAKS_DOWN = 4 };
    const struct {
        const char *name;
        in_place_kernel *forward;
        unsigned traits;
    } rows[] = {
#define LRNN_ACTIVATION(name, NAME, least, greatest, traits, y, dx) {#name, lrnn_##name##_forward, traits},
#define LRNN_TRANSFORM(name, NAME, least, greatest, traits)
#include "kernels/transformations.h"
        {"softmax", lrnn_softmax_forward, 0}, {"sparsemax", lrnn_sparsemax_forward, 0}};
    for (size_t f = 0; f < sizeof rows / sizeof *rows; f++) {
        if (!isnan(apply_to(rows[f].forward, NULL, NAN)))
            return complain(rows[f].name, "loses a NaN", NAN);
        if (rows[f].traits & INCREASES &&
            !(apply_to(rows[f].forward, NULL, -INFINITY) <= apply_to(rows[f].forward, NULL, INFINITY)))
            return complain(rows[f].name, "does not increase from one infinity to the other", INFINITY);
    }
    return NULL;
}

static const char *check_in_place_edges(void) {
    const double losers[] = {
        apply_to(lrnn_sqrt_forward, lrnn_sqrt_backward, 0), apply_to(lrnn_log_forward, lrnn_log_backward, 0),
        apply_to(lrnn_inverse_forward, lrnn_inverse_backward, 0), apply_to(lrnn_exp_forward, lrnn_exp_backward, 1e4)};
    for (size_t f = 0; f < sizeof losers / sizeof *losers; f++)
        if (losers[f] != 0)
            return complain("an infinite slope", "spoils a zero adjoint", (double)f);
    return NULL;
}

/* Element 0 of a kernel's result on three rows, which hold the values (a, 2 - a), (b, 2 - b) and (c, 2 - c). */
static double winner_of(lrnn_kernel *forward, double a, double b, double c) {
    lrnn_real values[3 * LRNN_BLOCK] = {a, 2 - a, 0, 0, b, 2 - b, 0, 0, c, 2 - c};
    const uint32_t words[] = {3, 0, 4, 8};
    const lrnn_pass pass = {.operands = words, .values = values, .adjoints = values};
    forward(&pass, &(lrnn_run){.count = 1, .first = LRNN_BLOCK});
    return values[LRNN_BLOCK];
}

DEFINE_KERNEL(first_largest, lrnn_choose_forward(pass, run, 2, false, false))
DEFINE_KERNEL(last_sorted_least, lrnn_choose_forward(pass, run, 2, true, true))
DEFINE_KERNEL(each_largest, lrnn_max_forward_4(pass, run, 2, 1))
DEFINE_KERNEL(scalar_least, lrnn_min_forward_1(pass, run, 1, 1))

static const char *check_winners(void) {
    if (winner_of(first_largest, 1, 3, 2) != 1 || winner_of(last_sorted_least, 1, 3, 2) != 3)
        return "a tie goes to the wrong value";
    lrnn_kernel *const all[] = {first_largest, last_sorted_least, each_largest, scalar_least};
    for (size_t k = 0; k < sizeof all / sizeof *all; k++)
        if (!isnan(winner_of(all[k], NAN, 1, 2)) || !isnan(winner_of(all[k], 1, NAN, 2)) ||
            !isnan(winner_of(all[k], 1, 2, NAN)))
            return complain("an extreme", "loses a NaN", (double)k);
    return winner_of(each_largest, -INFINITY, -INFINITY, -INFINITY) == -INFINITY ? NULL : "max loses an infinity";
}

/* ---- The optimisers, against their textbook form ---- */

static const char *check_optimizer(lrnn_optimizer optimizer) {
    enum { COUNT = 5 * LRNN_BLOCK, STEPS = 4 };
    const lrnn_touch touches[] = {{3, 2, 0xffff}, {0, 1, 0x8012}, {2, 1, 0x00f0}};
    const double rate = 0.01;
    lrnn_real weights[COUNT] = {0}, gradient[COUNT] = {0}, shard[COUNT] = {0}, mean[COUNT] = {0}, variance[COUNT] = {0};
    double w[COUNT] = {0}, m[COUNT] = {0}, v[COUNT] = {0};
    for (int t = 1; t <= STEPS; t++) {
        const double first = 1 - pow(0.9, t), second = 1 - pow(0.999, t);
        const uint32_t touch_count = t == 2 ? 1 : 3; /* the others sit out a step */
        for (const lrnn_touch *touch = touches; touch < touches + touch_count; touch++)
            for (uint32_t i = touch->block * LRNN_BLOCK; i < (touch->block + touch->count) * LRNN_BLOCK; i++) {
                if (!(touch->lanes >> i % LRNN_BLOCK & 1))
                    continue;
                shard[i] = gradient[i] = (lrnn_real)(i % 7 == 0 ? 0 : sin(i * t) * pow(10, -(double)(i % 12)));
                const double g = 2.0 * gradient[i];
                m[i] = 0.9 * m[i] + 0.1 * g;
                v[i] = 0.999 * v[i] + 0.001 * g * g;
                w[i] -= rate * (optimizer == LRNN_SGD ? g : m[i] / first / (sqrt(v[i] / second) + 1e-8));
            }
        lrnn_update_weights(
            &(lrnn_update){optimizer, weights, gradient, mean, variance, touches, touch_count, (void *[]){shard}, 1,
                           optimizer == LRNN_SGD ? rate : rate * sqrt(second) / first, 1e-8 * sqrt(second)});
        for (int i = 0; i < COUNT; i++)
            if (!(fabs(weights[i] - w[i]) <= 20 * REAL_EPSILON * rate) || gradient[i] != 0 || shard[i] != 0)
                return complain(optimizer == LRNN_SGD ? "SGD" : "Adam", "a wrong weight, or a gradient left", i);
    }
    return NULL;
}

static const char *check_kernels(void) {
    const char *wrong = check_formulas();
    wrong = wrong ? wrong : check_accuracy();
    wrong = wrong ? wrong : check_activation_edges();
    wrong = wrong ? wrong : check_in_place_edges();
    wrong = wrong ? wrong : check_winners();
    wrong = wrong ? wrong : check_optimizer(LRNN_SGD);
    return wrong ? wrong : check_optimizer(LRNN_ADAM);
}

#endif
