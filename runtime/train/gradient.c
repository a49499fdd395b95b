#include "train/gradient.h"

#include <string.h>

/* The processor follows a longer schedule by itself. */
enum { MOST_BYTES_AHEAD = 4096 };

/* Stands for the schedule of queries that have no output. */
static const lrnn_schedule no_neurons = {0};

static void set_schedule(lrnn_query_plan *plan, const lrnn_schedule *schedule) {
    const size_t bytes = lrnn_schedule_size(schedule);
    plan->schedule = schedule;
    plan->bytes = bytes < MOST_BYTES_AHEAD ? (uint32_t)bytes : MOST_BYTES_AHEAD;
}

lrnn_query_plan lrnn_plan_query(const lrnn_dataset *dataset, const lrnn_query *query) {
    if (query->output == LRNN_NONE)
        return (lrnn_query_plan){.schedule = &no_neurons};
    const lrnn_schedule *whole = lrnn_network_schedule(dataset->examples[query->example].network);
    lrnn_query_plan plan = {.cost = (whole->value_count / 2 + whole->operand_count / 2) / whole->output_count};
    if (whole->output_count == 1)
        set_schedule(&plan, whole);
    return plan;
}

bool lrnn_learner_start(lrnn_learner *learner, const lrnn_heap *parent, const lrnn_model *model,
                        const lrnn_dataset *dataset) {
    *learner = (lrnn_learner){0};
    return lrnn_worker_start(&learner->worker, parent, model, dataset) &&
           (learner->scheduler = lrnn_scheduler_new(&learner->worker.heap, model));
}

void lrnn_learner_stop(lrnn_learner *learner) {
    lrnn_heap *heap = &learner->worker.heap;
    for (uint32_t i = 0; i < learner->kept.count; i++)
        lrnn_release(heap, learner->kept.items[i], lrnn_schedule_size(learner->kept.items[i]));
    LRNN_FREE(heap, learner->kept);
    LRNN_FREE(heap, learner->cone_outputs);
    LRNN_FREE(heap, learner->asked);
    if (learner->scheduler)
        lrnn_scheduler_free(learner->scheduler);
    lrnn_worker_stop(&learner->worker);
}

static uint64_t asked_key(const lrnn_dataset *dataset, uint32_t query) {
    return (uint64_t)dataset->queries[query].output << 32 | query;
}

static uint32_t asked_output(uint64_t key) {
    return (uint32_t)(key >> 32);
}

static const lrnn_schedule *cut_cone(lrnn_learner *learner, const lrnn_network *network, const uint64_t *asked,
                                     uint32_t count) {
    lrnn_words *outputs = &learner->cone_outputs;
    bool is_same = learner->cone && learner->cone_network == network && outputs->count == count;
    if (!LRNN_RESERVE(&learner->worker.heap, *outputs, count))
        return NULL;
    for (uint32_t i = 0; i < count; i++) {
        is_same = is_same && outputs->items[i] == asked_output(asked[i]);
        outputs->items[i] = asked_output(asked[i]);
    }
    outputs->count = count;
    learner->cone_network = network;
    if (!is_same)
        learner->cone = lrnn_cone(learner->scheduler, network, outputs->items, count);
    return learner->cone;
}

/* Cuts a query's own cone, and keeps it if it is small. */
static const lrnn_schedule *cut_own_cone(lrnn_learner *learner, uint32_t query) {
    const lrnn_dataset *dataset = learner->worker.dataset;
    lrnn_heap *heap = &learner->worker.heap;
    const uint64_t key = asked_key(dataset, query);
    const lrnn_schedule *cone = cut_cone(learner, dataset->examples[dataset->queries[query].example].network, &key, 1);
    if (!cone || lrnn_schedule_size(cone) > learner->largest_to_keep)
        return cone;
    const size_t bytes = lrnn_schedule_size(cone);
    lrnn_schedule *copy =
        LRNN_RESERVE(heap, learner->kept, learner->kept.count + 1) ? lrnn_allocate(heap, bytes) : NULL;
    if (!copy)
        return NULL;
    learner->kept.items[learner->kept.count++] = memcpy(copy, cone, bytes);
    set_schedule(&learner->plans[query], copy);
    return copy;
}

static bool seed_query(double *loss_sum, lrnn_learner *learner, const lrnn_query *query, const lrnn_output *output) {
    const size_t index = (size_t)(query - learner->worker.dataset->queries);
    double loss = 0,
           *slope = lrnn_worker_loss(&loss, &learner->worker, lrnn_loss_at(learner->losses, index), query, output);
    const double weight = learner->weights ? learner->weights[index] : 1,
                 scale = weight * learner->optimiser->loss_scale;
    for (uint32_t e = 0; slope && scale != 1 && e < query->size; e++)
        slope[e] *= scale;
    *loss_sum += weight * loss;
    if (slope && output)
        lrnn_seed(learner->worker.evaluator, output, slope);
    return slope != NULL;
}

static bool forward_with_dropout(lrnn_learner *learner, const lrnn_schedule *schedule, const lrnn_query *query) {
    lrnn_seed_dropout(learner->worker.evaluator, lrnn_dropout_seed(learner->optimiser, query->example));
    return lrnn_worker_forward(&learner->worker, schedule, query);
}

const lrnn_schedule *lrnn_learn_query(void *gradient, double *loss_sum, lrnn_learner *learner, uint32_t query) {
    const lrnn_query *asked = &learner->worker.dataset->queries[query];
    const lrnn_schedule *schedule = learner->plans[query].schedule;
    if (!schedule)
        schedule = cut_own_cone(learner, query);
    if (!schedule || !forward_with_dropout(learner, schedule, asked) ||
        !seed_query(loss_sum, learner, asked, schedule->output_count ? lrnn_outputs(schedule) : NULL))
        return NULL;
    lrnn_backward(learner->worker.evaluator, gradient);
    return schedule;
}

/* Sorts the group's queries by output, so that a set of them has one cone, however it was shuffled. */
static bool list_asked(lrnn_learner *learner, const lrnn_batch *batch, const lrnn_group *group,
                       const uint32_t *queries) {
    if (!LRNN_RESERVE(&learner->worker.heap, learner->asked, group->count))
        return false;
    uint64_t *asked = learner->asked.items;
    for (uint32_t position = group->first; position != LRNN_NONE; position = batch->next.items[position])
        *asked++ = asked_key(learner->worker.dataset, queries[position]);
    lrnn_sort_keys(learner->asked.items, group->count);
    return true;
}

const lrnn_schedule *lrnn_learn_group(void *gradient, double *loss_sum, lrnn_learner *learner, const lrnn_batch *batch,
                                      const lrnn_group *group, const uint32_t *queries) {
    if (group->count == 1)
        return lrnn_learn_query(gradient, loss_sum, learner, queries[group->first]);
    if (!list_asked(learner, batch, group, queries))
        return NULL;
    const lrnn_dataset *dataset = learner->worker.dataset;
    const uint64_t *asked = learner->asked.items;
    uint32_t answered = 0, distinct = 0; /* queries without an output sort last */
    for (; answered < group->count && asked_output(asked[answered]) != LRNN_NONE; answered++)
        distinct += answered == 0 || asked_output(asked[answered]) != asked_output(asked[answered - 1]);

    const lrnn_network *network = dataset->examples[group->example].network;
    const lrnn_schedule *schedule = answered ? lrnn_network_schedule(network) : &no_neurons;
    const bool is_whole = distinct == schedule->output_count;
    if (!is_whole)
        schedule = cut_cone(learner, network, asked, answered);
    if (!schedule || !forward_with_dropout(learner, schedule, &dataset->queries[(uint32_t)asked[0]]))
        return NULL;
    for (uint32_t i = 0; i < group->count; i++) {
        const lrnn_query *query = &dataset->queries[(uint32_t)asked[i]];
        const lrnn_output *output = i < answered ? &lrnn_outputs(schedule)[is_whole ? query->output : i] : NULL;
        if (!seed_query(loss_sum, learner, query, output))
            return NULL;
    }
    lrnn_backward(learner->worker.evaluator, gradient);
    return schedule;
}
