/* Joins generated code and the runtime's own sources into one file. */
#ifndef LRNNC_PREDICTOR_PASTE_H
#define LRNNC_PREDICTOR_PASTE_H

#include "context.h"

/* The text of a file that is built into lrnnc, or NULL. */
const char *embedded_text(context *ctx, const char *path);

/* Appends `library` and then, under #ifdef LRNN_MAIN, `program_text`. Each comes after the runtime's functions that it
 * reaches, which are made static, and has its #include "..." lines replaced by those files. */
void paste_runtime(GString *out, context *ctx, const char *library, const char *program_text);

#endif
