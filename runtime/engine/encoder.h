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
