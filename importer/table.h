/* Every input but triples becomes a database: tables of text cells. The later steps fill in what the cells mean. */
#ifndef IMPORTER_TABLE_H
#define IMPORTER_TABLE_H

#include "options.h"

typedef struct table table;
typedef struct column column;

typedef struct {
    const char *name;
    GArray *lines;  /* of each row; NULL if it is no text file */
    char separator; /* or 0 */
} origin;

typedef enum { UNDECIDED, IGNORED, KEY, LINK, NUMBER, CATEGORY } role;

/* What a database says that a column holds. The cells of a BLOB column are spelt so that they can be keys. */
typedef enum { UNDECLARED, DECLARED_TEXT, DECLARED_NUMBER, DECLARED_BLOB } declared_type;

struct column {
    table *table;
    const origin *origin;
    const char *name, *folded_name, *predicate;
    GPtrArray *cells; /* NULL where empty */
    role role;
    declared_type type;

    /* The column that a link names, which need not be its table's key. If a database declares the link, each cell is
     * spelt as the cell that it matches there, whatever the collation. */
    column *refers_to;

    double *numbers; /* NaN where missing */
    double mean, scale;

    uint32_t *codes;         /* per row: an index in `values`, or NO_ROW */
    GPtrArray *values;       /* the constants of all categories that occur */
    GPtrArray *categories;   /* those that were fitted, in order; for the target, its classes */
    uint32_t *class_of_code; /* of the target: from `values` to `categories` */

    table *parent;                      /* that a link refers to */
    uint32_t *parent_rows;              /* per row, or NO_ROW */
    uint32_t *first_child, *next_child; /* per row of the parent, and per row */

    GHashTable *rows_by_key; /* of a column without gaps or repeats; see index_column */
    bool is_indexed;
};

struct table {
    const char *name, *predicate;
    uint32_t row_count;
    bool is_damaged;  /* rows were lost to errors, so links to it may lead nowhere */
    bool is_optional; /* a virtual table: no error if no link reaches it */
    GPtrArray *columns;
    GHashTable *columns_by_name;
    column *key;            /* NULL if its rows are named by their numbers, or by their ends */
    column *ends[2];        /* of a link table, whose rows are pairs of other rows; else NULL */
    uint32_t depth;         /* in links from the target's table */
    const char *vector;     /* the predicate that holds all its numbers, as a vector or as pixels; or NULL */
    uint32_t image_width;   /* 0 if it is no image */
    const char **constants; /* per row, unless it is a link table */
    char decimal_mark;      /* that its columns agree on, once that is known */
    uint32_t *visits;       /* per row: the last walk that reached it */
    bool *is_training;      /* per row */
};

typedef struct {
    const options *options;
    GPtrArray *tables;    /* sorted by name */
    GPtrArray *links;     /* the columns with that role */
    GHashTable *left_out; /* the folded names of the tables that the input has and `tables` has not */
    column *target, *by;
    GKeyFile *recipe; /* of the earlier import, under --like */
    bool keeps_one, keeps_case;
    GHashTable *predicates; /* the names that are taken */
    uint32_t walk_count;

    /* Per row of the target's table. Rows of one example form a list. */
    part *parts;
    uint32_t *first_of_example, *next_of_example;
} database;

table *new_table(const char *name);
column *add_column(table *t, const char *name, const origin *from);

static inline const char *cell_at(const column *c, uint32_t row) {
    return c->cells->pdata[row];
}

/* The column at a position from 0. */
static inline column *column_at(const table *t, uint32_t position) {
    return t->columns->pdata[position];
}

const char *place_of(const column *c, uint32_t row);
const char *full_name(const column *c);

/* Names match whatever their letter case. NULL if there is none. */
table *table_named(const database *db, const char *name);
column *column_named(const table *t, const char *name);

bool is_left_out(const database *db, const char *table_name);

/* The one column that a user means by COLUMN or TABLE.COLUMN, or an error that mentions `option`. */
column *find_column(const database *db, const char *name, const char *option);

/* A predicate like `name` that is not yet taken. */
const char *new_predicate(database *db, const char *name);

#endif
