/* Finds the atoms that a query stands for, deriving no more than it needs. */
#ifndef LRNN_ANSWERS_H
#define LRNN_ANSWERS_H

#include "engine/database.h"
#include "engine/grounder.h"

typedef LRNN_ARRAY(lrnn_answer) lrnn_answer_list;

/* Appends the answers of query number `query`. False on failure. */
bool lrnn_answer_query(lrnn_answer_list *answers, lrnn_database *db, uint32_t query, uint32_t predicate,
                       const uint32_t *terms);

#endif
