/* The shape that each function gives, from the shapes of its inputs.
 *
 * A shape with no rows is unknown: it is still open in a recursion, or an error spoilt it. What depends on it is
 * unknown too, and raises no error. */
#ifndef LRNNC_SHAPE_RULES_H
#define LRNNC_SHAPE_RULES_H

#include "front/checker.h"

#define UNKNOWN_SHAPE ((lrnn_shape){0, 0})

typedef struct {
    checker *c;
    bool is_final;    /* errors are reported, and the open ends of slices settled */
    bool is_guessing; /* an unknown shape is taken for the column or the scalar that would fit */
    bool has_failed;
} shaper;

typedef struct {
    lrnn_shape shape;
    span span;
    const char *noun;        /* such as "this rule" */
    const predicate *source; /* whose shape it has, or NULL */
} operand;

static inline bool is_known(lrnn_shape shape) {
    return shape.rows > 0;
}

/* Scalars may stand beside one other shape. */
bool broadcasts(combination kind);
bool keeps_shape(transform_kind kind);

lrnn_shape product_shape(shaper *s, span where, const operand *left, const operand *right);
lrnn_shape transform_shape(shaper *s, span where, transform *function, const operand *input);
lrnn_shape combination_shape(shaper *s, combination kind, const operand *inputs, uint32_t count);

/* In neuron_shapes.c. A predicate reads the `shape` of its rules; both fill in the shapes beneath them. */
lrnn_shape rule_shape(shaper *s, const rule *r);
lrnn_shape predicate_shape(shaper *s, predicate *p);

/* Notes a failure. True if it is to be reported. */
bool shape_fails(shaper *s);
/* Notes on the last error that say what an operand is, and where its predicate gets its shape. */
void note_operand(shaper *s, const operand *input);
void note_source(shaper *s, const operand *input);

#endif
