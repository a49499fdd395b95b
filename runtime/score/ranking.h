/* Queries as a knowledge base, for filtered ranks and for negative sampling.
 *
 * Both set a true atom such as capital(paris,france) against rivals such as capital(rome,france), which replace its
 * first or its last argument and are not known to be true. An atom here is an array: its predicate, then its constants.
 */
#ifndef LRNN_RANKING_H
#define LRNN_RANKING_H

#include "engine/evaluate.h"
#include "score/score.h"

/* The atoms of some queries, the constants that may replace their arguments, and which replacements are true.
 * Empty when zeroed. Threads may share it once it is built. */
typedef struct {
    lrnn_heap *heap;
    const lrnn_model *model;
    const lrnn_selection *queries;
    lrnn_words candidates[LRNN_SIDE_COUNT]; /* the constants met on that side, or on either if they are shared */
    bool shares_candidates;                 /* some constant is met on both sides */

    /* Private. */
    lrnn_names constants;
    lrnn_words words, starts;     /* all atoms; and where that of each query starts, by its index in the dataset */
    LRNN_ARRAY(uint8_t) sides;    /* of each constant, a bit each */
    lrnn_names gaps;              /* true atoms with one side left out */
    LRNN_ARRAY(uint64_t) fillers; /* a gap, then a constant that makes it true; sorted */
    lrnn_words gap_starts;
} lrnn_knowledge;

/* `queries` must be scalars with arguments, on one example. `known` add true atoms and candidates. It also reserves the
 * parameters' blanks. Free it even if this fails. */
bool lrnn_build_knowledge(lrnn_knowledge *knowledge, lrnn_heap *heap, lrnn_parameters *parameters,
                          const lrnn_selection *queries, const lrnn_selection *known, size_t known_count);
void lrnn_knowledge_free(lrnn_knowledge *knowledge);

/* For one of its `queries`, by its index in the dataset. */
static inline const uint32_t *lrnn_atom_of(const lrnn_knowledge *knowledge, uint32_t query) {
    return knowledge->words.items + knowledge->starts.items[query];
}

/* One side of an atom: where its argument stands, and the constants that make the atom true there. */
typedef struct {
    uint32_t place;
    const uint64_t *first, *end;
} lrnn_gap;

lrnn_gap lrnn_find_gap(const lrnn_knowledge *knowledge, const uint32_t *atom, lrnn_side side);

static inline bool lrnn_fills_gap(lrnn_gap gap, uint32_t constant) {
    while (gap.first < gap.end) {
        const uint64_t *middle = gap.first + (gap.end - gap.first) / 2;
        if ((uint32_t)*middle == constant)
            return true;
        if ((uint32_t)*middle < constant)
            gap.first = middle + 1;
        else
            gap.end = middle;
    }
    return false;
}

/* Whether the option `corrupt` lets that side be replaced. */
static inline bool lrnn_is_replaced(const lrnn_settings *settings, lrnn_side side) {
    return settings->corruption != (side == LRNN_FIRST_SIDE ? LRNN_CORRUPT_LAST : LRNN_CORRUPT_FIRST);
}

/* Grounds any number of new queries on the example of a knowledge base, round after round. The facts are stated once,
 * and a round costs only what lies beneath its queries. It belongs to one thread, and must not move once started. */
typedef struct {
    lrnn_parameters *parameters;
    bool adopts; /* embedded atoms that it meets become known, which may move the weights; else unknown ones are zero */

    /* Private. */
    lrnn_heap *heap;
    lrnn_grounder *grounder;
    lrnn_words constants; /* the grounder's, for those of the knowledge */
} lrnn_query_grounder;

/* The heap is the thread's own. Stop it even if this fails. */
bool lrnn_query_grounder_start(lrnn_query_grounder *asker, lrnn_heap *heap, lrnn_parameters *parameters,
                               const lrnn_knowledge *knowledge);
void lrnn_query_grounder_stop(lrnn_query_grounder *asker);

/* Asks an atom of the knowledge, with the word at `place` replaced by `constant`. Place 0 replaces nothing. */
bool lrnn_ask_replaced(lrnn_query_grounder *asker, const uint32_t *atom, uint32_t place, uint32_t constant);

/* Ends a round. The schedule has an output for each query that was asked in it. NULL on failure. */
const lrnn_schedule *lrnn_ground_asked(lrnn_query_grounder *asker);

/* Fills in the metrics of the filtered ranks of the true queries: see base/task.h. Atoms that cannot be derived tie in
 * the last place, and the baseline is one big tie. */
bool lrnn_rank_queries(lrnn_figures *figures, const lrnn_learner *learner, const lrnn_selection *queries,
                       const lrnn_selection *known, size_t known_count);

#endif
