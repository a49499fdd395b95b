/* The commands that apply learned weights: `predict`, `eval` and `weights`. The first two stream the examples, unless a
 * cache, ranks or a spread call for a whole dataset. */
#include "cli/tables.h"

#include "predict/predictor.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool has_cache(const lrnn_job *job) {
    return job->instance->settings.texts[LRNN_SETTING_CACHE];
}

/* ---- predict ---- */

static int print_value(void *user, const lrnn_query_info *info, const double *value) {
    const lrnn_job *job = user;
    const lrnn_query query = {
        .size = info->size, .is_derivable = info->is_derivable, .target = info->target, .text = info->text};
    if (!job->has_fatal_warning)
        lrnn_put_prediction(stdout, job->options.is_json, info->example + 1, &query, value, NULL,
                            job->instance->model->real_size);
    return 0;
}

static bool flush_values(lrnn_error *error) {
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           lrnn_fail(error, LRNN_IO_ERROR, "cannot write to standard output: %s", strerror(errno));
}

static bool may_stop_at_warning(const lrnn_job *job) {
    for (int i = 0; i < LRNN_WARNING_COUNT; i++)
        if (job->warnings.levels[i] == LRNN_LEVEL_ERROR)
            return true;
    return job->warnings.are_errors;
}

static bool predict_dataset(lrnn_job *job, const lrnn_data_files *files) {
    const lrnn_subset all = {.data = lrnn_job_load(job, files, 1, false)};
    if (!all.data)
        return false;
    const lrnn_dataset *dataset = all.data->dataset;
    const size_t size = lrnn_subset_size(&all);
    double *values = lrnn_job_goes_on(job) ? lrnn_allocate(job->heap, 2 * size * sizeof *values) : NULL;
    double *spreads = values && job->options.shows_spread ? values + size : NULL;
    bool is_done = values && lrnn_subset_predict(values, size, &all) == LRNN_RESULT_OK;
    is_done = is_done && (!spreads || lrnn_subset_spread(spreads, size, &all) == LRNN_RESULT_OK);
    is_done = is_done && lrnn_job_goes_on(job);
    for (size_t i = 0, at = 0; is_done && i < dataset->query_count; at += dataset->queries[i++].size)
        lrnn_put_prediction(stdout, job->options.is_json, dataset->examples[dataset->queries[i].example].number,
                            &dataset->queries[i], values + at, spreads ? spreads + at : NULL,
                            job->instance->model->real_size);
    lrnn_release(job->heap, values, 2 * size * sizeof *values);
    return is_done;
}

static int print_answer(void *job, size_t query, const lrnn_query_info *answer, const double *value) {
    (void)query;
    return print_value(job, answer, value);
}

static bool predict_top(lrnn_job *job, const lrnn_data_files *files) {
    if (job->options.show || job->options.shows_spread)
        return lrnn_fail(&job->heap->error, LRNN_BAD_INPUT, "--top goes with neither --show nor --spread");
    lrnn_data *data = lrnn_job_data(job, files, 1), *known = NULL;
    if (data && job->options.known)
        known = lrnn_job_data(job, &(lrnn_data_files){.examples = files->examples, .queries = job->options.known}, 1);
    if (job->heap->error.status == LRNN_OK)
        lrnn_data_top(data, (uint32_t)job->options.top, &known, known != NULL, print_answer, job);
    return lrnn_job_goes_on(job);
}

bool lrnn_run_predict(lrnn_job *job) {
    const lrnn_data_files *files = lrnn_job_files(job, true);
    if (!files)
        return false;
    if (job->options.top && job->options.is_csv)
        return lrnn_fail(&job->heap->error, LRNN_BAD_INPUT, "--top does not go with --csv");
    if (job->options.top)
        return predict_top(job, files);
    if (job->options.known)
        return lrnn_fail(&job->heap->error, LRNN_BAD_INPUT, "--known goes with --top");
    if (job->options.is_csv)
        return lrnn_predict_csv(job, files);
    if ((has_cache(job) || job->options.shows_spread) && !job->options.show)
        return predict_dataset(job, files);
    lrnn_data *data = lrnn_job_data(job, files, 1);
    if (!data)
        return false;
    const lrnn_value_sink sink = {.take = print_value,
                                  .pause = flush_values,
                                  .user = job,
                                  .waits_for_warnings = may_stop_at_warning(job),
                                  .hides_progress = isatty(STDOUT_FILENO)}; /* the rows show it */
    const double start = lrnn_now();
    if (job->options.show)
        lrnn_data_show(data, job->options.show, print_value, job);
    else
        lrnn_stream_values(data, &sink);
    job->load_s = lrnn_now() - start;
    return lrnn_job_goes_on(job);
}

/* ---- eval ---- */

/* A folder calls its test files held out. Files that are named may be any data, that of training too. */
static bool must_be_held_out(const lrnn_job *job, const lrnn_data_files *scored) {
    return scored == &job->layout.split.test && job->instance->parameters->provenance.count > 0;
}

/* Ranks pass over the true queries of the folder's other files, and of --known. */
static bool load_known(lrnn_job *job, const lrnn_data_files *scored) {
    const lrnn_data_split *split = &job->layout.split;
    const lrnn_data_files named = {.examples = job->options.known ? scored->examples : NULL,
                                   .queries = job->options.known};
    const lrnn_data_files *others[] = {&split->train, &split->validation, &named};
    for (size_t i = 0; lrnn_settings_of(job->instance).ranks && i < sizeof others / sizeof *others; i++)
        if (others[i] != scored && others[i]->examples && !lrnn_job_data(job, others[i], 1))
            return false;
    return true;
}

static void evaluate_dataset(lrnn_evaluation *result, lrnn_job *job, const lrnn_data_files *files) {
    const lrnn_subset all = {.data = lrnn_job_load(job, files, 1, true)};
    const lrnn_provenance *trained = &job->instance->parameters->provenance;
    if (!all.data)
        return;
    if (must_be_held_out(job, files) && !lrnn_check_untrained(&job->heap->error, trained, all.data->dataset, files))
        return;
    if (load_known(job, files))
        lrnn_evaluate_subset(result, &all, job->data.items + 1, job->data.count - 1, NULL);
}

static void evaluate_stream(lrnn_evaluation *result, lrnn_job *job, const lrnn_data_files *files) {
    const double start = lrnn_now();
    lrnn_data *data = lrnn_job_data(job, files, 1);
    if (data)
        lrnn_evaluate_stream(result, data, must_be_held_out(job, files));
    job->load_s = lrnn_now() - start;
}

bool lrnn_run_eval(lrnn_job *job) {
    const lrnn_data_files *files = lrnn_job_files(job, true);
    if (!files)
        return false;
    if (job->options.known && !lrnn_settings_of(job->instance).ranks)
        return lrnn_fail(&job->heap->error, LRNN_BAD_INPUT, "--known goes with --rank");
    const bool streams =
        !has_cache(job) && !lrnn_settings_of(job->instance).ranks && job->instance->settings.loss != LRNN_LOSS_CONTRAST;
    lrnn_evaluation result = {.files = files, .file_count = 1};
    (streams ? evaluate_stream : evaluate_dataset)(&result, job, files);
    const bool is_done = lrnn_job_goes_on(job);
    if (is_done)
        lrnn_job_print(job, files->queries ? files->queries : files->examples, &result);
    lrnn_scores_free(&result.scores);
    return is_done;
}

/* ---- weights ---- */

bool lrnn_run_weights(lrnn_job *job) {
    if (!lrnn_check_one_member(job->instance, "the command weights"))
        return false;
    return (job->options.is_csv ? lrnn_print_weights_csv : lrnn_print_listing)(stdout, job->heap,
                                                                               job->instance->parameters);
}
