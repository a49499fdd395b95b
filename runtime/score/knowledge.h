/* Queries as a knowledge base: atoms whose first or last argument can be replaced, the constants that may stand there,
 * and which of the results are known to be true. An atom is its predicate, then its constants, as words. */
#ifndef LRNN_KNOWLEDGE_H
#define LRNN_KNOWLEDGE_H

#include "data/reader.h"
#include "dataset/selection.h"
#include "engine/evaluate.h"
#include "weights/parameters.h"

typedef enum { LRNN_FIRST_SIDE, LRNN_LAST_SIDE, LRNN_SIDE_COUNT } lrnn_side;

/* Start with (lrnn_knowledge){.heap = ..., .model = ...}; add; close. After that, threads may share it. */
typedef struct {
    lrnn_heap *heap;
    const lrnn_model *model;
    lrnn_names constants;
    lrnn_words words;
    lrnn_words candidates[LRNN_SIDE_COUNT]; /* those met on that side, or on either if they are shared */
    bool shares_candidates;                 /* some constant is met on both sides */

    /* Private. */
    lrnn_reader *reader;
    LRNN_ARRAY(uint8_t) sides;    /* of each constant, a bit each */
    lrnn_names gaps;              /* true atoms with one side left out */
    LRNN_ARRAY(uint64_t) fillers; /* a gap, then a constant that makes it true; sorted when closed */
    lrnn_words gap_starts;
} lrnn_knowledge;

void lrnn_knowledge_free(lrnn_knowledge *knowledge);

/* `atoms` is NULL, or gets for each query, by its index in the dataset, where its atom starts in `words`.
 * In that case the queries must be scalars with arguments, on one example. */
bool lrnn_add_knowledge(lrnn_knowledge *knowledge, lrnn_words *atoms, const lrnn_selection *queries);
bool lrnn_close_knowledge(lrnn_knowledge *knowledge);

/* Where the argument on that side stands among the atom's words. */
static inline uint32_t lrnn_side_place(const lrnn_model *model, const uint32_t *atom, lrnn_side side) {
    return side == LRNN_FIRST_SIDE ? 1 : model->predicates[atom[0]].arity;
}

/* The constants that make an atom true when they replace one side. */
typedef struct {
    const uint64_t *first, *end;
} lrnn_fillers;

lrnn_fillers lrnn_find_fillers(const lrnn_knowledge *knowledge, const uint32_t *atom, lrnn_side side);

static inline bool lrnn_is_filler(lrnn_fillers fillers, uint32_t constant) {
    while (fillers.first < fillers.end) {
        const uint64_t *middle = fillers.first + (fillers.end - fillers.first) / 2;
        if ((uint32_t)*middle == constant)
            return true;
        fillers = (uint32_t)*middle < constant ? (lrnn_fillers){middle + 1, fillers.end}
                                               : (lrnn_fillers){fillers.first, middle};
    }
    return false;
}

/* A dataset keeps only the text of a query. This reads it again, into names that point into it. NULL on failure. */
const lrnn_atom *lrnn_read_query(lrnn_reader *reader, const lrnn_query *query);

/* Asks a grounder one of a dataset's queries. */
bool lrnn_ask_again(lrnn_grounder *grounder, lrnn_reader *reader, const lrnn_model *model, const lrnn_query *query);

/* ---- Inquiry ---- */

/* Asks one example endless new queries. Its facts are stated once, and each round costs what lies beneath its queries.
 */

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
