#include "train/train.h"

#include "score/objective.h"
#include "score/score.h"
#include "train/allreduce.h"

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

static bool mark_touches_of_communicator(uint16_t *touched, lrnn_heap *heap, lrnn_communicator *communicator,
                                         const lrnn_parameters *parameters) {
    const uint32_t count = parameters->count / LRNN_BLOCK;
    lrnn_allreduce *pool = lrnn_allreduce_new(heap, communicator, parameters);
    lrnn_touch *own = lrnn_allocate(heap, count * sizeof *own);
    for (uint32_t block = 0; own && block < count; block++)
        own[block] = (lrnn_touch){block, 1, touched[block]};
    lrnn_update all = {.touches = own, .touch_count = count};
    const bool is_done = pool && own && lrnn_allreduce_step(&all, NULL, pool);
    for (uint32_t i = 0; is_done && i < all.touch_count; i++)
        touched[all.touches[i].block] |= all.touches[i].lanes;
    lrnn_release(heap, own, count * sizeof *own);
    lrnn_allreduce_free(pool);
    return is_done;
}

static bool settle_embeddings(lrnn_parameters *parameters, lrnn_heap *heap, const lrnn_selection *training) {
    const size_t block_count = parameters->count / LRNN_BLOCK, query_count = training->queries.count;
    uint16_t *touched = lrnn_allocate(heap, block_count * sizeof *touched);
    uint64_t *keys = lrnn_allocate(heap, query_count * sizeof *keys);
    uint32_t *outputs = lrnn_allocate(heap, query_count * sizeof *outputs);
    lrnn_scheduler *scheduler = lrnn_scheduler_new(heap, parameters->model);
    bool is_done = touched && keys && outputs && scheduler;
    const uint32_t key_count = is_done ? sorted_outputs(keys, training) : 0;
    for (uint32_t at = 0; is_done && at < key_count;) {
        const uint32_t example = keys[at] >> 32;
        uint32_t count = 0;
        while (at < key_count && keys[at] >> 32 == example)
            outputs[count++] = (uint32_t)keys[at++];
        const lrnn_network *network = training->dataset->examples[example].network;
        is_done = mark_touches(touched, lrnn_cone(scheduler, network, outputs, count));
    }
    lrnn_communicator *communicator = training->dataset->communicator;
    is_done = is_done && (!communicator || mark_touches_of_communicator(touched, heap, communicator, parameters));
    if (is_done)
        lrnn_settle_embeddings(parameters, touched);
    lrnn_scheduler_free(scheduler);
    lrnn_release(heap, outputs, query_count * sizeof *outputs);
    lrnn_release(heap, keys, query_count * sizeof *keys);
    lrnn_release(heap, touched, block_count * sizeof *touched);
    return is_done;
}

/* ---- The training set ---- */

/* The training queries decide the losses and weights of the validation queries too. */
static bool follow_targets(lrnn_training_set *training_set, lrnn_targets *targets, const lrnn_selection *training) {
    const lrnn_settings *settings = &training_set->settings;
    lrnn_selected_outcomes selected = lrnn_outcomes_of(training_set->heap, training);
    const bool is_loss_named = settings->texts[LRNN_SETTING_LOSS] && settings->loss != LRNN_LOSS_MIXED;
    const bool checks =
        training == training_set->queries && settings->loss != LRNN_LOSS_CONTRAST && !settings->is_early;
    training_set->losses.common = (lrnn_loss)settings->loss;
    if (!lrnn_survey_targets(targets, &selected.outcomes, training_set->losses.common))
        return false;
    if (checks && !lrnn_check_reach(targets, &selected.outcomes, is_loss_named))
        return false;
    training_set->loss_scale = lrnn_choose_loss_scale(targets, settings);
    if (!lrnn_weigh_queries(&training_set->weights, targets, training_set->queries, training, settings))
        return false;
    return lrnn_assign_losses(&training_set->losses, targets, training_set->queries);
}

/* It would change nothing if all queries were on one example, or each on its own. */
static bool plan_shuffles(lrnn_training_set *training_set) {
    const lrnn_words *queries = &training_set->queries->queries;
    lrnn_batch *examples = &training_set->shuffler.examples;
    if (!training_set->settings.shuffles || training_set->settings.is_early)
        return true;
    if (!lrnn_gather_batch(examples, training_set->heap, training_set->queries->dataset, queries->items,
                           queries->count))
        return false;
    training_set->shuffles_by_example = examples->groups.count > 1 && examples->groups.count < queries->count;
    lrnn_release_shuffler(&training_set->shuffler, training_set->heap);
    return true;
}

bool lrnn_training_set_begin(lrnn_training_set *training_set, lrnn_heap *heap, lrnn_parameters *parameters,
                             const lrnn_selection *queries, const lrnn_selection *training,
                             const lrnn_settings *settings) {
    *training_set =
        (lrnn_training_set){.heap = heap, .parameters = parameters, .queries = queries, .settings = *settings};
    if (!training && !lrnn_any_derivable(queries))
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT,
                         "no training query can be derived, so there is nothing to learn from");
    if (!training && parameters->model->embedding_count && !settle_embeddings(parameters, heap, queries))
        return false;
    if (settings->epochs == 0)
        return true;
    lrnn_targets targets = lrnn_no_targets(heap, parameters->model);
    const bool is_weighed = follow_targets(training_set, &targets, training ? training : queries);
    lrnn_targets_free(&targets);
    if (!is_weighed)
        return false;
    if (!settings->negatives)
        return training || plan_shuffles(training_set);
    training_set->sampler = lrnn_sampler_new(heap, parameters, queries, &training_set->losses,
                                             training_set->weights.items, training, settings);
    return training_set->sampler != NULL;
}

void lrnn_training_set_end(lrnn_training_set *training_set) {
    if (!training_set->heap)
        return;
    lrnn_sampler_free(training_set->sampler);
    lrnn_training_free(training_set->training);
    LRNN_FREE(training_set->heap, training_set->losses.each);
    LRNN_FREE(training_set->heap, training_set->weights);
    lrnn_release_shuffler(&training_set->shuffler, training_set->heap);
    *training_set = (lrnn_training_set){0};
}

bool lrnn_training_set_shuffle(lrnn_training_set *training_set, lrnn_random *random, uint32_t *queries,
                               uint32_t count) {
    lrnn_shuffle(random, queries, count);
    return !training_set->shuffles_by_example ||
           lrnn_join_examples(queries, count, training_set->settings.batch, &training_set->shuffler, training_set->heap,
                              training_set->queries->dataset);
}

static bool take_steps(lrnn_training_set *training_set, lrnn_optimiser *optimiser, const uint32_t *queries,
                       uint32_t count, uint32_t batch, double *loss_sum) {
    if (training_set->sampler) {
        for (uint32_t done = 0, size; done < count; done += size) {
            size = count - done < batch ? count - done : batch;
            if (!lrnn_sampled_step(training_set->sampler, optimiser, queries + done, size, loss_sum))
                return false;
        }
        return true;
    }
    const lrnn_training_options options = {.losses = &training_set->losses,
                                           .weights = training_set->weights.items,
                                           .batch = batch,
                                           .threads = training_set->settings.threads};
    if (!training_set->training)
        training_set->training =
            lrnn_training_new(training_set->heap, optimiser, training_set->queries->dataset, &options);
    return training_set->training && lrnn_train(training_set->training, queries, count, batch, loss_sum);
}

bool lrnn_training_set_train(lrnn_training_set *training_set, lrnn_optimiser *optimiser, const uint32_t *queries,
                             uint32_t count, uint32_t batch, double *loss_sum) {
    if (optimiser->loss_scale == 0)
        optimiser->loss_scale = training_set->loss_scale;
    return take_steps(training_set, optimiser, queries, count, batch, loss_sum) && lrnn_check_moments(optimiser);
}

bool lrnn_training_set_loss(double *mean, lrnn_training_set *training_set) {
    if (training_set->sampler)
        return lrnn_sampled_loss(mean, training_set->sampler);
    const lrnn_words *queries = &training_set->queries->queries;
    const lrnn_prediction job = {.model = training_set->parameters->model,
                                 .weights = training_set->parameters->values,
                                 .dataset = training_set->queries->dataset,
                                 .threads = training_set->settings.threads,
                                 .losses = training_set->losses};
    double *losses = lrnn_allocate(training_set->heap, queries->count * sizeof *losses), sum = 0;
    const bool is_done = losses && lrnn_predict(NULL, losses, training_set->heap, &job, queries->items, queries->count);
    for (uint32_t i = 0; is_done && i < queries->count; i++)
        sum += losses[i] * (training_set->weights.items ? training_set->weights.items[queries->items[i]] : 1);
    *mean = sum / queries->count;
    lrnn_release(training_set->heap, losses, queries->count * sizeof *losses);
    return is_done;
}
