/* Predicts the examples of a file one by one, and keeps none of them. */
#ifndef LRNN_STREAMING_H
#define LRNN_STREAMING_H

#include "predictor/workspace.h"

#include <stdio.h>

/* Prints the rows in the order of the queries, each as soon as those before it are known, and flushes `out` before it
 * waits for input. False, with the workspace's error set, on failure. */
bool lrnn_stream_predictions(FILE *out, lrnn_workspace *ws, const lrnn_data_files *files, bool is_json);

#endif
