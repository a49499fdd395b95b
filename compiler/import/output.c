/* Writes the output folder, and the rows as facts and queries in it:
 *
 *     1 churned(ann) :- customer(ann), 0.7 age(ann), city(ann,oslo),
 *         order(17), order_buyer(17,ann).
 *
 * A target's cells are written as queries and nowhere else. The files appear together at the end; if the run fails,
 * they go, and so does a folder that was made for them. */
#include "import/import.h"

#include "base/cleanup.h"
#include "base/format.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FLUSH_SIZE = 64 << 10, MOST_FILES = 16 };

static const lrnn_file_kind new_file = {.name = "the importer's own"};

static const char *folder_path;
static lrnn_output_file files[MOST_FILES];
static size_t file_count;
static GString *unwritten; /* of the file that was opened last */

/* ---- The folder and its files ---- */

/* A new file system has a folder lost+found. */
static bool is_empty(GDir *folder) {
    const char *name = g_dir_read_name(folder);
    return !name || (g_str_equal(name, "lost+found") && !g_dir_read_name(folder));
}

/* Where the folder is to be made, if the path is a link that leads nowhere yet. */
static const char *place_of_folder(const char *path) {
    char place[PATH_MAX];
    const bool is_missing = access(path, F_OK) != 0 && errno == ENOENT;
    return is_missing && g_strlcpy(place, path, sizeof place) < sizeof place && lrnn_follow_links(place)
               ? text_of("%s", place)
               : path;
}

void check_output_folder(const char *path) {
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    if (folder ? !is_empty(folder) : g_file_test(path, G_FILE_TEST_EXISTS))
        fail(NULL, "%s exists, and nothing is overwritten: remove it, or name a new folder", path);
    const char *nearest = place_of_folder(path);
    while (access(nearest, F_OK) != 0 && errno == ENOENT && !g_str_equal(nearest, "."))
        nearest = keep(g_path_get_dirname(nearest));
    if (access(nearest, W_OK | X_OK) != 0)
        fail(NULL, "cannot make %s: %s", path, g_strerror(errno));
}

static void make_folders(const char *path) {
    const char *parent = keep(g_path_get_dirname(path));
    if (!g_file_test(parent, G_FILE_TEST_EXISTS) && !g_str_equal(parent, path))
        make_folders(parent);
    if (g_mkdir(path, 0777) == 0)
        remove_at_end(path);
    else if (errno != EEXIST)
        fail(NULL, "cannot make %s: %s", path, g_strerror(errno));
}

void open_output_folder(const char *path) {
    folder_path = path;
    make_folders(place_of_folder(path));
}

/* The runtime's message has its own place and "error: ". */
static void check_written(const lrnn_error *error) {
    if (error->status == LRNN_OK)
        return;
    fprintf(stderr, "%s\n", error->message);
    exit(EXIT_FAILURE);
}

void close_output_folder(void) {
    lrnn_error error = {0};
    for (size_t i = 0; i < file_count; i++) /* another import may have got there first */
        lrnn_check_kind(&error, files[i].given, &new_file);
    check_written(&error);
    lrnn_commit_outputs(files, file_count, &error);
    for (size_t i = 0; error.status != LRNN_OK && i < file_count; i++)
        remove_at_end(files[i].given);
    check_written(&error);
    keep_after_all();
}

GString *open_output(const char *name) {
    g_assert(file_count < MOST_FILES);
    lrnn_output_file *file = &files[file_count++];
    lrnn_error error = {0};
    lrnn_open_output(file, &error, keep(g_build_filename(folder_path, name, NULL)), &new_file);
    check_written(&error);
    remove_at_end(file->temporary);
    return unwritten = unwritten ? unwritten : g_string_new(NULL);
}

void flush_output(void) {
    lrnn_error error = {0};
    lrnn_write_output(&files[file_count - 1], &error, unwritten->str, unwritten->len);
    check_written(&error);
    g_string_truncate(unwritten, 0);
}

void flush_output_if_full(void) {
    if (unwritten->len >= FLUSH_SIZE)
        flush_output();
}

void write_file(const char *name, const char *text) {
    g_string_append(open_output(name), text);
    flush_output();
}

const char *part_file(part p, const char *kind, bool is_split) {
    static const char *const prefixes[PART_COUNT] = {"train", "val", "test", "unlabelled"};
    if (!is_split && p == TRAIN)
        return text_of("%c%s.txt", g_ascii_tolower(*kind), kind + 1);
    return text_of("%s%s.txt", prefixes[p], kind);
}

void report_part(const char *file, uint32_t count) {
    printf("%s: %u quer%s\n", file, count, count == 1 ? "y" : "ies");
}

/* ---- Facts and queries ---- */

/* A scaled number is near 1, so these are all the digits that a float could use. */
enum { DECIMALS = 6, DECIMAL_UNIT = 1000000, LARGEST_FIXED = 1000000000 };

typedef struct {
    database *db;
    GString *out;
    const char *separator;    /* before the next atom */
    const char *arguments[2]; /* that name the row being written; the second is NULL unless that is a pair */
} writer;

/* Appends a text. Most are a few bytes, for which a call into GLib or libc would be most of the cost. */
static inline void put(writer *w, const char *text) {
    GString *out = w->out;
    char *at = out->str + out->len;
    const char *const last = out->str + out->allocated_len - 1;
    while (*text && at < last)
        *at++ = *text++;
    *at = '\0';
    out->len = (gsize)(at - out->str);
    if (*text)
        g_string_append(out, text);
}

static void put_exact(writer *w, double number) {
    char text[LRNN_NUMBER_BYTES];
    lrnn_format_real(text, number, sizeof(double));
    put(w, text);
}

static void put_fixed(writer *w, double number) {
    char text[LRNN_NUMBER_BYTES], *at = text + sizeof text;
    const uint64_t units = (uint64_t)(fabs(number) * DECIMAL_UNIT + 0.5);
    uint32_t fraction = units % DECIMAL_UNIT, whole = (uint32_t)(units / DECIMAL_UNIT);
    *--at = '\0';
    if (fraction > 0) {
        int digits = DECIMALS;
        for (; fraction % 10 == 0; digits--)
            fraction /= 10;
        for (; digits > 0; digits--, fraction /= 10)
            *--at = (char)('0' + fraction % 10);
        *--at = '.';
    }
    do
        *--at = (char)('0' + whole % 10);
    while ((whole /= 10) > 0);
    if (number < 0 && units > 0)
        *--at = '-';
    put(w, at);
}

/* A missing element of a vector is the mean. */
static double scaled(const column *c, uint32_t row) {
    return isnan(c->numbers[row]) ? 0 : (c->numbers[row] - c->mean) / c->scale;
}

static void put_scaled(writer *w, const column *c, uint32_t row) {
    const double number = scaled(c, row);
    const bool is_scaled = c->mean != 0 || c->scale != 1;
    if (fabs(number) < LARGEST_FIXED && (is_scaled || number == (int32_t)number))
        put_fixed(w, number);
    else
        put_exact(w, number);
}

static void start_atom(writer *w) {
    put(w, w->separator);
    w->separator = ", ";
}

static const char *parent_constant(const column *link, uint32_t row) {
    if (link->stand_ins && link->stand_ins[row])
        return link->stand_ins[row];
    return link->parent_rows[row] == NO_ROW ? NULL : link->parent->constants[link->parent_rows[row]];
}

static void name_row(writer *w, const char *first, const char *second) {
    w->arguments[0] = first;
    w->arguments[1] = second;
}

/* The row's arguments come first, then `last` unless it is NULL. */
static void put_atom(writer *w, const char *predicate, const char *last) {
    put(w, predicate);
    put(w, "(");
    put(w, w->arguments[0]);
    if (w->arguments[1]) {
        put(w, ",");
        put(w, w->arguments[1]);
    }
    if (last) {
        put(w, ",");
        put(w, last);
    }
    put(w, ")");
}

static void put_vector(writer *w, const table *t, uint32_t row) {
    uint32_t size = 0, filled = 0, position = 0;
    FOR_EACH (const column, c, t->columns) {
        size += is_numeric_feature(c);
        filled += is_numeric_feature(c) && scaled(c, row) != 0;
    }
    const bool is_sparse = filled < size / 4;
    start_atom(w);
    put(w, "[");
    if (is_sparse)
        g_string_append_printf(w->out, "%u|%s", size, filled ? "" : "0:0");
    const char *separator = "";
    FOR_EACH (const column, c, t->columns) {
        if (is_numeric_feature(c) && (!is_sparse || scaled(c, row) != 0)) {
            put(w, separator);
            if (is_sparse) {
                put_fixed(w, position);
                put(w, ":");
            }
            put_scaled(w, c, row);
            separator = ",";
        }
        position += is_numeric_feature(c);
    }
    put(w, "] ");
    put_atom(w, t->vector, NULL);
}

static void put_pixels(writer *w, const table *t, uint32_t row) {
    uint32_t position = 0;
    FOR_EACH (const column, c, t->columns) {
        if (is_numeric_feature(c) && !isnan(c->numbers[row])) {
            char place[LRNN_NUMBER_BYTES];
            snprintf(place, sizeof place, "%u,%u", position / t->image_width, position % t->image_width);
            start_atom(w);
            put_scaled(w, c, row);
            put(w, " ");
            put_atom(w, t->vector, place);
        }
        position += is_numeric_feature(c);
    }
}

static void put_cell(writer *w, const column *c, uint32_t row) {
    const char *last = NULL;
    if (c->role == LINK)
        last = parent_constant(c, row);
    else if (c->role == CATEGORY && c->codes[row] != NO_ROW)
        last = c->values->pdata[c->codes[row]];
    if (!last && (c->role != NUMBER || isnan(c->numbers[row])))
        return;
    start_atom(w);
    if (!last) {
        put_scaled(w, c, row);
        put(w, " ");
    }
    put_atom(w, c->predicate, last);
}

/* Writes the facts of the row last named. A stand-in for a missing row has no cells, and is NO_ROW. */
static void put_facts(writer *w, const table *t, uint32_t row) {
    start_atom(w);
    if (t->pair_counts && t->pair_counts[row] > 1)
        g_string_append_printf(w->out, "%u ", t->pair_counts[row]);
    put_atom(w, t->predicate, NULL);
    FOR_EACH (const column, c, t->columns)
        if (row != NO_ROW && c->predicate && !c->is_target)
            put_cell(w, c, row);
    if (row != NO_ROW && t->vector)
        (t->image_width ? put_pixels : put_vector)(w, t, row);
    w->separator = ",\n    ";
    flush_output_if_full();
}

static void put_pair(writer *w, const table *t, uint32_t row) {
    name_row(w, parent_constant(t->ends[0], row), parent_constant(t->ends[1], row));
    if (!w->arguments[0] || !w->arguments[1] || (t->pair_counts && t->pair_counts[row] == 0))
        return;
    put_facts(w, t, row);
    FOR_EACH (const column, end, t->links) {
        if (end->stand_ins && end->stand_ins[row]) {
            name_row(w, end->stand_ins[row], NULL);
            put_facts(w, end->parent, end->parent_rows[row]);
        }
    }
}

static void put_row(writer *w, const table *t, uint32_t row) {
    if (t->ends[0]) {
        put_pair(w, t, row);
    } else {
        name_row(w, t->constants[row], NULL);
        put_facts(w, t, row);
    }
}

static void put_target(writer *w, const column *target, uint32_t row) {
    if (isnan(value_at(target, row))) {
        put(w, "?");
        return;
    }
    if (target->role == NUMBER) {
        put_exact(w, target->numbers[row]);
        return;
    }
    const uint32_t class = target->class_of_code[target->codes[row]];
    if (target->categories->len == 2)
        put(w, class ? "1" : "0");
    else
        g_string_append_printf(w->out, "[%u|%u:1]", target->categories->len, class);
}

static void put_query(writer *w, const column *target, uint32_t row) {
    start_atom(w);
    if (w->db->parts[row] != UNLABELLED) {
        put_target(w, target, row);
        put(w, " ");
    }
    name_row(w, target->table->constants[row], NULL);
    put_atom(w, target->predicate, NULL);
}

static void end_statement(writer *w) {
    put(w, ".\n");
    w->separator = "";
    flush_output_if_full();
}

/* New data goes into one file, with the targets that it has. */
static bool belongs_to(const database *db, uint32_t row, part p) {
    return db->options->like ? p == TRAIN : db->parts[row] == p;
}

static void put_examples(writer *w, part p) {
    database *db = w->db;
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(table_row));
    for (uint32_t first = 0; first < db->target_table->row_count; first++) {
        for (uint32_t row = first; row != NO_ROW && db->first_of_example[first] == first;
             row = db->next_of_example[row])
            if (belongs_to(db, row, p))
                FOR_EACH (const column, target, db->targets)
                    put_query(w, target, row);
        if (!*w->separator)
            continue;
        w->separator = " :- ";
        walk_example(db, rows, first);
        FOR_EACH_VALUE (table_row, held, rows)
            put_row(w, held.table, held.row);
        end_statement(w);
    }
}

static void put_queries(writer *w, part p) {
    for (uint32_t row = 0; row < w->db->target_table->row_count; row++) {
        if (!belongs_to(w->db, row, p))
            continue;
        FOR_EACH (const column, target, w->db->targets) {
            put_query(w, target, row);
            end_statement(w);
        }
    }
}

static void write_all_rows(database *db) {
    writer w = {.db = db, .out = open_output("examples.txt"), .separator = ""};
    FOR_EACH (const table, t, db->tables)
        for (uint32_t row = 0; row < t->row_count; row++)
            put_row(&w, t, row);
    end_statement(&w);
    flush_output();
}

void write_data(database *db) {
    const bool is_split = db->options->splits || db->options->parts;
    if (db->keeps_one)
        write_all_rows(db);
    for (part p = TRAIN; p < PART_COUNT; p++) {
        uint32_t count = 0;
        for (uint32_t row = 0; row < db->target_table->row_count; row++)
            count += belongs_to(db, row, p);
        if (count == 0)
            continue;
        const char *name = part_file(p, db->keeps_one ? "Queries" : "Examples", is_split);
        writer w = {.db = db, .out = open_output(name), .separator = ""};
        (db->keeps_one ? put_queries : put_examples)(&w, p);
        flush_output();
        report_part(name, count * db->targets->len);
    }
}
