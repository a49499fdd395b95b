#include "cli/print.h"

#include "score/metrics.h"

#include "weights/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CLASSES_SHOWN = 12, MOST_ROWS_SHOWN = 50, NAME_WIDTH = 10, WIDEST_NAME = 40 };

void lrnn_print_json(lrnn_error *error, const json_t *value) {
    char *text = lrnn_dump_json(error, value);
    if (text)
        puts(text);
    free(text);
}

static const json_t *cell_of(const json_t *scores, const char *prefix, lrnn_metric metric, const char *suffix) {
    char key[32];
    snprintf(key, sizeof key, "%s%s%s", prefix, lrnn_metric_name(metric), suffix);
    return json_object_get(scores, key);
}

/* What is smaller than this is only rounding. An error has the unit of its targets, which the baseline's shows. */
static double noise_of(const json_t *scores, lrnn_metric metric) {
    const bool has_unit = metric == LRNN_METRIC_LOSS || metric == LRNN_METRIC_RMSE || metric == LRNN_METRIC_MAE;
    const double baseline = has_unit ? json_number_value(cell_of(scores, "baseline_", metric, "")) : 0;
    return baseline > 0 && baseline < 1e-3 ? 1e-12 * baseline : 1e-12;
}

/* Nothing if the scores lack it. */
static void print_cell(FILE *out, const json_t *scores, const char *prefix, lrnn_metric metric, const char *suffix) {
    const json_t *cell = cell_of(scores, prefix, metric, suffix);
    const double value = json_number_value(cell);
    if (json_is_null(cell))
        fprintf(out, " %11s", "undefined");
    else if (fabs(value) >= 1e6 || (fabs(value) < 1e-3 && fabs(value) > noise_of(scores, metric)))
        fprintf(out, " %11.2e", value);
    else if (cell)
        fprintf(out, " %11.4f", fabs(value) < 1e-3 ? 0 : value);
}

static void print_counts(FILE *out, const json_t *counts) {
    for (size_t i = 0; i < json_array_size(counts); i++)
        fprintf(out, " %7" JSON_INTEGER_FORMAT, json_integer_value(json_array_get(counts, i)));
}

static void print_label_confusions(FILE *out, const json_t *labels) {
    fprintf(out, "  %-10s %7s %7s %7s %7s\n", "label", "0 as 0", "0 as 1", "1 as 0", "1 as 1");
    for (size_t label = 0; label < json_array_size(labels); label++) {
        fprintf(out, "  %-10zu", label);
        print_counts(out, json_array_get(json_array_get(labels, label), 0));
        print_counts(out, json_array_get(json_array_get(labels, label), 1));
        fputc('\n', out);
    }
}

static void print_confusion(FILE *out, const json_t *matrix) {
    const size_t classes = json_array_size(matrix);
    if (classes == 0 || classes > MOST_CLASSES_SHOWN)
        return;
    if (json_is_array(json_array_get(json_array_get(matrix, 0), 0))) {
        print_label_confusions(out, matrix);
        return;
    }
    fprintf(out, "  %-10s", "predicted");
    for (size_t k = 0; k < classes; k++)
        fprintf(out, " %7zu", k);
    for (size_t k = 0; k < classes; k++) {
        fprintf(out, "\n  true %-5zu", k);
        print_counts(out, json_array_get(matrix, k));
    }
    fputc('\n', out);
}

/* ---- A row for each target, or element ---- */

/* It has a column for each of the whole's metrics, from `first` on. */
typedef struct {
    FILE *out;
    const json_t *whole;
    lrnn_metric first;
    int name_width;
    size_t rows;
} part_table;

static bool has_column(const part_table *table, lrnn_metric metric) {
    return metric >= table->first && cell_of(table->whole, "", metric, "");
}

static void print_heading(const part_table *table, const char *name) {
    fprintf(table->out, "  %-*s %7s", table->name_width, name, "queries");
    for (int metric = 0; metric < LRNN_METRIC_MRR; metric++)
        if (has_column(table, metric))
            fprintf(table->out, " %11s", lrnn_metric_name(metric));
    fputc('\n', table->out);
}

static void print_part(part_table *table, const char *name, const json_t *scores) {
    if (++table->rows > MOST_ROWS_SHOWN)
        return;
    fprintf(table->out, "  %-*s %7" JSON_INTEGER_FORMAT, table->name_width, name,
            json_integer_value(json_object_get(scores, "queries")));
    for (int metric = 0; metric < LRNN_METRIC_MRR; metric++) {
        if (has_column(table, metric) && !cell_of(scores, "", metric, ""))
            fprintf(table->out, " %11s", "-");
        else if (has_column(table, metric))
            print_cell(table->out, scores, "", metric, "");
    }
    fputc('\n', table->out);
}

static void print_elements(part_table *table, const char *indent, const json_t *scores) {
    const json_t *elements = json_object_get(scores, "elements");
    for (size_t i = 0; i < json_array_size(elements); i++) {
        char name[32];
        snprintf(name, sizeof name, "%s%zu", indent, i);
        print_part(table, name, json_array_get(elements, i));
    }
}

static void print_parts(FILE *out, const json_t *scores) {
    json_t *targets = json_object_get(scores, "targets"), *target;
    if (!targets && !json_object_get(scores, "elements"))
        return;
    part_table table = {out, scores, targets ? LRNN_METRIC_LOSS : LRNN_METRIC_ACCURACY, NAME_WIDTH, 0};
    const char *name;
    json_object_foreach(targets, name, target) {
        if (strlen(name) > (size_t)table.name_width && strlen(name) <= WIDEST_NAME)
            table.name_width = (int)strlen(name);
    }
    print_heading(&table, targets ? "target" : "element");
    print_elements(&table, "", scores);
    json_object_foreach(targets, name, target) {
        print_part(&table, name, target);
        print_elements(&table, "  ", target);
    }
    if (table.rows > MOST_ROWS_SHOWN)
        fprintf(out, "  and %zu more, which --json gives\n", table.rows - MOST_ROWS_SHOWN);
}

/* ---- The whole ---- */

static void print_files(FILE *out, const json_t *files) {
    for (size_t i = 0; i < json_array_size(files); i++)
        fprintf(out, "%s%s", i ? ", " : "  from ", json_string_value(json_array_get(files, i)));
    if (json_array_size(files) > 0)
        fputc('\n', out);
}

void lrnn_print_score_table(FILE *out, const char *title, const json_t *scores) {
    const json_int_t count = json_integer_value(json_object_get(scores, "queries"));
    const char *loss = json_string_value(json_object_get(scores, "loss_function"));
    const bool has_baseline = json_object_get(scores, "baseline_loss") || json_object_get(scores, "baseline_mrr");
    fprintf(out, "%s: %" JSON_INTEGER_FORMAT " %s, %s%s\n", title, count, count == 1 ? "query" : "queries",
            loss ? loss : "filtered ranks", loss ? " loss" : "");
    print_files(out, json_object_get(scores, "files"));
    fprintf(out, "  %-10s %11s%s%s\n", json_object_get(scores, "targets") ? "mean" : "", "model",
            json_object_get(scores, "folds") ? "   deviation" : "", has_baseline ? "    baseline" : "");
    for (int metric = 0; metric < LRNN_METRIC_COUNT; metric++) {
        const char *name = lrnn_metric_name(metric);
        if (!json_object_get(scores, name))
            continue;
        fprintf(out, "  %-10s", name);
        print_cell(out, scores, "", metric, "");
        print_cell(out, scores, "", metric, "_std");
        print_cell(out, scores, "baseline_", metric, "");
        fputc('\n', out);
    }
    print_confusion(out, json_object_get(scores, "confusion"));
    print_parts(out, scores);
}
