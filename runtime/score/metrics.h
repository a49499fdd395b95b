/* Metrics: how well predictions fit their targets, with the definitions of scikit-learn.
 *
 * A meter takes the rows of one task and keeps a few sums, from which each metric is computed. The metrics are the rows
 * of one table in metrics.c, and all that prints scores goes through that table. */
#ifndef LRNN_METRICS_H
#define LRNN_METRICS_H

#include "base/spill.h"
#include "base/task.h"

/* A row of the table, below lrnn_metric_count. The first is the loss. */
typedef uint32_t lrnn_metric;

enum { LRNN_METRIC_LOSS, LRNN_MOST_METRICS = 16 };

uint32_t lrnn_metric_count(void);
const char *lrnn_metric_name(lrnn_metric metric);
lrnn_metric lrnn_find_metric(const char *name); /* LRNN_NONE if there is none */
bool lrnn_metric_has_unit(lrnn_metric metric);  /* it grows with the unit of the targets */
bool lrnn_is_rank_metric(lrnn_metric metric);
bool lrnn_task_has(lrnn_task task, lrnn_metric metric);

/* The cells of the confusion matrix, whose rows are the true classes; for labels, of a matrix of 2 by 2 for each.
 * It is 0 if there are no classes, or over a thousand. */
size_t lrnn_confusion_size(lrnn_task task);

/* The elements that have metrics of their own: all of a vector of labels or numbers, and else none. */
static inline uint32_t lrnn_scored_elements(lrnn_task task) {
    return task.width > 1 && task.kind != LRNN_ONE_HOT ? task.width : 0;
}

/* A running mean that passes over NaNs. Empty when zeroed, and its value is then NaN. */
typedef struct {
    double sum, count;
} lrnn_mean;

void lrnn_mean_add(lrnn_mean *mean, double value);
double lrnn_mean_of(lrnn_mean mean);

/* ---- Meters. A call that fails sets the heap's error ---- */

/* The ROC and precision-recall curves of any number of meters, which thus share one sorter. */
typedef struct {
    lrnn_sorter points;
    LRNN_ARRAY(struct lrnn_meter_column *) columns; /* one for each curve */
} lrnn_curves;

/* With `spills` they take constant memory, and temporary files. */
static inline lrnn_curves lrnn_no_curves(lrnn_heap *heap, bool spills) {
    return (lrnn_curves){.points = lrnn_empty_sorter(heap, spills)};
}

void lrnn_curves_free(lrnn_curves *curves);

/* Empty when zeroed. */
typedef struct {
    lrnn_task task;
    uint32_t *confusion; /* NULL, or the caller's cells, to which it adds; threads may share them */
    struct lrnn_meter_column *columns;
    lrnn_curves *curves;
    uint32_t first_curve;
} lrnn_meter;

/* A predicted row. Under a curve, equal values go by their margins, and what cannot be derived comes last. */
typedef struct {
    const double *values;
    const double *margins; /* see lrnn_find_margins; NULL for zeros */
    bool is_underivable;
} lrnn_guess;

/* It takes its memory from the heap of the curves. Free it even if this fails. */
bool lrnn_meter_start(lrnn_meter *meter, lrnn_curves *curves, lrnn_task task);
void lrnn_meter_free(lrnn_meter *meter);

/* Preview all rows, then add all rows, and then finish once for all the meters that share the curves. */
void lrnn_meter_preview(lrnn_meter *meter, const double *targets);
bool lrnn_meter_add(lrnn_meter *meter, lrnn_guess guess, const double *targets);
bool lrnn_finish_curves(lrnn_curves *curves);

/* Fills in the task's metrics but the loss and the ranks; one that is not defined, like an area without both classes,
 * is NaN. Call the first just once, as it also adds to the confusion. The second is for one of lrnn_scored_elements. */
void lrnn_meter_read(double values[LRNN_MOST_METRICS], const lrnn_meter *meter);
void lrnn_meter_read_column(double values[LRNN_MOST_METRICS], const lrnn_meter *meter, uint32_t column);

/* Fills in the metrics of ranks. */
void lrnn_measure_ranks(double values[LRNN_MOST_METRICS], const double *ranks, size_t count);

#endif
