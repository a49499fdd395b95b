/* The numbers expected of the first four tests are those of scikit-learn. */
#include "score/metrics.h"

#include <criterion/criterion.h>
#include <math.h>

static const double outputs[] = {.7, .2, .1, .4, .4, .2, .1, .3, .6, .4, .5, .1, .2, .2, .6};

/* `wanted` holds the task's metrics but the loss. */
static void expect_metrics(lrnn_task_kind kind, const double *values, const double *targets, size_t rows,
                           uint32_t width, const double *wanted) {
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
    for (lrnn_metric metric = LRNN_METRIC_LOSS + 1; metric < lrnn_metric_count(); metric++) {
        const double expected = lrnn_task_has(task, metric) ? *wanted++ : NAN;
        cr_expect(isnan(expected) ? isnan(metrics[metric]) : fabs(metrics[metric] - expected) < 1e-9, "%s is %.12g",
                  lrnn_metric_name(metric), metrics[metric]);
    }
    cr_expect_eq(heap.used, 0);
}

Test(metrics, two_classes_with_ties) {
    expect_metrics(LRNN_LABELS, (double[]){.3, .8, .8, .9, .5, .8, .3, .1}, (double[]){1, 1, 0, 1, 0, 1, 0, 0}, 8, 1,
                   (double[]){0.75, 0.75, 0.78125, 0.7678571428571428});
}

Test(metrics, one_hot) {
    expect_metrics(LRNN_ONE_HOT, outputs, (double[]){1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 1, 0, 1, 0, 0}, 5, 3,
                   (double[]){0.6, 0.611111111111111, 0.8472222222222223, 0.75});
}

Test(metrics, several_labels) {
    expect_metrics(LRNN_LABELS, outputs, (double[]){1, 1, 0, 0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 1}, 5, 3,
                   (double[]){0.7333333333333334, 0.5555555555555556, 0.8333333333333334, 0.8629629629629628});
}

Test(metrics, regression_with_a_constant_column) {
    expect_metrics(LRNN_REGRESSION, outputs, (double[]){.5, 0, 2, .25, 1, 2, 0, .5, 2, 1, .5, 2, 0, 0, 2}, 5, 3,
                   (double[]){1.011022584647181, 0.7233333333333333, 0.21309523809523803});
}

Test(metrics, minus_one_and_one_are_cut_at_zero) {
    expect_metrics(LRNN_LABELS, (double[]){.2, -.2}, (double[]){1, -1}, 2, 1, (double[]){1, 1, 1, 1});
    cr_expect_eq(lrnn_task_of((double[]){1, 0, -1}, 3, 1).kind, LRNN_REGRESSION);
}

Test(metrics, areas_need_both_classes) {
    expect_metrics(LRNN_LABELS, (double[]){.2, .9}, (double[]){0, 0}, 2, 1, (double[]){0.5, 0, NAN, NAN});
    expect_metrics(LRNN_LABELS, (double[]){.2, .9}, (double[]){1, 1}, 2, 1, (double[]){0.5, 2.0 / 3, NAN, 1});
}
