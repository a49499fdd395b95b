/* What people watch and read while the trainer runs: the log of epochs, lines of progress, and tables of scores. */
#include "cli/job.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define TERMINAL_INTERVAL_S 0.1
#define PLAIN_INTERVAL_S 5.0
#define LEAST_PLAIN_LINES 10
#define TERMINAL_COLUMNS 79 /* a line that wraps cannot be redrawn */

lrnn_display lrnn_display_start(bool has_folds) {
    const char *terminal = getenv("TERM");
    return (lrnn_display){.has_folds = has_folds,
                          .is_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0)};
}

void lrnn_display_leave_line(lrnn_display *display) {
    if (display->drawn_width)
        fputc('\n', stderr);
    display->drawn_width = 0;
}

void lrnn_display_break(lrnn_display *display) {
    lrnn_display_leave_line(display);
    display->has_phase = false;
}

/* ---- The log ---- */

static const char *const log_keys[] = {"run", "epoch", "seconds", "lr", "loss", "validation_loss"};
enum { LOG_KEYS = sizeof log_keys / sizeof *log_keys, LOG_COUNTS = 2 };

static bool is_log(const char *bytes, size_t size) {
    return lrnn_bytes_start_with(bytes, size, "run,epoch,seconds,") ||
           (lrnn_bytes_start_with(bytes, size, "{\"run\": ") && lrnn_bytes_contain(bytes, size, "\"validation_loss\""));
}

const lrnn_file_kind lrnn_log_kind = {.name = "a log of training", .recognises = is_log};

static void head_log(const lrnn_display *display) {
    for (int i = 0; display->logs_csv && i < LOG_KEYS; i++)
        fprintf(display->log, "%s%c", log_keys[i], i + 1 < LOG_KEYS ? ',' : '\n');
    fflush(display->log);
}

bool lrnn_display_open_log(lrnn_display *display, const char *path, int stream) {
    const char *suffix = strrchr(path, '.');
    display->logs_csv = suffix && strcasecmp(suffix, ".csv") == 0;
    display->keeps_log &= stream < 0;
    const int copy = stream < 0 ? -1 : dup(stream);
    display->log = stream < 0 ? fopen(path, display->keeps_log ? "a" : "w") : fdopen(copy, "w");
    if (!display->log && copy >= 0)
        close(copy);
    if (display->log && !display->keeps_log)
        head_log(display);
    return display->log != NULL;
}

/* The first numbers of a record, in either form. False for a line that a kill or a full disk cut short. */
static bool read_record(double numbers[LOG_COUNTS + 1], const char *line) {
    for (int i = 0; i <= LOG_COUNTS; i++) {
        char *end;
        line += strcspn(line, "0123456789");
        numbers[i] = strtod(line, &end);
        line = end;
    }
    return strchr(line, '\n');
}

/* In bytes, with the head of a CSV file. */
static off_t measure_records(lrnn_display *display, FILE *log, uint32_t run, uint32_t epoch) {
    char line[LOG_KEYS * 2 * LRNN_NUMBER_BYTES];
    off_t length = 0;
    for (double record[LOG_COUNTS + 1]; fgets(line, sizeof line, log); length = ftello(log)) {
        if (length == 0 && display->logs_csv && strchr(line, '\n'))
            continue;
        if (!read_record(record, line) || record[0] > run || (record[0] == run && record[1] > epoch))
            break;
        display->logged_s = record[LOG_COUNTS];
    }
    return length;
}

void lrnn_display_cut_log(lrnn_display *display, const char *path, uint32_t run, uint32_t epoch) {
    struct stat file;
    const bool is_regular = fstat(fileno(display->log), &file) == 0 && S_ISREG(file.st_mode);
    FILE *old = is_regular && (run > 1 || epoch > 0) ? fopen(path, "r") : NULL;
    const off_t length = old ? measure_records(display, old, run, epoch) : 0;
    if (old)
        fclose(old);
    if ((is_regular && ftruncate(fileno(display->log), length) != 0) || length == 0)
        head_log(display);
}

/* Each line is flushed, so that the log can be watched, and survives an interruption. */
static void log_epoch(const lrnn_display *display, const lrnn_progress *progress, double now) {
    const double values[LOG_KEYS] = {progress->run,  progress->epoch, display->logged_s + now - display->start,
                                     progress->rate, progress->loss,  progress->validation_loss};
    lrnn_json json = {.out = display->log};
    if (!display->logs_csv)
        lrnn_json_open(&json, NULL, '{');
    for (int i = 0; i < LOG_KEYS; i++) {
        const uint32_t precision = i < LOG_COUNTS ? sizeof(double) : sizeof(float);
        if (display->logs_csv) {
            fputs(i ? "," : "", display->log);
            if (!isnan(values[i]))
                lrnn_put_real(display->log, values[i], precision);
        } else {
            lrnn_json_real(&json, log_keys[i], values[i], precision);
        }
    }
    if (!display->logs_csv)
        lrnn_json_close(&json, '}');
    fputc('\n', display->log);
    fflush(display->log);
}

/* ---- Lines of progress ---- */

static void describe(char *text, size_t size, const lrnn_display *display, const lrnn_progress *progress) {
    int length = 0;
    if (progress->phase == LRNN_PHASE_LOADING) {
        snprintf(text, size, "loading  %.0f examples", progress->done);
    } else if (progress->phase == LRNN_PHASE_RANKING || display->has_folds) {
        snprintf(text, size, "%s  %d%%", display->has_folds ? "folds" : "ranking",
                 (int)(100 * progress->done / progress->total));
    } else {
        if (progress->run > 1)
            length = snprintf(text, size, "run %u  ", progress->run);
        length += snprintf(text + length, size - (size_t)length, "epoch %u/%u  loss %.4g", progress->epoch,
                           progress->epochs, progress->loss);
        if (!isnan(progress->validation_loss))
            snprintf(text + length, size - (size_t)length, "  validation %.4g", progress->validation_loss);
    }
}

static void draw(lrnn_display *display, const lrnn_progress *progress, const char *state, double now) {
    static const char filled[] = "############";
    const int bar = sizeof filled - 1;
    const double taken = fmax(now - display->start, 1e-9), rate = (progress->done - display->first_done) / taken;
    const double unit = rate >= 1e6 ? 1e6 : rate >= 1e3 ? 1e3 : 1;
    char line[3 * TERMINAL_COLUMNS];
    int length = 0;
    if (progress->total > 0) {
        const double share = fmin(1, progress->done / progress->total);
        const long left = lround(fmax(0, progress->total - progress->done) / rate);
        length = snprintf(line, sizeof line, "[%-*.*s] %ld:%02ld left  ", bar, (int)(share * bar), filled, left / 60,
                          left % 60);
    }
    const char *prefix = unit == 1e6 ? "M" : unit == 1e3 ? "k" : "";
    snprintf(line + length, sizeof line - (size_t)length, "%.0f%s/s  %s", rate / unit, prefix, state);
    fprintf(stderr, "\r%-*.*s", display->drawn_width, TERMINAL_COLUMNS, line);
    display->drawn_width = (int)strnlen(line, TERMINAL_COLUMNS);
}

/* Without a terminal, training gets a line at each tenth of the work, and more if those are far apart. */
static bool is_due(const lrnn_display *display, const lrnn_progress *progress, double now) {
    const bool trains = progress->phase == LRNN_PHASE_TRAINING;
    if (progress->done == display->last_done)
        return false;
    if (progress->done == progress->total && (trains || display->drawn_width))
        return true;
    if (display->is_terminal)
        return now - display->shown_at >= TERMINAL_INTERVAL_S;
    const double tenth = progress->total / LEAST_PLAIN_LINES;
    return (trains && floor(progress->done / tenth) != floor(display->last_done / tenth)) ||
           now - display->shown_at >= PLAIN_INTERVAL_S;
}

static void time_epoch(lrnn_display *display, double now) {
    const double taken = now - display->epoch_start;
    display->best_epoch_s = display->epoch_count++ == 0 ? taken : fmin(display->best_epoch_s, taken);
    display->all_epochs_s += taken;
}

void lrnn_display_report(lrnn_display *display, const lrnn_progress *progress) {
    const double now = lrnn_now();
    if (!display->has_phase) {
        display->has_phase = true;
        display->start = display->shown_at = now;
        display->first_done = display->last_done = 0;
    }
    if (display->resumes) { /* this report counts the work before the checkpoint */
        display->resumes = false;
        display->start = display->epoch_start = now;
        display->first_done = display->last_done = progress->done;
    }
    if (progress->plan)
        fprintf(stderr, "training on %s\n", progress->plan);
    if (progress->ends_epoch)
        time_epoch(display, now);
    if (progress->ends_epoch && display->log)
        log_epoch(display, progress, now);
    if (is_due(display, progress, now)) {
        char state[2 * TERMINAL_COLUMNS];
        describe(state, sizeof state, display, progress);
        if (display->is_terminal)
            draw(display, progress, state, now);
        else
            fprintf(stderr, "%s\n", state);
        display->shown_at = now;
    }
    if (progress->ends_epoch || progress->epoch == 0)
        display->epoch_start = now;
    display->last_done = progress->done;
}

/* ---- Cells of a table of scores ---- */

enum { MOST_CLASSES_SHOWN = 12, MOST_ROWS_SHOWN = 50, NAME_WIDTH = 10, WIDEST_NAME = 40 };

/* What is smaller than this is only rounding. An error has the unit of its targets, which the baseline's shows. */
static double noise_of(const lrnn_figures *figures, lrnn_metric metric) {
    const double baseline = lrnn_metric_has_unit(metric) ? figures->baseline[metric] : 0;
    return baseline > 0 && baseline < 1e-3 ? 1e-12 * baseline : 1e-12;
}

static void print_cell(double value, double noise) {
    if (!isfinite(value))
        printf(" %11s", "undefined");
    else if (fabs(value) >= 1e6 || (fabs(value) < 1e-3 && fabs(value) > noise))
        printf(" %11.2e", value);
    else
        printf(" %11.4f", fabs(value) < 1e-3 ? 0 : value);
}

static void print_counts(const uint32_t *counts, size_t count) {
    for (size_t i = 0; i < count; i++)
        printf(" %7u", counts[i]);
    putchar('\n');
}

static void print_confusion(const uint32_t *counts, lrnn_task task) {
    const size_t rows = task.kind != LRNN_ONE_HOT && task.width == 1 ? 2 : task.width;
    if (lrnn_confusion_size(task) == 0 || rows > MOST_CLASSES_SHOWN)
        return;
    if (task.kind != LRNN_ONE_HOT && task.width > 1) {
        printf("  %-10s %7s %7s %7s %7s\n", "label", "0 as 0", "0 as 1", "1 as 0", "1 as 1");
        for (size_t label = 0; label < rows; label++) {
            printf("  %-10zu", label);
            print_counts(counts + 4 * label, 4);
        }
        return;
    }
    printf("  %-10s", "predicted");
    for (size_t k = 0; k < rows; k++)
        printf(" %7zu", k);
    putchar('\n');
    for (size_t k = 0; k < rows; k++) {
        printf("  true %-5zu", k);
        print_counts(counts + rows * k, rows);
    }
}

/* ---- A row for each target, and for each of its elements ---- */

typedef struct {
    const lrnn_evaluation *whole;
    bool has_targets; /* several */
    int name_width;
    size_t rows;
} part_table;

/* Elements have no loss of their own. */
static bool has_column(const part_table *table, lrnn_metric metric) {
    return !lrnn_is_rank_metric(metric) && lrnn_has_metric(table->whole, metric) &&
           (table->has_targets || metric != LRNN_METRIC_LOSS);
}

static void print_part(part_table *table, const char *name, const lrnn_figures *figures, lrnn_task task,
                       bool has_loss) {
    if (++table->rows > MOST_ROWS_SHOWN)
        return;
    printf("  %-*s %7u", table->name_width, name, figures->query_count);
    for (lrnn_metric metric = 0; metric < lrnn_metric_count(); metric++) {
        if (!has_column(table, metric))
            continue;
        if (lrnn_task_has(task, metric) && (has_loss || metric != LRNN_METRIC_LOSS))
            print_cell(figures->model[metric], noise_of(figures, metric));
        else
            printf(" %11s", "-");
    }
    putchar('\n');
}

static void print_parts(const lrnn_evaluation *whole) {
    const lrnn_scores *scores = &whole->scores;
    part_table table = {whole, scores->of_targets.count > 1, NAME_WIDTH, 0};
    if (!table.has_targets && !(scores->of_targets.count && lrnn_scored_elements(scores->targets.list.items->task)))
        return;
    for (uint32_t t = 0; table.has_targets && t < scores->of_targets.count; t++) {
        const size_t width = strlen(lrnn_target_name(&scores->targets, t));
        if (width > (size_t)table.name_width && width <= WIDEST_NAME)
            table.name_width = (int)width;
    }
    printf("  %-*s %7s", table.name_width, table.has_targets ? "target" : "element", "queries");
    for (lrnn_metric metric = 0; metric < lrnn_metric_count(); metric++)
        if (has_column(&table, metric))
            printf(" %11s", lrnn_metric_name(metric));
    putchar('\n');
    for (uint32_t t = LRNN_NONE; (t = lrnn_next_target(scores, t)) != LRNN_NONE;) {
        const lrnn_task task = scores->targets.list.items[t].task;
        const lrnn_figures *figures = scores->of_targets.items[t].figures;
        if (table.has_targets)
            print_part(&table, lrnn_target_name(&scores->targets, t), figures, task, true);
        for (uint32_t e = 0; e < lrnn_scored_elements(task); e++) {
            char name[32];
            snprintf(name, sizeof name, "%s%u", table.has_targets ? "  " : "", e);
            print_part(&table, name, &figures[1 + e], task, false);
        }
    }
    if (table.rows > MOST_ROWS_SHOWN)
        printf("  and %zu more, which --json gives\n", table.rows - MOST_ROWS_SHOWN);
}

/* ---- The whole table ---- */

/* A byte that is not UTF-8 becomes U+FFFD, as it does in JSON. */
void lrnn_print_files(const char *start, const char *separator, const lrnn_data_files *files, uint32_t count) {
    for (uint32_t i = 0; i < 2 * count; i++) {
        const char *path = lrnn_path_at(files, i);
        if (!path)
            continue;
        fputs(i ? separator : start, stdout);
        for (size_t at = 0, length = strlen(path), bytes; at < length; at += bytes ? bytes : 1) {
            bytes = lrnn_character_bytes(path + at, length - at);
            lrnn_put_bytes(stdout, bytes ? path + at : "\xef\xbf\xbd", bytes ? bytes : 3);
        }
    }
    putchar('\n');
}

void lrnn_print_evaluation(const char *title, const lrnn_evaluation *evaluation) {
    const lrnn_scores *scores = &evaluation->scores;
    const lrnn_figures *mean = &scores->mean;
    printf("%s: %u %s, ", title, mean->query_count, mean->query_count == 1 ? "query" : "queries");
    if (lrnn_has_metric(evaluation, LRNN_METRIC_LOSS))
        printf("%s loss\n", lrnn_choice_name(LRNN_SETTING_LOSS, scores->objective.loss));
    else
        puts("filtered ranks");
    lrnn_print_files("  from ", ", ", evaluation->files, evaluation->file_count);
    printf("  %-10s %11s%s%s\n", scores->of_targets.count > 1 ? "mean" : "", "model",
           evaluation->folds ? "   deviation" : "", evaluation->is_sampled ? "" : "    baseline");
    for (lrnn_metric metric = 0; metric < lrnn_metric_count(); metric++) {
        if (!lrnn_has_metric(evaluation, metric))
            continue;
        printf("  %-10s", lrnn_metric_name(metric));
        print_cell(mean->model[metric], noise_of(mean, metric));
        if (evaluation->folds)
            print_cell(mean->deviation[metric], noise_of(mean, metric));
        if (!evaluation->is_sampled)
            print_cell(mean->baseline[metric], noise_of(mean, metric));
        putchar('\n');
    }
    if (scores->of_targets.count == 1)
        print_confusion(scores->of_targets.items->confusion, scores->targets.list.items->task);
    print_parts(evaluation);
}
