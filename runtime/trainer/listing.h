/* The template with the weights' present values written in, so that it compiles to the same predictions. */
#ifndef LRNN_LISTING_H
#define LRNN_LISTING_H

#include "learn/parameters.h"

#include <stdio.h>

/* False if memory runs out. */
bool lrnn_print_listing(FILE *out, lrnn_heap *heap, const lrnn_parameters *parameters);

/* A row for each element of each weight. */
bool lrnn_print_weights_csv(FILE *out, lrnn_heap *heap, const lrnn_parameters *parameters);

#endif
