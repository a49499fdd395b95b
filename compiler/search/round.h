/* One round of the search: from a vocabulary to a theory, and to what the next round can build on. */
#ifndef LRNNC_ROUND_H
#define LRNNC_ROUND_H

#include "search/theory.h"

typedef struct {
    uint32_t number;
    const GPtrArray *vocabulary;
    const GPtrArray *candidates;
    uint64_t recursion_steps; /* that its joins may take; 0 in the last round */

    /* Results. */
    GPtrArray *strongest;   /* a GArray of clauses for each target and sign */
    GPtrArray *definitions; /* a GArray of clauses for each recursion */
    uint64_t column_count;
    bool cuts_recursion; /* for want of steps */
} search_round;

/* NULL if time ran out. */
GPtrArray *run_round(search_round *r, search *s);

#endif
