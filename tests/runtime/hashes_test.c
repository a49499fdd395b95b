/* The hashes that tell equal examples, for splits and for weights files. Two examples have the same form if renaming
 * constants turns the facts of one into those of the other. */
#include "api/instance.h"
#include "support_folder.h"

#include <math.h>

static lrnn_instance *instance;
static lrnn_data *data;

static void start_over(void) {
    lrnn_data_free(data);
    lrnn_instance_free(instance);
    instance = lrnn_instance_new();
    data = lrnn_data_new(instance);
}

static void tear_down(void) {
    lrnn_data_free(data);
    lrnn_instance_free(instance);
    leave_folder();
}

TestSuite(hashes, .init = enter_folder, .fini = tear_down);

static const lrnn_dataset *ground(void) {
    cr_assert_eq(lrnn_data_ground(data), LRNN_RESULT_OK, "%s", instance->heap.error.message);
    return data->dataset;
}

/* The dataset is good until the next call. `cache` is a folder, or NULL. */
static const lrnn_dataset *load(const char *examples, const char *cache) {
    start_over();
    if (cache)
        lrnn_instance_set_option(instance, "cache", cache);
    lrnn_data_add_files(data, write_file("examples.txt", examples), NULL);
    return ground();
}

typedef enum { SAME_FACTS, SAME_FORM, DIFFERENT } likeness;

static void expect_likeness(const char *first, const char *second, likeness wanted) {
    g_autofree char *text = g_strdup_printf("1 q(a) :- %s.\n0 q(z) :- %s.\n", first, second);
    const lrnn_example *pair = load(text, NULL)->examples;
    cr_expect_eq(pair[0].facts_hash == pair[1].facts_hash, wanted == SAME_FACTS, "the facts of\n%s", text);
    cr_expect_eq(pair[0].form_hash == pair[1].form_hash, wanted != DIFFERENT, "the forms of\n%s", text);
}

Test(hashes, order_spelling_and_repeats_do_not_matter) {
    expect_likeness("0.5 f(a), e(a, b), note(b)", "note(b), 1.0 e('a',b), <.5> f(a), e(a, b), 1 note(b)", SAME_FACTS);
}

Test(hashes, renamed_constants_keep_the_form) {
    expect_likeness("0.5 f(a), e(a, b), colour(b, red), word(a, cat), note(a, b, c)",
                    "note(z, 7, x), word(z, cat), colour(7, red), e(z, 7), 0.5 f(z)", SAME_FORM);
}

#define RING "e(1, 2), e(2, 3), e(3, 4), e(4, 5), e(5, 6), e(6, 7), e(7, 8), e(8, 1)"

Test(hashes, what_differs_has_another_form) {
    expect_likeness("0.5 f(a)", "0.25 f(a)", DIFFERENT);
    expect_likeness("1 f(a), 2 f(b)", "1.5 f(a), 1.5 f(b)", DIFFERENT);
    expect_likeness("f(a), e(a, b)", "f(a), e(b, a)", DIFFERENT);
    expect_likeness("e(a, a)", "e(a, b)", DIFFERENT);
    expect_likeness("colour(a, red)", "colour(a, blue)", DIFFERENT);
    expect_likeness("word(a, cat), word(z, cat)", "word(a, dog), word(z, dog)", DIFFERENT);
    expect_likeness("f(cat:a)", "f(dog:a)", DIFFERENT);
    expect_likeness("f(a), [1, 2] note(a)", "f(a), [2, 1] note(a)", DIFFERENT);
    expect_likeness("f(a), sunny", "f(a), rainy", DIFFERENT);
    expect_likeness("f(1), f(4), " RING, "f(1), f(5), " RING, DIFFERENT);
}

static const char pinned[] = "? q(b) :- 0.1 f(b), e(a, b), [2, 0] unread(a).";

static const lrnn_dataset *load_pinned_from_tables(void) {
    static const char *const names[] = {"a", "b"};
    static const int64_t numbers[] = {0, 1};
    static const double rounded = 0.1f, vector[] = {2, 0}, gap = NAN;
    const lrnn_column both[] = {{numbers, names, 2}, {numbers + 1, names, 2}};
    start_over();
    lrnn_data_add_facts(data, &(lrnn_table){"unread", 1, NULL, both, 1, vector, 2});
    lrnn_data_add_facts(data, &(lrnn_table){"e", 1, NULL, both, 2, NULL, 0});
    lrnn_data_add_facts(data, &(lrnn_table){"f", 1, NULL, both + 1, 1, &rounded, 1});
    lrnn_data_add_queries(data, &(lrnn_table){"q", 1, NULL, both + 1, 1, &gap, 1});
    return ground();
}

static void expect_pinned(const lrnn_dataset *dataset, const char *source) {
    cr_assert_eq(dataset->query_count, 1, "from %s", source);
    cr_expect_eq(dataset->examples[0].facts_hash, 0x7bdbd20335ab5d29, "from %s", source);
    cr_expect_eq(dataset->examples[0].form_hash, 0xcf0927ae8b3630e9, "from %s", source);
    cr_expect_not(dataset->queries[0].is_stated, "from %s", source);
}

/* Weights files hold them. */
Test(hashes, never_change_with_the_source_or_the_version) {
    expect_pinned(load_pinned_from_tables(), "tables");
    expect_pinned(load(pinned, NULL), "a file");
    expect_pinned(load(pinned, "cache"), "a cold cache");
    expect_pinned(load(pinned, "cache"), "a warm cache");
}

Test(hashes, tell_which_queries_are_stated_as_facts) {
    static const char text[] = "f(a), q(a), q(b), q(c), note(a), note(b) :- "
                               "f(a), q(a), q(b), e(a, b), e(b, a), f(b), q(c), note(a).";
    static const bool wanted[] = {true, false, false, true, true, false};
    for (int is_warm = 0; is_warm < 2; is_warm++) {
        const lrnn_dataset *dataset = load(text, "cache");
        cr_assert_eq(dataset->query_count, G_N_ELEMENTS(wanted));
        for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
            cr_expect_eq(dataset->queries[i].is_stated, wanted[i], "query %zu", i);
    }
}
