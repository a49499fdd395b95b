/* Prints metrics, as a table for people or as JSON. */
#ifndef LRNN_SCORES_H
#define LRNN_SCORES_H

#include "learn/score.h"

#include <stdio.h>

/* `deviation` has one number for each metric, or is NULL. */
void lrnn_print_score_table(FILE *out, const char *title, const lrnn_scores *scores, const double *deviation,
                            lrnn_objective objective);

/* One object, without a line end. */
void lrnn_print_score_json(FILE *out, const lrnn_scores *scores, lrnn_task task);

#endif
