/* Concepts, the predicates that the bodies of rules can read: the tuples that each holds, the other concepts that its
 * definition needs, and the fixpoint that derives the tuples from the definition. */
#include "search/search.h"

concept *add_concept(search *s, const char *name, uint32_t arity) {
    concept *added = context_new(s->ctx, concept, 1);
    *added = (concept){.id = s->concepts->len, .name = name, .arity = arity};
    added->tuples = context_array(s->ctx, sizeof(uint32_t));
    added->clauses = context_array(s->ctx, sizeof(clause));
    g_ptr_array_add(s->concepts, added);
    return added;
}

/* ---- Sets of tuples ---- */

uint32_t *tuple_scratch(search *s) {
    g_array_set_size(s->scratch, MAX(s->scratch->len, s->data->tuples.entries.count + 1));
    return &g_array_index(s->scratch, uint32_t, 0);
}

uint64_t digest_of_tuples(const GArray *tuples) {
    uint64_t digest = 0;
    for (guint i = 0; i < tuples->len; i++)
        digest += lrnn_random_bits(&(lrnn_random){word_at(tuples, i)});
    return digest;
}

void mark_tuples(uint32_t *marks, const GArray *tuples, bool is_marked) {
    for (guint i = 0; i < tuples->len; i++)
        marks[word_at(tuples, i)] = is_marked;
}

void unite_tuples(GArray *tuples, search *s, const GArray *more) {
    uint32_t *is_there = tuple_scratch(s);
    mark_tuples(is_there, tuples, true);
    for (guint i = 0; i < more->len; i++)
        if (!is_there[word_at(more, i)]++)
            append_word(tuples, word_at(more, i));
    mark_tuples(is_there, tuples, false);
}

/* ---- Definitions ---- */

bool is_recursive(clause c) {
    for (uint32_t i = 0; i < c.form->body_count; i++)
        if (concept_read(c, i) == SELF)
            return true;
    return false;
}

bool has_recursion(const GArray *clauses) {
    for (guint i = 0; i < clauses->len; i++)
        if (is_recursive(clause_at(clauses, i)))
            return true;
    return false;
}

bool has_clause(const GArray *clauses, clause c) {
    for (guint i = 0; i < clauses->len; i++)
        if (clause_at(clauses, i).form == c.form &&
            memcmp(clause_at(clauses, i).values, c.values, c.form->open_count * sizeof *c.values) == 0)
            return true;
    return false;
}

static void list_direct_needs(GArray *needs, const search *s, clause c) {
    for (uint32_t i = 0; i < c.form->body_count; i++) {
        const uint32_t id = concept_read(c, i);
        if (id == LRNN_NONE || id == SELF || has_word(needs, id))
            continue;
        const concept *read = concept_at(s, id);
        if (read->clauses->len > 0 || (read->written && read->written->facts->len > 0))
            g_array_append_val(needs, id);
    }
}

void list_needs(GArray *needs, const search *s, clause_list listed) {
    for (guint k = 0, next = needs->len; k < listed.count; k++) {
        list_direct_needs(needs, s, listed.clauses[k]);
        for (; next < needs->len; next++) {
            const GArray *definition = concept_at(s, word_at(needs, next))->clauses;
            for (guint i = 0; i < definition->len; i++)
                list_direct_needs(needs, s, clause_at(definition, i));
        }
    }
}

uint32_t count_inventions(const search *s, const GArray *ids) {
    uint32_t count = 0;
    for (guint i = 0; i < ids->len; i++)
        count += !concept_at(s, word_at(ids, i))->name;
    return count;
}

static void add_size(theory_size *size, clause_list listed) {
    size->rules += listed.count;
    for (guint i = 0; i < listed.count; i++)
        size->literals += 1 + listed.clauses[i].form->body_count;
}

theory_size size_of(const search *s, clause_list listed, const GArray *paid) {
    theory_size size = {0};
    add_size(&size, listed);
    g_autoptr(GArray) needs = NEW_ARRAY(uint32_t);
    list_needs(needs, s, listed);
    for (guint i = 0; i < needs->len; i++) {
        const concept *needed = concept_at(s, word_at(needs, i));
        if (needed->name || (paid && has_word(paid, needed->id)))
            continue;
        size.inventions++;
        add_size(&size, all_of(needed->clauses));
    }
    return size;
}

/* ---- The fixpoint ---- */

/* A join that reads, at one literal, only what is new since it last ran. */
typedef struct {
    join *join;
    concept *head;
} delta_join;

/* Notes that a growing concept has the tuple. False if that was known. */
static bool note_member(concept *growing, uint32_t tuple) {
    if (tuple >= growing->is_member->len)
        g_array_set_size(growing->is_member, 2 * tuple + 1);
    const bool is_new = !g_array_index(growing->is_member, bool, tuple);
    g_array_index(growing->is_member, bool, tuple) = true;
    return is_new;
}

static void start_growing(concept *c) {
    if (c->is_member)
        return;
    c->is_member = g_array_new(false, true, sizeof(bool));
    for (guint i = 0; i < c->tuples->len; i++)
        note_member(c, word_at(c->tuples, i));
}

/* One for each literal that reads a growing concept. A clause with none gets one join, which finds all at once. */
static void add_delta_joins(GArray *joins, search *s, derivation d) {
    const guint before = joins->len;
    for (uint32_t i = 0; i < d.clause.form->body_count; i++)
        if (!d.clause.form->body[i].special && concept_at(s, concept_read(d.clause, i))->is_member)
            g_array_append_vals(joins, &(delta_join){open_join(s, d.clause, i), d.head}, 1);
    if (joins->len == before)
        g_array_append_vals(joins, &(delta_join){open_join(s, d.clause, LRNN_NONE), d.head}, 1);
}

/* Semi-naive evaluation: the joins take turns until none of them has added a tuple for a whole turn. */
void derive_all(search *s, const GArray *derivations) {
    g_autoptr(GArray) joins = NEW_ARRAY(delta_join);
    g_autoptr(GArray) derived = NEW_ARRAY(uint32_t);
    for (guint i = 0; i < derivations->len; i++)
        start_growing(g_array_index(derivations, derivation, i).head);
    for (guint i = 0; i < derivations->len; i++)
        add_delta_joins(joins, s, g_array_index(derivations, derivation, i));
    for (guint turn = 0, idle = 0; idle++ < joins->len && s->state == RUNNING; turn = (turn + 1) % joins->len) {
        const delta_join next = g_array_index(joins, delta_join, turn);
        resume_join(g_array_set_size(derived, 0), next.join);
        for (guint i = 0; i < derived->len; i++) {
            if (note_member(next.head, word_at(derived, i))) {
                append_word(next.head->tuples, word_at(derived, i));
                idle = 0;
            }
        }
    }
    for (guint i = 0; i < joins->len; i++) {
        close_join(g_array_index(joins, delta_join, i).join);
        g_clear_pointer(&g_array_index(joins, delta_join, i).head->is_member, g_array_unref);
    }
}

GArray *derive_self(search *s, const GArray *clauses, uint32_t arity) {
    concept *self = concept_at(s, SELF);
    self->arity = arity;
    g_array_set_size(self->tuples, 0);
    g_autoptr(GArray) derivations = NEW_ARRAY(derivation);
    for (guint i = 0; i < clauses->len; i++)
        g_array_append_vals(derivations, &(derivation){clause_at(clauses, i), self}, 1);
    derive_all(s, derivations);
    return self->tuples;
}
