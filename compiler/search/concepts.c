#include "search/concepts.h"

concept *add_concept(search *s, const char *name, uint32_t arity) {
    concept *added = context_new(s->ctx, concept, 1);
    *added = (concept){.id = s->concepts->len, .name = name, .arity = arity};
    added->tuples = context_array(s->ctx, sizeof(uint32_t));
    added->clauses = context_array(s->ctx, sizeof(clause));
    g_ptr_array_add(s->concepts, added);
    return added;
}

/* ---- What they hold ---- */

void unite_tuples(GArray *tuples, search *s, const GArray *more) {
    uint32_t *is_there = tuple_places(s);
    for (guint i = 0; i < tuples->len; i++)
        is_there[word_at(tuples, i)] = true;
    for (guint i = 0; i < more->len; i++)
        if (!is_there[word_at(more, i)]++)
            g_array_append_vals(tuples, &g_array_index(more, uint32_t, i), 1);
    for (guint i = 0; i < tuples->len; i++)
        is_there[word_at(tuples, i)] = false;
}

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

/* ---- What they need ---- */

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

void list_needs(GArray *needs, const search *s, clause c) {
    guint next = needs->len;
    list_direct_needs(needs, s, c);
    for (; next < needs->len; next++) {
        const GArray *definition = concept_at(s, word_at(needs, next))->clauses;
        for (guint i = 0; i < definition->len; i++)
            list_direct_needs(needs, s, clause_at(definition, i));
    }
}

uint32_t count_inventions(const search *s, const GArray *ids) {
    uint32_t count = 0;
    for (guint i = 0; i < ids->len; i++)
        count += !concept_at(s, word_at(ids, i))->name;
    return count;
}

static theory_size size_of(const search *s, const clause *clauses, guint count, const GArray *paid) {
    theory_size size = {.rules = count};
    GArray *needs = g_array_new(false, false, sizeof(uint32_t));
    for (guint i = 0; i < count; i++) {
        size.literals += 1 + clauses[i].form->body_count;
        list_needs(needs, s, clauses[i]);
    }
    for (guint i = 0; i < needs->len; i++) {
        const concept *needed = concept_at(s, word_at(needs, i));
        if (needed->name || (paid && has_word(paid, needed->id)))
            continue;
        size.inventions++;
        size.rules += needed->clauses->len;
        for (guint k = 0; k < needed->clauses->len; k++)
            size.literals += 1 + clause_at(needed->clauses, k).form->body_count;
    }
    g_array_unref(needs);
    return size;
}

theory_size size_of_clauses(const search *s, const GArray *clauses, const GArray *paid) {
    return size_of(s, (const clause *)(const void *)clauses->data, clauses->len, paid);
}

theory_size size_of_clause(const search *s, clause c, const GArray *paid) {
    return size_of(s, &c, 1, paid);
}
