/* The forward and the backward pass, for a larger model that has this one as a layer.
 *
 * A layer without inputs runs the data's own networks. One with inputs grounds its examples once more, with those facts
 * as engine/inputs.h has them, and keeps the schedules. A backward pass runs the forward one again, which costs less
 * than keeping the values of a whole batch, and lets passes come in any order. Items go one by one, unless the networks
 * make a circuit (engine/circuit.h), or go to a device (device/layer.h). */
#include "api/instance.h"

#include "device/layer.h"
#include "engine/circuit.h"
#include "engine/inputs.h"
#include "engine/parallel.h"

#include <string.h>

struct lrnn_layer {
    lrnn_instance *instance;
    lrnn_data *data;
    lrnn_selection queries;
    lrnn_batch examples;
    LRNN_ARRAY(size_t) starts; /* of each query's elements among the values, and then their end */
    lrnn_evaluator *evaluator;
    lrnn_scheduler *scheduler;
    lrnn_words outputs;
    LRNN_ARRAY(double) scratch;

    /* Only with inputs. */
    lrnn_inputs *inputs;
    lrnn_words input_starts; /* for each table of facts; LRNN_NONE unless it is an input */
    size_t input_size;
    LRNN_ARRAY(const lrnn_schedule *) schedules; /* for each example */
    lrnn_arena arena;
    lrnn_circuit circuit;

    /* For a device. */
    lrnn_ports input_ports, output_ports;
    lrnn_device_layer *on_device; /* the last that it ran on, or NULL */
    lrnn_gpu *own_gpu;            /* for the option `device`, or NULL */
};

/* One call. Its arrays have reals of `real_size`, and a row for each item of the batch. */
typedef struct {
    const void *inputs;
    void *values;         /* only going forward */
    const void *adjoints; /* these two only going backward */
    void *input_gradients;
    size_t batch;
    uint32_t real_size;
    uint64_t dropout_seed;
    bool is_backward;
} layer_pass;

/* ---- Grounding with inputs ---- */

static size_t row_size(const lrnn_layer *layer, const lrnn_column_table *entry) {
    if (entry->predicate == LRNN_NONE)
        return entry->table.values ? entry->table.value_size : 1;
    return lrnn_size(layer->instance->model->predicates[entry->predicate].shape);
}

static bool lay_out_inputs(lrnn_layer *layer, const size_t *tables, size_t count) {
    lrnn_heap *heap = &layer->instance->heap;
    const lrnn_column_tables *facts = &layer->data->columns.facts;
    while (layer->input_starts.count < facts->count)
        if (!LRNN_PUSH(heap, layer->input_starts, LRNN_NONE))
            return false;
    for (size_t i = 0; i < count; i++) {
        if (tables[i] >= facts->count || layer->input_starts.items[tables[i]] != LRNN_NONE)
            return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "the table of facts number %zu is %s", tables[i],
                             tables[i] < facts->count ? "named twice" : "not in the data");
        const lrnn_column_table *entry = &facts->items[tables[i]];
        layer->input_starts.items[tables[i]] = (uint32_t)layer->input_size;
        layer->input_size += entry->table.row_count * row_size(layer, entry);
        if (layer->input_size > INT32_MAX)
            return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "a layer's inputs have over 2^31 elements");
        if (!lrnn_add_ports(&layer->input_ports, heap, entry->table.row_count, (uint32_t)row_size(layer, entry)))
            return false;
    }
    return true;
}

static bool has_inputs(const lrnn_layer *layer, uint32_t predicate) {
    const lrnn_column_tables *facts = &layer->data->columns.facts;
    for (uint32_t i = 0; predicate != LRNN_NONE && i < facts->count; i++)
        if (facts->items[i].predicate == predicate && layer->input_starts.items[i] != LRNN_NONE)
            return true;
    return false;
}

static bool state_table_with_inputs(const lrnn_layer *layer, lrnn_row_reader *rows, uint32_t table, uint32_t example) {
    const lrnn_column_table *entry = &layer->data->columns.facts.items[table];
    const lrnn_row_range range = lrnn_rows_of(entry, example, false);
    const uint32_t start = layer->input_starts.items[table], size = (uint32_t)row_size(layer, entry);
    lrnn_graph *graph = lrnn_grounder_wiring(rows->grounder)->db->graph;
    bool ok = true;
    for (uint32_t place = range.first; ok && place < range.end; place++) {
        const uint32_t row = lrnn_row_at(entry, place);
        uint32_t constants[LRNN_MAX_ARITY], value = LRNN_TRUE;
        if (start != LRNN_NONE)
            value = lrnn_input_neuron(graph, entry->predicate, start + row * size);
        else if (entry->table.values)
            value = lrnn_value_neuron(graph, entry->predicate, entry->table.values + (size_t)row * size);
        ok = lrnn_read_row(constants, rows, &entry->table, row) &&
             lrnn_state_varied_fact(rows->grounder, entry->predicate, constants, value);
    }
    return ok;
}

/* `plain` has the tables of the predicates without inputs, and `varied` the numbers of the others. */
static bool ground_example(lrnn_layer *layer, lrnn_row_reader *rows, const lrnn_columns *plain,
                           const lrnn_words *varied, const lrnn_group *group) {
    const uint32_t example = layer->queries.dataset->examples[group->example].number - 1;
    bool ok = lrnn_state_rows(rows, plain, example);
    for (uint32_t i = 0; ok && i < varied->count; i++)
        ok = state_table_with_inputs(layer, rows, varied->items[i], example);
    for (uint32_t at = group->first; ok && at != LRNN_NONE; at = layer->examples.next.items[at])
        ok = lrnn_ask_query(rows->grounder, lrnn_selected(&layer->queries, at));
    const lrnn_network *network = ok ? lrnn_ground(rows->grounder) : NULL;
    if (!network)
        return false;
    const lrnn_schedule *schedule = lrnn_network_schedule(network);
    schedule = lrnn_arena_copy(rows->heap, &layer->arena, schedule, lrnn_schedule_size(schedule));
    return schedule && LRNN_PUSH(rows->heap, layer->schedules, schedule);
}

static bool ground_with_inputs(lrnn_layer *layer) {
    lrnn_instance *instance = layer->instance;
    lrnn_heap *heap = &instance->heap;
    const lrnn_column_tables *facts = &layer->data->columns.facts;
    lrnn_columns plain = {.heap = heap, .model = instance->model}; /* it borrows the tables */
    lrnn_words varied = {0};
    const lrnn_grounder_options options = lrnn_grounding_for(instance->parameters, false);
    lrnn_row_reader rows = {.heap = heap, .grounder = lrnn_grounder_new(heap, &layer->inputs->model, &options)};
    bool ok = rows.grounder;
    for (uint32_t i = 0; ok && i < facts->count; i++)
        ok = has_inputs(layer, facts->items[i].predicate) ? LRNN_PUSH(heap, varied, i)
                                                          : LRNN_PUSH(heap, plain.facts, facts->items[i]);
    for (uint32_t g = 0; ok && g < layer->examples.groups.count; g++)
        ok = ground_example(layer, &rows, &plain, &varied, &layer->examples.groups.items[g]);
    lrnn_grounder_free(rows.grounder);
    LRNN_FREE(heap, plain.facts);
    LRNN_FREE(heap, varied);
    return lrnn_check_parameters(instance) && ok;
}

/* ---- Making and freeing ---- */

static bool make_circuit(lrnn_layer *layer) {
    layer->circuit = lrnn_empty_circuit(&layer->instance->heap, layer->inputs, layer->input_size);
    bool ok = true;
    for (uint32_t g = 0; ok && g < layer->examples.groups.count; g++) {
        const lrnn_output *next = lrnn_outputs(layer->schedules.items[g]);
        ok = lrnn_add_gates(&layer->circuit, layer->schedules.items[g]);
        for (uint32_t at = layer->examples.groups.items[g].first; ok && at != LRNN_NONE;
             at = layer->examples.next.items[at]) {
            const lrnn_query *query = lrnn_selected(&layer->queries, at);
            ok = lrnn_add_circuit_output(&layer->circuit, layer->starts.items[at], query->size,
                                         query->output == LRNN_NONE ? NULL : next++,
                                         query->constant ? *query->constant : 0);
        }
    }
    return ok;
}

static bool list_queries(lrnn_layer *layer, const lrnn_subset *subset) {
    lrnn_heap *heap = &layer->instance->heap;
    lrnn_selection *queries = &layer->queries;
    if (!lrnn_select_subset(queries, layer->instance, subset, false) || !LRNN_PUSH(heap, layer->starts, 0))
        return false;
    for (uint32_t i = 0; i < queries->queries.count; i++) {
        const size_t size = lrnn_selected(queries, i)->size, end = layer->starts.items[i] + size;
        if (!LRNN_PUSH(heap, layer->starts, end) || !LRNN_RESERVE(heap, layer->scratch, 2 * size))
            return false;
    }
    return lrnn_gather_batch(&layer->examples, heap, queries->dataset, queries->queries.items, queries->queries.count);
}

static bool prepare_layer(lrnn_layer *layer, const size_t *tables, size_t count) {
    lrnn_instance *instance = layer->instance;
    lrnn_heap *heap = &instance->heap;
    if (count == 0) {
        layer->scheduler = lrnn_scheduler_new(heap, instance->model);
        layer->evaluator = lrnn_evaluator_new(heap, instance->model);
        return layer->scheduler && layer->evaluator &&
               lrnn_use_threads(layer->evaluator, lrnn_settings_of(instance).threads, true);
    }
    if (!lay_out_inputs(layer, tables, count) || !(layer->inputs = lrnn_inputs_new(heap, instance->model)))
        return false;
    layer->evaluator = lrnn_evaluator_new(heap, &layer->inputs->model);
    return layer->evaluator && ground_with_inputs(layer) && make_circuit(layer);
}

lrnn_layer *lrnn_layer_new(const lrnn_subset *subset, const size_t *tables, size_t count) {
    lrnn_instance *instance = subset->data->instance;
    lrnn_layer *layer = lrnn_begin_call(instance) ? lrnn_allocate(&instance->heap, sizeof *layer) : NULL;
    if (!layer)
        return NULL;
    *layer = (lrnn_layer){.instance = instance, .data = subset->data};
    if (list_queries(layer, subset) && prepare_layer(layer, tables, count))
        return layer;
    lrnn_layer_free(layer);
    return NULL;
}

void lrnn_layer_free(lrnn_layer *layer) {
    if (!layer)
        return;
    lrnn_heap *heap = &layer->instance->heap;
    lrnn_device_layer_free(layer->on_device);
    lrnn_gpu_free(layer->own_gpu);
    LRNN_FREE(heap, layer->input_ports.runs);
    LRNN_FREE(heap, layer->output_ports.runs);
    lrnn_evaluator_free(layer->evaluator);
    lrnn_scheduler_free(layer->scheduler);
    lrnn_release_circuit(&layer->circuit);
    lrnn_inputs_free(layer->inputs, heap);
    lrnn_release_batch(&layer->examples, heap);
    lrnn_arena_free(heap, &layer->arena);
    LRNN_FREE(heap, layer->queries.queries);
    LRNN_FREE(heap, layer->starts);
    LRNN_FREE(heap, layer->outputs);
    LRNN_FREE(heap, layer->scratch);
    LRNN_FREE(heap, layer->input_starts);
    LRNN_FREE(heap, layer->schedules);
    lrnn_release(heap, layer, sizeof *layer);
}

/* ---- Passes ---- */

static size_t value_size(const lrnn_layer *layer) {
    return layer->starts.items[layer->queries.queries.count];
}

/* Its outputs are those of the example's queries that have one, in their order. NULL if memory runs out. */
static const lrnn_schedule *schedule_of(lrnn_layer *layer, uint32_t number) {
    static const lrnn_schedule no_neurons = {0};
    if (layer->inputs)
        return layer->schedules.items[number];
    const lrnn_group *group = &layer->examples.groups.items[number];
    layer->outputs.count = 0;
    for (uint32_t at = group->first; at != LRNN_NONE; at = layer->examples.next.items[at]) {
        const uint32_t output = lrnn_selected(&layer->queries, at)->output;
        if (output != LRNN_NONE && !LRNN_PUSH(&layer->instance->heap, layer->outputs, output))
            return NULL;
    }
    const lrnn_network *network = layer->queries.dataset->examples[group->example].network;
    return layer->outputs.count ? lrnn_cone(layer->scheduler, network, layer->outputs.items, layer->outputs.count)
                                : &no_neurons;
}

/* `start` is the query's place in the pass's values, and `output` is NULL if it has none. */
static bool write_value(lrnn_layer *layer, const layer_pass *pass, size_t start, const lrnn_query *query,
                        const lrnn_output *output) {
    double *value = layer->scratch.items;
    const lrnn_link link = lrnn_read_logits(value, layer->evaluator, query, output);
    bool is_finite = true;
    if (link != LRNN_LINK_NONE)
        lrnn_apply_link(value, query->size, link);
    for (uint32_t e = 0; e < query->size; e++) {
        lrnn_set_real(pass->values, start + e, pass->real_size, value[e]);
        is_finite &= isfinite(value[e]) != 0;
    }
    return is_finite ||
           lrnn_check_prediction(&layer->instance->heap.error, query->text,
                                 layer->queries.dataset->examples[query->example].number, value, query->size);
}

static void seed_output(lrnn_layer *layer, const layer_pass *pass, size_t start, const lrnn_output *output) {
    double *slope = layer->scratch.items, *value = slope + output->size;
    for (uint32_t e = 0; e < output->size; e++)
        slope[e] = lrnn_get_real(pass->adjoints, start + e, pass->real_size);
    if (output->link != LRNN_LINK_NONE) {
        lrnn_read_output(value, layer->evaluator, output);
        lrnn_chain_through_link(slope, value, output->size, (lrnn_link)output->link);
    }
    lrnn_seed(layer->evaluator, output, slope);
}

static bool run_example(lrnn_layer *layer, const layer_pass *pass, size_t item, uint32_t number) {
    const lrnn_group *group = &layer->examples.groups.items[number];
    const lrnn_schedule *schedule = schedule_of(layer, number);
    if (!schedule)
        return false;
    const uint64_t example = item * layer->queries.dataset->example_count + group->example;
    lrnn_seed_dropout(layer->evaluator, lrnn_seed_of_example(pass->dropout_seed, example));
    if (!lrnn_forward(layer->evaluator, schedule))
        return lrnn_name_nan(&layer->instance->heap.error, schedule, lrnn_selected(&layer->queries, group->first),
                             layer->queries.dataset->examples[group->example].number);
    const lrnn_output *next = lrnn_outputs(schedule);
    for (uint32_t at = group->first; at != LRNN_NONE; at = layer->examples.next.items[at]) {
        const lrnn_query *query = lrnn_selected(&layer->queries, at);
        const lrnn_output *output = query->output == LRNN_NONE ? NULL : next++;
        const size_t start = item * value_size(layer) + layer->starts.items[at];
        if (pass->is_backward && output)
            seed_output(layer, pass, start, output);
        else if (!pass->is_backward && !write_value(layer, pass, start, query, output))
            return false;
    }
    if (pass->is_backward)
        lrnn_backward(layer->evaluator, layer->instance->gradient.items);
    return true;
}

static bool check_inputs(const lrnn_layer *layer, const layer_pass *pass) {
    for (size_t i = 0; i < pass->batch * layer->input_size; i++)
        if (!isfinite(lrnn_get_real(pass->inputs, i, pass->real_size)))
            return lrnn_fail(&layer->instance->heap.error, LRNN_BAD_INPUT,
                             "the values of facts must be finite, but element %zu of the inputs is not", i);
    return true;
}

static bool clear_gradient(lrnn_instance *instance) {
    const uint32_t real_size = instance->model->real_size;
    if (!lrnn_reserve_reals(&instance->heap, &instance->gradient, instance->parameters->count, real_size))
        return false;
    memset(instance->gradient.items, 0, instance->gradient.count * real_size);
    return true;
}

static void run_items(lrnn_layer *layer, const layer_pass *pass) {
    if (layer->input_size && pass->batch && pass->is_backward)
        memset(pass->input_gradients, 0, pass->batch * layer->input_size * pass->real_size);
    lrnn_use_weights(layer->evaluator, layer->instance->parameters->values);
    bool ok = check_inputs(layer, pass);
    for (size_t item = 0; ok && item < pass->batch; item++) {
        if (layer->input_size) {
            const size_t offset = item * layer->input_size * pass->real_size;
            layer->inputs->values = (const char *)pass->inputs + offset;
            layer->inputs->gradients = pass->is_backward ? (char *)pass->input_gradients + offset : NULL;
            layer->inputs->real_size = pass->real_size;
        }
        for (uint32_t number = 0; ok && number < layer->examples.groups.count; number++)
            ok = run_example(layer, pass, item, number);
    }
}

/* False if it leaves the pass to run_items. */
static bool run_circuit(lrnn_layer *layer, const layer_pass *pass) {
    if (pass->real_size != sizeof(float))
        return false;
    return pass->is_backward ? lrnn_circuit_backward(pass->input_gradients, &layer->circuit, pass->inputs,
                                                     pass->adjoints, pass->batch)
                             : lrnn_circuit_forward(pass->values, &layer->circuit, pass->inputs, pass->batch);
}

/* ---- Passes on a device ---- */

static bool translate_examples(lrnn_device_layer *translated, lrnn_layer *layer) {
    for (uint32_t g = 0; g < layer->examples.groups.count; g++) {
        const lrnn_group *group = &layer->examples.groups.items[g];
        const lrnn_schedule *schedule = schedule_of(layer, g);
        if (!schedule || !lrnn_add_layer_example(translated, schedule, group->example))
            return false;
        for (uint32_t at = group->first; at != LRNN_NONE; at = layer->examples.next.items[at])
            if (!lrnn_add_layer_query(translated, at, lrnn_selected(&layer->queries, at)))
                return false;
    }
    const lrnn_device_traits *traits = lrnn_traits_of(lrnn_gpu_of(translated)->device);
    return lrnn_finish_device_layer(translated, layer->queries.dataset->example_count,
                                    lrnn_usable_bytes(traits, &layer->instance->settings));
}

static bool move_to_gpu(lrnn_layer *layer, lrnn_gpu *gpu) {
    lrnn_instance *instance = layer->instance;
    lrnn_device_layer_free(layer->on_device);
    layer->on_device = NULL;
    layer->output_ports.runs.count = layer->output_ports.count = layer->output_ports.element_count = 0;
    for (uint32_t i = 0; i < layer->queries.queries.count; i++)
        if (!lrnn_add_ports(&layer->output_ports, &instance->heap, 1, lrnn_selected(&layer->queries, i)->size))
            return false;
    lrnn_device_layer *translated =
        lrnn_device_layer_new(gpu, instance->model, layer->inputs, &layer->input_ports, &layer->output_ports);
    if (translated && translate_examples(translated, layer))
        layer->on_device = translated;
    else
        lrnn_device_layer_free(translated);
    return layer->on_device;
}

static bool run_on_gpu(lrnn_layer *layer, lrnn_gpu *gpu, const lrnn_device_pass *pass) {
    const bool is_there = layer->on_device && lrnn_gpu_of(layer->on_device) == gpu;
    return (is_there || move_to_gpu(layer, gpu)) &&
           lrnn_run_device_layer(layer->on_device, layer->instance->parameters, pass);
}

/* A device takes arrays of the model's precision. False if it met a number that is not finite, or failed. */
static bool run_on_own_gpu(lrnn_layer *layer, const layer_pass *pass) {
    bool is_spoiled = false;
    const lrnn_device_pass there = {.arrays = {[LRNN_GIVEN_INPUTS] = (void *)pass->inputs,
                                               [LRNN_GIVEN_ADJOINTS] = (void *)pass->adjoints,
                                               [LRNN_FOUND_VALUES] = pass->values,
                                               [LRNN_FOUND_INPUT_GRADIENTS] = pass->input_gradients},
                                    .batch = pass->batch,
                                    .dropout_seed = pass->dropout_seed,
                                    .is_spoiled = pass->is_backward ? &is_spoiled : NULL};
    if (!run_on_gpu(layer, layer->own_gpu, &there) || is_spoiled)
        return false;
    for (size_t i = 0; !pass->is_backward && i < pass->batch * value_size(layer); i++)
        if (!isfinite(lrnn_get_real(pass->values, i, pass->real_size)))
            return false;
    return !pass->is_backward || lrnn_fetch_gradient(layer->instance->gradient.items, layer->own_gpu, pass->real_size);
}

/* The same for doubles and a model of floats. Such a pass has one item. */
static bool run_in_floats(lrnn_layer *layer, const layer_pass *pass) {
    const size_t inputs = layer->input_size, values = value_size(layer), count = 2 * inputs + values;
    float *floats = lrnn_allocate(&layer->instance->heap, count * sizeof *floats);
    if (!floats)
        return false;
    float *gradients = floats + inputs, *outputs = gradients + inputs;
    for (size_t i = 0; i < inputs; i++)
        floats[i] = (float)((const double *)pass->inputs)[i];
    for (size_t i = 0; pass->is_backward && i < values; i++)
        outputs[i] = (float)((const double *)pass->adjoints)[i];
    layer_pass narrow = {floats, .batch = 1, sizeof(float), pass->dropout_seed, pass->is_backward};
    narrow.values = pass->is_backward ? NULL : outputs;
    narrow.adjoints = pass->is_backward ? outputs : NULL;
    narrow.input_gradients = pass->is_backward ? gradients : NULL;
    const bool is_done = run_on_own_gpu(layer, &narrow);
    for (size_t i = 0; is_done && pass->is_backward && i < inputs; i++)
        ((double *)pass->input_gradients)[i] = gradients[i];
    for (size_t i = 0; is_done && !pass->is_backward && i < values; i++)
        ((double *)pass->values)[i] = outputs[i];
    lrnn_release(&layer->instance->heap, floats, count * sizeof *floats);
    return is_done;
}

/* On the one that the options name. False if that leaves the pass to the CPU, which also tells where a NaN arose. */
static bool run_on_device(lrnn_layer *layer, const layer_pass *pass) {
    lrnn_instance *instance = layer->instance;
    const lrnn_device *device = lrnn_require_device(instance) ? lrnn_device_of(&instance->settings) : NULL;
    if (!device || pass->batch == 0 || value_size(layer) == 0)
        return false;
    if (!layer->own_gpu || layer->own_gpu->device != device) {
        lrnn_gpu_free(layer->own_gpu);
        layer->own_gpu =
            lrnn_open_gpu(&instance->heap, &instance->settings, instance->parameters, LRNN_HOST_ARRAYS, NULL, 0);
    }
    return layer->own_gpu &&
           (pass->real_size == instance->model->real_size ? run_on_own_gpu : run_in_floats)(layer, pass);
}

/* ---- The calls on a layer ---- */

static void run_pass(lrnn_layer *layer, const layer_pass *pass) {
    lrnn_instance *instance = layer->instance;
    if (!lrnn_check_one_member(instance, "a layer") || (pass->is_backward && !clear_gradient(instance)))
        return;
    if (run_on_device(layer, pass) || instance->heap.error.status != LRNN_OK)
        return;
    const lrnn_float_mode mode = lrnn_flush_denormals();
    if (!run_circuit(layer, pass))
        run_items(layer, pass);
    lrnn_restore_float_mode(mode);
    if (!layer->inputs)
        lrnn_blame_nan(&instance->heap.error, instance->parameters, &layer->queries);
}

lrnn_result lrnn_layer_forward(void *values, lrnn_layer *layer, const void *inputs, size_t batch, uint64_t seed) {
    lrnn_instance *instance = layer->instance;
    if (lrnn_begin_call(instance) && lrnn_check_learned(instance)) {
        lrnn_warn_of_new_atoms(instance);
        run_pass(layer, &(layer_pass){.inputs = inputs,
                                      .values = values,
                                      .batch = batch,
                                      .real_size = instance->model->real_size,
                                      .dropout_seed = seed});
    }
    return lrnn_instance_status(instance);
}

lrnn_result lrnn_layer_backward(void *input_gradients, lrnn_layer *layer, const void *inputs, const void *adjoints,
                                size_t batch, uint64_t seed) {
    lrnn_instance *instance = layer->instance;
    if (lrnn_begin_call(instance))
        run_pass(layer, &(layer_pass){.inputs = inputs,
                                      .adjoints = adjoints,
                                      .input_gradients = input_gradients,
                                      .batch = batch,
                                      .real_size = instance->model->real_size,
                                      .dropout_seed = seed,
                                      .is_backward = true});
    return lrnn_instance_status(instance);
}

lrnn_gpu *lrnn_gpu_new(lrnn_instance *instance, int card, const size_t *weights, size_t count) {
    if (!lrnn_begin_call(instance) || (card < 0 && !lrnn_require_device(instance)))
        return NULL;
    return lrnn_open_gpu(&instance->heap, &instance->settings, instance->parameters, card, weights, count);
}

/* `there` has the arrays that are not in `pass`. */
static lrnn_result run_given_pass(lrnn_layer *layer, const lrnn_gpu_pass *pass, lrnn_device_pass there) {
    lrnn_instance *instance = layer->instance;
    there.arrays[LRNN_GIVEN_INPUTS] = (void *)pass->inputs;
    there.arrays[LRNN_GIVEN_WEIGHTS] = (void *)pass->weights;
    there.batch = pass->batch;
    there.dropout_seed = pass->seed;
    there.name = pass->name;
    there.stream = pass->stream;
    if (pass->gpu->heap != &instance->heap)
        lrnn_fail(&instance->heap.error, LRNN_BAD_INPUT, "the layer and the GPU are of different instances");
    else if (lrnn_check_one_member(instance, "a layer"))
        run_on_gpu(layer, pass->gpu, &there);
    return lrnn_instance_status(instance);
}

lrnn_result lrnn_layer_forward_on_gpu(void *values, lrnn_layer *layer, const lrnn_gpu_pass *pass) {
    if (!lrnn_begin_call(layer->instance) || !lrnn_check_learned(layer->instance))
        return lrnn_instance_status(layer->instance);
    lrnn_warn_of_new_atoms(layer->instance);
    return run_given_pass(layer, pass, (lrnn_device_pass){.arrays[LRNN_FOUND_VALUES] = values});
}

lrnn_result lrnn_layer_backward_on_gpu(void *input_gradients, void *weight_gradients, lrnn_layer *layer,
                                       const lrnn_gpu_pass *pass, const void *adjoints) {
    if (!lrnn_begin_call(layer->instance))
        return lrnn_instance_status(layer->instance);
    return run_given_pass(layer, pass,
                          (lrnn_device_pass){.arrays = {[LRNN_GIVEN_ADJOINTS] = (void *)adjoints,
                                                        [LRNN_FOUND_INPUT_GRADIENTS] = input_gradients,
                                                        [LRNN_FOUND_WEIGHT_GRADIENTS] = weight_gradients}});
}

/* ---- The calls on a subset, which make a layer for one pass ---- */

int lrnn_has_dropout(const lrnn_instance *instance) {
    for (uint32_t i = 0; i < instance->model->stage_count; i++)
        if (instance->model->stages[i].is_random)
            return true;
    return false;
}

lrnn_result lrnn_subset_predict_with_dropout(double *values, size_t size, const lrnn_subset *subset, uint64_t seed) {
    lrnn_instance *instance = subset->data->instance;
    if (!seed || !size || !lrnn_has_dropout(instance))
        return lrnn_subset_predict(values, size, subset);
    lrnn_layer *layer = lrnn_layer_new(subset, NULL, 0);
    if (layer && lrnn_check_size(instance, &layer->queries, size))
        run_pass(layer, &(layer_pass){.values = values, .batch = 1, .real_size = sizeof(double), .dropout_seed = seed});
    lrnn_layer_free(layer);
    return lrnn_instance_status(instance);
}

/* The inputs are the values that their tables have. */
static void differentiate_tables(double *const *gradients, lrnn_layer *layer, const double *adjoints, uint64_t seed) {
    lrnn_heap *heap = &layer->instance->heap;
    const lrnn_words *starts = &layer->input_starts;
    const lrnn_column_table *tables = layer->data->columns.facts.items;
    double *inputs = lrnn_allocate(heap, 2 * layer->input_size * sizeof *inputs);
    if (!inputs)
        return;
    double *found = inputs + layer->input_size;
    for (uint32_t i = 0; i < starts->count; i++)
        if (starts->items[i] != LRNN_NONE)
            memcpy(inputs + starts->items[i], tables[i].table.values,
                   tables[i].table.row_count * tables[i].table.value_size * sizeof *inputs);
    run_pass(layer, &(layer_pass){.inputs = inputs,
                                  .adjoints = adjoints,
                                  .input_gradients = found,
                                  .batch = 1,
                                  .real_size = sizeof(double),
                                  .dropout_seed = seed,
                                  .is_backward = true});
    for (uint32_t i = 0; gradients && i < starts->count; i++)
        if (starts->items[i] != LRNN_NONE)
            memcpy(gradients[i], found + starts->items[i],
                   tables[i].table.row_count * tables[i].table.value_size * sizeof *inputs);
    lrnn_release(heap, inputs, 2 * layer->input_size * sizeof *inputs);
}

lrnn_result lrnn_subset_backward_with_dropout(double *const *fact_gradients, const lrnn_subset *subset,
                                              const double *adjoints, size_t size, uint64_t seed) {
    lrnn_instance *instance = subset->data->instance;
    const lrnn_column_tables *facts = &subset->data->columns.facts;
    LRNN_ARRAY(size_t) wanted = {0};
    bool ok = lrnn_begin_call(instance);
    for (uint32_t i = 0; ok && fact_gradients && i < facts->count; i++)
        if (fact_gradients[i] && facts->items[i].table.values)
            ok = LRNN_PUSH(&instance->heap, wanted, i);
    lrnn_layer *layer = ok ? lrnn_layer_new(subset, wanted.items, wanted.count) : NULL;
    if (layer && lrnn_check_size(instance, &layer->queries, size))
        differentiate_tables(fact_gradients, layer, adjoints, seed);
    lrnn_layer_free(layer);
    LRNN_FREE(&instance->heap, wanted);
    return lrnn_instance_status(instance);
}

lrnn_result lrnn_subset_backward(double *const *fact_gradients, const lrnn_subset *subset, const double *adjoints,
                                 size_t size) {
    return lrnn_subset_backward_with_dropout(fact_gradients, subset, adjoints, size, 0);
}
