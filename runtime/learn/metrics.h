/* How well values fit their targets, with the definitions of scikit-learn. */
#ifndef LRNN_METRICS_H
#define LRNN_METRICS_H

#include "scale/sorter.h"

typedef enum {
    LRNN_REGRESSION,
    LRNN_LABELS,     /* each element is a yes or a no: two classes, or several labels */
    LRNN_ONE_HOT,    /* each row has one yes among several elements */
    LRNN_RANKS_ONLY, /* all are true, and count only against the atoms that are not */
} lrnn_task_kind;

/* A yes is the target 1, and a no is 0 or -1. Values and targets are tables of `width` columns, row-major. */
typedef struct {
    lrnn_task_kind kind;
    uint32_t width;
    double cut;     /* a value above it means yes */
    bool is_ranked; /* see learn/ranking.h */
} lrnn_task;

/* What decides the task. Empty when zeroed. */
typedef struct {
    uint64_t rows, elements, ones, zeros, minus_ones;
    uint32_t width; /* rows of several sizes make no table, so their elements count as one column */
    bool is_not_one_hot;
} lrnn_census;

void lrnn_count_targets(lrnn_census *census, const double *row, uint32_t size);
lrnn_task lrnn_task_of_census(const lrnn_census *census);

lrnn_task lrnn_task_of(const double *targets, size_t rows, uint32_t width);

typedef enum {
    LRNN_METRIC_LOSS,
    LRNN_METRIC_ACCURACY,
    LRNN_METRIC_F1,
    LRNN_METRIC_AUC_ROC,
    LRNN_METRIC_AUC_PR,
    LRNN_METRIC_RMSE,
    LRNN_METRIC_MAE,
    LRNN_METRIC_R2,
    LRNN_METRIC_MRR,
    LRNN_METRIC_HITS_AT_1,
    LRNN_METRIC_HITS_AT_3,
    LRNN_METRIC_HITS_AT_10,
    LRNN_METRIC_COUNT
} lrnn_metric;

const char *lrnn_metric_name(lrnn_metric metric);
bool lrnn_task_has(lrnn_task task, lrnn_metric metric);

/* The cells of the confusion matrix, whose rows are the true classes; for labels, of a matrix of 2 by 2 for each.
 * It is 0 if there are no classes, or over a thousand. */
size_t lrnn_confusion_size(lrnn_task task);

/* A running mean that passes over NaNs. Empty when zeroed. */
typedef struct {
    double sum, count;
} lrnn_mean;

void lrnn_mean_add(lrnn_mean *mean, double value);

/* NaN if it is empty. */
double lrnn_mean_of(lrnn_mean mean);

/* Measures rows one at a time. A call that fails sets the heap's error. */
typedef struct {
    lrnn_heap *heap;
    lrnn_task task;
    uint32_t *confusion; /* NULL, or the caller's cells, to which it adds; threads may share them */
    uint64_t rows;
    struct lrnn_meter_column *columns;
    lrnn_mean squared, absolute;
    lrnn_sorter ranked; /* the values of each column, for the areas */
} lrnn_meter;

/* Free it even if this fails. With `spills` it takes constant memory, and temporary files. */
bool lrnn_meter_start(lrnn_meter *meter, lrnn_heap *heap, lrnn_task task, bool spills);
void lrnn_meter_free(lrnn_meter *meter);

/* The targets of all rows go through the first, and then the rows through the second. `size` counts their elements. */
void lrnn_meter_preview(lrnn_meter *meter, const double *targets, size_t size);
bool lrnn_meter_add(lrnn_meter *meter, const double *values, const double *targets, size_t size);

/* Fills in all but the loss and the ranks. F1 is the mean over labels, or over the classes that occur or are predicted.
 * The areas and r2 are means over the columns where they are defined. A metric is NaN if the task lacks it or it is
 * defined nowhere, like an area without both classes. */
bool lrnn_meter_read(double metrics[LRNN_METRIC_COUNT], lrnn_meter *meter);

#endif
