/* One thread's share of loading: reads an example and its queries into a grounder, and collects the answers. */
#ifndef LRNN_LOADER_H
#define LRNN_LOADER_H

#include "base/memory.h"
#include "data/pairing.h"
#include "predict/dataset.h"
#include "predict/hasher.h"
#include "predict/usage.h"

/* A query as it was written. With variables it stands for any number of the dataset's queries. */
typedef struct {
    lrnn_query query;
    uint32_t order;          /* of its entry, or of the example that it labels */
    uint32_t data_predicate; /* in the usage */
    const lrnn_chunk *chunk;
    const char *start;
    bool has_variables;
} lrnn_question;

typedef struct {
    const double *elements; /* NULL until the fact is found */
    uint32_t size;
} lrnn_stated_value;

typedef struct {
    lrnn_heap *heap;
    const lrnn_model *model;
    bool needs_targets, is_scored;
    uint32_t part;
    lrnn_reader *reader;
    lrnn_grounder *grounder;
    lrnn_usage usage;
    lrnn_hasher *hasher; /* NULL, or its owner's, to be given the facts that the grounder does not keep */

    /* These grow until their owner empties them. A query's `example` is its place in the file, from 0. */
    LRNN_ARRAY(lrnn_query) queries;
    lrnn_words orders; /* per query */
    lrnn_arena arena;  /* their texts and numbers */

    /* The example under way. */
    uint32_t stamp; /* tells its values from those of earlier examples */
    uint32_t example;
    const lrnn_chunk *query_chunk;
    LRNN_ARRAY(lrnn_question) questions;
    lrnn_names unmentioned; /* ground queries on predicates that only the data has */
    LRNN_ARRAY(lrnn_stated_value) stated;
    lrnn_characters spelling;
} lrnn_loader;

/* Free it even if this fails. */
bool lrnn_loader_init(lrnn_loader *loader, lrnn_heap *heap, const lrnn_model *model, const lrnn_load_options *options);
void lrnn_loader_free(lrnn_loader *loader);

/* Grounds example `index` of `paired` and appends its queries. The network is good until the next call.
 * NULL on failure, and for an example that no query uses, which is only checked. */
const lrnn_network *lrnn_load_example(lrnn_loader *loader, const lrnn_pairing *pairing, const lrnn_paired_chunk *paired,
                                      uint32_t index);

/* Its two steps. The first is false where that gives NULL. */
bool lrnn_read_example(lrnn_loader *loader, const lrnn_pairing *pairing, const lrnn_paired_chunk *paired,
                       uint32_t index);
const lrnn_network *lrnn_ground_example(lrnn_loader *loader, const lrnn_chunk *chunk, uint32_t index);

/* A new grounder with the facts of one example stated, or NULL. */
lrnn_grounder *lrnn_restate_example(lrnn_heap *heap, const lrnn_model *model, const lrnn_grounder_options *options,
                                    const lrnn_chunk *chunk, const lrnn_statement *example);

/* Two steps of loading, for callers that begin examples themselves and raise `stamp` each time. */
bool lrnn_state_facts(lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_statement *example);
bool lrnn_intern_query_terms(uint32_t *terms, lrnn_loader *loader, const lrnn_atom *atom); /* from `query_chunk` */

/* ---- Scan ---- */

/* A pass over the examples of a pair of files, by the threads of dataset/dataset.c. */

/* Is shown a chunk on the thread that took it, and grounds its examples with lrnn_load_example, unless the loader's
 * heap has failed already. Every chunk that is taken is shown. It stops the scan by setting that heap's error. */
typedef void lrnn_chunk_visitor(void *user, lrnn_loader *loader, const lrnn_pairing *pairing,
                                const lrnn_paired_chunk *paired);

/* Goes through the examples on all threads in constant memory, and keeps none: the dataset has only its usage and
 * underivable_count. The failure reported is the earliest in the file. NULL on failure.
 * `users` is an array with an element of `user_size` bytes for each thread, which `visit` and `embed` are given. */
lrnn_dataset *lrnn_dataset_scan(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files,
                                const lrnn_load_options *options, lrnn_chunk_visitor *visit, void *users,
                                size_t user_size);

#endif
