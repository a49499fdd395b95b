/* clingo's solver of ground programs (Gebser, Kaminski, Kaufmann and Schaub, 2019). Its library is optional: it is
 * loaded when an example first needs it, from the path in LRNN_CLINGO or else by its usual names.
 *
 * Atoms are numbers from 1, and a literal is an atom or its negative. A call that fails sets the heap's error, and
 * later ones then do nothing. */
#ifndef LRNN_CLINGO_H
#define LRNN_CLINGO_H

#include "base/memory.h"

typedef struct lrnn_solver lrnn_solver;

typedef struct {
    int32_t literal, weight;
} lrnn_weighted_literal;

/* The search gives up after so many conflicts. NULL on failure. */
lrnn_solver *lrnn_solver_new(lrnn_heap *heap, uint32_t most_conflicts);
void lrnn_solver_free(lrnn_solver *solver);

int32_t lrnn_solver_atom(lrnn_solver *solver);

/* With the head 0, it is a constraint. */
void lrnn_solver_rule(lrnn_solver *solver, int32_t head, const int32_t *body, size_t length);

/* The head holds if the weights of the true literals, none of them negative, add up to `least` or more. */
void lrnn_solver_weight_rule(lrnn_solver *solver, int32_t head, int32_t least, const lrnn_weighted_literal *body,
                             size_t length);

/* The first call ends the program. False on failure, after the last answer set, or if the search gives up. */
bool lrnn_solver_next(lrnn_solver *solver);

/* In the answer set that was found last. */
bool lrnn_solver_holds(lrnn_solver *solver, int32_t atom);

/* After the last: whether the search has shown that there are no more. */
bool lrnn_solver_is_exhausted(lrnn_solver *solver);

#endif
