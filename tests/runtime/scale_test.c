/* Streams, the cache and the shares of ranks. tests/cli/test_scale.py tests what their users see. */
#include "dataset/storage.h"
#include "score/streaming.h"
#include "support_folder.h"
#include "unit/support_heap.h"

static const lrnn_data_files files = {.examples = "examples.txt", .queries = "queries.txt"};

/* Seven examples, whose queries come in reverse. */
static void set_up(void) {
    enter_folder();
    g_autoptr(GString) examples = g_string_new(NULL), queries = g_string_new(NULL);
    for (int i = 0; i < 7; i++) {
        g_string_append_printf(examples, "m(%d) :- 0.%d f(x0), 0.5 f(x%d), word(w%d), word(w%d).\n", i, i, i + 1, i,
                               i % 3 + 10);
        g_string_append_printf(queries, "m(%d) :- %d q.\n", 6 - i, i % 2);
    }
    write_file(files.examples, examples->str);
    write_file(files.queries, queries->str);
}

TestSuite(scale, .init = set_up, .fini = leave_folder);

Test(scale, each_share_has_its_examples_and_its_file_in_the_cache) {
    static const char *const wanted[] = {"7 4 1 ", "5 2 ", "6 3 "};
    for (uint32_t share = 0; share < 3; share++) {
        lrnn_heap heap = {0};
        lrnn_parameters *parameters = lrnn_parameters_new(&lrnn_compiled_model, 0);
        const lrnn_load_options options = {
            .grounder = lrnn_grounding_for(parameters, false), .threads = 2, .share = share, .share_count = 3};
        lrnn_dataset *dataset = lrnn_load_through_cache(&heap, "cache", parameters, &files, 1, &options);
        cr_assert(dataset, "%s", heap.error.message);
        g_autoptr(GString) numbers = g_string_new(NULL);
        for (uint32_t i = 0; i < dataset->query_count; i++)
            g_string_append_printf(numbers, "%u ", dataset->examples[dataset->queries[i].example].number);
        cr_expect_str_eq(numbers->str, wanted[share]);
        lrnn_dataset_free(dataset);
        lrnn_parameters_free(parameters);
    }
    cr_expect_eq(remove_tree("cache"), 3);
}

static void fail_each_allocation(void (*task)(lrnn_heap *, lrnn_parameters *)) {
    failing_allocator allocator = {.has_failed = true};
    for (size_t n = 0; allocator.has_failed; n++) {
        allocator = (failing_allocator){.fail_at = n};
        lrnn_heap heap = failing_heap(&allocator);
        lrnn_parameters *parameters = lrnn_parameters_new(&lrnn_compiled_model, 0);
        task(&heap, parameters);
        lrnn_parameters_free(parameters);
        cr_assert_eq(heap.used, 0, "a leak when allocation %zu fails", n);
        cr_assert_eq(heap.error.status, allocator.has_failed ? LRNN_NO_MEMORY : LRNN_OK, "allocation %zu: '%s'", n,
                     heap.error.message);
    }
    cr_expect_gt(allocator.fail_at, 5);
}

static void score_a_stream(lrnn_heap *heap, lrnn_parameters *parameters) {
    lrnn_heap row_heap = {.allocator = heap->allocator};
    lrnn_kept_rows kept = lrnn_no_kept_rows(&row_heap, parameters->model, &files);
    lrnn_streaming streaming = {.parameters = parameters, .take = lrnn_keep_rows, .user = &kept, .row_heap = &row_heap};
    streaming.loading.needs_targets = true;
    lrnn_scores scores = {0};
    lrnn_objective objective;
    lrnn_dataset_free(lrnn_predict_stream(&streaming, heap, &files));
    if (heap->error.status == LRNN_OK && !(lrnn_choose_objective_of(&objective, &kept.outcomes, NULL) &&
                                           lrnn_score_stream(&scores, &kept.outcomes, objective)))
        heap->error = row_heap.error;
    lrnn_scores_free(&scores);
    lrnn_kept_rows_free(&kept);
    heap->used += row_heap.used;
}

Test(scale, a_stream_survives_every_failed_allocation) {
    fail_each_allocation(score_a_stream);
}

static void load_through_the_cache(lrnn_heap *heap, lrnn_parameters *parameters) {
    const lrnn_load_options options = {.grounder = lrnn_grounding_for(parameters, false)};
    lrnn_dataset_free(lrnn_load_through_cache(heap, "cache", parameters, &files, 1, &options));
}

Test(scale, the_cache_survives_every_failed_allocation) {
    fail_each_allocation(load_through_the_cache); /* cold */
    fail_each_allocation(load_through_the_cache); /* warm */
    cr_expect_eq(remove_tree("cache"), 1);
}
