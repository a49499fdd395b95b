/* A large batch is cut into shards of about equal work, by a rule that looks only at the data. Each shard sums its own
 * gradient, and the update adds these in order. Threads only decide who computes a shard, so they change no byte.
 * In a communicator, each rank does that for the queries of the batch whose networks it has, and all make the same
 * update. */
#include "train/train.h"

#include "base/threads.h"
#include "train/allreduce.h"
#include "train/gradient.h"

#include <math.h>

enum {
    MOST_SHARDS = 16,
    LEAST_SHARD_EXAMPLES = 8,
    LEAST_SHARD_COST = 4096,    /* some microseconds: less would not pay for waking a thread */
    LEAST_SHARED_BLOCKS = 2048, /* likewise, of an update */
    PENALTY = 16,               /* times what threads have lost is spent without them */
    CACHE_LINE = 64,
};

/* The memory for cones that are kept from epoch to epoch. Each query has an even share: filling it with a few
 * large cones would save little time. */
#define ROOM_FOR_CONES ((size_t)64 << 20)

typedef struct {
    lrnn_reals gradient;
    LRNN_ARRAY(lrnn_touch) touches; /* of its schedules, merged */
    uint32_t *touch_of_block;       /* its number plus 1, or 0 */
    uint32_t first_group, end_group;
    double loss_sum;
    const lrnn_error *error; /* NULL unless it failed */
    char apart[CACHE_LINE];  /* from the next, which another thread writes */
} shard;

struct lrnn_training {
    lrnn_heap *heap;
    const lrnn_model *model;
    const lrnn_dataset *dataset;
    lrnn_training_options options;
    lrnn_optimiser *optimiser;
    size_t weight_count; /* at the start, which covers all that the dataset touches */

    lrnn_query_plan *plans;
    lrnn_learner *learners; /* one for each thread */
    uint32_t learner_count;
    double alone_until; /* a time before which one thread does all the work */
    lrnn_batch batch;
    shard shards[MOST_SHARDS]; /* the first also takes the sum of them all */
    void *gradients[MOST_SHARDS];

    /* Only in a communicator. */
    lrnn_allreduce *pool;
    bool *is_here;          /* for each query */
    lrnn_words own_queries; /* of this batch */
};

static uint32_t smaller(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

static bool pass_on_error(lrnn_training *training, const lrnn_error *error) {
    return lrnn_fail(&training->heap->error, error->status, "%s", error->message);
}

/* ---- Setting up ---- */

static bool reserve_like_weights(lrnn_training *training, lrnn_reals *reals) {
    return lrnn_reserve_reals(training->heap, reals, training->weight_count, training->model->real_size);
}

static size_t block_count(const lrnn_training *training) {
    return training->weight_count / LRNN_BLOCK;
}

/* No shard allocates while threads run. */
static bool reserve_shard(lrnn_training *training, shard *part) {
    if (!part->touch_of_block)
        part->touch_of_block = lrnn_allocate(training->heap, block_count(training) * sizeof(uint32_t));
    return part->touch_of_block && reserve_like_weights(training, &part->gradient) &&
           LRNN_RESERVE(training->heap, part->touches, block_count(training));
}

static bool start_learners(lrnn_training *training) {
    const lrnn_dataset *dataset = training->dataset;
    const uint32_t examples = smaller(training->options.batch, dataset->example_count);
    const uint32_t useful = smaller(examples / LEAST_SHARD_EXAMPLES, MOST_SHARDS);
    const uint32_t count = training->options.threads = useful ? smaller(training->options.threads, useful) : 1;
    training->plans = lrnn_allocate(training->heap, dataset->query_count * sizeof *training->plans);
    training->learners = lrnn_allocate(training->heap, count * sizeof *training->learners);
    if (!training->plans || !training->learners)
        return false;
    for (uint32_t q = 0; q < dataset->query_count; q++)
        if (lrnn_is_here(dataset, &dataset->queries[q]))
            training->plans[q] = lrnn_plan_query(dataset, &dataset->queries[q]);
    while (training->learner_count < count) {
        lrnn_learner *learner = &training->learners[training->learner_count++];
        if (!lrnn_learner_start(learner, training->heap, training->model, dataset))
            return pass_on_error(training, &learner->worker.heap.error);
        learner->optimiser = training->optimiser;
        learner->weights = training->options.weights;
        learner->losses = training->options.losses;
        learner->plans = training->plans;
        learner->largest_to_keep = ROOM_FOR_CONES / ((size_t)dataset->query_count + 1);
    }
    return true;
}

static bool join_communicator(lrnn_training *training) {
    const lrnn_dataset *dataset = training->dataset;
    training->is_here = lrnn_allocate(training->heap, dataset->query_count * sizeof(bool));
    for (uint32_t q = 0; training->is_here && q < dataset->query_count; q++)
        training->is_here[q] = lrnn_is_here(dataset, &dataset->queries[q]);
    return training->is_here && (training->pool = lrnn_allreduce_new(training->heap, dataset->communicator,
                                                                     training->optimiser->parameters));
}

lrnn_training *lrnn_training_new(lrnn_heap *heap, lrnn_optimiser *optimiser, const lrnn_dataset *dataset,
                                 const lrnn_training_options *options) {
    lrnn_training *training = lrnn_allocate(heap, sizeof *training);
    if (!training)
        return NULL;
    *training = (lrnn_training){.heap = heap,
                                .model = optimiser->parameters->model,
                                .dataset = dataset,
                                .options = *options,
                                .optimiser = optimiser,
                                .weight_count = optimiser->parameters->count};
    if (reserve_like_weights(training, &training->shards[0].gradient) && start_learners(training) &&
        (!dataset->communicator || join_communicator(training)))
        return training;
    lrnn_training_free(training);
    return NULL;
}

void lrnn_training_free(lrnn_training *training) {
    if (!training)
        return;
    lrnn_heap *heap = training->heap;
    for (shard *part = training->shards; part < training->shards + MOST_SHARDS; part++) {
        lrnn_release_reals(heap, &part->gradient);
        lrnn_release(heap, part->touch_of_block, block_count(training) * sizeof(uint32_t));
        LRNN_FREE(heap, part->touches);
    }
    for (uint32_t i = 0; i < training->learner_count; i++)
        lrnn_learner_stop(&training->learners[i]);
    lrnn_release(heap, training->learners, training->options.threads * sizeof *training->learners);
    lrnn_release(heap, training->plans, training->dataset->query_count * sizeof *training->plans);
    lrnn_release_batch(&training->batch, heap);
    lrnn_allreduce_free(training->pool);
    lrnn_release(heap, training->is_here, training->dataset->query_count * sizeof(bool));
    LRNN_FREE(heap, training->own_queries);
    lrnn_release(heap, training, sizeof *training);
}

/* ---- Whether threads pay ---- */

static uint32_t threads_at_hand(const lrnn_training *training) {
    return training->learner_count > 1 && lrnn_now() >= training->alone_until ? training->learner_count : 1;
}

/* On a busy machine a step of microseconds can wait milliseconds for a thread that is not running. If `parts` equal
 * parts took that much longer together than they would have at the pace of the first, the threads rest for a while. */
static void judge_threads(lrnn_training *training, double start, double time_of_first, uint32_t parts) {
    const double now = lrnn_now(), lost = now - start - time_of_first * parts;
    if (lost > 5e-4)
        training->alone_until = now + PENALTY * fmin(lost, 0.1);
}

/* ---- Updating ---- */

typedef struct {
    const lrnn_model *model;
    const lrnn_update *step;
    uint32_t threads;
    double time_of_first;
} update_job;

/* Merged touches share no block, so threads can take some each. */
static void update_share(void *user, uint32_t thread) {
    update_job *job = user;
    lrnn_update some = *job->step;
    const uint64_t first = lrnn_share_start(some.touch_count, thread, job->threads);
    some.touches += first;
    some.touch_count = (uint32_t)(lrnn_share_start(some.touch_count, thread + 1, job->threads) - first);
    const double start = lrnn_now();
    const lrnn_float_mode mode = lrnn_flush_denormals();
    job->model->update(&some);
    lrnn_restore_float_mode(mode);
    if (thread == 0)
        job->time_of_first = lrnn_now() - start;
}

static void update_across_threads(lrnn_training *training, const lrnn_update *step) {
    size_t blocks = 0;
    for (uint32_t t = 0; t < step->touch_count; t++)
        blocks += step->touches[t].count;
    const uint32_t threads = threads_at_hand(training);
    if (threads == 1 || blocks * (1 + step->shard_count) < LEAST_SHARED_BLOCKS) {
        training->model->update(step);
        return;
    }
    const double start = lrnn_now();
    update_job job = {.model = training->model, .step = step, .threads = threads};
    lrnn_run_threads(threads, update_share, &job);
    judge_threads(training, start, job.time_of_first, threads);
}

static void merge_touches(shard *part, const lrnn_touch *touches, uint32_t count) {
    for (const lrnn_touch *touch = touches; touch < touches + count; touch++) {
        uint32_t *number = &part->touch_of_block[touch->block];
        if (*number) {
            part->touches.items[*number - 1].lanes |= touch->lanes;
        } else {
            part->touches.items[part->touches.count++] = *touch;
            *number = part->touches.count;
        }
    }
}

static void forget_touches(shard *part) {
    for (uint32_t t = 0; t < part->touches.count; t++)
        part->touch_of_block[part->touches.items[t].block] = 0;
    part->touches.count = 0;
}

/* ---- Stepping ---- */

/* Shuffled examples are far apart, so the next one's schedule is fetched during this one's work. `later` is the query
 * after that one, whose plan must come first. */
static void fetch_ahead(const lrnn_training *training, uint32_t next, uint32_t later) {
    const lrnn_query_plan *plan = &training->plans[next];
    for (uint32_t at = 0; at < plan->bytes; at += CACHE_LINE)
        __builtin_prefetch((const char *)plan->schedule + at, 0, 2);
    __builtin_prefetch(training->dataset->queries[next].target);
    __builtin_prefetch(&training->plans[later]);
    __builtin_prefetch(&training->dataset->queries[later]);
    __builtin_prefetch(&training->dataset->queries[later].target);
}

/* Queries that cannot be derived cause no update, so a batch of nothing else only moves the schedule on. */
static bool begin_update(lrnn_update *step, lrnn_training *training, const uint32_t *queries, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (training->dataset->queries[queries[i]].is_derivable) {
            lrnn_prepare_update(step, training->optimiser);
            return true;
        }
    }
    lrnn_count_step(training->optimiser);
    return false;
}

/* Ends a step on one example, whose schedule lists the touches. It is NULL after a failure. */
static bool finish_single_step(lrnn_training *training, const uint32_t *queries, uint32_t count,
                               const lrnn_schedule *schedule) {
    if (!schedule)
        return pass_on_error(training, &training->learners[0].worker.heap.error);
    lrnn_update step = {.gradient = training->shards[0].gradient.items,
                        .touches = lrnn_touches(schedule),
                        .touch_count = schedule->touch_count};
    if (begin_update(&step, training, queries, count))
        training->model->update(&step);
    return true;
}

/* Returns the number of shards: a power of two, which divides well among threads. */
static uint32_t cut_shards(lrnn_training *training, const uint32_t *queries) {
    const lrnn_group *groups = training->batch.groups.items;
    const uint32_t group_count = training->batch.groups.count;
    uint64_t total = 0, done = 0;
    for (uint32_t g = 0; g < group_count; g++)
        total += (uint64_t)training->plans[queries[groups[g].first]].cost * groups[g].count;
    uint32_t count = MOST_SHARDS;
    while (count > 1 && (group_count / count < LEAST_SHARD_EXAMPLES || total / count < LEAST_SHARD_COST))
        count /= 2;
    for (uint32_t s = 0, g = 0; s < count; s++) {
        training->shards[s].first_group = g;
        for (; g < group_count; g++) {
            const uint64_t cost = (uint64_t)training->plans[queries[groups[g].first]].cost * groups[g].count;
            if (s + 1 < count && done + cost / 2 > total / count * (s + 1))
                break;
            done += cost;
        }
        training->shards[s].end_group = g;
    }
    return count;
}

static void learn_shard(const lrnn_training *training, lrnn_learner *learner, shard *part, const uint32_t *queries) {
    const lrnn_group *groups = training->batch.groups.items;
    forget_touches(part);
    part->loss_sum = 0;
    part->error = learner->worker.heap.error.status == LRNN_OK ? NULL : &learner->worker.heap.error;
    for (uint32_t g = part->first_group; g < part->end_group && !part->error; g++) {
        if (g + 1 < part->end_group) {
            const uint32_t later = smaller(g + 2, part->end_group - 1);
            fetch_ahead(training, queries[groups[g + 1].first], queries[groups[later].first]);
        }
        const lrnn_schedule *schedule =
            lrnn_learn_group(part->gradient.items, &part->loss_sum, learner, &training->batch, &groups[g], queries);
        if (schedule)
            merge_touches(part, lrnn_touches(schedule), schedule->touch_count);
        else
            part->error = &learner->worker.heap.error;
    }
}

typedef struct {
    lrnn_training *training;
    const uint32_t *queries;
    uint32_t count, threads;
    double time_of_first;
} shard_job;

static void learn_share(void *user, uint32_t thread) {
    shard_job *job = user;
    lrnn_training *training = job->training;
    const double start = lrnn_now();
    const lrnn_float_mode mode = lrnn_flush_denormals();
    const uint64_t end = lrnn_share_start(job->count, thread + 1, job->threads);
    for (uint64_t s = lrnn_share_start(job->count, thread, job->threads); s < end; s++) {
        learn_shard(training, &training->learners[thread], &training->shards[s], job->queries);
        if (s == 0)
            job->time_of_first = lrnn_now() - start;
    }
    lrnn_restore_float_mode(mode);
}

static void learn_shards(lrnn_training *training, uint32_t count, const uint32_t *queries) {
    const uint32_t threads = count > 1 ? smaller(threads_at_hand(training), count) : 1;
    if (threads == 1) {
        for (uint32_t s = 0; s < count; s++)
            learn_shard(training, training->learners, &training->shards[s], queries);
        return;
    }
    const double start = lrnn_now();
    shard_job job = {.training = training, .queries = queries, .count = count, .threads = threads};
    lrnn_run_threads(threads, learn_share, &job);
    judge_threads(training, start, job.time_of_first, count);
}

/* Makes the step of the batch that was gathered from `queries`. */
static bool learn_batch(lrnn_update *step, double *loss_sum, lrnn_training *training, const uint32_t *queries) {
    const uint32_t count = cut_shards(training, queries);
    shard *shards = training->shards;
    void **gradients = training->gradients;
    for (uint32_t s = 0; s < count; s++) {
        if (!reserve_shard(training, &shards[s]))
            return false;
        gradients[s] = shards[s].gradient.items;
    }
    learn_shards(training, count, queries);
    for (uint32_t s = 0; s < count; s++) {
        if (shards[s].error)
            return pass_on_error(training, shards[s].error);
        *loss_sum += shards[s].loss_sum;
        if (s > 0)
            merge_touches(shards, shards[s].touches.items, shards[s].touches.count);
    }
    *step = (lrnn_update){.gradient = gradients[0],
                          .touches = shards->touches.items,
                          .touch_count = shards->touches.count,
                          .shards = gradients + 1,
                          .shard_count = count - 1};
    return true;
}

static bool learn_in_communicator(lrnn_update *step, double *loss_sum, lrnn_training *training, const uint32_t *queries,
                                  uint32_t count) {
    lrnn_words *own = &training->own_queries;
    if (!LRNN_RESERVE(training->heap, *own, count))
        return false;
    own->count = 0;
    for (uint32_t i = 0; i < count; i++) {
        own->items[own->count] = queries[i];
        own->count += training->is_here[queries[i]];
    }
    double loss = 0;
    if (!lrnn_gather_batch(&training->batch, training->heap, training->dataset, own->items, own->count) ||
        !learn_batch(step, &loss, training, own->items))
        return false;
    lrnn_add_up_shards(step, training->model);
    if (!lrnn_allreduce_step(step, &loss, training->pool))
        return false;
    *loss_sum += loss;
    forget_touches(training->shards);
    merge_touches(training->shards, step->touches, step->touch_count);
    step->touches = training->shards->touches.items;
    step->touch_count = training->shards->touches.count;
    return true;
}

static bool step_on_examples(lrnn_training *training, const uint32_t *queries, uint32_t count, double *loss_sum) {
    lrnn_update step;
    if (!(training->pool ? learn_in_communicator(&step, loss_sum, training, queries, count)
                         : learn_batch(&step, loss_sum, training, queries)))
        return false;
    if (begin_update(&step, training, queries, count))
        update_across_threads(training, &step);
    return true;
}

static bool take_step(lrnn_training *training, const uint32_t *queries, uint32_t count, double *loss_sum) {
    lrnn_learner *learners = training->learners;
    for (uint32_t i = 0; i < training->learner_count; i++)
        lrnn_use_weights(learners[i].worker.evaluator, training->optimiser->parameters->values);
    if (training->pool)
        return step_on_examples(training, queries, count, loss_sum);
    void *gradient = training->shards[0].gradient.items;
    if (count == 1)
        return finish_single_step(training, queries, count, lrnn_learn_query(gradient, loss_sum, learners, queries[0]));
    const lrnn_batch *batch = &training->batch;
    if (!lrnn_gather_batch(&training->batch, training->heap, training->dataset, queries, count))
        return false;
    if (batch->groups.count > 1)
        return step_on_examples(training, queries, count, loss_sum);
    return finish_single_step(training, queries, count,
                              lrnn_learn_group(gradient, loss_sum, learners, batch, batch->groups.items, queries));
}

bool lrnn_train(lrnn_training *training, const uint32_t *queries, uint32_t count, uint32_t batch, double *loss_sum) {
    const lrnn_float_mode mode = lrnn_flush_denormals();
    bool ok = true;
    for (uint32_t first = 0, end; ok && first < count; first = end) {
        end = first + smaller(batch, count - first);
        if (end < count)
            fetch_ahead(training, queries[end], queries[smaller(end + 1, count - 1)]);
        ok = take_step(training, queries + first, end - first, loss_sum);
    }
    lrnn_restore_float_mode(mode);
    return ok;
}
