/* What a set of queries is trained and scored by, and the refusal of targets that the loss or the template cannot meet.
 * A call that fails sets the heap's error. */
#ifndef LRNN_OBJECTIVE_H
#define LRNN_OBJECTIVE_H

#include "learn/settings.h"
#include "learn/targets.h"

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
