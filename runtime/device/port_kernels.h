/* The kernels between the arrays of a layer's caller and its networks. This is code for a device: see ports.h.
 *
 * Those for ports take the caller's array in the place of the weights, and those for weights in that of the memory.
 *
 * The host does not wait to hear of a NaN. So once a pass has met one, or has been given a number that is not finite,
 * all that it gives back from then on is NaN. */
#include "device/ports.h"
#include "device/stages.h"
#include "kernels/losses.h"

/* stages.h declares it, and no kernel here has a use for it. */
LRNN_INLINE double lrnn_dropout_rate(uint32_t stage) {
    return 0;
}

LRNN_INLINE void lrnn_spoil_unless(bool is_sound, LRNN_GLOBAL lrnn_device_status *status) {
    if (!is_sound)
        LRNN_ATOMIC_MIN(&status->nan_name, 0u);
}

LRNN_INLINE lrnn_real lrnn_unless_spoiled(lrnn_real x, LRNN_GLOBAL const lrnn_device_status *status) {
    return status->nan_name == LRNN_NONE ? x : (lrnn_real)NAN;
}

/* The word of the tables where the places of an example's areas start; LRNN_NONE if it is not in the round. */
LRNN_INLINE uint32_t lrnn_areas_in(LRNN_GLOBAL const uint32_t *tables, lrnn_round round, uint32_t item,
                                   uint32_t example) {
    const uint64_t member = (uint64_t)item * round.example_count + example - round.first_example;
    return member < round.member_count ? ((LRNN_GLOBAL const lrnn_segment *)(tables + round.segments))[member].areas
                                       : LRNN_NONE;
}

LRNN_INLINE uint64_t lrnn_place_in(LRNN_GLOBAL const uint32_t *tables, uint32_t areas, uint32_t area) {
    return ((LRNN_GLOBAL const uint64_t *)(tables + areas))[area];
}

/* It writes the seeds of dropout into the tables, which it has as its weights. */
LRNN_KERNEL(lrnn_begin_round, lrnn_round_task) {
    LRNN_GLOBAL uint32_t *words = (LRNN_GLOBAL uint32_t *)weights;
    const uint32_t member = thread + task.round.first_example;
    const uint32_t item = member / task.round.example_count, example = member % task.round.example_count;
    const uint64_t number = (task.round.first_item + item) * task.number_count + store[task.numbers + example];
    LRNN_GLOBAL uint64_t *areas = (LRNN_GLOBAL uint64_t *)(words + lrnn_areas_in(words, task.round, item, example));
    areas[LRNN_DROPOUT_SEED] = lrnn_seed_of_example(task.seed, number);
    if (thread == 0 && task.is_first)
        status->nan_name = LRNN_NONE;
}

/* ---- Weights ---- */

LRNN_KERNEL(lrnn_take_weights, lrnn_weights_task) {
    lrnn_spoil_unless(isfinite(memory[thread]), status);
    weights[store[thread]] = memory[thread];
}

LRNN_KERNEL(lrnn_give_weight_gradients, lrnn_weights_task) {
    memory[thread] = lrnn_unless_spoiled(weights[(uint64_t)task.gradient + store[thread]], status);
}

/* ---- Inputs ---- */

LRNN_INLINE lrnn_port_element lrnn_port_of(uint32_t thread, LRNN_GLOBAL const uint32_t *store, lrnn_port_task task) {
    return lrnn_find_port((LRNN_GLOBAL const lrnn_port_run *)(store + task.runs), task.run_count,
                          thread % task.row_size);
}

LRNN_INLINE uint64_t lrnn_index_in_array(uint32_t thread, lrnn_port_task task) {
    return task.round.first_item * task.row_size + thread;
}

LRNN_KERNEL(lrnn_take_inputs, lrnn_port_task) {
    const lrnn_port_element at = lrnn_port_of(thread, store, task);
    const lrnn_real x = weights[lrnn_index_in_array(thread, task)];
    lrnn_spoil_unless(isfinite(x), status);
    for (uint32_t i = store[task.starts + at.port]; i < store[task.starts + at.port + 1]; i++) {
        const lrnn_input_place input = ((LRNN_GLOBAL const lrnn_input_place *)(store + task.places))[i];
        const uint32_t areas = lrnn_areas_in(tables, task.round, thread / task.row_size, input.example);
        if (areas != LRNN_NONE)
            memory[lrnn_place_in(tables, areas, input.part_area + LRNN_AREA_VALUES) + input.offset + at.element] = x;
    }
}

LRNN_KERNEL(lrnn_give_input_gradients, lrnn_port_task) {
    const lrnn_port_element at = lrnn_port_of(thread, store, task);
    LRNN_GLOBAL lrnn_real *gradient = weights + lrnn_index_in_array(thread, task);
    const bool is_begun = thread < task.row_size && task.round.first_example > 0;
    lrnn_real sum = is_begun ? *gradient : 0;
    for (uint32_t i = store[task.starts + at.port]; i < store[task.starts + at.port + 1]; i++) {
        const lrnn_input_place input = ((LRNN_GLOBAL const lrnn_input_place *)(store + task.places))[i];
        const uint32_t areas = lrnn_areas_in(tables, task.round, thread / task.row_size, input.example);
        if (areas != LRNN_NONE)
            sum +=
                memory[lrnn_place_in(tables, areas, input.part_area + LRNN_AREA_ADJOINTS) + input.offset + at.element];
    }
    *gradient = lrnn_unless_spoiled(sum, status);
}

/* ---- The larger of two values, of which one is an input. A thread takes one element ---- */

LRNN_INLINE uint32_t lrnn_larger_operand(const lrnn_place *p) {
    const lrnn_span pair = {LRNN_A, LRNN_B + 1, 0, 0};
    return lrnn_chosen(p, pair, p->task.width, false, false);
}

LRNN_ROW_KERNEL(lrnn_larger_forward) {
    lrnn_result(p, p->task.width)[p->lane] = lrnn_operand(p, lrnn_larger_operand(p))[p->lane];
}

LRNN_ROW_KERNEL(lrnn_larger_backward) {
    const uint32_t size = p->task.width, winner = lrnn_larger_operand(p);
    for (uint32_t i = LRNN_A; i <= LRNN_B; i++)
        lrnn_message(p, i, size)[p->lane] = i == winner ? lrnn_adjoint(p, size)[p->lane] : 0;
}

/* ---- Outputs. A thread takes one element, but the first of a softmax takes them all ---- */

typedef struct {
    lrnn_output_place place;
    uint32_t element, count;              /* of the elements that the thread takes */
    LRNN_GLOBAL lrnn_real *stored, *seed; /* these four are set if it has an area, and start at its element */
    LRNN_GLOBAL double *value, *slope;
} lrnn_output_share;

LRNN_INLINE lrnn_output_share lrnn_output_share_of(uint32_t thread, LRNN_GLOBAL lrnn_real *memory,
                                                   LRNN_GLOBAL const uint32_t *store,
                                                   LRNN_GLOBAL const uint32_t *tables, lrnn_port_task task) {
    const lrnn_port_element at = lrnn_port_of(thread, store, task);
    lrnn_output_share s;
    s.place = ((LRNN_GLOBAL const lrnn_output_place *)(store + task.places))[at.port];
    const uint32_t areas = lrnn_areas_in(tables, task.round, thread / task.row_size, s.place.example);
    s.element = at.element;
    s.count = areas == LRNN_NONE ? 0 : s.place.link != LRNN_LINK_SOFTMAX ? 1 : at.element == 0 ? at.size : 0;
    if (s.count == 0 || s.place.area == LRNN_NONE)
        return s;
    s.stored = memory + lrnn_place_in(tables, areas, s.place.area) + s.place.offset + at.element;
    s.seed = memory + lrnn_place_in(tables, areas, LRNN_AREA_SEEDS) + s.place.seed + at.element;
    s.value =
        (LRNN_GLOBAL double *)(memory + lrnn_place_in(tables, areas, LRNN_AREA_SCRATCH)) + s.place.scratch + at.element;
    s.slope = s.value + at.size;
    return s;
}

LRNN_INLINE void lrnn_link_share(lrnn_output_share s) {
    for (uint32_t e = 0; e < s.count; e++)
        s.value[e] = s.stored[e];
    lrnn_apply_link(s.value, s.count, (lrnn_link)s.place.link);
}

LRNN_KERNEL(lrnn_give_values, lrnn_port_task) {
    const lrnn_output_share s = lrnn_output_share_of(thread, memory, store, tables, task);
    LRNN_GLOBAL lrnn_real *given = weights + lrnn_index_in_array(thread, task);
    if (s.count == 0)
        return;
    if (s.place.area == LRNN_NONE) {
        const bool is_stated = s.place.stated != LRNN_NONE;
        *given = lrnn_unless_spoiled(
            is_stated ? (lrnn_real)((LRNN_GLOBAL const double *)(store + s.place.stated))[s.element] : 0, status);
    } else if (s.place.link == LRNN_LINK_NONE) {
        *given = lrnn_unless_spoiled(*s.stored, status);
    } else {
        lrnn_link_share(s);
        for (uint32_t e = 0; e < s.count; e++)
            given[e] = lrnn_unless_spoiled((lrnn_real)s.value[e], status);
    }
}

LRNN_KERNEL(lrnn_take_adjoints, lrnn_port_task) {
    const lrnn_output_share s = lrnn_output_share_of(thread, memory, store, tables, task);
    LRNN_GLOBAL const lrnn_real *given = weights + lrnn_index_in_array(thread, task);
    if (s.count == 0 || s.place.area == LRNN_NONE)
        return;
    if (s.place.link == LRNN_LINK_NONE) {
        lrnn_spoil_unless(!LRNN_IS_NAN(*s.stored), status);
        *s.seed = *given;
        return;
    }
    lrnn_link_share(s);
    lrnn_spoil_unless(!LRNN_IS_NAN(*s.value), status);
    for (uint32_t e = 0; e < s.count; e++)
        s.slope[e] = given[e];
    lrnn_chain_through_link(s.slope, s.value, s.count, (lrnn_link)s.place.link);
    for (uint32_t e = 0; e < s.count; e++)
        s.seed[e] = (lrnn_real)s.slope[e];
}
