/* Evaluates queries of a dataset, example by example, across threads. */
#ifndef LRNN_PREDICT_H
#define LRNN_PREDICT_H

#include "data/dataset.h"
#include "learn/loss.h"

typedef struct {
    const lrnn_model *model;
    const void *weights; /* the parameter block */
    const lrnn_dataset *dataset;
    uint32_t threads;   /* at least 1 */
    lrnn_losses losses; /* matter only if losses are asked for */
    double *arguments;  /* NULL, or as much room as the values have, for what lrnn_read_argument gives */
} lrnn_prediction;

/* `queries` are `count` indexes into the dataset's queries, in any order; NULL stands for 0 to count - 1.
 * Writes their elements to `values`, one query after another, and a loss for each to `losses`. Either may be NULL;
 * losses need targets. Fails, with the heap's error set, on a NaN or an infinite value, or if memory runs out. */
bool lrnn_predict(double *values, double *losses, lrnn_heap *heap, const lrnn_prediction *job, const uint32_t *queries,
                  uint32_t count);

#endif
