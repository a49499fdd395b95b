#include "prune/prune.h"

#include "base/random.h"
#include "engine/evaluate.h"

#include <math.h>
#include <string.h>

typedef struct {
    lrnn_heap *heap;
    lrnn_arena arena;
    lrnn_parameters *terms; /* laid out as the weights: for each, the sum over queries of (weight * gradient)^2 */
    const void *weights;
    lrnn_reals gradient;
    lrnn_evaluator *evaluator;
    lrnn_scheduler *scheduler;
    LRNN_ARRAY(double) signs;
    lrnn_random random;
} prober;

static double real_at(const void *reals, size_t at, bool in_doubles) {
    return in_doubles ? ((const double *)reals)[at] : ((const float *)reals)[at];
}

static void set_real(void *reals, size_t at, bool in_doubles, double value) {
    if (in_doubles)
        ((double *)reals)[at] = value;
    else
        ((float *)reals)[at] = (float)value;
}

/* Leaves the gradient zero. */
static void add_terms(prober *p, const lrnn_touch *touch) {
    const bool in_doubles = p->terms->model->real_size == sizeof(double);
    for (size_t at = (size_t)touch->block * LRNN_BLOCK; at < ((size_t)touch->block + touch->count) * LRNN_BLOCK; at++) {
        const double change = real_at(p->weights, at, in_doubles) * real_at(p->gradient.items, at, in_doubles);
        set_real(p->terms->values, at, in_doubles, real_at(p->terms->values, at, in_doubles) + change * change);
        set_real(p->gradient.items, at, in_doubles, 0);
    }
}

/* With random signs, one backward pass serves all the elements of a value. */
static bool probe_query(prober *p, const lrnn_dataset *dataset, const lrnn_query *query) {
    if (!query->is_derivable || query->output == LRNN_NONE)
        return true;
    const lrnn_schedule *cone = lrnn_cone(p->scheduler, dataset->examples[query->example].network, &query->output, 1);
    if (!cone || !LRNN_RESERVE(p->heap, p->signs, query->size) || !lrnn_forward(p->evaluator, cone))
        return false;
    for (uint32_t i = 0; i < query->size; i++)
        p->signs.items[i] = lrnn_random_below(&p->random, 2) ? 1 : -1;
    lrnn_seed(p->evaluator, lrnn_outputs(cone), p->signs.items);
    lrnn_backward(p->evaluator, p->gradient.items);
    for (uint32_t i = 0; i < cone->touch_count; i++)
        add_terms(p, &lrnn_touches(cone)[i]);
    return true;
}

/* The model's weights, then its embeddings. */
static uint32_t weight_number(const lrnn_model *model, const lrnn_listing_piece *piece) {
    return piece->parts ? model->weight_count + piece->weight : piece->weight;
}

static bool sum_by_rule(double *saliences, prober *p, const lrnn_rulebook *book, const bool *keeps) {
    const lrnn_model *model = book->model;
    const size_t count = (size_t)model->weight_count + model->embedding_count;
    double *sums = lrnn_prune_array(p->heap, &p->arena, count, sizeof *sums);
    uint32_t *uses = lrnn_prune_array(p->heap, &p->arena, count, sizeof *uses);
    if (!sums || !uses)
        return false;
    for (uint32_t i = 0; i < p->terms->tensors.count; i++) {
        const lrnn_weight *weight = p->terms->tensors.items[i].weight;
        double *sum = &sums[i < model->weight_count ? i : model->weight_count + (weight - model->embeddings)];
        for (uint32_t k = 0; k < lrnn_size(weight->shape); k++)
            *sum += weight->learnable ? lrnn_tensor_get(p->terms, i, k) : NAN;
    }
    for (uint32_t rule = 0; rule < book->model->written_rule_count; rule++)
        saliences[rule] = NAN;
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t i = 0; i < model->listing_count; i++) {
            const uint32_t rule = model->listing[i].rule, weight = weight_number(model, &model->listing[i]);
            if (rule == LRNN_NONE || !keeps[rule] || model->listing[i].weight == LRNN_NONE)
                continue;
            if (pass == 0)
                uses[weight]++;
            else if (uses[weight] == 1)
                saliences[rule] = fmax(saliences[rule], sums[weight]);
        }
    }
    return true;
}

bool lrnn_find_saliences(double *saliences, lrnn_variant *variant, const lrnn_words *queries) {
    const lrnn_workshop *shop = variant->shop;
    const lrnn_model *model = &variant->mask.model;
    const lrnn_dataset *dataset = variant->data->dataset;
    prober p = {.heap = shop->heap,
                .terms = lrnn_parameters_copy(variant->parameters),
                .weights = variant->parameters->values,
                .evaluator = lrnn_evaluator_new(shop->heap, model),
                .scheduler = lrnn_scheduler_new(shop->heap, model),
                .random = lrnn_random_stream(shop->settings.seed, "the saliences")};
    bool is_going = p.terms && p.evaluator && p.scheduler &&
                    lrnn_reserve_reals(p.heap, &p.gradient, p.terms->count, model->real_size);
    if (is_going) {
        memset(p.terms->values, 0, (size_t)p.terms->count * model->real_size);
        lrnn_use_weights(p.evaluator, p.weights);
    }
    for (uint32_t i = 0; is_going && i < queries->count; i++)
        is_going = probe_query(&p, dataset, &dataset->queries[queries->items[i]]);
    is_going = is_going && sum_by_rule(saliences, &p, &shop->book, variant->mask.keeps);
    lrnn_arena_free(p.heap, &p.arena);
    LRNN_FREE(p.heap, p.signs);
    lrnn_release_reals(p.heap, &p.gradient);
    lrnn_scheduler_free(p.scheduler);
    lrnn_evaluator_free(p.evaluator);
    lrnn_parameters_free(p.terms);
    return is_going || lrnn_fail(&p.heap->error, LRNN_NO_MEMORY, "out of memory");
}
