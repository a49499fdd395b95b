/* A large schedule, cut into tiles that may run in any order within their run. The cuts depend only on the schedule, so
 * the results do not depend on who runs the tiles, nor on how many do so at once.
 *
 * Forward, a tile is a run of its own: a kernel writes only its own neurons.
 *
 * Backward, a kernel adds to the adjoints of its operands, which other tiles share. So a tile writes to a place of its
 * own instead, its *messages*, and each neuron later gathers the messages that are meant for it:
 *
 *     adjoint of neuron n = the sum of c * memory[m], for the terms (m, c) from starts[n] to starts[n + 1]
 *
 * That is the transposed network. A sum of values sends no message for each term, as its own adjoint serves them all.
 * Weights gather their gradient in the same way, after each run.
 *
 * All offsets count reals in one memory, which starts with the schedule's values. Messages take the place of values and
 * of earlier messages that nothing will read again, so a backward pass needs little memory of its own. */
#ifndef LRNN_PLAN_H
#define LRNN_PLAN_H

#include "engine/model.h"

typedef struct {
    uint32_t first_tile, tile_count;
    bool has_own_operands; /* among the plan's, as values that it reads have moved */
} lrnn_forward_run;

/* An operand that a tile copies into its own scratch. Its message has the same `place` among the tile's messages. */
typedef struct {
    uint32_t source; /* the offset of a value or of a weight */
    uint32_t place, extent;
    bool is_weight;
} lrnn_slot;

typedef struct {
    lrnn_run run;
    uint32_t neuron;   /* the number of its first, counted through the schedule */
    uint32_t operands; /* its own, among the plan's, which name places in the stead of offsets */
    uint32_t first_slot, slot_count;
    uint32_t messages, extent; /* of all its slots, in whole blocks */
} lrnn_backward_tile;

/* Some sums of messages, of which `width` reals from `column` on are added to the gradient. */
typedef struct {
    uint32_t first, count, column, width;
} lrnn_gradient_tile;

enum { LRNN_MOST_MIRRORS = 16 };

typedef enum {
    LRNN_STAYS,   /* no weight lies beneath the run */
    LRNN_BY_SLOT, /* each operand of a tile has a slot; equal ones may share it */
    /* Each shard has a mirror: adjoints for all the runs that this one reads, as far apart as their values. The other
     * mirrors are then added to the first, in order, and that holds the messages. */
    LRNN_BY_MIRROR,
} lrnn_route;

/* The way back through one run. A shard is an even share of its tiles, which go in order. */
typedef struct {
    lrnn_route route;
    bool reads_constants;
    uint32_t first_tile, tile_count, shard_count;
    uint32_t adjoints; /* where a sum leaves its own for its terms; else LRNN_NONE */

    /* Each shard has a gradient of its own for these weights, unless the extent is 0. */
    uint32_t weight, weight_extent, gradients;

    uint32_t first_source, source_count; /* the runs that a mirror holds, in order */
    uint32_t first_mirror, other_mirrors, mirror_extent;

    uint32_t first_gradient_tile, gradient_tile_counts[2]; /* two batches, whose weights may overlap */
} lrnn_backward_run;

/* Sums of messages, as lrnn_sum_rows takes them. */
typedef struct {
    lrnn_words starts, terms;
} lrnn_gathering;

typedef struct lrnn_planner lrnn_planner;

/* It keeps its memory from schedule to schedule. Ready when zeroed and given its first two fields. */
typedef struct {
    lrnn_heap *heap;
    const lrnn_model *model;

    LRNN_ARRAY(lrnn_forward_run) forward_runs;
    LRNN_ARRAY(lrnn_run) tiles;
    lrnn_words operands;

    LRNN_ARRAY(lrnn_backward_run) backward_runs;
    LRNN_ARRAY(lrnn_backward_tile) backward_tiles;
    LRNN_ARRAY(lrnn_slot) slots;
    lrnn_words sources;
    lrnn_gathering of_neurons, of_weights;
    lrnn_words weights; /* the offset that each sum of `of_weights` goes to */
    LRNN_ARRAY(lrnn_gradient_tile) gradient_tiles;
    lrnn_words seeds;        /* where the adjoint of each output goes, and the end of the last */
    uint64_t real_count;     /* of the memory */
    uint32_t scratch_extent; /* the most reals that one tile's slots and values take together */

    lrnn_planner *planner; /* scratch */
} lrnn_plan;

typedef struct {
    bool goes_back;
    /* Values that nothing reads after the forward pass share their memory. Outputs stay where they are, and so do the
     * values that the plan's own backward pass reads. */
    bool spares_memory;
} lrnn_plan_aims;

/* The schedule has runs. Its operands are given apart, as its own may be packed. False if memory runs out. */
bool lrnn_plan_passes(lrnn_plan *plan, const lrnn_schedule *schedule, const uint32_t *operands, lrnn_plan_aims aims);

/* Frees the scratch, for a plan that will last. */
void lrnn_trim_plan(lrnn_plan *plan);
void lrnn_plan_free(lrnn_plan *plan);

/* About how many reals a pass reads and writes, where a matrix counts for less as it stays in the cache. */
uint64_t lrnn_work_of_pass(const lrnn_model *model, const lrnn_schedule *schedule);

#endif
