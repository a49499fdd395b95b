/* Linked with a model. usage: scale_client CACHE EXAMPLES QUERIES
 * Prints the examples of each of three shares, then fails each allocation of a flow and of the cache in turn. */
#include "dataset/storage.h"
#include "score/flow.h"
#include "unit/support_heap.h"

#include <stdio.h>

enum { SHARES = 3 };

static bool print_share(const char *cache, const lrnn_data_files *files, uint32_t share) {
    lrnn_heap heap = {0};
    lrnn_parameters *parameters = lrnn_parameters_new(&lrnn_compiled_model, 0);
    const lrnn_load_options options = {
        .grounder = lrnn_grounding_for(parameters, false), .threads = 2, .share = share, .share_count = SHARES};
    lrnn_dataset *dataset = lrnn_load_through_cache(&heap, cache, parameters, files, 1, &options);
    for (uint32_t i = 0; dataset && i < dataset->query_count; i++)
        printf("%u ", dataset->examples[dataset->queries[i].example].number);
    puts(heap.error.message);
    lrnn_dataset_free(dataset);
    lrnn_parameters_free(parameters);
    return heap.error.status == LRNN_OK;
}

static void score_a_flow(lrnn_heap *heap, const lrnn_parameters *parameters, const lrnn_data_files *files) {
    lrnn_heap row_heap = {.allocator = heap->allocator};
    lrnn_kept_rows kept = lrnn_no_kept_rows(&row_heap, parameters->model, files);
    lrnn_flow flow = {.parameters = parameters, .take = lrnn_keep_rows, .user = &kept, .row_heap = &row_heap};
    flow.loading.needs_targets = true;
    lrnn_scores scores = {0};
    lrnn_objective objective;
    lrnn_dataset_free(lrnn_run_flow(&flow, heap, files));
    if (heap->error.status == LRNN_OK &&
        !(lrnn_choose_objective_of(&objective, &kept.outcomes, NULL) &&
          lrnn_scores_start_of(&scores, &kept.outcomes, objective) && lrnn_score_outcomes(&scores, &kept.outcomes)))
        heap->error = row_heap.error;
    lrnn_scores_free(&scores);
    lrnn_kept_rows_free(&kept);
    heap->used += row_heap.used;
}

static bool survives(failing_allocator *allocator, const char *cache, const lrnn_data_files *files, bool streams) {
    lrnn_heap heap = failing_heap(allocator);
    lrnn_parameters *parameters = lrnn_parameters_new(&lrnn_compiled_model, 0);
    const lrnn_load_options options = {.grounder = lrnn_grounding_for(parameters, false)};
    if (streams)
        score_a_flow(&heap, parameters, files);
    else
        lrnn_dataset_free(lrnn_load_through_cache(&heap, cache, parameters, files, 1, &options));
    lrnn_parameters_free(parameters);
    if (heap.used == 0 && heap.error.status == (allocator->has_failed ? LRNN_NO_MEMORY : LRNN_OK))
        return true;
    fprintf(stderr, "allocation %zu: %zu bytes left, and '%s'\n", allocator->fail_at, heap.used, heap.error.message);
    return false;
}

int main(int count, char **arguments) {
    if (count != 4)
        return EXIT_FAILURE;
    const lrnn_data_files files = {.examples = arguments[2], .queries = arguments[3]};
    bool is_sound = true;
    for (uint32_t share = 0; share < SHARES; share++)
        is_sound &= print_share(arguments[1], &files, share);
    for (int stage = 0; stage < 3; stage++) { /* a flow, a cold cache and a warm one */
        failing_allocator allocator = {.has_failed = true};
        for (size_t n = 0; is_sound && allocator.has_failed; n++) {
            allocator = (failing_allocator){.fail_at = n};
            is_sound = survives(&allocator, arguments[1], &files, stage == 0);
        }
        printf("%zu\n", allocator.fail_at);
    }
    return is_sound ? EXIT_SUCCESS : EXIT_FAILURE;
}
