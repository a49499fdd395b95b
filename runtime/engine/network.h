/* The block that is kept of an example, and what both ways of writing a schedule share.
 *
 * After the header comes the schedule of all outputs. With several outputs, tables follow that say which of its words
 * belong to which neuron and refer to which others, so a cone is cut by copying words and patching offsets. */
#ifndef LRNN_NETWORK_H
#define LRNN_NETWORK_H

#include "engine/model.h"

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

typedef struct {
    const uint32_t *output_neurons;
    const lrnn_neuron_entry *neurons;
    const lrnn_edge *edges;
    const lrnn_touch *touches;
} lrnn_cone_tables;

static inline lrnn_cone_tables lrnn_tables_of(const lrnn_network *network) {
    const lrnn_schedule *schedule = (const lrnn_schedule *)(network + 1);
    lrnn_cone_tables tables = {.output_neurons = lrnn_operands(schedule) + schedule->operand_count};
    tables.neurons = (const lrnn_neuron_entry *)(tables.output_neurons + schedule->output_count);
    tables.edges = (const lrnn_edge *)(tables.neurons + network->neuron_count + 1);
    tables.touches = (const lrnn_touch *)(tables.edges + network->edge_count);
    return tables;
}

static inline lrnn_touch lrnn_touch_of(uint32_t weight, uint32_t extent) {
    if (extent >= LRNN_BLOCK)
        return (lrnn_touch){weight / LRNN_BLOCK, extent / LRNN_BLOCK, (1u << LRNN_BLOCK) - 1};
    return (lrnn_touch){weight / LRNN_BLOCK, 1, ((1u << extent) - 1) << weight % LRNN_BLOCK};
}

/* Appends a network to `block`. If it has no tables, its operands may be packed as bytes that index palettes of words.
 * That about halves most networks, at a small cost for each pass. */
bool lrnn_append_network(lrnn_words *block, lrnn_heap *heap, const lrnn_network *network, bool may_pack);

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

/* Begins a run, whose operands will be the next to be added. Returns its first value's offset, or LRNN_NONE. */
uint32_t lrnn_draft_run(lrnn_draft *draft, uint32_t stage, uint32_t count);

/* Touches of fixed weights are left out. */
bool lrnn_draft_touch(lrnn_draft *draft, lrnn_touch touch);

/* Appends to the block: any bytes that make whole words, and the schedule. */
bool lrnn_draft_append(lrnn_draft *draft, const void *words, size_t bytes);
bool lrnn_draft_finish(lrnn_draft *draft);

#endif
