#include "learn/metrics.h"

#include <math.h>
#include <string.h>

enum { TRUE_NO, FALSE_YES, FALSE_NO, TRUE_YES, OUTCOMES, MOST_CONFUSED_CLASSES = 1000 };

/* Equal values that have come one after another. */
typedef struct {
    double value;
    uint32_t count;
} streak;

typedef struct lrnn_meter_column {
    uint64_t outcomes[OUTCOMES]; /* as a yes against all else */
    streak streaks[2];           /* of its noes and its yeses */
    double origin;               /* its first target, so that equal targets have no variance at all */
    lrnn_mean centre;
    double residual, total;
} meter_column;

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

void lrnn_count_targets(lrnn_census *census, const double *row, uint32_t size) {
    for (const double *target = row; target < row + size; target++) {
        census->ones += *target == 1;
        census->zeros += *target == 0;
        census->minus_ones += *target == -1;
    }
    census->width = census->rows++ == 0 || census->width == size ? size : 1;
    census->elements += size;
    census->is_not_one_hot |= census->ones != census->rows || census->width == 1;
}

lrnn_task lrnn_task_of_census(const lrnn_census *census) {
    if (census->ones + (census->minus_ones ? census->minus_ones : census->zeros) < census->elements)
        return (lrnn_task){.kind = LRNN_REGRESSION, .width = census->width};
    return (lrnn_task){.kind = census->is_not_one_hot ? LRNN_LABELS : LRNN_ONE_HOT,
                       .width = census->width,
                       .cut = census->minus_ones ? 0 : 0.5};
}

lrnn_task lrnn_task_of(const double *targets, size_t rows, uint32_t width) {
    lrnn_census census = {0};
    for (size_t row = 0; row < rows; row++)
        lrnn_count_targets(&census, targets + row * width, width);
    return lrnn_task_of_census(&census);
}

/* ---- Classes ---- */

size_t lrnn_confusion_size(lrnn_task task) {
    if (task.kind == LRNN_ONE_HOT && task.width <= MOST_CONFUSED_CLASSES)
        return (size_t)task.width * task.width;
    return task.kind == LRNN_LABELS ? (size_t)OUTCOMES * task.width : 0;
}

/* The first of equals. */
static size_t largest_of(const double *row, size_t width) {
    size_t largest = 0;
    for (size_t i = 1; i < width; i++)
        largest = row[i] > row[largest] ? i : largest;
    return largest;
}

static void add_to_cell(const lrnn_meter *meter, size_t cell, uint64_t count) {
    if (meter->confusion && lrnn_confusion_size(meter->task))
        __atomic_fetch_add(&meter->confusion[cell], (uint32_t)count, __ATOMIC_RELAXED);
}

/* Larger values get smaller keys. */
static uint64_t descending_key(double value) {
    uint64_t bits;
    memcpy(&bits, &(double){value == 0 ? 0 : value}, sizeof bits);
    return bits >> 63 ? bits : ~bits ^ (uint64_t)1 << 63;
}

static bool end_streak(lrnn_meter *meter, uint32_t column, bool is_yes) {
    streak *last = &meter->columns[column].streaks[is_yes];
    const lrnn_sorted_item item = {descending_key(last->value), column, last->count << 1 | is_yes};
    const bool is_empty = last->count == 0;
    last->count = 0;
    return is_empty || lrnn_sorter_add(&meter->ranked, item);
}

static bool add_classes(lrnn_meter *meter, const double *values, const double *targets) {
    const lrnn_task task = meter->task;
    const size_t largest = largest_of(values, task.width);
    if (task.kind == LRNN_ONE_HOT)
        add_to_cell(meter, largest_of(targets, task.width) * task.width + largest, 1);
    for (uint32_t i = 0; i < task.width; i++) {
        const bool is_yes = targets[i] == 1, says_yes = task.kind == LRNN_ONE_HOT ? i == largest : values[i] > task.cut;
        meter->columns[i].outcomes[(is_yes ? FALSE_NO : TRUE_NO) + says_yes]++;
        streak *last = &meter->columns[i].streaks[is_yes];
        if ((last->value != values[i] || last->count == INT32_MAX) && !end_streak(meter, i, is_yes))
            return false;
        *last = (streak){values[i], last->count + 1};
    }
    return true;
}

static void read_outcomes(double *metrics, const lrnn_meter *meter) {
    const bool is_one_hot = meter->task.kind == LRNN_ONE_HOT;
    lrnn_mean f1 = {0};
    double right = 0;
    for (size_t i = 0; i < meter->task.width; i++) {
        const uint64_t *column = meter->columns[i].outcomes;
        const double hits = 2 * (double)column[TRUE_YES], all = hits + (double)(column[FALSE_YES] + column[FALSE_NO]);
        lrnn_mean_add(&f1, all > 0 ? hits / all : is_one_hot ? NAN : 0);
        right += (double)(column[TRUE_YES] + (is_one_hot ? 0 : column[TRUE_NO]));
        for (size_t outcome = 0; !is_one_hot && outcome < OUTCOMES; outcome++)
            add_to_cell(meter, OUTCOMES * i + outcome, column[outcome]);
    }
    metrics[LRNN_METRIC_ACCURACY] = right / (double)(meter->rows * (is_one_hot ? 1 : meter->task.width));
    metrics[LRNN_METRIC_F1] = lrnn_mean_of(f1);
}

/* Lowers a threshold through the values of a column, from `item` on. Equal values pass it together, so a tie counts as
 * half right under the ROC curve, and as one step of the precision-recall curve (average precision).
 * Returns whether `item` is now the first of another column. */
static bool add_areas(lrnn_mean *roc, lrnn_mean *pr, lrnn_meter *meter, lrnn_sorted_item *item) {
    const uint32_t column = item->group;
    const uint64_t *outcomes = meter->columns[column].outcomes;
    const double no_count = (double)(outcomes[TRUE_NO] + outcomes[FALSE_YES]);
    double pairs_in_order = 0, precisions = 0, yes = 0, no = 0;
    bool has_more = true;
    while (has_more && item->group == column) {
        double tied[2] = {0, 0};
        for (const uint64_t threshold = item->key; has_more && item->group == column && item->key == threshold;
             has_more = lrnn_sorter_take(item, &meter->ranked))
            tied[item->payload & 1] += item->payload >> 1;
        no += tied[false];
        yes += tied[true];
        pairs_in_order += tied[true] * (no_count - no + tied[false] / 2);
        precisions += tied[true] * yes / (yes + no);
    }
    if (yes > 0 && no > 0)
        lrnn_mean_add(roc, pairs_in_order / yes / no);
    if (yes > 0)
        lrnn_mean_add(pr, precisions / yes);
    return has_more;
}

static bool read_areas(double *metrics, lrnn_meter *meter) {
    for (uint32_t column = 0; column < meter->task.width; column++)
        if (!end_streak(meter, column, false) || !end_streak(meter, column, true))
            return false;
    lrnn_mean roc = {0}, pr = {0};
    lrnn_sorted_item item;
    for (bool has_more = lrnn_sorter_sort(&meter->ranked) && lrnn_sorter_take(&item, &meter->ranked); has_more;)
        has_more = add_areas(&roc, &pr, meter, &item);
    metrics[LRNN_METRIC_AUC_ROC] = lrnn_mean_of(roc);
    metrics[LRNN_METRIC_AUC_PR] = lrnn_mean_of(pr);
    return meter->heap->error.status == LRNN_OK;
}

/* ---- Regression ---- */

void lrnn_meter_preview(lrnn_meter *meter, const double *targets, size_t size) {
    for (size_t i = 0; meter->task.kind == LRNN_REGRESSION && i < size; i++) {
        meter_column *column = &meter->columns[meter->task.width == 1 ? 0 : i % meter->task.width];
        column->origin = column->centre.count > 0 ? column->origin : targets[i];
        lrnn_mean_add(&column->centre, targets[i] - column->origin);
    }
}

static void add_errors(lrnn_meter *meter, const double *values, const double *targets) {
    for (uint32_t i = 0; i < meter->task.width; i++) {
        meter_column *column = &meter->columns[i];
        const double error = values[i] - targets[i],
                     deviation = targets[i] - column->origin - lrnn_mean_of(column->centre);
        lrnn_mean_add(&meter->squared, error * error);
        lrnn_mean_add(&meter->absolute, fabs(error));
        column->residual += error * error;
        column->total += deviation * deviation;
    }
}

static void read_regression(double *metrics, const lrnn_meter *meter) {
    lrnn_mean r2 = {0};
    for (const meter_column *c = meter->columns; meter->rows > 1 && c < meter->columns + meter->task.width; c++)
        lrnn_mean_add(&r2, c->total > 0 ? 1 - c->residual / c->total : c->residual == 0);
    metrics[LRNN_METRIC_RMSE] = sqrt(lrnn_mean_of(meter->squared));
    metrics[LRNN_METRIC_MAE] = lrnn_mean_of(meter->absolute);
    metrics[LRNN_METRIC_R2] = lrnn_mean_of(r2);
}

/* ---- The whole ---- */

bool lrnn_meter_start(lrnn_meter *meter, lrnn_heap *heap, lrnn_task task, bool spills) {
    *meter = (lrnn_meter){.heap = heap, .task = task, .ranked = lrnn_empty_sorter(heap, spills)};
    return (meter->columns = lrnn_allocate(heap, task.width * sizeof *meter->columns)) != NULL;
}

void lrnn_meter_free(lrnn_meter *meter) {
    lrnn_release(meter->heap, meter->columns, meter->task.width * sizeof *meter->columns);
    lrnn_sorter_free(&meter->ranked);
}

bool lrnn_meter_add(lrnn_meter *meter, const double *values, const double *targets, size_t size) {
    for (size_t first = 0; first < size; first += meter->task.width, meter->rows++)
        if (meter->task.kind == LRNN_REGRESSION)
            add_errors(meter, values + first, targets + first);
        else if (!add_classes(meter, values + first, targets + first))
            return false;
    return true;
}

bool lrnn_meter_read(double metrics[LRNN_METRIC_COUNT], lrnn_meter *meter) {
    for (int metric = LRNN_METRIC_LOSS + 1; metric < LRNN_METRIC_COUNT; metric++)
        metrics[metric] = NAN;
    if (meter->task.kind == LRNN_REGRESSION) {
        read_regression(metrics, meter);
        return true;
    }
    read_outcomes(metrics, meter);
    return read_areas(metrics, meter);
}
