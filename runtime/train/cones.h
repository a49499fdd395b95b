/* The schedule of each pass of training: the part of an example's network that lies beneath the pass's queries.
 * It is only for this folder. */
#ifndef LRNN_CONES_H
#define LRNN_CONES_H

#include "engine/sampling.h"
#include "train/train.h"

/* What is kept of a query from epoch to epoch. */
typedef struct {
    const lrnn_schedule *schedule; /* whose only output it is; NULL if that is not at hand */
    uint32_t bytes;                /* of that schedule, up to what is worth fetching ahead */
    uint32_t cost;                 /* its share of its example's work, in no particular unit */
} lrnn_query_plan;

/* Threads share it, but never an example. Empty when zeroed. */
typedef struct {
    lrnn_heap *heap;
    const lrnn_dataset *dataset;
    lrnn_query_plan *plans; /* for each query of the dataset */

    /* Only with the option `neighbours`: for each example, its network for sampling, or NULL if it needs none. */
    const lrnn_sampled_network **sampled;
    lrnn_arena arena;
} lrnn_cones;

/* For the queries of a set that this rank holds. Stop it even if this fails. */
bool lrnn_cones_start(lrnn_cones *cones, const lrnn_training_set *set);
void lrnn_cones_stop(lrnn_cones *cones);

/* What one thread keeps. Ready when zeroed and given its first two fields, of which it frees the second. */
typedef struct {
    lrnn_heap *heap;
    lrnn_scheduler *scheduler;
    LRNN_ARRAY(uint64_t) keys; /* for each query of a pass, its output in the whole network and then its index */

    /* The last cone cut, which serves again if the same outputs are asked for, as they are by a full batch. */
    const lrnn_schedule *cone;
    const lrnn_network *network;
    lrnn_words outputs;

    LRNN_ARRAY(lrnn_schedule *) kept; /* cones of single queries, to which plans point */
} lrnn_cutter;

void lrnn_cutter_free(lrnn_cutter *cutter);

/* A group is the queries of one example among those that a batch was gathered from. */
typedef struct {
    const lrnn_group *group;
    const lrnn_batch *batch; /* not read for a group of one */
    const uint32_t *queries;
    uint64_t seed; /* draws the neighbours */
} lrnn_pass_queries;

/* Writes a term for each query. The schedule is good until the next call, or NULL if memory runs out. */
const lrnn_schedule *lrnn_cut_pass(lrnn_loss_term *terms, lrnn_cutter *cutter, const lrnn_cones *cones,
                                   const lrnn_pass_queries *pass);

#endif
