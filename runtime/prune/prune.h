/* Removes the rules that do not matter, in batches, and retrains the rest. See docs/pruning.md.
 *
 *     lrnn_pruning pruning = {.learner = learner, .dataset = ..., .origin = ..., .tolerance = 0.01, .report = ...};
 *     lrnn_prune(&pruning, NULL);    then pruning.result has the rules that stay, and their weights
 *     lrnn_pruning_free(&pruning);
 *
 * It works from the queries down, one depth of rules at a time. Each try is a variant: the model with some rules
 * switched off. The first batch is nearly all the rules, since a small variant is cheap to try, and batches shrink as
 * they fail. What only the removed rules read goes with them. A call that fails sets the learner's error. */
#ifndef LRNN_PRUNE_H
#define LRNN_PRUNE_H

#include "train/fit.h"

/* A model with some of its rules switched off: their joins never run, so they derive nothing and count in no average.
 * It keeps the stages and the layout of weights, so one block of parameters serves it and the whole model alike. */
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

/* A masked model, with weights of its own and the data ground for it. */
typedef struct {
    struct lrnn_pruning *pruning;
    lrnn_mask mask;
    lrnn_parameters *parameters;
    lrnn_dataset *dataset;
    lrnn_arena arena;
} lrnn_variant;

/* A higher score is better, so where the metric is the loss, the score is its negative. */
typedef struct {
    double score, loss;
} lrnn_quality;

typedef struct {
    uint32_t rule, support;
    lrnn_quality lost; /* without it, with no retraining; NaN if that was not measured */
    uint32_t depth;
    double salience;
} lrnn_kept_rule;

/* The metric on the training, the validation or the test queries. */
typedef struct {
    const char *name;
    uint32_t count;
    double before, after;
} lrnn_pruned_side;

typedef struct lrnn_pruning {
    /* The caller's. The weights do not change. The dataset is from files that can be read again: the training ones, and
     * perhaps validation ones. `report` is told of each variant that is tried, with its held-out metric. */
    lrnn_learner learner;
    const lrnn_dataset *dataset;
    const lrnn_origin *origin;
    double tolerance;
    bool has_given_epochs; /* by the user, not the template, so that each retraining takes just so many */
    void (*report)(const struct lrnn_pruning *pruning, uint32_t rule_count, double metric, bool is_accepted);

    /* The results. */
    const char *metric;
    bool is_metric_loss;
    bool borrows; /* nothing was set aside, so training queries stand in for held-out ones */
    lrnn_variant *result;
    lrnn_kept_rule *kept; /* the rules of the result, the most important first */
    lrnn_pruned_side sides[3];
    uint32_t side_count;
    lrnn_words all; /* the queries of the training files */

    /* Private. */
    lrnn_arena arena;
    bool *is_root;             /* for each predicate: it stays, though no rule may read it */
    lrnn_variant *whole;       /* with all rules, and the weights as they were given */
    lrnn_variant *best;        /* the smallest that has been accepted, not trained on held-out queries */
    lrnn_words training, held; /* queries */
    lrnn_words sample, pool;   /* of the training queries; and those with the held-out ones, if these are few */
    double least_held, least_pool, least_all; /* the scores that are within the tolerance */
    LRNN_ARRAY(double) losses;                /* of each held-out query: by the reference, then by a variant */
} lrnn_pruning;

/* `test` may be NULL, and its queries need no targets. Free the pruning even if this fails. */
bool lrnn_prune(lrnn_pruning *pruning, const lrnn_data_files *test);
void lrnn_pruning_free(lrnn_pruning *pruning);

/* Zeroed items that last as long as the arena, or NULL. */
void *lrnn_prune_array(lrnn_heap *heap, lrnn_arena *arena, size_t count, size_t size);

/* ---- The rest is only for this folder. Variants (variant.c). Queries are numbered as in the pruning's dataset ---- */

/* Keeps those of the `wanted` rules, or of all if that is NULL, that a root needs. It copies the weights of `parent`,
 * or the learner's if that is NULL. It fails with LRNN_BAD_INPUT if a query with variables has other answers than
 * before. */
lrnn_variant *lrnn_variant_new(lrnn_pruning *pruning, const lrnn_variant *parent, const bool *wanted);
void lrnn_variant_free(lrnn_variant *variant);

/* The pruning's learner, with the variant's weights. */
lrnn_learner lrnn_variant_learner(const lrnn_variant *variant);

bool lrnn_variant_score(lrnn_quality *quality, const lrnn_variant *variant, const lrnn_words *queries);

/* On those queries of other files that have targets, which it counts. */
bool lrnn_variant_score_files(lrnn_quality *quality, uint32_t *count, const lrnn_variant *variant,
                              const lrnn_data_files *files);

/* What it loses on `queries` without one rule; NaN if it then cannot run. */
bool lrnn_variant_score_without(lrnn_quality *lost, lrnn_variant *variant, uint32_t rule, const lrnn_words *queries,
                                lrnn_quality with);

/* Goes on from its weights, and keeps those with the least loss on `watched` unless that is NULL. */
bool lrnn_variant_train(lrnn_variant *variant, const lrnn_words *queries, const lrnn_words *watched, uint32_t epochs);

/* A rough measure of the time of an epoch: the blocks of values that it computes. Never zero. */
double lrnn_work_of(const lrnn_pruning *pruning, const lrnn_dataset *dataset);

/* Clears a failure that is only a variant's, as a NaN is. Returns whether no failure is left. */
bool lrnn_drop_variant_error(lrnn_pruning *pruning);

/* But for rounding. */
static inline bool lrnn_is_same_loss(lrnn_quality a, lrnn_quality b) {
    return fabs(a.loss - b.loss) <= 1e-5 * fabs(a.loss);
}

/* ---- Accepting a variant (acceptance.c). The last two are false also on failure ---- */

/* Divides the queries, plans the learner, and chooses the metric. */
bool lrnn_plan_pruning(lrnn_pruning *pruning);

/* Sets the least scores, by `best` as the reference and by `whole`. */
bool lrnn_set_thresholds(lrnn_pruning *pruning);

/* `score` gets that on the held-out queries. */
bool lrnn_is_acceptable(double *score, const lrnn_variant *variant);

/* Whether its held-out loss is below the reference's by more than chance would explain. */
bool lrnn_is_clearly_better(const lrnn_variant *variant);

/* ---- How much each rule matters (estimates.c). Each costs one pass, however many rules there are ---- */

/* To first order, the squared change in the queries' values if a rule's own weights became zero one by one (LeCun,
 * Denker and Solla, 1990). NaN for a rule that has no learnable weight to itself. */
bool lrnn_find_saliences(double *saliences, const lrnn_variant *variant, const lrnn_words *queries);

/* How many queries of the training files each rule fires beneath. Behind a hidden or negated literal, firing anywhere
 * in their example counts. */
bool lrnn_find_supports(uint32_t *supports, const lrnn_variant *variant);

#endif
