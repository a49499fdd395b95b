/* Finds the neurons beneath the outputs, sorts them into runs, and writes each one's terms as operands. */
#include "engine/encoder.h"

#include "engine/operands.h"

#include <string.h>

/* ---- Drafts ---- */

void lrnn_draft_reset(lrnn_draft *draft) {
    for (uint32_t i = 0; i < draft->touches.count; i++)
        draft->touch_of_block.items[draft->touches.items[i].block] = LRNN_NONE;
    draft->runs.count = draft->outputs.count = draft->touches.count = draft->operands.count = draft->block.count = 0;
    draft->value_count = 0;
}

void lrnn_draft_free(lrnn_draft *draft) {
    LRNN_FREE(draft->heap, draft->runs);
    LRNN_FREE(draft->heap, draft->outputs);
    LRNN_FREE(draft->heap, draft->touches);
    LRNN_FREE(draft->heap, draft->touch_of_block);
    LRNN_FREE(draft->heap, draft->operands);
    LRNN_FREE(draft->heap, draft->block);
}

static bool add_touch(lrnn_draft *draft, lrnn_touch touch) {
    lrnn_words *index = &draft->touch_of_block;
    if (touch.block >= index->count) {
        if (!LRNN_RESERVE(draft->heap, *index, (size_t)touch.block + 1))
            return false;
        memset(index->items + index->count, 0xff, (index->capacity - index->count) * sizeof *index->items);
        index->count = index->capacity;
    }
    if (index->items[touch.block] != LRNN_NONE) {
        draft->touches.items[index->items[touch.block]].lanes |= touch.lanes;
        return true;
    }
    if (!LRNN_PUSH(draft->heap, draft->touches, touch))
        return false;
    index->items[touch.block] = draft->touches.count - 1;
    return true;
}

bool lrnn_draft_touch(lrnn_draft *draft, lrnn_touch touch) {
    if (touch.block < draft->model->first_learnable / LRNN_BLOCK)
        return true;
    /* Another example of the batch may touch single lanes of a family's vector, so that goes block by block. */
    for (; touch.count > 1 && touch.block < draft->model->logic->family_weights_end / LRNN_BLOCK; touch.count--)
        if (!add_touch(draft, (lrnn_touch){touch.block++, 1, touch.lanes}))
            return false;
    return add_touch(draft, touch);
}

uint32_t lrnn_draft_run(lrnn_draft *draft, uint32_t stage, uint32_t count) {
    const lrnn_stage *s = &draft->model->stages[stage];
    const uint32_t first = (uint32_t)draft->value_count;
    draft->value_count += ((uint64_t)count * s->pitch + LRNN_BLOCK - 1) / LRNN_BLOCK * LRNN_BLOCK;
    if (draft->value_count >= LRNN_NONE) {
        lrnn_fail(&draft->heap->error, LRNN_NO_MEMORY, "the network of one example has over 2^32 values");
        return LRNN_NONE;
    }
    if (s->weight_extent && !lrnn_draft_touch(draft, lrnn_touch_of(s->weight, s->weight_extent)))
        return LRNN_NONE;
    const lrnn_run run = {stage, count, first, draft->operands.count};
    return LRNN_PUSH(draft->heap, draft->runs, run) ? first : LRNN_NONE;
}

/* Appends to the block any bytes that make whole words. */
static bool draft_append(lrnn_draft *draft, const void *words, size_t bytes) {
    const size_t count = draft->block.count + bytes / sizeof(uint32_t);
    if (!LRNN_RESERVE(draft->heap, draft->block, count))
        return false;
    if (bytes)
        memcpy(draft->block.items + draft->block.count, words, bytes);
    draft->block.count = (uint32_t)count;
    return true;
}

bool lrnn_draft_finish(lrnn_draft *draft) {
    const lrnn_schedule header = {draft->runs.count,     draft->outputs.count,         draft->touches.count,
                                  draft->operands.count, (uint32_t)draft->value_count, 0};
    return draft_append(draft, &header, sizeof header) &&
           draft_append(draft, draft->runs.items, header.run_count * sizeof(lrnn_run)) &&
           draft_append(draft, draft->outputs.items, header.output_count * sizeof(lrnn_output)) &&
           draft_append(draft, draft->touches.items, header.touch_count * sizeof(lrnn_touch)) &&
           draft_append(draft, draft->operands.items, header.operand_count * sizeof(uint32_t));
}

/* ---- Encoding: the neurons beneath the outputs go level by level, and stage by stage within a level ---- */

/* Lists the neurons beneath the outputs in `order`, the last made first. Returns the number of levels. */
static uint32_t list_needed(lrnn_encoder *e, const lrnn_graph *graph, const lrnn_output *outputs, uint32_t count) {
    uint32_t *is_needed = memset(e->offset_of.items, 0, graph->neurons.count * sizeof(uint32_t)), levels = 0;
    for (uint32_t i = 0; i < count; i++)
        if (outputs[i].value != LRNN_NONE)
            is_needed[outputs[i].value] = true;
    e->order.count = 0;
    for (uint32_t id = graph->neurons.count; id-- > 0;) {
        if (!is_needed[id])
            continue;
        const lrnn_neuron *neuron = &graph->neurons.items[id];
        e->order.items[e->order.count++] = id;
        levels = neuron->level >= levels ? neuron->level + 1 : levels;
        if (neuron->is_data || lrnn_holds_its_input(graph, neuron))
            continue;
        const lrnn_term *terms = lrnn_terms(graph, neuron);
        for (uint32_t i = 0; i < neuron->term_count; i++)
            if (terms[i].neuron != LRNN_NONE)
                is_needed[terms[i].neuron] = true;
    }
    return levels;
}

static inline uint32_t sort_key(const lrnn_neuron *neuron, bool by_level) {
    return by_level ? neuron->level : lrnn_class_of(neuron);
}

/* One stable pass of a radix sort. */
static inline bool sort_neurons(lrnn_encoder *e, uint32_t *to, const uint32_t *from, const lrnn_graph *graph,
                                uint32_t key_count, bool by_level) {
    if (!LRNN_RESERVE(graph->heap, e->buckets, (size_t)key_count + 1))
        return false;
    uint32_t *starts = memset(e->buckets.items, 0, ((size_t)key_count + 1) * sizeof *starts);
    const lrnn_neuron *neurons = graph->neurons.items;
    const uint32_t count = e->order.count;
    for (uint32_t i = 0; i < count; i++)
        starts[sort_key(neurons + from[i], by_level) + 1]++;
    for (uint32_t key = 0, total = 0; key < key_count; key++)
        starts[key] = total += starts[key];
    for (uint32_t i = 0; i < count; i++)
        to[starts[sort_key(neurons + from[i], by_level)]++] = from[i];
    return true;
}

static bool touch_terms(lrnn_encoder *e, const lrnn_stage *stage, const lrnn_term *terms, uint32_t count,
                        bool with_tables) {
    for (uint32_t i = 0; i < count; i++) {
        if (terms[i].weight == LRNN_NONE)
            continue;
        const lrnn_touch touch = lrnn_touch_of_term(stage, terms + i);
        if (!lrnn_draft_touch(&e->draft, touch) || (with_tables && !LRNN_PUSH(e->draft.heap, e->touches, touch)))
            return false;
    }
    return true;
}

static lrnn_neuron_entry next_entry(const lrnn_encoder *e) {
    return (lrnn_neuron_entry){e->draft.runs.count - 1, e->draft.operands.count, e->edges.count, e->touches.count};
}

static bool add_edges(lrnn_encoder *e, const lrnn_term *terms, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (terms[i].neuron != LRNN_NONE &&
            !LRNN_PUSH(e->draft.heap, e->edges, (lrnn_edge){e->places.items[i], e->number_of.items[terms[i].neuron]}))
            return false;
    return true;
}

/* The neurons from `start` to `end` of the order, whose values begin at `offset`. */
LRNN_ALWAYS_INLINE bool encode_run(lrnn_encoder *e, const lrnn_graph *graph, uint32_t start, uint32_t end,
                                   uint32_t offset, uint32_t real_size, bool with_tables) {
    lrnn_words *operands = &e->draft.operands;
    const lrnn_neuron *neurons = graph->neurons.items, *first = neurons + e->order.items[start];
    const lrnn_stage stage = graph->model->stages[first->stage];
    const bool is_lookup = lrnn_holds_its_input(graph, first);
    for (uint32_t i = start; i < end; i++, offset += stage.pitch) {
        const uint32_t id = e->order.items[i];
        const lrnn_neuron *neuron = neurons + (is_lookup ? lrnn_terms(graph, neurons + id)->neuron : id);
        const lrnn_term *terms = lrnn_terms(graph, neuron);
        const uint32_t count = neuron->term_count;
        if (!LRNN_RESERVE(graph->heap, *operands, operands->count + lrnn_most_operands(count)) ||
            (with_tables && (!LRNN_RESERVE(graph->heap, e->places, (size_t)count + 1) ||
                             !LRNN_PUSH(graph->heap, e->entries, next_entry(e)))))
            return false;
        e->offset_of.items[id] = offset;
        if (with_tables)
            e->number_of.items[id] = i;
        const lrnn_operand_target to = {e->offset_of.items, with_tables ? e->places.items : NULL, real_size};
        operands->count = (uint32_t)(lrnn_put_operands(operands->items + operands->count, to, &stage, terms, count) -
                                     operands->items);
        if ((with_tables && !neuron->is_data && !add_edges(e, terms, count)) ||
            (stage.terms > LRNN_TERMS_VALUE && !touch_terms(e, &stage, terms, count, with_tables)))
            return false;
    }
    return true;
}

static bool encode_runs(lrnn_encoder *e, const lrnn_graph *graph, bool with_tables) {
    const lrnn_neuron *neurons = graph->neurons.items;
    const uint32_t *order = e->order.items, real_size = graph->model->real_size;
    for (uint32_t start = 0, end = 0; start < e->order.count; start = end) {
        const lrnn_neuron *first = neurons + order[start];
        while (end < e->order.count && neurons[order[end]].stage == first->stage &&
               neurons[order[end]].level == first->level)
            end++;
        const uint32_t offset = lrnn_draft_run(&e->draft, first->stage, end - start);
        if (offset == LRNN_NONE || !(with_tables || real_size != sizeof(float)
                                         ? encode_run(e, graph, start, end, offset, real_size, with_tables)
                                         : encode_run(e, graph, start, end, offset, sizeof(float), false)))
            return false;
    }
    return true;
}

static bool append_tables(lrnn_encoder *e, const lrnn_output *outputs, uint32_t count) {
    lrnn_draft *draft = &e->draft;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t number = outputs[i].value == LRNN_NONE ? LRNN_NONE : e->number_of.items[outputs[i].value];
        if (!LRNN_PUSH(draft->heap, draft->block, number))
            return false;
    }
    return LRNN_PUSH(draft->heap, e->entries, next_entry(e)) &&
           draft_append(draft, e->entries.items, e->entries.count * sizeof *e->entries.items) &&
           draft_append(draft, e->edges.items, e->edges.count * sizeof *e->edges.items) &&
           draft_append(draft, e->touches.items, e->touches.count * sizeof *e->touches.items);
}

const lrnn_network *lrnn_encode(lrnn_encoder *e, const lrnn_graph *graph, const lrnn_output *outputs, uint32_t count) {
    lrnn_heap *heap = graph->heap;
    lrnn_draft *draft = &e->draft;
    const uint32_t most = graph->neurons.count;
    const bool with_tables = count > 1 && !e->omits_tables;
    lrnn_draft_reset(draft);
    e->entries.count = e->edges.count = e->touches.count = 0;
    if (!LRNN_RESERVE(heap, e->order, most) || !LRNN_RESERVE(heap, e->unsorted, most) ||
        !LRNN_RESERVE(heap, e->offset_of, most) || !LRNN_RESERVE(heap, e->number_of, most) ||
        !LRNN_RESERVE(heap, draft->outputs, count))
        return NULL;
    const uint32_t levels = list_needed(e, graph, outputs, count);
    const uint32_t classes = graph->model->stage_count * LRNN_CLASSES_PER_STAGE;
    if (!sort_neurons(e, e->unsorted.items, e->order.items, graph, classes, false) ||
        !sort_neurons(e, e->order.items, e->unsorted.items, graph, levels, true) || !encode_runs(e, graph, with_tables))
        return NULL;
    for (uint32_t i = 0; i < count; i++) {
        lrnn_output *output = &draft->outputs.items[draft->outputs.count++];
        *output = outputs[i];
        output->value = output->value == LRNN_NONE ? LRNN_NONE : e->offset_of.items[output->value];
    }
    lrnn_network header = {.neuron_count = with_tables ? e->order.count : 0, .edge_count = e->edges.count};
    if (!draft_append(draft, &header, sizeof header) || !lrnn_draft_finish(draft) ||
        (with_tables && !append_tables(e, outputs, count)) ||
        (draft->block.count % 2 && !LRNN_PUSH(heap, draft->block, 0)))
        return NULL;
    header.bytes = (uint64_t)draft->block.count * sizeof(uint32_t);
    return memcpy(draft->block.items, &header, sizeof header);
}

void lrnn_encoder_free(lrnn_encoder *e) {
    lrnn_heap *heap = e->draft.heap;
    LRNN_FREE(heap, e->order);
    LRNN_FREE(heap, e->unsorted);
    LRNN_FREE(heap, e->buckets);
    LRNN_FREE(heap, e->offset_of);
    LRNN_FREE(heap, e->number_of);
    LRNN_FREE(heap, e->places);
    LRNN_FREE(heap, e->entries);
    LRNN_FREE(heap, e->edges);
    LRNN_FREE(heap, e->touches);
    lrnn_draft_free(&e->draft);
}
