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

struct lrnn_fact;

/* One loader's scratch. The loader and the driver reach it through its first fields, so predictors lack its code. */
typedef struct lrnn_hasher {
    /* The grounder keeps no fact of a predicate that the template lacks, so give each one here. */
    bool (*take_unmentioned)(struct lrnn_hasher *hasher, const struct lrnn_fact *fact);
    /* Call it once for each example, just before lrnn_ground. */
    bool (*hash_facts)(uint64_t *hash, struct lrnn_hasher *hasher, const lrnn_grounder *grounder);
    /* Call it after those two. */
    uint64_t (*hash_form)(struct lrnn_hasher *hasher, const lrnn_grounder *grounder);

    lrnn_heap *heap;
    lrnn_bulk *bulk;        /* for the threads of a large example */
    bool skips_forms;       /* each is then 0 */
    lrnn_hashes predicates; /* of the names of the model's */

    /* The example under way. */
    uint32_t threads;
    lrnn_names unmentioned;         /* each is the hash of a predicate, then the constants of a fact */
    lrnn_hashes unmentioned_values; /* of those facts */
    lrnn_hashes values;             /* per neuron */
    lrnn_hashes names, colours;     /* per constant */
    lrnn_hashes sums;               /* per constant, for one thread after another */
    lrnn_words edges; /* the facts of several arguments: for each, its label, its arity and its constants */
    lrnn_words cuts;  /* where stretches of those start, which threads share */
    uint64_t nullary; /* the sum of the facts without arguments */
} lrnn_hasher;

lrnn_hasher lrnn_new_hasher(lrnn_heap *heap, lrnn_bulk *bulk, bool skips_forms);
void lrnn_hasher_free(lrnn_hasher *hasher);

/* `take_unmentioned` in two steps. `elements` is NULL for the scalar 1. */
uint64_t lrnn_hash_value(const double *elements, uint32_t size);
bool lrnn_hash_unmentioned_fact(lrnn_hasher *hasher, lrnn_text predicate, const uint32_t *constants, uint32_t arity,
                                uint64_t value);

#endif
