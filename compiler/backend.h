/* The passes from a checked template to C. */
#ifndef LRNNC_BACKEND_H
#define LRNNC_BACKEND_H

#include "program.h"

typedef struct {
    GString *header;     /* takes the predictor's header; NULL if no predictor is wanted */
    const char *weights; /* the path of a weights file, or NULL for the template's own values */
    const char *prefix;  /* of the names that it exports */
} predictor_options;

typedef struct {
    predictor_options predictor;
    bool use_doubles;
    bool optimise;
    const char *dump; /* one of BACKEND_PASSES, whose result then replaces the C; or NULL */
} backend_options;

#define BACKEND_PASSES "families", "strata", "plan", "kernels"

/* Appends the C file to `out`. Returns false after reporting an error, such as negation through recursion. */
bool backend_run(GString *out, context *ctx, program *prog, const backend_options *options);

#endif
