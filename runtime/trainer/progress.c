#include "trainer/progress.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define TERMINAL_INTERVAL_S 0.1
#define LOG_INTERVAL_S 5.0
#define LEAST_LOG_LINES 10
#define TERMINAL_COLUMNS 79 /* a line that wraps cannot be redrawn */

double lrnn_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

lrnn_display lrnn_display_start(uint32_t epochs, uint32_t folds, uint64_t queries_per_epoch) {
    const double now = lrnn_now();
    const char *terminal = getenv("TERM");
    return (lrnn_display){.epochs = epochs,
                          .folds = folds,
                          .total = epochs * queries_per_epoch,
                          .is_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0),
                          .start = now,
                          .shown_at = now,
                          .epoch_start = now};
}

static void describe(char *text, size_t size, const lrnn_display *display, const lrnn_progress *progress) {
    if (display->folds)
        snprintf(text, size, "%u folds  %d%%", display->folds, (int)(100.0 * display->done / display->total));
    else if (isnan(progress->validation_loss))
        snprintf(text, size, "epoch %u/%u  loss %.4g", progress->epoch, display->epochs, progress->loss);
    else
        snprintf(text, size, "epoch %u/%u  loss %.4g  validation %.4g", progress->epoch, display->epochs,
                 progress->loss, progress->validation_loss);
}

static void draw(lrnn_display *display, const char *state, double now) {
    static const char filled[] = "############";
    const int bar = sizeof filled - 1;
    const double share = (double)display->done / (double)display->total;
    const long left = lround((now - display->start) * (1 - share) / share);
    char line[2 * TERMINAL_COLUMNS];
    snprintf(line, sizeof line, "[%-*.*s] %ld:%02ld left  %s", bar, (int)(share * bar), filled, left / 60, left % 60,
             state);
    fprintf(stderr, "\r%-*.*s", display->drawn_width, TERMINAL_COLUMNS, line);
    display->drawn_width = (int)strnlen(line, TERMINAL_COLUMNS);
}

/* A log gets a line at each tenth of the work, and more if those are far apart. */
static bool is_due(const lrnn_display *display, const lrnn_progress *progress, double now) {
    if (display->done == display->total)
        return true;
    if (display->is_terminal)
        return now - display->shown_at >= TERMINAL_INTERVAL_S;
    const uint64_t tenth = display->total / LEAST_LOG_LINES + (display->total < LEAST_LOG_LINES);
    return display->done / tenth != (display->done - progress->queries) / tenth ||
           now - display->shown_at >= LOG_INTERVAL_S;
}

static void time_epoch(lrnn_display *display, const lrnn_progress *progress, double now) {
    const double taken = now - display->epoch_start;
    display->best_epoch_s = progress->epoch == 1 ? taken : fmin(display->best_epoch_s, taken);
    display->all_epochs_s += taken;
    display->epoch_start = now;
}

static void show(lrnn_display *display, const lrnn_progress *progress, double now) {
    char state[TERMINAL_COLUMNS + 1];
    describe(state, sizeof state, display, progress);
    if (display->is_terminal)
        draw(display, state, now);
    else
        fprintf(stderr, "%s\n", state);
    display->shown_at = now;
}

void lrnn_display_report(void *display, const lrnn_progress *progress) {
    lrnn_display *self = display;
    flockfile(stderr);
    const double now = lrnn_now();
    self->done += progress->queries;
    if (progress->ends_epoch)
        time_epoch(self, progress, now);
    if (is_due(self, progress, now))
        show(self, progress, now);
    funlockfile(stderr);
}

void lrnn_display_end(const lrnn_display *display) {
    if (display->drawn_width)
        fputc('\n', stderr);
}
