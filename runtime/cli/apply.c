/* The commands `predict` and `eval`. They stream the examples, unless a cache or ranks call for a whole dataset. */
#include "cli/job.h"

#include "api/instance.h"
#include "cli/print.h"
#include "predict/predictor.h"
#include "score/flow.h"

#include <errno.h>

#include <string.h>
#include <unistd.h>

static bool check_output(lrnn_heap *heap) {
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           lrnn_fail(&heap->error, LRNN_IO_ERROR, "cannot write to standard output: %s", strerror(errno));
}

/* A folder calls its test files held out. Files that are named may be any data, that of training too. */
static bool must_be_held_out(const lrnn_job *job, const lrnn_data_files *scored) {
    return scored == &job->layout.split.test && job->instance->parameters->provenance.count > 0;
}

/* ---- Streams ---- */

typedef struct {
    lrnn_job *job;
    lrnn_heap heap; /* of the rows */
    lrnn_kept_rows kept;
    uint32_t unseen_count;
} streamed_rows;

static bool print_rows(void *user, const uint64_t *rows, size_t size) {
    const lrnn_job *job = ((streamed_rows *)user)->job;
    lrnn_outcome outcome;
    lrnn_query query;
    for (size_t at = 0; at < size;) {
        at += lrnn_open_row(&outcome, &query, rows + at);
        lrnn_put_prediction(stdout, job->options.is_json, query.example + 1, &query, outcome.value,
                            job->instance->model->real_size);
    }
    return true;
}

static bool flush_rows(void *user) {
    return check_output(&((streamed_rows *)user)->heap);
}

static void start_stream(streamed_rows *rows, lrnn_job *job, const lrnn_data_files *files) {
    *rows = (streamed_rows){.job = job, .heap.allocator = job->heap->allocator};
    rows->kept = lrnn_no_kept_rows(&rows->heap, job->instance->model, files);
}

static bool end_stream(streamed_rows *rows) {
    const lrnn_error *error = &rows->heap.error;
    lrnn_kept_rows_free(&rows->kept);
    if (error->status != LRNN_OK)
        lrnn_fail(&rows->job->heap->error, error->status, "%s", error->message);
    return lrnn_job_goes_on(rows->job);
}

/* Prints the rows as they come, or else keeps them; then warns of the data. */
static bool stream_rows(streamed_rows *rows, const lrnn_data_files *files, bool prints, bool needs_targets) {
    lrnn_job *job = rows->job;
    lrnn_load_progress progress;
    lrnn_flow flow = {.parameters = job->instance->parameters,
                      .loading = lrnn_loading_for(&progress, job->instance, files, 1),
                      .is_held_out = needs_targets && must_be_held_out(job, files),
                      .take = prints ? print_rows : lrnn_keep_rows,
                      .pause = prints ? flush_rows : NULL,
                      .user = prints ? (void *)rows : &rows->kept,
                      .row_heap = &rows->heap};
    flow.loading.needs_targets = flow.loading.is_scored = needs_targets;
    if (prints && isatty(STDOUT_FILENO))
        flow.loading.progress = NULL; /* the rows show it */
    const double start = lrnn_now();
    lrnn_dataset *dataset = lrnn_run_flow(&flow, job->heap, files);
    job->load_s = lrnn_now() - start;
    rows->unseen_count = flow.unseen_count;
    rows->kept.outcomes.ranges_hold = dataset && lrnn_ranges_hold(job->instance->model, dataset);
    return lrnn_job_warn_of_dataset(job, dataset) &&
           (!needs_targets || rows->kept.spill.size > 0 || lrnn_job_refuse_no_queries(job, files));
}

static bool warn_of_unseen(const streamed_rows *rows) {
    lrnn_warn_of_unseen(rows->job->instance, rows->unseen_count, false);
    return lrnn_job_goes_on(rows->job);
}

static bool may_stop_at_warning(const lrnn_job *job) {
    for (int i = 0; i < LRNN_WARNING_COUNT; i++)
        if (job->warnings.levels[i] == LRNN_LEVEL_ERROR)
            return true;
    return job->warnings.are_errors;
}

/* Warnings are known only at the end, so the rows wait if one may be an error. */
static bool stream_predictions(lrnn_job *job, const lrnn_data_files *files) {
    streamed_rows rows;
    start_stream(&rows, job, files);
    lrnn_outcomes *kept = &rows.kept.outcomes;
    lrnn_outcome o;
    if (stream_rows(&rows, files, !may_stop_at_warning(job), false) && warn_of_unseen(&rows))
        for (uint64_t place = 0; kept->read(&o, kept, &place, false);)
            lrnn_put_prediction(stdout, job->options.is_json, o.query->example + 1, o.query, o.value,
                                job->instance->model->real_size);
    return end_stream(&rows);
}

static const char *score_kept_rows(streamed_rows *rows) {
    lrnn_instance *instance = rows->job->instance;
    const lrnn_loss given = (lrnn_loss)instance->settings.loss;
    lrnn_objective objective;
    if (!lrnn_choose_objective_of(&objective, &rows->kept.outcomes,
                                  instance->settings.texts[LRNN_SETTING_LOSS] ? &given : NULL) ||
        !warn_of_unseen(rows))
        return NULL;
    lrnn_scores scores;
    const bool is_done = lrnn_scores_start_of(&scores, &rows->kept.outcomes, objective) &&
                         lrnn_score_outcomes(&scores, &rows->kept.outcomes);
    const char *json = is_done ? lrnn_return_json(instance, lrnn_scores_json(&scores, objective, false)) : NULL;
    lrnn_scores_free(&scores);
    return json;
}

static const char *stream_scores(lrnn_job *job, const lrnn_data_files *files) {
    streamed_rows rows;
    start_stream(&rows, job, files);
    const char *json = stream_rows(&rows, files, false, true) ? score_kept_rows(&rows) : NULL;
    end_stream(&rows);
    return json;
}

/* ---- Whole datasets ---- */

static bool has_cache(const lrnn_job *job) {
    return job->instance->settings.texts[LRNN_SETTING_CACHE];
}

static void print_predictions(const lrnn_job *job, const lrnn_dataset *dataset, const double *values) {
    for (const lrnn_query *query = dataset->queries; query < dataset->queries + dataset->query_count; query++) {
        lrnn_put_prediction(stdout, job->options.is_json, dataset->examples[query->example].number, query, values,
                            job->instance->model->real_size);
        values += query->size;
    }
}

static bool predict_dataset(lrnn_job *job, const lrnn_data_files *files) {
    const lrnn_subset all = {.data = lrnn_job_load(job, files, 1, false)};
    if (!all.data)
        return false;
    const size_t size = lrnn_subset_size(&all);
    double *values = lrnn_job_goes_on(job) ? lrnn_allocate(job->heap, size * sizeof *values) : NULL;
    const bool is_done = values && lrnn_subset_predict(values, size, &all) == LRNN_RESULT_OK && lrnn_job_goes_on(job);
    if (is_done)
        print_predictions(job, all.data->dataset, values);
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
    return true;
}

static const char *score_dataset(lrnn_job *job, const lrnn_data_files *files) {
    const lrnn_subset all = {.data = lrnn_job_load(job, files, 1, true)};
    if (!all.data)
        return NULL;
    const lrnn_provenance *trained = &job->instance->parameters->provenance;
    if (must_be_held_out(job, files) && !lrnn_check_untrained(&job->heap->error, trained, all.data->dataset, files))
        return NULL;
    return load_known(job, files) ? lrnn_subset_score(&all, job->data.items + 1, job->data.count - 1) : NULL;
}

/* ---- The commands ---- */

bool lrnn_run_predict(lrnn_job *job) {
    if (job->options.show)
        return lrnn_run_explain(job);
    const lrnn_data_files *files = lrnn_job_files(job, true);
    return files && (has_cache(job) ? predict_dataset : stream_predictions)(job, files);
}

bool lrnn_run_eval(lrnn_job *job) {
    const lrnn_data_files *files = lrnn_job_files(job, true);
    if (!files)
        return false;
    if (job->options.known && !lrnn_job_ranks(job))
        return lrnn_fail(&job->heap->error, LRNN_BAD_INPUT, "--known goes with --rank");
    const bool streams = !has_cache(job) && !lrnn_job_ranks(job) && job->instance->settings.loss != LRNN_LOSS_CONTRAST;
    json_t *scores = lrnn_job_result(job, (streams ? stream_scores : score_dataset)(job, files));
    if (scores && !lrnn_job_name_files(scores, job, files, 1)) {
        json_decref(scores);
        return false;
    }
    if (scores && job->options.is_json)
        lrnn_print_json(&job->heap->error, scores);
    else if (scores)
        lrnn_print_score_table(stdout, files->queries ? files->queries : files->examples, scores);
    json_decref(scores);
    return scores != NULL;
}
