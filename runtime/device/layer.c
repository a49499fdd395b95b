/* Translates a layer's networks once, notes where their ports lie, and runs its passes. run_round shows their parts. */
#include "device/layer.h"

#include "device/translator.h"

#include <string.h>

#define SHARE_FOR_STORE 0.5

typedef struct {
    uint32_t port;
    lrnn_input_place place;
} noted_input;

struct lrnn_device_layer {
    lrnn_gpu *gpu;
    lrnn_heap *heap;
    lrnn_model model; /* with kernels for the stages of inputs */
    LRNN_ARRAY(lrnn_device_stage) stages;
    const lrnn_ports *input_ports, *output_ports;
    lrnn_translator *translator;
    LRNN_ARRAY(lrnn_device_network) networks; /* of the examples */
    lrnn_words numbers;

    /* Until it is finished. */
    lrnn_device_network ports; /* only the words, which open the store */
    LRNN_ARRAY(noted_input) inputs;
    uint32_t next_output; /* of the last example */

    lrnn_buffer store;
    lrnn_port_task of_inputs, of_outputs;
    lrnn_round_task of_members;
    lrnn_device_batch batch;             /* it borrows the memory and the status for each pass */
    uint64_t usable_bytes, memory_bytes; /* the second, that the shared memory had when it was joined */
    uint64_t whole_batch;                /* the items of the one that is joined in one round, or 0 */
};

bool lrnn_add_ports(lrnn_ports *ports, lrnn_heap *heap, uint64_t count, uint32_t size) {
    if (count > INT32_MAX || ports->element_count + count * size > INT32_MAX)
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "a layer's inputs or values have over 2^31 elements");
    const lrnn_port_run run = {ports->element_count, ports->count, size};
    const bool follows = ports->runs.count > 0 && ports->runs.items[ports->runs.count - 1].size == size;
    ports->count += (uint32_t)count;
    ports->element_count += (uint32_t)count * size;
    return count == 0 || follows || LRNN_PUSH(heap, ports->runs, run);
}

/* ---- Making and freeing ---- */

/* lrnn_take_inputs writes the values of an input, so it needs only the kernel that gathers adjoints. */
static bool add_stages(lrnn_device_layer *layer, const lrnn_model *model, const lrnn_inputs *inputs) {
    layer->model = inputs->model;
    for (uint32_t id = 0; id < layer->model.stage_count; id++) {
        const lrnn_device_stage own = model->device_stages[id % model->stage_count];
        const uint32_t size = layer->model.stages[id].size;
        const lrnn_device_stage input = {LRNN_DEVICE_INPUT, .adjoint = own.adjoint};
        const lrnn_device_stage larger = {LRNN_DEVICE_OPERATION, .message_size = size, .adjoint = own.adjoint,
                                          .forward = {"lrnn_larger_forward", size},
                                          .backward = {"lrnn_larger_backward", size}};
        if (!LRNN_PUSH(layer->heap, layer->stages,
                       id < model->stage_count           ? own
                       : lrnn_is_input_stage(inputs, id) ? input
                                                         : larger))
            return false;
    }
    layer->model.device_stages = layer->stages.items;
    return true;
}

/* Returns the first word of a copy in the store, or LRNN_NONE. Without `table` it has zeros. */
static uint32_t add_table(lrnn_device_layer *layer, const void *table, uint64_t words) {
    const uint32_t first = lrnn_add_words(&layer->ports, layer->heap, words);
    if (first != LRNN_NONE && table && words > 0)
        memcpy(layer->ports.words.items + first, table, words * sizeof(uint32_t));
    return first;
}

static lrnn_port_task task_for(lrnn_device_layer *layer, const lrnn_ports *ports) {
    return (lrnn_port_task){.row_size = ports->element_count,
                            .runs =
                                add_table(layer, ports->runs.items, ports->runs.count * LRNN_WORDS_OF(lrnn_port_run)),
                            .run_count = ports->runs.count};
}

lrnn_device_layer *lrnn_device_layer_new(lrnn_gpu *gpu, const lrnn_model *model, const lrnn_inputs *inputs,
                                         const lrnn_ports *input_ports, const lrnn_ports *output_ports) {
    lrnn_heap *heap = gpu->heap;
    lrnn_device_layer *layer = lrnn_allocate(heap, sizeof *layer);
    if (!layer)
        return NULL;
    *layer = (lrnn_device_layer){gpu, heap, *model, .input_ports = input_ports, .output_ports = output_ports};
    gpu->users++;
    layer->batch =
        (lrnn_device_batch){heap, gpu->device, &layer->model, .weights = &gpu->weights, .store = &layer->store};
    layer->of_inputs = task_for(layer, input_ports);
    layer->of_outputs = task_for(layer, output_ports);
    layer->of_outputs.places = add_table(layer, NULL, output_ports->count * LRNN_WORDS_OF(lrnn_output_place));
    if (!inputs || add_stages(layer, model, inputs))
        layer->translator = lrnn_translator_new(heap, &layer->model, true);
    if (heap->error.status != LRNN_OK) {
        lrnn_device_layer_free(layer);
        return NULL;
    }
    layer->batch.phases = lrnn_phases_of(layer->translator);
    return layer;
}

void lrnn_device_layer_free(lrnn_device_layer *layer) {
    if (!layer)
        return;
    lrnn_heap *heap = layer->heap;
    lrnn_gpu *gpu = layer->gpu;
    lrnn_enter_device(gpu->device);
    lrnn_free_batch(&layer->batch);
    lrnn_release_buffer(gpu->device, &layer->store);
    lrnn_leave_device(gpu->device, &(lrnn_error){0});
    gpu->holder = gpu->holder == layer ? NULL : gpu->holder;
    lrnn_gpu_free(gpu);
    for (uint32_t i = 0; i < layer->networks.count; i++)
        lrnn_free_device_network(&layer->networks.items[i], heap);
    lrnn_free_device_network(&layer->ports, heap);
    lrnn_translator_free(layer->translator);
    LRNN_FREE(heap, layer->stages);
    LRNN_FREE(heap, layer->networks);
    LRNN_FREE(heap, layer->numbers);
    LRNN_FREE(heap, layer->inputs);
    lrnn_release(heap, layer, sizeof *layer);
}

lrnn_gpu *lrnn_gpu_of(const lrnn_device_layer *layer) {
    return layer->gpu;
}

/* ---- Examples ---- */

/* An input's only record has its place in a row of inputs. */
static bool note_inputs(lrnn_device_layer *layer) {
    const lrnn_translator *t = layer->translator;
    const lrnn_ports *ports = layer->input_ports;
    for (uint32_t i = 0; i < t->neurons.count; i++) {
        const lrnn_placed_neuron *neuron = &t->neurons.items[i];
        const uint32_t stage = lrnn_stage_of_part(t, neuron->part);
        if (layer->model.device_stages[stage].kind != LRNN_DEVICE_INPUT)
            continue;
        const lrnn_port_element start =
            lrnn_find_port(ports->runs.items, ports->runs.count, t->records.items[neuron->first_record].offset);
        const lrnn_input_place place = {layer->networks.count - 1, lrnn_area_of_part(neuron->part, LRNN_AREA_VALUES),
                                        neuron->row * lrnn_stride(start.size)};
        if (!LRNN_PUSH(layer->heap, layer->inputs, (noted_input){start.port, place}))
            return false;
    }
    return true;
}

bool lrnn_add_layer_example(lrnn_device_layer *layer, const lrnn_schedule *schedule, uint32_t number) {
    if (!LRNN_PUSH(layer->heap, layer->numbers, number) ||
        !LRNN_PUSH(layer->heap, layer->networks, (lrnn_device_network){0}))
        return false;
    layer->next_output = 0;
    lrnn_device_network *network = &layer->networks.items[layer->networks.count - 1];
    return lrnn_translate(network, layer->translator, schedule, lrnn_outputs(schedule), schedule->output_count) &&
           note_inputs(layer);
}

bool lrnn_add_layer_query(lrnn_device_layer *layer, uint32_t port, const lrnn_query *query) {
    lrnn_device_network *network = &layer->networks.items[layer->networks.count - 1];
    const uint32_t reals_of_double = sizeof(double) / layer->model.real_size;
    lrnn_device_output output = {.area = LRNN_NONE};
    if (query->output != LRNN_NONE)
        output = lrnn_device_outputs_of(network)[layer->next_output++];
    const lrnn_output_place place = {
        .example = layer->networks.count - 1,
        .area = output.area,
        .offset = output.offset,
        .link = output.area == LRNN_NONE ? LRNN_LINK_NONE : output.link,
        .seed = output.seed,
        .scratch = network->scratch_count / reals_of_double,
        .stated = query->constant ? add_table(layer, query->constant, query->size * LRNN_WORDS_OF(double)) : LRNN_NONE};
    ((lrnn_output_place *)(layer->ports.words.items + layer->of_outputs.places))[port] = place;
    const uint64_t scratch = network->scratch_count + (place.link ? 2 * (uint64_t)query->size * reals_of_double : 0);
    network->scratch_count = (uint32_t)scratch;
    if (scratch > UINT32_MAX)
        return lrnn_fail(&layer->heap->error, LRNN_NO_MEMORY, "an example has too many queries for a device");
    return layer->heap->error.status == LRNN_OK;
}

/* Sorts them by counting. Each start is first that of the port before, and moves on as its places are written. */
static bool write_inputs(lrnn_device_layer *layer) {
    const uint32_t count = layer->input_ports->count;
    lrnn_port_task *task = &layer->of_inputs;
    task->starts = add_table(layer, NULL, (uint64_t)count + 2);
    task->places = add_table(layer, NULL, layer->inputs.count * LRNN_WORDS_OF(lrnn_input_place));
    if (layer->heap->error.status != LRNN_OK)
        return false;
    uint32_t *starts = layer->ports.words.items + task->starts;
    lrnn_input_place *places = (lrnn_input_place *)(layer->ports.words.items + task->places);
    for (uint32_t i = 0; i < layer->inputs.count; i++)
        starts[layer->inputs.items[i].port + 2]++;
    for (uint32_t port = 0; port < count; port++)
        starts[port + 2] += starts[port + 1];
    for (uint32_t i = 0; i < layer->inputs.count; i++)
        places[starts[layer->inputs.items[i].port + 1]++] = layer->inputs.items[i].place;
    return true;
}

/* Networks that find no room there are sent with each round. */
static bool fill_store(lrnn_device_layer *layer) {
    const uint64_t largest = lrnn_traits_of(layer->gpu->device)->largest_buffer;
    const uint64_t share = (uint64_t)(SHARE_FOR_STORE * (double)layer->usable_bytes);
    const uint64_t most = (share < largest ? share : largest) / sizeof(uint32_t);
    uint64_t words = layer->ports.words.count, end = 0;
    uint32_t count = 0;
    while (count < layer->networks.count && words + layer->networks.items[count].words.count <= most)
        words += layer->networks.items[count++].words.count;
    if (!lrnn_reserve_buffer(layer->gpu->device, &layer->heap->error, &layer->store, words * sizeof(uint32_t)))
        return false;
    lrnn_store_network(&layer->ports, &layer->batch, &end);
    for (uint32_t i = 0; i < count; i++)
        lrnn_store_network(&layer->networks.items[i], &layer->batch, &end);
    return true;
}

bool lrnn_finish_device_layer(lrnn_device_layer *layer, uint32_t example_count, uint64_t usable_bytes) {
    layer->usable_bytes = usable_bytes;
    layer->of_members.numbers = add_table(layer, layer->numbers.items, layer->numbers.count);
    layer->of_members.number_count = example_count;
    lrnn_rest_translator(layer->translator);
    if (!write_inputs(layer))
        return false;
    LRNN_FREE(layer->heap, layer->inputs);
    memset(&layer->inputs, 0, sizeof layer->inputs);
    lrnn_enter_device(layer->gpu->device);
    const bool is_filled = fill_store(layer);
    return lrnn_leave_device(layer->gpu->device, &layer->heap->error) && is_filled;
}

/* ---- Rounds ---- */

/* The bytes for a batch. */
static uint64_t room_of(const lrnn_device_layer *layer) {
    const lrnn_gpu *gpu = layer->gpu;
    uint64_t taken = layer->store.bytes + gpu->weights.buffer.bytes + gpu->offsets.bytes;
    for (int i = 0; i < LRNN_PASS_ARRAYS; i++)
        taken += gpu->copies[i].bytes;
    return taken < layer->usable_bytes ? layer->usable_bytes - taken : 0;
}

/* Joins as many of the members from `first` to `end` as fit. A kernel counts the elements of their items in 32 bits. */
static bool join_round(lrnn_device_layer *layer, uint64_t first, uint64_t end) {
    lrnn_device_batch *batch = &layer->batch;
    const uint32_t examples = layer->networks.count;
    const uint64_t room = room_of(layer), elements = (uint64_t)layer->of_inputs.row_size + layer->of_outputs.row_size;
    const uint64_t last = (first / examples + UINT32_MAX / elements) * examples;
    lrnn_begin_batch(batch);
    for (uint64_t member = first; member < end && member < last; member++) {
        const lrnn_device_network *network = &layer->networks.items[member % examples];
        if (!lrnn_fits_batch(batch, network, room))
            break;
        if (!lrnn_add_to_batch(batch, network, 0, 0))
            return false;
    }
    if (batch->members.count > 0)
        return lrnn_join_batch(batch);
    return lrnn_fail(&layer->heap->error, LRNN_NO_MEMORY,
                     "example %u of the layer needs %.1f MB on %s, but there is room for %.1f MB; run it on the CPU",
                     layer->numbers.items[first % examples] + 1,
                     (double)lrnn_bytes_in_batch(&layer->networks.items[first % examples], layer->model.real_size) /
                         1e6,
                     lrnn_traits_of(batch->device)->name, (double)room / 1e6);
}

static void launch_on_ports(const lrnn_device_layer *layer, const char *kernel, lrnn_port_task task, lrnn_round round,
                            void *array) {
    lrnn_bindings bindings = lrnn_bindings_of(&layer->batch);
    bindings.weights = array;
    task.round = round;
    task.threads = ((round.first_example + round.member_count - 1) / round.example_count + 1) * task.row_size;
    if (array)
        lrnn_launch(layer->gpu->device, kernel, &bindings, &task, sizeof task);
}

static void begin_round(const lrnn_device_layer *layer, const lrnn_device_pass *pass, lrnn_round round) {
    lrnn_bindings bindings = lrnn_bindings_of(&layer->batch);
    lrnn_round_task task = layer->of_members;
    bindings.weights = bindings.tables;
    bindings.tables = NULL;
    task.threads = round.member_count;
    task.is_first = round.first_item == 0 && round.first_example == 0;
    task.seed = pass->dropout_seed;
    task.round = round;
    lrnn_launch(layer->gpu->device, "lrnn_begin_round", &bindings, &task, sizeof task);
    if (task.is_first)
        lrnn_launch_on_weights(layer->gpu, "lrnn_take_weights", pass->arrays[LRNN_GIVEN_WEIGHTS]);
}

/* The batch is joined from member `first` on. */
static void run_round(lrnn_device_layer *layer, const lrnn_device_pass *pass, uint64_t first, bool has_values) {
    lrnn_device_batch *batch = &layer->batch;
    void *const *arrays = pass->arrays;
    const uint32_t examples = layer->networks.count;
    const lrnn_round round = {first / examples, (uint32_t)(first % examples), examples, batch->items.segments,
                              batch->members.count};
    if (!has_values) {
        begin_round(layer, pass, round);
        launch_on_ports(layer, "lrnn_take_inputs", layer->of_inputs, round, arrays[LRNN_GIVEN_INPUTS]);
        lrnn_forward_on_device(batch);
    }
    launch_on_ports(layer, "lrnn_give_values", layer->of_outputs, round, arrays[LRNN_FOUND_VALUES]);
    if (!arrays[LRNN_GIVEN_ADJOINTS])
        return;
    launch_on_ports(layer, "lrnn_take_adjoints", layer->of_outputs, round, arrays[LRNN_GIVEN_ADJOINTS]);
    lrnn_backward_on_device(batch);
    launch_on_ports(layer, "lrnn_give_input_gradients", layer->of_inputs, round, arrays[LRNN_FOUND_INPUT_GRADIENTS]);
}

/* ---- Passes ---- */

/* A batch like the last costs the host only its launches. The arrays of `pass` are on the device. */
static bool run_rounds(lrnn_device_layer *layer, const lrnn_parameters *parameters, const lrnn_device_pass *pass) {
    lrnn_gpu *gpu = layer->gpu;
    lrnn_device_batch *batch = &layer->batch;
    const uint64_t end = pass->batch * layer->networks.count;
    const bool is_joined = layer->whole_batch == pass->batch, is_holder = gpu->holder == layer;
    const bool has_values = is_joined && is_holder && pass->name && pass->name == gpu->held_pass;
    if (!has_values && !lrnn_refresh_weights(gpu, parameters))
        return false;
    if (pass->arrays[LRNN_GIVEN_ADJOINTS])
        lrnn_clear_gradient(gpu, layer->model.real_size);
    batch->has_constants &= is_holder;
    gpu->holder = layer;
    gpu->held_pass = layer->whole_batch = 0;
    for (uint64_t first = 0; first < end; first += batch->members.count) {
        if (!is_joined && !join_round(layer, first, end))
            return false;
        run_round(layer, pass, first, has_values);
    }
    if (pass->arrays[LRNN_FOUND_WEIGHT_GRADIENTS])
        lrnn_launch_on_weights(gpu, "lrnn_give_weight_gradients", pass->arrays[LRNN_FOUND_WEIGHT_GRADIENTS]);
    layer->whole_batch = batch->members.count == end ? pass->batch : 0;
    gpu->held_pass = pass->name;
    return true;
}

static size_t bytes_of_array(const lrnn_device_layer *layer, const lrnn_device_pass *pass, lrnn_pass_array array) {
    const bool is_of_weights = array == LRNN_GIVEN_WEIGHTS || array == LRNN_FOUND_WEIGHT_GRADIENTS;
    const bool is_of_inputs = array == LRNN_GIVEN_INPUTS || array == LRNN_FOUND_INPUT_GRADIENTS;
    const size_t row_size = is_of_inputs ? layer->of_inputs.row_size : layer->of_outputs.row_size;
    return pass->arrays[array]
               ? (is_of_weights ? layer->gpu->given_count : pass->batch * row_size) * layer->model.real_size
               : 0;
}

/* Without members, the gradients are zero. */
static bool run_on_device(lrnn_device_layer *layer, const lrnn_parameters *parameters, const lrnn_device_pass *pass) {
    lrnn_gpu *gpu = layer->gpu;
    lrnn_device_batch *batch = &layer->batch;
    if (pass->batch == 0 || layer->networks.count == 0) {
        for (lrnn_pass_array i = LRNN_FOUND_VALUES; i < LRNN_PASS_ARRAYS; i++)
            lrnn_clear_buffer(gpu->device, &(lrnn_buffer){.handle = pass->arrays[i]}, 0,
                              bytes_of_array(layer, pass, i));
        return true;
    }
    if (!gpu->memory.handle || gpu->memory.bytes < layer->memory_bytes)
        layer->whole_batch = batch->joined_count = 0;
    batch->memory = gpu->memory;
    batch->status = gpu->status;
    const bool ok = run_rounds(layer, parameters, pass);
    if (ok && pass->is_spoiled)
        *pass->is_spoiled = lrnn_read_status(batch).nan_name != LRNN_NONE;
    gpu->memory = batch->memory;
    layer->memory_bytes = batch->memory.bytes;
    batch->memory = batch->status = (lrnn_buffer){0};
    return ok;
}

static bool run_from_host(lrnn_device_layer *layer, const lrnn_parameters *parameters, const lrnn_device_pass *pass) {
    lrnn_gpu *gpu = layer->gpu;
    lrnn_device_pass copied = *pass;
    for (lrnn_pass_array i = 0; i < LRNN_PASS_ARRAYS; i++) {
        const size_t bytes = bytes_of_array(layer, pass, i);
        if (bytes > 0 && !lrnn_reserve_buffer(gpu->device, &layer->heap->error, &gpu->copies[i], bytes))
            return false;
        copied.arrays[i] = bytes > 0 ? gpu->copies[i].handle : NULL;
        if (i < LRNN_FOUND_VALUES)
            lrnn_send(gpu->device, &gpu->copies[i], 0, pass->arrays[i], bytes);
    }
    if (!run_on_device(layer, parameters, &copied))
        return false;
    for (lrnn_pass_array i = LRNN_FOUND_VALUES; i < LRNN_PASS_ARRAYS; i++)
        lrnn_receive(gpu->device, pass->arrays[i], &gpu->copies[i], 0, bytes_of_array(layer, pass, i));
    return true;
}

/* The caller's stream waits for the pass, so its allocator may hand the arrays on as soon as this returns. */
static bool run_in_stream(lrnn_device_layer *layer, const lrnn_parameters *parameters, const lrnn_device_pass *pass) {
    lrnn_follow_stream(layer->gpu->device, pass->stream);
    const bool ok = run_on_device(layer, parameters, pass);
    lrnn_precede_stream(layer->gpu->device, pass->stream);
    return ok;
}

bool lrnn_run_device_layer(lrnn_device_layer *layer, const lrnn_parameters *parameters, const lrnn_device_pass *pass) {
    const lrnn_gpu *gpu = layer->gpu;
    lrnn_enter_device(gpu->device);
    const bool ok = (gpu->arrays_are_on_host ? run_from_host : run_in_stream)(layer, parameters, pass);
    return lrnn_leave_device(gpu->device, &layer->heap->error) && ok;
}
