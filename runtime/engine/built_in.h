/* What the engine knows at compile time if it is pasted into a predictor. There it serves one model, and the C compiler
 * drops all that this model or a predictor has no use for. */
#ifndef LRNN_BUILT_IN_H
#define LRNN_BUILT_IN_H

#include "engine/model.h"

#ifdef LRNN_PREDICTOR
static const lrnn_model built_in_model;
enum { LRNN_IN_TRAINER = false };
#define LRNN_MODEL(owner) ((void)(owner), &built_in_model)
#else
enum { LRNN_IN_TRAINER = true };
#define LRNN_MODEL(owner) ((owner)->model)
#endif

#endif
