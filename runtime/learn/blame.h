/* Finds the rule in which a NaN arose. Networks do not remember their rules, so the example is ground again. */
#ifndef LRNN_BLAME_H
#define LRNN_BLAME_H

#include "learn/parameters.h"
#include "learn/selection.h"

/* If the error is a NaN that these weights give again beneath these queries, adds a line to its message that names the
 * atom and the rule where it starts. Otherwise it does nothing. */
void lrnn_blame_nan(lrnn_error *error, lrnn_parameters *parameters, const lrnn_selection *queries);

#endif
