/* Scores weights on queries, target by target, beside the best constant prediction. A gap counts in nothing.
 * A call that fails sets the heap's error. */
#ifndef LRNN_SCORE_H
#define LRNN_SCORE_H

#include "base/settings.h"
#include "dataset/monitor.h"
#include "dataset/selection.h"
#include "predict/dataset.h"
#include "score/loss.h"
#include "score/objective.h"
#include "weights/parameters.h"

/* ---- Predict ---- */

/* Evaluates queries of a dataset, example by example, across threads. */

typedef struct {
    const lrnn_model *model;
    const void *weights; /* the parameter block */
    const lrnn_dataset *dataset;
    uint32_t threads;   /* at least 1 */
    lrnn_losses losses; /* matter only if losses are asked for */
    double *arguments;  /* NULL, or as much room as the values have, for what lrnn_read_argument gives */
} lrnn_prediction;

/* `queries` are `count` indexes into the dataset's queries, in any order; NULL stands for 0 to count - 1.
 * Writes their elements to `values`, one query after another, and a loss for each to `losses`. Either may be NULL;
 * losses need targets. Fails, with the heap's error set, on a NaN or an infinite value, or if memory runs out. */
bool lrnn_predict(double *values, double *losses, lrnn_heap *heap, const lrnn_prediction *job, const uint32_t *queries,
                  uint32_t count);

/* ---- Score ---- */

/* The metrics of a target, of one of its elements, or the mean of all targets'. They are NaN where undefined. */
typedef struct {
    uint32_t query_count; /* whose target is known */
    double model[LRNN_METRIC_COUNT];
    double baseline[LRNN_METRIC_COUNT];  /* of predicting the mean target */
    double deviation[LRNN_METRIC_COUNT]; /* of the model's, among folds */
} lrnn_figures;

typedef struct {
    lrnn_figures *figures; /* its own, and then lrnn_scored_elements more */
    uint32_t *confusion;   /* lrnn_confusion_size cells */
} lrnn_target_scores;

/* Empty when zeroed. */
typedef struct {
    lrnn_figures mean;
    lrnn_targets targets;
    LRNN_ARRAY(lrnn_target_scores) of_targets;
    bool borrows_confusions;
} lrnn_scores;

/* Makes room for the scores of these queries, or of some of them; all of them decide the tasks. Free the scores even if
 * this fails. */
bool lrnn_scores_start(lrnn_scores *scores, lrnn_heap *heap, const lrnn_selection *queries, lrnn_objective objective);
bool lrnn_scores_start_of(lrnn_scores *scores, lrnn_outcomes *outcomes, lrnn_objective objective);
void lrnn_scores_free(lrnn_scores *scores);

/* These fill in scores that have been started. Ranks are left undefined. */
bool lrnn_score(lrnn_scores *scores, const lrnn_parameters *parameters, const lrnn_selection *queries,
                uint32_t threads);
bool lrnn_score_outcomes(lrnn_scores *scores, lrnn_outcomes *outcomes);

/* The scores of a fold have the tasks of the whole, and add to its confusions; threads may do so at once. */
bool lrnn_scores_start_fold(lrnn_scores *fold, lrnn_heap *heap, const lrnn_scores *whole);

/* Gives the whole the means and deviations of its folds, and the sums of their counts. */
void lrnn_average_folds(lrnn_scores *whole, const lrnn_scores *folds, uint32_t count);

/* The loss of each query, in their order. */
bool lrnn_query_losses(double *losses, lrnn_heap *heap, const lrnn_parameters *parameters,
                       const lrnn_selection *queries, lrnn_loss loss, uint32_t threads);

/* ---- Ranking ---- */

/* Filtered ranks (Bordes and others, 2013): each true query against all the atoms that replace its first or its last
 * argument and are not known to be true. A tie counts as the mean of the ranks that it spans.
 * Atoms that cannot be derived tie in the last place. */

/* Fills in the metrics of ranks; their baseline is one big tie. `known` are other queries, which give true atoms and
 * candidates. The monitor may be NULL. */
bool lrnn_rank(lrnn_scores *scores, lrnn_heap *heap, lrnn_parameters *parameters, const lrnn_selection *queries,
               const lrnn_selection *known, size_t known_count, const lrnn_settings *settings, lrnn_monitor *monitor);

/* ---- Blame ---- */

/* Finds the rule in which a NaN arose. Networks do not remember their rules, so the example is ground again. */

/* If the error is a NaN that these weights give again beneath these queries, adds a line to its message that names the
 * atom and the rule where it starts. Otherwise it does nothing. */
void lrnn_blame_nan(lrnn_error *error, lrnn_parameters *parameters, const lrnn_selection *queries);

#endif
