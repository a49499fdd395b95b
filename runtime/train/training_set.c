/* Makes queries ready for training: decides how much the loss of each one counts, which embedded atoms they reach, and
 * how they are shuffled. */
#include "train/train.h"

#include "device/device.h"

#include <float.h>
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

/* As in scikit-learn: every class that occurs in a target gets the same total, and the sum of all weights stays. */
static void balance_classes(class_table *table, const lrnn_selection *training, bool is_early) {
    for (uint32_t i = 0; i < training->queries.count; i++) {
        double *factor = factor_of(table, lrnn_selected(training, i));
        if (factor)
            *factor += is_early ? 1 : lrnn_selected_weight(training, i);
    }
    for (uint32_t t = 0; t + 1 < table->starts.count; t++) {
        const lrnn_target *target = &table->targets->list.items[t];
        double *factors = table->factors.items + table->starts.items[t];
        uint32_t present = 0;
        double total = 0;
        for (uint32_t k = 0; k < class_count(target); k++) {
            present += factors[k] > 0;
            total += factors[k];
        }
        for (uint32_t k = 0; k < class_count(target); k++)
            factors[k] = factors[k] > 0 ? total / (present * factors[k]) : 1;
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
                          const lrnn_selection *training, const char *list, bool is_early) {
    class_table table = {.targets = targets};
    if (lay_out_classes(&table)) {
        if (strcmp(list, "balanced") == 0)
            balance_classes(&table, training, is_early);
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

/* 0 unless they are numbers, under a loss of errors, that differ by more than a float's rounding. */
static double variance_of(const lrnn_target *target) {
    const lrnn_target_summary *summary = &target->summary;
    if (target->task.kind != LRNN_REGRESSION || !lrnn_takes_any_target(target->loss) || summary->elements == 0)
        return 0;
    const double shift = summary->sum / summary->weight;
    const double variance = summary->squares / summary->weight - shift * shift;
    const double rounding = FLT_EPSILON * summary->first;
    return variance > rounding * rounding ? variance : 0;
}

/* About the loss of an error that has this square. The loss `gaussian` has no unit. */
static double unit_of_loss(lrnn_loss loss, double square, double huber_delta) {
    const double error = sqrt(square);
    return loss == LRNN_LOSS_MSE     ? square
           : loss == LRNN_LOSS_HUBER ? error * fmin(error, huber_delta)
           : loss == LRNN_LOSS_MAE   ? error
                                     : 1;
}

static bool standardise(double *weights, lrnn_targets *targets, const lrnn_selection *queries) {
    for (uint32_t i = 0; i < queries->queries.count; i++) {
        const uint32_t target = lrnn_find_target(targets, lrnn_selected(queries, i));
        if (target == LRNN_NONE)
            return false;
        const double variance = variance_of(&targets->list.items[target]);
        const lrnn_loss loss = targets->list.items[target].loss;
        if (variance > 0)
            weights[queries->queries.items[i]] /= unit_of_loss(loss, variance, queries->origin->scoring.huber_delta);
    }
    return true;
}

/* The size of the errors that training starts from; under another loss, of those whose squares are as large. */
static double spread_of(const lrnn_target *target, bool is_standardised, double huber_delta) {
    const double variance = variance_of(target), first = target->summary.first;
    if (target->task.kind != LRNN_REGRESSION || (variance > 0 && is_standardised))
        return 1;
    return sqrt(unit_of_loss(target->loss, variance > 0 ? variance : first * first, huber_delta));
}

/* The optimiser's `loss_scale`. It is 1 unless the unit of the targets is extreme. */
static double choose_loss_scale(const lrnn_targets *targets, const lrnn_settings *settings, double huber_delta) {
    if (!lrnn_uses_adam(settings) || settings->negatives || settings->is_early)
        return 1;
    double spread = 0;
    for (uint32_t t = 0; t < targets->list.count; t++)
        spread = fmax(spread, spread_of(&targets->list.items[t], settings->standardises, huber_delta));
    const double easy = fmin(fmax(spread, LEAST_EASY_SPREAD), MOST_EASY_SPREAD);
    return isnormal(spread * spread) ? ldexp(1, 2 * (ilogb(easy) - ilogb(spread))) : 1;
}

/* ---- The embedded atoms that training reaches ---- */

/* Writes a key for each query that has a network here beneath it: its example, then its output. Returns their number.
 */
static uint32_t sorted_outputs(uint64_t *keys, const lrnn_selection *queries) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < queries->queries.count; i++) {
        const lrnn_query *query = lrnn_selected(queries, i);
        if (query->is_derivable && query->output != LRNN_NONE && lrnn_is_here(queries->dataset, query))
            keys[count++] = (uint64_t)query->example << 32 | query->output;
    }
    lrnn_sort_keys(keys, count);
    return count;
}

static bool mark_touches(uint16_t *touched, const lrnn_schedule *cone) {
    for (uint32_t i = 0; cone && i < cone->touch_count; i++)
        touched[lrnn_touches(cone)[i].block] |= lrnn_touches(cone)[i].lanes;
    return cone;
}

static bool mark_touches_of_ranks(uint16_t *touched, lrnn_heap *heap, lrnn_communicator *communicator,
                                  const lrnn_parameters *parameters) {
    const uint32_t count = parameters->count / LRNN_BLOCK;
    lrnn_allreduce *reducer = lrnn_allreduce_new(heap, communicator, parameters);
    lrnn_touch *own = lrnn_allocate(heap, count * sizeof *own);
    for (uint32_t block = 0; own && block < count; block++)
        own[block] = (lrnn_touch){block, 1, touched[block]};
    lrnn_update all = {.touches = own, .touch_count = count};
    const bool ok = reducer && own && lrnn_allreduce_step(&all, NULL, reducer);
    for (uint32_t i = 0; ok && i < all.touch_count; i++)
        touched[all.touches[i].block] |= all.touches[i].lanes;
    lrnn_release(heap, own, count * sizeof *own);
    lrnn_allreduce_free(reducer);
    return ok;
}

/* Makes known the embedded atoms beneath these queries, on any rank. */
static bool settle_embeddings(lrnn_parameters *parameters, lrnn_heap *heap, const lrnn_selection *training) {
    const size_t block_count = parameters->count / LRNN_BLOCK, query_count = training->queries.count;
    uint16_t *touched = lrnn_allocate(heap, block_count * sizeof *touched);
    uint64_t *keys = lrnn_allocate(heap, query_count * sizeof *keys);
    uint32_t *outputs = lrnn_allocate(heap, query_count * sizeof *outputs);
    lrnn_scheduler *scheduler = lrnn_scheduler_new(heap, parameters->model);
    bool ok = touched && keys && outputs && scheduler;
    const uint32_t key_count = ok ? sorted_outputs(keys, training) : 0;
    for (uint32_t at = 0; ok && at < key_count;) {
        const uint32_t example = keys[at] >> 32;
        uint32_t count = 0;
        while (at < key_count && keys[at] >> 32 == example)
            outputs[count++] = (uint32_t)keys[at++];
        const lrnn_network *network = training->dataset->examples[example].network;
        ok = mark_touches(touched, lrnn_cone(scheduler, network, outputs, count));
    }
    lrnn_communicator *communicator = training->dataset->communicator;
    ok = ok && (!communicator || mark_touches_of_ranks(touched, heap, communicator, parameters));
    if (ok)
        lrnn_settle_embeddings(parameters, touched);
    lrnn_scheduler_free(scheduler);
    lrnn_release(heap, outputs, query_count * sizeof *outputs);
    lrnn_release(heap, keys, query_count * sizeof *keys);
    lrnn_release(heap, touched, block_count * sizeof *touched);
    return ok;
}

/* ---- The training set ---- */

/* Gives each query the product of its own weight, that of its class, and, if the settings standardise, one over the
 * variance of its target. */
static bool weigh_queries(lrnn_training_set *set, lrnn_targets *targets, const lrnn_selection *training) {
    const lrnn_settings *settings = &set->settings;
    const double *given = set->queries->origin->weights;
    const char *classes = settings->texts[LRNN_SETTING_CLASS_WEIGHTS];
    const uint32_t count = set->queries->dataset->query_count;
    if (!given && !classes && !settings->standardises)
        return true;
    if (classes && settings->negatives)
        return lrnn_fail(&set->heap->error, LRNN_BAD_INPUT,
                         "class-weights cannot weigh negatives, which count as their true query does; to shift the "
                         "balance, draw more or fewer of them");
    if (!LRNN_RESERVE(set->heap, set->weights, count))
        return false;
    for (uint32_t query = 0; query < count; query++)
        set->weights.items[query] = given ? given[query] : 1;
    if (classes && !weigh_classes(set->weights.items, targets, set->queries, training, classes, settings->is_early))
        return false;
    return !settings->standardises || standardise(set->weights.items, targets, set->queries);
}

/* The training queries decide the losses and weights of the validation queries too. */
static bool choose_losses(lrnn_training_set *set, const lrnn_selection *training) {
    const lrnn_settings *settings = &set->settings;
    lrnn_selected_outcomes selected = lrnn_outcomes_of(set->heap, training);
    lrnn_targets targets = {.heap = set->heap, .model = set->parameters->model};
    const bool is_loss_named = settings->texts[LRNN_SETTING_LOSS] && settings->loss != LRNN_LOSS_MIXED;
    set->losses.common = (lrnn_loss)settings->loss;
    bool ok = lrnn_survey_targets(&targets, &selected.outcomes, set->losses.common);
    if (training == set->queries && settings->loss != LRNN_LOSS_CONTRAST && !settings->is_early)
        ok = ok && lrnn_check_reach(&targets, &selected.outcomes, is_loss_named);
    set->loss_scale = choose_loss_scale(&targets, settings, training->origin->scoring.huber_delta);
    ok = ok && weigh_queries(set, &targets, training);
    ok = ok && lrnn_assign_losses(&set->losses, &targets, set->queries);
    lrnn_targets_free(&targets);
    return ok;
}

/* Shuffling by example would change nothing if all queries were on one example, or each on its own. */
static bool plan_shuffles(lrnn_training_set *set) {
    const lrnn_words *queries = &set->queries->queries;
    lrnn_batch *examples = &set->shuffler.examples;
    if (!set->settings.shuffles || set->settings.is_early)
        return true;
    if (!lrnn_gather_batch(examples, set->heap, set->queries->dataset, queries->items, queries->count))
        return false;
    set->shuffles_by_example = examples->groups.count > 1 && examples->groups.count < queries->count;
    lrnn_release_shuffler(&set->shuffler, set->heap);
    return true;
}

bool lrnn_training_set_begin(lrnn_training_set *set, lrnn_heap *heap, lrnn_parameters *parameters,
                             const lrnn_selection *queries, const lrnn_selection *training,
                             const lrnn_settings *settings) {
    *set = (lrnn_training_set){.heap = heap, .parameters = parameters, .queries = queries, .settings = *settings};
    if (!training && !lrnn_any_derivable(queries))
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT,
                         "no training query can be derived, so there is nothing to learn from");
    if (!training && parameters->model->embedding_count && !settle_embeddings(parameters, heap, queries))
        return false;
    if (settings->epochs == 0)
        return true;
    if (!choose_losses(set, training ? training : queries))
        return false;
    if (training && !settings->negatives)
        set->settings.neighbours = 0;
    /* Networks for sampling and for a device are made now, as that is no part of an epoch. */
    if (!settings->negatives && (set->settings.neighbours || lrnn_device_of(settings)) &&
        !lrnn_start_steps(set, training, settings->batch))
        return false;
    if (!settings->negatives)
        return training || plan_shuffles(set);
    set->negatives = lrnn_random_stream(settings->seed, "the negatives");
    return lrnn_start_steps(set, training, settings->batch); /* now, as finding the candidates may move the weights */
}

void lrnn_training_set_end(lrnn_training_set *set) {
    if (!set->heap)
        return;
    lrnn_stop_steps(set);
    LRNN_FREE(set->heap, set->losses.each);
    LRNN_FREE(set->heap, set->weights);
    lrnn_release_shuffler(&set->shuffler, set->heap);
    *set = (lrnn_training_set){0};
}

bool lrnn_training_set_shuffle(lrnn_training_set *set, lrnn_random *random, uint32_t *queries, uint32_t count) {
    lrnn_shuffle(random, queries, count);
    return !set->shuffles_by_example ||
           lrnn_join_examples(queries, count, set->settings.batch, &set->shuffler, set->heap, set->queries->dataset);
}

bool lrnn_training_set_loss(double *mean, lrnn_training_set *set) {
    bool is_done = false;
    if (!lrnn_loss_on_device(mean, &is_done, set) || is_done)
        return is_done;
    if (set->settings.negatives)
        return lrnn_sampled_loss(mean, set);
    lrnn_rest_steps(set);
    const lrnn_words *queries = &set->queries->queries;
    lrnn_prediction job = lrnn_prediction_of(set->parameters, set->queries, set->settings.threads);
    job.losses = set->losses;
    double *losses = lrnn_allocate(set->heap, queries->count * sizeof *losses), sum = 0;
    const bool ok = losses && lrnn_predict(NULL, losses, set->heap, &job, queries->items, queries->count);
    for (uint32_t i = 0; ok && i < queries->count; i++)
        sum += losses[i] * lrnn_loss_weight(set, queries->items[i]);
    *mean = sum / queries->count;
    lrnn_release(set->heap, losses, queries->count * sizeof *losses);
    return ok;
}
