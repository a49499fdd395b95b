#include "learn/course.h"

#include "learn/objective.h"
#include "learn/predict.h"
#include "team/pool.h"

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

static bool mark_touches_of_team(uint16_t *touched, lrnn_heap *heap, lrnn_team *team,
                                 const lrnn_parameters *parameters) {
    const uint32_t count = parameters->count / LRNN_BLOCK;
    lrnn_pool *pool = lrnn_pool_new(heap, team, parameters);
    lrnn_touch *own = lrnn_allocate(heap, count * sizeof *own);
    for (uint32_t block = 0; own && block < count; block++)
        own[block] = (lrnn_touch){block, 1, touched[block]};
    lrnn_update all = {.touches = own, .touch_count = count};
    const bool is_done = pool && own && lrnn_pool_step(&all, NULL, pool);
    for (uint32_t i = 0; is_done && i < all.touch_count; i++)
        touched[all.touches[i].block] |= all.touches[i].lanes;
    lrnn_release(heap, own, count * sizeof *own);
    lrnn_pool_free(pool);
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
    lrnn_team *team = training->dataset->team;
    is_done = is_done && (!team || mark_touches_of_team(touched, heap, team, parameters));
    if (is_done)
        lrnn_settle_embeddings(parameters, touched);
    lrnn_scheduler_free(scheduler);
    lrnn_release(heap, outputs, query_count * sizeof *outputs);
    lrnn_release(heap, keys, query_count * sizeof *keys);
    lrnn_release(heap, touched, block_count * sizeof *touched);
    return is_done;
}

/* ---- The course ---- */

/* The training queries decide the losses and weights of the validation queries too. */
static bool follow_targets(lrnn_course *course, lrnn_targets *targets, const lrnn_selection *training) {
    const lrnn_settings *settings = &course->settings;
    lrnn_selected_outcomes selected = lrnn_outcomes_of(course->heap, training);
    const bool is_loss_named = settings->texts[LRNN_SETTING_LOSS] && settings->loss != LRNN_LOSS_MIXED;
    const bool checks = training == course->queries && settings->loss != LRNN_LOSS_CONTRAST && !settings->is_early;
    course->losses.common = (lrnn_loss)settings->loss;
    if (!lrnn_survey_targets(targets, &selected.outcomes, course->losses.common))
        return false;
    if (checks && !lrnn_check_reach(targets, &selected.outcomes, is_loss_named))
        return false;
    course->loss_scale = lrnn_choose_loss_scale(targets, settings);
    if (!lrnn_weigh_queries(&course->weights, targets, course->queries, training, settings))
        return false;
    return lrnn_assign_losses(&course->losses, targets, course->queries);
}

/* It would change nothing if all queries were on one example, or each on its own. */
static bool plan_shuffles(lrnn_course *course) {
    const lrnn_words *queries = &course->queries->queries;
    lrnn_batch *examples = &course->shuffler.examples;
    if (!course->settings.shuffles || course->settings.is_early)
        return true;
    if (!lrnn_gather_batch(examples, course->heap, course->queries->dataset, queries->items, queries->count))
        return false;
    course->shuffles_by_example = examples->groups.count > 1 && examples->groups.count < queries->count;
    lrnn_release_shuffler(&course->shuffler, course->heap);
    return true;
}

bool lrnn_course_begin(lrnn_course *course, lrnn_heap *heap, lrnn_parameters *parameters, const lrnn_selection *queries,
                       const lrnn_selection *training, const lrnn_settings *settings) {
    *course = (lrnn_course){.heap = heap, .parameters = parameters, .queries = queries, .settings = *settings};
    if (!training && !lrnn_any_derivable(queries))
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT,
                         "no training query can be derived, so there is nothing to learn from");
    if (!training && parameters->model->embedding_count && !settle_embeddings(parameters, heap, queries))
        return false;
    if (settings->epochs == 0)
        return true;
    lrnn_targets targets = lrnn_no_targets(heap, parameters->model);
    const bool is_weighed = follow_targets(course, &targets, training ? training : queries);
    lrnn_targets_free(&targets);
    if (!is_weighed)
        return false;
    if (!settings->negatives)
        return training || plan_shuffles(course);
    course->sampler =
        lrnn_sampler_new(heap, parameters, queries, &course->losses, course->weights.items, training, settings);
    return course->sampler != NULL;
}

void lrnn_course_end(lrnn_course *course) {
    if (!course->heap)
        return;
    lrnn_sampler_free(course->sampler);
    lrnn_training_free(course->training);
    LRNN_FREE(course->heap, course->losses.each);
    LRNN_FREE(course->heap, course->weights);
    lrnn_release_shuffler(&course->shuffler, course->heap);
    *course = (lrnn_course){0};
}

bool lrnn_course_shuffle(lrnn_course *course, lrnn_random *random, uint32_t *queries, uint32_t count) {
    lrnn_shuffle(random, queries, count);
    return !course->shuffles_by_example || lrnn_join_examples(queries, count, course->settings.batch, &course->shuffler,
                                                              course->heap, course->queries->dataset);
}

static bool take_steps(lrnn_course *course, lrnn_descent *descent, const uint32_t *queries, uint32_t count,
                       uint32_t batch, double *loss_sum) {
    if (course->sampler) {
        for (uint32_t done = 0, size; done < count; done += size) {
            size = count - done < batch ? count - done : batch;
            if (!lrnn_sampled_step(course->sampler, descent, queries + done, size, loss_sum))
                return false;
        }
        return true;
    }
    const lrnn_training_options options = {.losses = &course->losses,
                                           .weights = course->weights.items,
                                           .batch = batch,
                                           .threads = course->settings.threads};
    if (!course->training)
        course->training = lrnn_training_new(course->heap, descent, course->queries->dataset, &options);
    return course->training && lrnn_train(course->training, queries, count, batch, loss_sum);
}

bool lrnn_course_train(lrnn_course *course, lrnn_descent *descent, const uint32_t *queries, uint32_t count,
                       uint32_t batch, double *loss_sum) {
    if (descent->loss_scale == 0)
        descent->loss_scale = course->loss_scale;
    return take_steps(course, descent, queries, count, batch, loss_sum) && lrnn_check_moments(descent);
}

bool lrnn_course_loss(double *mean, lrnn_course *course) {
    if (course->sampler)
        return lrnn_sampled_loss(mean, course->sampler);
    const lrnn_words *queries = &course->queries->queries;
    const lrnn_prediction job = {.model = course->parameters->model,
                                 .weights = course->parameters->values,
                                 .dataset = course->queries->dataset,
                                 .threads = course->settings.threads,
                                 .losses = course->losses};
    double *losses = lrnn_allocate(course->heap, queries->count * sizeof *losses), sum = 0;
    const bool is_done = losses && lrnn_predict(NULL, losses, course->heap, &job, queries->items, queries->count);
    for (uint32_t i = 0; is_done && i < queries->count; i++)
        sum += losses[i] * (course->weights.items ? course->weights.items[queries->items[i]] : 1);
    *mean = sum / queries->count;
    lrnn_release(course->heap, losses, queries->count * sizeof *losses);
    return is_done;
}
