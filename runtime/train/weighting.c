#include "train/train.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Gradients of squared error go with the square of the targets' spread. Adam in floats is at ease between these. */
#define LEAST_EASY_SPREAD 0x1p-6
#define MOST_EASY_SPREAD 0x1p20

/* ---- Weights of classes ---- */

/* A target's number of classes; 0 if its queries are not each of one class. */
static uint32_t class_count(const lrnn_target *target) {
    const lrnn_task task = target->task;
    return task.kind == LRNN_ONE_HOT ? task.width : task.kind == LRNN_LABELS && task.width == 1 ? 2 : 0;
}

/* LRNN_NONE unless the target is a scalar yes or no, or has one yes among its elements. */
static uint32_t class_of(const lrnn_query *query) {
    const lrnn_task task = lrnn_task_of(query->target, 1, query->size);
    if (query->size == 1)
        return task.kind == LRNN_LABELS ? query->target[0] == 1 : LRNN_NONE;
    uint32_t yes = 0;
    while (yes < query->size && query->target[yes] != 1)
        yes++;
    return task.kind == LRNN_ONE_HOT ? yes : LRNN_NONE;
}

/* The factors of all classes, one target's after another. */
typedef struct {
    lrnn_targets *targets;
    lrnn_words starts; /* for each target that training has, and one for the end */
    LRNN_ARRAY(double) factors;
} class_table;

static bool lay_out_classes(class_table *table) {
    lrnn_heap *heap = table->targets->heap;
    for (uint32_t t = 0; t < table->targets->list.count; t++) {
        const lrnn_target *target = &table->targets->list.items[t];
        if (target->task.kind == LRNN_LABELS && target->task.width > 1)
            return lrnn_fail(&heap->error, LRNN_BAD_INPUT,
                             "class-weights needs classes, but the targets of %.200s are vectors of labels; ask for "
                             "each label in a query of its own",
                             lrnn_target_name(table->targets, t));
        if (!LRNN_PUSH(heap, table->starts, table->factors.count))
            return false;
        for (uint32_t k = 0; k < class_count(target); k++)
            if (!LRNN_PUSH(heap, table->factors, 0))
                return false;
    }
    if (table->factors.count == 0)
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT,
                         "class-weights needs classes, but the targets of %.200s are numbers",
                         lrnn_target_name(table->targets, 0));
    return LRNN_PUSH(heap, table->starts, table->factors.count);
}

/* NULL if its target has no classes, or with the heap's error set. */
static double *factor_of(class_table *table, const lrnn_query *query) {
    const uint32_t target = lrnn_find_target(table->targets, query);
    if ((uint64_t)target + 1 >= table->starts.count || class_count(&table->targets->list.items[target]) == 0)
        return NULL;
    const uint32_t class = class_of(query);
    if (class != LRNN_NONE)
        return &table->factors.items[table->starts.items[target] + class];
    lrnn_fail(&table->targets->heap->error, LRNN_BAD_INPUT,
              "class-weights needs classes, but the target of %.200s is none of %u", query->text,
              class_count(&table->targets->list.items[target]));
    return NULL;
}

/* As in scikit-learn: every class that occurs in a target gets the same total, and the mean weight is 1. */
static void balance_classes(class_table *table, const lrnn_selection *training) {
    for (uint32_t i = 0; i < training->queries.count; i++) {
        double *factor = factor_of(table, lrnn_selected(training, i));
        if (factor)
            ++*factor;
    }
    for (uint32_t t = 0; t + 1 < table->starts.count; t++) {
        const lrnn_target *target = &table->targets->list.items[t];
        double *factors = table->factors.items + table->starts.items[t];
        uint32_t present = 0;
        for (uint32_t k = 0; k < class_count(target); k++)
            present += factors[k] > 0;
        for (uint32_t k = 0; k < class_count(target); k++)
            factors[k] = factors[k] > 0 ? (double)target->census.rows / (present * factors[k]) : 1;
    }
}

static void list_classes(class_table *table, const char *list) {
    for (uint32_t t = 0; t + 1 < table->starts.count; t++) {
        const uint32_t count = class_count(&table->targets->list.items[t]);
        const char *rest = list;
        uint32_t given = 0;
        for (double factor; lrnn_next_listed_number(&factor, &rest); given++)
            if (given < count)
                table->factors.items[table->starts.items[t] + given] = factor;
        if (count > 0 && given != count)
            lrnn_fail(&table->targets->heap->error, LRNN_BAD_INPUT,
                      "class-weights has %u numbers, but there are %u classes of %.200s", given, count,
                      lrnn_target_name(table->targets, t));
    }
}

static bool weigh_classes(double *weights, lrnn_targets *targets, const lrnn_selection *queries,
                          const lrnn_selection *training, const char *list) {
    class_table table = {.targets = targets};
    if (lay_out_classes(&table)) {
        if (strcmp(list, "balanced") == 0)
            balance_classes(&table, training);
        else
            list_classes(&table, list);
        for (uint32_t i = 0; i < queries->queries.count; i++) {
            const double *factor = factor_of(&table, lrnn_selected(queries, i));
            weights[queries->queries.items[i]] *= factor ? *factor : 1;
        }
    }
    LRNN_FREE(targets->heap, table.starts);
    LRNN_FREE(targets->heap, table.factors);
    return targets->heap->error.status == LRNN_OK;
}

/* ---- Units of numbers ---- */

/* 0 unless they are numbers under squared error that differ by more than a float's rounding. */
static double variance_of(const lrnn_target *target) {
    const lrnn_census *census = &target->census;
    if (target->task.kind != LRNN_REGRESSION || target->loss != LRNN_LOSS_MSE || census->elements == 0)
        return 0;
    const double shift = census->sum / (double)census->elements;
    const double variance = census->squares / (double)census->elements - shift * shift;
    const double rounding = FLT_EPSILON * census->first;
    return variance > rounding * rounding ? variance : 0;
}

static bool standardise(double *weights, lrnn_targets *targets, const lrnn_selection *queries) {
    for (uint32_t i = 0; i < queries->queries.count; i++) {
        const uint32_t target = lrnn_find_target(targets, lrnn_selected(queries, i));
        if (target == LRNN_NONE)
            return false;
        const double variance = variance_of(&targets->list.items[target]);
        weights[queries->queries.items[i]] /= variance > 0 ? variance : 1;
    }
    return true;
}

/* The size of the errors that training starts from. */
static double spread_of(const lrnn_target *target, bool is_standardised) {
    const double variance = variance_of(target);
    if (variance > 0)
        return is_standardised ? 1 : sqrt(variance);
    return target->task.kind == LRNN_REGRESSION && target->loss == LRNN_LOSS_MSE ? fabs(target->census.first) : 1;
}

double lrnn_choose_loss_scale(const lrnn_targets *targets, const lrnn_settings *settings) {
    if (!lrnn_uses_adam(settings) || settings->negatives || settings->is_early)
        return 1;
    double spread = 0;
    for (uint32_t t = 0; t < targets->list.count; t++)
        spread = fmax(spread, spread_of(&targets->list.items[t], settings->standardises));
    const double easy = fmin(fmax(spread, LEAST_EASY_SPREAD), MOST_EASY_SPREAD);
    return isnormal(spread * spread) ? ldexp(1, 2 * (ilogb(easy) - ilogb(spread))) : 1;
}

/* ---- All factors ---- */

bool lrnn_weigh_queries(lrnn_query_weights *weights, lrnn_targets *targets, const lrnn_selection *queries,
                        const lrnn_selection *training, const lrnn_settings *settings) {
    const double *given = queries->origin->weights;
    const char *classes = settings->texts[LRNN_SETTING_CLASS_WEIGHTS];
    const uint32_t count = queries->dataset->query_count;
    if (!given && !classes && !settings->standardises)
        return true;
    if (classes && settings->negatives)
        return lrnn_fail(&targets->heap->error, LRNN_BAD_INPUT,
                         "class-weights cannot weigh negatives, which count as their true query does; to shift the "
                         "balance, draw more or fewer of them");
    if (!LRNN_RESERVE(targets->heap, *weights, count))
        return false;
    for (uint32_t query = 0; query < count; query++)
        weights->items[query] = given ? given[query] : 1;
    if (classes && !weigh_classes(weights->items, targets, queries, training, classes))
        return false;
    return !settings->standardises || standardise(weights->items, targets, queries);
}
