/* Opens a device for layers, and keeps its copy of the weights in step with the host's. */
#include "device/gpu.h"

#include "device/ports.h"

#include <string.h>

/* ---- Opening ---- */

static bool list_offsets(lrnn_words *offsets, lrnn_gpu *gpu, const lrnn_parameters *parameters, size_t number) {
    if (number >= parameters->tensors.count)
        return lrnn_fail(&gpu->heap->error, LRNN_BAD_INPUT, "there is no weight number %zu", number);
    const lrnn_tensor *tensor = &parameters->tensors.items[number];
    const lrnn_shape shape = tensor->weight->shape;
    if (gpu->is_given.items[number] || !tensor->weight->learnable)
        return lrnn_fail(&gpu->heap->error, LRNN_BAD_INPUT, "the weight '%.200s' is %s",
                         lrnn_tensor_name(parameters, (uint32_t)number),
                         tensor->weight->learnable ? "named twice" : "not learnable");
    gpu->is_given.items[number] = true;
    if (!LRNN_RESERVE(gpu->heap, *offsets, (size_t)offsets->count + lrnn_size(shape)))
        return false;
    for (uint32_t i = 0; i < lrnn_size(shape); i++)
        offsets->items[offsets->count++] = tensor->offset + lrnn_weight_slot(shape, i);
    return true;
}

static bool prepare_gpu(lrnn_gpu *gpu, const lrnn_parameters *parameters, const size_t *tensors, size_t count) {
    lrnn_error *error = &gpu->heap->error;
    lrnn_words offsets = {0};
    bool ok = true;
    while (ok && count > 0 && gpu->is_given.count < parameters->tensors.count)
        ok = LRNN_PUSH(gpu->heap, gpu->is_given, false);
    for (size_t i = 0; ok && i < count; i++)
        ok = list_offsets(&offsets, gpu, parameters, tensors[i]);
    gpu->given_count = offsets.count;
    lrnn_enter_device(gpu->device);
    ok = ok && lrnn_reserve_buffer(gpu->device, error, &gpu->status, sizeof(lrnn_device_status)) &&
         lrnn_reserve_buffer(gpu->device, error, &gpu->offsets, offsets.count * sizeof *offsets.items);
    if (ok)
        lrnn_send(gpu->device, &gpu->offsets, 0, offsets.items, offsets.count * sizeof *offsets.items);
    LRNN_FREE(gpu->heap, offsets);
    return lrnn_leave_device(gpu->device, error) && ok;
}

/* Ranks go round the cards, but the caller's arrays lie on just that one. */
static lrnn_device *open_card(lrnn_gpu *gpu, const lrnn_model *model) {
    lrnn_error *error = &gpu->heap->error;
    const lrnn_device_traits *traits = lrnn_find_device(&gpu->own, error, model, LRNN_ON_CUDA);
    if (traits && gpu->own.local_rank < traits->count)
        return lrnn_open_device(&gpu->own, error, model, LRNN_ON_CUDA);
    if (traits)
        lrnn_fail(error, LRNN_BAD_INPUT, "there is no card %u, as CUDA finds only %u", gpu->own.local_rank,
                  traits->count);
    return NULL;
}

lrnn_gpu *lrnn_open_gpu(lrnn_heap *heap, const lrnn_settings *settings, const lrnn_parameters *parameters, int card,
                        const size_t *tensors, size_t count) {
    lrnn_gpu *gpu = lrnn_allocate(heap, sizeof *gpu);
    if (!gpu)
        return NULL;
    *gpu = (lrnn_gpu){heap, .own.local_rank = (uint32_t)card, .users = 1, .arrays_are_on_host = card < 0};
    gpu->device = gpu->arrays_are_on_host ? lrnn_device_of(settings) : open_card(gpu, parameters->model);
    if (gpu->device && prepare_gpu(gpu, parameters, tensors, count))
        return gpu;
    lrnn_fail(&heap->error, LRNN_BAD_INPUT, "for arrays on the host, the option device must be cuda or opencl");
    lrnn_gpu_free(gpu);
    return NULL;
}

void lrnn_gpu_free(lrnn_gpu *gpu) {
    if (!gpu || --gpu->users > 0)
        return;
    if (gpu->device) {
        lrnn_buffer *const buffers[] = {&gpu->weights.buffer, &gpu->offsets, &gpu->memory, &gpu->status};
        lrnn_enter_device(gpu->device);
        for (size_t i = 0; i < sizeof buffers / sizeof(lrnn_buffer *); i++)
            lrnn_release_buffer(gpu->device, buffers[i]);
        for (int i = 0; i < LRNN_PASS_ARRAYS; i++)
            lrnn_release_buffer(gpu->device, &gpu->copies[i]);
        lrnn_leave_device(gpu->device, &(lrnn_error){0});
    }
    lrnn_close_devices(&gpu->own);
    lrnn_release_reals(gpu->heap, &gpu->sent);
    LRNN_FREE(gpu->heap, gpu->is_given);
    lrnn_release(gpu->heap, gpu, sizeof *gpu);
}

/* ---- Weights ---- */

/* Too many calls change weights for each to say so. Those that are given cost nothing here. */
static bool has_sent(const lrnn_gpu *gpu, const lrnn_parameters *parameters) {
    const size_t real_size = parameters->model->real_size;
    if (!gpu->weights.buffer.handle || gpu->weights.count != parameters->count ||
        gpu->sent_tensors != parameters->tensors.count)
        return false;
    for (uint32_t i = 0; i < parameters->tensors.count; i++) {
        const lrnn_tensor *tensor = &parameters->tensors.items[i];
        const size_t at = tensor->offset * real_size;
        if (!(i < gpu->is_given.count && gpu->is_given.items[i]) &&
            memcmp((const char *)gpu->sent.items + at, (const char *)parameters->values + at,
                   lrnn_weight_extent(tensor->weight->shape) * real_size) != 0)
            return false;
    }
    return true;
}

bool lrnn_refresh_weights(lrnn_gpu *gpu, const lrnn_parameters *parameters) {
    const size_t bytes = (size_t)parameters->count * parameters->model->real_size;
    if (has_sent(gpu, parameters))
        return true;
    gpu->sent_tensors = LRNN_NONE;
    if (!lrnn_reserve_reals(gpu->heap, &gpu->sent, parameters->count, parameters->model->real_size) ||
        !lrnn_reserve_buffer(gpu->device, &gpu->heap->error, &gpu->weights.buffer, (LRNN_GRADIENT + 1) * bytes))
        return false;
    if (bytes > 0)
        memcpy(gpu->sent.items, parameters->values, bytes);
    gpu->sent_tensors = parameters->tensors.count;
    gpu->weights.count = parameters->count;
    lrnn_send(gpu->device, &gpu->weights.buffer, 0, parameters->values, bytes);
    return true;
}

void lrnn_clear_gradient(const lrnn_gpu *gpu, uint32_t real_size) {
    const size_t bytes = (size_t)gpu->weights.count * real_size;
    lrnn_clear_buffer(gpu->device, &gpu->weights.buffer, LRNN_GRADIENT * bytes, bytes);
}

void lrnn_launch_on_weights(const lrnn_gpu *gpu, const char *kernel, void *array) {
    const lrnn_bindings bindings = {array, gpu->weights.buffer.handle, gpu->offsets.handle, NULL, gpu->status.handle};
    const lrnn_weights_task task = {gpu->given_count, LRNN_GRADIENT * gpu->weights.count};
    lrnn_launch(gpu->device, kernel, &bindings, &task, sizeof task);
}

bool lrnn_fetch_gradient(void *gradient, const lrnn_gpu *gpu, uint32_t real_size) {
    const size_t bytes = (size_t)gpu->weights.count * real_size;
    lrnn_enter_device(gpu->device);
    lrnn_receive(gpu->device, gradient, &gpu->weights.buffer, LRNN_GRADIENT * bytes, bytes);
    return lrnn_leave_device(gpu->device, &gpu->heap->error);
}
