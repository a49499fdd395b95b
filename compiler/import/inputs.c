/* Finds out what each input is, and hands it to its reader: csv.c, sqlite.c, postgresql.c, arrow.c or tudataset.c.
 *
 * Of a folder, the files that hold one table each are read. Another file that seems to hold data is an error unless
 * --ignore names it, so that no data is lost silently. */
#include "import/catalog.h"

#include "base/output_file.h"
#include "data/reader.h"

#include <sys/stat.h>

enum { READ_SIZE = 256 << 10 };

/* ---- Files and their names ---- */

/* Stops once it has `enough`. */
static GString *read_start(const char *path, size_t enough, lrnn_error *error) {
    lrnn_source source;
    if (!lrnn_open_source(&source, error, path))
        return NULL;
    GString *bytes = g_string_new(NULL);
    ptrdiff_t count = 1;
    while (count > 0 && bytes->len < enough) {
        const size_t length = bytes->len;
        g_string_set_size(bytes, length + READ_SIZE);
        count = source.read(source.user, bytes->str + length, READ_SIZE);
        g_string_truncate(bytes, length + (size_t)MAX(count, 0));
    }
    if (count < 0) {
        lrnn_fail_to_read(error, &source);
        g_string_free(g_steal_pointer(&bytes), true);
    }
    lrnn_close_source(&source);
    return bytes;
}

GString *read_bytes(const char *path) {
    lrnn_error error = {0};
    GString *bytes = read_start(path, SIZE_MAX, &error);
    if (!bytes)
        report_error(path, NULL, "%s", error.message);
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

const char *table_name(const char *path) {
    char *name = keep(g_path_get_basename(strcmp(path, "-") == 0 ? "input" : path));
    if (g_str_has_suffix(name, ".gz"))
        *strrchr(name, '.') = '\0';
    if (has_ending(name, ".csv") || has_ending(name, ".tsv") || has_ending(name, ".txt") || arrow_ending(name))
        *strrchr(name, '.') = '\0';
    return name;
}

static const char *ending_among(const char *path, const char *const *endings) {
    while (*endings && !has_ending(path, *endings))
        endings++;
    return *endings;
}

/* A message if the file's ending is that of a format of tables that is not read, such as Excel's; else NULL. */
static const char *format_problem(const char *path) {
    static const char *const formats[] = {".orc", ".avro",     ".xlsx",  ".xlsm",   ".xlsb", ".xls", ".ods", ".dbf",
                                          ".mdb", ".accdb",    ".jsonl", ".ndjson", ".arff", ".h5",  ".dta", ".sav",
                                          ".rds", ".sas7bdat", ".zip",   ".bz2",    ".xz",   ".zst", ".7z",  NULL};
    if (arrow_ending(path) && !is_arrow_input(path))
        return text_of("%s files are read by the Python package; run `lrnn import` with the same options",
                       arrow_ending(path));
    const char *format = ending_among(path, formats);
    return format ? text_of("%s files are not read; save each table in it as CSV", format) : NULL;
}

bool is_ignored(const options *o, const char *name) {
    const char *wanted = o->ignored ? folded_name(name) : NULL;
    for (char **ignored = o->ignored; ignored && *ignored; ignored++)
        if (strcmp(folded_name(*ignored), wanted) == 0)
            return true;
    return false;
}

const char *ignored_as(const options *o, const char *path) {
    const char *whole = keep(g_path_get_basename(path)), *name = table_name(path);
    if (is_ignored(o, whole))
        return whole;
    if (is_ignored(o, name))
        return name;
    const char *stem = keep_text(whole, strcspn(whole, "."));
    return strcmp(name, whole) == 0 && is_ignored(o, stem) ? stem : NULL;
}

/* ---- Files that are not read ---- */

static bool is_prose(const char *path) {
    static const char *const endings[] = {".md", ".rst", ".html", ".py", ".r", ".sh", ".sql", ".ipynb", ".lrnn", NULL};
    const char *name = keep(g_ascii_strdown(table_name(path), -1));
    return ending_among(path, endings) || strstr(name, "readme") || g_str_has_prefix(name, "licen");
}

/* NULL if the file is prose, or cannot be read. */
static GString *sample_of(const char *path) {
    lrnn_error error = {0};
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) && !is_prose(path) ? read_start(path, READ_SIZE, &error) : NULL;
}

uint32_t columns_in(const char *path) {
    g_autoptr(GString) sample = sample_of(path);
    if (!sample)
        return 0;
    g_autofree char *valid = g_utf8_make_valid(sample->str, -1);
    g_autofree char *text = g_strconcat(g_strstrip(valid), "\n", NULL);
    return regular_width(text);
}

/* A database, a list in JSON, or text with columns. */
static bool holds_table(const char *path) {
    g_autoptr(GString) sample = sample_of(path);
    if (sample && has_ending(path, ".json"))
        return sample->str[strspn(sample->str, " \t\r\n")] == '[';
    return sample && (is_sqlite(sample) || columns_in(path) > 1);
}

static bool holds_table_files(const char *folder) {
    static const char *const endings[] = {".csv", ".tsv", ".parquet", NULL};
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (*name != '.' && ending_among(name, endings))
            return true;
    return false;
}

bool check_unread_file(const options *o, const char *path, const char *advice) {
    const char *problem = format_problem(path);
    if (!problem && holds_table_files(path))
        problem = "a folder within the folder is not read; name it as an input";
    if (!problem && (arrow_ending(path) || holds_table(path)))
        problem = text_of("this file holds data, but would not be read; %s", advice);
    if (problem && !ignored_as(o, path))
        report_error(path, path, "%s, or give --ignore '%s'", problem, shown(keep(g_path_get_basename(path))));
    return problem;
}

/* ---- Reading the inputs ---- */

static void read_file(database *db, const char *path) {
    const options *o = db->options;
    if (is_sqlite_file(path)) {
        read_sqlite(db, path, NULL);
        return;
    }
    if (is_arrow_input(path)) {
        read_arrow(db, path);
        return;
    }
    const char *problem = format_problem(path);
    if (problem)
        report_error(path, path, "%s", problem);
    GString *bytes = problem ? NULL : read_bytes(path);
    if (bytes && is_sqlite(bytes)) {
        read_sqlite(db, path, bytes);
        g_string_free(bytes, true);
        return;
    }
    const header_rule header = o->has_header ? HEADER : o->lacks_header ? NO_HEADER : HEADER_UNLESS_NUMBERS;
    table *t = bytes ? parse_text(bytes, path, header, o) : NULL;
    db->lacks_table |= !t;
    if (t) {
        drop_totals(t);
        g_ptr_array_add(db->tables, t);
    }
}

static bool is_named_itself(const options *o, const char *path) {
    for (char **input = o->inputs; *input; input++)
        if (lrnn_is_same_file(path, *input))
            return true;
    return lrnn_is_same_file(path, o->parts);
}

/* One table may be a folder of Parquet files, as Spark writes them. */
static bool is_table_file(const char *path) {
    if (is_arrow_input(path))
        return !has_ending(path, "db");
    return (has_ending(path, ".csv") || has_ending(path, ".tsv")) && !g_file_test(path, G_FILE_TEST_IS_DIR);
}

bool is_wanted(const database *db, const char *name) {
    return !db->wanted || g_hash_table_contains(db->wanted, folded_name(name));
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

static void read_folder(database *db, const char *folder, const GPtrArray *files) {
    const options *o = db->options;
    uint32_t table_files = 0;
    FOR_EACH (const char, path, files)
        table_files += is_table_file(path);
    /* If there is one table, --ignore with its name means a column. */
    const bool has_several = table_files > 1 || o->inputs[1];
    bool has_refused = false;
    FOR_EACH (const char, path, files) {
        if (is_named_itself(o, path) || !is_wanted(db, table_name(path)))
            continue;
        if (!is_table_file(path)) {
            if (check_unread_file(o, path, table_files ? "name it as an input too" : "name it in place of the folder"))
                has_refused |= !leave_out_if_ignored(db, path);
        } else if (!has_several || !leave_out_if_ignored(db, path)) {
            read_file(db, path);
        }
    }
    if (table_files == 0 && !has_refused)
        report_error(folder, folder, "it holds no .csv or .tsv file, no TUDataset and no train.txt of triples");
    db->lacks_table |= table_files == 0;
}

static void read_input(database *db, const char *path) {
    if (read_server(db, path))
        return;
    const GPtrArray *files = is_arrow_input(path) ? NULL : list_folder(path);
    if (files && is_tudataset(files))
        db->lacks_table |= !read_tudataset(db, path, files);
    else if (files)
        read_folder(db, path, files);
    else if (!db->options->inputs[1] || is_sqlite_file(path) || is_arrow_input(path) || !leave_out_if_ignored(db, path))
        read_file(db, path);
}

static int compare_tables(const void *a, const void *b) {
    return strcmp((*(table *const *)a)->folded_name, (*(table *const *)b)->folded_name);
}

database *read_database(const options *o) {
    database *db = NEW(database, 1);
    *db = (database){.options = o,
                     .tables = new_list(),
                     .left_out = new_text_map(),
                     .predicates = new_text_map(),
                     .keeps_one = o->keeps_one,
                     .keeps_case = o->keeps_case};
    if (o->like)
        load_recipe(db);
    for (char **path = o->inputs; *path; path++)
        read_input(db, *path);
    g_ptr_array_sort(db->tables, compare_tables);
    for (guint i = 1; i < db->tables->len; i++) {
        const table *t = db->tables->pdata[i], *before = db->tables->pdata[i - 1];
        if (strcmp(t->folded_name, before->folded_name) != 0)
            continue;
        report_error(t, column_at(t, 0)->origin->name, "two tables are named '%s', this and %s; rename one",
                     shown(t->name), column_at(before, 0)->origin->name);
        db->lacks_table = true;
    }
    if (db->lacks_table)
        stop_on_errors();
    if (db->tables->len == 0)
        fail(NULL, "no table is left to import");
    return db;
}
