/* Queries as tuples, and their values. The trainer, the C API and predictors all predict through lrnn_predict_query. */
#include "predict/example.h"

#include <math.h>

/* ---- Queries ---- */

bool lrnn_name_query(lrnn_query *query, lrnn_heap *heap, lrnn_arena *arena, lrnn_characters *spelling,
                     const lrnn_tuple *tuple, uint64_t variables) {
    if (!lrnn_spell_tuple(heap, spelling, tuple, variables))
        return false;
    const size_t spelt = (size_t)spelling->count + 1;
    char *text = lrnn_arena_take(heap, arena, spelt + tuple->arity * sizeof(uint16_t));
    if (!text)
        return false;
    memcpy(text, spelling->items, spelt);
    for (uint32_t i = 0; i < tuple->arity; i++) {
        const uint16_t length = (uint16_t)(i ? tuple->arguments[i - 1] : tuple->predicate).length;
        memcpy(text + spelt + i * sizeof length, &length, sizeof length);
    }
    query->text = text;
    query->arity = (uint8_t)tuple->arity;
    return true;
}

void lrnn_query_tuple(lrnn_tuple *tuple, const lrnn_query *query) {
    const char *at = query->text, *const end = at + strlen(at);
    tuple->arity = query->arity;
    for (uint32_t i = 0; i <= query->arity; i++) {
        const int quote = *at == '\'' || *at == '"';
        uint16_t length = (uint16_t)(end - at - 2 * quote - (query->arity > 0));
        if (i < query->arity)
            memcpy(&length, end + 1 + i * sizeof length, sizeof length);
        *(i ? &tuple->arguments[i - 1] : &tuple->predicate) = (lrnn_text){at + quote, length};
        at += length + 2 * quote + 1;
    }
}

bool lrnn_ask_query(lrnn_grounder *grounder, const lrnn_query *query) {
    lrnn_tuple tuple;
    uint32_t terms[LRNN_MAX_ARITY];
    lrnn_query_tuple(&tuple, query);
    for (uint32_t i = 0; i < tuple.arity; i++)
        if ((terms[i] = lrnn_intern(grounder, tuple.arguments[i].text, tuple.arguments[i].length)) == LRNN_NONE)
            return false;
    return lrnn_ask(grounder, query->predicate, terms);
}

bool lrnn_knows_target(const lrnn_query *query) {
    for (uint32_t i = 0; query->target && i < query->size; i++)
        if (!isnan(query->target[i]))
            return true;
    return false;
}

/* ---- Predicting ---- */

bool lrnn_name_nan(lrnn_error *error, const lrnn_schedule *schedule, const lrnn_query *query, uint32_t number) {
    if (error->status != LRNN_NAN || number == 0)
        return false;
    error->status = LRNN_OK;
    return lrnn_fail(error, LRNN_NAN, "a value is NaN beneath %s in example %u",
                     schedule->output_count == 1 ? query->text : "the queries", number);
}

lrnn_link lrnn_read_logits(double *logits, const lrnn_evaluator *evaluator, const lrnn_query *query,
                           const lrnn_output *output) {
    if (output && output->value != LRNN_NONE) {
        lrnn_read_stored(logits, evaluator, output);
        return (lrnn_link)output->link;
    }
    for (uint32_t i = 0; i < query->size; i++)
        logits[i] = query->constant ? query->constant[i] : 0;
    return LRNN_LINK_NONE;
}

bool lrnn_check_prediction(lrnn_error *error, const char *atom, uint32_t example, const double *value, uint32_t size) {
    for (uint32_t i = 0; i < size; i++)
        if (!isfinite(value[i]))
            return lrnn_fail(error, LRNN_NAN,
                             "the value of %.200s%s%.0u is %s; scale the facts down, or see where it arises with the "
                             "trainer's explain",
                             atom, example ? " in example " : "", example, isnan(value[i]) ? "NaN" : "infinite");
    return true;
}

void lrnn_end_inference(lrnn_inference *inference) {
    if (!inference->evaluator)
        return;
    lrnn_evaluator_free(inference->evaluator);
    LRNN_FREE(inference->heap, inference->means.starts);
    LRNN_FREE(inference->heap, inference->means.elements);
}

lrnn_link lrnn_predicted_logits(double *logits, const lrnn_inference *inference, const lrnn_query *query) {
    const lrnn_output *output = lrnn_output_of(inference->example, query);
    if (inference->weights.size == 1 || !output || output->value == LRNN_NONE)
        return lrnn_read_logits(logits, inference->evaluator, query, output);
    memcpy(logits, lrnn_stored_mean(&inference->means, query->output), query->size * sizeof *logits);
    return (lrnn_link)output->link;
}

bool lrnn_predict_query(double *value, double *argument, lrnn_inference *inference, const lrnn_query *query) {
    const lrnn_example *example = inference->example;
    const lrnn_output *output = lrnn_output_of(example, query);
    lrnn_evaluator *evaluator = inference->evaluator;
    lrnn_error *error = &inference->heap->error;
    const bool is_single = inference->weights.size == 1;
    if (output && !inference->has_values) {
        const lrnn_schedule *schedule = lrnn_network_schedule(example->network);
        if (!(is_single
                  ? lrnn_forward(evaluator, schedule)
                  : lrnn_forward_ensemble(&inference->means, inference->heap, evaluator, inference->weights, schedule)))
            return lrnn_name_nan(error, schedule, query, example->number);
        inference->has_values = true;
    }
    if (output && argument && is_single && !inference->has_arguments) {
        if (!lrnn_compute_arguments(evaluator))
            return false;
        inference->has_arguments = true;
    }
    if (argument && output && is_single)
        lrnn_read_argument(argument, evaluator, output);
    else if (argument)
        lrnn_predicted_logits(argument, inference, query);
    if (!value)
        return true;
    lrnn_apply_link(value, query->size, lrnn_predicted_logits(value, inference, query));
    return lrnn_check_prediction(error, query->text, example->number, value, query->size);
}
