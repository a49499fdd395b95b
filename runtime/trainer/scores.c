#include "trainer/scores.h"

#include "learn/format.h"
#include "trainer/options.h"

#include <math.h>

static void print_cell(FILE *out, double value) {
    if (isnan(value))
        fprintf(out, " %11s", "undefined");
    else if (fabs(value) >= 1e6 || (fabs(value) < 1e-3 && fabs(value) > 1e-12))
        fprintf(out, " %11.2e", value);
    else
        fprintf(out, " %11.4f", fabs(value) < 1e-3 ? 0 : value);
}

void lrnn_print_score_table(FILE *out, const char *title, const lrnn_scores *scores, const double *deviation,
                            lrnn_objective objective) {
    fprintf(out, "%s: %u %s, %s loss\n", title, scores->query_count, scores->query_count == 1 ? "query" : "queries",
            lrnn_loss_name(objective.loss));
    fprintf(out, "  %-8s %11s%s %11s\n", "", "model", deviation ? "   deviation" : "", "baseline");
    for (int metric = 0; metric < LRNN_METRIC_COUNT; metric++) {
        if (!lrnn_task_has(objective.task, metric))
            continue;
        fprintf(out, "  %-8s", lrnn_metric_name(metric));
        print_cell(out, scores->model[metric]);
        if (deviation)
            print_cell(out, deviation[metric]);
        print_cell(out, scores->baseline[metric]);
        fputc('\n', out);
    }
}

void lrnn_print_score_json(FILE *out, const lrnn_scores *scores, lrnn_task task) {
    fputc('{', out);
    for (int metric = 0; metric < LRNN_METRIC_COUNT; metric++) {
        if (!lrnn_task_has(task, metric))
            continue;
        fprintf(out, "\"%s\": ", lrnn_metric_name(metric));
        lrnn_put_json_real(out, scores->model[metric], sizeof(double));
        fputs(", ", out);
    }
    fputs("\"baseline_loss\": ", out);
    lrnn_put_json_real(out, scores->baseline[LRNN_METRIC_LOSS], sizeof(double));
    fputc('}', out);
}
