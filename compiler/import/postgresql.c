/* Reads the tables of a PostgreSQL database, with their declared types, keys and foreign keys.
 *
 *     lrnnc import postgresql://ann@db.example.org/shop --target churned -o churn
 *
 * libpq is loaded only when a URL is given, so that building needs none. A URL may hold a password, and so no message
 * shows one, or quotes what libpq says about its spelling. */
#include "import/catalog.h"

#include "base/library.h"

#include <stdlib.h>

/* ---- libpq ---- */

typedef struct pg_conn PGconn;
typedef struct pg_result PGresult;

/* These are fixed by the interface of libpq 5, and by the catalog pg_type. */
enum { CONNECTION_OK = 0, COMMAND_OK = 1, TUPLES_OK = 2, PRIMARY_MESSAGE = 'M' };
enum { BOOL = 16, BYTEA = 17, INT8 = 20, INT2 = 21, INT4 = 23, OID = 26, FLOAT4 = 700, FLOAT8 = 701, MONEY = 790 };
enum { DATE = 1082, TIMESTAMP = 1114, TIMESTAMPTZ = 1184, INTERVAL = 1186, NUMERIC = 1700 };

typedef struct {
    void *(*PQconninfoParse)(const char *, char **);
    void (*PQconninfoFree)(void *);
    PGconn *(*PQconnectdb)(const char *);
    void (*PQfinish)(PGconn *);
    int (*PQstatus)(const PGconn *);
    char *(*PQerrorMessage)(const PGconn *);
    char *(*PQdb)(const PGconn *);
    char *(*PQport)(const PGconn *);
    PGresult *(*PQexec)(PGconn *, const char *);
    void (*PQclear)(PGresult *);
    int (*PQresultStatus)(const PGresult *);
    char *(*PQresultErrorField)(const PGresult *, int);
    int (*PQntuples)(const PGresult *);
    int (*PQnfields)(const PGresult *);
    char *(*PQfname)(const PGresult *, int);
    unsigned (*PQftype)(const PGresult *, int);
    char *(*PQgetvalue)(const PGresult *, int, int);
    int (*PQgetlength)(const PGresult *, int, int);
} libpq_calls;

static libpq_calls pq;

static void load_libpq(void) {
#ifdef __APPLE__
    void *library = dlopen("libpq.5.dylib", RTLD_NOW);
#else
    void *library = dlopen("libpq.so.5", RTLD_NOW);
#endif
#define CALL(name) LRNN_CALL(libpq_calls, name, #name)
    static const lrnn_call calls[] = {CALL(PQconninfoParse),
                                      CALL(PQconninfoFree),
                                      CALL(PQconnectdb),
                                      CALL(PQfinish),
                                      CALL(PQstatus),
                                      CALL(PQerrorMessage),
                                      CALL(PQdb),
                                      CALL(PQport),
                                      CALL(PQexec),
                                      CALL(PQclear),
                                      CALL(PQresultStatus),
                                      CALL(PQresultErrorField),
                                      CALL(PQntuples),
                                      CALL(PQnfields),
                                      CALL(PQfname),
                                      CALL(PQftype),
                                      CALL(PQgetvalue),
                                      CALL(PQgetlength),
                                      {0}};
#undef CALL
    if (!library || lrnn_find_calls(&pq, library, calls))
        fail(NULL, "reading PostgreSQL needs the library libpq (on Debian: apt install libpq5)");
}

/* ---- Queries ---- */

typedef struct {
    catalog catalog;
    PGconn *handle;
    const char *problem; /* why the first query failed that did */
} connection;

static const char *on_one_line(const char *message) {
    return g_strdelimit(g_strstrip(keep(g_utf8_make_valid(message, -1))), "\n\t", ' ');
}

/* After a problem it gives NULL, in which libpq finds no rows and no columns. */
static PGresult *query(connection *c, const char *text) {
    if (c->problem)
        return NULL;
    PGresult *result = pq.PQexec(c->handle, text);
    if (pq.PQresultStatus(result) == COMMAND_OK || pq.PQresultStatus(result) == TUPLES_OK)
        return result;
    const char *message = pq.PQresultErrorField(result, PRIMARY_MESSAGE);
    c->problem = on_one_line(message ? message : pq.PQerrorMessage(c->handle));
    pq.PQclear(result);
    return NULL;
}

static void execute(connection *c, const char *text) {
    pq.PQclear(query(c, text));
}

static const char *quoted(const char *name) {
    g_auto(GStrv) pieces = g_strsplit(name, "\"", -1);
    return text_of("\"%s\"", (char *)keep(g_strjoinv("\"\"", pieces)));
}

/* One snapshot, so that the tables agree even while others write. Values are spelt in one way whatever the server's
 * settings, and rows come in the order in which they are stored. */
static const char beginning[] =
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET client_encoding = 'UTF8'; SET datestyle = 'ISO';"
    " SET timezone = 'UTC'; SET extra_float_digits = 3; SET bytea_output = 'hex'; SET synchronize_seqscans = off";

/* The id of each table, its schema, its name, a reason to leave it out, and whether policies hide some of its rows.
 * A partition is read through its parent. */
static const char table_list[] =
    "SELECT c.oid, nspname, relname, CASE"
    " WHEN NOT pg_catalog.pg_table_is_visible(c.oid) THEN 'schema' WHEN relkind IN ('v', 'm') THEN 'it is a view'"
    " WHEN relkind = 'f' THEN 'it is a foreign table'"
    " WHEN c.oid IN (SELECT inhrelid FROM pg_catalog.pg_inherits) THEN 'its rows are read with its parent table' END,"
    " pg_catalog.row_security_active(c.oid)"
    " FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace"
    " WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)'"
    " AND c.oid NOT IN (SELECT objid FROM pg_catalog.pg_depend"
    " WHERE classid = 'pg_catalog.pg_class'::pg_catalog.regclass AND deptype = 'e') ORDER BY nspname, relname";

/* For the table with a given id: a row for each column of each key, with the parent's name and column if it has one. */
#define KEY_LIST                                                                                                       \
    "SELECT place, own.attname, CASE WHEN pg_catalog.pg_table_is_visible(parent.oid) THEN parent.relname::text"        \
    " ELSE nspname || '.' || parent.relname END, other.attname FROM pg_catalog.pg_constraint k"                        \
    " CROSS JOIN pg_catalog.generate_subscripts(conkey, 1) place"                                                      \
    " JOIN pg_catalog.pg_attribute own ON own.attrelid = conrelid AND own.attnum = conkey[place]"                      \
    " LEFT JOIN pg_catalog.pg_class parent ON parent.oid = confrelid"                                                  \
    " LEFT JOIN pg_catalog.pg_namespace n ON n.oid = parent.relnamespace"                                              \
    " LEFT JOIN pg_catalog.pg_attribute other ON other.attrelid = confrelid AND other.attnum = confkey[place]"         \
    " WHERE conrelid = %s AND contype IN ('p', 'f') AND conparentid = 0 ORDER BY k.oid, place"

/* ---- One table ---- */

static declared_type declared_as(unsigned type) {
    switch (type) {
    case INT2:
    case INT4:
    case INT8:
    case OID:
    case FLOAT4:
    case FLOAT8:
    case NUMERIC:
    case MONEY:
    case INTERVAL:
        return DECLARED_NUMBER;
    case DATE:
    case TIMESTAMP:
    case TIMESTAMPTZ:
        return DECLARED_TIME;
    default:
        return type == BOOL ? UNDECLARED : type == BYTEA ? DECLARED_BLOB : DECLARED_TEXT;
    }
}

/* What to select for a column. An interval is its seconds. */
static const char *selection(const char *name, unsigned type) {
    if (type == INTERVAL)
        return text_of("EXTRACT(EPOCH FROM %s)::float8", quoted(name));
    return text_of("%s%s", quoted(name), type == MONEY ? "::numeric" : type == BOOL ? "::text" : "");
}

/* `text` is \x and two digits for each byte. */
static const char *read_blob(char *text, size_t length) {
    size_t count = 0;
    for (size_t i = 2; i + 1 < length; i += 2)
        text[count++] = (char)(g_ascii_xdigit_value(text[i]) << 4 | g_ascii_xdigit_value(text[i + 1]));
    return spell_blob(text, count);
}

/* libpq gives NULL as an empty text, which is a gap too. */
static const char *read_cell(const connection *c, const column *into, char *text, size_t length) {
    if (into->type == DECLARED_NUMBER)
        return strcmp(text, "NaN") == 0 ? NULL : spell_decimal(text, length);
    return into->type == DECLARED_BLOB ? read_blob(text, length) : spell_text(&c->catalog, into, text, length);
}

static void read_rows(connection *c, table *t, const char *relation) {
    const origin *from = origin_in(&c->catalog, t->name);
    g_autoptr(GString) selected = g_string_new(NULL);
    PGresult *header = query(c, text_of("SELECT * FROM %s LIMIT 0", relation));
    for (int i = 0; i < pq.PQnfields(header); i++) {
        declare_column(t, pq.PQfname(header, i), declared_as(pq.PQftype(header, i)), from);
        g_string_append_printf(selected, "%s%s", i ? ", " : "",
                               selection(pq.PQfname(header, i), pq.PQftype(header, i)));
    }
    pq.PQclear(header);
    execute(c, text_of("DECLARE all_rows NO SCROLL CURSOR FOR SELECT %s FROM %s", selected->str, relation));
    for (int count = 1; count > 0; t->row_count += (uint32_t)count) {
        PGresult *rows = query(c, "FETCH 10000 FROM all_rows");
        count = pq.PQntuples(rows);
        FOR_EACH (column, into, t->columns)
            for (int row = 0, i = (int)into_at; row < count; row++)
                g_ptr_array_add(into->cells, (void *)read_cell(c, into, pq.PQgetvalue(rows, row, i),
                                                               (size_t)pq.PQgetlength(rows, row, i)));
        pq.PQclear(rows);
    }
    execute(c, "CLOSE all_rows");
}

static void read_keys(connection *c, table *t, const char *id) {
    PGresult *rows = query(c, text_of(KEY_LIST, id));
    GPtrArray *key = new_list();
    foreign_key *link = NULL;
    for (int row = 0; row < pq.PQntuples(rows); row++) {
        const char *parent = pq.PQgetvalue(rows, row, 2);
        if (*parent && (!link || strcmp(pq.PQgetvalue(rows, row, 0), "1") == 0))
            link = add_foreign_key(&c->catalog, t, parent);
        g_ptr_array_add(*parent ? link->columns : key, keep(g_strdup(pq.PQgetvalue(rows, row, 1))));
        if (*parent)
            g_ptr_array_add(link->parent_columns, keep(g_strdup(pq.PQgetvalue(rows, row, 3))));
    }
    pq.PQclear(rows);
    declare_key(t, key);
}

/* ---- All tables ---- */

static void read_tables(connection *c) {
    execute(c, beginning);
    PGresult *listed = query(c, table_list);
    GPtrArray *elsewhere = new_list();
    for (int row = 0; row < pq.PQntuples(listed); row++)
        c->catalog.size += strcmp(pq.PQgetvalue(listed, row, 3), "schema") != 0;
    for (int row = 0; row < pq.PQntuples(listed) && !c->problem; row++) {
        const char *schema = pq.PQgetvalue(listed, row, 1), *name = pq.PQgetvalue(listed, row, 2);
        const char *why_not = pq.PQgetvalue(listed, row, 3);
        if (strcmp(why_not, "schema") == 0) {
            leave_out_table(c->catalog.db, text_of("%s.%s", schema, name));
            g_ptr_array_add(elsewhere, text_of("%s.%s", shown(schema), shown(name)));
        } else if (wants_table(&c->catalog, name, *why_not ? why_not : NULL)) {
            table *t = new_table(name);
            if (*pq.PQgetvalue(listed, row, 4) == 't')
                note(c->catalog.place, "'%s' has row security, so only the rows that this user may see are read",
                     shown(name));
            execute(c, "SAVEPOINT before_table"); /* so that one run reports every table that fails */
            read_rows(c, t, text_of("%s.%s", quoted(schema), quoted(name)));
            read_keys(c, t, pq.PQgetvalue(listed, row, 0));
            const char *problem = g_steal_pointer(&c->problem);
            add_table(&c->catalog, t, problem);
            execute(c, problem ? "ROLLBACK TO before_table" : "RELEASE before_table");
        }
    }
    pq.PQclear(listed);
    if (elsewhere->len > 0)
        note(c->catalog.place,
             "left out, as they are not on the search path: %s; end the URL with %s to choose schemas",
             listing(elsewhere), "?options=-csearch_path%3DNAME,NAME");
    if (!c->problem && c->catalog.size == 0)
        c->problem = "it holds no table";
}

/* ---- The URL ---- */

/* What follows "://", or NULL if the input is no URL. */
static const char *after_scheme(const char *input) {
    const size_t length = strspn(input, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+.-");
    return length > 0 && g_str_has_prefix(input + length, "://") ? input + length + strlen("://") : NULL;
}

static _Noreturn void refuse_spelling(void) {
    fail(NULL, "the URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE; within a part, "
               "write @ as %%40, / as %%2F, & as %%26, = as %%3D and %% as %%25");
}

/* Where a password is given by name, as in password=... or Pwd=...; or NULL. */
static const char *named_password(const char *text) {
    for (; *text; text++)
        if (g_ascii_strncasecmp(text, "password=", strlen("password=")) == 0 ||
            g_ascii_strncasecmp(text, "pwd=", strlen("pwd=")) == 0)
            return text;
    return NULL;
}

/* With a bare @ or / in a password, or no ? before its name, libpq would take it for a host or a database, and show it.
 */
static PGconn *connect_to(const char *address) {
    const char *url = text_of("postgresql://%s", address), *last_at = strrchr(address, '@');
    const char *password = named_password(address);
    const bool is_misplaced =
        (last_at && last_at != strpbrk(address, "@/")) || (password && password < address + strcspn(address, "?"));
    void *parsed = is_misplaced ? NULL : pq.PQconninfoParse(url, NULL);
    if (!parsed)
        refuse_spelling();
    pq.PQconninfoFree(parsed);
    PGconn *handle = pq.PQconnectdb(url);
    const char *ports = pq.PQport(handle);
    if (ports && ports[strspn(ports, G_CSET_DIGITS ",")])
        refuse_spelling();
    return handle;
}

/* Such as jdbc:postgresql://ann:secret@host, or a URL that has lost a slash by being handled as a path. */
static bool is_misspelt_url(const char *input) {
    const char *colon = strchr(input, ':');
    const bool may_hold_password = named_password(input) || (colon && strchr(colon, '@'));
    return may_hold_password && !after_scheme(input) && !g_file_test(input, G_FILE_TEST_EXISTS) &&
           !is_arrow_input(input);
}

void refuse_stray_urls(const options *o, char *const *words) {
    for (; *words; words++) {
        const bool is_input = o->inputs && g_strv_contains((const char **)o->inputs, *words);
        const char *value = **words == '-' && strchr(*words, '=') ? strchr(*words, '=') + 1 : *words;
        if (after_scheme(value) && (!is_input || o->are_triples))
            fail_usage("a URL can only name a database of tables to import");
        if (is_input && is_misspelt_url(*words))
            fail(NULL, "an input is neither a file nor a URL of the form postgresql://USER@HOST/DATABASE; it is not "
                       "shown, since it may hold a password");
    }
}

bool read_server(database *db, const char *input) {
    const char *address = after_scheme(input);
    if (!address)
        return false;
    /* SQLAlchemy's URLs name a driver, as in postgresql+psycopg:// */
    const char *scheme = keep(g_ascii_strdown(input, (gssize)strcspn(input, "+:")));
    if (strcmp(scheme, "postgresql") != 0 && strcmp(scheme, "postgres") != 0)
        fail(NULL, "%s:// is not read; give files, or a URL that starts with postgresql://", shown(scheme));
    load_libpq();
    connection c = {.handle = connect_to(address)};
    const char *name = pq.PQdb(c.handle);
    c.catalog = new_catalog(db, text_of("PostgreSQL database %s", name ? shown(name) : "?"));
    if (pq.PQstatus(c.handle) == CONNECTION_OK)
        read_tables(&c);
    else
        c.problem = on_one_line(pq.PQerrorMessage(c.handle));
    if (c.problem)
        refuse_catalog(&c.catalog, c.problem);
    declare_foreign_keys(&c.catalog);
    pq.PQfinish(c.handle);
    return true;
}
