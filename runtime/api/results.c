#include "api/results.h"

#include "learn/format.h"
#include "learn/utf8.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

json_t *lrnn_number_json(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *lrnn_with_member(json_t *object, const char *key, json_t *value) {
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *with_element(json_t *array, json_t *value) {
    if (json_array_append_new(array, value) == 0)
        return array;
    json_decref(array);
    return NULL;
}

/* A byte that is not UTF-8, as a path may hold, becomes a question mark. */
static json_t *text_json(const char *text) {
    if (!text)
        return json_null();
    char *copy = strdup(text);
    for (size_t at = 0, length = strlen(text), bytes; copy && at < length; at += bytes ? bytes : 1)
        if ((bytes = lrnn_character_bytes(copy + at, length - at)) == 0)
            copy[at] = '?';
    json_t *string = json_string(copy);
    free(copy);
    return string;
}

/* ---- The model ---- */

json_t *lrnn_model_json(const lrnn_model *model, const lrnn_settings *settings) {
    json_t *predicates = json_array(), *rules = json_array(), *options = json_array();
    for (const lrnn_predicate *p = model->predicates; p < model->predicates + model->predicate_count; p++)
        if (!p->is_internal)
            predicates =
                with_element(predicates, json_pack("{so si s[ii] sb sb}", "name", text_json(p->name), "arity",
                                                   (int)p->arity, "shape", (int)p->shape.rows, (int)p->shape.cols,
                                                   "defined", p->is_defined, "read", p->is_read));
    for (const lrnn_rule *r = model->rules; r < model->rules + model->rule_count; r++)
        if (!r->is_internal)
            rules = with_element(rules, json_pack("{so so}", "place", text_json(r->place), "text", text_json(r->text)));
    for (int i = 0; i < LRNN_SETTING_COUNT; i++)
        options = with_element(options, json_pack("{ss so ss}", "name", lrnn_setting_at(i)->name, "value",
                                                  text_json(settings->texts[i]), "help", lrnn_setting_at(i)->help));
    return json_pack("{so si so so so}", "name", text_json(model->name), "real_size", (int)model->real_size,
                     "predicates", predicates, "rules", rules, "options", options);
}

/* ---- Settings ---- */

/* NULL if it has no value. */
static const char *setting_text(char number[LRNN_NUMBER_BYTES], const lrnn_settings *settings, lrnn_setting setting) {
    const double value = lrnn_setting_number(settings, setting);
    if (settings->texts[setting] || isnan(value))
        return settings->texts[setting] ? settings->texts[setting] : lrnn_setting_word(settings, setting);
    lrnn_format_real(number, value, value == floor(value) ? sizeof(double) : sizeof(float));
    return number;
}

static bool bears_on_training(lrnn_setting setting) {
    const unsigned uses = lrnn_setting_at(setting)->uses;
    return setting != LRNN_SETTING_THREADS && uses != LRNN_FOR_FOLDS && !(uses & (LRNN_FOR_FILES | LRNN_FOR_APPLYING));
}

json_t *lrnn_settings_json(const lrnn_settings *settings) {
    json_t *object = json_object();
    char number[LRNN_NUMBER_BYTES];
    for (int i = 0; i < LRNN_SETTING_COUNT; i++)
        if (bears_on_training(i) && setting_text(number, settings, i))
            object = lrnn_with_member(object, lrnn_setting_at(i)->name, text_json(setting_text(number, settings, i)));
    return object;
}

void lrnn_spell_settings(char *text, size_t size, const lrnn_settings *settings) {
    const uint64_t main_ones = 1u << LRNN_SETTING_EPOCHS | 1u << LRNN_SETTING_RATE | 1u << LRNN_SETTING_OPTIMIZER |
                               1u << LRNN_SETTING_BATCH | 1u << LRNN_SETTING_LOSS | 1u << LRNN_SETTING_SCHEDULE;
    char number[LRNN_NUMBER_BYTES];
    *text = '\0';
    for (int i = 0; i < LRNN_SETTING_COUNT; i++) {
        if (!(main_ones >> i & 1) && !(settings->texts[i] && bears_on_training(i)))
            continue;
        const lrnn_setting_info *info = lrnn_setting_at(i);
        const char *value = setting_text(number, settings, i);
        const size_t length = strlen(text);
        snprintf(text + length, size - length, "%s--%s%s%s%s", length ? " " : "",
                 !info->value && strcmp(value, "false") == 0 ? "no-" : "", info->name, info->value ? " " : "",
                 info->value ? value : "");
    }
}

/* ---- Scores ---- */

static json_t *matrix_json(const uint32_t *counts, uint32_t side) {
    json_t *rows = json_array();
    for (uint32_t row = 0; row < side; row++) {
        json_t *cells = json_array();
        for (uint32_t column = 0; column < side; column++)
            cells = with_element(cells, json_integer(*counts++));
        rows = with_element(rows, cells);
    }
    return rows;
}

static json_t *confusion_json(const uint32_t *counts, lrnn_task task) {
    if (task.kind == LRNN_ONE_HOT || task.width == 1)
        return matrix_json(counts, task.kind == LRNN_ONE_HOT ? task.width : 2);
    json_t *labels = json_array();
    for (size_t label = 0; label < task.width; label++)
        labels = with_element(labels, matrix_json(counts + 4 * label, 2));
    return labels;
}

static json_t *with_metrics(json_t *object, const char *prefix, const char *suffix, const double *metrics,
                            lrnn_task task) {
    for (int metric = 0; metrics && metric < LRNN_METRIC_COUNT; metric++) {
        char key[32];
        snprintf(key, sizeof key, "%s%s%s", prefix, lrnn_metric_name(metric), suffix);
        if (lrnn_task_has(task, metric))
            object = lrnn_with_member(object, key, lrnn_number_json(metrics[metric]));
    }
    return object;
}

json_t *lrnn_scores_json(const lrnn_scores *scores, const double *deviation, lrnn_objective objective) {
    const lrnn_task task = objective.task;
    json_t *object = with_metrics(json_object(), "", "", scores->model, task);
    object = with_metrics(object, "", "_std", deviation, task);
    object = with_metrics(object, "baseline_", "", scores->baseline, task);
    if (scores->confusion && lrnn_confusion_size(task))
        object = lrnn_with_member(object, "confusion", confusion_json(scores->confusion, task));
    object = lrnn_with_member(object, "queries", json_integer(scores->query_count));
    if (!lrnn_task_has(task, LRNN_METRIC_LOSS))
        return object;
    return lrnn_with_member(object, "loss_function", json_string(lrnn_choice_name(LRNN_SETTING_LOSS, objective.loss)));
}
