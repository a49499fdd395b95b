/* What a generated file tells the runtime about its template. All of it is constant. */
#ifndef LRNN_MODEL_H
#define LRNN_MODEL_H

#include "kernels/schedule.h"

typedef struct lrnn_logic lrnn_logic; /* the grounder's code and tables, below */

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
    uint32_t arity;
    lrnn_shape shape;
    bool is_defined;   /* by a rule or a fact of the template */
    bool is_read;      /* by the body of a rule */
    bool is_internal;  /* made by the compiler: data cannot name it */
    const char *place; /* "file:line:column" of its first occurrence */

    /* Not in a predictor. */
    lrnn_interval range;       /* that holds every element of the atoms that the template gives */
    uint64_t target_arguments; /* a bit for each argument that is a constant in all its heads: see score/objective.h */
    bool ends_in_sigmoid;      /* as written: its atoms are sigmoids, or the average or an extreme of some */
} lrnn_predicate;

typedef struct {
    const char *place; /* "file:line:column" */
    const char *text;
    uint32_t head;          /* a predicate */
    uint32_t visible_count; /* atoms in a grounding; 0 for a rule that makes facts */
    bool is_internal;       /* made by the compiler, to serve the rule at the same place */
    uint32_t written_head;  /* differs from `head` where the compiler has put an internal predicate in its place */
} lrnn_rule;

/* The template as `weights` prints it: `text`, then the value of `weight` unless that is LRNN_NONE.
 * If `parts` is set, `weight` is an embedding, and the piece is printed once for each of its atoms, as
 * text, value, parts[0], argument 0, parts[1], argument 1, ..., parts[arity]. */
typedef struct {
    const char *text;
    uint32_t weight;
    const char *const *parts;
} lrnn_listing_piece;

struct lrnn_model {
    const char *name;   /* of the template's file */
    uint32_t real_size; /* sizeof(float) or sizeof(double) */
    const char *cpu;    /* the instruction sets that its code needs, each followed by a space */
    const char *digest; /* of the generated file and its C compiler: equal ones make equal networks; or NULL */

    uint32_t predicate_count, rule_count;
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
    uint32_t cache_count; /* reals in lrnn_pass.cache */
    bool may_hide_nan;    /* a NaN can arise from finite values, so outputs alone cannot show that none did */
    void (*update)(const lrnn_update *step);

    const lrnn_logic *logic;

    uint32_t listing_count, signature_count;
    const lrnn_listing_piece *listing;
    const char *const *signature; /* a canonical line for each thing that the fingerprint covers */
    const char *const *options;   /* for training, from the template: name, value, ..., NULL */
};

/* Defined by the generated file. */
extern const lrnn_model lrnn_compiled_model;

/* ---- Logic ---- */

/* The part of a generated file that grounds: its joins, its wiring of neurons, and the tables that name them.
 *
 * Rules of the same form share one function. What differs between them is then in the `site` that it is called with. */

typedef struct lrnn_database lrnn_database;
typedef struct lrnn_graph lrnn_graph;

#define LRNN_IDS(...) ((const uint32_t[]){__VA_ARGS__})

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

/* Predicates that are derived together. If it has demand patterns, only atoms that something has asked for are derived.
 */
typedef struct {
    uint32_t first_clause, clause_count;
    uint32_t first_pattern, pattern_count;
} lrnn_stratum;

/* A way to ask for atoms of `predicate`: by adding the values of its `bound` arguments to `relation`. */
typedef struct {
    uint32_t predicate, relation;
    uint64_t bound;
} lrnn_demand_pattern;

/* Adds to the open neuron what one rule gives one atom. `bodies` has a row for each grounding: the visible atoms'
 * neurons and then, if the rule has dropout, the key of its mask. */
typedef void lrnn_wire(lrnn_graph *graph, const uint32_t *site, const uint32_t *bodies, uint32_t count);

typedef struct {
    lrnn_wire *wire;
    const uint32_t *site;
    uint32_t position;  /* among its predicate's rules, those that give facts last */
    uint32_t embedding; /* LRNN_NONE unless it is an @embed rule */
    uint32_t family;    /* the rule that stands for it where families are in use; else itself */
    bool gives_fact;    /* its neuron is the value of a fact, rather than an input of the atom */
    bool has_dropout;
    bool repeats_keys; /* it has dropout, and counts groundings that differ only in what is hidden */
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
    const lrnn_program *plain, *with_families; /* the second may be NULL */
};

/* ---- Explanation ---- */

/* What a generated file tells of its rules as they are written. Only explanations read it, and predictors lack it. */

typedef enum {
    LRNN_GOAL_ATOM,
    LRNN_GOAL_DOMAIN, /* left unsaid: the variable is a constant of some true atom */
    LRNN_GOAL_TYPE,   /* left unsaid: the variable has the type that follows it */
    LRNN_GOAL_EQ,     /* from here on, the special literals */
    LRNN_GOAL_NEQ,
    LRNN_GOAL_LT,
    LRNN_GOAL_LEQ,
    LRNN_GOAL_GT,
    LRNN_GOAL_GEQ,
    LRNN_GOAL_ALLDIFF,
    LRNN_GOAL_IN,
    LRNN_GOAL_MAXCARD,
    LRNN_GOAL_NEXT,
    LRNN_GOAL_ADD,
    LRNN_GOAL_SUB,
    LRNN_GOAL_MOD,
    LRNN_GOAL_TRUE,
    LRNN_GOAL_FALSE,
    LRNN_GOAL_EVAL, /* any of the _eval literals */
} lrnn_goal_kind;

enum {
    LRNN_GOAL_VISIBLE = 1,
    LRNN_GOAL_NEGATED = 2,
    LRNN_GOAL_LISTS = 4, /* an @in that can supply the values of its first argument */
};

typedef struct {
    uint8_t kind, flags;
    uint32_t name; /* a predicate; or, of a special literal, an index in `names` */
    uint32_t arity;
    uint32_t terms; /* where they start: constants, and LRNN_VARIABLE(n) */
} lrnn_goal;

/* A variable's name and, if it is a "_" under "!", the type that it asks for or LRNN_NONE. */
typedef struct {
    uint32_t name, type;
} lrnn_written_variable;

typedef struct {
    lrnn_wire *neuron; /* adds the rule neuron of one grounding; NULL if no literal is visible */
    const uint32_t *site;
    uint32_t head, body_count; /* the goals of the body follow that of the head */
    uint32_t variables, variable_count;
} lrnn_written_rule;

typedef struct {
    uint32_t rule_count; /* the template's own rules, which come first among the model's */
    const lrnn_written_rule *rules;
    const lrnn_goal *goals;
    const uint32_t *terms;
    const lrnn_written_variable *variables;
    const char *const *names;

    /* Stages that only the rule neurons need, and only forward. They are numbered on from the model's. */
    uint32_t stage_count, cache_count;
    const lrnn_stage *stages;
} lrnn_explanation;

/* Defined by the generated file. */
extern const lrnn_explanation lrnn_compiled_explanation;

/* ---- Outline ---- */

/* What a generated file tells of its statements, so that some can be left out. Only pruning reads it.
 *
 * A predicate's atom neuron depends on which rules it has: on their shapes, and in `fuzzy` on their number and weights.
 * It stays as it is while enough of its *anchors* do. Then a rule that never fires is the same as one never written. */

enum {
    LRNN_RULE_ANCHOR = 1,
    LRNN_RULE_PINNED = 2, /* it goes only with its predicate */
};

typedef struct {
    uint32_t least_anchors;
    bool has_order;    /* the order of its rules has a meaning */
    bool gives_types;  /* to constants, which other statements may rely on; so it always stays */
    bool is_recursive; /* so the rules that are left might not tell its shape */
} lrnn_predicate_outline;

/* Either may be LRNN_NONE: the rule in a fact or a declaration, and both in the first statement. */
typedef struct {
    uint32_t predicate, rule;
} lrnn_piece_owner;

typedef struct {
    const uint8_t *rule_flags; /* of the template's own rules */
    const lrnn_predicate_outline *predicates;
    const lrnn_piece_owner *owners; /* of the pieces of the model's listing */
} lrnn_outline;

/* Defined by the generated file. */
extern const lrnn_outline lrnn_compiled_outline;

#endif
