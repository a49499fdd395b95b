/* What `lrnnc import` leaves beside its data, so that the trainer can speak of tables and keep to their times.
 *
 * import.ini has groups such as [column 1.2], with lines such as name=Age. cutoffs.txt has a line for each row of the
 * target's table: its cut-off, a tab, and its constant. */
#ifndef LRNN_RECIPE_H
#define LRNN_RECIPE_H

#include "base/split.h"
#include "data/reader.h"
#include "dataset/selection.h"

typedef struct {
    const char *group, *key, *value;
} lrnn_recipe_line;

/* Ready when zeroed. */
typedef struct {
    lrnn_characters text;
    LRNN_ARRAY(lrnn_recipe_line) lines;
} lrnn_recipe;

/* Reads the import.ini beside a data file. False with no error if there is none. Free it either way. */
bool lrnn_read_recipe(lrnn_recipe *recipe, lrnn_heap *heap, const char *data_path);
void lrnn_recipe_free(lrnn_recipe *recipe, lrnn_heap *heap);

/* A value in the group of this line, or NULL. */
const char *lrnn_recipe_value(const lrnn_recipe *recipe, const lrnn_recipe_line *line, const char *key);

/* Values of a list, which are those of `labels`, `categories` and `parts`, are parted by this byte. */
#define LRNN_LIST_END "\x1e"

/* The constant of a query that has one argument, as its text spells it. Else its length is 0. */
lrnn_text lrnn_row_of_query(const char *text);

/* Each replaces `out` by the cell that a constant stands for, in which %XX is a byte. The second takes off quotes. */
bool lrnn_unescape_cell(lrnn_characters *out, lrnn_heap *heap, lrnn_text name);
bool lrnn_cell_of_constant(lrnn_characters *out, lrnn_heap *heap, lrnn_text constant);

/* Divides queries into parts that follow each other in time. False with no error if their data has no cut-offs, or
 * only one. */
bool lrnn_split_by_cutoffs(uint32_t *part_of, lrnn_heap *heap, const lrnn_selection *queries, lrnn_split_parts parts);

#endif
