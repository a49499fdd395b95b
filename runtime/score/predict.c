/* Predicts queries of a dataset on threads. The queries are gathered by example, so each network runs once.
 * With a device, a thread has it compute the examples of a whole turn, and then goes through them as it otherwise
 * would. */
#include "score/score.h"

#include "base/threads.h"
#include "dataset/communicator.h"
#include "device/outputs.h"
#include "device/reckoning.h"
#include "engine/parallel.h"

#include <string.h>

/* Examples that a thread takes at a time, at most. */
enum { LONGEST_TURN = 32 };

/* Of the schedules of a turn on a device: enough to keep it busy, which are about a hundred molecules. */
enum { WORDS_OF_DEVICE_TURN = 1 << 18, WORDS_OF_ANY_EXAMPLE = 64 };

typedef struct {
    lrnn_heap heap;
    lrnn_inference inference; /* its evaluator is NULL until the thread has had a turn */
    LRNN_ARRAY(double) scratch;
    lrnn_device_outputs computed;
} predicting_thread;

typedef struct {
    const lrnn_prediction *job;
    const uint32_t *queries;
    double *values, *losses;
    size_t *starts; /* of each query's elements in `values` */
    lrnn_batch batch;
    predicting_thread *threads;
    lrnn_forward_job *on_device; /* or NULL */
} prediction;

static const lrnn_query *query_at(const prediction *p, uint32_t position) {
    return &p->job->dataset->queries[p->queries ? p->queries[position] : position];
}

static bool find_loss(const prediction *p, predicting_thread *thread, uint32_t position) {
    const lrnn_query *query = query_at(p, position);
    if (!LRNN_RESERVE(&thread->heap, thread->scratch, 2 * (size_t)query->size))
        return false;
    double *logits = thread->scratch.items, *slope = logits + query->size;
    const lrnn_link link = lrnn_predicted_logits(logits, &thread->inference, query);
    const lrnn_criterion loss = lrnn_criterion_at(&p->job->losses, (size_t)(query - p->job->dataset->queries));
    p->losses[position] = lrnn_query_loss(slope, logits, loss, query->target, query->size, link);
    return true;
}

static bool predict_group(const prediction *p, predicting_thread *thread, const lrnn_group *group) {
    if (!lrnn_is_here(p->job->dataset, query_at(p, group->first)))
        return true;
    lrnn_begin_inference(&thread->inference, &p->job->dataset->examples[group->example]);
    for (uint32_t position = group->first; position != LRNN_NONE; position = p->batch.next.items[position]) {
        double *value = p->values ? p->values + p->starts[position] : NULL;
        double *argument = p->job->arguments ? p->job->arguments + p->starts[position] : NULL;
        if (!lrnn_predict_query(value, argument, &thread->inference, query_at(p, position)))
            return false;
        if (p->losses && !find_loss(p, thread, position))
            return false;
    }
    return true;
}

/* NULL if another rank has the example. */
static const lrnn_schedule *schedule_of(const prediction *p, uint32_t group) {
    const lrnn_network *network = p->job->dataset->examples[p->batch.groups.items[group].example].network;
    return network ? lrnn_network_schedule(network) : NULL;
}

static bool compute_turn(const prediction *p, predicting_thread *thread, uint32_t first, uint32_t end) {
    thread->computed.heap = &thread->heap;
    thread->computed.job = p->on_device;
    lrnn_begin_outputs(&thread->computed);
    for (uint32_t group = first; group < end; group++)
        if (!lrnn_queue_outputs(&thread->computed, schedule_of(p, group)))
            return false;
    return lrnn_compute_outputs(&thread->computed, p->job->weights, p->job->weight_count, false);
}

static const lrnn_error *predict_turn(void *user, uint32_t number, uint32_t first, uint32_t end) {
    const prediction *p = user;
    predicting_thread *thread = &p->threads[number];
    if (!thread->inference.evaluator) {
        thread->inference.heap = &thread->heap;
        thread->inference.evaluator = lrnn_evaluator_new(&thread->heap, p->job->model);
        if (!thread->inference.evaluator || !lrnn_use_threads(thread->inference.evaluator, p->job->threads, false))
            return &thread->heap.error;
        lrnn_infer_with(&thread->inference, p->job->weights);
    }
    bool ok = !p->on_device || compute_turn(p, thread, first, end);
    const lrnn_float_mode mode = lrnn_flush_denormals();
    for (uint32_t i = 0; ok && first + i < end; i++) {
        const lrnn_group *group = &p->batch.groups.items[first + i];
        ok = !p->on_device || lrnn_hand_out(thread->inference.evaluator, &thread->computed, i,
                                            p->job->dataset->examples[group->example].number);
        ok = ok && predict_group(p, thread, group);
    }
    lrnn_restore_float_mode(mode);
    return ok ? NULL : &thread->heap.error;
}

/* A device's rounding depends on which examples go together, so there the threads have no say in that. */
static uint32_t turn_on_device(const prediction *p) {
    const uint32_t count = p->batch.groups.count;
    uint64_t words = 1;
    for (uint32_t group = 0; group < count; group++)
        words += WORDS_OF_ANY_EXAMPLE + (schedule_of(p, group) ? schedule_of(p, group)->operand_count : 0);
    return 1 + (uint32_t)((uint64_t)WORDS_OF_DEVICE_TURN * count / words);
}

/* No prediction opens a GPU unasked, as that takes seconds. */
static lrnn_device *choose_device(const prediction *p) {
    const lrnn_settings *settings = p->job->settings;
    if (!settings || settings->processor != LRNN_ON_ANY)
        return settings ? lrnn_device_of(settings) : NULL;
    lrnn_device *gpu = lrnn_gpu_at_hand(settings->devices);
    if (!gpu)
        return NULL;
    lrnn_epoch_work work = {0};
    for (uint32_t group = 0; group < p->batch.groups.count; group++)
        if (schedule_of(p, group))
            lrnn_reckon_example(&work, p->job->model, schedule_of(p, group), false);
    const double batches = ceil((double)p->batch.groups.count / turn_on_device(p));
    return lrnn_predicting_gains(work, batches, p->job->weights.size, lrnn_traits_of(gpu)->flops) ? gpu : NULL;
}

static bool predict_groups(prediction *p, lrnn_heap *heap) {
    const uint32_t count = p->batch.groups.count, threads = p->job->threads < count ? p->job->threads : count;
    const uint32_t share = 1 + count / threads / 8;
    const uint32_t turn = p->on_device ? turn_on_device(p) : share < LONGEST_TURN ? share : LONGEST_TURN;
    p->threads = lrnn_allocate(heap, threads * sizeof *p->threads);
    if (!p->threads)
        return false;
    for (uint32_t i = 0; i < threads; i++)
        p->threads[i].heap.allocator = heap->allocator;
    const bool is_done = lrnn_parallel_for(&heap->error, count, turn, threads, predict_turn, p);
    for (uint32_t i = 0; i < threads; i++) {
        lrnn_end_inference(&p->threads[i].inference);
        lrnn_free_outputs(&p->threads[i].computed);
        LRNN_FREE(&p->threads[i].heap, p->threads[i].scratch);
    }
    lrnn_release(heap, p->threads, threads * sizeof *p->threads);
    return is_done;
}

/* Each number comes from one rank, and is zero on the others. */
static bool predict_in_communicator(prediction *p, lrnn_heap *heap, uint32_t count) {
    lrnn_communicator *communicator = p->job->dataset->communicator;
    const size_t size = p->starts[count - 1] + query_at(p, count - 1)->size;
    const struct {
        double *numbers;
        size_t count;
    } results[] = {{p->values, size}, {p->job->arguments, size}, {p->losses, count}};
    for (size_t i = 0; i < sizeof results / sizeof *results; i++)
        if (results[i].numbers)
            memset(results[i].numbers, 0, results[i].count * sizeof(double));
    bool is_going = predict_groups(p, heap);
    for (size_t i = 0; is_going && i < sizeof results / sizeof *results; i++)
        is_going = !results[i].numbers ||
                   lrnn_reduce(communicator, &heap->error, results[i].numbers, results[i].count, LRNN_ADD_DOUBLES);
    return is_going;
}

bool lrnn_predict(double *values, double *losses, lrnn_heap *heap, const lrnn_prediction *job, const uint32_t *queries,
                  uint32_t count) {
    if (count == 0)
        return true;
    prediction p = {.job = job, .queries = queries, .values = values, .losses = losses};
    p.starts = lrnn_allocate(heap, count * sizeof *p.starts);
    bool ok = p.starts && lrnn_gather_batch(&p.batch, heap, job->dataset, queries, count);
    for (uint32_t position = 1; ok && position < count; position++)
        p.starts[position] = p.starts[position - 1] + query_at(&p, position - 1)->size;
    lrnn_device *device = ok ? choose_device(&p) : NULL;
    lrnn_forward_job on_device = {0};
    if (device)
        lrnn_start_forward_job(p.on_device = &on_device, heap->allocator, device, job->model, job->settings,
                               job->arguments && job->weights.size == 1);
    ok = ok && (job->dataset->communicator ? predict_in_communicator(&p, heap, count) : predict_groups(&p, heap));
    lrnn_end_forward_job(&on_device);
    lrnn_release_batch(&p.batch, heap);
    lrnn_release(heap, p.starts, count * sizeof *p.starts);
    return ok;
}
