/* Reads files into tables. */
#ifndef IMPORTER_READ_H
#define IMPORTER_READ_H

#include "table.h"

typedef enum { HEADER_UNLESS_NUMBERS, HEADER, NO_HEADER } header_rule;

/* The whole file, unpacked. "-" is standard input. The caller frees it. */
GString *read_bytes(const char *path);

/* Frees the bytes. The table is named after the file. */
table *parse_csv(GString *bytes, const char *path, header_rule header);

bool is_sqlite(const GString *bytes);
void parse_sqlite(database *db, GString *bytes, const char *path);

/* False if the folder is no TUDataset. Sets the keys, the links and the target. */
bool read_tudataset(database *db, const char *folder);

/* The paths in a folder, sorted; NULL if it is no folder. */
GPtrArray *list_folder(const char *path);

/* Whether a path ends so, in any letter case and perhaps before ".gz". */
bool has_ending(const char *path, const char *ending);

database *read_database(const options *o);

#endif
