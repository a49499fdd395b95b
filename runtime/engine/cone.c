/* Cuts cones: the neurons beneath some of a network's outputs.
 *
 * Inputs stand before the neurons that read them, so one sweep from the back over a set of bits both finds the cone
 * and puts it in order. A second set marks the words of the first that are not zero, so the sweep skips the rest. */
#include "engine/encoder.h"
#include "engine/operands.h"
#include "engine/sampling.h"

#include <string.h>

#ifdef LRNN_PREDICTOR
#error "predictors do without cones"
#endif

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

enum { NEURONS_AHEAD = 16 };

struct lrnn_scheduler {
    lrnn_draft draft;
    LRNN_ARRAY(uint64_t) marks, marked_words; /* all zero between calls */
    lrnn_words cone, offset_of;

    const lrnn_sampled_network *sampled; /* of the cone at hand, or NULL */
    uint64_t seed;
    lrnn_draw draw;    /* the terms of its sampled neurons, the last neuron's first */
    lrnn_words starts; /* of each one's, among those */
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
    LRNN_FREE(heap, scheduler->starts);
    lrnn_draw_free(&scheduler->draw, heap);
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

static inline bool is_sampled(const lrnn_scheduler *s, uint32_t neuron) {
    return s->sampled && s->sampled->neurons[neuron].aggregations != s->sampled->neurons[neuron + 1].aggregations;
}

/* Draws a neuron's terms, and marks their inputs. A failure is left in the heap's error. */
static void mark_drawn_inputs(lrnn_scheduler *s, uint32_t neuron, uint32_t run) {
    const lrnn_stage *stage = &s->draft.model->stages[lrnn_runs(lrnn_network_schedule(s->sampled->network))[run].stage];
    const uint32_t first = s->draw.terms.count;
    if (!LRNN_PUSH(s->draft.heap, s->starts, first) ||
        !lrnn_draw_terms(&s->draw, s->draft.heap, s->sampled, neuron, stage->format == LRNN_OPERANDS_TERMS, s->seed))
        return;
    for (const lrnn_term *term = s->draw.terms.items + first; term < s->draw.terms.items + s->draw.terms.count; term++)
        if (term->neuron != LRNN_NONE)
            mark_neuron(s->marks.items, s->marked_words.items, term->neuron);
}

/* Lists the marked neurons and all beneath them, the last first. */
static void sweep_cone(lrnn_scheduler *s, const cone_tables *tables, const lrnn_network *network) {
    const uint32_t *operands = lrnn_operands(lrnn_network_schedule(network)), neuron_count = network->neuron_count;
    uint64_t *marks = s->marks.items, *marked_words = s->marked_words.items;
    uint32_t *cone = s->cone.items;
    for (uint32_t group = neuron_count / 4096 + 1; group-- > 0;) {
        while (marked_words[group]) {
            const uint32_t word = group * 64 + highest_bit(marked_words[group]);
            for (uint64_t done = 0, bits; (bits = marks[word] & ~done) != 0;) {
                const uint32_t neuron = word * 64 + highest_bit(bits);
                const lrnn_neuron_entry *entry = tables->neurons + neuron;
                done = ~(uint64_t)0 << neuron % 64;
                *cone++ = neuron;
                if (is_sampled(s, neuron)) {
                    mark_drawn_inputs(s, neuron, entry->run);
                    continue;
                }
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
}

/* Writes the operands of the sampled neuron that was drawn last, and forgets its terms. */
static bool copy_drawn_neuron(lrnn_scheduler *s, const lrnn_stage *stage) {
    lrnn_draft *draft = &s->draft;
    const uint32_t first = s->starts.items[--s->starts.count], count = s->draw.terms.count - first;
    const lrnn_term *terms = s->draw.terms.items + first;
    s->draw.terms.count = first;
    if (!LRNN_RESERVE(draft->heap, draft->operands, draft->operands.count + lrnn_most_operands(count)))
        return false;
    const lrnn_operand_target to = {.offset_of = s->offset_of.items, .real_size = draft->model->real_size};
    uint32_t *const operands = draft->operands.items;
    draft->operands.count =
        (uint32_t)(lrnn_put_operands(operands + draft->operands.count, to, stage, terms, count) - operands);
    for (uint32_t i = 0; stage->terms > LRNN_TERMS_VALUE && i < count; i++) {
        const uint32_t extent = terms[i].neuron == LRNN_NONE ? stage->term_extent : stage->product_extent;
        if (terms[i].weight != LRNN_NONE && !lrnn_draft_touch(draft, lrnn_touch_of(terms[i].weight, extent)))
            return false;
    }
    return true;
}

/* Dense data stays in the network, and the cone borrows it. */
static inline bool copy_neuron(lrnn_scheduler *s, const cone_tables *tables, const uint32_t *operands, uint32_t neuron,
                               const lrnn_stage *stage) {
    lrnn_draft *draft = &s->draft;
    const lrnn_neuron_entry entry = tables->neurons[neuron], end = tables->neurons[neuron + 1];
    const uint32_t *words = operands + entry.operands, *elements = words + 1;
    uint32_t count = end.operands - entry.operands, borrowed[3] = {LRNN_BORROWED};
    if (stage->format == LRNN_OPERANDS_DATA && *words == LRNN_DENSE) {
        memcpy(borrowed + 1, &elements, sizeof elements);
        words = borrowed;
        count = 3;
    }
    if (!LRNN_RESERVE(draft->heap, draft->operands, (size_t)draft->operands.count + count))
        return false;
    uint32_t *out = draft->operands.items + draft->operands.count;
    draft->operands.count += count;
    for (uint32_t i = 0; i < count; i++)
        out[i] = words[i];
    for (uint32_t i = entry.edges; i < end.edges; i++)
        out[tables->edges[i].place] = s->offset_of.items[tables->edges[i].source];
    for (uint32_t i = entry.touches; i < end.touches; i++)
        if (!lrnn_draft_touch(draft, tables->touches[i]))
            return false;
    return true;
}

static bool copy_cone(lrnn_scheduler *s, const cone_tables *tables, const lrnn_schedule *whole) {
    const uint32_t *operands = lrnn_operands(whole), *cone = s->cone.items;
    for (uint32_t left = s->cone.count; left > 0;) {
        const uint32_t run = tables->neurons[cone[left - 1]].run;
        const lrnn_stage *stage = &s->draft.model->stages[lrnn_runs(whole)[run].stage];
        uint32_t after = left - 1;
        while (after > 0 && tables->neurons[cone[after - 1]].run == run)
            after--;
        uint32_t offset = lrnn_draft_run(&s->draft, lrnn_runs(whole)[run].stage, left - after);
        if (offset == LRNN_NONE)
            return false;
        for (; left > after; left--, offset += stage->pitch) {
            const uint32_t neuron = cone[left - 1];
            if (left > NEURONS_AHEAD)
                __builtin_prefetch(operands + tables->neurons[cone[left - 1 - NEURONS_AHEAD]].operands);
            s->offset_of.items[neuron] = offset;
            if (!(is_sampled(s, neuron) ? copy_drawn_neuron(s, stage)
                                        : copy_neuron(s, tables, operands, neuron, stage)))
                return false;
        }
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
    s->draw.terms.count = s->starts.count = 0;
    sweep_cone(s, &tables, network);
    if ((s->sampled && draft->heap->error.status != LRNN_OK) || !copy_cone(s, &tables, lrnn_network_schedule(network)))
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

const lrnn_schedule *lrnn_sampled_cone(lrnn_scheduler *s, const lrnn_sampled_network *sampled, uint64_t seed,
                                       const uint32_t *outputs, uint32_t count) {
    s->sampled = sampled;
    s->seed = seed;
    const lrnn_schedule *cone = lrnn_cone(s, sampled->network, outputs, count);
    s->sampled = NULL;
    return cone;
}
