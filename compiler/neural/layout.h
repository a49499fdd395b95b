/* Gives each weight its place in the one flat block of parameters (see engine/model.h). */
#ifndef LRNNC_NEURAL_LAYOUT_H
#define LRNNC_NEURAL_LAYOUT_H

#include "program.h"

typedef struct {
    uint32_t first_learnable, family_weights_end, parameter_count;
} parameter_layout;

parameter_layout lay_out_weights(context *ctx, program *prog);

#endif
