#include "score/score.h"

#include "base/threads.h"
#include "dataset/communicator.h"
#include "dataset/selection.h"
#include "score/worker.h"

#include <pthread.h>
#include <string.h>

/* Examples that a thread takes at a time, at most. */
enum { LONGEST_TURN = 32 };

typedef struct {
    const lrnn_prediction *job;
    const uint32_t *queries;
    double *values, *losses;
    size_t *starts; /* of each query's elements in `values` */
    lrnn_batch batch;
    lrnn_heap *heap;
    lrnn_work_queue queue; /* of the batch's groups */
    pthread_mutex_t lock;  /* of the failure, and the heap's error */
    uint32_t first_failure;
} prediction;

static const lrnn_query *query_at(const prediction *p, uint32_t position) {
    return &p->job->dataset->queries[p->queries ? p->queries[position] : position];
}

static bool read_query(const prediction *p, lrnn_worker *worker, uint32_t position, const lrnn_output *output) {
    const lrnn_dataset *dataset = p->job->dataset;
    const lrnn_query *query = query_at(p, position);
    const size_t start = p->starts[position];
    if (p->values &&
        !lrnn_worker_read(p->values + start, worker, query, output, dataset->examples[query->example].number))
        return false;
    if (p->job->arguments)
        lrnn_worker_read_argument(p->job->arguments + start, worker, query, output);
    if (!p->losses)
        return true;
    const lrnn_loss loss = lrnn_loss_at(&p->job->losses, (size_t)(query - dataset->queries));
    p->losses[position] = 0;
    return lrnn_worker_loss(&p->losses[position], worker, loss, query, output) != NULL;
}

static bool predict_group(const prediction *p, lrnn_worker *worker, const lrnn_group *group) {
    const lrnn_schedule *schedule = NULL;
    if (!lrnn_is_here(p->job->dataset, query_at(p, group->first)))
        return true;
    for (uint32_t position = group->first; position != LRNN_NONE; position = p->batch.next.items[position]) {
        const lrnn_query *query = query_at(p, position);
        const lrnn_output *output = NULL;
        if (query->output != LRNN_NONE) {
            if (!schedule) {
                schedule = lrnn_network_schedule(p->job->dataset->examples[group->example].network);
                if (!lrnn_worker_forward(worker, schedule, query))
                    return false;
                if (p->job->arguments && !lrnn_compute_arguments(worker->evaluator))
                    return false;
            }
            output = &lrnn_outputs(schedule)[query->output];
        }
        if (!read_query(p, worker, position, output))
            return false;
    }
    return true;
}

/* The group that failed, or LRNN_NONE. */
static uint32_t predict_from_queue(prediction *p, lrnn_worker *worker) {
    lrnn_use_weights(worker->evaluator, p->job->weights);
    for (uint32_t g, end; lrnn_take_items(&g, &end, &p->queue);)
        for (; g < end; g++)
            if (!predict_group(p, worker, &p->batch.groups.items[g]))
                return g;
    return LRNN_NONE;
}

/* Of several failures, that of the first example is reported, whichever thread met it. */
static void predict_some_groups(void *user, uint32_t thread) {
    (void)thread;
    prediction *p = user;
    lrnn_worker worker;
    const lrnn_float_mode mode = lrnn_flush_denormals();
    const bool has_started = lrnn_worker_start(&worker, p->heap, p->job->model, p->job->dataset);
    const uint32_t failure = has_started ? predict_from_queue(p, &worker) : 0;
    pthread_mutex_lock(&p->lock);
    if (failure < p->first_failure) {
        p->first_failure = failure;
        p->heap->error = worker.heap.error;
    }
    pthread_mutex_unlock(&p->lock);
    lrnn_worker_stop(&worker);
    lrnn_restore_float_mode(mode);
}

static bool predict_groups(prediction *p, lrnn_heap *heap) {
    const uint32_t count = p->batch.groups.count, threads = p->job->threads < count ? p->job->threads : count;
    const uint32_t share = 1 + count / threads / 8;
    p->heap = heap;
    p->queue = (lrnn_work_queue){.count = count, .size = share < LONGEST_TURN ? share : LONGEST_TURN};
    p->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    p->first_failure = LRNN_NONE;
    lrnn_run_threads(threads, predict_some_groups, p);
    return p->first_failure == LRNN_NONE;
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
    ok = ok && (job->dataset->communicator ? predict_in_communicator(&p, heap, count) : predict_groups(&p, heap));
    lrnn_release_batch(&p.batch, heap);
    lrnn_release(heap, p.starts, count * sizeof *p.starts);
    return ok;
}
