/* The commands that change no weight: predict, eval, ground, explain and weights. */
#include "trainer/job.h"

#include "predictor/rows.h"
#include "trainer/listing.h"
#include "trainer/scores.h"

static lrnn_data *load_new_data(lrnn_job *job, bool needs_targets) {
    const lrnn_data_files *files = lrnn_job_files(job, true);
    lrnn_data *data = files ? lrnn_job_load(job, files, 1, needs_targets) : NULL;
    return data && lrnn_job_warn_if_random(job) ? data : NULL;
}

static void print_predictions(const lrnn_job *job, const lrnn_dataset *dataset, const double *values) {
    for (const lrnn_query *query = dataset->queries; query < dataset->queries + dataset->query_count; query++) {
        lrnn_put_prediction(stdout, job->options.is_json, dataset->examples[query->example].number, query, values,
                            job->instance->model->real_size);
        values += query->size;
    }
}

bool lrnn_run_predict(lrnn_job *job) {
    if (job->options.show)
        return lrnn_run_explain(job);
    lrnn_data *data = load_new_data(job, false);
    if (!data)
        return false;
    const lrnn_subset all = {.data = data};
    const size_t size = lrnn_subset_size(&all);
    double *values = lrnn_job_goes_on(job) ? lrnn_allocate(job->heap, size * sizeof *values) : NULL;
    const bool is_done = values && lrnn_subset_predict(values, size, &all) == LRNN_RESULT_OK && lrnn_job_goes_on(job);
    if (is_done)
        print_predictions(job, data->dataset, values);
    lrnn_release(job->heap, values, size * sizeof *values);
    return is_done;
}

/* Ranks pass over the true queries of the folder's other files, and of --known. */
static bool load_known(lrnn_job *job, const lrnn_data_files *scored) {
    const lrnn_data_split *split = &job->layout.split;
    const lrnn_data_files named = {.examples = job->options.known ? scored->examples : NULL,
                                   .queries = job->options.known};
    const lrnn_data_files *others[] = {&split->train, &split->validation, &named};
    for (size_t i = 0; lrnn_job_ranks(job) && i < sizeof others / sizeof *others; i++)
        if (others[i] != scored && others[i]->examples && !lrnn_job_load_quietly(job, others[i], false))
            return false;
    return !named.examples || lrnn_job_ranks(job) ||
           lrnn_fail(&job->heap->error, LRNN_BAD_INPUT, "--known goes with --rank");
}

bool lrnn_run_eval(lrnn_job *job) {
    const lrnn_subset all = {.data = load_new_data(job, true)};
    const lrnn_data_files *files = all.data ? lrnn_job_files(job, true) : NULL;
    if (!files || !load_known(job, files))
        return false;
    json_t *scores = lrnn_job_result(job, lrnn_subset_score(&all, job->data.items + 1, job->data.count - 1));
    if (scores && job->options.is_json)
        lrnn_print_json(stdout, scores);
    else if (scores)
        lrnn_print_score_table(stdout, files->queries ? files->queries : files->examples, scores);
    json_decref(scores);
    return scores != NULL;
}

bool lrnn_run_ground(lrnn_job *job) {
    const lrnn_data_files *files = lrnn_job_files(job, false);
    if (!files)
        return false;
    const lrnn_instance *instance = job->instance;
    const lrnn_load_options options = {.grounder = lrnn_grounding_for(instance->parameters, false),
                                       .threads = instance->settings.threads};
    const double start = lrnn_now();
    lrnn_dataset *dataset =
        lrnn_print_ground(stdout, job->heap, instance->model, files, &options, job->options.ground_format);
    job->load_s = lrnn_now() - start;
    return lrnn_job_warn_of_dataset(job, dataset);
}

bool lrnn_run_explain(lrnn_job *job) {
    const lrnn_options *options = &job->options;
    lrnn_parameters *parameters = job->instance->parameters;
    const lrnn_data_files *files = lrnn_job_files(job, true);
    if (!files || !lrnn_job_warn_if_random(job))
        return false;
    lrnn_explain_options explain = options->explain;
    explain.format = options->is_json                            ? LRNN_EXPLAIN_JSON
                     : options->ground_format == LRNN_GROUND_DOT ? LRNN_EXPLAIN_DOT
                                                                 : LRNN_EXPLAIN_TEXT;
    lrnn_dataset *dataset =
        options->show ? lrnn_print_atoms(stdout, job->heap, parameters, files, options->show, options->is_json)
                      : lrnn_print_explanations(stdout, job->heap, parameters, files, &explain);
    if (lrnn_job_warn_of_dataset(job, dataset) && options->weights)
        lrnn_warn_of_unseen(job->instance, lrnn_unseen_count(parameters), false);
    return lrnn_job_goes_on(job);
}

bool lrnn_run_weights(lrnn_job *job) {
    return lrnn_job_warn_if_random(job) && (job->options.is_csv ? lrnn_print_weights_csv : lrnn_print_listing)(
                                               stdout, job->heap, job->instance->parameters);
}
