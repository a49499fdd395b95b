/* Moves a readout beneath the linear layer that it pools.
 *
 * A last layer often has no function: h(X) = A g(X) + B sum{g(Y)}, and the query takes the mean of all h(X). That mean
 * is A times one sum of the g, plus B times another. So the layer is computed once for the example, and not once for
 * each node. The compiler asks for this where nothing else reads the layer, whose own neurons are then left with no
 * reader. */
#include "engine/graph.h"

/* A layer is a sum of products of matrices with sums. */
enum { LAYER_DEPTH = 3 };

static uint32_t stage_of_term(const lrnn_graph *graph, uint32_t at) {
    const lrnn_term *term = &graph->open.items[at];
    return term->weight == LRNN_NONE ? graph->neurons.items[term->neuron].stage : 0;
}

/* Adds the terms of a term's neuron, times its factor. */
static void spell_out(lrnn_graph *graph, lrnn_term whole) {
    const lrnn_neuron *neuron = &graph->neurons.items[whole.neuron];
    const lrnn_term *parts = lrnn_terms(graph, neuron);
    for (uint32_t i = 0; i < neuron->term_count; i++)
        lrnn_add_term(graph, parts[i].neuron, parts[i].weight, whole.factor * parts[i].factor);
}

static void pool_terms(lrnn_graph *graph, uint32_t first, uint32_t depth) {
    for (uint32_t at = first; depth > 0 && at < graph->open.count; at++) {
        const uint32_t stage = stage_of_term(graph, at), end = graph->open.count;
        const lrnn_stage *s = &graph->model->stages[stage];
        if (!s->pooled_by)
            continue;
        uint32_t other = at + 1;
        while (other < end && stage_of_term(graph, other) != stage)
            other++;
        if (other == end)
            continue;
        /* The terms of this stage are spelt out in a neuron of their own, and the others close up. */
        uint32_t kept = at + 1;
        spell_out(graph, graph->open.items[at]);
        for (uint32_t i = at + 1; i < end; i++) {
            if (stage_of_term(graph, i) == stage)
                spell_out(graph, graph->open.items[i]);
            else
                graph->open.items[kept++] = graph->open.items[i];
        }
        pool_terms(graph, end, depth - 1);
        const uint32_t sum = lrnn_close(graph, s->pooled_by, end);
        const uint32_t pooled = s->is_sum ? sum : lrnn_apply(graph, stage, sum);
        graph->open.items[at] = (lrnn_term){pooled, LRNN_NONE, 1};
        graph->open.count = kept;
    }
}

void lrnn_pool(lrnn_graph *graph, uint32_t first) {
    if (graph->sampling)
        lrnn_end_groundings(graph, first);
    else if (graph->model->logic->merges && !graph->folds_saturated)
        pool_terms(graph, first, LAYER_DEPTH);
}
