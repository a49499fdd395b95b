/* What the readers of typed sources share: SQLite, PostgreSQL and Arrow.
 *
 * Such a source lists its tables in a catalog, with their types, keys and foreign keys. For each table, a reader asks
 * wants_table, reads it, and hands it to add_table. It ends with declare_foreign_keys. */
#ifndef IMPORTER_CATALOG_H
#define IMPORTER_CATALOG_H

#include "import/import.h"

/* The lists hold names. If `parent_columns` is empty, the parent's key is meant. */
typedef struct {
    table *child;
    const char *parent;
    GPtrArray *columns, *parent_columns;
} foreign_key;

typedef struct {
    database *db;
    const char *place;  /* the source, for messages */
    uint32_t size;      /* how many tables it lists */
    GHashTable *tables; /* that were read, by their folded names */
    GPtrArray *foreign_keys;
} catalog;

catalog new_catalog(database *db, const char *place);

/* Whether to read the table. `why_not` is NULL, or a reason to leave it out with a note. */
bool wants_table(const catalog *source, const char *name, const char *why_not);

/* Where the columns of one of its tables come from. */
const origin *origin_in(const catalog *source, const char *table_name);

column *declare_column(table *t, const char *name, declared_type type, const origin *from);
void declare_key(table *t, const GPtrArray *names);

/* `problem` is NULL, or why the table could not be read whole. */
void add_table(catalog *source, table *t, const char *problem);

/* The caller fills its lists. */
foreign_key *add_foreign_key(catalog *source, table *child, const char *parent);
void declare_foreign_keys(const catalog *source);

/* Reports a problem with the source as a whole. */
void refuse_catalog(const catalog *source, const char *problem);

/* ---- Cells. Each gives NULL for a gap. ---- */

/* With the fewest digits that give the number back. `size` is that of a float or of a double. A whole number is spelt
 * as an integer is, so that a link finds its key whatever their types. */
const char *spell_real(double number, uint32_t size);

/* Likewise without the zeros that end its fraction. */
const char *spell_decimal(const char *digits, size_t length);

/* In hexadecimal, so that it can be a key. A long one is spelt by its hash. */
const char *spell_blob(const void *bytes, size_t length);

/* The next cell of `c`. It is an error if it is not UTF-8, unless the column is ignored. */
const char *spell_text(const catalog *source, const column *c, const char *bytes, size_t length);

/* ---- The readers ---- */

/* postgresql.c: false if the input names no server. Another kind of URL is refused, without showing its password. */
bool read_server(database *db, const char *input);

/* Ends the run if a word of the command line that may hold a password would be taken for the name of a file. */
void refuse_stray_urls(const options *o, char *const *words);

/* arrow.c: the ending of a file that the Python package reads for the importer, such as ".parquet"; or NULL. */
const char *arrow_ending(const char *path);

/* Whether it is such a file, or a data frame, and the package is there to read it. */
bool is_arrow_input(const char *path);
void read_arrow(database *db, const char *path);

#endif
