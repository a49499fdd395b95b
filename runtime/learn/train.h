/* Minibatch training. A step costs what its queries touch, and its result does not depend on the number of threads. */
#ifndef LRNN_TRAIN_H
#define LRNN_TRAIN_H

#include "data/dataset.h"
#include "engine/update.h"
#include "learn/loss.h"

typedef struct {
    lrnn_optimizer optimizer;
    lrnn_loss loss;
    double rate;
    uint32_t batch;   /* queries in a step, at least 1 */
    uint32_t threads; /* at least 1 */
} lrnn_training_options;

/* All the state of one run but its weights. Runs with their own heaps and weights may share a dataset across threads.
 */
typedef struct lrnn_training lrnn_training;

/* Borrows the dataset, and the parameter block: `weight_count` reals, embeddings included, in whole aligned blocks.
 * NULL if memory runs out. */
lrnn_training *lrnn_training_new(lrnn_heap *heap, const lrnn_model *model, void *weights, size_t weight_count,
                                 const lrnn_dataset *dataset, const lrnn_training_options *options);
void lrnn_training_free(lrnn_training *training);

/* Takes a step for each batch of `queries`: `count` indexes into the dataset's queries, all with targets, in the
 * order given. So an epoch is one call, after any shuffle, or several that each hold whole batches.
 * Adds to `loss_sum` the loss of each query as it was before its step. Fails on a NaN or if memory runs out. */
bool lrnn_train(lrnn_training *training, const uint32_t *queries, uint32_t count, double *loss_sum);

#endif
