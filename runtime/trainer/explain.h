/* The command `explain`, and `predict --show`. Each returns what lrnn_dataset_visit does: a dataset to warn of and to
 * free, or NULL on failure. */
#ifndef LRNN_TRAINER_EXPLAIN_H
#define LRNN_TRAINER_EXPLAIN_H

#include "data/dataset.h"
#include "explain/explain.h"

#include <stdio.h>

typedef enum { LRNN_EXPLAIN_TEXT, LRNN_EXPLAIN_JSON, LRNN_EXPLAIN_DOT } lrnn_explain_format;

typedef struct {
    const char *query; /* NULL for the example's own queries */
    uint32_t example;  /* from 1; 0 for the one that suits the query best */
    lrnn_explain_limits limits;
    lrnn_explain_format format;
} lrnn_explain_options;

lrnn_dataset *lrnn_print_explanations(FILE *out, lrnn_heap *heap, lrnn_parameters *parameters,
                                      const lrnn_data_files *files, const lrnn_explain_options *options);

/* Prints every true atom that `wanted` stands for, in each example, as `predict` prints queries. */
lrnn_dataset *lrnn_print_atoms(FILE *out, lrnn_heap *heap, lrnn_parameters *parameters, const lrnn_data_files *files,
                               const char *wanted, bool is_json);

/* ---- Between their files. ---- */

void lrnn_print_report(FILE *out, const lrnn_report *report, uint32_t example, uint32_t real_size,
                       lrnn_explain_format format);

static inline lrnn_load_options lrnn_options_to_inspect(lrnn_parameters *parameters) {
    return (lrnn_load_options){.grounder = lrnn_grounding_for(parameters, true), .needs_no_queries = true};
}

#endif
