/* Every input but triples becomes a database: tables of text cells. The later steps fill in what the cells mean. */
#ifndef IMPORTER_TABLE_H
#define IMPORTER_TABLE_H

#include "import/options.h"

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
    const char *name, *folded_name, *word, *predicate;
    GPtrArray *cells; /* NULL where empty */
    role role;
    declared_type type;
    bool is_target;
    bool is_absent;      /* only import.ini has it, so its cells are empty */
    bool keeps_spelling; /* 1.0 and 1 are two keys or categories */

    /* Of numbers. */
    double *numbers; /* NaN where missing */
    double mean, scale;
    char decimal_mark; /* or 0, if no cell shows one */
    gunichar unit;     /* a currency, '%' or 0 */
    bool is_given_as_number;

    /* Of categories. */
    uint32_t *codes;         /* per row: an index in `values`, or NO_ROW */
    GPtrArray *values;       /* the constants of all categories that occur */
    GPtrArray *categories;   /* those that were fitted, in order; for a target, its classes */
    uint32_t *class_of_code; /* of a target: from `values` to `categories` */

    /* Of a link. */
    bool is_foreign_key; /* a database says so, even if the other table is left out */
    column *refers_to;   /* which need not be the key of its table */
    table *parent;
    uint32_t *parent_rows;              /* per row, or NO_ROW */
    uint32_t *first_child, *next_child; /* per row of the parent, and per row */
    const char **stand_ins;             /* per row, or NULL: see pairs.c */

    /* Of a column without repeats: see index_column. */
    GHashTable *rows_by_key, *rows_by_loose_key;
    bool is_indexed;
};

struct table {
    const char *name, *folded_name, *word, *predicate;
    uint32_t row_count;
    bool is_damaged;  /* rows were lost to errors, so links to it may lead nowhere */
    bool is_optional; /* a virtual table: no error if no link reaches it */
    GPtrArray *columns;
    GHashTable *columns_by_name;
    column *key;            /* NULL if its rows are named by their numbers, or by their ends */
    GPtrArray *links;       /* its own, and those that refer to it */
    column *ends[2];        /* of a link table, whose rows are pairs of other rows; else NULL */
    uint32_t *pair_counts;  /* per row, or NULL: see pairs.c */
    uint32_t depth;         /* in links from the target's table */
    const char *vector;     /* the predicate that holds all its numbers, as a vector or as pixels; or NULL */
    uint32_t image_width;   /* 0 if it is no image */
    const char **constants; /* per row, unless it is a link table */
    char decimal_mark;      /* that its columns agree on, or 0 */
    bool has_sought_mark;
    uint32_t *visits;  /* per row: the last walk that reached it */
    uint64_t *forms;   /* per row: see hash_forms */
    bool *is_training; /* per row */
};

typedef struct {
    const options *options;
    GPtrArray *tables;    /* sorted by name */
    GHashTable *left_out; /* the folded names of the tables that the input has and `tables` has not */
    column *target;       /* that the input's format suggests, or NULL */
    GPtrArray *targets;
    table *target_table;
    column *by;
    GKeyFile *recipe;   /* of the earlier import, under --like */
    int recipe_version; /* or 0 */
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

/* The table at the other side of a link that `t` has or is referred to by. */
static inline table *across(const column *link, const table *t) {
    return link->table == t ? link->parent : link->table;
}

const char *place_of(const column *c, uint32_t row);
const char *full_name(const column *c);

/* As `folded`, for a name that may not be UTF-8. */
const char *folded_name(const char *name);

/* Names match whatever their letter case. NULL if there is none. */
table *table_named(const database *db, const char *name);
column *column_named(const table *t, const char *name);

bool is_left_out(const database *db, const char *table_name);

/* The one column that a user means by COLUMN or TABLE.COLUMN; or NULL, after an error that mentions `option`. */
column *find_column(const database *db, const char *name, const char *option);

/* A predicate like `name` that is not yet taken. */
const char *new_predicate(database *db, const char *name);

#endif
