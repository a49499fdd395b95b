/* The table of metrics, and the meters that gather what they are computed from.
 *
 * To add a metric, write a function of `statistics` and give it a row in `metrics`. Reports, JSON, baselines and the
 * deviations of folds then have it. If it needs a sum that no column keeps, add that in add_classes or add_errors. */
#include "score/metrics.h"

#include <string.h>

enum { TRUE_NO, FALSE_YES, FALSE_NO, TRUE_YES, OUTCOMES, MOST_CONFUSED_CLASSES = 1000 };

/* Equal guesses that have come one after another, and so make one point of a curve. */
typedef struct {
    double value, margin;
    uint32_t count;
} streak;

/* What a meter keeps of one element of its rows. */
typedef struct lrnn_meter_column {
    /* Of classes. */
    uint64_t outcomes[OUTCOMES]; /* as a yes against all else */
    streak streaks[2];           /* of its noes and its yeses */
    double auc_roc, auc_pr;

    /* Of numbers. */
    double origin;    /* its first target, so that equal targets have no variance at all */
    lrnn_mean centre; /* of the targets, from the origin */
    double count, absolute_errors, squared_errors, squared_deviations;
} meter_column;

/* What a metric is computed from: the columns of a task or just one of them, or else ranks. */
typedef struct {
    const meter_column *columns, *end;
    bool is_one_hot;
    const double *ranks;
    size_t rank_count;
} statistics;

void lrnn_mean_add(lrnn_mean *mean, double value) {
    if (!isnan(value))
        *mean = (lrnn_mean){mean->sum + value, mean->count + 1};
}

double lrnn_mean_of(lrnn_mean mean) {
    return mean.count > 0 ? mean.sum / mean.count : NAN;
}

/* ---- The metrics. Each is NaN where it is not defined ---- */

/* A one-hot row is one guess, and otherwise each element is. */
static double accuracy(const statistics *s) {
    uint64_t right = 0, wrong = 0;
    for (const meter_column *c = s->columns; c < s->end; c++) {
        right += c->outcomes[TRUE_YES] + (s->is_one_hot ? 0 : c->outcomes[TRUE_NO]);
        wrong += c->outcomes[FALSE_YES] + (s->is_one_hot ? 0 : c->outcomes[FALSE_NO]);
    }
    return right + wrong > 0 ? (double)right / (double)(right + wrong) : NAN;
}

/* The mean over the labels that are known anywhere, or over the classes that occur or are predicted. */
static double f1(const statistics *s) {
    lrnn_mean mean = {0};
    for (const meter_column *c = s->columns; c < s->end; c++) {
        const double hits = 2 * (double)c->outcomes[TRUE_YES];
        const double misses = (double)(c->outcomes[FALSE_YES] + c->outcomes[FALSE_NO]);
        if (hits + misses > 0)
            lrnn_mean_add(&mean, hits / (hits + misses));
        else if (!s->is_one_hot && c->outcomes[TRUE_NO] > 0)
            lrnn_mean_add(&mean, 0);
    }
    return lrnn_mean_of(mean);
}

static double auc_roc(const statistics *s) {
    lrnn_mean mean = {0};
    for (const meter_column *c = s->columns; c < s->end; c++)
        lrnn_mean_add(&mean, c->auc_roc);
    return lrnn_mean_of(mean);
}

static double auc_pr(const statistics *s) {
    lrnn_mean mean = {0};
    for (const meter_column *c = s->columns; c < s->end; c++)
        lrnn_mean_add(&mean, c->auc_pr);
    return lrnn_mean_of(mean);
}

static double rmse(const statistics *s) {
    lrnn_mean mean = {0};
    for (const meter_column *c = s->columns; c < s->end; c++)
        mean = (lrnn_mean){mean.sum + c->squared_errors, mean.count + c->count};
    return sqrt(lrnn_mean_of(mean));
}

static double mae(const statistics *s) {
    lrnn_mean mean = {0};
    for (const meter_column *c = s->columns; c < s->end; c++)
        mean = (lrnn_mean){mean.sum + c->absolute_errors, mean.count + c->count};
    return lrnn_mean_of(mean);
}

/* A column of equal targets scores 1 if it is predicted exactly, and else 0. */
static double r2(const statistics *s) {
    lrnn_mean mean = {0};
    for (const meter_column *c = s->columns; c < s->end; c++)
        if (c->count > 1)
            lrnn_mean_add(&mean, c->squared_deviations > 0 ? 1 - c->squared_errors / c->squared_deviations
                                                           : c->squared_errors == 0);
    return lrnn_mean_of(mean);
}

static double mrr(const statistics *s) {
    lrnn_mean mean = {0};
    for (size_t i = 0; i < s->rank_count; i++)
        lrnn_mean_add(&mean, 1 / s->ranks[i]);
    return lrnn_mean_of(mean);
}

static double hits_at(const statistics *s, double worst_rank) {
    lrnn_mean mean = {0};
    for (size_t i = 0; i < s->rank_count; i++)
        lrnn_mean_add(&mean, s->ranks[i] <= worst_rank);
    return lrnn_mean_of(mean);
}

static double hits_at_1(const statistics *s) {
    return hits_at(s, 1);
}

static double hits_at_3(const statistics *s) {
    return hits_at(s, 3);
}

static double hits_at_10(const statistics *s) {
    return hits_at(s, 10);
}

enum { OF_CLASSES = 1, OF_NUMBERS = 2, OF_RANKS = 4 };

/* In the order in which they are printed. */
static const struct {
    const char *name;
    double (*measure)(const statistics *s);
    unsigned tasks;
    bool has_unit;
} metrics[] = {
    [LRNN_METRIC_LOSS] = {"loss", NULL, .tasks = OF_CLASSES | OF_NUMBERS, .has_unit = true}, /* score.c sums it */
    {"accuracy", accuracy, .tasks = OF_CLASSES},
    {"f1", f1, .tasks = OF_CLASSES},
    {"auc_roc", auc_roc, .tasks = OF_CLASSES},
    {"auc_pr", auc_pr, .tasks = OF_CLASSES},
    {"rmse", rmse, .tasks = OF_NUMBERS, .has_unit = true},
    {"mae", mae, .tasks = OF_NUMBERS, .has_unit = true},
    {"r2", r2, .tasks = OF_NUMBERS},
    {"mrr", mrr, .tasks = OF_RANKS},
    {"hits_at_1", hits_at_1, .tasks = OF_RANKS},
    {"hits_at_3", hits_at_3, .tasks = OF_RANKS},
    {"hits_at_10", hits_at_10, .tasks = OF_RANKS},
};

enum { METRIC_COUNT = sizeof metrics / sizeof *metrics };
_Static_assert(METRIC_COUNT <= (int)LRNN_MOST_METRICS, "raise LRNN_MOST_METRICS");

uint32_t lrnn_metric_count(void) {
    return METRIC_COUNT;
}

const char *lrnn_metric_name(lrnn_metric metric) {
    return metrics[metric].name;
}

lrnn_metric lrnn_find_metric(const char *name) {
    for (lrnn_metric metric = 0; metric < METRIC_COUNT; metric++)
        if (strcmp(metrics[metric].name, name) == 0)
            return metric;
    return LRNN_NONE;
}

bool lrnn_metric_has_unit(lrnn_metric metric) {
    return metrics[metric].has_unit;
}

bool lrnn_is_rank_metric(lrnn_metric metric) {
    return metrics[metric].tasks == OF_RANKS;
}

bool lrnn_task_has(lrnn_task task, lrnn_metric metric) {
    static const unsigned of_kind[] = {[LRNN_REGRESSION] = OF_NUMBERS,
                                       [LRNN_LABELS] = OF_CLASSES,
                                       [LRNN_ONE_HOT] = OF_CLASSES,
                                       [LRNN_MIXED] = OF_CLASSES | OF_NUMBERS};
    return metrics[metric].tasks & (of_kind[task.kind] | (task.is_ranked ? OF_RANKS : 0));
}

static void measure(double *values, unsigned tasks, const statistics *s) {
    for (lrnn_metric metric = LRNN_METRIC_LOSS + 1; metric < METRIC_COUNT; metric++)
        if (metrics[metric].tasks & tasks)
            values[metric] = metrics[metric].measure(s);
}

void lrnn_measure_ranks(double values[LRNN_MOST_METRICS], const double *ranks, size_t count) {
    measure(values, OF_RANKS, &(statistics){.ranks = ranks, .rank_count = count});
}

/* ---- Counting classes ---- */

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
        meter->columns[i].outcomes[says_yes ? (is_yes ? TRUE_YES : FALSE_YES) : (is_yes ? FALSE_NO : TRUE_NO)]++;
        if (!add_point(meter, i, is_yes, guess))
            return false;
    }
    return true;
}

/* ---- Curves ---- */

void lrnn_curves_free(lrnn_curves *curves) {
    LRNN_FREE(curves->points.runs.heap, curves->columns);
    lrnn_sorter_free(&curves->points);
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

bool lrnn_finish_curves(lrnn_curves *curves) {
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

/* ---- Summing errors ---- */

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
        const double error = values[i] - targets[i];
        const double deviation = targets[i] - column->origin - lrnn_mean_of(column->centre);
        column->count++;
        column->absolute_errors += fabs(error);
        column->squared_errors += error * error;
        column->squared_deviations += deviation * deviation;
    }
}

/* ---- Meters ---- */

bool lrnn_meter_start(lrnn_meter *meter, lrnn_curves *curves, lrnn_task task) {
    lrnn_heap *heap = curves->points.runs.heap;
    *meter = (lrnn_meter){.task = task, .curves = curves, .first_curve = curves->columns.count};
    meter->columns = lrnn_allocate(heap, task.width * sizeof *meter->columns);
    if (!meter->columns)
        return false;
    for (uint32_t i = 0; task.kind != LRNN_REGRESSION && i < task.width; i++) {
        meter->columns[i].auc_roc = meter->columns[i].auc_pr = NAN;
        if (!LRNN_PUSH(heap, curves->columns, &meter->columns[i]))
            return false;
    }
    return true;
}

void lrnn_meter_free(lrnn_meter *meter) {
    if (meter->columns)
        lrnn_release(meter->curves->points.runs.heap, meter->columns, meter->task.width * sizeof *meter->columns);
}

bool lrnn_meter_add(lrnn_meter *meter, lrnn_guess guess, const double *targets) {
    if (meter->task.kind != LRNN_REGRESSION)
        return add_classes(meter, guess, targets);
    add_errors(meter, guess.values, targets);
    return true;
}

static void read_columns(double *values, const lrnn_meter *meter, uint32_t first, uint32_t end) {
    const statistics s = {meter->columns + first, meter->columns + end, .is_one_hot = meter->task.kind == LRNN_ONE_HOT};
    measure(values, meter->task.kind == LRNN_REGRESSION ? OF_NUMBERS : OF_CLASSES, &s);
}

void lrnn_meter_read(double values[LRNN_MOST_METRICS], const lrnn_meter *meter) {
    read_columns(values, meter, 0, meter->task.width);
    for (size_t i = 0; meter->task.kind == LRNN_LABELS && i < meter->task.width; i++)
        for (size_t outcome = 0; outcome < OUTCOMES; outcome++)
            add_to_cell(meter, OUTCOMES * i + outcome, meter->columns[i].outcomes[outcome]);
}

void lrnn_meter_read_column(double values[LRNN_MOST_METRICS], const lrnn_meter *meter, uint32_t column) {
    read_columns(values, meter, column, column + 1);
}
