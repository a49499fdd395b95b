/* The `train` command. Whatever can be found wrong with its files is found before the first epoch. */
#include "cli/job.h"

#include "api/instance.h"
#include "cli/print.h"
#include "weights/file.h"

typedef struct {
    lrnn_job *job;
    bool only_saves;
    lrnn_data *data, *test_data;
    lrnn_words training, validation, test;
    lrnn_resuming resuming;
} train_plan;

static bool load_training_data(train_plan *plan) {
    lrnn_job *job = plan->job;
    const lrnn_data_split *found = &job->layout.split;
    if (!found->train.examples)
        return lrnn_fail(&job->heap->error, LRNN_BAD_INPUT, "%s: error: it has no training files of its own%s",
                         job->options.data, job->layout.folds.count ? "; name one of its folds, or use cv" : "");
    const lrnn_data_files files[] = {found->train, found->validation};
    const bool validates = found->validation.examples && !plan->only_saves;
    return (plan->data = lrnn_job_load(job, files, 1 + validates, !plan->only_saves)) &&
           lrnn_read_query_weights(job, plan->data, 1) && lrnn_job_list_part(&plan->training, job, plan->data, 0) &&
           (!validates || lrnn_job_list_part(&plan->validation, job, plan->data, 1));
}

/* Test files are data apart: they need no targets, and must not hide that training leaves a rule unused. */
static bool load_test_data(train_plan *plan) {
    lrnn_job *job = plan->job;
    if (!job->layout.split.test.examples || plan->only_saves)
        return true;
    if (!(plan->test_data = lrnn_job_load_quietly(job, &job->layout.split.test, true)))
        return false;
    for (uint32_t i = 0; i < lrnn_data_query_count(plan->test_data); i++)
        if (lrnn_knows_target(&plan->test_data->dataset->queries[i]) && !LRNN_PUSH(job->heap, plan->test, i))
            return false;
    return lrnn_check_folder(plan->data, plan->test_data);
}

/* The test has the loss that was trained. Without one, it is the validation that gets ranks. */
static bool add_held_out_scores(json_t *result, train_plan *plan) {
    lrnn_job *job = plan->job;
    const bool tests = plan->test.count > 0;
    if (!tests && !(plan->validation.count && lrnn_job_ranks(job)))
        return true;
    const lrnn_subset subset =
        tests ? lrnn_subset_of(plan->test_data, &plan->test) : lrnn_subset_of(plan->data, &plan->validation);
    const char *loss = json_string_value(json_object_get(json_object_get(result, "options"), "loss"));
    if (lrnn_instance_set_option(job->instance, "loss", loss) != LRNN_RESULT_OK)
        return false;
    json_t *scores = lrnn_job_result(job, lrnn_subset_score(&subset, &plan->data, tests));
    return scores && (json_object_set_new(result, tests ? "test" : "validation", scores) == 0 ||
                      lrnn_fail(&job->heap->error, LRNN_NO_MEMORY, "out of memory"));
}

static bool name_files(json_t *result, lrnn_job *job) {
    const lrnn_data_split *found = &job->layout.split;
    const struct {
        const char *name;
        const lrnn_data_files *files;
    } sides[] = {{"train", &found->train},
                 {"validation", found->validation.examples ? &found->validation : &found->train},
                 {"test", &found->test}};
    for (size_t i = 0; i < sizeof sides / sizeof *sides; i++) {
        json_t *scores = json_object_get(result, sides[i].name);
        if (scores && !lrnn_job_name_files(scores, job, sides[i].files, 1))
            return false;
    }
    return true;
}

static void announce_saved(const lrnn_job *job, const json_t *result) {
    fprintf(stderr, "saved %s: the weights of epoch %" JSON_INTEGER_FORMAT, job->options.output,
            json_integer_value(json_object_get(result, "kept_epoch")));
    if (job->instance->settings.restarts > 1)
        fprintf(stderr, " of run %" JSON_INTEGER_FORMAT, json_integer_value(json_object_get(result, "kept_run")));
    fputs(json_object_get(result, "validation") ? ", the best on validation\n" : "\n", stderr);
}

static void print_results(const lrnn_job *job, const json_t *result) {
    static const char *const sides[] = {"train", "validation", "test"};
    if (job->options.is_json)
        lrnn_print_json(&job->heap->error, result);
    for (size_t i = 0; !job->options.is_json && i < sizeof sides / sizeof *sides; i++)
        if (json_object_get(result, sides[i]))
            lrnn_print_score_table(stdout, sides[i], json_object_get(result, sides[i]));
}

/* Weights that give a NaN on their own training data replace no file; a fault of the test data loses no work. */
static bool fit_and_save(train_plan *plan) {
    lrnn_job *job = plan->job;
    const lrnn_subset training = {plan->data, plan->training.items, plan->training.count};
    const lrnn_subset validation = lrnn_subset_of(plan->data, &plan->validation);
    json_t *result = lrnn_job_result(job, lrnn_subset_fit(&training, validation.data ? &validation : NULL));
    bool is_going = result && (lrnn_follows(job->instance->communicator) ||
                               lrnn_weights_save(job->instance, job->options.output) == LRNN_RESULT_OK);
    if (is_going)
        announce_saved(job, result);
    lrnn_end_resuming(&plan->resuming, is_going);
    lrnn_job_leave_output(job);
    is_going = is_going && add_held_out_scores(result, plan) && name_files(result, job);
    if (is_going)
        print_results(job, result);
    json_decref(result);
    return is_going;
}

bool lrnn_run_train(lrnn_job *job) {
    const lrnn_settings *settings = &job->instance->settings;
    train_plan plan = {.job = job, .only_saves = settings->texts[LRNN_SETTING_EPOCHS] && settings->epochs == 0};
    const bool is_done = lrnn_job_check_output(job, job->options.output, "the weights") &&
                         lrnn_job_claim_output(job, &lrnn_weights_kind) &&
                         (plan.only_saves || lrnn_start_resuming(&plan.resuming, job)) && load_training_data(&plan) &&
                         load_test_data(&plan) && lrnn_job_claim_output(job, &lrnn_weights_kind) &&
                         lrnn_open_training_log(&plan.resuming, job) && fit_and_save(&plan);
    LRNN_FREE(job->heap, plan.training);
    LRNN_FREE(job->heap, plan.validation);
    LRNN_FREE(job->heap, plan.test);
    return is_done;
}
