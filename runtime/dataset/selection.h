/* Some of a dataset's queries, such as those to train on or those held out. */
#ifndef LRNN_SELECTION_H
#define LRNN_SELECTION_H

#include "base/sort.h"
#include "dataset/dataset.h"
#include "lrnn.h"

/* What the settings say of targets and losses, for whatever scores or trains on them. */
typedef struct {
    bool are_numbers; /* even if they are all 0 or 1 */
    double huber_delta;
} lrnn_scoring;

/* What the owner of a dataset knows beside it. */
typedef struct lrnn_origin {
    double *weights; /* for the loss of each of its queries, or NULL */
    uint64_t recipe; /* see data/folder.h */
    lrnn_scoring scoring;
    lrnn_start_callback *prepare; /* or NULL */
    void *prepare_user;
} lrnn_origin;

/* Start with (lrnn_selection){.dataset = ..., .origin = ...}, and end with LRNN_FREE of `queries`. */
typedef struct {
    const lrnn_dataset *dataset;
    const lrnn_origin *origin;
    lrnn_words queries;
} lrnn_selection;

static inline const lrnn_query *lrnn_selected(const lrnn_selection *selection, uint32_t index) {
    return &selection->dataset->queries[selection->queries.items[index]];
}

static inline double lrnn_selected_weight(const lrnn_selection *selection, uint32_t index) {
    return selection->origin->weights ? selection->origin->weights[selection->queries.items[index]] : 1;
}

typedef struct {
    char text[300];
} lrnn_place;

/* Of a query, for a message: its file and line, or else the number that the caller gave its example. */
lrnn_place lrnn_place_of(const lrnn_selection *selection, uint32_t index);
lrnn_place lrnn_place_in(const lrnn_data_files *files, uint32_t line);

/* Adds `count` queries; NULL stands for those from 0. False if memory runs out. */
bool lrnn_select(lrnn_selection *selection, lrnn_heap *heap, const uint32_t *queries, size_t count);

/* Keeps the queries that lrnn_knows_target. The second fails if it had some, and none is left. */
void lrnn_drop_untargeted(lrnn_selection *selection);
bool lrnn_drop_gaps(lrnn_selection *selection, lrnn_error *error);

/* Keeps the queries whose weight is above 0, so that the others take no part in training. The second fails likewise. */
void lrnn_keep_weighted(lrnn_selection *selection);
bool lrnn_drop_weightless(lrnn_selection *selection, lrnn_error *error, const char *role);

/* The elements of all their values. */
size_t lrnn_selected_size(const lrnn_selection *selection);

bool lrnn_any_derivable(const lrnn_selection *selection);

/* In a knowledge base. A query without a target is put forward as true. */
static inline bool lrnn_is_true(const lrnn_query *query) {
    return !query->target || query->target[0] >= 0.5;
}

/* ---- Batches: a list of queries gathered by example, in time proportional to the list ---- */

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

#endif
