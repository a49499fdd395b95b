/* The numbers expected of the first four tests are those of scikit-learn. */
#include "score/metrics.h"

#include <criterion/criterion.h>
#include <math.h>

static const double outputs[] = {.7, .2, .1, .4, .4, .2, .1, .3, .6, .4, .5, .1, .2, .2, .6};

/* A metric by name. A list of them ends in one without. */
typedef struct {
    const char *name;
    double value;
} figure;

#define FIGURES(...) ((const figure[]){__VA_ARGS__, {NULL, 0}})

static void expect_figures(const double *metrics, const figure *wanted) {
    for (; wanted->name; wanted++) {
        const lrnn_metric metric = lrnn_find_metric(wanted->name);
        cr_assert_neq(metric, LRNN_NONE, "%s", wanted->name);
        cr_expect(isnan(wanted->value) ? isnan(metrics[metric]) : fabs(metrics[metric] - wanted->value) < 1e-9,
                  "%s is %.12g", wanted->name, metrics[metric]);
    }
}

static void expect_metrics(lrnn_task_kind kind, const double *values, const double *targets, size_t rows,
                           uint32_t width, const figure *wanted) {
    const lrnn_task task = lrnn_task_of(targets, rows, width);
    cr_assert_eq(task.kind, kind);
    lrnn_heap heap = {0};
    double metrics[LRNN_MOST_METRICS];
    for (int i = 0; i < LRNN_MOST_METRICS; i++)
        metrics[i] = NAN;
    lrnn_meter meter;
    lrnn_curves curves = lrnn_no_curves(&heap, false);
    cr_assert(lrnn_meter_start(&meter, &curves, task));
    for (size_t at = 0; at < rows * width; at += width)
        lrnn_meter_preview(&meter, targets + at);
    for (size_t at = 0; at < rows * width; at += width)
        cr_assert(lrnn_meter_add(&meter, (lrnn_guess){.values = values + at}, targets + at));
    cr_assert(lrnn_finish_curves(&curves));
    lrnn_meter_read(metrics, &meter);
    lrnn_meter_free(&meter);
    lrnn_curves_free(&curves);
    expect_figures(metrics, wanted);
    for (; wanted->name; wanted++)
        cr_expect(lrnn_task_has(task, lrnn_find_metric(wanted->name)), "%s", wanted->name);
    for (lrnn_metric metric = 0; metric < lrnn_metric_count(); metric++)
        cr_expect(lrnn_task_has(task, metric) || isnan(metrics[metric]), "%s", lrnn_metric_name(metric));
    cr_expect_eq(heap.used, 0);
}

Test(metrics, two_classes_with_ties) {
    expect_metrics(LRNN_LABELS, (double[]){.3, .8, .8, .9, .5, .8, .3, .1}, (double[]){1, 1, 0, 1, 0, 1, 0, 0}, 8, 1,
                   FIGURES({"accuracy", 0.75}, {"f1", 0.75}, {"auc_roc", 0.78125}, {"auc_pr", 0.7678571428571428}));
}

Test(metrics, one_hot) {
    expect_metrics(
        LRNN_ONE_HOT, outputs, (double[]){1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 1, 0, 1, 0, 0}, 5, 3,
        FIGURES({"accuracy", 0.6}, {"f1", 0.611111111111111}, {"auc_roc", 0.8472222222222223}, {"auc_pr", 0.75}));
}

Test(metrics, several_labels) {
    expect_metrics(LRNN_LABELS, outputs, (double[]){1, 1, 0, 0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 1}, 5, 3,
                   FIGURES({"accuracy", 0.7333333333333334}, {"f1", 0.5555555555555556},
                           {"auc_roc", 0.8333333333333334}, {"auc_pr", 0.8629629629629628}));
}

Test(metrics, regression_with_a_constant_column) {
    expect_metrics(LRNN_REGRESSION, outputs, (double[]){.5, 0, 2, .25, 1, 2, 0, .5, 2, 1, .5, 2, 0, 0, 2}, 5, 3,
                   FIGURES({"rmse", 1.011022584647181}, {"mae", 0.7233333333333333}, {"r2", 0.21309523809523803}));
}

Test(metrics, minus_one_and_one_are_cut_at_zero) {
    expect_metrics(LRNN_LABELS, (double[]){.2, -.2}, (double[]){1, -1}, 2, 1,
                   FIGURES({"accuracy", 1}, {"f1", 1}, {"auc_roc", 1}, {"auc_pr", 1}));
    cr_expect_eq(lrnn_task_of((double[]){1, 0, -1}, 3, 1).kind, LRNN_REGRESSION);
}

Test(metrics, areas_need_both_classes) {
    expect_metrics(LRNN_LABELS, (double[]){.2, .9}, (double[]){0, 0}, 2, 1,
                   FIGURES({"accuracy", 0.5}, {"f1", 0}, {"auc_roc", NAN}, {"auc_pr", NAN}));
    expect_metrics(LRNN_LABELS, (double[]){.2, .9}, (double[]){1, 1}, 2, 1,
                   FIGURES({"accuracy", 0.5}, {"f1", 2.0 / 3}, {"auc_roc", NAN}, {"auc_pr", 1}));
}

Test(metrics, ranks) {
    double metrics[LRNN_MOST_METRICS];
    lrnn_measure_ranks(metrics, (double[]){1, 2.5, 10, 20}, 4);
    expect_figures(metrics, FIGURES({"mrr", 0.3875}, {"hits_at_1", 0.25}, {"hits_at_3", 0.5}, {"hits_at_10", 0.75}));
}
