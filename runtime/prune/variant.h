/* A masked model with weights of its own and the data ground for it: one candidate of a pruning. */
#ifndef LRNN_VARIANT_H
#define LRNN_VARIANT_H

#include "api/learning.h"
#include "prune/mask.h"

#include <math.h>

/* What all the variants of one pruning share. Queries are numbered as in `data`. */
typedef struct {
    lrnn_instance *instance;
    lrnn_parameters *parameters; /* the instance's own */
    lrnn_heap *heap;
    lrnn_rulebook book;
    lrnn_data *data;
    lrnn_settings settings; /* complete */
    lrnn_objective objective;
    lrnn_metric metric;
} lrnn_workshop;

typedef struct {
    lrnn_workshop *shop;
    lrnn_mask mask;
    lrnn_parameters *parameters;
    lrnn_data *data;
    lrnn_arena arena;
} lrnn_variant;

/* Copies the weights of `parent`, or of the instance if that is NULL. It fails with LRNN_BAD_INPUT if a query with
 * variables has other answers than before. NULL on failure. */
lrnn_variant *lrnn_variant_new(lrnn_workshop *shop, const lrnn_variant *parent, const bool *wanted);
void lrnn_variant_free(lrnn_variant *variant);

/* Grounds the files of other data for it. Free the result before the variant. NULL on failure. */
lrnn_data *lrnn_variant_load(lrnn_variant *variant, const lrnn_data *other);

/* A view of `queries`, which is not to be freed. */
static inline lrnn_selection lrnn_selection_of(lrnn_data *data, const lrnn_words *queries) {
    return (lrnn_selection){data->dataset, &data->origin, *queries};
}

/* A higher score is better. */
typedef struct {
    double score, loss;
} lrnn_marks;

/* But for rounding. */
static inline bool lrnn_is_same_loss(lrnn_marks a, lrnn_marks b) {
    return fabs(a.loss - b.loss) <= 1e-5 * fabs(a.loss);
}

/* `queries` are of its own data, or of what it has loaded. */
bool lrnn_variant_score(lrnn_marks *marks, lrnn_variant *variant, const lrnn_selection *queries);

/* A rough measure of the time of an epoch: the blocks of values that it computes. Never zero. */
double lrnn_work_of(const lrnn_data *data);

/* Goes on from its weights, and keeps those with the least loss on `watched` if that has queries. */
bool lrnn_variant_train(lrnn_variant *variant, const lrnn_words *queries, const lrnn_words *watched, uint32_t epochs);

/* The score and the loss that it loses on `queries` without one rule; NaN if it then cannot run. */
bool lrnn_variant_without(lrnn_marks *lost, lrnn_variant *variant, uint32_t rule, const lrnn_words *queries,
                          lrnn_marks with);

/* After a failure: clears it and returns true if it is only the variant's, as a NaN is. */
bool lrnn_forgive_variant(lrnn_workshop *shop);

#endif
