#include "learn/cross_validation.h"

#include "learn/blame.h"
#include "learn/random.h"
#include "learn/ranking.h"
#include "learn/threads.h"

#include <math.h>
#include <stdlib.h>

void lrnn_split_free(lrnn_split *split, lrnn_heap *heap) {
    LRNN_FREE(heap, split->training.queries);
    LRNN_FREE(heap, split->validation.queries);
    LRNN_FREE(heap, split->test.queries);
}

/* ---- Stratifying: sort the queries by target, ties at random, and deal them out like cards ---- */

typedef struct {
    const lrnn_query *query;
    uint64_t tie_break;
    uint32_t position;
} card;

static int compare_cards(const void *a, const void *b) {
    const card *first = a, *second = b;
    if (first->query->size != second->query->size)
        return first->query->size < second->query->size ? -1 : 1;
    for (uint32_t i = 0; i < first->query->size; i++)
        if (first->query->target[i] != second->query->target[i])
            return first->query->target[i] < second->query->target[i] ? -1 : 1;
    return (first->tie_break > second->tie_break) - (first->tie_break < second->tie_break);
}

static card *sorted_cards(lrnn_heap *heap, const lrnn_selection *queries, lrnn_random *random) {
    const uint32_t total = queries->queries.count;
    card *cards = lrnn_allocate(heap, total * sizeof *cards);
    for (uint32_t i = 0; cards && i < total; i++)
        cards[i] = (card){lrnn_selected(queries, i), lrnn_random_bits(random), i};
    if (cards)
        qsort(cards, total, sizeof *cards, compare_cards);
    return cards;
}

bool lrnn_stratify(uint32_t *fold_of, uint32_t count, lrnn_heap *heap, const lrnn_selection *queries, lrnn_task task,
                   uint64_t seed) {
    const uint32_t total = queries->queries.count;
    if (count < 2 || count > total)
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%u queries cannot make %u folds", total, count);
    lrnn_random random = lrnn_random_stream(seed, "the folds");
    card *cards = sorted_cards(heap, queries, &random);
    uint32_t *round = lrnn_allocate(heap, count * sizeof *round);
    const bool has_memory = cards && round;
    for (uint32_t i = 0; has_memory && i < count; i++)
        round[i] = i;
    for (uint32_t i = 0; has_memory && i < total; i++) {
        if (i % count == 0 && task.kind == LRNN_REGRESSION) /* its targets seldom tie */
            lrnn_shuffle(&random, round, count);
        fold_of[cards[i].position] = round[i % count];
    }
    lrnn_release(heap, round, count * sizeof *round);
    lrnn_release(heap, cards, total * sizeof *cards);
    return has_memory;
}

bool lrnn_hold_out(lrnn_split *split, lrnn_heap *heap, const lrnn_settings *settings) {
    if (settings->validation == 0 || split->validation.queries.count)
        return true;
    lrnn_words *training = &split->training.queries;
    const uint32_t total = training->count, held = (uint32_t)fmax(1, round(settings->validation * total));
    if (held >= total)
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%u queries are too few to set some aside for validation",
                         total);
    lrnn_random random = lrnn_random_stream(settings->seed, "the validation queries");
    card *cards = sorted_cards(heap, &split->training, &random);
    split->validation.dataset = split->training.dataset;
    split->validation.origin = split->training.origin;
    const bool has_memory = cards && LRNN_RESERVE(heap, split->validation.queries, held);
    for (uint64_t i = 0; has_memory && i < held; i++) {
        uint32_t *query = &training->items[cards[(2 * i + 1) * total / (2 * (uint64_t)held)].position];
        split->validation.queries.items[split->validation.queries.count++] = *query;
        *query = LRNN_NONE;
    }
    lrnn_release(heap, cards, total * sizeof *cards);
    training->count = 0;
    for (uint32_t i = 0; i < total; i++)
        if (training->items[i] != LRNN_NONE)
            training->items[training->count++] = training->items[i];
    return has_memory;
}

/* ---- Running the folds ---- */

typedef struct {
    lrnn_heap heap;
    lrnn_scores scores;
    uint32_t unseen_count;
} fold_result;

static void score_fold(fold_result *result, lrnn_parameters *parameters, const lrnn_split *split,
                       lrnn_objective objective, const lrnn_settings *settings) {
    const lrnn_selection known[] = {split->training, split->validation};
    result->unseen_count = lrnn_unseen_count(parameters);
    if (lrnn_score(&result->scores, &result->heap, parameters, &split->test, objective, 1) && objective.task.is_ranked)
        lrnn_rank(&result->scores, &result->heap, parameters, &split->test, known, 2, settings, NULL);
    lrnn_blame_nan(&result->heap.error, parameters, &split->test);
}

static void run_fold(fold_result *result, const lrnn_parameters *start, const lrnn_split *split,
                     lrnn_objective objective, const lrnn_settings *settings, lrnn_monitor *monitor,
                     uint32_t runs_before) {
    lrnn_heap *heap = &result->heap;
    heap->allocator = start->heap.allocator;
    lrnn_parameters *parameters = lrnn_parameters_copy(start);
    lrnn_fit_result fitted;
    lrnn_settings own = *settings; /* folds have no checkpoints */
    own.texts[LRNN_SETTING_CHECKPOINT] = NULL;
    own.resumes = false;
    if (parameters && settings->seed != parameters->seed)
        lrnn_reseed(parameters, settings->seed, parameters->initialiser);
    if (!parameters)
        lrnn_fail(&heap->error, LRNN_NO_MEMORY, "out of memory");
    else if (split->test.queries.count == 0)
        lrnn_fail(&heap->error, LRNN_BAD_INPUT, "no query is held out");
    else if (lrnn_fit(&fitted, parameters, heap, &split->training, &split->validation, &own, monitor, runs_before))
        score_fold(result, parameters, split, objective, settings);
    lrnn_parameters_free(parameters);
}

typedef struct {
    fold_result *folds;
    const lrnn_parameters *start;
    const lrnn_split *splits;
    lrnn_objective objective;
    const lrnn_settings *settings;
    lrnn_monitor *monitor;
    lrnn_work_queue queue;
} fold_job;

static void run_folds(void *user, uint32_t thread) {
    (void)thread;
    fold_job *job = user;
    const uint32_t per_repeat = job->queue.count / job->settings->repeats;
    for (uint32_t i, end; lrnn_take_items(&i, &end, &job->queue);) {
        lrnn_settings own = *job->settings;
        own.threads = 1;
        own.seed += i / per_repeat;
        run_fold(&job->folds[i], job->start, &job->splits[i], job->objective, &own, job->monitor, i * own.restarts);
    }
}

static void summarise(lrnn_cv_result *result, const fold_result *folds, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        result->mean.query_count += folds[i].scores.query_count;
        if (folds[i].unseen_count > result->unseen_count)
            result->unseen_count = folds[i].unseen_count;
    }
    for (int metric = 0; metric < LRNN_METRIC_COUNT; metric++) {
        lrnn_mean model = {0}, baseline = {0}, variance = {0};
        for (uint32_t i = 0; i < count; i++) {
            lrnn_mean_add(&model, folds[i].scores.model[metric]);
            lrnn_mean_add(&baseline, folds[i].scores.baseline[metric]);
        }
        for (uint32_t i = 0; i < count; i++)
            lrnn_mean_add(&variance, pow(folds[i].scores.model[metric] - lrnn_mean_of(model), 2));
        result->mean.model[metric] = lrnn_mean_of(model);
        result->mean.baseline[metric] = lrnn_mean_of(baseline);
        result->deviation[metric] = sqrt(lrnn_mean_of(variance));
    }
}

bool lrnn_cross_validate(lrnn_cv_result *result, lrnn_heap *heap, const lrnn_parameters *start,
                         const lrnn_split *splits, uint32_t count, lrnn_objective objective,
                         const lrnn_settings *settings, lrnn_monitor *monitor) {
    fold_result *folds = lrnn_allocate(heap, count * sizeof *folds);
    if (!folds)
        return false;
    const uint32_t per_repeat = count / settings->repeats;
    for (uint32_t i = 0; i < count; i++) {
        folds[i].heap.allocator = heap->allocator;
        folds[i].scores.confusion = result->mean.confusion;
    }
    fold_job job = {folds, start, splits, objective, settings, monitor, {.count = count, .size = 1}};
    lrnn_run_threads(settings->threads < count ? settings->threads : count, run_folds, &job);
    for (uint32_t i = 0; i < count; i++)
        if (folds[i].heap.error.status != LRNN_OK)
            lrnn_fail(&heap->error, folds[i].heap.error.status, "in fold %u: %s", i % per_repeat + 1,
                      folds[i].heap.error.message);
    summarise(result, folds, count);
    lrnn_release(heap, folds, count * sizeof *folds);
    return heap->error.status == LRNN_OK;
}
