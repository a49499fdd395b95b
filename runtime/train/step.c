/* A step of training: forward, loss, backward, update. Start reading at train_on_shard, which shows all four.
 *
 * A batch takes one pass for each of its examples, through just the neurons beneath its queries (their cone). With
 * negatives it takes one pass in all, through a network that is ground for that step.
 *
 * A large batch is cut into shards of about equal work, by a rule that looks only at the data. Each shard sums its own
 * gradient, and the update adds these in order. Threads only decide who computes a shard, so they change no byte.
 * A large pass is shared among the threads that no shard has taken: see engine/parallel.h.
 * device_step.c takes the same steps on a device.
 * Under MPI, each rank does this for the examples that it holds, and all ranks make the same update. */
#include "train/stepper.h"

#include "base/threads.h"
#include "engine/parallel.h"

#include <string.h>

enum {
    LEAST_SHARD_EXAMPLES = 8,
    LEAST_SHARD_COST = 4096,    /* some microseconds: less would not pay for waking a thread */
    LEAST_SHARED_BLOCKS = 2048, /* likewise, of an update */
    LEAST_BLOCKS_OF_PASS =
        16384,               /* more if one thread has just read all those weights, as it holds them in its cache */
    PENALTY = 16,            /* threads rest for so many times the time that they have lost */
    MEASURED_AT_ONCE = 8192, /* queries and negatives, for a validation loss */
    LEAST_SHARED_LOSSES = 512,
    SLOPES_AT_ONCE = 1 << 16, /* that threads find before they are seeded */
};

static uint32_t smaller(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

/* Shuffled examples are far apart, so the next one's schedule is fetched during this one's work. `later` is the query
 * after that one, whose plan must come first. */
static void fetch_ahead(const lrnn_stepper *s, uint32_t next, uint32_t later) {
    const lrnn_query_plan *plan = &s->cones.plans[next];
    for (uint32_t at = 0; at < plan->bytes; at += CACHE_LINE)
        __builtin_prefetch((const char *)plan->schedule + at, 0, 2);
    __builtin_prefetch(s->dataset->queries[next].target);
    __builtin_prefetch(&s->cones.plans[later]);
    __builtin_prefetch(&s->dataset->queries[later]);
    __builtin_prefetch(&s->dataset->queries[later].target);
}

/* ---- Losses ---- */

static double contrast_loss(double *slopes, double *logits, double *targets, const lrnn_evaluator *evaluator,
                            const lrnn_output *outputs, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        lrnn_read_stored(&logits[i], evaluator, &outputs[i]);
        logits[i] = outputs[i].value == LRNN_NONE ? -INFINITY : logits[i];
    }
    return lrnn_contrast_loss(slopes, logits, targets, count, outputs[0].value != LRNN_NONE);
}

/* The losses of some terms of a pass. Each has `room` doubles: its loss, its slopes, and twice as much scratch. */
typedef struct {
    const lrnn_stepper *stepper;
    const worker *w;
    const lrnn_schedule *schedule;
    const lrnn_loss_term *terms;
    size_t room;
    double scale;
} loss_job;

static size_t room_for_loss(const lrnn_stepper *s, lrnn_loss_term term) {
    return 1 + 3 * ((size_t)s->dataset->queries[term.query].size + term.negatives);
}

/* Its slopes are `scale` times its derivative. Only scalar queries have negatives. */
LRNN_ALWAYS_INLINE void find_loss(const loss_job *job, uint32_t number) {
    const lrnn_stepper *s = job->stepper;
    const worker *w = job->w;
    const lrnn_loss_term term = job->terms[number];
    const lrnn_query *query = &s->dataset->queries[term.query];
    const lrnn_output *own = term.output == LRNN_NONE ? NULL : lrnn_outputs(job->schedule) + term.output;
    const lrnn_criterion kind = lrnn_criterion_at(&s->set->losses, term.query);
    const size_t size = (size_t)query->size + term.negatives;
    double *found = w->scratch.items + number * job->room, *slopes = found + 1, *logits = slopes + size, loss;
    if (kind.loss == LRNN_LOSS_CONTRAST && own) {
        loss = contrast_loss(slopes, logits, logits + size, w->evaluator, own, 1 + term.negatives);
    } else {
        const lrnn_link link = lrnn_read_logits(logits, w->evaluator, query, own);
        loss = lrnn_query_loss(slopes, logits, kind, query->target, query->size, link);
        for (uint32_t i = 1; own && i <= term.negatives; i++) {
            lrnn_read_stored(logits, w->evaluator, own + i);
            loss += lrnn_query_loss(&slopes[i], logits, kind, &(double){0}, 1, (lrnn_link)own[i].link);
        }
    }
    const double weight = lrnn_loss_weight(s->set, term.query);
    *found = weight * loss;
    for (size_t e = 0; weight * job->scale != 1 && e < size; e++)
        slopes[e] *= weight * job->scale;
}

static const lrnn_error *find_losses(void *job, uint32_t thread, uint32_t first, uint32_t end) {
    (void)thread;
    const lrnn_float_mode mode = lrnn_flush_denormals();
    for (uint32_t number = first; number < end; number++)
        find_loss(job, number);
    lrnn_restore_float_mode(mode);
    return NULL;
}

LRNN_ALWAYS_INLINE void add_found_loss(double *sum, const loss_job *job, uint32_t number) {
    const lrnn_loss_term term = job->terms[number];
    const double *found = job->w->scratch.items + number * job->room;
    *sum += *found;
    for (uint32_t i = 0; term.output != LRNN_NONE && job->scale != 0 && i <= term.negatives; i++)
        lrnn_seed(job->w->evaluator, lrnn_outputs(job->schedule) + term.output + i, found + 1 + i);
}

/* Threads find the losses of some terms at a time, which are then added in order. */
static bool add_many_losses(double *sum, worker *w, loss_job job, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        job.room =
            room_for_loss(job.stepper, job.terms[i]) > job.room ? room_for_loss(job.stepper, job.terms[i]) : job.room;
    const uint32_t most = 1 + (uint32_t)(3 * (size_t)SLOPES_AT_ONCE / job.room);
    if (!LRNN_RESERVE(&w->heap, w->scratch, most * job.room))
        return false;
    for (uint32_t some; count > 0; count -= some, job.terms += some) {
        const uint32_t threads = lrnn_spare_threads(job.stepper->set->settings.threads);
        some = smaller(count, most);
        lrnn_parallel_for(NULL, some, 1 + some / threads / 4, threads, find_losses, &job);
        for (uint32_t i = 0; i < some; i++)
            add_found_loss(sum, &job, i);
    }
    return true;
}

/* Adds the losses of the worker's terms to the sum, and seeds the backward pass with `scale` times their derivatives,
 * unless that is 0. False if memory runs out. */
LRNN_ALWAYS_INLINE bool add_losses(double *sum, const lrnn_stepper *s, worker *w, const lrnn_schedule *schedule,
                                   uint32_t count, double scale) {
    loss_job job = {s, w, schedule, w->terms.items, .scale = scale};
    if (count >= LEAST_SHARED_LOSSES && s->set->settings.threads > 1)
        return add_many_losses(sum, w, job, count);
    for (; count > 0; count--, job.terms++) {
        if (!LRNN_RESERVE(&w->heap, w->scratch, room_for_loss(s, *job.terms)))
            return false;
        find_loss(&job, 0);
        add_found_loss(sum, &job, 0);
    }
    return true;
}

/* ---- Threads ---- */

typedef struct {
    lrnn_stepper *stepper;
    void (*work)(lrnn_stepper *s, uint32_t thread, uint32_t part, uint32_t parts);
    uint32_t parts, threads;
    double time_of_first;
} shared_job;

static void do_share(void *user, uint32_t thread) {
    shared_job *job = user;
    const double start = lrnn_now();
    const lrnn_float_mode mode = lrnn_flush_denormals();
    const uint64_t end = lrnn_share_start(job->parts, thread + 1, job->threads);
    for (uint64_t part = lrnn_share_start(job->parts, thread, job->threads); part < end; part++) {
        job->work(job->stepper, thread, (uint32_t)part, job->parts);
        if (part == 0)
            job->time_of_first = lrnn_now() - start;
    }
    lrnn_restore_float_mode(mode);
}

static uint32_t threads_at_hand(const lrnn_stepper *s, uint32_t most) {
    return most > 1 && lrnn_now() >= s->alone_until ? most : 1;
}

/* On a busy machine a step of microseconds can wait milliseconds for a thread that is not running. If the parts take
 * that much longer together than they would have at the pace of the first, the threads rest for a while. */
static void share_among_threads(shared_job job) {
    if (job.threads == 1) {
        for (uint32_t part = 0; part < job.parts; part++)
            job.work(job.stepper, 0, part, job.parts);
        return;
    }
    const double start = lrnn_now();
    lrnn_run_threads(job.threads, do_share, &job);
    const double now = lrnn_now(), lost = now - start - job.time_of_first * job.parts;
    if (lost > 5e-4)
        job.stepper->alone_until = now + PENALTY * fmin(lost, 0.1);
}

/* ---- The update ---- */

bool lrnn_join_shards(lrnn_update *update, lrnn_stepper *s) {
    shard *first = s->shards;
    double of_ranks = 0, *sum = s->reducer ? &of_ranks : s->loss_sum;
    for (const shard *part = first; part < first + s->shard_count; part++) {
        *sum += part->loss_sum;
        if (part > first)
            merge_touches(first, part->touches.items, part->touches.count);
    }
    update->touches = first->touches.items;
    update->touch_count = first->touches.count;
    update->shards = s->gradients + 1;
    update->shard_count = s->shard_count - 1;
    if (!s->reducer)
        return true;
    lrnn_add_up_shards(update, s->model);
    if (!lrnn_allreduce_step(update, &of_ranks, s->reducer))
        return false;
    *s->loss_sum += of_ranks;
    forget_touches(first);
    merge_touches(first, update->touches, update->touch_count);
    update->touches = first->touches.items;
    update->touch_count = first->touches.count;
    return true;
}

static uint64_t count_blocks(const lrnn_update *update) {
    uint64_t blocks = 0;
    for (uint32_t t = 0; t < update->touch_count; t++)
        blocks += update->touches[t].count;
    return blocks;
}

/* Merged touches share no block, so each thread can take an even share of the blocks. A wide matrix is cut. */
static void update_some(lrnn_stepper *s, uint32_t thread, uint32_t part, uint32_t parts) {
    (void)thread;
    enum { TOUCHES_AT_ONCE = 64 };
    const uint64_t first = lrnn_share_start(s->updated_blocks, part, parts);
    const uint64_t end = lrnn_share_start(s->updated_blocks, part + 1, parts);
    lrnn_touch own[TOUCHES_AT_ONCE];
    lrnn_update some = *s->update;
    some.touches = own;
    some.touch_count = 0;
    const lrnn_touch *touch = s->update->touches;
    for (uint64_t at = 0; at < end; at += touch++->count) {
        const uint64_t from = at > first ? at : first, to = at + touch->count < end ? at + touch->count : end;
        if (from < to)
            own[some.touch_count++] =
                (lrnn_touch){touch->block + (uint32_t)(from - at), (uint32_t)(to - from), touch->lanes};
        if (some.touch_count == TOUCHES_AT_ONCE || to == end) {
            s->model->update(&some);
            some.touch_count = 0;
        }
    }
}

static uint32_t threads_for_update(lrnn_stepper *s, const lrnn_update *update, bool is_one_pass) {
    const uint64_t least = is_one_pass ? LEAST_BLOCKS_OF_PASS : LEAST_SHARED_BLOCKS,
                   gradients = 1 + update->shard_count;
    if (s->block_count * gradients < least)
        return 1;
    s->updated_blocks = count_blocks(update);
    const uint64_t work = s->updated_blocks * gradients;
    const uint32_t useful = work < least ? 1 : smaller(s->set->settings.threads, (uint32_t)(2 * work / least));
    return threads_at_hand(s, lrnn_spare_threads(useful));
}

/* Changes just the weights that the batch has touched. `only_pass` is NULL unless the batch took just one. */
LRNN_ALWAYS_INLINE bool update_weights(lrnn_stepper *s, const lrnn_schedule *only_pass) {
    lrnn_update update = {.gradient = s->shards->gradient.items};
    if (only_pass) {
        update.touches = lrnn_touches(only_pass);
        update.touch_count = only_pass->touch_count;
    } else if (!lrnn_join_shards(&update, s)) {
        return false;
    }
    if (!has_gradient(s)) {
        lrnn_count_step(s->optimiser);
        return true;
    }
    lrnn_prepare_update(&update, s->optimiser);
    const uint32_t threads = threads_for_update(s, &update, only_pass);
    if (threads == 1) {
        s->model->update(&update);
    } else {
        s->update = &update;
        share_among_threads((shared_job){s, update_some, .parts = threads, .threads = threads});
    }
    if (s->set->settings.negatives)
        lrnn_clear_blanks(s->set->parameters);
    return true;
}

/* ---- The step ---- */

/* After a forward pass has failed. */
static bool name_example(const lrnn_stepper *s, worker *w, const lrnn_schedule *schedule) {
    const lrnn_query *query = &s->dataset->queries[w->terms.items[0].query];
    return !s->set->settings.negatives &&
           lrnn_name_nan(&w->heap.error, schedule, query, s->dataset->examples[query->example].number);
}

/* A step, if the batch is one shard, as most are. A group is the queries of one example. `is_one_pass` says that this
 * group is the whole batch, so that its schedule already lists the weights to update. */
LRNN_ALWAYS_INLINE bool train_on_shard(double *loss_sum, lrnn_stepper *s, worker *w, shard *part,
                                       const lrnn_group *groups, uint32_t count, bool is_one_pass) {
    const lrnn_schedule *schedule = NULL;
    for (uint32_t g = 0; g < count; g++) {
        const lrnn_group *group = &groups[g];
        if (g + 1 < count)
            fetch_ahead(s, s->grouped[groups[g + 1].first], s->grouped[groups[smaller(g + 2, count - 1)].first]);
        const uint64_t seed = seed_of_pass(s->optimiser, group->example);
        schedule = schedule_pass(s, w, group, seed);
        if (!schedule)
            return false;

        /* Forward. */
        lrnn_seed_dropout(w->evaluator, seed);
        if (!lrnn_forward(w->evaluator, schedule))
            return name_example(s, w, schedule);

        /* Loss. */
        if (!add_losses(loss_sum, s, w, schedule, group->count, s->optimiser->loss_scale))
            return false;

        /* Backward. */
        lrnn_backward(w->evaluator, part->gradient.items);
        if (!is_one_pass)
            merge_touches(part, lrnn_touches(schedule), schedule->touch_count);
    }

    /* Update. */
    if (!is_one_pass && s->shard_count > 1)
        return true; /* take_step makes it when all shards have ended */
    return update_weights(s, is_one_pass ? schedule : NULL);
}

static void run_shard(lrnn_stepper *s, uint32_t thread, uint32_t number, uint32_t count) {
    (void)count;
    worker *w = &s->workers.items[thread];
    shard *part = &s->shards[number];
    forget_touches(part);
    part->loss_sum = 0;
    const bool ok = w->heap.error.status == LRNN_OK &&
                    train_on_shard(&part->loss_sum, s, w, part, part->groups, part->group_count, false);
    part->error = ok ? NULL : &w->heap.error;
}

static uint64_t cost_of(const lrnn_stepper *s, const lrnn_group *group) {
    return (uint64_t)s->cones.plans[s->grouped[group->first]].cost * group->count;
}

/* Their number is a power of two, which divides well among threads. All their memory is taken here, as threads may not
 * use the stepper's heap. */
static bool cut_shards(lrnn_stepper *s) {
    const uint32_t group_count = s->batch.groups.count;
    const lrnn_group *groups = s->batch.groups.items;
    uint64_t total = 0, done = 0;
    for (uint32_t g = 0; g < group_count; g++)
        total += cost_of(s, &groups[g]);
    uint32_t count = MOST_SHARDS;
    while (count > 1 && (group_count / count < LEAST_SHARD_EXAMPLES || total / count < LEAST_SHARD_COST))
        count /= 2;
    s->shard_count = count;
    for (uint32_t i = 0, g = 0; i < count; i++) {
        shard *part = &s->shards[i];
        const uint64_t share_end = i + 1 < count ? total / count * (i + 1) : UINT64_MAX;
        part->groups = groups + g;
        while (g < group_count && done + cost_of(s, &groups[g]) / 2 <= share_end)
            done += cost_of(s, &groups[g++]);
        part->group_count = (uint32_t)(groups + g - part->groups);
        if (!part->touch_of_block)
            part->touch_of_block = lrnn_allocate(s->heap, s->block_count * sizeof(uint32_t));
        if (!part->touch_of_block || !LRNN_RESERVE(s->heap, part->touches, s->block_count))
            return false;
        if (!lrnn_reserve_reals(s->heap, &part->gradient, (size_t)s->block_count * LRNN_BLOCK, s->model->real_size))
            return false;
        s->gradients[i] = part->gradient.items;
    }
    return true;
}

bool lrnn_gather_step(lrnn_stepper *s) {
    uint32_t count = s->count;
    if (s->reducer) {
        if (!LRNN_RESERVE(s->heap, s->own_queries, s->count))
            return false;
        count = 0;
        for (uint32_t i = 0; i < s->count; i++) {
            s->own_queries.items[count] = s->queries[i];
            count += s->is_here.items[s->queries[i]];
        }
        s->grouped = s->own_queries.items;
    }
    return lrnn_gather_batch(&s->batch, s->heap, s->dataset, s->grouped, count);
}

/* It has its own shards, whose sum comes here as the one shard of the batch. */
static bool step_against_all(lrnn_stepper *s) {
    shard *part = s->shards;
    const uint32_t block_count = s->set->parameters->count / LRNN_BLOCK;
    forget_touches(part);
    if (!part->touch_of_block || block_count > s->block_count) {
        lrnn_release(s->heap, part->touch_of_block, s->block_count * sizeof(uint32_t));
        s->block_count = block_count;
        part->touch_of_block = lrnn_allocate(s->heap, block_count * sizeof(uint32_t));
    }
    lrnn_update found = {.gradient = part->gradient.items};
    s->shard_count = 1;
    part->loss_sum = 0;
    if (!part->touch_of_block || !LRNN_RESERVE(s->heap, part->touches, block_count) ||
        !lrnn_step_against_all(&found, &part->loss_sum, s->all_negatives, s->queries, s->count,
                               s->optimiser->loss_scale, seed_of_pass(s->optimiser, 0)))
        return false;
    merge_touches(part, found.touches, found.touch_count);
    return update_weights(s, NULL);
}

static bool take_step(lrnn_stepper *s, const uint32_t *queries, uint32_t count) {
    s->grouped = s->queries = queries;
    s->count = count;
    if (s->on_device)
        return lrnn_step_on_device(s);
    if (s->all_negatives)
        return step_against_all(s);
    for (uint32_t i = 0; i < s->workers.count; i++)
        lrnn_use_weights(s->workers.items[i].evaluator, s->set->parameters->values);

    const bool has_negatives = s->set->settings.negatives, needs_grouping = s->reducer || (count > 1 && !has_negatives);
    if (needs_grouping && !lrnn_gather_step(s))
        return false;
    if (!needs_grouping || (!s->reducer && s->batch.groups.count == 1)) {
        const lrnn_group whole = {.example = has_negatives ? 0 : s->dataset->queries[*queries].example, .count = count};
        worker *w = s->workers.items;
        return train_on_shard(s->loss_sum, s, w, s->shards, &whole, 1, true) || fail_with(s, &w->heap.error);
    }

    if (!cut_shards(s))
        return false;
    const uint32_t threads = threads_at_hand(s, smaller(s->workers.count, s->shard_count));
    share_among_threads((shared_job){s, run_shard, .parts = s->shard_count, .threads = threads});
    for (uint32_t i = 0; i < s->shard_count; i++)
        if (s->shards[i].error)
            return fail_with(s, s->shards[i].error);
    return s->shard_count == 1 || update_weights(s, NULL);
}

bool lrnn_training_set_train(lrnn_training_set *set, lrnn_optimiser *optimiser, const uint32_t *queries, uint32_t count,
                             uint32_t batch, double *loss_sum) {
    if (!set->stepper && !lrnn_start_steps(set, NULL, batch))
        return false;
    lrnn_stepper *s = set->stepper;
    if (!lrnn_reserve_reals(s->heap, &s->shards->gradient, set->parameters->count, s->model->real_size))
        return false;
    if (optimiser->loss_scale == 0)
        optimiser->loss_scale = set->loss_scale;
    s->optimiser = optimiser;
    s->loss_sum = loss_sum;
    const lrnn_float_mode mode = lrnn_flush_denormals();
    bool ok = !s->on_device || lrnn_begin_device_steps(s);
    for (uint32_t first = 0, end; ok && first < count; first = end) {
        end = first + smaller(batch, count - first);
        if (end < count && s->cones.plans)
            fetch_ahead(s, queries[end], queries[smaller(end + 1, count - 1)]);
        ok = take_step(s, queries + first, end - first);
    }
    lrnn_restore_float_mode(mode);
    ok = s->on_device ? lrnn_end_device_steps(s) : ok;
    return ok && lrnn_check_moments(optimiser);
}

bool lrnn_sampled_loss(double *mean, lrnn_training_set *set) {
    lrnn_stepper *s = set->stepper;
    if (s->all_negatives)
        return lrnn_loss_against_all(mean, s->all_negatives);
    worker *w = s->workers.items;
    const lrnn_words *queries = &set->queries->queries;
    const bool hides = s->model->logic->restating; /* and then each query hides only its own fact */
    const uint32_t most = hides ? 1 : 1 + MEASURED_AT_ONCE / (set->settings.negatives + 1);
    lrnn_random random = lrnn_random_stream(0, "the negatives that measure");
    lrnn_use_weights(w->evaluator, set->parameters->values);
    lrnn_seed_dropout(w->evaluator, 0);
    double sum = 0;
    bool ok = LRNN_RESERVE(&w->heap, w->terms, most);
    for (uint32_t done = 0; ok && done < queries->count; done += most) {
        const uint32_t count = smaller(most, queries->count - done);
        const lrnn_schedule *schedule =
            lrnn_ground_with_negatives(w->terms.items, &s->sampler, &random, queries->items + done, count, 0);
        ok = schedule && lrnn_forward(w->evaluator, schedule) && add_losses(&sum, s, w, schedule, count, 0);
    }
    *mean = sum / queries->count;
    return ok || fail_with(s, &w->heap.error);
}

/* ---- Starting and stopping ---- */

static bool join_ranks(lrnn_stepper *s) {
    const lrnn_dataset *dataset = s->dataset;
    if (!LRNN_RESERVE(s->heap, s->is_here, dataset->query_count))
        return false;
    for (uint32_t q = 0; q < dataset->query_count; q++)
        s->is_here.items[q] = lrnn_is_here(dataset, &dataset->queries[q]);
    s->reducer = lrnn_allreduce_new(s->heap, dataset->communicator, s->set->parameters);
    return s->reducer;
}

static bool start_on_host(lrnn_training_set *set, const lrnn_selection *training, uint32_t batch) {
    lrnn_stepper *s = set->stepper = lrnn_allocate(set->heap, sizeof *s);
    if (!s)
        return false;
    *s = (lrnn_stepper){.set = set,
                        .heap = set->heap,
                        .model = set->parameters->model,
                        .dataset = set->queries->dataset,
                        .block_count = set->parameters->count / LRNN_BLOCK};
    const uint32_t shards = smaller(smaller(batch, s->dataset->example_count) / LEAST_SHARD_EXAMPLES, MOST_SHARDS);
    const uint32_t threads = shards && !set->settings.negatives ? smaller(set->settings.threads, shards) : 1;
    if (!LRNN_RESERVE(s->heap, s->workers, threads))
        return false;
    while (s->workers.count < threads) {
        worker *w = &s->workers.items[s->workers.count++];
        *w = (worker){.heap.allocator = s->heap->allocator};
        w->evaluator = lrnn_evaluator_new(&w->heap, s->model);
        w->cutter = (lrnn_cutter){&w->heap, .scheduler = lrnn_scheduler_new(&w->heap, s->model)};
        if (!w->evaluator || !w->cutter.scheduler || !lrnn_use_threads(w->evaluator, set->settings.threads, true))
            return fail_with(s, &w->heap.error);
    }
    if (!set->settings.negatives)
        return lrnn_cones_start(&s->cones, set) && (!s->dataset->communicator || join_ranks(s));
    if (set->settings.negatives == LRNN_ALL_NEGATIVES)
        return lrnn_all_negatives_start(&s->all_negatives, set, training);
    lrnn_heap *thread_heap = &s->workers.items->heap;
    return lrnn_sampler_start(&s->sampler, set, training, thread_heap) || fail_with(s, &thread_heap->error);
}

bool lrnn_start_steps(lrnn_training_set *set, const lrnn_selection *training, uint32_t batch) {
    return start_on_host(set, training, batch) && lrnn_start_on_device(set->stepper, training != NULL, batch);
}

void lrnn_rest_steps(lrnn_training_set *set) {
    if (set->stepper && set->stepper->on_device)
        lrnn_rest_device_steps(set->stepper);
    for (uint32_t i = 0; set->stepper && i < set->stepper->workers.count; i++)
        lrnn_rest_evaluator(set->stepper->workers.items[i].evaluator);
}

void lrnn_stop_steps(lrnn_training_set *set) {
    lrnn_stepper *s = set->stepper;
    if (!s)
        return;
    lrnn_stop_on_device(s);
    lrnn_sampler_stop(&s->sampler);
    lrnn_all_negatives_stop(s->all_negatives);
    for (shard *part = s->shards; part < s->shards + MOST_SHARDS; part++) {
        lrnn_release_reals(s->heap, &part->gradient);
        lrnn_release(s->heap, part->touch_of_block, s->block_count * sizeof(uint32_t));
        LRNN_FREE(s->heap, part->touches);
    }
    for (uint32_t i = 0; i < s->workers.count; i++) {
        worker *w = &s->workers.items[i];
        lrnn_cutter_free(&w->cutter);
        LRNN_FREE(&w->heap, w->terms);
        LRNN_FREE(&w->heap, w->scratch);
        lrnn_evaluator_free(w->evaluator);
    }
    LRNN_FREE(s->heap, s->workers);
    LRNN_FREE(s->heap, s->is_here);
    LRNN_FREE(s->heap, s->own_queries);
    lrnn_cones_stop(&s->cones);
    lrnn_release_batch(&s->batch, s->heap);
    lrnn_allreduce_free(s->reducer);
    lrnn_release(s->heap, s, sizeof *s);
}
