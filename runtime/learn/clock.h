/* The clock that paces threads, reports and checkpoints. No result depends on it. */
#ifndef LRNN_CLOCK_H
#define LRNN_CLOCK_H

#include <time.h>

/* Seconds since some fixed moment. */
static inline double lrnn_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif
