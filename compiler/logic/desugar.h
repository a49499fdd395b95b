/* Rewrites the rarer parts of the language as internal predicates and rules, so that later passes never meet them. */
#ifndef LRNNC_LOGIC_DESUGAR_H
#define LRNNC_LOGIC_DESUGAR_H

#include "program.h"

/* Afterwards no rule aggregates by softmax, elmax or elmin, no "_" stands under "!", a visible _eval literal has a
 * predicate for its atoms, and every rule has its position. */
void desugar(context *ctx, program *prog);

/* The predicate that a rule's head had before. */
static inline const predicate *written_head(const rule *r) {
    return r->replaced_head && !r->is_internal ? r->replaced_head : r->head.predicate;
}

#endif
