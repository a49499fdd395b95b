/* What one target is learned from: a row for each query, and a sparse column for each candidate.
 *
 * Of the other atoms of a closed target, those that some candidate derives get rows too, and the
 * rest are only counted. */
#ifndef LRNNC_TABLE_H
#define LRNNC_TABLE_H

#include "search/concepts.h"

typedef struct {
    float target; /* 0 or 1; or a value, less table.mean and divided by table.spread */
    uint32_t fold, tuple;
    uint32_t next; /* another row with this tuple, or LRNN_NONE */
} table_row;

typedef struct {
    clause clause;
    theory_size size;
    uint32_t count, trainable; /* entries; those that any fit sees come first */
    uint32_t *rows;
    float *values; /* NULL if all are 1 */
} table_column;

typedef struct {
    search *s;
    const target *target;
    GArray *rows; /* the queries come first */
    uint32_t query_count;
    double rest;                            /* false atoms without a row */
    double mean, spread, held_out_variance; /* of values; the last is in units of the spread */
    double trained_count, trained_sum;      /* of all the atoms that the final weights see, and of their targets */
    GArray *columns;

    /* Private. */
    GArray *first_rows; /* for each tuple, plus 1 */
    lrnn_names digests; /* of the columns */
    GArray *entries;
    struct rivals *rivals;
} table;

table *table_new(search *s, const target *asked);
void table_free(table *t);

/* Adds the candidate unless no training query supports it. Of equal columns, the one with the fewest literals stays. */
void offer_column(table *t, const candidate *c, theory_size size);
/* Adds it in any case. */
void add_column(table *t, const candidate *c);

/* Whether the targets rise with the column. */
bool speaks_for(const table *t, const table_column *c);

/* How far the share of true atoms among these is above that of all, in standard deviations. */
double merit_of_tuples(const table *t, const GArray *tuples);

static inline const table_row *row_at(const table *t, uint32_t row) {
    return &g_array_index(t->rows, table_row, row);
}

static inline const table_column *column_at(const table *t, uint32_t column) {
    return &g_array_index(t->columns, table_column, column);
}

static inline float value_at(const table_column *c, uint32_t entry) {
    return c->values ? c->values[entry] : 1;
}

static inline bool is_trained(const table_row *row, uint32_t held_out) {
    return row->fold != held_out && row->fold != UNTRAINED;
}

typedef struct {
    uint32_t count, true_count;
} rule_support;

/* The training queries for which the column's body holds; with no column, all of them. */
rule_support support_of(const table *t, const table_column *c, uint32_t held_out);

#endif
