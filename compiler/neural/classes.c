/* Finds which predicates and rules can share lanes, by spelling out their forms and comparing the spellings.
 *
 * Lazy Adam updates just the weights beneath a query, while a family's vector is updated whole. So a class is kept only
 * if whatever reads one lane of an atom reads them all; otherwise its members stand alone, and the search starts over.
 */
#include "logic/build.h"
#include "neural/neural.h"

#include <string.h>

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
    bool fits = is_scalar(e->shape) && e->kind != EXPR_DROPOUT;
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
        spell_terms(form, numbers, r, l);
    }
    const bool fits = spell_weight(form, search, r->weight) && spell_expr(form, search, r->neuron);
    const char *kept = fits ? context_format(search->ctx, "%s", form->str) : NULL;
    g_free(numbers);
    g_string_free(form, true);
    return kept;
}

static int by_spelling(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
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
    g_ptr_array_sort(forms, by_spelling);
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
                          !search->stands_alone[p->id] && p->facts->len == 0 && p->dropout == 0 &&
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

bool forms_family(const family_search *search, const GPtrArray *group) {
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

void classify_predicates(family_search *search) {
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
