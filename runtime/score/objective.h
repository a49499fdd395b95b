/* What a set of queries is trained and scored by, and the refusal of targets that the loss or the template cannot meet.
 * A call that fails sets the heap's error. */
#ifndef LRNN_OBJECTIVE_H
#define LRNN_OBJECTIVE_H

#include "base/settings.h"
#include "data/reader.h"
#include "dataset/selection.h"
#include "score/loss.h"
#include "score/metrics.h"

#include <math.h>

/* ---- Targets ---- */

/* Sorts queries by what they ask for. Each queried predicate is one target, with its own task, loss and metrics.
 *
 * Where every rule of a predicate has a constant in some argument of its head, each such constant is a target of its
 * own. So the rules `y(X,toxic) :- ...` and `y(X,soluble) :- ...` make the targets "y(_,toxic)" and "y(_,soluble)",
 * and `y(X) :- ...` makes just "y/1". */

/* ---- Queries that can be gone through again and again, in a dataset or not ---- */

typedef struct {
    const lrnn_query *query;
    lrnn_link link;
    const double *value, *argument; /* NULL before it is predicted; for the second, see lrnn_read_argument */
} lrnn_outcome;

/* `read` gives the outcome at `*place`, good until the next, and moves on. The first is at 0. It gives false after the
 * last, or with the heap's error set. `locate` tells where the last one read is written. */
typedef struct lrnn_outcomes {
    bool (*read)(lrnn_outcome *outcome, struct lrnn_outcomes *outcomes, uint64_t *place, bool needs_link);
    lrnn_place (*locate)(const struct lrnn_outcomes *outcomes);
    lrnn_heap *heap;
    const lrnn_model *model;
    bool ranges_hold; /* see lrnn_ranges_hold */
    bool spills;      /* they are to be scored in constant memory */
} lrnn_outcomes;

typedef struct {
    lrnn_outcomes outcomes; /* first, so that it leads back here */
    const lrnn_selection *queries;
    const double *values, *arguments; /* of one query after another, or NULL */
    uint32_t last;                    /* the one read */
    size_t next_element;
} lrnn_selected_outcomes;

/* A predicate's range can rest on those of others, which hold only while the data states no facts of them. */
bool lrnn_ranges_hold(const lrnn_model *model, const lrnn_dataset *dataset);

static inline bool lrnn_is_bounded(lrnn_interval range) {
    return isfinite(range.least) || isfinite(range.most);
}

lrnn_selected_outcomes lrnn_outcomes_of(lrnn_heap *heap, const lrnn_selection *queries);

/* Reads on to the next outcome whose query lrnn_knows_target. */
bool lrnn_next_known(lrnn_outcome *outcome, lrnn_outcomes *outcomes, uint64_t *place, bool needs_link);

/* ---- Targets ---- */

typedef struct {
    uint32_t predicate; /* LRNN_NONE if the template does not mention it */
    lrnn_census census;
    bool has_link, lacks_link, has_softmax; /* of some query that can be derived; unknown under a named mse */
    lrnn_task task;
    lrnn_loss loss;
} lrnn_target;

/* In the order in which they were met. Start with lrnn_no_targets. A call that fails sets the heap's error. */
typedef struct {
    lrnn_heap *heap;
    const lrnn_model *model;
    LRNN_ARRAY(lrnn_target) list;
    lrnn_names names;

    /* Private. */
    lrnn_words of_predicate; /* LRNN_NONE unless it is one target, and has been met */
    lrnn_reader *reader;
    lrnn_characters spelling;
} lrnn_targets;

static inline lrnn_targets lrnn_no_targets(lrnn_heap *heap, const lrnn_model *model) {
    return (lrnn_targets){.heap = heap, .model = model};
}

void lrnn_targets_free(lrnn_targets *targets);

/* Finds the targets of the outcomes, and their tasks. All get this loss, unless it is LRNN_LOSS_MIXED. Then those of 0
 * and 1 that come from a sigmoid or a softmax get cross-entropy, and all others squared error. */
bool lrnn_survey_targets(lrnn_targets *targets, lrnn_outcomes *outcomes, lrnn_loss loss);

/* Into targets that are empty. */
bool lrnn_copy_targets(lrnn_targets *copy, const lrnn_targets *original);

/* The number of the query's target. A new one is added, as a number under squared error. LRNN_NONE on failure. */
uint32_t lrnn_find_target(lrnn_targets *targets, const lrnn_query *query);

/* If the common loss is LRNN_LOSS_MIXED, gives each of these queries that of its target. */
bool lrnn_assign_losses(lrnn_losses *losses, lrnn_targets *targets, const lrnn_selection *queries);

static inline const char *lrnn_target_name(const lrnn_targets *targets, uint32_t target) {
    return lrnn_names_text(&targets->names, target).text;
}

/* ---- Objective ---- */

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

/* Fills in the loss, and the other defaults that depend on the targets. */
void lrnn_adopt_objective(lrnn_settings *settings, lrnn_objective objective);

/* For training: fails if the template cannot give some target, whatever its weights. `targets` are those of the
 * outcomes. Where the user has named the loss, it may come as near as it can to a target that is no whole number. */
bool lrnn_check_reach(lrnn_targets *targets, lrnn_outcomes *outcomes, bool is_loss_named);

#endif
