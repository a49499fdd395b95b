#include "output.h"

#include "read.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FLUSH_SIZE = 64 << 10 };

static const char *final_path;
static char *draft_path; /* NULL once it has been renamed */

static void remove_draft(void) {
    GDir *folder = draft_path ? g_dir_open(draft_path, 0, NULL) : NULL;
    if (!folder)
        return;
    for (const char *name; (name = g_dir_read_name(folder));)
        g_remove(text_of("%s/%s", draft_path, name));
    g_dir_close(folder);
    g_rmdir(draft_path);
}

void check_output_folder(const char *path) {
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    if (folder ? g_dir_read_name(folder) != NULL : g_file_test(path, G_FILE_TEST_EXISTS))
        fail(NULL, "%s exists, and nothing is overwritten: remove it, or name a new folder", path);
}

void open_output_folder(const char *path) {
    final_path = keep(g_canonicalize_filename(path, NULL));
    char *draft = text_of("%s.XXXXXX", final_path);
    if (g_mkdir_with_parents(keep(g_path_get_dirname(final_path)), 0777) != 0 || !g_mkdtemp_full(draft, 0777))
        fail(NULL, "cannot make %s: %s", path, g_strerror(errno));
    draft_path = draft;
    atexit(remove_draft);
}

void close_output_folder(void) {
    if (g_rename(draft_path, final_path) != 0)
        fail(NULL, "cannot make %s: %s", final_path, g_strerror(errno));
    draft_path = NULL;
}

static void check_written(const output *out, bool is_written) {
    if (!is_written)
        fail(NULL, "cannot write %s/%s: %s", final_path, out->name, g_strerror(errno));
}

output open_output(const char *name) {
    const output out = {name, fopen(text_of("%s/%s", draft_path, name), "wb"), g_string_new(NULL)};
    check_written(&out, out.file);
    return out;
}

static void write_text(output *out) {
    check_written(out, fwrite(out->text->str, 1, out->text->len, out->file) == out->text->len);
    g_string_truncate(out->text, 0);
}

void flush_output(output *out) {
    if (out->text->len >= FLUSH_SIZE)
        write_text(out);
}

void close_output(output *out) {
    write_text(out);
    check_written(out, fflush(out->file) == 0 && fsync(fileno(out->file)) == 0);
    check_written(out, fclose(out->file) == 0);
    g_string_free(out->text, true);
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
