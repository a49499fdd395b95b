/* Waves of pieces, and the merging of their names and rows into an example's tables.
 *
 * Every merge has the same steps. Each piece looks its keys up, and lists the missing ones as candidates. Threads then
 * divide the candidates by their hashes, and find those that repeat an earlier one. The others are counted, which gives
 * each piece its places in the table, and the pieces write them there side by side. */
#include "engine/bulk.h"

#include "base/threads.h"

enum { USUAL_GRAIN = 4 << 10 };

/* ---- Waves ---- */

typedef struct {
    lrnn_range_work *work;
    void *user;
} range_job;

static const lrnn_error *do_range(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    const range_job *job = user;
    job->work(job->user, thread, first, end);
    return NULL;
}

static void share_ranges(uint32_t threads, uint32_t count, uint32_t turn, lrnn_range_work *work, void *user) {
    if (count > turn)
        lrnn_parallel_for(NULL, count, turn, threads, do_range, &(range_job){work, user});
    else
        work(user, 0, 0, count);
}

#define DISCARD(heap, array) lrnn_discard(heap, (array).items, (array).capacity * sizeof *(array).items)

/* The next example fills all of these anew. */
static void shed_tables(lrnn_bulk *bulk, lrnn_database *db) {
    if (!lrnn_has_grown_large(bulk, db))
        return;
    for (uint32_t i = 0; i < db->model->logic->relation_count; i++)
        DISCARD(db->heap, db->relations[i].slots);
    for (uint32_t i = 0; i < db->model->logic->index_count; i++) {
        DISCARD(db->heap, db->indexes[i].slots);
        DISCARD(db->heap, db->indexes[i].chain);
    }
    DISCARD(db->heap, db->graph->slots);
}

lrnn_bulk lrnn_new_bulk(lrnn_heap *heap, uint32_t most_threads, uint32_t grain) {
    return (lrnn_bulk){.join = lrnn_join_in_bulk,
                       .wire = lrnn_wire_in_bulk,
                       .shed = shed_tables,
                       .encode = lrnn_encode_in_bulk,
                       .share = share_ranges,
                       .heap = heap,
                       .most_threads = most_threads > LRNN_WAVE ? LRNN_WAVE : most_threads + !most_threads,
                       .grain = grain ? grain : USUAL_GRAIN};
}

static void free_piece(lrnn_piece *piece) {
    lrnn_heap *heap = &piece->heap;
    LRNN_FREE(heap, piece->candidates);
    LRNN_FREE(heap, piece->names);
    LRNN_FREE(heap, piece->entries);
    LRNN_FREE(heap, piece->row_places);
    if (piece->graph.borrows_arrays) {
        piece->graph.neurons.items = NULL;
        piece->graph.terms.items = NULL;
    }
    lrnn_graph_free(&piece->graph);
    LRNN_FREE(heap, piece->depths);
    LRNN_FREE(heap, piece->merged);
    piece->wiring.db = &(lrnn_database){.heap = heap};
    lrnn_wiring_free(&piece->wiring);
    piece->wiring.db = NULL;
    LRNN_FREE(heap, piece->own_candidates);
    LRNN_FREE(heap, piece->scratch);
}

void lrnn_bulk_free(lrnn_bulk *bulk) {
    for (uint32_t i = 0; bulk->pieces && i < LRNN_WAVE; i++)
        free_piece(&bulk->pieces[i]);
    lrnn_release(bulk->heap, bulk->pieces, LRNN_WAVE * sizeof *bulk->pieces);
    bulk->pieces = NULL;
    lrnn_arena_free(bulk->heap, &bulk->network);
}

uint32_t lrnn_bulk_threads(const lrnn_bulk *bulk) {
    return lrnn_spare_threads(bulk->most_threads);
}

void lrnn_empty_piece(lrnn_piece *piece) {
    piece->heap.error.status = LRNN_OK;
    piece->candidates.count = piece->names.count = piece->entries.count = piece->merged.count = piece->depth_count = 0;
    piece->wanted_index = LRNN_NONE;
}

/* No list is ever NULL, so loops need no test for that. */
static bool start_piece(lrnn_piece *piece, lrnn_bulk *bulk) {
    lrnn_heap *heap = piece->graph.heap = &piece->heap;
    heap->allocator = bulk->heap->allocator;
    piece->bulk = bulk;
    return LRNN_RESERVE(heap, piece->candidates, 1) && LRNN_RESERVE(heap, piece->names, 1) &&
           LRNN_RESERVE(heap, piece->entries, 1) && LRNN_RESERVE(heap, piece->graph.readings, 1);
}

bool lrnn_begin_wave(lrnn_bulk *bulk, uint32_t count) {
    if (!bulk->pieces) {
        if (!(bulk->pieces = lrnn_allocate(bulk->heap, LRNN_WAVE * sizeof *bulk->pieces)))
            return false;
        for (uint32_t i = 0; i < LRNN_WAVE; i++)
            bulk->pieces[i].thread = i % bulk->most_threads;
    }
    for (lrnn_piece *piece = bulk->pieces; piece < bulk->pieces + LRNN_WAVE; piece++) {
        lrnn_empty_piece(piece);
        if (!start_piece(piece, bulk))
            return lrnn_pass_error(&bulk->heap->error, &piece->heap.error);
    }
    bulk->count = count;
    bulk->has_failed = false;
    return true;
}

typedef struct {
    lrnn_bulk *bulk;
    lrnn_piece_work *work;
    void *user;
} piece_job;

/* A thread begins with the pieces that it had in the last step, as its cache still holds their memory. */
static void take_pieces(void *user, uint32_t thread) {
    const piece_job *job = user;
    lrnn_bulk *bulk = job->bulk;
    for (uint32_t i = 0; i < 2 * bulk->count; i++) {
        lrnn_piece *piece = &bulk->pieces[i < bulk->count ? i : 2 * bulk->count - 1 - i];
        const uint32_t last = __atomic_load_n(&piece->thread, __ATOMIC_RELAXED);
        if ((i < bulk->count && last != thread) || __atomic_load_n(&piece->turn, __ATOMIC_RELAXED) == bulk->turn ||
            __atomic_exchange_n(&piece->turn, bulk->turn, __ATOMIC_RELAXED) == bulk->turn)
            continue;
        __atomic_store_n(&piece->thread, thread, __ATOMIC_RELAXED);
        job->work(job->user, piece);
    }
}

static const lrnn_error *first_error(const lrnn_bulk *bulk, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (bulk->pieces[i].heap.error.status != LRNN_OK)
            return &bulk->pieces[i].heap.error;
    return NULL;
}

bool lrnn_each_piece(lrnn_bulk *bulk, lrnn_piece_work *work, void *user) {
    const uint32_t threads = lrnn_bulk_threads(bulk);
    bulk->turn++;
    lrnn_run_threads(threads < bulk->count ? threads : bulk->count, take_pieces, &(piece_job){bulk, work, user});
    return !first_error(bulk, bulk->count);
}

bool lrnn_all_pieces(lrnn_bulk *bulk, lrnn_piece_work *work, void *user) {
    return lrnn_each_piece(bulk, work, user) || lrnn_pass_error(&bulk->heap->error, first_error(bulk, bulk->count));
}

void lrnn_assign_places(lrnn_bulk *bulk, size_t ends[2]) {
    for (lrnn_piece *piece = bulk->pieces; piece < bulk->pieces + bulk->count; piece++)
        for (int i = 0; i < 2; i++) {
            const size_t count = piece->places[i];
            piece->places[i] = ends[i];
            ends[i] += count;
        }
}

enum { HUGE_PAGE = 2 << 20 };

static void fault_range(void *pages, uint32_t thread, uint32_t first, uint32_t end) {
    (void)thread;
    for (size_t page = first; page < end; page++)
        __atomic_fetch_or((volatile char *)pages + page * HUGE_PAGE, 0, __ATOMIC_RELAXED);
}

/* The block goes in steps of a page for each thread, and the call that enters a step takes all of it. */
void lrnn_fault_pages(const lrnn_bulk *bulk, void *block, size_t from, size_t to, size_t size) {
    const uint32_t threads = lrnn_bulk_threads(bulk);
    const size_t step = (size_t)threads * HUGE_PAGE, first = (from + step - 1) / step * step;
    const size_t wanted = (to + step - 1) / step * step, end = wanted < size ? wanted : size;
    if (threads > 1 && first + HUGE_PAGE <= end)
        share_ranges(threads, (uint32_t)((end - first) / HUGE_PAGE), 1, fault_range,
                     (char *)block + first + HUGE_PAGE / 2);
}

/* Before slots are emptied for so many entries, which one thread does. */
static bool reserve_slots(lrnn_bulk *bulk, lrnn_words *slots, size_t entries) {
    size_t count = 1;
    while (count < 2 * entries + 2)
        count *= 2;
    return count > INT32_MAX || LRNN_RESERVE_PAGES(bulk, *slots, count);
}

static size_t count_candidates(const lrnn_bulk *bulk) {
    size_t count = 0;
    for (uint32_t i = 0; i < bulk->count; i++)
        count += bulk->pieces[i].candidates.count;
    return count;
}

/* ---- Finding the first of equal candidates ---- */

/* A candidate is known by its place in its piece, times LRNN_WAVE, plus the piece's number. */
static lrnn_candidate *candidate_at(const lrnn_bulk *bulk, uint32_t place) {
    return &bulk->pieces[place % LRNN_WAVE].candidates.items[place / LRNN_WAVE];
}

uint32_t lrnn_id_of(const lrnn_bulk *bulk, const lrnn_candidate *candidate) {
    return (candidate->first == LRNN_NONE ? candidate : candidate_at(bulk, candidate->first))->id;
}

typedef struct {
    lrnn_bulk *bulk;
    lrnn_item_equality *are_equal;
    void *user;
    uint32_t threads;
} firsts_job;

/* Lists, in order, the candidates whose hashes fall to this thread: for each, a hash and then its place. */
static bool list_own_candidates(const firsts_job *job, lrnn_piece *own, uint32_t thread) {
    size_t count = 0;
    for (uint32_t number = 0; number < job->bulk->count; number++) {
        const lrnn_candidate *candidates = job->bulk->pieces[number].candidates.items;
        const uint32_t listed = job->bulk->pieces[number].candidates.count;
        if (listed >= UINT32_MAX / LRNN_WAVE)
            return lrnn_fail(&own->heap.error, LRNN_NO_MEMORY, "a table gets too many entries at once");
        if (!LRNN_RESERVE(&own->heap, own->own_candidates, count + listed + 1))
            return false;
        for (uint32_t i = 0; i < listed; i++) {
            const uint64_t hash = lrnn_mix(0, candidates[i].hash | (uint64_t)candidates[i].id << 32) >> 32;
            own->own_candidates.items[count] = hash << 32 | (i * LRNN_WAVE + number);
            count += (hash & UINT8_MAX) * job->threads >> 8 == thread;
        }
    }
    own->own_candidates.count = (uint32_t)count;
    return true;
}

static bool repeats(const firsts_job *job, uint32_t place, uint32_t earlier) {
    lrnn_candidate *candidate = candidate_at(job->bulk, place);
    const lrnn_candidate *other = candidate_at(job->bulk, earlier);
    const lrnn_piece *pieces = job->bulk->pieces;
    if (candidate->id != other->id || !job->are_equal(job->user, &pieces[place % LRNN_WAVE], candidate->item,
                                                      &pieces[earlier % LRNN_WAVE], other->item))
        return false;
    candidate->first = earlier;
    return true;
}

static void find_own_firsts(void *user, uint32_t thread) {
    const firsts_job *job = user;
    lrnn_piece *own = &job->bulk->pieces[thread];
    lrnn_words *slots = &own->scratch;
    uint32_t shift;
    if (!list_own_candidates(job, own, thread) ||
        !lrnn_clear_slots(&own->heap, slots, &shift, 2 * (size_t)own->own_candidates.count))
        return;
    const uint64_t *listed = own->own_candidates.items;
    for (uint32_t i = 0, count = own->own_candidates.count; i < count; i++) {
        __builtin_prefetch(&slots->items[listed[i + LRNN_AHEAD < count ? i + LRNN_AHEAD : i] >> shift]);
        uint32_t slot = (uint32_t)(listed[i] >> shift), held;
        while ((held = slots->items[slot]) != LRNN_NONE &&
               ((listed[held] ^ listed[i]) >> 32 || !repeats(job, (uint32_t)listed[i], (uint32_t)listed[held])))
            slot = lrnn_next_slot(slots, slot);
        if (held == LRNN_NONE)
            slots->items[slot] = i;
    }
}

bool lrnn_find_firsts(lrnn_bulk *bulk, lrnn_item_equality *are_equal, void *user) {
    firsts_job job = {bulk, are_equal, user, lrnn_bulk_threads(bulk)};
    lrnn_run_threads(job.threads, find_own_firsts, &job);
    const lrnn_error *error = first_error(bulk, job.threads);
    return !error || lrnn_pass_error(&bulk->heap->error, error);
}

/* ---- Growing a hash table ---- */

/* lrnn_fill_slot, while other threads do the same. */
static inline void claim_slot(lrnn_slot_claim claim) {
    for (uint32_t slot = claim.home;; slot = lrnn_next_slot(claim.slots, slot)) {
        uint32_t *held = &claim.slots->items[slot], empty = LRNN_NONE;
        if (__atomic_load_n(held, __ATOMIC_RELAXED) == LRNN_NONE &&
            __atomic_compare_exchange_n(held, &empty, claim.content, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            return;
    }
}

void lrnn_fill_slots(uint32_t first, uint32_t end, lrnn_slot_of *slot_of, void *table) {
    lrnn_slot_claim claims[LRNN_AHEAD];
    for (uint32_t id = first; id < end + LRNN_AHEAD; id++) {
        lrnn_slot_claim *claim = &claims[id % LRNN_AHEAD];
        if (id >= first + LRNN_AHEAD && claim->slots)
            claim_slot(*claim);
        if (id < end && (*claim = slot_of(table, id)).slots)
            lrnn_prefetch_to_write(&claim->slots->items[claim->home]);
    }
}

typedef struct {
    lrnn_slot_of *slot_of;
    void *table;
} refill_job;

static void refill_range(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    (void)thread;
    const refill_job *job = user;
    lrnn_fill_slots(first, end, job->slot_of, job->table);
}

void lrnn_refill_slots(lrnn_bulk *bulk, uint32_t count, lrnn_slot_of *slot_of, void *table) {
    share_ranges(lrnn_bulk_threads(bulk), count, bulk->grain, refill_range, &(refill_job){slot_of, table});
}

/* ---- Names ---- */

/* The first name whose slot has the tag of this hash, or LRNN_NONE. */
static inline uint32_t likely_name(const lrnn_names *names, uint64_t hash) {
    const uint32_t tag = lrnn_tag(&names->slots, hash);
    uint32_t slot = (uint32_t)(hash >> names->shift);
    while (names->slots.items[slot] != LRNN_NONE && (names->slots.items[slot] ^ tag) >= names->slots.count)
        slot = lrnn_next_slot(&names->slots, slot);
    return names->slots.items[slot] == LRNN_NONE ? LRNN_NONE : names->slots.items[slot] ^ tag;
}

void lrnn_seek_names(lrnn_piece *piece, const lrnn_names *names) {
    const uint32_t count = piece->names.count;
    lrnn_sought_name *sought = piece->names.items;
    piece->candidates.count = 0;
    if (!LRNN_RESERVE(&piece->heap, piece->candidates, count))
        return;
    /* A name's slot leads to its entry, and that to its spelling. Each is asked for while the one before arrives. */
    for (uint32_t i = 0; i < count + 3 * LRNN_AHEAD; i++) {
        if (i < count)
            __builtin_prefetch(&names->slots.items[lrnn_name_hash(sought[i].digest, sought[i].length) >> names->shift]);
        uint32_t at = i - LRNN_AHEAD;
        if (at < count) {
            sought[at].id = likely_name(names, lrnn_name_hash(sought[at].digest, sought[at].length));
            __builtin_prefetch(&names->entries.items[sought[at].id == LRNN_NONE ? 0 : sought[at].id]);
        }
        if ((at -= LRNN_AHEAD) < count && sought[at].length > sizeof sought->digest && sought[at].id != LRNN_NONE)
            __builtin_prefetch(lrnn_names_text(names, sought[at].id).text);
        if ((at -= LRNN_AHEAD) >= count)
            continue;
        lrnn_sought_name *name = &sought[at];
        if (name->id != LRNN_NONE && lrnn_is_name(names, name->id, name->text, name->length, name->digest))
            continue;
        if (name->id != LRNN_NONE && (name->id = lrnn_names_find(names, name->text, name->length)) != LRNN_NONE)
            continue;
        const uint32_t hash = (uint32_t)(lrnn_name_hash(name->digest, name->length) >> 32);
        piece->candidates.items[piece->candidates.count++] = (lrnn_candidate){hash, at, LRNN_NONE, 0};
    }
}

static bool names_are_equal(void *user, const lrnn_piece *a, uint32_t a_item, const lrnn_piece *b, uint32_t b_item) {
    (void)user;
    const lrnn_sought_name *x = &a->names.items[a_item], *y = &b->names.items[b_item];
    return x->digest == y->digest && x->length == y->length &&
           (x->length <= sizeof x->digest || memcmp(x->text, y->text, x->length) == 0);
}

static void measure_names(void *user, lrnn_piece *piece) {
    (void)user;
    size_t count = 0, bytes = 0;
    for (const lrnn_candidate *c = piece->candidates.items, *end = c + piece->candidates.count; c < end; c++) {
        count += c->first == LRNN_NONE;
        bytes += c->first == LRNN_NONE ? piece->names.items[c->item].length + 1 : 0;
    }
    piece->places[0] = count;
    piece->places[1] = bytes;
}

static lrnn_slot_claim slot_of_name(void *table, uint32_t id) {
    lrnn_names *names = table;
    const uint64_t hash = lrnn_name_hash(names->entries.items[id].digest, names->entries.items[id].length);
    return (lrnn_slot_claim){&names->slots, (uint32_t)(hash >> names->shift), lrnn_tag(&names->slots, hash) | id};
}

static void place_names(void *user, lrnn_piece *piece) {
    lrnn_names *names = user;
    uint32_t id = (uint32_t)piece->places[0], start = (uint32_t)piece->places[1];
    for (lrnn_candidate *c = piece->candidates.items, *end = c + piece->candidates.count; c < end; c++) {
        if (c->first != LRNN_NONE)
            continue;
        const lrnn_sought_name *name = &piece->names.items[c->item];
        names->entries.items[id] = (lrnn_name){name->digest, start, name->length};
        memcpy(names->spellings.items + start, name->text, name->length);
        start += name->length + 1;
        names->spellings.items[start - 1] = '\0';
        c->id = id++;
    }
    lrnn_fill_slots((uint32_t)piece->places[0], id, slot_of_name, names);
}

static void resolve_names(void *user, lrnn_piece *piece) {
    (void)user;
    for (const lrnn_candidate *c = piece->candidates.items, *end = c + piece->candidates.count; c < end; c++)
        piece->names.items[c->item].id = lrnn_id_of(piece->bulk, c);
}

bool lrnn_add_names(lrnn_bulk *bulk, lrnn_names *names) {
    size_t ends[] = {names->entries.count, names->spellings.count};
    if (count_candidates(bulk) == 0)
        return true;
    if (!lrnn_find_firsts(bulk, names_are_equal, NULL))
        return false;
    lrnn_each_piece(bulk, measure_names, NULL);
    lrnn_assign_places(bulk, ends);
    if (!LRNN_RESERVE_PAGES(bulk, names->entries, ends[0]) || !LRNN_RESERVE(bulk->heap, names->spellings, ends[1]))
        return false;
    if (ends[0] > names->slots.count / 2) {
        if (!reserve_slots(bulk, &names->slots, ends[0]) ||
            !lrnn_clear_slots(bulk->heap, &names->slots, &names->shift, ends[0]))
            return false;
        lrnn_refill_slots(bulk, names->entries.count, slot_of_name, names);
    }
    lrnn_each_piece(bulk, place_names, names);
    names->entries.count = (uint32_t)ends[0];
    names->spellings.count = (uint32_t)ends[1];
    return lrnn_each_piece(bulk, resolve_names, NULL);
}

/* ---- Rows ---- */

static const uint32_t *arguments_of(const lrnn_bulk *bulk, const uint32_t *entry) {
    return entry + LRNN_ENTRY_PAYLOAD + bulk->payload;
}

static inline uint64_t hash_entry(const lrnn_bulk *bulk, const lrnn_database *db, const uint32_t *entry) {
    return lrnn_hash_key(arguments_of(bulk, entry), db->model->logic->arities[entry[LRNN_ENTRY_RELATION]]);
}

LRNN_ALWAYS_INLINE void prefetch_slot(const lrnn_bulk *bulk, const lrnn_database *db, const uint32_t *entry) {
    const lrnn_relation *r = &db->relations[entry[LRNN_ENTRY_RELATION]];
    if (r->count && !r->direct)
        __builtin_prefetch(&r->slots.items[hash_entry(bulk, db, entry) >> r->shift]);
    else if (r->direct && *arguments_of(bulk, entry) < r->direct)
        __builtin_prefetch(&r->slots.items[*arguments_of(bulk, entry)]);
}

void lrnn_seek_rows(lrnn_piece *piece, const lrnn_database *db) {
    const lrnn_bulk *bulk = piece->bulk;
    uint32_t *const start = piece->entries.items, *const end = start + piece->entries.count, *ahead = start;
    uint32_t count = 0;
    for (uint32_t *entry = start; entry < end; count++) {
        if (ahead < end) {
            prefetch_slot(bulk, db, ahead);
            ahead += lrnn_entry_words(bulk, db, ahead);
        }
        if (count < LRNN_AHEAD)
            continue;
        entry[LRNN_ENTRY_ATOM] = lrnn_find(db, entry[LRNN_ENTRY_RELATION], arguments_of(bulk, entry));
        entry += lrnn_entry_words(bulk, db, entry);
    }
    piece->candidates.count = 0;
    if (!LRNN_RESERVE(&piece->heap, piece->candidates, count))
        return;
    for (uint32_t *entry = start; entry < end; entry += lrnn_entry_words(bulk, db, entry)) {
        const uint32_t relation = entry[LRNN_ENTRY_RELATION], arity = db->model->logic->arities[relation];
        if (entry[LRNN_ENTRY_ATOM] != LRNN_NONE)
            entry[LRNN_ENTRY_ATOM] = lrnn_row(db, relation, arity, entry[LRNN_ENTRY_ATOM])[arity];
        else
            piece->candidates.items[piece->candidates.count++] = (lrnn_candidate){
                (uint32_t)(hash_entry(bulk, db, entry) >> 32), (uint32_t)(entry - start), LRNN_NONE, relation};
    }
}

typedef struct {
    lrnn_database *db;
    bool are_facts;
} row_job;

static bool rows_are_equal(void *user, const lrnn_piece *a, uint32_t a_item, const lrnn_piece *b, uint32_t b_item) {
    const uint32_t *x = a->entries.items + a_item, *y = b->entries.items + b_item;
    const uint32_t arity = ((const row_job *)user)->db->model->logic->arities[x[LRNN_ENTRY_RELATION]];
    uint32_t difference = 0;
    for (uint32_t i = 0; i < arity; i++)
        difference |= arguments_of(a->bulk, x)[i] ^ arguments_of(a->bulk, y)[i];
    return !difference;
}

/* Counts the new rows of each predicate in `row_places`. */
static void measure_rows(void *user, lrnn_piece *piece) {
    const uint32_t predicate_count = ((const row_job *)user)->db->model->predicate_count;
    if (!LRNN_RESERVE(&piece->heap, piece->row_places, (size_t)predicate_count + LRNN_LINE_WORDS))
        return;
    uint32_t *counts = memset(piece->row_places.items, 0, predicate_count * sizeof *counts), total = 0;
    for (const lrnn_candidate *c = piece->candidates.items, *end = c + piece->candidates.count; c < end; c++) {
        counts[c->id] += c->first == LRNN_NONE;
        total += c->first == LRNN_NONE;
    }
    piece->places[0] = total;
    piece->places[1] = 0;
}

typedef struct {
    lrnn_relation *relation;
    uint32_t arity;
} row_table;

static inline lrnn_slot_claim slot_of_row(void *table, uint32_t row) {
    lrnn_relation *r = ((const row_table *)table)->relation;
    const uint32_t arity = ((const row_table *)table)->arity, *cells = r->rows.items + (size_t)row * (arity + 1);
    const uint64_t hash = lrnn_hash_key(cells, arity);
    return (lrnn_slot_claim){&r->slots, r->direct ? *cells : (uint32_t)(hash >> r->shift), lrnn_row_tag(r, hash) | row};
}

static lrnn_slot_claim slot_of_atom(void *table, uint32_t id) {
    lrnn_database *db = table;
    const lrnn_ground_atom *atom = &db->atoms.items[id];
    return slot_of_row(&(row_table){&db->relations[atom->predicate], db->model->logic->arities[atom->predicate]},
                       atom->row);
}

/* Gives each piece the number of its first new row, and counts those rows in the relation. */
static bool make_room_for_rows(lrnn_bulk *bulk, lrnn_database *db, uint32_t predicate) {
    lrnn_relation *r = &db->relations[predicate];
    const uint32_t arity = db->model->logic->arities[predicate];
    size_t count = r->count;
    for (lrnn_piece *piece = bulk->pieces; piece < bulk->pieces + bulk->count; piece++) {
        const uint32_t added = piece->row_places.items[predicate];
        piece->row_places.items[predicate] = (uint32_t)count;
        count += added;
    }
    if (count == r->count)
        return true;
    if (!LRNN_RESERVE_PAGES(bulk, r->rows, count * (arity + 1)))
        return false;
    if (r->direct ? db->constants.entries.count > r->direct : r->count == 0 || count > r->slots.count / 2) {
        if ((arity > 1 && !reserve_slots(bulk, &r->slots, count)) || !lrnn_clear_row_slots(db, predicate, count))
            return false;
        lrnn_refill_slots(bulk, r->count, slot_of_row, &(row_table){r, arity});
    }
    r->count = (uint32_t)count;
    r->rows.count = (uint32_t)count * (arity + 1);
    return true;
}

/* The slots come last, as claiming one would wait for the writes before it. */
static void place_rows(void *user, lrnn_piece *piece) {
    const row_job *job = user;
    lrnn_database *db = job->db;
    const uint32_t first_atom = (uint32_t)piece->places[0];
    uint32_t atom = first_atom;
    for (lrnn_candidate *c = piece->candidates.items, *end = c + piece->candidates.count; c < end; c++) {
        if (c->first != LRNN_NONE)
            continue;
        const uint32_t *entry = piece->entries.items + c->item, predicate = c->id;
        const uint32_t arity = db->model->logic->arities[predicate], row = piece->row_places.items[predicate]++;
        uint32_t *cells = db->relations[predicate].rows.items + (size_t)row * (arity + 1);
        for (uint32_t i = 0; i < arity; i++)
            cells[i] = arguments_of(piece->bulk, entry)[i];
        cells[arity] = c->id = atom;
        const uint32_t value = job->are_facts ? entry[LRNN_ENTRY_PAYLOAD] : LRNN_NONE;
        db->atoms.items[atom++] = (lrnn_ground_atom){predicate, row, LRNN_NONE, value, LRNN_NONE, LRNN_NONE};
    }
    lrnn_fill_slots(first_atom, atom, slot_of_atom, db);
}

static void resolve_rows(void *user, lrnn_piece *piece) {
    (void)user;
    for (const lrnn_candidate *c = piece->candidates.items, *end = c + piece->candidates.count; c < end; c++)
        piece->entries.items[c->item + LRNN_ENTRY_ATOM] = lrnn_id_of(piece->bulk, c);
}

bool lrnn_add_rows(lrnn_bulk *bulk, lrnn_database *db, bool are_facts) {
    row_job job = {db, are_facts};
    size_t ends[] = {db->atoms.count, 0};
    if (count_candidates(bulk) == 0)
        return true;
    if (!lrnn_find_firsts(bulk, rows_are_equal, &job) || !lrnn_all_pieces(bulk, measure_rows, &job))
        return false;
    lrnn_assign_places(bulk, ends);
    if (!LRNN_RESERVE_PAGES(bulk, db->atoms, ends[0]))
        return false;
    for (uint32_t predicate = 0; predicate < db->model->predicate_count; predicate++)
        if (!make_room_for_rows(bulk, db, predicate))
            return false;
    lrnn_each_piece(bulk, place_rows, &job);
    db->atoms.count = (uint32_t)ends[0];
    return lrnn_each_piece(bulk, resolve_rows, NULL);
}
