/* The importer. Every input but triples becomes a database: tables of text cells. Step by step, the importer then fills
 * in what the cells mean, and writes them as facts. A step reports bad input and goes on: see stop_on_errors. */
#ifndef IMPORTER_IMPORT_H
#define IMPORTER_IMPORT_H

#include "base/output_file.h"
#include "base/split.h"
#include "import/support.h"

#include <math.h>

enum { LEAST_RECURRENCE = 5 }; /* how often the values of a key must occur, on average, to get weights */
enum { WORD_BUCKETS = 4096 };

typedef enum { TRAIN, VALIDATION, TEST, UNLABELLED, PART_COUNT } part;

/* The command line. A list is ended by NULL. Any pointer is NULL if its option is absent. */
typedef struct {
    char **inputs;
    const char *output, *like, *by, *parts, *encoding, *split_at, *horizon;
    char **targets, **positives, **keys, **links, **ignored, **categories, **numbers, **texts, **missing, **times;
    bool keeps_one, keeps_case, keeps_scale, states_scaled, has_no_time, has_header, lacks_header, spans_lines,
        are_triples, prints;
    char decimal_mark; /* or 0 */
    char date_order;   /* the first letter of dmy, mdy or ymd; or 0 */
    uint32_t latest;   /* rows for each link, or 0 */
    bool splits;
    double shares[UNLABELLED]; /* add up to 1 */
    uint32_t image_height, image_width;
    gint64 seed;
} options;

/* ---- The database (database.c) ---- */

typedef struct table table;
typedef struct column column;
typedef struct route route;

/* Where a column was read, for messages. */
typedef struct {
    const char *name;
    GArray *lines;  /* of each row; NULL if it is no text file */
    char separator; /* or 0 */
} origin;

typedef enum { UNDECIDED, IGNORED, KEY, LINK, NUMBER, CATEGORY, DATETIME, WORDS, TIME } role;

/* What a database says that a column holds. The cells of a BLOB column are spelt so that they can be keys. A date or a
 * timestamp is spelt as in ISO 8601: 2023-07-01, 2023-07-01 10:00:00.25 or 2023-07-01T10:00:00+02:00. */
typedef enum { UNDECLARED, DECLARED_TEXT, DECLARED_NUMBER, DECLARED_BLOB, DECLARED_TIME } declared_type;

struct column { // NOLINT(clang-analyzer-optin.performance.Padding): the fields go by subject, and columns are few
    table *table;
    const origin *origin;
    const char *name, *folded_name, *word, *predicate;
    GPtrArray *cells; /* NULL where empty */
    role role;
    declared_type type;
    GPtrArray *parts; /* of a key or link of several columns: see joined_column; else NULL */
    bool is_part;     /* of such a column */
    bool is_target;
    const char *past_predicate; /* of a target, with a horizon: the input that it becomes once it is known */
    bool is_absent;             /* only import.ini has it, so its cells are empty */
    bool keeps_spelling;        /* 1.0 and 1 are two keys or categories */

    /* Of numbers. */
    double *numbers; /* NaN where missing. Of dates, the days since 1970; of texts, their hashes */
    double mean, scale;
    char decimal_mark; /* or 0, if no cell shows one */
    gunichar unit;     /* a currency, '%' or 0 */
    bool is_given_as_number;
    bool is_scaled; /* its facts are in standard deviations from the mean, and not in its own unit */

    /* Of dates, whose cells are respelt as in ISO 8601. A key or a link may hold them too. */
    bool is_date;
    char date_order; /* see options */

    /* Of categories. */
    uint32_t *codes;         /* per row: an index in `values`, or NO_ROW */
    GPtrArray *values;       /* the constants of all categories that occur */
    GArray *first_rows;      /* of uint32_t: where each of those first occurs */
    GPtrArray *categories;   /* those that were fitted, in order; for a target, its classes */
    uint32_t *class_of_code; /* of a target: from `values` to `categories` */
    GPtrArray *labels;       /* of a target: its classes as the table spells them */
    bool is_embedded;        /* it has too many to list, so each gets its weights when training meets it */

    /* Of a link. */
    bool is_foreign_key; /* a database says so, even if the other table is left out */
    column *refers_to;   /* which need not be the key of its table */
    table *parent;
    uint32_t *parent_rows;              /* per row, or NO_ROW */
    uint32_t *first_child, *next_child; /* per row of the parent, and per row */
    const char **stand_ins;             /* per row, or NULL: see links.c */
    bool has_siblings;                  /* without times: a target's row reads the rows that share its parent */

    /* Of a column without repeats: see index_column. */
    GHashTable *rows_by_key, *rows_by_loose_key;
    bool is_indexed;
};

struct table {
    const char *name, *folded_name, *word, *predicate;
    uint32_t row_count;
    bool is_damaged;  /* rows were lost to errors, so links to it may lead nowhere */
    bool is_optional; /* a virtual table: no error if no link reaches it */
    bool is_implied;  /* no input has it: its rows are the values that links to it have */
    GPtrArray *columns;
    GHashTable *columns_by_name;
    column *key;            /* NULL if its rows are named by their numbers, or by their ends */
    GPtrArray *links;       /* its own, and those that refer to it */
    column *ends[2];        /* of a link table, whose rows are pairs of other rows; else NULL */
    uint32_t *pair_counts;  /* per row, or NULL: see links.c */
    uint32_t depth;         /* in links from the target's table */
    const char *vector;     /* the predicate that holds all its numbers, as a vector or as pixels; or NULL */
    uint32_t image_width;   /* 0 if it is no image */
    const char **constants; /* per row, unless it is a link table */
    char decimal_mark;      /* that its columns agree on, or 0 */
    bool has_sought_mark;
    uint32_t *visits;  /* per row: the last walk that reached it */
    uint64_t *hashes;  /* per row: see hash_rows */
    bool *is_training; /* per row */

    /* Time: see times.c. */
    column *time; /* or NULL */
    const char *time_predicate;
    double *times; /* per row, its own or inherited; NULL if no row of it is ever hidden */

    /* In the starter template. */
    const char *state; /* the predicate of its latest state, or NULL */
    const char *cells; /* that of the vector of its cells alone, or NULL */
    int state_count;
    int last_pass; /* that changed its state */
};

/* A way along links from a target's row to other rows: see routes.c. */
struct route {
    const route *before; /* NULL for the target's row itself */
    const column *link;  /* of its last step; NULL also if that leads to all rows of the target's table */
    table *table;
    GPtrArray *next;
    bool is_down;     /* the last step leads to the rows that refer to a row */
    bool has_targets; /* it leads to rows of the target's table whose targets have become known */
    uint32_t length, downs;
    const double *times; /* per row, as far as this step must check them; or NULL */
};

/* An atom of the starter that stands for something in the tables, so that explanations can name it. */
typedef struct {
    const char *predicate;
    const table *table;
    const char *column;
    uint32_t row_arguments; /* how many of its first arguments name a row of that table */
    const char *value;      /* where the value is: "argument", "input" (of its rule), "own" or "empty"; or NULL */
    const column *scaled;   /* whose scale its value has, or NULL */
} model_input;

typedef struct {
    const options *options;
    GPtrArray *tables;    /* sorted by name */
    GHashTable *left_out; /* the folded names of the tables that the input has and `tables` has not */
    GHashTable *wanted;   /* the folded names of the tables of an earlier import of several; else NULL */
    bool lacks_table;     /* one could not be read, so what further steps would report cannot be trusted */
    column *target;       /* that the input's format suggests, or NULL */
    GPtrArray *targets;
    table *target_table;
    column *by;
    GKeyFile *recipe;   /* of the earlier import, under --like */
    int recipe_version; /* or 0 */
    bool keeps_one, keeps_case;
    GHashTable *predicates; /* the names that are taken */
    uint32_t walk_count;
    GPtrArray *routes;      /* each after the one that it extends */
    const char *last_layer; /* the starter's predicate that the targets read */
    GArray *inputs;         /* of model_input */

    bool has_times;
    double horizon;              /* NaN if no target ever becomes known */
    const char *known_predicate; /* that says when */

    /* Per row of the target's table. Rows of one example form a list. */
    part *parts;
    uint32_t *first_of_example, *next_of_example;
} database;

/* Goes through the columns of all tables. */
#define FOR_EACH_COLUMN(c, db)                                                                                         \
    FOR_EACH (const table, c##_table, (db)->tables)                                                                    \
        FOR_EACH (column, c, c##_table->columns)

table *new_table(const char *name);
column *add_column(table *t, const char *name, const origin *from);

/* The one column that stands for these columns of a table, in this order, as a key or a link. That is the column itself
 * if there is just one; else it is added to the table. So a reader, once it has read the rows, declares
 * `t->key = joined_column(names)` and `declare_link(joined_column(from), joined_column(to))`. */
column *joined_column(const GPtrArray *parts);

/* Gives such a column its cells, once those of its parts are final. */
void join_cells(column *joined);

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

static inline bool is_feature(const column *c) {
    return !c->is_target && c->role >= NUMBER && c->role <= WORDS;
}

static inline bool is_numeric_feature(const column *c) {
    return !c->is_target && c->role == NUMBER;
}

/* The number in a cell, or the code of its category. NaN for a gap, and for NO_ROW. */
static inline double value_at(const column *c, uint32_t row) {
    return row == NO_ROW ? NAN : c->role != CATEGORY ? c->numbers[row] : c->codes[row] == NO_ROW ? NAN : c->codes[row];
}

/* A number of the column as its facts have it. */
static inline double stated(const column *c, double number) {
    return c->is_scaled ? (number - c->mean) / c->scale : number;
}

/* Whether the rows that refer to a row of `t` by this link belong to that row's example. */
static inline bool leads_to_children(const column *link, const table *t) {
    return link->parent == t && (link->table->depth > t->depth || link->table == t);
}

/* For messages. */
const char *place_of_line(const origin *from, uint32_t line);
const char *place_of(const column *c, uint32_t row);
const char *full_name(const column *c);

/* As `folded`, for a name that may not be UTF-8. */
const char *folded_name(const char *name);

/* Names match whatever their letter case. NULL if there is none. */
table *table_named(const database *db, const char *name);
column *column_named(const table *t, const char *name);

/* The time of some table, or NULL. Either all times are dates, or all are numbers. */
const column *any_time(const database *db);
bool times_are_dates(const database *db);

bool is_left_out(const database *db, const char *table_name);

/* A predicate like `name` that is not yet taken. */
const char *new_predicate(database *db, const char *name);

/* ---- Reading the inputs ---- */

/* inputs.c: reads all inputs. Ends the run only if a whole table could not be read. */
database *read_database(const options *o);

bool is_wanted(const database *db, const char *name);

/* Records that the input has a table or a file of this name, which is not read. */
void leave_out_table(database *db, const char *name);
bool leave_out_if_ignored(database *db, const char *path);

/* The whole file, unpacked, or NULL. "-" is standard input. The caller frees it. */
GString *read_bytes(const char *path);

/* The paths in a folder, sorted; NULL if it is no folder. */
GPtrArray *list_folder(const char *path);

/* Whether a path ends so, in any letter case and perhaps before ".gz". */
bool has_ending(const char *path, const char *ending);

/* The name of the table that a file holds. */
const char *table_name(const char *path);

bool is_ignored(const options *o, const char *name);

/* The name by which --ignore has this file, with or without its ending; or NULL. */
const char *ignored_as(const options *o, const char *path);

/* The regular_width of a file; 0 if it does not look like a table. */
uint32_t columns_in(const char *path);

/* For a file of a folder that will not be read: whether it holds data, which is an error unless it is ignored. */
bool check_unread_file(const options *o, const char *path, const char *advice);

/* csv.c */
typedef enum { HEADER_UNLESS_NUMBERS, HEADER, NO_HEADER, TUDATASET_FILE } header_rule;

/* NULL if the file gives no table. parse_text frees the bytes. */
table *read_csv(const char *path, header_rule header, const options *o);
table *parse_text(GString *bytes, const char *path, header_rule header, const options *o);

/* The number of cells that nearly all of the first lines have; 0 for a single line, or if they differ too much. */
uint32_t regular_width(const char *text);

/* totals.c: drops the last rows of a table from text, if they hold the sums or means of its columns. */
void drop_totals(table *t);

/* sqlite.c. `bytes` is NULL for a plain file, which is read in place. */
bool is_sqlite(const GString *bytes);
bool is_sqlite_file(const char *path);
void read_sqlite(database *db, const char *path, const GString *bytes);

/* tudataset.c: sets the keys, the links and the target too. False if it gives no tables. */
bool is_tudataset(const GPtrArray *files);
bool read_tudataset(database *db, const char *folder, const GPtrArray *files);

/* ---- From cells to examples ---- */

/* database.c: what the options say. apply_options includes the other two. */
void apply_options(database *db);
void choose_targets(database *db);
void choose_types(const database *db);

/* dates.c: finds the columns of dates, or under --like takes those of the recipe, and reads them. */
void read_dates(const database *db);

/* NaN unless the text is a date that can be read in one way, or in the order given. */
double days_in(const char *text, char order);

enum { DATE_BYTES = 32 };
const char *spell_date(char text[DATE_BYTES], double days);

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

/* suggestions.c: links that are not declared, and that no name gives away. */
void imply_tables(database *db);
table *new_implied_table(const char *name);
void fill_implied_tables(const database *db);

/* Options that would link one of the tables `apart` to another table, as the end of a sentence; or NULL. */
const char *suggest_links(const database *db, const GPtrArray *apart);

/* links.c: finds each table's depth, follows the links, and finds the link tables. */
void resolve_links(database *db);
void find_link_tables(database *db);
void count_every_pair(database *db);
void name_rows(database *db);
void name_missing_parents(const database *db);
bool is_dangling(const column *link, uint32_t row);
bool is_symmetric(const table *link_table);

/* How many training rows refer to a row that any refers to. */
double fan_out_of(const column *link);

/* routes.c: lists the routes that the starter follows, with times or without. */
void list_routes(database *db, bool has_times);
void print_routes(const database *db);
const char *route_name(const route *r);
void choose_siblings(const database *db);

/* From a value for each row that the route before reaches, the greatest of those that lead to each row of this one.
 * -INFINITY stands for a row that is not reached. The caller frees the result. */
double *spread_greatest(const route *r, const double *before);

/* times.c: which column is each table's time, and from when on each row can be seen. */
void choose_times(database *db);

/* Whether a route that has come as far as a visible row may take its last step to this one. */
bool is_visible(const database *db, const route *r, uint32_t row, double cutoff);
void mark_visible_rows(const database *db);

/* Whether the table's rows get their time from the rows that this link leads to. */
static inline bool inherits_through(const column *link, const table *t) {
    return link->table == t && !t->time && link->parent->times;
}

/* A date or a number, as the target's time is. Ends the run if it is neither. */
double time_given(const database *db, const char *text, const char *option);

/* columns.c: gives every other column its role, and reads its cells accordingly. */
void empty_missing_cells(const database *db, char **texts);
void read_flags(const database *db);
void read_numbers(const database *db, column *c);
void read_columns(const database *db);
void read_column(const database *db, column *c);
void name_predicates(database *db);
uint32_t count_filled(const column *c);
bool has_features(const table *t);
uint32_t count_numeric_features(const table *t);

/* Frees the cells once their meaning is known, to make room for the split. Those of --by, dates and texts remain. */
void release_cells(const database *db);

/* The place of a cell's class among the fitted ones, or NO_ROW. */
uint32_t class_named(const database *db, const column *target, const char *cell);

typedef struct {
    uint32_t filled, numbers, decorated; /* counts, of the first cells that are no gaps */
    uint32_t first_decorated;            /* a row */
} cell_sample;

cell_sample sample_cells(const column *c);

/* fit.c: classes, scales and categories. */
void fit_classes(const database *db);
void number_classes(const database *db);
void drop_copies_of_targets(const database *db);
void fit_features(const database *db);
void check_categories(const database *db);

/* examples.c: puts the target's rows into examples. */
void group_rows(database *db);
void group_by_history(database *db);
void mark_training_rows(database *db);
void avoid_copying(database *db);

typedef struct {
    table *table;
    uint32_t row;
} table_row;

/* Fills `rows` with the table_row of each row that an example holds. */
void walk_example(database *db, GArray *rows, uint32_t first_row);

/* split.c: puts the target's rows into parts. It ends the run after an error. */
void split_rows(database *db);
bool has_any_target(const database *db, uint32_t row);

/* An item's lot depends on its name, so a split does not depend on the order of rows. */
uint64_t draw_lot(const options *o, const char *name);

/* Writes the part of each lrnn_split_item at the index that is its group. */
void deal_parts(part *parts, const GArray *items, const options *o);

/* recipe.c: under --like, the recipe is loaded before the inputs are read, and followed after that. */
void load_recipe(database *db);
void follow_recipe(database *db);
bool recipe_denies_time(const database *db);

/* triples.c: false if the input is no knowledge graph. */
bool import_triples(const options *o);

/* ---- The output folder (output.c) ---- */

/* Refuses a path that holds anything, such as a template that has been edited. */
void check_output_folder(const char *path);
void open_output_folder(const char *path);
void close_output_folder(void);

/* One file at a time: append to the text that open_output returns, and flush it before opening the next. */
GString *open_output(const char *name);
void flush_output(void);
void flush_output_if_full(void);
void write_file(const char *name, const char *text);

/* Such as "valExamples.txt", for the kind "Examples" or "Queries". Without a split, training data has no prefix. */
const char *part_file(part p, const char *kind, bool is_split);

/* Prints how many queries a file got. */
void report_part(const char *file, uint32_t count);

/* import.ini (recipe.c), template.lrnn (starter.c), and the facts and queries (facts.c). */
void write_recipe(const database *db);
void write_starter(database *db);
void write_data(database *db);

#endif
