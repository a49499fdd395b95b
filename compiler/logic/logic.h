/* The passes that turn rules into joins: desugar.c, answer_sets.c, strata.c, and then plan.c with order.c.
 *
 * Their result is a relational IR. A rule becomes clauses, a clause has goals, and its steps take the goals in the
 * order of a nest of loops. `lrnnc --dump plan` shows `q :- e(A,B), f(B), @neq(A,B).` as
 *
 *     scan f(B)
 *       look up e(A, B)
 *         test @neq(A, B)
 *         emit
 *
 * Each result has a printer, and a verifier that aborts if a pass has broken its promise. */
#ifndef LRNNC_LOGIC_H
#define LRNNC_LOGIC_H

#include "base/program.h"

/* ---- Questions about rules ---- */

static inline bool same_term(term a, term b) {
    return a.is_variable == b.is_variable && a.index == b.index;
}

/* Whether the literal is an atom that must be true. */
static inline bool is_positive(const literal *l) {
    return l->special == LRNN_GOAL_ATOM && !l->negated;
}

bool has_term(const literal *l, term t);
bool occurs_in_rule(const rule *r, term t);

/* Sets the mark of each variable among the terms. */
void mark_variables(bool *marks, const term *terms, uint32_t count);

/* Whether the literal reads a predicate: it is an atom, negated or not, or a desugared aggregate. */
static inline bool reads_predicate(const literal *l) {
    return l->special == LRNN_GOAL_ATOM || l->tuples;
}

/* The predicate that must be derived for such a literal. */
static inline const predicate *predicate_read(const literal *l) {
    return l->tuples ? l->tuples->head.predicate : l->predicate;
}

/* Whether a condition gives the term its value. */
bool is_computed(const rule *r, term t);

bool ranges_over_domain(const rule *r, uint32_t variable_index);
bool reads_domain(const rule *r);

/* Whether this argument of the head may be a constant that no true atom had before. */
bool can_add_constant(const rule *r, uint32_t argument);
bool defines_domain(const rule *r);

/* Whether its matches are tuples that an aggregate takes, rather than groundings. */
static inline bool folds(const rule *r) {
    return r->fold && !r->lists_tuples;
}

/* The visible literals among the first `before`. */
uint32_t count_visible(const rule *r, uint32_t before);

static inline bool has_dropout(const rule *r) {
    return r->neuron && r->neuron->kind == EXPR_DROPOUT;
}

/* Whether a rule's neuron is the value of a fact, rather than an input of its atom. */
bool gives_fact(const program *prog, const rule *r);

/* ---- What the back end adds to its copy of a program ---- */

/* It sums its rules and has no transformation. */
predicate *add_internal_predicate(context *ctx, program *prog, const char *name, uint32_t arity, lrnn_shape shape,
                                  span where);

/* A copy of `source` under a new id. The caller lists it among its predicate's rules. */
rule *add_internal_rule(context *ctx, program *prog, const rule *source);

/* A rule at the place of `origin` over the variables V0, V1, ..., whose head and body the caller fills. */
rule *add_rule_over_variables(context *ctx, program *prog, const rule *origin, uint32_t variable_count,
                              uint32_t body_count);

/* A visible literal whose arguments are those of the first `count` variables that are not `skipped` (may be NULL). */
literal literal_over_variables(context *ctx, predicate *p, uint32_t count, const bool *skipped);

expr *make_expr(context *ctx, expr_kind kind, lrnn_shape shape, uint32_t input_count);
expr *copy_expr(context *ctx, const expr *source); /* shares the inputs, but not the list of them */
expr *wrap_expr(context *ctx, expr_kind kind, lrnn_shape shape, expr *input);
expr *literal_expr(context *ctx, uint32_t index, lrnn_shape shape);
expr *weight_expr(context *ctx, weight *w);
expr *number_expr(context *ctx, double number);
expr *transform_expr(context *ctx, transform function, lrnn_shape shape, expr *input);

expr *dropout_expr(context *ctx, double rate, expr *input);

/* `inputs` holds expr. Just one is returned as it is. */
expr *combine_exprs(context *ctx, combination kind, lrnn_shape shape, const GPtrArray *inputs);

/* ---- Desugaring ---- */

/* Returns a copy, with the same ids, in which no rule aggregates by softmax, elmax or elmin, no "_" stands under "!", a
 * visible special literal has a predicate for its atoms, an aggregate has one with its rule, and every rule has its
 * position. */
program *desugar(context *ctx, const program *written);

/* Gives every rule its position. */
void number_rules(const program *prog);

void verify_desugared(const program *prog);
void print_desugared(GString *out, const program *prog);

/* ---- Answer sets ---- */

/* As lrnn_open_predicate, with NULL for none. */
typedef struct {
    predicate *written, *in_set, *possible, *absent, *chosen;
} open_predicate;

typedef struct {
    const rule *source;
    rule *tuples;
    predicate *outcomes;
} open_aggregate;

/* As lrnn_answer_sets. */
typedef struct {
    predicate *numbers, *violation;
    GPtrArray *predicates, *aggregates, *copied_rules;
} answer_sets;

/* Leaves the desugared program stratified, unless it reports an error. NULL if it has no constraint, and no negation
 * through recursion. */
const answer_sets *split_answer_sets(context *ctx, program *prog, bool only_predicts);

/* ---- Strata ---- */

/* The domain takes part like a predicate, under the number that follows theirs. */

typedef struct {
    GPtrArray *predicates; /* of predicate; all have rules */
    bool has_domain;
    bool is_recursive;
    /* Its atoms could far outnumber the facts, as they join several literals, so only those asked for are derived. */
    bool is_on_demand;
} stratum;

typedef struct {
    GPtrArray **rules_of; /* for each predicate: the rules that were stratified */
    GPtrArray *strata;    /* of stratum, each after those it reads; the first holds nothing that needs deriving */
    uint32_t *stratum_of; /* for each predicate, then for the domain */
    uint32_t domain;      /* its number */
    bool uses_domain;
    uint64_t *computed_of;   /* for each predicate: a bit for each argument that may be a number that a rule has made */
    GPtrArray *domain_rules; /* those that can add a constant, if the domain is used */
} stratification;

/* `rules` holds rule. Both return NULL after an error, such as an aggregate through recursion. The first leaves a
 * negation through recursion within its stratum. */
stratification *order_predicates(context *ctx, const program *prog, const GPtrArray *rules);
stratification *stratify(context *ctx, const program *prog, const GPtrArray *rules);

void verify_strata(const stratification *s);
void print_strata(GString *out, const stratification *s);

/* ---- Plan ---- */

typedef struct {
    uint32_t id; /* a predicate's relation has the predicate's */
    uint32_t arity;
    const char *name;
    const predicate *asked; /* if it holds demands: for this predicate, with the `bound` arguments */
    uint64_t bound;
} relation;

typedef struct {
    uint32_t id;
    const relation *relation;
    uint64_t columns;
} relation_index;

/* Shared by all of a template's grounders. */
typedef struct {
    GPtrArray *relations, *indexes;
    GHashTable *by_key;
    GHashTable *constants;       /* by name */
    relation *domain;            /* NULL while nothing reads it */
    bool uses_numbers, computes; /* as in lrnn_logic */
} schema;

typedef enum { GOAL_ATOM, GOAL_SPECIAL, GOAL_DIFFERENT, GOAL_TYPE } goal_kind;

/* Which rows of a recursive relation a goal reads: of this round, of earlier ones, or of both. */
typedef enum { ROWS_ALL, ROWS_NEW, ROWS_SETTLED, ROWS_KNOWN } row_range;

/* One condition of a clause. */
typedef struct {
    goal_kind kind;
    relation *relation;     /* of an atom, or for the atoms of a visible _eval literal */
    const predicate *asked; /* set if the relation is derived on demand */
    special special;
    bool negated;
    bool is_recursive; /* its relation is in the clause's stratum */
    row_range range;
    int visible; /* its place in a grounding, or -1 */
    uint32_t arity;
    const term *terms; /* of a type test: the variable, then the type */
    /* As in its literal. An aggregate is an atom that must be asked by its keys. */
    const char *formula, *text;
    const rule *tuples;
    uint32_t size;
} goal;

/* ---- Bounds ---- */

/* A part of a goal's formula: where it starts, and its first term. */
typedef struct {
    const char *code;
    const term *terms;
    bool is_negative; /* as a part of a bound */
} operand_view;

operand_view first_operand(operand_view whole);
operand_view second_operand(operand_view whole);

/* Whether it divides by anything but a constant other than 0. */
bool may_divide_by_zero(const program *prog, const goal *g);

enum { MOST_BOUND_PARTS = 6 };

/* The goal holds only where `unknown`, one of its terms, compares in this way with the sum of the parts. */
typedef struct {
    const goal *goal;
    const term *unknown;
    char comparison; /* '<' for at most, '>' for at least, or '=' */
    bool is_direct;  /* the unknown is a whole side of the goal */
    uint32_t count;
    operand_view parts[MOST_BOUND_PARTS];
} term_bound;

/* False unless only sums, differences and signs stand between the term and its comparison. */
bool solve_for(term_bound *out, const goal *g, const term *unknown);

/* ---- Steps ---- */

/* Its relation's, or that of its test. */
const char *goal_name(const goal *g);

typedef enum {
    STEP_SCAN,   /* loop over a relation */
    STEP_LOOKUP, /* loop over the rows of one key of an index */
    STEP_PROBE,  /* one row, which must be there or, if negated, must not */
    STEP_TEST,   /* any other goal whose arguments are all known */
    STEP_WINDOW, /* a scan or a look-up of just the rows whose `column` may lie within the bounds */
    STEP_ASSIGN, /* compute the first argument */
    STEP_SOLVE,  /* loop over the constants that may satisfy an equation; a test of it follows */
    STEP_COUNT,  /* loop over the indexes of an @element; a test of it follows */
    STEP_LIST,   /* loop over the constants of an @in */
    STEP_CHOOSE, /* take the alternative whose first loop is shortest, so that a hub is never walked needlessly */
    STEP_EMIT,
} step_kind;

/* An aggregate need not visit all rows of a window: it counts most at once, or stops when it has the best. */
typedef enum { WALK_ALL, WALK_TO_COUNT, WALK_BEST } window_walk;

typedef struct step {
    step_kind kind;
    const goal *goal;
    uint64_t known; /* a bit for each argument that is known before this step */
    const relation_index *index;
    const relation *demand;  /* to add its bound arguments to first; they are among the known ones */
    bool is_search;          /* from here on, only whether there is a match counts, so the first ends the loops */
    bool starts_part;        /* of a clause that is in parts */
    GPtrArray *alternatives; /* of step */
    const term_bound *lower, *upper; /* of a window, where either may be NULL. An equation to solve is `lower` */
    uint32_t column;
    window_walk walk;
    bool makes_solution; /* as what is asked next may make that constant too */
    struct step *next;
} step;

/* Whether the step is no loop, but only lets a match pass or not. */
static inline bool is_check(const step *s) {
    return s->kind == STEP_PROBE || s->kind == STEP_TEST || s->kind == STEP_ASSIGN;
}

/* Whether the step only proposes a value for one variable, and leaves its goal to a later one. */
static inline bool only_proposes(const step *s) {
    return s->kind == STEP_SOLVE || s->kind == STEP_COUNT;
}

typedef struct {
    const rule *rule;
    GArray *goals; /* of goal */
    /* What a match makes: a row of `target`; without one, a tuple of an aggregate or a grounding of the rule. */
    const relation *target;
    const term *target_terms;
    const bool *is_output;   /* for each variable: whether it tells results apart */
    const relation *seen;    /* if set, holds the outputs of the groundings so far, as a match may repeat one */
    const term *seen_terms;  /* those outputs */
    const relation *trigger; /* whose new rows it reads; NULL if it runs once */
    bool may_repeat;         /* a tuple of an aggregate */
    bool may_choose;         /* among loops, at run time */
    bool is_in_parts;        /* each loop is a function of its own */
    step *first;             /* clauses that differ only in their trigger share it */
} clause;

typedef struct {
    GPtrArray *clauses;  /* those without a trigger first, then grouped by trigger */
    GPtrArray *patterns; /* of relation: its demands */
} planned_stratum;

typedef struct {
    const stratification *order;
    planned_stratum *strata;
} plan;

schema *new_schema(context *ctx, const program *prog);
term constant_named(const schema *tables, const char *name);

/* The relation of the keys that an aggregate has been asked by. It must be planned. */
const relation *demands_of_aggregate(const schema *tables, const rule *tuples);

/* NULL after reporting a rule that is past a limit. */
plan *plan_joins(context *ctx, schema *tables, const program *prog, const stratification *order);

/* The literals that the clause loops over, as "a(X) x e(X, Y)"; nothing unless there are several. */
void print_loops(GString *out, const program *prog, const clause *c);
void print_terms(GString *out, const program *prog, const rule *r, const term *terms, uint32_t count);
/* The `text` of a comparison or an assignment, with its terms. */
void print_formula(GString *out, const program *prog, const rule *r, const char *text, const term *terms);
void verify_plan(context *ctx, const plan *p);
void print_plan(GString *out, const program *prog, const plan *p);

/* ---- Between plan.c and order.c ---- */

typedef struct {
    context *ctx;
    const program *prog;
    schema *tables;
    plan *result;
    GHashTable *demanded;                 /* the patterns that this plan has */
    struct predicate_demands *demands_of; /* for each predicate */
    bool may_choose;
    bool is_trial;         /* orders make no index and no pattern, and cannot be run */
    uint32_t *goal_counts; /* for each rule: of all its clauses so far */
    bool has_stopped;      /* at a limit */
} planner;

const relation_index *find_index(planner *p, const relation *r, uint64_t columns);

/* The pattern to ask by, which binds some or all of the `known` arguments. The rules will be planned for it. */
relation *demand_relation(planner *p, const predicate *asked, uint64_t known);

/* Of an aggregate's literal or rule that has so many arguments. */
static inline uint64_t key_columns(const rule *tuples, uint32_t arity) {
    return (((uint64_t)1 << tuples->key_count) - 1) << (arity - tuples->key_count);
}

/* Sets c->first, beginning with the goal that reads new rows if there is one. Returns whether matches can repeat
 * their outputs. With `sets_demands`, recursive goals count as asked for, and no choice is left to run time. */
bool order_joins(planner *p, clause *c, bool sets_demands);

#endif
