/* Predicting, scoring and fitting. */
#include "api/instance.h"

#include "score/score.h"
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

/* Only of those that were met since the last such warning. */
static void warn_of_new_atoms(lrnn_instance *instance) {
    const lrnn_parameters *parameters = instance->parameters;
    if (parameters->new_atoms_are_zero && parameters->tensors.count > instance->warned_tensors)
        lrnn_warn_of_unseen(instance, lrnn_unseen_count(parameters), false);
    if (parameters->new_atoms_are_zero)
        instance->warned_tensors = parameters->tensors.count;
}

static bool check_learned(lrnn_instance *instance) {
    const char *name = instance->settings.allows_random ? NULL : lrnn_find_random_weight(instance->parameters);
    return !name || lrnn_fail(&instance->heap.error, LRNN_BAD_INPUT,
                              "the weight '%.200s' is random and untrained; fit or load the weights first, or set the "
                              "option random-weights",
                              name);
}

/* `arguments` may be NULL. */
static lrnn_result predict_subset(double *values, double *arguments, size_t size, const lrnn_subset *subset) {
    lrnn_instance *instance = subset->data->instance;
    lrnn_selection queries = {0};
    if (lrnn_begin_call(instance) && lrnn_select_subset(&queries, instance, subset, false) &&
        lrnn_check_size(instance, &queries, size) && check_learned(instance)) {
        const lrnn_prediction job = {.model = instance->model,
                                     .weights = instance->parameters->values,
                                     .dataset = queries.dataset,
                                     .threads = instance->settings.threads,
                                     .arguments = arguments};
        warn_of_new_atoms(instance);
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

/* NULL on failure. */
static json_t *scores_of(lrnn_instance *instance, const lrnn_selection *queries, lrnn_objective objective,
                         const lrnn_settings *settings, const lrnn_selection *known, size_t known_count) {
    lrnn_heap *heap = &instance->heap;
    lrnn_scores scores;
    const bool is_done = lrnn_scores_start(&scores, heap, queries, objective) &&
                         lrnn_score(&scores, instance->parameters, queries, settings->threads) &&
                         (!objective.task.is_ranked || lrnn_rank(&scores, heap, instance->parameters, queries, known,
                                                                 known_count, settings, &instance->monitor));
    lrnn_blame_nan(&heap->error, instance->parameters, queries);
    json_t *result = is_done ? lrnn_scores_json(&scores, objective, false) : NULL;
    lrnn_scores_free(&scores);
    return result;
}

const char *lrnn_subset_score(const lrnn_subset *subset, lrnn_data *const *known, size_t known_count) {
    lrnn_instance *instance = subset->data->instance;
    lrnn_heap *heap = &instance->heap;
    const size_t count = known_count + 2; /* the queries, all of their data, and the others */
    lrnn_selection *sets = lrnn_begin_call(instance) ? lrnn_allocate(heap, count * sizeof *sets) : NULL;
    lrnn_settings settings;
    lrnn_objective objective;
    bool is_going = sets && lrnn_select_known(sets, instance, subset) && lrnn_check_unstated(instance, sets) &&
                    check_learned(instance) &&
                    lrnn_plan_learning(&settings, &objective, instance, sets, sets->queries.count);
    if (is_going)
        warn_of_new_atoms(instance);
    for (size_t i = 1; is_going && settings.ranks && i < count; i++)
        is_going =
            lrnn_select_subset(&sets[i], instance, &(lrnn_subset){.data = i == 1 ? subset->data : known[i - 2]}, false);
    json_t *result = is_going ? scores_of(instance, sets, objective, &settings, sets + 1, count - 1) : NULL;
    for (size_t i = 0; sets && i < count; i++)
        LRNN_FREE(heap, sets[i].queries);
    lrnn_release(heap, sets, count * sizeof *sets);
    return lrnn_return_json(instance, result);
}

/* ---- Fitting ---- */

/* A side has its own task, as it would if it were scored alone, but the loss that was trained. Against negatives only
 * that loss is told, since ranking every training query would take far longer than training did. */
static json_t *side_json(lrnn_instance *instance, const lrnn_selection *queries, const lrnn_settings *settings,
                         double sampled_loss) {
    if (settings->negatives)
        return json_pack("{so sI ss}", "loss", lrnn_number_json(sampled_loss), "queries",
                         (json_int_t)queries->queries.count, "loss_function",
                         lrnn_choice_name(LRNN_SETTING_LOSS, settings->loss));
    lrnn_objective objective;
    return lrnn_choose_objective(&objective, &instance->heap, queries, &(lrnn_loss){(lrnn_loss)settings->loss})
               ? scores_of(instance, queries, objective, settings, NULL, 0)
               : NULL;
}

static json_t *fit_json(lrnn_instance *instance, const lrnn_fit_result *fitted, const lrnn_split *split,
                        const lrnn_settings *settings) {
    json_t *result =
        json_pack("{sI sI sI so}", "epochs", (json_int_t)fitted->epochs, "kept_epoch", (json_int_t)fitted->kept_epoch,
                  "kept_run", (json_int_t)fitted->kept_run, "options", lrnn_settings_json(settings));
    if (settings->epochs)
        result =
            lrnn_with_member(result, "train", side_json(instance, &split->training, settings, fitted->training_loss));
    if (settings->epochs && result && split->validation.queries.count)
        result = lrnn_with_member(result, "validation",
                                  side_json(instance, &split->validation, settings, fitted->validation_loss));
    return result;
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

const char *lrnn_subset_fit(const lrnn_subset *training, const lrnn_subset *validation) {
    lrnn_instance *instance = training->data->instance;
    lrnn_split split = {0};
    lrnn_settings settings;
    lrnn_fit_result fitted;
    json_t *result = NULL;
    lrnn_forget_optimiser(instance);
    if (!instance->monitor.listener) {
        instance->monitor.listener = warn_of_checkpoint;
        instance->monitor.listener_user = instance;
    }
    if (lrnn_begin_call(instance) && plan_fit(&settings, &split, instance, training, validation) &&
        lrnn_announce_training(instance, &settings, split.training.queries.count, 1) &&
        lrnn_fit(&fitted, instance->parameters, &instance->heap, &split.training, &split.validation, &settings,
                 &instance->monitor, 0)) {
        warn_of_new_atoms(instance);
        result = fit_json(instance, &fitted, &split, &settings);
    }
    lrnn_split_free(&split, &instance->heap);
    return lrnn_return_json(instance, result);
}
