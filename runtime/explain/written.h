/* A literal grounder's atoms and groundings in the terms of the template as it is written.
 *
 * The compiler gives a rule that aggregates by softmax an internal head, its score, and adds internal rules that lead
 * from the scores to the written head. It also keeps the values of _eval literals in internal atoms. */
#ifndef LRNN_WRITTEN_H
#define LRNN_WRITTEN_H

#include "data/spelling.h"

const lrnn_model *lrnn_grounder_model(const lrnn_grounder *grounder);

/* Of a score, the predicate that its rule was written for; otherwise the atom's own. */
uint32_t lrnn_written_predicate(const lrnn_grounder *grounder, uint32_t atom);

/* Of a score, the written head if that has been derived, or else LRNN_NONE; otherwise the atom itself. */
uint32_t lrnn_written_atom(const lrnn_grounder *grounder, uint32_t atom);

/* If the grounding hands a score's share to the written head, that score; otherwise LRNN_NONE. */
uint32_t lrnn_shared_score(const lrnn_grounder *grounder, lrnn_grounding_view grounding);

/* Replaces `out`, as the functions of data/spelling.h do. */
bool lrnn_spell_written_atom(lrnn_heap *heap, lrnn_characters *out, const lrnn_grounder *grounder, uint32_t atom);

#endif
