/* Finds out what kind each input is, and reads those of its tables that are wanted. */
#include "import/read.h"

#include "import/steps.h"
#include "import/text.h"

#include <string.h>
#include <sys/stat.h>

typedef struct {
    database *db;
    GHashTable *wanted; /* the folded names of the tables of an earlier import of several; else NULL */
    bool lacks_table;   /* so that what further steps would report cannot be trusted */
} inputs;

static void read_file(inputs *in, const char *path) {
    const options *o = in->db->options;
    if (is_sqlite_file(path)) {
        in->lacks_table |= !read_sqlite(in->db, path, NULL, in->wanted);
        return;
    }
    const char *problem = format_problem(path);
    if (problem)
        report_error(path, path, "%s", problem);
    GString *bytes = problem ? NULL : read_bytes(path);
    if (bytes && is_sqlite(bytes)) {
        in->lacks_table |= !read_sqlite(in->db, path, bytes, in->wanted);
        g_string_free(bytes, true);
        return;
    }
    const header_rule header = o->has_header ? HEADER : o->lacks_header ? NO_HEADER : HEADER_UNLESS_NUMBERS;
    table *t = bytes ? parse_text(bytes, path, header, o) : NULL;
    in->lacks_table |= !t;
    if (t) {
        drop_totals(t);
        g_ptr_array_add(in->db->tables, t);
    }
}

static bool is_same_file(const char *path, const char *other) {
    struct stat first, second;
    return other && stat(path, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool is_named_itself(const options *o, const char *path) {
    for (char **input = o->inputs; *input; input++)
        if (is_same_file(path, *input))
            return true;
    return is_same_file(path, o->parts);
}

static bool is_table_file(const char *path) {
    return (has_ending(path, ".csv") || has_ending(path, ".tsv")) && !g_file_test(path, G_FILE_TEST_IS_DIR);
}

void leave_out_table(database *db, const char *name) {
    g_hash_table_add(db->left_out, (void *)folded_name(name));
}

bool leave_out_if_ignored(database *db, const char *path) {
    const char *name = ignored_as(db->options, path);
    if (name)
        leave_out_table(db, name);
    return name;
}

static void read_folder(inputs *in, const char *folder, const GPtrArray *files) {
    const options *o = in->db->options;
    uint32_t table_files = 0;
    FOR_EACH (const char, path, files)
        table_files += is_table_file(path);
    /* If there is one table, --ignore with its name means a column. */
    const bool has_several = table_files > 1 || o->inputs[1];
    bool has_refused = false;
    FOR_EACH (const char, path, files) {
        if (is_named_itself(o, path) ||
            (in->wanted && !g_hash_table_contains(in->wanted, folded_name(table_name(path)))))
            continue;
        if (!is_table_file(path)) {
            if (check_unread_file(o, path, table_files ? "name it as an input too" : "name it in place of the folder"))
                has_refused |= !leave_out_if_ignored(in->db, path);
        } else if (!has_several || !leave_out_if_ignored(in->db, path)) {
            read_file(in, path);
        }
    }
    if (table_files == 0 && !has_refused)
        report_error(folder, folder, "it holds no .csv or .tsv file, no TUDataset and no train.txt of triples");
    in->lacks_table |= table_files == 0;
}

static void read_input(inputs *in, const char *path) {
    const GPtrArray *files = list_folder(path);
    if (files && is_tudataset(files))
        in->lacks_table |= !read_tudataset(in->db, path, files);
    else if (files)
        read_folder(in, path, files);
    else if (!in->db->options->inputs[1] || is_sqlite_file(path) || !leave_out_if_ignored(in->db, path))
        read_file(in, path);
}

/* A single table may have any name. */
static GHashTable *wanted_tables(const options *o) {
    const GPtrArray *names = o->like ? recipe_table_names(o->like) : NULL;
    if (!names || names->len < 2)
        return NULL;
    GHashTable *wanted = new_text_map();
    FOR_EACH (const char, name, names)
        g_hash_table_add(wanted, (void *)folded_name(name));
    return wanted;
}

typedef struct {
    const char *folded_name;
    table *table;
} named_table;

/* False if two have one name. */
static bool sort_tables(database *db) {
    g_autoptr(GArray) named = g_array_new(false, false, sizeof(named_table));
    FOR_EACH (table, t, db->tables) {
        const named_table entry = {folded(t->name), t};
        g_array_append_val(named, entry);
    }
    g_array_sort(named, compare_texts);
    bool are_distinct = true;
    for (guint i = 0; i < named->len; i++) {
        const named_table *entry = &g_array_index(named, named_table, i);
        db->tables->pdata[i] = entry->table;
        if (i > 0 && strcmp(entry->folded_name, entry[-1].folded_name) == 0) {
            report_error(entry->table, column_at(entry->table, 0)->origin->name,
                         "two tables are named '%s', this and %s; rename one", shown(entry->table->name),
                         column_at(entry[-1].table, 0)->origin->name);
            are_distinct = false;
        }
    }
    return are_distinct;
}

database *read_database(const options *o) {
    database *db = NEW(database, 1);
    *db = (database){.options = o,
                     .tables = new_list(),
                     .left_out = new_text_map(),
                     .predicates = new_text_map(),
                     .keeps_one = o->keeps_one,
                     .keeps_case = o->keeps_case};
    inputs in = {.db = db, .wanted = wanted_tables(o)};
    for (char **path = o->inputs; *path; path++)
        read_input(&in, *path);
    if (!sort_tables(db) || in.lacks_table)
        stop_on_errors();
    if (db->tables->len == 0)
        fail(NULL, "no table is left to import");
    return db;
}
