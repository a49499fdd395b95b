/* Results in the terms of the tables that the data was imported from: predictions (rows.c), and the cells that are
 * behind them (cells.c). */
#ifndef LRNN_CLI_TABLES_H
#define LRNN_CLI_TABLES_H

#include "cli/job.h"
#include "dataset/recipe.h"

/* ---- Targets ---- */

typedef struct {
    const lrnn_recipe_line *line; /* of its group */
    const char *name, *predicate;
    const char *classes; /* a list, or NULL for a quantity */
    uint32_t class_count;
    bool are_constants; /* an early recipe has no other spelling of its classes */
} lrnn_table_target;

typedef LRNN_ARRAY(lrnn_table_target) lrnn_table_targets;

/* In the order of their queries. They borrow from the recipe. False if there is none. */
bool lrnn_find_targets(lrnn_table_targets *targets, lrnn_heap *heap, const lrnn_recipe *recipe);

/* NULL if the query is of none. */
const lrnn_table_target *lrnn_target_of(const lrnn_table_targets *targets, const char *query);

/* It is kept in `out`, and is empty if memory runs out. */
const char *lrnn_class_label(lrnn_characters *out, lrnn_heap *heap, const lrnn_table_target *target, uint32_t class);

/* ---- predict --csv ---- */

bool lrnn_predict_csv(lrnn_job *job, const lrnn_data_files *files);

/* ---- explain ---- */

/* Explains by cells, or with --columns ranks the columns. False with no error if the job calls for a proof instead, as
 * it does unless the template is a starter. */
bool lrnn_explain_cells(lrnn_job *job, const lrnn_data_files *files);

#endif
