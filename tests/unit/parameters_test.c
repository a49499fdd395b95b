#include "unit/support_weights.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

Test(parameters, lie_by_columns_with_zero_padding) {
    const lrnn_model model = sample_weights_model(sizeof(float));
    lrnn_parameters *parameters = lrnn_parameters_new(&model, 0);
    const float *values = parameters->values, given[16] = {1, 4, 0, 0, 2, 5, 0, 0, 3, 6};
    cr_expect_eq((uintptr_t)values % (LRNN_BLOCK * sizeof(double)), 0);
    cr_expect_eq(values[0], 0.1f);
    cr_expect_arr_eq(values + 16, given, sizeof given);
    for (int i = 32; i < 48; i++)
        cr_expect(i < 37 ? values[i] != 0 && fabsf(values[i]) <= 0.5f : values[i] == 0);
    lrnn_parameters_free(parameters);
}

Test(parameters, depend_on_the_seed_but_not_on_precision_or_order) {
    const lrnn_model narrow = sample_weights_model(sizeof(float)), wide = sample_weights_model(sizeof(double));
    lrnn_parameters *first = lrnn_parameters_new(&narrow, 1), *second = lrnn_parameters_new(&wide, 1);
    lrnn_parameters *reseeded = lrnn_parameters_new(&narrow, 2);
    cr_expect_not(sample_values_agree(first, reseeded));
    sample_embed_pair(first, "a", "b");
    sample_embed_pair(first, "b", "a");
    sample_embed_single(second, "a");
    sample_embed_pair(second, "b", "a");
    sample_embed_pair(second, "a", "b");
    cr_expect(sample_values_agree(first, second));
    cr_expect_neq(lrnn_tensor_get(first, 3, 0), lrnn_tensor_get(first, 4, 0));
    lrnn_parameters_free(reseeded);
    lrnn_parameters_free(second);
    lrnn_parameters_free(first);
}

Test(parameters, embed_each_atom_once_and_aligned) {
    const lrnn_model model = sample_weights_model(sizeof(float));
    lrnn_parameters *parameters = lrnn_parameters_new(&model, 0);
    cr_expect_eq(sample_embed_single(parameters, "a"), 48);
    cr_expect_eq(sample_embed_pair(parameters, "a,b", "c"), 52);
    cr_expect_eq(sample_embed_pair(parameters, "a", "b,c"), 56);
    cr_expect_eq(sample_embed_single(parameters, "a"), 48);
    cr_expect_eq(parameters->count, 64);
    cr_expect_eq(((const float *)parameters->values)[48], 7);
    lrnn_parameters_free(parameters);
}

Test(parameters, names_give_back_any_arguments) {
    const lrnn_model model = sample_weights_model(sizeof(float));
    lrnn_parameters *parameters = lrnn_parameters_new(&model, 0);
    const char awkward[] = "[\xc5\xa0 1,5%]\t\xff";
    sample_embed_pair(parameters, awkward, "");
    cr_expect_str_eq(lrnn_tensor_name(parameters, 3), "pair[%5B\xc5\xa0 1%2C5%25%5D%09%FF,]");
    char text[64];
    lrnn_text arguments[2];
    lrnn_tensor_arguments(arguments, text, parameters, 3);
    cr_expect_eq(arguments[0].length, strlen(awkward));
    cr_expect_arr_eq(arguments[0].text, awkward, strlen(awkward));
    cr_expect_eq(arguments[1].length, 0);
    static const char *const strangers[] = {"pair[a]", "pair[a,b,c]", "pair[a,b", "pair[a,%]", "pairs[a,b]", "pair"};
    for (size_t i = 0; i < sizeof strangers / sizeof *strangers; i++)
        cr_expect_eq(lrnn_require_tensor(parameters, strangers[i]), LRNN_NONE, "%s", strangers[i]);
    lrnn_parameters_free(parameters);
}

Test(parameters, atoms_that_training_does_not_reach_become_zero) {
    const lrnn_model model = sample_weights_model(sizeof(double));
    lrnn_parameters *parameters = lrnn_parameters_new(&model, 0);
    sample_embed_single(parameters, "reached");
    sample_embed_single(parameters, "held out");
    lrnn_parameters *fold = lrnn_parameters_copy(parameters);
    lrnn_settle_embeddings(fold, (const uint16_t[]){0, 0, 0, 1});
    sample_embed_single(fold, "later");
    cr_expect_arr_eq((const double *)fold->values + 48, ((const double[]){7, 0, 0}), 3 * sizeof(double));
    cr_expect_eq(lrnn_unseen_count(fold), 2);
    cr_expect_eq(lrnn_tensor_get(parameters, 4, 0), 7, "a copy shares nothing");
    lrnn_parameters_free(fold);
    lrnn_parameters_free(parameters);
}

enum { SHARED_ATOMS = 2000 };

static void *embed_many(void *parameters) {
    for (int i = 0; i < SHARED_ATOMS; i++) {
        char name[16];
        snprintf(name, sizeof name, "c%d", i);
        sample_embed_pair(parameters, name, "x");
    }
    return NULL;
}

Test(parameters, threads_may_embed_at_once) {
    const lrnn_model model = sample_weights_model(sizeof(float));
    lrnn_parameters *alone = lrnn_parameters_new(&model, 0), *shared = lrnn_parameters_new(&model, 0);
    embed_many(alone);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, embed_many, shared), 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    cr_expect_eq(shared->tensors.count, model.weight_count + SHARED_ATOMS);
    cr_expect(sample_values_agree(alone, shared));
    lrnn_parameters_free(shared);
    lrnn_parameters_free(alone);
}
