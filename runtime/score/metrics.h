/* How well values fit their targets, with the definitions of scikit-learn. A target of NaN is a gap, and is left out.
 */
#ifndef LRNN_METRICS_H
#define LRNN_METRICS_H

#include "base/spill.h"

typedef enum {
    LRNN_REGRESSION,
    LRNN_LABELS,     /* each element is a yes or a no: two classes, or several labels */
    LRNN_ONE_HOT,    /* each row has one yes among several elements */
    LRNN_RANKS_ONLY, /* all are true, and count only against the atoms that are not */
    LRNN_MIXED,      /* several targets, of classes and of numbers */
} lrnn_task_kind;

/* A yes is the target 1, and a no is 0 or -1. Values and targets come in rows of `width` elements. */
typedef struct {
    lrnn_task_kind kind;
    uint32_t width;
    double cut;     /* a value above it means yes */
    bool is_ranked; /* see score/score.h */
} lrnn_task;

/* What the known elements of some rows of targets are like. Empty when zeroed. */
typedef struct {
    uint64_t rows, elements, ones, zeros, minus_ones;
    uint32_t width;
    bool has_gaps, has_fractions;
    bool has_labels; /* some row has several ones, or is whole and has none */
    double least, most;
    double first, sum, squares; /* the sums are of differences from the first, so that a large mean costs no digits */
} lrnn_census;

/* Rows are of one size, and not all gaps. */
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
    LRNN_METRIC_ACCURACY_OR_R2, /* whichever each target has; only to compare models, so no task reports it */
    LRNN_METRIC_COUNT
} lrnn_metric;

const char *lrnn_metric_name(lrnn_metric metric);
bool lrnn_task_has(lrnn_task task, lrnn_metric metric);

/* The cells of the confusion matrix, whose rows are the true classes; for labels, of a matrix of 2 by 2 for each.
 * It is 0 if there are no classes, or over a thousand. */
size_t lrnn_confusion_size(lrnn_task task);

/* The elements that have metrics of their own: all of a vector of labels or numbers, and else none. */
static inline uint32_t lrnn_scored_elements(lrnn_task task) {
    return task.width > 1 && task.kind != LRNN_ONE_HOT ? task.width : 0;
}

/* A running mean that passes over NaNs. Empty when zeroed. */
typedef struct {
    double sum, count;
} lrnn_mean;

void lrnn_mean_add(lrnn_mean *mean, double value);

/* NaN if it is empty. */
double lrnn_mean_of(lrnn_mean mean);

/* ---- Meters. A call that fails sets the heap's error ---- */

/* A predicted row. Under a curve, equal values go by their margins, and what cannot be derived comes last. */
typedef struct {
    const double *values;
    const double *margins; /* see lrnn_find_margins; NULL for zeros */
    bool is_underivable;
} lrnn_guess;

/* Measures the rows of one task, one at a time. Empty when zeroed. */
typedef struct {
    lrnn_heap *heap;
    lrnn_task task;
    uint32_t *confusion; /* NULL, or the caller's cells, to which it adds; threads may share them */
    struct lrnn_meter_column *columns;
    struct lrnn_curves *curves;
    uint32_t first_curve;
} lrnn_meter;

/* The ROC and precision-recall curves of any number of meters, which thus share one sorter. */
typedef struct lrnn_curves {
    lrnn_sorter points;
    LRNN_ARRAY(struct lrnn_meter_column *) columns; /* one for each curve */
} lrnn_curves;

/* With `spills` they take constant memory, and temporary files. */
static inline lrnn_curves lrnn_no_curves(lrnn_heap *heap, bool spills) {
    return (lrnn_curves){.points = lrnn_empty_sorter(heap, spills)};
}

void lrnn_curves_free(lrnn_curves *curves);

/* Free it even if this fails. */
bool lrnn_meter_start(lrnn_meter *meter, lrnn_heap *heap, lrnn_task task);
void lrnn_meter_free(lrnn_meter *meter);

/* These come in this order: once for each meter, twice through all rows, and once for all meters. */
bool lrnn_draw_curves(lrnn_curves *curves, lrnn_meter *meter);
void lrnn_meter_preview(lrnn_meter *meter, const double *targets);
bool lrnn_meter_add(lrnn_meter *meter, lrnn_guess guess, const double *targets);
bool lrnn_measure_curves(lrnn_curves *curves);

/* Fills in all but the loss and the ranks. F1 is the mean over labels, or over the classes that occur or are predicted.
 * The areas and r2 are means over the columns where they are defined. A metric is NaN if the task lacks it or it is
 * defined nowhere, like an area without both classes. Call it once, as it also adds to the confusion. */
void lrnn_meter_read(double metrics[LRNN_METRIC_COUNT], const lrnn_meter *meter);

/* The same for one of lrnn_scored_elements. */
void lrnn_meter_read_column(double metrics[LRNN_METRIC_COUNT], const lrnn_meter *meter, uint32_t column);

#endif
