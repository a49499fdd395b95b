/* The trainer, from its arguments to its exit status. */
#include "cli/job.h"

#include "data/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_DONE, EXIT_BAD_INPUT, EXIT_BAD_USAGE };

static bool (*const commands[LRNN_COMMAND_COUNT])(lrnn_job *job) = {
    [LRNN_COMMAND_TRAIN] = lrnn_run_train,     [LRNN_COMMAND_PREDICT] = lrnn_run_predict,
    [LRNN_COMMAND_EVAL] = lrnn_run_eval,       [LRNN_COMMAND_CV] = lrnn_run_cv,
    [LRNN_COMMAND_GROUND] = lrnn_run_ground,   [LRNN_COMMAND_WEIGHTS] = lrnn_run_weights,
    [LRNN_COMMAND_EXPLAIN] = lrnn_run_explain, [LRNN_COMMAND_PRUNE] = lrnn_run_prune,
};

static bool finish_output(lrnn_error *error) {
    const bool is_flushed = fflush(stdout) == 0;
    if (error->status != LRNN_OK)
        return false;
    return (is_flushed && !ferror(stdout)) || lrnn_fail(error, LRNN_IO_ERROR, "cannot write to standard output%s%s",
                                                        is_flushed ? "" : ": ", is_flushed ? "" : strerror(errno));
}

static void print_timings(const lrnn_job *job, double total_s) {
    const lrnn_display *display = &job->display;
    fprintf(stderr, "{\"load_s\": %.9f, ", job->load_s);
    if (job->options.command == LRNN_COMMAND_TRAIN)
        fprintf(stderr, "\"epoch_s\": %.9f, \"mean_epoch_s\": %.9f, ", display->best_epoch_s,
                display->epoch_count ? display->all_epochs_s / display->epoch_count : 0);
    fprintf(stderr, "\"total_s\": %.9f}\n", total_s);
}

/* Before any command, as some stream their data past the API. A folder's files have one recipe. */
static bool check_recipe(lrnn_job *job) {
    const lrnn_data_split *split = &job->layout.split;
    const char *path = split->test.examples ? split->test.examples : split->train.examples;
    const uint64_t trained = job->instance->parameters->provenance.recipe;
    return !path || !trained || lrnn_check_recipe(&job->heap->error, path, lrnn_recipe_of(path), trained);
}

static bool run_command(lrnn_job *job, lrnn_communicator *communicator, char **arguments) {
    const double start = lrnn_now();
    if (job->options
            .output) /* work that is still to be saved must outlive a reader, such as a `tee` that Ctrl-C ends */
        signal(SIGPIPE, SIG_IGN);
    const bool is_started = communicator ? lrnn_job_start_in_communicator(job, communicator, arguments)
                                         : lrnn_check_alone(&job->heap->error) && lrnn_job_start(job);
    const bool is_idle = lrnn_follows(communicator) && communicator->has_left;
    const bool is_done = is_started && (is_idle || (check_recipe(job) && commands[job->options.command](job))) &&
                         finish_output(&job->heap->error) &&
                         (!job->display.log || !ferror(job->display.log) ||
                          lrnn_fail(&job->heap->error, LRNN_IO_ERROR, "cannot write to %s", job->options.log));
    if (is_done && job->options.shows_timings)
        print_timings(job, lrnn_now() - start);
    lrnn_job_end(job);
    return is_done;
}

static int run_job(lrnn_error *error, lrnn_job *job, lrnn_communicator *communicator, int count, char **arguments) {
    const lrnn_options_outcome outcome = lrnn_read_options(&job->options, &lrnn_compiled_model, count, arguments);
    if (outcome != LRNN_OPTIONS_READY && communicator) /* any rank that has other arguments must stop too */
        lrnn_leave(communicator, &(lrnn_error){LRNN_BAD_INPUT, "the ranks do not all have the same arguments"});
    if (outcome == LRNN_OPTIONS_BAD)
        return EXIT_BAD_USAGE;
    if (outcome == LRNN_OPTIONS_HELPED)
        return finish_output(error) ? EXIT_DONE : EXIT_BAD_INPUT;
    if ((job->instance = lrnn_instance_new()))
        job->heap = &job->instance->heap;
    const bool is_done = job->instance && run_command(job, communicator, arguments);
    if (!is_done)
        *error = job->instance ? job->heap->error : (lrnn_error){LRNN_NO_MEMORY, "out of memory"};
    lrnn_instance_free(job->instance);
    return lrnn_leave(communicator, error) && is_done ? EXIT_DONE : EXIT_BAD_INPUT;
}

/* Else the next file to be opened would take a closed stream's number, and get what is printed. Using one still fails.
 */
static void hold_closed_streams(void) {
    for (int file = STDIN_FILENO; file <= STDERR_FILENO; file++)
        if (fcntl(file, F_GETFD) < 0)
            open("/dev/null", file == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int lrnn_trainer_main(int count, char **arguments, const lrnn_ranks *ranks) {
    hold_closed_streams();
    signal(SIGXFSZ, SIG_IGN); /* a file that outgrows its limit is then a failed write, which is cleaned up */
    lrnn_communicator communicator = {.ranks = ranks ? *ranks : (lrnn_ranks){0}};
    lrnn_job job = {0};
    lrnn_error error = {0};
    if (lrnn_follows(&communicator))
        lrnn_silence_follower();
    const int status = run_job(&error, &job, ranks ? &communicator : NULL, count, arguments);
    if (status == EXIT_BAD_INPUT)
        lrnn_print_error(job.options.program, &error);
    return lrnn_follows(&communicator) ? EXIT_DONE
                                       : status; /* else a launcher might kill the leader before it has spoken */
}
