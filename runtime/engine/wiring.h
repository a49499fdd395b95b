/* Makes the neurons of the atoms beneath a query, inputs first, by calling each rule's emitted wiring. */
#ifndef LRNN_WIRING_H
#define LRNN_WIRING_H

#include "engine/database.h"
#include "engine/encoder.h"
#include "engine/graph.h"
#include "engine/grounder.h"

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

enum { LRNN_SIGNATURE_KEYS = 7, LRNN_SIGNATURE_BITS = 8 };

/* All that decides an atom's neuron, where it has few groundings. */
typedef struct {
    uint32_t count, neuron;
    uint64_t keys[LRNN_SIGNATURE_KEYS];
} lrnn_signature;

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
    LRNN_ARRAY(lrnn_signature) signatures;              /* of the last atoms, by their hashes */
    uint8_t signature_counts[1 << LRNN_SIGNATURE_BITS]; /* 0 for those of earlier examples */
} lrnn_wiring;

/* Sets the atom's neuron. False on failure. */
bool lrnn_wire_beneath(lrnn_wiring *wiring, uint32_t atom);

/* The same for all these atoms at once, and faster, where none is wired yet and db->heads was kept. */
bool lrnn_wire_acyclic(lrnn_wiring *wiring, const lrnn_answer *answers, uint32_t count);

/* What a query reads of a wired atom: its neuron, or the logit beneath that. */
lrnn_output lrnn_output_of_atom(lrnn_database *db, uint32_t atom);

void lrnn_wiring_free(lrnn_wiring *wiring);

/* Sets the neuron of one atom, whose kept groundings hold only finished atoms. */
void lrnn_wire_atom(lrnn_wiring *wiring, uint32_t id);

#endif
