/* The two passes for knowledge bases. Both add internal predicates and rules to the desugared program, which the later
 * passes treat like any others.
 *
 * restates.c lets the facts of a restated predicate be hidden. answers.c, with sides.c and factors.c, finds how
 * a query is scored against all its answers at once; kernels/answer_plan.h explains the result. */
#ifndef LRNNC_ANSWERS_H
#define LRNNC_ANSWERS_H

#include "kernels/answer_plan.h"
#include "logic/logic.h"

/* ---- Hiding facts ---- */

typedef struct {
    const predicate *query, *fact, *hidden;
} restatement;

typedef struct restating {
    GArray *list;          /* of restatement */
    const predicate *gone; /* the constants that leave the domain with the hidden facts; NULL if no rule reads it */
    GPtrArray *assumed;    /* of predicate: find_changes has taken it that the example states no facts of these */
} restating;

/* NULL if no predicate restates another. */
const restating *allow_hiding(context *ctx, program *prog);

/* Sets each predicate's can_change and local_arguments. `hiding` may be NULL. */
void find_changes(program *prog, const restating *hiding);

/* ---- Plans ---- */

typedef struct {
    const predicate *query, *candidate; /* the second may be NULL */
    uint64_t query_arguments, key;
} answer_part;

typedef struct {
    lrnn_score_operation_kind kind;
    uint32_t left, right;
    transform function;
} score_operation;

typedef struct {
    const predicate *predicate, *sparse;
    uint32_t argument; /* that is replaced, from 0 */
    GPtrArray *opened; /* of predicate */
    GArray *parts;     /* of answer_part */
    GArray *slices;    /* of lrnn_answer_slice */
    GArray *operations;
    uint32_t plane_count;
    bool has_tests;
    transform last; /* the function that all its atoms end in, which is the last operation; or the identity */
} answer_plan;

/* A list of answer_plan, for the first and the last argument of the scalar predicates that no rule reads. */
GPtrArray *plan_answers(context *ctx, program *prog);

/* ---- Between answers.c, sides.c and factors.c ---- */

enum { ON_QUERY = 1, ON_CANDIDATE = 2, ON_BOTH = ON_QUERY | ON_CANDIDATE, LEFT_OUT = 4 };

/* A rule whose literals each know either the query or the candidate. */
typedef struct {
    context *ctx;
    const rule *rule;
    const uint8_t *sides; /* of each literal; 0 for one that both sides have, like a weight */
    uint32_t work_left;   /* private */
} split_rule;

/* A rule with its literals sorted into sides. */
typedef struct {
    rule flat;         /* the literals of both sides are replaced by the bodies of their own rules */
    expr *value;       /* what it gives its atom, for one grounding */
    uint32_t argument; /* of its head: the candidate */
    uint8_t *sides; /* of each literal; LEFT_OUT for a test that the candidate differs from a constant of the query */
    GPtrArray *opened; /* of predicate: those whose rules it has taken in */
    bool has_tests;
    bool has_many; /* groundings for one atom */
} sided_rule;

/* False if some literal has to know both sides. With `shares_keys`, one on just the middle arguments serves both. */
bool find_sides(sided_rule *out, context *ctx, const rule *r, uint32_t argument, bool shares_keys);

/* The rule of one side, with no predicate or neuron yet. `arguments` gets those of the query that its head takes. False
 * if it would not hold for the same constants as that side of the whole does. */
bool rule_of_side(rule *out, uint64_t *arguments, context *ctx, const sided_rule *sided, unsigned side);

/* `e` for that rule, whose literals have other numbers. */
expr *value_on_side(context *ctx, const sided_rule *sided, unsigned side, const expr *e);

/* The inner product of two columns. */
typedef struct {
    expr *query, *candidate;
} factor_pair;

/* Adds pairs whose sum is the scalar `e`. False, with nothing added, if it finds none. */
bool factorise(GArray *pairs, split_rule *split, expr *e);

/* Equal texts have equal values. `numbers` renames the variables by first occurrence; its first element counts them. */
void spell_literal(GString *out, uint32_t *numbers, const rule *r, const literal *l);
void spell_value(GString *out, uint32_t *numbers, const rule *r, const expr *e);

expr *pair_exprs(context *ctx, combination kind, lrnn_shape shape, expr *left, expr *right);

#endif
