/* Proposes the predicates that the next round may use. It keeps those that the strongest rules read, and adds
 *   - unions: where two such rules differ in one predicate only, one that covers both (Muggleton's Duce, 1987);
 *   - the recursive definitions that were grown;
 *   - guesses: each instance of a metarule over all these, since a useful one may itself say nothing of the target. */
#ifndef LRNNC_INVENTION_H
#define LRNNC_INVENTION_H

#include "search/concepts.h"

typedef struct {
    GPtrArray *concepts;
    guint first_guess; /* the guesses come last */
} vocabulary;

/* `strongest` holds a GArray of clauses for each target and sign, and `definitions` one for each recursion. */
vocabulary propose_vocabulary(search *s, const GPtrArray *strongest, const GPtrArray *definitions);

/* Keeps the guesses with the fewest tuples, up to `most` tuples in all. Returns how many it keeps. */
uint64_t thin_guesses(vocabulary *v, uint64_t most);

/* Vocabularies whose concepts hold the same atoms at the same cost have the same digest. */
uint64_t digest_of_vocabulary(const search *s, const vocabulary *v);

#endif
