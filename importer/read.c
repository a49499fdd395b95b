/* Finds out what kind each input is. */
#include "read.h"

#include "data/file.h"
#include "text.h"

#include <string.h>

enum { READ_SIZE = 256 << 10 };

GString *read_bytes(const char *path) {
    lrnn_source source;
    lrnn_error error = {0};
    if (!lrnn_open_source(&source, &error, path))
        fail(NULL, "%s", error.message);
    GString *bytes = g_string_new(NULL);
    for (ptrdiff_t count = 1; count > 0;) {
        const size_t length = bytes->len;
        g_string_set_size(bytes, length + READ_SIZE);
        if ((count = source.read(source.user, bytes->str + length, READ_SIZE)) < 0) {
            lrnn_fail_to_read(&error, &source);
            fail(NULL, "%s", error.message);
        }
        g_string_truncate(bytes, length + (size_t)count);
    }
    lrnn_close_source(&source);
    return bytes;
}

GPtrArray *list_folder(const char *path) {
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return NULL;
    GError *error = NULL;
    g_autoptr(GDir) folder = g_dir_open(path, 0, &error);
    if (!folder)
        fail(NULL, "%s", error->message);
    GPtrArray *paths = new_list();
    for (const char *name; (name = g_dir_read_name(folder));)
        if (*name != '.')
            g_ptr_array_add(paths, keep(g_build_filename(path, name, NULL)));
    g_ptr_array_sort(paths, compare_texts);
    return paths;
}

bool has_ending(const char *path, const char *ending) {
    g_autofree char *lower = g_ascii_strdown(path, -1);
    if (g_str_has_suffix(lower, ".gz"))
        lower[strlen(lower) - strlen(".gz")] = '\0';
    return g_str_has_suffix(lower, ending);
}

static void read_file(database *db, const char *path) {
    const options *o = db->options;
    const header_rule header = o->has_header ? HEADER : o->lacks_header ? NO_HEADER : HEADER_UNLESS_NUMBERS;
    GString *bytes = read_bytes(path);
    if (is_sqlite(bytes))
        parse_sqlite(db, bytes, path);
    else
        g_ptr_array_add(db->tables, parse_csv(bytes, path, header));
}

static void read_input(database *db, const char *path) {
    const GPtrArray *files = list_folder(path);
    const guint count = db->tables->len;
    if (!files) {
        read_file(db, path);
    } else if (!read_tudataset(db, path)) {
        FOR_EACH (const char, file, files)
            if (has_ending(file, ".csv") || has_ending(file, ".tsv"))
                read_file(db, file);
    }
    if (db->tables->len == count)
        fail(path, "it holds no %s", files ? ".csv or .tsv file, no TUDataset and no train.txt of triples" : "table");
}

static int compare_tables(const void *a, const void *b) {
    return strcmp(folded((*(table *const *)a)->name), folded((*(table *const *)b)->name));
}

database *read_database(const options *o) {
    database *db = NEW(database, 1);
    *db = (database){.options = o,
                     .tables = new_list(),
                     .left_out = new_text_map(),
                     .predicates = new_text_map(),
                     .keeps_one = o->keeps_one,
                     .keeps_case = o->keeps_case};
    for (char **path = o->inputs; *path; path++)
        read_input(db, *path);
    g_ptr_array_sort(db->tables, compare_tables);
    FOR_EACH (table, t, db->tables)
        if (table_named(db, t->name) != t)
            fail(NULL, "two tables are named '%s'; rename one of their files", shown(t->name));
    return db;
}
