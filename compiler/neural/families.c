/* Rule families: scalar rules that differ only in weights, and in predicates that are true of the same atoms, become
 * one rule with a vector lane for each. They then share one join, and their neurons are computed side by side.
 *
 *     w1 g1(X) :- a(X).    w2 g2(X) :- a(X).    become    [w1, w2] g1:family(X) :- a(X).
 *
 * The predicates g1 and g2 are then a class. Classes are found by spelling out the forms of rules and comparing them.
 *
 * Lazy Adam updates just the weights beneath a query, while a family's vector is updated whole. So a class is kept only
 * if whatever reads one lane of an atom reads them all. Otherwise its members stand alone, and the search restarts. */
#include "neural/neural.h"

#include <string.h>

/* Predicates whose rules have the same forms, and which therefore hold for the same arguments. */
typedef struct {
    GPtrArray *members; /* of predicate; if just one, it is left as it is */
    predicate *packed;
} predicate_class;

typedef struct {
    context *ctx;
    program *prog;
    const stratification *order;
    uint32_t *weight_uses;
    /* For each predicate. */
    bool *stands_alone;
    predicate_class **class_of;
    uint32_t *lane_of;
    GPtrArray **groups_of; /* of lists of rule: its rules by form, in an order that its whole class shares */
} family_search;

/* Whether the weight serves just one place, so that it can be a lane of a vector. */
static bool is_private(const family_search *search, const weight *w) {
    return search->weight_uses[w->id] == 1;
}

/* ---- Finding the classes ---- */

static bool spell_weight(GString *form, const family_search *search, const weight *w) {
    if (!w)
        g_string_append(form, " -");
    else if (is_private(search, w))
        g_string_append(form, w->learnable ? " learned" : " fixed");
    else
        g_string_append_printf(form, " $%u", w->id);
    return !w || (is_scalar(w->shape) && !w->per_atom);
}

static bool spell_transform(GString *form, transform function) {
    g_string_append_printf(form, " t%d %a", function.kind, function.kind == TRANSFORM_LEAKYRELU ? function.slope : 0);
    return acts_by_element(function.kind);
}

/* Each of these returns whether what it spelt can be done in lanes. */
static bool spell_expr(GString *form, const family_search *search, const expr *e) {
    bool fits = is_scalar(e->shape) && e->kind != EXPR_DROPOUT && e->kind != EXPR_ELEMENT;
    g_string_append_printf(form, " (%d", e->kind);
    if (e->kind == EXPR_LITERAL)
        g_string_append_printf(form, " %u", e->literal);
    if (e->kind == EXPR_NUMBER)
        g_string_append_printf(form, " %a", e->number);
    if (e->kind == EXPR_WEIGHT || e->kind == EXPR_WEIGHTED)
        fits &= spell_weight(form, search, e->weight);
    if (e->kind == EXPR_TRANSFORM)
        fits &= spell_transform(form, e->transform);
    if (e->kind == EXPR_COMBINE) {
        g_string_append_printf(form, " %d", e->combination);
        fits &= e->combination == COMBINE_SUM || e->combination == COMBINE_AVG || e->combination == COMBINE_PRODUCT ||
                e->combination == COMBINE_ELPRODUCT;
    }
    for (uint32_t i = 0; i < e->input_count; i++)
        fits &= spell_expr(form, search, e->inputs[i]);
    g_string_append_c(form, ')');
    return fits;
}

/* Variables are numbered by first occurrence, in `numbers`, whose first element counts them. */
static void spell_terms(GString *form, uint32_t *numbers, const rule *r, const literal *l) {
    for (uint32_t i = 0; i < l->arity; i++) {
        const term *t = &l->terms[i];
        if (!t->is_variable) {
            g_string_append_printf(form, " c%u", t->index);
            continue;
        }
        const char *type = r->variables[t->index].type;
        if (!numbers[t->index + 1])
            numbers[t->index + 1] = ++numbers[0];
        g_string_append_printf(form, " v%u:%zu:%s", numbers[t->index + 1], type ? strlen(type) : 0, type ? type : "");
    }
}

static uint32_t class_number(const family_search *search, const predicate *p) {
    const predicate_class *class = search->class_of[p->id];
    return class ? ((predicate *)g_ptr_array_index(class->members, 0))->id : p->id;
}

/* NULL if the rule cannot be done in lanes. */
static const char *form_of_rule(const family_search *search, const rule *r) {
    if (!r->neuron || r->aggregation == AGGREGATE_COUNT)
        return NULL;
    GString *form = g_string_new(NULL);
    uint32_t *numbers = g_new0(uint32_t, r->variable_count + 1);
    g_string_append_printf(form, "%d %d", r->aggregation, r->duplicate_groundings);
    spell_terms(form, numbers, r, &r->head);
    for (const literal *l = r->body; l < r->body + r->body_count; l++) {
        g_string_append_printf(form, ", %d %d %d %u", l->special, l->negated, l->visible,
                               l->predicate ? class_number(search, l->predicate) : 0);
        g_string_append(form, l->formula ? l->formula : "");
        spell_terms(form, numbers, r, l);
    }
    const bool fits = spell_weight(form, search, r->weight) && spell_expr(form, search, r->neuron);
    const char *kept = fits ? context_format(search->ctx, "%s", form->str) : NULL;
    g_free(numbers);
    g_string_free(form, true);
    return kept;
}

/* Sets the predicate's groups, and spells their forms and sizes. */
static bool group_rules(GString *form, family_search *search, const predicate *p, bool may_group) {
    GHashTable *by_form = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *groups = search->groups_of[p->id] = context_list(search->ctx), *forms = context_list(search->ctx);
    bool all_fit = true;
    FOR_EACH (rule, r, search->order->rules_of[p->id]) {
        const char *rule_form = may_group ? form_of_rule(search, r) : NULL;
        GPtrArray *group = rule_form ? g_hash_table_lookup(by_form, rule_form) : NULL;
        if (!group) {
            group = context_list(search->ctx);
            if (rule_form)
                g_hash_table_insert(by_form, (char *)rule_form, group);
            g_ptr_array_add(rule_form ? forms : groups, rule_form ? (void *)rule_form : group);
        }
        g_ptr_array_add(group, r);
        all_fit &= rule_form != NULL;
    }
    g_ptr_array_sort(forms, compare_texts);
    FOR_EACH (const char, rule_form, forms) {
        GPtrArray *group = g_hash_table_lookup(by_form, rule_form);
        g_ptr_array_add(groups, group);
        g_string_append_printf(form, "\n%u of %s", group->len, rule_form);
    }
    g_hash_table_unref(by_form);
    return all_fit;
}

static void classify(family_search *search, GHashTable *by_form, predicate *p, bool is_recursive) {
    GString *form = g_string_new(NULL);
    const bool can_pack = group_rules(form, search, p, !is_recursive && p->combination == COMBINE_SUM) &&
                          !search->stands_alone[p->id] && !p->is_asked && p->facts->len == 0 && p->dropout == 0 &&
                          is_scalar(p->combined_shape) && spell_transform(form, p->transform) &&
                          (!p->offset || spell_expr(form, search, p->offset));
    predicate_class *class = can_pack ? g_hash_table_lookup(by_form, form->str) : NULL;
    if (!class) {
        class = context_new(search->ctx, predicate_class, 1);
        class->members = context_list(search->ctx);
        if (can_pack)
            g_hash_table_insert(by_form, (char *)context_format(search->ctx, "%s", form->str), class);
    }
    search->class_of[p->id] = class;
    search->lane_of[p->id] = class->members->len;
    g_ptr_array_add(class->members, p);
    g_string_free(form, true);
}

/* Whether the rules of one group, in a predicate that stands alone, become a family. */
static bool forms_family(const family_search *search, const GPtrArray *group) {
    const rule *first = g_ptr_array_index(group, 0);
    return group->len > 1 && first->weight && is_private(search, first->weight);
}

static const predicate_class *class_read(const family_search *search, const literal *l) {
    const predicate_class *class = l->visible && l->predicate ? search->class_of[l->predicate->id] : NULL;
    return class && class->members->len > 1 ? class : NULL;
}

static void break_up(family_search *search, const predicate_class *class) {
    FOR_EACH (predicate, member, class->members) {
        search->stands_alone[member->id] = true;
    }
}

/* `together` holds rules of one form, which fire together. Marks the classes that they read whole. */
static void check_reading(family_search *search, bool *is_read, const GPtrArray *together, bool in_lanes) {
    const rule *first = g_ptr_array_index(together, 0);
    for (uint32_t i = 0; i < first->body_count; i++) {
        const predicate_class *class = class_read(search, &first->body[i]);
        if (!class)
            continue;
        GHashTable *read = g_hash_table_new(NULL, NULL);
        FOR_EACH (rule, r, together) {
            g_hash_table_add(read, r->body[i].predicate);
        }
        is_read[class_number(search, first->body[i].predicate)] = true;
        if (!in_lanes || g_hash_table_size(read) < class->members->len)
            break_up(search, class);
        g_hash_table_unref(read);
    }
}

static void check_readers(family_search *search, bool *is_read, const predicate_class *class) {
    const predicate *first = g_ptr_array_index(class->members, 0);
    for (guint i = 0; i < search->groups_of[first->id]->len; i++) {
        GPtrArray *together = g_ptr_array_new();
        FOR_EACH (predicate, member, class->members) {
            g_ptr_array_extend(together, g_ptr_array_index(search->groups_of[member->id], i), NULL, NULL);
        }
        check_reading(search, is_read, together, class->members->len > 1 || forms_family(search, together));
        g_ptr_array_unref(together);
    }
}

/* Returns whether every class could be kept. */
static bool keep_sound_classes(family_search *search) {
    const uint32_t count = search->order->domain;
    bool *is_read = context_new(search->ctx, bool, count), is_settled = true;
    for (uint32_t id = 0; id < count; id++)
        if (search->class_of[id] && search->lane_of[id] == 0)
            check_readers(search, is_read, search->class_of[id]);
    for (uint32_t id = 0; id < count; id++) {
        if (!search->class_of[id] || search->lane_of[id] != 1)
            continue;
        /* Only queries read it, and they ask for one member at a time. */
        if (!is_read[class_number(search, g_ptr_array_index(search->prog->predicates, id))])
            break_up(search, search->class_of[id]);
        is_settled &= !search->stands_alone[id];
    }
    return is_settled;
}

/* Sets class_of, lane_of and groups_of. */
static void classify_predicates(family_search *search) {
    do {
        GHashTable *by_form = context_map(search->ctx);
        for (uint32_t id = 0; id < search->order->domain; id++)
            search->class_of[id] = NULL;
        FOR_EACH (stratum, layer, search->order->strata) {
            FOR_EACH (predicate, p, layer->predicates) {
                classify(search, by_form, p, layer->is_recursive);
            }
        }
    } while (!keep_sound_classes(search));
}

/* ---- Making the vector predicates and rules ---- */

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
    predicate *made =
        add_internal_predicate(search->ctx, search->prog, name, first->arity, (lrnn_shape){lane_count, 1}, first->span);
    made->can_change = first->can_change;
    return made;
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

void verify_families(const program *prog) {
    FOR_EACH (rule, r, prog->rules) {
        const rule *packed = g_ptr_array_index(prog->rules, r->family);
        if (packed->id == r->id || r->is_internal)
            continue;
        g_assert(packed->is_internal && packed->by_lanes && packed->head.predicate->shape.rows > 1);
        g_assert(packed->body_count == r->body_count && packed->aggregation == r->aggregation);
    }
    FOR_EACH (weight, w, prog->weights) {
        for (uint32_t i = 0; w->lanes && i < lrnn_size(w->shape); i++)
            g_assert(is_scalar(w->lanes[i]->shape) && w->lanes[i]->learnable == w->learnable);
    }
}

void print_families(GString *out, const program *prog) {
    FOR_EACH (rule, r, prog->rules) {
        if (r->by_lanes && r->is_internal)
            g_string_append_printf(out, "%u lanes: %s\n", r->head.predicate->shape.rows, r->text);
    }
}
