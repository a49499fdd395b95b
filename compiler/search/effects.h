/* What each rule of a theory is worth: how far things get worse without it, once the other weights are trained again.
 */
#ifndef LRNNC_EFFECTS_H
#define LRNNC_EFFECTS_H

#include "search/theory.h"

typedef struct {
    clause clause;
    uint32_t target;          /* whose rule it is, or LRNN_NONE */
    const concept *invention; /* whose rule it is, or NULL */
    double weight;
    rule_support support; /* in an invention, it counts the atoms that the rule derives */
    double score_fall;    /* on validation; NaN without any */
    double loss_rise;     /* in training */
} rule_effect;

/* Of rule_effect, the most important first: by the score, then by the loss. `needs` has the theory's concepts. */
GArray *measure_effects(search *s, const GPtrArray *theory, const GArray *needs);

#endif
