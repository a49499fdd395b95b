/* What the layers on one device share: the weights, and the memory of the pass at hand. So keeping the layers of many
 * batches costs only their networks. It stands behind the lrnn_gpu of lrnn.h, and may be any device. */
#ifndef LRNN_DEVICE_GPU_H
#define LRNN_DEVICE_GPU_H

#include "device/batch.h"
#include "engine/evaluate.h"
#include "lrnn.h"
#include "weights/parameters.h"

/* The arrays of a pass. */
typedef enum {
    LRNN_GIVEN_INPUTS,
    LRNN_GIVEN_WEIGHTS,
    LRNN_GIVEN_ADJOINTS,
    LRNN_FOUND_VALUES,
    LRNN_FOUND_INPUT_GRADIENTS,
    LRNN_FOUND_WEIGHT_GRADIENTS,
    LRNN_PASS_ARRAYS
} lrnn_pass_array;

struct lrnn_gpu {
    lrnn_heap *heap;
    lrnn_device *device;
    lrnn_devices own; /* has that device, unless it is an instance's */
    uint32_t users;
    bool arrays_are_on_host;
    lrnn_buffer copies[LRNN_PASS_ARRAYS]; /* of those */

    lrnn_device_weights weights; /* with their gradient */
    lrnn_reals sent;             /* the parameter block, as it was last sent */
    uint32_t sent_tensors;
    LRNN_ARRAY(bool) is_given; /* of each tensor, as far as there were any at first */
    uint32_t given_count;      /* elements of the weights that a pass is given */
    lrnn_buffer offsets;       /* of each, in the parameter block */

    lrnn_buffer memory, status;
    const void *holder; /* the layer that used those last */
    uint64_t held_pass; /* the name of the pass whose values they have, or 0 */
};

/* With LRNN_HOST_ARRAYS it takes the open device of the settings, and otherwise opens that card. Its passes are given
 * the tensors with these numbers. NULL on failure. It has one user, and lrnn_gpu_free counts one less. */
lrnn_gpu *lrnn_open_gpu(lrnn_heap *heap, const lrnn_settings *settings, const lrnn_parameters *parameters, int card,
                        const size_t *tensors, size_t count);

/* These go inside the device. The first sends the weights that passes are not given, if the host's have changed. */
bool lrnn_refresh_weights(lrnn_gpu *gpu, const lrnn_parameters *parameters);
void lrnn_clear_gradient(const lrnn_gpu *gpu, uint32_t real_size);

/* Runs a kernel between the block and an array of the given weights. */
void lrnn_launch_on_weights(const lrnn_gpu *gpu, const char *kernel, void *array);

/* That of the whole block. It enters the device, and waits. */
bool lrnn_fetch_gradient(void *gradient, const lrnn_gpu *gpu, uint32_t real_size);

#endif
