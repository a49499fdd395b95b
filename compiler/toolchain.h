/* The C compiler and the runtime that a generated file is built with. Each function reports its own failure. */
#ifndef LRNNC_TOOLCHAIN_H
#define LRNNC_TOOLCHAIN_H

#include "context.h"

/* The folder with include/ and liblrnn.a, or NULL. `invoked_as` is argv[0]. */
const char *find_runtime(context *ctx, const char *invoked_as);

/* Both append words to a command. */
void add_compile_flags(GPtrArray *words, context *ctx, const char *runtime);
void add_link_flags(GPtrArray *words, context *ctx, const char *runtime);

typedef enum { OUTPUT_TEXT, OUTPUT_TRAINER, OUTPUT_MPI_TRAINER, OUTPUT_LIBRARY } output_kind;

/* By the suffix of its name. */
output_kind kind_of_output(const char *path);

/* The bytes of the program or the library that the code compiles to, or NULL. */
const GString *build_binary(context *ctx, output_kind kind, const char *runtime, const GString *code);

#endif
