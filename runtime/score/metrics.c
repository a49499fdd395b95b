#include "score/metrics.h"

#include <math.h>
#include <string.h>

enum { TRUE_NO, FALSE_YES, FALSE_NO, TRUE_YES, OUTCOMES, MOST_CONFUSED_CLASSES = 1000 };

/* Equal guesses that have come one after another. */
typedef struct {
    double value, margin;
    uint32_t count;
} streak;

typedef struct lrnn_meter_column {
    uint64_t outcomes[OUTCOMES]; /* as a yes against all else */
    streak streaks[2];           /* of its noes and its yeses */
    double auc_roc, auc_pr;
    double origin; /* its first target, so that equal targets have no variance at all */
    lrnn_mean centre, absolute;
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
    static const char *const names[LRNN_METRIC_COUNT] = {
        "loss", "accuracy", "f1",        "auc_roc",   "auc_pr",     "rmse",          "mae",
        "r2",   "mrr",      "hits_at_1", "hits_at_3", "hits_at_10", "accuracy_or_r2"};
    return names[metric];
}

bool lrnn_task_has(lrnn_task task, lrnn_metric metric) {
    if (metric >= LRNN_METRIC_MRR || task.kind == LRNN_RANKS_ONLY)
        return metric >= LRNN_METRIC_MRR && metric <= LRNN_METRIC_HITS_AT_10 && task.is_ranked;
    return metric == LRNN_METRIC_LOSS || task.kind == LRNN_MIXED ||
           (metric >= LRNN_METRIC_RMSE) == (task.kind == LRNN_REGRESSION);
}

static void count_element(lrnn_census *census, double target) {
    if (census->elements++ == 0)
        census->first = census->least = census->most = target;
    if (target == 0)
        census->zeros++;
    else if (target == 1)
        census->ones++;
    else if (target == -1)
        census->minus_ones++;
    else if (!census->has_fractions)
        census->has_fractions = target != trunc(target);
    census->least = target < census->least ? target : census->least;
    census->most = target > census->most ? target : census->most;
    census->sum += target - census->first;
    census->squares += (target - census->first) * (target - census->first);
}

void lrnn_count_targets(lrnn_census *census, const double *row, uint32_t size) {
    const uint64_t ones_before = census->ones, elements_before = census->elements;
    for (uint32_t i = 0; i < size; i++) {
        const double target = row[i];
        if (!isnan(target))
            count_element(census, target);
    }
    const uint64_t ones = census->ones - ones_before;
    const bool has_gaps = census->elements - elements_before < size;
    census->rows++;
    census->width = size;
    census->has_gaps |= has_gaps;
    census->has_labels |= ones > 1 || (ones == 0 && !has_gaps);
}

lrnn_task lrnn_task_of_census(const lrnn_census *census) {
    if (census->ones + (census->minus_ones ? census->minus_ones : census->zeros) < census->elements)
        return (lrnn_task){.kind = LRNN_REGRESSION, .width = census->width};
    const bool is_one_hot = census->width > 1 && !census->has_labels && !census->has_gaps;
    return (lrnn_task){
        .kind = is_one_hot ? LRNN_ONE_HOT : LRNN_LABELS, .width = census->width, .cut = census->minus_ones ? 0 : 0.5};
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

static double margin_at(lrnn_guess guess, size_t i) {
    return guess.margins ? guess.margins[i] : 0;
}

/* The first of equals. */
static size_t largest_of(lrnn_guess row, size_t width) {
    size_t largest = 0;
    for (size_t i = 1; i < width; i++)
        if (row.values[i] > row.values[largest] ||
            (row.values[i] == row.values[largest] && margin_at(row, i) > margin_at(row, largest)))
            largest = i;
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

static bool end_streak(lrnn_curves *curves, uint32_t curve, bool is_yes) {
    streak *last = &curves->columns.items[curve]->streaks[is_yes];
    const lrnn_sorted_item point = {.group = curve,
                                    .key = descending_key(last->value),
                                    .second_key = descending_key(last->margin),
                                    .payload = last->count << 1 | is_yes};
    const bool is_empty = last->count == 0;
    last->count = 0;
    return is_empty || lrnn_sorter_add(&curves->points, point);
}

static bool add_point(lrnn_meter *meter, uint32_t column, bool is_yes, lrnn_guess guess) {
    const double value = guess.is_underivable ? -INFINITY : guess.values[column], margin = margin_at(guess, column);
    streak *last = &meter->columns[column].streaks[is_yes];
    const bool goes_on = last->value == value && last->margin == margin && last->count < INT32_MAX;
    if (!goes_on && !end_streak(meter->curves, meter->first_curve + column, is_yes))
        return false;
    *last = (streak){value, margin, last->count + 1};
    return true;
}

static bool add_classes(lrnn_meter *meter, lrnn_guess guess, const double *targets) {
    const lrnn_task task = meter->task;
    const bool is_one_hot = task.kind == LRNN_ONE_HOT;
    const size_t largest = is_one_hot ? largest_of(guess, task.width) : 0;
    if (is_one_hot)
        add_to_cell(meter, largest_of((lrnn_guess){.values = targets}, task.width) * task.width + largest, 1);
    for (uint32_t i = 0; i < task.width; i++) {
        if (isnan(targets[i]))
            continue;
        const bool is_yes = targets[i] == 1, says_yes = is_one_hot ? i == largest : guess.values[i] > task.cut;
        meter->columns[i].outcomes[(is_yes ? FALSE_NO : TRUE_NO) + says_yes]++;
        if (!add_point(meter, i, is_yes, guess))
            return false;
    }
    return true;
}

/* Of the columns from `first` to `end`. */
static void read_classes(double *metrics, const lrnn_meter *meter, uint32_t first, uint32_t end) {
    const bool is_one_hot = meter->task.kind == LRNN_ONE_HOT;
    lrnn_mean f1 = {0}, roc = {0}, pr = {0};
    double right = 0, guesses = 0;
    for (const meter_column *column = meter->columns + first; column < meter->columns + end; column++) {
        const uint64_t *counts = column->outcomes;
        const double hits = 2 * (double)counts[TRUE_YES], misses = (double)(counts[FALSE_YES] + counts[FALSE_NO]);
        const bool is_empty = is_one_hot || counts[TRUE_NO] == 0;
        lrnn_mean_add(&f1, hits + misses > 0 ? hits / (hits + misses) : is_empty ? NAN : 0);
        lrnn_mean_add(&roc, column->auc_roc);
        lrnn_mean_add(&pr, column->auc_pr);
        right += (double)(counts[TRUE_YES] + (is_one_hot ? 0 : counts[TRUE_NO]));
        guesses +=
            (double)(counts[TRUE_YES] + counts[FALSE_YES] + (is_one_hot ? 0 : counts[TRUE_NO] + counts[FALSE_NO]));
    }
    metrics[LRNN_METRIC_ACCURACY] = guesses > 0 ? right / guesses : NAN;
    metrics[LRNN_METRIC_F1] = lrnn_mean_of(f1);
    metrics[LRNN_METRIC_AUC_ROC] = lrnn_mean_of(roc);
    metrics[LRNN_METRIC_AUC_PR] = lrnn_mean_of(pr);
}

/* ---- Curves ---- */

void lrnn_curves_free(lrnn_curves *curves) {
    LRNN_FREE(curves->points.runs.heap, curves->columns);
    lrnn_sorter_free(&curves->points);
}

bool lrnn_draw_curves(lrnn_curves *curves, lrnn_meter *meter) {
    meter->curves = curves;
    meter->first_curve = curves->columns.count;
    for (uint32_t i = 0; meter->task.kind != LRNN_REGRESSION && i < meter->task.width; i++) {
        meter->columns[i].auc_roc = meter->columns[i].auc_pr = NAN;
        if (!LRNN_PUSH(meter->heap, curves->columns, &meter->columns[i]))
            return false;
    }
    return true;
}

/* Lowers a threshold through the points of a curve, from `point` on. Equal ones pass it together, so a tie counts as
 * half right under the ROC curve, and as one step of the precision-recall curve (average precision).
 * Returns whether `point` is now the first of another curve. */
static bool measure_curve(lrnn_curves *curves, lrnn_sorted_item *point) {
    const uint32_t curve = point->group;
    meter_column *column = curves->columns.items[curve];
    const double no_count = (double)(column->outcomes[TRUE_NO] + column->outcomes[FALSE_YES]);
    double pairs_in_order = 0, precisions = 0, yes = 0, no = 0;
    bool has_more = true;
    while (has_more && point->group == curve) {
        double tied[2] = {0, 0};
        for (const lrnn_sorted_item threshold = *point; has_more && lrnn_compare_items(point, &threshold) == 0;
             has_more = lrnn_sorter_take(point, &curves->points))
            tied[point->payload & 1] += point->payload >> 1;
        no += tied[false];
        yes += tied[true];
        pairs_in_order += tied[true] * (no_count - no + tied[false] / 2);
        precisions += tied[true] * yes / (yes + no);
    }
    if (yes > 0 && no > 0)
        column->auc_roc = pairs_in_order / yes / no;
    if (yes > 0)
        column->auc_pr = precisions / yes;
    return has_more;
}

bool lrnn_measure_curves(lrnn_curves *curves) {
    for (uint32_t curve = 0; curve < curves->columns.count; curve++)
        if (!end_streak(curves, curve, false) || !end_streak(curves, curve, true))
            return false;
    if (!lrnn_sorter_sort(&curves->points))
        return false;
    lrnn_sorted_item point;
    for (bool has_more = lrnn_sorter_take(&point, &curves->points); has_more;)
        has_more = measure_curve(curves, &point);
    return curves->points.runs.heap->error.status == LRNN_OK;
}

/* ---- Regression ---- */

void lrnn_meter_preview(lrnn_meter *meter, const double *targets) {
    for (uint32_t i = 0; meter->task.kind == LRNN_REGRESSION && i < meter->task.width; i++) {
        meter_column *column = &meter->columns[i];
        column->origin = column->centre.count > 0 ? column->origin : targets[i];
        lrnn_mean_add(&column->centre, targets[i] - column->origin);
    }
}

static void add_errors(lrnn_meter *meter, const double *values, const double *targets) {
    for (uint32_t i = 0; i < meter->task.width; i++) {
        if (isnan(targets[i]))
            continue;
        meter_column *column = &meter->columns[i];
        const double error = values[i] - targets[i],
                     deviation = targets[i] - column->origin - lrnn_mean_of(column->centre);
        lrnn_mean_add(&column->absolute, fabs(error));
        column->residual += error * error;
        column->total += deviation * deviation;
    }
}

static void read_regression(double *metrics, const lrnn_meter *meter, uint32_t first, uint32_t end) {
    lrnn_mean r2 = {0}, squared = {0}, absolute = {0};
    for (const meter_column *c = meter->columns + first; c < meter->columns + end; c++) {
        squared = (lrnn_mean){squared.sum + c->residual, squared.count + c->absolute.count};
        absolute = (lrnn_mean){absolute.sum + c->absolute.sum, squared.count};
        if (c->absolute.count > 1)
            lrnn_mean_add(&r2, c->total > 0 ? 1 - c->residual / c->total : c->residual == 0);
    }
    metrics[LRNN_METRIC_RMSE] = sqrt(lrnn_mean_of(squared));
    metrics[LRNN_METRIC_MAE] = lrnn_mean_of(absolute);
    metrics[LRNN_METRIC_R2] = lrnn_mean_of(r2);
}

/* ---- The whole ---- */

bool lrnn_meter_start(lrnn_meter *meter, lrnn_heap *heap, lrnn_task task) {
    *meter = (lrnn_meter){.heap = heap, .task = task};
    meter->columns = lrnn_allocate(heap, task.width * sizeof *meter->columns);
    return meter->columns != NULL;
}

void lrnn_meter_free(lrnn_meter *meter) {
    if (meter->heap)
        lrnn_release(meter->heap, meter->columns, meter->task.width * sizeof *meter->columns);
}

bool lrnn_meter_add(lrnn_meter *meter, lrnn_guess guess, const double *targets) {
    if (meter->task.kind != LRNN_REGRESSION)
        return add_classes(meter, guess, targets);
    add_errors(meter, guess.values, targets);
    return true;
}

static void read_columns(double *metrics, const lrnn_meter *meter, uint32_t first, uint32_t end) {
    for (int metric = LRNN_METRIC_LOSS + 1; metric < LRNN_METRIC_COUNT; metric++)
        metrics[metric] = NAN;
    (meter->task.kind == LRNN_REGRESSION ? read_regression : read_classes)(metrics, meter, first, end);
}

void lrnn_meter_read(double metrics[LRNN_METRIC_COUNT], const lrnn_meter *meter) {
    read_columns(metrics, meter, 0, meter->task.width);
    for (size_t i = 0; meter->task.kind == LRNN_LABELS && i < meter->task.width; i++)
        for (size_t outcome = 0; outcome < OUTCOMES; outcome++)
            add_to_cell(meter, OUTCOMES * i + outcome, meter->columns[i].outcomes[outcome]);
}

void lrnn_meter_read_column(double metrics[LRNN_METRIC_COUNT], const lrnn_meter *meter, uint32_t column) {
    read_columns(metrics, meter, column, column + 1);
}
