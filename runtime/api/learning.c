/* Predicting, scoring and fitting. */
#include "api/instance.h"

#include "base/random.h"
#include "train/checkpoint.h"

#include <math.h>
#include <string.h>

/* ---- Predicting ---- */

size_t lrnn_subset_size(const lrnn_subset *subset) {
    lrnn_instance *instance = subset->data->instance;
    lrnn_selection queries = {0};
    const bool is_sound = lrnn_begin_call(instance) && lrnn_list_subset(&queries, instance, subset);
    const size_t size = is_sound ? lrnn_selected_size(&queries) : 0;
    LRNN_FREE(&instance->heap, queries.queries);
    return size;
}

bool lrnn_check_size(lrnn_instance *instance, const lrnn_selection *queries, size_t size) {
    return size == lrnn_selected_size(queries) ||
           lrnn_fail(&instance->heap.error, LRNN_BAD_INPUT, "these queries have %zu elements, not %zu",
                     lrnn_selected_size(queries), size);
}

/* `arguments` may be NULL. */
static lrnn_result predict_subset(double *values, double *arguments, size_t size, const lrnn_subset *subset) {
    lrnn_instance *instance = subset->data->instance;
    lrnn_selection queries = {0};
    if (lrnn_begin_call(instance) && lrnn_select_subset(&queries, instance, subset, false) &&
        lrnn_check_size(instance, &queries, size) && lrnn_check_learned(instance)) {
        const lrnn_prediction job = {.model = instance->model,
                                     .weights = instance->parameters->values,
                                     .dataset = queries.dataset,
                                     .threads = instance->settings.threads,
                                     .arguments = arguments};
        lrnn_warn_of_new_atoms(instance);
        if (!lrnn_predict(values, NULL, &instance->heap, &job, queries.queries.items, queries.queries.count))
            lrnn_blame_nan(&instance->heap.error, instance->parameters, &queries);
    }
    LRNN_FREE(&instance->heap, queries.queries);
    return lrnn_instance_status(instance);
}

lrnn_result lrnn_subset_predict(double *values, size_t size, const lrnn_subset *subset) {
    return predict_subset(values, NULL, size, subset);
}

lrnn_result lrnn_subset_predict_with_logits(double *values, double *logits, size_t size, const lrnn_subset *subset) {
    return predict_subset(values, logits, size, subset);
}

/* ---- Plans ---- */

bool lrnn_select_known(lrnn_selection *selection, lrnn_instance *instance, const lrnn_subset *subset) {
    return lrnn_select_subset(selection, instance, subset, true) && lrnn_drop_gaps(selection, &instance->heap.error);
}

static bool are_all_true(const lrnn_selection *queries) {
    for (uint32_t i = 0; i < queries->queries.count; i++)
        if (lrnn_selected(queries, i)->size != 1 || !lrnn_is_true(lrnn_selected(queries, i)))
            return false;
    return true;
}

bool lrnn_plan_learning(lrnn_settings *settings, lrnn_objective *objective, lrnn_instance *instance,
                        const lrnn_selection *queries, uint32_t count) {
    *settings = instance->settings;
    lrnn_complete_settings(settings, instance->model, count);
    const lrnn_loss given = (lrnn_loss)settings->loss;
    const bool is_given = settings->texts[LRNN_SETTING_LOSS], are_true = are_all_true(queries);
    const bool contrasts = is_given ? given == LRNN_LOSS_CONTRAST : settings->negatives && are_true;
    if (!lrnn_choose_objective(objective, &instance->heap, queries, is_given && !contrasts ? &given : NULL))
        return false;
    objective->task.is_ranked = settings->ranks;
    if (settings->ranks && are_true)
        objective->task.kind = LRNN_RANKS_ONLY;
    lrnn_adopt_objective(settings, *objective);
    if (contrasts)
        settings->loss = LRNN_LOSS_CONTRAST;
    return !contrasts || (settings->negatives && are_true) ||
           lrnn_fail(&instance->heap.error, LRNN_BAD_INPUT,
                     "the loss 'contrast' needs the option negatives, and only true queries");
}

bool lrnn_announce_training(lrnn_instance *instance, const lrnn_settings *settings, double count, uint32_t runs) {
    char plan[1024];
    const int length = snprintf(plan, sizeof plan, "%.0f %s: ", count, count == 1 ? "query" : "queries");
    lrnn_spell_settings(plan + length, sizeof plan - (size_t)length, settings);
    lrnn_progress report = {
        .phase = LRNN_PHASE_TRAINING, .epochs = settings->epochs, .loss = NAN, .validation_loss = NAN, .plan = plan};
    instance->monitor.done = 0;
    instance->monitor.total = round(count * runs) * settings->restarts * settings->epochs;
    return settings->epochs == 0 || lrnn_report_progress(&instance->monitor, &instance->heap.error, &report, 0);
}

/* ---- Scoring ---- */

static bool evaluate(lrnn_evaluation *result, lrnn_instance *instance, const lrnn_selection *queries,
                     const lrnn_settings *settings, const lrnn_selection *known, size_t known_count) {
    lrnn_heap *heap = &instance->heap;
    lrnn_scores *scores = &result->scores;
    result->is_scored =
        lrnn_scores_start(scores, heap, queries, result->objective) &&
        lrnn_score(scores, instance->parameters, queries, settings->threads) &&
        (!result->objective.task.is_ranked ||
         lrnn_rank(scores, heap, instance->parameters, queries, known, known_count, settings, &instance->monitor));
    lrnn_blame_nan(&heap->error, instance->parameters, queries);
    return result->is_scored;
}

bool lrnn_evaluate_subset(lrnn_evaluation *result, const lrnn_subset *subset, lrnn_data *const *known,
                          size_t known_count, const lrnn_fitted *after) {
    lrnn_instance *instance = subset->data->instance;
    lrnn_heap *heap = &instance->heap;
    const size_t count = known_count + 2; /* the queries, all of their data, and the others */
    lrnn_selection *sets = lrnn_begin_call(instance) ? lrnn_allocate(heap, count * sizeof *sets) : NULL;
    lrnn_settings settings;
    const lrnn_settings given = instance->settings;
    if (after)
        lrnn_set_setting(&instance->settings, &heap->error, "loss",
                         lrnn_choice_name(LRNN_SETTING_LOSS, after->settings.loss));
    bool is_going = sets && lrnn_select_known(sets, instance, subset) && lrnn_check_unstated(instance, sets) &&
                    lrnn_check_learned(instance) &&
                    lrnn_plan_learning(&settings, &result->objective, instance, sets, sets->queries.count);
    instance->settings = given;
    if (is_going)
        lrnn_warn_of_new_atoms(instance);
    for (size_t i = 1; is_going && settings.ranks && i < count; i++)
        is_going =
            lrnn_select_subset(&sets[i], instance, &(lrnn_subset){.data = i == 1 ? subset->data : known[i - 2]}, false);
    is_going = is_going && evaluate(result, instance, sets, &settings, sets + 1, count - 1);
    for (size_t i = 0; sets && i < count; i++)
        LRNN_FREE(heap, sets[i].queries);
    lrnn_release(heap, sets, count * sizeof *sets);
    return is_going;
}

static const char *return_evaluation(lrnn_instance *instance, lrnn_evaluation *evaluation) {
    lrnn_json json;
    const char *text = NULL;
    if (evaluation->is_scored && lrnn_begin_result(&json, instance)) {
        lrnn_put_evaluation(&json, NULL, evaluation);
        text = lrnn_end_result(instance);
    }
    lrnn_scores_free(&evaluation->scores);
    return text;
}

const char *lrnn_subset_score(const lrnn_subset *subset, lrnn_data *const *known, size_t known_count) {
    lrnn_evaluation evaluation = {0};
    lrnn_evaluate_subset(&evaluation, subset, known, known_count, NULL);
    return return_evaluation(subset->data->instance, &evaluation);
}

/* ---- Fitting ---- */

/* A side has its own task, as it would if it were scored alone, but the loss that was trained. Against negatives only
 * that loss is told, since ranking every training query would take far longer than training did. */
static bool score_side(lrnn_fitted *fitted, lrnn_role side, lrnn_instance *instance, const lrnn_selection *queries) {
    lrnn_evaluation *result = &fitted->sides[side];
    const lrnn_loss loss = (lrnn_loss)fitted->settings.loss;
    if (fitted->settings.epochs == 0 || queries->queries.count == 0)
        return true;
    if (fitted->settings.negatives) {
        *result = (lrnn_evaluation){.is_scored = true, .is_sampled = true, .objective.loss = loss};
        result->scores.mean.query_count = queries->queries.count;
        result->scores.mean.model[LRNN_METRIC_LOSS] =
            side == LRNN_ROLE_TRAINING ? fitted->run.training_loss : fitted->run.validation_loss;
        return true;
    }
    if (!lrnn_choose_objective(&result->objective, &instance->heap, queries, &loss))
        return false;
    return evaluate(result, instance, queries, &fitted->settings, NULL, 0);
}

static bool plan_fit(lrnn_settings *settings, lrnn_split *split, lrnn_instance *instance, const lrnn_subset *training,
                     const lrnn_subset *validation) {
    const bool trains = instance->settings.epochs > 0 || !instance->settings.texts[LRNN_SETTING_EPOCHS];
    lrnn_objective objective;
    *settings = instance->settings;
    lrnn_complete_settings(settings, instance->model, 1);
    if (!trains)
        return lrnn_select_subset(&split->training, instance, training, false);
    if (!lrnn_select_known(&split->training, instance, training))
        return false;
    if (validation && !lrnn_select_known(&split->validation, instance, validation))
        return false;
    if (!lrnn_check_given_split(instance, split))
        return false;
    if (!lrnn_hold_out(split, &instance->heap, settings, !lrnn_resumes_early_checkpoint(settings)))
        return false;
    return lrnn_check_held_out(instance, split) &&
           lrnn_plan_learning(settings, &objective, instance, &split->training, split->training.queries.count);
}

static void warn_of_checkpoint(void *user, const lrnn_checkpoint_news *news) {
    const lrnn_instance *instance = user;
    if (news->text && instance->warn)
        instance->warn(instance->monitor.user, "checkpoint", news->path, news->text);
}

bool lrnn_fit_subset(lrnn_fitted *result, const lrnn_subset *training, const lrnn_subset *validation) {
    lrnn_instance *instance = training->data->instance;
    lrnn_split split = {0};
    lrnn_forget_optimiser(instance);
    if (!instance->monitor.listener) {
        instance->monitor.listener = warn_of_checkpoint;
        instance->monitor.listener_user = instance;
    }
    if (!lrnn_begin_call(instance) || !plan_fit(&result->settings, &split, instance, training, validation))
        goto done;
    if (!lrnn_announce_training(instance, &result->settings, split.training.queries.count, 1))
        goto done;
    if (!lrnn_fit(&result->run, instance->parameters, &instance->heap, &split.training, &split.validation,
                  &result->settings, &instance->monitor, 0))
        goto done;
    lrnn_warn_of_new_atoms(instance);
    if (score_side(result, LRNN_ROLE_TRAINING, instance, &split.training))
        score_side(result, LRNN_ROLE_VALIDATION, instance, &split.validation);
done:
    lrnn_split_free(&split, &instance->heap);
    return instance->heap.error.status == LRNN_OK;
}

void lrnn_fitted_free(lrnn_fitted *fitted) {
    for (int side = 0; side < LRNN_ROLE_COUNT; side++)
        lrnn_scores_free(&fitted->sides[side].scores);
}

const char *lrnn_subset_fit(const lrnn_subset *training, const lrnn_subset *validation) {
    lrnn_instance *instance = training->data->instance;
    lrnn_fitted fitted = {0};
    lrnn_json json;
    const char *text = NULL;
    if (lrnn_fit_subset(&fitted, training, validation) && lrnn_begin_result(&json, instance)) {
        lrnn_put_fitted(&json, &fitted);
        text = lrnn_end_result(instance);
    }
    lrnn_fitted_free(&fitted);
    return text;
}

/* ---- Cross-validation ---- */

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

static bool run_plan(lrnn_evaluation *result, cv_plan *plan) {
    lrnn_instance *instance = plan->instance;
    const uint32_t count = plan->splits.count;
    double size = 0;
    for (uint32_t i = 0; i < count; i++)
        size += plan->splits.items[i].training.queries.count;
    lrnn_settings settings;
    if (!lrnn_plan_learning(&settings, &result->objective, instance, &plan->all, (uint32_t)(size / count)) ||
        !lrnn_announce_training(instance, &settings, size / count, count))
        return false;
    lrnn_cv_result folds = {0};
    result->is_scored = lrnn_scores_start(&folds.scores, &instance->heap, &plan->all, result->objective) &&
                        lrnn_cross_validate(&folds, &instance->heap, instance->parameters, plan->splits.items, count,
                                            result->objective, &settings, &instance->monitor);
    if (result->is_scored)
        lrnn_warn_of_unseen(instance, folds.unseen_count, true);
    result->scores = folds.scores;
    result->folds = count / settings.repeats;
    result->repeats = settings.repeats;
    return result->is_scored;
}

static bool finish_plan(lrnn_evaluation *result, cv_plan *plan, bool is_ready) {
    lrnn_heap *heap = &plan->instance->heap;
    const bool is_done = is_ready && run_plan(result, plan);
    for (uint32_t i = 0; i < plan->splits.count; i++)
        lrnn_split_free(&plan->splits.items[i], heap);
    LRNN_FREE(heap, plan->splits);
    LRNN_FREE(heap, plan->all.queries);
    LRNN_FREE(heap, plan->validation.queries);
    return is_done;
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

bool lrnn_evaluate_folds(lrnn_evaluation *result, const lrnn_subset *subset, const uint32_t *folds,
                         const lrnn_subset *validation) {
    lrnn_instance *instance = subset->data->instance;
    cv_plan plan;
    bool is_going = begin_plan(&plan, instance) && lrnn_select_subset(&plan.all, instance, subset, true);
    if (is_going && validation)
        is_going = lrnn_select_known(&plan.validation, instance, validation) &&
                   lrnn_check_given_split(instance, &(lrnn_split){.training = plan.all, .validation = plan.validation});
    is_going = is_going && (folds ? add_callers_folds(&plan, folds) : add_stratified_folds(&plan));
    return finish_plan(result, &plan, is_going);
}

const char *lrnn_subset_cross_validate(const lrnn_subset *subset, const uint32_t *folds) {
    lrnn_evaluation evaluation = {0};
    lrnn_evaluate_folds(&evaluation, subset, folds, NULL);
    return return_evaluation(subset->data->instance, &evaluation);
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

bool lrnn_evaluate_splits(lrnn_evaluation *result, lrnn_data *data, const lrnn_fold *folds, size_t count) {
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
    return finish_plan(result, &plan, is_going);
}

const char *lrnn_data_cross_validate(lrnn_data *data, const lrnn_fold *folds, size_t count) {
    lrnn_evaluation evaluation = {0};
    lrnn_evaluate_splits(&evaluation, data, folds, count);
    return return_evaluation(data->instance, &evaluation);
}

/* ---- The caller's own loop ---- */

/* The optimiser belongs to the instance, so batches may come from several data. Each data keeps a training set on all
 * its queries, so that a step costs only what it touches. */

static bool begin_training_set(lrnn_data *data) {
    lrnn_instance *instance = data->instance;
    lrnn_settings settings;
    lrnn_objective objective;
    lrnn_training_set_end(&data->training_set);
    data->all.queries.count = 0;
    if (!lrnn_select_subset(&data->all, instance, &(lrnn_subset){.data = data}, false))
        return false;
    lrnn_drop_untargeted(&data->all);
    const uint32_t count = data->all.queries.count;
    if (!lrnn_plan_learning(&settings, &objective, instance, &data->all, count))
        return false;
    settings.epochs += settings.epochs == 0;
    if (!settings.texts[LRNN_SETTING_SCHEDULE]) /* the end of the caller's loop is not known */
        settings.schedule = LRNN_RATE_CONSTANT;
    if (!lrnn_training_set_begin(&data->training_set, &instance->heap, instance->parameters, &data->all, NULL,
                                 &settings))
        return false;
    if (!instance->optimiser.heap &&
        !lrnn_optimiser_start(&instance->optimiser, &instance->heap, instance->parameters, &settings, count)) {
        lrnn_optimiser_stop(&instance->optimiser);
        return false;
    }
    lrnn_mark_trained(instance->parameters);
    data->era = instance->era;
    return true;
}

static bool train_on(double *loss, lrnn_data *data, lrnn_selection *queries, bool is_epoch) {
    lrnn_instance *instance = data->instance;
    const lrnn_settings *settings = &data->training_set.settings;
    const uint32_t count = queries->queries.count;
    if ((data->era != instance->era && !begin_training_set(data)) || !lrnn_optimiser_follow(&instance->optimiser))
        return false;
    if (!lrnn_note_step(data, queries))
        return false;
    if (is_epoch && settings->shuffles) {
        lrnn_random random = lrnn_random_stream(settings->seed + instance->epoch_count++, "the order of one epoch");
        if (!lrnn_training_set_shuffle(&data->training_set, &random, queries->queries.items, count))
            return false;
    }
    double sum = 0;
    if (!lrnn_training_set_train(&data->training_set, &instance->optimiser, queries->queries.items, count,
                                 is_epoch ? settings->batch : count, &sum)) {
        lrnn_blame_nan(&instance->heap.error, instance->parameters, queries);
        data->era = 0; /* its gradient may be half summed */
        return false;
    }
    if (loss)
        *loss = sum / count;
    return true;
}

static lrnn_result run_call(double *loss, const lrnn_subset *subset, bool is_epoch) {
    lrnn_instance *instance = subset->data->instance;
    lrnn_selection queries = {0};
    if (lrnn_begin_call(instance) && lrnn_select_subset(&queries, instance, subset, true)) {
        lrnn_drop_untargeted(&queries);
        if (queries.queries.count > 0)
            train_on(loss, subset->data, &queries, is_epoch);
        else if (loss) /* a batch of gaps is no step */
            *loss = 0;
    }
    LRNN_FREE(&instance->heap, queries.queries);
    return lrnn_instance_status(instance);
}

lrnn_result lrnn_subset_step(double *loss, const lrnn_subset *subset) {
    return run_call(loss, subset, false);
}

lrnn_result lrnn_subset_epoch(double *loss, const lrnn_subset *subset) {
    return run_call(loss, subset, true);
}
