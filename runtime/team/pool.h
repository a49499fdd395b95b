/* Adds up the gradients of a team's ranks: first which weights any of them touched, and then just those.
 *
 * Each rank lays out the embedded atoms in the order in which it met them, so they travel in the order of their names.
 */
#ifndef LRNN_POOL_H
#define LRNN_POOL_H

#include "engine/update.h"
#include "learn/parameters.h"
#include "team/team.h"

typedef struct lrnn_pool lrnn_pool;

/* For the tensors that the parameters have now, which all ranks have. NULL if memory runs out. */
lrnn_pool *lrnn_pool_new(lrnn_heap *heap, lrnn_team *team, const lrnn_parameters *parameters);
void lrnn_pool_free(lrnn_pool *pool);

/* Gives `step` the touches of all ranks, good until the next call, in which several may share a block. Sums `loss`
 * unless it is NULL, and so the gradient, which has no shards. */
bool lrnn_pool_step(lrnn_update *step, double *loss, lrnn_pool *pool);

#endif
