/* The relational IR: each rule as nests of loops over relations and their indexes.
 *
 * Recursion is semi-naive: a rule has a clause for each recursive literal, which reads only that literal's new rows.
 * Only a rule with dozens of them is joined whole in each round instead, since its clauses grow by their square.
 * A stratum that is derived on demand has magic sets (Bancilhon, Maier, Sagiv and Ullman, 1986): each rule is guarded
 * by a relation of the bound arguments asked for. Lower strata are asked from inside the loops, so negation is safe. */
#ifndef LRNNC_PLAN_H
#define LRNNC_PLAN_H

#include "base/program.h"

/* ---- Strata ---- */

/* Orders the predicates so that each is derived after those it needs, and decides which are derived on demand.
 *
 * The domain takes part like a predicate, under the number that follows theirs. */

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
    GPtrArray *domain_rules; /* those that can add a constant, if the domain is used */
} stratification;

/* `rules` holds rule. Returns NULL after reporting negation through recursion. */
stratification *stratify(context *ctx, const program *prog, const GPtrArray *rules);

void print_strata(GString *out, const stratification *s);

/* Whether the literal is an atom that must be true. */
static inline bool is_positive(const literal *l) {
    return l->special == SPECIAL_NONE && !l->negated;
}

bool has_term(const literal *l, term t);
bool occurs_in_rule(const rule *r, term t);

/* Whether the literal is an @in that can supply the values of its first argument. */
bool lists_constants(const literal *l);

bool ranges_over_domain(const rule *r, uint32_t variable_index);

/* Whether this argument of the head may be a constant that no true atom had before. */
bool can_add_constant(const rule *r, uint32_t argument);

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
    GHashTable *constants; /* by name */
    relation *domain;      /* NULL while nothing reads it */
    bool uses_numbers;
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
} goal;

typedef enum {
    STEP_SCAN,   /* loop over a relation */
    STEP_LOOKUP, /* loop over the rows of one key of an index */
    STEP_PROBE,  /* one row, which must be there or, if negated, must not */
    STEP_TEST,   /* any other goal whose arguments are all known */
    STEP_SOLVE,  /* loop over the numbers that satisfy an arithmetic goal */
    STEP_LIST,   /* loop over the constants of an @in */
    STEP_CHOOSE, /* take the alternative whose first loop is shortest, so that a hub is never walked needlessly */
    STEP_EMIT,
} step_kind;

typedef struct step {
    step_kind kind;
    const goal *goal;
    uint64_t known; /* a bit for each argument that is known before this step */
    const relation_index *index;
    const relation *demand;  /* to add its bound arguments to first; they are among the known ones */
    bool is_search;          /* from here on, only whether there is a match counts, so the first ends the loops */
    GPtrArray *alternatives; /* of step */
    struct step *next;
} step;

typedef struct {
    const rule *rule;
    GArray *goals; /* of goal */
    /* What a match makes: a grounding of the rule if `target` is NULL, else a row of `target`. */
    const relation *target;
    const term *target_terms;
    const bool *is_output; /* for each variable: whether it tells results apart */
    const relation *seen;  /* if set, holds the outputs of the groundings so far, as a match may repeat one */
    const relation *trigger;
    bool may_choose;  /* among loops, at run time */
    bool is_in_parts; /* each loop is a function of its own */
    step *first;      /* clauses that differ only in their trigger share it */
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

/* NULL after reporting a rule that is past a limit. */
plan *plan_joins(context *ctx, schema *tables, const program *prog, const stratification *order);

/* The literals that the clause loops over, as "a(X) x e(X, Y)"; nothing unless there are several. */
void print_loops(GString *out, const program *prog, const clause *c);
void print_plan(GString *out, const program *prog, const plan *p);

/* ---- Between the files of this pass. ---- */

/* With more, a guard included, a rule does without what costs a join for each, or for each pair of them. */
enum { MANY_RECURSIVE_GOALS = 8 };

/* How one predicate is asked in one plan. */
typedef struct {
    uint32_t pattern_count;
    uint64_t sometimes_free; /* the arguments that a pattern leaves free, other than the one that binds none */
    uint64_t changing;       /* the arguments that its recursion does not hand down as they are */
} predicate_demands;

typedef struct {
    context *ctx;
    schema *tables;
    const program *prog;
    plan *result;
    GHashTable *demanded; /* the patterns that this plan has */
    predicate_demands *demands_of;
    bool may_choose;
    bool is_trial;         /* orders make no index and no pattern, and cannot be run */
    uint32_t *goal_counts; /* for each rule: of all its clauses so far */
    bool has_stopped;      /* at a limit */
} planner;

relation *find_relation(planner *p, const char *key, const char *name, uint32_t arity);
relation *domain_relation(planner *p);
const relation_index *find_index(planner *p, const relation *r, uint64_t columns);

/* The pattern to ask by, which binds some or all of the `known` arguments. The predicate's rules will be planned for
 * it.
 */
relation *demand_relation(planner *p, const predicate *asked, uint64_t known);

/* Adds the clauses of a stratum that is derived on demand, once those of all its readers are there. */
void plan_on_demand(planner *p, uint32_t number);

/* Orders and adds the joins that find all matches of `whole`, which needs only its rule, goals and target. */
void add_clauses(planner *p, planned_stratum *layer, clause whole);

/* The clause, not yet ordered, in which goal number `fresh` reads the new rows. */
clause *delta_clause(planner *p, const clause *whole, guint fresh);

/* Counts this many joins of the clause against its rule's limits. False after reporting one that is passed. */
bool has_room_for(planner *p, const clause *whole, uint32_t joins);

GArray *copy_goals(planner *p, const GArray *goals);
uint32_t count_recursive(const GArray *goals);

/* The rule's body, with the conditions that it leaves unsaid. `stratum_number` is the one that the clause runs in. */
GArray *goals_of(planner *p, const rule *r, uint32_t stratum_number);

/* Sets c->first, beginning with the goal that reads new rows if there is one. Returns whether matches can repeat
 * their outputs. With `sets_demands`, recursive goals count as asked for, and no choice is left to run time. */
bool order_joins(planner *p, clause *c, bool sets_demands);

#endif
