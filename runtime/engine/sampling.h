/* Networks whose aggregations can be sampled (Hamilton, Ying and Leskovec, 2017).
 *
 * An ordinary network has lost its groundings: equal terms are joined, sums of several rules are one sum, and a sum of
 * constants is a constant. So sampling has a network of its own. In it, a neuron that aggregates over more groundings
 * than may be taken is neither merged nor folded, and keeps its terms in rows, one for each grounding. A cone then
 * draws some rows of each such aggregation, and follows only those.
 *
 * A draw depends on the seed, the rule and the head. So where the optimiser has split one aggregation into several
 * sums, they all take the same groundings.
 *
 * A network that is ground for just one step, as with negatives, is not kept. It draws while it is wired. */
#ifndef LRNN_SAMPLING_H
#define LRNN_SAMPLING_H

#include "engine/grounder.h"
#include "engine/network.h"

typedef struct {
    uint64_t key;
    uint32_t first; /* among its neuron's terms */
    uint32_t rows, width;
} lrnn_aggregation;

/* Where a neuron's parts start. Only a neuron with aggregations has its terms here. */
typedef struct {
    uint32_t terms, aggregations;
} lrnn_sampled_entry;

typedef struct lrnn_sampled_network {
    const lrnn_network *network;
    const lrnn_sampled_entry *neurons; /* as in the network's tables */
    const lrnn_term *terms;            /* whose inputs are numbered likewise */
    const lrnn_aggregation *aggregations;
    uint32_t neighbours, most_rows;
} lrnn_sampled_network;

/* Grounds the example of a grounder that `samples`, and has been asked `count` ground queries. The answer to query i
 * becomes output outputs[i] of `output_count`. The result lies in the arena. It is NULL if no aggregation has more than
 * so many `neighbours`, and on failure, which sets the error of the grounder's heap. */
const lrnn_sampled_network *lrnn_ground_for_sampling(lrnn_arena *arena, lrnn_grounder *grounder, uint32_t neighbours,
                                                     const uint32_t *outputs, uint32_t count, uint32_t output_count);

/* Scratch for drawing. Empty when zeroed. */
typedef struct {
    LRNN_ARRAY(lrnn_term) terms;
    LRNN_ARRAY(bool) is_drawn; /* for each row; all false between calls */
    lrnn_words rows;
} lrnn_draw;

/* Appends to the draw's terms those that one neuron takes under this seed. In a sum they are scaled, so that its
 * expected value is the whole sum. False if memory runs out. */
bool lrnn_draw_terms(lrnn_draw *draw, lrnn_heap *heap, const lrnn_sampled_network *sampled, uint32_t neuron,
                     bool is_sum, uint64_t seed);
void lrnn_draw_free(lrnn_draw *draw, lrnn_heap *heap);

/* As lrnn_cone, but through the groundings that the seed draws. Its time does not depend on those that it leaves. */
const lrnn_schedule *lrnn_sampled_cone(lrnn_scheduler *scheduler, const lrnn_sampled_network *sampled, uint64_t seed,
                                       const uint32_t *outputs, uint32_t count);

/* ---- Drawing while wiring ---- */

typedef struct {
    uint32_t atom, rule, groundings;
} lrnn_drawn_rule;

/* Empty when zeroed. It must not move while it draws. */
typedef struct {
    lrnn_sampling calls;
    const lrnn_grounder *grounder;
    uint32_t neighbours;
    uint64_t seed;
    LRNN_ARRAY(uint64_t) groundings;     /* of the atom at hand: a rule, and then a grounding of it */
    LRNN_ARRAY(lrnn_drawn_rule) unwired; /* the latest last, which is the next to be wired */
    double scale;                        /* for the terms of the rule being wired */
    lrnn_draw draw;
} lrnn_wiring_draw;

/* From now on, the atoms that a kept example wires take at most so many groundings of each rule; with 0, all. An atom
 * keeps its draw until the grounder goes back to its bookmark, where none may be wired. */
void lrnn_draw_while_wiring(lrnn_wiring_draw *draw, lrnn_grounder *grounder, uint32_t neighbours, uint64_t seed);
void lrnn_wiring_draw_free(lrnn_wiring_draw *draw, lrnn_heap *heap);

#endif
