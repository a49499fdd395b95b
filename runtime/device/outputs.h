/* Computes the outputs of many schedules on a device, ahead of the evaluator that would have run them one by one.
 *
 *     lrnn_begin_outputs(&outputs);
 *     lrnn_queue_outputs(&outputs, schedule);                       for each example
 *     lrnn_compute_outputs(&outputs, weights, count, false);
 *     lrnn_hand_out(evaluator, &outputs, i, example->number);       for each, before it is predicted as ever
 *
 * Threads translate their own examples side by side, and take turns at the device. The results depend on which
 * schedules were queued together, and on nothing that came before. */
#ifndef LRNN_DEVICE_OUTPUTS_H
#define LRNN_DEVICE_OUTPUTS_H

#include "device/batch.h"
#include "engine/ensemble.h"

/* What the threads of one prediction share. Its fields are private. */
typedef struct {
    lrnn_heap heap;
    lrnn_device_batch batch;
    LRNN_ARRAY(lrnn_device_weights) members;
    LRNN_ARRAY(uint64_t) received;
    uint64_t usable;      /* bytes */
    bool may_decline;     /* the user named no device, so what does not fit is left to the CPU */
    bool wants_arguments; /* see lrnn_read_argument */
} lrnn_forward_job;

/* It must not move afterwards. Ending a job that is zeroed does nothing. */
void lrnn_start_forward_job(lrnn_forward_job *job, lrnn_allocator allocator, lrnn_device *device,
                            const lrnn_model *model, const lrnn_settings *settings, bool wants_arguments);
void lrnn_end_forward_job(lrnn_forward_job *job);

typedef struct {
    lrnn_device_network network;
    size_t start; /* of its results, in bytes */
    bool is_computed, is_too_large;
} lrnn_queued_network;

/* One thread's. Ready when zeroed and given its first two fields. */
typedef struct {
    lrnn_heap *heap;
    lrnn_forward_job *job;

    lrnn_translator *translator;
    LRNN_ARRAY(lrnn_queued_network) networks; /* the first `count` are queued */
    uint32_t count;
    uint64_t room; /* bytes, that the weights left for them */
    LRNN_ARRAY(lrnn_output) wanted;
    LRNN_ARRAY(uint64_t) results;
} lrnn_device_outputs;

void lrnn_free_outputs(lrnn_device_outputs *outputs);

/* Empties the queue. */
void lrnn_begin_outputs(lrnn_device_outputs *outputs);

/* Schedules are numbered from 0 as they come. NULL takes a number, and no more. */
bool lrnn_queue_outputs(lrnn_device_outputs *outputs, const lrnn_schedule *schedule);

/* In as many rounds as the memory asks for. Each member has `count` reals. The weights are sent once for a job, and
 * again whenever they `have_changed`. */
bool lrnn_compute_outputs(lrnn_device_outputs *outputs, lrnn_ensemble weights, uint32_t count, bool have_changed);

/* Gives the evaluator the results of one schedule, for its next pass with each member. Where the device has met a NaN
 * it gives none, so the CPU finds and names it. Fails if the schedule was too large; `number` is its example's. */
bool lrnn_hand_out(lrnn_evaluator *evaluator, const lrnn_device_outputs *outputs, uint32_t index, uint32_t number);

#endif
