/* Facts whose values are inputs of a network, so that they can change from pass to pass, and have gradients.
 *
 * A grounder takes the value of a fact for a constant: it merges equal ones, folds them, and turns their products into
 * look-ups. A model with inputs has one more kind of neuron, which the wiring cannot look through. Its kernels read an
 * array of the caller's, and add its adjoint to another.
 *
 *     lrnn_grounder *grounder = lrnn_grounder_new(heap, &inputs->model, &options);
 *     lrnn_state_varied_fact(grounder, predicate, constants, lrnn_input_neuron(graph, predicate, 20));
 *
 * The value of that fact starts at element 20 of `inputs->values`. */
#ifndef LRNN_INPUTS_H
#define LRNN_INPUTS_H

#include "engine/grounder.h"

typedef struct {
    /* The caller sets these before each pass. */
    const void *values;
    void *gradients;
    uint32_t real_size; /* of both */

    lrnn_model model; /* for the grounder and the evaluator, which must not use threads */

    /* Private. */
    lrnn_logic logic;
    LRNN_ARRAY(lrnn_predicate_wiring) predicates;
    lrnn_stage stages[]; /* the model's own, then an input for each, then for each the larger of two values */
} lrnn_inputs;

/* NULL if memory runs out. */
lrnn_inputs *lrnn_inputs_new(lrnn_heap *heap, const lrnn_model *model);
void lrnn_inputs_free(lrnn_inputs *inputs, lrnn_heap *heap);

bool lrnn_is_input_stage(const lrnn_inputs *inputs, uint32_t stage);

/* The value of a fact of this predicate, for a grounder of such a model. */
uint32_t lrnn_input_neuron(lrnn_graph *graph, uint32_t predicate, uint32_t start);

/* lrnn_state_fact, for every fact of a predicate that has some inputs. */
bool lrnn_state_varied_fact(lrnn_grounder *grounder, uint32_t predicate, const uint32_t *constants, uint32_t value);

#endif
