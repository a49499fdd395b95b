#include "base/output_file.h"
#include "unit/support_weights.h"
#include "weights/file.h"

#include <criterion/criterion.h>
#include <glib.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Criterion gives each test a process of its own. */
static char *folder, *path;
static lrnn_model narrow, wide;
static lrnn_parameters *saved;
static lrnn_heap heap;

static void set_up(void) {
    folder = g_dir_make_tmp("lrnn-weights-XXXXXX", NULL);
    path = g_build_filename(folder, "w.safetensors", NULL);
    narrow = sample_weights_model(sizeof(float));
    wide = sample_weights_model(sizeof(double));
    saved = lrnn_parameters_new(&narrow, 1);
    sample_embed_pair(saved, "grizzly \"bear\"", "a,b");
    sample_embed_single(saved, "red");
    sample_see_all(saved);
    cr_assert(lrnn_save_weights(&heap, path, saved), "%s", heap.error.message);
}

static void tear_down(void) {
    remove(path);
    cr_expect_eq(rmdir(folder), 0, "a temporary file was left behind");
    cr_expect_eq(heap.used, 0);
    lrnn_parameters_free(saved);
    g_free(path);
    g_free(folder);
}

TestSuite(weights_file, .init = set_up, .fini = tear_down);

static GString *contents(void) {
    char *bytes;
    gsize size;
    cr_assert(g_file_get_contents(path, &bytes, &size, NULL));
    GString *text = g_string_new_len(bytes, (gssize)size);
    g_free(bytes);
    return text;
}

static void overwrite(const char *bytes, size_t size) {
    remove(path);
    cr_assert(g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

/* Replaces a text of the header by one of the same length. */
static void edit_header(const char *old, const char *new) {
    GString *file = contents();
    char *found = strstr(file->str + 8, old);
    cr_assert_not_null(found);
    memcpy(found, new, strlen(old)); // NOLINT(bugprone-not-null-terminated-result)
    overwrite(file->str, file->len);
    g_string_free(file, true);
}

static bool loads_as(const lrnn_model *model, const lrnn_parameters *wanted) {
    lrnn_parameters *loaded = lrnn_parameters_new(model, 99);
    heap.error = (lrnn_error){0};
    const bool agrees = lrnn_load_weights(loaded, &heap, path) && sample_values_agree(wanted, loaded) &&
                        sample_values_agree(loaded, wanted) && lrnn_unseen_count(loaded) == 0;
    lrnn_parameters_free(loaded);
    return agrees;
}

static void expect_refusal(const lrnn_model *model, const char *cause) {
    cr_expect_not(loads_as(model, saved));
    cr_expect(strstr(heap.error.message, path) && strstr(heap.error.message, cause), "'%s' in: %s", cause,
              heap.error.message);
}

/* The sample was saved as set_up does, so this also shows that a seed still draws the same weights. */
Test(weights_file, version_1_still_opens) {
    char *tests = g_path_get_dirname(__FILE__),
         *sample = g_build_filename(tests, "../weights/layout-1.safetensors", NULL);
    lrnn_parameters *loaded = lrnn_parameters_new(&narrow, 99);
    cr_expect(lrnn_load_weights(loaded, &heap, sample), "%s", heap.error.message);
    cr_expect(sample_values_agree(saved, loaded));
    lrnn_parameters_free(loaded);
    g_free(sample);
    g_free(tests);
}

Test(weights_file, each_precision_reads_the_other) {
    cr_expect(loads_as(&narrow, saved));
    lrnn_parameters *doubles = lrnn_parameters_new(&wide, 2);
    cr_assert(lrnn_load_weights(doubles, &heap, path));
    cr_expect_eq(lrnn_tensor_get(doubles, SAMPLE_FIXED, 0), 0.1, "the template's constant is more exact");
    cr_assert(lrnn_save_weights(&heap, path, doubles));
    cr_expect(loads_as(&narrow, saved));
    lrnn_tensor_set(doubles, SAMPLE_GIVEN, 0, 1e300);
    cr_assert(lrnn_save_weights(&heap, path, doubles));
    expect_refusal(&narrow, "'given' has a value that is not finite");
    lrnn_parameters_free(doubles);
}

Test(weights_file, bytes_depend_on_neither_order_nor_unseen_atoms) {
    GString *before = contents();
    lrnn_parameters *reordered = lrnn_parameters_new(&narrow, 1);
    sample_embed_single(reordered, "red");
    sample_embed_pair(reordered, "grizzly \"bear\"", "a,b");
    sample_see_all(reordered);
    sample_embed_single(reordered, "unseen");
    cr_assert(lrnn_save_weights(&heap, path, reordered));
    GString *after = contents();
    cr_expect(g_string_equal(before, after));
    g_string_free(after, true);
    g_string_free(before, true);
    lrnn_parameters_free(reordered);
}

Test(weights_file, holds_many_tensors) {
    for (int i = 0; i < 20000; i++) {
        char name[16];
        snprintf(name, sizeof name, "e%d", i);
        saved->new_atoms_are_zero = false;
        sample_embed_pair(saved, name, "x");
    }
    sample_see_all(saved);
    cr_assert(lrnn_save_weights(&heap, path, saved));
    cr_expect(loads_as(&narrow, saved));
}

Test(weights_file, every_truncation_and_changed_byte_is_refused) {
    GString *file = contents();
    for (size_t at = 0; at < file->len; at++) {
        overwrite(file->str, at);
        expect_refusal(&narrow, "truncated");
        file->str[at] ^= 1;
        overwrite(file->str, file->len);
        expect_refusal(&narrow, ": error: ");
        file->str[at] ^= 1;
    }
    overwrite(file->str, file->len + 1);
    expect_refusal(&narrow, "past its last tensor");
    g_string_free(file, true);
}

Test(weights_file, without_a_checksum_the_rest_is_still_checked) {
    GString *file = contents();
    const char *checksum = strstr(file->str + 8, "\"checksum\":") + strlen("\"checksum\":");
    char *quoted = g_strndup(checksum, 18);
    edit_header(quoted, "\"none\"            ");
    cr_expect(loads_as(&narrow, saved));
    edit_header("\"drawn\"", "\"given\"");
    expect_refusal(&narrow, "tensor 'given' twice");
    edit_header("[2,3]", "[3,2]");
    expect_refusal(&narrow, "with the shape [2,3]");
    edit_header("\"fixed\"", "\"other\"");
    expect_refusal(&narrow, "no weight 'other'");
    g_free(quoted);
    g_string_free(file, true);
}

Test(weights_file, foreign_files_are_refused) {
    edit_header("\"version\":\"1\"", "\"version\":\"2\"");
    expect_refusal(&narrow, "format version '2'");
    edit_header("lrnn-weights", "some-tensors");
    expect_refusal(&narrow, "not a weights file of lrnnc");
    overwrite("1 q :- a, b, c.\n", 16);
    expect_refusal(&narrow, "not in the safetensors format");
    remove(path);
    expect_refusal(&narrow, "cannot read it");
}

Test(weights_file, another_template_is_told_what_differs) {
    lrnn_model other = narrow;
    other.signature = "first rule\nthird rule";
    expect_refusal(&other, "only the template has: third rule\n  only the weights have: second rule");
    other.signature = "second rule\nfirst rule";
    expect_refusal(&other, "orders or repeats its rules differently");
}

Test(weights_file, an_old_file_survives_failures) {
    lrnn_parameters *diverged = lrnn_parameters_copy(saved);
    lrnn_tensor_set(diverged, SAMPLE_DRAWN, 1, INFINITY);
    cr_expect_not(lrnn_save_weights(&heap, path, diverged));
    cr_expect_not_null(strstr(heap.error.message, "'drawn' is not finite"));

    lrnn_tensor_set(diverged, SAMPLE_DRAWN, 1, 5);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual.rlim_max});
    const bool is_saved = lrnn_save_weights(&heap, path, diverged);
    setrlimit(RLIMIT_FSIZE, &usual);
    cr_expect_not(is_saved);
    cr_expect(loads_as(&narrow, saved));
    lrnn_parameters_free(diverged);
}

Test(weights_file, replacing_keeps_links_and_permissions) {
    char *link = g_build_filename(folder, "link", NULL);
    cr_assert(symlink(path, link) == 0 && chmod(path, 0640) == 0);
    lrnn_tensor_set(saved, SAMPLE_DRAWN, 0, 3);
    cr_expect(lrnn_save_weights(&heap, link, saved) && loads_as(&narrow, saved));
    struct stat status;
    cr_expect(stat(path, &status) == 0 && (status.st_mode & 0777) == 0640);
    remove(link);
    g_free(link);
}

Test(weights_file, an_unwritable_path_is_found_without_writing) {
    char *inside_file = g_build_filename(path, "w", NULL), *inside_nothing = g_build_filename(folder, "no", "w", NULL);
    const char *const paths[] = {folder, inside_file, inside_nothing, ""};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        cr_expect_not(lrnn_check_writable(&(lrnn_error){0}, paths[i], &lrnn_weights_kind), "%s", paths[i]);
    cr_expect(lrnn_check_writable(&heap.error, path, &lrnn_weights_kind) && loads_as(&narrow, saved));
    g_free(inside_nothing);
    g_free(inside_file);
}
