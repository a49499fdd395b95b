/* Writes what -o names. It appears whole or not at all, and never replaces an input. */
#ifndef LRNNC_OUTPUT_H
#define LRNNC_OUTPUT_H

#include "context.h"

/* Builds an executable with this runtime; with NULL, the C file itself is the output. False after reporting why not. */
bool write_output(context *ctx, const char *path, const GString *code, const char *runtime);

#endif
