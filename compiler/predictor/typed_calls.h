/* The part of a predictor's header that follows the template: calls that add and ask for each predicate's atoms. */
#ifndef LRNNC_PREDICTOR_TYPED_CALLS_H
#define LRNNC_PREDICTOR_TYPED_CALLS_H

#include "program.h"

const char *typed_calls(context *ctx, const program *prog, const char *prefix);

#endif
