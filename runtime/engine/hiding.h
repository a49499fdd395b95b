/* Hides the facts that queries restate. Under `holds/3 [restates=triple]`, the query holds(a,r,b) is answered as if
 * the example lacked triple(a,r,b).
 *
 * The fact stays where it is. The compiler has made every rule that reads it test that it is not in a second predicate
 * (see compiler/neural/restates.c), so hiding is stating an atom of that predicate. What has been derived from the fact
 * must be forgotten first, which the grounder does by going back to its bookmark. Neurons merge by their structure, so
 * networks of different hidings can share a graph: they have a neuron in common only where they compute the same. */
#ifndef LRNN_HIDING_H
#define LRNN_HIDING_H

#include "engine/database.h"

typedef struct {
    uint32_t query, fact, hidden; /* predicates */
} lrnn_restatement;

typedef struct lrnn_restating {
    const lrnn_restatement *list;
    uint32_t count;
    uint32_t gone; /* the predicate of the constants that leave the domain with the hidden facts, or LRNN_NONE */
    void (*derive)(lrnn_grounder *grounder); /* lrnn_derive_with_hiding, which only such predictors then hold */
} lrnn_restating;

void lrnn_derive_with_hiding(lrnn_grounder *grounder);

/* NULL unless the predicate restates another. */
static inline const lrnn_restatement *lrnn_restatement_of(const lrnn_model *model, uint32_t predicate) {
    const lrnn_restating *restating = model->logic->restating;
    for (uint32_t i = 0; restating && i < restating->count; i++)
        if (restating->list[i].query == predicate)
            return &restating->list[i];
    return NULL;
}

/* The atom of the fact that a ground query restates, or LRNN_NONE. */
uint32_t lrnn_restated_fact(const lrnn_database *db, uint32_t predicate, const uint32_t *constants);

/* What is hidden in one example. Empty when zeroed. */
typedef struct {
    lrnn_words facts;    /* for each: the number of its restatement, and its atom */
    lrnn_words strays;   /* constants of facts whose predicates the template lacks, if a rule reads the domain */
    lrnn_words mentions; /* of each constant by the facts */
    LRNN_ARRAY(bool) is_stranded; /* each query, if several are answered at once: see lrnn_is_stranded */
} lrnn_hiding;

void lrnn_hiding_free(lrnn_hiding *hiding, lrnn_heap *heap);

/* Once all facts are stated: derives what no hiding can change, unless that is derived on demand. */
bool lrnn_prepare_hiding(lrnn_hiding *hiding, lrnn_database *db);

/* Whether some constant of a fact is in no other fact. */
bool lrnn_has_lone_constant(const lrnn_hiding *hiding, const lrnn_database *db, uint32_t fact);

/* Adds the fact of a query to those that are to be hidden, if it has one. */
bool lrnn_add_hidden(lrnn_hiding *hiding, const lrnn_database *db, uint32_t predicate, const uint32_t *constants);

/* States that they are hidden, unless that is stated already. */
bool lrnn_apply_hiding(lrnn_hiding *hiding, lrnn_database *db);

/* Whether a row of a relation is a hidden fact, or a constant that has left the domain. */
bool lrnn_is_hidden(const lrnn_database *db, uint32_t relation, const uint32_t *row);

#endif
