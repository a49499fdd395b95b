/* What CUDA and OpenCL each supply to device.c. It is only for this folder. */
#ifndef LRNN_DEVICE_DRIVER_H
#define LRNN_DEVICE_DRIVER_H

#include "base/library.h"
#include "base/names.h"
#include "device/device.h"

#include <pthread.h>

/* The kernels of the template's stages, and the others, which a driver's cache then holds for all templates. */
enum { LRNN_STAGE_PROGRAM, LRNN_COMMON_PROGRAM, LRNN_PROGRAMS };

/* A call that fails sets the error of the device's heap, but for `allocate`, which just gives NULL. */
typedef struct {
    size_t size; /* of its own struct, which starts with an lrnn_device */
    bool (*find)(lrnn_device *device, uint32_t local_rank);
    bool (*start)(lrnn_device *device, char *const texts[LRNN_PROGRAMS]);
    void (*stop)(lrnn_device *device);                /* after any of those has failed, too */
    void (*bind)(lrnn_device *device, bool is_bound); /* to this thread; NULL if there is no need */

    uint64_t (*free_bytes)(lrnn_device *device); /* NULL if it cannot tell */
    void *(*allocate)(lrnn_device *device, size_t bytes);
    void (*release)(lrnn_device *device, void *handle);
    void (*send)(lrnn_device *device, void *handle, size_t at, const void *staged, size_t bytes);
    void (*receive)(lrnn_device *device, void *to, void *handle, size_t at, size_t bytes);
    void (*clear)(lrnn_device *device, void *handle, size_t at, size_t bytes);
    void (*wait)(lrnn_device *device);
    void (*order)(lrnn_device *device, void *stream, bool follows); /* NULL if it has no streams */

    void *(*find_kernel)(lrnn_device *device, uint32_t program, const char *name);
    void (*launch)(lrnn_device *device, void *kernel, uint32_t threads, const lrnn_bindings *bindings, const void *task,
                   size_t size);
    void (*multiply)(lrnn_device *device, const lrnn_device_product *product);
} lrnn_driver_calls;

extern const lrnn_driver_calls lrnn_cuda_calls, lrnn_opencl_calls;

enum { LRNN_STAGING_BYTES = 32 << 20 };

struct lrnn_device {
    const lrnn_driver_calls *calls;
    lrnn_heap heap;
    const lrnn_model *model;
    lrnn_processor kind;
    lrnn_device_traits traits;
    bool is_started;
    pthread_mutex_t lock;

    /* What is sent waits here until the device fetches it. `start` gives it its memory. */
    char *staging;
    size_t staged;

    lrnn_names kernel_names;
    LRNN_ARRAY(void *) kernels;
};

/* A library, and what a user installs to get it. */
typedef struct {
    const char *title, *source;
    const char *const *files; /* up to NULL */
    const lrnn_call *calls;
    const char *companion; /* NULL, or a pattern for a library that it loads by name, and may not find beside itself */
} lrnn_device_library;

#define LRNN_FILES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define LRNN_CALLS(...) ((const lrnn_call[]){__VA_ARGS__, {0}})

/* Fills in the struct of its calls. The library stays loaded. The folders of $LRNN_CUDA_PATH are tried first. */
bool lrnn_load_device_library(void *fields, lrnn_error *error, const lrnn_device_library *library);

/* The whole text of a program, which the caller frees. NULL if memory runs out. */
char *lrnn_text_of_program(const lrnn_model *model, uint32_t program);

/* Machine code for a card of this compute capability, such as 90, which the caller frees. It needs no card. */
void *lrnn_compile_for_cuda(lrnn_error *error, const char *text, int capability);

#endif
