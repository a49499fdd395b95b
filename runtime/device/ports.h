/* How the arrays of a layer's caller map to its networks. The host writes these structs, and port_kernels.h reads them.
 *
 * A row of such an array is one item of the batch, and has its *ports* end to end: the facts that are inputs, or the
 * queries. Each item has a member in the batch for each example, so example e of item i is member i * examples + e. */
#ifndef LRNN_PORTS_H
#define LRNN_PORTS_H

#include "kernels/portable.h"

/* Ports of one size that follow each other. */
typedef struct {
    uint32_t first_element, first_port, size;
} lrnn_port_run;

typedef struct {
    uint32_t port, size, element;
} lrnn_port_element;

static inline lrnn_port_element lrnn_find_port(LRNN_GLOBAL const lrnn_port_run *run, uint32_t count, uint32_t element) {
    for (; count > 1; count -= count / 2)
        run += run[count / 2].first_element <= element ? count / 2 : 0;
    const uint32_t own = element - run->first_element;
    const lrnn_port_element found = {run->first_port + own / run->size, run->size, own % run->size};
    return found;
}

/* A neuron that is an input. A fact that the examples share has one in each that reads it. */
typedef struct {
    uint32_t example, part_area, offset;
} lrnn_input_place;

typedef struct {
    uint32_t example, area, offset; /* the area is LRNN_NONE if it cannot be derived */
    uint32_t link, seed;
    uint32_t scratch; /* with a link, where it has two doubles for each element */
    uint32_t stated;  /* the word where the doubles start that it has without an area, or LRNN_NONE for zeros */
} lrnn_output_place;

/* The evaluator wants an odd seed, or 0 for no dropout. */
static inline uint64_t lrnn_seed_of_example(uint64_t seed, uint64_t example) {
    return seed ? (seed * 0x9e3779b97f4a7c15u + example) * 0x94d049bb133111ebu | 1 : 0;
}

/* The members that are joined, which may start and end within an item. */
typedef struct {
    uint64_t first_item;
    uint32_t first_example, example_count;
    uint32_t segments, member_count; /* the word of the tables where each member has one */
} lrnn_round;

/* A thread for each element of the round's items. The tables that it names are words of the store. */
typedef struct {
    uint32_t threads, row_size;
    uint32_t runs, run_count;
    uint32_t places, starts; /* input number i has the places from starts[i] to starts[i + 1] */
    lrnn_round round;
} lrnn_port_task;

/* A thread for each member. */
typedef struct {
    uint32_t threads, is_first;
    uint32_t numbers,
        number_count; /* the word of the store that has each example's in its data; and the data's count */
    uint64_t seed;
    lrnn_round round;
} lrnn_round_task;

/* A thread for each element of the caller's weights. The store has the offset of each in the parameter block. */
typedef struct {
    uint32_t threads, gradient;
} lrnn_weights_task;

#endif
