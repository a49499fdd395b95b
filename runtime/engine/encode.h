/* Lays out the neurons beneath an example's outputs as a network: level by level, and stage by stage in a level. */
#ifndef LRNN_ENCODE_H
#define LRNN_ENCODE_H

#include "engine/graph.h"
#include "engine/network.h"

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
