/* OpenCL 1.2, with CLBlast for products. It takes a GPU if there is one, and else any device, such as PoCL's CPU.
 *
 * The few calls that we make are declared here, so that building needs no headers. Each gives 0 on success. */
#include "device/driver.h"

#include <stdlib.h>

enum {
    MOST_PLATFORMS = 16,
    MOST_DEVICES = 64,
    THREADS_OF_GROUP = 64,
    GPU_TYPE = 4,
    READ_AND_WRITE = 1,
    ALLOCATION_FAILURE = -4,
    OUT_OF_HOST_MEMORY = -6,
    BUILD_LOG = 0x1183,
    BY_COLUMNS = 102, /* this and the next are CLBlast's */
    NOT_TRANSPOSED = 111,
    COMPUTE_UNITS = 0x1002, /* this and the rest describe a device */
    CLOCK_MHZ = 0x100C,
    LARGEST_BUFFER = 0x1010,
    MEMORY_SIZE = 0x101F,
    DEVICE_NAME = 0x102B,
    DOUBLE_SUPPORT = 0x1032,
};

#define ANY_TYPE 0xFFFFFFFFu

typedef struct {
    int (*platforms)(unsigned room, void **platforms, unsigned *count);
    int (*devices)(void *platform, uint64_t type, unsigned room, void **devices, unsigned *count);
    int (*describe)(void *device, unsigned what, size_t room, void *value, size_t *size);
    void *(*new_context)(const intptr_t *properties, unsigned count, void *const *devices, void (*notify)(void),
                         void *user, int *result);
    void *(*new_queue)(void *context, void *device, uint64_t properties, int *result);
    void *(*new_program)(void *context, unsigned count, const char **texts, const size_t *lengths, int *result);
    int (*build)(void *program, unsigned count, void *const *devices, const char *options, void (*notify)(void),
                 void *user);
    int (*describe_build)(void *program, void *device, unsigned what, size_t room, void *value, size_t *size);
    void *(*new_kernel)(void *program, const char *name, int *result);
    int (*set_argument)(void *kernel, unsigned index, size_t size, const void *value);
    void *(*new_buffer)(void *context, uint64_t flags, size_t bytes, void *host, int *result);
    int (*wait)(void *queue);
    int (*free_context)(void *), (*free_queue)(void *), (*free_program)(void *), (*free_kernel)(void *);
    int (*free_buffer)(void *);

    /* These end with events to wait for, and one to make. */
    int (*launch)(void *queue, void *kernel, unsigned dimensions, const size_t *first, const size_t *threads,
                  const size_t *of_group, unsigned, const void *, void *);
    int (*send)(void *queue, void *buffer, unsigned blocks, size_t at, size_t bytes, const void *from, unsigned,
                const void *, void *);
    int (*receive)(void *queue, void *buffer, unsigned blocks, size_t at, size_t bytes, void *to, unsigned,
                   const void *, void *);
    int (*fill)(void *queue, void *buffer, const void *pattern, size_t size, size_t at, size_t bytes, unsigned,
                const void *, void *);
} opencl_calls;

#define GEMM(name, real)                                                                                               \
    int (*(name))(int layout, int a_is, int b_is, size_t rows, size_t cols, size_t inner, real alpha, void *a,         \
                  size_t a_first, size_t a_pitch, void *b, size_t b_first, size_t b_pitch, real beta, void *c,         \
                  size_t c_first, size_t c_pitch, void **queue, void *event)

typedef struct {
    GEMM(of_floats, float);
    GEMM(of_doubles, double);
    int (*forget_programs)(void);
} blas_calls;

#define CL(field, name) LRNN_CALL(opencl_calls, field, "cl" name)

static const lrnn_device_library opencl_library = {
    "OpenCL", "the package ocl-icd-libopencl1", LRNN_FILES("libOpenCL.so.1"),
    LRNN_CALLS(CL(platforms, "GetPlatformIDs"), CL(devices, "GetDeviceIDs"), CL(describe, "GetDeviceInfo"),
               CL(new_context, "CreateContext"), CL(new_queue, "CreateCommandQueue"),
               CL(new_program, "CreateProgramWithSource"), CL(build, "BuildProgram"),
               CL(describe_build, "GetProgramBuildInfo"), CL(new_kernel, "CreateKernel"),
               CL(set_argument, "SetKernelArg"), CL(new_buffer, "CreateBuffer"), CL(wait, "Finish"),
               CL(free_context, "ReleaseContext"), CL(free_queue, "ReleaseCommandQueue"),
               CL(free_program, "ReleaseProgram"), CL(free_kernel, "ReleaseKernel"),
               CL(free_buffer, "ReleaseMemObject"), CL(launch, "EnqueueNDRangeKernel"), CL(send, "EnqueueWriteBuffer"),
               CL(receive, "EnqueueReadBuffer"), CL(fill, "EnqueueFillBuffer")),
    NULL};

static const lrnn_device_library blas_library = {
    "CLBlast", "the package libclblast1", LRNN_FILES("libclblast.so.1"),
    LRNN_CALLS(LRNN_CALL(blas_calls, of_floats, "CLBlastSgemm"), LRNN_CALL(blas_calls, of_doubles, "CLBlastDgemm"),
               LRNN_CALL(blas_calls, forget_programs, "CLBlastClearCache")),
    NULL};

typedef struct {
    lrnn_device device;
    opencl_calls cl;
    blas_calls blas;
    void *id, *context, *queue, *programs[LRNN_PROGRAMS];
} opencl_device;

static bool check(opencl_device *d, int result, const char *doing) {
    const bool lacks_memory = result <= ALLOCATION_FAILURE && result >= OUT_OF_HOST_MEMORY;
    return result == 0 || lrnn_fail(&d->device.heap.error, lacks_memory ? LRNN_NO_MEMORY : LRNN_IO_ERROR,
                                    "OpenCL failed in %s, with error %d%s", doing, result,
                                    lacks_memory ? ", for lack of memory; set --device-memory lower" : "");
}

/* ---- Starting and stopping ---- */

/* The losses need them, and the GPU inside a laptop's processor often lacks them. */
static bool has_doubles(const opencl_device *d, void *id) {
    uint64_t support = 0;
    return d->cl.describe(id, DOUBLE_SUPPORT, sizeof support, &support, NULL) == 0 && support != 0;
}

/* Those of one type that have doubles, on the first platform that has some. */
static unsigned list_devices(void **ids, const opencl_device *d, uint64_t type) {
    void *platforms[MOST_PLATFORMS];
    unsigned platform_count = 0, kept = 0;
    if (d->cl.platforms(MOST_PLATFORMS, platforms, &platform_count) != 0)
        return 0;
    for (unsigned i = 0; kept == 0 && i < platform_count && i < MOST_PLATFORMS; i++) {
        unsigned count = 0;
        if (d->cl.devices(platforms[i], type, MOST_DEVICES, ids, &count) != 0)
            continue;
        for (unsigned k = 0; k < count && k < MOST_DEVICES; k++)
            if (has_doubles(d, ids[k]))
                ids[kept++] = ids[k];
    }
    return kept;
}

static void describe(opencl_device *d, unsigned what, void *value, size_t room) {
    check(d, d->cl.describe(d->id, what, room, value, NULL), "describing its device");
}

static bool find_device(lrnn_device *device, uint32_t local_rank) {
    opencl_device *d = (opencl_device *)device;
    lrnn_device_traits *traits = &device->traits;
    void *ids[MOST_DEVICES];
    if (!lrnn_load_device_library(&d->cl, &device->heap.error, &opencl_library))
        return false;
    const unsigned gpus = list_devices(ids, d, GPU_TYPE), count = gpus ? gpus : list_devices(ids, d, ANY_TYPE);
    if (count == 0)
        return lrnn_fail(
            &device->heap.error, LRNN_BAD_INPUT,
            "OpenCL finds no device that has doubles; install the GPU's driver, or pocl-opencl-icd for the CPU");
    d->id = ids[local_rank % count];
    uint32_t units = 0, clock = 0;
    describe(d, DEVICE_NAME, traits->name, sizeof traits->name);
    describe(d, MEMORY_SIZE, &traits->bytes, sizeof traits->bytes);
    describe(d, LARGEST_BUFFER, &traits->largest_buffer, sizeof traits->largest_buffer);
    describe(d, COMPUTE_UNITS, &units, sizeof units);
    describe(d, CLOCK_MHZ, &clock, sizeof clock);
    /* CLBlast narrows the places of matrices to an int, without a check. */
    const uint64_t within_reach = (uint64_t)INT32_MAX * device->model->real_size;
    traits->largest_buffer = traits->largest_buffer < within_reach ? traits->largest_buffer : within_reach;
    traits->is_gpu = gpus > 0;
    traits->count = count;
    /* OpenCL does not tell how wide a unit is, so this takes the narrowest that GPUs have. */
    traits->flops = (device->model->real_size == sizeof(float) ? 16e6 : 1e6) * units * clock;
    return device->heap.error.status == LRNN_OK;
}

static bool build_program(opencl_device *d, void **program, const char *text) {
    int result;
    *program = d->cl.new_program(d->context, 1, &text, NULL, &result);
    if (!check(d, result, "reading the kernels"))
        return false;
    if (d->cl.build(*program, 1, &d->id, "-cl-std=CL1.2 -cl-denorms-are-zero -w", NULL, NULL) == 0)
        return true;
    size_t bytes = 0;
    d->cl.describe_build(*program, d->id, BUILD_LOG, 0, NULL, &bytes);
    char *log = calloc(bytes + 1, 1);
    if (log)
        d->cl.describe_build(*program, d->id, BUILD_LOG, bytes, log, NULL);
    lrnn_fail(&d->device.heap.error, LRNN_IO_ERROR, "OpenCL could not compile the kernels: %.900s", log ? log : "");
    free(log);
    return false;
}

static bool start_device(lrnn_device *device, char *const texts[LRNN_PROGRAMS]) {
    opencl_device *d = (opencl_device *)device;
    int result;
    if (!lrnn_load_device_library(&d->blas, &device->heap.error, &blas_library))
        return false;
    d->context = d->cl.new_context(NULL, 1, &d->id, NULL, NULL, &result);
    if (!check(d, result, "taking its device"))
        return false;
    d->queue = d->cl.new_queue(d->context, d->id, 0, &result);
    if (!check(d, result, "making a queue"))
        return false;
    for (int i = 0; i < LRNN_PROGRAMS; i++)
        if (!build_program(d, &d->programs[i], texts[i]))
            return false;
    device->staging = malloc(LRNN_STAGING_BYTES);
    return device->staging || lrnn_fail(&device->heap.error, LRNN_NO_MEMORY, "out of memory");
}

static void stop_device(lrnn_device *device) {
    opencl_device *d = (opencl_device *)device;
    if (d->queue) {
        d->cl.wait(d->queue);
        d->cl.free_queue(d->queue);
    }
    for (uint32_t i = 0; i < device->kernels.count; i++)
        if (device->kernels.items[i])
            d->cl.free_kernel(device->kernels.items[i]);
    for (int i = 0; i < LRNN_PROGRAMS && d->programs[i]; i++)
        d->cl.free_program(d->programs[i]);
    if (d->context) {
        d->blas.forget_programs(); /* they would keep the context, with its memory on the device */
        d->cl.free_context(d->context);
    }
    free(device->staging);
}

/* ---- Memory and work ---- */

static void *allocate(lrnn_device *device, size_t bytes) {
    const opencl_device *d = (opencl_device *)device;
    return d->cl.new_buffer(d->context, READ_AND_WRITE, bytes, NULL, NULL);
}

static void release(lrnn_device *device, void *handle) {
    ((opencl_device *)device)->cl.free_buffer(handle);
}

static void send_bytes(lrnn_device *device, void *handle, size_t at, const void *staged, size_t bytes) {
    opencl_device *d = (opencl_device *)device;
    check(d, d->cl.send(d->queue, handle, false, at, bytes, staged, 0, NULL, NULL), "copying to its device");
}

static void receive_bytes(lrnn_device *device, void *to, void *handle, size_t at, size_t bytes) {
    opencl_device *d = (opencl_device *)device;
    check(d, d->cl.receive(d->queue, handle, true, at, bytes, to, 0, NULL, NULL), "copying from its device");
}

static void clear_bytes(lrnn_device *device, void *handle, size_t at, size_t bytes) {
    opencl_device *d = (opencl_device *)device;
    const uint32_t zero = 0;
    check(d, d->cl.fill(d->queue, handle, &zero, sizeof zero, at, bytes, 0, NULL, NULL), "clearing memory");
}

static void wait_for_queue(lrnn_device *device) {
    opencl_device *d = (opencl_device *)device;
    check(d, d->cl.wait(d->queue), "a kernel");
}

static void *find_kernel(lrnn_device *device, uint32_t program, const char *name) {
    opencl_device *d = (opencl_device *)device;
    int result;
    void *kernel = d->cl.new_kernel(d->programs[program], name, &result);
    return check(d, result, name) ? kernel : NULL;
}

static void launch(lrnn_device *device, void *kernel, uint32_t threads, const lrnn_bindings *b, const void *task,
                   size_t size) {
    opencl_device *d = (opencl_device *)device;
    void *const buffers[] = {b->memory, b->weights, b->store, b->tables, b->status};
    const unsigned count = sizeof buffers / sizeof *buffers;
    const size_t of_group = THREADS_OF_GROUP, total = ((size_t)threads + of_group - 1) / of_group * of_group;
    for (unsigned i = 0; i < count; i++)
        check(d, d->cl.set_argument(kernel, i, sizeof buffers[i], &buffers[i]), "a launch");
    if (check(d, d->cl.set_argument(kernel, count, size, task), "a launch"))
        check(d, d->cl.launch(d->queue, kernel, 1, NULL, &total, &of_group, 0, NULL, NULL), "a launch");
}

static void multiply(lrnn_device *device, const lrnn_device_product *p) {
    opencl_device *d = (opencl_device *)device;
#define ARGUMENTS                                                                                                      \
    BY_COLUMNS, NOT_TRANSPOSED + p->a.is_transposed, NOT_TRANSPOSED + p->b.is_transposed, p->rows, p->cols, p->inner,  \
        1, p->a.handle, p->a.first, p->a.pitch, p->b.handle, p->b.first, p->b.pitch, p->adds, p->c.handle, p->c.first, \
        p->c.pitch, &d->queue, NULL
    const bool is_float = device->model->real_size == sizeof(float);
    check(d, is_float ? d->blas.of_floats(ARGUMENTS) : d->blas.of_doubles(ARGUMENTS), "a product by CLBlast");
#undef ARGUMENTS
}

const lrnn_driver_calls lrnn_opencl_calls = {.size = sizeof(opencl_device),
                                             .find = find_device,
                                             .start = start_device,
                                             .stop = stop_device,
                                             .allocate = allocate,
                                             .release = release,
                                             .send = send_bytes,
                                             .receive = receive_bytes,
                                             .clear = clear_bytes,
                                             .wait = wait_for_queue,
                                             .find_kernel = find_kernel,
                                             .launch = launch,
                                             .multiply = multiply};
