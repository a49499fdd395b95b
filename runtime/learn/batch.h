/* Gathers a list of queries by example, in time proportional to the list. */
#ifndef LRNN_BATCH_H
#define LRNN_BATCH_H

#include "data/dataset.h"

/* The queries of one example, as positions in the list: `first`, then by the batch's `next` until LRNN_NONE. */
typedef struct {
    uint32_t example, first, last, count;
} lrnn_group;

/* Empty when zeroed. It keeps its memory from list to list. */
typedef struct {
    LRNN_ARRAY(lrnn_group) groups; /* in the order of their first queries */
    lrnn_words next;
    lrnn_words group_of_example; /* stale entries are told by the group not pointing back */
} lrnn_batch;

/* `queries` are indexes into the dataset's; NULL stands for 0 to count - 1. False if memory runs out. */
bool lrnn_gather_batch(lrnn_batch *batch, lrnn_heap *heap, const lrnn_dataset *dataset, const uint32_t *queries,
                       uint32_t count);
void lrnn_release_batch(lrnn_batch *batch, lrnn_heap *heap);

/* Scratch that is kept from epoch to epoch. Empty when zeroed. */
typedef struct {
    lrnn_batch examples;
    lrnn_words shuffled, run_at;
} lrnn_shuffler;

/* Brings each example's shuffled queries together, so that they share a pass. They go in runs of at most `batch`, and
 * the runs stay in random order; so a large example is still shuffled query by query. False if memory runs out. */
bool lrnn_join_examples(uint32_t *queries, uint32_t count, uint32_t batch, lrnn_shuffler *shuffler, lrnn_heap *heap,
                        const lrnn_dataset *dataset);
void lrnn_release_shuffler(lrnn_shuffler *shuffler, lrnn_heap *heap);

/* In ascending order. */
void lrnn_sort_keys(uint64_t *keys, size_t count);

#endif
