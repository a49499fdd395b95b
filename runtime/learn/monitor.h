/* Passes the progress of long work to the caller, who may interrupt it. Threads may share one. */
#ifndef LRNN_MONITOR_H
#define LRNN_MONITOR_H

#include "engine/memory.h"
#include "lrnn.h"

#include <pthread.h>

/* Whoever starts a phase sets `done` and `total`. */
typedef struct {
    lrnn_progress_callback *callback; /* may be NULL */
    void *user;
    double done, total;
    bool is_interrupted;
    pthread_mutex_t lock;
} lrnn_monitor;

/* Counts `more` work as done, and fills in the report's `done` and `total`. Fails once the caller has interrupted.
 * The monitor may be NULL. */
static inline bool lrnn_report_progress(lrnn_monitor *monitor, lrnn_error *error, lrnn_progress *report, double more) {
    if (!monitor || !monitor->callback)
        return true;
    pthread_mutex_lock(&monitor->lock);
    report->done = monitor->done += more;
    report->total = monitor->total;
    const bool stops = monitor->is_interrupted = monitor->is_interrupted || monitor->callback(monitor->user, report);
    pthread_mutex_unlock(&monitor->lock);
    return !stops || lrnn_fail(error, LRNN_BAD_INPUT, "interrupted");
}

#endif
