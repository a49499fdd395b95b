#include "cli/job.h"

#include "base/output_file.h"

#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".checkpoint"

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
    const lrnn_resuming *resuming = ((lrnn_job *)job)->instance->monitor.listener_user;
    return resuming->show_progress(job, progress) || caught_signal;
}

/* ---- News of the checkpoint ---- */

static void begin_training(lrnn_resuming *resuming, const lrnn_checkpoint_news *news) {
    lrnn_display *display = &resuming->job->display;
    if (display->log && display->keeps_log)
        lrnn_display_cut_log(display, resuming->job->options.log, news->run, news->epoch);
    resuming->has_file = resuming->is_current = news->event == LRNN_CHECKPOINT_RESUMED;
    display->resumes = resuming->has_file && !news->is_finished;
    if (resuming->has_file && news->is_finished) {
        fprintf(stderr, "resuming from %s: training had finished\n", news->path);
    } else if (resuming->has_file) {
        fprintf(stderr, "resuming from %s: %s epoch %u", news->path, news->position ? "in" : "after",
                news->epoch + (news->position > 0));
        fprintf(stderr, news->run > 1 ? " of run %u\n" : "\n", news->run);
    }
    resuming->is_watching = true;
    handle_signals(on_signal);
}

static void on_news(void *user, const lrnn_checkpoint_news *news) {
    lrnn_resuming *resuming = user;
    lrnn_display *display = &resuming->job->display;
    switch (news->event) {
    case LRNN_CHECKPOINT_FRESH:
    case LRNN_CHECKPOINT_RESUMED:
        begin_training(resuming, news);
        break;
    case LRNN_CHECKPOINT_SAVING:
        if (display->log) /* after a power cut it must not be behind the checkpoint */
            fsync(fileno(display->log));
        break;
    case LRNN_CHECKPOINT_SAVED:
        resuming->has_file = resuming->is_current = true;
        break;
    case LRNN_CHECKPOINT_FAILED:
    case LRNN_CHECKPOINT_NOTICE:
        resuming->is_current &= news->event == LRNN_CHECKPOINT_NOTICE;
        lrnn_display_leave_line(display);
        fprintf(stderr, "%s: warning: %s\n", news->path, news->text);
    }
}

/* ---- The files ---- */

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
           lrnn_fail(&job->heap->error, LRNN_BAD_INPUT, "%s: error: the checkpoint and %s name the same file", path,
                     option);
}

bool lrnn_start_resuming(lrnn_resuming *resuming, lrnn_job *job) {
    lrnn_monitor *monitor = &job->instance->monitor;
    monitor->drops_checkpoint = !checkpoint_of(job) && !job->instance->settings.resumes;
    if (!checkpoint_of(job) && !name_default(job))
        return false;
    const char *path = checkpoint_of(job);
    struct stat file;
    if (!path || (stat(path, &file) == 0 && S_ISCHR(file.st_mode)))
        return true;
    *resuming = (lrnn_resuming){.job = job, .show_progress = monitor->callback};
    monitor->spares_checkpoint = lrnn_job_starts_from(job, path);
    monitor->callback = stop_if_signalled;
    monitor->listener = on_news;
    monitor->listener_user = resuming;
    return check_apart(job, job->options.output, "-o") && check_apart(job, job->options.log, "--log") &&
           lrnn_job_check_output(job, path, "the checkpoint") &&
           (lrnn_follows(job->instance->communicator) || lrnn_check_writable(&job->heap->error, path, NULL));
}

bool lrnn_open_training_log(lrnn_resuming *resuming, lrnn_job *job) {
    job->display.keeps_log = resuming->job != NULL;
    return lrnn_job_open_log(job);
}

static void advise(const lrnn_resuming *resuming) {
    const char *path = checkpoint_of(resuming->job);
    if (!resuming->has_file)
        fprintf(stderr, "stopped, with no checkpoint\n");
    else
        fprintf(stderr, "stopped; %s checkpoint is %s. To go on, run the same command%s\n",
                resuming->is_current ? "the" : "an earlier", path,
                resuming->job->instance->settings.resumes ? " again" : " with --resume");
}

void lrnn_end_resuming(lrnn_resuming *resuming, bool are_weights_saved) {
    lrnn_job *job = resuming->job;
    if (!job)
        return;
    lrnn_monitor *monitor = &job->instance->monitor;
    monitor->callback = resuming->show_progress;
    monitor->listener = NULL;
    if (!resuming->is_watching)
        return;
    if (are_weights_saved && resuming->has_file && monitor->drops_checkpoint && !caught_signal)
        remove(checkpoint_of(job));
    if (!are_weights_saved && (caught_signal || monitor->is_interrupted ||
                               (resuming->has_file && job->heap->error.status == LRNN_IO_ERROR))) {
        if (caught_signal && !monitor->is_interrupted)
            lrnn_print_error(job->options.program, &job->heap->error);
        advise(resuming);
    }
    handle_signals(SIG_DFL);
    if (caught_signal) { /* a launcher kills all ranks once one has ended, so they wait for the leader */
        lrnn_fail(&job->heap->error, LRNN_BAD_INPUT, "interrupted");
        lrnn_leave(job->instance->communicator, &job->heap->error);
        die_by(caught_signal);
    }
}
