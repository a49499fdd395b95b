/* Runs a divisible join on threads. A piece is a range of the outer loop's rows, and its threads run the emitted join
 * itself, on a copy of the database whose writes go to the piece. Rows differ in their work, as hubs do, so each wave
 * takes as many as the last one shows to be right.
 *
 * The matches are kept until the join ends, in buckets by their head. Each bucket then fits a cache, and is turned into
 * groundings, which come to lie together for each head. Atoms and groundings get the order that one thread gives. */
#include "engine/bulk.h"

enum { BUCKET_BITS = 6, BUCKETS = 1 << BUCKET_BITS, NEIGHBOURING_ATOMS = 64 };

typedef struct {
    lrnn_bulk *bulk;
    lrnn_database *db;
    const lrnn_clause *clause;
    uint32_t body_length, entry_words;
    lrnn_index *no_indexes; /* as many as the database has, all empty */

    lrnn_words matches; /* for each: its head, then its body */
    lrnn_words starts;  /* for each piece so far: where each of its buckets starts among those, and where they end */
    uint32_t bucket_starts[BUCKETS]; /* among the groundings */
} join_job;

/* What a piece's join runs on. */
typedef struct {
    lrnn_database db;
    join_job *job;
    lrnn_piece *piece;
} join_copy;

/* ---- One piece ---- */

static bool list_match(lrnn_database *db, uint32_t rule, const uint32_t *head, const uint32_t *body) {
    const join_copy *copy = (const join_copy *)db;
    lrnn_words *entries = &copy->piece->entries;
    const uint32_t words = copy->job->entry_words, body_length = copy->job->body_length, start = entries->count;
    if (db->groundings_left-- == 0)
        return lrnn_fail(&db->heap->error, LRNN_NO_MEMORY, "a piece has too many groundings");
    if (!LRNN_RESERVE(db->heap, *entries, (size_t)start + words))
        return false;
    uint32_t *entry = entries->items + start;
    entries->count = start + words;
    entry[LRNN_ENTRY_RELATION] = db->model->rules[rule].head;
    for (uint32_t i = 0; i < body_length; i++)
        entry[LRNN_ENTRY_PAYLOAD + i] = body[i];
    for (uint32_t i = LRNN_ENTRY_PAYLOAD + body_length; i < words; i++)
        entry[i] = *head++;
    return true;
}

static uint32_t want_index(lrnn_database *db, uint32_t index, const uint32_t *key) {
    (void)key;
    ((join_copy *)db)->piece->wanted_index = index;
    lrnn_fail(&db->heap->error, LRNN_NO_MEMORY, "an index is behind");
    return LRNN_NONE;
}

/* Each piece may use its share of the budget, so that together they keep to it. */
static void run_copy(join_job *job, lrnn_piece *piece, const lrnn_detour *detour, lrnn_index *indexes) {
    join_copy copy = {*job->db, job, piece};
    copy.db.heap = &piece->heap;
    copy.db.detour = detour;
    copy.db.indexes = indexes;
    copy.db.share_first = piece->first;
    copy.db.share_end = piece->end;
    copy.db.groundings_left /= LRNN_WAVE;
    copy.db.tries_left /= LRNN_WAVE;
    const uint64_t tries = copy.db.tries_left;
    job->clause->join(&copy.db, job->clause->site);
    piece->places[1] = (size_t)(tries - copy.db.tries_left);
}

/* ---- Scouting ----
 *
 * Each step along an index's chain would wait for memory. So the join first runs with indexes that find nothing, but
 * note where their chains start. Those are then walked side by side, which leaves them in the cache. */

static bool stop_scouting(lrnn_database *db, uint32_t rule, const uint32_t *head, const uint32_t *body) {
    (void)db, (void)rule, (void)head, (void)body;
    return false;
}

static uint32_t note_chain(lrnn_database *db, uint32_t index, const uint32_t *key) {
    const join_copy *copy = (const join_copy *)db;
    lrnn_database *whole = copy->job->db;
    if (whole->indexes[index].chain.count < db->relations[db->model->logic->indexes[index].relation].count)
        return want_index(db, index, key);
    const lrnn_candidate chain = {.item = lrnn_first(whole, index, key), .id = index};
    if (copy->piece->candidates.count < copy->job->bulk->grain)
        (void)LRNN_PUSH(db->heap, copy->piece->candidates, chain);
    return LRNN_NONE;
}

/* Where a chain goes on to the neighbouring row, it is taken to lie together. */
static void walk_chains(const lrnn_database *db, lrnn_candidate *chains, uint32_t count, uint32_t most_steps) {
    enum { ROWS_PER_LINE = 4, MOST_NEIGHBOURS = 64 };
    for (uint32_t steps = 0, kept = 0; count > 1 && steps < most_steps; steps += count, count = kept) {
        kept = 0;
        for (uint32_t i = 0; i < count; i++) {
            const uint32_t row = chains[i].item, index = chains[i].id, relation = db->indexes[index].relation;
            if (row == LRNN_NONE)
                continue;
            const lrnn_chain_link *link = &db->indexes[index].chain.items[row];
            const uint32_t arity = db->model->logic->arities[relation];
            const bool lies_together = link->next == row - 1 && row > 0;
            __builtin_prefetch(lrnn_row(db, relation, arity, row));
            for (uint32_t back = ROWS_PER_LINE; lies_together && back < link->remaining && back < MOST_NEIGHBOURS;
                 back += ROWS_PER_LINE) {
                __builtin_prefetch(lrnn_row(db, relation, arity, row - back));
                __builtin_prefetch(link - back);
            }
            chains[kept] = (lrnn_candidate){.item = link->next, .id = index};
            kept += link->next != LRNN_NONE && !lies_together;
        }
    }
}

static void join_piece(void *user, lrnn_piece *piece) {
    static const lrnn_detour scouting = {stop_scouting, note_chain}, listing = {list_match, want_index};
    join_job *job = user;
    if (__atomic_load_n(&job->bulk->has_failed, __ATOMIC_RELAXED))
        return;
    run_copy(job, piece, &scouting, job->no_indexes);
    walk_chains(job->db, piece->candidates.items, piece->candidates.count, 2 * job->bulk->grain);
    if (piece->heap.error.status == LRNN_OK)
        run_copy(job, piece, &listing, job->db->indexes);
    if (piece->heap.error.status == LRNN_OK)
        lrnn_seek_rows(piece, job->db);
    else
        __atomic_store_n(&job->bulk->has_failed, true, __ATOMIC_RELAXED);
}

/* ---- From matches to groundings ---- */

static inline uint32_t bucket_of(uint32_t atom) {
    return (uint32_t)(lrnn_mix(0, atom / NEIGHBOURING_ATOMS) >> (64 - BUCKET_BITS));
}

static void sort_matches(void *user, lrnn_piece *piece) {
    const join_job *job = user;
    const uint32_t *const first = piece->entries.items, *const end = first + piece->entries.count;
    const uint32_t words = 1 + job->body_length, entry_words = job->entry_words;
    uint32_t *starts = job->starts.items + piece->places[1], next[BUCKETS] = {0};
    for (const uint32_t *entry = first; entry < end; entry += entry_words)
        next[bucket_of(entry[LRNN_ENTRY_ATOM])] += words;
    starts[0] = (uint32_t)piece->places[0];
    for (uint32_t bucket = 0; bucket < BUCKETS; bucket++) {
        starts[bucket + 1] = starts[bucket] + next[bucket];
        next[bucket] = starts[bucket];
    }
    for (const uint32_t *entry = first; entry < end; entry += entry_words) {
        uint32_t *at = &next[bucket_of(entry[LRNN_ENTRY_ATOM])], *match = job->matches.items + *at;
        *at += words;
        for (uint32_t i = 0; i < words; i++)
            match[i] = entry[LRNN_ENTRY_ATOM + i];
    }
}

static void keep_matches(join_job *job) {
    lrnn_bulk *bulk = job->bulk;
    lrnn_database *db = job->db;
    size_t count = 0, ends[] = {job->matches.count, job->starts.count};
    for (lrnn_piece *piece = bulk->pieces; piece < bulk->pieces + bulk->count; piece++) {
        count += piece->entries.count / job->entry_words;
        db->tries_left -= piece->places[1];
    }
    db->groundings_left -= count;
    if (!lrnn_add_rows(bulk, db, false))
        return;
    for (lrnn_piece *piece = bulk->pieces; piece < bulk->pieces + bulk->count; piece++) {
        piece->places[0] = (size_t)piece->entries.count / job->entry_words * (1 + job->body_length);
        piece->places[1] = BUCKETS + 1;
    }
    lrnn_assign_places(bulk, ends);
    if (!LRNN_RESERVE_PAGES(bulk, job->matches, ends[0] + 1) || !LRNN_RESERVE(db->heap, job->starts, ends[1]))
        return;
    lrnn_each_piece(bulk, sort_matches, job);
    job->matches.count = (uint32_t)ends[0];
    job->starts.count = (uint32_t)ends[1];
}

/* No atom has a neuron yet, so that field serves to count a head's matches, from LRNN_NONE. The first match takes room
 * for all of them, and puts LRNN_NONE back. */
static void link_bucket(const join_job *job, uint32_t bucket) {
    lrnn_ground_atom *atoms = job->db->atoms.items;
    uint32_t *groundings = job->db->groundings.items, free = job->bucket_starts[bucket];
    const uint32_t *matches = job->matches.items, *const last = job->starts.items + job->starts.count;
    const uint32_t length = job->body_length, words = LRNN_GROUNDING_BODY + length, rule = job->clause->rule;
    for (const uint32_t *start = job->starts.items + bucket; start < last; start += BUCKETS + 1)
        for (uint32_t at = start[0], end = start[1]; at < end; at += 1 + length)
            atoms[matches[at]].neuron++;
    for (const uint32_t *start = job->starts.items + bucket; start < last; start += BUCKETS + 1)
        for (uint32_t at = start[0], end = start[1]; at < end; at += 1 + length) {
            lrnn_ground_atom *head = &atoms[matches[at]];
            const uint32_t count = head->neuron + 1, place = count ? free : head->groundings + words;
            free += count * words;
            groundings[place + LRNN_GROUNDING_NEXT] = head->groundings;
            groundings[place + LRNN_GROUNDING_RULE] = rule;
            for (uint32_t i = 0; i < length; i++)
                groundings[place + LRNN_GROUNDING_BODY + i] = matches[at + 1 + i];
            head->groundings = place;
            head->neuron = LRNN_NONE;
        }
}

static void link_buckets(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    (void)thread;
    for (uint32_t bucket = first; bucket < end; bucket++)
        link_bucket(user, bucket);
}

static void link_matches(join_job *job) {
    lrnn_database *db = job->db;
    size_t end = db->groundings.count;
    for (uint32_t bucket = 0; bucket < BUCKETS; bucket++) {
        size_t words = 0;
        for (uint32_t at = bucket; at < job->starts.count; at += BUCKETS + 1)
            words += job->starts.items[at + 1] - job->starts.items[at];
        job->bucket_starts[bucket] = (uint32_t)end;
        end += words / (1 + job->body_length) * (LRNN_GROUNDING_BODY + job->body_length);
    }
    if (job->matches.count > 0 && !lrnn_failed(db) && LRNN_RESERVE_PAGES(job->bulk, db->groundings, end)) {
        job->bulk->share(lrnn_bulk_threads(job->bulk), BUCKETS, 1, link_buckets, job);
        db->groundings.count = (uint32_t)end;
        db->has_fired[job->clause->rule] = true;
    }
    job->matches.count = job->starts.count = 0;
}

/* ---- Waves ---- */

static void join_rows(lrnn_database *db, const lrnn_clause *clause, uint32_t first, uint32_t end) {
    db->share_first = first;
    db->share_end = end;
    clause->join(db, clause->site);
    db->share_first = 0;
    db->share_end = LRNN_NONE;
}

static bool update_wanted_index(const join_job *job) {
    for (const lrnn_piece *piece = job->bulk->pieces; piece < job->bulk->pieces + job->bulk->count; piece++)
        if (piece->wanted_index != LRNN_NONE) {
            lrnn_database *db = job->db;
            const size_t rows = db->relations[db->model->logic->indexes[piece->wanted_index].relation].count;
            return LRNN_RESERVE_PAGES(job->bulk, db->indexes[piece->wanted_index].chain, rows) &&
                   lrnn_update_index(db, piece->wanted_index);
        }
    return false;
}

/* Returns how much work those rows were, in matches and rows tried. */
static uint64_t join_wave(join_job *job, uint32_t first, uint32_t end) {
    lrnn_bulk *bulk = job->bulk;
    lrnn_database *db = job->db;
    const uint64_t tries = db->tries_left, groundings = db->groundings_left;
    bool is_joined;
    do {
        if (!lrnn_begin_wave(bulk, end - first < LRNN_WAVE ? end - first : LRNN_WAVE))
            return 0;
        for (uint32_t i = 0; i < bulk->count; i++) {
            bulk->pieces[i].first = first + (uint32_t)((uint64_t)(end - first) * i / bulk->count);
            bulk->pieces[i].end = first + (uint32_t)((uint64_t)(end - first) * (i + 1) / bulk->count);
        }
        is_joined = lrnn_each_piece(bulk, join_piece, job);
    } while (!is_joined && update_wanted_index(job));
    if (is_joined) {
        keep_matches(job);
    } else if (!lrnn_failed(db)) {
        link_matches(job);
        join_rows(db, job->clause, first, end);
    }
    return groundings - db->groundings_left + (tries - db->tries_left) / 8;
}

static void join_in_waves(join_job *job, uint32_t row_count) {
    const uint64_t wanted = (uint64_t)LRNN_WAVE * job->bulk->grain;
    uint64_t rows = LRNN_WAVE;
    for (uint32_t first = 0, end; first < row_count && !lrnn_failed(job->db); first = end) {
        end = rows < row_count - first ? first + (uint32_t)rows : row_count;
        const uint64_t work = join_wave(job, first, end) + (end - first), fitting = (end - first) * wanted / work;
        rows = fitting < LRNN_WAVE ? LRNN_WAVE : fitting < 8 * rows ? fitting : 8 * rows;
    }
    link_matches(job);
}

void lrnn_join_in_bulk(lrnn_bulk *bulk, lrnn_database *db, const lrnn_clause *clause) {
    db->outer_count = 0;
    if (lrnn_has_grown_large(bulk, db))
        join_rows(db, clause, 0, 0);
    if (db->outer_count <= bulk->grain / 32) {
        clause->join(db, clause->site);
        return;
    }
    const lrnn_rule *rule = &db->model->rules[clause->rule];
    const size_t index_bytes = db->model->logic->index_count * sizeof(lrnn_index);
    join_job job = {bulk,
                    db,
                    clause,
                    rule->visible_count,
                    LRNN_ENTRY_PAYLOAD + rule->visible_count + db->model->logic->arities[rule->head],
                    .no_indexes = lrnn_allocate(db->heap, index_bytes)};
    bulk->payload = rule->visible_count;
    db->lists_heads = false; /* the wiring of a large example does without them */
    if (job.no_indexes)
        join_in_waves(&job, db->outer_count);
    lrnn_release(db->heap, job.no_indexes, index_bytes);
    LRNN_FREE(db->heap, job.matches);
    LRNN_FREE(db->heap, job.starts);
}
