/* The shape of one rule or one predicate, given those of the predicates that it reads. */
#include "front/shape_rules.h"

static operand weight_operand(const weight *w, span where) {
    return (operand){w->shape, where, "the weight", NULL};
}

static operand shape_expr(shaper *s, const rule *r, expr *e);

static lrnn_shape shape_combination(shaper *s, const rule *r, const expr *e) {
    operand *inputs = g_new(operand, e->input_count);
    for (uint32_t i = 0; i < e->input_count; i++)
        inputs[i] = shape_expr(s, r, e->inputs[i]);
    const lrnn_shape shape = combination_shape(s, e->combination, inputs, e->input_count);
    g_free(inputs);
    return shape;
}

static operand shape_expr(shaper *s, const rule *r, expr *e) {
    operand result = {SCALAR, e->span, "this input", NULL};
    if (e->kind == EXPR_LITERAL && r->body[e->literal].predicate) {
        result.source = r->body[e->literal].predicate;
        result.shape = result.source->shape;
    } else if (e->kind == EXPR_WEIGHT) {
        result = (operand){e->weight->shape, e->span, "the offset", NULL};
    } else if (e->kind == EXPR_COMBINE) {
        result.shape = shape_combination(s, r, e);
    } else if (e->kind == EXPR_WEIGHTED) {
        const operand left = weight_operand(e->weight, e->span), input = shape_expr(s, r, e->inputs[0]);
        result.shape = product_shape(s, e->span, &left, &input);
        result.source = is_scalar(left.shape) ? input.source : NULL;
    } else if (e->kind == EXPR_TRANSFORM) {
        const operand input = shape_expr(s, r, e->inputs[0]);
        result.shape = transform_shape(s, e->span, &e->transform, &input);
        result.source = keeps_shape(e->transform.kind) ? input.source : NULL;
    }
    e->shape = result.shape;
    return result;
}

static lrnn_shape made_fact_shape(const rule *r) {
    const predicate *p = r->head.predicate;
    const weight *value = r->weight ? r->weight : p->offset ? p->offset->weight : NULL;
    return value ? value->shape : SCALAR;
}

lrnn_shape rule_shape(shaper *s, const rule *r) {
    if (!r->neuron)
        return made_fact_shape(r);
    operand body = shape_expr(s, r, r->neuron);
    body.noun = "the body";
    if (r->aggregation == AGGREGATE_SOFTMAX && is_known(body.shape) && !is_scalar(body.shape) && shape_fails(s)) {
        report_error(s->c->ctx, body.span, "a softmax aggregation takes scalars, but the body gives %s",
                     describe_shape(s->c->ctx, body.shape));
        note_source(s, &body);
    }
    if (r->aggregation == AGGREGATE_SOFTMAX || r->aggregation == AGGREGATE_COUNT)
        body = (operand){SCALAR, body.span, body.noun, NULL};
    if (!r->weight)
        return body.shape;
    const operand left = weight_operand(r->weight, r->span);
    return product_shape(s, r->span, &left, &body);
}

/* What gives a predicate its shape. */
typedef struct {
    GArray *inputs;   /* of operand: what its combination takes */
    GArray *stated;   /* of operand: what must have its shape exactly */
    operand expected; /* the first of those, else what the sample has */
} predicate_parts;

static void add_fact(predicate_parts *parts, const predicate *p, operand value, const weight *w, bool is_rule) {
    const bool is_input = p->is_disjunction && w && w->learnable;
    if (is_input)
        g_array_append_val(parts->inputs, value);
    /* An atom has any number of facts, so a product must not change shape with them. */
    const bool is_broadcast = is_rule && is_scalar(value.shape) && broadcasts(p->combination);
    if (is_input ? p->combination == COMBINE_PRODUCT : !is_broadcast)
        g_array_append_val(parts->stated, value);
}

static predicate_parts gather_parts(shaper *s, const predicate *p) {
    const predicate_notes *notes = notes_of(s->c, p);
    predicate_parts parts = {g_array_new(false, false, sizeof(operand)), g_array_new(false, false, sizeof(operand)),
                             .expected = {notes->sampled.shape, notes->sampled.span, "this fact", NULL}};
    if (notes->settings.written.shape) {
        const operand declared = {notes->settings.shape, notes->settings.written.shape->span, "the declared shape",
                                  NULL};
        g_array_append_val(parts.stated, declared);
    }
    if (p->offset) {
        p->offset->shape = p->offset->weight ? p->offset->weight->shape : SCALAR;
        const operand offset = {p->offset->shape, p->offset->span, "the offset", NULL};
        if (notes->visible_rule_count > 0 || (p->is_disjunction && notes->has_learnable_fact))
            g_array_append_val(parts.inputs, offset);
    }
    for (guint i = 0; i < p->rules->len; i++) {
        const rule *r = p->rules->pdata[i];
        const operand given = {r->shape, r->span, "this rule", NULL};
        if (r->neuron)
            g_array_append_val(parts.inputs, given);
        else
            add_fact(&parts, p, given, r->weight, true);
    }
    for (guint i = 0; i < p->facts->len; i++) {
        const fact *f = p->facts->pdata[i];
        add_fact(&parts, p, (operand){f->weight ? f->weight->shape : SCALAR, f->span, "this fact", NULL}, f->weight,
                 false);
    }
    if (parts.stated->len > 0)
        parts.expected = g_array_index(parts.stated, operand, 0);
    return parts;
}

static span first_with_shape(const GArray *operands, lrnn_shape shape) {
    const operand *all = (const operand *)operands->data;
    for (guint i = 0; i < operands->len; i++)
        if (lrnn_same_shape(all[i].shape, shape))
            return all[i].span;
    return all[operands->len - 1].span;
}

static shape_source shape_atom_neuron(shaper *s, predicate *p, const predicate_parts *parts) {
    const ast_node *written = notes_of(s->c, p)->settings.written.transformation;
    const lrnn_shape expected = parts->expected.shape;
    operand combined = {.noun = "the input"};
    combined.shape = combination_shape(s, p->combination, (const operand *)parts->inputs->data, parts->inputs->len);
    combined.span = first_with_shape(parts->inputs, combined.shape);
    if (is_scalar(combined.shape) && is_known(expected) && !is_scalar(expected) && broadcasts(p->combination) &&
        keeps_shape(p->transform.kind))
        combined = parts->expected;
    p->combined_shape = combined.shape;
    const span where = written && !keeps_shape(p->transform.kind) ? written->span : combined.span;
    return (shape_source){transform_shape(s, where, &p->transform, &combined), where};
}

static void check_stated(shaper *s, const predicate *p, shape_source own, const GArray *stated) {
    for (guint i = 0; i < stated->len && is_known(own.shape); i++) {
        const operand *value = &g_array_index(stated, operand, i);
        if (!is_known(value->shape) || lrnn_same_shape(value->shape, own.shape) || !shape_fails(s))
            continue;
        report_error(s->c->ctx, value->span, "%s is %s, but '%s/%u' is %s", value->noun,
                     describe_shape(s->c->ctx, value->shape), p->name, p->arity, describe_shape(s->c->ctx, own.shape));
        report_note(s->c->ctx, own.span, "'%s/%u' gets its shape here", p->name, p->arity);
        return;
    }
}

lrnn_shape predicate_shape(shaper *s, predicate *p) {
    predicate_notes *notes = notes_of(s->c, p);
    if (g_hash_table_contains(s->c->doubtful, p->name))
        return UNKNOWN_SHAPE;
    const predicate_parts parts = gather_parts(s, p);
    shape_source own = {parts.expected.shape, parts.expected.span};
    if (parts.inputs->len > 0) {
        const shape_source computed = shape_atom_neuron(s, p, &parts);
        /* Scalars in the sample say nothing yet of a predicate whose rules are still open. */
        if (is_known(computed.shape) || (parts.stated->len == 0 && is_scalar(own.shape)))
            own = computed;
    } else {
        if (!is_known(own.shape) && parts.stated->len == 0)
            own = is_input(p) && is_known(notes->hint.shape) ? notes->hint : (shape_source){SCALAR, p->span};
        p->combined_shape = own.shape;
    }
    check_stated(s, p, own, parts.stated);
    notes->shape_origin = own.span;
    g_array_unref(parts.inputs);
    g_array_unref(parts.stated);
    return own.shape;
}
