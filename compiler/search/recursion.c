#include "search/recursion.h"

#include <math.h>

enum { MOST_STARTS = 6, STEPS_TRIED = 6, MOST_CLAUSES = 8 };

typedef struct {
    table *table;
    const GArray *seeds;
    GPtrArray *vocabulary; /* with SELF */
    GArray *clauses;
    double worth;
    lrnn_names visited, measured; /* sets of clauses, by their digests */
    GArray *worths;               /* of double, for each that was measured */
} climber;

typedef struct {
    clause clause;
    double worth;
} move;

static bool is_within_budget(const search *s, theory_size size) {
    return size.inventions <= s->invented && size.rules <= s->options.rules;
}

/* In nats, if the clauses derived these tuples. */
static double worth_of(const climber *c, const GArray *tuples) {
    const search *s = c->table->s;
    const theory_size size = size_of_clauses(s, c->clauses, NULL);
    const double merit = merit_of_tuples(c->table, tuples);
    return is_within_budget(s, size) ? merit * fabs(merit) / 2 - s->literal_price * size.literals : -INFINITY;
}

static uint64_t digest_of_clause(clause c) {
    lrnn_random digest = {(uintptr_t)c.form};
    for (uint32_t i = 0; i < c.form->open_count; i++)
        digest.state = lrnn_random_bits(&digest) + c.values[i];
    return lrnn_random_bits(&digest);
}

static uint32_t number_clauses(const climber *c, lrnn_names *numbered) {
    uint64_t digest = 0;
    for (guint i = 0; i < c->clauses->len; i++)
        digest += digest_of_clause(clause_at(c->clauses, i));
    return intern_digest(c->table->s->ev, numbered, digest, 0);
}

/* Climbs from different starts soon meet, so each fixpoint is found once. */
static double measure(climber *c) {
    search *s = c->table->s;
    const uint32_t index = number_clauses(c, &c->measured);
    if (index == c->worths->len)
        g_array_append_vals(c->worths,
                            &(double){worth_of(c, derive_self(s, c->clauses, c->table->target->atoms->arity))}, 1);
    return g_array_index(c->worths, double, index);
}

/* ---- Moves ---- */

static void find_recursive_instances(GPtrArray *found, const climber *c, const form *f) {
    search *s = c->table->s;
    const join_scope scope = {c->vocabulary, !c->table->target->is_closed, NULL};
    uint32_t *values = memset(g_new(uint32_t, f->open_count + 1), 0xff, f->open_count * sizeof *values);
    const bool is_written_so = is_recursive((clause){f, values});
    if (is_written_so)
        find_candidates(found, s, (clause){f, values}, scope);
    for (const form_literal *l = f->body; l < f->body + f->body_count && !is_written_so; l++) {
        if (l->special || l->is_negated || l->arity != f->head.arity || f->fixed[l->predicate] != LRNN_NONE)
            continue;
        values[l->predicate - FIRST_OPEN_SLOT] = SELF;
        find_candidates(found, s, (clause){f, values}, scope);
        values[l->predicate - FIRST_OPEN_SLOT] = LRNN_NONE;
    }
    g_free(values);
}

static int compare_moves(const void *left, const void *right) {
    const double a = ((const move *)left)->worth, b = ((const move *)right)->worth;
    return (a < b) - (a > b);
}

/* Appends the recursive clauses that do best in one step from the present fixpoint. */
static void list_recursive_steps(GArray *steps, const climber *c) {
    search *s = c->table->s;
    const listed_atoms *asked = c->table->target->atoms;
    GArray *derived = derive_self(s, c->clauses, asked->arity), *moves = g_array_new(false, false, sizeof(move));
    GPtrArray *found = new_candidates();
    for (guint i = 0; i < s->metarules->len; i++) {
        const form *f = s->metarules->pdata[i];
        if (can_define(f, asked) && !f->counts)
            find_recursive_instances(found, c, f);
    }
    for (guint i = 0; i < found->len && s->state == GOING; i++) {
        candidate *step = found->pdata[i];
        unite_tuples(step->tuples, s, derived);
        if (step->tuples->len == derived->len)
            continue;
        g_array_append_val(c->clauses, step->clause);
        g_array_append_vals(moves, &(move){step->clause, worth_of(c, step->tuples)}, 1);
        g_array_set_size(c->clauses, c->clauses->len - 1);
    }
    g_array_sort(moves, compare_moves);
    for (guint i = 0; i < moves->len && steps->len < STEPS_TRIED; i++)
        if (!has_clause(steps, g_array_index(moves, move, i).clause))
            g_array_append_val(steps, g_array_index(moves, move, i).clause);
    g_array_unref(moves);
    g_ptr_array_unref(found);
}

/* The first addition is recursive: what seeds can do alone, the round has tried. */
static bool add_best_clause(climber *c) {
    GArray *steps = g_array_new(false, false, sizeof(clause));
    list_recursive_steps(steps, c);
    if (has_recursion(c->clauses))
        g_array_append_vals(steps, c->seeds->data, c->seeds->len);
    move best = {.worth = c->worth};
    for (guint i = 0; i < steps->len; i++) {
        if (has_clause(c->clauses, clause_at(steps, i)))
            continue;
        g_array_append_vals(c->clauses, &g_array_index(steps, clause, i), 1);
        const move tried = {clause_at(steps, i), measure(c)};
        best = tried.worth > best.worth && c->table->s->state == GOING ? tried : best;
        g_array_set_size(c->clauses, c->clauses->len - 1);
    }
    g_array_unref(steps);
    if (best.clause.form)
        g_array_append_val(c->clauses, best.clause);
    c->worth = best.worth;
    return best.clause.form;
}

static bool drop_worst_clause(climber *c) {
    uint32_t worst = LRNN_NONE;
    for (guint i = 0; i < c->clauses->len; i++) {
        const clause dropped = clause_at(c->clauses, i);
        g_array_remove_index(c->clauses, i);
        const double worth = measure(c);
        g_array_insert_val(c->clauses, i, dropped);
        if (c->table->s->state != GOING)
            break;
        worst = worth > c->worth ? i : worst;
        c->worth = fmax(worth, c->worth);
    }
    if (worst != LRNN_NONE)
        g_array_remove_index(c->clauses, worst);
    return worst != LRNN_NONE;
}

/* False if it runs into the track of an earlier climb. */
static bool climb(climber *c) {
    c->worth = measure(c);
    for (;;) {
        const uint32_t visited_count = c->visited.entries.count;
        if (number_clauses(c, &c->visited) < visited_count)
            return false;
        if (c->clauses->len == MOST_CLAUSES || !add_best_clause(c))
            return true;
        while (drop_worst_clause(c))
            ;
    }
}

void grow_recursions(GPtrArray *definitions, table *t, const GArray *seeds, const GPtrArray *vocabulary) {
    search *s = t->s;
    climber c = {.table = t, .seeds = seeds, .vocabulary = g_ptr_array_new()};
    c.worths = g_array_new(false, false, sizeof(double));
    g_ptr_array_extend(c.vocabulary, (GPtrArray *)vocabulary, NULL, NULL);
    g_ptr_array_add(c.vocabulary, concept_at(s, SELF));
    for (guint start = 0; start < MIN(seeds->len, MOST_STARTS) && s->state == GOING; start++) {
        c.clauses = g_array_append_vals(context_array(s->ctx, sizeof(clause)), &g_array_index(seeds, clause, start), 1);
        if (climb(&c) && has_recursion(c.clauses))
            g_ptr_array_add(definitions, c.clauses);
    }
    g_ptr_array_unref(c.vocabulary);
    g_array_unref(c.worths);
    lrnn_names_free(&s->ev->heap, &c.measured);
    lrnn_names_free(&s->ev->heap, &c.visited);
}
