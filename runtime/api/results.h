/* The JSON that the API returns. Each gives a new value, or NULL if memory runs out. */
#ifndef LRNN_RESULTS_H
#define LRNN_RESULTS_H

#include "learn/score.h"
#include "learn/settings.h"

#include <jansson.h>

json_t *lrnn_model_json(const lrnn_model *model, const lrnn_settings *settings);

/* The settings of training, by name. */
json_t *lrnn_settings_json(const lrnn_settings *settings);

/* The same as options of the command line: the main ones, and those that were given. */
void lrnn_spell_settings(char *text, size_t size, const lrnn_settings *settings);

/* Scores of folds have deviations. */
json_t *lrnn_scores_json(const lrnn_scores *scores, lrnn_objective objective, bool has_deviations);

/* It is null unless it is finite. */
json_t *lrnn_number_json(double number);

/* Takes both values, and gives the object, or NULL if either is. */
json_t *lrnn_with_member(json_t *object, const char *key, json_t *value);

#endif
