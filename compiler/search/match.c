/* A backtracking join over indexed rows.
 *
 * A metavariable is bound like any variable, by the facts that match. In `P(X,Y) :- Q(X,Z), R(Z,Y)` the first step
 * reads the rows of every binary concept, and binds Q, X and Z. So an instance without support costs nothing.
 *
 * The order of the literals is planned once. Where only truth matters, the join stops at its first match, and a step
 * that fails jumps back over all steps that have no bearing on it. So `car(T,A), long(A), car(T,B), open(B)` costs the
 * sum of its two halves, and not their product. */
#include "engine/specials.h" /* first, as its parameters would shadow the compiler's type `constant` */

#include "search/match.h"

enum { STEPS_PER_CHECK = 1 << 16, LEAST_CAPACITY_BITS = 4 };

/* ---- Relations ---- */

static relation *relation_new(uint32_t arity) {
    relation *r = g_new0(relation, 1);
    r->width = FIRST_ARGUMENT_COLUMN + arity;
    r->indexes = g_new0(column_index, r->width);
    return r;
}

void relation_free(relation *r) {
    for (uint32_t column = 0; r && column < r->width; column++) {
        g_free(r->indexes[column].buckets);
        g_free(r->indexes[column].older);
    }
    if (r) {
        g_free(r->indexes);
        g_free(r->rows);
    }
    g_free(r);
}

static bucket *bucket_of(const relation *r, uint32_t column, uint32_t example, uint32_t value) {
    return &r->indexes[column].buckets[((value + example * 0x2545F491u) * 0x9E3779B1u) >> r->shift];
}

static void index_row(relation *r, uint32_t row) {
    const uint32_t *words = row_of(r, row);
    for (uint32_t column = EXAMPLE_COLUMN; column < r->width; column++) {
        bucket *b = bucket_of(r, column, words[EXAMPLE_COLUMN], words[column]);
        r->indexes[column].chain_count += b->size == 0;
        r->indexes[column].older[row] = b->size++ ? b->newest : LRNN_NONE;
        b->newest = row;
    }
}

static void reserve_rows(relation *r, uint32_t count) {
    if (count <= r->capacity && r->capacity > 0)
        return;
    const uint32_t bits = MAX(g_bit_storage(count), LEAST_CAPACITY_BITS);
    r->capacity = 1u << bits;
    r->shift = 32 - bits;
    r->rows = g_renew(uint32_t, r->rows, (size_t)r->capacity * r->width);
    for (column_index *index = r->indexes + EXAMPLE_COLUMN; index < r->indexes + r->width; index++) {
        g_free(index->buckets);
        *index = (column_index){g_new0(bucket, r->capacity), g_renew(uint32_t, index->older, r->capacity), 0};
    }
    for (uint32_t row = 0; row < r->count; row++)
        index_row(r, row);
}

static void add_rows(relation *r, const search *s, const concept *c, guint first) {
    reserve_rows(r, r->count + c->tuples->len - first);
    for (guint i = first; i < c->tuples->len; i++) {
        uint32_t *words = r->rows + (size_t)r->count * r->width;
        words[CONCEPT_COLUMN] = c->id;
        read_words(words + EXAMPLE_COLUMN, &s->data->tuples, word_at(c->tuples, i));
        index_row(r, r->count++);
    }
}

const relation *relation_of(const search *s, concept *c) {
    if (!c->rows)
        c->rows = relation_new(c->arity);
    add_rows(c->rows, s, c, c->rows->count);
    return c->rows;
}

static const relation *merged_relation(merged_relations *merged, const search *s, uint32_t arity) {
    if (merged->of_arity[arity])
        return merged->of_arity[arity];
    relation *r = merged->of_arity[arity] = relation_new(arity);
    uint32_t count = 0;
    FOR_EACH (const concept, c, merged->concepts)
        count += c->arity == arity ? c->tuples->len : 0;
    reserve_rows(r, count);
    FOR_EACH (const concept, c, merged->concepts)
        if (c->arity == arity)
            add_rows(r, s, c, 0);
    return r;
}

void merged_relations_clear(merged_relations *merged) {
    for (size_t i = 0; i < G_N_ELEMENTS(merged->of_arity); i++)
        g_clear_pointer(&merged->of_arity[i], relation_free);
}

/* ---- Plans ---- */

typedef enum {
    STEP_MATCH,  /* a positive literal */
    STEP_CHOOSE, /* binds only the metavariables of a negated literal, in each way that some fact has them */
    STEP_ABSENT, /* a negated literal */
    STEP_TEST,   /* a special literal */
} step_kind;

typedef struct {
    uint32_t column, slot;
    bool binds; /* else the row must have the slot's value */
} column_use;

typedef struct {
    step_kind kind;
    const form_literal *literal;
    const relation *rows; /* NULL if earlier steps choose the concept */
    relation *choices;    /* the rows of STEP_CHOOSE, which owns them */
    column_use *uses;     /* those of slots that are bound before the step come first */
    uint32_t use_count, key_count;
    bool knows_example, binds_predicate, binds_variable;
    int back; /* the latest step that binds anything that this step or a later one reads, or -1 */
} match_step;

enum { UNBOUND = -2, BOUND_AT_START = -1 };

struct matcher {
    const search *s;
    clause pattern;
    match_options options;
    uint32_t *values; /* of the slots */
    int *bound_at;    /* for each slot: the step that binds it, UNBOUND or BOUND_AT_START */
    match_step *steps;
    int step_count;
    int first_existential; /* from this step on, one match is enough */
    uint32_t seen_rows;    /* of the watched literal */
    uint64_t steps_taken, last_step;
    lrnn_random random;
};

static uint32_t slot_of_column(const form_literal *l, uint32_t column) {
    return column == CONCEPT_COLUMN   ? l->predicate
           : column == EXAMPLE_COLUMN ? EXAMPLE_SLOT
                                      : l->arguments[column - FIRST_ARGUMENT_COLUMN];
}

static uint32_t width_of(const form_literal *l) {
    return FIRST_ARGUMENT_COLUMN + l->arity;
}

static bool is_positive(const form_literal *l) {
    return !l->special && !l->is_negated;
}

static const relation *rows_of_literal(const matcher *m, const form_literal *l) {
    const uint32_t named = slot_value(m->pattern, l->predicate);
    return named != LRNN_NONE ? relation_of(m->s, concept_at(m->s, named))
                              : merged_relation(m->options.open, m->s, l->arity);
}

/* One row for each way in which the literal's rows fill its metavariables. */
static relation *list_choices(const matcher *m, const form_literal *l) {
    const relation *all = rows_of_literal(m, l);
    relation *choices = relation_new(l->arity);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (uint32_t row = 0; row < all->count; row++) {
        uint64_t digest = 1;
        for (uint32_t column = 0; column < all->width; column++) {
            const uint32_t slot = slot_of_column(l, column);
            if (slot != EXAMPLE_SLOT && !m->pattern.form->variables[slot])
                digest = combine_digests(digest, row_of(all, row)[column]);
        }
        if (!add_digest(seen, digest))
            continue;
        reserve_rows(choices, choices->count + 1);
        memcpy(choices->rows + (size_t)choices->count * all->width, row_of(all, row), all->width * sizeof *all->rows);
        index_row(choices, choices->count++);
    }
    return choices;
}

static bool step_reads(const matcher *m, const match_step *step, uint32_t slot) {
    if (step->kind == STEP_CHOOSE)
        return slot != EXAMPLE_SLOT && !m->pattern.form->variables[slot];
    return step->kind == STEP_MATCH || m->bound_at[slot] != UNBOUND;
}

static void list_uses(match_step *step, matcher *m) {
    const form_literal *l = step->literal;
    const uint32_t first = step->rows && !step->choices && slot_value(m->pattern, l->predicate) != LRNN_NONE;
    step->uses = g_new(column_use, width_of(l));
    for (uint32_t column = width_of(l); column-- > first;) {
        const uint32_t slot = slot_of_column(l, column);
        if (step_reads(m, step, slot) && m->bound_at[slot] != UNBOUND)
            step->uses[step->use_count++] = (column_use){column, slot, false};
        step->key_count += column >= FIRST_ARGUMENT_COLUMN && step_reads(m, step, slot) && m->bound_at[slot] != UNBOUND;
    }
    for (uint32_t column = first; column < width_of(l); column++) {
        const uint32_t slot = slot_of_column(l, column);
        const bool binds = m->bound_at[slot] == UNBOUND;
        if (!step_reads(m, step, slot) || !(binds || m->bound_at[slot] == m->step_count))
            continue;
        step->uses[step->use_count++] = (column_use){column, slot, binds};
        step->binds_predicate |= column == CONCEPT_COLUMN;
        step->binds_variable |= m->pattern.form->variables[slot] != NULL;
        m->bound_at[slot] = m->step_count;
    }
}

static void add_step(matcher *m, step_kind kind, const form_literal *l) {
    match_step *step = &m->steps[m->step_count];
    *step = (match_step){kind, l, .knows_example = kind != STEP_CHOOSE && m->bound_at[EXAMPLE_SLOT] != UNBOUND};
    if (kind == STEP_CHOOSE) {
        step->rows = step->choices = list_choices(m, l);
    } else if (kind != STEP_TEST && m->bound_at[l->predicate] > BOUND_AT_START) {
        FOR_EACH (concept, c, m->options.open->concepts)
            if (c->arity == l->arity)
                relation_of(m->s, c);
    } else if (kind != STEP_TEST) {
        step->rows = rows_of_literal(m, l);
    }
    if (kind != STEP_TEST)
        list_uses(step, m);
    m->step_count++;
}

static bool has_slot(const form_literal *l, uint32_t slot) {
    for (uint32_t i = 0; i < l->arity; i++)
        if (l->arguments[i] == slot)
            return true;
    return false;
}

/* A test or a negation waits for the example, and for each variable that a positive literal will bind. */
static bool is_ready(const matcher *m, const form_literal *l) {
    const form *f = m->pattern.form;
    for (uint32_t i = 0; i < l->arity; i++) {
        const bool is_unbound = m->bound_at[l->arguments[i]] == UNBOUND;
        for (const form_literal *other = f->body; other < f->body + f->body_count && is_unbound; other++)
            if (other != l && !other->special && (l->special || !other->is_negated) && has_slot(other, l->arguments[i]))
                return false;
    }
    return m->bound_at[EXAMPLE_SLOT] != UNBOUND;
}

/* About how many rows a positive literal would match now. */
static double expected_rows(const matcher *m, const form_literal *l) {
    const relation *r = rows_of_literal(m, l);
    const double examples = MAX(r->indexes[EXAMPLE_COLUMN].chain_count, 1);
    double rows = m->bound_at[EXAMPLE_SLOT] == UNBOUND ? r->count : r->count / examples;
    for (uint32_t i = 0; i < l->arity; i++)
        if (m->bound_at[l->arguments[i]] != UNBOUND)
            rows /= MAX(r->indexes[FIRST_ARGUMENT_COLUMN + i].chain_count / examples, 1);
    return rows;
}

/* Labels the literals, so that two have one label if unbound variables link them. */
static void label_components(uint32_t *labels, const matcher *m) {
    const form *f = m->pattern.form;
    for (uint32_t i = 0; i < f->body_count; i++) {
        labels[i] = i;
        for (const uint32_t *slot = f->body[i].arguments; slot < f->body[i].arguments + f->body[i].arity; slot++) {
            for (uint32_t k = 0; k < i && m->bound_at[*slot] == UNBOUND; k++) {
                const uint32_t joined = has_slot(&f->body[k], *slot) ? labels[k] : i;
                for (uint32_t earlier = 0; earlier < i && joined != i; earlier++)
                    labels[earlier] = labels[earlier] == joined ? i : labels[earlier];
            }
        }
    }
}

/* Tests come as soon as they can. One component is finished before the next, and in it the fewest rows come first. */
static void plan_steps(matcher *m) {
    const form *f = m->pattern.form;
    bool is_planned[MAX_BODY_LENGTH] = {0};
    uint32_t labels[MAX_BODY_LENGTH], label = LRNN_NONE;
    label_components(labels, m);
    for (uint32_t turn = 0; turn < f->body_count; turn++) {
        uint32_t next = 0;
        double least = INFINITY;
        for (uint32_t i = 0; i < f->body_count; i++) {
            const form_literal *l = &f->body[i];
            const double cost = is_planned[i]             ? INFINITY
                                : l == m->options.watched ? -2
                                : is_positive(l)          ? expected_rows(m, l) + (labels[i] == label ? 0 : 0x1p32)
                                : is_ready(m, l)          ? -1
                                                          : 0x1p40 * (1 + !!l->special);
            next = cost < least ? i : next;
            least = fmin(cost, least);
        }
        const form_literal *l = &f->body[next];
        is_planned[next] = true;
        label = is_positive(l) ? labels[next] : label;
        bool chooses = false;
        for (uint32_t column = 0; column < width_of(l) && l->is_negated && !l->special; column++)
            chooses |= is_open_slot(f, slot_of_column(l, column)) && m->bound_at[slot_of_column(l, column)] == UNBOUND;
        if (chooses)
            add_step(m, STEP_CHOOSE, l);
        add_step(m, l->special ? STEP_TEST : l->is_negated ? STEP_ABSENT : STEP_MATCH, l);
    }
}

static void plan_jumps(matcher *m) {
    const form *f = m->pattern.form;
    for (int at = 0; at < m->step_count; at++) {
        int back = m->options.restating ? at - 1 : -1;
        for (const match_step *later = m->steps + at; later < m->steps + m->step_count; later++) {
            for (uint32_t column = 0; column < width_of(later->literal); column++) {
                const int source = m->bound_at[slot_of_column(later->literal, column)];
                back = source < at ? MAX(back, source) : back;
            }
        }
        m->steps[at].back = back;
    }
    for (uint32_t slot = 0; slot < f->slot_count; slot++)
        if (slot == EXAMPLE_SLOT || is_open_slot(f, slot) || has_slot(&f->head, slot))
            m->first_existential = MAX(m->first_existential, m->bound_at[slot] + 1);
    m->first_existential = m->options.wants_all ? m->step_count : m->first_existential;
}

matcher *matcher_new(const search *s, clause pattern, match_options options) {
    const form *f = pattern.form;
    matcher *m = g_new(matcher, 1);
    *m =
        (matcher){s, pattern, options, .values = g_new(uint32_t, f->slot_count), .bound_at = g_new(int, f->slot_count)};
    m->steps = g_new(match_step, 2L * f->body_count);
    for (uint32_t slot = 0; slot < f->slot_count; slot++) {
        m->values[slot] = slot_value(pattern, slot);
        const bool is_given = options.knows_head && (slot == EXAMPLE_SLOT || has_slot(&f->head, slot));
        m->bound_at[slot] = is_given || m->values[slot] != LRNN_NONE ? BOUND_AT_START : UNBOUND;
    }
    plan_steps(m);
    plan_jumps(m);
    return m;
}

void matcher_free(matcher *m) {
    for (int i = 0; i < m->step_count; i++) {
        relation_free(m->steps[i].choices);
        g_free(m->steps[i].uses);
    }
    g_free(m->steps);
    g_free(m->values);
    g_free(m->bound_at);
    g_free(m);
}

/* ---- Matching ---- */

/* What match_from returns, unless it is the step at which to go on after a failure. */
enum { FOUND = INT_MAX, STOPPED = -2 };

static bool reads_own_fact(const matcher *m) {
    const form *f = m->pattern.form;
    for (const form_literal *l = f->body; l < f->body + f->body_count; l++) {
        bool is_own = is_positive(l) && l->arity == f->head.arity;
        for (uint32_t i = 0; i < l->arity && is_own; i++)
            is_own = m->values[l->arguments[i]] == m->values[f->head.arguments[i]];
        if (is_own && has_word(m->options.restating, m->values[l->predicate]))
            return true;
    }
    return false;
}

static bool passes_test(const matcher *m, const form_literal *l) {
    uint32_t arguments[LRNN_MAX_ARITY];
    arguments[0] = arguments[1] = arguments[2] = 0;
    for (uint32_t i = 0; i < l->arity; i++)
        arguments[i] = m->values[l->arguments[i]];
    return lrnn_special_holds(m->s->data->spellings, l->special, arguments, l->arity) != l->is_negated;
}

/* Binds the step's slots to the row, if the row fits. */
static bool take_row(matcher *m, const match_step *step, const relation *r, uint32_t row) {
    const uint32_t *words = row_of(r, row);
    for (const column_use *use = step->uses; use < step->uses + step->use_count; use++) {
        if (use->binds)
            m->values[use->slot] = words[use->column];
        else if (m->values[use->slot] != words[use->column])
            return false;
    }
    if (!step->binds_predicate && !step->literal->threshold.sign)
        return true;
    /* A rule that counts has visible literals, and those cannot be vectors. */
    const concept *read = concept_at(m->s, words[CONCEPT_COLUMN]);
    if (step->binds_predicate)
        return !(read->id == SELF && step->literal->is_negated) && !(m->pattern.form->counts && read->has_vectors);
    return passes_threshold(read, row, step->literal->threshold);
}

/* The rows that a step must try: a chain, or else all rows from `row` down to `end`. */
typedef struct {
    uint32_t row, end, size;
    const uint32_t *older;
} cursor;

static cursor open_cursor(const matcher *m, const match_step *step, const relation *r) {
    if (!step->knows_example) {
        const uint32_t first = step->literal == m->options.watched ? m->seen_rows : 0;
        return (cursor){r->count - 1, first - 1, r->count - first, NULL};
    }
    const uint32_t example = m->values[EXAMPLE_SLOT];
    uint32_t column = step->key_count ? step->uses[0].column : EXAMPLE_COLUMN;
    const bucket *shortest = bucket_of(r, column, example, step->key_count ? m->values[step->uses[0].slot] : example);
    for (const column_use *use = step->uses + 1; use < step->uses + step->key_count && shortest->size > 1; use++) {
        const bucket *b = bucket_of(r, use->column, example, m->values[use->slot]);
        column = b->size < shortest->size ? use->column : column;
        shortest = b->size < shortest->size ? b : shortest;
    }
    return (cursor){shortest->size ? shortest->newest : LRNN_NONE, LRNN_NONE, shortest->size, r->indexes[column].older};
}

static int match_from(matcher *m, int at) {
    if (at == m->step_count) {
        if (m->options.restating && reads_own_fact(m))
            return at - 1;
        if (m->options.visit)
            m->options.visit(m->options.user, m->values);
        return FOUND;
    }
    const match_step *step = &m->steps[at];
    if (step->kind == STEP_TEST)
        return passes_test(m, step->literal) ? match_from(m, at + 1) : step->back;
    if (!step->rows && step->kind == STEP_ABSENT && m->values[step->literal->predicate] == SELF)
        return step->back;
    const relation *r = step->rows ? step->rows : concept_at(m->s, m->values[step->literal->predicate])->rows;
    const cursor c = open_cursor(m, step, r);
    const bool samples = m->options.fan && c.size > m->options.fan && step->binds_variable;
    int result = step->back;
    for (uint32_t row = c.row; row != c.end; row = c.older ? c.older[row] : row - 1) {
        if (++m->steps_taken > m->last_step || (m->steps_taken % STEPS_PER_CHECK == 0 && is_late(m->s)))
            return STOPPED;
        if (!take_row(m, step, r, row) || (samples && lrnn_random_below(&m->random, c.size) >= m->options.fan))
            continue;
        if (step->kind == STEP_ABSENT)
            return step->back;
        const int inner = match_from(m, at + 1);
        if (inner == FOUND ? at >= m->first_existential : inner < at)
            return inner;
        result = inner == FOUND ? FOUND : result;
    }
    return step->kind == STEP_ABSENT ? match_from(m, at + 1) : result;
}

/* False if the head has another constant, or repeats a variable where the atom repeats nothing. */
static bool bind_head(matcher *m, const uint32_t *head) {
    const form_literal *l = &m->pattern.form->head;
    m->values[EXAMPLE_SLOT] = head[0];
    for (uint32_t i = 0; i < l->arity; i++)
        if (slot_value(m->pattern, l->arguments[i]) == LRNN_NONE)
            m->values[l->arguments[i]] = head[1 + i];
    for (uint32_t i = 0; i < l->arity; i++)
        if (m->values[l->arguments[i]] != head[1 + i])
            return false;
    return true;
}

match_result run_match(matcher *m, const uint32_t *head, uint64_t most_steps) {
    m->last_step = m->steps_taken + MIN(most_steps, UINT64_MAX - m->steps_taken);
    const int result = !head || bind_head(m, head) ? match_from(m, 0) : -1;
    if (m->options.watched)
        m->seen_rows = m->steps[0].rows->count;
    return result == FOUND ? MATCHED : result == STOPPED ? CUT_SHORT : NO_MATCH;
}

void stop_match(matcher *m) {
    m->last_step = 0;
}

uint64_t steps_taken(const matcher *m) {
    return m->steps_taken;
}
