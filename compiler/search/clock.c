/* The search's time, progress and threads. All limits on work count steps, so only the deadline can make two runs
 * differ. */
#include "search/search.h"

#include "base/threads.h"

#include <stdio.h>

#define GRACE_SECONDS 1.0
#define QUIET_SECONDS 3.0

bool is_late(const search *s) {
    return (*s->is_interrupted && !s->is_in_grace) || lrnn_now() >= s->deadline;
}

bool has_time(search *s) {
    if (is_late(s)) {
        s->state = OUT_OF_TIME;
        s->was_cut_short = true;
    }
    return s->state == RUNNING;
}

void begin_phase(search *s, double share) {
    const double now = lrnn_now();
    s->deadline = now + share * (s->start + s->options.seconds - now);
    s->is_in_grace = false;
    s->state = RUNNING;
    s->steps_left = UINT64_MAX;
}

void begin_last_phase(search *s) {
    begin_phase(s, 1);
    s->is_in_grace = *s->is_interrupted;
    s->deadline = fmax(s->is_in_grace ? 0 : s->deadline, lrnn_now() + GRACE_SECONDS);
}

void lift_step_limit(search *s) {
    s->steps_left = UINT64_MAX;
    s->state = s->state == OUT_OF_TIME ? OUT_OF_TIME : RUNNING;
}

void show_progress(search *s, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    s->last_shown = lrnn_now();
    fprintf(stderr, "%6.1f s  %s\n", s->last_shown - s->start, text);
    g_free(text);
}

bool is_progress_due(const search *s) {
    return lrnn_now() - s->last_shown >= QUIET_SECONDS;
}

const char *count_of(context *ctx, uint64_t count, const char *noun) {
    return context_format(ctx, "%" G_GUINT64_FORMAT " %s%s", count, noun, count == 1 ? "" : "s");
}

typedef struct {
    index_work *work;
    void *user;
} index_loop;

static const lrnn_error *take_index(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    (void)thread;
    for (const index_loop *loop = user; first < end; first++)
        loop->work(loop->user, first);
    return NULL;
}

void for_each_index(uint32_t threads, uint32_t count, index_work *work, void *user) {
    index_loop loop = {work, user};
    lrnn_error never = {0};
    if (threads > 1 && count > 1)
        lrnn_parallel_for(&never, count, 1, threads, take_index, &loop);
    else
        take_index(&loop, 0, 0, count);
}
