#include "search/clock.h"

#include <stdio.h>

enum { QUIET_SECONDS = 3 };

static double seconds_since(gint64 time) {
    return (double)(g_get_monotonic_time() - time) / G_USEC_PER_SEC;
}

bool has_time(search *s) {
    if (*s->is_interrupted || seconds_since(s->start) >= s->options.seconds)
        s->state = OUT_OF_TIME;
    return s->state == GOING;
}

void lift_step_limit(search *s) {
    s->steps_left = UINT64_MAX;
    s->state = s->state == OUT_OF_TIME ? OUT_OF_TIME : GOING;
}

void show_progress(search *s, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fprintf(stderr, "%6.1f s  %s\n", seconds_since(s->start), text);
    g_free(text);
    s->last_shown = g_get_monotonic_time();
}

bool is_progress_due(const search *s) {
    return seconds_since(s->last_shown) >= QUIET_SECONDS;
}
