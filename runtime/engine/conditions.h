/* The special literals, for code that interprets rules. */
#ifndef LRNN_CONDITIONS_H
#define LRNN_CONDITIONS_H

#include "engine/model.h"

/* Whether it holds of the constants `x`. */
bool lrnn_special_holds(const lrnn_database *db, lrnn_goal_kind kind, const uint32_t *x, uint32_t count);

#endif
