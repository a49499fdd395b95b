#include "explain/nan.h"

#include "engine/evaluate.h"
#include "explain/trace.h"

#include <string.h>

typedef struct {
    lrnn_heap *heap;
    const lrnn_parameters *parameters;
    uint32_t example;
    lrnn_evaluator *evaluator;
    lrnn_scheduler *scheduler;
    lrnn_tracer *tracer;
} nan_search;

/* Tracing takes time in proportion to the whole example, so it waits for a cone that is known to hold a NaN. */
static bool check_query(nan_search *search, const lrnn_example_visit *visit, const lrnn_query *query) {
    lrnn_error *error = &search->heap->error;
    const lrnn_schedule *cone = lrnn_cone(search->scheduler, visit->example.network, &query->output, 1);
    if (!cone || lrnn_forward(search->evaluator, cone) || error->status != LRNN_NAN)
        return error->status == LRNN_OK;
    uint32_t count;
    const uint32_t atom = lrnn_answers(visit->grounder, &count)[query->output].atom;
    error->status = LRNN_OK;
    if (lrnn_trace(search->tracer, visit->grounder, search->parameters->values, search->parameters->count, atom))
        return true;
    const lrnn_error cause = *error;
    error->status = LRNN_OK;
    return lrnn_fail(error, cause.status, "beneath %.160s in example %u, %.800s", query->text, visit->example.number,
                     cause.message);
}

static bool check_example(void *user, const lrnn_example_visit *visit) {
    nan_search *search = user;
    lrnn_use_weights(search->evaluator, search->parameters->values);
    for (const lrnn_query *query = visit->queries; query < visit->queries + visit->query_count; query++)
        if (query->output != LRNN_NONE && query->is_derivable && !check_query(search, visit, query))
            return false;
    return search->example == 0;
}

bool lrnn_locate_nan(lrnn_heap *heap, lrnn_parameters *parameters, const lrnn_data_files *files, uint32_t example) {
    if (strcmp(files->examples, "-") == 0 || (files->queries && strcmp(files->queries, "-") == 0))
        return false; /* it cannot be read again */
    const lrnn_model *model = parameters->model;
    const lrnn_error before = heap->error;
    heap->error.status = LRNN_OK;
    nan_search search = {heap, parameters, example, .evaluator = lrnn_evaluator_new(heap, model)};
    search.scheduler = lrnn_scheduler_new(heap, model);
    search.tracer = lrnn_tracer_new(heap, model, NULL);
    const lrnn_load_options options = {
        .grounder = {.literal = true, .embed = lrnn_parameters_embed, .user = parameters}, .first_example = example};
    if (heap->error.status == LRNN_OK)
        lrnn_dataset_free(lrnn_dataset_visit(heap, model, files, &options, check_example, &search));
    lrnn_tracer_free(search.tracer);
    lrnn_scheduler_free(search.scheduler);
    lrnn_evaluator_free(search.evaluator);
    const bool is_found = heap->error.status == LRNN_NAN;
    if (!is_found)
        heap->error = before;
    return is_found;
}
