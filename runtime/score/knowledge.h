/* Queries as a knowledge base, for filtered ranks, negatives and the best answers of a query.
 *
 * These set an atom such as capital(paris,france) against rivals such as capital(rome,france), which replace its first
 * or its last argument and are not known to be true. An atom here is an array: its predicate, then its constants. */
#ifndef LRNN_KNOWLEDGE_H
#define LRNN_KNOWLEDGE_H

#include "engine/evaluate.h"
#include "engine/sampling.h"
#include "score/score.h"

/* The atoms of some queries, the constants that may replace their arguments, and which replacements are true.
 * Empty when zeroed. Threads may share it once it is built. */
typedef struct {
    lrnn_heap *heap;
    const lrnn_model *model;
    const lrnn_selection *queries;          /* NULL if it was built from facts */
    lrnn_words candidates[LRNN_SIDE_COUNT]; /* the constants met on that side, or on either if they are shared */
    lrnn_words columns[LRNN_SIDE_COUNT];    /* for each constant, its place among those; or LRNN_NONE */
    bool shares_candidates;                 /* some constant is met on both sides */
    lrnn_names constants;
    bool adopts;         /* its query grounders do so from the start */
    uint32_t neighbours; /* that its query grounders draw when they are told to; 0 for all */

    /* Private. */
    const lrnn_facts *facts;
    lrnn_words words, starts;     /* all atoms; and where that of each query starts, by its index in the dataset */
    lrnn_words samples;           /* for each predicate, where an atom of it that is asked starts; or LRNN_NONE */
    LRNN_ARRAY(uint8_t) sides;    /* of each constant, a bit each */
    lrnn_names gaps;              /* true atoms with one side left out */
    LRNN_ARRAY(uint64_t) fillers; /* a gap, then a constant that makes it true; sorted */
    lrnn_words gap_starts;
} lrnn_knowledge;

/* `queries` must be scalars with arguments, on one example. `known` add true atoms and candidates. It also reserves the
 * parameters' blanks. Free it even if this fails. */
bool lrnn_build_knowledge(lrnn_knowledge *knowledge, lrnn_heap *heap, lrnn_parameters *parameters,
                          const lrnn_selection *queries, const lrnn_selection *known, size_t known_count);

/* The same for an example that no dataset holds. Its constants keep their numbers, and all are candidates. `asked` are
 * atoms, one after another, which may have variables. */
bool lrnn_build_knowledge_of_facts(lrnn_knowledge *knowledge, lrnn_heap *heap, lrnn_parameters *parameters,
                                   const lrnn_facts *facts, const lrnn_words *asked, const lrnn_selection *known,
                                   size_t known_count);
void lrnn_knowledge_free(lrnn_knowledge *knowledge);

/* For one of its `queries`, by its index in the dataset. */
static inline const uint32_t *lrnn_atom_of(const lrnn_knowledge *knowledge, uint32_t query) {
    return knowledge->words.items + knowledge->starts.items[query];
}

static inline uint32_t lrnn_atom_arity(const lrnn_knowledge *knowledge, const uint32_t *atom) {
    return knowledge->model->predicates[atom[0]].arity;
}

/* Writes the atom of any query. False if the knowledge lacks one of its constants, or could not hold it. */
bool lrnn_find_atom_of(uint32_t *atom, const lrnn_knowledge *knowledge, const lrnn_query *query);

/* One side of an atom: where its argument stands, and the constants that make the atom true there, in the low halves.
 */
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

/* ---- Grounding new queries ---- */

/* Grounds any number of new queries on the example of a knowledge base, round after round. The facts are stated once,
 * and a round costs only what lies beneath its queries. It belongs to one thread, and must not move once started. */
typedef struct {
    const lrnn_knowledge *knowledge;
    lrnn_parameters *parameters;
    lrnn_heap *heap;
    lrnn_grounder *grounder;
    bool adopts; /* embedded atoms that it meets become known, which may move the weights; else unknown ones are zero */
    uint64_t adopted_count;
    LRNN_ARRAY(bool) can_plan; /* for each of the model's answer plans: whether it holds in this example */

    /* Private. */
    lrnn_words constants, own_constants; /* the grounder's for those of the knowledge, and the other way round */
    lrnn_words hidden;
    uint32_t kept_words; /* of groundings */
    lrnn_wiring_draw draw;
} lrnn_query_grounder;

/* The heap is the thread's own. Stop it even if this fails. Stopping one that is zeroed does nothing. */
bool lrnn_query_grounder_start(lrnn_query_grounder *asker, lrnn_heap *heap, lrnn_parameters *parameters,
                               const lrnn_knowledge *knowledge);
void lrnn_query_grounder_stop(lrnn_query_grounder *asker);

/* Asks an atom of the knowledge, with the word at `place` replaced by `term`, which may be a variable. Place 0 replaces
 * nothing. */
bool lrnn_ask_replaced(lrnn_query_grounder *asker, const uint32_t *atom, uint32_t place, uint32_t term);

/* Ends a round. The schedule has an output for each answer, which lrnn_answers tells of. NULL on failure. */
const lrnn_schedule *lrnn_ground_asked(lrnn_query_grounder *asker);

/* The knowledge's constant at a place of an answer, or LRNN_NONE if it lacks that constant. */
uint32_t lrnn_answer_constant(const lrnn_query_grounder *asker, uint32_t atom, uint32_t place);

/* About how many groundings the last round took. */
size_t lrnn_work_of_round(const lrnn_query_grounder *asker);

/* Whether the example has the fact that the atom restates. */
bool lrnn_has_own_fact(const lrnn_query_grounder *asker, const uint32_t *atom);

/* Both forget the rounds so far, so what follows does not depend on those. From then on, the facts that these restate
 * are hidden: one atom, which may be NULL; or queries, by their indexes in the dataset. */
bool lrnn_hide_atom(lrnn_query_grounder *asker, const uint32_t *atom);
bool lrnn_hide_queries(lrnn_query_grounder *asker, const uint32_t *queries, uint32_t count);

/* Follows one of those two. Until the next, aggregations draw the knowledge's number of `neighbours`. */
void lrnn_draw_neighbours(lrnn_query_grounder *asker, uint64_t seed);

static inline bool lrnn_hides_any(const lrnn_query_grounder *asker) {
    return asker->hidden.count > 0;
}

#endif
