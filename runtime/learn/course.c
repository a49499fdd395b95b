#include "learn/course.h"

#include "learn/batch.h"
#include "learn/score.h"
#include "team/pool.h"

#include <string.h>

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

/* ---- Weights of queries ---- */

/* LRNN_NONE unless the target is a scalar yes or no, or has one yes among `count` elements. */
static uint32_t class_of(const lrnn_query *query, uint32_t count) {
    const lrnn_task task = lrnn_task_of(query->target, 1, query->size);
    if (query->size == 1)
        return count == 2 && task.kind == LRNN_LABELS ? query->target[0] == 1 : LRNN_NONE;
    uint32_t yes = 0;
    while (yes < query->size && query->target[yes] != 1)
        yes++;
    return count == query->size && task.kind == LRNN_ONE_HOT ? yes : LRNN_NONE;
}

static bool check_classes(lrnn_error *error, const lrnn_selection *queries, uint32_t count) {
    for (uint32_t i = 0; i < queries->queries.count; i++)
        if (class_of(lrnn_selected(queries, i), count) == LRNN_NONE)
            return lrnn_fail(error, LRNN_BAD_INPUT,
                             "class-weights needs classes, but the target of %.200s is none of %u",
                             lrnn_selected(queries, i)->text, count);
    return true;
}

/* As in scikit-learn: every class that occurs gets the same total, and the mean weight is 1. */
static void balance_classes(double *factors, uint32_t count, const lrnn_selection *queries) {
    uint32_t present = 0;
    for (uint32_t i = 0; i < queries->queries.count; i++)
        present += factors[class_of(lrnn_selected(queries, i), count)]++ == 0;
    for (uint32_t k = 0; k < count; k++)
        factors[k] = factors[k] > 0 ? queries->queries.count / (present * factors[k]) : 1;
}

static bool list_classes(double *factors, lrnn_error *error, uint32_t count, const char *list) {
    uint32_t given = 0;
    for (double factor; lrnn_next_listed_number(&factor, &list); given++)
        if (given < count)
            factors[given] = factor;
    return given == count ||
           lrnn_fail(error, LRNN_BAD_INPUT, "class-weights has %u numbers, but there are %u classes", given, count);
}

static bool weigh_classes(lrnn_course *course, const lrnn_selection *training, const char *list) {
    lrnn_heap *heap = course->heap;
    const uint32_t size = lrnn_selected(training, 0)->size, count = size > 1 ? size : 2;
    const bool is_balanced = strcmp(list, "balanced") == 0;
    double *factors = lrnn_allocate(heap, count * sizeof *factors);
    const bool is_sound = factors && check_classes(&heap->error, training, count) &&
                          check_classes(&heap->error, course->queries, count) &&
                          (is_balanced || list_classes(factors, &heap->error, count, list));
    if (is_sound && is_balanced)
        balance_classes(factors, count, training);
    const double *given = course->queries->origin->weights;
    for (uint32_t i = 0; is_sound && i < course->queries->queries.count; i++) {
        const uint32_t query = course->queries->queries.items[i];
        course->weights.items[query] =
            (given ? given[query] : 1) * factors[class_of(lrnn_selected(course->queries, i), count)];
    }
    lrnn_release(heap, factors, count * sizeof *factors);
    return is_sound;
}

static bool weigh_queries(lrnn_course *course, const lrnn_selection *training) {
    const double *given = course->queries->origin->weights;
    const char *classes = course->settings.texts[LRNN_SETTING_CLASS_WEIGHTS];
    const uint32_t count = course->queries->dataset->query_count;
    if (!given && !classes)
        return true;
    if (!LRNN_RESERVE(course->heap, course->weights, count))
        return false;
    return classes ? weigh_classes(course, training, classes)
                   : memcpy(course->weights.items, given, count * sizeof *given) != NULL;
}

/* ---- The course ---- */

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
    return weigh_queries(course, training ? training : queries) &&
           (!settings->negatives ||
            (course->sampler = lrnn_sampler_new(heap, parameters, queries, course->weights.items, training, settings)));
}

void lrnn_course_end(lrnn_course *course) {
    if (!course->heap)
        return;
    lrnn_sampler_free(course->sampler);
    lrnn_training_free(course->training);
    LRNN_FREE(course->heap, course->weights);
    *course = (lrnn_course){0};
}

bool lrnn_course_train(lrnn_course *course, lrnn_descent *descent, const uint32_t *queries, uint32_t count,
                       uint32_t batch, double *loss_sum) {
    if (course->sampler) {
        for (uint32_t done = 0, size; done < count; done += size) {
            size = count - done < batch ? count - done : batch;
            if (!lrnn_sampled_step(course->sampler, descent, queries + done, size, loss_sum))
                return false;
        }
        return true;
    }
    const lrnn_training_options options = {.loss = (lrnn_loss)course->settings.loss,
                                           .weights = course->weights.items,
                                           .batch = batch,
                                           .threads = course->settings.threads};
    if (!course->training)
        course->training = lrnn_training_new(course->heap, descent, course->queries->dataset, &options);
    return course->training && lrnn_train(course->training, queries, count, batch, loss_sum);
}

bool lrnn_course_loss(double *mean, lrnn_course *course) {
    if (course->sampler)
        return lrnn_sampled_loss(mean, course->sampler);
    return lrnn_mean_loss(mean, NULL, course->heap, course->parameters, course->queries, course->weights.items,
                          (lrnn_loss)course->settings.loss, course->settings.threads);
}
