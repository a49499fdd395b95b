#include "learn/score.h"

#include "learn/predict.h"

#include <float.h>
#include <math.h>
#include <string.h>

static lrnn_link query_link(const lrnn_dataset *dataset, const lrnn_query *query) {
    if (!query->is_derivable || query->output == LRNN_NONE)
        return LRNN_LINK_NONE;
    return lrnn_outputs(lrnn_network_schedule(dataset->examples[query->example].network))[query->output].link;
}

/* The targets side by side: `size` elements. */
static double *gather_targets(lrnn_heap *heap, const lrnn_selection *queries, size_t size) {
    double *targets = lrnn_allocate(heap, size * sizeof *targets), *end = targets;
    for (uint32_t i = 0; targets && i < queries->queries.count; i++) {
        const lrnn_query *query = lrnn_selected(queries, i);
        memcpy(end, query->target, query->size * sizeof *end);
        end += query->size;
    }
    return targets;
}

/* ---- The objective ---- */

/* Queries of several sizes make no table, so their elements count as one column. */
static uint32_t table_width(const lrnn_selection *queries) {
    const uint32_t width = lrnn_selected(queries, 0)->size;
    for (uint32_t i = 1; i < queries->queries.count; i++)
        if (lrnn_selected(queries, i)->size != width)
            return 1;
    return width;
}

static bool suits_cross_entropy(const lrnn_selection *queries, lrnn_task task) {
    if (task.kind == LRNN_REGRESSION || task.cut == 0)
        return false;
    bool has_link = false;
    for (uint32_t i = 0; i < queries->queries.count; i++) {
        const lrnn_query *query = lrnn_selected(queries, i);
        const lrnn_link link = query_link(queries->dataset, query);
        if (query->is_derivable && link == LRNN_LINK_NONE)
            return false;
        has_link |= link != LRNN_LINK_NONE;
    }
    return has_link;
}

static bool check_probabilities(lrnn_heap *heap, const lrnn_selection *queries) {
    for (uint32_t i = 0; i < queries->queries.count; i++) {
        const lrnn_query *query = lrnn_selected(queries, i);
        for (const double *target = query->target; target < query->target + query->size; target++)
            if (*target < 0 || *target > 1)
                return lrnn_fail(&heap->error, LRNN_BAD_INPUT,
                                 "cross-entropy needs targets from 0 to 1, but the query %s on line %u has %g",
                                 query->text, query->line, *target);
    }
    return true;
}

bool lrnn_choose_objective(lrnn_objective *objective, lrnn_heap *heap, const lrnn_selection *queries,
                           const lrnn_loss *loss) {
    const size_t size = lrnn_selected_size(queries);
    double *targets = gather_targets(heap, queries, size);
    if (!targets)
        return false;
    const uint32_t width = table_width(queries);
    objective->task = lrnn_task_of(targets, size / width, width);
    lrnn_release(heap, targets, size * sizeof *targets);
    objective->loss = loss ? *loss : suits_cross_entropy(queries, objective->task) ? LRNN_LOSS_XENT : LRNN_LOSS_MSE;
    return objective->loss == LRNN_LOSS_MSE || check_probabilities(heap, queries);
}

/* ---- The baseline: under each loss, the best constant for queries of one size is their mean target ---- */

/* Returns whether cross-entropy takes these queries as a choice of one element. */
static bool mean_target(double *mean, const lrnn_selection *queries, uint32_t size, lrnn_loss loss) {
    bool is_categorical = loss == LRNN_LOSS_LOGITS && size > 1;
    uint32_t count = 0;
    for (uint32_t i = 0; i < queries->queries.count; i++) {
        const lrnn_query *query = lrnn_selected(queries, i);
        if (query->size != size)
            continue;
        is_categorical |= loss == LRNN_LOSS_XENT && query_link(queries->dataset, query) == LRNN_LINK_SOFTMAX;
        count++;
        for (uint32_t k = 0; k < size; k++)
            mean[k] += query->target[k];
    }
    for (uint32_t k = 0; k < size; k++)
        mean[k] /= count;
    return is_categorical;
}

static bool predict_constant(double *values, double *loss_sum, lrnn_heap *heap, const lrnn_selection *queries,
                             uint32_t size, lrnn_loss loss) {
    const size_t bytes = size * sizeof *values;
    double *mean = lrnn_allocate(heap, 4 * bytes);
    if (!mean)
        return false;
    double *logits = mean + size, *output = logits + size, *slope = output + size;
    const bool is_categorical = mean_target(mean, queries, size, loss);
    for (uint32_t k = 0; is_categorical && k < size; k++)
        logits[k] = log(fmax(mean[k], DBL_MIN));
    for (uint32_t i = 0; i < queries->queries.count; i++) {
        const lrnn_query *query = lrnn_selected(queries, i);
        if (query->size == size) {
            memcpy(values, mean, bytes);
            memcpy(output, is_categorical ? logits : mean, bytes);
            *loss_sum += lrnn_query_loss(slope, output, loss == LRNN_LOSS_MSE ? loss : LRNN_LOSS_XENT, query->target,
                                         size, is_categorical ? LRNN_LINK_SOFTMAX : LRNN_LINK_NONE);
        }
        values += query->size;
    }
    lrnn_release(heap, mean, 4 * bytes);
    return true;
}

/* LRNN_NONE if no query is larger. */
static uint32_t next_size(const lrnn_selection *queries, uint32_t size) {
    uint32_t next = LRNN_NONE;
    for (uint32_t i = 0; i < queries->queries.count; i++) {
        const uint32_t other = lrnn_selected(queries, i)->size;
        next = other > size && other < next ? other : next;
    }
    return next;
}

static bool baseline_loss(double *mean, double *values, lrnn_heap *heap, const lrnn_selection *queries,
                          lrnn_loss loss) {
    double sum = 0;
    for (uint32_t size = next_size(queries, 0); size != LRNN_NONE; size = next_size(queries, size))
        if (!predict_constant(values, &sum, heap, queries, size, loss))
            return false;
    *mean = sum / queries->queries.count;
    return true;
}

/* ---- Scores ---- */

bool lrnn_mean_loss(double *mean, double *values, lrnn_heap *heap, const lrnn_parameters *parameters,
                    const lrnn_selection *queries, const double *weights, lrnn_loss loss, uint32_t threads) {
    const lrnn_prediction job = {.model = parameters->model,
                                 .weights = parameters->values,
                                 .dataset = queries->dataset,
                                 .threads = threads,
                                 .loss = loss};
    const uint32_t count = queries->queries.count;
    double *losses = lrnn_allocate(heap, count * sizeof *losses), sum = 0;
    const bool is_done = losses && lrnn_predict(values, losses, heap, &job, queries->queries.items, count);
    for (uint32_t i = 0; is_done && i < count; i++)
        sum += losses[i] * (weights ? weights[queries->queries.items[i]] : 1);
    *mean = sum / count;
    lrnn_release(heap, losses, count * sizeof *losses);
    return is_done;
}

bool lrnn_score(lrnn_scores *scores, lrnn_heap *heap, const lrnn_parameters *parameters, const lrnn_selection *queries,
                lrnn_objective objective, uint32_t threads) {
    for (int metric = 0; metric < LRNN_METRIC_COUNT; metric++)
        scores->model[metric] = scores->baseline[metric] = NAN;
    if (objective.task.kind == LRNN_RANKS_ONLY)
        return true;
    const size_t size = lrnn_selected_size(queries), rows = size / objective.task.width;
    double *targets = gather_targets(heap, queries, size), *values = lrnn_allocate(heap, size * sizeof *values);
    lrnn_task on_outputs = objective.task;
    if (objective.loss == LRNN_LOSS_LOGITS)
        on_outputs.cut = 0;
    scores->query_count = queries->queries.count;
    bool is_done = targets && values &&
                   lrnn_mean_loss(&scores->model[LRNN_METRIC_LOSS], values, heap, parameters, queries, NULL,
                                  objective.loss, threads) &&
                   lrnn_measure(scores->model, heap, on_outputs, values, targets, rows);
    if (is_done && scores->confusion)
        lrnn_add_confusion(scores->confusion, on_outputs, values, targets, rows);
    is_done = is_done && baseline_loss(&scores->baseline[LRNN_METRIC_LOSS], values, heap, queries, objective.loss) &&
              lrnn_measure(scores->baseline, heap, objective.task, values, targets, rows);
    lrnn_release(heap, values, size * sizeof *values);
    lrnn_release(heap, targets, size * sizeof *targets);
    return is_done;
}
