/* The facts of one example as a value. It is read-only once made, so any number of threads and queries may share it.
 *
 *     ... state the facts ...
 *     const lrnn_facts *facts = lrnn_keep_facts(heap, &arena, grounder);
 *     ...
 *     lrnn_state_kept_facts(another, facts);
 *     ... ask, ground ...
 *
 * The other grounder, which is for the same model, gives each constant, value and atom the number that it had in the
 * first, and so makes the same networks. */
#ifndef LRNN_FACTS_H
#define LRNN_FACTS_H

#include "engine/graph.h"
#include "engine/grounder.h"

/* A value by its elements that are not 0. */
typedef struct {
    uint32_t stage, term_count;
    const lrnn_term *terms;
} lrnn_kept_value;

typedef struct {
    uint32_t constant_count, value_count, atom_count, domain_count;
    const lrnn_text *constants;    /* the template's come first */
    const uint32_t *types;         /* of the constants; LRNN_NONE if untyped */
    const lrnn_kept_value *values; /* the first is LRNN_TRUE */
    const uint32_t *atoms;         /* for each: its predicate, its value, and its constants */
    const uint32_t *domain;        /* empty unless a variable ranges over it */
} lrnn_facts;

/* Copies into the arena what has been stated since lrnn_begin_example. Call it before any query is asked.
 * NULL if memory runs out. */
const lrnn_facts *lrnn_keep_facts(lrnn_heap *heap, lrnn_arena *arena, const lrnn_grounder *grounder);

/* Begins an example, and states them. */
bool lrnn_state_kept_facts(lrnn_grounder *grounder, const lrnn_facts *facts);

#endif
