/* The part of a generated file that grounds: its joins, its wiring of neurons, and the tables that name them.
 *
 * Rules of the same form share one function. What differs between them is then in the `site` that it is called with. */
#ifndef LRNN_LOGIC_H
#define LRNN_LOGIC_H

#include "engine/model.h"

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

#endif
