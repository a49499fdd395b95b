#include "trainer/job.h"

#include "learn/weights_file.h"

/* New data for a trained model may be a single example, which cannot be expected to use every rule. */
static void quieten_for_new_data(lrnn_warning_levels *warnings) {
    const lrnn_data_warning of_coverage[] = {LRNN_WARN_UNFIRED_RULE, LRNN_WARN_UNREACHED_WEIGHT};
    for (size_t i = 0; i < sizeof of_coverage / sizeof *of_coverage; i++)
        if (warnings->levels[of_coverage[i]] == LRNN_LEVEL_DEFAULT)
            warnings->levels[of_coverage[i]] = LRNN_LEVEL_SILENT;
}

bool lrnn_job_start(lrnn_job *job) {
    lrnn_options *options = &job->options;
    job->parameters = lrnn_parameters_new(job->model, options->seed);
    if (!job->parameters)
        return lrnn_fail(&job->heap.error, LRNN_NO_MEMORY, "out of memory");
    if (options->weights && !lrnn_load_weights(job->parameters, &job->heap, options->weights))
        return false;
    const bool inspects = options->command == LRNN_COMMAND_EXPLAIN || options->show;
    const bool applies = inspects || options->command == LRNN_COMMAND_PREDICT || options->command == LRNN_COMMAND_EVAL;
    job->parameters->new_atoms_are_zero = options->weights && applies;
    if (job->parameters->new_atoms_are_zero || inspects)
        quieten_for_new_data(&options->warnings);
    /* `explain` reads only as far as its example, and itself tells which facts are missing. */
    if (options->command == LRNN_COMMAND_EXPLAIN &&
        options->warnings.levels[LRNN_WARN_MISSING_PREDICATE] == LRNN_LEVEL_DEFAULT)
        options->warnings.levels[LRNN_WARN_MISSING_PREDICATE] = LRNN_LEVEL_SILENT;
    return !options->data || lrnn_find_data(&job->layout, &job->heap, options->data, options->queries);
}

void lrnn_job_end(lrnn_job *job) {
    if (job->dataset)
        lrnn_dataset_free(job->dataset);
    lrnn_data_layout_free(&job->layout, &job->heap);
    lrnn_parameters_free(job->parameters);
}

/* ---- Warnings ---- */

typedef struct {
    const lrnn_warning_levels *warnings;
    lrnn_error error; /* apart from the heap's, so that the other warnings are still given */
} warning_sink;

static bool warn(lrnn_error *error, const lrnn_warning_levels *warnings, int warning, const char *place,
                 const char *text) {
    return lrnn_print_warning(warnings, warning, place, text) ||
           lrnn_fail(error, LRNN_BAD_INPUT, "stopped, because -Werror makes a warning an error");
}

static void warn_of_data(void *user, lrnn_data_warning kind, const char *place, const char *text) {
    warning_sink *sink = user;
    warn(&sink->error, sink->warnings, (int)kind, place, text);
}

bool lrnn_job_warn_of_data(lrnn_job *job, const lrnn_dataset *dataset, const lrnn_warning_levels *warnings) {
    warning_sink sink = {.warnings = warnings};
    return lrnn_warn_of_data(&job->heap, job->model, dataset, warn_of_data, &sink) &&
           (sink.error.status == LRNN_OK || lrnn_fail(&job->heap.error, sink.error.status, "%s", sink.error.message));
}

bool lrnn_job_warn_of_unseen(lrnn_job *job, uint32_t count) {
    char text[128];
    snprintf(text, sizeof text, "%s%u embedded %s never seen in training, so %s zero",
             job->options.command == LRNN_COMMAND_CV ? "in a fold, up to " : "", count,
             count == 1 ? "atom was" : "atoms were", count == 1 ? "its weight is" : "their weights are");
    return count == 0 ||
           warn(&job->heap.error, &job->options.warnings, LRNN_WARN_UNSEEN_EMBEDDING, job->options.program, text);
}

bool lrnn_job_warn_if_random(lrnn_job *job) {
    return job->options.weights || !lrnn_starts_at_random(job->parameters) ||
           warn(&job->heap.error, &job->options.warnings, LRNN_WARN_RANDOM_WEIGHTS, job->options.program,
                "the weights are random and untrained; give learned ones with --weights");
}

/* ---- Data ---- */

lrnn_load_options lrnn_job_load_options(const lrnn_job *job, bool needs_targets) {
    return (lrnn_load_options){.grounder = {.embed = lrnn_parameters_embed, .user = job->parameters},
                               .threads = job->options.training.threads,
                               .needs_targets = needs_targets};
}

lrnn_dataset *lrnn_job_read(lrnn_job *job, const lrnn_data_files *files, uint32_t count, bool needs_targets) {
    const lrnn_load_options options = lrnn_job_load_options(job, needs_targets);
    const double start = lrnn_now();
    lrnn_dataset *dataset = lrnn_dataset_load(&job->heap, job->model, files, count, &options);
    job->load_s += lrnn_now() - start;
    return dataset;
}

bool lrnn_job_load(lrnn_job *job, const lrnn_data_files *files, uint32_t count, bool needs_targets) {
    job->dataset = lrnn_job_read(job, files, count, needs_targets);
    return job->dataset && lrnn_job_warn_of_data(job, job->dataset, &job->options.warnings);
}

bool lrnn_job_objective(lrnn_objective *objective, lrnn_job *job, const lrnn_selection *queries) {
    const lrnn_options *options = &job->options;
    if (queries->queries.count == 0)
        return lrnn_fail(&job->heap.error, LRNN_BAD_INPUT, "%s: error: there are no queries",
                         options->queries ? options->queries : options->data);
    return lrnn_choose_objective(objective, &job->heap, queries, options->has_loss ? &options->training.loss : NULL);
}

/* ---- Training ---- */

lrnn_fit_options lrnn_job_begin_fitting(lrnn_job *job, const lrnn_split *splits, uint32_t count, lrnn_loss loss) {
    const lrnn_options *options = &job->options;
    uint64_t total = 0;
    for (uint32_t i = 0; i < count; i++)
        total += splits[i].training.queries.count;
    const uint32_t size = (uint32_t)(total / (count ? count : 1));
    lrnn_fit_options fit = {.training = options->training,
                            .shuffles = !options->keeps_order,
                            .report = lrnn_display_report,
                            .user = &job->display};
    lrnn_training_options *training = &fit.training;
    training->loss = loss;
    training->batch = training->batch ? training->batch : lrnn_default_batch(size);
    training->rate = options->has_rate ? training->rate : lrnn_default_rate(training->optimizer, training->batch);
    fit.epochs = options->has_epochs ? options->epochs : lrnn_default_epochs(size, training->batch);
    if (fit.epochs)
        fprintf(stderr, "training on %u %s: --optimizer %s --lr %g --loss %s --batch %u --epochs %u\n", size,
                size == 1 ? "query" : "queries", lrnn_optimizer_name(training->optimizer), training->rate,
                lrnn_loss_name(loss), training->batch, fit.epochs);
    job->display = lrnn_display_start(fit.epochs, count > 1 ? count : 0, total);
    return fit;
}
