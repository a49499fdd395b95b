/* Prints the plans, the wiring and the stages as one C file. Everything is decided by now; nothing here chooses. */
#ifndef LRNNC_EMIT_EMIT_H
#define LRNNC_EMIT_EMIT_H

#include "emit/functions.h"
#include "logic/plan.h"
#include "neural/layout.h"
#include "neural/lower.h"

/* The results of all passes. */
typedef struct {
    const program *prog;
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
const char *weight_id(emitter *e, const weight *w);
const char *stage_id(emitter *e, const stage *s); /* LRNN_NONE for NULL */

/* Parts of C names: the head and the line of a rule; that, or its predicate, with the operation of a stage. */
const char *rule_word(emitter *e, const rule *r);
const char *stage_word(emitter *e, const stage *s);
const char *rule_comment(emitter *e, const rule *r);

/* Defines a static array with a row to a line, or packed, and returns `name`; or returns "NULL" if it is empty. */
const char *emit_rows(emitter *e, const char *type, const char *name, const GPtrArray *rows);
const char *emit_packed(emitter *e, const char *type, const char *name, const GPtrArray *items);

void add_item(emitter *e, GPtrArray *items, const char *format, ...) G_GNUC_PRINTF(3, 4);

static inline const char *c_bool(bool value) {
    return value ? "true" : "false";
}

function_call *add_join(emitter *e, const clause *c);

/* Writes the joins that were added, and the table of their parts. */
void emit_joins(emitter *e);

function_call *add_rule_neuron(emitter *e, const rule *r, const GPtrArray *terms);

/* Like emit_rows, for the stages from `first` on. Unless that is all of them, they go only forward. */
const char *emit_further_stages(emitter *e, const stage_set *set, uint32_t first, const char *name);

/* Each writes its section's functions and tables, which have fixed names. */
void emit_grounders(emitter *e);   /* plain_program, family_program */
void emit_wiring(emitter *e);      /* rule_wiring, predicate_wiring */
void emit_kernels(emitter *e);     /* stages */
void emit_model(emitter *e);       /* lrnn_compiled_model, or a predictor's built_in_model */
void emit_explanation(emitter *e); /* lrnn_compiled_explanation, which nothing else refers to */
void emit_outline(emitter *e);     /* lrnn_compiled_outline, likewise */

#endif
