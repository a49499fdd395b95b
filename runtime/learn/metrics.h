/* How well values fit their targets, with the definitions of scikit-learn. */
#ifndef LRNN_METRICS_H
#define LRNN_METRICS_H

#include "engine/memory.h"

typedef enum {
    LRNN_REGRESSION,
    LRNN_LABELS,  /* each element is a yes or a no: two classes, or several labels */
    LRNN_ONE_HOT, /* each row has one yes among several elements */
} lrnn_task_kind;

/* A yes is the target 1, and a no is 0 or -1. Values and targets are tables of `width` columns, row-major. */
typedef struct {
    lrnn_task_kind kind;
    uint32_t width;
    double cut; /* a value above it means yes */
} lrnn_task;

lrnn_task lrnn_task_of(const double *targets, size_t rows, uint32_t width);

typedef enum {
    LRNN_METRIC_LOSS,
    LRNN_METRIC_ACCURACY,
    LRNN_METRIC_AUC_ROC,
    LRNN_METRIC_AUC_PR,
    LRNN_METRIC_RMSE,
    LRNN_METRIC_MAE,
    LRNN_METRIC_R2,
    LRNN_METRIC_COUNT
} lrnn_metric;

const char *lrnn_metric_name(lrnn_metric metric);
bool lrnn_task_has(lrnn_task task, lrnn_metric metric);

/* Fills in all but the loss. The areas and r2 are means over the columns where they are defined. A metric is NaN if the
 * task lacks it or it is defined nowhere, like an area without both classes. False if memory runs out. */
bool lrnn_measure(double metrics[LRNN_METRIC_COUNT], lrnn_heap *heap, lrnn_task task, const double *values,
                  const double *targets, size_t rows);

/* A running mean that passes over NaNs. Empty when zeroed. */
typedef struct {
    double sum, count;
} lrnn_mean;

void lrnn_mean_add(lrnn_mean *mean, double value);

/* NaN if it is empty. */
double lrnn_mean_of(lrnn_mean mean);

#endif
