/* The trainer, from its arguments to its exit status. Under MPI it is one of several ranks: rank 0 leads, and prints
 * for all of them. */
#include "cli/job.h"

#include "dataset/digest.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- Starting as one of several ranks ---- */

/* Fails if a launcher has started several of a trainer that cannot reach the others: each would do all the work. */
static bool check_alone(lrnn_error *error) {
    static const char *const sizes[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        const char *size = getenv(sizes[i]);
        if (size && strtoul(size, NULL, 10) > 1)
            return lrnn_fail(
                error, LRNN_BAD_INPUT,
                "this is one of %s ranks, but it was not built for their MPI; build it with 'lrnnc --mpi', "
                "or unset %s if each is meant to work alone",
                size, sizes[i]);
    }
    return true;
}

typedef struct {
    const char *paths[9]; /* some are NULL */
} input_list;

static input_list inputs_of(const lrnn_job *job) {
    const lrnn_data_split *split = &job->layout.split;
    return (input_list){{split->train.examples, split->train.queries, split->validation.examples,
                         split->validation.queries, split->test.examples, split->test.queries, job->options.weights,
                         job->options.init_from, job->options.query_weights}};
}

static bool reads_stream(const lrnn_job *job) {
    const input_list inputs = inputs_of(job);
    for (size_t i = 0; i < sizeof inputs.paths / sizeof *inputs.paths; i++) {
        const char *path = inputs.paths[i];
        struct stat file;
        if (path && (strcmp(path, "-") == 0 || (stat(path, &file) == 0 && !S_ISREG(file.st_mode))))
            return true;
    }
    return false;
}

/* NULL if there is none. */
static const char *reason_to_work_alone(const lrnn_job *job) {
    const lrnn_settings settings = lrnn_settings_of(job->instance);
    if (job->options.command != LRNN_COMMAND_TRAIN || settings.epochs == 0)
        return "only training is shared";
    if (settings.negatives || settings.ranks)
        return "a knowledge base is one example, which cannot be shared";
    return reads_stream(job) ? "a pipe cannot be read by several ranks" : NULL;
}

/* Ranks that differed in these would fall out of step. Of the files only the sizes count, which take no time. */
static bool check_same_job(lrnn_job *job, lrnn_communicator *communicator, char **arguments) {
    const lrnn_parameters *parameters = job->instance->parameters;
    const input_list inputs = inputs_of(job);
    lrnn_digest command = {0}, files = {.low = lrnn_hash_weights(parameters, parameters->values)};
    lrnn_digest_text(&command, lrnn_runtime_digest);
    lrnn_digest_text(&command, job->instance->model->digest);
    while (*++arguments)
        lrnn_digest_text(&command, *arguments);
    for (size_t i = 0; i < sizeof inputs.paths / sizeof *inputs.paths; i++) {
        struct stat file;
        const off_t size = inputs.paths[i] && stat(inputs.paths[i], &file) == 0 ? file.st_size : -1;
        lrnn_digest_bytes(&files, &size, sizeof size);
    }
    return lrnn_check_alike(communicator, &job->heap->error, command.low, "trainer and arguments") &&
           lrnn_check_alike(communicator, &job->heap->error, files.low, "input files");
}

static bool has_own_limit(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

/* The ranks on one machine divide its memory and its cores, unless they were told otherwise. */
static bool share_machine(lrnn_instance *instance, uint32_t neighbours) {
    if (!has_own_limit(RLIMIT_AS) && !has_own_limit(RLIMIT_DATA))
        instance->machine_bytes /= neighbours;
    const long fair = sysconf(_SC_NPROCESSORS_ONLN) / neighbours;
    long count = instance->settings.threads;
    if (!instance->texts[LRNN_SETTING_THREADS] && !getenv("OMP_NUM_THREADS") && fair < count)
        count = fair > 1 ? fair : 1;
    char threads[24];
    snprintf(threads, sizeof threads, "%ld", count);
    return lrnn_instance_set_option(instance, "threads", threads) == LRNN_RESULT_OK;
}

/* Starts the job, whose instance gets the communicator only if the ranks share the work. If they do not, the
 * communicator is left, and a follower has nothing to do. The leader goes first, so that no other opens a pipe. */
static bool start_among_ranks(lrnn_job *job, lrnn_communicator *communicator, char **arguments) {
    lrnn_error *error = &job->heap->error;
    const bool follows = lrnn_follows(communicator);
    if (!follows && !lrnn_job_start(job))
        return false;
    const char *reason = follows ? NULL : reason_to_work_alone(job);
    double objections = reason != NULL;
    if (!lrnn_agree(communicator, error, &objections))
        return false;
    if (reason)
        fprintf(stderr, "%s: note: rank 0 works alone: %s\n", job->options.program, reason);
    if (objections > 0)
        return lrnn_leave(communicator, error);
    job->instance->communicator = communicator;
    if (follows)
        job->options.log = NULL;
    if (follows && !lrnn_job_start(job))
        return false;
    job->instance->devices.local_rank = communicator->ranks.local_rank;
    return share_machine(job->instance, communicator->ranks.neighbours) && check_same_job(job, communicator, arguments);
}

/* ---- Running a command ---- */

enum { EXIT_DONE, EXIT_BAD_INPUT, EXIT_BAD_USAGE };

static bool (*const commands[LRNN_COMMAND_COUNT])(lrnn_job *job) = {
    [LRNN_COMMAND_TRAIN] = lrnn_run_train,       [LRNN_COMMAND_PREDICT] = lrnn_run_predict,
    [LRNN_COMMAND_EVAL] = lrnn_run_eval,         [LRNN_COMMAND_CV] = lrnn_run_cv,
    [LRNN_COMMAND_GROUND] = lrnn_run_ground,     [LRNN_COMMAND_WEIGHTS] = lrnn_run_weights,
    [LRNN_COMMAND_EXPLAIN] = lrnn_run_explain,   [LRNN_COMMAND_PRUNE] = lrnn_run_prune,
    [LRNN_COMMAND_DESCRIBE] = lrnn_run_describe,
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
    lrnn_json json = {.out = stderr};
    lrnn_json_open(&json, NULL, '{');
    fprintf(lrnn_json_value(&json, "load_s"), "%.9f", job->load_s);
    if (job->options.command == LRNN_COMMAND_TRAIN) {
        fprintf(lrnn_json_value(&json, "epoch_s"), "%.9f", display->best_epoch_s);
        fprintf(lrnn_json_value(&json, "mean_epoch_s"), "%.9f",
                display->epoch_count ? display->all_epochs_s / display->epoch_count : 0);
    }
    fprintf(lrnn_json_value(&json, "total_s"), "%.9f", total_s);
    lrnn_json_close(&json, '}');
    fputc('\n', stderr);
}

/* Before any command reads the data. A folder's files have one recipe. */
static bool check_recipe(lrnn_job *job) {
    const lrnn_data_split *split = &job->layout.split;
    const char *path = split->test.examples ? split->test.examples : split->train.examples;
    const uint64_t trained = job->instance->parameters->provenance.recipe;
    return !path || !trained || lrnn_check_recipe(&job->heap->error, path, lrnn_recipe_of(path), trained);
}

static bool run_command(lrnn_job *job, lrnn_communicator *communicator, char **arguments) {
    lrnn_error *error = &job->heap->error;
    const double start = lrnn_now();
    /* Work that is still to be saved must outlive a reader, such as a `tee` that Ctrl-C ends. */
    if (job->options.output)
        signal(SIGPIPE, SIG_IGN);
    if (communicator ? !start_among_ranks(job, communicator, arguments) : !check_alone(error) || !lrnn_job_start(job))
        return false;
    if (!lrnn_require_device(job->instance))
        return false;
    if (lrnn_follows(communicator) && communicator->has_left)
        return true;
    if (!check_recipe(job) || !commands[job->options.command](job) || !finish_output(error))
        return false;
    if (job->display.log && ferror(job->display.log))
        return lrnn_fail(error, LRNN_IO_ERROR, "cannot write to %s", job->options.log);
    if (job->options.shows_timings)
        print_timings(job, lrnn_now() - start);
    return true;
}

static int run_job(lrnn_error *error, lrnn_job *job, lrnn_communicator *communicator, int count, char **arguments) {
    const lrnn_options_outcome outcome = lrnn_read_options(&job->options, &lrnn_compiled_model, count, arguments);
    if (outcome != LRNN_OPTIONS_READY && communicator) /* any rank that has other arguments must stop too */
        lrnn_leave(communicator,
                   &(lrnn_error){.status = LRNN_BAD_INPUT, .message = "the ranks do not all have the same arguments"});
    if (outcome == LRNN_OPTIONS_BAD)
        return EXIT_BAD_USAGE;
    if (outcome == LRNN_OPTIONS_HELPED)
        return finish_output(error) ? EXIT_DONE : EXIT_BAD_INPUT;
    job->instance = lrnn_instance_new();
    bool is_done = false;
    if (job->instance) {
        job->heap = &job->instance->heap;
        is_done = run_command(job, communicator, arguments);
        lrnn_job_end(job);
    }
    if (!is_done)
        *error = job->instance ? job->heap->error : (lrnn_error){.status = LRNN_NO_MEMORY, .message = "out of memory"};
    lrnn_instance_free(job->instance);
    return lrnn_leave(communicator, error) && is_done ? EXIT_DONE : EXIT_BAD_INPUT;
}

/* The next file to be opened would take a closed stream's number, and get what is printed. So /dev/null takes it,
 * opened the wrong way round so that using the stream still fails. */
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
    if (lrnn_follows(&communicator) && freopen("/dev/null", "w", stdout))
        dup2(fileno(stdout), STDERR_FILENO);
    const int status = run_job(&error, &job, ranks ? &communicator : NULL, count, arguments);
    if (status == EXIT_BAD_INPUT)
        lrnn_print_error(job.options.program, &error);
    /* If a follower failed, a launcher might kill the leader before it has spoken. */
    return lrnn_follows(&communicator) ? EXIT_DONE : status;
}
