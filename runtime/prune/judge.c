#include "prune/prune.h"

#include "api/instance.h"
#include "base/random.h"

#include <math.h>

#define BORROWED_SHARE 0.2
#define ROUNDING 1e-9
#define STANDARD_ERRORS 1.645 /* of a difference that is clear: one-sided, at 5% */

enum { ENOUGH_QUERIES = 500, MOST_BORROWED = 5000 };

/* ---- Dividing the queries ---- */

static bool append(lrnn_words *words, lrnn_heap *heap, const uint32_t *items, uint32_t first, uint32_t count) {
    for (uint32_t i = first; i < first + count; i++)
        if (!LRNN_PUSH(heap, *words, items ? items[i] : i))
            return false;
    return true;
}

static bool hold_out(lrnn_judge *judge, lrnn_data *data) {
    lrnn_heap *heap = judge->shop->heap;
    const lrnn_dataset *dataset = data->dataset;
    const lrnn_part own = dataset->parts[0], apart = dataset->part_count > 1 ? dataset->parts[1] : (lrnn_part){0};
    lrnn_settings settings = judge->shop->instance->settings;
    lrnn_split split = {.training = {dataset, &data->origin, {0}}, .validation = {dataset, &data->origin, {0}}};
    bool is_done = append(&split.training.queries, heap, NULL, own.first, own.count) &&
                   append(&split.validation.queries, heap, NULL, apart.first, apart.count) &&
                   lrnn_drop_gaps(&split.training, &heap->error) && lrnn_drop_gaps(&split.validation, &heap->error);
    const lrnn_words *all = &split.training.queries;
    judge->borrows = apart.count == 0 && settings.validation == 0;
    if (judge->borrows)
        settings.validation = fmin(BORROWED_SHARE, (double)MOST_BORROWED / all->count);
    is_done = is_done && append(&judge->all, heap, all->items, 0, all->count);
    is_done = is_done && lrnn_hold_out(&split, heap, &settings, true);
    judge->training = split.training.queries;
    judge->held = split.validation.queries;
    return is_done && (judge->borrows || lrnn_check_held_out(judge->shop->instance, &split));
}

static bool draw_sample(lrnn_judge *judge) {
    lrnn_heap *heap = judge->shop->heap;
    lrnn_words *sample = &judge->sample;
    lrnn_random random = lrnn_random_stream(judge->shop->settings.seed, "the sample for pruning");
    if (!append(sample, heap, judge->training.items, 0, judge->training.count))
        return false;
    lrnn_shuffle(&random, sample->items, sample->count);
    sample->count = sample->count < 10 * ENOUGH_QUERIES ? sample->count : 10 * ENOUGH_QUERIES;
    const bool can_pool = judge->borrows || judge->shop->metric != LRNN_METRIC_MRR; /* ranks need one example */
    const uint32_t lacking = can_pool && judge->held.count < ENOUGH_QUERIES ? ENOUGH_QUERIES - judge->held.count : 0;
    return append(&judge->pool, heap, judge->held.items, 0, judge->held.count) &&
           append(&judge->pool, heap, sample->items, 0, lacking < sample->count ? lacking : sample->count);
}

bool lrnn_judge_start(lrnn_judge *judge, lrnn_workshop *shop, lrnn_data *data, double tolerance) {
    *judge = (lrnn_judge){.shop = shop, .tolerance = tolerance};
    lrnn_settings *settings = &shop->settings;
    if (!hold_out(judge, data))
        return false;
    const lrnn_selection all = lrnn_selection_of(data, &judge->all);
    if (!lrnn_plan_learning(settings, &shop->objective, shop->instance, &all, judge->training.count))
        return false;
    const lrnn_task task = shop->objective.task;
    shop->metric = task.is_ranked                 ? LRNN_METRIC_MRR
                   : task.kind == LRNN_MIXED      ? LRNN_METRIC_ACCURACY_OR_R2
                   : task.kind == LRNN_REGRESSION ? LRNN_METRIC_R2
                                                  : LRNN_METRIC_ACCURACY;
    settings->restarts = 1;
    if (!settings->texts[LRNN_SETTING_SCHEDULE]) /* so that no verdict hangs on the noise of a last step */
        settings->schedule = LRNN_RATE_COSINE;
    return draw_sample(judge) && LRNN_RESERVE(shop->heap, judge->losses, 2 * (size_t)judge->held.count);
}

void lrnn_judge_end(lrnn_judge *judge) {
    lrnn_words *lists[] = {&judge->all, &judge->training, &judge->held, &judge->sample, &judge->pool};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        LRNN_FREE(judge->shop->heap, *lists[i]);
    LRNN_FREE(judge->shop->heap, judge->losses);
}

/* ---- Verdicts ---- */

bool lrnn_score_queries(lrnn_marks *marks, lrnn_variant *variant, const lrnn_words *queries) {
    const lrnn_selection selection = lrnn_selection_of(variant->data, queries);
    return lrnn_variant_score(marks, variant, &selection);
}

/* Ranks have no loss for each query. */
static bool find_losses(double *losses, const lrnn_judge *judge, const lrnn_variant *variant) {
    const lrnn_workshop *shop = judge->shop;
    const lrnn_selection held = lrnn_selection_of(variant->data, &judge->held);
    return shop->metric != LRNN_METRIC_MRR &&
           lrnn_query_losses(
               losses, &(lrnn_learner){shop->heap, variant->parameters, NULL, shop->settings, shop->objective}, &held);
}

bool lrnn_is_clearly_better(lrnn_judge *judge, const lrnn_variant *variant) {
    const uint32_t count = judge->held.count;
    const double *before = judge->losses.items, *after = before + count;
    if (count < 2 || !find_losses(judge->losses.items + count, judge, variant))
        return false;
    double mean = 0, variance = 0;
    for (uint32_t i = 0; i < count; i++)
        mean += (after[i] - before[i]) / count;
    for (uint32_t i = 0; i < count; i++)
        variance += pow(after[i] - before[i] - mean, 2) / (count - 1);
    return mean + STANDARD_ERRORS * sqrt(variance / count) < 0;
}

double lrnn_least_score(const lrnn_judge *judge, double score) {
    return score - judge->tolerance - ROUNDING;
}

bool lrnn_judge_by(lrnn_judge *judge, lrnn_variant *whole) {
    lrnn_marks held;
    if (!lrnn_score_queries(&held, whole, &judge->held))
        return false;
    if (isnan(held.score) && judge->shop->metric == LRNN_METRIC_R2) { /* too few targets, or equal ones */
        judge->shop->metric = LRNN_METRIC_LOSS;
        held.score = -held.loss;
    }
    lrnn_marks pool = held;
    if (!judge->borrows && judge->pool.count > judge->held.count && !lrnn_score_queries(&pool, whole, &judge->pool))
        return false;
    judge->least_held = lrnn_least_score(judge, held.score);
    judge->least_pool = lrnn_least_score(judge, pool.score);
    return find_losses(judge->losses.items, judge, whole) || judge->shop->heap->error.status == LRNN_OK;
}

bool lrnn_judge_passes(double *score, lrnn_judge *judge, lrnn_variant *variant) {
    const bool are_few = judge->pool.count > judge->held.count;
    const double standard_error =
        are_few && judge->borrows ? 0.5 / sqrt(judge->held.count) : 0; /* of a share, at most */
    lrnn_marks held, pool;
    if (!lrnn_score_queries(&held, variant, &judge->held))
        return false;
    *score = held.score;
    return held.score >= judge->least_held - standard_error &&
           (!are_few || judge->borrows ||
            (lrnn_score_queries(&pool, variant, &judge->pool) &&
             (pool.score >= judge->least_pool || lrnn_is_clearly_better(judge, variant))));
}
