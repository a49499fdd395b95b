/* CUDA: the driver runs kernels that NVRTC compiles, and cuBLAS multiplies.
 *
 * The few calls that we make are declared here, so that building needs no toolkit. They are the same in CUDA 11.2
 * to 13. Each returns 0 on success. We share the card's primary context with whatever else the process runs, such as
 * PyTorch. */
#include "device/driver.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    THREADS_OF_BLOCK = 128,
    OUT_OF_MEMORY = 2,
    STREAM_DOES_NOT_BLOCK = 1,
    EVENT_HAS_NO_TIME = 2,
    CLOCK_KHZ = 13, /* this and the rest are attributes of a card */
    MULTIPROCESSORS = 16,
    CAPABILITY_MAJOR = 75,
    CAPABILITY_MINOR = 76,
    FLOATS_PER_DOUBLE = 87,
};

typedef struct {
    int (*init)(unsigned flags);
    int (*error_text)(int error, const char **text);
    int (*count_cards)(int *count);
    int (*get_card)(int *card, int number);
    int (*name)(char *name, int room, int card);
    int (*total_memory)(size_t *bytes, int card);
    int (*attribute)(int *value, int attribute, int card);
    int (*retain_context)(void **context, int card);
    int (*release_context)(int card);
    int (*push_context)(void *context);
    int (*pop_context)(void **context);
    int (*new_stream)(void **stream, unsigned flags);
    int (*free_stream)(void *stream);
    int (*wait)(void *stream);
    int (*new_event)(void **event, unsigned flags);
    int (*free_event)(void *event);
    int (*record_event)(void *event, void *stream);
    int (*await_event)(void *stream, void *event, unsigned flags);
    int (*load_module)(void **module, const void *image);
    int (*unload_module)(void *module);
    int (*find_kernel)(void **kernel, void *module, const char *name);
    int (*launch)(void *kernel, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned,
                  unsigned shared_bytes, void *stream, void **arguments, void **extra);
    int (*free_memory)(size_t *free_bytes, size_t *all_bytes);
    int (*allocate)(void **block, size_t bytes);
    int (*release)(void *block);
    int (*allocate_pinned)(void **block, size_t bytes);
    int (*release_pinned)(void *block);
    int (*send)(void *to, const void *from, size_t bytes, void *stream);
    int (*receive)(void *to, void *from, size_t bytes, void *stream);
    int (*fill)(void *to, unsigned char byte, size_t bytes, void *stream);
} driver_calls;

typedef struct {
    int (*new_program)(void **program, const char *text, const char *name, int headers, const char *const *,
                       const char *const *);
    int (*free_program)(void **program);
    int (*compile)(void *program, int count, const char *const *options);
    int (*log_size)(void *program, size_t *bytes);
    int (*log)(void *program, char *log);
    int (*code_size)(void *program, size_t *bytes);
    int (*code)(void *program, char *code);
} compiler_calls;

/* The scalars are floats or doubles, as the matrices are. */
typedef int gemm(void *handle, int transposes_a, int transposes_b, int rows, int cols, int inner, const void *alpha,
                 const void *a, int a_pitch, const void *b, int b_pitch, const void *beta, void *c, int c_pitch);

typedef struct {
    int (*new_handle)(void **handle);
    int (*free_handle)(void *handle);
    int (*use_stream)(void *handle, void *stream);
    gemm *of_floats, *of_doubles;
} blas_calls;

#define DRIVER(field, name) LRNN_CALL(driver_calls, field, "cu" name)
#define NVRTC(field, name) LRNN_CALL(compiler_calls, field, "nvrtc" name)
#define CUBLAS(field, name) LRNN_CALL(blas_calls, field, "cublas" name "_v2")

static const lrnn_device_library driver_library = {
    "the CUDA driver", "NVIDIA's driver for the GPU", LRNN_FILES("libcuda.so.1"),
    LRNN_CALLS(DRIVER(init, "Init"), DRIVER(error_text, "GetErrorString"), DRIVER(count_cards, "DeviceGetCount"),
               DRIVER(get_card, "DeviceGet"), DRIVER(name, "DeviceGetName"), DRIVER(total_memory, "DeviceTotalMem_v2"),
               DRIVER(attribute, "DeviceGetAttribute"), DRIVER(retain_context, "DevicePrimaryCtxRetain"),
               DRIVER(release_context, "DevicePrimaryCtxRelease_v2"), DRIVER(push_context, "CtxPushCurrent_v2"),
               DRIVER(pop_context, "CtxPopCurrent_v2"), DRIVER(new_stream, "StreamCreate"),
               DRIVER(free_stream, "StreamDestroy_v2"), DRIVER(wait, "StreamSynchronize"),
               DRIVER(load_module, "ModuleLoadData"), DRIVER(unload_module, "ModuleUnload"),
               DRIVER(find_kernel, "ModuleGetFunction"), DRIVER(launch, "LaunchKernel"),
               DRIVER(free_memory, "MemGetInfo_v2"), DRIVER(allocate, "MemAlloc_v2"), DRIVER(release, "MemFree_v2"),
               DRIVER(allocate_pinned, "MemAllocHost_v2"), DRIVER(release_pinned, "MemFreeHost"),
               DRIVER(send, "MemcpyHtoDAsync_v2"), DRIVER(receive, "MemcpyDtoHAsync_v2"), DRIVER(fill, "MemsetD8Async"),
               DRIVER(new_event, "EventCreate"), DRIVER(free_event, "EventDestroy_v2"),
               DRIVER(record_event, "EventRecord"), DRIVER(await_event, "StreamWaitEvent")),
    NULL};

static const lrnn_device_library compiler_library = {
    "NVRTC", "the CUDA toolkit, whose folder lib64 may have to be in LD_LIBRARY_PATH",
    LRNN_FILES("libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"),
    LRNN_CALLS(NVRTC(new_program, "CreateProgram"), NVRTC(free_program, "DestroyProgram"),
               NVRTC(compile, "CompileProgram"), NVRTC(log_size, "GetProgramLogSize"), NVRTC(log, "GetProgramLog"),
               NVRTC(code_size, "GetCUBINSize"), NVRTC(code, "GetCUBIN")),
    "libnvrtc-builtins.so.*"};

static const lrnn_device_library blas_library = {
    "cuBLAS", "the CUDA toolkit, whose folder lib64 may have to be in LD_LIBRARY_PATH",
    LRNN_FILES("libcublas.so.13", "libcublas.so.12", "libcublas.so.11"),
    LRNN_CALLS(CUBLAS(new_handle, "Create"), CUBLAS(free_handle, "Destroy"), CUBLAS(use_stream, "SetStream"),
               CUBLAS(of_floats, "Sgemm"), CUBLAS(of_doubles, "Dgemm")),
    NULL};

typedef struct {
    lrnn_device device;
    driver_calls cu;
    blas_calls blas;
    int card, capability;
    void *context, *stream, *event, *modules[LRNN_PROGRAMS], *blas_handle;
} cuda_device;

static bool check(cuda_device *d, int result, const char *doing) {
    const char *text = NULL;
    if (result != 0)
        d->cu.error_text(result, &text);
    return result == 0 || lrnn_fail(&d->device.heap.error, result == OUT_OF_MEMORY ? LRNN_NO_MEMORY : LRNN_IO_ERROR,
                                    "CUDA failed in %s: %s", doing, text ? text : "an unknown error");
}

static bool check_blas(cuda_device *d, int result, const char *doing) {
    return result == 0 ||
           lrnn_fail(&d->device.heap.error, LRNN_IO_ERROR, "cuBLAS failed in %s, with status %d", doing, result);
}

/* ---- Starting and stopping ---- */

static int attribute_of(cuda_device *d, int attribute) {
    int value = 1;
    check(d, d->cu.attribute(&value, attribute, d->card), "describing the GPU");
    return value;
}

static bool find_card(lrnn_device *device, uint32_t local_rank) {
    cuda_device *d = (cuda_device *)device;
    lrnn_device_traits *traits = &device->traits;
    int count = 0;
    size_t bytes = 0;
    if (!lrnn_load_device_library(&d->cu, &device->heap.error, &driver_library))
        return false;
    if (!check(d, d->cu.init(0), "looking for a GPU") || !check(d, d->cu.count_cards(&count), "looking for a GPU"))
        return false;
    if (count == 0)
        return lrnn_fail(&device->heap.error, LRNN_BAD_INPUT, "the CUDA driver finds no GPU");
    if (!check(d, d->cu.get_card(&d->card, (int)(local_rank % (uint32_t)count)), "looking for a GPU"))
        return false;
    check(d, d->cu.name(traits->name, sizeof traits->name, d->card), "describing the GPU");
    check(d, d->cu.total_memory(&bytes, d->card), "describing the GPU");
    d->capability = 10 * attribute_of(d, CAPABILITY_MAJOR) + attribute_of(d, CAPABILITY_MINOR);
    traits->is_gpu = true;
    traits->count = (uint32_t)count;
    traits->bytes = traits->largest_buffer = bytes;
    /* A multiprocessor makes 64 or 128 multiply-adds in a cycle. */
    traits->flops =
        (d->capability > 80 ? 256e3 : 128e3) * attribute_of(d, MULTIPROCESSORS) * attribute_of(d, CLOCK_KHZ);
    if (device->model->real_size == sizeof(double))
        traits->flops /= attribute_of(d, FLOATS_PER_DOUBLE);
    return device->heap.error.status == LRNN_OK;
}

void *lrnn_compile_for_cuda(lrnn_error *error, const char *text, int capability) {
    compiler_calls nvrtc;
    char target[48];
    snprintf(target, sizeof target, "--gpu-architecture=sm_%d", capability);
    const char *const options[] = {target, "--device-as-default-execution-space", "--ftz=true", "--disable-warnings"};
    void *program = NULL;
    if (!lrnn_load_device_library(&nvrtc, error, &compiler_library))
        return NULL;
    const bool is_compiled = nvrtc.new_program(&program, text, "kernels", 0, NULL, NULL) == 0 &&
                             nvrtc.compile(program, sizeof options / sizeof *options, options) == 0;
    size_t bytes = 0;
    (is_compiled ? nvrtc.code_size : nvrtc.log_size)(program, &bytes);
    char *result = calloc(bytes + 1, 1);
    const bool is_read = result && (is_compiled ? nvrtc.code : nvrtc.log)(program, result) == 0;
    nvrtc.free_program(&program);
    if (is_compiled && is_read)
        return result;
    lrnn_fail(error, LRNN_IO_ERROR, "NVRTC could not compile the kernels: %.900s", is_read ? result : "out of memory");
    free(result);
    return NULL;
}

static bool load_program(cuda_device *d, void **module, const char *text) {
    void *code = lrnn_compile_for_cuda(&d->device.heap.error, text, d->capability);
    const bool is_loaded = code && check(d, d->cu.load_module(module, code), "loading the kernels");
    free(code);
    return is_loaded;
}

static void bind_context(lrnn_device *device, bool is_bound) {
    cuda_device *d = (cuda_device *)device;
    check(d, is_bound ? d->cu.push_context(d->context) : d->cu.pop_context(NULL), "changing its context");
}

static bool start_in_context(cuda_device *d, char *const texts[LRNN_PROGRAMS]) {
    for (int i = 0; i < LRNN_PROGRAMS; i++)
        if (!load_program(d, &d->modules[i], texts[i]))
            return false;
    void *staging = NULL;
    if (!check(d, d->cu.allocate_pinned(&staging, LRNN_STAGING_BYTES), "pinning memory"))
        return false;
    d->device.staging = staging;
    if (!check(d, d->cu.new_stream(&d->stream, STREAM_DOES_NOT_BLOCK), "making a stream") ||
        !check(d, d->cu.new_event(&d->event, EVENT_HAS_NO_TIME), "making an event"))
        return false;
    return check_blas(d, d->blas.new_handle(&d->blas_handle), "starting") &&
           check_blas(d, d->blas.use_stream(d->blas_handle, d->stream), "starting");
}

static bool start_card(lrnn_device *device, char *const texts[LRNN_PROGRAMS]) {
    cuda_device *d = (cuda_device *)device;
    if (!lrnn_load_device_library(&d->blas, &device->heap.error, &blas_library) ||
        !check(d, d->cu.retain_context(&d->context, d->card), "taking the GPU"))
        return false;
    bind_context(device, true);
    const bool is_started = start_in_context(d, texts);
    bind_context(device, false);
    return is_started;
}

static void stop_card(lrnn_device *device) {
    cuda_device *d = (cuda_device *)device;
    if (!d->context || d->cu.push_context(d->context) != 0)
        return;
    if (d->blas_handle)
        d->blas.free_handle(d->blas_handle);
    if (d->event)
        d->cu.free_event(d->event);
    if (d->stream)
        d->cu.free_stream(d->stream);
    if (device->staging)
        d->cu.release_pinned(device->staging);
    for (int i = 0; i < LRNN_PROGRAMS && d->modules[i]; i++)
        d->cu.unload_module(d->modules[i]);
    d->cu.pop_context(NULL);
    d->cu.release_context(d->card);
}

/* ---- Memory and work ---- */

static uint64_t free_bytes(lrnn_device *device) {
    cuda_device *d = (cuda_device *)device;
    size_t bytes = 0, all = 0;
    check(d, d->cu.free_memory(&bytes, &all), "describing the GPU");
    return bytes;
}

static void *allocate(lrnn_device *device, size_t bytes) {
    void *block = NULL;
    return ((cuda_device *)device)->cu.allocate(&block, bytes) == 0 ? block : NULL;
}

static void release(lrnn_device *device, void *handle) {
    ((cuda_device *)device)->cu.release(handle);
}

static void send_bytes(lrnn_device *device, void *handle, size_t at, const void *staged, size_t bytes) {
    cuda_device *d = (cuda_device *)device;
    check(d, d->cu.send((char *)handle + at, staged, bytes, d->stream), "copying to the GPU");
}

static void receive_bytes(lrnn_device *device, void *to, void *handle, size_t at, size_t bytes) {
    cuda_device *d = (cuda_device *)device;
    check(d, d->cu.receive(to, (char *)handle + at, bytes, d->stream), "copying from the GPU");
}

static void clear_bytes(lrnn_device *device, void *handle, size_t at, size_t bytes) {
    cuda_device *d = (cuda_device *)device;
    check(d, d->cu.fill((char *)handle + at, 0, bytes, d->stream), "clearing memory");
}

static void wait_for_stream(lrnn_device *device) {
    cuda_device *d = (cuda_device *)device;
    check(d, d->cu.wait(d->stream), "a kernel");
}

/* A wait is for the event as it was last recorded, so one serves for all. */
static void order_streams(lrnn_device *device, void *stream, bool follows) {
    cuda_device *d = (cuda_device *)device;
    if (check(d, d->cu.record_event(d->event, follows ? stream : d->stream), "ordering streams"))
        check(d, d->cu.await_event(follows ? d->stream : stream, d->event, 0), "ordering streams");
}

static void *find_kernel(lrnn_device *device, uint32_t program, const char *name) {
    cuda_device *d = (cuda_device *)device;
    void *kernel = NULL;
    return check(d, d->cu.find_kernel(&kernel, d->modules[program], name), name) ? kernel : NULL;
}

static void launch(lrnn_device *device, void *kernel, uint32_t threads, const lrnn_bindings *bindings, const void *task,
                   size_t size) {
    (void)size;
    cuda_device *d = (cuda_device *)device;
    lrnn_bindings b = *bindings;
    void *arguments[] = {&b.memory, &b.weights, &b.store, &b.tables, &b.status, (void *)task};
    const unsigned blocks = (threads - 1) / THREADS_OF_BLOCK + 1;
    check(d, d->cu.launch(kernel, blocks, 1, 1, THREADS_OF_BLOCK, 1, 1, 0, d->stream, arguments, NULL), "a launch");
}

static void *address_of(const lrnn_device *device, lrnn_device_matrix matrix) {
    return (char *)matrix.handle + matrix.first * device->model->real_size;
}

/* By default cuBLAS computes in the matrices' own precision, and repeats its results on one stream. */
static void multiply(lrnn_device *device, const lrnn_device_product *p) {
    static const float floats[] = {0, 1};
    static const double doubles[] = {0, 1};
    cuda_device *d = (cuda_device *)device;
    const bool is_float = device->model->real_size == sizeof(float);
    const void *one = is_float ? (const void *)&floats[1] : &doubles[1];
    const void *kept = is_float ? (const void *)&floats[p->adds] : &doubles[p->adds];
    gemm *const call = is_float ? d->blas.of_floats : d->blas.of_doubles;
    check_blas(d,
               call(d->blas_handle, p->a.is_transposed, p->b.is_transposed, (int)p->rows, (int)p->cols, (int)p->inner,
                    one, address_of(device, p->a), (int)p->a.pitch, address_of(device, p->b), (int)p->b.pitch, kept,
                    address_of(device, p->c), (int)p->c.pitch),
               "a product");
}

const lrnn_driver_calls lrnn_cuda_calls = {.size = sizeof(cuda_device),
                                           .find = find_card,
                                           .start = start_card,
                                           .stop = stop_card,
                                           .bind = bind_context,
                                           .free_bytes = free_bytes,
                                           .allocate = allocate,
                                           .release = release,
                                           .send = send_bytes,
                                           .receive = receive_bytes,
                                           .clear = clear_bytes,
                                           .wait = wait_for_stream,
                                           .order = order_streams,
                                           .find_kernel = find_kernel,
                                           .launch = launch,
                                           .multiply = multiply};
