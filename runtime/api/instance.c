/* Instances: their options, their callbacks, and how a call reports its outcome. */
#include "api/instance.h"

#include "base/machine.h"
#include "base/threads.h"
#include "engine/database.h"
#include "predict/usage.h"

#include <stdlib.h>
#include <string.h>

int lrnn_api_version(void) {
    return LRNN_API_VERSION;
}

/* ---- Outcomes ---- */

bool lrnn_begin_call(lrnn_instance *instance) {
    instance->monitor.is_interrupted = false;
    instance->heap.error.status = LRNN_OK;
    return lrnn_pass_error(&instance->heap.error, &instance->refusal);
}

lrnn_result lrnn_instance_status(const lrnn_instance *instance) {
    static const lrnn_result results[] = {[LRNN_OK] = LRNN_RESULT_OK,
                                          [LRNN_BAD_INPUT] = LRNN_RESULT_BAD_INPUT,
                                          [LRNN_NO_MEMORY] = LRNN_RESULT_NO_MEMORY,
                                          [LRNN_NAN] = LRNN_RESULT_NAN,
                                          [LRNN_IO_ERROR] = LRNN_RESULT_IO_ERROR};
    return instance->monitor.is_interrupted ? LRNN_RESULT_INTERRUPTED : results[instance->heap.error.status];
}

const char *lrnn_instance_message(const lrnn_instance *instance) {
    return instance->heap.error.status == LRNN_OK ? "" : instance->heap.error.message;
}

bool lrnn_begin_result(lrnn_json *json, lrnn_instance *instance) {
    const bool is_open = lrnn_open_text_file(&instance->result, &instance->heap.error);
    *json = (lrnn_json){.out = instance->result.out};
    return is_open;
}

const char *lrnn_end_result(lrnn_instance *instance) {
    lrnn_close_text_file(&instance->result, &instance->heap.error);
    return instance->heap.error.status == LRNN_OK ? instance->result.text : NULL;
}

bool lrnn_check_parameters(lrnn_instance *instance) {
    lrnn_error *error = &instance->parameters->heap.error;
    const bool is_sound = lrnn_pass_error(&instance->heap.error, error);
    error->status = LRNN_OK;
    return is_sound;
}

bool lrnn_check_learned(lrnn_instance *instance) {
    const char *name = instance->settings.allows_random ? NULL : lrnn_find_random_weight(instance->parameters);
    return !name || lrnn_fail(&instance->heap.error, LRNN_BAD_INPUT,
                              "the weight '%.200s' is random and untrained; fit or load the weights first, or set the "
                              "option random-weights",
                              name);
}

bool lrnn_check_one_member(lrnn_instance *instance, const char *what) {
    return instance->parameters->members == 1 ||
           lrnn_fail(&instance->heap.error, LRNN_BAD_INPUT,
                     "%s takes one set of weights, but these are an ensemble of %u; choose one, as with --member 1",
                     what, instance->parameters->members);
}

/* ---- Callbacks ---- */

void lrnn_instance_set_callbacks(lrnn_instance *instance, lrnn_progress_callback *progress,
                                 lrnn_warning_callback *warning, void *user) {
    instance->monitor.callback = progress;
    instance->monitor.user = user;
    instance->warn = warning;
}

/* Negatives use rules and weights that the true queries do not, as a rule against some answers does. */
static void pass_on_warning(void *user, lrnn_data_warning kind, const char *place, const char *text) {
    const lrnn_instance *instance = user;
    const bool is_of_idleness = kind == LRNN_WARN_UNFIRED_RULE || kind == LRNN_WARN_UNREACHED_WEIGHT;
    if (!is_of_idleness || !lrnn_settings_of(instance).negatives)
        instance->warn(instance->monitor.user, lrnn_warning_name(kind), place, text);
}

bool lrnn_warn_of_dataset(lrnn_instance *instance, const lrnn_dataset *dataset) {
    return !instance->warn ||
           lrnn_warn_of_data(&instance->heap, instance->model, dataset->usage, pass_on_warning, instance);
}

void lrnn_warn_of_unseen(const lrnn_instance *instance, uint32_t count, bool in_folds) {
    char text[128];
    snprintf(text, sizeof text, "%s%u embedded %s never seen in training, so %s zero",
             in_folds ? "in a fold, up to " : "", count, count == 1 ? "atom was" : "atoms were",
             count == 1 ? "its weight is" : "their weights are");
    if (count && instance->warn)
        instance->warn(instance->monitor.user, lrnn_warning_name(LRNN_WARN_UNSEEN_EMBEDDING), instance->model->name,
                       text);
}

void lrnn_warn_of_new_atoms(lrnn_instance *instance) {
    const lrnn_parameters *parameters = instance->parameters;
    if (!parameters->new_atoms_are_zero)
        return;
    if (parameters->tensors.count > instance->warned_tensors)
        lrnn_warn_of_unseen(instance, lrnn_unseen_count(parameters), false);
    instance->warned_tensors = parameters->tensors.count;
}

/* ---- Options ---- */

void lrnn_forget_optimiser(lrnn_instance *instance) {
    lrnn_optimiser_stop(&instance->optimiser);
    instance->loop++;
    instance->epoch_count = 0;
}

/* The template's options, and over them the caller's. */
static bool gather_settings(lrnn_instance *instance, lrnn_error *error) {
    lrnn_settings settings = {.threads = instance->default_threads, .devices = &instance->devices};
    for (const char *const *option = instance->model->options; option && *option; option += 2)
        if (!lrnn_set_setting(&settings, error, option[0], option[1]))
            return false;
    for (int i = 0; i < LRNN_SETTING_COUNT; i++)
        if (instance->texts[i] && !lrnn_set_setting(&settings, error, lrnn_setting_at(i)->name, instance->texts[i]))
            return false;
    instance->settings = settings;
    return true;
}

lrnn_settings lrnn_settings_of(const lrnn_instance *instance) {
    lrnn_settings settings = instance->settings;
    lrnn_complete_settings(&settings, instance->model, 1);
    return settings;
}

bool lrnn_require_device(lrnn_instance *instance) {
    const lrnn_processor kind = (lrnn_processor)instance->settings.processor;
    return kind <= LRNN_ON_CPU || lrnn_open_device(&instance->devices, &instance->heap.error, instance->model, kind);
}

lrnn_scoring lrnn_scoring_of(const lrnn_instance *instance) {
    const lrnn_settings settings = lrnn_settings_of(instance);
    return (lrnn_scoring){.are_numbers = settings.regresses, .huber_delta = settings.huber_delta};
}

/* Applies the settings that act at once: the limits, and how random weights are drawn. */
static void follow_settings(lrnn_instance *instance) {
    const lrnn_settings *settings = &instance->settings;
    lrnn_parameters *parameters = instance->parameters;
    lrnn_set_budget(&instance->budget, instance->machine_bytes, settings->most_memory, settings->most_groundings);
    if (parameters->seed != settings->seed || parameters->initialiser.kind != settings->initialiser.kind ||
        parameters->initialiser.bound != settings->initialiser.bound)
        lrnn_reseed(parameters, settings->seed, settings->initialiser);
}

lrnn_result lrnn_instance_set_option(lrnn_instance *instance, const char *name, const char *value) {
    lrnn_error *error = &instance->heap.error;
    lrnn_settings trial = {0};
    const int setting = lrnn_find_setting(name);
    if (!lrnn_begin_call(instance))
        return lrnn_instance_status(instance);
    /* A trial refuses a bad name or value before anything has changed. */
    if ((value || setting < 0) && !lrnn_set_setting(&trial, error, name, value ? value : ""))
        return lrnn_instance_status(instance);
    char *copy = value ? strdup(value) : NULL;
    if (value && !copy) {
        lrnn_fail(error, LRNN_NO_MEMORY, "out of memory");
        return LRNN_RESULT_NO_MEMORY;
    }
    /* A new rate keeps the optimiser's state, so that a loop can follow a schedule of its own. */
    if (setting == LRNN_SETTING_RATE && value && instance->optimiser.heap) {
        instance->optimiser.rate = instance->optimiser.settings.rate = trial.rate;
        instance->optimiser.settings.texts[setting] = copy;
    } else {
        lrnn_forget_optimiser(instance);
    }
    free(instance->texts[setting]);
    instance->texts[setting] = copy;
    gather_settings(instance, error);
    follow_settings(instance);
    return lrnn_instance_status(instance);
}

/* ---- Making and freeing ---- */

/* A linker takes from an archive only the files that something names. This names an export of each file here, so that
 * a shared library gets them all. */
typedef void any_function(void);
__attribute__((used)) static any_function *const exports[] = {
    (any_function *)lrnn_weight_count,    (any_function *)lrnn_data_new,    (any_function *)lrnn_subset_predict,
    (any_function *)lrnn_subset_backward, (any_function *)lrnn_data_stream, (any_function *)lrnn_instance_describe};

lrnn_instance *lrnn_instance_new(void) {
    const lrnn_model *model = &lrnn_compiled_model;
    lrnn_instance *instance = calloc(1, sizeof *instance);
    if (!instance || pthread_mutex_init(&instance->monitor.lock, NULL) != 0) {
        free(instance);
        return NULL;
    }
    instance->model = model;
    instance->loop = 1;
    instance->default_threads = lrnn_default_threads();
    if (lrnn_check_cpu(&instance->refusal, model->cpu))
        gather_settings(instance, &instance->refusal);
    instance->parameters = lrnn_parameters_new(model, instance->settings.seed);
    if (!instance->parameters) {
        lrnn_instance_free(instance);
        return NULL;
    }
    instance->budget = (lrnn_budget){.memory_option = "--max-memory", .groundings_option = "--max-groundings"};
    instance->machine_bytes = lrnn_machine_bytes();
    lrnn_join_budget(&instance->heap, &instance->budget);
    lrnn_join_budget(&instance->parameters->heap, &instance->budget);
    follow_settings(instance);
    lrnn_begin_call(instance);
    return instance;
}

void lrnn_instance_free(lrnn_instance *instance) {
    if (!instance)
        return;
    lrnn_optimiser_stop(&instance->optimiser);
    lrnn_release_reals(&instance->heap, &instance->gradient);
    lrnn_parameters_free(instance->parameters);
    lrnn_close_devices(&instance->devices);
    for (int i = 0; i < LRNN_SETTING_COUNT; i++)
        free(instance->texts[i]);
    free(instance->result.text);
    json_decref(instance->stable_rule_names);
    LRNN_FREE(&instance->heap, instance->weight_key);
    pthread_mutex_destroy(&instance->monitor.lock);
    free(instance);
}
