/* What a generated file tells the runtime about its template. All of it is constant.
 *
 * The root is an lrnn_model. Its `rules` and `predicates` describe the template once, for every reader: grounding,
 * messages, listings, signatures, explanations and pruning. The rule `{2} h(X) :- a(X).` has the row
 *
 *     [RULE_h_1] = {.place = "t.lrnn:1:1", .text = "{2} h(X) :- a(X).", .head = REL_h, .visible_count = 1,
 *                   .signature = "rule 1: {2} h(V1) :- a(V1). [avg]", .body = goals + 1, .body_count = 1, ...}
 *
 * Its `logic` holds the code that grounds and wires, and its `stages` hold the kernels.
 * A predictor defines LRNN_PREDICTOR, and so goes without the fields that only a trainer reads. */
#ifndef LRNN_MODEL_H
#define LRNN_MODEL_H

#include "kernels/schedule.h"

typedef struct lrnn_database lrnn_database;
typedef struct lrnn_graph lrnn_graph;
typedef struct lrnn_logic lrnn_logic;

#define LRNN_IDS(...) ((const uint32_t[]){__VA_ARGS__})

/* Adds to the open neuron what one rule gives one atom. `bodies` has a row for each of `count` groundings: the visible
 * atoms' neurons and then, if the rule has dropout, the key of its mask.
 *
 * Rules of one form share a generated function. The ids in which they differ are in the `site` that each passes. */
typedef void lrnn_wire(lrnn_graph *graph, const uint32_t *site, const uint32_t *bodies, uint32_t count);

/* ---- The template ---- */

typedef struct {
    const char *name;
    lrnn_shape shape;
    uint32_t offset; /* in the parameter block; for an embedding, the arity of its atoms */
    bool learnable;
    double bound;         /* a random weight starts uniform on +-bound */
    const double *values; /* row-major; NULL if it starts at random */
} lrnn_weight;

typedef struct {
    double least, most; /* either may be infinite */
} lrnn_interval;

typedef struct {
    const char *name;
    const char *place; /* "file:line:column" of its first occurrence */
    uint32_t arity;
    lrnn_shape shape;
    bool is_defined;  /* by a rule or a fact of the template */
    bool is_read;     /* by the body of a rule */
    bool is_internal; /* made by the compiler: data cannot name it, and the fields below are zero */
#ifndef LRNN_PREDICTOR
    const char *signature; /* its line of the model's signature; NULL if it has none */
    uint32_t first_rule;   /* as written; LRNN_NONE if it has none. The rule's `next_rule` follows */

    /* For the choice of a loss. */
    lrnn_interval range;       /* that holds every element of the atoms that the template gives */
    uint64_t target_arguments; /* a bit for each argument that is a constant in all its heads: see score/objective.h */
    bool ends_in_sigmoid;      /* as written: its atoms are sigmoids, or the average or an extreme of some */

    /* For pruning. Its atom neuron depends on which rules it has: on their shapes, and in `fuzzy` on their number and
     * weights. The neuron stays as it is while `least_anchors` of the rules that are anchors stay. Then a rule that
     * never fires is the same as one never written. */
    bool has_order;    /* the order of its rules has a meaning */
    bool always_stays; /* as it gives types to constants, or has a say in which answer sets there are */
    bool is_recursive; /* so the rules that are left might not tell its shape */
    uint32_t least_anchors;
#endif
} lrnn_predicate;

/* A goal is a literal, or a condition that a rule leaves unsaid. */
typedef enum {
    LRNN_GOAL_ATOM,
    LRNN_GOAL_EQ, /* from here to the _EVAL kinds, the special literals */
    LRNN_GOAL_NEQ,
    LRNN_GOAL_LT,
    LRNN_GOAL_LEQ,
    LRNN_GOAL_GT,
    LRNN_GOAL_GEQ,
    LRNN_GOAL_ALLDIFF, /* "..." is already expanded */
    LRNN_GOAL_IN,
    LRNN_GOAL_MAXCARD,
    LRNN_GOAL_NEXT,
    LRNN_GOAL_ADD,
    LRNN_GOAL_SUB,
    LRNN_GOAL_MOD,
    LRNN_GOAL_TRUE,
    LRNN_GOAL_FALSE,
    LRNN_GOAL_ADD_EVAL,
    LRNN_GOAL_SUB_EVAL,
    LRNN_GOAL_MUL_EVAL,
    LRNN_GOAL_DIV_EVAL,
    LRNN_GOAL_MOD_EVAL,
    LRNN_GOAL_MAX_EVAL,
    LRNN_GOAL_MIN_EVAL,
    LRNN_GOAL_ELEMENT,   /* its argument counts the elements of a vector, from 0 */
    LRNN_GOAL_COMPARE,   /* its terms are the operands of its formula: see below */
    LRNN_GOAL_ASSIGN,    /* the same, for an equation that gives its first term a value */
    LRNN_GOAL_AGGREGATE, /* its first terms get the result, and the others are its keys: variables of its rule */
    LRNN_GOAL_DOMAIN,    /* left unsaid: the variable is a constant of some true atom */
    LRNN_GOAL_TYPE,      /* left unsaid: the variable has the type that follows it */
} lrnn_goal_kind;

/* As a template spells a special literal, after the "@". */
static inline const char *lrnn_goal_name(lrnn_goal_kind kind) {
    static const char *const names[] = {"atom",     "eq",       "neq",       "lt",       "leq",      "gt",
                                        "geq",      "alldiff",  "in",        "maxcard",  "next",     "add",
                                        "sub",      "mod",      "true",      "false",    "add_eval", "sub_eval",
                                        "mul_eval", "div_eval", "mod_eval",  "max_eval", "min_eval", "element",
                                        "compare",  "assign",   "aggregate", "domain",   "type"};
    _Static_assert(sizeof names / sizeof *names == LRNN_GOAL_TYPE + 1, "a name for each kind");
    return names[kind];
}

static inline bool lrnn_is_eval(lrnn_goal_kind kind) {
    return kind >= LRNN_GOAL_ADD_EVAL && kind <= LRNN_GOAL_MIN_EVAL;
}

enum {
    LRNN_GOAL_VISIBLE = 1,
    LRNN_GOAL_NEGATED = 2,
    LRNN_GOAL_LISTS = 4,      /* an @in that can supply the values of its first argument */
    LRNN_GOAL_AGGREGATED = 8, /* an atom within the braces of an aggregate, listed only for what the rule reads */
};

/* What an aggregate makes of its tuples. */
typedef enum {
    LRNN_FOLD_NONE,
    LRNN_FOLD_COUNT,
    LRNN_FOLD_SUM,
    LRNN_FOLD_MIN,
    LRNN_FOLD_MAX,
    LRNN_FOLD_TOP
} lrnn_fold_kind;

/* A formula is a condition in prefix notation, with a character for each operator and term. Its terms are listed beside
 * it. So `T >= Cut - 90` is "gt-tt" with T, Cut and 90. The operators + - * / < > = stand for themselves, and ! for !=.
 */
enum {
    LRNN_TERM = 't',
    LRNN_NEGATIVE = 'n',
    LRNN_QUOTIENT = 'q', /* truncated */
    LRNN_REMAINDER = 'r',
    LRNN_AT_MOST = 'l',
    LRNN_AT_LEAST = 'g',
};

/* Where the operand that starts here ends. */
static inline const char *lrnn_skip_operand(const char *operand) {
    for (int missing = 1; missing > 0; operand++)
        missing += *operand == LRNN_TERM ? -1 : *operand != LRNN_NEGATIVE;
    return operand;
}

/* In the text of an aggregate or an @element, this and a decimal number stand for that variable of the rule. */
enum { LRNN_VARIABLE_MARK = '\n' };

typedef struct {
    uint8_t kind, flags;
    uint32_t predicate; /* of an atom; of an aggregate, the internal one that holds its results */
    uint32_t arity;
    const uint32_t *terms; /* constants, and LRNN_VARIABLE(n) for the rule's variable n */
    const char *formula;   /* of a comparison or an assignment */
    const char *text;      /* of those, with "_" for each term; of an aggregate or an @element, with marks */
    uint32_t size;         /* of the vector whose elements it counts; of an aggregate, its most results */
    uint32_t fold, keys;   /* of an aggregate: an lrnn_fold_kind, and the relation that it is asked by */
} lrnn_goal;

typedef struct {
    const char *name;
    uint32_t type; /* that a "_" under "!" asks for; otherwise LRNN_NONE, as a goal tests the type */
} lrnn_written_variable;

typedef struct {
    const char *place;      /* "file:line:column" */
    const char *text;       /* for people: on one line, with the values of weights abridged */
    uint32_t head;          /* a predicate */
    uint32_t written_head;  /* differs from `head` where the compiler has put an internal predicate in its place */
    uint32_t visible_count; /* atoms in a grounding; 0 for a rule that makes facts */
    bool is_internal;       /* made by the compiler, to serve the rule at the same place; the fields below are zero */
#ifndef LRNN_PREDICTOR
    bool is_anchor; /* see lrnn_predicate */
    bool is_constraint;
    bool is_pinned;            /* pruning removes it only with its predicate */
    uint32_t next_rule;        /* of its written head, or LRNN_NONE */
    uint32_t first_piece;      /* where it starts in the model's listing */
    const char *signature;     /* its line of the model's signature */
    const lrnn_weight *weight; /* of its head, or NULL */

    /* As it is written. The body's literals are followed by the goals that they leave unsaid. */
    uint32_t body_count, variable_count;
    const lrnn_goal *head_goal, *body;
    const lrnn_written_variable *variables;

    /* Adds the rule neuron of one grounding, which training fuses away. NULL if no literal is visible. */
    lrnn_wire *neuron;
    const uint32_t *site;
#endif
} lrnn_rule;

/* The template as `weights` prints it is a list of pieces: `text`, then the value of `weight` unless that is LRNN_NONE.
 * If `parts` is set, `weight` is an embedding, and the piece is printed once for each of its atoms, as
 * text, value, parts[0], argument 0, parts[1], argument 1, ..., parts[arity]. */
typedef struct {
    const char *text;
    const char *const *parts;
    uint32_t weight;
    uint32_t predicate; /* that its statement defines or declares; LRNN_NONE in the first statement */
    uint32_t rule;      /* that it is part of, or LRNN_NONE */
} lrnn_listing_piece;

/* ---- Kernels for a device: see device/stages.h ---- */

typedef struct {
    const char *name; /* NULL if the stage needs none */
    uint32_t width;   /* threads for a row */
} lrnn_device_kernel;

typedef enum {
    LRNN_DEVICE_OPERATION,
    LRNN_DEVICE_DATA,    /* the host computes its values, which `forward` copies */
    LRNN_DEVICE_SUM,     /* its operands gather its own adjoint, unless they are in products */
    LRNN_DEVICE_PRODUCT, /* with the stage's matrix; `forward` packs the inputs */
    LRNN_DEVICE_INPUT,   /* of a layer, which writes its values and wants its adjoints: see device/layer.h */
} lrnn_device_kind;

typedef struct {
    lrnn_device_kind kind;
    bool has_pairs;        /* of records: see device/layout.h */
    uint32_t message_size; /* 0 if it sends none */
    lrnn_device_kernel forward, function;
    lrnn_device_kernel adjoint, function_adjoint, backward;
    lrnn_device_kernel gradients[2]; /* of weight terms and of product terms */
} lrnn_device_stage;

struct lrnn_model {
    const char *name;   /* of the template's file */
    uint32_t real_size; /* sizeof(float) or sizeof(double) */
    const char *cpu;    /* the instruction sets that its code needs, each followed by a space */
    const char *digest; /* of the generated file and its C compiler: equal ones make equal networks; or NULL */

    uint32_t predicate_count, rule_count;
    uint32_t written_rule_count; /* the template's own rules, which come first */
    const lrnn_predicate *predicates;
    const lrnn_rule *rules;

    /* The parameter block holds the fixed weights, then from first_learnable the others, then from parameter_count
     * the embeddings that data calls for. Both are multiples of LRNN_BLOCK. A weight is aligned to its extent, or to a
     * block if it is larger. An embedding is the pattern of an @embed rule's weights: one for each ground head. */
    uint32_t weight_count, embedding_count;
    const lrnn_weight *weights, *embeddings;
    uint32_t first_learnable, parameter_count;

    uint32_t stage_count;
    const lrnn_stage *stages;
    /* Larger counts, which take in the further stages that only lrnn_rule.neuron needs. Those go only forward. */
    uint32_t written_stage_count, written_cache_count;
    uint32_t cache_count; /* reals in lrnn_pass.cache */
    bool may_hide_nan;    /* a NaN can arise from finite values, so outputs alone cannot show that none did */
    void (*update)(const lrnn_update *step);
#ifndef LRNN_PREDICTOR
    const lrnn_device_stage *device_stages; /* NULL unless it was compiled with --gpu */
    const char *const *device_text;         /* the lines that define their kernels, up to NULL */
#endif

    const lrnn_logic *logic;
    uint32_t answer_plan_count;
    const struct lrnn_answer_plan *answer_plans; /* see kernels/answer_plan.h */

    /* The signature ties a weights file to its template, and has a canonical line for each thing that gives the
     * weights their meaning. This is the first. Then comes each predicate's, followed by those of its rules. */
    const char *signature;

    uint32_t listing_count;
    const lrnn_listing_piece *listing;
    const char *const *options; /* for training, from the template: name, value, ..., NULL */
};

/* Defined by the generated file. */
extern const lrnn_model lrnn_compiled_model;

/* ---- The grounder: its joins, its wiring of neurons, and the tables that name them ---- */

/* The first relations are the predicates; the others hold the domain, demands and groundings already seen. */
typedef struct {
    uint32_t relation, width;
    uint64_t columns; /* a bit for each of the `width` arguments in the key */
} lrnn_index_key;

/* One join. In a recursion it reads only the new rows of `trigger`, and runs whenever there are some. */
typedef struct {
    void (*join)(lrnn_database *db, const uint32_t *site);
    const uint32_t *site;
    uint32_t trigger;      /* LRNN_NONE for a join that runs once, first */
    const uint32_t *needs; /* relations to complete first, up to LRNN_NONE; it is skipped if one is empty */
    uint32_t rule;
    bool is_divisible; /* it only reads and derives, and its outer loop keeps to lrnn_share_rows */
    const char *loops; /* the literals that it loops over, for a message; or NULL */
} lrnn_clause;

/* One loop of a long join. `match` holds the variables bound so far, then the visible atoms. It returns true if the
 * loops around it must stop: on failure, or in a search that has its match. */
typedef struct {
    bool (*join)(lrnn_database *db, const uint32_t *site, uint32_t *match);
    const uint32_t *site;
} lrnn_join_part;

/* Set on a need that the join negates, which therefore may be empty. */
#define LRNN_NEGATED 0x80000000u

/* Predicates that are derived together. With demand patterns, only the atoms that something asks for are derived. */
typedef struct {
    uint32_t first_clause, clause_count;
    uint32_t first_pattern, pattern_count;
} lrnn_stratum;

/* A way to ask for atoms of `predicate`: by adding the values of its `bound` arguments to `relation`. */
typedef struct {
    uint32_t predicate, relation;
    uint64_t bound;
} lrnn_demand_pattern;

typedef struct {
    lrnn_wire *wire;
    const uint32_t *site;
    uint32_t position;  /* among its predicate's rules, those that give facts last */
    uint32_t embedding; /* LRNN_NONE unless it is an @embed rule */
    uint32_t family;    /* the rule that stands for it where families are in use; else itself */
    bool gives_fact;    /* its neuron is the value of a fact, rather than an input of the atom */
    bool has_dropout;
    bool repeats_keys; /* it has dropout, and counts groundings that differ only in what is hidden */
    bool adds_up;      /* it sums or counts its groundings, so a sample of them must be scaled */
} lrnn_rule_wiring;

typedef struct {
    /* Makes the atom's neuron of the inputs added since `mark`. `count` is how many rules and facts gave them. */
    uint32_t (*combine)(lrnn_graph *graph, const uint32_t *site, uint32_t mark, uint32_t count);
    const uint32_t *site;
    lrnn_wire *offset; /* or NULL */
    const uint32_t *offset_site;
    uint32_t positions;  /* if not 0, each of this many rules adds one input, LRNN_NONE where it did not fire */
    uint32_t data_stage; /* for the values of facts */
    uint32_t weight_stage, larger_stage;
    bool takes_facts;   /* as inputs beside its rules; otherwise the rules override them */
    bool refuses_facts; /* its combination has no place for them */
    bool has_softmax;
    bool has_dropout;
    bool in_family; /* facts or queries on it call for the program without families */
} lrnn_predicate_wiring;

typedef struct {
    uint32_t predicate;
    uint32_t constants; /* where its arguments start in fact_constants */
    uint32_t weight;    /* an offset, or LRNN_NONE for the value 1 */
} lrnn_template_fact;

typedef struct {
    const char *name;
    uint32_t type; /* a constant, or LRNN_NONE */
} lrnn_template_constant;

/* A whole grounder. A template has the one that follows its text, and perhaps one with rule families. */
typedef struct {
    uint32_t stratum_count;
    const lrnn_stratum *strata; /* stratum 0 has no clauses, and holds the predicates that have no rules */
    const lrnn_clause *clauses;
    const lrnn_demand_pattern *patterns;
    const uint32_t *stratum_of; /* for each relation */
    bool is_recursive;
} lrnn_program;

struct lrnn_logic {
    bool is_fuzzy;
    bool merges;                 /* equal neurons, and folds constant ones */
    bool uses_numbers;           /* the values of numeric constants */
    bool computes;               /* its joins may make constants, and build ordered indexes */
    uint32_t family_weights_end; /* the learnable vectors of rule families lie below this offset */
    uint32_t domain;             /* the relation, or LRNN_NONE if no variable ranges over it */
    uint32_t relation_count, index_count, constant_count, fact_count;
    const uint32_t *arities;
    const lrnn_index_key *indexes;
    const lrnn_template_constant *constants;
    const lrnn_template_fact *facts;
    const uint32_t *fact_constants;
    const lrnn_rule_wiring *rules;
    const lrnn_predicate_wiring *predicates;
    const struct lrnn_answer_sets *answer_sets; /* or NULL: see engine/answer_sets.h */
    const lrnn_program *plain, *with_families;  /* the second may be NULL */
    const struct lrnn_restating *restating;     /* NULL unless a predicate restates another: see engine/hiding.h */
};

#endif
