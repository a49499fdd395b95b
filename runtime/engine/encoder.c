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

LRNN_COLD void lrnn_draft_free(lrnn_draft *draft) {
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
    if (touch.block < LRNN_MODEL(draft)->first_learnable / LRNN_BLOCK)
        return true;
    /* Another example of the batch may touch single lanes of a family's vector, so that goes block by block. */
    for (; touch.count > 1 && touch.block < LRNN_MODEL(draft)->logic->family_weights_end / LRNN_BLOCK; touch.count--)
        if (!add_touch(draft, (lrnn_touch){touch.block++, 1, touch.lanes}))
            return false;
    return add_touch(draft, touch);
}

uint32_t lrnn_draft_run(lrnn_draft *draft, uint32_t stage, uint32_t count) {
    const lrnn_stage *s = &LRNN_MODEL(draft)->stages[stage];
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

/* Lists the neurons beneath the outputs in `order`, the last made first, and counts those of each class and level. */
static void list_needed(lrnn_encoder *e, const lrnn_graph *graph, uint32_t *of_class, uint32_t *of_level) {
    uint32_t *is_needed = e->offset_of.items, *order = e->order.items;
    for (uint32_t id = graph->neurons.count; id-- > 0;) {
        if (!is_needed[id])
            continue;
        const lrnn_neuron *neuron = &graph->neurons.items[id];
        const lrnn_term *term = lrnn_terms(graph, neuron), *const end = term + neuron->term_count;
        const bool reads = !neuron->is_data && !lrnn_holds_its_input(graph, neuron);
        of_class[lrnn_class_of(neuron)]++;
        of_level[neuron->level]++;
        *order++ = id;
        for (; reads && term < end; term++)
            if (term->neuron != LRNN_NONE)
                is_needed[term->neuron] = true;
    }
    e->order.count = (uint32_t)(order - e->order.items);
}

/* Turns counts into starts. */
static void add_up(uint32_t *counts, uint32_t length) {
    for (uint32_t i = 0, total = 0; i < length; i++) {
        const uint32_t count = counts[i];
        counts[i] = total;
        total += count;
    }
}

/* A radix sort of the needed neurons, by level and then by class. */
static bool order_neurons(lrnn_encoder *e, const lrnn_graph *graph, const lrnn_output *outputs, uint32_t count) {
    const lrnn_neuron *neurons = graph->neurons.items;
    const uint32_t classes = LRNN_MODEL(graph)->stage_count * LRNN_CLASSES_PER_STAGE;
    uint32_t top = 0;
    memset(e->offset_of.items, 0, graph->neurons.count * sizeof(uint32_t));
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t output = outputs[i].value;
        if (output != LRNN_NONE) {
            e->offset_of.items[output] = true;
            top = neurons[output].level > top ? neurons[output].level : top;
        }
    }
    if (!LRNN_RESERVE(graph->heap, e->buckets, (size_t)classes + top + 1))
        return false;
    uint32_t *of_class = memset(e->buckets.items, 0, ((size_t)classes + top + 1) * sizeof *of_class),
             *of_level = of_class + classes;
    list_needed(e, graph, of_class, of_level);
    add_up(of_class, classes);
    add_up(of_level, top + 1);
    uint32_t *order = e->order.items, *unsorted = e->unsorted.items;
    for (const uint32_t *id = order, *end = id + e->order.count; id < end; id++)
        unsorted[of_class[lrnn_class_of(&neurons[*id])]++] = *id;
    for (const uint32_t *id = unsorted, *end = id + e->order.count; id < end; id++)
        order[of_level[neurons[*id].level]++] = *id;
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

/* The neurons from `start` to `end` of the order, whose values begin at `offset`. Of their stage, only the `pitch` and
 * what lrnn_put_operands reads need be right. */
LRNN_ALWAYS_INLINE bool encode_run(lrnn_encoder *e, const lrnn_graph *graph, const uint32_t *start, const uint32_t *end,
                                   uint32_t offset, const lrnn_stage *stage, uint32_t real_size, bool with_tables) {
    lrnn_words *operands = &e->draft.operands;
    const lrnn_neuron *neurons = graph->neurons.items;
    const lrnn_term *all_terms = graph->terms.items;
    const bool is_lookup = stage->format == LRNN_OPERANDS_DATA && !neurons[*start].is_data;
    const uint32_t pitch = stage->pitch;
    uint32_t *offset_of = e->offset_of.items;
    for (const uint32_t *id = start; id < end; id++, offset += pitch) {
        const lrnn_neuron *neuron = neurons + (is_lookup ? all_terms[neurons[*id].first_term].neuron : *id);
        const lrnn_term *terms = all_terms + neuron->first_term;
        const uint32_t count = neuron->term_count;
        if (!LRNN_RESERVE(graph->heap, *operands, operands->count + lrnn_most_operands(count)) ||
            (with_tables && (!LRNN_RESERVE(graph->heap, e->places, (size_t)count + 1) ||
                             !LRNN_PUSH(graph->heap, e->entries, next_entry(e)))))
            return false;
        offset_of[*id] = offset;
        if (with_tables)
            e->number_of.items[*id] = (uint32_t)(id - e->order.items);
        const lrnn_operand_target to = {offset_of, with_tables ? e->places.items : NULL, real_size};
        uint32_t *const first = operands->items;
        operands->count = (uint32_t)(lrnn_put_operands(first + operands->count, to, stage, terms, count) - first);
        if ((with_tables && !neuron->is_data && !add_edges(e, terms, count)) ||
            (stage->terms > LRNN_TERMS_VALUE && !touch_terms(e, stage, terms, count, with_tables)))
            return false;
    }
    return true;
}

static LRNN_OUT_OF_LINE bool encode_any_run(lrnn_encoder *e, const lrnn_graph *graph, const uint32_t *start,
                                            const uint32_t *end, uint32_t offset, const lrnn_stage *stage,
                                            bool with_tables) {
    return encode_run(e, graph, start, end, offset, stage, LRNN_MODEL(graph)->real_size,
                      LRNN_IN_TRAINER && with_tables);
}

/* The two kinds of run that make up most networks have loops of their own. */
static bool encode_runs(lrnn_encoder *e, const lrnn_graph *graph, bool with_tables) {
    const lrnn_neuron *neurons = graph->neurons.items;
    const bool is_usual = !with_tables && LRNN_MODEL(graph)->real_size == sizeof(float);
    bool goes_on = true;
    for (const uint32_t *start = e->order.items, *const last = start + e->order.count, *end = start;
         goes_on && start < last; start = end) {
        const uint32_t stage = neurons[*start].stage, level = neurons[*start].level;
        while (++end < last && neurons[*end].stage == stage && neurons[*end].level == level)
            continue;
        const uint32_t offset = lrnn_draft_run(&e->draft, stage, (uint32_t)(end - start));
        const lrnn_stage *s = &LRNN_MODEL(graph)->stages[stage];
        const lrnn_stage sum = {.pitch = s->pitch, .format = LRNN_OPERANDS_TERMS, .terms = LRNN_TERMS_VALUE};
        const lrnn_stage fixed = {.pitch = s->pitch, .format = LRNN_OPERANDS_FIXED};
        if (offset == LRNN_NONE)
            return false;
        if (is_usual && s->terms == LRNN_TERMS_VALUE)
            goes_on = encode_run(e, graph, start, end, offset, &sum, sizeof(float), false);
        else if (is_usual && s->format == LRNN_OPERANDS_FIXED && !s->is_random)
            goes_on = encode_run(e, graph, start, end, offset, &fixed, sizeof(float), false);
        else
            goes_on = encode_any_run(e, graph, start, end, offset, s, with_tables);
    }
    return goes_on;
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
    const bool with_tables = LRNN_IN_TRAINER && count > 1 && !e->omits_tables;
    lrnn_draft_reset(draft);
    e->entries.count = e->edges.count = e->touches.count = 0;
    if (!LRNN_RESERVE(heap, e->order, most) || !LRNN_RESERVE(heap, e->unsorted, most) ||
        !LRNN_RESERVE(heap, e->offset_of, most) || !LRNN_RESERVE(heap, e->number_of, with_tables ? most : 0) ||
        !LRNN_RESERVE(heap, draft->outputs, count))
        return NULL;
    if (!order_neurons(e, graph, outputs, count) || !encode_runs(e, graph, with_tables))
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

LRNN_COLD void lrnn_encoder_free(lrnn_encoder *e) {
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
