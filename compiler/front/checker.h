/* What the files of the checker share while they turn statements into a program. check.c lists the steps. */
#ifndef LRNNC_CHECKER_H
#define LRNNC_CHECKER_H

#include "base/diagnostics.h"
#include "base/text.h"
#include "front/front.h"
#include "front/survey.h"

/* A shape and the text that gives it. With no rows, it is unknown. */
typedef struct {
    lrnn_shape shape;
    span span;
} shape_source;

/* Each pointer is the last setting that was written for its key, or NULL. */
typedef struct {
    const ast_node *transformation, *combination, *aggregation, *offset, *shape, *learnable, *duplicates, *preset;
    const ast_node *dropout, *restates, *answer_sets;
} written_settings;

typedef struct {
    written_settings written;
    transform transform;
    combination combination;
    aggregation aggregation;
    const ast_node *softmax_terms;
    lrnn_shape shape;
    double dropout;
    bool is_fixed, duplicate_groundings;
    bool is_faulty;
} settings;

/* What is known of a predicate beyond what later passes need. */
typedef struct {
    settings settings;
    const ast_value *offset; /* of a statement `p/1 0.3`, unless a later setting replaces it */
    shape_source sampled;    /* by its facts in the sample */
    shape_source hint;       /* by a matrix that is applied to it */
    span shape_origin;
    bool is_read_for_value;
    uint32_t visible_rule_count;
    bool has_learnable_fact;
} predicate_notes;

/* A statement that counts, with what it became: a rule, or else a fact. */
typedef struct {
    const ast_statement *statement;
    const rule *rule;
    GHashTable *weights; /* of the rule, by the ast_value that each was read from */
    const fact *fact;
} kept_statement;

typedef struct {
    context *ctx;
    const front_options *options;
    program *prog;
    bool is_native;          /* a *.lrnn file, so not one that NeuraLogic has run */
    GHashTable *predicates;  /* by "name/arity" */
    GPtrArray *notes;        /* of predicate_notes, by predicate id */
    GHashTable *defined;     /* each "name/arity" with a function's name that has a rule, a fact or a declaration */
    GHashTable *doubtful;    /* the names of predicates that a faulty statement may have defined */
    GHashTable *constants;   /* by name */
    GHashTable *typings;     /* the term that gave each constant its type, by its name */
    GHashTable *statements;  /* the span of each rule and fact, by a text that only its repeats share */
    GHashTable *named;       /* the definition of each $name */
    GHashTable *name_counts; /* how often each name was wanted for a weight */
    uint64_t parameter_count;
    uint64_t sparse_element_count;
    GArray *kept; /* of kept_statement */

    /* Of the rule that is being read. */
    GArray *variables, *literals;
    GHashTable *variable_numbers; /* index + 1, by name */
    bool hides_literals;          /* where only truth counts */
    GPtrArray *aggregates; /* of ast_node: those whose braces are still to be read, in the order of their literals */
} checker;

static inline predicate_notes *notes_of(const checker *c, const predicate *p) {
    return c->notes->pdata[p->id];
}

static inline bool is_input(const predicate *p) {
    return p->rules->len == 0 && p->facts->len == 0;
}

/* Whether a faulty statement may have defined it, so that any message about it could mislead. */
static inline bool is_doubtful(const checker *c, const predicate *p) {
    return g_hash_table_contains(c->doubtful, p->name);
}

/* ---- check.c ---- */

/* For text that was surely meant to count, but that NeuraLogic passes over. It is an error, or only a warning if the
 * file may be NeuraLogic's. */
void report_dropped(checker *c, span where, const char *message);

/* ---- settings.c ---- */

typedef enum { FOR_RULE, FOR_FACT, FOR_PREDICATE, FOR_TEMPLATE, FOR_LATER_LIST } settings_target;

/* Adds to what `into` holds already. */
void read_settings(settings *into, checker *c, ast_list list, settings_target target);

bool find_transform(transform_kind *found, const char *name);
bool find_combination(combination *found, const char *name);
bool is_function_name(const char *name);
/* "; did you mean 'x'?", or "". */
const char *suggest_function(checker *c, const char *name);

/* `function` is its name with any parameters. In a call, the operands among them are passed over. */
void read_transform(transform *out, checker *c, const ast_node *function, bool is_call);
void read_combination(combination *out, checker *c, const ast_node *function, bool is_call);

/* What a combination of one input comes to: COMBINE_COUNT, or COMBINE_SUM for the input itself. */
combination combination_of_one(combination kind);

/* ---- weights.c ---- */

typedef struct {
    const char *name; /* unless it is written with one */
    bool is_head;     /* of a rule or a fact */
    bool is_fixed;    /* whatever is written */
} weight_use;

/* Every named value must be shown here before any is read. The first of a name decides. */
void define_named_weight(checker *c, const ast_value *value, weight_use use);
/* The value that "$name" stands for, or NULL. */
const ast_value *find_named_value(const checker *c, const char *name);
/* NULL if no use of it counts. */
weight *find_named_weight(const checker *c, const char *name);
bool is_learnable(const checker *c, const ast_value *value);
weight *read_weight(checker *c, const ast_value *value, weight_use use);
weight *new_scalar_weight(checker *c, const char *name, span where, double value);
double glorot_bound(uint32_t outputs, uint32_t inputs);
/* Reports a number that the model cannot hold. */
void check_number(checker *c, span where, double number);
/* False, after an error, unless both are whole numbers that make a shape within the limit. */
bool make_shape(lrnn_shape *out, checker *c, span where, double rows, double cols);

/* ---- predicates.c ---- */

const char *predicate_key(context *ctx, const char *name, uint32_t arity);
predicate *find_predicate(const checker *c, const char *name, uint32_t arity);
typedef bool predicate_test(const checker *c, const predicate *p);
/* Offers `nearest` those that pass the test, or all if it is NULL. */
void consider_predicates(lrnn_nearest *nearest, const checker *c, predicate_test *is_candidate);
void consider_sampled(lrnn_nearest *nearest, const survey *sample);
/* "; did you mean 'p/2'?", or "". */
const char *suggest_predicate(context *ctx, const lrnn_nearest *nearest);

bool is_variable(const ast_node *node);
bool is_embedding(const ast_node *head);
term read_term(checker *c, const ast_node *node);
/* Each returns false after an error. */
bool read_head(literal *out, checker *c, const ast_node *node);
bool read_body_literal(literal *out, checker *c, const ast_node *node);
/* Fills in each `@alldiff(...)`, once all variables are known. */
void expand_ellipses(checker *c);

/* ---- conditions.c ---- */

/* Adds a literal to the rule that is being read. False after an error. */
bool add_literal_to_body(checker *c, literal read);
/* The same for a `top`; or for a comparison, after a literal for each of its aggregates. */
bool read_condition(checker *c, const ast_node *node);
/* The text of an @element that has been read, for explanations. */
const char *element_text(checker *c, const ast_node *node, term index);
/* Once the rest of the rule is read: reads the braces of its aggregates, finds its assignments, and gives it its body
 * and variables. With `is_faulty`, variables that seem unbound draw no message. */
void finish_body(checker *c, rule *made, bool is_faulty);

/* ---- rules.c ---- */

/* The atom that a rule, a fact or a declaration is about, without its weight. NULL for other statements. */
const ast_node *head_atom(const ast_statement *statement);
/* Also a fact that has variables or is an embedding: it is a rule without a body. */
bool is_rule(const ast_statement *statement);
void read_rule(checker *c, const ast_statement *statement);
void read_fact(checker *c, const ast_statement *statement);
expr *new_expr(checker *c, expr_kind kind, span where);

/* ---- shapes.c ---- */

/* Such as "a column of 3". */
const char *describe_shape(context *ctx, lrnn_shape shape);

/* ---- The later steps, in order ---- */

void read_declaration(checker *c, const ast_statement *statement);
void settle_predicates(checker *c);
void infer_shapes(checker *c);
void lint_program(checker *c);
void write_listing(checker *c);
void write_signature(checker *c);

#endif
