/* A client of the C API, for the template in test_api.py. It prints each check that fails. */
#include <lrnn.h>

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { EXAMPLES = 300, ATOMS = 3, ROWS = EXAMPLES * ATOMS, WIDTH = 2 };

typedef struct {
    lrnn_instance *instance;
    int failures, warnings, epochs_left;

    /* Facts with their examples interleaved, and queries with theirs reversed. */
    int64_t examples[ROWS], atoms[ROWS], kinds[ROWS], asked[EXAMPLES];
    double features[ROWS][WIDTH], targets[EXAMPLES];
} client;

#define CHECK(c, condition) check(c, condition, __LINE__, #condition)
#define OK(c, call) CHECK(c, (call) == LRNN_RESULT_OK)
#define REFUSED(c, call, words)                                                                                        \
    CHECK(c, (call) == LRNN_RESULT_BAD_INPUT && strstr(lrnn_instance_message((c)->instance), words))

static const char *const kind_names[] = {"c", "Heavy metal"};

static void check(client *c, int holds, int line, const char *text) {
    if (!holds)
        printf("line %d: %s (%s)\n", line, text, lrnn_instance_message(c->instance));
    c->failures += !holds;
}

static void fill_columns(client *c) {
    for (int row = 0; row < ROWS; row++) {
        c->examples[row] = (int64_t)(row % EXAMPLES) * 9000; /* far apart */
        c->atoms[row] = row / EXAMPLES - 1;
        c->kinds[row] = row % 7 == 0;
        c->features[row][0] = row % 5 / 4.0;
        c->features[row][1] = row % 2; /* so that equal facts are merged */
    }
    for (int i = 0; i < EXAMPLES; i++) {
        c->asked[i] = c->examples[EXAMPLES - 1 - i];
        c->targets[i] = (EXAMPLES - 1 - i) % 2;
    }
}

static lrnn_data *from_columns(client *c) {
    lrnn_data *data = lrnn_data_new(c->instance);
    const lrnn_column columns[] = {{.numbers = c->atoms}, {c->kinds, kind_names, 2}};
    OK(c, lrnn_data_add_facts(data, &(lrnn_table){"feature", ROWS, c->examples, columns, 1, c->features[0], WIDTH}));
    OK(c, lrnn_data_add_facts(data, &(lrnn_table){"kind", ROWS, c->examples, columns, 2, NULL, 0}));
    OK(c, lrnn_data_add_queries(data, &(lrnn_table){"q", EXAMPLES, c->asked, NULL, 0, c->targets, 1}));
    OK(c, lrnn_data_ground(data));
    return data;
}

static lrnn_data *from_text(client *c) {
    static char text[ROWS * 80];
    size_t length = 0;
    for (int i = 0; i < EXAMPLES; i++) {
        length += (size_t)snprintf(text + length, sizeof text - length, "%g q :- ", c->targets[i]);
        for (int row = EXAMPLES - 1 - i; row < ROWS; row += EXAMPLES)
            length += (size_t)snprintf(text + length, sizeof text - length, "[%g,%g] feature(%d), kind(%d,'%s')%s",
                                       c->features[row][0], c->features[row][1], (int)c->atoms[row], (int)c->atoms[row],
                                       kind_names[c->kinds[row]], row + EXAMPLES < ROWS ? ", " : ".\n");
    }
    lrnn_data *data = lrnn_data_new(c->instance);
    OK(c, lrnn_data_add_text(data, text, NULL));
    return data;
}

/* The sum of the predictions, each times its adjoint. It frees the data. */
static double projected(client *c, lrnn_data *data, const double *adjoints) {
    double values[EXAMPLES] = {0}, sum = 0;
    OK(c, lrnn_subset_predict(values, EXAMPLES, &(lrnn_subset){.data = data}));
    for (int i = 0; i < EXAMPLES; i++)
        sum += values[i] * adjoints[i];
    lrnn_data_free(data);
    return sum;
}

/* By central differences. `element` is one of the features, or of `weights` if that is given. */
static double slope_at(client *c, double *element, const double *weights, const double *adjoints) {
    const double step = 1e-6, middle = *element;
    double sums[3];
    for (int i = 0; i < 3; i++) {
        *element = middle + (i == 0 ? step : i == 1 ? -step : 0);
        if (weights)
            OK(c, lrnn_weight_write(c->instance, "mix", weights, 6));
        sums[i] = projected(c, from_columns(c), adjoints);
    }
    return (sums[0] - sums[1]) / (2 * step);
}

static void check_columns_and_gradients(client *c) {
    double adjoints[EXAMPLES], of_facts[ROWS][WIDTH], mix[6], of_mix[6];
    for (int i = 0; i < EXAMPLES; i++)
        adjoints[i] = sin(i + 1);
    CHECK(c, fabs(projected(c, from_columns(c), adjoints) - projected(c, from_text(c), adjoints)) < 1e-12);
    lrnn_data *data = from_columns(c);
    OK(c, lrnn_subset_backward((double *[]){of_facts[0], NULL}, &(lrnn_subset){.data = data}, adjoints, EXAMPLES));
    lrnn_data_free(data);
    OK(c, lrnn_weight_read(mix, 6, c->instance, "mix"));
    OK(c, lrnn_weight_gradient(of_mix, 6, c->instance, "mix"));
    for (int i = 0; i < 6; i++) {
        double *gradient = &of_facts[149L * i][i % WIDTH], *feature = &c->features[149L * i][i % WIDTH];
        CHECK(c, of_mix[i] != 0 && fabs(slope_at(c, &mix[i], mix, adjoints) - of_mix[i]) < 1e-6);
        CHECK(c, *gradient != 0 && fabs(slope_at(c, feature, NULL, adjoints) - *gradient) < 1e-6);
    }
}

static int count_epochs(void *user, const lrnn_progress *progress) {
    client *c = user;
    return progress->ends_epoch && --c->epochs_left == 0;
}

static void count_warning(void *user, const char *name, const char *place, const char *text) {
    ((client *)user)->warnings += strcmp(name, "unread-predicate") == 0 && *place && strstr(text, "featur");
}

static double first_weight(client *c) {
    double mix[6] = {0};
    OK(c, lrnn_weight_read(mix, 6, c->instance, "mix"));
    return mix[0];
}

/* Writes the weight that `name` names, with the number of training queries as its first element. */
static int start_from_count(void *name, lrnn_start *start, const uint32_t *queries, size_t count) {
    lrnn_start_write_weight(start, name, (double[6]){(double)count}, 6);
    return queries[0] == 1;
}

static void check_start_callback(client *c) {
    lrnn_data *data = from_columns(c);
    const lrnn_subset all = {.data = data}, from_second = {data, (uint32_t[]){1, 2, 3}, 3};
    OK(c, lrnn_weights_reset(c->instance));
    OK(c, lrnn_instance_set_option(c->instance, "freeze", "mix"));
    lrnn_data_set_start_callback(data, start_from_count, "mix");
    CHECK(c, !lrnn_subset_fit(&from_second, NULL) && strstr(lrnn_instance_message(c->instance), "callback"));
    CHECK(c, lrnn_subset_fit(&all, NULL) && first_weight(c) == EXAMPLES);
    lrnn_data_set_start_callback(data, start_from_count, "max");
    CHECK(c, !lrnn_subset_fit(&all, NULL) && strstr(lrnn_instance_message(c->instance), "no weight 'max'"));
    OK(c, lrnn_instance_set_option(c->instance, "freeze", NULL));
    lrnn_data_free(data);
}

/* Three epochs give the same weights by an interrupted fit, by epochs, and by steps on two data in turn. */
static void check_training(client *c) {
    lrnn_data *data = from_columns(c), *again = from_text(c);
    const lrnn_subset all = {.data = data}, same = {.data = again};
    OK(c, lrnn_instance_set_option(c->instance, "batch", "300"));
    OK(c, lrnn_weights_reset(c->instance));
    const double initial = first_weight(c);
    c->epochs_left = 3;
    CHECK(c, !lrnn_subset_fit(&all, NULL) && lrnn_instance_status(c->instance) == LRNN_RESULT_INTERRUPTED);
    const double fitted = first_weight(c);
    CHECK(c, fitted != initial);
    OK(c, lrnn_weights_save(c->instance, "saved"));
    for (int by_steps = 0; by_steps < 2; by_steps++) {
        double losses[3];
        OK(c, lrnn_weights_reset(c->instance));
        for (int i = 0; i < 3; i++)
            OK(c, by_steps ? lrnn_subset_step(&losses[i], i % 2 ? &same : &all) : lrnn_subset_epoch(&losses[i], &all));
        CHECK(c, fabs(first_weight(c) - fitted) < 1e-12 && losses[2] < losses[0]);
    }
    OK(c, lrnn_weights_reset(c->instance));
    OK(c, lrnn_instance_set_option(c->instance, "seed", "7"));
    CHECK(c, first_weight(c) != initial);
    OK(c, lrnn_weights_load(c->instance, "saved"));
    OK(c, lrnn_instance_set_option(c->instance, "seed", NULL));
    REFUSED(c, lrnn_weights_load(c->instance, "model.lrnn"), "not a weights file");
    CHECK(c, first_weight(c) == fitted);
    const lrnn_subset four = {data, (uint32_t[]){0, 1, 2, 3}, 4}, others = {again, (uint32_t[]){4, 5}, 2};
    CHECK(c, !lrnn_subset_fit(&four, &same) && strstr(lrnn_instance_message(c->instance), "also a training query"));
    CHECK(c, !lrnn_subset_fit(&four, &others) && strstr(lrnn_instance_message(c->instance), "were trained on it"));
    OK(c, lrnn_weights_reset(c->instance));
    const char *result = lrnn_subset_fit(&four, &others);
    CHECK(c, result && strstr(result, "\"epochs\": 40") && strstr(result, "\"queries\": 4,"));
    result = lrnn_subset_score(&all, NULL, 0);
    CHECK(c, result && strstr(result, "\"baseline_accuracy\": 0.5"));
    OK(c, lrnn_weights_reset(c->instance));
    result = lrnn_subset_cross_validate(&four, (uint32_t[]){0, 0, 1, 1});
    CHECK(c, result && strstr(result, "\"folds\": 2"));
    lrnn_data_free(again);
    lrnn_data_free(data);
}

static void check_refusals(client *c) {
    double value = NAN;
    REFUSED(c, lrnn_instance_set_option(c->instance, "weight_decai", "1"), "did you mean 'weight-decay'?");
    REFUSED(c, lrnn_instance_set_option(c->instance, "lr", "fast"), "lr needs a number");
    REFUSED(c, lrnn_weight_read(&value, 1, c->instance, "mox"), "did you mean 'mix'?");
    REFUSED(c, lrnn_weight_read(&value, 1, c->instance, "mix"), "3 by 2");
    REFUSED(c, lrnn_weight_write(c->instance, "mix", (double[6]){NAN}, 6), "not finite");
    lrnn_data *data = lrnn_data_new(c->instance);
    int64_t number = 2;
    const lrnn_column column = {&number, kind_names, 2};
    REFUSED(c, lrnn_data_add_facts(data, &(lrnn_table){"feature", 1, NULL, &column, 1, &value, 1}), "has 2 elements");
    REFUSED(c, lrnn_data_add_queries(data, &(lrnn_table){"q", 1, &(int64_t){-1}, NULL, 0, NULL, 0}), "count from 0");
    REFUSED(c, lrnn_data_add_queries(data, &(lrnn_table){"q", 1, NULL, &column, 1, NULL, 0}), "did you mean 'q/0'?");
    OK(c, lrnn_data_add_facts(data, &(lrnn_table){"featur", 1, NULL, &column, 1, NULL, 0}));
    OK(c, lrnn_data_add_facts(data, &(lrnn_table){"kind", 1, NULL, (lrnn_column[]){column, column}, 2, NULL, 0}));
    OK(c, lrnn_data_add_queries(data, &(lrnn_table){"q", 1, NULL, NULL, 0, NULL, 0}));
    REFUSED(c, lrnn_data_add_text(data, "1 q :- a.", NULL), "not both");
    REFUSED(c, lrnn_data_ground(data), "none of its column's names");
    number = 1;
    lrnn_query_info query = {0};
    OK(c, lrnn_data_queries(&query, data, 0, 1));
    CHECK(c, c->warnings == 1 && query.text && strcmp(query.text, "q") == 0 && !query.target && !query.is_derivable);
    REFUSED(c, lrnn_subset_step(NULL, &(lrnn_subset){.data = data}), "needs a target");
    REFUSED(c, lrnn_subset_predict(&value, 2, &(lrnn_subset){.data = data}), "not 2");
    REFUSED(c, lrnn_subset_predict(&value, 1, &(lrnn_subset){data, &(uint32_t){1}, 1}), "no query number 1");
    lrnn_data_free(data);
}

static void refuse_random_weights(client *c) {
    double value;
    const lrnn_subset all = {.data = lrnn_data_new(c->instance)};
    OK(c, lrnn_data_add_text(all.data, "1 q :- [1,2] feature(a).", NULL));
    CHECK(c, lrnn_subset_predict(&value, 1, &all) == LRNN_RESULT_BAD_INPUT && !lrnn_subset_score(&all, NULL, 0));
    CHECK(c, strstr(lrnn_instance_message(c->instance), "random and untrained") != NULL);
    lrnn_data_free(all.data);
    OK(c, lrnn_instance_set_option(c->instance, "random-weights", "true"));
}

int main(void) {
    static client c;
    c.instance = lrnn_instance_new();
    CHECK(&c, lrnn_api_version() == LRNN_API_VERSION);
    CHECK(&c, strstr(lrnn_instance_describe(c.instance), "{\"name\": \"epochs\", \"value\": \"40\"") != NULL);
    lrnn_instance_set_callbacks(c.instance, count_epochs, count_warning, &c);
    OK(&c, lrnn_instance_set_option(c.instance, "threads", "3"));
    refuse_random_weights(&c);
    fill_columns(&c);
    check_columns_and_gradients(&c);
    check_training(&c);
    check_start_callback(&c);
    check_refusals(&c);
    lrnn_instance_free(c.instance);
    return c.failures != 0;
}
