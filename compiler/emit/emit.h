/* Prints a compiled template as one C file. The joins, the wiring and the stages are all decided by now.
 *
 * emit.c frames the file and names its ids. Its sections come from model.c (the tables of the template), strata.c (the
 * grounder), neurons.c (the wiring and the kernels) and device.c (those for a GPU). forms.c lets rules share functions,
 * and text.c spells C. */
#ifndef LRNNC_EMIT_H
#define LRNNC_EMIT_H

#include "neural/answers.h"
#include "neural/neural.h"

/* The results of all passes. */
typedef struct {
    const program *written, *prog; /* as it was checked, and the back end's copy */
    template_traits traits;
    const answer_sets *sets; /* or NULL */
    const restating *hiding; /* or NULL */
    const GPtrArray *answer_plans;
    const schema *tables;
    const plan *plain, *with_families; /* the second may be NULL */
    parameter_layout layout;
    const wiring *network;
    bool use_doubles, optimise, for_gpu;
    bool only_predicts; /* leaves out what serves training */
} compiled_template;

void emit_c(GString *out, context *ctx, const compiled_template *t);

/* A model with just its weights and embeddings, as the runtime would know them. */
lrnn_model describe_weights(context *ctx, const compiled_template *t);

/* ---- Spelling C ---- */

/* These are the one place where a template's text becomes a C name, string or comment. */
const char *c_word(context *ctx, const char *name); /* it needs a prefix, to be sure of being no keyword */
const char *c_string(context *ctx, const char *text);
const char *c_comment(context *ctx, const char *text); /* without the delimiters */

const char *c_double(context *ctx, double number);
const char *c_count(context *ctx, uint32_t count); /* or LRNN_NONE */
const char *c_bits(context *ctx, uint64_t bits);

static inline const char *c_bool(bool value) {
    return value ? "true" : "false";
}

/* `wanted`, or that with a number after it if it is in `taken`, which then gains it. */
const char *unique_name(context *ctx, GHashTable *taken, const char *wanted);

/* "file:line", or with the column too. The file has no folders, so the output is the same wherever it is compiled. */
const char *short_place(context *ctx, span where, bool with_column);

/* Indented C. */
typedef struct {
    GString *text;
    int depth;
} code;

code new_code(context *ctx);
void emit_line(code *c, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* These own the braces: `open` follows its line with one, and `reopen` also starts with the one that closes. */
void emit_open(code *c, const char *format, ...) G_GNUC_PRINTF(2, 3);
void emit_reopen(code *c, const char *format, ...) G_GNUC_PRINTF(2, 3);
void emit_close(code *c, const char *after);

/* Items and rows are lists of strings. */
void add_item(context *ctx, GPtrArray *items, const char *format, ...) G_GNUC_PRINTF(3, 4);
const char *join_items(context *ctx, const GPtrArray *items, const char *separator);
void emit_items(code *c, const GPtrArray *items); /* as many to a line as fit, each followed by a comma */

/* A designated field. It is left out if its value is NULL, "0" or "false". */
typedef struct {
    const char *name, *value;
} field;

#define FIELDS(...) ((const field[]){__VA_ARGS__, {NULL, NULL}})
const field *both_fields(context *ctx, const field *first, const field *second);

/* Adds the row `[index] = {.name = value, ...}`. The index may be NULL. */
void add_row(context *ctx, GPtrArray *rows, const char *index, const field *fields);
void emit_structure(code *c, const char *declaration, const field *fields);

/* Defines a static array with a row to a line, or packed, and returns `name`; or returns NULL if it is empty. */
const char *emit_rows(code *c, const char *type, const char *name, const GPtrArray *rows);
const char *emit_packed(code *c, const char *type, const char *name, const GPtrArray *items);

/* ---- Between the files of this pass ---- */

typedef enum { ID_RELATION, ID_INDEX, ID_CONSTANT, ID_RULE, ID_WEIGHT, ID_STAGE, ID_KINDS } id_kind;

typedef struct {
    context *ctx;
    const compiled_template *t;
    code out;
    GHashTable *taken_names;
    GHashTable *id_names;          /* by the thing that has the id */
    GArray *enumerators[ID_KINDS]; /* of the ids that were named */

    GHashTable *kernels;    /* their names, by their forms */
    GHashTable *forms;      /* by their spelling */
    GPtrArray *unprinted;   /* of form */
    GPtrArray *numbers;     /* the doubles in which uses of a form differ */
    GPtrArray *pooled_ids;  /* the lists of ids that are not written in place, one after another */
    GHashTable *pooled_at;  /* where each starts */
    uint32_t id_list_count; /* so far */
} emitter;

/* Names of enumeration constants. */
const char *relation_id(emitter *e, const relation *r);
const char *predicate_id(emitter *e, const predicate *p);
const char *index_id(emitter *e, const relation_index *index);
const char *constant_id(emitter *e, uint32_t id);
const char *rule_id(emitter *e, const rule *r);
const char *weight_id(emitter *e, const weight *w);
const char *stage_id(emitter *e, const stage *s); /* NULL for NULL */
const char *goal_kind_id(emitter *e, lrnn_goal_kind kind);
const char *fold_id(emitter *e, lrnn_fold_kind kind);

/* Parts of C names: the head and the line of a rule; the operation, the sizes and the function of a stage. */
const char *rule_word(emitter *e, const rule *r);
const char *stage_word(emitter *e, const stage *s);

/* A pointer to these constants of type uint32_t, for a table. */
const char *id_list(emitter *e, const GPtrArray *ids);

/* Each writes the functions and tables of a section, which have fixed names. */
void emit_template(emitter *e);       /* weights, predicates, rules, listing */
void emit_grounders(emitter *e);      /* plain_program, family_program */
void emit_wiring(emitter *e);         /* rule_wiring, predicate_wiring */
void emit_kernels(emitter *e);        /* stages */
void emit_answers(emitter *e);        /* restating, answer_plans */
void emit_device_kernels(emitter *e); /* device_text, device_stages */
void emit_model(emitter *e);          /* lrnn_compiled_model, or a predictor's built_in_model */

/* What a stage's kernels are called with, on the CPU and on a device. */
const char *shape_arguments(emitter *e, const stage *s);
const char *map_name(emitter *e, const stage *s);
GPtrArray *map_items(emitter *e, const stage *s);
bool has_masked_lookups(const emitter *e);

/* Functions that are shared by form: see forms.c. */
typedef struct function_use function_use;

typedef struct {
    const char *result, *prefix, *parameters;
    /* Prints the body for the first use of a form. It may read only what was spelt, and operands. */
    void (*print_body)(emitter *e, const function_use *first);
    /* Optional: what the function computes for this use, for a comment. */
    void (*print_formula)(GString *out, const emitter *e, const function_use *use);
} function_type;

struct function_use {
    const function_type *type;
    const rule *rule;           /* that it serves; or NULL, and then */
    const predicate *predicate; /* the one whose atoms it serves */
    const void *subject;        /* the piece of IR that it stands for */

    /* Private. */
    struct form *form;
    GArray *operands;
    GString *spelling, *words;
    GHashTable *operand_at;
};

/* Between `begin_use` and `end_use`, spell all of the subject that shapes the function's body. An operand is a field of
 * the IR that may differ within a form: `at` is its address, and it holds an id or a number. A word is for the name of
 * a shared function. */
function_use *begin_use(emitter *e, function_use use);
void spell(function_use *use, const char *format, ...) G_GNUC_PRINTF(2, 3);
void spell_id(function_use *use, const void *at, const char *id);
void spell_number(emitter *e, function_use *use, const double *at);
void add_word(function_use *use, const char *word);
function_use *end_use(emitter *e, function_use *use);

/* For print_body: the operand's own id or number if all uses agree on it, and otherwise a read of `site`. */
const char *operand_text(const function_use *first, const void *at);

/* Prints the functions of the forms that were found since the last time. Only then do their uses have a name and a
 * site. Both are NULL for NULL, and the site also if all uses agree on all operands. */
void emit_functions(emitter *e);
const char *function_name(const function_use *use);
const char *site_of(emitter *e, const function_use *use);

function_use *use_rule_neuron(emitter *e, const rule *r);

#endif
