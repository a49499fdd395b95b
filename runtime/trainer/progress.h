/* Shows how training goes, on standard error: one line that is redrawn on a terminal, or a few plain ones in a log. */
#ifndef LRNN_PROGRESS_H
#define LRNN_PROGRESS_H

#include "learn/fit.h"

typedef struct {
    uint32_t epochs, folds; /* no folds for a single run */
    uint64_t done, total;   /* queries trained on, over all epochs and folds */
    bool is_terminal;
    int drawn_width;
    double start, shown_at, epoch_start, best_epoch_s, all_epochs_s;
} lrnn_display;

/* Seconds since some fixed moment. */
double lrnn_now(void);

lrnn_display lrnn_display_start(uint32_t epochs, uint32_t folds, uint64_t queries_per_epoch);

/* The `report` of lrnn_fit_options, whose `user` is the display. Threads may share it. */
void lrnn_display_report(void *display, const lrnn_progress *progress);

/* Moves off the line that it drew. */
void lrnn_display_end(const lrnn_display *display);

#endif
