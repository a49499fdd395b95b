/* Encodes a large graph on threads, into the same bytes as engine/encoder.c.
 *
 * All neurons are sorted first, so that those which the outputs need can be found level by level. The runs are then cut
 * into segments. Threads measure the segments, which gives each its places in the network, and write them there. */
#include "engine/bulk.h"

#include "engine/operands.h"

typedef struct {
    uint32_t id, level, class;
} sorted_neuron;

/* Most segments touch the same few weights again and again. */
enum { FEW_TOUCHES = 8 };

typedef struct {
    uint32_t run, first, end;        /* its neurons, by their places in the order */
    uint32_t offset;                 /* of its first value */
    size_t operands, edges, touches; /* how many it has; then where they start */
    uint32_t different_count;        /* of its touches; more than FEW_TOUCHES if they are not all listed */
    lrnn_touch different[FEW_TOUCHES];
} segment;

typedef enum { BY_CLASS, BY_LEVEL, BY_NEED } sort_key;

typedef struct {
    lrnn_bulk *bulk;
    lrnn_encoder *encoder;
    const lrnn_graph *graph;
    uint32_t threads;
    bool with_tables;

    sorted_neuron *order, *spare;
    uint32_t count;
    uint8_t *is_needed;
    sort_key key;
    uint32_t key_count;
    lrnn_words starts;          /* for each thread, of each key */
    uint32_t levels[LRNN_WAVE]; /* that each thread has seen */
    uint32_t first_of_level;

    LRNN_ARRAY(segment) segments;
    uint32_t *operands;
    lrnn_neuron_entry *entries;
    lrnn_edge *edges;
    lrnn_touch *touches;
} encoding;

/* ---- The order ---- */

static void list_neurons(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    encoding *e = user;
    uint32_t levels = e->levels[thread];
    for (uint32_t i = first; i < end; i++) {
        const uint32_t id = e->count - 1 - i;
        const lrnn_neuron *neuron = &e->graph->neurons.items[id];
        e->order[i] = (sorted_neuron){id, neuron->level, lrnn_class_of(neuron)};
        levels = neuron->level < levels ? levels : neuron->level + 1;
    }
    e->levels[thread] = levels;
}

/* Counts the keys in one of as many shares as there are threads, or with `moves`, puts its neurons in their places. */
LRNN_ALWAYS_INLINE void sort_share(const encoding *e, uint32_t share, bool moves) {
    uint32_t *starts = e->starts.items + (size_t)share * e->key_count;
    const sorted_neuron *at = e->order + (uint64_t)e->count * share / e->threads;
    const sorted_neuron *const end = e->order + (uint64_t)e->count * (share + 1) / e->threads;
    const sort_key by = e->key;
    for (; at < end; at++) {
        const uint32_t key = by == BY_CLASS ? at->class : by == BY_LEVEL ? at->level : !e->is_needed[at->id];
        if (moves)
            e->spare[starts[key]] = *at;
        starts[key]++;
    }
}

static void count_keys(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    (void)thread;
    for (uint32_t share = first; share < end; share++)
        sort_share(user, share, false);
}

static void move_neurons(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    (void)thread;
    for (uint32_t share = first; share < end; share++)
        sort_share(user, share, true);
}

/* A stable counting sort. */
static bool sort_neurons(encoding *e, sort_key key, uint32_t key_count) {
    e->key = key;
    e->key_count = key_count + LRNN_LINE_WORDS;
    const size_t size = (size_t)e->key_count * e->threads;
    if (!LRNN_RESERVE(e->bulk->heap, e->starts, size))
        return false;
    memset(e->starts.items, 0, size * sizeof *e->starts.items);
    e->bulk->share(e->threads, e->threads, 1, count_keys, e);
    for (uint32_t k = 0, total = 0; k < key_count; k++)
        for (size_t at = k; at < size; at += e->key_count) {
            const uint32_t count = e->starts.items[at];
            e->starts.items[at] = total;
            total += count;
        }
    e->bulk->share(e->threads, e->threads, 1, move_neurons, e);
    sorted_neuron *sorted = e->spare;
    e->spare = e->order;
    e->order = sorted;
    return true;
}

/* After a sort: where the neurons with this key end. */
static uint32_t end_of_key(const encoding *e, uint32_t key) {
    return e->starts.items[(size_t)(e->threads - 1) * e->key_count + key];
}

/* Asks for a later neuron, and for the terms of one that is half as far ahead. */
LRNN_ALWAYS_INLINE void prefetch_neurons(const encoding *e, uint32_t at, uint32_t end) {
    const lrnn_neuron *neurons = e->graph->neurons.items;
    if (end - at <= LRNN_AHEAD)
        return;
    __builtin_prefetch(&neurons[e->order[at + LRNN_AHEAD].id]);
    __builtin_prefetch(lrnn_terms(e->graph, &neurons[e->order[at + LRNN_AHEAD / 2].id]));
}

static void need_inputs(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    (void)thread;
    const encoding *e = user;
    for (uint32_t at = e->first_of_level + first; at < e->first_of_level + end; at++) {
        prefetch_neurons(e, at, e->first_of_level + end);
        const lrnn_neuron *neuron = &e->graph->neurons.items[e->order[at].id];
        if (!e->is_needed[e->order[at].id] || lrnn_holds_its_input(e->graph, neuron))
            continue;
        for (const lrnn_term *term = lrnn_terms(e->graph, neuron), *last = term + neuron->term_count; term < last;
             term++)
            if (term->neuron != LRNN_NONE && !__atomic_load_n(&e->is_needed[term->neuron], __ATOMIC_RELAXED))
                __atomic_store_n(&e->is_needed[term->neuron], true, __ATOMIC_RELAXED);
    }
}

static bool order_needed(encoding *e, uint32_t levels, const lrnn_output *outputs, uint32_t count) {
    if (!sort_neurons(e, BY_CLASS, e->graph->model->stage_count * LRNN_CLASSES_PER_STAGE) ||
        !sort_neurons(e, BY_LEVEL, levels))
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (outputs[i].value != LRNN_NONE)
            e->is_needed[outputs[i].value] = true;
    for (uint32_t level = levels; --level > 0;) {
        e->first_of_level = end_of_key(e, level - 1);
        e->bulk->share(e->threads, end_of_key(e, level) - e->first_of_level, e->bulk->grain / 4 + 1, need_inputs, e);
    }
    if (!sort_neurons(e, BY_NEED, 2))
        return false;
    lrnn_discard(e->bulk->heap, e->spare, e->count * sizeof *e->spare);
    e->count = end_of_key(e, 0);
    return true;
}

/* ---- Segments ---- */

static uint32_t stage_at(const encoding *e, uint32_t at) {
    return e->order[at].class / LRNN_CLASSES_PER_STAGE;
}

static uint32_t end_of_run(const encoding *e, uint32_t first) {
    uint32_t end = first + 1;
    for (uint32_t limit = e->count; end < limit;) {
        const uint32_t middle = end + (limit - end) / 2;
        if (e->order[middle].level == e->order[first].level && stage_at(e, middle) == stage_at(e, first))
            end = middle + 1;
        else
            limit = middle;
    }
    return end;
}

/* The offsets are those that lrnn_draft_run will give, unless it finds them too many. */
static bool cut_segments(encoding *e) {
    const uint32_t length = e->bulk->grain / 4 + 1;
    uint32_t offset = 0;
    for (uint32_t run = 0, first = 0; first < e->count; run++) {
        const uint32_t pitch = e->graph->model->stages[stage_at(e, first)].pitch;
        for (const uint32_t end = end_of_run(e, first); first < end;) {
            const segment next = {run, first, end - first < length ? end : first + length, .offset = offset};
            if (!LRNN_PUSH(e->bulk->heap, e->segments, next))
                return false;
            offset += (next.end - first) * pitch;
            first = next.end;
        }
        offset = lrnn_whole_blocks(offset);
    }
    return true;
}

/* The neuron whose terms are the operands at this place of the order. */
static inline const lrnn_neuron *written_neuron(const encoding *e, uint32_t at) {
    const lrnn_neuron *neurons = e->graph->neurons.items, *neuron = &neurons[e->order[at].id];
    return lrnn_holds_its_input(e->graph, neuron) ? &neurons[lrnn_terms(e->graph, neuron)->neuron] : neuron;
}

static void note_touch(segment *s, lrnn_touch touch) {
    uint32_t i = 0;
    while (i < s->different_count && i < FEW_TOUCHES && memcmp(&s->different[i], &touch, sizeof touch) != 0)
        i++;
    if (i == s->different_count && i < FEW_TOUCHES)
        s->different[i] = touch;
    s->different_count += i == s->different_count;
    s->touches++;
}

static void measure_segments(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    (void)thread;
    const encoding *e = user;
    for (uint32_t number = first; number < end; number++) {
        segment s = e->segments.items[number];
        const lrnn_stage *stage = &e->graph->model->stages[stage_at(e, s.first)];
        const bool has_weights = stage->terms > LRNN_TERMS_VALUE;
        for (uint32_t at = s.first; at < s.end; at++) {
            prefetch_neurons(e, at, s.end);
            const lrnn_neuron *neuron = written_neuron(e, at);
            const lrnn_term *terms = lrnn_terms(e->graph, neuron);
            e->encoder->offset_of.items[e->order[at].id] = s.offset + (at - s.first) * stage->pitch;
            if (e->with_tables)
                e->encoder->number_of.items[e->order[at].id] = at;
            s.operands += lrnn_count_operands(stage, terms, neuron->term_count, e->graph->model->real_size);
            s.edges += neuron->is_data ? 0 : neuron->term_count;
            for (uint32_t i = 0; has_weights && i < neuron->term_count; i++) {
                s.edges -= terms[i].neuron == LRNN_NONE;
                if (terms[i].weight != LRNN_NONE)
                    note_touch(&s, lrnn_touch_of_term(stage, terms + i));
            }
        }
        e->segments.items[number] = s;
    }
}

static bool draft_touches(const encoding *e, const segment *s) {
    lrnn_draft *draft = &e->encoder->draft;
    for (uint32_t i = 0; s->different_count <= FEW_TOUCHES && i < s->different_count; i++)
        lrnn_draft_touch(draft, s->different[i]);
    for (uint32_t at = s->first; s->different_count > FEW_TOUCHES && at < s->end; at++) {
        const lrnn_neuron *neuron = written_neuron(e, at);
        for (const lrnn_term *term = lrnn_terms(e->graph, neuron), *end = term + neuron->term_count; term < end; term++)
            if (term->weight != LRNN_NONE)
                lrnn_draft_touch(draft, lrnn_touch_of_term(&draft->model->stages[neuron->stage], term));
    }
    return draft->heap->error.status == LRNN_OK;
}

/* Drafts the runs and touches, and gives the segments their places. `total` gets where those end. */
static bool place_segments(encoding *e, segment *total) {
    lrnn_draft *draft = &e->encoder->draft;
    for (segment *s = e->segments.items, *end = s + e->segments.count; s < end; s++) {
        const segment counts = *s;
        s->operands = total->operands;
        s->edges = total->edges;
        s->touches = total->touches;
        total->operands += counts.operands;
        total->edges += e->with_tables ? counts.edges : 0;
        total->touches += e->with_tables ? counts.touches : 0;
        if (total->operands > INT32_MAX)
            return lrnn_fail(&draft->heap->error, LRNN_NO_MEMORY, "a table needs more than %d entries", INT32_MAX);
        if (s->run == draft->runs.count) {
            if (lrnn_draft_run(draft, stage_at(e, s->first), end_of_run(e, s->first) - s->first) == LRNN_NONE)
                return false;
            draft->runs.items[s->run].operands = (uint32_t)s->operands;
        }
        if (!draft_touches(e, s))
            return false;
    }
    return true;
}

/* `own` is the thread's scratch. */
static void write_segment(const encoding *e, const segment *s, lrnn_piece *own) {
    const lrnn_stage stage = e->graph->model->stages[stage_at(e, s->first)];
    uint32_t *out = e->operands + s->operands, edge = (uint32_t)s->edges, touch = (uint32_t)s->touches;
    for (uint32_t at = s->first; at < s->end; at++) {
        prefetch_neurons(e, at, s->end);
        const lrnn_neuron *neuron = written_neuron(e, at);
        const lrnn_term *terms = lrnn_terms(e->graph, neuron);
        if (e->with_tables && !LRNN_RESERVE(&own->heap, own->scratch, (size_t)neuron->term_count + 1))
            return;
        if (e->with_tables)
            e->entries[at] = (lrnn_neuron_entry){s->run, (uint32_t)(out - e->operands), edge, touch};
        const lrnn_operand_target to = {e->encoder->offset_of.items, e->with_tables ? own->scratch.items : NULL,
                                        e->graph->model->real_size};
        out = lrnn_put_operands(out, to, &stage, terms, neuron->term_count);
        for (uint32_t i = 0; e->with_tables && !neuron->is_data && i < neuron->term_count; i++) {
            if (terms[i].neuron != LRNN_NONE)
                e->edges[edge++] = (lrnn_edge){to.places[i], e->encoder->number_of.items[terms[i].neuron]};
            if (stage.terms > LRNN_TERMS_VALUE && terms[i].weight != LRNN_NONE)
                e->touches[touch++] = lrnn_touch_of_term(&stage, terms + i);
        }
    }
}

static void write_segments(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    const encoding *e = user;
    for (uint32_t number = first; number < end; number++)
        write_segment(e, &e->segments.items[number], &e->bulk->pieces[thread]);
}

/* ---- The block ---- */

static void *append_bytes(void *to, const void *from, size_t bytes) {
    return bytes ? (char *)memcpy(to, from, bytes) + bytes : to;
}

static void lay_out_tables(encoding *e, uint32_t *numbers, const segment *total, const lrnn_output *outputs,
                           uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        numbers[i] = outputs[i].value == LRNN_NONE ? LRNN_NONE : e->encoder->number_of.items[outputs[i].value];
    e->entries = (lrnn_neuron_entry *)(numbers + count);
    e->entries[e->count] = (lrnn_neuron_entry){e->encoder->draft.runs.count - 1, (uint32_t)total->operands,
                                               (uint32_t)total->edges, (uint32_t)total->touches};
    e->edges = (lrnn_edge *)(e->entries + e->count + 1);
    e->touches = (lrnn_touch *)(e->edges + total->edges);
}

static const lrnn_network *write_network(encoding *e, const segment *total, const lrnn_output *outputs,
                                         uint32_t count) {
    const lrnn_draft *draft = &e->encoder->draft;
    const size_t run_bytes = draft->runs.count * sizeof(lrnn_run),
                 touch_bytes = draft->touches.count * sizeof(lrnn_touch);
    size_t bytes = sizeof(lrnn_network) + sizeof(lrnn_schedule) + run_bytes + count * sizeof *outputs + touch_bytes +
                   total->operands * sizeof(uint32_t);
    if (e->with_tables)
        bytes += count * sizeof(uint32_t) + ((size_t)e->count + 1) * sizeof *e->entries +
                 total->edges * sizeof *e->edges + total->touches * sizeof *e->touches;
    bytes += bytes % sizeof(uint64_t);
    lrnn_network *network = lrnn_arena_take(e->bulk->heap, &e->bulk->network, bytes);
    if (!network)
        return NULL;
    lrnn_fault_pages(e->bulk, network, 0, bytes, bytes);
    *network = (lrnn_network){bytes, e->with_tables ? e->count : 0, (uint32_t)total->edges};
    const lrnn_schedule schedule = {
        draft->runs.count, count, draft->touches.count, (uint32_t)total->operands, (uint32_t)draft->value_count, 0};
    lrnn_output *placed =
        append_bytes(append_bytes(network + 1, &schedule, sizeof schedule), draft->runs.items, run_bytes);
    for (uint32_t i = 0; i < count; i++) {
        placed[i] = outputs[i];
        placed[i].value = outputs[i].value == LRNN_NONE ? LRNN_NONE : e->encoder->offset_of.items[outputs[i].value];
    }
    e->operands = append_bytes(placed + count, draft->touches.items, touch_bytes);
    if (e->with_tables)
        lay_out_tables(e, e->operands + total->operands, total, outputs, count);
    e->bulk->share(e->threads, e->segments.count, 1, write_segments, e);
    for (uint32_t thread = 0; thread < e->threads; thread++)
        lrnn_pass_error(&draft->heap->error, &e->bulk->pieces[thread].heap.error);
    return draft->heap->error.status == LRNN_OK ? network : NULL;
}

static const lrnn_network *encode_listed(encoding *e, const lrnn_output *outputs, uint32_t count) {
    enum { LEAST_WIDTH = 16 };
    uint32_t levels = 0;
    for (uint32_t thread = 0; thread < e->threads; thread++)
        levels = e->levels[thread] > levels ? e->levels[thread] : levels;
    if (levels > e->count / LEAST_WIDTH) /* a long recursion */
        return lrnn_encode(e->encoder, e->graph, outputs, count);
    segment total = {0};
    lrnn_draft_reset(&e->encoder->draft);
    if (!LRNN_RESERVE(e->bulk->heap, e->encoder->offset_of, e->count) ||
        (e->with_tables && !LRNN_RESERVE(e->bulk->heap, e->encoder->number_of, e->count)))
        return NULL;
    if (!order_needed(e, levels, outputs, count) || !cut_segments(e))
        return NULL;
    e->bulk->share(e->threads, e->segments.count, 1, measure_segments, e);
    return place_segments(e, &total) ? write_network(e, &total, outputs, count) : NULL;
}

const lrnn_network *lrnn_encode_in_bulk(lrnn_bulk *bulk, lrnn_encoder *encoder, const lrnn_graph *graph,
                                        const lrnn_output *outputs, uint32_t count) {
    const uint32_t neuron_count = graph->neurons.count;
    lrnn_arena_free(bulk->heap, &bulk->network);
    if (!lrnn_is_large(bulk, neuron_count))
        return lrnn_encode(encoder, graph, outputs, count);
    const size_t bytes = neuron_count * (2 * sizeof(sorted_neuron) + sizeof(uint8_t));
    sorted_neuron *scratch = lrnn_begin_wave(bulk, 0) ? lrnn_allocate(bulk->heap, bytes) : NULL;
    if (!scratch)
        return NULL;
    lrnn_fault_pages(bulk, scratch, 0, bytes, bytes);
    encoding e = {bulk,
                  encoder,
                  graph,
                  lrnn_bulk_threads(bulk),
                  count > 1 && !encoder->omits_tables,
                  scratch,
                  scratch + neuron_count,
                  neuron_count,
                  .is_needed = (uint8_t *)(scratch + 2 * (size_t)neuron_count)};
    bulk->share(e.threads, neuron_count, bulk->grain, list_neurons, &e);
    const lrnn_network *network = encode_listed(&e, outputs, count);
    lrnn_release(bulk->heap, scratch, bytes);
    LRNN_FREE(bulk->heap, e.starts);
    LRNN_FREE(bulk->heap, e.segments);
    return network;
}
