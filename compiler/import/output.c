/* Writes the output folder. Its files appear together at the end; if the run fails, they go, and so does a folder that
 * was made for them. */
#include "import/import.h"

#include "base/cleanup.h"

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
