/* Prints the plans, the wiring and the stages as one C file. Everything is decided by now; nothing here chooses. */
#ifndef LRNNC_EMIT_H
#define LRNNC_EMIT_H

#include "base/context.h"
#include "logic/plan.h"
#include "neural/lower.h"
#include "neural/neural.h"

/* ---- Text ---- */

/* Writes indented C, and is the one place where a template's text becomes a C name, string or comment. */

typedef struct {
    GString *text;
    int depth;
} code;

code new_code(context *ctx, int depth);
void emit_line(code *c, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* These own the braces: `open` follows its line with one, and `reopen` also starts with the one that closes. */
void emit_open(code *c, const char *format, ...) G_GNUC_PRINTF(2, 3);
void emit_reopen(code *c, const char *format, ...) G_GNUC_PRINTF(2, 3);
void emit_close(code *c, const char *after);

/* `items` holds strings. Writes as many to a line as fit, each followed by a comma. */
void emit_items(code *c, const GPtrArray *items);

const char *join_items(context *ctx, const GPtrArray *items, const char *separator);

/* Letters, digits and underscores that recall `name`. They need a prefix to be sure of being no keyword. */
const char *c_word(context *ctx, const char *name);
const char *c_string(context *ctx, const char *text);
const char *c_comment(context *ctx, const char *text); /* without the delimiters */
const char *c_double(context *ctx, double number);

/* "file:line", or with the column too. The file has no folders, so the output is the same wherever it is compiled. */
const char *short_place(context *ctx, span where, bool with_column);

/* ---- Functions ---- */

/* Emitted functions, each distinct body once, so that the C grows with the forms of rules and not with their number.
 *
 * A body is written with holes for what may differ between rules of one form. Bodies that are equal but for their
 * holes and aliases become one function, which reads from its `site` the holes that do differ. */

typedef struct function function;

typedef struct {
    context *ctx;
    GPtrArray *functions;
    GHashTable *by_body, *taken_names;
    GPtrArray *numbers;   /* of strings: the table of the numbers in holes that differ */
    GPtrArray *ids;       /* of strings: the lists of ids that are pooled, one after another */
    GHashTable *id_lists; /* what stands for each list */
    uint32_t list_count;
} function_set;

typedef struct {
    const char *result;
    const char *const *parameters; /* declarations, up to NULL */
} function_type;

/* One use of a function. */
typedef struct {
    function *function;
    GPtrArray *holes;
    const char *comment;
} function_call;

function_set *new_function_set(context *ctx);

/* `wanted`, or that with a number after it if it is taken. */
const char *unique_name(function_set *set, const char *wanted);

/* Stands for a constant expression of type uint32_t, or for a double. */
const char *hole(context *ctx, const char *expression);
const char *number_hole(context *ctx, double number);

/* A local name that may differ between equal bodies. `number` tells it from the others. */
const char *alias(context *ctx, const char *name, uint32_t number);

/* The first body of its kind gives the function its name. `comment` is ready to print, or NULL. */
function_call *add_function(function_set *set, const function_type *type, const char *name, const char *comment,
                            const code *body);

const char *function_name(const function_call *call);

/* Writes the functions added since the last time. Afterwards their calls have sites. */
void emit_functions(code *out, function_set *set);

/* A pointer to these constants of type uint32_t, for a table. */
const char *id_list(function_set *set, const GPtrArray *ids);

/* For a table. NULL if the call needs none. */
const char *site_of(function_set *set, const function_call *call);

/* ---- Emit ---- */

/* The results of all passes. */
typedef struct {
    const program *written, *prog; /* as it was checked, and the back end's copy */
    template_traits traits;
    const schema *tables;
    const plan *plain, *with_families; /* the second may be NULL */
    const wiring *network;
    parameter_layout layout;
    bool use_doubles, optimise;
    bool only_predicts; /* leaves out what serves training */
} compiled_template;

void emit_c(GString *out, context *ctx, const compiled_template *t);

/* ---- Between the files of this pass. ---- */

typedef enum { ID_RELATION, ID_INDEX, ID_CONSTANT, ID_RULE, ID_WEIGHT, ID_STAGE, ID_KINDS } id_kind;

typedef struct {
    context *ctx;
    const compiled_template *t;
    function_set *functions;
    GHashTable *id_names;
    GPtrArray *enumerators[ID_KINDS]; /* "NAME = value", for the ids that were named */
    GPtrArray *join_parts;            /* of function_call */
    code out;
} emitter;

/* Names of enumeration constants. */
const char *relation_id(emitter *e, const relation *r);
const char *predicate_id(emitter *e, const predicate *p);
const char *index_id(emitter *e, const relation_index *index);
const char *constant_id(emitter *e, uint32_t id);
const char *rule_id(emitter *e, const rule *r);
const char *goal_kind_id(emitter *e, lrnn_goal_kind kind);
const char *weight_id(emitter *e, const weight *w);
const char *stage_id(emitter *e, const stage *s); /* NULL for NULL */

/* Parts of C names: the head and the line of a rule; that, or its predicate, with the operation of a stage. */
const char *rule_word(emitter *e, const rule *r);
const char *stage_word(emitter *e, const stage *s);
const char *rule_comment(emitter *e, const rule *r);

/* Defines a static array with a row to a line, or packed, and returns `name`; or returns NULL if it is empty. */
const char *emit_rows(emitter *e, const char *type, const char *name, const GPtrArray *rows);
const char *emit_packed(emitter *e, const char *type, const char *name, const GPtrArray *items);

void add_item(emitter *e, GPtrArray *items, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* A designated field. It is left out if its value is NULL, "0" or "false". */
typedef struct {
    const char *name, *value;
} field;

#define FIELDS(...) ((const field[]){__VA_ARGS__, {NULL, NULL}})

const field *both_fields(context *ctx, const field *first, const field *second);

/* Adds the row `[index] = {.name = value, ...}`. The index may be NULL. */
void add_row(emitter *e, GPtrArray *rows, const char *index, const field *fields);
void emit_structure(emitter *e, const char *declaration, const field *fields);

const char *c_count(context *ctx, uint32_t count);
const char *c_bits(context *ctx, uint64_t bits);

/* The weights, then the embeddings, as the runtime knows them. */
lrnn_model describe_weights(context *ctx, const compiled_template *t);

static inline const char *c_bool(bool value) {
    return value ? "true" : "false";
}

function_call *add_join(emitter *e, const clause *c);

/* Writes the joins that were added, and the table of their parts. */
void emit_joins(emitter *e);

function_call *add_rule_neuron(emitter *e, const rule *r, const GPtrArray *terms);

/* Each writes its section's functions and tables, which have fixed names. */
void emit_grounders(emitter *e); /* plain_program, family_program */
void emit_wiring(emitter *e);    /* rule_wiring, predicate_wiring */
void emit_kernels(emitter *e);   /* stages */
void emit_model(emitter *e);     /* lrnn_compiled_model, or a predictor's built_in_model */

/* ---- Conditions ---- */

/* The C for a clause's terms, and for its goals that are no atoms. */

/* One clause while it is printed. */
typedef struct {
    emitter *e;
    const clause *clause;
    code body;
    bool *is_read; /* for each variable: whether any line has used it */
    uint32_t locals, open_loops;
    uint32_t steps_in_part; /* so far, if the clause is in parts */
} join_printer;

/* Element `index` of the array that the parts of a join share: its variables, then its visible atoms. */
const char *shared_slot(join_printer *p, uint32_t index);

const char *variable_name(join_printer *p, uint32_t index);

/* Counts as a use. */
const char *term_value(join_printer *p, term t);

/* The terms in `columns`, as an array. */
const char *key_of(join_printer *p, const term *terms, uint32_t count, uint64_t columns);

/* An expression that is true if the goal does not hold. */
const char *failure_of(join_printer *p, const goal *g);

/* The lrnn_range of the constants that the goal's one unknown argument can take. */
const char *solutions_of(join_printer *p, const goal *g, uint32_t unknown);

/* The double that an _eval literal contributes. */
const char *evaluation_of(join_printer *p, const goal *g);

static inline bool same_term(term a, term b) {
    return a.is_variable == b.is_variable && a.index == b.index;
}

#endif
