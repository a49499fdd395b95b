/* An input is encoded as a sum of one weight term, whose offset is its place in the caller's array. */
#include "engine/inputs.h"

#include "engine/wiring.h"

#include <stddef.h>

enum { OWN_STAGES, INPUT_STAGES, LARGER_STAGES, KINDS_OF_STAGE };

/* ---- Kernels ---- */

static const lrnn_inputs *inputs_of(const lrnn_pass *pass) {
    return (const lrnn_inputs *)((const char *)pass->stages - offsetof(lrnn_inputs, stages));
}

/* Each neuron's operands are the count 1, the offset, and a factor. */
static size_t start_of_input(const lrnn_pass *pass, const lrnn_run *run, size_t neuron, uint32_t real_size) {
    return pass->operands[run->operands + neuron * (2 + real_size / sizeof(uint32_t)) + 1];
}

static void input_forward(const lrnn_pass *pass, const lrnn_run *run) {
    const lrnn_inputs *inputs = inputs_of(pass);
    const void *given = inputs->values;
    const uint32_t real_size = inputs->model.real_size, given_size = inputs->real_size;
    const size_t size = pass->stages[run->stage].size, pitch = pass->stages[run->stage].pitch;
    for (size_t i = 0; i < run->count; i++) {
        const size_t start = start_of_input(pass, run, i, real_size);
        for (size_t e = 0; e < pitch; e++)
            lrnn_set_real(pass->values, run->first + i * pitch + e, real_size,
                          e < size ? lrnn_get_real(given, start + e, given_size) : 0);
    }
}

static inline void add_to_real(void *reals, size_t index, uint32_t real_size, double term) {
    lrnn_set_real(reals, index, real_size, lrnn_get_real(reals, index, real_size) + term);
}

static void input_backward(const lrnn_pass *pass, const lrnn_run *run) {
    const lrnn_inputs *inputs = inputs_of(pass);
    void *gradients = inputs->gradients;
    const uint32_t real_size = inputs->model.real_size, given_size = inputs->real_size;
    const size_t size = pass->stages[run->stage].size, pitch = pass->stages[run->stage].pitch;
    for (size_t i = 0; i < run->count; i++) {
        const size_t start = start_of_input(pass, run, i, real_size);
        for (size_t e = 0; e < size; e++)
            add_to_real(gradients, start + e, given_size,
                        lrnn_get_real(pass->adjoints, run->first + i * pitch + e, real_size));
    }
}

/* The offset of the operand whose elements have the larger sum. The first wins a tie. */
static size_t larger_operand(const lrnn_pass *pass, const lrnn_run *run, size_t neuron, uint32_t real_size) {
    const uint32_t *pair = pass->operands + run->operands + 2 * neuron;
    double sums[2] = {0};
    for (size_t side = 0; side < 2; side++)
        for (size_t e = 0; e < pass->stages[run->stage].size; e++)
            sums[side] += lrnn_get_real(pass->values, pair[side] + e, real_size);
    return pair[sums[1] > sums[0]];
}

static void larger_forward(const lrnn_pass *pass, const lrnn_run *run) {
    const uint32_t real_size = inputs_of(pass)->model.real_size;
    const size_t pitch = pass->stages[run->stage].pitch;
    char *values = pass->values;
    for (size_t i = 0; i < run->count; i++)
        memcpy(values + (run->first + i * pitch) * real_size,
               values + larger_operand(pass, run, i, real_size) * real_size, pitch * real_size);
}

static void larger_backward(const lrnn_pass *pass, const lrnn_run *run) {
    const uint32_t real_size = inputs_of(pass)->model.real_size;
    const lrnn_stage *stage = &pass->stages[run->stage];
    for (size_t i = 0; i < run->count; i++) {
        const size_t winner = larger_operand(pass, run, i, real_size);
        for (size_t e = 0; e < stage->size; e++)
            add_to_real(pass->adjoints, winner + e, real_size,
                        lrnn_get_real(pass->adjoints, run->first + i * stage->pitch + e, real_size));
    }
}

/* ---- The model ---- */

static size_t inputs_bytes(uint32_t stage_count) {
    return sizeof(lrnn_inputs) + stage_count * sizeof(lrnn_stage);
}

static uint32_t added_stage(const lrnn_model *extended, uint32_t kind, uint32_t predicate) {
    return kind * (extended->stage_count / KINDS_OF_STAGE) + extended->logic->predicates[predicate].data_stage;
}

static void add_stages(lrnn_inputs *inputs, const lrnn_model *model) {
    for (uint32_t id = 0; id < model->stage_count; id++) {
        const lrnn_stage *own = &model->stages[id];
        lrnn_stage input = {.size = own->size, .pitch = lrnn_stride(own->size), .data = own->data}, larger = input;
        input.forward = input_forward;
        input.backward = input_backward;
        input.format = LRNN_OPERANDS_TERMS;
        input.terms = LRNN_TERMS_WEIGHT;
        larger.forward = larger_forward;
        larger.backward = larger_backward;
        larger.format = LRNN_OPERANDS_FIXED;
        larger.arity = 2;
        inputs->stages[OWN_STAGES * model->stage_count + id] = *own;
        inputs->stages[INPUT_STAGES * model->stage_count + id] = input;
        inputs->stages[LARGER_STAGES * model->stage_count + id] = larger;
    }
}

/* The compiler emits a stage for the larger of two values only where it knows that one may be no constant. */
static bool add_choices(lrnn_inputs *inputs, lrnn_heap *heap) {
    for (uint32_t id = 0; id < inputs->model.predicate_count; id++) {
        lrnn_predicate_wiring wiring = inputs->logic.predicates[id];
        if (!wiring.larger_stage)
            wiring.larger_stage = added_stage(&inputs->model, LARGER_STAGES, id);
        if (!LRNN_PUSH(heap, inputs->predicates, wiring))
            return false;
    }
    inputs->logic.predicates = inputs->predicates.items;
    return true;
}

lrnn_inputs *lrnn_inputs_new(lrnn_heap *heap, const lrnn_model *model) {
    lrnn_inputs *inputs = lrnn_allocate(heap, inputs_bytes(KINDS_OF_STAGE * model->stage_count));
    if (!inputs)
        return NULL;
    inputs->logic = *model->logic;
    inputs->model = *model;
    inputs->model.logic = &inputs->logic;
    inputs->model.stages = inputs->stages;
    inputs->model.stage_count = KINDS_OF_STAGE * model->stage_count;
    add_stages(inputs, model);
    if (add_choices(inputs, heap))
        return inputs;
    lrnn_inputs_free(inputs, heap);
    return NULL;
}

void lrnn_inputs_free(lrnn_inputs *inputs, lrnn_heap *heap) {
    if (!inputs)
        return;
    LRNN_FREE(heap, inputs->predicates);
    lrnn_release(heap, inputs, inputs_bytes(inputs->model.stage_count));
}

bool lrnn_is_input_stage(const lrnn_inputs *inputs, uint32_t stage) {
    return inputs->stages[stage].forward == input_forward;
}

/* ---- Facts ---- */

uint32_t lrnn_input_neuron(lrnn_graph *graph, uint32_t predicate, uint32_t start) {
    return lrnn_weight_value(graph, added_stage(graph->model, INPUT_STAGES, predicate), start);
}

/* Of two statements of one atom the first counts, or in the fuzzy preset the larger. */
bool lrnn_state_varied_fact(lrnn_grounder *grounder, uint32_t predicate, const uint32_t *constants, uint32_t value) {
    lrnn_database *db = lrnn_grounder_wiring(grounder)->db;
    const lrnn_logic *logic = db->model->logic;
    const uint32_t atom = logic->is_fuzzy ? lrnn_find_atom(grounder, predicate, constants) : LRNN_NONE;
    if (lrnn_failed(db))
        return false;
    if (atom == LRNN_NONE)
        return lrnn_state_fact(grounder, predicate, constants, db->model->predicates[predicate].arity, value);
    uint32_t *stated = &db->atoms.items[atom].stated;
    *stated = lrnn_larger(db->graph, logic->predicates[predicate].larger_stage, *stated, value);
    return !lrnn_failed(db);
}
