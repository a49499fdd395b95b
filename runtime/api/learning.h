/* What the calls on subsets share. */
#ifndef LRNN_LEARNING_H
#define LRNN_LEARNING_H

#include "api/instance.h"
#include "learn/score.h"

/* Fails unless their values have `size` elements in all. */
bool lrnn_check_size(lrnn_instance *instance, const lrnn_selection *queries, size_t size);

/* lrnn_select_subset for training or scoring: all queries need targets, and those that are all gaps are left out. */
bool lrnn_select_known(lrnn_selection *selection, lrnn_instance *instance, const lrnn_subset *subset);

/* The instance's settings with their defaults for `count` training queries, and the loss that suits `queries`. */
bool lrnn_plan_learning(lrnn_settings *settings, lrnn_objective *objective, lrnn_instance *instance,
                        const lrnn_selection *queries, uint32_t count);

/* Starts the phase of training, on `count` queries in each of `runs`, and reports its settings. */
bool lrnn_announce_training(lrnn_instance *instance, const lrnn_settings *settings, double count, uint32_t runs);

/* lrnn_subset_cross_validate, with validation queries of the same data that serve every fold, or NULL. */
const char *lrnn_cross_validate_beside(const lrnn_subset *subset, const uint32_t *folds, const lrnn_subset *validation);

#endif
