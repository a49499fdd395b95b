/* Passes the progress of long work to the caller, who may interrupt it. Threads may share one. */
#ifndef LRNN_MONITOR_H
#define LRNN_MONITOR_H

#include "base/memory.h"
#include "lrnn.h"

#include <pthread.h>

typedef enum {
    LRNN_CHECKPOINT_FRESH, /* training starts, with this event or the next */
    LRNN_CHECKPOINT_RESUMED,
    LRNN_CHECKPOINT_SAVING,
    LRNN_CHECKPOINT_SAVED,
    LRNN_CHECKPOINT_FAILED,
    LRNN_CHECKPOINT_NOTICE
} lrnn_checkpoint_event;

typedef struct {
    lrnn_checkpoint_event event;
    const char *path;
    const char *text;              /* of a failure or a notice; else NULL */
    uint32_t run, epoch, position; /* the epochs that have ended, and the queries done of the next */
    bool is_finished;
    bool is_of_member; /* of an ensemble, whose members each have a checkpoint */
} lrnn_checkpoint_news;

/* Whoever starts a phase sets `done` and `total`. */
typedef struct {
    lrnn_progress_callback *callback; /* may be NULL */
    void *user;
    double done, total;
    _Atomic bool is_interrupted; /* set under the lock, but folds read it without */
    pthread_mutex_t lock;

    void (*listener)(void *user, const lrnn_checkpoint_news *news); /* may be NULL */
    void *listener_user;
    bool drops_checkpoint;  /* once the run has finished, so that a short one needs none */
    bool spares_checkpoint; /* an old one is an input, so it is set aside even if it is finished */
} lrnn_monitor;

/* Counts `more` work as done, and fills in the report's `done` and `total`. Fails once the caller has interrupted.
 * The monitor may be NULL. */
static inline bool lrnn_report_progress(lrnn_monitor *monitor, lrnn_error *error, lrnn_progress *report, double more) {
    if (!monitor || !monitor->callback)
        return true;
    pthread_mutex_lock(&monitor->lock);
    report->done = monitor->done += more;
    report->total = monitor->total;
    const bool stops = monitor->is_interrupted || monitor->callback(monitor->user, report);
    monitor->is_interrupted = stops;
    pthread_mutex_unlock(&monitor->lock);
    return !stops || lrnn_fail(error, LRNN_BAD_INPUT, "interrupted");
}

#endif
