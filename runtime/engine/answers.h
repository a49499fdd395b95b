/* Finds the atoms that a query stands for, deriving no more than it needs. */
#ifndef LRNN_ANSWERS_H
#define LRNN_ANSWERS_H

#include "engine/database.h"
#include "engine/grounder.h"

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

#endif
