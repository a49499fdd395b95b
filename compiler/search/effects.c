#include "search/effects.h"

#include "search/clock.h"

#include <math.h>

typedef struct {
    search *s;
    GPtrArray *whole;   /* the theory, marked as it stands */
    GArray *inventions; /* their ids, rising */
    double mark_count;
    GArray *effects;
} effect_meter;

static void add_difference(rule_effect *effect, const effect_meter *m, guint index, const GArray *clauses) {
    rule_set *whole = m->whole->pdata[index], *reduced = train_rules(m->s, target_at(m->s, index), clauses);
    effect->score_fall += (total_score(&whole, 1).sum - total_score(&reduced, 1).sum) / m->mark_count;
    effect->loss_rise += reduced->loss - whole->loss;
    rule_set_free(reduced);
}

static void measure_target(effect_meter *m, guint index) {
    const rule_set *whole = m->whole->pdata[index];
    if (is_progress_due(m->s))
        show_progress(m->s, "measuring the rules of target %u of %u", index + 1, m->whole->len);
    for (guint i = 0; i < whole->clauses->len; i++) {
        rule_effect effect = {clause_at(whole->clauses, i), index, .weight = g_array_index(whole->weights, double, i),
                              .support = g_array_index(whole->supports, rule_support, i)};
        GArray *others = g_array_remove_index(g_array_copy(whole->clauses), i);
        add_difference(&effect, m, index, others);
        g_array_append_val(m->effects, effect);
        g_array_unref(others);
    }
}

static void derive_inventions(const effect_meter *m) {
    for (guint i = 0; i < m->inventions->len; i++) {
        concept *c = concept_at(m->s, word_at(m->inventions, i));
        const GArray *tuples = derive_self(m->s, c->clauses, c->arity);
        g_array_append_vals(g_array_set_size(c->tuples, 0), tuples->data, tuples->len);
    }
}

static void measure_invention(effect_meter *m, concept *invention, guint index) {
    search *s = m->s;
    rule_effect effect = {clause_at(invention->clauses, index), LRNN_NONE, .invention = invention};
    GPtrArray *found = new_candidates();
    derive_self(s, invention->clauses, invention->arity);
    find_candidates(found, s, effect.clause, (join_scope){0});
    effect.support.count = found->len ? ((const candidate *)found->pdata[0])->tuples->len : 0;
    g_ptr_array_unref(found);
    g_array_remove_index(invention->clauses, index);
    derive_inventions(m);
    for (guint i = 0; i < m->whole->len; i++)
        add_difference(&effect, m, i, ((const rule_set *)m->whole->pdata[i])->clauses);
    g_array_insert_val(invention->clauses, index, effect.clause);
    derive_inventions(m);
    g_array_append_val(m->effects, effect);
}

static int compare_ids(const void *a, const void *b) {
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

static int compare_effects(const void *left, const void *right) {
    const rule_effect *a = left, *b = right;
    if (fabs(a->score_fall - b->score_fall) > 1e-9)
        return a->score_fall < b->score_fall ? 1 : -1;
    return (a->loss_rise < b->loss_rise) - (a->loss_rise > b->loss_rise);
}

GArray *measure_effects(search *s, const GPtrArray *theory, const GArray *needs) {
    effect_meter m = {s, new_theory(), context_array(s->ctx, sizeof(uint32_t)), 0,
                      context_array(s->ctx, sizeof(rule_effect))};
    for (guint i = 0; i < needs->len; i++)
        if (!concept_at(s, word_at(needs, i))->name)
            g_array_append_vals(m.inventions, &g_array_index(needs, uint32_t, i), 1);
    g_array_sort(m.inventions, compare_ids);
    for (guint i = 0; i < theory->len; i++)
        g_ptr_array_add(m.whole, train_rules(s, target_at(s, i), ((const rule_set *)theory->pdata[i])->clauses));
    m.mark_count = total_score((rule_set **)m.whole->pdata, m.whole->len).count;
    for (guint i = 0; i < theory->len; i++)
        measure_target(&m, i);
    for (guint i = 0; i < m.inventions->len; i++)
        for (guint k = 0; k < concept_at(s, word_at(m.inventions, i))->clauses->len; k++)
            measure_invention(&m, concept_at(s, word_at(m.inventions, i)), k);
    g_ptr_array_unref(m.whole);
    g_array_sort(m.effects, compare_effects);
    return m.effects;
}
