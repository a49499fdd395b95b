/* Finds the rule where a NaN first arises, by reading and tracing the data again. */
#ifndef LRNN_NAN_H
#define LRNN_NAN_H

#include "data/dataset.h"
#include "learn/parameters.h"

/* Looks beneath the queries of example number `example`, or of every one if that is 0. If it finds a NaN, it replaces
 * the heap's error with LRNN_NAN and a message that names the rule, and returns true. Otherwise the error stays. */
bool lrnn_locate_nan(lrnn_heap *heap, lrnn_parameters *parameters, const lrnn_data_files *files, uint32_t example);

#endif
