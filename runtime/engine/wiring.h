/* Makes the neurons of the atoms beneath a query, inputs first, by calling each rule's emitted wiring. */
#ifndef LRNN_WIRING_H
#define LRNN_WIRING_H

#include "engine/database.h"
#include "engine/graph.h"
#include "engine/grounder.h"
#include "engine/network.h"

/* The offset of an embedding's weight for the atom with these arguments, or LRNN_NONE if memory runs out. */
typedef uint32_t lrnn_embed(void *user, uint32_t embedding, const lrnn_text *arguments, uint32_t arity);

/* An atom whose inputs are being walked. */
typedef struct {
    uint32_t atom, grounding, literal;
    uint32_t reach; /* the lowest place in `unfinished` that it is known to depend on */
} lrnn_walk;

/* Groundings of one rule, whose bodies lie together. */
typedef struct {
    uint32_t rule, position, start, count;
} lrnn_stretch;

/* While an atom is unfinished, its neuron is this flag with its place in `unfinished`. */
#define LRNN_UNFINISHED 0x80000000u

/* Scratch that is kept from example to example. Ready when zeroed and given its first three fields. */
typedef struct lrnn_wiring {
    lrnn_database *db;
    lrnn_embed *embed;
    void *user;
    LRNN_ARRAY(lrnn_walk) visits;
    lrnn_words unfinished;
    LRNN_ARRAY(lrnn_stretch) stretches;
    lrnn_words bodies;
    LRNN_ARRAY(uint64_t) sorted_keys;
    lrnn_words cycle;
    LRNN_ARRAY(uint8_t) marks;
} lrnn_wiring;

/* Sets the atom's neuron. False on failure. */
bool lrnn_wire_beneath(lrnn_wiring *wiring, uint32_t atom);

/* The same for all these atoms at once, and faster, where none is wired yet and db->heads was kept. */
bool lrnn_wire_acyclic(lrnn_wiring *wiring, const lrnn_answer *answers, uint32_t count);

void lrnn_wiring_free(lrnn_wiring *wiring);

/* Sets the neuron of one atom, whose kept groundings hold only finished atoms. */
void lrnn_wire_atom(lrnn_wiring *wiring, uint32_t id);

/* The unfinished atoms from place `first` on are a strongly connected component. Drops the groundings that are not
 * well-founded, and wires the atoms. */
void lrnn_wire_cycle(lrnn_wiring *wiring, uint32_t first);

static inline uint32_t lrnn_body_length(const lrnn_database *db, uint32_t grounding) {
    return db->model->rules[db->groundings.items[grounding + LRNN_GROUNDING_RULE] & ~LRNN_DROPPED].visible_count;
}

/* ---- Answers ---- */

/* Finds the atoms that a query stands for, deriving no more than it needs. */

typedef LRNN_ARRAY(lrnn_answer) lrnn_answer_list;

/* Derives at least the atoms that have the terms of the `bound` arguments. */
void lrnn_derive_matches(lrnn_database *db, uint32_t predicate, const uint32_t *terms, uint64_t bound);

/* Appends the answers of query number `query`. `with_facts` lets variables match what no rule derives, too.
 * False on failure. */
bool lrnn_list_matches(lrnn_answer_list *answers, lrnn_database *db, uint32_t query, uint32_t predicate,
                       const uint32_t *terms, bool with_facts);

/* Of the answers from `first` on, which all have an atom, keeps those whose argument has the type. */
void lrnn_keep_typed_answers(lrnn_answer_list *answers, uint32_t first, const lrnn_database *db, uint32_t argument,
                             uint32_t type);

static inline bool lrnn_answer_query(lrnn_answer_list *answers, lrnn_database *db, uint32_t query, uint32_t predicate,
                                     const uint32_t *terms) {
    return lrnn_list_matches(answers, db, query, predicate, terms, false);
}

/* ---- Bookmark ---- */

/* A state of one example's grounding to go back to, so that endless queries on it take bounded memory.
 *
 * Rows, groundings and neurons are only ever appended, and a hash table's later entries never displace earlier ones. So
 * going back cuts the arrays, empties the later slots, and restores the two kinds of record that change in place. */

/* Empty when zeroed. */
typedef struct {
    LRNN_ARRAY(lrnn_relation) relations; /* only their counts are read */
    LRNN_ARRAY(bool) is_complete;
    LRNN_ARRAY(lrnn_ground_atom) atoms;
    LRNN_ARRAY(lrnn_neuron) neurons;
    uint32_t grounding_words, term_count, hashed_count;
    lrnn_words pending; /* groundings of restored atoms, whose bodies may have changed too */
} lrnn_bookmark;

/* False if memory runs out. */
bool lrnn_set_bookmark(lrnn_bookmark *bookmark, lrnn_database *db);

/* Goes back only once enough has been added to pay for the time that takes. `answers` are those given since the last
 * call. */
void lrnn_return_to_bookmark(lrnn_database *db, lrnn_bookmark *bookmark, const lrnn_answer *answers, uint32_t count);

void lrnn_bookmark_free(lrnn_bookmark *bookmark, lrnn_heap *heap);

/* ---- Encode ---- */

/* Lays out the neurons beneath an example's outputs as a network: level by level, and stage by stage in a level. */

/* Scratch that is kept from example to example. Ready when zeroed and its draft is. */
typedef struct {
    lrnn_draft draft;
    bool omits_tables; /* no cones will be cut */
    lrnn_words order, unsorted, buckets;
    lrnn_words offset_of, number_of; /* for each neuron of the graph: its value's offset, and its place in `order` */
    lrnn_words places;
    LRNN_ARRAY(lrnn_neuron_entry) entries;
    LRNN_ARRAY(lrnn_edge) edges;
    LRNN_ARRAY(lrnn_touch) touches;
} lrnn_encoder;

/* In each output, `value` is a neuron of the graph, or LRNN_NONE. The result is good until the next call. */
const lrnn_network *lrnn_encode(lrnn_encoder *encoder, const lrnn_graph *graph, const lrnn_output *outputs,
                                uint32_t count);
void lrnn_encoder_free(lrnn_encoder *encoder);

#endif
