/* The passes that turn a rule's expressions into neurons: families.c, then lower.c with lower_expr.c.
 *
 * Their result is the wiring, which makes neurons out of a rule's groundings, and the stages, which compute them.
 * `lrnnc --dump wiring` shows `h(X) :- {2,3} a(Y), *e(X,Y).`, in the preset tanh, as
 *
 *     h/1 gets tanh(mean{tanh('h/1.rule1.a' * a(Y))})
 *
 * Wiring that applies a stage to one atom gives the same neuron for every grounding with that atom, as equal neurons
 * merge. So the product above is computed once for each atom a(Y), with no pass of its own. */
#ifndef LRNNC_NEURAL_H
#define LRNNC_NEURAL_H

#include "logic/logic.h"

/* ---- Traits ---- */

/* The rows of the written predicates and rules, with just these fields: range, target_arguments, ends_in_sigmoid,
 * least_anchors, has_order and always_stays; is_anchor and is_pinned. */
typedef struct {
    lrnn_predicate *predicates;
    lrnn_rule *rules;
} template_traits;

template_traits find_traits(context *ctx, const program *written);
void verify_traits(const program *written, template_traits traits);
void print_traits(GString *out, const program *written, template_traits traits);

/* ---- Families ---- */

/* Adds internal predicates, rules and weights to the program, and returns the rules that then do the work of those in
 * `order`; or NULL if there is no family. They give the same values and gradients, and touch the same weights, for any
 * example that has no fact or query on a predicate marked in_family. */
GPtrArray *form_families(context *ctx, program *prog, const stratification *order);

void verify_families(const program *prog);
void print_families(GString *out, const program *prog);

/* ---- Layout ---- */

/* Gives each weight its place in the one flat block of parameters (see engine/model.h). */

typedef struct {
    uint32_t first_learnable, family_weights_end, parameter_count;
    uint32_t *offsets; /* for each weight; if it is per_atom, the number of its embedding */
} parameter_layout;

parameter_layout lay_out_weights(context *ctx, const program *prog);
void verify_layout(context *ctx, const program *prog, parameter_layout layout);
void print_layout(GString *out, const program *prog, parameter_layout layout);

/* ---- Stages ---- */

/* The kernel IR. A stage is one operation at constant shapes, then at most one function in place. Equal stages are
 * made once, so that their neurons can merge and run together whichever rules they come from. */

typedef enum {
    OP_DATA,
    OP_SUM,
    OP_LINEAR,
    OP_DOT,
    OP_LOOKUP,
    OP_COUNT,
    OP_MAX,
    OP_MIN,
    OP_CHOOSE,
    OP_ELPRODUCT,
    OP_PRODUCT,
    OP_NOISYOR,
    OP_ELEMENT,
    OP_SCALE,
    OP_MATMUL,
    OP_COSSIM,
    OP_BROADCAST,
    OP_REMAP,
    OP_PLACE,
    OP_LOAD,
    OP_NORM,
    OP_DROPOUT,
} operation;

/* Which side of a sum's product terms is a scalar. */
typedef enum { PRODUCT_NONE, PRODUCT_SCALAR_WEIGHT, PRODUCT_SCALAR_VALUE, PRODUCT_ELEMENTWISE } product_kind;

typedef struct stage {
    operation op;
    uint32_t size;       /* of a value */
    uint32_t input_size; /* where that differs; of a matrix product, the inner dimension */
    uint32_t rows;       /* of a matrix product or a loaded weight */
    uint32_t arity;      /* of a row of a maximum or a minimum */
    uint32_t at;         /* where a placed input starts */
    unsigned terms;      /* LRNN_TERMS_* */
    product_kind product;
    bool least, lexicographic; /* of a choice */
    double rate;               /* of dropout */
    const weight *weight;
    const uint32_t *map;
    transform transform;

    /* Filled in by find_stage. */
    uint32_t id;
    const rule *origin; /* the first that needed it, or NULL */
    const predicate *owner;
    struct stage *data, *logit, *lookup;
} stage;

typedef struct {
    context *ctx;
    GPtrArray *stages; /* the first is for scalar data */
    GHashTable *by_key;
    uint64_t mapped; /* elements of the maps made so far */
} stage_set;

stage_set *new_stage_set(context *ctx);
stage *find_stage(stage_set *set, stage wanted);

const char *operation_name(operation op);

/* What the runtime needs to know of a stage, but for its kernels and its place in the cache. */
lrnn_stage describe_stage(const stage *s);
uint32_t cache_extent(const stage *s);
bool has_backward(const stage *s);

/* Whether it can turn finite numbers into a NaN or an infinity. */
bool can_break_down(const stage *s);

void print_stage_formula(GString *out, const stage *s);
void print_stages(GString *out, const stage_set *set);

/* ---- Wiring ---- */

/* Each gives a neuron. They mirror the calls of engine/graph.h. */
typedef enum {
    WIRE_BODY,   /* visible literal number `index` of the grounding */
    WIRE_INPUT,  /* input number `index` of the atom; inputs[0], if any, where that is missing */
    WIRE_NUMBER, /* `number` */
    WIRE_ONES,   /* data with a 1 at every `index`-th element */
    WIRE_WEIGHT, /* the value of `weight` */
    WIRE_APPLY,  /* the stage of one or two inputs */
    WIRE_DROP,   /* dropout of inputs[0] */
    WIRE_CLOSE,  /* the stage of `terms` */
    WIRE_FINISH, /* the stage of the atom's inputs */
} wire_kind;

typedef struct wire {
    wire_kind kind;
    stage *stage;
    uint32_t index;
    double number;
    const weight *weight;
    struct wire *inputs[2];
    GPtrArray *terms; /* of wire_term */
    bool averages;    /* a finish divides by the number of inputs, plus `index` */
} wire;

typedef enum {
    TERM_VALUE,   /* factor * value */
    TERM_WEIGHT,  /* factor * weight */
    TERM_PRODUCT, /* factor * weight * value */
    TERM_SCALED,  /* factor * scalar * value, through `stage` */
    TERM_EACH,    /* `terms`, for each grounding */
} term_kind;

typedef struct {
    double number;
    bool is_shared; /* among the groundings, as in an average */
} term_factor;

typedef struct {
    term_kind kind;
    term_factor factor;
    const weight *weight;
    wire *value, *scalar;
    stage *stage;
    GPtrArray *terms;
} wire_term;

typedef struct {
    GPtrArray *offset; /* of wire_term, or NULL */
    wire *combine;     /* NULL if no atom needs one */
    uint32_t positions;
    bool refuses_facts;
    stage *data, *weight_value, *larger; /* the last two are NULL where not needed */
} predicate_wiring;

typedef struct {
    stage_set *stages;
    GPtrArray **rules;            /* for each rule: the terms that it adds to its atom */
    predicate_wiring *predicates; /* for each predicate */

    /* For each rule: one term for its rule neuron as it is written, which explanations show; or NULL. The stages from
     * `stage_count` on serve only these. */
    GPtrArray **neurons;
    uint32_t stage_count;
} wiring;

/* Without `explains`, it leaves out the rule neurons. */
wiring *lower_program(context *ctx, const program *prog, bool optimise, bool explains);

void verify_wiring(const program *prog, const wiring *network);

/* As formulas. `r` is the rule whose groundings they read, or NULL for an atom's own wiring. */
void print_wire(GString *out, const program *prog, const rule *r, const wire *w);
void print_wire_terms(GString *out, const program *prog, const rule *r, const GPtrArray *terms);
void print_wiring(GString *out, const program *prog, const wiring *network);

/* ---- Between lower.c and lower_expr.c ---- */

typedef struct {
    context *ctx;
    stage_set *stages;
    bool optimise;
    const bool *is_constant; /* for each predicate: whether no weight lies beneath it; NULL for no look-ups */
    const predicate *owner;
    const rule *rule;  /* NULL for the atom itself, whose literals are then its inputs by position */
    wire **stand_ins;  /* for each such input, where it is missing */
    stage open_inputs; /* what EXPR_INPUTS stands for */
} lowering;

stage *stage_for(lowering *l, stage wanted);
wire *new_wire(lowering *l, wire made);

/* The neuron that holds the expression's value, broadcast to `size` if it is a scalar. */
wire *lower_value(lowering *l, const expr *e, uint32_t size);

/* Appends the terms that add the expression to a sum, and widens the sum's stage to take them. */
void lower_terms(GPtrArray *terms, stage *sum, lowering *l, const expr *e, term_factor factor);

void add_value_term(GPtrArray *terms, lowering *l, wire *value);
stage *weight_value_stage(lowering *l, lrnn_shape shape);

#endif
