/* Trains through the C API on the files of this folder, and prints the times of loading and of the fastest epoch.
 *
 * usage: client EPOCHS WEIGHTS_FILE */
#define _POSIX_C_SOURCE 200809L

#include <lrnn.h>
#include <stdio.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

typedef struct {
    double last_end, fastest;
} epoch_times;

static int time_epoch(void *user, const lrnn_progress *report) {
    epoch_times *times = user;
    if (report->ends_epoch) {
        const double end = now(), taken = end - times->last_end;
        *times = (epoch_times){end, taken < times->fastest ? taken : times->fastest};
    }
    return 0;
}

int main(int argc, char **argv) {
    lrnn_instance *model = argc == 3 ? lrnn_instance_new() : NULL;
    lrnn_data *data = model ? lrnn_data_new(model) : NULL;
    const double start = now();
    int is_done = 0;
    if (!data || lrnn_instance_set_option(model, "epochs", argv[1]) != LRNN_RESULT_OK)
        goto done;
    if (lrnn_data_add_files(data, "examples.txt", "queries.txt") != LRNN_RESULT_OK)
        goto done;
    if (lrnn_data_ground(data) != LRNN_RESULT_OK)
        goto done;
    const double loaded = now();
    epoch_times times = {loaded, 1e9};
    lrnn_instance_set_callbacks(model, time_epoch, NULL, &times);
    if (!lrnn_subset_fit(&(lrnn_subset){.data = data}, NULL))
        goto done;
    printf("{\"load_s\": %f, \"epoch_s\": %f}\n", loaded - start, times.fastest);
    is_done = lrnn_weights_save(model, argv[2]) == LRNN_RESULT_OK;
done:
    if (!is_done)
        fprintf(stderr, "%s\n", model ? lrnn_instance_message(model) : "usage: client EPOCHS WEIGHTS_FILE");
    lrnn_data_free(data);
    lrnn_instance_free(model);
    return !is_done;
}
