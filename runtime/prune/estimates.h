/* Two estimates of how much each rule of a variant matters. Each costs one pass, however many rules there are. */
#ifndef LRNN_ESTIMATES_H
#define LRNN_ESTIMATES_H

#include "prune/variant.h"

/* To first order, the squared change in the queries' values if a rule's own weights became zero one by one (LeCun,
 * Denker and Solla, 1990). NaN for a rule that has no learnable weight to itself. */
bool lrnn_find_saliences(double *saliences, lrnn_variant *variant, const lrnn_words *queries);

/* How many queries of the training files each rule fires beneath. Behind a hidden or negated literal, firing anywhere
 * in their example counts. */
bool lrnn_find_supports(uint32_t *supports, lrnn_variant *variant);

#endif
