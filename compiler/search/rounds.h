/* Runs rounds until they stop helping, or the budget is spent. */
#ifndef LRNNC_ROUNDS_H
#define LRNNC_ROUNDS_H

#include "search/theory.h"

/* The best theory, or NULL after an error. */
GPtrArray *find_theory(search *s);

/* Such as "3 rules, 1 invented predicate; validation accuracy 0.950". */
const char *describe_theory(search *s, const GPtrArray *theory);

/* Reports why the state is not GOING, if the work at `where` cannot be done without. */
void report_stop(search *s, span where);

#endif
