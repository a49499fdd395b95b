#include "search/restating.h"

#define NEARLY_ALL 0.9

typedef struct {
    double count, stated; /* true queries, and those of them that are facts */
} overlap;

static overlap overlap_of(const listed_atoms *asked, bool validates, const uint32_t *is_fact) {
    overlap found = {0};
    for (guint i = 0; i < asked->tuples->len; i++) {
        const bool counts = label_at(asked, i)->validates == validates && label_at(asked, i)->target == 1;
        found.count += counts;
        found.stated += counts && is_fact[word_at(asked->tuples, i)];
    }
    return found;
}

static void mark_tuples(uint32_t *marks, const GArray *tuples, bool mark) {
    for (guint i = 0; i < tuples->len; i++)
        marks[word_at(tuples, i)] = mark;
}

/* Validation queries show it: they are no facts. Without any, only the names tell a restatement from a synonym. */
static bool restates(search *s, const concept *stated, const listed_atoms *asked) {
    uint32_t *is_fact = tuple_places(s);
    mark_tuples(is_fact, stated->tuples, true);
    const overlap trained = overlap_of(asked, false, is_fact), validated = overlap_of(asked, true, is_fact);
    mark_tuples(is_fact, stated->tuples, false);
    if (trained.count == 0 || trained.stated < NEARLY_ALL * trained.count)
        return false;
    return validated.count > 0
               ? validated.stated < validated.count / 2
               : strstr(asked->name, stated->name) && trained.stated >= NEARLY_ALL * stated->tuples->len;
}

GArray *find_restating(search *s, const listed_atoms *asked) {
    GArray *ids = context_array(s->ctx, sizeof(uint32_t));
    for (guint i = 0; i < s->given->len && s->goal != GOAL_VALUES; i++) {
        const concept *given = s->given->pdata[i];
        if (given->arity == asked->arity && find_listed(s->ev->facts, given->name, given->arity) &&
            restates(s, given, asked))
            g_array_append_val(ids, given->id);
    }
    return ids;
}

static restating_use use_in_body(const target *t, clause c) {
    restating_use use = READS_NONE;
    for (uint32_t i = 0; i < c.form->body_count; i++)
        if (has_word(t->restating, concept_read(c, i)))
            use = MAX(use, c.form->body[i].is_negated ? READS_OTHERWISE : READS_DIRECTLY);
    return use;
}

restating_use use_of_restating(const search *s, const target *t, clause c) {
    if (t->restating->len == 0)
        return READS_NONE;
    restating_use use = use_in_body(t, c);
    GArray *needs = g_array_new(false, false, sizeof(uint32_t));
    list_needs(needs, s, c);
    for (guint i = 0; i < needs->len; i++) {
        const GArray *definition = concept_at(s, word_at(needs, i))->clauses;
        for (guint k = 0; k < definition->len; k++)
            use = use_in_body(t, clause_at(definition, k)) == READS_NONE ? use : READS_OTHERWISE;
    }
    g_array_unref(needs);
    return use;
}
