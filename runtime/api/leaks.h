/* Refuses held-out queries that are not held out, and data of another import than the weights'.
 * Two queries are the same if their atoms, their targets and their examples' facts are. See docs/validation.md. */
#ifndef LRNN_LEAKS_H
#define LRNN_LEAKS_H

#include "api/instance.h"
#include "learn/cross_validation.h"

/* For a split that the caller gave, whose parts may be empty or of different data: fails if a query is in two. */
bool lrnn_check_given_split(lrnn_instance *instance, const lrnn_split *split);

/* Fails if the example of one of them states it as a fact. */
bool lrnn_check_unstated(lrnn_instance *instance, const lrnn_selection *queries);

/* For any split: fails if a validation or a test query is stated so, or the instance's weights were trained on it. */
bool lrnn_check_held_out(lrnn_instance *instance, const lrnn_split *split);

/* All of these, for the files of a folder. `data` has the training files, and may have validation files as its second
 * part. `test` may be NULL, and its queries need no targets. */
bool lrnn_check_folder(lrnn_data *data, lrnn_data *test);

/* Finds the recipe of ground data, and fails if its files differ in it, or the weights have another. */
bool lrnn_check_data_recipe(lrnn_data *data);

/* Records that the weights are trained on these queries of the data, at little cost if they have been before. */
bool lrnn_note_step(lrnn_data *data, const lrnn_selection *queries);

#endif
