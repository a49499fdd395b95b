#include "train/fit.h"

#include "base/split.h"
#include "base/threads.h"
#include "score/score.h"

#include <math.h>
#include <stdlib.h>

void lrnn_split_free(lrnn_split *split, lrnn_heap *heap) {
    LRNN_FREE(heap, split->training.queries);
    LRNN_FREE(heap, split->validation.queries);
    LRNN_FREE(heap, split->test.queries);
}

/* ---- Dividing queries ---- */

typedef struct {
    const lrnn_query *query;
    uint64_t lot;
    uint32_t position; /* in the selection */
} drawn_query;

/* The queries, sorted by their targets and then by lot, and what base/split.h makes of each. */
typedef struct {
    lrnn_heap *heap;
    const lrnn_selection *queries;
    lrnn_random random;
    LRNN_ARRAY(drawn_query) sorted;
    LRNN_ARRAY(lrnn_split_item) items;
    lrnn_words parts;
} division;

/* A gap comes after any number. */
static int compare_targets(const lrnn_query *first, const lrnn_query *second) {
    if (first->size != second->size)
        return first->size < second->size ? -1 : 1;
    for (uint32_t i = 0; i < first->size; i++) {
        const double ours = first->target[i], theirs = second->target[i];
        if (ours != theirs && !(isnan(ours) && isnan(theirs)))
            return ours < theirs || isnan(theirs) ? -1 : 1;
    }
    return 0;
}

static int compare_drawn(const void *a, const void *b) {
    const drawn_query *first = a, *second = b;
    const int order = compare_targets(first->query, second->query);
    return order ? order : (first->lot > second->lot) - (first->lot < second->lot);
}

static const lrnn_example *example_of(const lrnn_selection *queries, uint32_t index) {
    return &queries->dataset->examples[lrnn_selected(queries, index)->example];
}

/* Copies of one example, as when several files ask of one knowledge base, count as one. */
static bool has_several_examples(const lrnn_selection *queries) {
    for (uint32_t i = 1; i < queries->queries.count; i++)
        if (example_of(queries, i)->facts_hash != example_of(queries, 0)->facts_hash)
            return true;
    return false;
}

/* Of several examples each is a group. Within one, each query is, and those of the same atom are equal. */
static void describe_queries(division *d, bool has_groups) {
    const bool groups_examples = has_groups && has_several_examples(d->queries);
    const drawn_query *sorted = d->sorted.items;
    for (uint32_t i = 0, rank = 0; i < d->queries->queries.count; i++) {
        const lrnn_query *query = sorted[i].query;
        rank += i > 0 && compare_targets(sorted[i - 1].query, query) != 0;
        lrnn_split_item *item = &d->items.items[i];
        *item = (lrnn_split_item){.group = i, .form = i, .lot = sorted[i].lot, .stratum = rank};
        if (groups_examples) {
            item->group = query->example;
            item->form = example_of(d->queries, sorted[i].position)->form_hash;
            item->task = query->predicate;
        } else if (has_groups) {
            item->form = lrnn_hash_query(d->queries->dataset, query);
        }
    }
}

/* Returns the number of groups, or 0 if memory runs out. */
static uint32_t divide(division *d, lrnn_split_parts parts, bool has_groups) {
    const uint32_t total = d->queries->queries.count;
    if (!LRNN_RESERVE(d->heap, d->sorted, total) || !LRNN_RESERVE(d->heap, d->items, total) ||
        !LRNN_RESERVE(d->heap, d->parts, total))
        return 0;
    for (uint32_t i = 0; i < total; i++)
        d->sorted.items[i] = (drawn_query){lrnn_selected(d->queries, i), lrnn_random_bits(&d->random), i};
    qsort(d->sorted.items, total, sizeof(drawn_query), compare_drawn);
    describe_queries(d, has_groups);
    return lrnn_split_items(d->parts.items, d->heap, d->items.items, total, parts);
}

static void free_division(division *d) {
    LRNN_FREE(d->heap, d->sorted);
    LRNN_FREE(d->heap, d->items);
    LRNN_FREE(d->heap, d->parts);
}

bool lrnn_stratify(uint32_t *fold_of, uint32_t count, lrnn_heap *heap, const lrnn_selection *queries, lrnn_task task,
                   uint64_t seed) {
    const uint32_t total = queries->queries.count;
    if (count < 2 || count > total)
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%u queries cannot make %u folds", total, count);
    division d = {.heap = heap, .queries = queries, .random = lrnn_random_stream(seed, "the folds")};
    const lrnn_split_parts folds = {.count = count, .random = task.kind == LRNN_REGRESSION ? &d.random : NULL};
    const uint32_t groups = divide(&d, folds, true);
    for (uint32_t i = 0; groups > 0 && i < total; i++)
        fold_of[d.sorted.items[i].position] = d.parts.items[i];
    free_division(&d);
    return groups >= count || lrnn_fail(&heap->error, LRNN_BAD_INPUT,
                                        "%u examples cannot make %u folds, as the queries of an example stay together; "
                                        "give --folds %u or fewer",
                                        groups, count, groups);
}

bool lrnn_hold_out(lrnn_split *split, lrnn_heap *heap, const lrnn_settings *settings, bool has_groups) {
    enum { TRAINING, VALIDATION, PART_COUNT };
    if (settings->validation == 0 || split->validation.queries.count)
        return true;
    lrnn_words *training = &split->training.queries;
    const uint32_t total = training->count, held = (uint32_t)fmax(1, round(settings->validation * total));
    if (held >= total)
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%u queries are too few to set some aside for validation",
                         total);
    division d = {.heap = heap, .queries = &split->training};
    d.random = lrnn_random_stream(settings->seed, "the validation queries");
    const double shares[PART_COUNT] = {[TRAINING] = total - held, [VALIDATION] = held};
    split->validation.dataset = split->training.dataset;
    split->validation.origin = split->training.origin;
    bool has_memory = divide(&d, (lrnn_split_parts){.count = PART_COUNT, .shares = shares}, has_groups) > 0;
    for (uint32_t i = 0; has_memory && i < total; i++) {
        uint32_t *query = &training->items[d.sorted.items[i].position];
        if (d.parts.items[i] == VALIDATION) {
            has_memory = LRNN_PUSH(heap, split->validation.queries, *query);
            *query = LRNN_NONE;
        }
    }
    free_division(&d);
    training->count = 0;
    for (uint32_t i = 0; i < total; i++)
        if (training->items[i] != LRNN_NONE)
            training->items[training->count++] = training->items[i];
    return has_memory;
}

/* ---- Running the folds ---- */

typedef struct {
    lrnn_heap heap;
    lrnn_scores *scores;
    uint32_t unseen_count;
} fold_result;

static void score_fold(fold_result *result, lrnn_parameters *parameters, const lrnn_split *split,
                       lrnn_objective objective, const lrnn_settings *settings) {
    const lrnn_selection known[] = {split->training, split->validation};
    result->unseen_count = lrnn_unseen_count(parameters);
    if (lrnn_score(result->scores, parameters, &split->test, 1) && objective.task.is_ranked)
        lrnn_rank(result->scores, &result->heap, parameters, &split->test, known, 2, settings, NULL);
    lrnn_blame_nan(&result->heap.error, parameters, &split->test);
}

static void run_fold(fold_result *result, const lrnn_parameters *start, const lrnn_split *split,
                     lrnn_objective objective, const lrnn_settings *settings, lrnn_monitor *monitor,
                     uint32_t runs_before) {
    lrnn_heap *heap = &result->heap;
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

bool lrnn_cross_validate(lrnn_cv_result *result, lrnn_heap *heap, const lrnn_parameters *start,
                         const lrnn_split *splits, uint32_t count, lrnn_objective objective,
                         const lrnn_settings *settings, lrnn_monitor *monitor) {
    fold_result *folds = lrnn_allocate(heap, count * sizeof *folds);
    lrnn_scores *scores = lrnn_allocate(heap, count * sizeof *scores);
    bool is_ready = folds && scores;
    for (uint32_t i = 0; is_ready && i < count; i++) {
        folds[i] = (fold_result){.heap.allocator = heap->allocator, .scores = &scores[i]};
        is_ready = lrnn_scores_start_fold(&scores[i], &folds[i].heap, &result->scores);
    }
    fold_job job = {folds, start, splits, objective, settings, monitor, {.count = count, .size = 1}};
    if (is_ready) {
        lrnn_run_threads(settings->threads < count ? settings->threads : count, run_folds, &job);
        lrnn_average_folds(&result->scores, scores, count);
    }
    const uint32_t per_repeat = count / settings->repeats;
    for (uint32_t i = 0; folds && scores && i < count; i++) {
        if (folds[i].heap.error.status != LRNN_OK)
            lrnn_fail(&heap->error, folds[i].heap.error.status, "in fold %u: %s", i % per_repeat + 1,
                      folds[i].heap.error.message);
        if (folds[i].unseen_count > result->unseen_count)
            result->unseen_count = folds[i].unseen_count;
        lrnn_scores_free(&scores[i]);
    }
    lrnn_release(heap, scores, count * sizeof *scores);
    lrnn_release(heap, folds, count * sizeof *folds);
    return heap->error.status == LRNN_OK;
}
