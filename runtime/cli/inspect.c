/* The commands that look inside a model: ground, explain and weights. */
#include "cli/job.h"

#include "cli/print.h"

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
    if (!files)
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
    return (job->options.is_csv ? lrnn_print_weights_csv : lrnn_print_listing)(stdout, job->heap,
                                                                               job->instance->parameters);
}
