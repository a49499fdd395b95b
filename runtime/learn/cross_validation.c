#include "learn/cross_validation.h"

#include "learn/random.h"

#include <math.h>
#include <stdlib.h>

lrnn_split lrnn_empty_split(const lrnn_dataset *dataset) {
    const lrnn_selection empty = {.dataset = dataset};
    return (lrnn_split){empty, empty, empty};
}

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

static bool deal(uint32_t *fold_of, uint32_t count, lrnn_heap *heap, const lrnn_selection *queries, lrnn_task task,
                 uint64_t seed) {
    const uint32_t total = queries->queries.count;
    lrnn_random random = lrnn_random_stream(seed, "the folds");
    card *cards = lrnn_allocate(heap, total * sizeof *cards);
    uint32_t *round = lrnn_allocate(heap, count * sizeof *round);
    const bool has_memory = cards && round;
    if (has_memory) {
        for (uint32_t i = 0; i < total; i++)
            cards[i] = (card){lrnn_selected(queries, i), lrnn_random_bits(&random), i};
        qsort(cards, total, sizeof *cards, compare_cards);
        for (uint32_t i = 0; i < count; i++)
            round[i] = i;
        for (uint32_t i = 0; i < total; i++) {
            if (i % count == 0 && task.kind == LRNN_REGRESSION) /* its targets seldom tie */
                lrnn_shuffle(&random, round, count);
            fold_of[cards[i].position] = round[i % count];
        }
    }
    lrnn_release(heap, round, count * sizeof *round);
    lrnn_release(heap, cards, total * sizeof *cards);
    return has_memory;
}

bool lrnn_stratify(lrnn_split *splits, uint32_t count, lrnn_heap *heap, const lrnn_selection *queries, lrnn_task task,
                   uint64_t seed) {
    const uint32_t total = queries->queries.count;
    if (count < 2 || count > total)
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%u queries cannot make %u folds", total, count);
    uint32_t *fold_of = lrnn_allocate(heap, total * sizeof *fold_of);
    bool is_done = fold_of && deal(fold_of, count, heap, queries, task, seed);
    for (uint32_t fold = 0; is_done && fold < count; fold++) {
        for (uint32_t i = 0; is_done && i < total; i++) {
            lrnn_selection *side = fold_of[i] == fold ? &splits[fold].test : &splits[fold].training;
            is_done = LRNN_PUSH(heap, side->queries, queries->queries.items[i]);
        }
    }
    lrnn_release(heap, fold_of, total * sizeof *fold_of);
    return is_done;
}

/* ---- Running the folds ---- */

typedef struct {
    lrnn_heap heap;
    lrnn_scores scores;
    uint32_t unseen_count;
} fold_result;

static void run_fold(fold_result *result, const lrnn_parameters *start, const lrnn_split *split, lrnn_task task,
                     lrnn_fit_options options) {
    lrnn_heap *heap = &result->heap;
    lrnn_parameters *parameters = lrnn_parameters_copy(start);
    uint32_t kept_epoch;
    options.training.threads = 1;
    if (!parameters)
        lrnn_fail(&heap->error, LRNN_NO_MEMORY, "out of memory");
    else if (split->test.queries.count == 0)
        lrnn_fail(&heap->error, LRNN_BAD_INPUT, "no query is held out");
    else if (lrnn_fit(&kept_epoch, parameters, heap, &split->training, &split->validation, &options) &&
             lrnn_score(&result->scores, heap, parameters, &split->test, (lrnn_objective){task, options.training.loss},
                        1))
        result->unseen_count = lrnn_unseen_count(parameters);
    lrnn_parameters_free(parameters);
}

static void summarise(lrnn_cv_result *result, const fold_result *folds, uint32_t count) {
    *result = (lrnn_cv_result){0};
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
                         const lrnn_split *splits, uint32_t count, lrnn_task task, const lrnn_fit_options *options) {
    fold_result *folds = lrnn_allocate(heap, count * sizeof *folds);
    if (!folds)
        return false;
#ifdef _OPENMP
#pragma omp parallel for schedule(dynamic)                                                                             \
    num_threads(options->training.threads < count ? options->training.threads : count)
#endif
    for (uint32_t i = 0; i < count; i++) {
        folds[i].heap.allocator = heap->allocator;
        run_fold(&folds[i], start, &splits[i], task, *options);
    }
    for (uint32_t i = 0; i < count; i++)
        if (folds[i].heap.error.status != LRNN_OK)
            lrnn_fail(&heap->error, folds[i].heap.error.status, "in fold %u: %s", i + 1, folds[i].heap.error.message);
    summarise(result, folds, count);
    lrnn_release(heap, folds, count * sizeof *folds);
    return heap->error.status == LRNN_OK;
}
