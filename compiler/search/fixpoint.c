#include "search/fixpoint.h"

typedef struct {
    concept *concept;
    GArray *has_tuple; /* of bool, by tuple */
} growing_concept;

/* A join that reads, at one literal, only what is new since it last ran. */
typedef struct {
    join *join;
    guint head; /* among the growing concepts */
} watcher;

/* LRNN_NONE if it is not among them. */
static guint find_growing(const GArray *growing, uint32_t id) {
    for (guint i = 0; i < growing->len; i++)
        if (g_array_index(growing, growing_concept, i).concept->id == id)
            return i;
    return LRNN_NONE;
}

static bool mark_tuple(GArray *has_tuple, uint32_t tuple) {
    if (tuple >= has_tuple->len)
        g_array_set_size(has_tuple, 2 * tuple + 1);
    const bool is_new = !g_array_index(has_tuple, bool, tuple);
    g_array_index(has_tuple, bool, tuple) = true;
    return is_new;
}

static GArray *list_growing(const GArray *derivations) {
    GArray *growing = g_array_new(false, false, sizeof(growing_concept));
    for (guint i = 0; i < derivations->len; i++) {
        concept *head = g_array_index(derivations, derivation, i).head;
        if (find_growing(growing, head->id) != LRNN_NONE)
            continue;
        const growing_concept added = {head, g_array_new(false, true, sizeof(bool))};
        for (guint k = 0; k < head->tuples->len; k++)
            mark_tuple(added.has_tuple, word_at(head->tuples, k));
        g_array_append_val(growing, added);
    }
    return growing;
}

/* A clause that reads nothing that grows gets one join, which finds all at its first run. */
static void add_watchers(GArray *watchers, search *s, const GArray *growing, derivation d) {
    const guint head = find_growing(growing, d.head->id), before = watchers->len;
    for (uint32_t i = 0; i < d.clause.form->body_count; i++)
        if (find_growing(growing, concept_read(d.clause, i)) != LRNN_NONE)
            g_array_append_vals(watchers, &(watcher){open_join(s, d.clause, i), head}, 1);
    if (watchers->len == before)
        g_array_append_vals(watchers, &(watcher){open_join(s, d.clause, LRNN_NONE), head}, 1);
}

void derive_all(search *s, const GArray *derivations) {
    GArray *growing = list_growing(derivations), *watchers = g_array_new(false, false, sizeof(watcher));
    GArray *derived = g_array_new(false, false, sizeof(uint32_t));
    for (guint i = 0; i < derivations->len; i++)
        add_watchers(watchers, s, growing, g_array_index(derivations, derivation, i));
    for (guint turn = 0, idle = 0; idle++ < watchers->len && s->state == GOING; turn = (turn + 1) % watchers->len) {
        const watcher *w = &g_array_index(watchers, watcher, turn);
        const growing_concept *head = &g_array_index(growing, growing_concept, w->head);
        resume_join(g_array_set_size(derived, 0), w->join);
        for (guint i = 0; i < derived->len; i++) {
            if (!mark_tuple(head->has_tuple, word_at(derived, i)))
                continue;
            g_array_append_vals(head->concept->tuples, &g_array_index(derived, uint32_t, i), 1);
            idle = 0;
        }
    }
    for (guint i = 0; i < watchers->len; i++)
        close_join(g_array_index(watchers, watcher, i).join);
    for (guint i = 0; i < growing->len; i++)
        g_array_unref(g_array_index(growing, growing_concept, i).has_tuple);
    g_array_unref(derived);
    g_array_unref(watchers);
    g_array_unref(growing);
}

GArray *derive_self(search *s, const GArray *clauses, uint32_t arity) {
    concept *self = concept_at(s, SELF);
    self->arity = arity;
    g_array_set_size(self->tuples, 0);
    GArray *derivations = g_array_new(false, false, sizeof(derivation));
    for (guint i = 0; i < clauses->len; i++)
        g_array_append_vals(derivations, &(derivation){clause_at(clauses, i), self}, 1);
    derive_all(s, derivations);
    g_array_unref(derivations);
    return self->tuples;
}
