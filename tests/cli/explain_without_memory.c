/* Linked with a model: explains and shows each atom that is named after the data, failing each allocation in turn.
 * Prints how many it failed, or stops at the first failure that is not reported or that leaks. */
#include "api/instance.h"
#include "unit/support_heap.h"

static int ignore(void *user, const lrnn_query_info *query, const double *value) {
    (void)user, (void)query, (void)value;
    return 0;
}

static bool survives(lrnn_data *data, failing_allocator *allocator, const char *atom) {
    lrnn_heap *heap = &data->instance->heap;
    const lrnn_heap own = *heap;
    *heap = failing_heap(allocator);
    if (lrnn_data_explain(data, &(lrnn_explain_options){.query = atom}))
        lrnn_data_show(data, atom, ignore, NULL);
    const bool is_sound = heap->used == 0 && heap->error.status == (allocator->has_failed ? LRNN_NO_MEMORY : LRNN_OK);
    if (!is_sound)
        fprintf(stderr, "%s, allocation %zu: %zu bytes left, and '%s'\n", atom, allocator->fail_at, heap->used,
                heap->error.message);
    *heap = own;
    return is_sound;
}

int main(int count, char **arguments) {
    lrnn_instance *instance = lrnn_instance_new();
    lrnn_data *data = lrnn_data_new(instance);
    lrnn_instance_set_option(instance, "random-weights", "true");
    bool is_sound = lrnn_data_add_files(data, arguments[1], NULL) == LRNN_RESULT_OK;
    size_t failures = 0;
    for (int i = 2; i < count; i++) {
        failing_allocator allocator = {.has_failed = true};
        for (size_t n = 0; is_sound && allocator.has_failed; n++, failures++) {
            allocator = (failing_allocator){.fail_at = n};
            is_sound = survives(data, &allocator, arguments[i]);
        }
    }
    printf("%zu\n", failures);
    lrnn_data_free(data);
    lrnn_instance_free(instance);
    return is_sound ? EXIT_SUCCESS : EXIT_FAILURE;
}
