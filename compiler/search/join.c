/* The search's join: finds the instances of a metarule that derive anything, and what each derives.
 *
 * One join serves all instances, because a metavariable is bound like any variable, by the facts that match. In
 * `P(X,Y) :- Q(X,Z), R(Z,Y)` the first step reads the tuples of every binary concept, and binds Q, X and Z. So an
 * instance without support costs nothing, and the types of the data limit the instances without being declared.
 *
 * The order of the literals is planned once, and each step gets an index of its own. Explanations need one match in one
 * grounded example instead, and have runtime/explain/match.c for that. */
#include "engine/specials.h" /* first, as its parameters would shadow the compiler's type `constant` */

#include "search/search.h"

enum { STEPS_PER_CHECK = 1 << 16, MOST_COLUMNS = LRNN_MAX_ARITY + 2 };

typedef enum {
    STEP_MATCH,  /* a positive literal */
    STEP_CHOOSE, /* binds only the metavariables of a negated literal, in each way that some fact has them */
    STEP_ABSENT, /* a negated literal */
    STEP_TEST,   /* a special literal */
} step_kind;

/* A literal's rows, by the slots that are bound before it. */
typedef struct {
    step_kind kind;
    const form_literal *literal;
    uint32_t key_slots[MOST_COLUMNS], key_width;
    uint32_t new_slots[MOST_COLUMNS], new_width;
    lrnn_names keys;
    GArray *newest; /* for each key, its last row */
    GArray *rows;   /* each is the row before it with the same key, then the values of the new slots */
    guint indexed;  /* tuples of the concept, if the literal names one */
} join_step;

struct join {
    search *s;
    clause pattern;
    join_scope scope;
    uint32_t *values; /* of the slots */
    bool *is_bound;
    GArray *steps;
    lrnn_names instances;
    GPtrArray *found;
    guint first_found;
    GArray *derived; /* where matches go instead, if it is set */
    uint32_t match_count;
};

/* ---- Indexes ---- */

/* The columns of a row are its concept, its example and its arguments. */
static uint32_t slot_of_column(const form_literal *l, uint32_t column) {
    return column == 0 ? l->predicate : column == 1 ? EXAMPLE_SLOT : l->arguments[column - 2];
}

static bool is_among(const uint32_t *slots, uint32_t count, uint32_t slot) {
    for (uint32_t i = 0; i < count; i++)
        if (slots[i] == slot)
            return true;
    return false;
}

static void choose_slots(join_step *step, const join *j) {
    for (uint32_t column = 0; column < step->literal->arity + 2; column++) {
        const uint32_t slot = slot_of_column(step->literal, column);
        if (slot_value(j->pattern, slot) != LRNN_NONE || is_among(step->key_slots, step->key_width, slot) ||
            is_among(step->new_slots, step->new_width, slot) ||
            (step->kind == STEP_CHOOSE && !is_open_slot(j->pattern.form, slot)))
            continue;
        if (j->is_bound[slot])
            step->key_slots[step->key_width++] = slot;
        else if (step->kind != STEP_ABSENT)
            step->new_slots[step->new_width++] = slot;
    }
}

/* Leaves the row in j->values, if it has the literal's constants and repeats what the literal repeats. */
static bool take_row(join *j, const form_literal *l, const uint32_t *row) {
    for (uint32_t column = 0; column < l->arity + 2; column++)
        if (slot_value(j->pattern, slot_of_column(l, column)) == LRNN_NONE)
            j->values[slot_of_column(l, column)] = row[column];
    for (uint32_t column = 0; column < l->arity + 2; column++)
        if (j->values[slot_of_column(l, column)] != row[column])
            return false;
    return true;
}

static uint32_t *gather(uint32_t *words, const join *j, const uint32_t *slots, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        words[i] = j->values[slots[i]];
    return words + count;
}

/* Counts one row against the limit on steps, and now and then looks at the clock. */
static bool take_step(search *s) {
    if (s->steps_left == 0)
        s->state = OUT_OF_STEPS;
    else if (--s->steps_left % STEPS_PER_CHECK == 0)
        has_time(s);
    return s->state == RUNNING;
}

static void index_concept(join_step *step, join *j, const concept *c, guint first, lrnn_names *chosen) {
    survey *data = j->s->data;
    uint32_t row[MOST_COLUMNS] = {c->id}, words[MOST_COLUMNS];
    for (guint i = first; i < c->tuples->len && take_step(j->s); i++) {
        read_words(row + 1, &data->tuples, word_at(c->tuples, i));
        if (!take_row(j, step->literal, row))
            continue;
        uint32_t *fresh = gather(words, j, step->key_slots, step->key_width);
        gather(fresh, j, step->new_slots, step->new_width);
        const uint32_t before = chosen->entries.count;
        if (step->kind == STEP_CHOOSE && intern_words(data, chosen, words, step->key_width + step->new_width) < before)
            continue;
        const uint32_t key = intern_words(data, &step->keys, words, step->key_width);
        if (key == step->newest->len)
            append_word(step->newest, LRNN_NONE);
        const uint32_t older = word_at(step->newest, key);
        g_array_index(step->newest, uint32_t, key) = step->rows->len;
        g_array_append_vals(g_array_append_val(step->rows, older), fresh, step->new_width);
    }
}

/* A rule that counts has visible literals, and those cannot be vectors. */
static bool can_fill(const join *j, const form_literal *l, const concept *c) {
    return c->arity == l->arity && !(c->id == SELF && l->is_negated) && !(j->pattern.form->counts && c->has_vectors);
}

/* Indexes the tuples that the concept of the literal has gained. */
static void catch_up(join_step *step, join *j, lrnn_names *chosen) {
    const concept *named = concept_at(j->s, slot_value(j->pattern, step->literal->predicate));
    index_concept(step, j, named, step->indexed, chosen);
    step->indexed = named->tuples->len;
}

static void add_step(join *j, step_kind kind, const form_literal *l) {
    join_step step = {.kind = kind, .literal = l, .newest = NEW_ARRAY(uint32_t), .rows = NEW_ARRAY(uint32_t)};
    if (kind != STEP_TEST) {
        lrnn_names chosen = {0};
        const uint32_t named = slot_value(j->pattern, l->predicate);
        choose_slots(&step, j);
        if (named != LRNN_NONE)
            catch_up(&step, j, &chosen);
        for (guint i = 0; named == LRNN_NONE && j->scope.vocabulary && i < j->scope.vocabulary->len; i++)
            if (can_fill(j, l, j->scope.vocabulary->pdata[i]))
                index_concept(&step, j, j->scope.vocabulary->pdata[i], 0, &chosen);
        lrnn_names_free(&j->s->data->heap, &chosen);
    }
    for (uint32_t i = 0; i < step.new_width; i++)
        j->is_bound[step.new_slots[i]] = true;
    g_array_append_val(j->steps, step);
}

/* ---- The order ---- */

/* Tests come as soon as they can, but after a first match has bound the example; then whatever is bound best. */
static int urgency_of(const join *j, const form_literal *l) {
    int bound = 0;
    for (uint32_t i = 0; i < l->arity; i++)
        bound += j->is_bound[l->arguments[i]];
    const int unbound = (int)l->arity - bound;
    if (l->special || l->is_negated)
        return unbound == 0 && j->is_bound[EXAMPLE_SLOT] ? INT_MAX : INT_MIN + !l->special;
    return (bound > 0) * MOST_COLUMNS - unbound;
}

static void plan_steps(join *j, uint32_t first) {
    const form *f = j->pattern.form;
    bool is_planned[MAX_BODY_LENGTH] = {0};
    for (uint32_t turn = 0; turn < f->body_count; turn++) {
        uint32_t next = LRNN_NONE;
        for (uint32_t i = 0; i < f->body_count; i++)
            if (!is_planned[i] && (next == LRNN_NONE || urgency_of(j, &f->body[i]) > urgency_of(j, &f->body[next])))
                next = i;
        next = turn == 0 && first != LRNN_NONE ? first : next;
        const form_literal *l = &f->body[next];
        is_planned[next] = true;
        if (l->is_negated && !l->special && f->open_count > 0) {
            join_step unbound = {.kind = STEP_CHOOSE, .literal = l};
            choose_slots(&unbound, j);
            if (unbound.new_width > 0)
                add_step(j, STEP_CHOOSE, l);
        }
        add_step(j, l->special ? STEP_TEST : l->is_negated ? STEP_ABSENT : STEP_MATCH, l);
    }
}

/* ---- Matching ---- */

static candidate *new_candidate(clause c) {
    return g_memdup2(&(candidate){c, NEW_ARRAY(uint32_t), NULL}, sizeof(candidate));
}

static candidate *candidate_of_match(join *j) {
    const form *f = j->pattern.form;
    const uint32_t *open = j->values + FIRST_OPEN_SLOT;
    const guint index = j->first_found + intern_words(j->s->data, &j->instances, open, f->open_count);
    if (index == j->found->len) {
        uint32_t *values = memcpy(context_new(j->s->ctx, uint32_t, f->open_count), open, f->open_count * sizeof *open);
        g_ptr_array_add(j->found, new_candidate((clause){f, values}));
    }
    return j->found->pdata[index];
}

static bool reads_own_fact(const join *j) {
    const form *f = j->pattern.form;
    for (const form_literal *l = f->body; l < f->body + f->body_count; l++) {
        bool is_own = !l->special && l->arity == f->head.arity;
        for (uint32_t i = 0; i < l->arity && is_own; i++)
            is_own = j->values[l->arguments[i]] == j->values[f->head.arguments[i]];
        if (is_own && has_word(j->scope.restating, j->values[l->predicate]))
            return true;
    }
    return false;
}

static void note_match(join *j) {
    if (j->scope.restating && reads_own_fact(j))
        return;
    survey *data = j->s->data;
    const form *f = j->pattern.form;
    uint32_t words[MOST_TUPLE_WORDS] = {j->values[EXAMPLE_SLOT]};
    gather(words + 1, j, f->head.arguments, f->head.arity);
    const uint32_t tuple = j->scope.only_known ? find_words(&data->tuples, words, 1 + f->head.arity)
                                               : intern_words(data, &data->tuples, words, 1 + f->head.arity);
    if (tuple == LRNN_NONE)
        return;
    GArray *tuples = j->derived ? j->derived : candidate_of_match(j)->tuples;
    if (!f->counts && tuples->len > 0 && word_at(tuples, tuples->len - 1) == tuple)
        return;
    g_array_append_val(tuples, tuple);
    if (++j->match_count > MOST_MATCHES || j->first_found + j->instances.entries.count > MOST_CANDIDATES ||
        data->tuples.entries.count > MOST_TUPLES || data->heap.error.status != LRNN_OK)
        j->s->state = OUT_OF_ROOM;
}

static bool passes_test(const join *j, const form_literal *l) {
    uint32_t arguments[LRNN_MAX_ARITY] = {0};
    gather(arguments, j, l->arguments, l->arity);
    return lrnn_special_holds(j->s->data->spellings, l->special, arguments, l->arity) != l->is_negated;
}

static void match_from(join *j, guint index) {
    if (index == j->steps->len) {
        note_match(j);
        return;
    }
    const join_step *step = &g_array_index(j->steps, join_step, index);
    uint32_t words[MOST_COLUMNS];
    gather(words, j, step->key_slots, step->key_width);
    const uint32_t key = find_words(&step->keys, words, step->key_width);
    if (step->kind == STEP_TEST ? passes_test(j, step->literal) : step->kind == STEP_ABSENT && key == LRNN_NONE)
        match_from(j, index + 1);
    if (key == LRNN_NONE || step->kind == STEP_ABSENT)
        return;
    for (uint32_t row = word_at(step->newest, key); row != LRNN_NONE && take_step(j->s);
         row = word_at(step->rows, row)) {
        for (uint32_t i = 0; i < step->new_width; i++)
            j->values[step->new_slots[i]] = word_at(step->rows, row + 1 + i);
        match_from(j, index + 1);
    }
}

/* ---- Candidates ---- */

/* Drops repeated tuples. A rule that counts keeps how often each came. `repeats` is all zeros, before and after. */
static void count_repeats(candidate *c, uint32_t *repeats) {
    uint32_t *tuples = &g_array_index(c->tuples, uint32_t, 0), count = 0;
    for (guint i = 0; i < c->tuples->len; i++)
        if (repeats[tuples[i]]++ == 0)
            tuples[count++] = tuples[i];
    if (c->clause.form->counts)
        c->counts = g_array_set_size(NEW_ARRAY(float), count);
    for (uint32_t i = 0; i < count; i++) {
        if (c->counts)
            g_array_index(c->counts, float, i) = (float)repeats[tuples[i]];
        repeats[tuples[i]] = 0;
    }
    g_array_set_size(c->tuples, count);
}

void candidate_free(candidate *c) {
    g_array_unref(c->tuples);
    g_clear_pointer(&c->counts, g_array_unref);
    g_free(c);
}

GPtrArray *new_candidates(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)candidate_free);
}

void close_join(join *j) {
    for (guint i = 0; i < j->steps->len; i++) {
        join_step *step = &g_array_index(j->steps, join_step, i);
        lrnn_names_free(&j->s->data->heap, &step->keys);
        g_array_unref(step->newest);
        g_array_unref(step->rows);
    }
    lrnn_names_free(&j->s->data->heap, &j->instances);
    g_array_unref(j->steps);
    g_free(j->values);
    g_free(j->is_bound);
    g_free(j);
}

static join *plan_join(search *s, clause pattern, join_scope scope, uint32_t first) {
    const form *f = pattern.form;
    join *j = g_new(join, 1);
    *j = (join){.s = s, .pattern = pattern, .scope = scope, .steps = NEW_ARRAY(join_step)};
    j->values = g_new0(uint32_t, f->slot_count + 1);
    j->is_bound = g_new0(bool, f->slot_count);
    for (uint32_t slot = 0; slot < f->slot_count; slot++)
        j->is_bound[slot] = (j->values[slot] = slot_value(pattern, slot)) != LRNN_NONE;
    plan_steps(j, first);
    return j;
}

static void run_join(join *j) {
    search *s = j->s;
    j->match_count = 0;
    if (s->state == RUNNING && s->data->heap.error.status == LRNN_OK)
        match_from(j, 0);
    s->state = s->data->heap.error.status == LRNN_OK ? s->state : OUT_OF_ROOM;
}

void find_candidates(GPtrArray *found, search *s, clause pattern, join_scope scope) {
    join *j = plan_join(s, pattern, scope, LRNN_NONE);
    j->found = found;
    j->first_found = found->len;
    run_join(j);
    for (guint i = j->first_found; i < found->len; i++)
        count_repeats(found->pdata[i], tuple_scratch(s));
    close_join(j);
}

candidate *derive_clause(search *s, clause c, join_scope scope) {
    g_autoptr(GPtrArray) found = new_candidates();
    find_candidates(found, s, c, scope);
    return found->len ? g_ptr_array_steal_index(found, 0) : new_candidate(c);
}

join *open_join(search *s, clause c, uint32_t watched) {
    return plan_join(s, c, (join_scope){0}, watched);
}

/* The first step forgets its rows once they are used. It has one key at most, as nothing is bound before it. */
void resume_join(GArray *derived, join *j) {
    for (guint i = 0; i < j->steps->len; i++)
        if (g_array_index(j->steps, join_step, i).kind == STEP_MATCH)
            catch_up(&g_array_index(j->steps, join_step, i), j, &(lrnn_names){0});
    j->derived = derived;
    run_join(j);
    join_step *first = &g_array_index(j->steps, join_step, 0);
    g_array_set_size(first->rows, 0);
    if (first->newest->len > 0)
        g_array_index(first->newest, uint32_t, 0) = LRNN_NONE;
}
