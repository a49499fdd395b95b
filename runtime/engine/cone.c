/* Cuts the neurons beneath some outputs out of a network.
 *
 * Inputs stand before the neurons that read them, so one sweep from the back over a set of bits both finds the cone
 * and puts it in order. A second set marks the words of the first that are not zero, so the sweep skips the rest. */
#include "engine/network.h"

#include <string.h>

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
static size_t sweep_cone(lrnn_scheduler *s, const lrnn_cone_tables *tables, const lrnn_network *network) {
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

static bool copy_cone(lrnn_scheduler *s, const lrnn_cone_tables *tables, const lrnn_schedule *whole) {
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
    const lrnn_cone_tables tables = lrnn_tables_of(network);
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
