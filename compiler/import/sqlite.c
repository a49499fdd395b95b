/* Reads the tables of an SQLite database, with their declared types, keys and foreign keys. It writes nothing, in the
 * database or beside it. */
#define _XOPEN_SOURCE 700 /* for realpath */

#include "import/catalog.h"

#include "base/cleanup.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdlib.h>

static const char file_header[] = "SQLite format 3";

/* The byte at READ_VERSION in the header is WITH_LOG if the database uses a write-ahead log. */
enum { READ_VERSION = 19, HEADER_SIZE = 20, WITH_LOG = 2 };
enum { LONG_REAL = 1000000000, PATIENCE_MILLISECONDS = 5000 };

typedef struct {
    catalog catalog;
    sqlite3 *handle;
    const char *problem; /* why the last statement failed */
} connection;

static bool starts_database(const char *bytes, size_t length) {
    return length >= HEADER_SIZE && memcmp(bytes, file_header, sizeof file_header) == 0;
}

bool is_sqlite(const GString *bytes) {
    return starts_database(bytes->str, bytes->len);
}

static bool read_header(char header[HEADER_SIZE], const char *path) {
    FILE *file = strcmp(path, "-") != 0 && g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rb") : NULL;
    if (!file)
        return false;
    const size_t length = fread(header, 1, HEADER_SIZE, file);
    fclose(file);
    return starts_database(header, length);
}

bool is_sqlite_file(const char *path) {
    char header[HEADER_SIZE];
    return read_header(header, path);
}

/* ---- Statements ---- */

/* False if the status is a problem. Only the first problem is kept. */
static bool check(connection *c, int status) {
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
        return true;
    if (!c->problem && sqlite3_extended_errcode(c->handle) == SQLITE_READONLY_ROLLBACK)
        c->problem = "a write to the database was cut short; open it once with sqlite3, which undoes that";
    else if (!c->problem)
        c->problem = shown(sqlite3_errmsg(c->handle));
    return false;
}

/* `format` is for sqlite3_mprintf. On failure it returns NULL, in which next_row finds no rows. */
static sqlite3_stmt *prepare(connection *c, const char *format, const char *name) {
    char *query = sqlite3_mprintf(format, name);
    sqlite3_stmt *statement = NULL;
    check(c, sqlite3_prepare_v2(c->handle, query, -1, &statement, NULL));
    sqlite3_free(query);
    return statement;
}

/* Ends the statement after its last row. */
static bool next_row(connection *c, sqlite3_stmt *statement) {
    const int status = statement ? sqlite3_step(statement) : SQLITE_DONE;
    check(c, status);
    if (status != SQLITE_ROW)
        sqlite3_finalize(statement);
    return status == SQLITE_ROW;
}

static const char *text_in(sqlite3_stmt *statement, int position) {
    return (const char *)sqlite3_column_text(statement, position);
}

/* ---- One table ---- */

/* How many cells of a column are filled, and how many of those are stored as texts and as blobs. */
typedef struct {
    uint32_t filled, texts, blobs;
} storage;

/* SQLite's own text of a real has 15 digits, which may be too few. */
static const char *read_real(sqlite3_stmt *rows, int position) {
    const double number = sqlite3_column_double(rows, position);
    const char *text = text_in(rows, position);
    const bool is_exact = fabs(number) < LONG_REAL && g_ascii_strtod(text, NULL) == number;
    return is_exact ? keep_text(text, strlen(text)) : spell_real(number, sizeof number);
}

static const char *read_cell(const connection *c, sqlite3_stmt *rows, int position, const column *into,
                             storage *stored) {
    const int type = sqlite3_column_type(rows, position);
    const char *cell = NULL;
    if (type == SQLITE_FLOAT) {
        cell = read_real(rows, position);
    } else if (type != SQLITE_NULL) {
        const void *bytes = type == SQLITE_BLOB ? sqlite3_column_blob(rows, position) : text_in(rows, position);
        const size_t length = (size_t)sqlite3_column_bytes(rows, position);
        cell = type == SQLITE_BLOB ? spell_blob(bytes, length) : spell_text(&c->catalog, into, bytes, length);
    }
    stored->filled += cell != NULL;
    stored->texts += cell && type == SQLITE_TEXT;
    stored->blobs += cell && type == SQLITE_BLOB;
    return cell;
}

/* By SQLite's rules of affinity, and the usual names of times. Other names say nothing about the cells. */
static declared_type type_named(const char *name) {
    static const struct {
        const char *piece;
        declared_type type;
    } affinities[] = {{"INT", DECLARED_NUMBER},  {"CHAR", DECLARED_TEXT},     {"CLOB", DECLARED_TEXT},
                      {"TEXT", DECLARED_TEXT},   {"REAL", DECLARED_NUMBER},   {"FLOA", DECLARED_NUMBER},
                      {"DOUB", DECLARED_NUMBER}, {"DEC", DECLARED_NUMBER},    {"NUM", DECLARED_NUMBER},
                      {"DATE", DECLARED_TIME},   {"TIMESTAMP", DECLARED_TIME}};
    g_autofree char *upper = g_ascii_strup(name ? name : "", -1);
    for (size_t i = 0; i < G_N_ELEMENTS(affinities); i++)
        if (strstr(upper, affinities[i].piece))
            return affinities[i].type;
    return UNDECLARED;
}

/* Any column may hold any value, so what most cells are counts for more than the declaration. */
static void settle_type(column *c, const storage *stored) {
    if (stored->blobs > stored->filled / 2)
        c->type = DECLARED_BLOB;
    else if (c->type == DECLARED_NUMBER && stored->texts > stored->filled / 2)
        c->type = UNDECLARED;
}

/* The table is incomplete if the connection has a problem afterwards. */
static table *read_table(connection *c, const char *name) {
    table *t = new_table(name);
    const origin *from = origin_in(&c->catalog, name);
    sqlite3_stmt *rows = prepare(c, "SELECT * FROM \"%w\" NOT INDEXED", name);
    storage *stored = NEW(storage, sqlite3_column_count(rows));
    for (int i = 0; i < sqlite3_column_count(rows); i++)
        declare_column(t, sqlite3_column_name(rows, i), type_named(sqlite3_column_decltype(rows, i)), from);
    for (; next_row(c, rows); t->row_count++)
        FOR_EACH (const column, into, t->columns)
            g_ptr_array_add(into->cells, (void *)read_cell(c, rows, (int)into_at, into, &stored[into_at]));
    FOR_EACH (column, read, t->columns)
        settle_type(read, &stored[read_at]);
    return t;
}

static void add_name(GPtrArray *names, sqlite3_stmt *rows, int position) {
    if (text_in(rows, position))
        g_ptr_array_add(names, keep(g_strdup(text_in(rows, position))));
}

static void read_keys(connection *c, table *t, const char *name) {
    GPtrArray *key = new_list();
    sqlite3_stmt *rows = prepare(c, "SELECT name FROM pragma_table_info(%Q) WHERE pk ORDER BY pk", name);
    while (next_row(c, rows))
        add_name(key, rows, 0);
    declare_key(t, key);
    rows =
        prepare(c, "SELECT seq, \"table\", \"from\", \"to\" FROM pragma_foreign_key_list(%Q) ORDER BY id, seq", name);
    for (foreign_key *link = NULL; next_row(c, rows);) {
        if (!link || sqlite3_column_int(rows, 0) == 0)
            link = add_foreign_key(&c->catalog, t, text_in(rows, 1));
        add_name(link->columns, rows, 2);
        add_name(link->parent_columns, rows, 3);
    }
}

/* ---- All tables ---- */

typedef enum { ORDINARY, VIEW, VIRTUAL, SHADOW } table_kind;

/* A virtual table keeps its index in shadow tables, named as those of SQLite's own modules here. */
static const char table_list[] =
    "WITH virtual(name) AS (SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage = 0),"
    " ending(text) AS (VALUES ('config'), ('content'), ('data'), ('docsize'), ('idx'), ('segdir'), ('segments'),"
    " ('stat'), ('node'), ('parent'), ('rowid'))"
    " SELECT name, CASE WHEN type = 'view' THEN 1 WHEN name IN virtual THEN 2"
    " WHEN name IN (SELECT name || '_' || text FROM virtual, ending) THEN 3 ELSE 0 END,"
    " EXISTS (SELECT 1 FROM virtual WHERE instr(sqlite_master.name || '_', virtual.name || '_') = 1)"
    " FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'";

typedef struct {
    const char *name;
    table_kind kind;
    bool is_optional; /* a virtual table, or one that is named after it and may be its shadow */
} listed_table;

static GArray *list_tables(connection *c) {
    GArray *listed = g_array_new(false, false, sizeof(listed_table));
    sqlite3_stmt *rows = prepare(c, "%s", table_list);
    while (next_row(c, rows)) {
        const listed_table entry = {keep(g_strdup(text_in(rows, 0))), (table_kind)sqlite3_column_int(rows, 1),
                                    sqlite3_column_int(rows, 2)};
        g_array_append_val(listed, entry);
    }
    return listed;
}

static void read_listed(connection *c, const listed_table *entry) {
    table *t = read_table(c, entry->name);
    t->is_optional = entry->is_optional;
    if (!c->problem)
        read_keys(c, t, entry->name);
    const char *problem = g_steal_pointer(&c->problem);
    if (problem && entry->kind == VIRTUAL) {
        note(c->catalog.place, "the virtual table '%s' is left out: %s", shown(entry->name), problem);
        leave_out_table(c->catalog.db, entry->name);
    } else {
        add_table(&c->catalog, t, problem);
    }
}

static void read_tables(connection *c) {
    g_autoptr(GArray) listed = list_tables(c);
    c->catalog.size = listed->len;
    for (guint i = 0; i < listed->len && !c->problem; i++) {
        const listed_table *entry = &g_array_index(listed, listed_table, i);
        if (entry->kind == SHADOW)
            leave_out_table(c->catalog.db, entry->name);
        else if (wants_table(&c->catalog, entry->name, entry->kind == VIEW ? "it is a view" : NULL))
            read_listed(c, entry);
    }
    if (!c->problem && listed->len == 0)
        c->problem = "it holds no table";
}

/* ---- The file ---- */

/* A database with a write-ahead log has a shared index of that log while a program has it open. A reader would make the
 * index and the log if they were missing, which litters a folder, and fails in one that is read-only. So without an
 * index, the log is indexed in memory, and without a log the file is all there is. */
static void open_file(connection *c, const char *name) {
    char header[HEADER_SIZE];
    const char *real = keep(realpath(name, NULL)), *path = real ? real : name;
    const bool is_idle = read_header(header, path) && header[READ_VERSION] == WITH_LOG &&
                         !g_file_test(text_of("%s-shm", path), G_FILE_TEST_EXISTS);
    const bool has_log = g_file_test(text_of("%s-wal", path), G_FILE_TEST_EXISTS);
    const char *uri = text_of("file:%s%s", (char *)keep(g_uri_escape_string(path, "/", false)),
                              !is_idle  ? ""
                              : has_log ? "?vfs=unix-none"
                                        : "?immutable=1");
    if (!check(c, sqlite3_open_v2(uri, &c->handle, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI, NULL)))
        return;
    sqlite3_db_config(c->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_busy_timeout(c->handle, PATIENCE_MILLISECONDS);
    if (is_idle && has_log)
        check(c, sqlite3_exec(c->handle, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL));
}

/* SQLite before 3.36 is mostly built without a way to read from memory. Returns the path. */
static const char *store_temporarily(const GString *bytes, const char *name) {
    GError *error = NULL;
    char *path = NULL;
    const int descriptor = g_file_open_tmp("lrnn-import-XXXXXX", &path, &error);
    if (descriptor < 0)
        fail(name, "cannot unpack the database: %s; set TMPDIR to a folder with room", error->message);
    remove_at_end(keep(path));
    FILE *file = fdopen(descriptor, "wb");
    if (!file || fwrite(bytes->str, 1, bytes->len, file) != bytes->len || fclose(file) != 0)
        fail(name, "cannot unpack the database to %s: %s; set TMPDIR to a folder with room", path, g_strerror(errno));
    return path;
}

void read_sqlite(database *db, const char *path, const GString *bytes) {
    connection c = {.catalog = new_catalog(db, strcmp(path, "-") == 0 ? "<stdin>" : path)};
    const char *copy = bytes ? store_temporarily(bytes, c.catalog.place) : NULL;
    open_file(&c, copy ? copy : path);
    /* One transaction, so that the tables agree even while another program writes. */
    if (!c.problem)
        check(&c, sqlite3_exec(c.handle, "BEGIN", NULL, NULL, NULL));
    if (!c.problem)
        read_tables(&c);
    if (c.problem)
        refuse_catalog(&c.catalog, c.problem);
    declare_foreign_keys(&c.catalog);
    sqlite3_close(c.handle);
    if (copy)
        remove(copy);
}
