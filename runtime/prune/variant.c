#include "prune/variant.h"

#include "learn/fit.h"
#include "learn/ranking.h"

#include <math.h>
#include <string.h>

/* Data is ground, also for negatives and ranks, by the model and the weights that its instance has at the time. */
static void enter(lrnn_variant *variant) {
    variant->shop->instance->model = &variant->mask.model;
    variant->shop->instance->parameters = variant->parameters;
}

static bool leave(lrnn_workshop *shop, bool is_done) {
    shop->instance->model = shop->book.model;
    shop->instance->parameters = shop->parameters;
    return is_done;
}

lrnn_data *lrnn_variant_load(lrnn_variant *variant, const lrnn_data *other) {
    lrnn_workshop *shop = variant->shop;
    enter(variant);
    lrnn_data *data = lrnn_data_new(shop->instance);
    bool is_going = data;
    for (const lrnn_data_files *files = other->files.items; is_going && files < other->files.items + other->files.count;
         files++)
        is_going = lrnn_data_add_files(data, files->examples, files->queries) == LRNN_RESULT_OK;
    if (leave(shop, is_going && lrnn_require_ground(data)))
        return data;
    lrnn_data_free(data);
    return NULL;
}

static bool has_same_queries(const lrnn_dataset *a, const lrnn_dataset *b) {
    for (uint32_t i = 0; i < a->query_count && a->query_count == b->query_count; i++)
        if (a->queries[i].line != b->queries[i].line || strcmp(a->queries[i].text, b->queries[i].text) != 0)
            return false;
    return a->query_count == b->query_count;
}

static bool load_own_data(lrnn_variant *variant) {
    const lrnn_data *whole = variant->shop->data;
    return (variant->data = lrnn_variant_load(variant, whole)) &&
           (has_same_queries(variant->data->dataset, whole->dataset) ||
            lrnn_fail(&variant->shop->heap->error, LRNN_BAD_INPUT, "the queries have changed since they were read")) &&
           (!whole->origin.weights || lrnn_data_weigh_queries(variant->data, whole->origin.weights,
                                                              whole->dataset->query_count) == LRNN_RESULT_OK);
}

lrnn_variant *lrnn_variant_new(lrnn_workshop *shop, const lrnn_variant *parent, const bool *wanted) {
    lrnn_variant *variant = lrnn_allocate(shop->heap, sizeof *variant);
    if (!variant)
        return NULL;
    variant->shop = shop;
    if (!(variant->parameters = lrnn_parameters_copy(parent ? parent->parameters : shop->parameters)))
        lrnn_fail(&shop->heap->error, LRNN_NO_MEMORY, "out of memory");
    else if (lrnn_make_mask(&variant->mask, shop->heap, &variant->arena, &shop->book, wanted))
        variant->parameters->model = &variant->mask.model;
    if (shop->heap->error.status == LRNN_OK && load_own_data(variant))
        return variant;
    lrnn_variant_free(variant);
    return NULL;
}

void lrnn_variant_free(lrnn_variant *variant) {
    if (!variant)
        return;
    lrnn_heap *heap = variant->shop->heap;
    lrnn_data_free(variant->data);
    lrnn_parameters_free(variant->parameters);
    lrnn_arena_free(heap, &variant->arena);
    lrnn_release(heap, variant, sizeof *variant);
}

/* Ranks pass over all the true queries of the variant's data, and of that which is scored. */
static bool add_ranks(lrnn_scores *scores, lrnn_variant *variant, const lrnn_selection *queries) {
    lrnn_workshop *shop = variant->shop;
    lrnn_selection known[] = {{variant->data->dataset, &variant->data->origin, {0}}, *queries};
    const bool is_done = lrnn_select(known, shop->heap, NULL, known->dataset->query_count) &&
                         lrnn_rank(scores, shop->heap, variant->parameters, queries, known, 2, &shop->settings, NULL);
    LRNN_FREE(shop->heap, known->queries);
    return is_done;
}

bool lrnn_variant_score(lrnn_marks *marks, lrnn_variant *variant, const lrnn_selection *queries) {
    lrnn_workshop *shop = variant->shop;
    const bool is_ranked = shop->metric == LRNN_METRIC_MRR;
    lrnn_scores scores = {0};
    enter(variant);
    const bool is_done =
        lrnn_score(&scores, shop->heap, variant->parameters, queries, shop->objective, shop->settings.threads) &&
        (!is_ranked || add_ranks(&scores, variant, queries));
    const double value = scores.model[shop->metric];
    *marks = (lrnn_marks){shop->metric == LRNN_METRIC_LOSS ? -value : value,
                          is_ranked ? -value : scores.model[LRNN_METRIC_LOSS]};
    return leave(shop, is_done);
}

bool lrnn_variant_train(lrnn_variant *variant, const lrnn_words *queries, const lrnn_words *watched, uint32_t epochs) {
    lrnn_workshop *shop = variant->shop;
    const lrnn_selection training = lrnn_selection_of(variant->data, queries);
    const lrnn_selection validation = lrnn_selection_of(variant->data, watched);
    lrnn_settings settings = shop->settings;
    lrnn_fit_result result;
    settings.epochs = epochs;
    enter(variant);
    return leave(shop, lrnn_fit(&result, variant->parameters, shop->heap, &training, &validation, &settings, NULL, 0));
}

bool lrnn_forgive_variant(lrnn_workshop *shop) {
    lrnn_status *status = &shop->heap->error.status;
    if (*status == LRNN_NAN || *status == LRNN_BAD_INPUT)
        *status = LRNN_OK;
    return *status == LRNN_OK;
}

bool lrnn_variant_without(lrnn_marks *lost, lrnn_variant *variant, uint32_t rule, const lrnn_words *queries,
                          lrnn_marks with) {
    variant->mask.keeps[rule] = false;
    lrnn_variant *smaller = lrnn_variant_new(variant->shop, variant, variant->mask.keeps);
    variant->mask.keeps[rule] = true;
    const lrnn_selection selection = smaller ? lrnn_selection_of(smaller->data, queries) : (lrnn_selection){0};
    lrnn_marks marks;
    *lost = smaller && lrnn_variant_score(&marks, smaller, &selection)
                ? (lrnn_marks){with.score - marks.score, marks.loss - with.loss}
                : (lrnn_marks){NAN, NAN};
    lrnn_variant_free(smaller);
    return lrnn_forgive_variant(variant->shop);
}
