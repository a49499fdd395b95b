#include "trainer/scores.h"

#include "learn/metrics.h"

#include "learn/json.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_CLASSES_SHOWN = 12 };

void lrnn_print_json(lrnn_error *error, const json_t *value) {
    char *text = lrnn_dump_json(error, value);
    if (text)
        puts(text);
    free(text);
}

/* Nothing if the scores lack it. */
static void print_cell(FILE *out, const json_t *scores, const char *prefix, const char *metric, const char *suffix) {
    char key[32];
    snprintf(key, sizeof key, "%s%s%s", prefix, metric, suffix);
    const json_t *cell = json_object_get(scores, key);
    const double value = json_number_value(cell);
    if (json_is_null(cell))
        fprintf(out, " %11s", "undefined");
    else if (fabs(value) >= 1e6 || (fabs(value) < 1e-3 && fabs(value) > 1e-12))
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

void lrnn_print_score_table(FILE *out, const char *title, const json_t *scores) {
    const json_int_t count = json_integer_value(json_object_get(scores, "queries"));
    const char *loss = json_string_value(json_object_get(scores, "loss_function"));
    const bool has_baseline = json_object_get(scores, "baseline_loss") || json_object_get(scores, "baseline_mrr");
    fprintf(out, "%s: %" JSON_INTEGER_FORMAT " %s, %s%s\n", title, count, count == 1 ? "query" : "queries",
            loss ? loss : "filtered ranks", loss ? " loss" : "");
    fprintf(out, "  %-10s %11s%s%s\n", "", "model", json_object_get(scores, "folds") ? "   deviation" : "",
            has_baseline ? "    baseline" : "");
    for (int metric = 0; metric < LRNN_METRIC_COUNT; metric++) {
        const char *name = lrnn_metric_name(metric);
        if (!json_object_get(scores, name))
            continue;
        fprintf(out, "  %-10s", name);
        print_cell(out, scores, "", name, "");
        print_cell(out, scores, "", name, "_std");
        print_cell(out, scores, "baseline_", name, "");
        fputc('\n', out);
    }
    print_confusion(out, json_object_get(scores, "confusion"));
}
