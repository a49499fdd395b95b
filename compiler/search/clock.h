/* The search's budget of time, and its reports of progress. */
#ifndef LRNNC_CLOCK_H
#define LRNNC_CLOCK_H

#include "search/search.h"

/* Notes in the state that time is up, or that the user has interrupted. Returns whether the search goes on. */
bool has_time(search *s);

/* Ends a limit on the steps of joins. Running out of steps or of room under it was no failure. */
void lift_step_limit(search *s);

/* A line on standard error. */
void show_progress(search *s, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Whether nothing has been shown for some seconds. */
bool is_progress_due(const search *s);

#endif
