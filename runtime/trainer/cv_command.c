/* The `cv` command: on folds that it makes, or on those of the folders fold_*. All are parts of one dataset. */
#include "trainer/job.h"

#include "trainer/scores.h"

#define DEFAULT_FOLDS 10

typedef struct {
    lrnn_job *job;
    LRNN_ARRAY(lrnn_data_files) files;
    LRNN_ARRAY(lrnn_split) splits;
    lrnn_objective objective;
} cv_plan;

static bool add_files(cv_plan *plan, lrnn_data_files files) {
    return !files.examples || LRNN_PUSH(&plan->job->heap, plan->files, files);
}

/* Also chooses one objective for all folds, and makes their empty splits. */
static bool load(cv_plan *plan, uint32_t fold_count) {
    lrnn_job *job = plan->job;
    if (!lrnn_job_load(job, plan->files.items, plan->files.count, true))
        return false;
    lrnn_selection all = {.dataset = job->dataset};
    bool is_going = true;
    for (uint32_t part = 0; is_going && part < plan->files.count; part++)
        is_going = lrnn_select_part(&all, &job->heap, part);
    is_going = is_going && lrnn_job_objective(&plan->objective, job, &all);
    LRNN_FREE(&job->heap, all.queries);
    while (is_going && plan->splits.count < fold_count)
        is_going = LRNN_PUSH(&job->heap, plan->splits, lrnn_empty_split(job->dataset));
    return is_going;
}

/* ---- Folds that we make ---- */

static bool make_folds(cv_plan *plan) {
    lrnn_job *job = plan->job;
    const lrnn_data_split *found = &job->layout.split;
    const uint32_t count = job->options.folds ? job->options.folds : DEFAULT_FOLDS;
    if (!add_files(plan, found->train) || !add_files(plan, found->validation) || !load(plan, count))
        return false;
    lrnn_selection queries = {.dataset = job->dataset};
    bool is_going =
        lrnn_select_part(&queries, &job->heap, 0) &&
        lrnn_stratify(plan->splits.items, count, &job->heap, &queries, plan->objective.task, job->options.seed);
    LRNN_FREE(&job->heap, queries.queries);
    for (uint32_t i = 0; is_going && found->validation.examples && i < count; i++)
        is_going = lrnn_select_part(&plan->splits.items[i].validation, &job->heap, 1);
    return is_going;
}

/* ---- Folds that are given ---- */

static bool check_given_folds(lrnn_job *job) {
    const lrnn_data_split *folds = job->layout.folds.items;
    const uint32_t count = job->layout.folds.count;
    for (uint32_t i = 0; i < count; i++)
        if (!folds[i].train.examples || !folds[i].test.examples != !folds[0].test.examples)
            return lrnn_fail(&job->heap.error, LRNN_BAD_INPUT,
                             "%s: error: each fold needs training files, and test files if another has them; "
                             "number %u of its folds differs",
                             job->options.data, i + 1);
    return count > 1 || folds[0].test.examples ||
           lrnn_fail(&job->heap.error, LRNN_BAD_INPUT, "%s: error: its only fold has no test files", job->options.data);
}

/* A fold with test files is a whole split. Without them, its own queries are held out, and it trains on the others'.
 * `part` is the first of the fold's parts, and is moved past them. */
static bool select_given_fold(cv_plan *plan, uint32_t fold, uint32_t *part) {
    lrnn_heap *heap = &plan->job->heap;
    const lrnn_data_split *found = &plan->job->layout.folds.items[fold];
    lrnn_split *splits = plan->splits.items;
    const uint32_t own = (*part)++;
    if (found->validation.examples && !lrnn_select_part(&splits[fold].validation, heap, (*part)++))
        return false;
    if (found->test.examples)
        return lrnn_select_part(&splits[fold].training, heap, own) &&
               lrnn_select_part(&splits[fold].test, heap, (*part)++);
    for (uint32_t i = 0; i < plan->splits.count; i++)
        if (!lrnn_select_part(i == fold ? &splits[i].test : &splits[i].training, heap, own))
            return false;
    return true;
}

static bool read_folds(cv_plan *plan) {
    const lrnn_data_split *folds = plan->job->layout.folds.items;
    const uint32_t count = plan->job->layout.folds.count;
    bool is_going = check_given_folds(plan->job);
    for (uint32_t i = 0; is_going && i < count; i++)
        is_going =
            add_files(plan, folds[i].train) && add_files(plan, folds[i].validation) && add_files(plan, folds[i].test);
    is_going = is_going && load(plan, count);
    for (uint32_t i = 0, part = 0; is_going && i < count; i++)
        is_going = select_given_fold(plan, i, &part);
    return is_going;
}

/* ---- The command ---- */

static bool plan_folds(cv_plan *plan) {
    lrnn_job *job = plan->job;
    const uint32_t given = job->layout.folds.count, asked = job->options.folds;
    if (given && (!asked || asked == given))
        return read_folds(plan);
    if (job->layout.split.train.examples)
        return make_folds(plan);
    return lrnn_fail(&job->heap.error, LRNN_BAD_INPUT, "%s: error: it has no training files to divide%s",
                     job->options.data, given ? "; leave out --folds to use its own folds" : "");
}

static bool run_folds(const cv_plan *plan) {
    lrnn_job *job = plan->job;
    const uint32_t count = plan->splits.count;
    const lrnn_fit_options options = lrnn_job_begin_fitting(job, plan->splits.items, count, plan->objective.loss);
    lrnn_cv_result result;
    const bool is_done = lrnn_cross_validate(&result, &job->heap, job->parameters, plan->splits.items, count,
                                             plan->objective.task, &options);
    lrnn_display_end(&job->display);
    if (!is_done || !lrnn_job_warn_of_unseen(job, result.unseen_count))
        return false;
    if (job->options.is_json) {
        lrnn_print_score_json(stdout, &result.mean, plan->objective.task);
        putchar('\n');
    } else {
        char title[64];
        snprintf(title, sizeof title, "mean of %u held-out folds", count);
        lrnn_print_score_table(stdout, title, &result.mean, result.deviation, plan->objective);
    }
    return true;
}

bool lrnn_run_cv(lrnn_job *job) {
    cv_plan plan = {.job = job};
    const bool is_done = plan_folds(&plan) && run_folds(&plan);
    for (uint32_t i = 0; i < plan.splits.count; i++)
        lrnn_split_free(&plan.splits.items[i], &job->heap);
    LRNN_FREE(&job->heap, plan.splits);
    LRNN_FREE(&job->heap, plan.files);
    return is_done;
}
