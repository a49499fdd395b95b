/* Makes the neurons of a large example on threads.
 *
 * Without recursion, the atoms of one predicate do not read each other. So a piece is a range of them, which the
 * emitted wiring turns into a part: a graph that reads the whole one, and makes its own neurons in spare room at the
 * end of the same arrays. The parts are then merged into the whole, first the neurons that read no own ones, then those
 * above them, and so on. Neurons merge just as they do on one thread. */
#include "engine/bulk.h"

#include <stdlib.h>

/* ---- Parts ---- */

static void give_arrays_up(lrnn_graph *part, bool borrows) {
    if (!part->borrows_arrays && borrows) {
        LRNN_FREE(part->heap, part->neurons);
        LRNN_FREE(part->heap, part->terms);
    }
    if (part->borrows_arrays || borrows) {
        memset(&part->neurons, 0, sizeof part->neurons);
        memset(&part->terms, 0, sizeof part->terms);
    }
    part->borrows_arrays = borrows;
    part->is_full = false;
}

static void take_settings(lrnn_graph *part, const lrnn_graph *whole) {
    part->model = whole->model;
    part->folds_saturated = whole->folds_saturated;
    part->sorts_by_content = whole->sorts_by_content;
    part->has_dropout = whole->has_dropout;
}

/* The number 1 is neuron 0 in both. */
bool lrnn_begin_data_part(lrnn_piece *piece, const lrnn_graph *whole) {
    give_arrays_up(&piece->graph, false);
    take_settings(&piece->graph, whole);
    piece->graph.first_own = 1;
    return lrnn_graph_reset(&piece->graph);
}

static lrnn_neuron *own_neuron(const lrnn_piece *piece, uint32_t item) {
    return &piece->graph.neurons.items[piece->graph.first_own + item];
}

void lrnn_end_part(lrnn_piece *piece) {
    const lrnn_graph *part = &piece->graph;
    const uint32_t count = part->neurons.count - part->first_own;
    if (!LRNN_RESERVE(&piece->heap, piece->depths, count) || !LRNN_RESERVE(&piece->heap, piece->merged, count))
        return;
    piece->merged.count = count;
    for (uint32_t item = 0; item < count; item++) {
        const lrnn_neuron *neuron = own_neuron(piece, item);
        uint32_t depth = 0;
        for (uint32_t i = 0; !neuron->is_data && i < neuron->term_count; i++) {
            const uint32_t own = lrnn_terms(part, neuron)[i].neuron - part->first_own;
            if (own < count && piece->depths.items[own] >= depth)
                depth = piece->depths.items[own] + 1;
        }
        piece->depths.items[item] = depth;
        piece->depth_count = depth < piece->depth_count ? piece->depth_count : depth + 1;
    }
}

/* ---- Merging ---- */

typedef struct {
    lrnn_graph *whole;
    uint32_t depth;
    uint32_t first_new; /* of the whole's neurons, in this wave */
} merge_job;

/* Gives its inputs their numbers in the whole. Returns whether all of them are older than the wave, as only then can
 * the whole have it already. */
static bool renumber_inputs(const merge_job *job, lrnn_piece *piece, lrnn_neuron *neuron) {
    lrnn_term *terms = piece->graph.terms.items + neuron->first_term;
    bool are_old = true, ascend = true;
    for (uint32_t i = 0; i < neuron->term_count; i++) {
        terms[i].neuron = lrnn_merged_neuron(piece, terms[i].neuron);
        are_old &= terms[i].neuron < job->first_new || terms[i].neuron == LRNN_NONE;
        ascend &= i == 0 || (terms[i - 1].neuron < terms[i].neuron && terms[i - 1].weight <= terms[i].weight);
    }
    if (neuron->is_sorted && !(ascend && job->whole->model->stages[neuron->stage].format == LRNN_OPERANDS_TERMS &&
                               !job->whole->sorts_by_content))
        neuron->term_count = lrnn_order_terms(&piece->graph, neuron->stage, terms, neuron->term_count);
    neuron->hash = lrnn_hash_neuron(job->whole, neuron->stage, terms, neuron->term_count);
    return are_old;
}

static uint32_t home_of(const lrnn_graph *graph, uint32_t hash) {
    return hash >> (graph->shift - 32);
}

static uint32_t find_neuron(const lrnn_graph *whole, const lrnn_neuron *neuron, const lrnn_term *terms) {
    uint32_t slot = home_of(whole, neuron->hash), id;
    while ((id = whole->slots.items[slot]) != LRNN_NONE &&
           !lrnn_is_neuron(whole, &whole->neurons.items[id], neuron->hash, neuron->stage, terms, neuron->term_count))
        slot = lrnn_next_slot(&whole->slots, slot);
    return id;
}

/* While this runs, a candidate's `id` tells whether to look for it. */
static void drop_known_neurons(const lrnn_graph *whole, lrnn_piece *piece) {
    lrnn_candidate *candidates = piece->candidates.items;
    const uint32_t count = piece->candidates.count;
    piece->candidates.count = 0;
    for (uint32_t i = 0; i < count + 2 * LRNN_AHEAD; i++) {
        if (i < count && candidates[i].id)
            __builtin_prefetch(&whole->slots.items[home_of(whole, candidates[i].hash)]);
        uint32_t at = i - LRNN_AHEAD;
        if (at < count && candidates[at].id) {
            const uint32_t slot = home_of(whole, candidates[at].hash), held = whole->slots.items[slot];
            const uint32_t next = whole->slots.items[lrnn_next_slot(&whole->slots, slot)];
            __builtin_prefetch(&whole->neurons.items[held == LRNN_NONE ? 0 : held]);
            __builtin_prefetch(&whole->neurons.items[held == LRNN_NONE || next == LRNN_NONE ? 0 : next]);
        }
        if ((at -= LRNN_AHEAD) >= count)
            continue;
        const lrnn_candidate c = candidates[at];
        const lrnn_neuron *neuron = own_neuron(piece, c.item);
        piece->merged.items[c.item] = c.id ? find_neuron(whole, neuron, lrnn_terms(&piece->graph, neuron)) : LRNN_NONE;
        /* One that must not merge is a kind of its own. */
        const uint32_t kind = neuron->is_hashed ? 0 : 1 + c.item * LRNN_WAVE + (uint32_t)(piece - piece->bulk->pieces);
        candidates[piece->candidates.count] = (lrnn_candidate){c.hash, c.item, LRNN_NONE, kind};
        piece->candidates.count += piece->merged.items[c.item] == LRNN_NONE;
    }
}

static void seek_neurons(void *user, lrnn_piece *piece) {
    const merge_job *job = user;
    piece->candidates.count = 0;
    if (!LRNN_RESERVE(&piece->heap, piece->candidates, piece->merged.count))
        return;
    for (uint32_t item = 0; job->depth < piece->depth_count && item < piece->merged.count; item++) {
        if (piece->depths.items[item] != job->depth)
            continue;
        lrnn_neuron *neuron = own_neuron(piece, item);
        const bool may_be_known = (job->depth == 0 || renumber_inputs(job, piece, neuron)) && neuron->is_hashed;
        piece->candidates.items[piece->candidates.count++] = (lrnn_candidate){neuron->hash, item, .id = may_be_known};
    }
    drop_known_neurons(job->whole, piece);
}

static bool neurons_are_equal(void *user, const lrnn_piece *a, uint32_t a_item, const lrnn_piece *b, uint32_t b_item) {
    (void)user;
    const lrnn_neuron *x = own_neuron(a, a_item);
    return lrnn_is_neuron(&b->graph, own_neuron(b, b_item), x->hash, x->stage, lrnn_terms(&a->graph, x), x->term_count);
}

static void measure_neurons(void *user, lrnn_piece *piece) {
    (void)user;
    size_t count = 0, terms = 0;
    for (const lrnn_candidate *c = piece->candidates.items, *end = c + piece->candidates.count; c < end; c++) {
        count += c->first == LRNN_NONE;
        terms += c->first == LRNN_NONE ? own_neuron(piece, c->item)->term_count : 0;
    }
    piece->places[0] = count;
    piece->places[1] = terms;
}

static lrnn_slot_claim slot_of_neuron(void *table, uint32_t id) {
    lrnn_graph *graph = table;
    const lrnn_neuron *neuron = &graph->neurons.items[id];
    return (lrnn_slot_claim){neuron->is_hashed ? &graph->slots : NULL, home_of(graph, neuron->hash), id};
}

static void place_neurons(void *user, lrnn_piece *piece) {
    lrnn_graph *whole = ((const merge_job *)user)->whole;
    uint32_t id = (uint32_t)piece->places[0], first_term = (uint32_t)piece->places[1];
    for (lrnn_candidate *c = piece->candidates.items, *end = c + piece->candidates.count; c < end; c++) {
        if (c->first != LRNN_NONE)
            continue;
        const lrnn_neuron *neuron = own_neuron(piece, c->item);
        memcpy(whole->terms.items + first_term, lrnn_terms(&piece->graph, neuron),
               neuron->term_count * sizeof(lrnn_term));
        whole->neurons.items[id] = *neuron;
        whole->neurons.items[id].first_term = first_term;
        first_term += neuron->term_count;
        c->id = id++;
    }
    lrnn_fill_slots((uint32_t)piece->places[0], id, slot_of_neuron, whole);
}

static void resolve_neurons(void *user, lrnn_piece *piece) {
    (void)user;
    for (const lrnn_candidate *c = piece->candidates.items, *end = c + piece->candidates.count; c < end; c++)
        piece->merged.items[c->item] = lrnn_id_of(piece->bulk, c);
}

/* Parts that borrow the arrays have left room in them, so they do not move. */
static bool merge_one_depth(lrnn_bulk *bulk, merge_job *job) {
    lrnn_graph *whole = job->whole;
    size_t ends[] = {whole->neurons.count, whole->terms.count};
    if (!lrnn_all_pieces(bulk, seek_neurons, job) || !lrnn_find_firsts(bulk, neurons_are_equal, NULL))
        return false;
    lrnn_each_piece(bulk, measure_neurons, NULL);
    lrnn_assign_places(bulk, ends);
    if (!LRNN_RESERVE_PAGES(bulk, whole->neurons, ends[0]) || !LRNN_RESERVE_PAGES(bulk, whole->terms, ends[1] + 1))
        return false;
    const size_t hashed = whole->hashed_count + (whole->model->logic->merges ? ends[0] - whole->neurons.count : 0);
    if (hashed > whole->slots.count / 2) {
        if (!lrnn_clear_slots(whole->heap, &whole->slots, &whole->shift, 2 * hashed))
            return false;
        lrnn_refill_slots(bulk, whole->neurons.count, slot_of_neuron, whole);
    }
    lrnn_each_piece(bulk, place_neurons, job);
    whole->hashed_count = (uint32_t)hashed;
    whole->neurons.count = (uint32_t)ends[0];
    whole->terms.count = (uint32_t)ends[1];
    return lrnn_each_piece(bulk, resolve_neurons, NULL);
}

bool lrnn_merge_parts(lrnn_bulk *bulk, lrnn_graph *whole) {
    merge_job job = {whole, 0, whole->neurons.count};
    for (const lrnn_piece *piece = bulk->pieces; piece < bulk->pieces + bulk->count; piece++)
        for (; job.depth < piece->depth_count; job.depth++)
            if (!merge_one_depth(bulk, &job))
                return false;
    return true;
}

/* ---- Wiring ---- */

/* An atom's mark is 0 if no answer needs it. Otherwise it grows with the logarithm of the work that the atom is,
 * and has a flag if it is an answer itself. */
enum { IS_WANTED = 1, IS_ANSWER = 0x80, HUB_PIECES = 16 };

typedef struct {
    lrnn_bulk *bulk;
    lrnn_wiring *wiring;
    lrnn_database *db;
    uint8_t *marks;
    uint32_t predicate, arity;
    uint32_t neuron_room, term_room; /* that a part gets for each unit of work */
} wiring_job;

static uint32_t atom_in_row(const wiring_job *job, uint32_t row) {
    return lrnn_row(job->db, job->predicate, job->arity, row)[job->arity];
}

static size_t work_of(uint8_t mark) {
    const int size = (mark & ~IS_ANSWER) - IS_WANTED;
    return size > 0 ? (size_t)1 << size : 0;
}

/* An atom's groundings by one rule lie together, and are read backwards. This asks for those of its last rule, or with
 * `are_second`, for those that follow if that rule has just one, as a rule for the atom's own value has. */
LRNN_ALWAYS_INLINE void prefetch_groundings(const wiring_job *job, uint32_t row, bool are_second) {
    enum { WORDS_PER_LINE = 16, LINES = 3 };
    const uint32_t *words = job->db->groundings.items;
    uint32_t grounding = job->db->atoms.items[atom_in_row(job, row)].groundings;
    if (are_second && grounding != LRNN_NONE)
        grounding = words[grounding + LRNN_GROUNDING_NEXT];
    for (uint32_t back = 0; grounding != LRNN_NONE && back < LINES * WORDS_PER_LINE && back <= grounding;
         back += WORDS_PER_LINE)
        __builtin_prefetch(words + grounding - back);
}

LRNN_ALWAYS_INLINE void prefetch_later_groundings(const wiring_job *job, uint32_t row, uint32_t end) {
    if (end - row > LRNN_AHEAD / 2) {
        prefetch_groundings(job, row + LRNN_AHEAD / 2, false);
        prefetch_groundings(job, row + LRNN_AHEAD / 4, true);
    }
}

/* Goes over rows of a predicate, all of whose readers have been marked. What is a fact and no more gets its neuron. */
static void mark_inputs(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    (void)thread;
    const wiring_job *job = user;
    const uint32_t *words = job->db->groundings.items;
    for (uint32_t row = first; row < end; row++) {
        const uint32_t id = atom_in_row(job, row);
        lrnn_ground_atom *atom = &job->db->atoms.items[id];
        if (!job->marks[id])
            continue;
        if (atom->groundings == LRNN_NONE && atom->learned == LRNN_NONE) {
            atom->neuron = atom->stated;
            continue;
        }
        prefetch_later_groundings(job, row, end);
        uint32_t work = 2;
        for (uint32_t at = atom->groundings; at != LRNN_NONE; at = words[at + LRNN_GROUNDING_NEXT], work++)
            for (uint32_t i = lrnn_body_length(job->db, at); i-- > 0;) {
                uint8_t *mark = &job->marks[words[at + LRNN_GROUNDING_BODY + i]];
                if (!__atomic_load_n(mark, __ATOMIC_RELAXED))
                    __atomic_store_n(mark, IS_WANTED, __ATOMIC_RELAXED);
            }
        job->marks[id] = (uint8_t)(job->marks[id] + 32 - __builtin_clz(work - 1));
    }
}

LRNN_ALWAYS_INLINE void prefetch_data(const lrnn_graph *graph, const lrnn_neuron *neuron) {
    enum { TERMS_PER_LINE = 4, MOST_TERMS = 64 };
    for (uint32_t i = 0; neuron->is_data && i < neuron->term_count && i < MOST_TERMS; i += TERMS_PER_LINE)
        __builtin_prefetch(lrnn_terms(graph, neuron) + i, 0, 2);
}

/* Asks for what some atoms will read: the atoms of their groundings, their neurons, and those elements. Each step goes
 * over all of them, so that it waits for memory once. Returns the row after those atoms. */
static uint32_t prefetch_inputs(const wiring_job *job, uint32_t row, uint32_t end) {
    enum { MOST_ROWS = 32, MOST_INPUTS = 256 };
    const lrnn_database *db = job->db;
    const uint32_t *words = db->groundings.items;
    uint32_t inputs[MOST_INPUTS], count = 0;
    for (const uint32_t first = row; row < end && row - first < MOST_ROWS && count < MOST_INPUTS / 2; row++) {
        prefetch_later_groundings(job, row, end);
        const uint32_t id = atom_in_row(job, row);
        for (uint32_t at = job->marks[id] ? db->atoms.items[id].groundings : LRNN_NONE;
             at != LRNN_NONE && count < MOST_INPUTS; at = words[at + LRNN_GROUNDING_NEXT])
            for (uint32_t i = lrnn_body_length(db, at); i-- > 0 && count < MOST_INPUTS;)
                __builtin_prefetch(&db->atoms.items[inputs[count++] = words[at + LRNN_GROUNDING_BODY + i]].neuron);
    }
    for (uint32_t i = 0; i < count; i++) {
        const lrnn_neuron *neuron = &db->graph->neurons.items[inputs[i] = db->atoms.items[inputs[i]].neuron];
        __builtin_prefetch(neuron);
        __builtin_prefetch(&neuron->readers[LRNN_READERS - 1]);
    }
    /* Data may have been folded into other data, which is then read in its place. */
    for (uint32_t i = 0; i < count; i++) {
        const lrnn_neuron *neuron = &db->graph->neurons.items[inputs[i]];
        prefetch_data(db->graph, neuron);
        for (uint32_t k = 0; neuron->is_data && k < LRNN_READERS; k++)
            if (neuron->readers[k].stage && !db->model->stages[neuron->readers[k].stage].weight_extent)
                __builtin_prefetch(&db->graph->neurons.items[inputs[i] = neuron->readers[k].neuron]);
    }
    for (uint32_t i = 0; i < count; i++)
        if (db->graph->neurons.items[inputs[i]].is_data)
            __builtin_prefetch(lrnn_terms(db->graph, &db->graph->neurons.items[inputs[i]]));
    return row;
}

static void wire_rows(const wiring_job *job, lrnn_wiring *wiring, uint32_t first, uint32_t end) {
    for (uint32_t row = first, fetched = first; row < end && !lrnn_failed(wiring->db); row++) {
        if (row == fetched)
            fetched = prefetch_inputs(job, row, end);
        const uint32_t atom = atom_in_row(job, row);
        if (work_of(job->marks[atom]) == 0)
            continue;
        lrnn_wire_atom(wiring, atom);
        if (job->marks[atom] & IS_ANSWER && !lrnn_failed(wiring->db)) /* the graph remembers its logit for later */
            lrnn_output_of_atom(wiring->db, atom);
    }
}

static void wire_piece(void *user, lrnn_piece *piece) {
    const wiring_job *job = user;
    if (__atomic_load_n(&job->bulk->has_failed, __ATOMIC_RELAXED))
        return;
    lrnn_database copy = *job->db;
    copy.heap = &piece->heap;
    copy.graph = &piece->graph;
    piece->wiring.db = &copy;
    const uint32_t last_count = piece->graph.hashed_count;
    piece->graph.hashed_count = piece->graph.open.count = piece->graph.readings.count = 0;
    if (lrnn_rehash_neurons(&piece->graph, 2 * (size_t)last_count) && LRNN_RESERVE(&piece->heap, piece->graph.open, 1))
        wire_rows(job, &piece->wiring, piece->first, piece->end);
    piece->wiring.db = NULL;
    if (piece->heap.error.status == LRNN_OK)
        lrnn_end_part(piece);
    else
        __atomic_store_n(&job->bulk->has_failed, true, __ATOMIC_RELAXED);
}

static inline lrnn_reader_entry *entry_of(lrnn_neuron *neurons, const lrnn_piece *piece, const lrnn_reading *reading) {
    return &neurons[lrnn_merged_neuron(piece, reading->input)].readers[reading->entry.stage % LRNN_READERS];
}

/* Where several stages want one entry, the lowest gets it. The others' neurons are found through the hash table. */
static void publish_piece(void *user, lrnn_piece *piece) {
    const wiring_job *job = user;
    lrnn_neuron *neurons = job->db->graph->neurons.items;
    for (const lrnn_reading *r = piece->graph.readings.items, *end = r + piece->graph.readings.count; r < end; r++) {
        if (end - r > LRNN_AHEAD)
            lrnn_prefetch_to_write(entry_of(neurons, piece, r + LRNN_AHEAD));
        lrnn_reader_entry *entry = entry_of(neurons, piece, r);
        lrnn_reader_entry held, made = {r->entry.stage, lrnn_merged_neuron(piece, r->entry.neuron)};
        __atomic_load(entry, &held, __ATOMIC_RELAXED);
        while ((held.stage == 0 || held.stage > made.stage) &&
               !__atomic_compare_exchange(entry, &held, &made, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            continue;
    }
    for (uint32_t row = piece->first; row < piece->end; row++) {
        uint32_t *neuron = &job->db->atoms.items[atom_in_row(job, row)].neuron;
        *neuron = lrnn_merged_neuron(piece, *neuron);
    }
}

/* Lends each part room at the end of the whole's arrays, and leaves as much before that for what they will add.
 * `work` has that of each piece. */
static bool lend_room(const wiring_job *job, const size_t *work) {
    lrnn_graph *whole = job->db->graph;
    size_t total = 0;
    for (uint32_t i = 0; i < job->bulk->count; i++)
        total += work[i];
    if (!LRNN_RESERVE(whole->heap, whole->neurons, whole->neurons.count + 2 * total * job->neuron_room) ||
        !LRNN_RESERVE(whole->heap, whole->terms, whole->terms.count + 2 * total * job->term_room + 1))
        return false;
    uint32_t neuron_end = whole->neurons.capacity, term_end = whole->terms.capacity;
    for (uint32_t i = 0; i < job->bulk->count; i++) {
        lrnn_graph *part = &job->bulk->pieces[i].graph;
        give_arrays_up(part, true);
        take_settings(part, whole);
        part->neurons.items = whole->neurons.items;
        part->neurons.capacity = neuron_end;
        part->first_own = part->neurons.count = neuron_end -= (uint32_t)(work[i] * job->neuron_room);
        part->terms.items = whole->terms.items;
        part->terms.capacity = term_end;
        part->terms.count = term_end -= (uint32_t)(work[i] * job->term_room);
    }
    return true;
}

/* After a failed wave. False unless a part was full. */
static bool widen_room(wiring_job *job) {
    for (const lrnn_piece *piece = job->bulk->pieces; piece < job->bulk->pieces + job->bulk->count; piece++)
        if (piece->graph.is_full) {
            *(piece->graph.neurons.count == piece->graph.neurons.capacity ? &job->neuron_room : &job->term_room) *= 2;
            return true;
        }
    return false;
}

/* Cuts pieces of about equal work from the rows on from `first`, up to any hub. Returns how many; piece i ends at
 * ends[i]. */
static uint32_t cut_pieces(uint32_t *ends, size_t *work, const wiring_job *job, uint32_t first) {
    const uint32_t row_count = job->db->relations[job->predicate].count, grain = job->bulk->grain;
    uint32_t count = 0;
    for (uint32_t row = first; row < row_count && count < LRNN_WAVE; count++) {
        work[count] = 1;
        for (; row < row_count && work[count] <= grain / 2 + 1; row++) {
            const size_t more = work_of(job->marks[atom_in_row(job, row)]);
            if (more > (size_t)HUB_PIECES * grain) {
                ends[count] = row;
                return count + (row > first);
            }
            work[count] += more;
        }
        ends[count] = row;
    }
    return count;
}

/* Returns the row after those that it has wired. */
static uint32_t wire_wave(wiring_job *job, uint32_t first) {
    lrnn_bulk *bulk = job->bulk;
    uint32_t ends[LRNN_WAVE];
    size_t work[LRNN_WAVE];
    const uint32_t count = cut_pieces(ends, work, job, first), end = count ? ends[count - 1] : first + 1;
    bool is_wired = false;
    while (count > 1 && lrnn_begin_wave(bulk, count) && lend_room(job, work)) {
        for (uint32_t i = 0; i < count; i++) {
            bulk->pieces[i].first = i ? ends[i - 1] : first;
            bulk->pieces[i].end = ends[i];
        }
        is_wired = lrnn_each_piece(bulk, wire_piece, job);
        if (is_wired || !widen_room(job))
            break;
    }
    if (!is_wired)
        wire_rows(job, job->wiring, first, end);
    else if (lrnn_merge_parts(bulk, job->db->graph))
        lrnn_each_piece(bulk, publish_piece, job);
    return end;
}

/* Embedded atoms get their weights in the order in which they are met. */
static bool is_embedded(const lrnn_model *model, uint32_t predicate) {
    for (uint32_t rule = 0; model->embedding_count && rule < model->rule_count; rule++)
        if (model->rules[rule].head == predicate && model->logic->rules[rule].embedding != LRNN_NONE)
            return true;
    return false;
}

static int by_value(const void *left, const void *right) {
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Returns its number of rows. */
static uint32_t turn_to(wiring_job *job, uint64_t key) {
    job->predicate = (uint32_t)key;
    job->arity = job->db->model->logic->arities[job->predicate];
    job->neuron_room = 1;
    job->term_room = 2;
    return job->db->relations[job->predicate].count;
}

bool lrnn_wire_in_bulk(lrnn_bulk *bulk, lrnn_wiring *wiring, const lrnn_answer *answers, uint32_t count) {
    lrnn_database *db = wiring->db;
    const uint32_t predicate_count = db->model->predicate_count;
    if (!lrnn_has_grown_large(bulk, db))
        return false;
    uint64_t *order = lrnn_allocate(db->heap, predicate_count * sizeof *order); /* strata, then their predicates */
    wiring_job job = {bulk, wiring, db, .marks = lrnn_allocate(db->heap, db->atoms.count)};
    if (order && job.marks) {
        for (uint32_t predicate = 0; predicate < predicate_count; predicate++)
            order[predicate] = (uint64_t)db->program->stratum_of[predicate] << 32 | predicate;
        qsort(order, predicate_count, sizeof *order, by_value);
        for (uint32_t i = 0; i < count; i++)
            if (answers[i].atom != LRNN_NONE)
                job.marks[answers[i].atom] = IS_WANTED | IS_ANSWER;
        for (uint32_t i = predicate_count; i-- > 0;)
            bulk->share(lrnn_bulk_threads(bulk), turn_to(&job, order[i]), bulk->grain / 8 + 1, mark_inputs, &job);
    }
    for (uint32_t i = 0; order && job.marks && i < predicate_count && !lrnn_failed(db); i++) {
        const uint32_t rows = turn_to(&job, order[i]);
        if (is_embedded(db->model, job.predicate))
            wire_rows(&job, wiring, 0, rows);
        else if (db->model->predicates[job.predicate].is_defined || db->model->predicates[job.predicate].is_internal)
            for (uint32_t row = 0; row < rows && !lrnn_failed(db);)
                row = wire_wave(&job, row);
    }
    lrnn_release(db->heap, order, predicate_count * sizeof *order);
    lrnn_release(db->heap, job.marks, db->atoms.count);
    return true;
}
