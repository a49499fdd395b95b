/* Files and folders: their bytes, their names, and what they seem to hold. */
#include "import/read.h"

#include "data/reader.h"
#include "import/records.h"
#include "import/text.h"

#include <string.h>

enum { READ_SIZE = 256 << 10 };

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
    if (has_ending(name, ".csv") || has_ending(name, ".tsv") || has_ending(name, ".txt"))
        *strrchr(name, '.') = '\0';
    return name;
}

static const char *ending_among(const char *path, const char *const *endings) {
    while (*endings && !has_ending(path, *endings))
        endings++;
    return *endings;
}

const char *format_problem(const char *path) {
    static const char *const formats[] = {
        ".parquet", ".pq",  ".feather",  ".arrow", ".orc",    ".avro",  ".xlsx",   ".xlsm", ".xlsb", ".xls",
        ".ods",     ".dbf", ".mdb",      ".accdb", ".duckdb", ".jsonl", ".ndjson", ".arff", ".h5",   ".dta",
        ".sav",     ".rds", ".sas7bdat", ".zip",   ".bz2",    ".xz",    ".zst",    ".7z",   NULL};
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
    return text[line_length(text)] ? regular_width(text) : 0;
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
    if (!problem && holds_table(path))
        problem = text_of("this file holds data, but would not be read; %s", advice);
    if (problem && !ignored_as(o, path))
        report_error(path, path, "%s, or give --ignore '%s'", problem, shown(keep(g_path_get_basename(path))));
    return problem;
}
