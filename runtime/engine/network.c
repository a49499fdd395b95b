/* What is done with a network once it is encoded: packing it, and cutting cones out of it. */
#include "engine/network.h"

#include "engine/encoder.h"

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
    lrnn_draft_free(&scheduler->draft);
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
        uint32_t offset = lrnn_draft_run(draft, stage, left - after);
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
                if (!lrnn_draft_touch(draft, tables->touches[i]))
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
        if (!lrnn_draft_touch(draft, lrnn_touches(whole)[i]))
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
    lrnn_draft_reset(draft);
    if (!LRNN_RESERVE(draft->heap, draft->outputs, count))
        return NULL;
    for (; draft->outputs.count < count; draft->outputs.count++)
        draft->outputs.items[draft->outputs.count] = lrnn_outputs(whole)[outputs[draft->outputs.count]];
    const bool is_cut = network->neuron_count ? cut_cone(s, network, outputs, count) : copy_whole(draft, whole);
    return is_cut && lrnn_draft_finish(draft) ? (const lrnn_schedule *)draft->block.items : NULL;
}
