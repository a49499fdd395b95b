/* Spells out what a rule gives its atom, and rewrites that into a cheaper expression of the same value. */
#ifndef LRNNC_NEURAL_REWRITE_H
#define LRNNC_NEURAL_REWRITE_H

#include "program.h"

/* The head weight times the aggregate; or, for a rule without a visible literal, the value of its facts. */
expr *contribution_of(context *ctx, const rule *r);

/* Moves work out of the aggregation, where it is done once for each grounding: matrices out of a sum or an average,
 * and offsets and increasing functions out of a maximum or a minimum. Fixed scalars become numbers.
 * Without `optimise` it only brings the rule's last function to the top, where a loss finds it at any level. */
expr *rewrite_contribution(context *ctx, const rule *r, const expr *contribution, bool optimise);

#endif
