#include "cli/job.h"

#include "base/format.h"
#include "base/output_file.h"
#include "weights/json.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- Warnings and progress ---- */

static void on_warning(void *user, const char *name, const char *place, const char *text) {
    lrnn_job *job = user;
    int warning = 0;
    while (strcmp(lrnn_warning_name(warning), name) != 0)
        warning++;
    if (job->warnings.levels[warning] != LRNN_LEVEL_SILENT)
        lrnn_display_break(&job->display);
    job->has_fatal_warning |= !lrnn_print_warning(&job->warnings, warning, place, text);
}

static int on_progress(void *user, const lrnn_progress *progress) {
    lrnn_display_report(&((lrnn_job *)user)->display, progress);
    return 0;
}

bool lrnn_job_goes_on(lrnn_job *job) {
    lrnn_display_break(&job->display);
    return job->heap->error.status == LRNN_OK &&
           (!job->has_fatal_warning ||
            lrnn_fail(&job->heap->error, LRNN_BAD_INPUT, "stopped, because -Werror makes a warning an error"));
}

json_t *lrnn_job_result(lrnn_job *job, const char *json) {
    return lrnn_job_goes_on(job) ? lrnn_parse_json(NULL, &job->heap->error, json, strlen(json), 0) : NULL;
}

static void on_data_warning(void *user, lrnn_data_warning kind, const char *place, const char *text) {
    on_warning(user, lrnn_data_warning_name(kind), place, text);
}

static bool applies_model(const lrnn_options *options) {
    return options->command == LRNN_COMMAND_PREDICT || options->command == LRNN_COMMAND_EVAL;
}

bool lrnn_job_warn_of_dataset(lrnn_job *job, lrnn_dataset *dataset) {
    fflush(stdout); /* the warnings come after it on a shared screen */
    if (dataset)
        lrnn_warn_of_data(job->heap, job->instance->model, dataset, on_data_warning, job);
    if (dataset && applies_model(&job->options) && !job->options.show)
        lrnn_check_facts_are_read(&job->heap->error, job->instance->model, dataset->usage);
    lrnn_dataset_free(dataset);
    return lrnn_job_goes_on(job);
}

static void quieten(lrnn_job *job, lrnn_data_warning kind) {
    if (job->warnings.levels[kind] == LRNN_LEVEL_DEFAULT)
        job->warnings.levels[kind] = LRNN_LEVEL_SILENT;
}

/* New data for a trained model may be a single example, which cannot be expected to use every rule. `explain` reads
 * only as far as its example, and itself tells which facts are missing. */
static void choose_warnings(lrnn_job *job) {
    const lrnn_options *options = &job->options;
    job->warnings = options->warnings;
    if ((options->weights && applies_model(options)) || options->show || options->command == LRNN_COMMAND_EXPLAIN) {
        quieten(job, LRNN_WARN_UNFIRED_RULE);
        quieten(job, LRNN_WARN_UNREACHED_WEIGHT);
    }
    if (options->command == LRNN_COMMAND_EXPLAIN)
        quieten(job, LRNN_WARN_MISSING_PREDICATE);
    if (options->command == LRNN_COMMAND_EXPLAIN || options->show)
        quieten(job, LRNN_WARN_UNDERIVABLE_QUERY);
}

/* ---- The whole ---- */

static bool import_weights(lrnn_job *job) {
    size_t count;
    if (lrnn_weights_import(&count, job->instance, job->options.init_from) != LRNN_RESULT_OK)
        return false;
    fprintf(stderr, "took %zu %s from %s\n", count, count == 1 ? "weight" : "weights", job->options.init_from);
    return true;
}

static bool check_learned(lrnn_job *job) {
    const lrnn_command command = job->options.command;
    const bool applies = command != LRNN_COMMAND_TRAIN && command != LRNN_COMMAND_CV && command != LRNN_COMMAND_GROUND;
    if (!applies || job->instance->settings.allows_random || !lrnn_find_random_weight(job->instance->parameters))
        return true;
    return lrnn_fail(&job->heap->error, LRNN_BAD_INPUT,
                     "the weights are random and untrained; give learned ones with --weights, or ask for these with "
                     "--random-weights");
}

bool lrnn_job_start(lrnn_job *job) {
    const lrnn_options *options = &job->options;
    lrnn_instance *instance = job->instance;
    job->display = lrnn_display_start(options->command == LRNN_COMMAND_CV);
    choose_warnings(job);
    lrnn_instance_set_callbacks(instance, on_progress, on_warning, job);
    for (int i = 0; i < LRNN_SETTING_COUNT && lrnn_job_goes_on(job); i++)
        if (options->settings.texts[i])
            lrnn_instance_set_option(instance, lrnn_setting_at(i)->name, options->settings.texts[i]);
    return lrnn_job_goes_on(job) &&
           (!options->weights || lrnn_weights_load(instance, options->weights) == LRNN_RESULT_OK) &&
           (!options->init_from || import_weights(job)) &&
           (!options->data || lrnn_find_data(&job->layout, job->heap, options->data, options->queries)) &&
           check_learned(job);
}

void lrnn_job_end(lrnn_job *job) {
    lrnn_display_break(&job->display);
    if (job->display.log)
        fclose(job->display.log);
    for (uint32_t i = 0; i < job->data.count; i++)
        lrnn_data_free(job->data.items[i]);
    LRNN_FREE(job->heap, job->data);
    lrnn_data_layout_free(&job->layout, job->heap);
}

/* ---- Data ---- */

const lrnn_data_files *lrnn_job_files(lrnn_job *job, bool prefers_test) {
    const lrnn_data_split *split = &job->layout.split;
    if (split->test.examples || split->train.examples)
        return split->test.examples && (prefers_test || !split->train.examples) ? &split->test : &split->train;
    lrnn_fail(&job->heap->error, LRNN_BAD_INPUT, "%s: error: it has no training or test files of its own%s",
              job->options.data, job->layout.folds.count ? "; name one of its folds" : "");
    return NULL;
}

static void put_path(FILE *out, const char *before, const char *path) {
    lrnn_put_text(out, before);
    lrnn_put_json_string(out, path, strlen(path));
}

/* By way of text, as Jansson takes no path that is not UTF-8. Folds may share their examples. */
bool lrnn_job_name_files(json_t *scores, lrnn_job *job, const lrnn_data_files *files, uint32_t count) {
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return lrnn_fail(&job->heap->error, LRNN_NO_MEMORY, "out of memory");
    for (uint32_t i = 0; i < count; i++) {
        if (i == 0 || strcmp(files[i].examples, files[i - 1].examples) != 0)
            put_path(out, i ? "," : "[", files[i].examples);
        if (files[i].queries)
            put_path(out, ",", files[i].queries);
    }
    lrnn_put_text(out, "]");
    json_t *paths = fclose(out) == 0 && text ? lrnn_parse_json(NULL, &job->heap->error, text, length, 0) : NULL;
    free(text);
    return json_object_set_new(scores, "files", paths) == 0 ||
           lrnn_fail(&job->heap->error, LRNN_NO_MEMORY, "out of memory");
}

bool lrnn_job_refuse_no_queries(lrnn_job *job, const lrnn_data_files *files) {
    return lrnn_fail(&job->heap->error, LRNN_BAD_INPUT, "%s: error: there are no queries",
                     files->queries ? files->queries : files->examples);
}

static bool may_split(const lrnn_job *job) {
    if (job->options.command == LRNN_COMMAND_TRAIN)
        return job->instance->settings.validation > 0;
    return !applies_model(&job->options);
}

lrnn_data *lrnn_job_load(lrnn_job *job, const lrnn_data_files *files, uint32_t count, bool needs_targets) {
    const double start = lrnn_now();
    lrnn_data *data = LRNN_RESERVE(job->heap, job->data, job->data.count + 1) ? lrnn_data_new(job->instance) : NULL;
    if (!data)
        return NULL;
    job->data.items[job->data.count++] = data;
    data->needs_targets = needs_targets;
    data->skips_forms = !may_split(job);
    for (uint32_t i = 0; i < count; i++)
        if (lrnn_data_add_files(data, files[i].examples, files[i].queries) != LRNN_RESULT_OK)
            return NULL;
    lrnn_data_ground(data);
    job->load_s += lrnn_now() - start;
    if (lrnn_job_goes_on(job) && needs_targets && data->dataset->parts->count == 0)
        lrnn_job_refuse_no_queries(job, files);
    return lrnn_job_goes_on(job) ? data : NULL;
}

lrnn_data *lrnn_job_load_quietly(lrnn_job *job, const lrnn_data_files *files, bool warns_of_queries) {
    const lrnn_warning_levels before = job->warnings;
    for (int i = 0; i < LRNN_DATA_WARNING_COUNT; i++)
        if (i != LRNN_WARN_UNDERIVABLE_QUERY || !warns_of_queries)
            job->warnings.levels[i] = LRNN_LEVEL_SILENT;
    lrnn_data *data = lrnn_job_load(job, files, 1, false);
    job->warnings = before;
    return data;
}

bool lrnn_job_list_part(lrnn_words *queries, lrnn_job *job, const lrnn_data *data, uint32_t part) {
    const lrnn_part range = data->dataset->parts[part];
    for (uint32_t i = 0; i < range.count; i++)
        if (!LRNN_PUSH(job->heap, *queries, range.first + i))
            return false;
    return true;
}

bool lrnn_job_ranks(const lrnn_job *job) {
    lrnn_settings settings = job->instance->settings;
    lrnn_complete_settings(&settings, job->instance->model, 1);
    return settings.ranks;
}

/* ---- Output files ---- */

static bool is_open_as(const struct stat *file, int descriptor) {
    struct stat other;
    return fstat(descriptor, &other) == 0 && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static bool is_same_file(const struct stat *file, const char *path) {
    struct stat other;
    if (path && strcmp(path, "-") == 0)
        return is_open_as(file, STDIN_FILENO);
    return path && stat(path, &other) == 0 && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

/* The standard stream that writes to this file or pipe, or -1. */
static int stream_to(const char *path) {
    struct stat file;
    if (stat(path, &file) != 0 || S_ISCHR(file.st_mode))
        return -1;
    return is_open_as(&file, STDOUT_FILENO) ? STDOUT_FILENO : is_open_as(&file, STDERR_FILENO) ? STDERR_FILENO : -1;
}

bool lrnn_job_starts_from(const lrnn_job *job, const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && is_same_file(&file, job->options.weights);
}

static bool is_data_file(const struct stat *file, const lrnn_data_split *split) {
    const lrnn_data_files all[] = {split->train, split->validation, split->test};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        if (is_same_file(file, all[i].examples) || is_same_file(file, all[i].queries))
            return true;
    return false;
}

bool lrnn_job_check_output(lrnn_job *job, const char *path, const char *what) {
    const lrnn_options *options = &job->options;
    const bool is_log = path == options->log;
    const char *const inputs[] = {
        options->program,       "/proc/self/exe", job->instance->model->name,      options->init_from,
        options->query_weights, options->splits,  is_log ? options->weights : NULL};
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return true;
    bool is_input = is_data_file(&file, &job->layout.split);
    for (uint32_t i = 0; i < job->layout.folds.count; i++)
        is_input |= is_data_file(&file, &job->layout.folds.items[i]);
    for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++)
        is_input |= is_same_file(&file, inputs[i]);
    return !is_input || lrnn_fail(&job->heap->error, LRNN_BAD_INPUT,
                                  "%s: error: saving %s there would overwrite an input", path, what);
}

bool lrnn_job_claim_output(lrnn_job *job, const lrnn_file_kind *kind) {
    if (lrnn_follows(job->instance->communicator))
        return true;
    struct stat file;
    if (stat(job->options.output, &file) == 0 && S_ISREG(file.st_mode) && is_open_as(&file, STDERR_FILENO))
        return lrnn_fail(&job->heap->error, LRNN_BAD_INPUT,
                         "%s: error: the messages go to this file too, and would spoil it; redirect them with 2> FILE",
                         job->options.output);
    job->saves_to_stdout = stream_to(job->options.output) == STDOUT_FILENO;
    return lrnn_check_writable(&job->heap->error, job->options.output, kind);
}

void lrnn_job_leave_output(const lrnn_job *job) {
    if (job->saves_to_stdout)
        dup2(STDERR_FILENO, STDOUT_FILENO);
}

bool lrnn_job_open_log(lrnn_job *job) {
    const char *path = job->options.log;
    if (!path)
        return true;
    struct stat file;
    const char *output = job->options.output;
    if (output && (lrnn_is_same_output(path, output) ||
                   (stat(path, &file) == 0 && !S_ISCHR(file.st_mode) && is_same_file(&file, output))))
        return lrnn_fail(&job->heap->error, LRNN_BAD_INPUT, "%s: error: --log and -o name the same file", path);
    return lrnn_job_check_output(job, path, "the log") &&
           (stream_to(path) >= 0 || lrnn_check_kind(&job->heap->error, path, &lrnn_log_kind)) &&
           (lrnn_display_open_log(&job->display, path, stream_to(path)) ||
            lrnn_fail(&job->heap->error, LRNN_IO_ERROR, "%s: error: cannot write it: %s", path, strerror(errno)));
}
