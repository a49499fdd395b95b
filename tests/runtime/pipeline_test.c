/* The pipeline, through the headers of its steps: facts as a value, queries as tuples, the grounder's three steps, and
 * the driver on any number of threads. */
#include "dataset/dataset.h"
#include "support_folder.h"

static lrnn_heap heap;
static const lrnn_model *const model = &lrnn_compiled_model;

static void tear_down(void) {
    cr_expect_eq(heap.used, 0);
    leave_folder();
}

TestSuite(pipeline, .init = enter_folder, .fini = tear_down);

static const char two_examples[] =
    "1 q(a), 0 q(lone) :- [1,0] f(node:b), [0,2] f(c), e(a, b), e(a, c), 0.5 g(a), 3 g(b), note(lone).\n"
    "1 q(x) :- e(x, y), [3,4] f(y), g(x), 2 g(node:z).\n";

static lrnn_dataset *load(const lrnn_data_files *files, lrnn_load_options options) {
    lrnn_dataset *dataset = lrnn_dataset_load(&heap, model, files, 1, &options);
    cr_assert(dataset, "%s", heap.error.message);
    return dataset;
}

static lrnn_grounder *restate_and_ask(const lrnn_dataset *dataset, uint32_t example) {
    lrnn_grounder *grounder = lrnn_restate(&heap, dataset, example, &(lrnn_grounder_options){0});
    cr_assert(grounder, "%s", heap.error.message);
    for (uint32_t i = 0; i < dataset->query_count; i++)
        if (dataset->queries[i].example == example)
            cr_assert(lrnn_ask_query(grounder, &dataset->queries[i]));
    return grounder;
}

static void expect_same_network(const lrnn_network *made, const lrnn_network *loaded) {
    cr_assert(made);
    cr_assert_eq(lrnn_network_bytes(made), lrnn_network_bytes(loaded));
    cr_expect_arr_eq(made, loaded, lrnn_network_bytes(loaded));
}

static void expect_same_networks_again(const lrnn_dataset *dataset) {
    for (uint32_t i = 0; i < dataset->query_count; i++)
        cr_expect(dataset->queries[i].is_derivable, "%s", dataset->queries[i].text);
    for (uint32_t example = 0; example < dataset->example_count; example++) {
        lrnn_grounder *grounder = restate_and_ask(dataset, example);
        expect_same_network(lrnn_ground(grounder), dataset->examples[example].network);
        lrnn_grounder_free(grounder);
    }
}

Test(pipeline, kept_facts_give_the_same_networks_without_their_file) {
    const lrnn_data_files files = {.examples = write_file("examples.txt", two_examples)};
    lrnn_dataset *dataset = load(&files, (lrnn_load_options){.keeps_facts = true});
    cr_assert_eq(remove(files.examples), 0);
    cr_expect_eq(dataset->facts[0]->atom_count, 6);
    expect_same_networks_again(dataset);
    lrnn_dataset_free(dataset);
}

Test(pipeline, facts_that_are_not_kept_are_read_again) {
    const lrnn_data_files files = {.examples = write_file("examples.txt", two_examples)};
    lrnn_dataset *dataset = load(&files, (lrnn_load_options){0});
    cr_expect_null(dataset->facts);
    expect_same_networks_again(dataset);
    write_file(files.examples, "1 q(a) :- g(a).\n");
    cr_expect_null(lrnn_restate(&heap, dataset, 1, &(lrnn_grounder_options){0}));
    cr_expect_str_eq(heap.error.message, "examples.txt has changed since it was read");
    lrnn_dataset_free(dataset);
}

Test(pipeline, deriving_wiring_and_encoding_are_three_steps) {
    const lrnn_data_files files = {.examples = "<examples>", .examples_text = two_examples};
    lrnn_dataset *dataset = load(&files, (lrnn_load_options){0});
    lrnn_grounder *grounder = restate_and_ask(dataset, 1);
    cr_assert(lrnn_derive_answers(grounder));
    uint32_t count;
    const uint32_t atom = lrnn_answers(grounder, &count)->atom;
    cr_expect_neq(lrnn_view_atom(grounder, atom).first_grounding, LRNN_NONE);
    cr_expect_not(lrnn_view_atom(grounder, atom).is_needed);
    cr_assert(lrnn_wire_answers(grounder));
    cr_expect(lrnn_view_atom(grounder, atom).is_needed);
    expect_same_network(lrnn_encode_answers(grounder), dataset->examples[1].network);
    lrnn_grounder_free(grounder);
    lrnn_dataset_free(dataset);
}

Test(pipeline, a_query_gives_back_its_names) {
    const lrnn_data_files files = {
        .examples = "<examples>",
        .examples_text =
            "'Far'( \"it's, (so)\", ''), 'no such', 7(-1.5, 'B'), 'Far'(X, X) :- e('A,b', c), [1,1] f(c)."};
    const char *const wanted[] = {"Far|it's, (so)|", "no such", "7|-1.5|B", "Far|A,b|A,b"};
    lrnn_dataset *dataset = load(&files, (lrnn_load_options){0});
    cr_assert_eq(dataset->query_count, G_N_ELEMENTS(wanted));
    for (uint32_t i = 0; i < dataset->query_count; i++) {
        lrnn_tuple tuple;
        lrnn_query_tuple(&tuple, &dataset->queries[i]);
        g_autoptr(GString) names = g_string_new_len(tuple.predicate.text, tuple.predicate.length);
        for (uint32_t k = 0; k < tuple.arity; k++)
            g_string_append_printf(names, "|%.*s", (int)tuple.arguments[k].length, tuple.arguments[k].text);
        cr_expect_str_eq(names->str, wanted[i]);
    }
    lrnn_dataset_free(dataset);
}

enum { MANY_EXAMPLES = 6000 }; /* several chunks */

/* From line `first_fault` on, every thousandth has a fact of the wrong shape. */
static lrnn_data_files write_many_examples(int first_fault) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (int line = 1; line <= MANY_EXAMPLES; line++) {
        const bool is_faulty = line >= first_fault && (line - first_fault) % 1000 == 0;
        g_string_append_printf(text, "1 q(n%d) :- %s f(b), e(n%d, b), g(n%d).\n", line, is_faulty ? "1" : "[1,2]", line,
                               line);
    }
    return (lrnn_data_files){.examples = write_file("many.txt", text->str)};
}

Test(pipeline, threads_keep_examples_queries_and_facts_in_order) {
    const lrnn_data_files files = write_many_examples(MANY_EXAMPLES + 1);
    lrnn_dataset *dataset = load(&files, (lrnn_load_options){.threads = 4, .keeps_facts = true});
    cr_assert_eq(dataset->query_count, MANY_EXAMPLES);
    uint32_t in_order = 0;
    for (uint32_t i = 0; i < MANY_EXAMPLES; i++) {
        const lrnn_facts *facts = dataset->facts[i];
        const lrnn_text last = facts->constants[facts->constant_count - 1];
        g_autofree char *wanted = g_strdup_printf("q(%.*s)", (int)last.length, last.text);
        in_order += dataset->examples[i].number == i + 1 && dataset->queries[i].example == i &&
                    dataset->queries[i].line == i + 1 && g_str_equal(dataset->queries[i].text, wanted);
    }
    cr_expect_eq(in_order, MANY_EXAMPLES);
    lrnn_dataset_free(dataset);
}

Test(pipeline, the_earliest_failure_wins_and_has_its_place_as_fields) {
    const lrnn_data_files files = write_many_examples(1500);
    for (uint32_t threads = 1; threads <= 4; threads++) {
        heap.error.status = LRNN_OK;
        cr_assert_null(lrnn_dataset_load(&heap, model, &files, 1, &(lrnn_load_options){.threads = threads}));
        cr_expect_eq(heap.error.file_length, strlen(files.examples));
        cr_expect_eq(heap.error.line, 1500);
        cr_expect_eq(heap.error.column, strlen("1 q(n1500) :- ") + 1);
        cr_expect(g_str_has_prefix(heap.error.message + heap.error.cause, "the model takes a vector of 2"));
    }
}
