/* The steps from a database to a data folder; main.c has their order. Each ends the run on bad input. */
#ifndef IMPORTER_STEPS_H
#define IMPORTER_STEPS_H

#include "table.h"

/* keys.c: which columns name rows, and which refer to them. */
void declare_link(column *link, column *key);
void infer_keys(database *db);
bool is_identifier(const column *c);

/* Whether the column has no gaps and no repeats. Only then does it have rows_by_key. */
bool index_column(column *c);
uint32_t row_of_key(const column *key, const char *cell);

/* links.c: follows the links, and finds the link tables and each table's depth. */
void resolve_links(database *db);
void find_link_tables(database *db);
bool is_symmetric(const table *link_table);
void measure_depths(database *db);
void name_rows(database *db);

/* columns.c: gives every other column its role, and reads its cells accordingly. */
void read_columns(database *db);
void decide_role(database *db, column *c);
void read_column(database *db, column *c);
void name_predicates(database *db);

static inline bool is_feature(const database *db, const column *c) {
    return c != db->target && (c->role == NUMBER || c->role == CATEGORY);
}

/* fit.c: what is learned from the data here, and the guard against leaks. */
void fit_classes(database *db);
void drop_copies_of_target(database *db);
void fit_features(database *db);
void check_categories(const database *db);
void number_classes(column *target);

/* split.c: puts the target's rows into examples, and those into parts. */
void split_rows(database *db);

typedef struct {
    uint32_t stratum, item;
    uint64_t lot;
} split_item;

/* An item's lot depends on its name, so a split does not depend on the order of rows. */
uint64_t draw_lot(const options *o, const char *name);
void deal_parts(part *parts, GArray *items, const options *o);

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
