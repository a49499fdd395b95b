/* Lowers each predicate: what its rules give it, and how its atom neuron combines that.
 *
 * What a rule gives is first spelt out as one expression, and rewritten into a cheaper one of the same value. So in
 * `h(X) :- {8,8} x(Y), *e(X,Y). [aggregation=sum]`, the sum of the products W x(Y) becomes W times the sum of the x(Y).
 * lower_expr.c then turns the expression into wiring and stages. */
#include "neural/neural.h"

#include "base/diagnostics.h"

/* Each is a step of one expression, and lowering follows those on the C stack. */
enum { MOST_PLACED_RULES = 4096 };

/* ---- What a rule gives its atom ---- */

static expr *aggregate(context *ctx, const rule *r, expr *neuron) {
    return wrap_expr(ctx, EXPR_AGGREGATE, r->aggregation == AGGREGATE_COUNT ? SCALAR : neuron->shape, neuron);
}

/* The head weight times the aggregate; or, for a rule without a visible literal, the value of its facts. */
static expr *contribution_of(context *ctx, const rule *r) {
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

/* Moves work out of the aggregation, where it is done once for each grounding: matrices out of a sum or an average,
 * and offsets and increasing functions out of a maximum or a minimum.
 * Without `optimise` it only brings the rule's last function to the top, where a loss finds it at any level. */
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

/* ---- The atom neuron ---- */

typedef struct {
    lowering l;
    const program *prog;
    wiring *result;
    GPtrArray *inputs; /* of rule: those of the predicate that are inputs of its atoms, in either grounder */
} atom_lowering;

static bool has_weight(const expr *e) {
    bool has = e && e->weight && e->weight->learnable;
    for (uint32_t i = 0; e && i < e->input_count; i++)
        has |= has_weight(e->inputs[i]);
    return has;
}

static bool *find_constant_predicates(context *ctx, const program *prog) {
    bool *is_constant = context_new(ctx, bool, prog->predicates->len);
    FOR_EACH (predicate, p, prog->predicates) {
        is_constant[p->id] = !has_weight(p->offset);
        FOR_EACH (fact, f, p->facts) {
            is_constant[p->id] &= !f->weight || !f->weight->learnable;
        }
    }
    for (bool changed = true; changed;) {
        changed = false;
        FOR_EACH (rule, r, prog->rules) {
            bool *head = &is_constant[r->head.predicate->id];
            bool varies = *head && ((r->weight && r->weight->learnable) || has_weight(r->neuron));
            for (const literal *l = r->body; *head && l < r->body + r->body_count; l++)
                varies |= l->visible && !is_constant[l->predicate->id];
            *head &= !varies;
            changed |= varies;
        }
    }
    return is_constant;
}

/* Also makes `r` the rule being lowered. */
static expr *begin_rule(atom_lowering *a, const rule *r) {
    a->l.rule = r;
    a->result->rules[r->id] = context_list(a->l.ctx);
    expr *given = fold_fixed_scalars(a->l.ctx, contribution_of(a->l.ctx, r));
    return rewrite_aggregates(a->l.ctx, r, given, a->l.optimise);
}

/* Has the rule add one neuron. With a size of 0 it keeps its own. */
static void hand_over_neuron(atom_lowering *a, const rule *r, uint32_t size) {
    const expr *e = begin_rule(a, r);
    add_value_term(a->result->rules[r->id], &a->l, lower_value(&a->l, e, size ? size : lrnn_size(e->shape)));
}

static void hand_over_neurons(atom_lowering *a, predicate_wiring *out, uint32_t size) {
    const expr *offset = a->l.owner->offset;
    if (offset)
        add_value_term(out->offset, &a->l, lower_value(&a->l, offset, size ? size : lrnn_size(offset->shape)));
    FOR_EACH (rule, r, a->inputs) {
        hand_over_neuron(a, r, size);
    }
}

/* The inputs that happen to be there are the terms of one neuron. */
static expr *gather_inputs(atom_lowering *a, predicate_wiring *out) {
    const predicate *p = a->l.owner;
    const uint32_t size = lrnn_size(p->combined_shape);
    stage *open = &a->l.open_inputs;
    if (p->combination == COMBINE_SUM || p->combination == COMBINE_AVG) {
        *open = (stage){.op = OP_SUM, .size = size, .terms = p->is_disjunction ? LRNN_TERMS_VALUE : 0};
        if (p->offset)
            lower_terms(out->offset, open, &a->l, p->offset, (term_factor){1, false});
        FOR_EACH (rule, r, a->inputs) {
            const expr *e = begin_rule(a, r);
            lower_terms(a->result->rules[r->id], open, &a->l, e, (term_factor){1, false});
        }
    } else if (p->combination == COMBINE_MAX || p->combination == COMBINE_MIN) {
        *open = (stage){.op = OP_CHOOSE, .size = size, .least = p->combination == COMBINE_MIN};
        hand_over_neurons(a, out, size);
    } else if (p->combination == COMBINE_NOISYOR) {
        *open = (stage){.op = OP_NOISYOR, .size = size};
        hand_over_neurons(a, out, size);
    } else {
        *open = (stage){.op = OP_COUNT, .size = 1, .terms = LRNN_TERMS_VALUE};
        hand_over_neurons(a, out, 0);
    }
    expr *gathered = make_expr(a->l.ctx, EXPR_INPUTS, p->combined_shape, 0);
    gathered->combination = p->combination;
    return gathered;
}

/* What changes nothing in a product, for an input that is missing; NULL if the shape would change. */
static wire *neutral_input(lowering *l, lrnn_shape shape) {
    const combination kind = l->owner->combination;
    if (kind != COMBINE_ELPRODUCT && (kind != COMBINE_PRODUCT || shape.rows != shape.cols))
        return NULL;
    stage *data = stage_for(l, (stage){.op = OP_DATA, .size = lrnn_size(shape)});
    return new_wire(l, (wire){.kind = WIRE_ONES, .stage = data, .index = kind == COMBINE_PRODUCT ? shape.cols + 1 : 1});
}

static void add_position(GPtrArray *inputs, lowering *l, lrnn_shape shape) {
    l->stand_ins[inputs->len] = neutral_input(l, shape);
    g_ptr_array_add(inputs, literal_expr(l->ctx, inputs->len, shape));
}

/* Each input has its place: the offset, the rules, and in a disjunction the learnable fact and the data. */
static expr *place_inputs(atom_lowering *a, predicate_wiring *out) {
    const predicate *p = a->l.owner;
    GPtrArray *inputs = context_list(a->l.ctx);
    a->l.stand_ins = context_new(a->l.ctx, wire *, a->inputs->len + 3);
    out->positions = a->inputs->len;
    out->refuses_facts |= !neutral_input(&a->l, p->combined_shape);
    if (p->offset)
        add_position(inputs, &a->l, p->offset->shape);
    FOR_EACH (rule, r, a->inputs) {
        add_position(inputs, &a->l, r->shape);
    }
    for (int i = 0; i < 2 && p->is_disjunction && !out->refuses_facts; i++)
        add_position(inputs, &a->l, p->combined_shape);
    hand_over_neurons(a, out, 0);
    return combine_exprs(a->l.ctx, p->combination, p->combined_shape, inputs);
}

static bool takes_any_inputs(const atom_lowering *a) {
    const predicate *p = a->l.owner;
    const bool is_normalising = p->combination == COMBINE_SOFTMAX || p->combination == COMBINE_SPARSEMAX;
    /* Of one input these give 1, as a count does. */
    return p->combination <= COMBINE_COUNT || (is_normalising && a->inputs->len + (p->offset != NULL) == 1);
}

/* With one rule and nothing else to add, the atom's function can join the rule's last stage. */
static expr *fuse_with_rule(atom_lowering *a) {
    const predicate *p = a->l.owner;
    const rule *r = g_ptr_array_index(a->inputs, 0);
    const expr *whole = transform_expr(a->l.ctx, p->transform, p->shape, begin_rule(a, r));
    add_value_term(a->result->rules[r->id], &a->l, lower_value(&a->l, whole, lrnn_size(p->shape)));
    a->l.stand_ins = context_new(a->l.ctx, wire *, 1);
    return literal_expr(a->l.ctx, 0, p->shape);
}

static void lower_atom(atom_lowering *a, predicate_wiring *out) {
    const predicate *p = a->l.owner;
    expr *atom;
    if (!takes_any_inputs(a) && a->inputs->len > MOST_PLACED_RULES) {
        report_error(a->l.ctx, ((rule *)g_ptr_array_index(a->inputs, MOST_PLACED_RULES))->span,
                     "with this rule, the '%s' of '%s/%u' passes the limit of %d rules; combine them in two steps",
                     combination_name(p->combination), p->name, p->arity, MOST_PLACED_RULES);
        return;
    }
    out->offset = p->offset ? context_list(a->l.ctx) : NULL;
    out->refuses_facts = lrnn_size(p->shape) != lrnn_size(p->combined_shape) && p->combination != COMBINE_COUNT;
    if (a->inputs->len == 1 && !p->offset && !p->is_disjunction && p->combination == COMBINE_SUM &&
        lrnn_same_shape(((rule *)g_ptr_array_index(a->inputs, 0))->shape, p->combined_shape))
        atom = fuse_with_rule(a);
    else
        atom = transform_expr(a->l.ctx, p->transform, p->shape,
                              takes_any_inputs(a) ? gather_inputs(a, out) : place_inputs(a, out));
    a->l.rule = NULL;
    out->combine = lower_value(&a->l, dropout_expr(a->l.ctx, p->dropout, atom), lrnn_size(p->shape));
}

static int by_position(const void *left, const void *right) {
    const rule *a = *(rule *const *)left, *b = *(rule *const *)right;
    return ORDER(a->position, b->position);
}

static void lower_predicate(atom_lowering *a, const predicate *p, GPtrArray *rules) {
    predicate_wiring *out = &a->result->predicates[p->id];
    const uint32_t size = lrnn_size(p->shape);
    bool has_weighted_fact = false;
    a->l.owner = p;
    a->inputs = context_list(a->l.ctx);
    g_ptr_array_sort(rules, by_position);
    FOR_EACH (rule, r, rules) {
        if (gives_fact(a->prog, r))
            hand_over_neuron(a, r, size);
        else
            g_ptr_array_add(a->inputs, r);
    }
    a->l.rule = NULL;
    FOR_EACH (fact, f, p->facts) {
        has_weighted_fact |= f->weight != NULL;
    }
    out->data = stage_for(&a->l, (stage){.op = OP_DATA, .size = size});
    if (has_weighted_fact)
        out->weight_value = weight_value_stage(&a->l, p->shape);
    if (has_weighted_fact || (a->prog->preset == PRESET_FUZZY && rules->len))
        out->larger = stage_for(&a->l, (stage){.op = OP_CHOOSE, .size = size});
    if (a->inputs->len || (p->is_disjunction && has_weighted_fact))
        lower_atom(a, out);
}

/* Lowers each rule neuron by itself, as it is written. Training fuses most of them away. */
static void lower_rule_neurons(context *ctx, wiring *result, const program *prog, bool optimise) {
    lowering l = {ctx, result->stages, .optimise = optimise};
    result->stages->mapped = 0; /* these maps have a limit of their own */
    FOR_EACH (rule, r, prog->rules) {
        if (r->is_internal || !r->neuron)
            continue;
        const expr *neuron = has_dropout(r) ? r->neuron->inputs[0] : r->neuron;
        l.rule = r;
        l.owner = r->head.predicate;
        result->neurons[r->id] = context_list(ctx);
        add_value_term(result->neurons[r->id], &l, lower_value(&l, neuron, lrnn_size(neuron->shape)));
    }
}

wiring *lower_program(context *ctx, const program *prog, bool optimise, bool explains) {
    wiring *result = context_new(ctx, wiring, 1);
    *result = (wiring){.stages = new_stage_set(ctx),
                       .rules = context_new(ctx, GPtrArray *, prog->rules->len),
                       .predicates = context_new(ctx, predicate_wiring, prog->predicates->len),
                       .neurons = context_new(ctx, GPtrArray *, prog->rules->len)};
    GPtrArray **rules_of = context_new(ctx, GPtrArray *, prog->predicates->len);
    FOR_EACH (predicate, p, prog->predicates) {
        rules_of[p->id] = context_list(ctx);
    }
    FOR_EACH (rule, r, prog->rules) {
        g_ptr_array_add(rules_of[r->head.predicate->id], r);
    }
    atom_lowering a = {.prog = prog, .result = result};
    a.l = (lowering){ctx, result->stages, optimise, .is_constant = find_constant_predicates(ctx, prog)};
    FOR_EACH (predicate, p, prog->predicates) {
        lower_predicate(&a, p, rules_of[p->id]);
    }
    result->stage_count = result->stages->stages->len;
    if (explains && error_count(ctx) == 0)
        lower_rule_neurons(ctx, result, prog, optimise);
    return result;
}
