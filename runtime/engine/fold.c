/* Constant folding: runs a stage's own forward kernel on one neuron whose inputs are all data. */
#include "engine/operands.h"

#include <math.h>

/* Whether rounding has lost the order of results at the end of a function's range, which ranks need. It leaves the
 * function's argument in the block after the result. */
static bool is_saturated(const lrnn_pass *pass, uint32_t stage, uint32_t real_size) {
    const lrnn_stage *s = &pass->stages[stage];
    const uint32_t after = lrnn_whole_blocks(s->pitch);
    for (uint32_t i = 0; s->argument && i < s->size; i++) {
        const double result = fabs(lrnn_get_real(pass->values, i, real_size));
        if (result > 1e-30 && fabs(result - 1) > 1e-4)
            continue;
        s->argument(pass, &(lrnn_run){.stage = stage, .count = 1, .first = after});
        if (fabs(lrnn_get_real(pass->values, after + i, real_size)) > 1)
            return true;
    }
    return false;
}

bool lrnn_fold_constants(lrnn_graph *graph, uint32_t stage, uint32_t mark) {
    const lrnn_model *model = graph->model;
    const lrnn_stage *s = &model->stages[stage];
    const lrnn_term *terms = graph->open.items + mark;
    const uint32_t count = graph->open.count - mark, result_extent = lrnn_whole_blocks(s->pitch);
    if (!LRNN_RESERVE(graph->heap, graph->fold_operands, count + lrnn_most_operands(count)) ||
        !LRNN_RESERVE(graph->heap, graph->sorting, count))
        return false;
    uint32_t *offsets = graph->fold_operands.items, *operands = offsets + count;
    size_t extent = s->argument ? 2 * (size_t)result_extent : result_extent;
    for (uint32_t i = 0; i < count && extent < INT32_MAX; i++) {
        offsets[i] = (uint32_t)extent;
        graph->sorting.items[i] = (lrnn_term){i, LRNN_NONE, terms[i].factor};
        extent += lrnn_whole_blocks(model->stages[graph->neurons.items[terms[i].neuron].stage].pitch);
    }
    if (extent >= INT32_MAX || !lrnn_reserve_reals(graph->heap, &graph->fold_values, extent, model->real_size))
        return false;
    void *values = memset(graph->fold_values.items, 0, extent * model->real_size);
    for (uint32_t i = 0; i < count; i++) {
        const lrnn_neuron *input = &graph->neurons.items[terms[i].neuron];
        const lrnn_term *elements = lrnn_terms(graph, input);
        for (uint32_t j = 0; j < input->term_count; j++)
            lrnn_set_real(values, offsets[i] + elements[j].weight, model->real_size, elements[j].factor);
    }
    lrnn_put_operands(operands, (lrnn_operand_target){offsets, NULL, model->real_size}, s, graph->sorting.items, count);
    const lrnn_pass pass = {.stages = model->stages, .operands = operands, .values = values, .adjoints = values};
    s->forward(&pass, &(lrnn_run){.stage = stage, .count = 1});

    /* Evaluation reports a NaN, and only if a query needs it. */
    for (uint32_t i = 0; i < s->size; i++)
        if (isnan(lrnn_get_real(values, i, model->real_size)))
            return false;
    if (!graph->folds_saturated && is_saturated(&pass, stage, model->real_size))
        return false;
    graph->open.count = mark;
    for (uint32_t i = 0; i < s->size; i++) {
        const double element = lrnn_get_real(values, i, model->real_size);
        if (element != 0)
            lrnn_add_weight(graph, i, element);
    }
    return true;
}
