#include "search/theory.h"

#include <math.h>

#define CLEAR_EXCESS 2.0

/* The value of a recursive definition: how many of its clauses derive each atom. */
static void add_recursive_column(table *t, const GArray *clauses) {
    search *s = t->s;
    GArray *tuples = derive_self(s, clauses, t->target->atoms->arity);
    candidate all = {.tuples = tuples,
                     .counts = g_array_set_size(g_array_new(false, true, sizeof(float)), tuples->len)};
    GPtrArray *found = new_candidates();
    for (guint i = 0; i < clauses->len; i++)
        find_candidates(found, s, clause_at(clauses, i), (join_scope){0});
    uint32_t *counts = tuple_places(s);
    for (int pass = 0; pass < 2; pass++) {
        for (guint i = 0; i < found->len; i++) {
            const GArray *derived = ((const candidate *)found->pdata[i])->tuples;
            for (guint k = 0; k < derived->len; k++)
                counts[word_at(derived, k)] = pass ? 0 : counts[word_at(derived, k)] + 1;
        }
        for (guint i = 0; i < tuples->len && pass == 0; i++)
            g_array_index(all.counts, float, i) = (float)counts[word_at(tuples, i)];
    }
    add_column(t, &all);
    g_array_unref(all.counts);
    g_ptr_array_unref(found);
}

static void add_clause_column(table *t, clause c) {
    GPtrArray *found = new_candidates();
    find_candidates(found, t->s, c, scope_of_target(t->target));
    const candidate none = {c, g_array_new(false, false, sizeof(uint32_t)), NULL};
    add_column(t, found->len ? found->pdata[0] : &none);
    g_array_unref(none.tuples);
    g_ptr_array_unref(found);
}

static fit *fit_columns(table *t, uint32_t held_out, guint count) {
    fit *f = fit_new(t, held_out);
    for (guint i = 0; i < count; i++)
        add_term(f, i);
    solve_fit(f);
    return f;
}

static void keep_weights(rule_set *rules, const fit *f) {
    const table *t = f->table;
    const guint first = t->columns->len - rules->clauses->len; /* after the column of a recursion */
    for (guint i = 0; i < rules->clauses->len; i++) {
        g_array_append_vals(rules->weights, &(double){term_at(f, first ? 0 : i)->weight * t->spread}, 1);
        g_array_append_vals(rules->supports, (rule_support[]){support_of(t, column_at(t, first + i), f->held_out)}, 1);
    }
    rules->query_count = support_of(t, NULL, f->held_out).count;
    rules->offset = t->mean + f->offset * t->spread;
    rules->loss = f->loss;
}

rule_set *train_rules(search *s, const target *asked, const GArray *clauses) {
    rule_set *rules = g_new(rule_set, 1);
    *rules =
        (rule_set){g_array_copy((GArray *)clauses), g_array_new(false, false, sizeof(double)),
                   g_array_new(false, false, sizeof(rule_support)), .marks = g_array_new(false, false, sizeof(mark))};
    table *t = table_new(s, asked);
    if (has_recursion(clauses))
        add_recursive_column(t, clauses);
    for (guint i = 0; i < clauses->len; i++)
        add_clause_column(t, clause_at(clauses, i));
    /* With validation files, the one split is the final one. */
    for (uint32_t split = 0; split < s->split_count + (s->final_fold == NO_FOLD); split++) {
        fit *f = fit_columns(t, split < s->split_count ? split : NO_FOLD, has_recursion(clauses) ? 1 : clauses->len);
        if (split < s->split_count)
            mark_held_out(rules->marks, f);
        if (f->held_out == s->final_fold)
            keep_weights(rules, f);
        fit_free(f);
    }
    table_free(t);
    return rules;
}

void rule_set_free(void *object) {
    rule_set *rules = object;
    g_array_unref(rules->clauses);
    g_array_unref(rules->weights);
    g_array_unref(rules->supports);
    g_array_unref(rules->marks);
    g_free(rules);
}

GPtrArray *new_theory(void) {
    return g_ptr_array_new_with_free_func(rule_set_free);
}

/* ---- Comparing ---- */

theory_size size_of_rule_sets(const search *s, rule_set *const *sets, guint count) {
    GArray *all = g_array_new(false, false, sizeof(clause));
    for (guint i = 0; i < count; i++)
        g_array_append_vals(all, sets[i]->clauses->data, sets[i]->clauses->len);
    const theory_size size = size_of_clauses(s, all, NULL);
    g_array_unref(all);
    return size;
}

score_total total_score(rule_set *const *sets, guint count) {
    score_total total = {0};
    for (guint i = 0; i < count; i++) {
        total.count += sets[i]->marks->len;
        for (guint k = 0; k < sets[i]->marks->len; k++)
            total.sum += g_array_index(sets[i]->marks, mark, k).score;
    }
    return total;
}

const char *score_name(const search *s) {
    return s->goal == GOAL_CLASSES ? "accuracy" : s->goal == GOAL_VALUES ? "R2" : "MRR";
}

double excess_loss(const GArray *a, const GArray *b) {
    double sum = 0, squares = 0;
    for (guint i = 0; i < a->len; i++) {
        const double excess = g_array_index(a, mark, i).loss - g_array_index(b, mark, i).loss;
        sum += excess;
        squares += excess * excess;
    }
    /* Rules that are all right differ a little, and evenly, in how sure they are. That must not count as clear. */
    const double least_spread = 1;
    return a->len ? sum / sqrt(squares - sum * sum / a->len + least_spread) : 0;
}

static GArray *join_marks(rule_set *const *sets, guint count) {
    GArray *all = g_array_new(false, false, sizeof(mark));
    for (guint i = 0; i < count; i++)
        g_array_append_vals(all, sets[i]->marks->data, sets[i]->marks->len);
    return all;
}

static double description_length(const search *s, rule_set *const *sets, guint count) {
    double length = s->literal_price * size_of_rule_sets(s, sets, count).literals;
    for (guint i = 0; i < count; i++)
        length += sets[i]->loss;
    return length;
}

bool is_better(const search *s, rule_set *const *a, rule_set *const *b, guint count) {
    GArray *ours = join_marks(a, count), *theirs = join_marks(b, count);
    const double excess = excess_loss(ours, theirs);
    g_array_unref(ours);
    g_array_unref(theirs);
    return fabs(excess) > CLEAR_EXCESS ? excess < 0
                                       : description_length(s, a, count) < description_length(s, b, count) - 0.01;
}
