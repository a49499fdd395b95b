/* Concepts, the predicates that the bodies of rules can read: the tuples that each holds, the other concepts that its
 * definition needs, and the fixpoint that derives the tuples from the definition. */
#include "search/match.h"

void clear_concept(concept *c) {
    g_array_set_size(c->tuples, 0);
    g_clear_pointer(&c->rows, relation_free);
}

static void free_rows(void *object) {
    relation_free(((concept *)object)->rows);
}

concept *add_concept(search *s, const char *name, uint32_t arity) {
    concept *added = context_own(s->ctx, context_new(s->ctx, concept, 1), free_rows);
    *added = (concept){.id = s->concepts->len, .name = name, .arity = arity};
    added->tuples = context_array(s->ctx, sizeof(uint32_t));
    added->clauses = context_array(s->ctx, sizeof(clause));
    g_ptr_array_add(s->concepts, added);
    return added;
}

/* ---- Sets of tuples ---- */

uint32_t number_key(key_table *keys, uint64_t key) {
    if (2 * keys->count >= keys->mask) {
        const key_table old = *keys;
        keys->mask = MAX(2 * old.mask + 1, 15);
        keys->slots = g_new0(struct key_slot, (size_t)keys->mask + 1);
        for (uint32_t i = 0; old.slots && i <= old.mask; i++)
            if (old.slots[i].number)
                *find_slot(keys, old.slots[i].key) = old.slots[i];
        g_free(old.slots);
    }
    struct key_slot *slot = find_slot(keys, key);
    if (!slot->number)
        *slot = (struct key_slot){key, ++keys->count};
    return slot->number - 1;
}

uint32_t *tuple_scratch(search *s) {
    g_array_set_size(s->scratch, MAX(s->scratch->len, s->data->tuples.entries.count + 1));
    return &g_array_index(s->scratch, uint32_t, 0);
}

uint64_t digest_of_tuples(const GArray *tuples) {
    uint64_t digest = 0;
    FOR_EACH_VALUE (uint32_t, tuple, tuples)
        digest += lrnn_random_bits(&(lrnn_random){tuple});
    return digest;
}

void mark_tuples(uint32_t *marks, const GArray *tuples, bool is_marked) {
    FOR_EACH_VALUE (uint32_t, tuple, tuples)
        marks[tuple] = is_marked;
}

void unite_tuples(GArray *tuples, search *s, const GArray *more) {
    uint32_t *is_there = tuple_scratch(s);
    mark_tuples(is_there, tuples, true);
    FOR_EACH_VALUE (uint32_t, tuple, more)
        if (!is_there[tuple]++)
            append_word(tuples, tuple);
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
    FOR_EACH_VALUE (clause, c, clauses)
        if (is_recursive(c))
            return true;
    return false;
}

bool is_same_clause(clause a, clause b) {
    return a.form == b.form && memcmp(a.values, b.values, a.form->open_count * sizeof *a.values) == 0;
}

bool has_clause(const GArray *clauses, clause c) {
    FOR_EACH_VALUE (clause, other, clauses)
        if (is_same_clause(other, c))
            return true;
    return false;
}

void add_new_clause(GArray *clauses, clause c) {
    if (!has_clause(clauses, c))
        append_clause(clauses, c);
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
        for (; next < needs->len; next++)
            FOR_EACH_VALUE (clause, c, concept_at(s, word_at(needs, next))->clauses)
                list_direct_needs(needs, s, c);
    }
}

uint32_t count_inventions(const search *s, const GArray *ids) {
    uint32_t count = 0;
    FOR_EACH_VALUE (uint32_t, id, ids)
        count += !concept_at(s, id)->name;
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
    FOR_EACH_VALUE (uint32_t, id, needs) {
        if (concept_at(s, id)->name || (paid && has_word(paid, id)))
            continue;
        size.inventions++;
        add_size(&size, all_of(concept_at(s, id)->clauses));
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

/* One for each literal that reads a growing concept. A clause with none gets one join, which finds all at once. */
static void add_delta_joins(GArray *joins, search *s, clause c, concept *head) {
    const guint before = joins->len;
    for (uint32_t i = 0; i < c.form->body_count; i++)
        if (!c.form->body[i].special && concept_at(s, concept_read(c, i))->is_member)
            APPEND(delta_join, joins, {open_join(s, c, i), head});
    if (joins->len == before)
        APPEND(delta_join, joins, {open_join(s, c, LRNN_NONE), head});
}

/* Semi-naive evaluation: the joins take turns until none of them has added a tuple for a whole turn. */
void derive_all(search *s, concept *const *concepts, guint count) {
    g_autoptr(GArray) joins = NEW_ARRAY(delta_join);
    g_autoptr(GArray) derived = NEW_ARRAY(uint32_t);
    for (guint i = 0; i < count; i++) {
        concepts[i]->is_member = g_array_new(false, true, sizeof(bool));
        FOR_EACH_VALUE (uint32_t, tuple, concepts[i]->tuples)
            note_member(concepts[i], tuple);
    }
    for (guint i = 0; i < count; i++)
        FOR_EACH_VALUE (clause, c, concepts[i]->clauses)
            add_delta_joins(joins, s, c, concepts[i]);
    for (guint turn = 0, idle = 0; idle++ < joins->len && s->state == RUNNING; turn = (turn + 1) % joins->len) {
        const delta_join next = g_array_index(joins, delta_join, turn);
        resume_join(g_array_set_size(derived, 0), next.join);
        FOR_EACH_VALUE (uint32_t, tuple, derived) {
            if (note_member(next.head, tuple)) {
                append_word(next.head->tuples, tuple);
                idle = 0;
            }
        }
    }
    FOR_EACH_VALUE (delta_join, done, joins)
        close_join(done.join);
    for (guint i = 0; i < count; i++)
        g_clear_pointer(&concepts[i]->is_member, g_array_unref);
}

GArray *derive_self(search *s, const GArray *clauses, uint32_t arity) {
    concept *self = concept_at(s, SELF);
    self->arity = arity;
    clear_concept(self);
    g_array_append_vals(g_array_set_size(self->clauses, 0), clauses->data, clauses->len);
    derive_all(s, &self, 1);
    return self->tuples;
}
