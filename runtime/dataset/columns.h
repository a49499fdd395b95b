/* Loads facts and queries that come as whole columns. The rows of each table are put in order of example, and threads
 * then ground an example each, straight from the caller's arrays. */
#ifndef LRNN_COLUMNS_H
#define LRNN_COLUMNS_H

#include "dataset/dataset.h"
#include "dataset/monitor.h"

typedef struct {
    lrnn_table table;
    uint32_t predicate;   /* LRNN_NONE if the template does not mention it */
    uint32_t first_query; /* its place among all queries */
    lrnn_words order;     /* its rows by example; empty if they came so */
} lrnn_column_table;

typedef LRNN_ARRAY(lrnn_column_table) lrnn_column_tables;

/* Start with (lrnn_columns){.heap = ..., .model = ...}. It must not move once loaded. */
typedef struct lrnn_columns {
    lrnn_heap *heap;
    const lrnn_model *model;
    lrnn_column_tables facts, queries;
    uint32_t query_count;
} lrnn_columns;

void lrnn_columns_free(lrnn_columns *columns);

/* Checks the table's shape against the template. It borrows all that the table points to. */
bool lrnn_add_table(lrnn_columns *columns, const lrnn_table *table, bool holds_queries);

/* Grounds the examples that have queries. The dataset borrows the columns. NULL on failure. */
lrnn_dataset *lrnn_load_columns(const lrnn_columns *columns, const lrnn_load_options *options, lrnn_monitor *monitor);

/* The rows of one example: lrnn_row_at of each place from `first` to `end`. */
typedef struct {
    uint32_t first, end;
} lrnn_row_range;

lrnn_row_range lrnn_rows_of(const lrnn_column_table *table, uint32_t example, bool holds_queries);

static inline uint32_t lrnn_row_at(const lrnn_column_table *table, uint32_t place) {
    return table->order.count ? table->order.items[place] : place;
}

/* NULL if the table has no values. */
static inline const double *lrnn_values_of_row(const lrnn_table *table, uint32_t row) {
    return table->values ? table->values + (size_t)row * table->value_size : NULL;
}

enum { LRNN_NUMERAL_BYTES = 20 };

/* The constant in a cell, which is spelt in `room` if it is an integer. Its text is NULL if the column has no such
 * name, and its length may be past the limit. */
lrnn_text lrnn_name_of_cell(char room[LRNN_NUMERAL_BYTES], const lrnn_column *column, uint32_t row);

/* Turns rows into a grounder's constants. Start with (lrnn_row_reader){.heap = ..., .grounder = ...}. */
enum { LRNN_REMEMBERED_CONSTANTS = 512 };

typedef struct {
    lrnn_heap *heap;
    lrnn_grounder *grounder;
    lrnn_hasher *hasher; /* NULL, or to be given the facts that the grounder does not keep */
    lrnn_bulk *bulk;     /* or NULL */
    uint32_t stamp;      /* of the example */
    struct {
        int64_t number;
        const char *const *names;
        uint32_t stamp, constant;
    } remembered[LRNN_REMEMBERED_CONSTANTS];
} lrnn_row_reader;

bool lrnn_read_row(uint32_t *constants, lrnn_row_reader *reader, const lrnn_table *table, uint32_t row);

/* Begins an example, which is numbered as in the tables, and states its facts. */
bool lrnn_state_rows(lrnn_row_reader *reader, const lrnn_columns *columns, uint32_t example);

#endif
