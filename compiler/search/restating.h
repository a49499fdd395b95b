/* A knowledge base often states its training queries as facts too. A rule that read a query's own fact would seem never
 * wrong, and say nothing of new queries. So joins pass over that fact, which leaves out one triple at a time. */
#ifndef LRNNC_RESTATING_H
#define LRNNC_RESTATING_H

#include "search/concepts.h"

/* The ids of the data's concepts that restate these queries. */
GArray *find_restating(search *s, const listed_atoms *asked);

typedef enum {
    READS_NONE,
    READS_DIRECTLY, /* in positive literals of its own, where a join can pass over one fact */
    READS_OTHERWISE /* under a negation or through other rules, where it cannot */
} restating_use;

restating_use use_of_restating(const search *s, const target *t, clause c);

#endif
