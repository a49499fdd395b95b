/* What stands behind a dataset, and the two ways of loading one that need to see that: through a cache, and in shares.
 */
#ifndef LRNN_STORAGE_H
#define LRNN_STORAGE_H

#include "base/memory.h"
#include "dataset/communicator.h"
#include "dataset/dataset.h"
#include "weights/parameters.h"

#include <stdio.h>

typedef struct lrnn_storage {
    lrnn_dataset dataset;
    lrnn_heap *heap;
    LRNN_ARRAY(lrnn_example) examples;
    LRNN_ARRAY(const lrnn_facts *) facts; /* of each example, or none */
    LRNN_ARRAY(lrnn_query) queries;
    LRNN_ARRAY(lrnn_part) parts;
    lrnn_words orders, example_ends; /* only of a share: each query's entry or example, and where each part ends */
    lrnn_arena arena;
    lrnn_usage usage;
    void *map; /* NULL, or a mapped file, which is unmapped with the dataset */
    size_t map_size;
} lrnn_storage;

/* Free it as its dataset. `files` is NULL for tables. NULL if memory runs out. */
lrnn_storage *lrnn_storage_new(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files);

/* Fills in the dataset, or frees it and gives NULL if the heap's error is set. */
lrnn_dataset *lrnn_publish_dataset(lrnn_storage *storage);

/* Somewhere else than memory for networks. `append` takes some, and says at which `place` they are. Threads call it at
 * once. Each example then has its place there for an address. */
typedef struct {
    bool (*append)(void *user, lrnn_error *error, size_t *place, const void *networks, size_t size);
    void *user;
} lrnn_network_store;

/* Grounds all of a source, and adds it as the next part. `store` may be NULL. */
bool lrnn_keep_part(lrnn_storage *storage, lrnn_example_source *source, const lrnn_load_options *options,
                    const lrnn_network_store *store);

/* lrnn_dataset_load, with a store. */
lrnn_dataset *lrnn_dataset_load_into(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files,
                                     uint32_t count, const lrnn_load_options *options, const lrnn_network_store *store);

/* ---- The contents: a dataset's examples and queries, its usage, and the embedded atoms that grounding added ---- */

/* The examples have places for addresses. `first_tensor` is the first that loading added. Leaves failures to ferror. */
void lrnn_write_contents(FILE *out, const lrnn_dataset *dataset, const lrnn_parameters *parameters,
                         uint32_t first_tensor);

/* Reads what that wrote, which the queries then point into, and adds the atoms.
 * False if memory runs out, with the error of the storage's heap or of the parameters' set. */
bool lrnn_read_contents(lrnn_storage *storage, lrnn_parameters *parameters, const char *contents);

/* ---- Loading through a cache, and in shares ---- */

/* Gives what lrnn_dataset_load gives with a grounder for these parameters, and adds the same atoms to them.
 * Data that cannot be read twice, such as a pipe, is mapped all the same, but its file is not kept. */
lrnn_dataset *lrnn_load_through_cache(lrnn_heap *heap, const char *folder, lrnn_parameters *parameters,
                                      const lrnn_data_files *files, uint32_t count, const lrnn_load_options *options);

/* Joins the shares that a communicator's ranks have loaded into the dataset that one process would have, with the same
 * numbers for examples and queries, and so the same splits, shuffles and dropout. Only the networks stay where they
 * are.
 *
 * It takes this rank's share of the files, whose loading added the tensors from `first_tensor` on. The parameters gain
 * the embedded atoms of the others. NULL on failure, and if `share` is. */
lrnn_dataset *lrnn_join_shares(lrnn_dataset *share, lrnn_communicator *communicator, lrnn_parameters *parameters,
                               uint32_t first_tensor, const lrnn_data_files *files);

#endif
