/* Adds up the gradients of a communicator's ranks: first which weights any of them touched, and then just those.
 *
 * Each rank lays out the embedded atoms in the order in which it met them, so they travel in the order of their names.
 */
#ifndef LRNN_ALLREDUCE_H
#define LRNN_ALLREDUCE_H

#include "dataset/communicator.h"
#include "kernels/schedule.h"
#include "weights/parameters.h"

typedef struct lrnn_allreduce lrnn_allreduce;

/* For the tensors that the parameters have now, which all ranks have. NULL if memory runs out. */
lrnn_allreduce *lrnn_allreduce_new(lrnn_heap *heap, lrnn_communicator *communicator, const lrnn_parameters *parameters);
void lrnn_allreduce_free(lrnn_allreduce *pool);

/* Gives `step` the touches of all ranks, good until the next call, in which several may share a block. Sums `loss`
 * unless it is NULL, and so the gradient, which has no shards. */
bool lrnn_allreduce_step(lrnn_update *step, double *loss, lrnn_allreduce *pool);

#endif
