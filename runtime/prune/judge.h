/* Decides whether a variant is as good as the whole model, within a tolerance.
 *
 * It must be so on held-out queries. If they are few, one of many variants will pass by luck, so it must also be so on
 * a pool of them and training queries, unless its held-out loss is clearly the lower: then it only overfits less.
 *
 * Where nothing was set aside, a share of the training queries is *borrowed*. The weights have seen those, so the whole
 * model is first trained on without them, as the variants will be, and is the measure only then. A few borrowed
 * queries refuse only what is worse by a standard error, as the result must also match the given weights on all. */
#ifndef LRNN_JUDGE_H
#define LRNN_JUDGE_H

#include "prune/variant.h"

typedef struct {
    lrnn_workshop *shop;
    double tolerance;
    bool borrows;
    lrnn_words all, training, held; /* `all` are those of the training files */
    lrnn_words sample, pool;        /* of the training queries; and those with the held-out ones, if these are few */

    /* Private. */
    double least_held, least_pool;
    LRNN_ARRAY(double) losses; /* of each held-out query: by the measure, then by a variant */
} lrnn_judge;

/* Divides the queries, and completes the workshop's settings, objective and metric. End it even if this fails. */
bool lrnn_judge_start(lrnn_judge *judge, lrnn_workshop *shop, lrnn_data *data, double tolerance);
void lrnn_judge_end(lrnn_judge *judge);

/* Makes this variant the measure. */
bool lrnn_judge_by(lrnn_judge *judge, lrnn_variant *whole);

/* False also on failure. `score` gets that on the held-out queries. */
bool lrnn_judge_passes(double *score, lrnn_judge *judge, lrnn_variant *variant);

/* Whether its held-out loss is below the measure's by more than chance would explain. False also on failure. */
bool lrnn_is_clearly_better(lrnn_judge *judge, const lrnn_variant *variant);

/* The least that is within the tolerance of a score. */
double lrnn_least_score(const lrnn_judge *judge, double score);

bool lrnn_score_queries(lrnn_marks *marks, lrnn_variant *variant, const lrnn_words *queries);

#endif
