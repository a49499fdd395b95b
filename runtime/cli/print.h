/* What the trainer prints for people: tables of scores, ground networks and templates with their weights. */
#ifndef LRNN_PRINT_H
#define LRNN_PRINT_H

#include "api/instance.h"
#include "prune/prune.h"

#include <stdio.h>

/* ---- Scores ---- */

/* On standard output. */
void lrnn_print_evaluation(const char *title, const lrnn_evaluation *evaluation);

/* A line of standard output, with the paths of these files. */
void lrnn_print_files(const char *start, const char *separator, const lrnn_data_files *files, uint32_t count);

/* ---- Ground networks ---- */

typedef enum {
    LRNN_GROUND_TEXT,   /* each example's network, then the counts */
    LRNN_GROUND_COUNTS, /* of atoms per predicate and groundings per rule */
    LRNN_GROUND_JSON,   /* the counts, as one object */
    LRNN_GROUND_DOT,    /* a graph for each example */
} lrnn_ground_format;

/* ---- Listing ---- */

/* The template with the weights' present values written in, so that it compiles to the same predictions. */

/* False if memory runs out. */
bool lrnn_print_listing(FILE *out, lrnn_heap *heap, const lrnn_parameters *parameters);

/* A spreadsheet takes a cell that starts with one of "=+-@" for a formula, so an apostrophe comes first. */
void lrnn_print_csv_field(FILE *out, const char *text);

/* A row for each element of each weight. */
bool lrnn_print_weights_csv(FILE *out, lrnn_heap *heap, const lrnn_parameters *parameters);

/* ---- Prune listing ---- */

/* The statements that a pruning has kept, with their weights, and over each rule a comment on what it does. */

/* False if memory runs out. */
bool lrnn_print_pruned(FILE *out, lrnn_pruning *pruning);

#endif
