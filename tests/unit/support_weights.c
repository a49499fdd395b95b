#include "unit/support_weights.h"

#include <glib.h>
#include <string.h>

static const lrnn_weight weights[] = {
    [SAMPLE_FIXED] = {"fixed", {1, 1}, 0, false, 0, (const double[]){0.1}},
    [SAMPLE_GIVEN] = {"given", {2, 3}, 16, true, 0, (const double[]){1, 2, 3, 4, 5, 6}},
    [SAMPLE_DRAWN] = {"drawn", {5, 1}, 32, true, 0.5, NULL},
};

static const lrnn_weight embeddings[] = {
    [SAMPLE_PAIR] = {"pair", {3, 1}, 2, true, 1, NULL},
    [SAMPLE_SINGLE] = {"single", {1, 1}, 1, true, 0, (const double[]){7}},
};

lrnn_model sample_weights_model(uint32_t real_size) {
    return (lrnn_model){.name = "sample.lrnn",
                        .real_size = real_size,
                        .weight_count = G_N_ELEMENTS(weights),
                        .weights = weights,
                        .embedding_count = G_N_ELEMENTS(embeddings),
                        .embeddings = embeddings,
                        .first_learnable = 16,
                        .parameter_count = 48,
                        .signature = "first rule\nsecond rule"};
}

uint32_t sample_embed_pair(lrnn_parameters *parameters, const char *first, const char *second) {
    const lrnn_text arguments[] = {{first, strlen(first)}, {second, strlen(second)}};
    return lrnn_parameters_embed(parameters, SAMPLE_PAIR, arguments, 2);
}

uint32_t sample_embed_single(lrnn_parameters *parameters, const char *argument) {
    return lrnn_parameters_embed(parameters, SAMPLE_SINGLE, &(lrnn_text){argument, strlen(argument)}, 1);
}

void sample_see_all(lrnn_parameters *parameters) {
    const size_t size = parameters->count / LRNN_BLOCK * sizeof(uint16_t);
    uint16_t *touched = memset(g_malloc(size), 0xff, size);
    lrnn_settle_embeddings(parameters, touched);
    g_free(touched);
}

bool sample_values_agree(const lrnn_parameters *parameters, const lrnn_parameters *other) {
    for (uint32_t tensor = 0; tensor < parameters->tensors.count; tensor++) {
        const uint32_t match = lrnn_find_tensor(other, lrnn_tensor_name(parameters, tensor));
        for (uint32_t i = 0; i < lrnn_size(parameters->tensors.items[tensor].weight->shape); i++)
            if (match == LRNN_NONE ||
                (float)lrnn_tensor_get(parameters, tensor, i) != (float)lrnn_tensor_get(other, match, i))
                return false;
    }
    return true;
}
