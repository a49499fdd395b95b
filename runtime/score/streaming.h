/* Predicts the queries of a pair of files in constant memory, on all threads. Each thread grounds and evaluates a chunk
 * of examples into rows, and forgets their networks. The rows are passed on in the order of the queries. */
#ifndef LRNN_STREAMING_H
#define LRNN_STREAMING_H

#include "predict/rows.h"
#include "score/score.h"

typedef struct {
    const lrnn_parameters *parameters;
    lrnn_load_options loading;     /* its `embed` is not used. Rows have arguments only if it needs targets */
    bool is_held_out;              /* a query that the parameters were trained on is an error */
    const lrnn_settings *settings; /* which may name a device; or NULL for the CPU */

    /* One thread at a time calls these, and only they use `row_heap` meanwhile; they fail by setting its error.
     * `pause` may be NULL. It is called when no more rows are at hand. */
    lrnn_row_taker *take;
    bool (*pause)(void *user);
    void *user;
    lrnn_heap *row_heap;

    uint32_t unseen_count; /* set to the number of embedded atoms that counted as zero */
} lrnn_streaming;

/* Returns a dataset that has only its usage and underivable_count, or NULL on failure. After a failure, the rows taken
 * are just those that the examples before the faulty one would have given, whatever the threads. */
lrnn_dataset *lrnn_predict_stream(lrnn_streaming *job, lrnn_heap *heap, const lrnn_data_files *files);

/* ---- Rows that are kept, to be scored in constant memory ---- */

/* Start with lrnn_no_kept_rows. */
typedef struct {
    lrnn_outcomes outcomes; /* first, so that a pointer to it can be cast to the whole */
    const lrnn_data_files *files;
    lrnn_spill spill;
    lrnn_rows row; /* the last one read */
    lrnn_row_view view;
} lrnn_kept_rows;

lrnn_kept_rows lrnn_no_kept_rows(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files);
void lrnn_kept_rows_free(lrnn_kept_rows *kept);

/* An lrnn_row_taker whose user is an lrnn_kept_rows. */
bool lrnn_keep_rows(void *kept, const uint64_t *rows, size_t size);

#endif
