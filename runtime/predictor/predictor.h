/* A model with its weights built in. All of it is constant, so any number of threads may use it. */
#ifndef LRNN_PREDICTOR_H
#define LRNN_PREDICTOR_H

#include "engine/grounder.h"

/* The atoms of one embedding that training saw, sorted by their arguments, byte by byte. */
typedef struct {
    uint32_t count;
    const char *const *arguments; /* atom after atom */
    const uint32_t *offsets;      /* of their weights */
    uint32_t other_offset;        /* of the weight of any other atom */
    bool others_are_untrained;    /* that weight is a stand-in, not the template's own */
} lrnn_embedded_atoms;

typedef struct {
    const lrnn_model *model;
    const void *weights; /* a parameter block */
    const lrnn_embedded_atoms *embedded;
    uint64_t recipe; /* of the training data, or 0: see learn/recipe.h */
} lrnn_predictor;

/* The offset of an atom's weight, or LRNN_NONE if it is not listed. */
uint32_t lrnn_find_embedded(const lrnn_embedded_atoms *atoms, const lrnn_text *arguments, uint32_t arity);

/* A program that acts as the trainer's `predict`. Returns its exit status. */
int lrnn_predictor_main(const lrnn_predictor *predictor, int count, char **arguments);

#endif
