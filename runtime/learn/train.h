/* Minibatch training. A step costs what its queries touch, and its result does not depend on the number of threads. */
#ifndef LRNN_TRAIN_H
#define LRNN_TRAIN_H

#include "data/dataset.h"
#include "learn/descent.h"
#include "learn/loss.h"

typedef struct {
    const lrnn_losses *losses;
    const double *weights; /* for the loss of each of the dataset's queries, or NULL */
    uint32_t batch;        /* the usual one */
    uint32_t threads;      /* at least 1 */
} lrnn_training_options;

/* The scratch of one run. Runs with their own heaps and descents may share a dataset across threads. */
typedef struct lrnn_training lrnn_training;

/* Borrows the descent, the dataset and the losses and weights of its queries. NULL if memory runs out. */
lrnn_training *lrnn_training_new(lrnn_heap *heap, lrnn_descent *descent, const lrnn_dataset *dataset,
                                 const lrnn_training_options *options);
void lrnn_training_free(lrnn_training *training);

/* Takes a step for each batch of `queries`: `count` indexes into the dataset's queries, all with targets, in the
 * order given. So an epoch is one call, after any shuffle, or several that each hold whole batches.
 * Adds to `loss_sum` the loss of each query as it was before its step. Fails on a NaN or if memory runs out. */
bool lrnn_train(lrnn_training *training, const uint32_t *queries, uint32_t count, uint32_t batch, double *loss_sum);

#endif
