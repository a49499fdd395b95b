/* Knows a rule by what it says, not by where it stands.
 *
 * A weight is named after its rule's place, as `h/1.rule2.bond` is after `h/1.rule2`, so the name changes when rules
 * are added or moved. A signature, which every weights file has, tells what the rule of each such name says. */
#ifndef LRNN_RULE_NAMES_H
#define LRNN_RULE_NAMES_H

#include "engine/memory.h"
#include "engine/model.h"

#include <jansson.h>

/* Both give a JSON object from the names of rules to other names for them, or NULL if memory runs out. */

/* Names such as `h/1.rule-5f0c2a9be3d1`, which no order of the rules changes. */
json_t *lrnn_stable_rule_names(lrnn_heap *heap, const lrnn_model *model);

/* The names in `model` of the rules of another template's signature, or null for those that it lacks. A rule is paired
 * with an equal one, or else with one that has the same head and literals, whatever its weights and functions. */
json_t *lrnn_pair_rules(lrnn_heap *heap, const lrnn_model *model, const char *signature);

typedef LRNN_ARRAY(char) lrnn_weight_name;

/* Writes a weight's name with its rule renamed so: unchanged if it is not named after a rule, and empty if the rule has
 * no new name. False if memory runs out. */
bool lrnn_rename_weight(lrnn_weight_name *renamed, lrnn_heap *heap, const json_t *new_names, const char *weight);

#endif
