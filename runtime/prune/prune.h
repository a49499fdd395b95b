/* Removes the rules that do not matter, in batches, and retrains the rest.
 *
 * It works from the queries down, one depth of rules at a time. The first batch is nearly all of them, since a small
 * variant is cheap to try, and batches shrink as they fail. What only the removed rules read goes with them. */
#ifndef LRNN_PRUNE_H
#define LRNN_PRUNE_H

#include "prune/judge.h"

typedef struct {
    uint32_t rule, support;
    lrnn_marks lost; /* without it, with no retraining; NaN if that was not measured */
    uint32_t depth;
    double salience;
} lrnn_kept_rule;

typedef struct {
    /* The caller's. `report` is told of each variant that is tried, with its held-out score. */
    void (*report)(void *user, uint32_t rule_count, double score, bool passes);
    void *user;

    lrnn_workshop shop;
    lrnn_judge judge;
    lrnn_variant *whole, *result; /* the first has the weights as they were given */
    lrnn_kept_rule *kept;         /* those of the result, the most important first */
    lrnn_arena arena;

    /* Private. */
    lrnn_variant *best; /* the smallest that has passed, not trained on held-out queries */
    double least_on_all;
} lrnn_pruning;

/* `data` is ground, from files that can be read again: the training ones, and perhaps validation ones. The instance's
 * weights do not change. It must have no callbacks until the end, which is needed even if this fails. */
bool lrnn_prune(lrnn_pruning *pruning, lrnn_data *data, const lrnn_explanation *written, const lrnn_outline *outline,
                double tolerance);
void lrnn_pruning_end(lrnn_pruning *pruning);

#endif
