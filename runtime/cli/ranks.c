#include "cli/job.h"

#include "dataset/digest.h"
#include "train/checkpoint.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

bool lrnn_check_alone(lrnn_error *error) {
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

void lrnn_silence_follower(void) {
    if (freopen("/dev/null", "w", stdout))
        dup2(fileno(stdout), STDERR_FILENO);
}

/* ---- Whether the work can be shared ---- */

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
    lrnn_settings settings = job->instance->settings;
    lrnn_complete_settings(&settings, job->instance->model, 1);
    if (job->options.command != LRNN_COMMAND_TRAIN || settings.epochs == 0)
        return "only training is shared";
    if (settings.negatives || settings.ranks)
        return "a knowledge base is one example, which cannot be shared";
    return reads_stream(job) ? "a pipe cannot be read by several ranks" : NULL;
}

/* ---- Sharing it ---- */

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
    const bool is_free = !instance->texts[LRNN_SETTING_THREADS] && !getenv("OMP_NUM_THREADS");
    char threads[24];
    snprintf(threads, sizeof threads, "%ld",
             !is_free || fair >= instance->settings.threads ? instance->settings.threads
             : fair > 1                                     ? fair
                                                            : 1);
    return lrnn_instance_set_option(instance, "threads", threads) == LRNN_RESULT_OK;
}

/* The leader goes first, so that no other opens a pipe. */
bool lrnn_job_start_in_communicator(lrnn_job *job, lrnn_communicator *communicator, char **arguments) {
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
    return (!follows || lrnn_job_start(job)) && share_machine(job->instance, communicator->ranks.neighbours) &&
           check_same_job(job, communicator, arguments);
}
