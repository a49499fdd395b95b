/* Prints a predictor: one C file that needs only libc and libm, and its header. */
#ifndef LRNNC_PREDICTOR_EMIT_PREDICTOR_H
#define LRNNC_PREDICTOR_EMIT_PREDICTOR_H

#include "backend.h"
#include "emit/emit.h"

/* A failure is reported. */
void emit_predictor(GString *out, context *ctx, const compiled_template *t, const predictor_options *wanted);

#endif
