/* The command `lrnnc learn`. */
#ifndef LRNNC_LEARN_H
#define LRNNC_LEARN_H

#include "context.h"

/* `argv` starts with the word "learn". Returns EXIT_BAD_USAGE, or else EXIT_SUCCESS even after errors. */
int run_learn(context *ctx, int argc, char **argv);

#endif
