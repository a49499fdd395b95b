/* Scores weights on queries, target by target, beside the best constant prediction. A gap counts in nothing.
 * A call that fails sets the heap's error. */
#ifndef LRNN_SCORE_H
#define LRNN_SCORE_H

#include "learn/objective.h"
#include "learn/parameters.h"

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

#endif
