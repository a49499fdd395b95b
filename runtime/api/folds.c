/* Cross-validation on folds that are made here, numbered by the caller, or given whole. */
#include "api/instance.h"

typedef struct {
    lrnn_instance *instance;
    lrnn_settings settings;    /* complete, but for what depends on the data */
    lrnn_selection all;        /* the queries that decide the task */
    lrnn_selection validation; /* for every fold, if there is any */
    LRNN_ARRAY(lrnn_split) splits;
} cv_plan;

static bool begin_plan(cv_plan *plan, lrnn_instance *instance) {
    *plan = (cv_plan){.instance = instance, .settings = instance->settings};
    lrnn_complete_settings(&plan->settings, instance->model, 1);
    return lrnn_begin_call(instance);
}

static lrnn_split *add_split(cv_plan *plan) {
    const lrnn_selection empty = {.dataset = plan->all.dataset, .origin = plan->all.origin};
    return LRNN_PUSH(&plan->instance->heap, plan->splits, (lrnn_split){empty, empty, empty})
               ? &plan->splits.items[plan->splits.count - 1]
               : NULL;
}

/* Sets its validation queries aside, and checks that it holds out what it seems to. */
static bool finish_split(cv_plan *plan, lrnn_split *split, uint32_t repeat, bool is_given) {
    lrnn_settings settings = plan->settings;
    settings.seed += repeat;
    if (is_given && !lrnn_check_given_split(plan->instance, split))
        return false;
    return lrnn_hold_out(split, &plan->instance->heap, &settings, true) && lrnn_check_held_out(plan->instance, split);
}

static json_t *run_plan(cv_plan *plan) {
    lrnn_instance *instance = plan->instance;
    const uint32_t count = plan->splits.count;
    double size = 0;
    for (uint32_t i = 0; i < count; i++)
        size += plan->splits.items[i].training.queries.count;
    lrnn_settings settings;
    lrnn_objective objective;
    if (!lrnn_plan_learning(&settings, &objective, instance, &plan->all, (uint32_t)(size / count)) ||
        !lrnn_announce_training(instance, &settings, size / count, count))
        return NULL;
    lrnn_cv_result result = {0};
    json_t *json = NULL;
    if (lrnn_scores_start(&result.scores, &instance->heap, &plan->all, objective) &&
        lrnn_cross_validate(&result, &instance->heap, instance->parameters, plan->splits.items, count, objective,
                            &settings, &instance->monitor)) {
        lrnn_warn_of_unseen(instance, result.unseen_count, true);
        json = lrnn_scores_json(&result.scores, objective, true);
        json = lrnn_with_member(json, "folds", json_integer(count / settings.repeats));
        json = lrnn_with_member(json, "repeats", json_integer(settings.repeats));
    }
    lrnn_scores_free(&result.scores);
    return json;
}

static const char *finish_plan(cv_plan *plan, bool is_ready) {
    lrnn_heap *heap = &plan->instance->heap;
    json_t *result = is_ready ? run_plan(plan) : NULL;
    for (uint32_t i = 0; i < plan->splits.count; i++)
        lrnn_split_free(&plan->splits.items[i], heap);
    LRNN_FREE(heap, plan->splits);
    LRNN_FREE(heap, plan->all.queries);
    LRNN_FREE(heap, plan->validation.queries);
    return lrnn_return_json(plan->instance, result);
}

/* ---- A fold for each query ---- */

static bool add_numbered_folds(cv_plan *plan, const uint32_t *fold_of, uint32_t count, uint32_t repeat, bool is_given) {
    lrnn_heap *heap = &plan->instance->heap;
    for (uint32_t fold = 0; fold < count; fold++) {
        lrnn_split *split = add_split(plan);
        if (!split ||
            !lrnn_select(&split->validation, heap, plan->validation.queries.items, plan->validation.queries.count))
            return false;
        for (uint32_t i = 0; i < plan->all.queries.count; i++)
            if (!lrnn_select(fold_of[i] == fold ? &split->test : &split->training, heap, &plan->all.queries.items[i],
                             1))
                return false;
        lrnn_drop_untargeted(&split->training);
        lrnn_drop_untargeted(&split->test);
        if (!finish_split(plan, split, repeat, is_given))
            return false;
    }
    return true;
}

static bool add_stratified_folds(cv_plan *plan) {
    lrnn_heap *heap = &plan->instance->heap;
    const lrnn_settings *settings = &plan->settings;
    if (!lrnn_drop_gaps(&plan->all, &heap->error))
        return false;
    const size_t bytes = plan->all.queries.count * sizeof(uint32_t);
    uint32_t *fold_of = lrnn_allocate(heap, bytes);
    lrnn_objective objective;
    bool is_going = fold_of && lrnn_choose_objective(&objective, heap, &plan->all, NULL);
    for (uint32_t repeat = 0; is_going && repeat < settings->repeats; repeat++)
        is_going = lrnn_stratify(fold_of, settings->folds, heap, &plan->all, objective.task, settings->seed + repeat) &&
                   add_numbered_folds(plan, fold_of, settings->folds, repeat, false);
    lrnn_release(heap, fold_of, bytes);
    return is_going;
}

static bool add_callers_folds(cv_plan *plan, const uint32_t *fold_of) {
    uint32_t last = 0;
    for (uint32_t i = 0; i < plan->all.queries.count; i++)
        last = fold_of[i] > last ? fold_of[i] : last;
    bool is_going = (last > 0 && last < plan->all.queries.count) ||
                    lrnn_fail(&plan->instance->heap.error, LRNN_BAD_INPUT,
                              "folds count from 0, and there must be from 2 to as many as queries");
    for (uint32_t repeat = 0; is_going && repeat < plan->settings.repeats; repeat++)
        is_going = add_numbered_folds(plan, fold_of, last + 1, repeat, true);
    return is_going && lrnn_drop_gaps(&plan->all, &plan->instance->heap.error); /* only now, as folds go by position */
}

const char *lrnn_cross_validate_beside(const lrnn_subset *subset, const uint32_t *folds,
                                       const lrnn_subset *validation) {
    lrnn_instance *instance = subset->data->instance;
    cv_plan plan;
    bool is_going = begin_plan(&plan, instance) && lrnn_select_subset(&plan.all, instance, subset, true);
    if (is_going && validation)
        is_going = lrnn_select_known(&plan.validation, instance, validation) &&
                   lrnn_check_given_split(instance, &(lrnn_split){.training = plan.all, .validation = plan.validation});
    is_going = is_going && (folds ? add_callers_folds(&plan, folds) : add_stratified_folds(&plan));
    return finish_plan(&plan, is_going);
}

const char *lrnn_subset_cross_validate(const lrnn_subset *subset, const uint32_t *folds) {
    return lrnn_cross_validate_beside(subset, folds, NULL);
}

/* ---- Whole splits ---- */

static bool add_given_fold(cv_plan *plan, const lrnn_fold *fold, uint32_t repeat) {
    lrnn_instance *instance = plan->instance;
    lrnn_split *split = add_split(plan);
    return split && lrnn_select_known(&split->training, instance, &fold->training) &&
           lrnn_select_known(&split->test, instance, &fold->test) &&
           (!fold->validation.data || lrnn_select_known(&split->validation, instance, &fold->validation)) &&
           finish_split(plan, split, repeat, true);
}

const char *lrnn_data_cross_validate(lrnn_data *data, const lrnn_fold *folds, size_t count) {
    lrnn_instance *instance = data->instance;
    cv_plan plan;
    bool is_going = begin_plan(&plan, instance) &&
                    lrnn_select_known(&plan.all, instance, &(lrnn_subset){.data = data}) &&
                    (count > 0 || lrnn_fail(&instance->heap.error, LRNN_BAD_INPUT, "there are no folds"));
    for (size_t i = 0; is_going && i < count; i++)
        if (folds[i].training.data != data || folds[i].test.data != data)
            is_going = lrnn_fail(&instance->heap.error, LRNN_BAD_INPUT, "fold %zu has queries of other data", i + 1);
    for (uint32_t repeat = 0; is_going && repeat < plan.settings.repeats; repeat++)
        for (size_t i = 0; is_going && i < count; i++)
            is_going = add_given_fold(&plan, &folds[i], repeat);
    return finish_plan(&plan, is_going);
}
