/* What the steps of a translation share: parts.c decides where each neuron goes, and network.c writes the tables. */
#ifndef LRNN_DEVICE_TRANSLATOR_H
#define LRNN_DEVICE_TRANSLATOR_H

#include "device/network.h"

/* One record of an operand. If it has a neuron, its area and offset follow from where that goes. */
typedef struct {
    uint32_t neuron, area, offset;
    double factor;
} lrnn_record;

/* Neurons are numbered through the schedule. One more entry closes the table. */
typedef struct {
    uint32_t run, part, row;
    uint32_t first_record;
    uint32_t operands; /* the word of the schedule's where its own start */
    uint32_t claim;    /* 0, or its turn in the order that a reader wants */
    uint8_t matrices;  /* a bit for each of the first matrices that read its part */
    uint8_t readers;   /* their number, up to 2 */
} lrnn_placed_neuron;

typedef struct {
    uint32_t first_neuron;
    uint32_t deepest_reader, phase; /* both are phases; the first may be LRNN_NONE */
} lrnn_placed_run;

typedef struct {
    uint32_t first;                     /* of its neurons in `order` */
    uint32_t last_matrix, matrix_count; /* of the parts with a matrix that read it */
    uint32_t claimed;                   /* rows */
} lrnn_part_notes;

struct lrnn_translator {
    lrnn_heap *heap;
    const lrnn_model *model;
    bool goes_back;
    uint64_t serial;
    lrnn_phases phases;

    /* Of the schedule at hand. */
    const lrnn_schedule *schedule;
    const uint32_t *operands;
    lrnn_device_network *network;
    LRNN_ARRAY(lrnn_placed_run) runs;
    LRNN_ARRAY(lrnn_placed_neuron) neurons;
    LRNN_ARRAY(lrnn_record) records;
    LRNN_ARRAY(lrnn_part_notes) notes;
    lrnn_words order; /* the neurons, part by part and row by row */

    /* Scratch. */
    lrnn_words unpacked, starts, rows;
    LRNN_ARRAY(uint64_t) keys;
};

/* Reads the schedule, and gives the network its parts, with their phases and rows. */
bool lrnn_find_parts(lrnn_translator *t);

/* The one whose value is at this offset of the schedule's. */
uint32_t lrnn_neuron_at(const lrnn_translator *t, uint32_t offset);

static inline uint32_t lrnn_stage_of_part(const lrnn_translator *t, uint32_t part) {
    return t->phases.stages.items[t->network->parts.items[part].phase];
}

/* Its place in `order`. */
static inline uint32_t lrnn_position_of(const lrnn_translator *t, uint32_t neuron) {
    return t->notes.items[t->neurons.items[neuron].part].first + t->neurons.items[neuron].row;
}

#endif
