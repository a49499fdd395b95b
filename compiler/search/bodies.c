/* The bodies that the free search grows: how one becomes a form that the matcher and the writer can read, and what a
 * set of queries is worth as the coverage of a rule. */
#include "search/grow.h"

#include <stdio.h>

#define MOST_ODDS 1e5f /* by which one rule may raise those of its queries */
#define MOST_CHANCE 0.999f
#define LEAST_CHANCE 1e-5f
#define SMALL_STEP 0.3f /* in logits: below it, the likelihood is as good as quadratic */

/* ---- Bodies ---- */

body *body_new(const sample *queries, uint32_t length) {
    body *b = g_malloc0(sizeof *b + queries->words * sizeof *b->rows + length * sizeof *b->literals);
    b->rows = (uint64_t *)(b + 1);
    b->literals = (body_literal *)(b->rows + queries->words);
    b->variable_count = queries->arity;
    b->is_measured = true;
    return b;
}

body *copy_body(const sample *queries, const body *b) {
    body *copy = body_new(queries, b->length);
    uint64_t *rows = memcpy(copy->rows, b->rows, queries->words * sizeof *rows);
    body_literal *literals = memcpy(copy->literals, b->literals, b->length * sizeof *literals);
    *copy = *b;
    copy->rows = rows;
    copy->literals = literals;
    return copy;
}

GPtrArray *new_bodies(void) {
    return g_ptr_array_new_with_free_func(g_free);
}

uint64_t digest_of_set(const uint64_t *set, uint32_t words) {
    uint64_t digest = 0;
    for (uint32_t i = 0; i < words; i++)
        digest = combine_digests(digest, set[i]);
    return digest;
}

/* ---- Forms ---- */

enum { NAME_SIZE = 8, MOST_SLOTS_OF_VARIABLES = NO_VARIABLE };

/* A form in the making, and the free room of its block. */
typedef struct {
    form *form;
    uint32_t *words;
    char *names;
    uint32_t slots[MOST_SLOTS_OF_VARIABLES]; /* of each variable */
    uint32_t uses[MOST_SLOTS_OF_VARIABLES];
    bool is_bound[MOST_SLOTS_OF_VARIABLES];
} form_draft;

static uint32_t add_slot(form *f, uint32_t value) {
    f->fixed[f->slot_count] = value;
    f->variables[f->slot_count] = value == LRNN_NONE ? "_" : NULL;
    return f->slot_count++;
}

static form_literal *add_literal(form_draft *d, const concept *read, uint32_t arity) {
    form_literal *added = &d->form->body[d->form->body_count++];
    *added = (form_literal){.predicate = read ? add_slot(d->form, read->id) : 0, .arity = arity, .arguments = d->words};
    d->words += arity;
    return added;
}

static void add_body_literal(form_draft *d, const body_literal *l) {
    const mode *m = l->mode;
    form_literal *added = add_literal(d, m->read, m->arity);
    added->special = m->special;
    added->is_negated = l->is_negated;
    added->threshold = m->threshold;
    for (uint32_t i = 0; i < m->arity; i++) {
        if (l->variables[i] == NO_VARIABLE) {
            added->arguments[i] = add_slot(d->form, m->roles[i] == ROLE_CONSTANT ? m->constants[i] : LRNN_NONE);
            continue;
        }
        const uint32_t slot = added->arguments[i] = d->slots[l->variables[i]];
        d->uses[slot - FIRST_OPEN_SLOT]++;
        d->is_bound[slot - FIRST_OPEN_SLOT] |= m->read && !l->is_negated;
    }
}

/* Applies the literals that only shape the head. */
static void shape_head(form_draft *d, const body *b, uint32_t arity) {
    form *f = d->form;
    for (const body_literal *l = b->literals; l < b->literals + b->length; l++) {
        const uint32_t gone = l->mode->kind == MODE_UNIFY ? d->slots[l->variables[1]] : LRNN_NONE;
        for (uint32_t i = 0, kept = gone == LRNN_NONE ? 0 : d->slots[l->variables[0]]; i < arity; i++)
            d->slots[i] = d->slots[i] == gone ? kept : d->slots[i];
    }
    for (const body_literal *l = b->literals; l < b->literals + b->length; l++) {
        if (l->mode->kind == MODE_FIX) {
            f->fixed[d->slots[l->variables[0]]] = l->mode->constants[1];
            f->variables[d->slots[l->variables[0]]] = NULL;
        }
    }
    f->head = (form_literal){.arity = arity, .arguments = memcpy(d->words, d->slots, arity * sizeof *d->slots)};
    d->words += arity;
    for (uint32_t i = 0; i < arity; i++)
        d->uses[d->slots[i] - FIRST_OPEN_SLOT]++;
}

static void name_variables(form_draft *d, uint32_t count) {
    for (uint32_t i = 0, named = 0; i < count; i++) {
        if (d->uses[i] < 2 || !d->form->variables[FIRST_OPEN_SLOT + i])
            continue;
        char *name = d->names + (size_t)NAME_SIZE * i;
        if (named < 26)
            *name = (char)('A' + named);
        else
            snprintf(name, NAME_SIZE, "V%u", (uint8_t)named);
        d->form->variables[FIRST_OPEN_SLOT + i] = name;
        named++;
    }
}

form *form_of_body(const sample *queries, const body *b, const concept *domain) {
    const uint32_t arity = queries->arity;
    const size_t literals = b->length + arity,
                 slots = FIRST_OPEN_SLOT + b->variable_count + literals * (MOST_ARITY + 1);
    form *f = g_malloc0(sizeof *f + literals * sizeof *f->body + slots * (sizeof *f->variables + 2 * sizeof *f->fixed) +
                        (size_t)b->variable_count * NAME_SIZE);
    *f = (form){.slot_count = FIRST_OPEN_SLOT, .asked = queries->target->atoms, .body = (form_literal *)(f + 1)};
    f->counts = b->counts;
    f->variables = (const char **)(f->body + literals);
    f->fixed = (uint32_t *)(f->variables + slots);
    f->fixed[EXAMPLE_SLOT] = LRNN_NONE;
    form_draft d = {f, f->fixed + slots, .names = (char *)(f->fixed + 2 * slots)};
    for (uint32_t i = 0; i < b->variable_count; i++)
        d.slots[i] = add_slot(f, LRNN_NONE);
    shape_head(&d, b, arity);
    for (const body_literal *l = b->literals; l < b->literals + b->length; l++)
        if (l->mode->kind == MODE_FACT || l->mode->kind == MODE_TEST)
            add_body_literal(&d, l);
    name_variables(&d, b->variable_count);
    for (uint32_t i = 0; i < arity && domain; i++)
        if (!d.is_bound[i] && d.slots[i] == FIRST_OPEN_SLOT + i)
            add_literal(&d, domain, 1)->arguments[0] = d.slots[i];
    return f;
}

matcher *matcher_of_form(const search *s, const sample *queries, const form *f, void (*visit)(void *, const uint32_t *),
                         void *user) {
    const match_options options = {.knows_head = true,
                                   .wants_all = visit != NULL,
                                   .restating = scope_of_target(queries->target).restating,
                                   .visit = visit,
                                   .user = user};
    return matcher_new(s, clause_of_form(f), options);
}

/* ---- Objectives ---- */

objective objective_new(const sample *queries) {
    return (objective){g_new0(moments, queries->count), .relevant = g_new0(uint64_t, queries->words), .price = 1,
                       .most_cost = INFINITY, .floor = -INFINITY};
}

void objective_free(objective *o) {
    g_free(o->of_row);
    g_free(o->relevant);
}

void weigh_row(objective *o, uint32_t row, moments weights) {
    o->of_row[row] = weights;
    o->total += weights;
    put_row(o->relevant, row);
}

moments sum_moments(const objective *o, const uint64_t *set, uint32_t words) {
    moments sums = {0};
    for (uint32_t i = 0; i < words; i++)
        for (uint64_t rest = set[i] & o->relevant[i]; rest; rest &= rest - 1)
            sums += o->of_row[i * 64 + (uint32_t)__builtin_ctzll(rest)];
    return sums;
}

/* How far the log-likelihood of some queries rises if they get the best common step in their logits. The queries of
 * each class are taken as if they all had one chance, which makes the best step the root of a quadratic. */
static float gain_of_step(moments sums) {
    const moments m = sums[0] >= sums[2] ? sums : (moments){sums[2], sums[3], sums[0], sums[1]};
    const float up = m[0], down = m[2] > 0 ? m[2] : 0, curvature = m[1] + m[3];
    if (up - down < SMALL_STEP * curvature || up < LEAST_CHANCE)
        return (up - down) * (up - down) / (2 * MAX(curvature, LEAST_CHANCE));
    const float p = CLAMP(m[1] / up, LEAST_CHANCE, MOST_CHANCE);
    if (down < LEAST_CHANCE)
        return -up / (1 - p) * logf(p + (1 - p) / MOST_ODDS);
    const float q = CLAMP(m[3] / down, LEAST_CHANCE, MOST_CHANCE), middle = up * (1 - q) - down * (1 - p);
    const float root = sqrtf(middle * middle + 4 * up * down * p * q);
    const float odds = middle > 0 ? (middle + root) / (2 * down * p) : 2 * up * q / (root - middle);
    return -up / (1 - p) * logf(p + (1 - p) / odds) - down / (1 - q) * logf(q + (1 - q) * odds);
}

/* The offset moves too, so the queries that a rule does not cover gain as well. */
static float gain_of(const objective *o, moments sums) {
    if (!o->is_linear)
        return gain_of_step(sums) + gain_of_step(o->total - sums);
    const float spread = sums[1] * (1 - sums[1] / o->total[1]);
    return spread > 1e-3f * sums[1] ? (sums[0] - sums[2]) * (sums[0] - sums[2]) / (2 * spread) : 0;
}

float rule_value_of(const objective *o, moments sums, float cost) {
    const float gain = gain_of(o, sums);
    return (o->only_raises && sums[0] < sums[2] ? -gain : gain) - o->price * (cost + RULE_COST);
}

float most_value_of(const objective *o, moments sums, float cost) {
    if (cost > o->most_cost || sums[0] < o->least_true || !(sums[0] + (o->only_raises ? 0 : sums[2]) > 0))
        return -INFINITY;
    if (o->is_linear)
        return MAX(sums[3], gain_of(o, sums)) - o->price * (cost + RULE_COST);
    const float raising = gain_of(o, (moments){sums[0], sums[1], 0, 0});
    const float lowering = o->only_raises ? 0 : gain_of(o, (moments){0, 0, sums[2], sums[3]});
    return MAX(raising, lowering) - o->price * (cost + RULE_COST);
}
