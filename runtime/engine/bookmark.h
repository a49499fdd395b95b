/* A state of one example's grounding to go back to, so that endless queries on it take bounded memory.
 *
 * Rows, groundings and neurons are only ever appended, and a hash table's later entries never displace earlier ones. So
 * going back cuts the arrays, empties the later slots, and restores the two kinds of record that change in place. */
#ifndef LRNN_BOOKMARK_H
#define LRNN_BOOKMARK_H

#include "engine/database.h"
#include "engine/graph.h"
#include "engine/grounder.h"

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

#endif
