/* Spells atoms in one way, whatever spaces, quotes and types they were written with, and so that they read back. */
#ifndef LRNN_SPELLING_H
#define LRNN_SPELLING_H

#include "data/reader.h"

typedef LRNN_ARRAY(char) lrnn_characters;

/* Replaces `out` by an atom such as p(a,'B c'), with a zero after it that is not counted. */
bool lrnn_spell_read_atom(lrnn_heap *heap, lrnn_characters *out, const lrnn_atom *atom);

/* The same for an atom of the example just grounded. */
bool lrnn_spell_ground_atom(lrnn_heap *heap, lrnn_characters *out, const lrnn_grounder *grounder,
                            const lrnn_predicate *predicate, const uint32_t *constants);

/* The same for one constant. */
bool lrnn_spell_constant(lrnn_heap *heap, lrnn_characters *out, lrnn_text name);

#endif
