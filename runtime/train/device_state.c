/* Moves the weights and the moments between the host and a device, and launches the update. */
#include "train/device_state.h"

enum { SQUARING_THREADS = 1 << 14 };

static size_t bytes_of_copy(const lrnn_device_state *state) {
    return (size_t)state->weights.count * state->parameters->model->real_size;
}

uint64_t lrnn_bytes_of_state(const lrnn_parameters *parameters, bool trains) {
    return (uint64_t)parameters->count * parameters->model->real_size * (trains ? LRNN_COPIES : 1);
}

void lrnn_free_device_state(lrnn_device_state *state) {
    lrnn_buffer *const buffers[] = {&state->weights.buffer, &state->frozen, &state->touches, &state->squares};
    for (size_t i = 0; i < sizeof buffers / sizeof(lrnn_buffer *); i++)
        lrnn_release_buffer(state->device, buffers[i]);
    LRNN_FREE(state->heap, state->listed);
}

/* ---- Copies ---- */

bool lrnn_send_state(lrnn_device_state *state, lrnn_optimiser *optimiser) {
    lrnn_device *device = state->device;
    lrnn_buffer *buffer = &state->weights.buffer;
    if (state->optimiser)
        return true;
    if (!lrnn_reserve_buffer(device, &state->heap->error, buffer, lrnn_bytes_of_state(state->parameters, optimiser)))
        return false;
    state->weights.count = state->parameters->count;
    const size_t bytes = bytes_of_copy(state);
    lrnn_send(device, buffer, 0, state->parameters->values, bytes);
    if (!optimiser)
        return true;

    const size_t frozen_bytes = optimiser->frozen.count * sizeof *optimiser->frozen.items;
    if (!lrnn_reserve_buffer(device, &state->heap->error, &state->frozen, frozen_bytes))
        return false;
    lrnn_send(device, &state->frozen, 0, optimiser->frozen.items, frozen_bytes);
    lrnn_clear_buffer(device, buffer, LRNN_GRADIENT * bytes, bytes);
    lrnn_send(device, buffer, LRNN_MEAN * bytes, optimiser->mean.items, optimiser->mean.items ? bytes : 0);
    lrnn_send(device, buffer, LRNN_VARIANCE * bytes, optimiser->variance.items, optimiser->variance.items ? bytes : 0);
    state->optimiser = optimiser;
    return true;
}

void lrnn_copy_weights_back(const lrnn_device_state *state) {
    if (state->optimiser)
        lrnn_receive(state->device, state->parameters->values, &state->weights.buffer, 0, bytes_of_copy(state));
}

void lrnn_fetch_state(lrnn_device_state *state) {
    const lrnn_optimiser *optimiser = state->optimiser;
    const size_t bytes = bytes_of_copy(state);
    lrnn_copy_weights_back(state);
    if (optimiser && optimiser->mean.items)
        lrnn_receive(state->device, optimiser->mean.items, &state->weights.buffer, LRNN_MEAN * bytes, bytes);
    if (optimiser && optimiser->variance.items)
        lrnn_receive(state->device, optimiser->variance.items, &state->weights.buffer, LRNN_VARIANCE * bytes, bytes);
    state->optimiser = NULL;
}

/* ---- The update ---- */

/* Whole blocks that follow each other become one touch. Returns the number of blocks. There is room. */
static uint32_t list_touches(lrnn_device_state *state, const lrnn_touch *touches, uint32_t count) {
    lrnn_device_touch *listed = state->listed.items;
    uint32_t blocks = 0, length = 0;
    for (const lrnn_touch *touch = touches; touch < touches + count; blocks += touch++->count) {
        const uint32_t lanes = touch->lanes & LRNN_ALL_LANES;
        const bool follows = length > 0 && listed[length - 1].lanes == lanes &&
                             touch->block - listed[length - 1].block == blocks - listed[length - 1].first;
        if (!follows)
            listed[length++] = (lrnn_device_touch){blocks, touch->block, lanes};
    }
    state->listed.count = length;
    return blocks;
}

/* As lrnn_clear_blanks does. The host's are still as they should be. */
static void restore_blanks(const lrnn_device_state *state) {
    const lrnn_parameters *parameters = state->parameters;
    const size_t real_size = parameters->model->real_size;
    for (uint32_t i = 0; i < parameters->blanks.count; i++) {
        const size_t at = parameters->blanks.items[i] * real_size;
        lrnn_send(state->device, &state->weights.buffer, at, (const char *)parameters->values + at,
                  lrnn_weight_extent(parameters->model->embeddings[i].shape) * real_size);
    }
}

bool lrnn_update_on_device(lrnn_device_state *state, const lrnn_touch *touches, uint32_t count,
                           const lrnn_buffer *status) {
    lrnn_device *device = state->device;
    lrnn_optimiser *optimiser = state->optimiser;
    lrnn_error *error = &state->heap->error;
    if (!LRNN_RESERVE(state->heap, state->listed, (size_t)count + 1))
        return false;
    const uint32_t elements = list_touches(state, touches, count) * LRNN_BLOCK;
    const size_t bytes = state->listed.count * sizeof *state->listed.items;
    if (!lrnn_reserve_buffer(device, error, &state->touches, bytes) ||
        !lrnn_reserve_buffer(device, error, &state->squares, SQUARING_THREADS * sizeof(double)))
        return false;
    lrnn_send(device, &state->touches, 0, state->listed.items, bytes);

    lrnn_update step = {0};
    lrnn_count_update(&step, optimiser);
    const lrnn_bindings bindings = {state->squares.handle, state->weights.buffer.handle, state->frozen.handle,
                                    state->touches.handle, status->handle};
    lrnn_update_task task = {.threads = elements < SQUARING_THREADS ? elements : SQUARING_THREADS,
                             .element_count = elements,
                             .touch_count = state->listed.count,
                             .weight_count = state->weights.count,
                             .optimizer = step.optimizer,
                             .frozen_count = optimiser->frozen.count,
                             .rate = step.rate,
                             .epsilon = step.epsilon,
                             .clip = optimiser->settings.clip * optimiser->loss_scale,
                             .by = lrnn_adjustment_of(optimiser)};
    if (task.clip > 0) {
        lrnn_launch(device, "lrnn_square_gradient", &bindings, &task, sizeof task);
        lrnn_fold_doubles(device, &bindings, 0, task.threads, LRNN_FOLD_TO_NORM);
    }
    task.threads = elements;
    lrnn_launch(device, "lrnn_update_weights", &bindings, &task, sizeof task);
    if (optimiser->settings.negatives)
        restore_blanks(state);
    return true;
}
