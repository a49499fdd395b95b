/* Schedules become gates once. A pass then takes LANES items at a time: it transposes their rows into the slots, runs
 * the gates, and transposes the results back. */
#include "engine/circuit.h"

#include <string.h>

enum {
    LANES = 16,
    LEAST_BATCH = 4,
    MOST_SLOTS = 1 << 16, /* which take 8 MB with their adjoints */
    SLOT_OF_ONE = 0,
    FIRST_INPUT = 1,
};

typedef float lanes __attribute__((vector_size(LANES * sizeof(float)), may_alias));

/* ---- Making gates ---- */

lrnn_circuit lrnn_empty_circuit(lrnn_heap *heap, const lrnn_inputs *inputs, size_t input_count) {
    return (lrnn_circuit){.heap = heap,
                          .inputs = inputs,
                          .input_count = (uint32_t)input_count,
                          .slot_count = FIRST_INPUT + (uint32_t)input_count,
                          .is_usable = inputs->model.real_size == sizeof(float) && input_count < MOST_SLOTS};
}

void lrnn_release_circuit(lrnn_circuit *circuit) {
    if (!circuit->heap)
        return;
    LRNN_FREE(circuit->heap, circuit->gates);
    LRNN_FREE(circuit->heap, circuit->outputs);
    LRNN_FREE(circuit->heap, circuit->slot_of);
    lrnn_release_reals(circuit->heap, &circuit->lanes);
}

static bool add_gate(lrnn_circuit *circuit, uint32_t y, uint32_t a, uint32_t b, float c) {
    return LRNN_PUSH(circuit->heap, circuit->gates, (lrnn_gate){y, a, b, c});
}

static float float_at(const uint32_t *word) {
    float number;
    memcpy(&number, word, sizeof number);
    return number;
}

/* The operands are as kernels/schedule.h has them. */
static bool add_run(lrnn_circuit *circuit, const lrnn_run *run, const uint32_t *words) {
    const lrnn_stage *stage = &circuit->inputs->stages[run->stage];
    const bool is_input = lrnn_is_input_stage(circuit->inputs, run->stage), is_data = stage->data == run->stage;
    const bool is_plain_sum = stage->is_sum && stage->forwards_lone_input && stage->terms == LRNN_TERMS_VALUE;
    uint32_t *slot_of = circuit->slot_of.items;
    bool ok = true;
    circuit->is_usable = stage->pitch == 1 && (is_input || is_data || is_plain_sum || stage->is_plain_product);
    for (uint32_t i = 0; ok && circuit->is_usable && i < run->count; i++) {
        const uint32_t y = slot_of[run->first + i] = is_input ? FIRST_INPUT + words[1] : circuit->slot_count++;
        if (is_input) {
            words += 3;
        } else if (stage->is_plain_product) {
            ok = add_gate(circuit, y, slot_of[words[0]], slot_of[words[1]], 1);
            words += 2;
        } else if (*words == LRNN_DENSE) {
            ok = add_gate(circuit, y, SLOT_OF_ONE, SLOT_OF_ONE, float_at(words + 1));
            words += 2;
        } else {
            for (uint32_t terms = *words++; ok && terms > 0; terms--, words += 2)
                ok = add_gate(circuit, y, is_data ? SLOT_OF_ONE : slot_of[*words], SLOT_OF_ONE, float_at(words + 1));
        }
    }
    return ok;
}

bool lrnn_add_gates(lrnn_circuit *circuit, const lrnn_schedule *schedule) {
    circuit->is_usable &= (uint64_t)circuit->slot_count + schedule->value_count < MOST_SLOTS;
    if (!circuit->is_usable)
        return true;
    lrnn_words operands = {0};
    bool ok = LRNN_RESERVE(circuit->heap, circuit->slot_of, schedule->value_count + 1) &&
              LRNN_RESERVE(circuit->heap, operands, (size_t)schedule->operand_count + 1);
    if (ok)
        lrnn_copy_operands(operands.items, schedule);
    for (uint32_t i = 0; ok && circuit->is_usable && i < schedule->run_count; i++)
        ok = add_run(circuit, &lrnn_runs(schedule)[i], operands.items + lrnn_runs(schedule)[i].operands);
    LRNN_FREE(circuit->heap, operands);
    return ok;
}

bool lrnn_add_circuit_output(lrnn_circuit *circuit, size_t place, uint32_t size, const lrnn_output *output,
                             double constant) {
    const bool is_computed = output && output->value != LRNN_NONE;
    circuit->is_usable &= size == 1 && place < MOST_SLOTS && !(is_computed && output->link != LRNN_LINK_NONE);
    if (!circuit->is_usable)
        return true;
    while (circuit->outputs.count <= place)
        if (!LRNN_PUSH(circuit->heap, circuit->outputs, SLOT_OF_ONE))
            return false;
    const uint32_t slot = is_computed ? circuit->slot_of.items[output->value] : circuit->slot_count++;
    circuit->outputs.items[place] = slot;
    return is_computed || add_gate(circuit, slot, SLOT_OF_ONE, SLOT_OF_ONE, (float)constant);
}

/* ---- Passes ---- */

/* The slots of the values, with those of their adjoints after them. NULL if the evaluator is to do it. */
static lanes *begin_pass(lrnn_circuit *circuit, size_t batch) {
    const size_t count = (size_t)2 * LANES * circuit->slot_count;
    const bool gains = circuit->is_usable && batch >= LEAST_BATCH;
    return gains && lrnn_reserve_reals(circuit->heap, &circuit->lanes, count, sizeof(float)) ? circuit->lanes.items
                                                                                             : NULL;
}

/* Takes `count` rows of inputs. False unless every value is finite. */
static bool run_gates(lanes *x, const lrnn_circuit *circuit, const float *inputs, size_t count) {
    memset(x, 0, circuit->slot_count * sizeof *x);
    x[SLOT_OF_ONE] += 1;
    for (size_t i = 0, width = circuit->input_count; i < width; i++)
        for (size_t item = 0; item < count; item++)
            ((float *)&x[FIRST_INPUT + i])[item] = inputs[item * width + i];
    for (const lrnn_gate *g = circuit->gates.items, *end = g + circuit->gates.count; g < end; g++)
        x[g->y] += g->c * x[g->a] * x[g->b];

    lanes zeros = {0}; /* or NaNs. A gate hands on what is not finite, so the ends tell of all */
    for (size_t i = 0; i < circuit->input_count; i++)
        zeros += 0 * x[FIRST_INPUT + i];
    for (size_t i = 0; i < circuit->outputs.count; i++)
        zeros += 0 * x[circuit->outputs.items[i]];
    bool is_finite = true;
    for (size_t item = 0; item < count; item++)
        is_finite &= zeros[item] == 0;
    return is_finite;
}

bool lrnn_circuit_forward(float *values, lrnn_circuit *circuit, const float *inputs, size_t batch) {
    lanes *x = begin_pass(circuit, batch);
    for (size_t first = 0, width = circuit->outputs.count; x && first < batch; first += LANES) {
        const size_t count = batch - first < LANES ? batch - first : LANES;
        if (!run_gates(x, circuit, inputs + first * circuit->input_count, count))
            return false;
        for (size_t i = 0; i < width; i++)
            for (size_t item = 0; item < count; item++)
                values[(first + item) * width + i] = ((float *)&x[circuit->outputs.items[i]])[item];
    }
    return x != NULL;
}

/* Takes `count` rows of adjoints, after run_gates. */
static void run_gates_backward(lanes *dx, const lanes *x, const lrnn_circuit *circuit, const float *adjoints,
                               size_t count) {
    memset(dx, 0, circuit->slot_count * sizeof *dx);
    for (size_t i = 0, width = circuit->outputs.count; i < width; i++)
        for (size_t item = 0; item < count; item++)
            ((float *)&dx[circuit->outputs.items[i]])[item] += adjoints[item * width + i];
    for (uint32_t i = circuit->gates.count; i-- > 0;) {
        const lrnn_gate g = circuit->gates.items[i];
        const lanes dy = g.c * dx[g.y];
        dx[g.a] += dy * x[g.b];
        dx[g.b] += dy * x[g.a];
    }
}

bool lrnn_circuit_backward(float *gradients, lrnn_circuit *circuit, const float *inputs, const float *adjoints,
                           size_t batch) {
    lanes *x = begin_pass(circuit, batch);
    for (size_t first = 0, width = circuit->input_count; x && first < batch; first += LANES) {
        const size_t count = batch - first < LANES ? batch - first : LANES;
        lanes *dx = x + circuit->slot_count;
        if (!run_gates(x, circuit, inputs + first * width, count))
            return false;
        run_gates_backward(dx, x, circuit, adjoints + first * circuit->outputs.count, count);
        for (size_t i = 0; i < width; i++)
            for (size_t item = 0; item < count; item++)
                gradients[(first + item) * width + i] = ((float *)&dx[FIRST_INPUT + i])[item];
    }
    return x != NULL;
}
