/* Builds the vector predicates and rules for the classes that neural/classes.c finds. */
#include "neural/neural.h"

#include "logic/build.h"

#include <string.h>

static void count_weight_uses(uint32_t *uses, const expr *e) {
    if (e && e->weight)
        uses[e->weight->id]++;
    for (uint32_t i = 0; e && i < e->input_count; i++)
        count_weight_uses(uses, e->inputs[i]);
}

static uint32_t *weight_uses(context *ctx, const program *prog) {
    uint32_t *uses = context_new(ctx, uint32_t, prog->weights->len);
    FOR_EACH (rule, r, prog->rules) {
        count_weight_uses(uses, r->neuron);
        if (r->weight)
            uses[r->weight->id]++;
    }
    FOR_EACH (predicate, p, prog->predicates) {
        count_weight_uses(uses, p->offset);
        FOR_EACH (fact, f, p->facts) {
            if (f->weight)
                uses[f->weight->id]++;
        }
    }
    return uses;
}

/* Takes `lanes`. A weight that all lanes share stays a scalar. */
static weight *pack_weights(family_search *search, weight **lanes, lrnn_shape shape) {
    if (!lanes[0] || !is_private(search, lanes[0]))
        return lanes[0];
    weight *packed = context_new(search->ctx, weight, 1);
    *packed = (weight){.id = search->prog->weights->len,
                       .name = context_format(search->ctx, "%s family", lanes[0]->name),
                       .shape = shape,
                       .learnable = lanes[0]->learnable,
                       .lanes = lanes};
    g_ptr_array_add(search->prog->weights, packed);
    return packed;
}

static predicate *packed_predicate(const family_search *search, predicate *p) {
    const predicate_class *class = p && p->id < search->order->domain ? search->class_of[p->id] : NULL;
    return class && class->packed ? class->packed : p;
}

static expr *pack_literal(family_search *search, rule *const *rules, uint32_t index, uint32_t count) {
    predicate *first = rules[0]->body[index].predicate;
    const predicate *packed = packed_predicate(search, first);
    expr *whole = literal_expr(search->ctx, index, packed->shape);
    if (packed == first)
        return whole;
    uint32_t *lanes = context_new(search->ctx, uint32_t, count);
    bool is_in_order = count == packed->shape.rows;
    for (uint32_t i = 0; i < count; i++) {
        lanes[i] = search->lane_of[rules[i]->body[index].predicate->id];
        is_in_order &= lanes[i] == i;
    }
    if (is_in_order)
        return whole;
    expr *selected = wrap_expr(search->ctx, EXPR_LANES, (lrnn_shape){count, 1}, whole);
    selected->lanes = lanes;
    return selected;
}

/* lanes[i] is part of rules[i], if it has a literal. What is the same in all lanes stays a scalar. */
static expr *pack_exprs(family_search *search, rule *const *rules, expr *const *lanes, uint32_t count) {
    if (lanes[0]->kind == EXPR_LITERAL)
        return pack_literal(search, rules, lanes[0]->literal, count);
    expr *packed = copy_expr(search->ctx, lanes[0]);
    if (packed->weight) {
        weight **weights = context_new(search->ctx, weight *, count);
        for (uint32_t i = 0; i < count; i++)
            weights[i] = lanes[i]->weight;
        packed->weight = pack_weights(search, weights, (lrnn_shape){count, 1});
        packed->shape = packed->weight->shape;
    }
    expr **inputs = context_new(search->ctx, expr *, count);
    for (uint32_t k = 0; k < packed->input_count; k++) {
        for (uint32_t i = 0; i < count; i++)
            inputs[i] = lanes[i]->inputs[k];
        packed->inputs[k] = pack_exprs(search, rules, inputs, count);
        packed->shape.rows = MAX(packed->shape.rows, packed->inputs[k]->shape.rows);
    }
    if (packed->kind == EXPR_COMBINE && packed->combination == COMBINE_PRODUCT)
        packed->combination = COMBINE_ELPRODUCT;
    return packed;
}

static void read_packed_predicates(const family_search *search, rule *r) {
    const literal *written = r->body;
    r->body = context_new(search->ctx, literal, r->body_count);
    for (uint32_t i = 0; i < r->body_count; i++) {
        r->body[i] = written[i];
        r->body[i].predicate = packed_predicate(search, written[i].predicate);
    }
}

static weight *pack_head_weights(family_search *search, rule *const *rules, lrnn_shape shape) {
    weight **weights = context_new(search->ctx, weight *, lrnn_size(shape));
    for (uint32_t i = 0; i < lrnn_size(shape); i++)
        weights[i] = rules[i]->weight;
    return pack_weights(search, weights, shape);
}

/* The rule of `head` that has rules[i] in lane i, but for their head weights. */
static rule *pack_rules(family_search *search, predicate *head, rule *const *rules) {
    const uint32_t count = head->shape.rows;
    rule *packed = add_internal_rule(search->ctx, search->prog, rules[0]);
    expr **neurons = context_new(search->ctx, expr *, count);
    for (uint32_t i = 0; i < count; i++) {
        neurons[i] = rules[i]->neuron;
        rules[i]->family = packed->id;
    }
    packed->text = context_format(search->ctx, "%s (and %u more of its family)", rules[0]->text, count - 1);
    packed->neuron = pack_exprs(search, rules, neurons, count);
    packed->head.predicate = head;
    packed->weight = NULL;
    packed->shape = packed->neuron->shape;
    packed->by_lanes = true;
    packed->position = head->rules->len;
    g_ptr_array_add(head->rules, packed);
    read_packed_predicates(search, packed);
    return packed;
}

static predicate *add_family_predicate(family_search *search, const predicate *first, uint32_t lane_count) {
    const char *name = context_format(search->ctx, "%s:family", first->name);
    return add_internal_predicate(search->ctx, search->prog, name, first->arity, (lrnn_shape){lane_count, 1},
                                  first->span);
}

static void pack_class(GPtrArray *result, family_search *search, predicate_class *class) {
    const predicate *first = g_ptr_array_index(class->members, 0);
    const uint32_t count = class->members->len;
    predicate *packed = class->packed = add_family_predicate(search, first, count);
    expr **offsets = context_new(search->ctx, expr *, count);
    FOR_EACH (predicate, member, class->members) {
        member->in_family = true;
        offsets[member_at] = member->offset;
    }
    packed->transform = first->transform;
    rule **rules = context_new(search->ctx, rule *, count);
    packed->offset = first->offset ? pack_exprs(search, rules, offsets, count) : NULL;
    FOR_EACH (GPtrArray, group, search->groups_of[first->id]) {
        for (guint i = 0; i < group->len; i++) {
            FOR_EACH (predicate, member, class->members) {
                const GPtrArray *own = g_ptr_array_index(search->groups_of[member->id], group_at);
                rules[member_at] = g_ptr_array_index(own, i);
            }
            rule *r = pack_rules(search, packed, rules);
            r->weight = pack_head_weights(search, rules, packed->shape);
            r->shape.rows = MAX(r->shape.rows, r->weight ? r->weight->shape.rows : 1);
            g_ptr_array_add(result, r);
        }
    }
}

/* Rules of one predicate: they fill the lanes of a new one, whose dot product with their head weights it gets. */
static void pack_group(GPtrArray *result, family_search *search, predicate *head, const GPtrArray *group) {
    rule *const *rules = (rule *const *)group->pdata;
    predicate *lanes = add_family_predicate(search, head, group->len);
    const rule *packed = pack_rules(search, lanes, rules);
    rule *total = add_rule_over_variables(search->ctx, search->prog, packed, head->arity, 1);
    total->head = literal_over_variables(search->ctx, head, head->arity, NULL);
    total->body[0] = literal_over_variables(search->ctx, lanes, head->arity, NULL);
    total->neuron = literal_expr(search->ctx, 0, lanes->shape);
    total->weight = pack_head_weights(search, rules, (lrnn_shape){1, group->len});
    total->position = rules[0]->position;
    g_ptr_array_add(result, (rule *)packed);
    g_ptr_array_add(result, total);
}

static void pack_groups(GPtrArray *result, family_search *search, predicate *p) {
    FOR_EACH (GPtrArray, group, search->groups_of[p->id]) {
        if (forms_family(search, group)) {
            pack_group(result, search, p, group);
            continue;
        }
        FOR_EACH (rule, r, group) {
            /* It keeps its id, as only invisible literals change. */
            rule *same = memcpy(context_new(search->ctx, rule, 1), r, sizeof *r);
            read_packed_predicates(search, same);
            g_ptr_array_add(result, same);
        }
    }
}

GPtrArray *form_families(context *ctx, program *prog, const stratification *order) {
    const uint32_t count = prog->predicates->len;
    family_search search = {.ctx = ctx,
                            .prog = prog,
                            .order = order,
                            .weight_uses = weight_uses(ctx, prog),
                            .stands_alone = context_new(ctx, bool, count),
                            .class_of = context_new(ctx, predicate_class *, count),
                            .lane_of = context_new(ctx, uint32_t, count),
                            .groups_of = context_new(ctx, GPtrArray *, count)};
    classify_predicates(&search);
    GPtrArray *result = context_list(ctx);
    FOR_EACH (stratum, layer, order->strata) {
        FOR_EACH (predicate, p, layer->predicates) {
            predicate_class *class = search.class_of[p->id];
            if (class->members->len == 1)
                pack_groups(result, &search, p);
            else if (!class->packed)
                pack_class(result, &search, class);
        }
    }
    return prog->predicates->len > count ? result : NULL;
}

void print_families(GString *out, const program *prog) {
    FOR_EACH (rule, r, prog->rules) {
        if (r->by_lanes && r->is_internal)
            g_string_append_printf(out, "%u lanes: %s\n", r->head.predicate->shape.rows, r->text);
    }
}
