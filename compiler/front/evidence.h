/* The facts and queries that metarules range over. Test files are never read.
 *
 * A "tuple" is an example's number and then an atom's arguments. It is interned, so a set of atoms is a list of ids. */
#ifndef LRNNC_EVIDENCE_H
#define LRNNC_EVIDENCE_H

#include "base/context.h"
#include "engine/grounder.h"

#include <string.h>

#define MOST_TUPLE_WORDS (LRNN_MAX_ARITY + 1)

typedef struct {
    double target;  /* NaN if it has none */
    bool validates; /* it is from the validation files */
} query_label;

/* The facts of one predicate, or the queries on it. */
typedef struct {
    const char *name;
    uint32_t arity;
    span first;
    GArray *tuples;   /* of uint32_t, in file order, repeats and all */
    GArray *labels;   /* of query_label, one for each tuple; NULL for facts */
    bool has_vectors; /* among its values or targets */
    span unfit;       /* the first query with a variable, or without a scalar target; else NOWHERE */
} listed_atoms;

typedef struct {
    context *ctx;
    lrnn_heap heap;
    struct lrnn_database *spellings; /* only its constants and their numbers are in use */
    lrnn_names tuples;
    GPtrArray *facts, *queries; /* of listed_atoms, sorted by name and arity */
    GArray *constant_counts;    /* of uint32_t, for each example */
    uint32_t training_examples; /* which come first */
    bool has_validation;
    const char *scored_file; /* with the queries of validation if there are any, else with those of training */
} evidence;

/* `queries` may be NULL. The context owns the result, which is NULL after an error. */
evidence *read_evidence(context *ctx, const char *path, const char *queries);

uint32_t intern_constant_name(evidence *ev, const char *name);
const char *constant_name(const evidence *ev, uint32_t id);
/* For special literals, once all constants are interned. False after an error. */
bool read_numbers(evidence *ev);

/* Any short list of words can be interned so. After a failure, which sets the heap's error, it gives 0. */
static inline uint32_t intern_words(evidence *ev, lrnn_names *table, const uint32_t *words, uint32_t count) {
    const uint32_t id = lrnn_names_add(&ev->heap, table, (const char *)words, count * (uint32_t)sizeof *words);
    return id == LRNN_NONE ? 0 : id;
}

static inline uint32_t intern_digest(evidence *ev, lrnn_names *table, uint64_t digest, uint32_t tag) {
    return intern_words(ev, table, (uint32_t[]){(uint32_t)digest, (uint32_t)(digest >> 32), tag}, 3);
}

/* LRNN_NONE if they are not there. */
static inline uint32_t find_words(const lrnn_names *table, const uint32_t *words, uint32_t count) {
    return lrnn_names_find(table, (const char *)words, count * (uint32_t)sizeof *words);
}

static inline void read_words(uint32_t *words, const lrnn_names *table, uint32_t id) {
    const lrnn_text bytes = lrnn_names_text(table, id);
    memcpy(words, bytes.text, bytes.length);
}

/* An array of uint32_t that grows with zeros. */
GArray *context_zeroed_words(context *ctx);

static inline uint32_t word_at(const GArray *words, guint index) {
    return g_array_index(words, uint32_t, index);
}

static inline bool has_word(const GArray *words, uint32_t word) {
    for (guint i = 0; i < words->len; i++)
        if (word_at(words, i) == word)
            return true;
    return false;
}

static inline const query_label *label_at(const listed_atoms *queries, guint index) {
    return &g_array_index(queries->labels, query_label, index);
}

uint32_t count_training_queries(const evidence *ev);

/* `lists` holds listed_atoms. NULL if none has that name and arity. */
const listed_atoms *find_listed(const GPtrArray *lists, const char *name, uint32_t arity);

/* The name of invented predicate `number`, from 1. No predicate of the data or in `taken` has one of its form. */
const char *invented_name(const evidence *ev, GHashTable *taken, uint32_t number);

#endif
