/* Runs a schedule forward to its outputs, and backward to the gradient of the weights.
 *
 * An evaluator belongs to one thread and keeps its memory from schedule to schedule. */
#ifndef LRNN_EVALUATE_H
#define LRNN_EVALUATE_H

#include "engine/model.h"

typedef struct lrnn_evaluator lrnn_evaluator;

/* NULL if memory runs out. */
lrnn_evaluator *lrnn_evaluator_new(lrnn_heap *heap, const lrnn_model *model);
void lrnn_evaluator_free(lrnn_evaluator *evaluator);

/* Borrows a parameter block, aligned to LRNN_BLOCK reals. Call it again whenever the weights change. */
void lrnn_use_weights(lrnn_evaluator *evaluator, const void *weights);

/* Seeds dropout for the passes that follow. At first it is 0, which turns dropout off. */
void lrnn_seed_dropout(lrnn_evaluator *evaluator, uint64_t seed);

/* Borrows the schedule until the next call. Fails, with the heap's error set, on a NaN or if memory runs out. */
bool lrnn_forward(lrnn_evaluator *evaluator, const lrnn_schedule *schedule);

/* Writes the `size` elements of an output of the last forward pass: as stored, or with its link applied. */
void lrnn_read_stored(double *elements, const lrnn_evaluator *evaluator, const lrnn_output *output);
void lrnn_read_output(double *elements, const lrnn_evaluator *evaluator, const lrnn_output *output);

/* What orders outputs whose values have saturated: the argument of their last function if that can saturate, else the
 * value as stored. The first call follows a forward pass that has no backward one, and fails if memory runs out. */
bool lrnn_compute_arguments(lrnn_evaluator *evaluator);
void lrnn_read_argument(double *elements, const lrnn_evaluator *evaluator, const lrnn_output *output);

/* Turns logits into values, in place. */
void lrnn_apply_link(double *elements, uint32_t size, lrnn_link link);

/* Adds to the adjoint of an output's stored value. Goes between a forward pass and its one backward pass. */
void lrnn_seed(lrnn_evaluator *evaluator, const lrnn_output *output, const double *adjoint);

/* Adds to `gradient`, which is laid out and aligned as the weights. */
void lrnn_backward(lrnn_evaluator *evaluator, void *gradient);

/* After a backward pass. It is right only for a neuron whose kernel leaves its own adjoint alone, as data does. */
void lrnn_read_adjoint(double *elements, const lrnn_evaluator *evaluator, const lrnn_output *output);

/* The bytes of a schedule, which is one block. */
static inline size_t lrnn_schedule_size(const lrnn_schedule *schedule) {
    const uint32_t words = schedule->packed_count ? schedule->packed_count : schedule->operand_count;
    return (size_t)((const char *)(lrnn_operands(schedule) + words) - (const char *)schedule);
}

/* Denormal numbers are slow, so the passes treat them as zero, and then put back the thread's mode. Code that makes
 * many passes saves them that work by doing the same around its loop. */
typedef uint64_t lrnn_float_mode;

lrnn_float_mode lrnn_flush_denormals(void);
void lrnn_restore_float_mode(lrnn_float_mode mode);

/* Zeroed reals of a model, aligned to LRNN_BLOCK of them. Empty when zeroed. */
typedef struct {
    void *items;
    size_t count;
    void *allocation;
    size_t bytes;
} lrnn_reals;

/* Makes room for `count` reals. If that takes new memory, they all become zero. */
bool lrnn_reserve_reals(lrnn_heap *heap, lrnn_reals *reals, size_t count, uint32_t real_size);
void lrnn_release_reals(lrnn_heap *heap, lrnn_reals *reals);

#endif
