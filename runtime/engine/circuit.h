/* Runs many items of a batch side by side, through networks that only add and multiply scalar inputs.
 *
 * Rules over probabilities give such a network, an arithmetic circuit (Darwiche, 2003). Its kernels would spend their
 * time on fetching one float after another. Here each value is a vector with a lane for each item, and each step is
 * one gate, y += c a b. So 2 x + u v has the gates (2, x, 1) and (1, u, v).
 *
 * A circuit only saves time: whatever it cannot take is left to the evaluator. */
#ifndef LRNN_CIRCUIT_H
#define LRNN_CIRCUIT_H

#include "engine/evaluate.h"
#include "engine/inputs.h"

/* Values lie in numbered slots: the number 1, then the inputs, then the neurons. */
typedef struct {
    uint32_t y, a, b;
    float c;
} lrnn_gate;

typedef struct {
    lrnn_heap *heap;
    const lrnn_inputs *inputs;
    uint32_t input_count, slot_count;
    bool is_usable; /* it has taken all that was added */
    LRNN_ARRAY(lrnn_gate) gates;
    lrnn_words outputs; /* their slots */
    lrnn_words slot_of; /* for each value of the last schedule */
    lrnn_reals lanes;
} lrnn_circuit;

lrnn_circuit lrnn_empty_circuit(lrnn_heap *heap, const lrnn_inputs *inputs, size_t input_count);
void lrnn_release_circuit(lrnn_circuit *circuit);

/* Add a schedule of the inputs' model, and then some of its outputs. `place` is an output's position in a row of
 * values. An output that is NULL has the value `constant`. These fail only if memory runs out. */
bool lrnn_add_gates(lrnn_circuit *circuit, const lrnn_schedule *schedule);
bool lrnn_add_circuit_output(lrnn_circuit *circuit, size_t place, uint32_t size, const lrnn_output *output,
                             double constant);

/* The arrays have a row for each item. False if the evaluator must do it: the circuit is not usable, the batch is too
 * small to gain, a number is not finite, or memory ran out. */
bool lrnn_circuit_forward(float *values, lrnn_circuit *circuit, const float *inputs, size_t batch);
bool lrnn_circuit_backward(float *gradients, lrnn_circuit *circuit, const float *inputs, const float *adjoints,
                           size_t batch);

#endif
