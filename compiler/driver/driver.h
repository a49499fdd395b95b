/* The program `lrnnc`: it reads its command line, runs the passes, has the C compiler build the result, and writes the
 * outputs. */
#ifndef LRNNC_DRIVER_H
#define LRNNC_DRIVER_H

#include "base/context.h"
#include "base/options.h"
#include "base/output_file.h"
#include "base/program.h"
#include "front/front.h"

/* ---- The passes from a checked template to C ---- */

typedef struct {
    GString *header;     /* takes the predictor's header; NULL if no predictor is wanted */
    const char *weights; /* the path of a weights file, or NULL for the template's own values */
    const char *prefix;  /* of the names that it exports */
} predictor_options;

typedef struct {
    predictor_options predictor;
    bool use_doubles;
    bool optimise;
    bool for_gpu;
    const char *dump; /* one of BACKEND_PASSES, whose result then replaces the C; or NULL */
} backend_options;

#define BACKEND_PASSES "traits", "desugared", "strata", "families", "plan", "layout", "wiring", "kernels"

/* Appends the C file to `out`. Returns false after reporting an error, such as a recursive aggregate. */
bool backend_run(GString *out, context *ctx, const program *written, const backend_options *options);

/* ---- The command line ---- */

#define LRNNC_VERSION "0.1.0"

enum { EXIT_BAD_INPUT = 1, EXIT_BAD_USAGE = 2 };

typedef struct {
    const char *template, *output;
    const char *header, *dependencies; /* further outputs, or NULL */
    front_options front;
    backend_options backend; /* its `dump` may also be a pass of the front end */
    bool uses_mpi, lists_dependencies, adds_phony_targets;
    bool only_checks, shows_cflags, shows_libs, shows_version;
} options;

/* Gives the -W options to the context. False after printing the help, or reporting bad usage. */
bool read_options(options *o, context *ctx, char *const *words);

/* The same for any table. The help lists its options between two texts. */
bool read_or_print_help(context *ctx, const lrnn_option *table, char *const *words, const char *before,
                        const char *after);

/* The `each` of -D, whose user is a GPtrArray, and that of -W, whose user is the context. */
bool add_to_list(void *list, lrnn_error *error, const char *value);
bool set_warning(void *ctx, lrnn_error *error, const char *value);

/* ---- The C compiler and the runtime. Each function reports its own failure ---- */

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

/* ---- Output ---- */

/* Writes what -o names, and the files that go with it. None replaces an input or a file of another kind, and none
 * appears until all are made. */

extern const lrnn_file_kind generated_c, built_model;

typedef struct {
    const char *path;
    const lrnn_file_kind *kind;
    const GString *bytes;
} output_file;

/* For a check before long work. Both give false after reporting why not. */
bool can_write_output(context *ctx, const char *path, const lrnn_file_kind *kind);
bool write_outputs(context *ctx, const output_file *outputs, size_t count);

/* ---- The rule that tells make which files an output came from ---- */

/* Makes `target` depend on every input of the compilation. With `phony`, each but the template gets an empty rule,
 * so that make goes on after one is deleted. False after reporting a name that make cannot read. */
bool print_dependencies(GString *out, context *ctx, const char *target, bool phony);

extern const struct lrnn_file_kind make_rule;

/* ---- The command `lrnnc learn`, which search/ defines ---- */

/* `words` follow the word "learn". Returns EXIT_BAD_USAGE, or else EXIT_SUCCESS even after errors. */
int run_learn(context *ctx, char *const *words);

#endif
