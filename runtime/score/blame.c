#include "score/score.h"

#include "engine/evaluate.h"
#include "explain/trace.h"
#include "score/knowledge.h"

#include <stdio.h>
#include <string.h>

static const lrnn_query *first_failing_query(lrnn_heap *heap, const lrnn_parameters *parameters,
                                             const lrnn_selection *queries) {
    lrnn_evaluator *evaluator = lrnn_evaluator_new(heap, parameters->model);
    lrnn_scheduler *scheduler = lrnn_scheduler_new(heap, parameters->model);
    const lrnn_query *query = NULL;
    if (evaluator)
        lrnn_use_weights(evaluator, parameters->values);
    for (uint32_t i = 0; i < queries->queries.count && heap->error.status == LRNN_OK; i++) {
        query = lrnn_selected(queries, i);
        const lrnn_network *network = queries->dataset->examples[query->example].network;
        const lrnn_schedule *cone =
            query->output == LRNN_NONE || !network ? NULL : lrnn_cone(scheduler, network, &query->output, 1);
        if (cone)
            lrnn_forward(evaluator, cone);
    }
    lrnn_scheduler_free(scheduler);
    lrnn_evaluator_free(evaluator);
    return heap->error.status == LRNN_NAN ? query : NULL;
}

static void trace_query(lrnn_heap *heap, lrnn_parameters *parameters, const lrnn_origin *origin,
                        const lrnn_query *query) {
    const lrnn_grounder_options options = lrnn_grounding_for(parameters, true);
    lrnn_grounder *grounder = origin->restate(origin, heap, &options, query->example);
    lrnn_reader *reader = lrnn_reader_new(heap);
    lrnn_tracer *tracer = lrnn_tracer_new(heap, parameters->model, false);
    uint32_t count;
    if (grounder && reader && tracer && lrnn_ask_again(grounder, reader, parameters->model, query) &&
        lrnn_ground(grounder) && lrnn_answers(grounder, &count)->atom != LRNN_NONE)
        lrnn_trace(tracer, grounder, parameters->values, parameters->count, lrnn_answers(grounder, &count)->atom);
    lrnn_tracer_free(tracer);
    lrnn_reader_free(reader);
    lrnn_grounder_free(grounder);
}

void lrnn_blame_nan(lrnn_error *error, lrnn_parameters *parameters, const lrnn_selection *queries) {
    lrnn_heap heap = {.allocator = parameters->heap.allocator};
    const lrnn_query *query = error->status == LRNN_NAN ? first_failing_query(&heap, parameters, queries) : NULL;
    if (!query)
        return;
    heap.error.status = LRNN_OK;
    trace_query(&heap, parameters, queries->origin, query);
    const size_t length = strlen(error->message);
    if (heap.error.status == LRNN_NAN)
        snprintf(error->message + length, sizeof error->message - length, "\n  %.800s", heap.error.message);
}
