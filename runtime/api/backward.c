/* The forward and the backward pass, for a larger model that has this one as a layer.
 *
 * Values with dropout, and the gradients of weights, come from the kept networks. The gradients of facts cannot, since
 * merging has made one neuron of equal facts. For those, each example is ground again and each query is traced. */
#include "api/instance.h"

#include "engine/parallel.h"
#include "explain/trace.h"

#include <string.h>

/* A row whose gradient is wanted. */
typedef struct {
    uint32_t atom, size;
    const double *value;
    double *gradient;
} wanted_fact;

typedef struct {
    lrnn_instance *instance;
    lrnn_data *data;
    lrnn_selection queries;
    lrnn_batch batch;
    uint64_t dropout_seed;
    double *values;            /* of a forward pass; else NULL */
    const double *adjoints;    /* of a backward pass */
    LRNN_ARRAY(size_t) starts; /* of each query's elements, in `values` or `adjoints` */
    lrnn_words outputs;
    LRNN_ARRAY(double) scratch;

    double *const *fact_gradients;
    LRNN_ARRAY(wanted_fact) facts;
    lrnn_words credited; /* for each atom, the last query whose gradient one of its rows has taken */
} layer_job;

/* The seed of one example. The evaluator wants an odd one, or 0 for no dropout. */
static uint64_t dropout_seed(const layer_job *job, const lrnn_group *group) {
    return job->dropout_seed ? (job->dropout_seed * 0x9e3779b97f4a7c15u + group->example) * 0x94d049bb133111ebu | 1 : 0;
}

/* ---- The kept networks ---- */

static bool seed_output(layer_job *job, lrnn_evaluator *evaluator, const lrnn_output *output, const double *adjoint) {
    if (!LRNN_RESERVE(&job->instance->heap, job->scratch, 2 * (size_t)output->size))
        return false;
    double *value = job->scratch.items, *slope = memcpy(value + output->size, adjoint, output->size * sizeof *adjoint);
    lrnn_read_output(value, evaluator, output);
    lrnn_chain_through_link(slope, value, output->size, (lrnn_link)output->link);
    lrnn_seed(evaluator, output, slope);
    return true;
}

static bool run_group(layer_job *job, lrnn_evaluator *evaluator, lrnn_scheduler *scheduler, const lrnn_group *group) {
    const uint32_t *next = job->batch.next.items;
    job->outputs.count = 0;
    for (uint32_t at = group->first; at != LRNN_NONE; at = next[at]) {
        const uint32_t output = lrnn_selected(&job->queries, at)->output;
        if (output != LRNN_NONE && !LRNN_PUSH(&job->instance->heap, job->outputs, output))
            return false;
    }
    if (job->outputs.count == 0)
        return true;
    const lrnn_network *network = job->queries.dataset->examples[group->example].network;
    const lrnn_schedule *cone = lrnn_cone(scheduler, network, job->outputs.items, job->outputs.count);
    lrnn_seed_dropout(evaluator, dropout_seed(job, group));
    if (!cone || !lrnn_forward(evaluator, cone))
        return false;
    const lrnn_output *output = lrnn_outputs(cone);
    for (uint32_t at = group->first; at != LRNN_NONE; at = next[at]) {
        if (lrnn_selected(&job->queries, at)->output == LRNN_NONE)
            continue;
        if (job->values)
            lrnn_read_output(job->values + job->starts.items[at], evaluator, output++);
        else if (!seed_output(job, evaluator, output++, job->adjoints + job->starts.items[at]))
            return false;
    }
    if (!job->values)
        lrnn_backward(evaluator, job->instance->gradient.items);
    return true;
}

static bool run_networks(layer_job *job) {
    lrnn_instance *instance = job->instance;
    lrnn_evaluator *evaluator = lrnn_evaluator_new(&instance->heap, instance->model);
    lrnn_scheduler *scheduler = lrnn_scheduler_new(&instance->heap, instance->model);
    bool is_going =
        evaluator && scheduler && lrnn_use_threads(evaluator, lrnn_settings_of(instance).threads, !job->values);
    if (is_going)
        lrnn_use_weights(evaluator, instance->parameters->values);
    for (uint32_t g = 0; is_going && g < job->batch.groups.count; g++)
        is_going = run_group(job, evaluator, scheduler, &job->batch.groups.items[g]);
    lrnn_blame_nan(&instance->heap.error, instance->parameters, &job->queries);
    lrnn_scheduler_free(scheduler);
    lrnn_evaluator_free(evaluator);
    return is_going;
}

static bool differentiate_weights(layer_job *job) {
    lrnn_instance *instance = job->instance;
    const uint32_t real_size = instance->model->real_size;
    if (!lrnn_reserve_reals(&instance->heap, &instance->gradient, instance->parameters->count, real_size))
        return false;
    memset(instance->gradient.items, 0, instance->gradient.count * real_size);
    return run_networks(job);
}

/* ---- Facts ---- */

static bool is_wanted(const layer_job *job, uint32_t table) {
    return job->fact_gradients[table] && job->data->columns.facts.items[table].table.values;
}

static bool list_facts(layer_job *job, lrnn_row_reader *rows, uint32_t example) {
    job->facts.count = job->credited.count = 0;
    for (uint32_t i = 0; i < job->data->columns.facts.count; i++) {
        const lrnn_column_table *entry = &job->data->columns.facts.items[i];
        if (!is_wanted(job, i) || entry->predicate == LRNN_NONE)
            continue;
        const lrnn_row_range range = lrnn_rows_of(entry, example, false);
        const size_t size = entry->table.value_size;
        if (!LRNN_RESERVE(rows->heap, job->scratch, size))
            return false;
        for (uint32_t place = range.first; place < range.end; place++) {
            const size_t row = lrnn_row_at(entry, place);
            uint32_t constants[LRNN_MAX_ARITY];
            if (!lrnn_read_row(constants, rows, &entry->table, (uint32_t)row))
                return false;
            const wanted_fact fact = {lrnn_find_atom(rows->grounder, entry->predicate, constants), (uint32_t)size,
                                      entry->table.values + row * size, job->fact_gradients[i] + row * size};
            if (!LRNN_PUSH(rows->heap, job->facts, fact))
                return false;
        }
    }
    while (job->credited.count < lrnn_atom_count(rows->grounder))
        if (!LRNN_PUSH(rows->heap, job->credited, LRNN_NONE))
            return false;
    return true;
}

/* Of the rows that state one atom, the gradient goes to the first whose value is the one that counted. */
static void credit_fact(layer_job *job, const lrnn_tracer *tracer, const wanted_fact *fact, uint32_t query) {
    const lrnn_probe probe = lrnn_probe_fact(tracer, fact->atom);
    double *elements = job->scratch.items;
    if (probe == LRNN_NONE || job->credited.items[fact->atom] == query || lrnn_probe_size(tracer, probe) != fact->size)
        return;
    lrnn_probe_value(elements, tracer, probe);
    for (uint32_t e = 0; e < fact->size; e++)
        if (elements[e] != fact->value[e] && elements[e] != (float)fact->value[e])
            return;
    job->credited.items[fact->atom] = query;
    lrnn_probe_gradient(elements, tracer, probe);
    for (uint32_t e = 0; e < fact->size; e++)
        fact->gradient[e] += elements[e];
}

static bool trace_group(layer_job *job, lrnn_row_reader *rows, lrnn_tracer *tracer, const lrnn_group *group) {
    const lrnn_parameters *parameters = job->instance->parameters;
    const uint32_t example = job->queries.dataset->examples[group->example].number - 1, *next = job->batch.next.items;
    bool is_going = lrnn_state_rows(rows, &job->data->columns, example);
    for (uint32_t i = 0, at = group->first; is_going && i < group->count; i++, at = next[at])
        is_going = lrnn_ask_query(rows->grounder, lrnn_selected(&job->queries, at));
    if (!is_going || !lrnn_ground(rows->grounder) || !list_facts(job, rows, example))
        return false;
    lrnn_seed_trace_dropout(tracer, dropout_seed(job, group));
    uint32_t count;
    const lrnn_answer *answer = lrnn_answers(rows->grounder, &count);
    for (uint32_t at = group->first; count-- > 0; at = next[at], answer++) {
        if (answer->atom == LRNN_NONE)
            continue;
        if (!lrnn_trace(tracer, rows->grounder, parameters->values, parameters->count, answer->atom) ||
            !lrnn_trace_backward(tracer, job->adjoints + job->starts.items[at]))
            return false;
        for (uint32_t i = 0; i < job->facts.count; i++)
            credit_fact(job, tracer, &job->facts.items[i], at);
    }
    return true;
}

/* Each query has its own fact hidden, so each is ground by itself. */
static bool trace_each(layer_job *job, lrnn_row_reader *rows, lrnn_tracer *tracer, const lrnn_group *group) {
    for (uint32_t at = group->first; at != LRNN_NONE; at = job->batch.next.items[at])
        if (!trace_group(job, rows, tracer, &(lrnn_group){group->example, at, at, 1}))
            return false;
    return true;
}

static void differentiate_facts(layer_job *job) {
    lrnn_instance *instance = job->instance;
    lrnn_heap *heap = &instance->heap;
    const lrnn_column_tables *tables = &job->data->columns.facts;
    bool is_any_wanted = false;
    for (uint32_t i = 0; i < tables->count; i++) {
        const lrnn_table *table = &tables->items[i].table;
        if (is_wanted(job, i))
            memset(job->fact_gradients[i], 0, table->row_count * table->value_size * sizeof(double));
        is_any_wanted |= is_wanted(job, i);
    }
    if (!is_any_wanted)
        return;
    const lrnn_grounder_options options = lrnn_grounding_for(instance->parameters, true);
    lrnn_row_reader rows = {.heap = heap, .grounder = lrnn_grounder_new(heap, instance->model, &options)};
    lrnn_tracer *tracer = lrnn_tracer_new(heap, instance->model, false);
    bool is_going = rows.grounder && tracer;
    for (uint32_t g = 0; is_going && g < job->batch.groups.count; g++)
        is_going = (instance->model->logic->restating ? trace_each : trace_group)(job, &rows, tracer,
                                                                                  &job->batch.groups.items[g]);
    lrnn_tracer_free(tracer);
    lrnn_grounder_free(rows.grounder);
}

/* ---- The calls ---- */

static bool begin_job(layer_job *job, const lrnn_subset *subset, size_t size) {
    lrnn_instance *instance = job->instance = subset->data->instance;
    lrnn_selection *queries = &job->queries;
    job->data = subset->data;
    if (!lrnn_begin_call(instance) || !lrnn_select_subset(queries, instance, subset, false))
        return false;
    if (!lrnn_check_size(instance, queries, size) || !lrnn_check_one_member(instance, "a layer"))
        return false;
    size_t start = 0;
    for (uint32_t i = 0; i < queries->queries.count; start += lrnn_selected(queries, i++)->size)
        if (!LRNN_PUSH(&instance->heap, job->starts, start))
            return false;
    return lrnn_gather_batch(&job->batch, &instance->heap, queries->dataset, queries->queries.items,
                             queries->queries.count);
}

static lrnn_result end_job(layer_job *job) {
    lrnn_heap *heap = &job->instance->heap;
    LRNN_FREE(heap, job->queries.queries);
    lrnn_release_batch(&job->batch, heap);
    LRNN_FREE(heap, job->starts);
    LRNN_FREE(heap, job->outputs);
    LRNN_FREE(heap, job->scratch);
    LRNN_FREE(heap, job->facts);
    LRNN_FREE(heap, job->credited);
    return lrnn_instance_status(job->instance);
}

int lrnn_has_dropout(const lrnn_instance *instance) {
    for (uint32_t i = 0; i < instance->model->stage_count; i++)
        if (instance->model->stages[i].is_random)
            return true;
    return false;
}

lrnn_result lrnn_subset_predict_with_dropout(double *values, size_t size, const lrnn_subset *subset, uint64_t seed) {
    if (!seed || !size || !lrnn_has_dropout(subset->data->instance))
        return lrnn_subset_predict(values, size, subset);
    layer_job job = {.values = values, .dropout_seed = seed};
    if (begin_job(&job, subset, size)) {
        memset(values, 0, size * sizeof *values); /* for queries that cannot be derived */
        run_networks(&job);
    }
    return end_job(&job);
}

lrnn_result lrnn_subset_backward_with_dropout(double *const *fact_gradients, const lrnn_subset *subset,
                                              const double *adjoints, size_t size, uint64_t seed) {
    layer_job job = {.adjoints = adjoints, .fact_gradients = fact_gradients, .dropout_seed = seed};
    if (begin_job(&job, subset, size) && differentiate_weights(&job) && fact_gradients)
        differentiate_facts(&job);
    return end_job(&job);
}

lrnn_result lrnn_subset_backward(double *const *fact_gradients, const lrnn_subset *subset, const double *adjoints,
                                 size_t size) {
    return lrnn_subset_backward_with_dropout(fact_gradients, subset, adjoints, size, 0);
}
