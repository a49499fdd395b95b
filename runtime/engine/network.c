/* Writes networks and schedules: encodes the graph of an example, packs the result, and cuts cones out of it. */
#include "engine/network.h"

#include "engine/operands.h"

#include <string.h>

typedef struct {
    const uint32_t *output_neurons;
    const lrnn_neuron_entry *neurons;
    const lrnn_edge *edges;
    const lrnn_touch *touches;
} cone_tables;

static inline cone_tables tables_of(const lrnn_network *network) {
    const lrnn_schedule *schedule = (const lrnn_schedule *)(network + 1);
    cone_tables tables = {.output_neurons = lrnn_operands(schedule) + schedule->operand_count};
    tables.neurons = (const lrnn_neuron_entry *)(tables.output_neurons + schedule->output_count);
    tables.edges = (const lrnn_edge *)(tables.neurons + network->neuron_count + 1);
    tables.touches = (const lrnn_touch *)(tables.edges + network->edge_count);
    return tables;
}

size_t lrnn_network_bytes(const lrnn_network *network) {
    return (size_t)network->bytes;
}

const lrnn_schedule *lrnn_network_schedule(const lrnn_network *network) {
    return (const lrnn_schedule *)(network + 1);
}

/* ---- Packing ---- */

/* A stretch of operands is a word that holds its length and the size of its palette, a byte for each operand, padded to
 * whole words, and the palette that those index. */
enum { PALETTE_SIZE = 256, PALETTE_BITS = 9, LONGEST_STRETCH = (1 << 22) - 1, PALETTE_HASH_BITS = 12 };

static uint32_t words_of_codes(uint32_t count) {
    return (count + 3) / 4;
}

/* Packs from `*at` until the palette is full, and returns the end of what it wrote. Where two words share a hash, one
 * just enters the palette again. */
static uint32_t *pack_stretch(uint32_t *packed, const uint32_t **at, const uint32_t *end) {
    uint32_t palette[PALETTE_SIZE], size = 0, length = 0;
    uint8_t code_of_hash[1 << PALETTE_HASH_BITS] = {0}, *codes = (uint8_t *)(packed + 1);
    const uint32_t *operands = *at,
                   most = end - operands < LONGEST_STRETCH ? (uint32_t)(end - operands) : LONGEST_STRETCH;
    for (; length < most && size < PALETTE_SIZE; length++) {
        const uint32_t word = palette[size] = operands[length];
        uint8_t *code = &code_of_hash[word * 0x9E3779B1u >> (32 - PALETTE_HASH_BITS)];
        codes[length] = *code = palette[*code] == word ? *code : (uint8_t)size;
        size += codes[length] == size;
    }
    memset(codes + length, 0, words_of_codes(length) * sizeof *packed - length);
    *at += length;
    *packed = length << PALETTE_BITS | size;
    return (uint32_t *)memcpy(packed + 1 + words_of_codes(length), palette, size * sizeof *palette) + size;
}

void lrnn_copy_operands(uint32_t *operands, const lrnn_schedule *schedule) {
    const uint32_t *stored = lrnn_operands(schedule), *const end = stored + schedule->packed_count;
    if (!schedule->packed_count)
        memcpy(operands, stored, schedule->operand_count * sizeof *stored);
    while (stored < end) {
        const uint32_t length = *stored >> PALETTE_BITS, *palette = stored + 1 + words_of_codes(length);
        const uint8_t *codes = (const uint8_t *)(stored + 1);
        stored = palette + (*stored & ((1 << PALETTE_BITS) - 1));
#pragma GCC unroll 8
        for (size_t i = 0; i < length; i++)
            operands[i] = palette[codes[i]];
        operands += length;
    }
}

bool lrnn_append_network(lrnn_words *block, lrnn_heap *heap, const lrnn_network *network, bool may_pack) {
    const lrnn_schedule *whole = lrnn_network_schedule(network);
    const uint32_t count = may_pack && !network->neuron_count ? whole->operand_count : 0;
    if (!LRNN_RESERVE(heap, *block, block->count + network->bytes / sizeof(uint32_t) + count / 2 + 2))
        return false;
    const uint32_t *operands = lrnn_operands(whole), head = (uint32_t)(operands - (const uint32_t *)network);
    uint32_t *const start = block->items + block->count, *end = start + head;
    for (const uint32_t *at = operands; at < operands + count;)
        end = pack_stretch(end, &at, operands + count);
    const uint32_t packed = (uint32_t)(end - start) - head;
    lrnn_network *copy = memcpy(start, network, packed < count ? head * sizeof *start : network->bytes);
    if (packed < count) {
        *end = 0;
        copy->bytes = (uint64_t)((head + packed + 1) & ~1u) * sizeof *start;
        ((lrnn_schedule *)(copy + 1))->packed_count = packed;
    }
    block->count += (uint32_t)(copy->bytes / sizeof *start);
    return true;
}

/* ---- Drafts ---- */

static void draft_reset(lrnn_draft *draft) {
    for (uint32_t i = 0; i < draft->touches.count; i++)
        draft->touch_of_block.items[draft->touches.items[i].block] = LRNN_NONE;
    draft->runs.count = draft->outputs.count = draft->touches.count = draft->operands.count = draft->block.count = 0;
    draft->value_count = 0;
}

static void draft_free(lrnn_draft *draft) {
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

/* Touches of fixed weights are left out. */
static bool draft_touch(lrnn_draft *draft, lrnn_touch touch) {
    if (touch.block < draft->model->first_learnable / LRNN_BLOCK)
        return true;
    /* Another example of the batch may touch single lanes of a family's vector, so that goes block by block. */
    for (; touch.count > 1 && touch.block < draft->model->logic->family_weights_end / LRNN_BLOCK; touch.count--)
        if (!add_touch(draft, (lrnn_touch){touch.block++, 1, touch.lanes}))
            return false;
    return add_touch(draft, touch);
}

/* Begins a run, whose operands will be the next to be added. Returns its first value's offset, or LRNN_NONE. */
static uint32_t draft_run(lrnn_draft *draft, uint32_t stage, uint32_t count) {
    const lrnn_stage *s = &draft->model->stages[stage];
    const uint32_t first = (uint32_t)draft->value_count;
    draft->value_count += ((uint64_t)count * s->pitch + LRNN_BLOCK - 1) / LRNN_BLOCK * LRNN_BLOCK;
    if (draft->value_count >= LRNN_NONE) {
        lrnn_fail(&draft->heap->error, LRNN_NO_MEMORY, "the network of one example has over 2^32 values");
        return LRNN_NONE;
    }
    if (s->weight_extent && !draft_touch(draft, lrnn_touch_of(s->weight, s->weight_extent)))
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

/* Appends the schedule to the block. */
static bool draft_finish(lrnn_draft *draft) {
    const lrnn_schedule header = {draft->runs.count,     draft->outputs.count,         draft->touches.count,
                                  draft->operands.count, (uint32_t)draft->value_count, 0};
    return draft_append(draft, &header, sizeof header) &&
           draft_append(draft, draft->runs.items, header.run_count * sizeof(lrnn_run)) &&
           draft_append(draft, draft->outputs.items, header.output_count * sizeof(lrnn_output)) &&
           draft_append(draft, draft->touches.items, header.touch_count * sizeof(lrnn_touch)) &&
           draft_append(draft, draft->operands.items, header.operand_count * sizeof(uint32_t));
}

/* ---- Encoding: the neurons beneath the outputs go level by level, and stage by stage within a level ---- */

/* Neurons of a run are grouped by their number of terms, up to this many, so that kernels' loops are predictable. */
enum { TERM_COUNT_CLASSES = 8 };

/* A look-up holds the elements of its input, which therefore needs no value. */
static inline bool holds_its_input(const lrnn_graph *graph, const lrnn_neuron *neuron) {
    return !neuron->is_data && graph->model->stages[neuron->stage].format == LRNN_OPERANDS_DATA;
}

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
        if (neuron->is_data || holds_its_input(graph, neuron))
            continue;
        const lrnn_term *terms = lrnn_terms(graph, neuron);
        for (uint32_t i = 0; i < neuron->term_count; i++)
            if (terms[i].neuron != LRNN_NONE)
                is_needed[terms[i].neuron] = true;
    }
    return levels;
}

static inline uint32_t sort_key(const lrnn_neuron *neuron, bool by_level) {
    const uint32_t terms = neuron->term_count < TERM_COUNT_CLASSES ? neuron->term_count : TERM_COUNT_CLASSES - 1;
    return by_level ? neuron->level : neuron->stage * TERM_COUNT_CLASSES + terms;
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
        const uint32_t extent = terms[i].neuron == LRNN_NONE ? stage->term_extent : stage->product_extent;
        const lrnn_touch touch = lrnn_touch_of(terms[i].weight, extent);
        if (!draft_touch(&e->draft, touch) || (with_tables && !LRNN_PUSH(e->draft.heap, e->touches, touch)))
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
    const bool is_lookup = holds_its_input(graph, first);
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
        if ((with_tables && !add_edges(e, terms, count)) ||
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
        const uint32_t offset = draft_run(&e->draft, first->stage, end - start);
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
    draft_reset(draft);
    e->entries.count = e->edges.count = e->touches.count = 0;
    if (!LRNN_RESERVE(heap, e->order, most) || !LRNN_RESERVE(heap, e->unsorted, most) ||
        !LRNN_RESERVE(heap, e->offset_of, most) || !LRNN_RESERVE(heap, e->number_of, most) ||
        !LRNN_RESERVE(heap, draft->outputs, count))
        return NULL;
    const uint32_t levels = list_needed(e, graph, outputs, count);
    const uint32_t classes = graph->model->stage_count * TERM_COUNT_CLASSES;
    if (!sort_neurons(e, e->unsorted.items, e->order.items, graph, classes, false) ||
        !sort_neurons(e, e->order.items, e->unsorted.items, graph, levels, true) || !encode_runs(e, graph, with_tables))
        return NULL;
    for (uint32_t i = 0; i < count; i++) {
        lrnn_output *output = &draft->outputs.items[draft->outputs.count++];
        *output = outputs[i];
        output->value = output->value == LRNN_NONE ? LRNN_NONE : e->offset_of.items[output->value];
    }
    lrnn_network header = {.neuron_count = with_tables ? e->order.count : 0, .edge_count = e->edges.count};
    if (!draft_append(draft, &header, sizeof header) || !draft_finish(draft) ||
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
    draft_free(&e->draft);
}

/* ---- Cones: the neurons beneath some of the outputs ----
 *
 * Inputs stand before the neurons that read them, so one sweep from the back over a set of bits both finds the cone
 * and puts it in order. A second set marks the words of the first that are not zero, so the sweep skips the rest. */

struct lrnn_scheduler {
    lrnn_draft draft;
    LRNN_ARRAY(uint64_t) marks, marked_words; /* all zero between calls */
    lrnn_words cone, offset_of;
};

lrnn_scheduler *lrnn_scheduler_new(lrnn_heap *heap, const lrnn_model *model) {
    lrnn_scheduler *scheduler = lrnn_allocate(heap, sizeof *scheduler);
    if (scheduler)
        scheduler->draft = (lrnn_draft){.heap = heap, .model = model};
    return scheduler;
}

void lrnn_scheduler_free(lrnn_scheduler *scheduler) {
    if (!scheduler)
        return;
    lrnn_heap *heap = scheduler->draft.heap;
    draft_free(&scheduler->draft);
    LRNN_FREE(heap, scheduler->marks);
    LRNN_FREE(heap, scheduler->marked_words);
    LRNN_FREE(heap, scheduler->cone);
    LRNN_FREE(heap, scheduler->offset_of);
    lrnn_release(heap, scheduler, sizeof *scheduler);
}

static bool make_room_for_cone(lrnn_scheduler *s, uint32_t neuron_count) {
    lrnn_heap *heap = s->draft.heap;
    if (neuron_count < s->offset_of.count)
        return true;
    const size_t count = (size_t)neuron_count + 1, words = count / 64 + 1;
    if (!LRNN_RESERVE(heap, s->marks, words) || !LRNN_RESERVE(heap, s->marked_words, words / 64 + 1) ||
        !LRNN_RESERVE(heap, s->cone, count) || !LRNN_RESERVE(heap, s->offset_of, count))
        return false;
    memset(s->marks.items, 0, words * sizeof(uint64_t));
    memset(s->marked_words.items, 0, (words / 64 + 1) * sizeof(uint64_t));
    s->offset_of.count = (uint32_t)count;
    return true;
}

static inline void mark_neuron(uint64_t *marks, uint64_t *marked_words, uint32_t neuron) {
    marks[neuron / 64] |= (uint64_t)1 << neuron % 64;
    marked_words[neuron / 4096] |= (uint64_t)1 << neuron / 64 % 64;
}

static inline uint32_t highest_bit(uint64_t bits) {
    return 63 - (uint32_t)__builtin_clzll(bits);
}

/* Lists the marked neurons and all beneath them, the last first. Returns how many operands they have. */
static size_t sweep_cone(lrnn_scheduler *s, const cone_tables *tables, const lrnn_network *network) {
    const uint32_t *operands = lrnn_operands(lrnn_network_schedule(network)), neuron_count = network->neuron_count;
    uint64_t *marks = s->marks.items, *marked_words = s->marked_words.items;
    uint32_t *cone = s->cone.items;
    size_t operand_count = 0;
    for (uint32_t group = neuron_count / 4096 + 1; group-- > 0;) {
        while (marked_words[group]) {
            const uint32_t word = group * 64 + highest_bit(marked_words[group]);
            for (uint64_t done = 0, bits; (bits = marks[word] & ~done) != 0;) {
                const uint32_t neuron = word * 64 + highest_bit(bits);
                const lrnn_neuron_entry *entry = tables->neurons + neuron;
                done = ~(uint64_t)0 << neuron % 64;
                *cone++ = neuron;
                operand_count += entry[1].operands - entry->operands;
                /* In a large network each of these would be a miss of the cache, one after the other. */
                __builtin_prefetch(operands + entry->operands);
                __builtin_prefetch(tables->touches + entry->touches);
                __builtin_prefetch(s->offset_of.items + neuron);
                for (uint32_t i = entry->edges; i < entry[1].edges; i++) {
                    mark_neuron(marks, marked_words, tables->edges[i].source);
                    __builtin_prefetch(tables->neurons + tables->edges[i].source);
                }
            }
            marks[word] = 0;
            marked_words[group] &= ~((uint64_t)1 << word % 64);
        }
    }
    s->cone.count = (uint32_t)(cone - s->cone.items);
    return operand_count;
}

static bool copy_cone(lrnn_scheduler *s, const cone_tables *tables, const lrnn_schedule *whole) {
    lrnn_draft *draft = &s->draft;
    const uint32_t *operands = lrnn_operands(whole), *cone = s->cone.items;
    uint32_t *offset_of = s->offset_of.items;
    for (uint32_t left = s->cone.count; left > 0;) {
        const uint32_t run = tables->neurons[cone[left - 1]].run, stage = lrnn_runs(whole)[run].stage;
        uint32_t after = left - 1;
        while (after > 0 && tables->neurons[cone[after - 1]].run == run)
            after--;
        uint32_t offset = draft_run(draft, stage, left - after);
        if (offset == LRNN_NONE)
            return false;
        uint32_t *out = draft->operands.items + draft->operands.count;
        for (const uint32_t pitch = draft->model->stages[stage].pitch; left > after; left--, offset += pitch) {
            const lrnn_neuron_entry entry = tables->neurons[cone[left - 1]], end = tables->neurons[cone[left - 1] + 1];
            offset_of[cone[left - 1]] = offset;
            for (uint32_t i = entry.operands; i < end.operands; i++)
                out[i - entry.operands] = operands[i];
            for (uint32_t i = entry.edges; i < end.edges; i++)
                out[tables->edges[i].place] = offset_of[tables->edges[i].source];
            out += end.operands - entry.operands;
            for (uint32_t i = entry.touches; i < end.touches; i++)
                if (!draft_touch(draft, tables->touches[i]))
                    return false;
        }
        draft->operands.count = (uint32_t)(out - draft->operands.items);
    }
    return true;
}

/* For a network without tables: it has one output, so its cone is all of it. */
static bool copy_whole(lrnn_draft *draft, const lrnn_schedule *whole) {
    for (uint32_t i = 0; i < whole->run_count; i++)
        if (!LRNN_PUSH(draft->heap, draft->runs, lrnn_runs(whole)[i]))
            return false;
    for (uint32_t i = 0; i < whole->touch_count; i++)
        if (!draft_touch(draft, lrnn_touches(whole)[i]))
            return false;
    if (!LRNN_RESERVE(draft->heap, draft->operands, (size_t)whole->operand_count + 1))
        return false;
    lrnn_copy_operands(draft->operands.items, whole);
    draft->operands.count = whole->operand_count;
    draft->value_count = whole->value_count;
    return true;
}

static bool cut_cone(lrnn_scheduler *s, const lrnn_network *network, const uint32_t *outputs, uint32_t count) {
    lrnn_draft *draft = &s->draft;
    const cone_tables tables = tables_of(network);
    if (!make_room_for_cone(s, network->neuron_count))
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (tables.output_neurons[outputs[i]] != LRNN_NONE)
            mark_neuron(s->marks.items, s->marked_words.items, tables.output_neurons[outputs[i]]);
    const size_t operand_count = sweep_cone(s, &tables, network);
    if (!LRNN_RESERVE(draft->heap, draft->operands, operand_count + 1) ||
        !copy_cone(s, &tables, lrnn_network_schedule(network)))
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (draft->outputs.items[i].value != LRNN_NONE)
            draft->outputs.items[i].value = s->offset_of.items[tables.output_neurons[outputs[i]]];
    return true;
}

const lrnn_schedule *lrnn_cone(lrnn_scheduler *s, const lrnn_network *network, const uint32_t *outputs,
                               uint32_t count) {
    lrnn_draft *draft = &s->draft;
    const lrnn_schedule *whole = lrnn_network_schedule(network);
    draft_reset(draft);
    if (!LRNN_RESERVE(draft->heap, draft->outputs, count))
        return NULL;
    for (; draft->outputs.count < count; draft->outputs.count++)
        draft->outputs.items[draft->outputs.count] = lrnn_outputs(whole)[outputs[draft->outputs.count]];
    const bool is_cut = network->neuron_count ? cut_cone(s, network, outputs, count) : copy_whole(draft, whole);
    return is_cut && draft_finish(draft) ? (const lrnn_schedule *)draft->block.items : NULL;
}
