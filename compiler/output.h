/* Writes what -o names, and the files that go with it. None replaces an input, and none appears until all are made. */
#ifndef LRNNC_OUTPUT_H
#define LRNNC_OUTPUT_H

#include "toolchain.h"

typedef struct {
    const char *path;
    const GString *text;
    output_kind kind; /* what is made of the text */
} output_file;

/* For a check before long work. False after reporting why not. */
bool can_write_output(context *ctx, const char *path);

/* `runtime` is needed only for outputs that are built. False after reporting why not. */
bool write_outputs(context *ctx, const output_file *outputs, size_t count, const char *runtime);

#endif
