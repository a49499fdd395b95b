/* Lowers one expression to wiring and stages. Sums are flattened, and a function joins the stage that feeds it.
 *
 * So tanh(W a + 0.5 b + c) takes two stages: the product W a, and a sum of three terms that ends in tanh. */
#include "neural/neural.h"

#include "base/diagnostics.h"

#define MAX_MAPPED_ELEMENTS (1u << 22)

static const transform no_function = {.kind = TRANSFORM_IDENTITY};
static const term_factor once = {1, false};

static wire *lower_then(lowering *l, const expr *e, transform function);

stage *stage_for(lowering *l, stage wanted) {
    wanted.origin = l->rule;
    wanted.owner = l->owner;
    return find_stage(l->stages, wanted);
}

wire *new_wire(lowering *l, wire made) {
    wire *w = context_new(l->ctx, wire, 1);
    *w = made;
    return w;
}

static void add_term(GPtrArray *terms, lowering *l, wire_term made) {
    wire_term *t = context_new(l->ctx, wire_term, 1);
    *t = made;
    g_ptr_array_add(terms, t);
}

void add_value_term(GPtrArray *terms, lowering *l, wire *value) {
    add_term(terms, l, (wire_term){.kind = TERM_VALUE, .factor = once, .value = value});
}

static wire *apply(lowering *l, stage wanted, wire *first, wire *second) {
    return new_wire(l, (wire){.kind = WIRE_APPLY, .stage = stage_for(l, wanted), .inputs = {first, second}});
}

static wire *close_terms(lowering *l, stage wanted, GPtrArray *terms) {
    return new_wire(l, (wire){.kind = WIRE_CLOSE, .stage = stage_for(l, wanted), .terms = terms});
}

static stage sum_of_values(uint32_t size, transform function) {
    return (stage){.op = OP_SUM, .size = size, .terms = LRNN_TERMS_VALUE, .transform = function};
}

static wire *then(lowering *l, wire *value, uint32_t size, transform function) {
    return function.kind == TRANSFORM_IDENTITY ? value : apply(l, sum_of_values(size, function), value, NULL);
}

static wire *value_of(lowering *l, const expr *e) {
    return lower_then(l, e, no_function);
}

wire *lower_value(lowering *l, const expr *e, uint32_t size) {
    wire *value = value_of(l, e);
    return lrnn_size(e->shape) == size ? value : apply(l, (stage){.op = OP_BROADCAST, .size = size}, value, NULL);
}

/* Whether a weight of this shape lies in memory as a value does. */
static bool is_flat(lrnn_shape shape) {
    return shape.rows == 1 || shape.cols == 1;
}

stage *weight_value_stage(lowering *l, lrnn_shape shape) {
    return stage_for(l, (stage){.op = is_flat(shape) ? OP_SUM : OP_LOAD,
                                .size = lrnn_size(shape),
                                .rows = is_flat(shape) ? 0 : shape.rows,
                                .terms = LRNN_TERMS_WEIGHT});
}

/* ---- Products ---- */

static bool is_product(const expr *e) {
    return e->kind == EXPR_COMBINE && (e->combination == COMBINE_PRODUCT || e->combination == COMBINE_ELPRODUCT);
}

static wire *multiply(lowering *l, wire *left, lrnn_shape *shape, const expr *factor, bool by_element,
                      transform function) {
    wire *right = value_of(l, factor);
    stage wanted = {.op = OP_ELPRODUCT, .transform = function};
    if (is_scalar(*shape) && !is_scalar(factor->shape)) {
        wanted.op = OP_SCALE;
        *shape = factor->shape;
    } else if (!by_element && !is_scalar(*shape)) {
        wanted = (stage){.op = OP_MATMUL, .rows = shape->rows, .input_size = shape->cols, .transform = function};
        shape->cols = factor->shape.cols;
    }
    wanted.size = lrnn_size(*shape);
    return apply(l, wanted, left, right);
}

/* From the left. The scalars, which commute, have been put first. */
static wire *lower_chain(lowering *l, const expr *e, transform function) {
    lrnn_shape shape = e->inputs[0]->shape;
    wire *product = value_of(l, e->inputs[0]);
    for (uint32_t i = 1; i < e->input_count; i++)
        product = multiply(l, product, &shape, e->inputs[i], e->combination == COMBINE_ELPRODUCT,
                           i + 1 == e->input_count ? function : no_function);
    return product;
}

/* Splits a product into its scalars and the rest, which keeps one factor at least. False if there is no scalar. */
static bool split_product(const expr **scalars, const expr **rest, lowering *l, const expr *e) {
    GPtrArray *small = context_list(l->ctx), *others = context_list(l->ctx);
    for (uint32_t i = 0; i < e->input_count; i++) {
        const bool is_needed = i + 1 == e->input_count && others->len == 0;
        g_ptr_array_add(is_scalar(e->inputs[i]->shape) && !is_needed ? small : others, e->inputs[i]);
    }
    if (small->len == 0)
        return false;
    *scalars = combine_exprs(l->ctx, e->combination, SCALAR, small);
    *rest = combine_exprs(l->ctx, e->combination, e->shape, others);
    return true;
}

static bool has_scalar_factor(const expr *e) {
    for (uint32_t i = 0; is_product(e) && i < e->input_count; i++)
        if (is_scalar(e->inputs[i]->shape))
            return true;
    return false;
}

static product_kind product_kind_of(const expr *e) {
    const lrnn_shape w = e->weight->shape, x = e->inputs[0]->shape;
    if (is_scalar(w))
        return PRODUCT_SCALAR_WEIGHT;
    if (is_scalar(x) && is_flat(w))
        return PRODUCT_SCALAR_VALUE;
    /* Column times column is no matrix product: these are the lanes of a family. */
    return w.cols == 1 && lrnn_same_shape(w, x) ? PRODUCT_ELEMENTWISE : PRODUCT_NONE;
}

static bool may_be_data(const lowering *l, const expr *e) {
    if (e->kind == EXPR_LITERAL)
        return l->rule && l->is_constant[l->rule->body[e->literal].predicate->id];
    bool may = !e->weight;
    for (uint32_t i = 0; i < e->input_count; i++)
        may &= may_be_data(l, e->inputs[i]);
    return may;
}

static wire *lower_matrix(lowering *l, const expr *e, transform function) {
    const expr *input = e->inputs[0];
    const lrnn_shape shape = e->weight->shape;
    if (e->weight->per_atom || input->shape.cols > 1 || is_scalar(input->shape)) {
        GPtrArray *factors = context_list(l->ctx);
        g_ptr_array_add(factors, weight_expr(l->ctx, e->weight));
        g_ptr_array_add(factors, (expr *)input);
        return lower_then(l, combine_exprs(l->ctx, COMBINE_PRODUCT, e->shape, factors), function);
    }
    stage wanted = {.op = shape.rows == 1 ? OP_DOT : OP_LINEAR,
                    .size = shape.rows,
                    .input_size = shape.cols,
                    .weight = e->weight,
                    .transform = function};
    wire *product = apply(l, wanted, value_of(l, input), NULL);
    wanted.op = OP_LOOKUP;
    if (l->optimise && l->is_constant && may_be_data(l, input))
        product->stage->lookup = stage_for(l, wanted);
    return product;
}

/* ---- Sums ---- */

static bool adds_groundings(const lowering *l, const expr *e) {
    return e->kind == EXPR_AGGREGATE &&
           (l->rule->aggregation == AGGREGATE_SUM || l->rule->aggregation == AGGREGATE_AVG);
}

static bool is_sum_of_terms(const lowering *l, const expr *e) {
    if (e->kind == EXPR_COMBINE)
        return e->combination == COMBINE_SUM || e->combination == COMBINE_AVG || has_scalar_factor(e);
    if (e->kind == EXPR_WEIGHTED)
        return product_kind_of(e) != PRODUCT_NONE;
    return adds_groundings(l, e) || (e->kind == EXPR_WEIGHT && is_flat(e->shape));
}

static void add_whole(GPtrArray *terms, stage *sum, lowering *l, const expr *e, term_factor factor) {
    sum->terms |= LRNN_TERMS_VALUE;
    add_term(terms, l, (wire_term){.kind = TERM_VALUE, .factor = factor, .value = lower_value(l, e, sum->size)});
}

static void add_part(GPtrArray *terms, stage *sum, lowering *l, const expr *e, term_factor factor) {
    (l->optimise ? lower_terms : add_whole)(terms, sum, l, e, factor);
}

static void add_product(GPtrArray *terms, stage *sum, lowering *l, const expr *e, term_factor factor) {
    const expr *input = e->inputs[0];
    sum->product = product_kind_of(e);
    /* Where the scalar turns out to be data, it joins the factor. */
    sum->terms |= LRNN_TERMS_PRODUCT | (is_scalar(input->shape) ? LRNN_TERMS_WEIGHT : 0);
    add_term(terms, l,
             (wire_term){.kind = TERM_PRODUCT, .factor = factor, .weight = e->weight, .value = value_of(l, input)});
}

static void add_scaled(GPtrArray *terms, stage *sum, lowering *l, const expr *scalar, const expr *rest,
                       term_factor factor) {
    if (scalar->kind == EXPR_NUMBER) {
        add_part(terms, sum, l, rest, (term_factor){factor.number * scalar->number, factor.is_shared});
        return;
    }
    wire_term scaled = {.kind = TERM_SCALED, .factor = factor, .scalar = value_of(l, scalar)};
    scaled.value = value_of(l, rest);
    scaled.stage = stage_for(l, (stage){.op = OP_SCALE, .size = sum->size});
    sum->terms |= LRNN_TERMS_VALUE;
    add_term(terms, l, scaled);
}

static GPtrArray *for_each_grounding(GPtrArray *terms, lowering *l) {
    GPtrArray *inner = context_list(l->ctx);
    add_term(terms, l, (wire_term){.kind = TERM_EACH, .terms = inner});
    return inner;
}

void lower_terms(GPtrArray *terms, stage *sum, lowering *l, const expr *e, term_factor factor) {
    const expr *scalar, *rest;
    if (lrnn_size(e->shape) != sum->size || !is_sum_of_terms(l, e) ||
        (e->kind == EXPR_WEIGHTED && sum->product && sum->product != product_kind_of(e))) {
        add_whole(terms, sum, l, e, factor);
    } else if (e->kind == EXPR_WEIGHT) {
        sum->terms |= LRNN_TERMS_WEIGHT;
        add_term(terms, l, (wire_term){.kind = TERM_WEIGHT, .factor = factor, .weight = e->weight});
    } else if (e->kind == EXPR_WEIGHTED) {
        add_product(terms, sum, l, e, factor);
    } else if (e->kind == EXPR_AGGREGATE) {
        factor.is_shared = l->rule->aggregation == AGGREGATE_AVG;
        add_part(for_each_grounding(terms, l), sum, l, e->inputs[0], factor);
    } else if (is_product(e) && split_product(&scalar, &rest, l, e)) {
        add_scaled(terms, sum, l, scalar, rest, factor);
    } else {
        factor.number /= e->combination == COMBINE_AVG ? e->input_count : 1;
        for (uint32_t i = 0; i < e->input_count; i++)
            add_part(terms, sum, l, e->inputs[i], factor);
    }
}

static wire *lower_sum(lowering *l, const expr *e, transform function) {
    stage sum = {.op = OP_SUM, .size = lrnn_size(e->shape), .transform = function};
    GPtrArray *terms = context_list(l->ctx);
    lower_terms(terms, &sum, l, e, once);
    return close_terms(l, sum, terms);
}

/* ---- Moving elements ---- */

/* The C spells out each map, so there is a limit on all together. NULL past it. */
static uint32_t *new_map(lowering *l, uint32_t size) {
    const bool had_room = l->stages->mapped <= MAX_MAPPED_ELEMENTS;
    l->stages->mapped += size;
    if (l->stages->mapped <= MAX_MAPPED_ELEMENTS)
        return context_new(l->ctx, uint32_t, size);
    if (had_room)
        report_error(l->ctx, l->rule ? l->rule->span : l->owner->span,
                     "here transpose, slice and crosssum pass the limit of %u elements moved", MAX_MAPPED_ELEMENTS);
    return NULL;
}

static wire *remap(lowering *l, const expr *input, uint32_t size, const uint32_t *map) {
    if (is_scalar(input->shape))
        return lower_value(l, input, size);
    const stage wanted = {.op = OP_REMAP, .size = size, .input_size = lrnn_size(input->shape), .map = map};
    return apply(l, wanted, value_of(l, input), NULL);
}

static wire *lower_rearrangement(lowering *l, const expr *e) {
    const expr *input = e->inputs[0];
    const uint32_t size = lrnn_size(e->shape), width = input->shape.cols;
    const transform *f = &e->transform;
    uint32_t *map = new_map(l, size);
    for (uint32_t i = 0; map && i < size; i++) {
        const uint32_t row = i / e->shape.cols, col = i % e->shape.cols;
        map[i] = f->kind == TRANSFORM_TRANSPOSE ? col * width + row : (f->row_start + row) * width + f->col_start + col;
    }
    return remap(l, input, size, map);
}

/* Both are sums of their inputs, once each is spread over the result. */
static wire *lower_concat_or_crosssum(lowering *l, const expr *e, transform function) {
    const uint32_t size = lrnn_size(e->shape);
    GPtrArray *terms = context_list(l->ctx);
    for (uint32_t i = 0, at = 0, period = size; i < e->input_count; i++) {
        const uint32_t own = lrnn_size(e->inputs[i]->shape);
        if (e->combination != COMBINE_CROSSSUM) {
            const stage placing = {.op = OP_PLACE, .size = size, .input_size = own, .at = at};
            add_value_term(terms, l, apply(l, placing, value_of(l, e->inputs[i]), NULL));
            at += own;
            continue;
        }
        uint32_t *map = new_map(l, size);
        period /= own;
        for (uint32_t j = 0; map && j < size; j++)
            map[j] = j / period % own;
        add_value_term(terms, l, remap(l, e->inputs[i], size, map));
    }
    return close_terms(l, sum_of_values(size, function), terms);
}

/* ---- The rest ---- */

static wire *close_values(lowering *l, stage wanted, expr *const *inputs, uint32_t count, bool for_each) {
    GPtrArray *terms = context_list(l->ctx), *row = for_each ? for_each_grounding(terms, l) : terms;
    for (uint32_t i = 0; i < count; i++)
        add_value_term(row, l, wanted.op == OP_COUNT ? value_of(l, inputs[i]) : lower_value(l, inputs[i], wanted.size));
    return close_terms(l, wanted, terms);
}

/* It keeps its inputs, though it does not read them: lazy Adam updates the weights beneath it. */
static const stage counting = {.op = OP_COUNT, .size = 1, .terms = LRNN_TERMS_VALUE};

static wire *lower_aggregate(lowering *l, const expr *e) {
    const expr *neuron = e->inputs[0];
    const uint32_t size = lrnn_size(e->shape);
    const bool least = l->rule->aggregation == AGGREGATE_MIN;
    if (l->rule->aggregation == AGGREGATE_COUNT)
        return close_values(l, counting, e->inputs, 1, true);
    if (l->rule->aggregation == AGGREGATE_PRODUCT || l->rule->aggregation == AGGREGATE_NOISYOR) {
        const operation op = l->rule->aggregation == AGGREGATE_PRODUCT ? OP_PRODUCT : OP_NOISYOR;
        return close_values(l, (stage){.op = op, .size = size}, e->inputs, 1, true);
    }
    if (size > 1 && !l->rule->by_lanes)
        return close_values(l, (stage){.op = OP_CHOOSE, .size = size, .least = least, .lexicographic = true}, e->inputs,
                            1, true);
    const bool adds_rows = l->optimise && neuron->kind == EXPR_COMBINE && neuron->combination == COMBINE_SUM;
    const stage extreme = {.op = least ? OP_MIN : OP_MAX, .size = size, .arity = adds_rows ? neuron->input_count : 1};
    return close_values(l, extreme, adds_rows ? neuron->inputs : e->inputs, extreme.arity, true);
}

static wire *lower_combination(lowering *l, const expr *e, transform function) {
    const uint32_t size = lrnn_size(e->shape);
    wire *value;
    switch (e->combination) {
    case COMBINE_PRODUCT:
    case COMBINE_ELPRODUCT:
        return lower_chain(l, e, function);
    case COMBINE_SOFTMAX:
    case COMBINE_SPARSEMAX: {
        const transform own = {.kind = e->combination == COMBINE_SOFTMAX ? TRANSFORM_SOFTMAX : TRANSFORM_SPARSEMAX};
        value = lower_concat_or_crosssum(l, e, own);
        break;
    }
    case COMBINE_NOISYOR:
        value = close_values(l, (stage){.op = OP_NOISYOR, .size = size}, e->inputs, e->input_count, false);
        break;
    case COMBINE_COUNT:
        value = close_values(l, counting, e->inputs, e->input_count, false);
        break;
    case COMBINE_MAX:
    case COMBINE_MIN:
        value = close_values(l, (stage){.op = OP_CHOOSE, .size = size, .least = e->combination == COMBINE_MIN},
                             e->inputs, e->input_count, false);
        break;
    case COMBINE_COSSIM:
        value = value_of(l, e->inputs[0]);
        value = apply(l, (stage){.op = OP_COSSIM, .size = 1, .input_size = lrnn_size(e->inputs[0]->shape)}, value,
                      value_of(l, e->inputs[1]));
        break;
    default:
        return lower_concat_or_crosssum(l, e, function);
    }
    return then(l, value, size, function);
}

static wire *lower_transform(lowering *l, const expr *e, transform function) {
    const expr *input = e->inputs[0];
    const uint32_t size = lrnn_size(e->shape);
    const transform_kind kind = e->transform.kind;
    if (kind == TRANSFORM_IDENTITY || kind == TRANSFORM_RESHAPE || (kind == TRANSFORM_TRANSPOSE && is_flat(e->shape)))
        return lower_then(l, input, function);
    wire *value = kind == TRANSFORM_TRANSPOSE || kind == TRANSFORM_SLICE ? lower_rearrangement(l, e)
                  : kind == TRANSFORM_NORM ? apply(l, (stage){.op = OP_NORM, .size = size}, value_of(l, input), NULL)
                                           : lower_then(l, input, e->transform);
    return then(l, value, size, function);
}

static wire *lower_open_inputs(lowering *l, const expr *e, transform function) {
    stage wanted = l->open_inputs;
    const bool takes_function = wanted.op == OP_SUM;
    wanted.transform = takes_function ? function : no_function;
    wire *finish = new_wire(l, (wire){.kind = WIRE_FINISH,
                                      .stage = stage_for(l, wanted),
                                      .averages = e->combination == COMBINE_AVG,
                                      .index = l->owner->offset != NULL});
    return then(l, finish, wanted.size, takes_function ? no_function : function);
}

static wire *lower_leaf(lowering *l, const expr *e) {
    if (e->kind == EXPR_NUMBER)
        return new_wire(l, (wire){.kind = WIRE_NUMBER, .number = e->number});
    if (e->kind == EXPR_WEIGHT)
        return new_wire(l, (wire){.kind = WIRE_WEIGHT, .stage = weight_value_stage(l, e->shape), .weight = e->weight});
    if (l->rule)
        return new_wire(l, (wire){.kind = WIRE_BODY, .index = count_visible(l->rule, e->literal)});
    return new_wire(l, (wire){.kind = WIRE_INPUT, .index = e->literal, .inputs = {l->stand_ins[e->literal]}});
}

/* The neuron of function(e), where the function works in place. */
static wire *lower_then(lowering *l, const expr *e, transform function) {
    const uint32_t size = lrnn_size(e->shape);
    if (is_sum_of_terms(l, e) && (e->kind != EXPR_WEIGHT || function.kind != TRANSFORM_IDENTITY))
        return lower_sum(l, e, function);
    switch (e->kind) {
    case EXPR_WEIGHTED:
        return lower_matrix(l, e, function);
    case EXPR_TRANSFORM:
        return lower_transform(l, e, function);
    case EXPR_COMBINE:
        return lower_combination(l, e, function);
    case EXPR_INPUTS:
        return lower_open_inputs(l, e, function);
    case EXPR_DROPOUT: {
        const stage dropping = {.op = OP_DROPOUT, .size = size, .rate = e->number, .transform = function};
        wire *input = value_of(l, e->inputs[0]);
        return new_wire(l, (wire){.kind = WIRE_DROP, .stage = stage_for(l, dropping), .inputs = {input}});
    }
    case EXPR_ELEMENT: {
        const stage picking = {.op = OP_ELEMENT, .size = 1, .input_size = lrnn_size(e->inputs[0]->shape)};
        return then(l, apply(l, picking, lower_leaf(l, e->inputs[1]), value_of(l, e->inputs[0])), size, function);
    }
    case EXPR_LANES:
        return then(l, remap(l, e->inputs[0], size, e->lanes), size, function);
    case EXPR_AGGREGATE:
        return then(l, lower_aggregate(l, e), size, function);
    default:
        return then(l, lower_leaf(l, e), size, function);
    }
}
