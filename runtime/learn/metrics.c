#include "learn/metrics.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    const double *values, *targets;
    size_t rows, width;
} paired_table;

void lrnn_mean_add(lrnn_mean *mean, double value) {
    if (!isnan(value))
        *mean = (lrnn_mean){mean->sum + value, mean->count + 1};
}

double lrnn_mean_of(lrnn_mean mean) {
    return mean.count > 0 ? mean.sum / mean.count : NAN;
}

const char *lrnn_metric_name(lrnn_metric metric) {
    static const char *const names[LRNN_METRIC_COUNT] = {"loss",   "accuracy",  "f1",        "auc_roc",
                                                         "auc_pr", "rmse",      "mae",       "r2",
                                                         "mrr",    "hits_at_1", "hits_at_3", "hits_at_10"};
    return names[metric];
}

bool lrnn_task_has(lrnn_task task, lrnn_metric metric) {
    if (metric >= LRNN_METRIC_MRR || task.kind == LRNN_RANKS_ONLY)
        return metric >= LRNN_METRIC_MRR && task.is_ranked;
    return metric == LRNN_METRIC_LOSS || (metric >= LRNN_METRIC_RMSE) == (task.kind == LRNN_REGRESSION);
}

lrnn_task lrnn_task_of(const double *targets, size_t rows, uint32_t width) {
    size_t ones = 0, zeros = 0, minus_ones = 0;
    bool is_one_hot = width > 1;
    for (size_t row = 0; row < rows; row++) {
        for (const double *target = targets + row * width; target < targets + (row + 1) * width; target++) {
            ones += *target == 1;
            zeros += *target == 0;
            minus_ones += *target == -1;
        }
        is_one_hot &= ones == row + 1;
    }
    if (ones + (minus_ones ? minus_ones : zeros) < rows * width)
        return (lrnn_task){.kind = LRNN_REGRESSION, .width = width};
    return (lrnn_task){.kind = is_one_hot ? LRNN_ONE_HOT : LRNN_LABELS, .width = width, .cut = minus_ones ? 0 : 0.5};
}

/* ---- Classes ---- */

enum { TRUE_NO, FALSE_YES, FALSE_NO, TRUE_YES, OUTCOMES, MOST_CONFUSED_CLASSES = 1000 };

/* The first of equals. */
static size_t largest_of(const double *row, size_t width) {
    size_t largest = 0;
    for (size_t i = 1; i < width; i++)
        largest = row[i] > row[largest] ? i : largest;
    return largest;
}

/* Counts the outcomes of each column, as a yes against all else. */
static void add_outcomes(uint32_t *cells, const paired_table *table, lrnn_task task) {
    for (size_t first = 0; first < table->rows * table->width; first += table->width) {
        const size_t largest = largest_of(table->values + first, table->width);
        for (size_t i = 0; i < table->width; i++) {
            const bool says_yes = task.kind == LRNN_ONE_HOT ? i == largest : table->values[first + i] > task.cut;
            cells[OUTCOMES * i + (table->targets[first + i] == 1 ? FALSE_NO : TRUE_NO) + says_yes]++;
        }
    }
}

static bool measure_outcomes(double *metrics, lrnn_heap *heap, const paired_table *table, lrnn_task task) {
    const size_t bytes = OUTCOMES * table->width * sizeof(uint32_t);
    uint32_t *cells = lrnn_allocate(heap, bytes);
    if (!cells)
        return false;
    add_outcomes(cells, table, task);
    const bool is_one_hot = task.kind == LRNN_ONE_HOT;
    lrnn_mean f1 = {0};
    double right = 0;
    for (const uint32_t *column = cells; column < cells + OUTCOMES * table->width; column += OUTCOMES) {
        const double hits = 2.0 * column[TRUE_YES], all = hits + column[FALSE_YES] + column[FALSE_NO];
        lrnn_mean_add(&f1, all > 0 ? hits / all : is_one_hot ? NAN : 0);
        right += column[TRUE_YES] + (is_one_hot ? 0 : column[TRUE_NO]);
    }
    metrics[LRNN_METRIC_ACCURACY] = right / (double)(table->rows * (is_one_hot ? 1 : table->width));
    metrics[LRNN_METRIC_F1] = lrnn_mean_of(f1);
    lrnn_release(heap, cells, bytes);
    return true;
}

size_t lrnn_confusion_size(lrnn_task task) {
    if (task.kind == LRNN_ONE_HOT && task.width <= MOST_CONFUSED_CLASSES)
        return (size_t)task.width * task.width;
    return task.kind == LRNN_LABELS ? (size_t)OUTCOMES * task.width : 0;
}

void lrnn_add_confusion(uint32_t *cells, lrnn_task task, const double *values, const double *targets, size_t rows) {
#pragma omp critical(lrnn_confusion)
    if (task.kind == LRNN_LABELS)
        add_outcomes(cells, &(paired_table){values, targets, rows, task.width}, task);
    else if (lrnn_confusion_size(task))
        for (size_t first = 0; first < rows * task.width; first += task.width)
            cells[largest_of(targets + first, task.width) * task.width + largest_of(values + first, task.width)]++;
}

static int compare_descending(const void *a, const void *b) {
    const double first = *(const double *)a, second = *(const double *)b;
    return (first < second) - (first > second);
}

static void sort_descending(double *values, size_t count) {
    size_t sorted = 1;
    while (sorted < count && values[sorted - 1] >= values[sorted])
        sorted++;
    if (sorted < count)
        qsort(values, count, sizeof *values, compare_descending);
}

/* Lowers a threshold through the values of the yeses. Equal values pass it together, so a tie counts as half right
 * under the ROC curve, and as one step of the precision-recall curve (average precision). */
static void add_areas(lrnn_mean *roc, lrnn_mean *pr, const double *yeses, size_t yes_count, const double *noes,
                      size_t no_count) {
    double pairs_in_order = 0, precisions = 0;
    for (size_t yes = 0, no = 0; yes < yes_count;) {
        const double threshold = yeses[yes];
        const size_t yeses_above = yes++;
        while (yes < yes_count && yeses[yes] == threshold)
            yes++;
        while (no < no_count && noes[no] > threshold)
            no++;
        const size_t noes_above = no;
        while (no < no_count && noes[no] == threshold)
            no++;
        const double gained = (double)(yes - yeses_above);
        pairs_in_order += gained * ((double)(no_count - no) + (double)(no - noes_above) / 2);
        precisions += gained * (double)yes / (double)(yes + no);
    }
    if (yes_count && no_count)
        lrnn_mean_add(roc, pairs_in_order / (double)yes_count / (double)no_count);
    if (yes_count)
        lrnn_mean_add(pr, precisions / (double)yes_count);
}

static bool measure_areas(double *metrics, lrnn_heap *heap, const paired_table *table) {
    double *ranked = lrnn_allocate(heap, table->rows * sizeof *ranked); /* the yeses, then the noes */
    if (!ranked)
        return false;
    lrnn_mean roc = {0}, pr = {0};
    for (size_t column = 0; column < table->width; column++) {
        size_t yes_count = 0, no_count = 0;
        for (size_t i = column; i < table->rows * table->width; i += table->width)
            ranked[table->targets[i] == 1 ? yes_count++ : table->rows - ++no_count] = table->values[i];
        sort_descending(ranked, yes_count);
        sort_descending(ranked + yes_count, no_count);
        add_areas(&roc, &pr, ranked, yes_count, ranked + yes_count, no_count);
    }
    metrics[LRNN_METRIC_AUC_ROC] = lrnn_mean_of(roc);
    metrics[LRNN_METRIC_AUC_PR] = lrnn_mean_of(pr);
    lrnn_release(heap, ranked, table->rows * sizeof *ranked);
    return true;
}

/* ---- Regression ---- */

static double column_r2(const paired_table *table, size_t column) {
    if (table->rows < 2)
        return NAN;
    const size_t end = table->rows * table->width;
    const double origin = table->targets[column]; /* so that equal targets have no variance at all */
    lrnn_mean centre = {0};
    for (size_t i = column; i < end; i += table->width)
        lrnn_mean_add(&centre, table->targets[i] - origin);
    double residual = 0, total = 0;
    for (size_t i = column; i < end; i += table->width) {
        const double error = table->values[i] - table->targets[i];
        const double deviation = table->targets[i] - origin - lrnn_mean_of(centre);
        residual += error * error;
        total += deviation * deviation;
    }
    return total > 0 ? 1 - residual / total : residual == 0;
}

static void measure_regression(double *metrics, const paired_table *table) {
    lrnn_mean squared = {0}, absolute = {0}, r2 = {0};
    for (size_t i = 0; i < table->rows * table->width; i++) {
        const double error = table->values[i] - table->targets[i];
        lrnn_mean_add(&squared, error * error);
        lrnn_mean_add(&absolute, fabs(error));
    }
    for (size_t column = 0; column < table->width; column++)
        lrnn_mean_add(&r2, column_r2(table, column));
    metrics[LRNN_METRIC_RMSE] = sqrt(lrnn_mean_of(squared));
    metrics[LRNN_METRIC_MAE] = lrnn_mean_of(absolute);
    metrics[LRNN_METRIC_R2] = lrnn_mean_of(r2);
}

bool lrnn_measure(double metrics[LRNN_METRIC_COUNT], lrnn_heap *heap, lrnn_task task, const double *values,
                  const double *targets, size_t rows) {
    const paired_table table = {values, targets, rows, task.width};
    for (int metric = LRNN_METRIC_LOSS + 1; metric < LRNN_METRIC_COUNT; metric++)
        metrics[metric] = NAN;
    if (task.kind == LRNN_REGRESSION) {
        measure_regression(metrics, &table);
        return true;
    }
    return measure_outcomes(metrics, heap, &table, task) && measure_areas(metrics, heap, &table);
}
