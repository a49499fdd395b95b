/* Predicts the queries of a pair of files in constant memory, on all threads. Each thread grounds and evaluates a chunk
 * of examples into rows, and forgets their networks. The rows are passed on in the order of the queries. */
#ifndef LRNN_FLOW_H
#define LRNN_FLOW_H

#include "score/score.h"

/* ---- Rows ---- */

/* Outcomes as flat records, which can wait in memory or in a spill, and come out in the order of their queries. */

typedef LRNN_ARRAY(uint64_t) lrnn_rows;

/* Appends a row for a query whose `example` is its place in the file. Returns room for its value and then for its
 * argument, or NULL if memory runs out. */
double *lrnn_add_row(lrnn_rows *rows, lrnn_heap *heap, const lrnn_query *query, lrnn_link link);

/* Points the outcome at `query`, and both into the row. Returns the row's size, in words. */
size_t lrnn_open_row(lrnn_outcome *outcome, lrnn_query *query, const uint64_t *row);

/* Rows to score in constant memory. Start with lrnn_no_kept_rows. */
typedef struct {
    lrnn_outcomes outcomes; /* first, so that it leads back here */
    const lrnn_data_files *files;
    lrnn_spill spill;
    lrnn_rows row;
    lrnn_query query;
} lrnn_kept_rows;

lrnn_kept_rows lrnn_no_kept_rows(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files);
void lrnn_kept_rows_free(lrnn_kept_rows *kept);

/* Is given whole rows. It fails by setting the error of the heap that its caller was given. */
typedef bool lrnn_row_taker(void *user, const uint64_t *rows, size_t size);

/* One whose user is an lrnn_kept_rows. */
bool lrnn_keep_rows(void *kept, const uint64_t *rows, size_t size);

/* Only links can make an example answer a later entry of the queries file before an earlier one. Its rows then wait
 * here. Start with lrnn_empty_queue. */
typedef struct {
    lrnn_row_taker *take;
    void *user;
    uint32_t next, waiting;
    lrnn_spill places, rows;
    lrnn_rows entry;
} lrnn_row_queue;

lrnn_row_queue lrnn_empty_queue(lrnn_heap *heap, lrnn_row_taker *take, void *user);
void lrnn_queue_free(lrnn_row_queue *queue);

/* Takes all the rows of one entry, which may be none, and passes on those whose turn has come. */
bool lrnn_queue_rows(lrnn_row_queue *queue, uint32_t entry, const uint64_t *rows, uint32_t size);

/* ---- Flow ---- */

typedef struct {
    const lrnn_parameters *parameters;
    lrnn_load_options
        loading;      /* the flow gives the grounder its `embed`. Rows have arguments only if it needs targets */
    bool is_held_out; /* a query that the parameters were trained on is an error */

    /* One thread at a time calls these, and only they use `row_heap` meanwhile; they fail by setting its error.
     * `pause` may be NULL. It is called when no more rows are at hand. */
    lrnn_row_taker *take;
    bool (*pause)(void *user);
    void *user;
    lrnn_heap *row_heap;

    uint32_t unseen_count; /* set to the number of embedded atoms that counted as zero */
} lrnn_flow;

/* Returns a dataset as lrnn_dataset_scan does. After a failure, the rows taken are just those that the examples before
 * the faulty one would have given, whatever the threads. */
lrnn_dataset *lrnn_run_flow(lrnn_flow *flow, lrnn_heap *heap, const lrnn_data_files *files);

#endif
