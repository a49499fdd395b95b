/* The passes from a checked template to C. */
#ifndef LRNNC_BACKEND_H
#define LRNNC_BACKEND_H

#include "program.h"

typedef struct {
    bool use_doubles;
    bool optimise;
    const char *dump; /* one of BACKEND_PASSES, whose result then replaces the C; or NULL */
} backend_options;

#define BACKEND_PASSES "families", "strata", "plan", "kernels"

/* Appends the C file to `out`. Returns false after reporting an error, such as negation through recursion. */
bool backend_run(GString *out, context *ctx, program *prog, const backend_options *options);

#endif
