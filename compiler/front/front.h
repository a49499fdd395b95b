/* The two passes from a template's file to a checked program. Each reports what it finds and goes on.
 *
 *     const syntax_tree tree = load_template(ctx, "model.lrnn", &options);      --dump ast, --dump expanded
 *     program *prog = check_template(ctx, &tree, &options);                     --dump checked */
#ifndef LRNNC_FRONT_H
#define LRNNC_FRONT_H

#include "ast.h"
#include "base/program.h"

#define MAX_BODY_LENGTH 256
#define MAX_SHAPE_SIZE (1u << 24)
#define MAX_PARAMETERS (1u << 30)
#define MAX_SPARSE_ELEMENTS (1u << 24) /* in all, as the C spells out their zeros */
#define MAX_TOP 65536
#define MAX_IMPORTS 10000
#define MAX_TEMPLATE_BYTES (1u << 28)

typedef struct {
    const char *preset; /* overrides the template's, or NULL */
    const char *data;   /* a sample: an examples file or a data folder, or NULL */
    GPtrArray *defines; /* of string: each "NAME=VALUE" of -D; or NULL */
    bool use_doubles;
    bool keeps_metarules; /* as they are, for the search */
} front_options;

typedef struct {
    const char *path;
    GPtrArray *statements;       /* of ast_statement; imports are pasted, and each rule holds its settings */
    const struct survey *sample; /* NULL unless a schema has read it */
    GHashTable *metavariables;   /* the text of each */
    uint32_t invented;           /* how many predicates metarules may invent */
    bool lacks_import;
} syntax_tree;

/* `statements` is NULL if the file cannot be read or its schemas cannot be expanded. */
syntax_tree load_template(context *ctx, const char *path, const front_options *options);

/* Checks the template, reads the sample and infers shapes. NULL after an error. */
program *check_template(context *ctx, const syntax_tree *tree, const front_options *options);

/* Each returns NULL, or the first invariant that its argument breaks. The two passes assert that there is none. */
const char *verify_syntax_tree(context *ctx, const syntax_tree *tree, const front_options *options);
const char *verify_program(const program *prog);

/* False if no preset has that name. */
bool find_preset(preset *found, const char *name);

void print_syntax_tree(GString *out, const syntax_tree *tree);
/* The same with every value in full, so that it compiles. */
void print_expansion(GString *out, context *ctx, const syntax_tree *tree);
/* Its lines, with no newline after the last. */
void print_signature(GString *out, const program *prog);
void print_program(GString *out, const program *prog);

#endif
