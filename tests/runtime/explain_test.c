/* Explaining and showing atoms when memory runs out. tests/cli/test_explain.py tests what an explanation says. */
#include "api/instance.h"
#include "support_folder.h"
#include "unit/support_heap.h"

TestSuite(explain, .init = enter_folder, .fini = leave_folder);

static int ignore(void *user, const lrnn_query_info *query, const double *value) {
    (void)user, (void)query, (void)value;
    return 0;
}

/* Returns whether the atom took that many allocations. */
static bool explain_failing_at(size_t allocation, lrnn_data *data, const char *atom) {
    failing_allocator allocator = {.fail_at = allocation};
    lrnn_heap *heap = &data->instance->heap;
    const lrnn_heap own = *heap;
    *heap = failing_heap(&allocator);
    if (lrnn_data_explain(data, &(lrnn_explain_options){.query = atom}))
        lrnn_data_show(data, atom, ignore, NULL);
    cr_assert_eq(heap->used, 0, "%s leaks when allocation %zu fails", atom, allocation);
    cr_assert_eq(heap->error.status, allocator.has_failed ? LRNN_NO_MEMORY : LRNN_OK, "%s, allocation %zu: '%s'", atom,
                 allocation, heap->error.message);
    *heap = own;
    return allocator.has_failed;
}

Test(explain, reports_each_failed_allocation_and_leaks_nothing) {
    static const char *const atoms[] = {"top", "cyclic", "attention(a,Y)", "both(X)", "ring(new)"};
    write_file("graph.txt", "[1,0] f(a), [1,0] f(b), [-0.5,2] f(c), 0.5 s(a), 0.5 s(b), 1 s(c),"
                            "e(a,b), e(b,a), e(a,c), e(c,c).");
    lrnn_instance *instance = lrnn_instance_new();
    lrnn_data *data = lrnn_data_new(instance);
    lrnn_instance_set_option(instance, "random-weights", "true");
    cr_assert_eq(lrnn_data_add_files(data, "graph.txt", NULL), LRNN_RESULT_OK);
    size_t failures = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(atoms); i++)
        for (size_t allocation = 0; explain_failing_at(allocation, data, atoms[i]); allocation++)
            failures++;
    cr_expect_gt(failures, 500);
    lrnn_data_free(data);
    lrnn_instance_free(instance);
}
