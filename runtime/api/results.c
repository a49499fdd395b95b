#include "api/instance.h"

#include "base/format.h"
#include "base/text.h"
#include "dataset/selection.h"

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

static json_t *predicate_json(const lrnn_predicate *p) {
    return json_pack("{so si s[ii] s[oo] sb sb}", "name", text_json(p->name), "arity", (int)p->arity, "shape",
                     (int)p->shape.rows, (int)p->shape.cols, "range", lrnn_number_json(p->range.least),
                     lrnn_number_json(p->range.most), "defined", p->is_defined, "read", p->is_read);
}

json_t *lrnn_model_json(const lrnn_model *model, const lrnn_settings *settings) {
    json_t *predicates = json_array(), *rules = json_array(), *options = json_array();
    for (const lrnn_predicate *p = model->predicates; p < model->predicates + model->predicate_count; p++)
        if (!p->is_internal)
            predicates = with_element(predicates, predicate_json(p));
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
                            lrnn_task task, lrnn_metric first) {
    for (int metric = first; metric < LRNN_METRIC_COUNT; metric++) {
        char key[32];
        snprintf(key, sizeof key, "%s%s%s", prefix, lrnn_metric_name(metric), suffix);
        if (lrnn_task_has(task, metric))
            object = lrnn_with_member(object, key, lrnn_number_json(metrics[metric]));
    }
    return object;
}

/* The task's metrics, from `first` on. */
static json_t *figures_json(const lrnn_figures *figures, lrnn_task task, lrnn_metric first, bool has_deviations) {
    json_t *object = with_metrics(json_object(), "", "", figures->model, task, first);
    if (has_deviations)
        object = with_metrics(object, "", "_std", figures->deviation, task, first);
    return with_metrics(object, "baseline_", "", figures->baseline, task, first);
}

static json_t *with_count(json_t *object, const lrnn_figures *figures) {
    return lrnn_with_member(object, "queries", json_integer(figures->query_count));
}

static json_t *with_loss(json_t *object, lrnn_loss loss) {
    return lrnn_with_member(object, "loss_function", json_string(lrnn_choice_name(LRNN_SETTING_LOSS, loss)));
}

static json_t *elements_json(const lrnn_figures *figures, lrnn_task task, bool has_deviations) {
    json_t *elements = json_array();
    for (uint32_t e = 0; e < lrnn_scored_elements(task); e++) {
        json_t *element = figures_json(&figures[e], task, LRNN_METRIC_ACCURACY, has_deviations);
        elements = with_element(elements, with_count(element, &figures[e]));
    }
    return elements;
}

/* Adds what follows a target's metrics. */
static json_t *with_details(json_t *object, const lrnn_scores *scores, uint32_t number, bool has_deviations) {
    const lrnn_target *target = &scores->targets.list.items[number];
    const lrnn_target_scores *own = &scores->of_targets.items[number];
    if (lrnn_confusion_size(target->task))
        object = lrnn_with_member(object, "confusion", confusion_json(own->confusion, target->task));
    if (lrnn_scored_elements(target->task))
        object = lrnn_with_member(object, "elements", elements_json(own->figures + 1, target->task, has_deviations));
    return object;
}

static json_t *target_json(const lrnn_scores *scores, uint32_t number, bool has_deviations) {
    const lrnn_target *target = &scores->targets.list.items[number];
    const lrnn_figures *figures = scores->of_targets.items[number].figures;
    json_t *object = figures_json(figures, target->task, LRNN_METRIC_LOSS, has_deviations);
    object = with_details(object, scores, number, has_deviations);
    return with_loss(with_count(object, figures), target->loss);
}

/* In the template's order, so that the tables of training and test agree. */
static json_t *targets_json(const lrnn_scores *scores, bool has_deviations) {
    const uint32_t count = scores->of_targets.count;
    uint64_t *order = malloc(count * sizeof *order);
    if (!order)
        return NULL;
    for (uint32_t t = 0; t < count; t++)
        order[t] = (uint64_t)scores->targets.list.items[t].predicate << 32 | t;
    lrnn_sort_keys(order, count);
    json_t *targets = json_object();
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t t = (uint32_t)order[i];
        targets =
            lrnn_with_member(targets, lrnn_target_name(&scores->targets, t), target_json(scores, t, has_deviations));
    }
    free(order);
    return targets;
}

json_t *lrnn_scores_json(const lrnn_scores *scores, lrnn_objective objective, bool has_deviations) {
    json_t *object = figures_json(&scores->mean, objective.task, LRNN_METRIC_LOSS, has_deviations);
    if (scores->of_targets.count == 1)
        object = with_details(object, scores, 0, has_deviations);
    object = with_count(object, &scores->mean);
    if (lrnn_task_has(objective.task, LRNN_METRIC_LOSS))
        object = with_loss(object, objective.loss);
    if (scores->of_targets.count > 1)
        object = lrnn_with_member(object, "targets", targets_json(scores, has_deviations));
    return object;
}
