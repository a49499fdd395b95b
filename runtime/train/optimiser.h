/* The optimiser: all that one step leaves to the next, but the weights.
 *
 * The model's own `update` does plain SGD and Adam. Everything else (clipping, penalties, decay, momentum, freezing) is
 * a pass before it, taken only when asked for. Like Adam here, all of it is lazy: it reaches only touched weights. */
#ifndef LRNN_OPTIMISER_H
#define LRNN_OPTIMISER_H

#include "base/settings.h"
#include "engine/evaluate.h"
#include "kernels/schedule.h"
#include "weights/parameters.h"

typedef struct {
    lrnn_heap *heap;
    lrnn_parameters *parameters;
    lrnn_settings settings;
    uint64_t steps, total_steps; /* taken, and planned */
    double rate;                 /* of the last step */
    /* A power of two by which the caller multiplies gradients, to keep them far from Adam's epsilon and from overflow.
     * Clipping and penalties allow for it. It is 0 until the first step sets it. */
    double loss_scale;
    bool masks_by_place; /* it goes on from a checkpoint that has no keys for dropout: see lrnn_pass */

    /* Private, but for checkpoints. */
    bool is_plain, uses_adam, has_schedule;
    uint32_t weight_count, tensor_count; /* that it has made room for */
    lrnn_reals mean, variance;           /* the first also serves momentum */
    double beta1_power, beta2_power;
    uint64_t checked_steps;
    LRNN_ARRAY(uint16_t) frozen; /* lanes of each block; empty if nothing is */
    LRNN_ARRAY(lrnn_touch) thawed;
} lrnn_optimiser;

/* The settings are complete, and the schedule spans their epochs over `query_count` queries. Stop it even if this
 * fails. Stopping one that is zeroed does nothing. */
bool lrnn_optimiser_start(lrnn_optimiser *optimiser, lrnn_heap *heap, lrnn_parameters *parameters,
                          const lrnn_settings *settings, uint32_t query_count);
void lrnn_optimiser_stop(lrnn_optimiser *optimiser);

/* Makes room for atoms that were embedded since the start. */
bool lrnn_optimiser_follow(lrnn_optimiser *optimiser);

/* Moves the schedule on, for a step that makes no update. */
void lrnn_count_step(lrnn_optimiser *optimiser);

/* Moves the shards into the gradient, which the update would otherwise do. */
void lrnn_add_up_shards(lrnn_update *step, const lrnn_model *model);

/* Counts a step and an update. `step` comes with its gradient, touches and shards, and leaves ready for the model's
 * `update`. */
void lrnn_prepare_update(lrnn_update *step, lrnn_optimiser *optimiser);

/* Fails if one of Adam's variances has overflowed, which would stop its weight for good. It looks only each time that
 * the steps have doubled, and after the last. */
bool lrnn_check_moments(lrnn_optimiser *optimiser);

/* Of the coming step, for one example. */
static inline uint64_t lrnn_dropout_seed(const lrnn_optimiser *optimiser, uint32_t example) {
    const uint64_t mixed = (optimiser->settings.seed * 0x9e3779b97f4a7c15u + optimiser->steps) * 0xbf58476d1ce4e5b9u;
    return (((mixed ^ mixed >> 31) + example) * 0x94d049bb133111ebu | 1) - optimiser->masks_by_place;
}

/* Whether a tensor is among the names of the option `freeze`, which may be NULL. */
bool lrnn_is_frozen(const lrnn_parameters *parameters, uint32_t tensor, const char *names);

#endif
