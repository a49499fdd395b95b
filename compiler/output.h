/* Writes what -o names, and the files that go with it. None replaces an input or a file of another kind, and none
 * appears until all are made. */
#ifndef LRNNC_OUTPUT_H
#define LRNNC_OUTPUT_H

#include "context.h"
#include "learn/output_file.h"

extern const lrnn_file_kind generated_c, built_model;

typedef struct {
    const char *path;
    const lrnn_file_kind *kind;
    const GString *bytes;
} output_file;

/* For a check before long work. Both give false after reporting why not. */
bool can_write_output(context *ctx, const char *path, const lrnn_file_kind *kind);
bool write_outputs(context *ctx, const output_file *outputs, size_t count);

#endif
