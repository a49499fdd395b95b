/* The rows that `predict` prints. */
#ifndef LRNN_ROWS_H
#define LRNN_ROWS_H

#include "data/dataset.h"

#include <stdio.h>

/* One line of TSV or JSON. `example` counts from 1, and `values` has the query's size. */
void lrnn_put_prediction(FILE *out, bool is_json, uint32_t example, const lrnn_query *query, const double *values,
                         uint32_t real_size);

#endif
