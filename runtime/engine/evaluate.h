/* Runs a schedule forward to its outputs, and backward to the gradient of the weights.
 *
 * An evaluator belongs to one thread and keeps its memory from schedule to schedule. */
#ifndef LRNN_EVALUATE_H
#define LRNN_EVALUATE_H

#include "engine/model.h"
#include "kernels/links.h"

typedef struct lrnn_evaluator lrnn_evaluator;

/* NULL if memory runs out. */
lrnn_evaluator *lrnn_evaluator_new(lrnn_heap *heap, const lrnn_model *model);
void lrnn_evaluator_free(lrnn_evaluator *evaluator);

/* Borrows a parameter block, aligned to LRNN_BLOCK reals. Call it again whenever the weights change. */
void lrnn_use_weights(lrnn_evaluator *evaluator, const void *weights);

/* Seeds dropout for the passes that follow. At first it is 0, which turns dropout off. */
void lrnn_seed_dropout(lrnn_evaluator *evaluator, uint64_t seed);

/* Says that the next forward pass has a schedule that will come again under this name, which is not 0. */
void lrnn_name_schedule(lrnn_evaluator *evaluator, uint64_t name);

/* Borrows the schedule until the next call. Fails, with the heap's error set, on a NaN or if memory runs out. */
bool lrnn_forward(lrnn_evaluator *evaluator, const lrnn_schedule *schedule);

/* Writes the `size` elements of an output of the last forward pass: as stored, or with its link applied. */
void lrnn_read_stored(double *elements, const lrnn_evaluator *evaluator, const lrnn_output *output);
void lrnn_read_output(double *elements, const lrnn_evaluator *evaluator, const lrnn_output *output);

/* The model's reals, among which an output's `value` is an offset. Good until the backward pass. */
const void *lrnn_stored_values(const lrnn_evaluator *evaluator);

/* What orders outputs whose values have saturated: the argument of their last function if that can saturate, else the
 * value as stored. The first call follows a forward pass that has no backward one, and fails if memory runs out. */
bool lrnn_compute_arguments(lrnn_evaluator *evaluator);
void lrnn_read_argument(double *elements, const lrnn_evaluator *evaluator, const lrnn_output *output);

/* Adds to the adjoint of one of the schedule's own outputs, as stored. Goes between a forward pass and its one backward
 * pass. */
void lrnn_seed(lrnn_evaluator *evaluator, const lrnn_output *output, const double *adjoint);

/* Adds to `gradient`, which is laid out and aligned as the weights. */
void lrnn_backward(lrnn_evaluator *evaluator, void *gradient);

/* After a backward pass. It is right only for a neuron whose kernel leaves its own adjoint alone, as data does. */
void lrnn_read_adjoint(double *elements, const lrnn_evaluator *evaluator, const lrnn_output *output);

/* Gives back the memory of a large pass, for the time until the next. */
void lrnn_rest_evaluator(lrnn_evaluator *evaluator);

/* Spares the forward passes that follow their work, which a device has done. Each takes the next of these reals: the
 * elements of all its outputs as stored, and then perhaps of their arguments. NULL ends that. Only a trainer heeds it.
 */
void lrnn_give_results(lrnn_evaluator *evaluator, const void *results, bool have_arguments);

/* ---- Another way to run large schedules, such as that of engine/parallel.h ---- */

/* What a backend takes over of one pass. Nothing when zeroed. */
typedef struct {
    bool goes_forward;
    /* Unless this is NULL it also goes backward, from the adjoints of the outputs at these offsets among the values.
     * One more offset ends the last. */
    const uint32_t *seeds;
    size_t real_count; /* that it needs there */
} lrnn_backend_pass;

typedef struct lrnn_backend lrnn_backend;

struct lrnn_backend {
    /* False if memory runs out. `name` is that of lrnn_name_schedule, or 0. */
    bool (*prepare)(lrnn_backend *backend, lrnn_backend_pass *taken, const lrnn_schedule *schedule,
                    const lrnn_pass *pass, uint64_t name);
    bool (*forward)(lrnn_backend *backend, const lrnn_pass *pass); /* false if it met a NaN that outputs may hide */
    void (*backward)(lrnn_backend *backend, const lrnn_pass *pass);
    void (*free)(lrnn_backend *backend);
};

/* The evaluator frees it. */
void lrnn_use_backend(lrnn_evaluator *evaluator, lrnn_backend *backend);

lrnn_heap *lrnn_evaluator_heap(const lrnn_evaluator *evaluator);
const lrnn_model *lrnn_evaluator_model(const lrnn_evaluator *evaluator);
bool lrnn_run_holds_nan(const lrnn_model *model, const void *values, const lrnn_run *run);

/* ---- Memory and modes ---- */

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
