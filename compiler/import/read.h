/* Reads files into tables. Bad input is reported, and reading goes on: see stop_on_errors. */
#ifndef IMPORTER_READ_H
#define IMPORTER_READ_H

#include "import/table.h"

/* read.c: all inputs. Ends the run only if a whole table could not be read. */
database *read_database(const options *o);

/* Records that the input has a table or a file of this name, which is not read. */
void leave_out_table(database *db, const char *name);
bool leave_out_if_ignored(database *db, const char *path);

/* files.c */

/* The whole file, unpacked, or NULL. "-" is standard input. The caller frees it. */
GString *read_bytes(const char *path);

/* The paths in a folder, sorted; NULL if it is no folder. */
GPtrArray *list_folder(const char *path);

/* Whether a path ends so, in any letter case and perhaps before ".gz". */
bool has_ending(const char *path, const char *ending);

/* The name of the table that a file holds. */
const char *table_name(const char *path);

/* A message if the file's ending is that of a format of tables that is not read, such as Parquet; else NULL. */
const char *format_problem(const char *path);

bool is_ignored(const options *o, const char *name);

/* The name by which --ignore has this file, with or without its ending; or NULL. */
const char *ignored_as(const options *o, const char *path);

/* The number of cells that nearly all first lines of a file have; 0 if it does not look like a table. */
uint32_t columns_in(const char *path);

/* For a file of a folder that will not be read: whether it holds data, which is an error unless it is ignored. */
bool check_unread_file(const options *o, const char *path, const char *advice);

/* csv.c */

typedef enum { HEADER_UNLESS_NUMBERS, HEADER, NO_HEADER, TUDATASET_FILE } header_rule;

/* NULL if the file gives no table. parse_text frees the bytes. */
table *read_csv(const char *path, header_rule header, const options *o);
table *parse_text(GString *bytes, const char *path, header_rule header, const options *o);

/* totals.c: drops the last rows of a table from text, if they hold the sums or means of its columns. */
void drop_totals(table *t);

/* sqlite.c */

bool is_sqlite(const GString *bytes);
bool is_sqlite_file(const char *path);

/* `wanted` has the folded names of the tables to read, or is NULL for all. `bytes` is NULL for a plain file. False if
 * some of them could not be read. */
bool read_sqlite(database *db, const char *path, const GString *bytes, GHashTable *wanted);

/* tudataset.c */

bool is_tudataset(const GPtrArray *files);

/* Sets the keys, the links and the target too. False if it gives no tables. */
bool read_tudataset(database *db, const char *folder, const GPtrArray *files);

#endif
