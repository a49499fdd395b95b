/* Goes through the C API with model.lrnn, and prints all that it gets. A call that fails is made once more, since the
 * instance must stay usable; if it fails again, the program ends with its message. */
#include "lrnn.h"

#include <stdbool.h>
#include <stdio.h>

#define GETS(value) ((value) || (value))
#define DOES(call) GETS((call) == LRNN_RESULT_OK)

enum { QUERIES = 2, WIDTH = 2 };

static bool print_json(const char *json) {
    return json && (puts(json), true);
}

static bool print_numbers(const double *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        printf("%.9g\n", numbers[i]);
    return true;
}

static bool use_tables(lrnn_instance *instance, lrnn_data *data) {
    static const int64_t examples[QUERIES] = {0, 1}, nodes[QUERIES] = {0, 1};
    static const char *const names[] = {"a", "new"};
    static const double features[QUERIES * WIDTH] = {1, 2, 3, 4}, targets[QUERIES] = {1, 0};
    const lrnn_column column = {nodes, names, QUERIES};
    const lrnn_table facts = {"v", QUERIES, examples, &column, 1, features, WIDTH};
    const lrnn_table queries = {"q", QUERIES, examples, NULL, 0, targets, 1};
    const lrnn_subset all = {.data = data};
    double values[QUERIES], slopes[QUERIES * WIDTH], mix[WIDTH * WIDTH], *const wanted[] = {slopes};
    const size_t size = sizeof mix / sizeof *mix;
    return DOES(lrnn_data_add_facts(data, &facts)) && DOES(lrnn_data_add_queries(data, &queries)) &&
           DOES(lrnn_data_ground(data)) && DOES(lrnn_subset_predict(values, QUERIES, &all)) &&
           print_numbers(values, QUERIES) && DOES(lrnn_subset_backward(wanted, &all, targets, QUERIES)) &&
           print_numbers(slopes, size) && DOES(lrnn_weight_gradient(mix, size, instance, "mix")) &&
           print_numbers(mix, size) && DOES(lrnn_weight_write(instance, "mix", features, size));
}

/* Training that fails after its last step keeps what it has learned. */
static bool fit_anew(lrnn_instance *instance, const lrnn_subset *training, const lrnn_subset *validation) {
    return lrnn_weights_reset(instance) == LRNN_RESULT_OK && print_json(lrnn_subset_fit(training, validation));
}

static bool use_texts(lrnn_instance *instance, lrnn_data *data) {
    static const double factors[] = {1, 2, 1, 1, 1};
    const lrnn_subset all = {.data = data}, some = {data, (const uint32_t[]){0, 1}, 2};
    const lrnn_subset others = {data, (const uint32_t[]){2, 3, 4}, 3};
    double loss;
    return DOES(lrnn_data_add_files(data, "examples.txt", NULL)) &&
           DOES(lrnn_data_add_text(data, "[1,1] v(a).", "1 q.")) && DOES(lrnn_data_ground(data)) &&
           DOES(lrnn_data_weigh_queries(data, factors, sizeof factors / sizeof *factors)) &&
           DOES(lrnn_subset_step(&loss, &some)) && print_numbers(&loss, 1) && DOES(lrnn_subset_epoch(&loss, &some)) &&
           GETS(fit_anew(instance, &others, &some)) && GETS(print_json(lrnn_subset_score(&all, NULL, 0))) &&
           DOES(lrnn_weights_reset(instance)) &&
           GETS(print_json(lrnn_subset_cross_validate(&all, (const uint32_t[]){0, 0, 1, 1, 1})));
}

static bool use_data(lrnn_instance *instance, bool (*use)(lrnn_instance *instance, lrnn_data *data)) {
    lrnn_data *data = NULL;
    const bool is_used = GETS(data = lrnn_data_new(instance)) && use(instance, data);
    if (!is_used)
        fprintf(stderr, "client: error: %s\n", data ? lrnn_instance_message(instance) : "out of memory");
    lrnn_data_free(data);
    return is_used;
}

static bool start(lrnn_instance *instance, lrnn_data *unused) {
    (void)unused;
    return GETS(lrnn_weight_key(instance, 0)) && DOES(lrnn_instance_set_option(instance, "threads", "1")) &&
           GETS(print_json(lrnn_instance_describe(instance))) &&
           DOES(lrnn_weights_import(NULL, instance, "trained.safetensors")) &&
           DOES(lrnn_weights_load(instance, "trained.safetensors"));
}

static bool finish(lrnn_instance *instance, lrnn_data *unused) {
    (void)unused;
    return DOES(lrnn_weights_save(instance, "old.safetensors"));
}

int main(void) {
    lrnn_instance *instance = lrnn_instance_new();
    if (!instance)
        fputs("client: error: out of memory\n", stderr);
    const bool is_done = instance && use_data(instance, start) && use_data(instance, use_tables) &&
                         use_data(instance, use_texts) && use_data(instance, finish);
    lrnn_instance_free(instance);
    const bool is_printed = fflush(stdout) == 0 && !ferror(stdout);
    if (!is_printed)
        fputs("client: error: cannot write to standard output\n", stderr);
    return is_done && is_printed ? 0 : 1;
}
