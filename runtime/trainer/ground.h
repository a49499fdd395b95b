/* The `ground` command: shows what a template unfolds into, in the template's own terms. */
#ifndef LRNN_GROUND_H
#define LRNN_GROUND_H

#include "data/dataset.h"

#include <stdio.h>

typedef enum {
    LRNN_GROUND_TEXT,   /* each example's network, then the counts */
    LRNN_GROUND_COUNTS, /* of atoms per predicate and groundings per rule */
    LRNN_GROUND_JSON,   /* the counts, as one object */
    LRNN_GROUND_DOT,    /* a graph for each example */
} lrnn_ground_format;

/* Returns what lrnn_dataset_visit does: a dataset to warn of and to free, or NULL on failure. */
lrnn_dataset *lrnn_print_ground(FILE *out, lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files,
                                const lrnn_load_options *options, lrnn_ground_format format);

#endif
