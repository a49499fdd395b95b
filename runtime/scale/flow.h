/* Predicts the queries of a pair of files in constant memory, on all threads. Each thread grounds and evaluates a chunk
 * of examples into rows, and forgets their networks. The rows are passed on in the order of the queries. */
#ifndef LRNN_FLOW_H
#define LRNN_FLOW_H

#include "scale/rows.h"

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
