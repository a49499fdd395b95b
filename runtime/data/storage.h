/* What stands behind a dataset that was loaded from files, for those who keep its networks in a file. */
#ifndef LRNN_STORAGE_H
#define LRNN_STORAGE_H

#include "data/arena.h"
#include "data/dataset.h"
#include "data/usage.h"

typedef struct {
    lrnn_dataset dataset; /* first, so that it leads back here */
    lrnn_heap *heap;
    LRNN_ARRAY(lrnn_example) examples;
    LRNN_ARRAY(lrnn_query) queries;
    LRNN_ARRAY(lrnn_part) parts;
    lrnn_words orders, example_ends; /* only of a share: each query's entry or example, and where each part ends */
    LRNN_ARRAY(uint16_t) links;
    lrnn_arena arena;
    lrnn_usage usage;
    void *map; /* NULL, or a mapped file, which is unmapped with the dataset */
    size_t map_size;
} lrnn_storage;

/* Free it as its dataset. NULL if memory runs out. */
lrnn_storage *lrnn_storage_new(lrnn_heap *heap, const lrnn_model *model);

/* Fills in the dataset, or frees it and gives NULL if the heap's error is set. */
lrnn_dataset *lrnn_publish_dataset(lrnn_storage *storage);

/* Takes some networks, and says at which `place` they are. Threads call it at once. */
typedef bool lrnn_network_sink(void *user, lrnn_error *error, size_t *place, const void *networks, size_t size);

/* lrnn_dataset_load, but the networks go to the sink, and each example has its place there for an address. */
lrnn_dataset *lrnn_dataset_load_into(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files,
                                     uint32_t count, const lrnn_load_options *options, lrnn_network_sink *sink,
                                     void *user);

#endif
