/* The steps from a database to a data folder; main.c has their order. They report bad input and go on. */
#ifndef IMPORTER_STEPS_H
#define IMPORTER_STEPS_H

#include "base/split.h"
#include "import/table.h"

#include <math.h>

static inline bool is_feature(const column *c) {
    return !c->is_target && (c->role == NUMBER || c->role == CATEGORY);
}

static inline bool is_numeric_feature(const column *c) {
    return !c->is_target && c->role == NUMBER;
}

/* The number in a cell, or the code of its category. NaN for a gap, and for NO_ROW. */
static inline double value_at(const column *c, uint32_t row) {
    return row == NO_ROW ? NAN : c->role == NUMBER ? c->numbers[row] : c->codes[row] == NO_ROW ? NAN : c->codes[row];
}

/* choices.c: what the options say. apply_options includes the other two. */
void apply_options(database *db);
void choose_targets(database *db);
void choose_types(const database *db);

/* keys.c: which columns name rows, and which refer to them. */
void declare_link(column *link, column *key);
void infer_keys(database *db);
bool is_identifier(const column *c);
bool is_frame_index(const column *c);

/* Whether the column has no repeats. Only then does it have rows_by_key. */
bool index_column(column *c);
const char *spelling_in(const column *c, const char *cell);

/* The row with that key, else the one whose key differs only in letter case or leading zeros, else NO_ROW.
 * After NO_ROW, fits_several_keys tells whether there are several such. */
uint32_t row_of_key(column *key, const char *cell);
bool fits_several_keys(const column *key, const char *cell);

/* links.c: finds each table's depth, and follows the links. */
void resolve_links(database *db);
bool is_dangling(const column *link, uint32_t row);
void name_rows(database *db);

/* pairs.c: the link tables. */
void find_link_tables(database *db);
void count_every_pair(database *db);
bool is_symmetric(const table *link_table);

/* columns.c: gives every other column its role, and reads its cells accordingly. */
void empty_missing_cells(const database *db, char **texts);
void read_columns(const database *db);
void read_column(const database *db, column *c);
bool has_features(const table *t);
void name_predicates(database *db);

/* Makes room for the split, once all cells have been read. Only those of --by remain. */
void release_cells(const database *db);

/* The one spelling of all cells that are the same category as this. */
const char *meaning_in(const database *db, const column *c, const char *cell);

/* numbers.c */
typedef struct {
    uint32_t filled, numbers, decorated; /* counts, of the first cells that are no gaps */
    uint32_t first_decorated;            /* a row */
} cell_sample;

cell_sample sample_cells(const column *c);
void read_numbers(const database *db, column *c);

/* targets.c */
void empty_unknown_classes(const database *db, column *target);
void fit_classes(const database *db);
void number_classes(const database *db);
void drop_copies_of_targets(const database *db);

/* fit.c: what is learned from the training rows. */
void fit_features(database *db);
void check_categories(const database *db);

/* For sorting constants: numbers by value, then other texts by spelling. */
int compare_categories(const void *a, const void *b);

/* split.c: puts the target's rows into examples, and those into parts. Ends the run if an error has been reported. */
void split_rows(database *db);

/* An item's lot depends on its name, so a split does not depend on the order of rows. */
uint64_t draw_lot(const options *o, const char *name);

/* Writes the part of each lrnn_split_item at the index that is its group. */
void deal_parts(part *parts, const GArray *items, const options *o);

/* walk.c: the rows that belong with some rows of the target's table. */
typedef struct {
    table *table;
    uint32_t row;
} table_row;

void start_walk(database *db, GArray *rows);
void visit_row(database *db, GArray *rows, table *t, uint32_t row);
void finish_walk(database *db, GArray *rows);
void walk_example(database *db, GArray *rows, uint32_t first_row);
void avoid_copying(database *db);

/* Gives each row a hash of the features that it reaches, whatever their keys and order. The caller frees `forms`. */
void hash_forms(const database *db);

/* recipe.c: stores all choices and fitted figures, and takes them up again for new data. */
void write_recipe(GString *out, const database *db);
void follow_recipe(database *db, const char *folder);
GPtrArray *recipe_table_names(const char *folder);

/* facts.c and starter.c */
void write_data(database *db);
void write_starter(GString *out, database *db);

/* triples.c: false if the input is no knowledge graph. */
bool import_triples(const options *o);

#endif
