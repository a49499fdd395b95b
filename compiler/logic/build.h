/* Makes and inspects the predicates, rules and expressions that the back end adds to a program. */
#ifndef LRNNC_BUILD_H
#define LRNNC_BUILD_H

#include "base/program.h"

static inline bool is_evaluated(special kind) {
    return kind >= SPECIAL_ADD_EVAL;
}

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

uint32_t count_visible(const rule *r, uint32_t before);

static inline bool has_dropout(const rule *r) {
    return r->neuron && r->neuron->kind == EXPR_DROPOUT;
}

/* Whether a rule's neuron is the value of a fact, rather than an input of its atom. */
bool gives_fact(const program *prog, const rule *r);

/* ---- Desugar ---- */

/* Rewrites the rarer parts of the language as internal predicates and rules, so that later passes never meet them. */

/* Returns a copy, with the same ids, in which no rule aggregates by softmax, elmax or elmin, no "_" stands under "!", a
 * visible _eval literal has a predicate for its atoms, and every rule has its position. */
program *desugar(context *ctx, const program *written);

#endif
