#include "search/invention.h"

enum { MOST_GUESSES = 200 };

typedef struct {
    search *s;
    GPtrArray *concepts;
    lrnn_names digests; /* of their tuples, in the same order */
} inventor;

static theory_size size_of_definition(const search *s, const GArray *clauses) {
    theory_size size = size_of_clauses(s, clauses, NULL);
    size.inventions++;
    return size;
}

static uint32_t cost_of(const search *s, const concept *c) {
    return c->name ? 0 : size_of_definition(s, c->clauses).literals;
}

/* Where a concept with these tuples stands, or is to stand. A tag other than 0 gives it a position of its own. */
static uint32_t position_of(inventor *in, const GArray *tuples, uint32_t tag) {
    return intern_digest(in->s->ev, &in->digests, digest_of_tuples(tuples), tag);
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

static void propose(inventor *in, const GArray *clauses, const GArray *tuples) {
    search *s = in->s;
    const theory_size size = size_of_definition(s, clauses);
    const uint32_t arity = clause_at(clauses, 0).form->head.arity;
    if (size.inventions > s->invented || size.rules >= s->options.rules || s->state != GOING)
        return;
    const uint32_t position = position_of(in, tuples, 0);
    if (!is_wanted_at(in, position, size.literals))
        return;
    concept *added = add_concept(s, NULL, arity);
    g_array_append_vals(added->clauses, clauses->data, clauses->len);
    g_array_append_vals(added->tuples, tuples->data, tuples->len);
    put_concept(in, position, added);
}

static bool can_invent(const form *f) {
    return !f->asked && !f->counts;
}

/* Without the clauses that add nothing to the others. */
static void propose_definition(inventor *in, const GArray *clauses) {
    for (guint i = 0; i < clauses->len; i++)
        if (!can_invent(clause_at(clauses, i).form))
            return;
    const uint32_t arity = clause_at(clauses, 0).form->head.arity, count = derive_self(in->s, clauses, arity)->len;
    GArray *needed = g_array_copy((GArray *)clauses);
    for (guint i = needed->len; i-- > 0 && needed->len > 1;)
        if (derive_self(in->s, g_array_remove_index(needed, i), arity)->len < count)
            g_array_insert_vals(needed, i, &g_array_index(clauses, clause, i), 1);
    propose(in, needed, derive_self(in->s, needed, arity));
    g_array_unref(needed);
}

/* ---- Unions ---- */

/* The metarule `P(X,Y) :- Q(X,Y)` of this arity, or NULL. */
static const form *find_identity(const search *s, uint32_t arity) {
    for (guint i = 0; i < s->metarules->len; i++) {
        const form *f = s->metarules->pdata[i];
        if (can_invent(f) && f->body_count == 1 && f->open_count == 1 && f->head.arity == arity &&
            f->fixed[f->body->predicate] == LRNN_NONE && f->body->arity == arity &&
            memcmp(f->body->arguments, f->head.arguments, arity * sizeof *f->head.arguments) == 0)
            return f;
    }
    return NULL;
}

/* An invention lends its own clauses, which saves one. False if no metarule can say it. */
static bool add_member(GArray *clauses, search *s, const concept *member) {
    if (!member->name && !has_recursion(member->clauses)) {
        for (guint i = 0; i < member->clauses->len; i++)
            if (!has_clause(clauses, clause_at(member->clauses, i)))
                g_array_append_vals(clauses, &g_array_index(member->clauses, clause, i), 1);
        return true;
    }
    const clause copying = {find_identity(s, member->arity), &member->id};
    if (copying.form && !has_clause(clauses, copying))
        g_array_append_val(clauses, copying);
    return copying.form;
}

static bool differs_only_at(clause a, clause b, uint32_t slot) {
    for (uint32_t i = FIRST_OPEN_SLOT; a.form == b.form && i < FIRST_OPEN_SLOT + a.form->open_count; i++)
        if ((slot_value(a, i) != slot_value(b, i)) != (i == slot))
            return false;
    return a.form == b.form;
}

/* With the first partner, then with the first two, and so on. */
static void propose_unions_at(inventor *in, const GArray *rules, guint first, uint32_t slot) {
    search *s = in->s;
    GArray *clauses = g_array_new(false, false, sizeof(clause));
    const bool can_unite = add_member(clauses, s, concept_at(s, slot_value(clause_at(rules, first), slot)));
    for (guint i = first + 1; i < rules->len && can_unite; i++)
        if (differs_only_at(clause_at(rules, first), clause_at(rules, i), slot) &&
            add_member(clauses, s, concept_at(s, slot_value(clause_at(rules, i), slot))))
            propose_definition(in, clauses);
    g_array_unref(clauses);
}

static void build_on(inventor *in, const GArray *rules) {
    GArray *needs = g_array_new(false, false, sizeof(uint32_t));
    for (guint i = 0; i < rules->len; i++)
        list_needs(needs, in->s, clause_at(rules, i));
    for (guint i = 0; i < needs->len; i++)
        if (!concept_at(in->s, word_at(needs, i))->name)
            keep_concept(in, concept_at(in->s, word_at(needs, i)));
    g_array_unref(needs);
    for (guint i = 0; i < rules->len; i++) {
        const form *f = clause_at(rules, i).form;
        for (const form_literal *l = f->body; l < f->body + f->body_count; l++)
            if (!l->special && !l->is_negated && f->fixed[l->predicate] == LRNN_NONE)
                propose_unions_at(in, rules, i, l->predicate);
    }
}

/* ---- Guesses ---- */

typedef struct {
    const candidate *candidate;
    uint32_t cost, luck;
} guess;

static int compare_guesses(const void *left, const void *right) {
    const guess *a = left, *b = right;
    return a->cost != b->cost ? (a->cost > b->cost) - (a->cost < b->cost) : (a->luck > b->luck) - (a->luck < b->luck);
}

static void propose_guesses(inventor *in) {
    search *s = in->s;
    GPtrArray *found = new_candidates();
    for (guint i = 0; i < s->metarules->len; i++) {
        const clause pattern = {s->metarules->pdata[i], NULL};
        if (can_invent(pattern.form) && pattern.form->head.arity > 0 && !is_recursive(pattern))
            find_candidates(found, s, pattern, (join_scope){.vocabulary = in->concepts});
    }
    GArray *guesses = g_array_new(false, false, sizeof(guess)), *one = g_array_new(false, false, sizeof(clause));
    for (guint i = 0; i < found->len; i++) {
        const candidate *c = found->pdata[i];
        const guess next = {c, size_of_clause(s, c->clause, NULL).literals, (uint32_t)lrnn_random_bits(&s->random)};
        g_array_append_val(guesses, next);
    }
    g_array_sort(guesses, compare_guesses);
    for (guint i = 0, most = in->concepts->len + MOST_GUESSES; i < guesses->len && in->concepts->len < most; i++) {
        const candidate *c = g_array_index(guesses, guess, i).candidate;
        propose(in, g_array_append_val(g_array_set_size(one, 0), c->clause), c->tuples);
    }
    g_array_unref(one);
    g_array_unref(guesses);
    g_ptr_array_unref(found);
}

vocabulary propose_vocabulary(search *s, const GPtrArray *strongest, const GPtrArray *definitions) {
    inventor in = {.s = s, .concepts = context_list(s->ctx)};
    for (guint i = 0; i < s->given->len; i++)
        keep_concept(&in, s->given->pdata[i]);
    for (guint i = 0; i < strongest->len; i++)
        build_on(&in, strongest->pdata[i]);
    for (guint i = 0; i < definitions->len; i++)
        propose_definition(&in, definitions->pdata[i]);
    const vocabulary proposed = {in.concepts, in.concepts->len};
    propose_guesses(&in);
    lrnn_names_free(&s->ev->heap, &in.digests);
    return proposed;
}

static int compare_sizes(const void *left, const void *right) {
    const concept *a = *(const concept *const *)left, *b = *(const concept *const *)right;
    return a->tuples->len != b->tuples->len ? (a->tuples->len > b->tuples->len ? 1 : -1)
                                            : (a->id > b->id) - (a->id < b->id);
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
    for (guint i = 0; i < v->concepts->len; i++) {
        const concept *c = v->concepts->pdata[i];
        digest += lrnn_random_bits(&(lrnn_random){digest_of_tuples(c->tuples) + cost_of(s, c)});
    }
    return digest;
}
