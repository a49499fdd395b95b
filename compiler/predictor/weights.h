/* A predictor's weights, as constant tables. */
#ifndef LRNNC_PREDICTOR_WEIGHTS_H
#define LRNNC_PREDICTOR_WEIGHTS_H

#include "emit/emit.h"

/* Defines `built_in_predictor`, with the weights of the file `path`, or with NULL the template's own.
 * False after reporting that the file does not fit the template, or that there is none and weights are random. */
bool emit_built_in_weights(code *out, context *ctx, const compiled_template *t, const char *path);

#endif
