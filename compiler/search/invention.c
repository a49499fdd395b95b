/* Predicate invention: proposes the next round's concepts. It keeps those that the strongest rules read, and adds
 *   - unions: where two such rules differ in one predicate only, a concept that covers both (Muggleton's Duce, 1987).
 *     From `P :- mother(X,Z), ...` and `P :- father(X,Z), ...` comes the concept of a parent;
 *   - recursive definitions, grown by hill climbing from rules that did well;
 *   - guesses: each instance of a metarule over all these, since a useful one may itself say nothing of the target. */
#include "search/fit.h"

#include <math.h>

enum { MOST_GUESSES = 200, MOST_STARTS = 6, STEPS_TRIED = 6, MOST_CLAUSES = 8 };

/* ---- Proposing concepts ---- */

typedef struct {
    search *s;
    GPtrArray *concepts;
    lrnn_names digests; /* of their tuples, in the same order */
} inventor;

static uint32_t cost_of(const search *s, const concept *c) {
    return c->name ? 0 : size_of(s, all_of(c->clauses), NULL).literals;
}

/* The index in `concepts` of the one with these tuples; its length if there is none yet. A tag other than 0 sets a
 * concept apart from its equals. */
static uint32_t position_of(inventor *in, const GArray *tuples, uint32_t tag) {
    return intern_digest(in->s->data, &in->digests, digest_of_tuples(tuples), tag);
}

/* Of inventions with the same tuples only the cheapest stays, and none if a given concept has them. */
static bool is_wanted_at(const inventor *in, uint32_t position, uint32_t cost) {
    return position == in->concepts->len || cost < cost_of(in->s, in->concepts->pdata[position]);
}

static void put_concept(inventor *in, uint32_t position, concept *c) {
    g_ptr_array_set_size(in->concepts, (gint)MAX(in->concepts->len, position + 1));
    in->concepts->pdata[position] = c;
}

static void keep_concept(inventor *in, concept *c) {
    uint32_t position = position_of(in, c->tuples, 0);
    position = c->name && position < in->concepts->len ? position_of(in, c->tuples, c->id) : position;
    if (is_wanted_at(in, position, cost_of(in->s, c)))
        put_concept(in, position, c);
}

static void propose(inventor *in, clause_list definition, const GArray *tuples) {
    search *s = in->s;
    const theory_size size = size_of(s, definition, NULL); /* which leaves out the invention itself */
    if (size.inventions >= s->invented || size.rules >= s->options.rules || s->state != RUNNING)
        return;
    const uint32_t position = position_of(in, tuples, 0);
    if (!is_wanted_at(in, position, size.literals))
        return;
    concept *added = add_concept(s, NULL, definition.clauses->form->head.arity);
    g_array_append_vals(added->clauses, definition.clauses, definition.count);
    g_array_append_vals(added->tuples, tuples->data, tuples->len);
    put_concept(in, position, added);
}

static bool can_invent(const form *f) {
    return !f->asked && !f->counts;
}

/* Without the clauses that add nothing to the others. */
static void propose_definition(inventor *in, const GArray *clauses) {
    FOR_EACH_VALUE (clause, c, clauses)
        if (!can_invent(c.form))
            return;
    const uint32_t arity = clause_at(clauses, 0).form->head.arity, count = derive_self(in->s, clauses, arity)->len;
    g_autoptr(GArray) needed = g_array_copy((GArray *)clauses);
    for (guint i = needed->len; i-- > 0 && needed->len > 1;)
        if (derive_self(in->s, g_array_remove_index(needed, i), arity)->len < count)
            g_array_insert_vals(needed, i, &g_array_index(clauses, clause, i), 1);
    propose(in, all_of(needed), derive_self(in->s, needed, arity));
}

/* ---- Unions ---- */

/* The metarule `P(X,Y) :- Q(X,Y)` of this arity, or NULL. */
static const form *find_identity(const search *s, uint32_t arity) {
    FOR_EACH (const form, f, s->metarules)
        if (can_invent(f) && f->body_count == 1 && f->open_count == 1 && f->head.arity == arity &&
            f->fixed[f->body->predicate] == LRNN_NONE && f->body->arity == arity &&
            memcmp(f->body->arguments, f->head.arguments, arity * sizeof *f->head.arguments) == 0)
            return f;
    return NULL;
}

/* Adds clauses that derive one member of a union. An invention without recursion gives its own clauses, which saves
 * an invention; any other concept is copied by a rule. False if no metarule can copy it. */
static bool add_member(GArray *clauses, search *s, const concept *member) {
    if (!member->name && !has_recursion(member->clauses)) {
        FOR_EACH_VALUE (clause, c, member->clauses)
            add_new_clause(clauses, c);
        return true;
    }
    const clause copying = {find_identity(s, member->arity), &member->id};
    if (copying.form)
        add_new_clause(clauses, copying);
    return copying.form;
}

static bool differs_only_at(clause a, clause b, uint32_t slot) {
    for (uint32_t i = FIRST_OPEN_SLOT; a.form == b.form && i < FIRST_OPEN_SLOT + a.form->open_count; i++)
        if ((slot_value(a, i) != slot_value(b, i)) != (i == slot))
            return false;
    return a.form == b.form;
}

/* Unites the concept at a slot of one rule with that of the next such rule, then with the next two, and so on. */
static void propose_unions_at(inventor *in, const GArray *rules, guint first, uint32_t slot) {
    search *s = in->s;
    g_autoptr(GArray) clauses = NEW_ARRAY(clause);
    const bool can_unite = add_member(clauses, s, concept_at(s, slot_value(clause_at(rules, first), slot)));
    for (guint i = first + 1; i < rules->len && can_unite; i++)
        if (differs_only_at(clause_at(rules, first), clause_at(rules, i), slot) &&
            add_member(clauses, s, concept_at(s, slot_value(clause_at(rules, i), slot))))
            propose_definition(in, clauses);
}

static void build_on(inventor *in, const GArray *rules) {
    g_autoptr(GArray) needs = NEW_ARRAY(uint32_t);
    list_needs(needs, in->s, all_of(rules));
    FOR_EACH_VALUE (uint32_t, id, needs)
        if (!concept_at(in->s, id)->name)
            keep_concept(in, concept_at(in->s, id));
    FOR_EACH_VALUE (clause, c, rules)
        for (const form_literal *l = c.form->body; l < c.form->body + c.form->body_count; l++)
            if (!l->special && !l->is_negated && c.form->fixed[l->predicate] == LRNN_NONE)
                propose_unions_at(in, rules, c_at, l->predicate);
}

/* ---- Guesses ---- */

typedef struct {
    const candidate *candidate;
    uint32_t cost, lot;
} guess;

static int compare_guesses(const void *left, const void *right) {
    const guess *a = left, *b = right;
    return a->cost != b->cost ? ORDER(a->cost, b->cost) : ORDER(a->lot, b->lot);
}

static void propose_guesses(inventor *in) {
    search *s = in->s;
    g_autoptr(GPtrArray) found = new_candidates();
    g_autoptr(GArray) patterns = NEW_ARRAY(clause);
    FOR_EACH (const form, f, s->metarules)
        if (can_invent(f) && f->head.arity > 0 && !is_recursive((clause){f, NULL}))
            append_clause(patterns, (clause){f, NULL});
    find_candidates(found, s, all_of(patterns), (join_scope){.vocabulary = in->concepts});
    g_autoptr(GArray) guesses = NEW_ARRAY(guess);
    FOR_EACH (const candidate, c, found)
        APPEND(guess, guesses,
               {c, size_of(s, just(&c->clause), NULL).literals, (uint32_t)lrnn_random_bits(&s->random)});
    g_array_sort(guesses, compare_guesses);
    for (guint i = 0, most = in->concepts->len + MOST_GUESSES; i < guesses->len && in->concepts->len < most; i++) {
        const candidate *c = g_array_index(guesses, guess, i).candidate;
        propose(in, just(&c->clause), c->tuples);
    }
}

vocabulary propose_vocabulary(search *s, const GPtrArray *strongest, const GPtrArray *definitions) {
    inventor in = {.s = s, .concepts = context_list(s->ctx)};
    FOR_EACH (concept, given, s->readable)
        keep_concept(&in, given);
    FOR_EACH (const GArray, rules, strongest)
        build_on(&in, rules);
    FOR_EACH (const GArray, definition, definitions)
        propose_definition(&in, definition);
    const vocabulary proposed = {in.concepts, in.concepts->len};
    propose_guesses(&in);
    lrnn_names_free(&s->data->heap, &in.digests);
    return proposed;
}

static int compare_sizes(const void *left, const void *right) {
    const concept *a = *(const concept *const *)left, *b = *(const concept *const *)right;
    return a->tuples->len != b->tuples->len ? ORDER(a->tuples->len, b->tuples->len) : ORDER(a->id, b->id);
}

uint64_t thin_guesses(vocabulary *v, uint64_t most) {
    void **concepts = v->concepts->pdata;
    qsort(concepts + v->first_guess, v->concepts->len - v->first_guess, sizeof *concepts, compare_sizes);
    uint64_t total = 0;
    guint end = v->first_guess;
    for (; end < v->concepts->len && total + ((const concept *)concepts[end])->tuples->len <= most; end++)
        total += ((const concept *)concepts[end])->tuples->len;
    g_ptr_array_set_size(v->concepts, (gint)end);
    return total;
}

uint64_t digest_of_vocabulary(const search *s, const vocabulary *v) {
    uint64_t digest = 0;
    FOR_EACH (const concept, c, v->concepts)
        digest += lrnn_random_bits(&(lrnn_random){digest_of_tuples(c->tuples) + cost_of(s, c)});
    return digest;
}

/* ---- Recursion ---- */

/* Each step is judged by the whole fixpoint that it leads to: nothing less shows what a recursive rule is worth. */

typedef struct {
    table *table;
    const GArray *seeds;
    GPtrArray *vocabulary; /* with SELF */
    GArray *patterns;      /* of the recursive clauses */
    GArray *clauses;
    double worth;
    lrnn_names visited, measured; /* sets of clauses, by their digests */
    GArray *worths;               /* of double, for each that was measured */
} climber;

typedef struct {
    clause clause;
    double worth;
} move;

/* In nats, if the clauses derived these tuples. */
static double worth_of(const climber *c, const GArray *tuples) {
    const search *s = c->table->s;
    const theory_size size = size_of(s, all_of(c->clauses), NULL);
    const double merit = merit_of_tuples(c->table, tuples);
    const bool is_within_budget = size.inventions <= s->invented && size.rules <= s->options.rules;
    return is_within_budget ? merit * fabs(merit) / 2 - s->literal_price * size.literals : -INFINITY;
}

static uint64_t digest_of_clause(clause c) {
    lrnn_random digest = {(uintptr_t)c.form};
    for (uint32_t i = 0; i < c.form->open_count; i++)
        digest.state = lrnn_random_bits(&digest) + c.values[i];
    return lrnn_random_bits(&digest);
}

static uint32_t intern_clauses(const climber *c, lrnn_names *numbered) {
    uint64_t digest = 0;
    FOR_EACH_VALUE (clause, member, c->clauses)
        digest += digest_of_clause(member);
    return intern_digest(c->table->s->data, numbered, digest, 0);
}

/* Climbs from different starts soon meet, so each fixpoint is found once. */
static double measure(climber *c) {
    search *s = c->table->s;
    const uint32_t index = intern_clauses(c, &c->measured);
    if (index == c->worths->len)
        APPEND(double, c->worths, worth_of(c, derive_self(s, c->clauses, c->table->target->atoms->arity)));
    return g_array_index(c->worths, double, index);
}

/* Appends the ways in which the metarule can read its own head. */
static void list_recursive_patterns(GArray *patterns, const search *s, const form *f) {
    if (is_recursive((clause){f, NULL})) {
        append_clause(patterns, (clause){f, NULL});
        return;
    }
    for (const form_literal *l = f->body; l < f->body + f->body_count; l++) {
        if (l->special || l->is_negated || l->arity != f->head.arity || f->fixed[l->predicate] != LRNN_NONE)
            continue;
        uint32_t *values = memset(context_new(s->ctx, uint32_t, f->open_count), 0xff, f->open_count * sizeof *values);
        values[l->predicate - FIRST_OPEN_SLOT] = SELF;
        append_clause(patterns, (clause){f, values});
    }
}

static int compare_moves(const void *left, const void *right) {
    return ORDER(((const move *)right)->worth, ((const move *)left)->worth);
}

/* Appends the recursive clauses that do best in one step from the present fixpoint. */
static void list_recursive_steps(GArray *steps, const climber *c) {
    search *s = c->table->s;
    const listed_atoms *asked = c->table->target->atoms;
    GArray *derived = derive_self(s, c->clauses, asked->arity);
    g_autoptr(GArray) moves = NEW_ARRAY(move);
    g_autoptr(GPtrArray) found = new_candidates();
    const join_scope scope = {.vocabulary = c->vocabulary, .only_known = !c->table->target->is_closed};
    find_candidates(found, s, all_of(c->patterns), scope);
    for (guint i = 0; i < found->len && s->state == RUNNING; i++) {
        candidate *step = found->pdata[i];
        unite_tuples(step->tuples, s, derived);
        if (step->tuples->len == derived->len)
            continue;
        g_array_append_val(c->clauses, step->clause);
        APPEND(move, moves, {step->clause, worth_of(c, step->tuples)});
        g_array_set_size(c->clauses, c->clauses->len - 1);
    }
    g_array_sort(moves, compare_moves);
    for (guint i = 0; i < moves->len && steps->len < STEPS_TRIED; i++)
        add_new_clause(steps, g_array_index(moves, move, i).clause);
}

/* The first addition must be recursive, since the round has tried what the seeds can do without recursion. */
static bool add_best_clause(climber *c) {
    g_autoptr(GArray) steps = NEW_ARRAY(clause);
    list_recursive_steps(steps, c);
    if (has_recursion(c->clauses))
        g_array_append_vals(steps, c->seeds->data, c->seeds->len);
    move best = {.worth = c->worth};
    FOR_EACH_VALUE (clause, step, steps) {
        if (has_clause(c->clauses, step))
            continue;
        append_clause(c->clauses, step);
        const move tried = {step, measure(c)};
        best = tried.worth > best.worth && c->table->s->state == RUNNING ? tried : best;
        g_array_set_size(c->clauses, c->clauses->len - 1);
    }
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
        if (c->table->s->state != RUNNING)
            break;
        worst = worth > c->worth ? i : worst;
        c->worth = fmax(worth, c->worth);
    }
    if (worst != LRNN_NONE)
        g_array_remove_index(c->clauses, worst);
    return worst != LRNN_NONE;
}

/* False if it comes to a set of clauses that an earlier climb went through. */
static bool climb(climber *c) {
    c->worth = measure(c);
    for (;;) {
        const uint32_t visited_count = c->visited.entries.count;
        if (intern_clauses(c, &c->visited) < visited_count)
            return false;
        if (c->clauses->len == MOST_CLAUSES || !add_best_clause(c))
            return true;
        while (drop_worst_clause(c))
            ;
    }
}

void grow_recursions(GPtrArray *definitions, table *t, const GArray *seeds, const GPtrArray *concepts) {
    search *s = t->s;
    climber c = {.table = t, .seeds = seeds, .worths = NEW_ARRAY(double)};
    c.vocabulary = g_ptr_array_copy((GPtrArray *)concepts, NULL, NULL);
    g_ptr_array_add(c.vocabulary, concept_at(s, SELF));
    c.patterns = context_array(s->ctx, sizeof(clause));
    FOR_EACH (const form, f, s->metarules)
        if (can_define(f, t->target->atoms) && !f->counts)
            list_recursive_patterns(c.patterns, s, f);
    for (guint start = 0; start < MIN(seeds->len, MOST_STARTS) && s->state == RUNNING; start++) {
        c.clauses = context_array(s->ctx, sizeof(clause));
        append_clause(c.clauses, clause_at(seeds, start));
        if (climb(&c) && has_recursion(c.clauses))
            g_ptr_array_add(definitions, c.clauses);
    }
    g_ptr_array_unref(c.vocabulary);
    g_array_unref(c.worths);
    lrnn_names_free(&s->data->heap, &c.measured);
    lrnn_names_free(&s->data->heap, &c.visited);
}
