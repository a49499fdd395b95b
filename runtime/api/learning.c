/* The calls on subsets: predicting, scoring, fitting, cross-validation, and steps for a loop of the caller's own.
 *
 * Each turns its subsets into selections of queries, and hands them to score/ or train/. A call that returns JSON is a
 * typed call, which the trainer shares, and then a printer of api/results.c. */
#include "api/instance.h"

#include "base/random.h"

#include <string.h>

static lrnn_learner learner_of(lrnn_instance *instance) {
    return (lrnn_learner){.heap = &instance->heap,
                          .parameters = instance->parameters,
                          .monitor = &instance->monitor,
                          .settings = instance->settings};
}

/* For training or scoring: all queries need targets, and those that are all gaps are left out. */
static bool select_known(lrnn_selection *selection, lrnn_instance *instance, const lrnn_subset *subset) {
    return lrnn_select_subset(selection, instance, subset, true) && lrnn_drop_gaps(selection, &instance->heap.error);
}

/* `validation` may be NULL. Otherwise it must come from the same import as the training queries. */
static bool select_validation(lrnn_selection *selection, const lrnn_subset *validation, const lrnn_data *training) {
    if (!validation)
        return true;
    return select_known(selection, training->instance, validation) &&
           lrnn_has_recipe(validation->data, training->origin.recipe);
}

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

static bool begin_predicting(lrnn_selection *queries, const lrnn_subset *subset, size_t size) {
    lrnn_instance *instance = subset->data->instance;
    if (!lrnn_begin_call(instance) || !lrnn_select_subset(queries, instance, subset, false))
        return false;
    if (!lrnn_check_size(instance, queries, size) || !lrnn_check_learned(instance))
        return false;
    lrnn_warn_of_new_atoms(instance);
    return true;
}

static bool predict_with(double *values, double *logits, lrnn_instance *instance, lrnn_ensemble weights,
                         const lrnn_selection *queries) {
    lrnn_prediction job = lrnn_prediction_of(instance->parameters, queries, instance->settings.threads);
    job.weights = weights;
    job.arguments = logits;
    job.settings = &instance->settings;
    const bool ok = lrnn_predict(values, NULL, &instance->heap, &job, queries->queries.items, queries->queries.count);
    lrnn_blame_nan(&instance->heap.error, instance->parameters, queries);
    return ok;
}

lrnn_result lrnn_subset_predict_with_logits(double *values, double *logits, size_t size, const lrnn_subset *subset) {
    lrnn_instance *instance = subset->data->instance;
    lrnn_selection queries = {0};
    if (begin_predicting(&queries, subset, size))
        predict_with(values, logits, instance, lrnn_ensemble_of(instance->parameters), &queries);
    LRNN_FREE(&instance->heap, queries.queries);
    return lrnn_instance_status(instance);
}

/* By Welford's method, with the sums of squared deviations in `spreads` until the end. */
static void find_spreads(double *spreads, size_t size, lrnn_instance *instance, const lrnn_selection *queries) {
    const lrnn_ensemble ensemble = lrnn_ensemble_of(instance->parameters);
    double *means = lrnn_allocate(&instance->heap, 2 * size * sizeof *means);
    if (!means)
        return;
    double *values = means + size;
    for (uint32_t member = 0; member < ensemble.size; member++) {
        if (!predict_with(values, NULL, instance, lrnn_member_alone(ensemble, member), queries))
            break;
        for (size_t i = 0; i < size; i++) {
            const double deviation = values[i] - means[i];
            means[i] += deviation / (member + 1);
            spreads[i] = member ? spreads[i] + deviation * (values[i] - means[i]) : 0;
            if (member + 1 == ensemble.size)
                spreads[i] = sqrt(spreads[i] / ensemble.size);
        }
    }
    lrnn_release(&instance->heap, means, 2 * size * sizeof *means);
}

lrnn_result lrnn_subset_spread(double *spreads, size_t size, const lrnn_subset *subset) {
    lrnn_instance *instance = subset->data->instance;
    lrnn_selection queries = {0};
    const bool is_sound = begin_predicting(&queries, subset, size);
    if (is_sound && instance->parameters->members == 1)
        lrnn_fail(&instance->heap.error, LRNN_BAD_INPUT,
                  "only an ensemble has a spread: train with the option ensemble, as in --ensemble 5");
    else if (is_sound)
        find_spreads(spreads, size, instance, &queries);
    LRNN_FREE(&instance->heap, queries.queries);
    return lrnn_instance_status(instance);
}

lrnn_result lrnn_subset_predict(double *values, size_t size, const lrnn_subset *subset) {
    return lrnn_subset_predict_with_logits(values, NULL, size, subset);
}

/* ---- Scoring ---- */

static bool evaluate(lrnn_evaluation *result, const lrnn_learner *learner, const lrnn_selection *queries,
                     const lrnn_selection *known, size_t known_count) {
    result->is_scored = lrnn_score_selection(&result->scores, learner, queries, known, known_count);
    lrnn_blame_nan(&learner->heap->error, learner->parameters, queries);
    return result->is_scored;
}

bool lrnn_evaluate_subset(lrnn_evaluation *result, const lrnn_subset *subset, lrnn_data *const *known,
                          size_t known_count, const lrnn_fitted *after) {
    lrnn_instance *instance = subset->data->instance;
    lrnn_heap *heap = &instance->heap;
    lrnn_learner learner = learner_of(instance);
    const size_t count = known_count + 2; /* the queries, all of their data, and the others */
    lrnn_selection *sets = lrnn_begin_call(instance) ? lrnn_allocate(heap, count * sizeof *sets) : NULL;
    if (!sets)
        return false;
    if (after) {
        learner.settings.loss = after->settings.loss;
        learner.settings.texts[LRNN_SETTING_LOSS] = lrnn_choice_name(LRNN_SETTING_LOSS, after->settings.loss);
    }
    if (!select_known(sets, instance, subset) || !lrnn_check_own_answers(heap, sets) || !lrnn_check_learned(instance))
        goto done;
    if (!lrnn_plan_learner(&learner, sets, sets->queries.count))
        goto done;
    if (learner.settings.ranks && !lrnn_check_one_member(instance, "ranking"))
        goto done;
    lrnn_warn_of_new_atoms(instance);
    for (size_t i = 1; learner.settings.ranks && i < count; i++)
        if (!lrnn_select_known_atoms(&sets[i], instance, i == 1 ? subset->data : known[i - 2]))
            goto done;
    evaluate(result, &learner, sets, sets + 1, count - 1);
done:
    for (size_t i = 0; i < count; i++)
        LRNN_FREE(heap, sets[i].queries);
    lrnn_release(heap, sets, count * sizeof *sets);
    return result->is_scored;
}

/* Gives its JSON, or NULL after a failure, and frees it. */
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
static bool score_side(lrnn_fitted *fitted, lrnn_role side, lrnn_learner *learner, const lrnn_selection *queries) {
    lrnn_evaluation *result = &fitted->sides[side];
    const lrnn_loss loss = (lrnn_loss)fitted->settings.loss;
    if (fitted->settings.epochs == 0 || queries->queries.count == 0)
        return true;
    if (fitted->settings.negatives) {
        *result = (lrnn_evaluation){.is_scored = true, .is_sampled = true, .scores.objective.loss = loss};
        result->scores.mean.query_count = queries->queries.count;
        result->scores.mean.model[LRNN_METRIC_LOSS] =
            side == LRNN_ROLE_TRAINING ? fitted->run.training_loss : fitted->run.validation_loss;
        return true;
    }
    if (!lrnn_choose_objective(&learner->objective, learner->heap, queries, &loss))
        return false;
    return evaluate(result, learner, queries, NULL, 0);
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
    lrnn_learner learner = learner_of(instance);
    if (!lrnn_begin_call(instance))
        return false;
    if (lrnn_trains_no_epochs(instance)) {
        if (!lrnn_select_subset(&split.training, instance, training, false))
            goto done;
    } else if (!select_known(&split.training, instance, training) ||
               !select_validation(&split.validation, validation, training->data)) {
        goto done;
    }
    if (!lrnn_fit_split(&result->run, &learner, &split))
        goto done;
    result->settings = learner.settings;
    lrnn_warn_of_new_atoms(instance);
    if (score_side(result, LRNN_ROLE_TRAINING, &learner, &split.training))
        score_side(result, LRNN_ROLE_VALIDATION, &learner, &split.validation);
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

static bool end_folds(lrnn_evaluation *result, lrnn_instance *instance, const lrnn_cv_result *means) {
    const bool is_scored = instance->heap.error.status == LRNN_OK;
    *result = (lrnn_evaluation){
        .is_scored = is_scored, .scores = means->scores, .folds = means->folds, .repeats = means->repeats};
    if (is_scored)
        lrnn_warn_of_unseen(instance, means->unseen_count, true);
    return is_scored;
}

bool lrnn_evaluate_folds(lrnn_evaluation *result, const lrnn_subset *subset, const uint32_t *folds,
                         const lrnn_subset *validation) {
    lrnn_instance *instance = subset->data->instance;
    lrnn_learner learner = learner_of(instance);
    lrnn_split whole = {0};
    lrnn_cv_result means = {0};
    if (!lrnn_begin_call(instance) || !lrnn_select_subset(&whole.training, instance, subset, true))
        goto done;
    if (select_validation(&whole.validation, validation, subset->data))
        lrnn_cross_validate_folds(&means, &learner, &whole.training, validation ? &whole.validation : NULL, folds);
done:
    lrnn_split_free(&whole, &instance->heap);
    return end_folds(result, instance, &means);
}

const char *lrnn_subset_cross_validate(const lrnn_subset *subset, const uint32_t *folds) {
    lrnn_evaluation evaluation = {0};
    lrnn_evaluate_folds(&evaluation, subset, folds, NULL);
    return return_evaluation(subset->data->instance, &evaluation);
}

static bool select_fold(lrnn_split *split, lrnn_data *data, const lrnn_fold *fold, size_t number) {
    lrnn_instance *instance = data->instance;
    if (fold->training.data != data || fold->test.data != data)
        return lrnn_fail(&instance->heap.error, LRNN_BAD_INPUT, "fold %zu has queries of other data", number);
    split->validation = (lrnn_selection){.dataset = data->dataset, .origin = &data->origin};
    if (!select_known(&split->training, instance, &fold->training) ||
        !select_known(&split->test, instance, &fold->test))
        return false;
    return select_validation(&split->validation, fold->validation.data ? &fold->validation : NULL, data);
}

bool lrnn_evaluate_splits(lrnn_evaluation *result, lrnn_data *data, const lrnn_fold *folds, size_t count) {
    lrnn_instance *instance = data->instance;
    lrnn_heap *heap = &instance->heap;
    lrnn_learner learner = learner_of(instance);
    lrnn_selection all = {0};
    LRNN_ARRAY(lrnn_split) splits = {0};
    lrnn_cv_result means = {0};
    if (!lrnn_begin_call(instance) || !select_known(&all, instance, &(lrnn_subset){.data = data}))
        goto done;
    for (size_t i = 0; i < count; i++)
        if (!LRNN_PUSH(heap, splits, (lrnn_split){0}) || !select_fold(&splits.items[i], data, &folds[i], i + 1))
            goto done;
    if (count == 0)
        lrnn_fail(&heap->error, LRNN_BAD_INPUT, "there are no folds");
    else
        lrnn_cross_validate_splits(&means, &learner, &all, splits.items, splits.count);
done:
    for (uint32_t i = 0; i < splits.count; i++)
        lrnn_split_free(&splits.items[i], heap);
    LRNN_FREE(heap, splits);
    LRNN_FREE(heap, all.queries);
    return end_folds(result, instance, &means);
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
    lrnn_learner learner = learner_of(instance);
    lrnn_settings *settings = &learner.settings;
    lrnn_training_set_end(&data->training_set);
    data->all.queries.count = 0;
    if (!lrnn_select_subset(&data->all, instance, &(lrnn_subset){.data = data}, false))
        return false;
    lrnn_drop_untargeted(&data->all);
    lrnn_keep_weighted(&data->all);
    const uint32_t count = data->all.queries.count;
    if (!lrnn_plan_learner(&learner, &data->all, count))
        return false;
    if (settings->members > 1 || instance->parameters->members > 1)
        return lrnn_fail(&instance->heap.error, LRNN_BAD_INPUT,
                         "an ensemble is trained by a whole fit, and not by single steps or epochs");
    settings->epochs += settings->epochs == 0;
    if (!settings->texts[LRNN_SETTING_SCHEDULE]) /* the end of the caller's loop is not known */
        settings->schedule = LRNN_RATE_CONSTANT;
    if (!lrnn_training_set_begin(&data->training_set, &instance->heap, instance->parameters, &data->all, NULL,
                                 settings))
        return false;
    if (!instance->optimiser.heap &&
        !lrnn_optimiser_start(&instance->optimiser, &instance->heap, instance->parameters, settings, count)) {
        lrnn_optimiser_stop(&instance->optimiser);
        return false;
    }
    lrnn_mark_trained(instance->parameters);
    data->prepared_loop = instance->loop;
    return true;
}

/* Records that the weights are trained on these queries, at little cost if they have been before. */
static bool note_step(lrnn_data *data, const lrnn_selection *queries) {
    lrnn_instance *instance = data->instance;
    const uint32_t total = data->dataset->query_count;
    if (data->noted_loop != instance->loop) {
        if (!LRNN_RESERVE(&instance->heap, data->is_noted, total))
            return false;
        memset(data->is_noted.items, false, total * sizeof(bool));
        data->noted_loop = instance->loop;
    }
    for (uint32_t i = 0; i < queries->queries.count; i++) {
        uint32_t *query = &queries->queries.items[i];
        if (data->is_noted.items[*query])
            continue;
        data->is_noted.items[*query] = lrnn_teaches(queries, i);
        const lrnn_selection one = {queries->dataset, queries->origin, {.items = query, .count = 1}};
        lrnn_note_training(&instance->parameters->provenance, &one);
    }
    return true;
}

static bool train_on(double *loss, lrnn_data *data, lrnn_selection *queries, bool is_epoch) {
    lrnn_instance *instance = data->instance;
    const lrnn_settings *settings = &data->training_set.settings;
    const uint32_t count = queries->queries.count;
    if ((data->prepared_loop != instance->loop && !begin_training_set(data)) ||
        !lrnn_optimiser_follow(&instance->optimiser))
        return false;
    if (!note_step(data, queries))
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
        data->prepared_loop = 0; /* its gradient may be half summed */
        return false;
    }
    if (loss)
        *loss = sum / count;
    return lrnn_fetch_training(&data->training_set);
}

static lrnn_result train_subset(double *loss, const lrnn_subset *subset, bool is_epoch) {
    lrnn_instance *instance = subset->data->instance;
    lrnn_selection queries = {0};
    if (lrnn_begin_call(instance) && lrnn_select_subset(&queries, instance, subset, true)) {
        lrnn_drop_untargeted(&queries);
        lrnn_keep_weighted(&queries);
        if (queries.queries.count > 0)
            train_on(loss, subset->data, &queries, is_epoch);
        else if (loss) /* a batch with nothing to learn is no step */
            *loss = 0;
    }
    LRNN_FREE(&instance->heap, queries.queries);
    return lrnn_instance_status(instance);
}

lrnn_result lrnn_subset_step(double *loss, const lrnn_subset *subset) {
    return train_subset(loss, subset, false);
}

lrnn_result lrnn_subset_epoch(double *loss, const lrnn_subset *subset) {
    return train_subset(loss, subset, true);
}
