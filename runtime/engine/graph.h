/* One example's neurons, as the emitted wiring makes them: open a neuron, add its terms, close it with a stage.
 *
 * Closing gives an existing neuron if one has the same stage and the same multiset of terms, so equal subnetworks
 * merge exactly, by structure (Sourek, Zelezny and Kuzelka, 2021). A neuron of constants is folded into a constant.
 * A neuron's inputs always have smaller ids. After a failure every call gives neuron 0; check the heap's error. */
#ifndef LRNN_GRAPH_H
#define LRNN_GRAPH_H

#include "engine/built_in.h"
#include "engine/evaluate.h"

#include <string.h>

/* factor * weight * neuron, where either may be LRNN_NONE. In data, `weight` is the index of an element, and in
 * dropout the key of the mask. */
typedef struct {
    uint32_t neuron, weight;
    double factor;
} lrnn_term;

enum { LRNN_READERS = 4 };

typedef struct {
    _Alignas(uint64_t) uint32_t stage; /* so that threads can set both at once */
    uint32_t neuron;
} lrnn_reader_entry;

typedef struct {
    uint32_t stage;
    uint32_t level; /* above all its inputs */
    uint32_t first_term, term_count;
    uint32_t hash;
    bool is_hashed; /* it is in the hash table */
    bool is_data;
    bool is_dense;  /* data whose terms are only room for its reals: see lrnn_dense_reals */
    bool is_sorted; /* its terms went through lrnn_order_terms */
    /* What stages have made of this neuron alone, each in the entry that its number picks. Only a stage that finds its
     * entry taken goes through the hash table. Stage 0 reads nothing, so it marks a free entry. */
    lrnn_reader_entry readers[LRNN_READERS];
} lrnn_neuron;

/* The entry that `input` is to get among its readers. */
typedef struct {
    uint32_t input;
    lrnn_reader_entry entry;
} lrnn_reading;

/* Notes or draws the aggregations that training samples: see engine/sampling.h. The engine reaches it only through
 * these calls, so a predictor has none of its code. */
typedef struct lrnn_sampling {
    void (*begin_rule)(lrnn_graph *graph, uint32_t atom, uint32_t rule, uint32_t groundings);
    void (*end_groundings)(lrnn_graph *graph, uint32_t first);
    /* These stand in for lrnn_close and lrnn_logit, unless they give LRNN_NONE. */
    uint32_t (*close)(lrnn_graph *graph, uint32_t stage, uint32_t mark);
    uint32_t (*logit)(lrnn_graph *graph, uint32_t neuron);
    void (*draw)(lrnn_graph *graph, uint32_t atom); /* NULL, or what leaves an atom only some of its groundings */
} lrnn_sampling;

struct lrnn_graph {
    lrnn_heap *heap;
    const lrnn_model *model;
    LRNN_ARRAY(lrnn_neuron) neurons; /* neuron 0 is the number 1, and stage 0 is for scalar data */
    LRNN_ARRAY(lrnn_term) terms;
    LRNN_ARRAY(lrnn_term) open; /* the terms of the open neurons, the innermost last */
    LRNN_ARRAY(lrnn_term) sorting, content_keys;
    lrnn_words slots;
    uint32_t shift, hashed_count;
    uint32_t embedding; /* the offset of the weight of the atom being wired, in an @embed rule */
    uint32_t atom_key;  /* of the atom being wired, if its predicate has dropout */
    bool folds_saturated;
    /* Sums take their terms in an order that depends only on what lies beneath them. A template that compares times
     * hides some facts from a query, and those must not even change how its value is rounded. */
    bool sorts_by_content;
    bool has_dropout, has_ordered_rows; /* some stage of the model does; the second only counts for vectors */
    lrnn_sampling *sampling;            /* or NULL */
    lrnn_words fold_operands;
    lrnn_reals fold_values;

    /* Not 0 in a part, which one thread makes and engine/bulk_graph.c merges: the neurons before this one are not its
     * own. A part changes no readers, but lists them. If it borrows `neurons` and `terms`, those cannot grow. */
    uint32_t first_own;
    bool borrows_arrays, is_full;
    LRNN_ARRAY(lrnn_reading) readings;
};

bool lrnn_graph_reset(lrnn_graph *graph);

/* Makes the hash table anew, with room for so many neurons. */
bool lrnn_rehash_neurons(lrnn_graph *graph, size_t count);
void lrnn_graph_free(lrnn_graph *graph);

static inline uint32_t lrnn_open(const lrnn_graph *graph) {
    return graph->open.count;
}

static inline void lrnn_add_term(lrnn_graph *graph, uint32_t neuron, uint32_t weight, double factor) {
    (void)LRNN_PUSH(graph->heap, graph->open, (lrnn_term){neuron, weight, factor});
}

static inline void lrnn_add(lrnn_graph *graph, uint32_t neuron, double factor) {
    lrnn_add_term(graph, neuron, LRNN_NONE, factor);
}

static inline void lrnn_add_weight(lrnn_graph *graph, uint32_t weight, double factor) {
    lrnn_add_term(graph, LRNN_NONE, weight, factor);
}

/* weight * neuron, where one of them is a scalar or both have one shape. */
void lrnn_add_product(lrnn_graph *graph, uint32_t weight, uint32_t neuron, double factor);

/* scalar * neuron, through `stage` unless the scalar is data. */
void lrnn_add_scaled(lrnn_graph *graph, uint32_t stage, uint32_t scalar, uint32_t neuron, double factor);

void lrnn_divide_terms(lrnn_graph *graph, uint32_t mark, uint32_t count);

/* The open terms from `first` on are those of a rule's groundings, as many for each. */
static inline void lrnn_end_groundings(lrnn_graph *graph, uint32_t first) {
    if (LRNN_IN_TRAINER && graph->sampling)
        graph->sampling->end_groundings(graph, first);
}

/* In its place, for a sum over atoms that are linear in their own inputs. It may rewrite those terms: see pooling.c. */
void lrnn_pool(lrnn_graph *graph, uint32_t first);

uint32_t lrnn_close(lrnn_graph *graph, uint32_t stage, uint32_t mark);

/* Saves the sorting, for terms that always come in one order. */
uint32_t lrnn_close_in_order(lrnn_graph *graph, uint32_t stage, uint32_t mark);

uint32_t lrnn_apply_anew(lrnn_graph *graph, uint32_t stage, uint32_t input);

/* A neuron of one input, and of two. */
static inline uint32_t lrnn_apply(lrnn_graph *graph, uint32_t stage, uint32_t input) {
    const lrnn_neuron *read = &graph->neurons.items[input];
    return read->readers[stage % LRNN_READERS].stage == stage ? read->readers[stage % LRNN_READERS].neuron
                                                              : lrnn_apply_anew(graph, stage, input);
}

uint32_t lrnn_apply_pair(lrnn_graph *graph, uint32_t stage, uint32_t left, uint32_t right);

/* Dropout of `input`, with the mask that `key` draws. It never merges. */
uint32_t lrnn_drop(lrnn_graph *graph, uint32_t stage, uint32_t input, uint32_t key);

uint32_t lrnn_weight_value(lrnn_graph *graph, uint32_t stage, uint32_t weight);
uint32_t lrnn_number(lrnn_graph *graph, double number);
uint32_t lrnn_data_neuron(lrnn_graph *graph, uint32_t stage, const double *elements);

/* Data with ones at every `step`-th element: all ones, or an identity matrix. */
uint32_t lrnn_ones(lrnn_graph *graph, uint32_t stage, uint32_t step);

/* Of two neurons, the one whose elements have the larger sum. */
uint32_t lrnn_larger(lrnn_graph *graph, uint32_t stage, uint32_t a, uint32_t b);

/* Input `position` of the open neuron or, where its rule did not fire, `otherwise`. It is an error if that is
 * LRNN_NONE too: the atom would have another shape than the others of its predicate. */
uint32_t lrnn_input(lrnn_graph *graph, uint32_t mark, uint32_t position, uint32_t otherwise);

/* The neuron without its last step, if that is a link. */
uint32_t lrnn_logit(lrnn_graph *graph, uint32_t neuron);

/* ---- For the engine. ---- */

static inline const lrnn_term *lrnn_terms(const lrnn_graph *graph, const lrnn_neuron *neuron) {
    return graph->terms.items + neuron->first_term;
}

/* All elements of dense data, in the model's precision. They follow a first term that marks them. */
static inline const void *lrnn_dense_reals(const lrnn_term *terms) {
    return terms + 1;
}

/* Of data. Where it is sparse, no term has a neuron. */
static inline bool lrnn_are_dense(const lrnn_term *terms, uint32_t count) {
    return count > 0 && terms->neuron != LRNN_NONE;
}

/* Writes all elements of data, as the model's reals. */
void lrnn_read_data(void *reals, const lrnn_graph *graph, const lrnn_neuron *data);

uint32_t lrnn_hash_neuron(const lrnn_graph *graph, uint32_t stage, const lrnn_term *terms, uint32_t count);

/* Whether a neuron has this hash, this stage and these terms. */
static inline bool lrnn_is_neuron(const lrnn_graph *graph, const lrnn_neuron *neuron, uint32_t hash, uint32_t stage,
                                  const lrnn_term *terms, uint32_t count) {
    if (neuron->hash != hash || neuron->stage != stage || neuron->term_count != count)
        return false;
    const lrnn_term *held = lrnn_terms(graph, neuron);
    uint64_t difference = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t a, b;
        memcpy(&a, &held[i].factor, sizeof a);
        memcpy(&b, &terms[i].factor, sizeof b);
        difference |= (a ^ b) | (held[i].neuron ^ terms[i].neuron) | (held[i].weight ^ terms[i].weight);
    }
    return !difference;
}

/* Puts terms in the one order that their multiset has, and joins repeats. Returns how many are left. */
uint32_t lrnn_order_terms(lrnn_graph *graph, uint32_t stage, lrnn_term *terms, uint32_t count);

/* The neuron with this stage and these terms, in this order. It is made unless there is one to merge with. */
uint32_t lrnn_intern_neuron(lrnn_graph *graph, uint32_t stage, const lrnn_term *terms, uint32_t count);

/* The same, but it never merges. */
uint32_t lrnn_new_neuron(lrnn_graph *graph, uint32_t stage, const lrnn_term *terms, uint32_t count);

/* If `input` is dropout of sparse data, or a sum of such: data with those elements and masks, which only the look-up of
 * `stage` may read. LRNN_NONE if it is not, or if a dense product is cheaper. In masks.c. */
uint32_t lrnn_masked_data(lrnn_graph *graph, uint32_t stage, uint32_t input);

#endif
