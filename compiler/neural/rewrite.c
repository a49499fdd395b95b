#include "neural/neural.h"

#include "logic/build.h"

static expr *aggregate(context *ctx, const rule *r, expr *neuron) {
    return wrap_expr(ctx, EXPR_AGGREGATE, r->aggregation == AGGREGATE_COUNT ? SCALAR : neuron->shape, neuron);
}

expr *contribution_of(context *ctx, const rule *r) {
    const predicate *head = r->head.predicate;
    if (!r->neuron && r->weight)
        return weight_expr(ctx, r->weight);
    if (!r->neuron)
        return head->offset && !head->offset_is_implied ? head->offset : number_expr(ctx, 1);
    expr *value = aggregate(ctx, r, r->neuron);
    if (!r->weight)
        return value;
    value = wrap_expr(ctx, EXPR_WEIGHTED, r->shape, value);
    value->weight = r->weight;
    return value;
}

static bool is_sum(const expr *e) {
    return e->kind == EXPR_COMBINE && e->combination == COMBINE_SUM;
}

/* Summing first multiplies once for each head, and hoisting once for each body atom. Arity hints at which there are
 * fewer of; at equal arity it is cheaper to sum what is narrower. */
static bool sums_first(const rule *r, const expr *e) {
    if (e->kind != EXPR_WEIGHTED || is_scalar(e->weight->shape) || is_scalar(e->inputs[0]->shape) || r->by_lanes)
        return false;
    const expr *input = e->inputs[0];
    const uint32_t arity = input->kind == EXPR_LITERAL ? r->body[input->literal].arity : UINT32_MAX;
    if (arity != r->head.arity)
        return arity > r->head.arity;
    return lrnn_size(input->shape) <= 2 * lrnn_stride(lrnn_size(e->shape));
}

static expr *fuse_linear(context *ctx, const rule *r, expr *neuron) {
    if (sums_first(r, neuron)) {
        expr *outside = copy_expr(ctx, neuron);
        outside->inputs[0] = aggregate(ctx, r, neuron->inputs[0]);
        return outside;
    }
    bool gains = false;
    for (uint32_t i = 0; is_sum(neuron) && i < neuron->input_count; i++)
        gains |= sums_first(r, neuron->inputs[i]);
    if (!gains)
        return aggregate(ctx, r, neuron);
    expr *outside = copy_expr(ctx, neuron);
    for (uint32_t i = 0; i < neuron->input_count; i++)
        outside->inputs[i] = fuse_linear(ctx, r, neuron->inputs[i]);
    return outside;
}

static bool reads_a_literal(const expr *e) {
    bool reads = e->kind == EXPR_LITERAL;
    for (uint32_t i = 0; i < e->input_count; i++)
        reads |= reads_a_literal(e->inputs[i]);
    return reads;
}

/* A logarithm or a root does not count. It stays inside, where the NaN of a loser is still seen. */
static bool ends_increasing(const expr *e) {
    return e->kind == EXPR_TRANSFORM && transform_has(e->transform.kind, INCREASES);
}

/* Whether the rule takes the maximum or the minimum of each element apart. */
static bool takes_extremes(const rule *r, const expr *neuron) {
    return (r->aggregation == AGGREGATE_MAX || r->aggregation == AGGREGATE_MIN) &&
           (is_scalar(neuron->shape) || r->by_lanes);
}

static expr *lift_from_extreme(context *ctx, const rule *r, expr *neuron) {
    if (ends_increasing(neuron))
        return transform_expr(ctx, neuron->transform, neuron->shape, lift_from_extreme(ctx, r, neuron->inputs[0]));
    if (!is_sum(neuron))
        return aggregate(ctx, r, neuron);
    GPtrArray *inside = context_list(ctx), *outside = context_list(ctx);
    lrnn_shape shape = SCALAR;
    for (uint32_t i = 0; i < neuron->input_count; i++) {
        const bool varies = reads_a_literal(neuron->inputs[i]);
        g_ptr_array_add(varies ? inside : outside, neuron->inputs[i]);
        shape = varies && !is_scalar(neuron->inputs[i]->shape) ? neuron->shape : shape;
    }
    g_ptr_array_add(outside, aggregate(ctx, r, combine_exprs(ctx, COMBINE_SUM, shape, inside)));
    return combine_exprs(ctx, COMBINE_SUM, neuron->shape, outside);
}

static bool is_known_number(const weight *w) {
    return w && !w->learnable && !w->per_atom && w->values && is_scalar(w->shape);
}

static expr *fold_fixed_scalars(context *ctx, const expr *e) {
    expr *folded = copy_expr(ctx, e);
    for (uint32_t i = 0; i < e->input_count; i++)
        folded->inputs[i] = fold_fixed_scalars(ctx, e->inputs[i]);
    if (!is_known_number(e->weight))
        return folded;
    GPtrArray *factors = context_list(ctx);
    g_ptr_array_add(factors, number_expr(ctx, e->weight->values[0]));
    if (e->kind == EXPR_WEIGHTED)
        g_ptr_array_add(factors, folded->inputs[0]);
    return combine_exprs(ctx, COMBINE_PRODUCT, e->shape, factors);
}

static expr *rewrite_aggregates(context *ctx, const rule *r, expr *e, bool optimise) {
    if (e->kind != EXPR_AGGREGATE) {
        for (uint32_t i = 0; i < e->input_count; i++)
            e->inputs[i] = rewrite_aggregates(ctx, r, e->inputs[i], optimise);
        return e;
    }
    expr *neuron = e->inputs[0];
    if (takes_extremes(r, neuron) && optimise)
        return lift_from_extreme(ctx, r, neuron);
    if (takes_extremes(r, neuron) && ends_increasing(neuron))
        return transform_expr(ctx, neuron->transform, neuron->shape, aggregate(ctx, r, neuron->inputs[0]));
    const bool adds = r->aggregation == AGGREGATE_SUM || r->aggregation == AGGREGATE_AVG;
    return adds && optimise ? fuse_linear(ctx, r, neuron) : e;
}

expr *rewrite_contribution(context *ctx, const rule *r, const expr *contribution, bool optimise) {
    return rewrite_aggregates(ctx, r, fold_fixed_scalars(ctx, contribution), optimise);
}
