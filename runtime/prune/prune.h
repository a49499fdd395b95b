/* Removes the rules that do not matter, in batches, and retrains the rest.
 *
 * It works from the queries down, one depth of rules at a time. The first batch is nearly all of them, since a small
 * variant is cheap to try, and batches shrink as they fail. What only the removed rules read goes with them. */
#ifndef LRNN_PRUNE_H
#define LRNN_PRUNE_H

#include "api/instance.h"
#include "base/memory.h"
#include "engine/model.h"

#include <math.h>

/* ---- Mask ---- */

/* A model with some of its rules switched off: their joins never run, so they derive nothing and count in no average.
 * It keeps the stages and the layout of weights, so one block of parameters serves it and the whole model alike. */

/* A template's own rules. */
typedef struct {
    const lrnn_model *model;
    bool *is_root; /* for each predicate: it stays, though no rule may read it */
} lrnn_rulebook;

/* Zeroed items that last as long as the arena, or NULL. */
void *lrnn_prune_array(lrnn_heap *heap, lrnn_arena *arena, size_t count, size_t size);

/* Fills in `is_root`. The roots are those that give types. False if memory runs out. */
bool lrnn_index_rules(lrnn_rulebook *book, lrnn_heap *heap, lrnn_arena *arena);

static inline uint32_t lrnn_head_of(const lrnn_rulebook *book, uint32_t rule) {
    return book->model->rules[rule].written_head;
}

/* The goals of its body, up to `end`. */
static inline const lrnn_goal *lrnn_body_of(const lrnn_goal **end, const lrnn_rulebook *book, uint32_t rule) {
    const lrnn_goal *first = book->model->rules[rule].body;
    *end = first + book->model->rules[rule].body_count;
    return first;
}

/* It must not move once made. */
typedef struct {
    lrnn_model model;
    bool *keeps;      /* for each rule */
    uint32_t *depths; /* for each predicate: how many rules it lies beneath a root, or LRNN_NONE if it has gone */
    bool *is_read;    /* for each predicate: by a rule that is kept */
    uint32_t rule_count;

    /* Private. */
    lrnn_logic logic;
    lrnn_program program;
} lrnn_mask;

/* Keeps those of the `wanted` rules, or of all if that is NULL, that a root needs. False if memory runs out. */
bool lrnn_make_mask(lrnn_mask *mask, lrnn_heap *heap, lrnn_arena *arena, const lrnn_rulebook *book, const bool *wanted);

/* ---- Variant ---- */

/* A masked model with weights of its own and the data ground for it: one candidate of a pruning. */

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

/* ---- Judge ---- */

/* Decides whether a variant is as good as the whole model, within a tolerance.
 *
 * It must be so on held-out queries. If they are few, one of many variants will pass by luck, so it must also be so on
 * a pool of them and training queries, unless its held-out loss is clearly the lower: then it only overfits less.
 *
 * Where nothing was set aside, a share of the training queries is *borrowed*. The weights have seen those, so the whole
 * model is first trained on without them, as the variants will be, and is the measure only then. A few borrowed
 * queries refuse only what is worse by a standard error, as the result must also match the given weights on all. */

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

/* ---- Estimates ---- */

/* Two estimates of how much each rule of a variant matters. Each costs one pass, however many rules there are. */

/* To first order, the squared change in the queries' values if a rule's own weights became zero one by one (LeCun,
 * Denker and Solla, 1990). NaN for a rule that has no learnable weight to itself. */
bool lrnn_find_saliences(double *saliences, lrnn_variant *variant, const lrnn_words *queries);

/* How many queries of the training files each rule fires beneath. Behind a hidden or negated literal, firing anywhere
 * in their example counts. */
bool lrnn_find_supports(uint32_t *supports, lrnn_variant *variant);

/* ---- Prune ---- */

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
bool lrnn_prune(lrnn_pruning *pruning, lrnn_data *data, double tolerance);
void lrnn_pruning_end(lrnn_pruning *pruning);

#endif
