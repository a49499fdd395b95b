/* Any bytes as an examples file, and after FUZZ_QUERIES a queries file: read, ground, predicted and learnt from by
 * model.lrnn. */
#include "input.h"

#include "lrnn.h"

#include <stdlib.h>

static void ignore_warning(void *user, const char *name, const char *place, const char *text) {
    (void)user, (void)place;
    fuzz_require(name[0] && text[0], "a warning has a name and a text");
}

static bool predict_and_learn(lrnn_data *data) {
    const lrnn_subset all = {.data = data};
    const size_t size = lrnn_subset_size(&all);
    double *values = calloc(size + 1, sizeof *values);
    const bool is_predicted = lrnn_subset_predict(values, size, &all) == LRNN_RESULT_OK;
    free(values);
    return is_predicted && lrnn_subset_step(NULL, &all) == LRNN_RESULT_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    fuzz_part examples = {bytes, size};
    const fuzz_part queries = fuzz_split(&examples, FUZZ_QUERIES);
    lrnn_instance *instance = lrnn_instance_new();
    fuzz_require(lrnn_instance_set_option(instance, "threads", "1") == LRNN_RESULT_OK, "the model starts");
    lrnn_instance_set_callbacks(instance, NULL, ignore_warning, NULL);
    lrnn_data *data = lrnn_data_new(instance);
    const char *queries_path = queries.bytes ? fuzz_file(1, &queries, 1) : NULL;
    const bool is_used = lrnn_data_add_files(data, fuzz_file(0, &examples, 1), queries_path) == LRNN_RESULT_OK &&
                         lrnn_data_ground(data) == LRNN_RESULT_OK && predict_and_learn(data);
    fuzz_require(is_used || lrnn_instance_message(instance)[0], "a refusal has a message");
    lrnn_data_free(data);
    lrnn_instance_free(instance);
    return 0;
}
