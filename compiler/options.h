/* The command line of lrnnc. */
#ifndef LRNNC_OPTIONS_H
#define LRNNC_OPTIONS_H

#include "backend.h"
#include "front/front.h"

#include <getopt.h>

#define LRNNC_VERSION "0.1.0"

enum { EXIT_BAD_INPUT = 1, EXIT_BAD_USAGE = 2 };

typedef struct {
    const char *template, *output;
    const char *header, *dependencies; /* further outputs, or NULL */
    front_options front;
    backend_options backend; /* its `dump` may also be a pass of the front end */
    bool uses_mpi, lists_dependencies, adds_phony_targets;
    bool only_checks, shows_cflags, shows_libs, shows_version, shows_help;
} options;

/* Gives the -W options to the context. False after reporting bad usage. */
bool read_options(options *out, context *ctx, int argc, char **argv);

/* getopt_long, but it obeys -W and reports unknown options and missing values itself. -1 once there is an error. */
int next_option(context *ctx, int argc, char **argv, const char *letters, const struct option *words);

/* Reports an option of `words` that had another value `before`, as either might be the one that was meant. */
void check_once(context *ctx, const struct option *words, int option, const char *before, const char *value);

extern const char usage_text[];

#endif
