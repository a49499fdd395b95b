/* The `prune` command. Whatever can be found wrong with its files is found before the first rule is tried. */
#include "cli/job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    lrnn_job *job;
    lrnn_data *data, *test_data;
    lrnn_pruning pruning;
} prune_plan;

/* ---- The files ---- */

static bool check_rereadable(lrnn_job *job, const char *path) {
    struct stat file;
    return !path || (strcmp(path, "-") != 0 && (stat(path, &file) != 0 || S_ISREG(file.st_mode))) ||
           lrnn_fail_in(&job->heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = path},
                        "prune reads it many times, so it must be a file");
}

static bool is_pruned_template(const char *bytes, size_t size) {
    return lrnn_bytes_start_with(bytes, size, "% rules: ") && lrnn_bytes_contain(bytes, size, " before pruning, ");
}

static const lrnn_file_kind pruned_template = {.name = "a template that prune wrote", .recognises = is_pruned_template};

static bool check_output(lrnn_job *job) {
    const lrnn_options *options = &job->options;
    if (lrnn_job_starts_from(job, options->output))
        return lrnn_fail_in(&job->heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = options->output},
                            "saving the template there would overwrite an input");
    return lrnn_job_check_output(job, options->output, "the template") && lrnn_job_claim_output(job, &pruned_template);
}

static bool load_data(prune_plan *plan) {
    lrnn_job *job = plan->job;
    const lrnn_data_split *found = &job->layout.split;
    const lrnn_data_files files[] = {found->train, found->validation, found->test};
    for (size_t i = 0; found->train.examples && i < sizeof files / sizeof *files; i++)
        if (!check_rereadable(job, files[i].examples) || !check_rereadable(job, files[i].queries))
            return false;
    if (!(plan->data = lrnn_job_load_training(job)))
        return false;
    return lrnn_job_load_test(&plan->test_data, job, plan->data);
}

/* ---- The result ---- */

static void report_variant(const lrnn_pruning *pruning, uint32_t rule_count, double metric, bool is_accepted) {
    fprintf(stderr, "%u of %u rules, %s %s %.4f: %s\n", rule_count, lrnn_compiled_model.written_rule_count,
            pruning->borrows ? "training" : "held-out", pruning->metric, metric, is_accepted ? "accepted" : "refused");
}

static void print_summary(FILE *out, const char *prefix, const prune_plan *plan) {
    fprintf(out, "%srules: %u before pruning, %u after\n", prefix, lrnn_compiled_model.written_rule_count,
            plan->pruning.result->mask.rule_count);
    for (const lrnn_pruned_side *s = plan->pruning.sides; s < plan->pruning.sides + plan->pruning.side_count; s++)
        fprintf(out, "%s%s %s: %.4f before, %.4f after, on %u %s\n", prefix, s->name, plan->pruning.metric, s->before,
                s->after, s->count, s->count == 1 ? "query" : "queries");
}

static bool save_template(prune_plan *plan) {
    lrnn_error *error = &plan->job->heap->error;
    const char *path = plan->job->options.output;
    lrnn_text_file file = {0};
    if (!lrnn_open_text_file(&file, error))
        return false;
    print_summary(file.out, "% ", plan);
    const bool is_printed = lrnn_print_pruned(file.out, &plan->pruning);
    const bool is_whole = lrnn_close_text_file(&file, error) && is_printed;
    const bool is_saved =
        is_whole && lrnn_replace_file(error, path, &pruned_template, &(lrnn_piece){file.text, file.length}, 1);
    free(file.text);
    if (is_saved)
        fprintf(stderr, "saved %s\n", path);
    lrnn_job_leave_output(plan->job);
    return is_saved;
}

static void print_result(const prune_plan *plan) {
    const lrnn_data_split *found = &plan->job->layout.split;
    lrnn_data_files files[LRNN_ROLE_COUNT] = {found->train};
    uint32_t file_count = 1;
    if (found->validation.examples)
        files[file_count++] = found->validation;
    if (found->test.examples)
        files[file_count++] = found->test;
    if (!plan->job->options.is_json) {
        lrnn_print_files("files: ", " ", files, file_count);
        print_summary(stdout, "", plan);
        return;
    }
    lrnn_json json = {.out = stdout};
    lrnn_json_open(&json, NULL, '{');
    lrnn_json_count(&json, "rules_before", lrnn_compiled_model.written_rule_count);
    lrnn_json_count(&json, "rules_after", plan->pruning.result->mask.rule_count);
    lrnn_json_text(&json, "metric", plan->pruning.metric);
    lrnn_json_figure(&json, "tolerance", plan->job->options.tolerance);
    for (const lrnn_pruned_side *s = plan->pruning.sides; s < plan->pruning.sides + plan->pruning.side_count; s++) {
        lrnn_json_open(&json, s->name, '{');
        lrnn_json_figure(&json, "before", s->before);
        lrnn_json_figure(&json, "after", s->after);
        lrnn_json_count(&json, "queries", s->count);
        lrnn_json_close(&json, '}');
    }
    lrnn_put_files(&json, files, file_count);
    lrnn_json_close(&json, '}');
    putchar('\n');
}

bool lrnn_run_prune(lrnn_job *job) {
    prune_plan plan = {.job = job};
    if (!lrnn_check_one_member(job->instance, "prune"))
        return false;
    if (!check_output(job) || !load_data(&plan) || !lrnn_job_claim_output(job, &pruned_template))
        return false;
    lrnn_instance *instance = job->instance;
    plan.pruning = (lrnn_pruning){
        .learner = {.heap = job->heap, .parameters = instance->parameters, .settings = instance->settings},
        .dataset = plan.data->dataset,
        .origin = &plan.data->origin,
        .tolerance = job->options.tolerance,
        .has_given_epochs = instance->texts[LRNN_SETTING_EPOCHS],
        .report = report_variant};
    const bool is_done =
        lrnn_prune(&plan.pruning, plan.test_data ? &job->layout.split.test : NULL) && save_template(&plan);
    if (is_done)
        print_result(&plan);
    lrnn_pruning_free(&plan.pruning);
    return is_done;
}
