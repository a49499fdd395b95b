/* Runs work on several threads, as a guest in another program.
 *
 *     static void add_up(void *user, uint32_t thread) { ... the share of `thread` ... }
 *     lrnn_run_threads(count, add_up, &job);
 *
 * Where a thread cannot be started, or is late, the caller does its share. After a fork, the child starts threads of
 * its own. OpenMP gives neither: it ends the process in the first case, and hangs in the second. */
#ifndef LRNN_THREADS_H
#define LRNN_THREADS_H

#include "base/memory.h"

#include <time.h>

/* Seconds since some fixed moment. It paces threads, reports and checkpoints; no result depends on it. */
static inline double lrnn_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

enum { LRNN_MOST_THREADS = 1024 };

typedef void lrnn_thread_work(void *user, uint32_t thread);

/* Calls `work` once for each thread number below `count`, and returns when all have ended. Number 0 runs on the caller.
 * They may run one after another, so none may wait for another to start. */
void lrnn_run_threads(uint32_t count, lrnn_thread_work *work, void *user);

/* The processors that this process may use, by its affinity and its container's quota. $OMP_NUM_THREADS overrules
 * that, as schedulers and joblib set it for any threaded library. */
uint32_t lrnn_default_threads(void);

/* How many threads a call may use, itself included, if at most so many are to work in all. So the work inside an
 * example gets all of them if that example is alone, and one if the others are busy with examples or folds. */
uint32_t lrnn_spare_threads(uint32_t most);

/* Does the items from `first` to `end`. Returns NULL, or the thread's own error, which must last until the loop ends.
 */
typedef const lrnn_error *lrnn_item_work(void *user, uint32_t thread, uint32_t first, uint32_t end);

/* A parallel loop over `count` items, which up to `threads` threads take `turn` at a time. A failure ends it, and the
 * earliest item's goes to `error`, whichever thread met it. */
bool lrnn_parallel_for(lrnn_error *error, uint32_t count, uint32_t turn, uint32_t threads, lrnn_item_work *work,
                       void *user);

/* Where the share of `thread` starts, if `count` items are divided evenly. It ends where that of the next starts. */
static inline uint64_t lrnn_share_start(uint64_t count, uint32_t thread, uint32_t threads) {
    return count * thread / threads;
}

#endif
