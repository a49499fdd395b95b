/* A GPU, or whatever else runs CUDA or OpenCL: its memory, its kernels, and products of matrices.
 *
 *     lrnn_device *device = lrnn_open_device(devices, error, model, LRNN_ON_CUDA);
 *     lrnn_enter_device(device);
 *     lrnn_reserve_buffer(device, error, &buffer, bytes);
 *     lrnn_send(device, &buffer, 0, numbers, bytes);
 *     lrnn_launch(device, "lrnn_fold", &bindings, &task, sizeof task);
 *     lrnn_receive(device, numbers, &buffer, 0, bytes);
 *     ok = lrnn_leave_device(device, error);
 *
 * Work is queued, and done in order while the host goes on. Only receiving waits. The first failure sticks, later calls
 * then do nothing, and leaving tells of it. One thread at a time is inside. */
#ifndef LRNN_DEVICE_H
#define LRNN_DEVICE_H

#include "base/settings.h"
#include "engine/model.h"

typedef struct lrnn_device lrnn_device;

/* What is known of a device before any kernel is compiled. */
typedef struct {
    char name[128];
    bool is_gpu;
    uint32_t count; /* of those that it was chosen from */
    uint64_t bytes, largest_buffer;
    double flops; /* at its peak, in the model's precision */
} lrnn_device_traits;

/* The devices of one instance, which stay open once they are. Empty when zeroed. */
typedef struct lrnn_devices {
    lrnn_device *of_kind[LRNN_PROCESSORS];
    uint32_t local_rank; /* under MPI, the number of this process on its machine */
} lrnn_devices;

/* Loads the driver, and asks it for a device. Fails with the name of what is missing. */
const lrnn_device_traits *lrnn_find_device(lrnn_devices *devices, lrnn_error *error, const lrnn_model *model,
                                           lrnn_processor kind);

/* That, and the model's kernels compiled, which takes about a second. NULL on failure. */
lrnn_device *lrnn_open_device(lrnn_devices *devices, lrnn_error *error, const lrnn_model *model, lrnn_processor kind);
void lrnn_close_devices(lrnn_devices *devices);

/* The open device that the settings name, or NULL for the CPU. */
lrnn_device *lrnn_device_of(const lrnn_settings *settings);

/* One that an earlier job has opened, and that still works; or NULL. */
lrnn_device *lrnn_gpu_at_hand(const lrnn_devices *devices);

const lrnn_device_traits *lrnn_traits_of(const lrnn_device *device);

/* The bytes that a job may take there. */
uint64_t lrnn_usable_bytes(const lrnn_device_traits *traits, const lrnn_settings *settings);

/* Those that no program has taken. OpenCL does not tell, so there they are all. */
uint64_t lrnn_free_bytes(lrnn_device *device);

/* All calls below go between these two, which may nest. */
void lrnn_enter_device(lrnn_device *device);
bool lrnn_leave_device(lrnn_device *device, lrnn_error *error);

/* Only under CUDA, with a stream of another's. Our work from now on waits for what that has queued; or its work from
 * now on waits for ours. The host waits for neither. */
void lrnn_follow_stream(lrnn_device *device, void *stream);
void lrnn_precede_stream(lrnn_device *device, void *stream);

/* ---- Memory ---- */

/* Empty when zeroed. */
typedef struct {
    void *handle;
    size_t bytes;
} lrnn_buffer;

/* If it has less room, it gets new memory, full of zeros. */
bool lrnn_reserve_buffer(lrnn_device *device, lrnn_error *error, lrnn_buffer *buffer, size_t bytes);
void lrnn_release_buffer(lrnn_device *device, lrnn_buffer *buffer);

/* `at` counts bytes. What is sent may be changed as soon as the call returns. */
void lrnn_send(lrnn_device *device, const lrnn_buffer *to, size_t at, const void *from, size_t bytes);
void lrnn_receive(lrnn_device *device, void *to, const lrnn_buffer *from, size_t at, size_t bytes);
void lrnn_clear_buffer(lrnn_device *device, const lrnn_buffer *buffer, size_t at, size_t bytes);

/* ---- Work ---- */

/* The handles of the buffers that every kernel takes: see place.h. Those that it does not read may be NULL. */
typedef struct {
    void *memory, *weights, *store, *tables, *status;
} lrnn_bindings;

/* The task is one of layout.h. */
void lrnn_launch(lrnn_device *device, const char *name, const lrnn_bindings *bindings, const void *task, size_t size);

/* It lies by columns, which are `pitch` reals apart. */
typedef struct {
    void *handle;
    uint64_t first;
    uint32_t pitch;
    bool is_transposed;
} lrnn_device_matrix;

/* c = a b, or c += a b, where c has `rows` by `cols`. */
typedef struct {
    lrnn_device_matrix c, a, b;
    uint32_t rows, inner, cols;
    bool adds;
} lrnn_device_product;

void lrnn_multiply_on_device(lrnn_device *device, const lrnn_device_product *product);

#endif
