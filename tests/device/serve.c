/* Linked into a trainer, so that one process runs many of its commands and opens the device only once. devices.py
 * is the other side.
 *
 * Standard input is a socket. Each line on it has a command's arguments, between tabs. The answer is a line with the
 * exit status, and then each kernel that the command launched, with its count. The library's are called `product`,
 * and `nan` counts the NaNs that the device reported. The linker's --wrap sends the calls below through this file. */
#include "device/batch.h"
#include "lrnn_ranks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_ARGUMENTS = 256, MOST_KERNELS = 1 << 16 };

#define WRAP(name, result, ...)                                                                                        \
    result __real_##name(__VA_ARGS__);                                                                                 \
    result __wrap_##name(__VA_ARGS__);

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
WRAP(main, int, int, char **)
WRAP(lrnn_open_device, lrnn_device *, lrnn_devices *, lrnn_error *, const lrnn_model *, lrnn_processor)
WRAP(lrnn_close_devices, void, lrnn_devices *)
WRAP(lrnn_launch, void, lrnn_device *, const char *, const lrnn_bindings *, const void *, size_t)
WRAP(lrnn_multiply_on_device, void, lrnn_device *, const lrnn_device_product *)
WRAP(lrnn_read_status, lrnn_device_status, const lrnn_device_batch *)
WRAP(lrnn_join_batch, bool, lrnn_device_batch *)

/* ---- The device outlasts a command ---- */

static lrnn_devices kept;

static void move_device(lrnn_devices *to, lrnn_devices *from, int kind) {
    if (to->of_kind[kind])
        return;
    to->of_kind[kind] = from->of_kind[kind];
    from->of_kind[kind] = NULL;
}

lrnn_device *__wrap_lrnn_open_device(lrnn_devices *devices, lrnn_error *error, const lrnn_model *model,
                                     lrnn_processor kind) {
    move_device(devices, &kept, kind);
    return __real_lrnn_open_device(devices, error, model, kind);
}

void __wrap_lrnn_close_devices(lrnn_devices *devices) {
    for (int kind = 0; kind < LRNN_PROCESSORS; kind++)
        move_device(&kept, devices, kind);
    __real_lrnn_close_devices(devices);
}

/* ---- What ran there. The device's lock guards it ---- */

static struct {
    const char *name;
    size_t count;
} launches[MOST_KERNELS];

static void count_launch(const char *name) {
    size_t i = 0;
    while (launches[i].name && launches[i].name != name)
        i++;
    launches[i].name = name;
    launches[i].count++;
}

void __wrap_lrnn_launch(lrnn_device *device, const char *kernel, const lrnn_bindings *bindings, const void *task,
                        size_t size) {
    if (*(const uint32_t *)task > 0)
        count_launch(kernel);
    __real_lrnn_launch(device, kernel, bindings, task, size);
}

void __wrap_lrnn_multiply_on_device(lrnn_device *device, const lrnn_device_product *product) {
    count_launch("product");
    __real_lrnn_multiply_on_device(device, product);
}

/* Predicting then goes on on the CPU, which would hide a kernel that makes a NaN where there is none. */
lrnn_device_status __wrap_lrnn_read_status(const lrnn_device_batch *batch) {
    const lrnn_device_status status = __real_lrnn_read_status(batch);
    if (status.nan_name != LRNN_NONE)
        count_launch("nan");
    return status;
}

/* A batch is one block of memory, so no sanitizer sees a kernel read what none has written. Here it reads a NaN. */
bool __wrap_lrnn_join_batch(lrnn_device_batch *batch) {
    if (!__real_lrnn_join_batch(batch))
        return false;
    void *nans = batch->has_constants ? NULL : malloc(batch->memory.bytes);
    if (nans)
        lrnn_send(batch->device, &batch->memory, 0, memset(nans, 0xff, batch->memory.bytes), batch->memory.bytes);
    free(nans);
    return true;
}

/* ---- Commands ---- */

static void answer(int status) {
    dprintf(STDIN_FILENO, "%d", status);
    for (size_t i = 0; launches[i].name; launches[i++].name = NULL) {
        dprintf(STDIN_FILENO, " %s %zu", launches[i].name, launches[i].count);
        launches[i].count = 0;
    }
    dprintf(STDIN_FILENO, "\n");
}

/* With arguments it is a trainer like any other. */
int __wrap_main(int count, char **arguments) {
    int status = count > 1 ? lrnn_trainer_main(count, arguments, NULL) : 0;
    char *line = NULL, *rest;
    for (size_t room = 0; count == 1 && getline(&line, &room, stdin) > 0;) {
        char *words[MOST_ARGUMENTS + 1] = {arguments[0]};
        int length = 1;
        while (length < MOST_ARGUMENTS && (words[length] = strtok_r(length == 1 ? line : NULL, "\t\n", &rest)))
            length++;
        const int outcome = lrnn_trainer_main(length, words, NULL);
        fflush(stdout);
        answer(outcome);
    }
    free(line);
    __real_lrnn_close_devices(&kept);
    return status;
}
// NOLINTEND(bugprone-reserved-identifier)
