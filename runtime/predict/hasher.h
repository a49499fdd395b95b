/* Hashes that tell which examples are the same, for splits and for the check of what weights were trained on.
 *
 * The hash of the facts covers the set of an example's facts, with their values, types and constants. The hash of the
 * form is the same up to a renaming of constants: `red(a), near(a, b)` has the form of `near(y, x), red(y)`. A constant
 * keeps its name in the form only if the template names it, embeds it for a query, or may read it as a number.
 *
 * Values count as floats. Weights files store these hashes, so they must not change between versions or machines. */
#ifndef LRNN_HASHER_H
#define LRNN_HASHER_H

#include "engine/grounder.h"

typedef LRNN_ARRAY(uint64_t) lrnn_hashes;

/* One thread's scratch. Start with its first two fields. */
typedef struct {
    lrnn_heap *heap;
    bool skips_forms;       /* each is then 0 */
    lrnn_hashes predicates; /* of the names of the model's */

    /* The example under way. */
    lrnn_names unmentioned;           /* each is the hash of a predicate, then the constants of a fact */
    lrnn_hashes unmentioned_values;   /* of those facts */
    lrnn_hashes values;               /* per neuron */
    lrnn_hashes names, colours, sums; /* per constant */
    lrnn_words edges; /* the facts of several arguments: for each, its label, its arity and its constants */
    uint64_t nullary; /* the sum of the facts without arguments */
} lrnn_hasher;

void lrnn_hasher_free(lrnn_hasher *hasher);

/* The grounder keeps no fact of a predicate that the template lacks, so give each one here. `elements` may be NULL. */
bool lrnn_hash_unmentioned_fact(lrnn_hasher *hasher, lrnn_text predicate, const uint32_t *constants, uint32_t arity,
                                const double *elements, uint32_t size);

/* Call it once for each example, just before lrnn_ground. */
bool lrnn_hash_facts(uint64_t *hash, lrnn_hasher *hasher, const lrnn_grounder *grounder);

/* Call it after those two. */
uint64_t lrnn_hash_form(lrnn_hasher *hasher, const lrnn_grounder *grounder);

#endif
