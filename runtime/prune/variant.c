#include "prune/prune.h"

#include "score/score.h"
#include "train/fit.h"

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
    lrnn_scores scores;
    enter(variant);
    const bool is_done = lrnn_scores_start(&scores, shop->heap, queries, shop->objective) &&
                         lrnn_score(&scores, variant->parameters, queries, shop->settings.threads) &&
                         (!is_ranked || add_ranks(&scores, variant, queries));
    lrnn_mean either = {0};
    for (uint32_t t = 0; is_done && t < scores.of_targets.count; t++) {
        lrnn_mean_add(&either, scores.of_targets.items[t].figures->model[LRNN_METRIC_ACCURACY]);
        lrnn_mean_add(&either, scores.of_targets.items[t].figures->model[LRNN_METRIC_R2]);
    }
    const double value =
        shop->metric == LRNN_METRIC_ACCURACY_OR_R2 ? lrnn_mean_of(either) : scores.mean.model[shop->metric];
    *marks = (lrnn_marks){shop->metric == LRNN_METRIC_LOSS ? -value : value,
                          is_ranked ? -value : scores.mean.model[LRNN_METRIC_LOSS]};
    lrnn_scores_free(&scores);
    return leave(shop, is_done);
}

/* ---- Training ---- */

double lrnn_work_of(const lrnn_data *data) {
    const lrnn_stage *stages = data->instance->model->stages;
    double work = 1;
    for (uint32_t i = 0; i < data->dataset->example_count; i++) {
        const lrnn_schedule *schedule = lrnn_network_schedule(data->dataset->examples[i].network);
        for (const lrnn_run *run = lrnn_runs(schedule); run < lrnn_runs(schedule) + schedule->run_count; run++)
            work += run->count * ceil((double)stages[run->stage].size / LRNN_BLOCK);
    }
    return work;
}

/* Zeroes and freezes the weights that only its missing rules have. */
static bool silence_missing_rules(lrnn_variant *variant) {
    const lrnn_rulebook *book = &variant->shop->book;
    const lrnn_model *model = book->model;
    bool *is_used = lrnn_prune_array(variant->shop->heap, &variant->arena, model->weight_count, sizeof *is_used);
    for (int pass = 0; is_used && pass < 2; pass++) {
        for (uint32_t i = 0; i < model->listing_count; i++) {
            const uint32_t rule = model->listing[i].rule, weight = model->listing[i].weight;
            if (weight == LRNN_NONE || model->listing[i].parts)
                continue;
            is_used[weight] |= rule == LRNN_NONE || variant->mask.keeps[rule];
            if (pass == 0 || is_used[weight] || !model->weights[weight].learnable)
                continue;
            variant->parameters->tensors.items[weight].is_frozen = true;
            for (uint32_t k = 0; k < lrnn_size(model->weights[weight].shape); k++)
                lrnn_tensor_set(variant->parameters, weight, k, 0);
        }
    }
    return is_used;
}

/* A mask turns rule families off, and they compute a block of values for the price of one. So while many rules remain,
 * the whole model's networks train the weights faster, if zeros in the other rules give the same loss. Scores never
 * come from those networks. */
static bool can_train_as_whole(lrnn_variant *variant, const lrnn_words *queries) {
    lrnn_workshop *shop = variant->shop;
    if (variant->mask.logic.with_families == shop->book.model->logic->with_families ||
        shop->metric == LRNN_METRIC_MRR || lrnn_work_of(variant->data) <= lrnn_work_of(shop->data))
        return false;
    const lrnn_selection own = lrnn_selection_of(variant->data, queries),
                         whole = lrnn_selection_of(shop->data, queries);
    lrnn_marks exact, zeroed;
    const bool is_same = silence_missing_rules(variant) && lrnn_variant_score(&exact, variant, &own) &&
                         lrnn_variant_score(&zeroed, variant, &whole) && lrnn_is_same_loss(exact, zeroed);
    return lrnn_forgive_variant(shop) && is_same;
}

bool lrnn_variant_train(lrnn_variant *variant, const lrnn_words *queries, const lrnn_words *watched, uint32_t epochs) {
    lrnn_workshop *shop = variant->shop;
    lrnn_data *data = epochs > 0 && can_train_as_whole(variant, queries) ? shop->data : variant->data;
    const lrnn_selection training = lrnn_selection_of(data, queries), validation = lrnn_selection_of(data, watched);
    lrnn_settings settings = shop->settings;
    lrnn_fit_result result;
    settings.epochs = epochs;
    enter(variant);
    return leave(shop, shop->heap->error.status == LRNN_OK && lrnn_fit(&result, variant->parameters, shop->heap,
                                                                       &training, &validation, &settings, NULL, 0));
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
