/* What expand.c, formulas.c and metarules.c share while they expand schemas. Expansion stops at its first error. */
#ifndef LRNNC_EXPAND_H
#define LRNNC_EXPAND_H

#include "front/checker.h"
#include "schema.h"

#define MAX_REPEATS 1000000
#define MAX_EXPANDED_BYTES (1u << 26)
#define MAX_FORMULA_STEPS 16000000
#define MAX_INVENTED 64

typedef enum {
    DATUM_NUMBER,
    DATUM_WORD, /* pasted as it is; `true` and `false` are words */
    DATUM_NAME, /* of a constant or a predicate, so quoted wherever it could be misread */
    DATUM_PREDICATE,
    DATUM_LIST,
} datum_kind;

/* What a formula gives. */
typedef struct datum {
    datum_kind kind;
    uint32_t count;            /* of a list's items, or of a predicate's arguments */
    double number;             /* also the first item of a range */
    const char *text;          /* NULL for a number that was computed */
    const struct datum *items; /* NULL for a range */
    bool is_constant;          /* of the sample: it may be a number, but in a longer word it is part of a name */
} datum;

/* The value that a `#let` or a `#for` gives its name. Those in force form a list, from the innermost outwards. */
typedef struct binding {
    const schema_piece *binder;
    datum value;
    const struct binding *outer;
} binding;

/* It lasts for a template and all its imports, which share the limits. */
typedef struct {
    context *ctx;
    const front_options *options;
    GHashTable *defines;    /* each "NAME=VALUE" of -D, by its name */
    GHashTable *parameters; /* the first binding of each name that a `#let` outside blocks gives */
    uint32_t main_file;     /* the first source that was expanded */
    const survey *sample;   /* NULL until a formula asks about it */
    GHashTable *answers;    /* lists made from the sample, by their question */
    uint32_t *marks, mark;  /* per object of the sample, the mark of the last column that was found to hold it */
    GHashTable *visible;    /* the bindings in force, by name */
    const binding *innermost;
    const GArray *stretches;       /* of the last file, if it had schemas */
    const schema_piece *invention; /* the `#invent`, or NULL */
    uint32_t invented;
    uint64_t repeat_count, byte_count, step_count;
} expander;

/* ---- expand.c ---- */

/* False after an error. */
bool start_expander(expander *x, context *ctx, const front_options *options);
/* Replaces `file` with its expansion, a new source, if it has schemas. False after an error. */
bool expand_schemas(expander *x, uint32_t *file);
/* Those that were in force where this byte of an expansion was written. */
const binding *bindings_at(const GArray *stretches, uint32_t offset);
/* Reports each -D that no `#let` took. */
void check_defines(expander *x);

/* ---- formulas.c. Each that returns a bool returns false after an error. ---- */

bool evaluate_formula(datum *out, expander *x, const formula *f);
bool evaluate_truth(bool *out, expander *x, const formula *f);
bool take_steps(expander *x, span where, uint64_t count);
/* Reports that the value of `f` is not what was `wanted`, and returns false. */
bool report_misfit(expander *x, const formula *f, const datum *value, const char *wanted);

datum list_item(const datum *list, uint32_t index);
/* Of anything but a list. */
void print_datum(GString *out, const datum *value);

/* ---- metarules.c ---- */

/* Marks the metavariables in the statements of the file just expanded, and adds their texts to the tree's. */
void mark_metarules(syntax_tree *tree, expander *x, const GPtrArray *statements);
/* Replaces each metarule with its instances. False after an error. */
bool instantiate_metarules(syntax_tree *tree, expander *x);

#endif
