/* Orders the predicates so that each is derived after those it needs, and decides which are derived on demand.
 *
 * The domain takes part like a predicate, under the number that follows theirs. */
#ifndef LRNNC_LOGIC_STRATA_H
#define LRNNC_LOGIC_STRATA_H

#include "program.h"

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

/* Whether the literal is an @in that can supply the values of its first argument. */
bool lists_constants(const literal *l);

bool ranges_over_domain(const rule *r, uint32_t variable_index);

/* Whether this argument of the head may be a constant that no true atom had before. */
bool can_add_constant(const rule *r, uint32_t argument);

#endif
