/* Reads every table of an SQLite database, with its declared keys and links where they span one column. */
#include "read.h"
#include "steps.h"
#include "text.h"

#include <sqlite3.h>
#include <string.h>

static const char file_header[] = "SQLite format 3";

/* The bytes of the header that ask for a write-ahead log, which a database in memory cannot have. */
enum { WRITE_VERSION = 18, READ_VERSION = 19 };

typedef struct {
    sqlite3 *handle;
    const char *path;
} connection;

bool is_sqlite(const GString *bytes) {
    return bytes->len > READ_VERSION && memcmp(bytes->str, file_header, sizeof file_header) == 0;
}

static void check(const connection *c, bool is_fine) {
    if (!is_fine)
        fail(c->path, "%s", sqlite3_errmsg(c->handle));
}

static sqlite3_stmt *ask(const connection *c, const char *query, const char *argument) {
    sqlite3_stmt *statement;
    check(c, sqlite3_prepare_v2(c->handle, query, -1, &statement, NULL) == SQLITE_OK);
    check(c, !argument || sqlite3_bind_text(statement, 1, argument, -1, SQLITE_STATIC) == SQLITE_OK);
    return statement;
}

/* Ends the statement after its last row. */
static bool next_row(const connection *c, sqlite3_stmt *statement) {
    const int status = sqlite3_step(statement);
    check(c, status == SQLITE_ROW || status == SQLITE_DONE);
    if (status == SQLITE_DONE)
        sqlite3_finalize(statement);
    return status == SQLITE_ROW;
}

static const char *text_in(sqlite3_stmt *statement, int position) {
    return (const char *)sqlite3_column_text(statement, position);
}

/* Binary data counts as empty. */
static const char *read_cell(sqlite3_stmt *rows, int position, const column *c) {
    const char *text = sqlite3_column_type(rows, position) == SQLITE_BLOB ? NULL : text_in(rows, position);
    const size_t length = text ? (size_t)sqlite3_column_bytes(rows, position) : 0;
    if (text && !g_utf8_validate_len(text, length, NULL))
        fail(place_of(c, c->cells->len), "'%s' is not UTF-8 text", shown(c->name));
    return trim_cell(text, length);
}

static table *read_table(const connection *c, const char *name) {
    table *t = new_table(name);
    origin *from = NEW(origin, 1);
    from->name = text_of("%s, table %s", c->path, shown(name));
    char *query = sqlite3_mprintf("SELECT * FROM \"%w\" NOT INDEXED", name);
    sqlite3_stmt *rows = ask(c, query, NULL);
    sqlite3_free(query);
    for (int i = 0; i < sqlite3_column_count(rows); i++)
        add_column(t, keep(g_utf8_make_valid(sqlite3_column_name(rows, i), -1)), from);
    for (; next_row(c, rows); t->row_count++)
        for (uint32_t i = 0; i < t->columns->len; i++)
            g_ptr_array_add(column_at(t, i)->cells, (void *)read_cell(rows, (int)i, column_at(t, i)));
    sqlite3_stmt *keys = ask(c, "SELECT name FROM pragma_table_info(?) WHERE pk GROUP BY '' HAVING count() = 1", name);
    while (next_row(c, keys))
        t->key = column_named(t, text_in(keys, 0));
    return t;
}

static void read_links(const connection *c, const database *db, table *t) {
    sqlite3_stmt *links =
        ask(c, "SELECT \"from\", \"table\", \"to\", count() FROM pragma_foreign_key_list(?) GROUP BY id", t->name);
    while (next_row(c, links)) {
        column *link = column_named(t, text_in(links, 0));
        const table *parent = table_named(db, text_in(links, 1));
        column *key = !parent ? NULL : text_in(links, 2) ? column_named(parent, text_in(links, 2)) : parent->key;
        if (link && key && sqlite3_column_int(links, 3) == 1)
            declare_link(link, key);
        else
            note(c->path, "the foreign key from %s to %s is left out, since it does not lead to one column",
                 shown(t->name), shown(text_in(links, 1)));
    }
}

/* A plain file is opened by its path, so that its write-ahead log counts. */
void parse_sqlite(database *db, GString *bytes, const char *path) {
    connection c = {.path = path};
    const bool is_plain = g_file_test(path, G_FILE_TEST_IS_REGULAR) && !g_str_has_suffix(path, ".gz");
    const char *name = is_plain ? keep(g_canonicalize_filename(path, NULL)) : ":memory:";
    check(&c, sqlite3_open_v2(name, &c.handle, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL) == SQLITE_OK);
    bytes->str[WRITE_VERSION] = bytes->str[READ_VERSION] = 1;
    const sqlite3_int64 size = (sqlite3_int64)bytes->len;
    check(&c, is_plain || sqlite3_deserialize(c.handle, "main", (unsigned char *)bytes->str, size, size,
                                              SQLITE_DESERIALIZE_READONLY) == SQLITE_OK);
    const guint first = db->tables->len;
    sqlite3_stmt *names =
        ask(&c, "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'", NULL);
    while (next_row(&c, names))
        g_ptr_array_add(db->tables, read_table(&c, text_in(names, 0)));
    for (guint i = first; i < db->tables->len; i++)
        read_links(&c, db, db->tables->pdata[i]);
    sqlite3_close(c.handle);
    g_string_free(bytes, true);
}
