/* Prints the API's results: scores as a table for people, or anything as JSON. */
#ifndef LRNN_SCORES_H
#define LRNN_SCORES_H

#include "engine/memory.h"

#include <jansson.h>
#include <stdio.h>

void lrnn_print_score_table(FILE *out, const char *title, const json_t *scores);

/* On one line of standard output. */
void lrnn_print_json(lrnn_error *error, const json_t *value);

#endif
