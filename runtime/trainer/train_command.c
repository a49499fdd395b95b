/* The `train` command. Whatever can be found wrong with its files is found before the first epoch. */
#include "trainer/job.h"

#include "learn/output_file.h"
#include "learn/weights_file.h"
#include "trainer/scores.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- The output file ---- */

static bool is_same_file(const struct stat *file, const char *path) {
    struct stat other;
    return path && (strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &other) : stat(path, &other)) == 0 &&
           other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static bool is_data_file(const struct stat *file, const lrnn_data_split *split) {
    const lrnn_data_files all[] = {split->train, split->validation, split->test};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        if (is_same_file(file, all[i].examples) || is_same_file(file, all[i].queries))
            return true;
    return false;
}

static bool check_output(lrnn_job *job) {
    const char *path = job->options.output;
    struct stat file;
    if (stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
        (is_data_file(&file, &job->layout.split) || is_same_file(&file, job->options.program) ||
         is_same_file(&file, job->model->name)))
        return lrnn_fail(&job->heap.error, LRNN_BAD_INPUT,
                         "%s: error: saving the weights there would overwrite an input", path);
    return lrnn_check_writable(&job->heap.error, path);
}

/* ---- Data ---- */

static bool only_saves(const lrnn_job *job) {
    return job->options.has_epochs && job->options.epochs == 0;
}

static bool load_training_data(lrnn_split *split, lrnn_job *job) {
    const lrnn_data_split *found = &job->layout.split;
    if (!found->train.examples)
        return lrnn_fail(&job->heap.error, LRNN_BAD_INPUT, "%s: error: it has no training files of its own%s",
                         job->options.data, job->layout.folds.count ? "; name one of its folds, or use cv" : "");
    const lrnn_data_files files[] = {found->train, found->validation};
    const bool validates = found->validation.examples && !only_saves(job);
    if (!lrnn_job_load(job, files, 1 + validates, !only_saves(job)))
        return false;
    *split = lrnn_empty_split(job->dataset);
    return lrnn_select_part(&split->training, &job->heap, 0) &&
           (!validates || lrnn_select_part(&split->validation, &job->heap, 1));
}

/* Test files are a dataset apart: they need no targets, and must not hide that training leaves a rule unused. */
static bool load_test_data(lrnn_dataset **dataset, lrnn_selection *test, lrnn_job *job) {
    if (!job->layout.split.test.examples || only_saves(job))
        return true;
    test->dataset = *dataset = lrnn_job_read(job, &job->layout.split.test, 1, false);
    lrnn_warning_levels warnings = job->options.warnings;
    for (int i = 0; i < LRNN_DATA_WARNING_COUNT; i++)
        if (i != LRNN_WARN_UNDERIVABLE_QUERY)
            warnings.levels[i] = LRNN_LEVEL_SILENT;
    if (!*dataset || !lrnn_job_warn_of_data(job, *dataset, &warnings) || !lrnn_select_part(test, &job->heap, 0))
        return false;
    lrnn_drop_untargeted(test);
    return true;
}

/* ---- Results ---- */

typedef struct {
    const char *name;
    const lrnn_selection *queries;
    lrnn_objective objective;
    lrnn_scores scores;
} scored_side;

/* Each side has its own task, as it would in `eval`, but all have the loss that was trained. */
static bool score_side(scored_side *side, lrnn_job *job, lrnn_loss loss) {
    return side->queries->queries.count == 0 ||
           (lrnn_choose_objective(&side->objective, &job->heap, side->queries, &loss) &&
            lrnn_score(&side->scores, &job->heap, job->parameters, side->queries, side->objective,
                       job->options.training.threads));
}

static void print_results(const lrnn_job *job, const scored_side *sides, size_t count, uint32_t kept_epoch) {
    if (job->options.is_json)
        printf("{\"epochs\": %u, \"kept_epoch\": %u", job->display.epochs, kept_epoch);
    for (const scored_side *side = sides; side < sides + count; side++) {
        if (side->queries->queries.count && job->options.is_json) {
            printf(", \"%s\": ", side->name);
            lrnn_print_score_json(stdout, &side->scores, side->objective.task);
        } else if (side->queries->queries.count) {
            lrnn_print_score_table(stdout, side->name, &side->scores, NULL, side->objective);
        }
    }
    if (job->options.is_json)
        puts("}");
}

static bool fit_and_save(lrnn_job *job, const lrnn_split *split) {
    lrnn_objective objective = {0};
    if (!only_saves(job) && !lrnn_job_objective(&objective, job, &split->training))
        return false;
    const lrnn_fit_options options = lrnn_job_begin_fitting(job, split, 1, objective.loss);
    uint32_t kept_epoch;
    const bool is_fitted =
        lrnn_fit(&kept_epoch, job->parameters, &job->heap, &split->training, &split->validation, &options);
    lrnn_display_end(&job->display);
    scored_side sides[] = {{.name = "train", .queries = &split->training},
                           {.name = "validation", .queries = &split->validation},
                           {.name = "test", .queries = &split->test}};
    const size_t count = only_saves(job) ? 0 : sizeof sides / sizeof *sides;
    /* Weights that give a NaN on their own training data replace no file; a fault of other data loses no work. */
    if (!is_fitted || (count && !score_side(&sides[0], job, objective.loss)) ||
        !lrnn_job_warn_of_unseen(job, lrnn_unseen_count(job->parameters)) ||
        !lrnn_save_weights(&job->heap, job->options.output, job->parameters))
        return false;
    fprintf(stderr, "saved %s: the weights of epoch %u%s\n", job->options.output, kept_epoch,
            split->validation.queries.count ? ", the best on validation" : "");
    for (size_t i = 1; i < count; i++)
        if (!score_side(&sides[i], job, objective.loss))
            return false;
    print_results(job, sides, count, kept_epoch);
    return true;
}

bool lrnn_run_train(lrnn_job *job) {
    lrnn_split split = {0};
    lrnn_dataset *test_data = NULL;
    const bool is_done = check_output(job) && load_training_data(&split, job) &&
                         load_test_data(&test_data, &split.test, job) && fit_and_save(job, &split);
    if (test_data)
        lrnn_dataset_free(test_data);
    lrnn_split_free(&split, &job->heap);
    return is_done;
}
