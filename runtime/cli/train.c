/* The `train` command. Whatever can be found wrong with its files is found before the first epoch. To the checkpoints
 * of the C API it adds a default file, signals, the log, and messages. */
#include "cli/job.h"

#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".checkpoint"

/* Zeroed if the run has no checkpoints. It must not move once started. */
typedef struct {
    lrnn_job *job;
    lrnn_progress_callback *show_progress; /* the job's */
    bool is_watching;                      /* for signals */
    bool has_file, is_current;             /* whether the run has a checkpoint, and the last try to save it went well */
} checkpointing;

/* ---- Signals ---- */

/* `timeout` signals a process and then its group, which is one request. */
#define ECHO_MS 200

/* The trainer's only mutable globals: a handler can reach no others. */
static atomic_int caught_signal;
static atomic_llong caught_at_ms;

static void die_by(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

static void on_signal(int number) {
    const long long now = 1 + (long long)(1e3 * lrnn_now());
    long long first = 0;
    if (atomic_compare_exchange_strong(&caught_at_ms, &first, now))
        caught_signal = number;
    else if (now - first > ECHO_MS)
        die_by(number);
}

/* A signal that was ignored, as it is for a script's background job, stays so. */
static void handle_signals(void (*handler)(int)) {
    static const int numbers[] = {SIGINT, SIGTERM};
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, before;
    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
}

static int stop_if_signalled(void *job, const lrnn_progress *progress) {
    const checkpointing *saver = ((lrnn_job *)job)->instance->monitor.listener_user;
    return saver->show_progress(job, progress) || caught_signal;
}

/* ---- News of the checkpoint ---- */

static void begin_training(checkpointing *saver, const lrnn_checkpoint_news *news) {
    lrnn_display *display = &saver->job->display;
    const bool resumes = news->event == LRNN_CHECKPOINT_RESUMED;
    const bool keeps_all = news->is_of_member && resumes; /* as the records of members are interleaved */
    if (display->log && display->keeps_log && !saver->is_watching)
        lrnn_display_cut_log(display, saver->job->options.log, keeps_all ? UINT32_MAX : news->run, news->epoch);
    saver->has_file |= resumes;
    saver->is_current |= resumes;
    display->resumes = resumes && !news->is_finished;
    if (resumes && news->is_finished) {
        fprintf(stderr, "resuming from %s: training had finished\n", news->path);
    } else if (resumes) {
        fprintf(stderr, "resuming from %s: %s epoch %u", news->path, news->position ? "in" : "after",
                news->epoch + (news->position > 0));
        fprintf(stderr, news->run > 1 ? " of run %u\n" : "\n", news->run);
    }
    saver->is_watching = true;
    handle_signals(on_signal);
}

static void on_news(void *user, const lrnn_checkpoint_news *news) {
    checkpointing *saver = user;
    lrnn_display *display = &saver->job->display;
    switch (news->event) {
    case LRNN_CHECKPOINT_FRESH:
    case LRNN_CHECKPOINT_RESUMED:
        begin_training(saver, news);
        break;
    case LRNN_CHECKPOINT_SAVING:
        if (display->log) /* after a power cut it must not be behind the checkpoint */
            fsync(fileno(display->log));
        break;
    case LRNN_CHECKPOINT_SAVED:
        saver->has_file = saver->is_current = true;
        break;
    case LRNN_CHECKPOINT_FAILED:
    case LRNN_CHECKPOINT_NOTICE:
        saver->is_current &= news->event == LRNN_CHECKPOINT_NOTICE;
        lrnn_display_leave_line(display);
        fprintf(stderr, "%s: warning: %s\n", news->path, news->text);
    }
}

/* ---- The checkpoint's file ---- */

static const char *checkpoint_of(const lrnn_job *job) {
    return job->instance->settings.texts[LRNN_SETTING_CHECKPOINT];
}

/* Beside the file that a link leads to. A device or a pipe has no such place, and so no checkpoint. */
static bool name_default(lrnn_job *job) {
    char path[PATH_MAX + sizeof SUFFIX];
    return !lrnn_name_beside(path, sizeof path, job->options.output, SUFFIX) ||
           lrnn_instance_set_option(job->instance, "checkpoint", path) == LRNN_RESULT_OK;
}

static bool check_apart(lrnn_job *job, const char *other, const char *option) {
    const char *path = checkpoint_of(job);
    return !other || !lrnn_is_same_output(path, other) ||
           lrnn_fail_in(&job->heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = path},
                        "the checkpoint and %s name the same file", option);
}

/* Names the checkpoint and checks that it can be written, before the data is loaded. */
static bool start_checkpointing(checkpointing *saver, lrnn_job *job) {
    lrnn_monitor *monitor = &job->instance->monitor;
    monitor->drops_checkpoint = !checkpoint_of(job) && !job->instance->settings.resumes;
    if (!checkpoint_of(job) && !name_default(job))
        return false;
    const char *path = checkpoint_of(job);
    struct stat file;
    if (!path || (stat(path, &file) == 0 && S_ISCHR(file.st_mode)))
        return true;
    *saver = (checkpointing){.job = job, .show_progress = monitor->callback};
    monitor->spares_checkpoint = lrnn_job_starts_from(job, path);
    monitor->callback = stop_if_signalled;
    monitor->listener = on_news;
    monitor->listener_user = saver;
    if (!check_apart(job, job->options.output, "-o") || !check_apart(job, job->options.log, "--log"))
        return false;
    if (!lrnn_job_check_output(job, path, "the checkpoint"))
        return false;
    return lrnn_follows(job->instance->communicator) || lrnn_check_writable(&job->heap->error, path, NULL);
}

static void advise(const checkpointing *saver) {
    const char *path = checkpoint_of(saver->job);
    if (!saver->has_file)
        fprintf(stderr, "stopped, with no checkpoint\n");
    else
        fprintf(stderr, "stopped; %s checkpoint is %s. To go on, run the same command%s\n",
                saver->is_current ? "the" : "an earlier", path,
                saver->job->instance->settings.resumes ? " again" : " with --resume");
}

/* Once training has ended, removes a checkpoint that has served, or says how to go on from it. After SIGINT or SIGTERM
 * it ends the process by that signal. */
static void end_checkpointing(checkpointing *saver, bool are_weights_saved) {
    lrnn_job *job = saver->job;
    if (!job)
        return;
    lrnn_monitor *monitor = &job->instance->monitor;
    monitor->callback = saver->show_progress;
    monitor->listener = NULL;
    if (!saver->is_watching)
        return;
    if (are_weights_saved && saver->has_file && monitor->drops_checkpoint && !caught_signal)
        lrnn_remove_checkpoints(checkpoint_of(job), job->instance->parameters->members);
    if (!are_weights_saved &&
        (caught_signal || monitor->is_interrupted || (saver->has_file && job->heap->error.status == LRNN_IO_ERROR))) {
        if (caught_signal && !monitor->is_interrupted)
            lrnn_print_error(job->options.program, &job->heap->error);
        advise(saver);
    }
    handle_signals(SIG_DFL);
    if (caught_signal) { /* a launcher kills all ranks once one has ended, so they wait for the leader */
        lrnn_fail(&job->heap->error, LRNN_BAD_INPUT, "interrupted");
        lrnn_leave(job->instance->communicator, &job->heap->error);
        die_by(caught_signal);
    }
}

/* ---- The command ---- */

typedef struct {
    lrnn_job *job;
    lrnn_data *data, *test_data;
    lrnn_words training, validation, test;
    checkpointing saver;
    lrnn_fitted result;
} training_run;

static bool load_data(training_run *run) {
    lrnn_job *job = run->job;
    if (!(run->data = lrnn_job_load_training(job)))
        return false;
    if (!lrnn_job_list_part(&run->training, job, run->data, 0) ||
        !lrnn_job_list_part(&run->validation, job, run->data, 1))
        return false;
    if (!job->layout.split.test.examples || lrnn_job_only_saves(job))
        return true;
    return lrnn_job_load_test(&run->test_data, job, run->data) &&
           lrnn_job_list_known(&run->test, job, run->test_data, 0);
}

/* Weights that give a NaN on their own training data replace no file. */
static bool fit_and_save(training_run *run) {
    lrnn_job *job = run->job;
    const lrnn_subset training = {run->data, run->training.items, run->training.count};
    const lrnn_subset validation = lrnn_subset_of(run->data, &run->validation);
    lrnn_fit_subset(&run->result, &training, validation.data ? &validation : NULL);
    if (!lrnn_job_goes_on(job))
        return false;
    if (!lrnn_follows(job->instance->communicator) &&
        lrnn_weights_save(job->instance, job->options.output) != LRNN_RESULT_OK)
        return false;
    if (lrnn_member_count(job->instance) > 1) {
        fprintf(stderr, "saved %s: an ensemble of %zu\n", job->options.output, lrnn_member_count(job->instance));
        return true;
    }
    fprintf(stderr, "saved %s: the weights of epoch %u", job->options.output, run->result.run.kept_epoch);
    if (job->instance->settings.restarts > 1)
        fprintf(stderr, " of run %u", run->result.run.kept_run);
    fputs(run->result.sides[LRNN_ROLE_VALIDATION].is_scored ? ", the best on validation\n" : "\n", stderr);
    return true;
}

/* The test has the loss that was trained. Without one, it is the validation that gets ranks. */
static bool score_held_out(training_run *run) {
    const bool tests = run->test.count > 0;
    if (!tests && !(run->validation.count && lrnn_settings_of(run->job->instance).ranks))
        return true;
    const lrnn_subset subset =
        tests ? lrnn_subset_of(run->test_data, &run->test) : lrnn_subset_of(run->data, &run->validation);
    lrnn_evaluation *side = &run->result.sides[tests ? LRNN_ROLE_TEST : LRNN_ROLE_VALIDATION];
    lrnn_scores_free(&side->scores);
    *side = (lrnn_evaluation){0};
    lrnn_evaluate_subset(side, &subset, &run->data, tests, &run->result);
    return lrnn_job_goes_on(run->job);
}

static void print_result(const lrnn_job *job, lrnn_fitted *result) {
    const lrnn_data_split *found = &job->layout.split;
    const lrnn_data_files *files[] = {&found->train, found->validation.examples ? &found->validation : &found->train,
                                      &found->test};
    for (int side = 0; side < LRNN_ROLE_COUNT; side++) {
        result->sides[side].files = files[side];
        result->sides[side].file_count = 1;
        if (result->sides[side].is_scored && !job->options.is_json)
            lrnn_print_evaluation(lrnn_role_name(side), &result->sides[side]);
    }
    if (job->options.is_json) {
        lrnn_put_fitted(&(lrnn_json){.out = stdout}, result);
        putchar('\n');
    }
}

/* The weights are saved before the test is scored, so that a fault of the test data loses no work. */
static bool train(training_run *run) {
    lrnn_job *job = run->job;
    if (!lrnn_job_check_output(job, job->options.output, "the weights") ||
        !lrnn_job_claim_output(job, &lrnn_weights_kind))
        return false;
    if (!lrnn_job_only_saves(job) && !start_checkpointing(&run->saver, job))
        return false;
    if (!load_data(run) || !lrnn_job_claim_output(job, &lrnn_weights_kind))
        return false;
    job->display.keeps_log = run->saver.job != NULL; /* until it is known which records belong to this run */
    if (!lrnn_job_open_log(job))
        return false;
    const bool is_saved = fit_and_save(run);
    end_checkpointing(&run->saver, is_saved);
    lrnn_job_leave_output(job);
    if (!is_saved || !score_held_out(run))
        return false;
    print_result(job, &run->result);
    return true;
}

bool lrnn_run_train(lrnn_job *job) {
    training_run run = {.job = job};
    const bool is_done = train(&run);
    lrnn_fitted_free(&run.result);
    LRNN_FREE(job->heap, run.training);
    LRNN_FREE(job->heap, run.validation);
    LRNN_FREE(job->heap, run.test);
    return is_done;
}
