/* Lays the graph of an example out as a network. */
#ifndef LRNN_ENCODER_H
#define LRNN_ENCODER_H

#include "engine/network.h"

/* A schedule in the making. Ready when zeroed and given its first two fields. */
typedef struct {
    lrnn_heap *heap;
    const lrnn_model *model;
    LRNN_ARRAY(lrnn_run) runs;
    LRNN_ARRAY(lrnn_output) outputs;
    LRNN_ARRAY(lrnn_touch) touches;
    lrnn_words touch_of_block; /* LRNN_NONE but for the first blocks of `touches` */
    lrnn_words operands;
    uint64_t value_count;
    lrnn_words block; /* the result */
} lrnn_draft;

void lrnn_draft_reset(lrnn_draft *draft);
void lrnn_draft_free(lrnn_draft *draft);

/* Touches of fixed weights are left out. */
bool lrnn_draft_touch(lrnn_draft *draft, lrnn_touch touch);

/* Begins a run, whose operands will be the next to be added. Returns its first value's offset, or LRNN_NONE. */
uint32_t lrnn_draft_run(lrnn_draft *draft, uint32_t stage, uint32_t count);

/* Appends the schedule to the block. */
bool lrnn_draft_finish(lrnn_draft *draft);

/* Neurons of a run are grouped by their number of terms, up to this many, so that kernels' loops are predictable. */
enum { LRNN_CLASSES_PER_STAGE = 8 };

/* Within a level, neurons go by this. */
static inline uint32_t lrnn_class_of(const lrnn_neuron *neuron) {
    const uint32_t most = LRNN_CLASSES_PER_STAGE - 1;
    return neuron->stage * LRNN_CLASSES_PER_STAGE + (neuron->term_count < most ? neuron->term_count : most);
}

/* A look-up holds the elements of its input, which therefore needs no value. */
static inline bool lrnn_holds_its_input(const lrnn_graph *graph, const lrnn_neuron *neuron) {
    return !neuron->is_data && LRNN_MODEL(graph)->stages[neuron->stage].format == LRNN_OPERANDS_DATA;
}

/* Of a term that has a weight, in a sum. */
static inline lrnn_touch lrnn_touch_of_term(const lrnn_stage *stage, const lrnn_term *term) {
    return lrnn_touch_of(term->weight, term->neuron == LRNN_NONE ? stage->term_extent : stage->product_extent);
}

/* Scratch that is kept from example to example. Ready when zeroed and its draft is. */
typedef struct {
    lrnn_draft draft;
    bool omits_tables; /* no cones will be cut */
    lrnn_words order, unsorted, buckets;
    lrnn_words offset_of, number_of; /* for each neuron of the graph: its value's offset, and its place in `order` */
    lrnn_words places;
    LRNN_ARRAY(lrnn_neuron_entry) entries;
    LRNN_ARRAY(lrnn_edge) edges;
    LRNN_ARRAY(lrnn_touch) touches;
} lrnn_encoder;

/* In each output, `value` is a neuron of the graph, or LRNN_NONE. The result is good until the next call. */
const lrnn_network *lrnn_encode(lrnn_encoder *encoder, const lrnn_graph *graph, const lrnn_output *outputs,
                                uint32_t count);
void lrnn_encoder_free(lrnn_encoder *encoder);

#endif
