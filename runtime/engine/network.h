/* A network: the one block that is kept of an example.
 *
 * After the header comes the schedule of all outputs. With several outputs, tables follow that say which of its words
 * belong to which neuron and refer to which others, so a cone is cut by copying words and patching offsets. */
#ifndef LRNN_NETWORK_H
#define LRNN_NETWORK_H

#include "engine/graph.h"

struct lrnn_network {
    uint64_t bytes;
    uint32_t neuron_count; /* 0 if there are no tables */
    uint32_t edge_count;
};

/* Where a neuron's parts start. One more entry closes the table. */
typedef struct {
    uint32_t run, operands, edges, touches;
} lrnn_neuron_entry;

typedef struct {
    uint32_t place; /* among the neuron's operands */
    uint32_t source;
} lrnn_edge;

/* The blocks and lanes that a weight takes. */
static inline lrnn_touch lrnn_touch_of(uint32_t weight, uint32_t extent) {
    if (extent >= LRNN_BLOCK)
        return (lrnn_touch){weight / LRNN_BLOCK, extent / LRNN_BLOCK, LRNN_ALL_LANES};
    return (lrnn_touch){weight / LRNN_BLOCK, 1, ((1u << extent) - 1) << weight % LRNN_BLOCK};
}

/* Appends a network to `block`. If it has no tables, its operands may be packed as bytes that index palettes of words.
 * That about halves most networks, at a small cost for each pass. */
bool lrnn_append_network(lrnn_words *block, lrnn_heap *heap, const lrnn_network *network, bool may_pack);

#endif
