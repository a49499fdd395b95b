/* Divides queries into stratified folds or into a validation share, and cross-validates.
 *
 * Where imported data has cut-offs, each part is instead later than the one before, and a fold trains on the past.
 * Folds share their dataset. Each trains its own copy of the parameters, on one thread. */
#include "train/fit.h"

#include "base/split.h"
#include "base/threads.h"
#include "dataset/recipe.h"

#include <stdlib.h>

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
    if (!LRNN_RESERVE(d->heap, d->sorted, (size_t)total + 1) || !LRNN_RESERVE(d->heap, d->items, total) ||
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

/* As divide. False if the data has no cut-offs. */
static bool divide_in_time(division *d, lrnn_split_parts parts) {
    const uint32_t total = d->queries->queries.count;
    if (!LRNN_RESERVE(d->heap, d->sorted, (size_t)total + 1) || !LRNN_RESERVE(d->heap, d->parts, total))
        return false;
    for (uint32_t i = 0; i < total; i++)
        d->sorted.items[i].position = i;
    return lrnn_split_by_cutoffs(d->parts.items, d->heap, d->queries, parts);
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
    const lrnn_split_parts parts = {.count = PART_COUNT, .shares = shares};
    bool has_memory = divide_in_time(&d, parts) || (heap->error.status == LRNN_OK && divide(&d, parts, has_groups) > 0);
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
    lrnn_split split;
    uint32_t unseen_count;
} fold;

typedef struct {
    lrnn_learner *learner;
    lrnn_cv_result *result;
    LRNN_ARRAY(fold) folds; /* those of each repeat in turn */
    lrnn_scores *scores;    /* of each fold */
} cross_validation;

static bool run_fold(const cross_validation *cv, uint32_t number) {
    fold *own = &cv->folds.items[number];
    const lrnn_split *split = &own->split;
    if (split->test.queries.count == 0)
        return lrnn_fail(&own->heap.error, LRNN_BAD_INPUT, "no query is held out");
    lrnn_learner learner = *cv->learner;
    lrnn_settings *settings = &learner.settings;
    learner.heap = &own->heap;
    learner.parameters = lrnn_parameters_copy(learner.parameters);
    if (!learner.parameters)
        return lrnn_fail(&own->heap.error, LRNN_NO_MEMORY, "out of memory");
    settings->threads = lrnn_runs_at_once(settings) > 1 ? 1 : settings->threads;
    settings->seed += number / cv->result->folds;
    settings->texts[LRNN_SETTING_CHECKPOINT] = NULL;
    settings->resumes = false;
    if (settings->seed != learner.parameters->seed)
        lrnn_reseed(learner.parameters, settings->seed, learner.parameters->initialiser);

    lrnn_fit_result fitted;
    bool ok = lrnn_fit_ensemble(&fitted, &learner, split, number * settings->members * settings->restarts);
    if (ok) {
        const lrnn_selection known[] = {split->training, split->validation};
        own->unseen_count = lrnn_unseen_count(learner.parameters);
        learner.monitor = NULL;
        ok = lrnn_score_fold(&cv->scores[number], &cv->result->scores, &learner, &split->test, known, 2);
        lrnn_blame_nan(&own->heap.error, learner.parameters, &split->test);
    }
    lrnn_parameters_free(learner.parameters);
    return ok;
}

static const lrnn_error *run_next_fold(void *user, uint32_t thread, uint32_t number, uint32_t end) {
    (void)thread, (void)end;
    const cross_validation *cv = user;
    if (run_fold(cv, number))
        return NULL;
    lrnn_error *error = &cv->folds.items[number].heap.error;
    const lrnn_error cause = *error;
    error->status = LRNN_OK;
    lrnn_fail(error, cause.status, "in fold %u: %s", number % cv->result->folds + 1, cause.message);
    return error;
}

/* Runs the folds if they are ready, and frees them either way. */
static bool finish(cross_validation *cv, const lrnn_selection *all, bool is_ready) {
    lrnn_learner *learner = cv->learner;
    lrnn_cv_result *result = cv->result;
    lrnn_heap *heap = learner->heap;
    const uint32_t count = cv->folds.count;
    double size = 0;
    for (uint32_t i = 0; i < count; i++)
        size += cv->folds.items[i].split.training.queries.count;
    const double mean_size = count ? size / count : 0;
    result->repeats = learner->settings.repeats;
    result->folds = count ? count / result->repeats : 0;
    cv->scores = lrnn_allocate(heap, count * sizeof *cv->scores);

    bool ok = is_ready && cv->scores && lrnn_plan_learner(learner, all, (uint32_t)mean_size);
    ok = ok && lrnn_choose_device(learner, all, count * mean_size / all->queries.count);
    ok = ok && lrnn_report_plan(learner, mean_size, count);
    ok = ok && lrnn_scores_start(&result->scores, heap, all, learner->objective);
    ok = ok && lrnn_parallel_for(&heap->error, count, 1, lrnn_runs_at_once(&learner->settings), run_next_fold, cv);
    if (ok)
        lrnn_average_folds(&result->scores, cv->scores, count);

    for (uint32_t i = 0; i < count; i++) {
        if (cv->folds.items[i].unseen_count > result->unseen_count)
            result->unseen_count = cv->folds.items[i].unseen_count;
        if (cv->scores)
            lrnn_scores_free(&cv->scores[i]);
        lrnn_split_free(&cv->folds.items[i].split, heap);
    }
    lrnn_release(heap, cv->scores, count * sizeof *cv->scores);
    LRNN_FREE(heap, cv->folds);
    return ok;
}

/* ---- Making the folds ---- */

static bool copy_selection(lrnn_selection *copy, lrnn_heap *heap, const lrnn_selection *original) {
    *copy = (lrnn_selection){.dataset = original->dataset, .origin = original->origin};
    return lrnn_select(copy, heap, original->queries.items, original->queries.count);
}

/* Adds a copy of the split, sets its validation queries aside, and checks that it holds out what it seems to. */
static bool add_fold(cross_validation *cv, const lrnn_split *given, uint32_t repeat, bool is_users) {
    lrnn_heap *heap = cv->learner->heap;
    if (!LRNN_PUSH(heap, cv->folds, (fold){.heap.allocator = heap->allocator}))
        return false;
    lrnn_split *split = &cv->folds.items[cv->folds.count - 1].split;
    lrnn_settings settings = cv->learner->settings;
    settings.seed += repeat;
    bool ok = copy_selection(&split->training, heap, &given->training);
    ok = ok && copy_selection(&split->validation, heap, &given->validation);
    ok = ok && copy_selection(&split->test, heap, &given->test);
    ok = ok && lrnn_drop_weightless(&split->training, &heap->error, "training");
    ok = ok && lrnn_drop_weightless(&split->validation, &heap->error, "validation");
    ok = ok && (!is_users || lrnn_check_overlap(heap, split));
    ok = ok && lrnn_hold_out(split, heap, &settings, true);
    return ok && lrnn_check_leaks(heap, &cv->learner->parameters->provenance, split);
}

/* `parts` has all queries as its training, and the validation queries of every fold. */
static bool add_numbered_folds(cross_validation *cv, const lrnn_split *parts, const uint32_t *fold_of, uint32_t count,
                               uint32_t repeat, bool is_users) {
    lrnn_heap *heap = cv->learner->heap;
    const lrnn_selection *all = &parts->training, empty = {.dataset = all->dataset, .origin = all->origin};
    lrnn_split split = {empty, parts->validation, empty};
    bool ok = true;
    for (uint32_t number = 0; ok && number < count; number++) {
        split.training.queries.count = split.test.queries.count = 0;
        for (uint32_t i = 0; ok && i < all->queries.count; i++)
            if (lrnn_knows_target(lrnn_selected(all, i)))
                ok = lrnn_select(fold_of[i] == number ? &split.test : &split.training, heap, &all->queries.items[i], 1);
        ok = ok && add_fold(cv, &split, repeat, is_users);
    }
    LRNN_FREE(heap, split.training.queries);
    LRNN_FREE(heap, split.test.queries);
    return ok;
}

/* Fold n is scored on period n + 1, and trains on those before. */
static bool add_forward_folds(cross_validation *cv, const lrnn_split *parts, const uint32_t *period_of,
                              uint32_t repeat) {
    lrnn_heap *heap = cv->learner->heap;
    const lrnn_selection *all = &parts->training, empty = {.dataset = all->dataset, .origin = all->origin};
    lrnn_split split = {empty, parts->validation, empty};
    bool ok = true;
    for (uint32_t scored = 1; ok && scored <= cv->learner->settings.folds; scored++) {
        split.training.queries.count = split.test.queries.count = 0;
        for (uint32_t i = 0; ok && i < all->queries.count; i++)
            if (period_of[i] <= scored)
                ok = lrnn_select(period_of[i] == scored ? &split.test : &split.training, heap, &all->queries.items[i],
                                 1);
        ok = ok && add_fold(cv, &split, repeat, false);
    }
    LRNN_FREE(heap, split.training.queries);
    LRNN_FREE(heap, split.test.queries);
    return ok;
}

static bool add_stratified_folds(cross_validation *cv, const lrnn_split *parts) {
    lrnn_heap *heap = cv->learner->heap;
    const lrnn_settings *settings = &cv->learner->settings;
    const lrnn_selection *all = &parts->training;
    uint32_t *fold_of = lrnn_allocate(heap, all->queries.count * sizeof *fold_of);
    lrnn_objective objective;
    bool ok = fold_of && lrnn_choose_objective(&objective, heap, all, NULL);
    const bool goes_forward =
        ok && lrnn_split_by_cutoffs(fold_of, heap, all, (lrnn_split_parts){.count = settings->folds + 1});
    ok = ok && heap->error.status == LRNN_OK;
    for (uint32_t repeat = 0; ok && goes_forward && repeat < settings->repeats; repeat++)
        ok = add_forward_folds(cv, parts, fold_of, repeat);
    for (uint32_t repeat = 0; ok && !goes_forward && repeat < settings->repeats; repeat++) {
        ok = lrnn_stratify(fold_of, settings->folds, heap, all, objective.task, settings->seed + repeat);
        ok = ok && add_numbered_folds(cv, parts, fold_of, settings->folds, repeat, false);
    }
    lrnn_release(heap, fold_of, all->queries.count * sizeof *fold_of);
    return ok;
}

static bool add_users_folds(cross_validation *cv, const lrnn_split *parts, const uint32_t *fold_of) {
    const uint32_t count = parts->training.queries.count;
    uint32_t last = 0;
    for (uint32_t i = 0; i < count; i++)
        last = fold_of[i] > last ? fold_of[i] : last;
    if (last == 0 || last >= count)
        return lrnn_fail(&cv->learner->heap->error, LRNN_BAD_INPUT,
                         "folds count from 0, and there must be from 2 to as many as queries");
    for (uint32_t repeat = 0; repeat < cv->learner->settings.repeats; repeat++)
        if (!add_numbered_folds(cv, parts, fold_of, last + 1, repeat, true))
            return false;
    return true;
}

bool lrnn_cross_validate_folds(lrnn_cv_result *result, lrnn_learner *learner, lrnn_selection *all,
                               const lrnn_selection *validation, const uint32_t *fold_of) {
    cross_validation cv = {.learner = learner, .result = result};
    lrnn_complete_settings(&learner->settings, learner->parameters->model, 1);
    lrnn_split parts = {.training = *all,
                        .validation = validation ? *validation
                                                 : (lrnn_selection){.dataset = all->dataset, .origin = all->origin}};
    bool ok = lrnn_check_overlap(learner->heap, &parts);
    ok = ok && (!fold_of || add_users_folds(&cv, &parts, fold_of)); /* before the gaps go, as these go by position */
    ok = ok && lrnn_drop_gaps(all, &learner->heap->error);
    parts.training = *all;
    ok = ok && (fold_of || add_stratified_folds(&cv, &parts));
    return finish(&cv, all, ok);
}

bool lrnn_cross_validate_splits(lrnn_cv_result *result, lrnn_learner *learner, const lrnn_selection *all,
                                const lrnn_split *given, uint32_t count) {
    cross_validation cv = {.learner = learner, .result = result};
    lrnn_complete_settings(&learner->settings, learner->parameters->model, 1);
    bool ok = true;
    for (uint32_t repeat = 0; ok && repeat < learner->settings.repeats; repeat++)
        for (uint32_t i = 0; ok && i < count; i++)
            ok = add_fold(&cv, &given[i], repeat, true);
    return finish(&cv, all, ok);
}
