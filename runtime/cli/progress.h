/* Shows how long work goes, on standard error: one line that is redrawn on a terminal, or else a few plain ones about
 * training. It also keeps the log of epochs. */
#ifndef LRNN_PROGRESS_H
#define LRNN_PROGRESS_H

#include "base/threads.h"
#include "lrnn.h"

#include <stdbool.h>
#include <stdio.h>

typedef struct {
    FILE *log;      /* or NULL */
    bool keeps_log; /* opening it leaves its records, until lrnn_display_cut_log */
    bool resumes;   /* set it before the first report of a run that does */
    uint32_t epoch_count;
    double best_epoch_s, all_epochs_s;

    /* Private. */
    bool is_terminal, has_folds, logs_csv, has_phase;
    int drawn_width;
    double start, shown_at, epoch_start, first_done, last_done, logged_s;
} lrnn_display;

lrnn_display lrnn_display_start(bool has_folds);

/* CSV if the name ends in .csv, else JSON lines. False, with errno set, on failure. The caller closes `log`.
 * If the file is open already as the descriptor `stream`, which is otherwise -1, records join what is written there. */
bool lrnn_display_open_log(lrnn_display *display, const char *path, int stream);

/* Keeps just the records up to this epoch, from which a run goes on. */
void lrnn_display_cut_log(lrnn_display *display, const char *path, uint32_t run, uint32_t epoch);

void lrnn_display_report(lrnn_display *display, const lrnn_progress *progress);

/* Both move off the line that it drew. The second also ends a phase. */
void lrnn_display_leave_line(lrnn_display *display);
void lrnn_display_break(lrnn_display *display);

extern const struct lrnn_file_kind lrnn_log_kind;

#endif
