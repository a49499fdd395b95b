/* The steps that the trainer's commands share: setting up the instance, printing its warnings, loading data, and making
 * sure that no output overwrites an input. */
#include "cli/job.h"

#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- Warnings and progress ---- */

static void on_warning(void *user, const char *name, const char *place, const char *text) {
    lrnn_job *job = user;
    int warning = 0;
    while (strcmp(lrnn_warning_name(warning), name) != 0)
        warning++;
    if (job->warnings.levels[warning] == LRNN_LEVEL_SILENT ||
        (job->has_fatal_warning && warning == LRNN_WARN_UNSEEN_EMBEDDING))
        return;
    lrnn_display_break(&job->display);
    fflush(stdout); /* a warning comes after the results on a shared screen */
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

static bool applies_model(const lrnn_options *options) {
    return options->command == LRNN_COMMAND_PREDICT || options->command == LRNN_COMMAND_EVAL;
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

/* ---- Starting and ending ---- */

static bool import_weights(lrnn_job *job) {
    size_t count;
    if (lrnn_weights_import(&count, job->instance, job->options.init_from) != LRNN_RESULT_OK)
        return false;
    fprintf(stderr, "took %zu %s from %s\n", count, count == 1 ? "weight" : "weights", job->options.init_from);
    return true;
}

static bool check_learned(lrnn_job *job) {
    const lrnn_command command = job->options.command;
    const bool applies = command != LRNN_COMMAND_TRAIN && command != LRNN_COMMAND_CV &&
                         command != LRNN_COMMAND_GROUND && command != LRNN_COMMAND_DESCRIBE;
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
    if (!lrnn_job_goes_on(job))
        return false;
    if (options->weights && lrnn_weights_load(instance, options->weights) != LRNN_RESULT_OK)
        return false;
    if (options->member && lrnn_weights_keep_member(instance, options->member) != LRNN_RESULT_OK)
        return false;
    if (options->init_from && !import_weights(job))
        return false;
    if (options->data && !lrnn_find_data(&job->layout, job->heap, options->data, options->queries))
        return false;
    return check_learned(job);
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
    lrnn_fail_in(&job->heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = job->options.data},
                 "it has no training or test files of its own%s",
                 job->layout.folds.count ? "; name one of its folds" : "");
    return NULL;
}

static bool may_split(const lrnn_job *job) {
    if (job->options.command == LRNN_COMMAND_TRAIN)
        return job->instance->settings.validation > 0;
    return !applies_model(&job->options);
}

lrnn_data *lrnn_job_data(lrnn_job *job, const lrnn_data_files *files, uint32_t count) {
    lrnn_data *data = LRNN_RESERVE(job->heap, job->data, job->data.count + 1) ? lrnn_data_new(job->instance) : NULL;
    if (!data)
        return NULL;
    job->data.items[job->data.count++] = data;
    for (uint32_t i = 0; i < count; i++)
        if (lrnn_data_add_files(data, files[i].examples, files[i].queries) != LRNN_RESULT_OK)
            return NULL;
    return data;
}

lrnn_data *lrnn_job_load(lrnn_job *job, const lrnn_data_files *files, uint32_t count, bool needs_targets) {
    const double start = lrnn_now();
    lrnn_data *data = lrnn_job_data(job, files, count);
    if (!data)
        return NULL;
    data->needs_targets = needs_targets;
    data->skips_forms = !may_split(job);
    lrnn_data_ground(data);
    job->load_s += lrnn_now() - start;
    if (lrnn_job_goes_on(job) && needs_targets && data->dataset->parts->count == 0)
        lrnn_refuse_no_queries(&job->heap->error, files);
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

lrnn_data *lrnn_job_load_training(lrnn_job *job) {
    const lrnn_data_split *found = &job->layout.split;
    const bool trains = job->options.command == LRNN_COMMAND_TRAIN;
    if (!found->train.examples) {
        lrnn_fail_in(&job->heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = job->options.data},
                     "it has no training files of its own%s%s",
                     job->layout.folds.count ? "; name one of its folds" : "",
                     job->layout.folds.count && trains ? ", or use cv" : "");
        return NULL;
    }
    const bool learns = !lrnn_job_only_saves(job);
    const lrnn_data_files files[] = {found->train, found->validation};
    lrnn_data *data = lrnn_job_load(job, files, learns && found->validation.examples ? 2 : 1, learns);
    return data && lrnn_job_weigh_queries(job, data, 1) ? data : NULL;
}

bool lrnn_job_list_part(lrnn_words *queries, lrnn_job *job, const lrnn_data *data, uint32_t part) {
    const lrnn_part range = part < data->dataset->part_count ? data->dataset->parts[part] : (lrnn_part){0};
    for (uint32_t i = 0; i < range.count; i++)
        if (!LRNN_PUSH(job->heap, *queries, range.first + i))
            return false;
    return true;
}

bool lrnn_job_list_known(lrnn_words *queries, lrnn_job *job, const lrnn_data *data, uint32_t part) {
    lrnn_selection listed = {data->dataset, &data->origin, *queries};
    const bool is_listed = lrnn_job_list_part(&listed.queries, job, data, part);
    lrnn_drop_untargeted(&listed);
    *queries = listed.queries;
    return is_listed;
}

/* Through the API's own checks of queries that are scored. */
static bool select_part(lrnn_selection *selection, lrnn_job *job, lrnn_data *data, uint32_t part) {
    lrnn_words known = {0};
    if (data && lrnn_job_list_known(&known, job, data, part) && known.count > 0)
        lrnn_select_subset(selection, job->instance, &(lrnn_subset){data, known.items, known.count}, true);
    LRNN_FREE(job->heap, known);
    return job->heap->error.status == LRNN_OK;
}

/* Test files are data apart: they need no targets, and must not hide that training leaves a rule unused. */
bool lrnn_job_load_test(lrnn_data **test, lrnn_job *job, lrnn_data *data) {
    if (job->layout.split.test.examples && !(*test = lrnn_job_load_quietly(job, &job->layout.split.test, true)))
        return false;
    lrnn_split split = {0};
    if (!select_part(&split.training, job, data, 0) || !select_part(&split.validation, job, data, 1))
        goto done;
    if (select_part(&split.test, job, *test, 0) && lrnn_check_overlap(job->heap, &split))
        lrnn_check_leaks(job->heap, &job->instance->parameters->provenance, &split);
done:
    lrnn_split_free(&split, job->heap);
    return job->heap->error.status == LRNN_OK;
}

void lrnn_job_print(const lrnn_job *job, const char *title, const lrnn_evaluation *evaluation) {
    if (job->options.is_json) {
        lrnn_put_evaluation(&(lrnn_json){.out = stdout}, NULL, evaluation);
        putchar('\n');
    } else {
        lrnn_print_evaluation(title, evaluation);
    }
}

/* ---- Weights of queries ---- */

enum { READ_BYTES = 1 << 16 };

const char *lrnn_read_side_file(lrnn_characters *text, lrnn_heap *heap, const char *path) {
    static const char mark[] = "\xef\xbb\xbf";
    lrnn_source source;
    ptrdiff_t count = lrnn_open_source(&source, &heap->error, path);
    while (count > 0 && LRNN_RESERVE(heap, *text, (size_t)text->count + READ_BYTES + 1)) {
        count = source.read(source.user, text->items + text->count, READ_BYTES);
        if (count < 0)
            lrnn_fail(&heap->error, LRNN_IO_ERROR, "cannot read %s: %s", path, strerror(errno));
        text->count += count > 0 ? (uint32_t)count : 0;
    }
    lrnn_close_source(&source);
    if (heap->error.status != LRNN_OK || !text->items)
        return NULL;
    text->items[text->count] = '\0';
    return text->items + (strncmp(text->items, mark, strlen(mark)) == 0 ? strlen(mark) : 0);
}

typedef LRNN_ARRAY(double) numbers;

static bool read_numbers(numbers *list, lrnn_heap *heap, const char *path, const char *text, const char *end) {
    for (const char *at = lrnn_skip_blanks(text, end); at < end;) {
        double number;
        const char *after = lrnn_scan_number(&number, at, NULL), *next = lrnn_skip_blanks(after, end);
        if (after == at || (next == after && next < end) || !isfinite(number) || number < 0)
            return lrnn_fail_in(
                &heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = path, .line = 1 + lrnn_count_lines(text, at)},
                "expected a weight such as 0.5, not '%.*s'", (int)fmin(40, (double)strcspn(at, "\r\n")), at);
        if (!LRNN_PUSH(heap, *list, number))
            return false;
        at = next;
    }
    return true;
}

bool lrnn_job_weigh_queries(lrnn_job *job, lrnn_data *data, uint32_t parts) {
    const char *path = job->options.query_weights;
    if (!path)
        return true;
    const uint32_t wanted = data->dataset->parts[parts - 1].first + data->dataset->parts[parts - 1].count;
    lrnn_characters text = {0};
    numbers weights = {0};
    const char *start = lrnn_read_side_file(&text, job->heap, path);
    if (!start || !read_numbers(&weights, job->heap, path, start, text.items + text.count))
        goto done;
    if (weights.count != wanted) {
        lrnn_fail_in(&job->heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = path},
                     "it has %u weights for %u queries", weights.count, wanted);
        goto done;
    }
    while (weights.count < lrnn_data_query_count(data))
        if (!LRNN_PUSH(job->heap, weights, 1))
            goto done;
    lrnn_data_weigh_queries(data, weights.items, weights.count);
done:
    LRNN_FREE(job->heap, weights);
    LRNN_FREE(job->heap, text);
    return job->heap->error.status == LRNN_OK;
}

/* ---- Output files ---- */

/* An input named "-" is standard input. */
static bool is_input_file(const char *path, const char *input) {
    return input && strcmp(input, "-") == 0 ? lrnn_is_open_as(path, STDIN_FILENO) : lrnn_is_same_file(path, input);
}

/* The standard stream that writes to this file or pipe, or -1. */
static int stream_to(const char *path) {
    struct stat file;
    if (stat(path, &file) != 0 || S_ISCHR(file.st_mode))
        return -1;
    return lrnn_is_open_as(path, STDOUT_FILENO)   ? STDOUT_FILENO
           : lrnn_is_open_as(path, STDERR_FILENO) ? STDERR_FILENO
                                                  : -1;
}

bool lrnn_job_starts_from(const lrnn_job *job, const char *path) {
    return is_input_file(path, job->options.weights);
}

static bool is_data_file(const char *path, const lrnn_data_split *split) {
    const lrnn_data_files all[] = {split->train, split->validation, split->test};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        if (is_input_file(path, all[i].examples) || is_input_file(path, all[i].queries))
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
    bool is_input = is_data_file(path, &job->layout.split);
    for (uint32_t i = 0; i < job->layout.folds.count; i++)
        is_input |= is_data_file(path, &job->layout.folds.items[i]);
    for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++)
        is_input |= is_input_file(path, inputs[i]);
    return !is_input || lrnn_fail_in(&job->heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = path},
                                     "saving %s there would overwrite an input", what);
}

bool lrnn_job_claim_output(lrnn_job *job, const lrnn_file_kind *kind) {
    if (lrnn_follows(job->instance->communicator))
        return true;
    struct stat file;
    if (stat(job->options.output, &file) == 0 && S_ISREG(file.st_mode) &&
        lrnn_is_open_as(job->options.output, STDERR_FILENO))
        return lrnn_fail_in(&job->heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = job->options.output},
                            "the messages go to this file too, and would spoil it; redirect them with 2> FILE");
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
                   (stat(path, &file) == 0 && !S_ISCHR(file.st_mode) && is_input_file(path, output))))
        return lrnn_fail_in(&job->heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = path},
                            "--log and -o name the same file");
    const int stream = stream_to(path);
    if (!lrnn_job_check_output(job, path, "the log"))
        return false;
    if (stream < 0 && !lrnn_check_kind(&job->heap->error, path, &lrnn_log_kind))
        return false;
    return lrnn_display_open_log(&job->display, path, stream) ||
           lrnn_fail_in(&job->heap->error, LRNN_IO_ERROR, (lrnn_location){.file = path}, "cannot write it: %s",
                        strerror(errno));
}
