/* What the compiler knows of the data. One reader serves three needs, and keeps only as much as each one takes:
 *
 *     the checker         each predicate of the facts, with its shape        survey_sample(ctx, path, false)
 *     schemas             also the objects at each of its arguments          survey_sample(ctx, path, true)
 *     metarules, `learn`  every fact and query of training and validation    survey_task(ctx, path, queries)
 *
 * An "object" is a constant within one example: the same name in two examples is two objects. A "tuple" is an
 * example's number and then an atom's arguments. It is interned, so a set of atoms is a list of ids. */
#ifndef LRNNC_SURVEY_H
#define LRNNC_SURVEY_H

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
    bool has_vectors; /* among its values or targets */
    lrnn_shape shape; /* of the first such value; else a scalar */
    span shaped;      /* the atom with that shape */

    /* Of a sample. */
    GArray **columns;    /* per argument, the uint32_t object of each fact; NULL unless objects were asked for */
    bool is_asked_about; /* by a schema, which is a use of it */

    /* Of a task. */
    GArray *tuples; /* of uint32_t, in file order, repeats and all */
    GArray *labels; /* of query_label, one for each tuple; NULL for facts */
    GArray
        *values; /* of float, the elements of each atom in turn; NULL if there are no values, or only scalar targets */
    bool has_open_query; /* with a variable, or without a target */
    span unfit;          /* the first query with a variable, or without a scalar target; else NOWHERE */
} listed_atoms;

typedef struct survey {
    context *ctx;
    lrnn_heap heap;
    struct lrnn_database *spellings; /* only its constants and their numbers are in use */
    GPtrArray *facts, *queries;      /* of listed_atoms: a sample's as they appear, a task's by name and arity */
    GHashTable *by_key;

    /* Of a sample. */
    GArray *objects; /* of uint32_t: the constant that each object is */

    /* Of a task. */
    lrnn_names tuples;
    GArray *constant_counts;    /* of uint32_t, for each example */
    uint32_t training_examples; /* which come first */
    bool has_validation;
    bool has_times;          /* it was imported with them, so its facts hold the future of its queries */
    const char *scored_file; /* with the queries of validation if there are any, else with those of training */
} survey;

/* The context owns the result of each, which is NULL after an error. `path` is an examples file or a data folder. */

/* Reads the facts of all parts of the data, and no queries. */
survey *survey_sample(context *ctx, const char *path, bool with_objects);
/* Never reads test files, and refuses a validation query that is not held out. `queries` may be NULL. */
survey *survey_task(context *ctx, const char *path, const char *queries);

/* NULL if the data has none. */
listed_atoms *find_facts(const survey *data, const char *name, uint32_t arity);
listed_atoms *find_queries(const survey *data, const char *name, uint32_t arity);

static inline const query_label *label_at(const listed_atoms *queries, guint index) {
    return &g_array_index(queries->labels, query_label, index);
}

uint32_t count_training_queries(const survey *data);

uint32_t intern_constant_name(survey *data, const char *name);
const char *constant_name(const survey *data, uint32_t id);
/* For special literals, once all constants are interned. False after an error. */
bool read_numbers(survey *data);

/* The name of invented predicate `number`, from 1. No predicate of the data or in `taken` has one of its form. */
const char *invented_name(const survey *data, GHashTable *taken, uint32_t number);

/* ---- Lists of words ---- */

/* Interns a short list of words, as if it were a name. After a failure, which sets the heap's error, it gives 0. */
static inline uint32_t intern_words(survey *data, lrnn_names *table, const uint32_t *words, uint32_t count) {
    const uint32_t id = lrnn_names_add(&data->heap, table, (const char *)words, count * (uint32_t)sizeof *words);
    return id == LRNN_NONE ? 0 : id;
}

static inline uint32_t intern_digest(survey *data, lrnn_names *table, uint64_t digest, uint32_t tag) {
    return intern_words(data, table, (uint32_t[]){(uint32_t)digest, (uint32_t)(digest >> 32), tag}, 3);
}

/* LRNN_NONE if they are not there. */
static inline uint32_t find_words(const lrnn_names *table, const uint32_t *words, uint32_t count) {
    return lrnn_names_find(table, (const char *)words, count * (uint32_t)sizeof *words);
}

static inline void read_words(uint32_t *words, const lrnn_names *table, uint32_t id) {
    const lrnn_text bytes = lrnn_names_text(table, id);
    memcpy(words, bytes.text, bytes.length);
}

static inline uint32_t word_at(const GArray *words, guint index) {
    return g_array_index(words, uint32_t, index);
}

static inline bool has_word(const GArray *words, uint32_t word) {
    FOR_EACH_VALUE (uint32_t, other, words)
        if (other == word)
            return true;
    return false;
}

#endif
