/* The trainer. A generated file has no main, so the linker takes this one from the library. */
#include "trainer/cpu.h"
#include "trainer/job.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

enum { EXIT_DONE, EXIT_BAD_INPUT, EXIT_BAD_USAGE };

static bool (*const commands[LRNN_COMMAND_COUNT])(lrnn_job *job) = {
    [LRNN_COMMAND_TRAIN] = lrnn_run_train,     [LRNN_COMMAND_PREDICT] = lrnn_run_predict,
    [LRNN_COMMAND_EVAL] = lrnn_run_eval,       [LRNN_COMMAND_CV] = lrnn_run_cv,
    [LRNN_COMMAND_GROUND] = lrnn_run_ground,   [LRNN_COMMAND_WEIGHTS] = lrnn_run_weights,
    [LRNN_COMMAND_EXPLAIN] = lrnn_run_explain,
};

static bool finish_output(lrnn_error *error) {
    const bool is_flushed = fflush(stdout) == 0;
    return (is_flushed && !ferror(stdout)) || lrnn_fail(error, LRNN_IO_ERROR, "cannot write to standard output%s%s",
                                                        is_flushed ? "" : ": ", is_flushed ? "" : strerror(errno));
}

static void print_timings(const lrnn_job *job, double total_s) {
    const lrnn_display *display = &job->display;
    fprintf(stderr, "{\"load_s\": %.9f, ", job->load_s);
    if (job->options.command == LRNN_COMMAND_TRAIN)
        fprintf(stderr, "\"epoch_s\": %.9f, \"mean_epoch_s\": %.9f, ", display->best_epoch_s,
                display->epochs ? display->all_epochs_s / display->epochs : 0);
    fprintf(stderr, "\"total_s\": %.9f}\n", total_s);
}

static bool run_command(lrnn_job *job) {
    const double start = lrnn_now();
    const bool is_done = lrnn_check_cpu(&job->heap.error, job->model->cpu) && lrnn_job_start(job) &&
                         commands[job->options.command](job) && finish_output(&job->heap.error);
    if (is_done && job->options.shows_timings)
        print_timings(job, lrnn_now() - start);
    lrnn_job_end(job);
    return is_done;
}

int main(int count, char **arguments) {
    signal(SIGXFSZ, SIG_IGN); /* a file that outgrows its limit is then a failed write, which is cleaned up */
    lrnn_job job = {.model = &lrnn_compiled_model};
    const lrnn_options_outcome outcome = lrnn_read_options(&job.options, job.model, count, arguments);
    if (outcome == LRNN_OPTIONS_BAD)
        return EXIT_BAD_USAGE;
    if (outcome == LRNN_OPTIONS_HELPED ? finish_output(&job.heap.error) : run_command(&job))
        return EXIT_DONE;
    lrnn_print_error(job.options.program, &job.heap.error);
    return EXIT_BAD_INPUT;
}
