/* All that is the same under CUDA and OpenCL: opening, locking, staging what is sent, and finding kernels by name. */
#define _XOPEN_SOURCE 700 // NOLINT(bugprone-reserved-identifier): for recursive locks
#include "device/driver.h"

#include <glob.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The driver and the library of products need some of the memory too. */
#define USABLE_SHARE 0.9

extern const char *const lrnn_text_of_stages[], *const lrnn_text_of_common_kernels[];

static bool works(const lrnn_device *device) {
    return device->heap.error.status == LRNN_OK;
}

/* ---- Forks ---- */

/* A driver does not survive a fork: OpenCL would wait for ever for threads that are gone, even with a new context. So
 * this is the process that first asked for each, whatever the instance. */
static _Atomic pid_t process_of_driver[LRNN_PROCESSORS];

static bool is_inherited(lrnn_processor kind) {
    pid_t first = 0;
    return !atomic_compare_exchange_strong(&process_of_driver[kind], &first, getpid()) && first != getpid();
}

static bool check_process(lrnn_error *error, lrnn_processor kind) {
    return !is_inherited(kind) ||
           lrnn_fail(error, LRNN_BAD_INPUT,
                     "a device cannot be used after a fork; start a new process, or use the CPU");
}

/* ---- Opening ---- */

/* With no folder, the system looks for it. */
static void *load_from(const char *folder, int length, const lrnn_device_library *wanted) {
    const int mode = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;
    char path[PATH_MAX];
    void *library = NULL;
    for (const char *const *file = wanted->files; *file && !library; file++) {
        snprintf(path, sizeof path, "%.*s%s%s", length, folder, length ? "/" : "", *file);
        library = dlopen(path, mode);
    }
    if (!library || !length || !wanted->companion)
        return library;
    glob_t found = {0};
    snprintf(path, sizeof path, "%.*s/%s", length, folder, wanted->companion);
    glob(path, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        dlopen(found.gl_pathv[i], mode);
    globfree(&found);
    return library;
}

bool lrnn_load_device_library(void *fields, lrnn_error *error, const lrnn_device_library *wanted) {
    void *library = NULL;
    for (const char *at = getenv("LRNN_CUDA_PATH"); at && *at && !library; at += *at == ':') {
        const size_t length = strcspn(at, ":");
        library = load_from(at, (int)length, wanted);
        at += length;
    }
    library = library ? library : load_from("", 0, wanted);
    if (!library)
        return lrnn_fail(error, LRNN_BAD_INPUT, "%s (%s) was not found; it comes with %s", wanted->title,
                         wanted->files[0], wanted->source);
    const char *missing = lrnn_find_calls(fields, library, wanted->calls);
    dlclose(library);
    return !missing || lrnn_fail(error, LRNN_BAD_INPUT, "%s is too old, as it lacks %s", wanted->title, missing);
}

/* Returns its length. Without `text` it only counts. */
static size_t write_program(char *text, const lrnn_model *model, uint32_t program) {
    const char *const precision[] = {model->real_size == sizeof(double) ? "#define LRNN_DOUBLE\n" : "", NULL};
    const bool is_common = program == LRNN_COMMON_PROGRAM;
    const char *const *const pieces[] = {precision, is_common ? lrnn_text_of_common_kernels : lrnn_text_of_stages,
                                         is_common ? NULL : model->device_text, NULL};
    size_t length = 0;
    for (const char *const *const *piece = pieces; *piece; piece++)
        for (const char *const *line = *piece; *line; length += strlen(*line++))
            if (text)
                memcpy(text + length, *line, strlen(*line) + 1);
    return length;
}

char *lrnn_text_of_program(const lrnn_model *model, uint32_t program) {
    char *text = malloc(write_program(NULL, model, program) + 1);
    if (text)
        write_program(text, model, program);
    return text;
}

static lrnn_device *new_device(const lrnn_model *model, lrnn_processor kind) {
    const lrnn_driver_calls *calls = kind == LRNN_ON_CUDA ? &lrnn_cuda_calls : &lrnn_opencl_calls;
    lrnn_device *device = calloc(1, calls->size);
    if (!device)
        return NULL;
    *device = (lrnn_device){.calls = calls, .model = model, .kind = kind};
    pthread_mutexattr_t nesting;
    pthread_mutexattr_init(&nesting);
    pthread_mutexattr_settype(&nesting, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&device->lock, &nesting);
    pthread_mutexattr_destroy(&nesting);
    return device;
}

const lrnn_device_traits *lrnn_find_device(lrnn_devices *devices, lrnn_error *error, const lrnn_model *model,
                                           lrnn_processor kind) {
    lrnn_device **device = &devices->of_kind[kind];
    if (!model->device_stages) {
        lrnn_fail(error, LRNN_BAD_INPUT, "the device %s needs a model that was compiled with --gpu",
                  lrnn_choice_name(LRNN_SETTING_DEVICE, kind));
        return NULL;
    }
    if (!check_process(error, kind))
        return NULL;
    if (!*device && (*device = new_device(model, kind)))
        (*device)->calls->find(*device, devices->local_rank);
    if (!*device) {
        lrnn_fail(error, LRNN_NO_MEMORY, "out of memory");
        return NULL;
    }
    return lrnn_pass_error(error, &(*device)->heap.error) ? &(*device)->traits : NULL;
}

lrnn_device *lrnn_open_device(lrnn_devices *devices, lrnn_error *error, const lrnn_model *model, lrnn_processor kind) {
    if (!lrnn_find_device(devices, error, model, kind))
        return NULL;
    lrnn_device *device = devices->of_kind[kind];
    if (device->is_started)
        return device;
    char *const texts[] = {lrnn_text_of_program(model, 0), lrnn_text_of_program(model, 1)};
    device->is_started = texts[0] && texts[1] ? device->calls->start(device, texts)
                                              : lrnn_fail(&device->heap.error, LRNN_NO_MEMORY, "out of memory");
    free(texts[0]);
    free(texts[1]);
    return lrnn_pass_error(error, &device->heap.error) ? device : NULL;
}

void lrnn_close_devices(lrnn_devices *devices) {
    for (lrnn_device **slot = devices->of_kind; slot < devices->of_kind + LRNN_PROCESSORS; *slot++ = NULL) {
        lrnn_device *device = *slot;
        if (!device || is_inherited(device->kind))
            continue;
        device->calls->stop(device);
        lrnn_names_free(&device->heap, &device->kernel_names);
        LRNN_FREE(&device->heap, device->kernels);
        pthread_mutex_destroy(&device->lock);
        free(device);
    }
}

lrnn_device *lrnn_device_of(const lrnn_settings *settings) {
    lrnn_device *device = settings->devices ? settings->devices->of_kind[settings->processor] : NULL;
    return device && device->is_started ? device : NULL;
}

lrnn_device *lrnn_gpu_at_hand(const lrnn_devices *devices) {
    for (lrnn_processor kind = LRNN_ON_CUDA; devices && kind < LRNN_PROCESSORS; kind++) {
        lrnn_device *device = devices->of_kind[kind];
        if (device && device->is_started && device->traits.is_gpu && !is_inherited(kind) && works(device))
            return device;
    }
    return NULL;
}

const lrnn_device_traits *lrnn_traits_of(const lrnn_device *device) {
    return &device->traits;
}

/* By the whole memory, and not by what is free: how a batch is cut must not depend on other programs. */
uint64_t lrnn_usable_bytes(const lrnn_device_traits *traits, const lrnn_settings *settings) {
    const uint64_t most = (uint64_t)(USABLE_SHARE * (double)traits->bytes);
    return settings->device_memory && settings->device_memory < most ? settings->device_memory : most;
}

uint64_t lrnn_free_bytes(lrnn_device *device) {
    lrnn_enter_device(device);
    const uint64_t bytes = device->calls->free_bytes ? device->calls->free_bytes(device) : device->traits.bytes;
    return lrnn_leave_device(device, &(lrnn_error){0}) ? bytes : 0;
}

void lrnn_enter_device(lrnn_device *device) {
    pthread_mutex_lock(&device->lock);
    check_process(&device->heap.error, device->kind);
    if (device->calls->bind)
        device->calls->bind(device, true);
}

bool lrnn_leave_device(lrnn_device *device, lrnn_error *error) {
    if (device->calls->bind)
        device->calls->bind(device, false);
    const bool is_sound = lrnn_pass_error(error, &device->heap.error);
    pthread_mutex_unlock(&device->lock);
    return is_sound;
}

void lrnn_follow_stream(lrnn_device *device, void *stream) {
    device->calls->order(device, stream, true);
}

void lrnn_precede_stream(lrnn_device *device, void *stream) {
    device->calls->order(device, stream, false);
}

/* ---- Memory ---- */

static void wait_for_device(lrnn_device *device) {
    device->calls->wait(device);
    device->staged = 0;
}

void lrnn_release_buffer(lrnn_device *device, lrnn_buffer *buffer) {
    if (buffer->handle && !is_inherited(device->kind)) {
        wait_for_device(device);
        device->calls->release(device, buffer->handle);
    }
    *buffer = (lrnn_buffer){0};
}

bool lrnn_reserve_buffer(lrnn_device *device, lrnn_error *error, lrnn_buffer *buffer, size_t bytes) {
    enum { GRAIN = 256 };
    if (buffer->handle && bytes <= buffer->bytes)
        return true;
    const size_t exact = (bytes / GRAIN + 1) * GRAIN,
                 ample = buffer->handle ? exact + exact / 8 / GRAIN * GRAIN : exact;
    lrnn_release_buffer(device, buffer);
    if (!lrnn_pass_error(error, &device->heap.error))
        return false;
    *buffer = (lrnn_buffer){device->calls->allocate(device, ample), ample};
    if (!buffer->handle && ample > exact)
        *buffer = (lrnn_buffer){device->calls->allocate(device, exact), exact};
    if (!buffer->handle)
        return lrnn_fail(error, LRNN_NO_MEMORY,
                         "%s has no %.0f MB more of memory; if other programs use it too, set --device-memory, or use "
                         "--device cpu",
                         device->traits.name, (double)bytes / 1e6);
    lrnn_clear_buffer(device, buffer, 0, buffer->bytes);
    return true;
}

void lrnn_send(lrnn_device *device, const lrnn_buffer *to, size_t at, const void *from, size_t bytes) {
    for (size_t done = 0, some; done < bytes && works(device); done += some) {
        some = bytes - done < LRNN_STAGING_BYTES / 4 ? bytes - done : LRNN_STAGING_BYTES / 4;
        if (device->staged + some > LRNN_STAGING_BYTES)
            wait_for_device(device);
        const void *staged = memcpy(device->staging + device->staged, (const char *)from + done, some);
        device->calls->send(device, to->handle, at + done, staged, some);
        device->staged += (some + 63) / 64 * 64;
    }
}

void lrnn_receive(lrnn_device *device, void *to, const lrnn_buffer *from, size_t at, size_t bytes) {
    if (!works(device) || bytes == 0)
        return;
    device->calls->receive(device, to, from->handle, at, bytes);
    wait_for_device(device);
}

void lrnn_clear_buffer(lrnn_device *device, const lrnn_buffer *buffer, size_t at, size_t bytes) {
    if (works(device) && bytes > 0)
        device->calls->clear(device, buffer->handle, at, bytes);
}

/* ---- Work ---- */

/* The names of the common kernels start with our prefix. NULL on failure. */
static void *kernel_named(lrnn_device *device, const char *name) {
    const uint32_t length = (uint32_t)strlen(name), id = lrnn_names_find(&device->kernel_names, name, length);
    if (id != LRNN_NONE)
        return device->kernels.items[id];
    if (!LRNN_RESERVE(&device->heap, device->kernels, device->kernels.count + 1) ||
        lrnn_names_add(&device->heap, &device->kernel_names, name, length) == LRNN_NONE)
        return NULL;
    const uint32_t program = strncmp(name, "lrnn_", strlen("lrnn_")) == 0 ? LRNN_COMMON_PROGRAM : LRNN_STAGE_PROGRAM;
    return device->kernels.items[device->kernels.count++] = device->calls->find_kernel(device, program, name);
}

void lrnn_launch(lrnn_device *device, const char *name, const lrnn_bindings *bindings, const void *task, size_t size) {
    const uint32_t threads = *(const uint32_t *)task;
    void *kernel = works(device) && threads > 0 ? kernel_named(device, name) : NULL;
    if (kernel)
        device->calls->launch(device, kernel, threads, bindings, task, size);
}

void lrnn_multiply_on_device(lrnn_device *device, const lrnn_device_product *product) {
    if (works(device))
        device->calls->multiply(device, product);
}
