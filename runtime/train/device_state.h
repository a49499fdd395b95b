/* The weights and the optimiser's state on a device, and the update there. It is only for this folder, and its calls go
 * inside the device. */
#ifndef LRNN_DEVICE_STATE_H
#define LRNN_DEVICE_STATE_H

#include "device/batch.h"
#include "train/train.h"

/* Ready when zeroed and given its first three fields. */
typedef struct {
    lrnn_heap *heap;
    lrnn_device *device;
    lrnn_parameters *parameters;
    lrnn_device_weights weights;
    lrnn_optimiser *optimiser; /* NULL unless the device's copy is the one that counts */

    /* Private. */
    lrnn_buffer frozen, touches, squares;
    LRNN_ARRAY(lrnn_device_touch) listed;
} lrnn_device_state;

void lrnn_free_device_state(lrnn_device_state *state);

/* The bytes that it takes there. */
uint64_t lrnn_bytes_of_state(const lrnn_parameters *parameters, bool trains);

/* Does nothing while the device's copy counts. Without an optimiser it sends just the weights, for measuring. */
bool lrnn_send_state(lrnn_device_state *state, lrnn_optimiser *optimiser);

/* The first copies the weights to the host. The second adds the moments, and then the host's copy counts. */
void lrnn_copy_weights_back(const lrnn_device_state *state);
void lrnn_fetch_state(lrnn_device_state *state);

/* Counts an update, and makes it for these touches, unless `status` has halted. */
bool lrnn_update_on_device(lrnn_device_state *state, const lrnn_touch *touches, uint32_t count,
                           const lrnn_buffer *status);

#endif
