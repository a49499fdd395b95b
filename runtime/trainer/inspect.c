/* The commands that change no weight: predict, eval, ground and weights. */
#include "trainer/job.h"

#include "learn/format.h"
#include "learn/predict.h"
#include "trainer/listing.h"
#include "trainer/scores.h"

#include <string.h>

/* The first of these that the data has. */
static const lrnn_data_files *either_files(lrnn_job *job, const lrnn_data_files *first, const lrnn_data_files *second) {
    if (first->examples || second->examples)
        return first->examples ? first : second;
    lrnn_fail(&job->heap.error, LRNN_BAD_INPUT, "%s: error: it has no training or test files of its own%s",
              job->options.data, job->layout.folds.count ? "; name one of its folds" : "");
    return NULL;
}

/* Loads the test files if there are any, else the training files. */
static bool load_new_data(lrnn_selection *queries, lrnn_job *job, bool needs_targets) {
    const lrnn_data_files *files = either_files(job, &job->layout.split.test, &job->layout.split.train);
    if (!files || !lrnn_job_load(job, files, 1, needs_targets))
        return false;
    queries->dataset = job->dataset;
    return lrnn_job_warn_if_random(job) &&
           lrnn_job_warn_of_unseen(job, job->options.weights ? lrnn_unseen_count(job->parameters) : 0) &&
           lrnn_select_part(queries, &job->heap, 0);
}

typedef struct {
    const char *start, *before_query, *before_value, *between, *end;
    void (*put_query)(FILE *out, const char *text, size_t length);
    void (*put_element)(FILE *out, double value, uint32_t real_size);
} row_format;

static const row_format tsv_row = {"", "\t", "\t", "\t", "\n", lrnn_put_tsv_field, lrnn_put_real};
static const row_format json_row = {"{\"example\": ", ", \"query\": ",      ", \"value\": [",  ", ",
                                    "]}\n",           lrnn_put_json_string, lrnn_put_json_real};

static void print_predictions(FILE *out, const lrnn_job *job, const double *values) {
    const row_format *format = job->options.is_json ? &json_row : &tsv_row;
    const lrnn_dataset *dataset = job->dataset;
    for (uint32_t i = 0; i < dataset->query_count; i++) {
        const lrnn_query *query = &dataset->queries[i];
        lrnn_put_text(out, format->start);
        lrnn_put_count(out, dataset->examples[query->example].number);
        lrnn_put_text(out, format->before_query);
        format->put_query(out, query->text, strlen(query->text));
        for (uint32_t k = 0; k < query->size; k++) {
            lrnn_put_text(out, k ? format->between : format->before_value);
            format->put_element(out, *values++, job->model->real_size);
        }
        lrnn_put_text(out, format->end);
    }
}

static bool predict(lrnn_job *job, const lrnn_selection *queries) {
    const lrnn_prediction prediction = {.model = job->model,
                                        .weights = job->parameters->values,
                                        .dataset = job->dataset,
                                        .threads = job->options.training.threads};
    const size_t bytes = lrnn_selected_size(queries) * sizeof(double);
    double *values = lrnn_allocate(&job->heap, bytes);
    const bool is_done = values && lrnn_predict(values, NULL, &job->heap, &prediction, NULL, queries->queries.count);
    if (is_done)
        print_predictions(stdout, job, values);
    lrnn_release(&job->heap, values, bytes);
    return is_done;
}

/* For the commands that print while they read. */
static bool warn_after_printing(lrnn_job *job) {
    fflush(stdout); /* the warnings come after it on a shared screen */
    return job->dataset && lrnn_job_warn_of_data(job, job->dataset, &job->options.warnings);
}

bool lrnn_run_explain(lrnn_job *job) {
    const lrnn_options *options = &job->options;
    const lrnn_data_files *files = either_files(job, &job->layout.split.test, &job->layout.split.train);
    if (!files || !lrnn_job_warn_if_random(job))
        return false;
    lrnn_explain_options explain = options->explain;
    explain.format = options->is_json                            ? LRNN_EXPLAIN_JSON
                     : options->ground_format == LRNN_GROUND_DOT ? LRNN_EXPLAIN_DOT
                                                                 : LRNN_EXPLAIN_TEXT;
    job->dataset = options->show
                       ? lrnn_print_atoms(stdout, &job->heap, job->parameters, files, options->show, options->is_json)
                       : lrnn_print_explanations(stdout, &job->heap, job->parameters, files, &explain);
    return warn_after_printing(job) &&
           lrnn_job_warn_of_unseen(job, options->weights ? lrnn_unseen_count(job->parameters) : 0);
}

bool lrnn_run_predict(lrnn_job *job) {
    if (job->options.show)
        return lrnn_run_explain(job);
    lrnn_selection queries = {0};
    const bool is_done = load_new_data(&queries, job, false) && predict(job, &queries);
    LRNN_FREE(&job->heap, queries.queries);
    return is_done;
}

bool lrnn_run_eval(lrnn_job *job) {
    const lrnn_options *options = &job->options;
    lrnn_selection queries = {0};
    lrnn_objective objective;
    lrnn_scores scores;
    const bool is_done =
        load_new_data(&queries, job, true) && lrnn_job_objective(&objective, job, &queries) &&
        lrnn_score(&scores, &job->heap, job->parameters, &queries, objective, options->training.threads);
    LRNN_FREE(&job->heap, queries.queries);
    if (is_done && options->is_json) {
        lrnn_print_score_json(stdout, &scores, objective.task);
        putchar('\n');
    } else if (is_done) {
        const lrnn_data_files *files = either_files(job, &job->layout.split.test, &job->layout.split.train);
        lrnn_print_score_table(stdout, files->queries ? files->queries : files->examples, &scores, NULL, objective);
    }
    return is_done;
}

bool lrnn_run_ground(lrnn_job *job) {
    const lrnn_data_files *files = either_files(job, &job->layout.split.train, &job->layout.split.test);
    if (!files)
        return false;
    const lrnn_load_options options = lrnn_job_load_options(job, false);
    const double start = lrnn_now();
    job->dataset = lrnn_print_ground(stdout, &job->heap, job->model, files, &options, job->options.ground_format);
    job->load_s = lrnn_now() - start;
    return warn_after_printing(job);
}

bool lrnn_run_weights(lrnn_job *job) {
    return lrnn_job_warn_if_random(job) && lrnn_print_listing(stdout, &job->heap, job->parameters);
}
