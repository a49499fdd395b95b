/* Takes Parquet, Arrow files, DuckDB and data frames from the Python package, as the buffers of Arrow arrays.
 *
 * The package starts the importer with one end of a socket, and python/lrnn/arrow.py answers at the other. A number is
 * eight bytes in this machine's order. A text or a buffer is its length and its bytes, and a list is its length and its
 * items. A problem is a text, and ends its message unless it is empty.
 *
 *     importer   the path of an input
 *     package    a problem; the number of tables; then for each, its name and any reason to leave it out
 *     importer   after each of those, the byte 1 if it wants the table, or else 0
 *     package    a problem; the number of rows; the columns; the names of the key; the foreign keys
 *
 * A column is its name, its kind, its array's offset and its array's buffers. A foreign key is the parent's name, the
 * names of its own columns, and those of the parent's. */
#include "import/catalog.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static const char socket_variable[] = "LRNN_ARROW_SOCKET", frame_prefix[] = "frame:";

/* A date is in milliseconds, and a timestamp in microseconds. Nested values do not travel. */
typedef enum {
    INT64,
    UINT64,
    FLOAT32,
    FLOAT64,
    BOOLEAN,
    DATE,
    TIMESTAMP,
    UTC_TIMESTAMP,
    TEXT,
    DECIMAL,
    BINARY,
    NESTED,
} column_kind;

/* ---- Messages ---- */

typedef struct {
    catalog catalog;
    int socket;
} connection;

static void require(const connection *c, bool is_sound) {
    if (!is_sound)
        fail(c->catalog.place, "the Python package stopped, or is of another version than lrnnc");
}

static void send_bytes(const connection *c, const void *bytes, size_t length) {
    require(c, write(c->socket, bytes, length) == (ssize_t)length);
}

static void receive_bytes(const connection *c, void *bytes, size_t length) {
    for (size_t done = 0; done < length;) {
        const ssize_t count = read(c->socket, (char *)bytes + done, length - done);
        require(c, count > 0);
        done += (size_t)count;
    }
}

static uint64_t receive_number(const connection *c) {
    uint64_t number;
    receive_bytes(c, &number, sizeof number);
    return number;
}

/* It grows as the bytes come, so that a wrong length takes no memory. The caller frees it. */
static GString *receive_buffer(const connection *c) {
    enum { PIECE = 1 << 20 };
    GString *buffer = g_string_new(NULL);
    for (const uint64_t length = receive_number(c); buffer->len < length;) {
        const size_t done = buffer->len, piece = MIN(length - done, PIECE);
        receive_bytes(c, g_string_set_size(buffer, done + piece)->str + done, piece);
    }
    return buffer;
}

/* NULL if it is empty. */
static const char *receive_remark(const connection *c) {
    g_autoptr(GString) text = receive_buffer(c);
    return text->len > 0 ? keep_text(text->str, text->len) : NULL;
}

static const char *receive_name(const connection *c) {
    const char *name = receive_remark(c);
    return name ? name : "";
}

static GPtrArray *receive_names(const connection *c) {
    GPtrArray *names = new_list();
    for (uint64_t count = receive_number(c); count > 0; count--)
        g_ptr_array_add(names, (void *)receive_name(c));
    return names;
}

/* ---- Columns ---- */

static const char *spell_time(int64_t count, column_kind kind) {
    const int64_t infinity = kind == DATE ? INT32_MAX * INT64_C(86400000) : INT64_MAX; /* as DuckDB stores it */
    if (count == infinity || count == -infinity)
        return count > 0 ? "infinity" : "-infinity";
    const int64_t per_second = kind == DATE ? 1000 : 1000000, fraction = (count % per_second + per_second) % per_second;
    const time_t seconds = count / per_second - (count % per_second < 0);
    struct tm at = {0};
    gmtime_r(&seconds, &at);
    char text[64];
    int length = snprintf(text, sizeof text, "%04d-%02d-%02d", at.tm_year + 1900, at.tm_mon + 1, at.tm_mday);
    if (kind != DATE)
        length += snprintf(text + length, sizeof text - length, " %02d:%02d:%02d", at.tm_hour, at.tm_min, at.tm_sec);
    if (kind != DATE && fraction)
        length += snprintf(text + length, sizeof text - length, ".%06d", (int)fraction);
    if (kind == UTC_TIMESTAMP)
        text[length++] = 'Z';
    return keep_text(text, (size_t)length);
}

static const char *spell_value(const void *values, uint64_t index, column_kind kind) {
    if (kind == FLOAT32)
        return spell_real(((const float *)values)[index], sizeof(float));
    if (kind == FLOAT64)
        return spell_real(((const double *)values)[index], sizeof(double));
    const int64_t whole = ((const int64_t *)values)[index];
    if (kind == BOOLEAN)
        return whole ? "true" : "false";
    if (kind != INT64 && kind != UINT64)
        return spell_time(whole, kind);
    if (whole >= 0 && whole <= UINT32_MAX)
        return text_of_count((uint32_t)whole);
    char text[24];
    return keep_text(text, (size_t)(kind == INT64 ? snprintf(text, sizeof text, "%" PRId64, whole)
                                                  : snprintf(text, sizeof text, "%" PRIu64, (uint64_t)whole)));
}

/* An array has a bit for each value that is there, unless all are. Its values are of one size, or are where its texts
 * start and end in a third buffer. */
static void receive_cells(const connection *c, column *into, column_kind kind) {
    const uint64_t first = receive_number(c), end = first + into->table->row_count;
    const bool has_bytes = kind >= TEXT;
    g_autoptr(GString) validity = receive_buffer(c);
    g_autoptr(GString) values = receive_buffer(c);
    g_autoptr(GString) bytes = has_bytes ? receive_buffer(c) : NULL;
    const uint64_t value_count = values->len / (kind == FLOAT32 ? sizeof(float) : sizeof(int64_t));
    require(c, first == end || (first < value_count && end + has_bytes <= value_count));
    require(c, first == end || validity->len == 0 || (end + 7) / 8 <= validity->len);
    const uint64_t *offsets = (const void *)values->str;
    for (uint64_t i = first; i < end; i++) {
        const char *cell = NULL;
        const bool is_valid = validity->len == 0 || ((unsigned char)validity->str[i / 8] >> i % 8 & 1);
        if (is_valid && has_bytes) {
            require(c, offsets[i] <= offsets[i + 1] && offsets[i + 1] <= bytes->len);
            const char *start = bytes->str + offsets[i];
            const size_t length = offsets[i + 1] - offsets[i];
            cell = kind == BINARY ? spell_blob(start, length) : spell_text(&c->catalog, into, start, length);
            cell = cell && kind == DECIMAL ? spell_decimal(cell, strlen(cell)) : cell;
        } else if (is_valid) {
            cell = spell_value(values->str, i, kind);
        }
        g_ptr_array_add(into->cells, (void *)cell);
    }
}

static void receive_column(const connection *c, table *t, const origin *from) {
    static const declared_type types[] = {
        [INT64] = DECLARED_NUMBER,   [UINT64] = DECLARED_NUMBER,      [FLOAT32] = DECLARED_NUMBER,
        [FLOAT64] = DECLARED_NUMBER, [BOOLEAN] = UNDECLARED,          [DATE] = DECLARED_TIME,
        [TIMESTAMP] = DECLARED_TIME, [UTC_TIMESTAMP] = DECLARED_TIME, [TEXT] = DECLARED_TEXT,
        [DECIMAL] = DECLARED_NUMBER, [BINARY] = DECLARED_BLOB};
    const char *name = receive_name(c);
    const uint64_t kind = receive_number(c);
    require(c, kind <= NESTED);
    if (kind == NESTED)
        note(from->name, "the column '%s' is left out: it holds lists or records", shown(name));
    else
        receive_cells(c, declare_column(t, name, types[kind], from), (column_kind)kind);
}

/* ---- Tables ---- */

static void receive_table(connection *c, const char *name) {
    table *t = new_table(name);
    const char *problem = receive_remark(c);
    if (problem) {
        add_table(&c->catalog, t, problem);
        return;
    }
    const uint64_t row_count = receive_number(c);
    if (row_count >= NO_ROW)
        fail(c->catalog.place, "the table '%s' has more than %u rows", shown(name), NO_ROW - 1);
    t->row_count = (uint32_t)row_count;
    const origin *from = origin_in(&c->catalog, name);
    for (uint64_t count = receive_number(c); count > 0; count--)
        receive_column(c, t, from);
    declare_key(t, receive_names(c));
    for (uint64_t count = receive_number(c); count > 0; count--) {
        foreign_key *link = add_foreign_key(&c->catalog, t, receive_name(c));
        link->columns = receive_names(c);
        link->parent_columns = receive_names(c);
    }
    add_table(&c->catalog, t, NULL);
}

const char *arrow_ending(const char *path) {
    static const char *const endings[] = {".parquet", ".pq", ".feather", ".arrow", ".duckdb", ".ddb"};
    g_autofree char *name = g_path_get_basename(path);
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; dot && i < G_N_ELEMENTS(endings); i++)
        if (g_ascii_strcasecmp(dot, endings[i]) == 0)
            return endings[i];
    return NULL;
}

bool is_arrow_input(const char *path) {
    return getenv(socket_variable) && (arrow_ending(path) || g_str_has_prefix(path, frame_prefix));
}

void read_arrow(database *db, const char *path) {
    connection c = {new_catalog(db, g_str_has_prefix(path, frame_prefix) ? "<frames>" : path),
                    (int)g_ascii_strtoll(g_getenv(socket_variable), NULL, 10)};
    const uint64_t length = strlen(path);
    send_bytes(&c, &length, sizeof length);
    send_bytes(&c, path, length);
    const char *problem = receive_remark(&c);
    c.catalog.size = problem ? 0 : (uint32_t)receive_number(&c);
    if (c.catalog.size == 0)
        refuse_catalog(&c.catalog, problem ? problem : "it holds no table");
    for (uint32_t i = 0; i < c.catalog.size; i++) {
        const char *name = receive_name(&c);
        const char is_wanted = (char)wants_table(&c.catalog, name, receive_remark(&c));
        send_bytes(&c, &is_wanted, 1);
        if (is_wanted)
            receive_table(&c, name);
    }
    declare_foreign_keys(&c.catalog);
}
