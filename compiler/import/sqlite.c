/* Reads the tables of an SQLite database, with their declared types, and their keys and links where those span one
 * column. It writes nothing, in the database or beside it. */
#define _XOPEN_SOURCE 700 /* for realpath */

#include "import/import.h"

#include "base/cleanup.h"
#include "base/format.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static const char file_header[] = "SQLite format 3";

/* The byte at READ_VERSION in the header is WITH_LOG if the database uses a write-ahead log. */
enum { READ_VERSION = 19, HEADER_SIZE = 20, WITH_LOG = 2 };
enum { LONG_REAL = 1000000000, LONGEST_SPELT_BLOB = 32, PATIENCE_MILLISECONDS = 5000 };

typedef struct {
    sqlite3 *handle;
    const char *path;
    database *db;
    GHashTable *tables;  /* that were read, by their folded names */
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

/* SQLite's own text of a real has 15 digits: plenty for a measure, but too few for a long id or a timestamp. */
static const char *spell_real(double number) {
    char text[LRNN_NUMBER_BYTES];
    return keep_text(text, lrnn_format_real(text, number, sizeof number));
}

/* In hexadecimal, so that it can be a key. A long one is spelt by its hash. */
static const char *spell_blob(const unsigned char *bytes, size_t length) {
    XXH128_canonical_t hash;
    if (length > LONGEST_SPELT_BLOB) {
        XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes, length));
        bytes = hash.digest;
        length = sizeof hash.digest;
    }
    char text[1 + 2 * LONGEST_SPELT_BLOB] = "x";
    for (size_t i = 0; i < 2 * length; i++)
        text[1 + i] = "0123456789abcdef"[i % 2 ? bytes[i / 2] & 15 : bytes[i / 2] >> 4];
    return length > 0 ? keep_text(text, 1 + 2 * length) : NULL;
}

/* How many cells of a column are filled, and how many of those are stored as texts and as blobs. */
typedef struct {
    uint32_t filled, texts, blobs;
    bool is_ignored;
} storage;

static const char *read_cell(sqlite3_stmt *rows, int position, const column *c, storage *stored) {
    const int type = sqlite3_column_type(rows, position);
    if (type == SQLITE_NULL)
        return NULL;
    if (type == SQLITE_FLOAT && fabs(sqlite3_column_double(rows, position)) >= LONG_REAL) {
        stored->filled++;
        return spell_real(sqlite3_column_double(rows, position));
    }
    const void *bytes = type == SQLITE_BLOB ? sqlite3_column_blob(rows, position) : text_in(rows, position);
    const size_t length = (size_t)sqlite3_column_bytes(rows, position);
    if (type == SQLITE_TEXT && !g_utf8_validate_len(bytes, length, NULL)) {
        if (!stored->is_ignored)
            report_error(c, place_of(c, c->cells->len), "'%s' %s; mend the cell, or name the column with --ignore",
                         shown(c->name), strlen(bytes) < length ? "holds a zero byte" : "is not UTF-8 text");
        return spell_blob(bytes, length);
    }
    const char *cell = type == SQLITE_BLOB ? spell_blob(bytes, length) : trim_cell(bytes, length);
    stored->filled += cell != NULL;
    stored->texts += cell && type == SQLITE_TEXT;
    stored->blobs += cell && type == SQLITE_BLOB;
    return cell;
}

/* By SQLite's rules of affinity, under which DATE, BOOLEAN and unknown names say nothing about the cells. */
static declared_type type_named(const char *name) {
    static const struct {
        const char *piece;
        declared_type type;
    } affinities[] = {{"INT", DECLARED_NUMBER},  {"CHAR", DECLARED_TEXT},   {"CLOB", DECLARED_TEXT},
                      {"TEXT", DECLARED_TEXT},   {"REAL", DECLARED_NUMBER}, {"FLOA", DECLARED_NUMBER},
                      {"DOUB", DECLARED_NUMBER}, {"DEC", DECLARED_NUMBER},  {"NUM", DECLARED_NUMBER}};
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

static bool is_ignored_column(const options *o, const column *c) {
    return o->ignored && (is_ignored(o, c->name) || is_ignored(o, text_of("%s.%s", c->table->name, c->name)));
}

/* The table is incomplete if the connection has a problem afterwards. */
static table *read_table(connection *c, const char *name) {
    table *t = new_table(name);
    origin *from = NEW(origin, 1);
    from->name = text_of("%s, table %s", c->path, shown(name));
    sqlite3_stmt *rows = prepare(c, "SELECT * FROM \"%w\" NOT INDEXED", name);
    storage *stored = NEW(storage, sqlite3_column_count(rows));
    for (int i = 0; i < sqlite3_column_count(rows); i++) {
        const char *column_name = keep(g_utf8_make_valid(sqlite3_column_name(rows, i), -1));
        if (column_named(t, column_name))
            report_error(t, from->name, "two columns are named '%s'; rename one", shown(column_name));
        column *added = add_column(t, column_name, from);
        added->type = type_named(sqlite3_column_decltype(rows, i));
        stored[i].is_ignored = is_ignored_column(c->db->options, added);
    }
    for (; next_row(c, rows); t->row_count++)
        for (uint32_t i = 0; i < t->columns->len; i++)
            g_ptr_array_add(column_at(t, i)->cells, (void *)read_cell(rows, (int)i, column_at(t, i), &stored[i]));
    FOR_EACH (column, read, t->columns)
        settle_type(read, &stored[read_at]);
    sqlite3_stmt *keys =
        prepare(c, "SELECT name FROM pragma_table_info(%Q) WHERE pk GROUP BY '' HAVING count() = 1", name);
    while (next_row(c, keys))
        t->key = column_named(t, text_in(keys, 0));
    return t;
}

static void read_links(connection *c, table *t) {
    sqlite3_stmt *links =
        prepare(c, "SELECT \"from\", \"table\", \"to\", count() FROM pragma_foreign_key_list(%Q) GROUP BY id", t->name);
    while (next_row(c, links)) {
        column *link = column_named(t, text_in(links, 0));
        const char *parent_name = text_in(links, 1), *key_name = text_in(links, 2), *problem = NULL;
        const table *parent = g_hash_table_lookup(c->tables, folded_name(parent_name));
        column *key = !parent ? NULL : key_name ? column_named(parent, key_name) : parent->key;
        if (!link || link == key)
            continue;
        link->is_foreign_key |= sqlite3_column_int(links, 3) == 1;
        if (sqlite3_column_int(links, 3) > 1)
            problem = "it spans several columns";
        else if (!parent && is_left_out(c->db, parent_name))
            link->role = link == t->key || link->role == LINK ? link->role : IGNORED;
        else if (!key)
            problem = parent ? "it names no column there" : "there is no such table";
        else if (link->role == LINK && link->parent != parent)
            problem = text_of("'%s' refers to %s already (see --link)", shown(link->name), shown(link->parent->name));
        else
            declare_link(link, key);
        if (problem)
            note(c->path, "the foreign key from %s to %s is left out, since %s", shown(t->name), shown(parent_name),
                 problem);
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

/* NULL if it is left out. */
static table *read_listed(connection *c, const listed_table *entry, bool is_unwanted) {
    if (is_unwanted || entry->kind == SHADOW)
        return NULL;
    if (entry->kind == VIEW) {
        note(c->path, "the view '%s' is left out; only tables are read", shown(entry->name));
        return NULL;
    }
    table *t = read_table(c, entry->name);
    const char *problem = g_steal_pointer(&c->problem);
    t->is_optional = entry->is_optional;
    if (problem && entry->kind == VIRTUAL)
        note(c->path, "the virtual table '%s' is left out: %s", shown(entry->name), problem);
    else if (problem)
        report_error(t, c->path, "the table '%s' cannot be read: %s; mend it, or name it with --ignore",
                     shown(entry->name), problem);
    return problem ? NULL : t;
}

static void read_tables(connection *c) {
    database *db = c->db;
    g_autoptr(GArray) listed = list_tables(c);
    const guint first = db->tables->len;
    for (guint i = 0; i < listed->len && !c->problem; i++) {
        const listed_table *entry = &g_array_index(listed, listed_table, i);
        /* If there is one table, --ignore with its name means a column. */
        const bool is_lone = listed->len == 1 && !db->options->inputs[1];
        const bool is_unwanted = (!is_lone && is_ignored(db->options, entry->name)) || !is_wanted(db, entry->name);
        table *t = read_listed(c, entry, is_unwanted);
        db->lacks_table |= !t && !is_unwanted && entry->kind == ORDINARY;
        if (t) {
            g_ptr_array_add(db->tables, t);
            g_hash_table_insert(c->tables, (void *)folded_name(entry->name), t);
        } else {
            leave_out_table(db, entry->name);
        }
    }
    for (guint i = first; i < db->tables->len; i++)
        read_links(c, db->tables->pdata[i]);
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
    connection c = {.path = strcmp(path, "-") == 0 ? "<stdin>" : path, .db = db, .tables = new_text_map()};
    const char *copy = bytes ? store_temporarily(bytes, c.path) : NULL;
    open_file(&c, copy ? copy : path);
    /* One transaction, so that the tables agree even while another program writes. */
    if (!c.problem)
        check(&c, sqlite3_exec(c.handle, "BEGIN", NULL, NULL, NULL));
    if (!c.problem)
        read_tables(&c);
    db->lacks_table |= c.problem != NULL;
    if (c.problem)
        report_error(path, c.path, "%s", c.problem);
    sqlite3_close(c.handle);
    if (copy)
        remove(copy);
}
