/* An ensemble is several sets of weights for one template, its members. They share every ground network, and their
 * prediction is the mean of their values. Ordinary weights are an ensemble of one. */
#ifndef LRNN_ENSEMBLE_H
#define LRNN_ENSEMBLE_H

#include "engine/evaluate.h"

/* Parameter blocks of one layout. */
typedef struct {
    const void *first;
    uint32_t size;
    size_t stride; /* in bytes, from one block to the next */
} lrnn_ensemble;

/* Members count from 0. */
static inline const void *lrnn_member_block(lrnn_ensemble ensemble, uint32_t member) {
    return (const char *)ensemble.first + member * ensemble.stride;
}

static inline lrnn_ensemble lrnn_member_alone(lrnn_ensemble ensemble, uint32_t member) {
    return (lrnn_ensemble){lrnn_member_block(ensemble, member), 1, 0};
}

/* The outputs of a schedule, averaged over an ensemble. Empty when zeroed. */
typedef struct {
    lrnn_words starts; /* of each output's elements */
    LRNN_ARRAY(double) elements;
} lrnn_mean_outputs;

/* A forward pass with each member's weights. It fails as lrnn_forward does; `heap` is the evaluator's. */
bool lrnn_forward_ensemble(lrnn_mean_outputs *means, lrnn_heap *heap, lrnn_evaluator *evaluator, lrnn_ensemble ensemble,
                           const lrnn_schedule *schedule);

/* As lrnn_read_stored would give it: what the output's link turns into the mean value. */
static inline const double *lrnn_stored_mean(const lrnn_mean_outputs *means, uint32_t output) {
    return means->elements.items + means->starts.items[output];
}

#endif
