/* Validation chooses one level of the penalty for all targets, since a rare one has too few queries to choose its own.
 */
#include "search/round.h"

#include "search/clock.h"
#include "search/path.h"
#include "search/recursion.h"
#include "search/restating.h"

/* In standard errors: how far the loss may be above the least, and how far that must be below the loss with no rule. */
#define ALLOWED_EXCESS 0.5
#define LEAST_GAIN 1.0
enum { STRONGEST_KEPT = 16 };

typedef struct {
    search_round *round;
    search *s;
    GArray *inventions; /* ids of the concepts that the targets so far use */
    GPtrArray *marks;   /* a GArray for each level, of all targets in turn */
    GArray *mark_ends;  /* of uint32_t, for each target */
} round_runner;

static void offer_candidate(table *t, const candidate *c, theory_size size) {
    const restating_use use = use_of_restating(t->s, t->target, c->clause);
    if (use == READS_NONE)
        offer_column(t, c, size);
    if (use != READS_DIRECTLY)
        return;
    GPtrArray *honest = new_candidates();
    find_candidates(honest, t->s, c->clause, scope_of_target(t->target));
    if (honest->len > 0)
        offer_column(t, honest->pdata[0], size);
    g_ptr_array_unref(honest);
}

static table *fill_table(const round_runner *r, guint index, const char *phase) {
    search *s = r->s;
    const target *asked = target_at(s, index);
    const uint32_t spare = s->invented - count_inventions(s, r->inventions);
    if (is_progress_due(s))
        show_progress(s, "round %u: %s target %u of %u", r->round->number, phase, index + 1, s->targets->len);
    table *t = table_new(s, asked);
    for (guint i = 0; i < r->round->candidates->len; i++) {
        const candidate *c = r->round->candidates->pdata[i];
        if (!can_define(c->clause.form, asked->atoms))
            continue;
        const theory_size size = size_of_clause(s, c->clause, r->inventions);
        if (size.inventions <= spare && size.rules <= s->options.rules)
            offer_candidate(t, c, size);
    }
    return t;
}

/* ---- The level ---- */

static void mark_levels(round_runner *r, table *t, uint32_t split) {
    penalty_path path = path_new(t, split, r->inventions);
    for (uint32_t level = 0; level < r->marks->len && has_time(r->s); level++) {
        if (!path.is_full) {
            go_to_level(&path, level);
            prune_level(&path, level);
        }
        mark_held_out(r->marks->pdata[level], path.fit);
    }
    path_free(&path);
}

/* The highest penalty whose loss is hardly above the least. */
static uint32_t choose_level(round_runner *r) {
    search *s = r->s;
    for (guint i = 0; i < s->targets->len && has_time(s); i++) {
        table *t = fill_table(r, i, "validating");
        for (uint32_t split = 0; split < s->split_count; split++)
            mark_levels(r, t, split);
        g_array_append_val(r->mark_ends, ((GArray *)r->marks->pdata[0])->len);
        table_free(t);
    }
    uint32_t best = 0, chosen = 0;
    for (uint32_t level = 1; level < r->marks->len && s->state == GOING; level++)
        best = excess_loss(r->marks->pdata[level], r->marks->pdata[best]) < 0 ? level : best;
    if (s->state != GOING || excess_loss(r->marks->pdata[0], r->marks->pdata[best]) < LEAST_GAIN)
        return 0;
    while (chosen < best && excess_loss(r->marks->pdata[chosen], r->marks->pdata[best]) > ALLOWED_EXCESS)
        chosen++;
    return chosen;
}

/* ---- A target's rules ---- */

static void list_active(GArray *clauses, const fit *f) {
    for (guint i = 0; i < f->terms->len; i++)
        if (term_at(f, i)->is_active)
            g_array_append_val(clauses, column_at(f->table, term_at(f, i)->column)->clause);
}

/* Its marks are those of the splits' own choices of rules, which never saw the queries that they are marked on. */
static rule_set *choose_rules(round_runner *r, penalty_path *path, guint index, uint32_t chosen) {
    uint32_t level = 0;
    for (go_to_level(path, level); level < chosen && !path->is_full; go_to_level(path, level))
        level++;
    prune_level(path, level);
    GArray *clauses = g_array_new(false, false, sizeof(clause));
    list_active(clauses, path->fit);
    rule_set *rules = train_rules(r->s, target_at(r->s, index), clauses);
    g_array_unref(clauses);
    if (r->s->split_count == 0)
        return rules;
    const guint first = index ? word_at(r->mark_ends, index - 1) : 0;
    const GArray *marks = r->marks->pdata[chosen];
    g_array_append_vals(g_array_set_size(rules->marks, 0), &g_array_index(marks, mark, first),
                        word_at(r->mark_ends, index) - first);
    return rules;
}

/* Adds a list of the first rules to pass the penalty that speak for the target, and one of those that speak against. */
static void list_strongest(round_runner *r, penalty_path *path, uint32_t level, const rule_set *rules) {
    const table *t = path->fit->table;
    while (++level < r->marks->len && path->fit->terms->len < STRONGEST_KEPT)
        go_to_level(path, level);
    GArray *sides[2] = {context_array(r->s->ctx, sizeof(clause)), context_array(r->s->ctx, sizeof(clause))};
    for (guint i = 0; i < MIN(path->fit->terms->len, STRONGEST_KEPT); i++) {
        const table_column *c = column_at(t, term_at(path->fit, i)->column);
        g_array_append_val(sides[!speaks_for(t, c)], c->clause);
    }
    for (guint i = 0; i < rules->clauses->len; i++) {
        GArray *side = sides[g_array_index(rules->weights, double, i) < 0];
        if (!has_clause(side, clause_at(rules->clauses, i)))
            g_array_append_vals(side, &g_array_index(rules->clauses, clause, i), 1);
    }
    g_ptr_array_add(r->round->strongest, sides[0]);
    g_ptr_array_add(r->round->strongest, sides[1]);
}

/* A recursive definition derives only what it holds true, so it must call those atoms true, and all others false. */
static bool can_stand(const round_runner *r, const rule_set *rules) {
    const search *s = r->s;
    const theory_size size = size_of_clauses(s, rules->clauses, r->inventions);
    return g_array_index(rules->weights, double, 0) > 0 && rules->offset < 0 &&
           size.inventions + count_inventions(s, r->inventions) <= s->invented;
}

static void try_recursions(round_runner *r, rule_set **rules, table *t) {
    search *s = r->s;
    GPtrArray *definitions = r->round->definitions;
    const GArray *strongest = r->round->strongest->pdata[r->round->strongest->len - 2];
    GArray *seeds = g_array_new(false, false, sizeof(clause));
    for (guint i = 0; i < strongest->len; i++)
        if (!clause_at(strongest, i).form->counts)
            g_array_append_vals(seeds, &g_array_index(strongest, clause, i), 1);
    const guint first = definitions->len;
    s->steps_left = r->round->recursion_steps / s->targets->len;
    grow_recursions(definitions, t, seeds, r->round->vocabulary);
    r->round->cuts_recursion |= s->state != GOING;
    lift_step_limit(s);
    for (guint i = first; i < definitions->len && has_time(s); i++) {
        rule_set *rival = train_rules(s, t->target, definitions->pdata[i]);
        const bool wins = can_stand(r, rival) && is_better(s, &rival, rules, 1);
        rule_set_free(wins ? *rules : rival);
        *rules = wins ? rival : *rules;
    }
    g_array_unref(seeds);
}

static rule_set *learn_target(round_runner *r, guint index, uint32_t level) {
    search *s = r->s;
    table *t = fill_table(r, index, "training");
    r->round->column_count += t->columns->len;
    penalty_path path = path_new(t, s->final_fold, r->inventions);
    rule_set *rules = choose_rules(r, &path, index, level);
    if (r->round->recursion_steps > 0)
        list_strongest(r, &path, level, rules);
    if (r->round->recursion_steps > 0 && s->goal != GOAL_VALUES && t->target->restating->len == 0 && s->state == GOING)
        try_recursions(r, &rules, t);
    for (guint i = 0; i < rules->clauses->len; i++)
        list_needs(r->inventions, s, clause_at(rules->clauses, i));
    path_free(&path);
    table_free(t);
    return rules;
}

GPtrArray *run_round(search_round *round, search *s) {
    round_runner r = {round, s, context_array(s->ctx, sizeof(uint32_t)),
                      g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                      context_array(s->ctx, sizeof(uint32_t))};
    round->strongest = context_list(s->ctx);
    round->definitions = context_list(s->ctx);
    for (uint32_t level = 0; level < count_levels(s); level++)
        g_ptr_array_add(r.marks, g_array_new(false, false, sizeof(mark)));
    const uint32_t level = s->split_count > 0 ? choose_level(&r) : r.marks->len - 1;
    GPtrArray *theory = new_theory();
    for (guint i = 0; i < s->targets->len && has_time(s); i++)
        g_ptr_array_add(theory, learn_target(&r, i, level));
    g_ptr_array_unref(r.marks);
    if (s->state != GOING)
        g_clear_pointer(&theory, g_ptr_array_unref);
    return theory;
}
