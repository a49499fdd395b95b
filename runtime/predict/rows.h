/* Predictions as flat records, called rows, which can wait in memory or in a spill until their turn comes.
 *
 * A sink that streams predictions appends each example's rows to a buffer, and empties that into a queue after each
 * chunk. The queue passes the rows on in the order of the queries. */
#ifndef LRNN_ROWS_H
#define LRNN_ROWS_H

#include "base/spill.h"
#include "predict/loader.h"

#include <stdio.h>

typedef LRNN_ARRAY(uint64_t) lrnn_rows;

/* Predicts the example that the loader has just grounded, and appends its entries to `buffer`, which lives on `heap`.
 * The rows have arguments if the loader needs targets. A failure appends nothing, and is the inference's. */
bool lrnn_predict_rows(lrnn_rows *buffer, lrnn_heap *heap, lrnn_inference *inference, const lrnn_loader *loader,
                       const lrnn_example *example);

/* What one row holds. The query's `example` is its place in the file, from 0. */
typedef struct {
    lrnn_query query;
    const double *value, *argument;
} lrnn_row_view;

/* Points the view into the row, and returns the row's size in words. */
size_t lrnn_view_row(lrnn_row_view *view, const uint64_t *row);

/* Replaces `row` by the one at `place` in a spill that holds whole rows. */
bool lrnn_read_spilled_row(lrnn_rows *row, lrnn_spill *spill, uint64_t place);

/* ---- The queue ---- */

/* Is given whole rows. It fails by setting the error of the heap that its caller was given. */
typedef bool lrnn_row_taker(void *user, const uint64_t *rows, size_t size);

/* Only links can make an example answer a later entry of the queries file before an earlier one. Its rows then wait
 * here. Start with lrnn_empty_queue. */
typedef struct {
    lrnn_row_taker *take;
    void *user;
    uint32_t next, waiting; /* the entry whose turn it is, and how many others have come */
    lrnn_spill places, rows;
    lrnn_rows entry;
} lrnn_row_queue;

/* With `spills`, it takes constant memory, and temporary files. */
lrnn_row_queue lrnn_empty_queue(lrnn_heap *heap, bool spills, lrnn_row_taker *take, void *user);
void lrnn_queue_free(lrnn_row_queue *queue);

/* Empties a buffer of lrnn_predict_rows, and passes on the rows whose turn has come. */
bool lrnn_queue_rows(lrnn_row_queue *queue, lrnn_rows *buffer);

/* ---- Printing ---- */

/* One line of TSV or JSON. `example` counts from 1, and `values` has the query's size, as `spreads` has
 * unless it is NULL. */
void lrnn_put_prediction(FILE *out, bool is_json, uint32_t example, const lrnn_query *query, const double *values,
                         const double *spreads, uint32_t real_size);

#endif
