/* The checked template: what the front end hands to the passes that plan, lower and emit.
 *
 * Nothing is left implicit. Imports are pasted, repeats dropped, presets and metadata resolved into expressions,
 * and, once shapes are inferred, every expression, weight and predicate has its shape. In the preset tanh, the rule
 * `h(X) :- {2,3} a(Y), *e(X,Y).` has two literals, the aggregation avg, and the neuron
 *
 *     EXPR_TRANSFORM tanh (EXPR_WEIGHTED {2,3} (EXPR_LITERAL 0))
 *
 * The back end never changes it. It adds its own predicates, rules and weights to a copy. The context owns both. */
#ifndef LRNNC_PROGRAM_H
#define LRNNC_PROGRAM_H

#include "base/context.h"
#include "engine/model.h"

#define SCALAR ((lrnn_shape){1, 1})

static inline bool is_scalar(lrnn_shape shape) {
    return shape.rows == 1 && shape.cols == 1;
}

typedef struct predicate predicate;
typedef struct rule rule;

typedef enum { PRESET_FUZZY, PRESET_TANH, PRESET_LINEAR } preset;

typedef struct weight {
    uint32_t id;      /* index in program.weights */
    const char *name; /* unique; the tensor's name in a weights file */
    span span;
    lrnn_shape shape;
    const char *written_name; /* after "$", or NULL */
    bool learnable;
    bool per_atom;         /* the head weight of an @embed rule: one such weight per ground head */
    const double *values;  /* row-major; NULL if it starts at random */
    double bound;          /* a random weight starts uniform on +-bound */
    struct weight **lanes; /* only in a family's vector, which the back end makes: the scalars that are its elements */
} weight;

typedef struct {
    uint32_t id; /* index in program.constants */
    const char *name;
    const char *type; /* NULL unless the template gives it one */
} constant;

typedef struct {
    const char *name; /* "_" for each anonymous one */
    const char *type; /* NULL if untyped */
    span span;        /* where it first occurs */
} variable;

typedef struct {
    bool is_variable;
    uint32_t index; /* in the rule's variables, or in program.constants */
} term;

/* LRNN_GOAL_ATOM, which is 0, for a literal that is not special. */
typedef lrnn_goal_kind special;

typedef struct {
    span span;
    predicate *predicate; /* NULL for a special literal */
    special special;
    bool negated; /* by "!"; a "~" is TRANSFORM_REVERSE in the rule's neuron */
    bool visible;
    uint32_t arity;
    term *terms;
    const char *formula; /* of a comparison or an assignment: see engine/model.h */
    const char *text;    /* of any condition: see there too */
    rule *tuples;        /* of an aggregate: what stands in its braces. It shares the variables of the literal's rule */
    uint32_t size;       /* of the vector whose elements an @element counts */
} literal;

/* Whether it computes with constants, as a comparison, an assignment, an aggregate and an @element do. */
static inline bool is_condition(const literal *l) {
    return l->special >= LRNN_GOAL_ELEMENT && l->special <= LRNN_GOAL_AGGREGATE;
}

/* Whether the literal is an @in that can supply the values of its first argument. */
bool lists_constants(const literal *l);

/* TRANSFORM_IDENTITY, TRANSFORM_TANH and so on. The table explains the traits too. */
typedef enum {
#define LRNN_TRANSFORM(name, NAME, ...) TRANSFORM_##NAME,
#define LRNN_ACTIVATION LRNN_TRANSFORM
#include "kernels/transformations.h"
} transform_kind;

typedef enum { BY_ELEMENT = 1, MOVES = 2, INCREASES = 4, SATURATES = 8, BREAKS_DOWN = 16 } transform_trait;

bool transform_has(transform_kind kind, transform_trait trait);
lrnn_interval transform_range(transform_kind kind);

static inline bool acts_by_element(transform_kind kind) {
    return transform_has(kind, BY_ELEMENT);
}

typedef struct {
    transform_kind kind;
    /* A slice's half-open ranges, or a reshape's result in row_end and col_end. Shape inference settles open ends. */
    uint32_t row_start, row_end, col_start, col_end;
    double slope; /* of a leaky ReLU, below zero */
} transform;

typedef enum {
    COMBINE_SUM,
    COMBINE_AVG,
    COMBINE_MAX,
    COMBINE_MIN,
    COMBINE_NOISYOR,
    COMBINE_COUNT,
    COMBINE_PRODUCT,
    COMBINE_ELPRODUCT,
    COMBINE_CONCAT,
    COMBINE_STACK, /* concat(axis=0) */
    COMBINE_CROSSSUM,
    COMBINE_COSSIM,
    COMBINE_SOFTMAX,
    COMBINE_SPARSEMAX,
} combination;

typedef enum {
    AGGREGATE_SUM,
    AGGREGATE_AVG,
    AGGREGATE_MAX,
    AGGREGATE_MIN,
    AGGREGATE_ELMAX, /* element by element */
    AGGREGATE_ELMIN,
    AGGREGATE_PRODUCT,
    AGGREGATE_NOISYOR,
    AGGREGATE_COUNT,
    AGGREGATE_SOFTMAX, /* across the head atoms that differ only in rule.softmax_over */
} aggregation;

typedef enum {
    EXPR_LITERAL,   /* the value of body[literal], which is visible */
    EXPR_WEIGHT,    /* the value of `weight`: an offset */
    EXPR_NUMBER,    /* `number`: the -k and b0 of a conjunction, a constant offset */
    EXPR_WEIGHTED,  /* weight . inputs[0] */
    EXPR_TRANSFORM, /* transform(inputs[0]) */
    EXPR_ELEMENT,   /* the element of inputs[0] whose index is inputs[1], an @element literal */
    EXPR_COMBINE,   /* combination(inputs[0], ...), of one input or more */
    /* Only the back end makes these. */
    EXPR_LANES,     /* element i is element lanes[i] of inputs[0] */
    EXPR_DROPOUT,   /* inputs[0], with a share `number` of its elements dropped while training */
    EXPR_AGGREGATE, /* the rule's aggregation of inputs[0] over its groundings */
    EXPR_INPUTS,    /* the combination of whichever inputs an atom has */
} expr_kind;

typedef struct expr {
    expr_kind kind;
    span span;
    lrnn_shape shape;
    uint32_t literal;
    weight *weight;
    double number;
    transform transform;
    combination combination;
    const uint32_t *lanes;
    uint32_t input_count;
    struct expr **inputs;
} expr;

/* A template fact with variables is a rule with an empty body. */
struct rule {
    uint32_t id; /* index in program.rules, which is template order */
    span span;
    const char *text;      /* on one line, for people: weights' values abridged */
    const char *signature; /* its line of the signature */
    literal head;
    weight *weight; /* of the head, or NULL */
    uint32_t body_count;
    literal *body;
    uint32_t variable_count;
    variable *variables;
    expr *neuron; /* the whole rule neuron; NULL if no literal is visible, so that the rule makes facts */
    aggregation aggregation;
    const bool *softmax_over; /* per head argument */
    bool duplicate_groundings;
    double dropout;   /* the chance, below 1, that training zeroes an element of `neuron` */
    lrnn_shape shape; /* of what it gives its atom, head weight included */

    /* Only in the rule of an aggregate. Its head has the terms of its results, and then its keys: the variables that
     * it is given. */
    lrnn_fold_kind fold;
    uint32_t most_results, key_count;
    uint32_t tuple_length;
    const term *tuple;

    /* Only in the back end's copy. */
    bool is_internal;
    bool lists_tuples; /* of an aggregate over possible atoms: its head is the tuple, which it derives like any rule */
    bool by_lanes;     /* each element is aggregated apart, as under elmax and in a family of scalar rules */
    uint32_t family;   /* the id of the rule that stands for it where families are in use, perhaps its own */
    uint32_t position; /* among its predicate's rules, those that give facts last */
};

/* How many of its first terms a condition gives their values, which need not be constants of the data. */
static inline uint32_t count_results(const literal *l) {
    return l->tuples ? l->arity - l->tuples->key_count
                     : l->special == LRNN_GOAL_ASSIGN || l->special == LRNN_GOAL_ELEMENT;
}

/* A ground template fact. Repeats that do not count are already dropped. */
typedef struct {
    span span;
    literal atom;
    weight *weight; /* NULL for the value 1 */
} fact;

struct predicate {
    uint32_t id; /* index in program.predicates */
    const char *name;
    uint32_t arity;
    span span; /* where it first occurs */
    lrnn_shape shape;
    GPtrArray *rules;      /* of rule, in template order */
    GPtrArray *facts;      /* of fact */
    const char *signature; /* its line of the signature, or NULL */

    /* An atom is transform(combination(offset, what its rules give)). */
    expr *offset;           /* EXPR_WEIGHT, EXPR_NUMBER or NULL */
    bool offset_is_implied; /* the learnable b0 of a disjunction, which is no value for a rule that makes facts */
    combination combination;
    transform transform;
    lrnn_shape combined_shape; /* before the transformation */
    double dropout;            /* the chance, below 1, that training zeroes an element of an atom */
    bool is_disjunction;       /* fuzzy only: its facts are inputs too */
    bool is_constraint;        /* it is the head of all constraints */
    const predicate *restates; /* the written predicate whose facts repeat its true queries, or NULL */

    /* Only in the back end's copy. */
    bool is_internal, in_family;
    bool is_whole;             /* it is not to be derived on demand */
    bool decides_sets;         /* which answer sets there are may depend on its rules */
    const predicate *in_set;   /* has its rules and its atoms in each answer set, if those can differ */
    bool can_change, is_asked; /* when a fact is hidden; by the runtime, though it is internal */
    uint64_t local_arguments;  /* if it can change: only a fact that has all of these can change an atom */
    uint64_t asked_with;       /* if it is asked: the arguments that are then bound */
};

/* A piece of the template as `./model weights` prints it: see lrnn_listing_piece. */
typedef struct {
    const char *text;
    weight *weight;
    const char **parts;
    const rule *rule;           /* that it is part of, or NULL */
    const predicate *predicate; /* that its statement defines or declares; NULL in the first statement */
} listing_piece;

typedef struct {
    const char *name; /* of the template's file, without folders */
    preset preset;
    bool averages_sets;    /* a query's value is its mean over the answer sets, and not its maximum */
    GPtrArray *predicates; /* of predicate */
    GPtrArray *rules;      /* of rule */
    GPtrArray *weights;    /* of weight */
    GPtrArray *constants;  /* of constant; the names of types are among them */
    GArray *listing;       /* of listing_piece */
    const char *signature; /* its first line: see front/signature.c */
    GPtrArray *options;    /* of string: the name of a training option, its value, the next name, ... */

    const predicate
        *open_domain; /* only in the back end's copy: stands for a domain that differs between answer sets */
} program;

/* As a template spells them. Each returns NULL for the value after its last, so that they can be searched. */
const char *preset_name(preset kind);
const char *special_name(special kind);
const char *fold_name(lrnn_fold_kind kind);
const char *transform_name(transform_kind kind);
const char *combination_name(combination kind);
const char *aggregation_name(aggregation kind);

#endif
