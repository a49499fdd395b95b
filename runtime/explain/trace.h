/* Evaluates one atom on an unmerged network, so that every atom and stated fact has its own value and gradient.
 *
 *     if (lrnn_trace(tracer, grounder, weights, count, atom) && lrnn_trace_backward(tracer, seed))
 *         lrnn_probe_gradient(elements, tracer, lrnn_probe_fact(tracer, fact));
 *
 * The grounder must be a literal one that has just grounded an example, and the atom must lie beneath a query.
 * A tracer belongs to one thread. A call that fails sets the heap's error. */
#ifndef LRNN_TRACE_H
#define LRNN_TRACE_H

#include "base/memory.h"
#include "engine/grounder.h"
#include "engine/model.h"

typedef struct lrnn_tracer lrnn_tracer;

/* Without `has_rule_neurons`, there are only atoms to read. */
lrnn_tracer *lrnn_tracer_new(lrnn_heap *heap, const lrnn_model *model, bool has_rule_neurons);
void lrnn_tracer_free(lrnn_tracer *tracer);

/* As lrnn_seed_dropout, for the traces that follow. */
void lrnn_seed_trace_dropout(lrnn_tracer *tracer, uint64_t seed);

/* The forward pass, over a parameter block of `weight_count` reals. On a NaN it fails with LRNN_NAN, and a message
 * that names the rule and the atom where the first one arose. */
bool lrnn_trace(lrnn_tracer *tracer, const lrnn_grounder *grounder, const void *weights, uint32_t weight_count,
                uint32_t atom);

/* Finds the gradients of the dot product of `seed` with the atom's value. It may be called again with another seed. */
bool lrnn_trace_backward(lrnn_tracer *tracer, const double *seed);

/* A neuron of the trace. All four give LRNN_NONE for what does not lie beneath the traced atom. */
typedef uint32_t lrnn_probe;

lrnn_probe lrnn_probe_atom(const lrnn_tracer *tracer, uint32_t atom);
/* The value that the atom is stated with. Of several statements it is the one that counts. */
lrnn_probe lrnn_probe_fact(const lrnn_tracer *tracer, uint32_t atom);
/* One visible atom as one grounding reads it. */
lrnn_probe lrnn_probe_literal(const lrnn_tracer *tracer, uint32_t grounding, uint32_t literal);
/* It has a value, but no gradient. */
lrnn_probe lrnn_probe_rule_neuron(const lrnn_tracer *tracer, uint32_t grounding);

uint32_t lrnn_probe_size(const lrnn_tracer *tracer, lrnn_probe probe);

/* Each writes the probe's elements, row-major. */
void lrnn_probe_value(double *elements, const lrnn_tracer *tracer, lrnn_probe probe);
void lrnn_probe_gradient(double *elements, const lrnn_tracer *tracer, lrnn_probe probe);

/* The atoms beneath the traced one, each after its inputs, so that it comes last. */
const lrnn_words *lrnn_traced_atoms(const lrnn_tracer *tracer);

/* ---- Maps from ids ---- */

/* A map from the ids of a whole example, such as its atoms, to other ids. Clearing it costs only as much as was put in,
 * so that one query after another can be explained in time that does not grow with the example.
 * Empty when zeroed. */
typedef struct {
    lrnn_words keys;   /* in the order in which they were put */
    lrnn_words values; /* at each key, and LRNN_NONE elsewhere */
} lrnn_id_map;

/* LRNN_NONE if it has none. */
static inline uint32_t lrnn_map_get(const lrnn_id_map *map, uint32_t key) {
    return key < map->values.count ? map->values.items[key] : LRNN_NONE;
}

/* The key must be new. */
static inline bool lrnn_map_put(lrnn_id_map *map, lrnn_heap *heap, uint32_t key, uint32_t value) {
    while (map->values.count <= key)
        if (!LRNN_PUSH(heap, map->values, LRNN_NONE))
            return false;
    if (!LRNN_PUSH(heap, map->keys, key))
        return false;
    map->values.items[key] = value;
    return true;
}

static inline void lrnn_map_clear(lrnn_id_map *map) {
    while (map->keys.count > 0)
        map->values.items[map->keys.items[--map->keys.count]] = LRNN_NONE;
}

static inline void lrnn_map_free(lrnn_id_map *map, lrnn_heap *heap) {
    LRNN_FREE(heap, map->keys);
    LRNN_FREE(heap, map->values);
}

#endif
