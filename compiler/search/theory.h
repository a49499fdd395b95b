/* The rules that were found for the targets, with their weights and how they did. */
#ifndef LRNNC_THEORY_H
#define LRNNC_THEORY_H

#include "search/fit.h"

/* The rules of one target. If one is recursive, all have the same weight. */
typedef struct {
    GArray *clauses;
    GArray *weights;      /* of double */
    GArray *supports;     /* of rule_support */
    uint32_t query_count; /* in training */
    double offset, loss;
    GArray *marks; /* on validation */
} rule_set;

/* Trains the clauses, which it copies: once for each split, to mark them, and once for good. */
rule_set *train_rules(search *s, const target *asked, const GArray *clauses);
void rule_set_free(void *object);

/* A theory is a list of rule sets, one for each target. This one owns them. */
GPtrArray *new_theory(void);

theory_size size_of_rule_sets(const search *s, rule_set *const *sets, guint count);

/* The sum of the marks' scores, and their number. */
typedef struct {
    double sum, count;
} score_total;

score_total total_score(rule_set *const *sets, guint count);
const char *score_name(const search *s);

/* By how many standard errors the loss of `a` is above that of `b`, mark for mark. */
double excess_loss(const GArray *a, const GArray *b);

/* Validation decides where it is clear; otherwise, which of them and its errors takes less to describe. */
bool is_better(const search *s, rule_set *const *a, rule_set *const *b, guint count);

#endif
