#include "score/worker.h"

bool lrnn_worker_start(lrnn_worker *worker, const lrnn_heap *parent, const lrnn_model *model,
                       const lrnn_dataset *dataset) {
    *worker = (lrnn_worker){.heap = {.allocator = parent->allocator}, .dataset = dataset};
    worker->evaluator = lrnn_evaluator_new(&worker->heap, model);
    return worker->evaluator != NULL;
}

void lrnn_worker_stop(lrnn_worker *worker) {
    lrnn_evaluator_free(worker->evaluator);
    LRNN_FREE(&worker->heap, worker->scratch);
}

bool lrnn_worker_forward(lrnn_worker *worker, const lrnn_schedule *schedule, const lrnn_query *query) {
    if (lrnn_forward(worker->evaluator, schedule))
        return true;
    lrnn_error *error = &worker->heap.error;
    if (error->status != LRNN_NAN)
        return false;
    error->status = LRNN_OK;
    return lrnn_fail(error, LRNN_NAN, "a value is NaN beneath %s in example %u",
                     schedule->output_count == 1 ? query->text : "the queries",
                     worker->dataset->examples[query->example].number);
}

static void read_constant(double *elements, const lrnn_query *query) {
    for (uint32_t e = 0; e < query->size; e++)
        elements[e] = query->constant ? query->constant[e] : 0;
}

static bool has_neuron(const lrnn_output *output) {
    return output && output->value != LRNN_NONE;
}

bool lrnn_worker_read(double *elements, lrnn_worker *worker, const lrnn_query *query, const lrnn_output *output,
                      uint32_t example) {
    if (has_neuron(output))
        lrnn_read_output(elements, worker->evaluator, output);
    else
        read_constant(elements, query);
    return lrnn_check_prediction(&worker->heap.error, query->text, example, elements, query->size);
}

void lrnn_worker_read_argument(double *elements, const lrnn_worker *worker, const lrnn_query *query,
                               const lrnn_output *output) {
    if (has_neuron(output))
        lrnn_read_argument(elements, worker->evaluator, output);
    else
        read_constant(elements, query);
}

double *lrnn_worker_loss(double *sum, lrnn_worker *worker, lrnn_loss loss, const lrnn_query *query,
                         const lrnn_output *output) {
    if (!LRNN_RESERVE(&worker->heap, worker->scratch, 2 * (size_t)query->size))
        return NULL;
    double *stored = worker->scratch.items, *slope = stored + query->size;
    lrnn_link link = LRNN_LINK_NONE;
    if (has_neuron(output)) {
        lrnn_read_stored(stored, worker->evaluator, output);
        link = (lrnn_link)output->link;
    } else {
        read_constant(stored, query);
    }
    *sum += lrnn_query_loss(slope, stored, loss, query->target, query->size, link);
    return slope;
}
