/* The template with the weights' present values written in, so that it compiles to the same predictions. */
#ifndef LRNN_LISTING_H
#define LRNN_LISTING_H

#include "learn/parameters.h"

#include <stdio.h>

/* False if memory runs out. */
bool lrnn_print_listing(FILE *out, lrnn_heap *heap, const lrnn_parameters *parameters);

/* For printing some of its pieces, in any order. */
typedef struct {
    FILE *out;
    lrnn_heap *heap;
    const lrnn_parameters *parameters;
    lrnn_words known;
    LRNN_ARRAY(char) text; /* of one atom's arguments */
} lrnn_listing;

/* False if memory runs out. End it either way. */
bool lrnn_listing_start(lrnn_listing *list, FILE *out, lrnn_heap *heap, const lrnn_parameters *parameters);
bool lrnn_print_piece(lrnn_listing *list, uint32_t index);
void lrnn_listing_end(lrnn_listing *list);

void lrnn_print_shape_declaration(FILE *out, const lrnn_predicate *predicate);

/* A row for each element of each weight. */
bool lrnn_print_weights_csv(FILE *out, lrnn_heap *heap, const lrnn_parameters *parameters);

#endif
