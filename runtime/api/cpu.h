/* A model is compiled for one processor, but this library for any, so it can look before the model's code runs. */
#ifndef LRNN_CPU_H
#define LRNN_CPU_H

#include "engine/memory.h"

/* `needed` is a model's `cpu`. Fails, naming them, if this processor lacks any of those instruction sets. */
bool lrnn_check_cpu(lrnn_error *error, const char *needed);

#endif
