/* Linked with a model. usage: hash_client [EXAMPLES [CACHE]]
 * Prints for each query the two hashes of its example, and whether it is stated. Without a file, it uses tables. */
#include "api/instance.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* ? q(b) :- 0.1 f(b), e(a, b), [2, 0] unread(a). */
static void add_tables(lrnn_data *data) {
    static const char *const names[] = {"a", "b"};
    static const int64_t numbers[] = {0, 1};
    static const double rounded = 0.1f, vector[] = {2, 0}, gap = NAN;
    const lrnn_column both[] = {{numbers, names, 2}, {numbers + 1, names, 2}};
    lrnn_data_add_facts(data, &(lrnn_table){"unread", 1, NULL, both, 1, vector, 2});
    lrnn_data_add_facts(data, &(lrnn_table){"e", 1, NULL, both, 2, NULL, 0});
    lrnn_data_add_facts(data, &(lrnn_table){"f", 1, NULL, both + 1, 1, &rounded, 1});
    lrnn_data_add_queries(data, &(lrnn_table){"q", 1, NULL, both + 1, 1, &gap, 1});
}

int main(int count, char **words) {
    lrnn_instance *instance = lrnn_instance_new();
    lrnn_data *data = lrnn_data_new(instance);
    if (count > 2)
        lrnn_instance_set_option(instance, "cache", words[2]);
    if (count > 1)
        lrnn_data_add_files(data, words[1], NULL);
    else
        add_tables(data);
    const bool is_ground = lrnn_data_ground(data) == LRNN_RESULT_OK;
    for (uint32_t i = 0; is_ground && i < data->dataset->query_count; i++) {
        const lrnn_query *query = &data->dataset->queries[i];
        const lrnn_example *example = &data->dataset->examples[query->example];
        printf("%016" PRIx64 " %016" PRIx64 " %d\n", example->facts_hash, example->form_hash, query->is_stated);
    }
    fputs(instance->heap.error.message, stderr);
    lrnn_data_free(data);
    lrnn_instance_free(instance);
    return !is_ground;
}
