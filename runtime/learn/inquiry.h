/* Asks one example endless new queries. Its facts are stated once, and each round costs what lies beneath its queries.
 */
#ifndef LRNN_INQUIRY_H
#define LRNN_INQUIRY_H

#include "engine/evaluate.h"
#include "learn/knowledge.h"
#include "learn/parameters.h"

/* It belongs to one thread, and must not move once started. */
typedef struct {
    lrnn_heap heap;
    lrnn_parameters *parameters;
    lrnn_evaluator *evaluator;
    bool adopts; /* the embedded atoms that it meets become known, which may move the weights; else others are zero */

    /* Private. */
    lrnn_grounder *grounder;
    lrnn_words constants; /* the grounder's, for those of the knowledge */
} lrnn_inquiry;

/* On the example of `queries`, whose `atoms` are in the knowledge. The parameters must have their blanks.
 * Stop it even if this fails. Failures set the error of its own heap. */
bool lrnn_inquiry_start(lrnn_inquiry *inquiry, lrnn_parameters *parameters, const lrnn_knowledge *knowledge,
                        const lrnn_selection *queries, const lrnn_words *atoms);
void lrnn_inquiry_stop(lrnn_inquiry *inquiry);

/* Asks an atom of the knowledge, with the word at `place` replaced by `constant`. Place 0 replaces nothing. */
bool lrnn_inquire(lrnn_inquiry *inquiry, const uint32_t *atom, uint32_t place, uint32_t constant);

/* The schedule with an output for each query asked since the last one; the second also runs it. NULL on failure. */
const lrnn_schedule *lrnn_inquiry_ground(lrnn_inquiry *inquiry);
const lrnn_schedule *lrnn_inquiry_forward(lrnn_inquiry *inquiry);

#endif
