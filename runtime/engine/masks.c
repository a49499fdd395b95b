/* Keeps sparse data sparse under dropout.
 *
 * A matrix times data is a look-up, which reads only the columns where the data is not zero. Dropout between the two
 * would make a dense value of each bag of words. So the look-up takes the data itself, with the key of its mask, and
 * drops the elements as it goes: see LRNN_MASK. The neuron of the dropout is then left with no reader. */
#include "engine/graph.h"

static bool is_sparse(const lrnn_neuron *neuron) {
    return neuron->is_data && !neuron->is_dense;
}

/* The data that a neuron drops elements of, or NULL. */
static const lrnn_neuron *dropped_data(const lrnn_graph *graph, uint32_t id) {
    const lrnn_neuron *neuron = &graph->neurons.items[id];
    if (graph->model->stages[neuron->stage].dropout == 0)
        return NULL;
    const lrnn_neuron *input = &graph->neurons.items[lrnn_terms(graph, neuron)->neuron];
    return is_sparse(input) ? input : NULL;
}

static void add_masked(lrnn_graph *graph, lrnn_term part) {
    const lrnn_neuron *dropout = &graph->neurons.items[part.neuron], *data = dropped_data(graph, part.neuron);
    lrnn_add_weight(graph, LRNN_MASK, dropout->stage);
    lrnn_add_weight(graph, lrnn_terms(graph, dropout)->weight, 0);
    for (uint32_t i = 0; i < data->term_count; i++)
        lrnn_add_weight(graph, lrnn_terms(graph, data)[i].weight, part.factor * lrnn_terms(graph, data)[i].factor);
}

uint32_t lrnn_masked_data(lrnn_graph *graph, uint32_t stage, uint32_t input) {
    const lrnn_neuron *neuron = &graph->neurons.items[input];
    const lrnn_stage *of_input = &graph->model->stages[neuron->stage];
    const bool is_sum = of_input->is_sum && of_input->forwards_lone_input && !graph->sampling;
    const lrnn_term whole = {input, LRNN_NONE, 1}, *parts = is_sum ? lrnn_terms(graph, neuron) : &whole;
    const uint32_t count = is_sum ? neuron->term_count : 1, rows = graph->model->stages[stage].size;
    uint64_t elements = 0;
    for (uint32_t i = 0; i < count; i++) {
        const lrnn_neuron *data = parts[i].weight == LRNN_NONE ? dropped_data(graph, parts[i].neuron) : NULL;
        if (!data)
            return LRNN_NONE;
        elements += data->term_count;
    }
    if (graph->folds_saturated || elements * rows > (uint64_t)of_input->size * (count + rows))
        return LRNN_NONE;
    const uint32_t mark = lrnn_open(graph);
    for (uint32_t i = 0; i < count; i++)
        add_masked(graph, parts[i]);
    const uint32_t term_count = graph->open.count - mark;
    graph->open.count = mark;
    return lrnn_intern_neuron(graph, of_input->data, graph->open.items + mark, term_count);
}
