/* Scores weights on queries, target by target, beside a baseline: the best constant prediction.
 *
 *     lrnn_choose_objective(&learner.objective, heap, &queries, NULL);
 *     lrnn_score_selection(&scores, &learner, &queries, NULL, 0);
 *     scores.mean.model[lrnn_find_metric("accuracy")]
 *
 * Scoring reads outcomes, which are queries with their predictions. So the same code serves a dataset in memory and a
 * stream that has been written to disk. A gap in a target counts in nothing. A call that fails sets the heap's error.
 */
#ifndef LRNN_SCORE_H
#define LRNN_SCORE_H

#include "base/settings.h"
#include "data/reader.h"
#include "dataset/monitor.h"
#include "dataset/selection.h"
#include "score/loss.h"
#include "score/metrics.h"
#include "weights/parameters.h"

/* ---- Predicting the queries of a dataset, example by example, across threads ---- */

typedef struct {
    const lrnn_model *model;
    lrnn_ensemble weights;
    const lrnn_dataset *dataset;
    uint32_t threads;              /* at least 1 */
    lrnn_losses losses;            /* matter only if losses are asked for */
    double *arguments;             /* NULL, or as much room as the values have, for what lrnn_read_argument gives */
    uint32_t weight_count;         /* reals of each member */
    const lrnn_settings *settings; /* which may choose a device; or NULL for the CPU */
} lrnn_prediction;

static inline lrnn_prediction lrnn_prediction_of(const lrnn_parameters *parameters, const lrnn_selection *queries,
                                                 uint32_t threads) {
    return (lrnn_prediction){parameters->model, lrnn_ensemble_of(parameters), queries->dataset, .threads = threads,
                             .weight_count = parameters->count};
}

/* `queries` are `count` indexes into the dataset's queries, in any order; NULL stands for 0 to count - 1.
 * Writes their elements to `values`, one query after another, and a loss for each to `losses`. Either may be NULL;
 * losses need targets. Fails, with the heap's error set, on a NaN or an infinite value, or if memory runs out. */
bool lrnn_predict(double *values, double *losses, lrnn_heap *heap, const lrnn_prediction *job, const uint32_t *queries,
                  uint32_t count);

/* ---- Outcomes: queries that can be gone through again and again, in a dataset or not ---- */

typedef struct {
    const lrnn_query *query;
    const double *value, *argument; /* NULL before it is predicted; for the second, see lrnn_read_argument */
    double weight;                  /* in training; metrics do not use it */
} lrnn_outcome;

/* `read` gives the outcome at `*place`, good until the next, and moves on. The first is at 0. It gives false after the
 * last, or with the heap's error set. `locate` tells where the last one read is written. */
typedef struct lrnn_outcomes {
    bool (*read)(lrnn_outcome *outcome, struct lrnn_outcomes *outcomes, uint64_t *place);
    lrnn_place (*locate)(const struct lrnn_outcomes *outcomes);
    lrnn_heap *heap;
    const lrnn_model *model;
    lrnn_scoring scoring;
    bool ranges_hold; /* see lrnn_ranges_hold */
    bool spills;      /* they are to be scored in constant memory */
} lrnn_outcomes;

typedef struct {
    lrnn_outcomes outcomes; /* first, so that a pointer to it can be cast to the whole */
    const lrnn_selection *queries;
    const double *values, *arguments; /* of one query after another, or NULL */
    uint32_t last;                    /* the one read */
    size_t next_element;
} lrnn_selected_outcomes;

/* A predicate's range can rest on those of others, which hold only while the data states no facts of them. */
bool lrnn_ranges_hold(const lrnn_model *model, const lrnn_dataset *dataset);

lrnn_selected_outcomes lrnn_outcomes_of(lrnn_heap *heap, const lrnn_selection *queries);

/* Reads on to the next outcome whose query lrnn_knows_target. */
bool lrnn_next_known(lrnn_outcome *outcome, lrnn_outcomes *outcomes, uint64_t *place);

/* ---- Targets ---- */

/* Each queried predicate is one target, with its own task, loss and metrics. So `y(X) :- ...` makes the target "y/1".
 *
 * Where every rule of a predicate has a constant in some argument of its head, each such constant is a target of its
 * own. So the rules `y(X,toxic) :- ...` and `y(X,soluble) :- ...` make the targets "y(_,toxic)" and "y(_,soluble)". */
typedef struct {
    uint32_t predicate; /* LRNN_NONE if the template does not mention it */
    lrnn_target_summary summary;
    bool has_link, lacks_link, has_softmax; /* of some query that can be derived; unknown under a named mse */
    lrnn_task task;
    lrnn_loss loss;
} lrnn_target;

/* In the order in which they were met. Start with (lrnn_targets){.heap = ..., .model = ...}. */
typedef struct {
    lrnn_heap *heap;
    const lrnn_model *model;
    LRNN_ARRAY(lrnn_target) list;
    lrnn_names names;

    /* Private. */
    lrnn_words of_predicate; /* LRNN_NONE unless it is one target, and has been met */
    lrnn_characters spelling;
} lrnn_targets;

void lrnn_targets_free(lrnn_targets *targets);

/* Finds the targets of the outcomes, and their tasks. All get this loss, unless it is LRNN_LOSS_MIXED. Then those of 0
 * and 1 that come from a sigmoid or a softmax get cross-entropy, and all others squared error. */
bool lrnn_survey_targets(lrnn_targets *targets, lrnn_outcomes *outcomes, lrnn_loss loss);

/* The number of the query's target. A new one is added, as a number under squared error. LRNN_NONE on failure. */
uint32_t lrnn_find_target(lrnn_targets *targets, const lrnn_query *query);

/* If the common loss is LRNN_LOSS_MIXED, gives each of these queries that of its target. */
bool lrnn_assign_losses(lrnn_losses *losses, lrnn_targets *targets, const lrnn_selection *queries);

static inline const char *lrnn_target_name(const lrnn_targets *targets, uint32_t target) {
    return lrnn_names_text(&targets->names, target).text;
}

/* For training: fails if the template cannot give some target, whatever its weights. `targets` are those of the
 * outcomes. Where the user has named the loss, it may come as near as it can to a target that is no whole number. */
bool lrnn_check_reach(lrnn_targets *targets, lrnn_outcomes *outcomes, bool is_loss_named);

/* What all targets have in common. */
typedef struct {
    lrnn_task task; /* of several, only the kind counts: LRNN_LABELS for any classes, or perhaps LRNN_MIXED */
    lrnn_loss loss; /* perhaps LRNN_LOSS_MIXED */
    uint32_t target_count;
} lrnn_objective;

/* If `loss` is NULL, each target gets the one that suits it. Fails if a target does not suit the loss. */
bool lrnn_choose_objective(lrnn_objective *objective, lrnn_heap *heap, const lrnn_selection *queries,
                           const lrnn_loss *loss);
bool lrnn_choose_objective_of(lrnn_objective *objective, lrnn_outcomes *outcomes, const lrnn_loss *loss);

/* ---- Scores ---- */

/* Weights, with all that they are trained and scored by. lrnn_plan_learner fills in the last two. */
typedef struct {
    lrnn_heap *heap;
    lrnn_parameters *parameters;
    lrnn_monitor *monitor; /* may be NULL */
    lrnn_settings settings;
    lrnn_objective objective;
} lrnn_learner;

/* The metrics of a target, of one of its elements, or the mean of all targets'. They are NaN where undefined. */
typedef struct {
    uint32_t query_count; /* whose target is known */
    double model[LRNN_MOST_METRICS];
    double baseline[LRNN_MOST_METRICS];  /* of predicting the mean target */
    double deviation[LRNN_MOST_METRICS]; /* of the model's, among folds */
} lrnn_figures;

typedef struct {
    lrnn_figures *figures; /* its own, and then lrnn_scored_elements more */
    uint32_t *confusion;   /* lrnn_confusion_size cells */
} lrnn_target_scores;

/* Empty when zeroed. Free it even if the call that makes it fails. */
typedef struct {
    lrnn_objective objective;
    lrnn_figures mean;
    lrnn_targets targets;
    LRNN_ARRAY(lrnn_target_scores) of_targets;
    bool borrows_confusions;
} lrnn_scores;

void lrnn_scores_free(lrnn_scores *scores);

/* If the objective has ranks, `known` are other queries, which give more true atoms and candidates. */
bool lrnn_score_selection(lrnn_scores *scores, const lrnn_learner *learner, const lrnn_selection *queries,
                          const lrnn_selection *known, size_t known_count);

/* For outcomes that have been predicted. Ranks are left undefined. */
bool lrnn_score_stream(lrnn_scores *scores, lrnn_outcomes *outcomes, lrnn_objective objective);

/* For cross-validation. The first lets all the queries decide the tasks. The second scores one fold by those tasks, and
 * adds to the whole's confusions; threads may do so at once. The third gives the whole the folds' means and deviations.
 */
bool lrnn_scores_start(lrnn_scores *whole, lrnn_heap *heap, const lrnn_selection *all, lrnn_objective objective);
bool lrnn_score_fold(lrnn_scores *fold, const lrnn_scores *whole, const lrnn_learner *learner,
                     const lrnn_selection *queries, const lrnn_selection *known, size_t known_count);
void lrnn_average_folds(lrnn_scores *whole, const lrnn_scores *folds, uint32_t count);

/* The loss of each query, in their order. */
bool lrnn_query_losses(double *losses, const lrnn_learner *learner, const lrnn_selection *queries);

/* If the error is a NaN that these weights give again beneath these queries, adds a line to its message that names the
 * atom and the rule where it starts. Otherwise it does nothing. */
void lrnn_blame_nan(lrnn_error *error, lrnn_parameters *parameters, const lrnn_selection *queries);

/* ---- Leaks: queries that seem to be held out, but are not. See docs/validation.md ---- */

/* Any part may be empty, and the parts may be of different datasets. */
typedef struct {
    lrnn_selection training, validation, test;
} lrnn_split;

void lrnn_split_free(lrnn_split *split, lrnn_heap *heap);

/* Two queries are the same if this is: a hash of the atom, the target as floats, and the example's facts. Files store
 * it, so it must never change. */
uint64_t lrnn_hash_query(const lrnn_dataset *dataset, const lrnn_query *query);

/* Whether training on it would reveal a target: it has one that is not all gaps, and its loss counts. */
bool lrnn_teaches(const lrnn_selection *queries, uint32_t index);

/* Records that weights are trained on these queries. */
void lrnn_note_training(lrnn_provenance *provenance, const lrnn_selection *queries);

/* For a split that the user gave: fails if a query is in two parts. */
bool lrnn_check_overlap(lrnn_heap *heap, const lrnn_split *split);

/* Fails if the example of one of them states it as a fact. */
bool lrnn_check_own_answers(lrnn_heap *heap, const lrnn_selection *queries);

/* For any split: fails if a validation or a test query is stated so, or the weights were trained on it. */
bool lrnn_check_leaks(lrnn_heap *heap, const lrnn_provenance *provenance, const lrnn_split *split);

/* Fails if the weights were trained on a query of the dataset, which comes from these test files. */
bool lrnn_check_untrained(lrnn_error *error, const lrnn_provenance *provenance, const lrnn_dataset *dataset,
                          const lrnn_data_files *files);

#endif
