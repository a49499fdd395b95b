#include "learn/predict.h"

#include "learn/batch.h"
#include "learn/worker.h"
#include "team/team.h"

#include <string.h>

/* Examples that a thread takes at a time, at most. */
enum { LONGEST_TURN = 32 };

typedef struct {
    const lrnn_prediction *job;
    const uint32_t *queries;
    double *values, *losses;
    size_t *starts; /* of each query's elements in `values` */
    lrnn_batch batch;
} prediction;

static const lrnn_query *query_at(const prediction *p, uint32_t position) {
    return &p->job->dataset->queries[p->queries ? p->queries[position] : position];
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
            }
            output = &lrnn_outputs(schedule)[query->output];
        }
        if (p->values)
            lrnn_worker_read(p->values + p->starts[position], worker, query, output);
        if (p->losses) {
            p->losses[position] = 0;
            if (!lrnn_worker_loss(&p->losses[position], worker, p->job->loss, query, output))
                return false;
        }
    }
    return true;
}

/* Of several failures, that of the first example is reported, whichever thread met it. */
static bool predict_groups(const prediction *p, lrnn_heap *heap) {
    const uint32_t count = p->batch.groups.count, threads = p->job->threads < count ? p->job->threads : count;
    const uint32_t share = 1 + count / threads / 8, turn = share < LONGEST_TURN ? share : LONGEST_TURN;
    uint32_t first_failure = LRNN_NONE;
#pragma omp parallel num_threads(threads)
    {
        lrnn_worker worker;
        const lrnn_float_mode mode = lrnn_flush_denormals();
        uint32_t failure = lrnn_worker_start(&worker, heap, p->job->model, p->job->dataset) ? LRNN_NONE : 0;
        if (failure == LRNN_NONE)
            lrnn_use_weights(worker.evaluator, p->job->weights);
#pragma omp for schedule(monotonic : dynamic, turn)
        for (uint32_t g = 0; g < count; g++)
            if (failure == LRNN_NONE && !predict_group(p, &worker, &p->batch.groups.items[g]))
                failure = g;
#pragma omp critical(lrnn_prediction_failure)
        if (failure < first_failure) {
            first_failure = failure;
            heap->error = worker.heap.error;
        }
        lrnn_worker_stop(&worker);
        lrnn_restore_float_mode(mode);
    }
    (void)turn; /* without OpenMP */
    return first_failure == LRNN_NONE;
}

/* Each number comes from one rank, and is zero on the others. */
static bool predict_in_team(const prediction *p, lrnn_heap *heap, uint32_t count) {
    lrnn_team *team = p->job->dataset->team;
    const size_t size = p->values ? p->starts[count - 1] + query_at(p, count - 1)->size : 0;
    if (p->values)
        memset(p->values, 0, size * sizeof *p->values);
    if (p->losses)
        memset(p->losses, 0, count * sizeof *p->losses);
    return predict_groups(p, heap) && lrnn_reduce(team, &heap->error, p->values, size, LRNN_ADD_DOUBLES) &&
           lrnn_reduce(team, &heap->error, p->losses, p->losses ? count : 0, LRNN_ADD_DOUBLES);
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
    ok = ok && (job->dataset->team ? predict_in_team(&p, heap, count) : predict_groups(&p, heap));
    lrnn_release_batch(&p.batch, heap);
    lrnn_release(heap, p.starts, count * sizeof *p.starts);
    return ok;
}
