/* Typed results as JSON: the model, scores, a fit and an explanation. The C API returns this text, and
 * the trainer prints it under --json. */
#include "api/instance.h"

#include <string.h>

/* ---- The model ---- */

static void put_predicate(lrnn_json *json, const lrnn_predicate *predicate) {
    lrnn_json_open(json, NULL, '{');
    lrnn_json_text(json, "name", predicate->name);
    lrnn_json_count(json, "arity", predicate->arity);
    lrnn_json_open(json, "shape", '[');
    lrnn_json_count(json, NULL, predicate->shape.rows);
    lrnn_json_count(json, NULL, predicate->shape.cols);
    lrnn_json_close(json, ']');
    lrnn_json_open(json, "range", '[');
    lrnn_json_figure(json, NULL, predicate->range.least);
    lrnn_json_figure(json, NULL, predicate->range.most);
    lrnn_json_close(json, ']');
    lrnn_json_bool(json, "defined", predicate->is_defined);
    lrnn_json_bool(json, "read", predicate->is_read);
    lrnn_json_close(json, '}');
}

static void put_literal(lrnn_json *json, const char *key, const lrnn_model *model, const lrnn_rule *rule,
                        const lrnn_goal *goal) {
    const bool is_special = goal->kind != LRNN_GOAL_ATOM;
    lrnn_json_open(json, key, '{');
    lrnn_json_text(json, "name", is_special ? lrnn_goal_name(goal->kind) : model->predicates[goal->predicate].name);
    lrnn_json_open(json, "arguments", '[');
    for (uint32_t i = 0; i < goal->arity; i++) {
        const uint32_t term = goal->terms[i];
        lrnn_json_open(json, NULL, '{');
        if (term >= LRNN_VARIABLE(0)) {
            lrnn_json_text(json, "variable", rule->variables[term - LRNN_VARIABLE(0)].name);
        } else {
            const lrnn_template_constant *constants = model->logic->constants;
            lrnn_json_text(json, "constant", constants[term].name);
            lrnn_json_text(json, "type",
                           constants[term].type == LRNN_NONE ? NULL : constants[constants[term].type].name);
        }
        lrnn_json_close(json, '}');
    }
    lrnn_json_close(json, ']');
    if (goal != rule->head_goal) {
        lrnn_json_bool(json, "special", is_special);
        lrnn_json_bool(json, "visible", goal->flags & LRNN_GOAL_VISIBLE);
        lrnn_json_bool(json, "negated", goal->flags & LRNN_GOAL_NEGATED);
    }
    lrnn_json_close(json, '}');
}

static void put_rule(lrnn_json *json, const lrnn_model *model, uint32_t id) {
    const lrnn_rule *rule = &model->rules[id];
    lrnn_json_open(json, NULL, '{');
    lrnn_json_text(json, "place", rule->place);
    lrnn_json_text(json, "text", rule->text);
    put_literal(json, "head", model, rule, rule->head_goal);
    lrnn_json_open(json, "body", '[');
    for (const lrnn_goal *goal = rule->body; goal < rule->body + rule->body_count; goal++)
        if (goal->kind != LRNN_GOAL_DOMAIN && goal->kind != LRNN_GOAL_TYPE)
            put_literal(json, NULL, model, rule, goal);
    lrnn_json_close(json, ']');
    lrnn_json_text(json, "learned_head_weight", rule->weight && rule->weight->learnable ? rule->weight->name : NULL);
    lrnn_json_open(json, "weights", '[');
    for (uint32_t i = rule->first_piece; i < model->listing_count && model->listing[i].rule == id; i++) {
        const lrnn_listing_piece *piece = &model->listing[i];
        if (piece->weight != LRNN_NONE)
            lrnn_json_text(json, NULL, (piece->parts ? model->embeddings : model->weights)[piece->weight].name);
    }
    lrnn_json_close(json, ']');
    lrnn_json_close(json, '}');
}

const char *lrnn_instance_describe(lrnn_instance *instance) {
    const lrnn_model *model = instance->model;
    lrnn_json json;
    if (!lrnn_begin_call(instance) || !lrnn_begin_result(&json, instance))
        return NULL;
    lrnn_json_open(&json, NULL, '{');
    lrnn_json_text(&json, "name", model->name);
    lrnn_json_count(&json, "real_size", model->real_size);
    lrnn_json_open(&json, "predicates", '[');
    for (uint32_t i = 0; i < model->predicate_count; i++)
        if (!model->predicates[i].is_internal)
            put_predicate(&json, &model->predicates[i]);
    lrnn_json_close(&json, ']');
    lrnn_json_open(&json, "rules", '[');
    for (uint32_t i = 0; i < model->written_rule_count; i++)
        put_rule(&json, model, i);
    lrnn_json_close(&json, ']');
    lrnn_json_open(&json, "options", '[');
    for (int i = 0; i < LRNN_SETTING_COUNT; i++) {
        lrnn_json_open(&json, NULL, '{');
        lrnn_json_text(&json, "name", lrnn_setting_at(i)->name);
        lrnn_json_text(&json, "value", instance->settings.texts[i]);
        lrnn_json_text(&json, "help", lrnn_setting_at(i)->help);
        lrnn_json_close(&json, '}');
    }
    lrnn_json_close(&json, ']');
    lrnn_json_close(&json, '}');
    return lrnn_end_result(instance);
}

/* ---- Scores ---- */

static void put_matrix(lrnn_json *json, const char *key, const uint32_t *counts, uint32_t side) {
    lrnn_json_open(json, key, '[');
    for (uint32_t row = 0; row < side; row++) {
        lrnn_json_open(json, NULL, '[');
        for (uint32_t column = 0; column < side; column++)
            lrnn_json_count(json, NULL, *counts++);
        lrnn_json_close(json, ']');
    }
    lrnn_json_close(json, ']');
}

static void put_confusion(lrnn_json *json, const uint32_t *counts, lrnn_task task) {
    if (task.kind == LRNN_ONE_HOT || task.width == 1) {
        put_matrix(json, "confusion", counts, task.kind == LRNN_ONE_HOT ? task.width : 2);
        return;
    }
    lrnn_json_open(json, "confusion", '[');
    for (size_t label = 0; label < task.width; label++)
        put_matrix(json, NULL, counts + 4 * label, 2);
    lrnn_json_close(json, ']');
}

/* The task's metrics from `first` on: the model's, their deviations among folds, and the baseline's. */
static void put_figures(lrnn_json *json, const lrnn_figures *figures, lrnn_task task, lrnn_metric first,
                        bool has_folds) {
    const struct {
        const char *prefix, *suffix;
        const double *values;
    } columns[] = {{"", "", figures->model},
                   {"", "_std", has_folds ? figures->deviation : NULL},
                   {"baseline_", "", figures->baseline}};
    for (size_t c = 0; c < sizeof columns / sizeof *columns; c++) {
        for (lrnn_metric metric = first; columns[c].values && metric < lrnn_metric_count(); metric++) {
            char key[32];
            snprintf(key, sizeof key, "%s%s%s", columns[c].prefix, lrnn_metric_name(metric), columns[c].suffix);
            if (lrnn_task_has(task, metric))
                lrnn_json_figure(json, key, columns[c].values[metric]);
        }
    }
}

/* What follows a target's metrics: its confusion, and the metrics of its elements. */
static void put_details(lrnn_json *json, const lrnn_evaluation *evaluation, uint32_t target) {
    const lrnn_task task = evaluation->scores.targets.list.items[target].task;
    const lrnn_target_scores *own = &evaluation->scores.of_targets.items[target];
    if (lrnn_confusion_size(task))
        put_confusion(json, own->confusion, task);
    if (!lrnn_scored_elements(task))
        return;
    lrnn_json_open(json, "elements", '[');
    for (uint32_t e = 1; e <= lrnn_scored_elements(task); e++) {
        lrnn_json_open(json, NULL, '{');
        put_figures(json, &own->figures[e], task, LRNN_METRIC_LOSS + 1, evaluation->folds);
        lrnn_json_count(json, "queries", own->figures[e].query_count);
        lrnn_json_close(json, '}');
    }
    lrnn_json_close(json, ']');
}

static uint64_t order_of_target(const lrnn_scores *scores, uint32_t target) {
    return (uint64_t)scores->targets.list.items[target].predicate << 32 | target;
}

/* Targets are numbered as they were met. In the template's order, the tables of training and test agree. */
uint32_t lrnn_next_target(const lrnn_scores *scores, uint32_t previous) {
    const uint64_t least = previous == LRNN_NONE ? 0 : order_of_target(scores, previous) + 1;
    uint64_t next = UINT64_MAX;
    for (uint32_t t = 0; t < scores->of_targets.count; t++)
        if (order_of_target(scores, t) >= least && order_of_target(scores, t) < next)
            next = order_of_target(scores, t);
    return (uint32_t)next;
}

static void put_targets(lrnn_json *json, const lrnn_evaluation *evaluation) {
    const lrnn_scores *scores = &evaluation->scores;
    lrnn_json_open(json, "targets", '{');
    for (uint32_t t = LRNN_NONE; (t = lrnn_next_target(scores, t)) != LRNN_NONE;) {
        const lrnn_target *target = &scores->targets.list.items[t];
        const lrnn_figures *figures = scores->of_targets.items[t].figures;
        lrnn_json_open(json, lrnn_target_name(&scores->targets, t), '{');
        put_figures(json, figures, target->task, LRNN_METRIC_LOSS, evaluation->folds);
        put_details(json, evaluation, t);
        lrnn_json_count(json, "queries", figures->query_count);
        lrnn_json_text(json, "loss_function", lrnn_choice_name(LRNN_SETTING_LOSS, target->loss));
        lrnn_json_close(json, '}');
    }
    lrnn_json_close(json, '}');
}

const char *lrnn_path_at(const lrnn_data_files *files, uint32_t index) {
    const lrnn_data_files *pair = &files[index / 2];
    if (index % 2)
        return pair->queries;
    return index > 0 && strcmp(pair->examples, pair[-1].examples) == 0 ? NULL : pair->examples;
}

void lrnn_put_files(lrnn_json *json, const lrnn_data_files *files, uint32_t count) {
    lrnn_json_open(json, "files", '[');
    for (uint32_t i = 0; i < 2 * count; i++)
        if (lrnn_path_at(files, i))
            lrnn_json_text(json, NULL, lrnn_path_at(files, i));
    lrnn_json_close(json, ']');
}

void lrnn_put_evaluation(lrnn_json *json, const char *key, const lrnn_evaluation *evaluation) {
    const lrnn_scores *scores = &evaluation->scores;
    lrnn_json_open(json, key, '{');
    if (evaluation->is_sampled)
        lrnn_json_figure(json, "loss", scores->mean.model[LRNN_METRIC_LOSS]);
    else
        put_figures(json, &scores->mean, scores->objective.task, LRNN_METRIC_LOSS, evaluation->folds);
    if (scores->of_targets.count == 1)
        put_details(json, evaluation, 0);
    lrnn_json_count(json, "queries", scores->mean.query_count);
    if (lrnn_has_metric(evaluation, LRNN_METRIC_LOSS))
        lrnn_json_text(json, "loss_function", lrnn_choice_name(LRNN_SETTING_LOSS, scores->objective.loss));
    if (scores->of_targets.count > 1)
        put_targets(json, evaluation);
    if (evaluation->folds) {
        lrnn_json_count(json, "folds", evaluation->folds);
        lrnn_json_count(json, "repeats", evaluation->repeats);
    }
    if (evaluation->file_count)
        lrnn_put_files(json, evaluation->files, evaluation->file_count);
    lrnn_json_close(json, '}');
}

/* ---- A fit ---- */

const char *lrnn_role_name(lrnn_role side) {
    static const char *const names[LRNN_ROLE_COUNT] = {"train", "validation", "test"};
    return names[side];
}

void lrnn_put_fitted(lrnn_json *json, const lrnn_fitted *fitted) {
    lrnn_json_open(json, NULL, '{');
    lrnn_json_count(json, "epochs", fitted->run.epochs);
    lrnn_json_count(json, "kept_epoch", fitted->run.kept_epoch);
    lrnn_json_count(json, "kept_run", fitted->run.kept_run);
    lrnn_json_open(json, "options", '{');
    for (int i = 0; i < LRNN_SETTING_COUNT; i++) {
        char number[LRNN_NUMBER_BYTES];
        const char *value = lrnn_training_setting(number, &fitted->settings, i);
        if (value)
            lrnn_json_text(json, lrnn_setting_at(i)->name, value);
    }
    lrnn_json_close(json, '}');
    for (int side = 0; side < LRNN_ROLE_COUNT; side++)
        if (fitted->sides[side].is_scored)
            lrnn_put_evaluation(json, lrnn_role_name(side), &fitted->sides[side]);
    lrnn_json_close(json, '}');
}

/* ---- An explanation ---- */

static void put_elements(lrnn_json *json, const char *key, lrnn_elements value, uint32_t real_size) {
    if (value.elements)
        lrnn_json_reals(json, key, value.elements, value.size, real_size);
}

/* A member that does not apply is left out. */
static void put_step(lrnn_json *json, const lrnn_step *step, uint32_t real_size) {
    static const char *const kinds[] = {"atom", "grounding", "test", "failure", "attempt"};
    lrnn_json_open(json, NULL, '{');
    lrnn_json_text(json, "kind", kinds[step->kind]);
    lrnn_json_count(json, "depth", step->depth);
    if (step->depth)
        lrnn_json_count(json, "parent", step->parent);
    else
        lrnn_json_text(json, "parent", NULL);
    if (step->text)
        lrnn_json_text(json, "literal", step->text);
    if (lrnn_step_has_rule(step)) {
        lrnn_json_text(json, "place", step->rule->place);
        lrnn_json_text(json, "rule", step->rule->text);
        lrnn_json_open(json, "substitution", '{');
        for (uint32_t i = 0; i < step->binding_count; i++)
            lrnn_json_text(json, step->bindings[i].variable, step->bindings[i].constant);
        lrnn_json_close(json, '}');
    }
    put_elements(json, "value", step->value, real_size);
    if (step->has_effect)
        lrnn_json_real(json, "effect", step->effect, real_size);
    if (step->cause)
        lrnn_json_text(json, "cause", step->cause);
    if (step->is_fact)
        lrnn_json_bool(json, "fact", true);
    if (step->is_hidden)
        lrnn_json_bool(json, "hidden", true);
    if (step->is_repeat)
        lrnn_json_bool(json, "repeat", true);
    if (step->omitted)
        lrnn_json_count(json, "omitted", step->omitted);
    lrnn_json_close(json, '}');
}

void lrnn_put_report(FILE *out, const lrnn_report *report, uint32_t example, uint32_t real_size) {
    const lrnn_step *query = &report->steps.items[0];
    lrnn_json json = {.out = out};
    lrnn_json_open(&json, NULL, '{');
    lrnn_json_count(&json, "example", example);
    lrnn_json_text(&json, "query", query->text);
    lrnn_json_bool(&json, "derived", query->kind != LRNN_STEP_FAILURE);
    put_elements(&json, "value", query->value, real_size);
    if (report->element)
        lrnn_json_count(&json, "element", report->element);
    lrnn_json_open(&json, "steps", '[');
    for (uint32_t i = 0; i < report->steps.count; i++)
        put_step(&json, &report->steps.items[i], real_size);
    lrnn_json_close(&json, ']');
    lrnn_json_open(&json, "facts", '[');
    for (uint32_t i = 0; i < report->facts.count; i++) {
        const lrnn_ranked_fact *fact = &report->facts.items[i];
        lrnn_json_open(&json, NULL, '{');
        lrnn_json_text(&json, "fact", fact->text);
        lrnn_json_real(&json, "effect", fact->effect, real_size);
        put_elements(&json, "value", fact->value, real_size);
        put_elements(&json, "gradient", fact->gradient, real_size);
        lrnn_json_close(&json, '}');
    }
    lrnn_json_close(&json, ']');
    lrnn_json_count(&json, "omitted_facts", report->omitted_facts);
    lrnn_json_close(&json, '}');
    putc('\n', out);
}
