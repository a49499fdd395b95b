/* Grounds one large example on several threads, with the same result on any number of them.
 *
 * The work is cut into pieces, by a rule that looks only at the data, and goes a wave of pieces at a time:
 *
 *  1. Threads take the pieces. They only read the example's tables, and list what they would add to them.
 *  2. The lists are merged, also on threads. Of equal entries the first counts, and entries are numbered in order.
 *
 * That is how names, rows and neurons are added. Since a table then gets many keys at once, it can prefetch them all.
 * A piece that fails has changed nothing. It is done again by the plain code, which finds the error and words it.
 *
 *     bulk.c          the waves, and names and rows
 *     bulk_join.c     joins
 *     bulk_graph.c    neurons, and wiring
 *     bulk_encode.c   encoding
 *     dataset/bulk_facts.c   reading text and columns
 *
 * The rest of the engine reaches these files only through the first fields of lrnn_bulk, so predictors lack them. */
#ifndef LRNN_BULK_H
#define LRNN_BULK_H

#include "engine/wiring.h"

enum { LRNN_WAVE = 64 }; /* pieces */

/* What a piece would add to a table. */
typedef struct {
    uint32_t hash;
    uint32_t item;  /* among the piece's names, entries or neurons */
    uint32_t first; /* LRNN_NONE, or where an equal candidate is that comes before it */
    uint32_t id;    /* its kind, as unequal kinds never merge; and later the number that it gets */
} lrnn_candidate;

typedef struct {
    const char *text;
    uint64_t digest;
    uint32_t length, id;
} lrnn_sought_name;

/* An entry is a row that is to be added: these words, then the wave's `payload` words, then its arguments. */
enum { LRNN_ENTRY_RELATION, LRNN_ENTRY_ATOM, LRNN_ENTRY_PAYLOAD };

typedef struct {
    lrnn_heap heap; /* of all that follows */
    lrnn_bulk *bulk;
    uint32_t thread, turn; /* that took it last, and in which of the wave's steps */
    uint32_t first, end;   /* of the rows that it covers */

    LRNN_ARRAY(lrnn_candidate) candidates;
    size_t places[2]; /* how many records it adds, and how many of their parts; then where those go */
    LRNN_ARRAY(lrnn_sought_name) names;
    lrnn_words entries, row_places;
    uint32_t wanted_index; /* that a join found behind its relation, or LRNN_NONE */

    lrnn_graph graph;
    lrnn_words depths, merged; /* for each own neuron: above how many others it stands, and which it became */
    uint32_t depth_count;
    lrnn_wiring wiring;

    /* Scratch, not of the piece but of the thread with its number. */
    LRNN_ARRAY(uint64_t) own_candidates;
    lrnn_words scratch;
} lrnn_piece;

typedef void lrnn_range_work(void *user, uint32_t thread, uint32_t first, uint32_t end);

struct lrnn_bulk {
    void (*join)(lrnn_bulk *bulk, lrnn_database *db, const lrnn_clause *clause);
    /* False if the example is too small for it. */
    bool (*wire)(lrnn_bulk *bulk, lrnn_wiring *wiring, const lrnn_answer *answers, uint32_t count);
    /* Gives back the memory of the hash tables and indexes. */
    void (*shed)(lrnn_bulk *bulk, lrnn_database *db);
    const lrnn_network *(*encode)(lrnn_bulk *bulk, lrnn_encoder *encoder, const lrnn_graph *graph,
                                  const lrnn_output *outputs, uint32_t count);
    /* Shares out `count` items among up to `threads` threads, `turn` at a time. */
    void (*share)(uint32_t threads, uint32_t count, uint32_t turn, lrnn_range_work *work, void *user);

    lrnn_heap *heap;
    uint32_t most_threads;
    uint32_t grain; /* the groundings of one piece. All other sizes are in proportion to it */

    lrnn_piece *pieces; /* NULL until an example is large */
    uint32_t count;     /* of those in this wave */
    uint32_t turn, payload;
    bool has_failed;    /* so the pieces that are left need not be begun */
    lrnn_arena network; /* holds the last network, if it was large */
};

/* Any `grain` gives the same values, but for rounding. Only tests want another than 0, which is the usual one. */
lrnn_bulk lrnn_new_bulk(lrnn_heap *heap, uint32_t most_threads, uint32_t grain);
void lrnn_bulk_free(lrnn_bulk *bulk);

/* A smaller example fits the processor's caches, and is faster without all this. */
static inline bool lrnn_is_large(const lrnn_bulk *bulk, size_t count) {
    return count >= (size_t)32 * bulk->grain;
}

static inline bool lrnn_has_grown_large(const lrnn_bulk *bulk, const lrnn_database *db) {
    return lrnn_is_large(bulk, (size_t)db->atoms.count + db->groundings.count / 4);
}

/* ---- Waves ---- */

/* From 1 to LRNN_WAVE: those that are free now. */
uint32_t lrnn_bulk_threads(const lrnn_bulk *bulk);

/* Begins a wave of `count` empty pieces. False if memory runs out. */
bool lrnn_begin_wave(lrnn_bulk *bulk, uint32_t count);

/* Forgets what it has listed, and its error. */
void lrnn_empty_piece(lrnn_piece *piece);

typedef void lrnn_piece_work(void *user, lrnn_piece *piece);

/* One step of the wave, on threads. False if some piece's heap has an error. */
bool lrnn_each_piece(lrnn_bulk *bulk, lrnn_piece_work *work, void *user);

/* The same, and the first such error goes to the bulk's heap. */
bool lrnn_all_pieces(lrnn_bulk *bulk, lrnn_piece_work *work, void *user);

typedef bool lrnn_item_equality(void *user, const lrnn_piece *a, uint32_t a_item, const lrnn_piece *b, uint32_t b_item);

/* Sets `first` in each of the wave's candidates that has an earlier equal. False if memory runs out. */
bool lrnn_find_firsts(lrnn_bulk *bulk, lrnn_item_equality *are_equal, void *user);

/* The number of a candidate, once the first ones have theirs. */
uint32_t lrnn_id_of(const lrnn_bulk *bulk, const lrnn_candidate *candidate);

/* Turns the counts in each piece's `places` into places, from `ends` on, and moves those past them. */
void lrnn_assign_places(lrnn_bulk *bulk, size_t ends[2]);

/* Has threads take the first faults on the pages of a block, from byte `from` to `to` and a little further. Pieces that
 * write side by side would else wait for the same huge page, one after another. It changes no byte. */
void lrnn_fault_pages(const lrnn_bulk *bulk, void *block, size_t from, size_t to, size_t size);

/* LRNN_RESERVE on the bulk's heap, for items that threads are about to write. */
#define LRNN_RESERVE_PAGES(bulk, array, wanted)                                                                        \
    (LRNN_RESERVE((bulk)->heap, array, wanted) &&                                                                      \
     (lrnn_fault_pages(bulk, (array).items, (array).count * sizeof *(array).items, (wanted) * sizeof *(array).items,   \
                       (array).capacity * sizeof *(array).items),                                                      \
      true))

/* So many items ahead, loops ask for the memory that they will need. A function that only prefetches must be
 * LRNN_ALWAYS_INLINE, or GCC drops its calls. */
enum { LRNN_AHEAD = 32 };

/* Takes the line from other processors too. Compilers use this instruction only if told that it exists, though every
 * x86-64 accepts it. */
LRNN_ALWAYS_INLINE void lrnn_prefetch_to_write(const void *address) {
#ifdef __x86_64__
    __asm__ volatile("prefetchw %0" : : "m"(*(const char *)address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* Counters of different threads keep so far apart, or they would share a line of the cache. */
enum { LRNN_LINE_WORDS = 32 };

/* Where a record of a table belongs. `slots` is NULL if it is to have none. */
typedef struct {
    lrnn_words *slots;
    uint32_t home, content;
} lrnn_slot_claim;

typedef lrnn_slot_claim lrnn_slot_of(void *table, uint32_t id);

/* Enters the records from `first` to `end`, while other threads may enter others. */
void lrnn_fill_slots(uint32_t first, uint32_t end, lrnn_slot_of *slot_of, void *table);

/* Enters `count` records on threads, into slots that have just been emptied. */
void lrnn_refill_slots(lrnn_bulk *bulk, uint32_t count, lrnn_slot_of *slot_of, void *table);

/* ---- Names ---- */

/* Borrows the text until the wave ends. Returns the name's place in the piece. */
static inline uint32_t lrnn_list_name(lrnn_piece *piece, const char *text, uint32_t length) {
    (void)LRNN_PUSH(&piece->heap, piece->names, (lrnn_sought_name){text, lrnn_name_digest(text, length), length, 0});
    return piece->names.count - 1;
}

/* Looks the piece's names up. Call it as the last part of the step that lists them. */
void lrnn_seek_names(lrnn_piece *piece, const lrnn_names *names);

/* Adds those that were missing. Each listed name then has its `id`. */
bool lrnn_add_names(lrnn_bulk *bulk, lrnn_names *names);

/* ---- Rows ---- */

static inline uint32_t lrnn_entry_words(const lrnn_bulk *bulk, const lrnn_database *db, const uint32_t *entry) {
    return LRNN_ENTRY_PAYLOAD + bulk->payload + db->model->logic->arities[entry[LRNN_ENTRY_RELATION]];
}

/* The same two steps for the entries, which get their atoms. With `are_facts`, a new atom's value is its payload. */
void lrnn_seek_rows(lrnn_piece *piece, const lrnn_database *db);
bool lrnn_add_rows(lrnn_bulk *bulk, lrnn_database *db, bool are_facts);

/* ---- Neurons ---- */

/* Empties the piece's graph, to hold data for `whole`. */
bool lrnn_begin_data_part(lrnn_piece *piece, const lrnn_graph *whole);

/* Call it when the piece's graph is made. */
void lrnn_end_part(lrnn_piece *piece);

/* Adds the own neurons of all pieces, unless they merge. */
bool lrnn_merge_parts(lrnn_bulk *bulk, lrnn_graph *whole);

/* After that: which neuron of the whole one of the piece's has become. */
static inline uint32_t lrnn_merged_neuron(const lrnn_piece *piece, uint32_t neuron) {
    const uint32_t own = neuron - piece->graph.first_own;
    return own < piece->merged.count ? piece->merged.items[own] : neuron;
}

/* ---- The steps that lrnn_bulk points to ---- */

void lrnn_join_in_bulk(lrnn_bulk *bulk, lrnn_database *db, const lrnn_clause *clause);
bool lrnn_wire_in_bulk(lrnn_bulk *bulk, lrnn_wiring *wiring, const lrnn_answer *answers, uint32_t count);
const lrnn_network *lrnn_encode_in_bulk(lrnn_bulk *bulk, lrnn_encoder *encoder, const lrnn_graph *graph,
                                        const lrnn_output *outputs, uint32_t count);

#endif
