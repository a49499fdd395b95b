/* The rule that tells make which files an output came from. */
#ifndef LRNNC_DEPENDENCIES_H
#define LRNNC_DEPENDENCIES_H

#include "context.h"

/* Makes `target` depend on every input of the compilation. With `phony`, each but the template gets an empty rule,
 * so that make goes on after one is deleted. False after reporting a name that make cannot read. */
bool print_dependencies(GString *out, context *ctx, const char *target, bool phony);

extern const struct lrnn_file_kind make_rule;

#endif
