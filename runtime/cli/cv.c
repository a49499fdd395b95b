/* The `cv` command: on stratified folds of the training files, on the folds that --splits lists in JSON, or on those of
 * the folders fold_*. */
#include "cli/job.h"

#include <jansson.h>
#include <string.h>

typedef struct {
    lrnn_words training, validation, test;
} listed_fold;

typedef struct {
    lrnn_job *job;
    LRNN_ARRAY(lrnn_data_files) files;    /* the parts of one data */
    LRNN_ARRAY(lrnn_data_files) held_out; /* those whose queries are scored */
    lrnn_data *data;
    LRNN_ARRAY(listed_fold) folds;
    lrnn_evaluation result;
} cv_plan;

static bool add_files(cv_plan *plan, lrnn_data_files files) {
    return !files.examples || LRNN_PUSH(plan->job->heap, plan->files, files);
}

static bool load(cv_plan *plan, uint32_t weighed_parts) {
    plan->data = lrnn_job_load(plan->job, plan->files.items, plan->files.count, true);
    return plan->data && lrnn_job_weigh_queries(plan->job, plan->data, weighed_parts) && lrnn_job_open_log(plan->job);
}

static void run_listed_folds(cv_plan *plan) {
    const size_t count = plan->folds.count;
    lrnn_fold *folds = lrnn_allocate(plan->job->heap, count * sizeof *folds);
    if (!folds)
        return;
    for (size_t i = 0; i < count; i++) {
        const listed_fold *listed = &plan->folds.items[i];
        folds[i] =
            (lrnn_fold){lrnn_subset_of(plan->data, &listed->training), lrnn_subset_of(plan->data, &listed->validation),
                        lrnn_subset_of(plan->data, &listed->test)};
    }
    lrnn_evaluate_splits(&plan->result, plan->data, folds, count);
    lrnn_release(plan->job->heap, folds, count * sizeof *folds);
}

/* ---- Stratified folds ---- */

static void run_on_new_folds(cv_plan *plan) {
    lrnn_job *job = plan->job;
    if (!add_files(plan, job->layout.split.train) || !add_files(plan, job->layout.split.validation) || !load(plan, 1))
        return;
    lrnn_words own = {0}, apart = {0};
    if (lrnn_job_list_part(&own, job, plan->data, 0) && lrnn_job_list_part(&apart, job, plan->data, 1)) {
        const lrnn_subset queries = lrnn_subset_of(plan->data, &own), validation = lrnn_subset_of(plan->data, &apart);
        lrnn_evaluate_folds(&plan->result, &queries, NULL, validation.data ? &validation : NULL);
    }
    LRNN_FREE(job->heap, own);
    LRNN_FREE(job->heap, apart);
}

/* ---- The folds of --splits ---- */

typedef struct {
    lrnn_heap *heap;
    const char *path;
    uint32_t query_count, fold;
    bool *is_taken; /* by a side of this fold */
} splits_reader;

/* A missing list is an empty one. */
static bool read_side(lrnn_words *queries, splits_reader *reader, const json_t *object, const char *key) {
    const json_t *list = json_object_get(object, key);
    lrnn_error *error = &reader->heap->error;
    if (list && !json_is_array(list))
        return lrnn_fail_in(error, LRNN_BAD_INPUT, (lrnn_location){.file = reader->path},
                            "in fold %u, \"%s\" is no list", reader->fold, key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const json_int_t query = json_is_integer(item) ? json_integer_value(item) : -1;
        if (query < 0 || query >= reader->query_count)
            return lrnn_fail_in(error, LRNN_BAD_INPUT, (lrnn_location){.file = reader->path},
                                "in fold %u, item %zu of \"%s\" is not the number of a query, from 0 to %u",
                                reader->fold, i + 1, key, reader->query_count - 1);
        if (reader->is_taken[query])
            return lrnn_fail_in(error, LRNN_BAD_INPUT, (lrnn_location){.file = reader->path},
                                "fold %u has query %u twice", reader->fold, (uint32_t)query);
        reader->is_taken[query] = true;
        if (!LRNN_PUSH(reader->heap, *queries, (uint32_t)query))
            return false;
    }
    return true;
}

static bool read_fold(listed_fold *fold, splits_reader *reader, const json_t *entry) {
    const json_t *inner = json_array_get(json_object_get(entry, "model_selection"), 0);
    inner = inner ? inner : entry;
    memset(reader->is_taken, 0, reader->query_count * sizeof *reader->is_taken);
    if (!read_side(&fold->test, reader, entry, "test") || !read_side(&fold->validation, reader, inner, "validation") ||
        !read_side(&fold->training, reader, inner, "train"))
        return false;
    for (uint32_t query = 0; !json_object_get(inner, "train") && query < reader->query_count; query++)
        if (!reader->is_taken[query] && !LRNN_PUSH(reader->heap, fold->training, query))
            return false;
    return (fold->test.count && fold->training.count) ||
           lrnn_fail_in(&reader->heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = reader->path},
                        "fold %u has no \"%s\" queries", reader->fold, fold->test.count ? "train" : "test");
}

static void run_on_splits(cv_plan *plan) {
    lrnn_heap *heap = plan->job->heap;
    const char *path = plan->job->options.splits;
    if (!add_files(plan, plan->job->layout.split.train) || !load(plan, 1))
        return;
    const uint32_t query_count = plan->data->dataset->query_count;
    splits_reader reader = {heap, path, query_count, 0, lrnn_allocate(heap, query_count * sizeof(bool))};
    lrnn_characters text = {0};
    const char *start = reader.is_taken ? lrnn_read_side_file(&text, heap, path) : NULL;
    json_error_t fault;
    json_t *list = start ? json_loads(start, 0, &fault) : NULL;
    if (start && !list)
        lrnn_fail_in(&heap->error, LRNN_BAD_INPUT, (lrnn_location){path, (uint32_t)fault.line, (uint32_t)fault.column},
                     "%s", fault.text);
    else if (json_array_size(list) == 0)
        lrnn_fail_in(&heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = path},
                     "expected a list of folds, such as [{\"test\": [0, 2]}, {\"test\": [1, 3]}]");
    while (list && heap->error.status == LRNN_OK && reader.fold < json_array_size(list))
        if (LRNN_PUSH(heap, plan->folds, (listed_fold){0}))
            read_fold(&plan->folds.items[plan->folds.count - 1], &reader, json_array_get(list, reader.fold++));
    json_decref(list);
    LRNN_FREE(heap, text);
    lrnn_release(heap, reader.is_taken, query_count * sizeof(bool));
    if (heap->error.status == LRNN_OK)
        run_listed_folds(plan);
}

/* ---- Folders ---- */

static bool check_folders(lrnn_job *job) {
    const lrnn_data_split *folds = job->layout.folds.items;
    const uint32_t count = job->layout.folds.count;
    for (uint32_t i = 0; i < count; i++)
        if (!folds[i].train.examples || !folds[i].test.examples != !folds[0].test.examples)
            return lrnn_fail_in(&job->heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = job->options.data},
                                "each fold needs training files, and test files if another has them; "
                                "number %u of its folds differs",
                                i + 1);
    return count > 1 || folds[0].test.examples ||
           lrnn_fail_in(&job->heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = job->options.data},
                        "its only fold has no test files");
}

/* A folder with test files is a whole split. Without them, its own queries are held out, and it trains on the others'.
 * `part` is the first of the folder's parts, and is moved past them. */
static bool list_folder(cv_plan *plan, uint32_t fold, uint32_t *part) {
    lrnn_job *job = plan->job;
    const lrnn_data_split *found = &job->layout.folds.items[fold];
    listed_fold *folds = plan->folds.items;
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

static void run_on_folders(cv_plan *plan) {
    lrnn_heap *heap = plan->job->heap;
    const lrnn_data_split *folds = plan->job->layout.folds.items;
    const uint32_t count = plan->job->layout.folds.count;
    if (!check_folders(plan->job))
        return;
    for (const lrnn_data_split *fold = folds; fold < folds + count; fold++) {
        if (!add_files(plan, fold->train) || !add_files(plan, fold->validation) || !add_files(plan, fold->test))
            return;
        if (!LRNN_PUSH(heap, plan->held_out, fold->test.examples ? fold->test : fold->train))
            return;
        if (!LRNN_PUSH(heap, plan->folds, (listed_fold){0}))
            return;
    }
    if (!load(plan, plan->files.count))
        return;
    for (uint32_t i = 0, part = 0; i < count; i++)
        if (!list_folder(plan, i, &part))
            return;
    run_listed_folds(plan);
}

/* ---- The command ---- */

bool lrnn_run_cv(lrnn_job *job) {
    cv_plan plan = {.job = job};
    const uint32_t given = job->layout.folds.count, asked = job->instance->settings.folds;
    if (given && (!asked || asked == given) && !job->options.splits)
        run_on_folders(&plan);
    else if (!job->layout.split.train.examples)
        lrnn_fail_in(&job->heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = job->options.data},
                     "it has no training files to divide%s",
                     given ? "; leave out --folds and --splits to use its own folds" : "");
    else if (LRNN_PUSH(job->heap, plan.held_out, job->layout.split.train))
        (job->options.splits ? run_on_splits : run_on_new_folds)(&plan);
    const bool is_done = lrnn_job_goes_on(job);
    if (is_done) {
        char title[96];
        snprintf(title, sizeof title, "mean of %u held-out folds", plan.result.folds * plan.result.repeats);
        plan.result.files = plan.held_out.items;
        plan.result.file_count = plan.held_out.count;
        lrnn_job_print(job, title, &plan.result);
    }
    lrnn_scores_free(&plan.result.scores);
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
