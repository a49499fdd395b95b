/* Linked with a model: explains and shows each atom that is named after the data, failing each allocation in turn.
 * Prints how many it failed, or stops at the first failure that is not reported or that leaks. */
#include "cli/print.h"
#include "unit/support_heap.h"

static bool survives(lrnn_parameters *parameters, failing_allocator *allocator, const char *data, const char *atom,
                     FILE *out) {
    lrnn_heap heap = failing_heap(allocator);
    const lrnn_data_files files = {.examples = data};
    lrnn_dataset_free(lrnn_print_explanations(out, &heap, parameters, &files, &(lrnn_explain_options){.query = atom}));
    if (heap.error.status == LRNN_OK)
        lrnn_dataset_free(lrnn_print_atoms(out, &heap, parameters, &files, atom, false));
    if (heap.used == 0 && heap.error.status == (allocator->has_failed ? LRNN_NO_MEMORY : LRNN_OK))
        return true;
    fprintf(stderr, "%s, allocation %zu: %zu bytes left, and '%s'\n", atom, allocator->fail_at, heap.used,
            heap.error.message);
    return false;
}

int main(int count, char **arguments) {
    lrnn_parameters *parameters = lrnn_parameters_new(&lrnn_compiled_model, 0);
    FILE *out = tmpfile();
    bool is_sound = parameters && out;
    size_t failures = 0;
    for (int i = 2; i < count; i++) {
        failing_allocator allocator = {.has_failed = true};
        for (size_t n = 0; is_sound && allocator.has_failed; n++, failures++) {
            allocator = (failing_allocator){.fail_at = n};
            is_sound = survives(parameters, &allocator, arguments[1], arguments[i], out);
        }
    }
    printf("%zu\n", failures);
    lrnn_parameters_free(parameters);
    return out && fclose(out) == 0 && is_sound ? EXIT_SUCCESS : EXIT_FAILURE;
}
