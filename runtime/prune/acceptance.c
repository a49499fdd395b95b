/* Decides whether a variant is as good as a reference, which has all the rules, within a tolerance.
 *
 * It must be so on held-out queries. If they are few, one of many variants will pass by luck. So it must then also be
 * so on a pool of them and training queries, unless its held-out loss is clearly the lower: then it only overfits less.
 *
 * Where nothing was set aside, a share of the training queries is borrowed. The given weights have seen those, so the
 * reference is first trained on without them, as the variants will be. A few borrowed queries refuse only what is worse
 * by a standard error, as the result must also match the given weights on all queries. */
#include "prune/prune.h"

#include <string.h>

#define BORROWED_SHARE 0.2
#define ROUNDING 1e-9
#define STANDARD_ERRORS 1.645 /* of a difference that is clear: one-sided, at 5% */

enum { ENOUGH_QUERIES = 500, MOST_BORROWED = 5000 };

/* ---- Dividing the queries ---- */

/* `items` may be NULL, and then stands for 0, 1, 2 and so on. */
static bool append(lrnn_words *words, lrnn_heap *heap, const uint32_t *items, uint32_t first, uint32_t count) {
    for (uint32_t i = first; i < first + count; i++)
        if (!LRNN_PUSH(heap, *words, items ? items[i] : i))
            return false;
    return true;
}

static bool hold_out(lrnn_pruning *pruning) {
    lrnn_heap *heap = pruning->learner.heap;
    const lrnn_dataset *dataset = pruning->dataset;
    const lrnn_part own = dataset->parts[0], apart = dataset->part_count > 1 ? dataset->parts[1] : (lrnn_part){0};
    lrnn_split split = {.training = {dataset, pruning->origin, {0}}, .validation = {dataset, pruning->origin, {0}}};
    const lrnn_words *training = &split.training.queries;
    bool ok = append(&split.training.queries, heap, NULL, own.first, own.count);
    ok = ok && append(&split.validation.queries, heap, NULL, apart.first, apart.count);
    ok = ok && lrnn_drop_gaps(&split.training, &heap->error) && lrnn_drop_gaps(&split.validation, &heap->error);
    ok = ok && lrnn_drop_weightless(&split.training, &heap->error, "training");
    ok = ok && append(&pruning->all, heap, training->items, 0, training->count);

    lrnn_settings settings = pruning->learner.settings;
    pruning->borrows = apart.count == 0 && settings.validation == 0;
    if (pruning->borrows)
        settings.validation = fmin(BORROWED_SHARE, (double)MOST_BORROWED / training->count);
    ok = ok && lrnn_hold_out(&split, heap, &settings, true);
    pruning->training = split.training.queries;
    pruning->held = split.validation.queries;
    return ok && (pruning->borrows || lrnn_check_leaks(heap, &pruning->learner.parameters->provenance, &split));
}

static bool draw_sample(lrnn_pruning *pruning) {
    lrnn_heap *heap = pruning->learner.heap;
    lrnn_words *sample = &pruning->sample;
    lrnn_random random = lrnn_random_stream(pruning->learner.settings.seed, "the sample for pruning");
    if (!append(sample, heap, pruning->training.items, 0, pruning->training.count))
        return false;
    lrnn_shuffle(&random, sample->items, sample->count);
    sample->count = sample->count < 10 * ENOUGH_QUERIES ? sample->count : 10 * ENOUGH_QUERIES;
    const bool can_pool = pruning->borrows || !pruning->learner.objective.task.is_ranked; /* ranks need one example */
    const uint32_t lacking =
        can_pool && pruning->held.count < ENOUGH_QUERIES ? ENOUGH_QUERIES - pruning->held.count : 0;
    return append(&pruning->pool, heap, pruning->held.items, 0, pruning->held.count) &&
           append(&pruning->pool, heap, sample->items, 0, lacking < sample->count ? lacking : sample->count);
}

bool lrnn_plan_pruning(lrnn_pruning *pruning) {
    lrnn_learner *learner = &pruning->learner;
    if (!hold_out(pruning))
        return false;
    const lrnn_selection all = {pruning->dataset, pruning->origin, pruning->all};
    if (!lrnn_plan_learner(learner, &all, pruning->training.count))
        return false;
    const lrnn_task task = learner->objective.task;
    pruning->metric = task.is_ranked                 ? "mrr"
                      : task.kind == LRNN_MIXED      ? "accuracy_or_r2"
                      : task.kind == LRNN_REGRESSION ? "r2"
                                                     : "accuracy";
    learner->settings.restarts = 1;
    if (!learner->settings.texts[LRNN_SETTING_SCHEDULE]) /* so that no decision hangs on the noise of a last step */
        learner->settings.schedule = LRNN_RATE_COSINE;
    return draw_sample(pruning) && LRNN_RESERVE(learner->heap, pruning->losses, 2 * (size_t)pruning->held.count);
}

/* ---- Decisions ---- */

/* Of the held-out queries. False on failure, and for ranks, which have no loss for each query. */
static bool find_losses(double *losses, const lrnn_variant *variant) {
    const lrnn_learner learner = lrnn_variant_learner(variant);
    const lrnn_selection held = {variant->dataset, variant->pruning->origin, variant->pruning->held};
    return !learner.objective.task.is_ranked && lrnn_query_losses(losses, &learner, &held);
}

bool lrnn_is_clearly_better(const lrnn_variant *variant) {
    const uint32_t count = variant->pruning->held.count;
    double *before = variant->pruning->losses.items, *after = before + count;
    if (count < 2 || !find_losses(after, variant))
        return false;
    double mean = 0, variance = 0;
    for (uint32_t i = 0; i < count; i++)
        mean += (after[i] - before[i]) / count;
    for (uint32_t i = 0; i < count; i++)
        variance += pow(after[i] - before[i] - mean, 2) / (count - 1);
    return mean + STANDARD_ERRORS * sqrt(variance / count) < 0;
}

bool lrnn_set_thresholds(lrnn_pruning *pruning) {
    const lrnn_variant *reference = pruning->best;
    lrnn_quality held, given = {0};
    if (!lrnn_variant_score(&held, reference, &pruning->held))
        return false;
    if (isnan(held.score) && strcmp(pruning->metric, "r2") == 0) { /* too few targets, or equal ones */
        pruning->metric = "loss";
        pruning->is_metric_loss = true;
        held.score = -held.loss;
    }
    lrnn_quality pool = held;
    const bool uses_pool = !pruning->borrows && pruning->pool.count > pruning->held.count;
    if (uses_pool && !lrnn_variant_score(&pool, reference, &pruning->pool))
        return false;
    if (!find_losses(pruning->losses.items, reference) && pruning->learner.heap->error.status != LRNN_OK)
        return false;
    if (pruning->borrows && !lrnn_variant_score(&given, pruning->whole, &pruning->all))
        return false;
    pruning->least_held = held.score - pruning->tolerance - ROUNDING;
    pruning->least_pool = pool.score - pruning->tolerance - ROUNDING;
    pruning->least_all = given.score - pruning->tolerance - ROUNDING;
    return true;
}

bool lrnn_is_acceptable(double *score, const lrnn_variant *variant) {
    const lrnn_pruning *pruning = variant->pruning;
    const bool are_few = pruning->pool.count > pruning->held.count;
    lrnn_quality held, pool;
    if (!lrnn_variant_score(&held, variant, &pruning->held))
        return false;
    *score = held.score;
    if (!are_few)
        return held.score >= pruning->least_held;
    if (pruning->borrows) /* allowing for the largest standard error that a share can have */
        return held.score >= pruning->least_held - 0.5 / sqrt(pruning->held.count);
    if (!(held.score >= pruning->least_held) || !lrnn_variant_score(&pool, variant, &pruning->pool))
        return false;
    return pool.score >= pruning->least_pool || lrnn_is_clearly_better(variant);
}
