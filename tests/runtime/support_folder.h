/* A scratch folder that a test runs in: TestSuite(name, .init = enter_folder, .fini = leave_folder).
 * Criterion gives each test a process of its own. */
#ifndef SUPPORT_FOLDER_H
#define SUPPORT_FOLDER_H

#include <criterion/criterion.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static inline void enter_folder(void) {
    g_autofree char *folder = g_dir_make_tmp("lrnn-test-XXXXXX", NULL);
    cr_assert(folder && chdir(folder) == 0);
}

/* Returns how many files and folders were directly in it. */
static inline int remove_tree(const char *path) {
    int count = 0;
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder)); count++) {
        g_autofree char *inner = g_build_filename(path, name, NULL);
        remove_tree(inner);
    }
    cr_expect_eq(remove(path), 0);
    return count;
}

static inline void leave_folder(void) {
    g_autofree char *folder = g_get_current_dir();
    cr_assert(strstr(folder, "lrnn-test-"));
    remove_tree(folder);
}

/* Returns the path. */
static inline const char *write_file(const char *path, const char *text) {
    FILE *out = fopen(path, "w");
    cr_assert(out && fputs(text, out) >= 0);
    cr_assert_eq(fclose(out), 0);
    return path;
}

#endif
