/* What the kernels of the CPU and those of a device have in common.
 *
 * This file, shape.h, transformations.h, formulas.h and losses.h are also compiled as CUDA and as OpenCL C: see
 * device/dialect.h. So they keep to what all three languages accept, and mark a pointer to values as LRNN_GLOBAL. */
#ifndef LRNN_PORTABLE_H
#define LRNN_PORTABLE_H

#include "kernels/shape.h"

#ifndef LRNN_GLOBAL
#define LRNN_GLOBAL
#endif

/* What a query's stored value still lacks. Keeping the logit lets cross-entropy be computed from it. */
typedef enum { LRNN_LINK_NONE, LRNN_LINK_SIGMOID, LRNN_LINK_SOFTMAX } lrnn_link;

/* The kinds of term in a sum: x is a value, w a weight and c a constant factor. */
enum {
    LRNN_TERMS_VALUE = 1,   /* (x, c) */
    LRNN_TERMS_WEIGHT = 2,  /* (w, c) */
    LRNN_TERMS_PRODUCT = 4, /* (w, x, c) */
};

/* What the (w, x) of a product term are. */
enum { LRNN_NO_PRODUCT, LRNN_SCALAR_WEIGHT, LRNN_SCALAR_VALUE, LRNN_ELEMENTWISE };

/* On a device, the elements of a value that one thread of a sum takes. */
static inline uint32_t lrnn_share_size(uint32_t size) {
    return size <= 1 ? 1 : size <= 8 ? 4 : 8;
}

/* The planes and the operations that score a query against all its answers: see answer_plan.h. */
enum {
    LRNN_PRESENCE_PLANE = 0, /* above 0 where the atom can be derived */
    LRNN_SUM_PLANE = 1,      /* the terms of the rules' sum that need no operation */
    LRNN_MOST_SLOTS = 64,    /* planes and operations of a plan */
};

typedef enum {
    LRNN_SCORE_ADD,
    LRNN_SCORE_MULTIPLY,
    LRNN_SCORE_GATE, /* `left` where the plane `right` is above 0, and otherwise 0 */
    LRNN_SCORE_FUNCTION,
} lrnn_score_operation_kind;

typedef enum { LRNN_SGD, LRNN_ADAM } lrnn_optimizer;

#define LRNN_ADAM_BETA1 0.9
#define LRNN_ADAM_BETA2 0.999
#define LRNN_ADAM_EPSILON 1e-8

/* What comes before a plain update: the gradient is scaled and penalised, the weight shrinks, and momentum is added. */
typedef struct {
    double scale, l1, l2, shrink, momentum;
} lrnn_adjustment;

/* A macro, as the runtime uses it in both precisions. */
#define LRNN_PENALISED(gradient, weight, scale, l1, l2)                                                                \
    ((scale) * (gradient) + (l2) * (weight) + (l1) * (((weight) > 0) - ((weight) < 0)))

#endif
