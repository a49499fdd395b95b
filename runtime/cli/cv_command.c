/* The `cv` command: on folds that the API makes, on those of a JSON file, or on those of the folders fold_*. */
#include "cli/job.h"

#include "api/instance.h"
#include "cli/print.h"

typedef struct {
    lrnn_job *job;
    LRNN_ARRAY(lrnn_data_files) files;    /* the parts of one data */
    LRNN_ARRAY(lrnn_data_files) held_out; /* those whose queries are scored */
    lrnn_data *data;
    lrnn_listed_folds folds;
} cv_plan;

static bool add_files(cv_plan *plan, lrnn_data_files files) {
    return !files.examples || LRNN_PUSH(plan->job->heap, plan->files, files);
}

static bool load(cv_plan *plan, uint32_t weighed_parts) {
    lrnn_job *job = plan->job;
    return (plan->data = lrnn_job_load(job, plan->files.items, plan->files.count, true)) &&
           lrnn_read_query_weights(job, plan->data, weighed_parts) && lrnn_job_open_log(job);
}

static const char *run_listed_folds(cv_plan *plan) {
    const size_t count = plan->folds.count;
    lrnn_fold *folds = lrnn_allocate(plan->job->heap, count * sizeof *folds);
    for (size_t i = 0; folds && i < count; i++) {
        const lrnn_listed_fold *listed = &plan->folds.items[i];
        folds[i] =
            (lrnn_fold){lrnn_subset_of(plan->data, &listed->training), lrnn_subset_of(plan->data, &listed->validation),
                        lrnn_subset_of(plan->data, &listed->test)};
    }
    const char *result = folds ? lrnn_data_cross_validate(plan->data, folds, count) : NULL;
    lrnn_release(plan->job->heap, folds, count * sizeof *folds);
    return result;
}

/* ---- Folds of the training files ---- */

static const char *run_on_splits(cv_plan *plan) {
    lrnn_job *job = plan->job;
    return add_files(plan, job->layout.split.train) && load(plan, 1) &&
                   lrnn_read_splits(&plan->folds, job->heap, job->options.splits,
                                    (uint32_t)lrnn_data_query_count(plan->data))
               ? run_listed_folds(plan)
               : NULL;
}

static const char *run_on_new_folds(cv_plan *plan) {
    lrnn_job *job = plan->job;
    const lrnn_data_split *found = &job->layout.split;
    if (!add_files(plan, found->train) || !add_files(plan, found->validation) || !load(plan, 1) ||
        !LRNN_PUSH(job->heap, plan->folds, (lrnn_listed_fold){0}))
        return NULL;
    lrnn_listed_fold *whole = plan->folds.items;
    if (!lrnn_job_list_part(&whole->training, job, plan->data, 0) ||
        (found->validation.examples && !lrnn_job_list_part(&whole->validation, job, plan->data, 1)))
        return NULL;
    const lrnn_subset queries = lrnn_subset_of(plan->data, &whole->training);
    const lrnn_subset validation = lrnn_subset_of(plan->data, &whole->validation);
    return lrnn_cross_validate_beside(&queries, NULL, validation.data ? &validation : NULL);
}

/* ---- Folders ---- */

static bool check_folders(lrnn_job *job) {
    const lrnn_data_split *folds = job->layout.folds.items;
    const uint32_t count = job->layout.folds.count;
    for (uint32_t i = 0; i < count; i++)
        if (!folds[i].train.examples || !folds[i].test.examples != !folds[0].test.examples)
            return lrnn_fail(&job->heap->error, LRNN_BAD_INPUT,
                             "%s: error: each fold needs training files, and test files if another has them; "
                             "number %u of its folds differs",
                             job->options.data, i + 1);
    return count > 1 || folds[0].test.examples ||
           lrnn_fail(&job->heap->error, LRNN_BAD_INPUT, "%s: error: its only fold has no test files",
                     job->options.data);
}

/* A folder with test files is a whole split. Without them, its own queries are held out, and it trains on the others'.
 * `part` is the first of the folder's parts, and is moved past them. */
static bool list_folder(cv_plan *plan, uint32_t fold, uint32_t *part) {
    lrnn_job *job = plan->job;
    const lrnn_data_split *found = &job->layout.folds.items[fold];
    lrnn_listed_fold *folds = plan->folds.items;
    const uint32_t own = (*part)++;
    if (found->validation.examples && !lrnn_job_list_part(&folds[fold].validation, job, plan->data, (*part)++))
        return false;
    if (found->test.examples)
        return lrnn_job_list_part(&folds[fold].training, job, plan->data, own) &&
               lrnn_job_list_part(&folds[fold].test, job, plan->data, (*part)++);
    for (uint32_t i = 0; i < plan->folds.count; i++)
        if (!lrnn_job_list_part(i == fold ? &folds[i].test : &folds[i].training, job, plan->data, own))
            return false;
    return true;
}

static const char *run_on_folders(cv_plan *plan) {
    const lrnn_data_split *folds = plan->job->layout.folds.items;
    const uint32_t count = plan->job->layout.folds.count;
    bool is_going = check_folders(plan->job);
    for (uint32_t i = 0; is_going && i < count; i++)
        is_going = add_files(plan, folds[i].train) && add_files(plan, folds[i].validation) &&
                   add_files(plan, folds[i].test) && LRNN_PUSH(plan->job->heap, plan->folds, (lrnn_listed_fold){0}) &&
                   LRNN_PUSH(plan->job->heap, plan->held_out, folds[i].test.examples ? folds[i].test : folds[i].train);
    is_going = is_going && load(plan, plan->files.count);
    for (uint32_t i = 0, part = 0; is_going && i < count; i++)
        is_going = list_folder(plan, i, &part);
    return is_going ? run_listed_folds(plan) : NULL;
}

/* ---- The command ---- */

static const char *run_folds(cv_plan *plan) {
    lrnn_job *job = plan->job;
    const uint32_t given = job->layout.folds.count, asked = job->instance->settings.folds;
    if (given && (!asked || asked == given) && !job->options.splits)
        return run_on_folders(plan);
    if (job->layout.split.train.examples && LRNN_PUSH(job->heap, plan->held_out, job->layout.split.train))
        return job->options.splits ? run_on_splits(plan) : run_on_new_folds(plan);
    lrnn_fail(&job->heap->error, LRNN_BAD_INPUT, "%s: error: it has no training files to divide%s", job->options.data,
              given ? "; leave out --folds and --splits to use its own folds" : "");
    return NULL;
}

static void print_means(const lrnn_job *job, const json_t *result) {
    const json_int_t folds = json_integer_value(json_object_get(result, "folds"));
    const json_int_t repeats = json_integer_value(json_object_get(result, "repeats"));
    char title[96];
    snprintf(title, sizeof title, "mean of %" JSON_INTEGER_FORMAT " held-out folds", folds * repeats);
    if (job->options.is_json)
        lrnn_print_json(&job->heap->error, result);
    else
        lrnn_print_score_table(stdout, title, result);
}

bool lrnn_run_cv(lrnn_job *job) {
    cv_plan plan = {.job = job};
    json_t *result = lrnn_job_result(job, run_folds(&plan));
    const bool is_done = result && lrnn_job_name_files(result, job, plan.held_out.items, plan.held_out.count);
    if (is_done)
        print_means(job, result);
    json_decref(result);
    for (uint32_t i = 0; i < plan.folds.count; i++) {
        LRNN_FREE(job->heap, plan.folds.items[i].training);
        LRNN_FREE(job->heap, plan.folds.items[i].validation);
        LRNN_FREE(job->heap, plan.folds.items[i].test);
    }
    LRNN_FREE(job->heap, plan.folds);
    LRNN_FREE(job->heap, plan.files);
    LRNN_FREE(job->heap, plan.held_out);
    return is_done;
}
