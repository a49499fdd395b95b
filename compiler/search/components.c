/* Grows components, one literal longer at each level.
 *
 * To extend a component, its matches are enumerated once. At each match, every choice of variables that modes can take
 * as inputs (a site) looks up the mask of the modes that hold there. That gives the coverage of all extensions at once.
 *
 * An extension is dropped if no rule that it could become would pass the floor. Of the rest, each level extends as
 * many as the effort allows. A literal such as `size(P,S)` gains nothing until a later one uses S, so the most
 * promising components would crowd out all that look further. Components therefore compete first within their niche. */
#include "engine/specials.h" /* first, as its parameters would shadow the compiler's type `constant` */

#include "search/grow.h"

enum { KEPT_LINKS = 64, KEPT_FILTERS = 16, KEPT_OF_SCALE = 2, MEASURED_AFTER_SAMPLING = 4, MOST_OF_ROOT = 4096 };
enum { BATCH = 16, MOST_OF_LEVEL = 4096, LEAST_STEPS = 128, MOST_STEPS = 4096, MEASURING_STEPS = 1 << 16 };
enum { WORK_OF_CHILD = 100, WORK_OF_STEP = 2, LEVEL_SHARE = 3 };

/* ---- Shapes ---- */

static uint64_t digest_of_literal(const body_literal *l, const uint64_t *colours) {
    uint64_t digest = l->mode->digest + l->is_negated;
    for (uint32_t i = 0; i < l->mode->arity; i++)
        digest = combine_digests(digest, l->variables[i] == NO_VARIABLE ? 0 : colours[l->variables[i]]);
    return digest;
}

/* By colour refinement: a variable is known by the literals that it stands in, and a literal by its variables. */
static uint64_t digest_of_body(const body *b, uint32_t arity, bool only_links) {
    uint64_t colours[MOST_VARIABLES] = {0}, total = 0;
    for (uint32_t i = 0; i < arity; i++)
        colours[i] = i + 1;
    for (int round = 0; round < 3; round++) {
        uint64_t next[MOST_VARIABLES] = {0};
        total = 0;
        for (const body_literal *l = b->literals; l < b->literals + b->length; l++) {
            if (only_links && (!l->mode->links || l->is_negated))
                continue;
            const uint64_t digest = digest_of_literal(l, colours);
            total += digest;
            for (uint32_t i = 0; i < l->mode->arity; i++)
                if (l->variables[i] != NO_VARIABLE)
                    next[l->variables[i]] += combine_digests(digest, i);
        }
        memcpy(colours + arity, next + arity, (b->variable_count - arity) * sizeof *next);
    }
    return total;
}

/* ---- Sites ---- */

typedef struct {
    const signature *signature;
    uint8_t inputs[MOST_INPUTS];
    uint32_t start; /* of its words in a row of masks */
    uint64_t last_key;
} site;

/* The extending of one component. A row of masks has the words of all sites for the modes that hold at some match of a
 * query, and then the same for those that fail at some match. A bit of it is a choice of one extension. */
typedef struct { // NOLINT(clang-analyzer-optin.performance.Padding): the fields go by subject, and these are few
    const grower *grower;
    const objective *objective;
    const body *parent;
    uint64_t most_steps; /* for one query */

    GArray *sites;
    uint32_t width;  /* of half a row */
    GArray *covered; /* the queries that it has matches for */
    uint64_t *masks; /* a row for each */
    uint64_t *current;
    uint64_t match_count, work;
    bool is_sampled; /* some query had too many matches */
    GPtrArray *children;
} extension;

static site *site_at(const extension *e, guint index) {
    return &g_array_index(e->sites, site, index);
}

static void add_site(extension *e, signature_kind kind, const uint32_t *types, const uint8_t *inputs, uint32_t count) {
    uint32_t own[MOST_INPUTS] = {0};
    bool is_connected = e->parent->length == 0, repeats = false;
    for (uint32_t i = 0; i < count; i++) {
        own[i] = types[inputs[i]];
        is_connected |= inputs[i] >= e->grower->queries->arity;
        repeats |= memchr(inputs, inputs[i], i) != NULL;
    }
    const signature *sig = is_connected ? find_signature(e->grower->language, kind, own, count) : NULL;
    if (!sig || (repeats && !sig->repeats))
        return;
    site added = {sig, .start = e->width};
    memcpy(added.inputs, inputs, count);
    g_array_append_val(e->sites, added);
    e->width += sig->width;
}

static void list_sites(extension *e) {
    const body *b = e->parent;
    uint32_t types[MOST_VARIABLES] = {0};
    memcpy(types, e->grower->queries->head_types, e->grower->queries->arity * sizeof *types);
    for (const body_literal *l = b->literals; l < b->literals + b->length; l++)
        for (uint32_t i = 0; i < l->mode->arity; i++)
            if (l->variables[i] != NO_VARIABLE)
                types[l->variables[i]] = l->mode->types[i];
    uint8_t v[MOST_INPUTS] = {0};
    add_site(e, BY_FACTS, types, v, 0);
    for (v[0] = 0; v[0] < b->variable_count; v[0]++) {
        add_site(e, BY_FACTS, types, v, 1);
        add_site(e, BY_CONSTANT, types, v, 1);
        for (v[1] = 0; v[1] < b->variable_count; v[1]++) {
            add_site(e, BY_FACTS, types, v, 2);
            if (v[0] < v[1])
                add_site(e, BY_COMPARING, types, v, 2);
            for (v[2] = 0; v[2] < b->variable_count && e->grower->language->most_inputs == MOST_INPUTS; v[2]++)
                add_site(e, BY_FACTS, types, v, MOST_INPUTS);
        }
    }
}

/* ---- Matches ---- */

static uint64_t compare_inputs(const extension *e, const signature *sig, uint32_t a, uint32_t b) {
    if (a == b)
        return 1 << UNIFIES | 1 << IS_AT_MOST | 1 << IS_AT_LEAST;
    if (sig->modes->len <= IS_LESS)
        return 1 << DIFFERS;
    const int order = lrnn_compare(e->grower->language->s->data->spellings, a, b);
    return order < 0   ? 1 << DIFFERS | 1 << IS_LESS | 1 << IS_AT_MOST
           : order > 0 ? 1 << DIFFERS | 1 << IS_GREATER | 1 << IS_AT_LEAST
                       : 1 << IS_AT_MOST | 1 << IS_AT_LEAST;
}

static void note_masks(void *user, const uint32_t *values) {
    extension *e = user;
    e->match_count++;
    for (site *at = site_at(e, 0), *end = at + e->sites->len; at < end; at++) {
        const signature *sig = at->signature;
        uint32_t inputs[MOST_INPUTS] = {0};
        for (uint32_t i = 0; i < sig->input_count; i++)
            inputs[i] = values[FIRST_OPEN_SLOT + at->inputs[i]];
        const uint64_t key = key_of_inputs(sig->kind == BY_FACTS ? values[EXAMPLE_SLOT] : 0, inputs);
        if (key == at->last_key)
            continue;
        at->last_key = key;
        const uint64_t compared = sig->kind == BY_COMPARING ? compare_inputs(e, sig, inputs[0], inputs[1]) : 0;
        const uint64_t *mask = sig->kind == BY_COMPARING ? &compared : mask_of(sig, key);
        for (uint32_t i = 0; i < sig->width; i++) {
            e->current[at->start + i] |= mask[i];
            e->current[e->width + at->start + i] |= ~mask[i];
        }
    }
}

static void match_parent(extension *e) {
    const sample *queries = e->grower->queries;
    g_autofree form *f = form_of_body(queries, e->parent, NULL);
    matcher *m = matcher_of_form(e->grower->language->s, queries, f, note_masks, e);
    FOR_EACH_BIT (row, e->parent->rows, queries->words)
        append_word(e->covered, (uint32_t)row);
    e->masks = g_new0(uint64_t, (size_t)e->covered->len * 2 * e->width + 1);
    FOR_EACH_VALUE (uint32_t, query, e->covered) {
        e->current = e->masks + (size_t)query_at * 2 * e->width;
        for (guint i = 0; i < e->sites->len; i++)
            site_at(e, i)->last_key = UINT64_MAX;
        e->is_sampled |= run_match(m, head_of(queries, query), e->most_steps) == CUT_SHORT;
    }
    e->work += steps_taken(m) * WORK_OF_STEP + e->match_count * (e->sites->len + e->width) / 2 +
               (uint64_t)e->covered->len * e->width;
    matcher_free(m);
}

/* Finds the child's rows by a join of its own, unless that too has too many steps. */
static void measure_child(extension *e, body *child) {
    const sample *queries = e->grower->queries;
    g_autofree form *f = form_of_body(queries, child, NULL);
    g_autofree uint64_t *rows = g_new0(uint64_t, queries->words);
    matcher *m = matcher_of_form(e->grower->language->s, queries, f, NULL, NULL);
    match_result result = NO_MATCH;
    for (guint i = 0; i < e->covered->len && result != CUT_SHORT; i++) {
        const uint64_t allowed = MEASURING_STEPS + 2 * e->most_steps * i - steps_taken(m);
        if ((result = run_match(m, head_of(queries, word_at(e->covered, i)), allowed)) == MATCHED)
            put_row(rows, word_at(e->covered, i));
    }
    e->work += steps_taken(m) * WORK_OF_STEP;
    matcher_free(m);
    if (result == CUT_SHORT)
        return;
    memcpy(child->rows, rows, queries->words * sizeof *rows);
    const moments sums = sum_moments(e->objective, rows, queries->words);
    child->promise = rule_value_of(e->objective, sums, child->cost);
    child->bound = most_value_of(e->objective, sums, child->cost);
    child->is_measured = true;
}

/* ---- Children ---- */

typedef struct {
    const site *site;
    const mode *mode;
    bool is_negated;
    uint32_t bit;
    float promise, bound;
} choice;

static body_literal literal_of(const choice *c, uint32_t first_new) {
    body_literal l = {c->mode, c->is_negated, {0}};
    for (uint32_t i = 0, input = 0; i < c->mode->arity; i++)
        l.variables[i] = c->mode->roles[i] == ROLE_INPUT                      ? c->site->inputs[input++]
                         : c->mode->roles[i] == ROLE_OUTPUT && !c->is_negated ? (uint8_t)first_new++
                                                                              : NO_VARIABLE;
    return l;
}

/* Whether the literal's new variables could only repeat some that the body has. */
static bool repeats_function(const body *b, const choice *c) {
    const body_literal added = literal_of(c, b->variable_count);
    for (const body_literal *l = b->literals; l < b->literals + b->length; l++) {
        bool is_same = l->mode->read == c->mode->read && !l->is_negated;
        for (uint32_t i = 0; i < c->mode->arity && is_same; i++)
            is_same = c->mode->roles[i] != ROLE_INPUT || l->variables[i] == added.variables[i];
        if (is_same)
            return true;
    }
    return false;
}

static bool reads_restating(const extension *e, const mode *m) {
    return m->read && has_word(e->grower->queries->target->restating, m->read->id);
}

/* `ever` is the union of all rows of masks. A literal that never fails is of no use, unless it brings variables. */
static bool is_allowed(const extension *e, const choice *c, const uint64_t *ever) {
    const mode *m = c->mode;
    const uint32_t half = 64 * e->width;
    if (!has_row(ever, c->bit) || (e->parent->length > 0 && (m->kind == MODE_FIX || m->kind == MODE_UNIFY)))
        return false;
    if (m->read && rests_on_restating(e->grower->language->s, e->grower->queries->target, m->read))
        return false;
    if (c->is_negated)
        return m->is_negatable && has_row(ever, c->bit - half) && !reads_restating(e, m);
    if (m->output_count == 0)
        return has_row(ever, c->bit + half);
    return e->parent->variable_count + m->output_count <= MOST_VARIABLES &&
           !(m->links && m->fan == 1 && repeats_function(e->parent, c));
}

static int compare_choices(const void *left, const void *right) {
    return ORDER(((const choice *)right)->promise, ((const choice *)left)->promise);
}

static GArray *list_allowed(extension *e) {
    const uint32_t words = 2 * e->width;
    g_autofree uint64_t *ever = g_new0(uint64_t, words + 1);
    for (size_t at = 0; at < e->covered->len; at++)
        for (uint32_t i = 0; i < words; i++)
            ever[i] |= e->masks[at * words + i];
    GArray *choices = NEW_ARRAY(choice);
    for (uint32_t is_negated = 0; is_negated < 2; is_negated++) {
        for (const site *at = site_at(e, 0); at < site_at(e, 0) + e->sites->len; at++) {
            const uint32_t start = at->start + is_negated * e->width;
            FOR_EACH_BIT (bit, ever + at->start, at->signature->width) {
                if (bit >= at->signature->modes->len)
                    continue;
                const choice c = {at, at->signature->modes->pdata[bit], is_negated, .bit = 64 * start + (uint32_t)bit};
                if (is_allowed(e, &c, ever))
                    g_array_append_val(choices, c);
            }
        }
    }
    return choices;
}

/* Leaves those that may pass the floor, the most promising first. */
static void score_choices(GArray *choices, extension *e) {
    const objective *o = e->objective;
    const uint32_t words = 2 * e->width;
    g_autofree uint64_t *allowed = g_new0(uint64_t, words + 1);
    g_autofree moments *sums = g_new(moments, 64 * (size_t)words + 1);
    FOR_EACH_VALUE (choice, c, choices) {
        put_row(allowed, c.bit);
        sums[c.bit] = (moments){0};
    }
    uint64_t additions = 0;
    FOR_EACH_VALUE (uint32_t, query, e->covered) {
        const uint64_t *masks = e->masks + (size_t)query_at * words;
        const moments weights = o->of_row[query];
        for (uint32_t i = 0; i < words && has_row(o->relevant, query); i++)
            for (uint64_t rest = masks[i] & allowed[i]; rest; rest &= rest - 1, additions++)
                sums[i * 64 + (uint32_t)__builtin_ctzll(rest)] += weights;
    }
    e->work += additions / 4 + (uint64_t)choices->len * WORK_OF_CHILD / 4;
    guint kept = 0;
    for (guint i = 0; i < choices->len; i++) {
        choice c = g_array_index(choices, choice, i);
        const float cost = e->parent->cost + c.mode->cost + (c.is_negated ? NEGATION_COST : 0);
        c.bound = most_value_of(o, sums[c.bit], cost);
        c.promise = c.bound > o->floor ? rule_value_of(o, sums[c.bit], cost) : 0;
        if (c.bound > o->floor)
            g_array_index(choices, choice, kept++) = c;
    }
    g_array_sort(g_array_set_size(choices, kept), compare_choices);
}

static body *make_child(extension *e, const choice *c) {
    const sample *queries = e->grower->queries;
    const body *parent = e->parent;
    body *child = body_new(queries, parent->length + 1);
    memcpy(child->literals, parent->literals, parent->length * sizeof *child->literals);
    child->literals[parent->length] = literal_of(c, parent->variable_count);
    child->length = parent->length + 1;
    child->variable_count = parent->variable_count + (c->is_negated ? 0 : c->mode->output_count);
    child->cost = parent->cost + c->mode->cost + (c->is_negated ? NEGATION_COST : 0);
    child->promise = c->promise;
    child->bound = c->bound;
    child->shape = digest_of_body(child, queries->arity, false);
    child->niche = c->mode->links && !c->is_negated ? digest_of_body(child, queries->arity, true) : parent->niche;
    child->is_measured = !e->is_sampled && !reads_restating(e, c->mode);
    uint64_t count = 0;
    const uint64_t *word = e->masks + c->bit / 64;
    FOR_EACH_VALUE (uint32_t, query, e->covered) {
        const uint64_t holds = (word[(size_t)query_at * 2 * e->width] >> c->bit % 64 & 1) | e->is_sampled;
        child->rows[query / 64] |= holds << query % 64;
        count += holds;
    }
    const float matches = MAX((float)e->match_count / (float)e->covered->len, 1);
    const float left = child->variable_count > parent->variable_count ? matches * c->mode->fan
                       : c->site->signature->input_count > 1          ? sqrtf(matches)
                                                                      : (1 + matches) / 2;
    child->work = (float)count * MIN(left, (float)e->most_steps) * (float)(e->sites->len + 2 * child->length) +
                  KEPT_FILTERS * WORK_OF_CHILD;
    e->work += WORK_OF_CHILD + e->covered->len / 4;
    return child;
}

/* Neighbouring thresholds are nearly the same literal. */
static bool is_crowded(const GArray *choices, guint index) {
    const choice *c = &g_array_index(choices, choice, index);
    uint32_t better = 0;
    for (const choice *other = c - index; other < c && c->mode->scale && better < KEPT_OF_SCALE; other++)
        better += other->site == c->site && other->mode->scale == c->mode->scale &&
                  other->mode->special == c->mode->special && other->mode->threshold.sign == c->mode->threshold.sign;
    return better >= KEPT_OF_SCALE;
}

static void extend(void *extensions, uint32_t index) {
    extension *e = (extension *)extensions + index;
    e->children = g_ptr_array_new();
    e->sites = NEW_ARRAY(site);
    e->covered = NEW_ARRAY(uint32_t);
    list_sites(e);
    if (e->sites->len > 0) {
        match_parent(e);
        g_autoptr(GArray) choices = list_allowed(e);
        score_choices(choices, e);
        const uint32_t length = e->parent->length;
        uint32_t links = length ? KEPT_LINKS : MOST_OF_ROOT;
        uint32_t filters = length == 0 ? MOST_OF_ROOT : length == 1 ? KEPT_LINKS : KEPT_FILTERS;
        FOR_EACH_VALUE (choice, c, choices) {
            uint32_t *room = c.mode->links && !c.is_negated ? &links : &filters;
            if (*room == 0 || (length > 0 && is_crowded(choices, c_at)))
                continue;
            --*room;
            body *child = make_child(e, &c);
            if (!child->is_measured && (!e->is_sampled || e->children->len < MEASURED_AFTER_SAMPLING))
                measure_child(e, child);
            g_ptr_array_add(e->children, child);
        }
    }
    g_array_unref(e->sites);
    g_array_unref(e->covered);
    g_free(e->masks);
}

/* ---- Levels ---- */

static int compare_promises(const void *left, const void *right) {
    return ORDER((*(const body *const *)right)->promise, (*(const body *const *)left)->promise);
}

static int compare_costs(const void *left, const void *right) {
    return ORDER((*(const body *const *)left)->cost, (*(const body *const *)right)->cost);
}

static int compare_orders(const void *left, const void *right) {
    return ORDER((*(const body *const *)left)->order, (*(const body *const *)right)->order);
}

/* A component comes early if it leads its niche, does well among all, and is cheap to extend. */
static void order_level(GPtrArray *level) {
    g_ptr_array_sort(level, compare_promises);
    key_table niches = {0};
    g_autofree uint32_t *sizes = g_new0(uint32_t, level->len + 1);
    FOR_EACH (body, b, level)
        b->order = (float)++sizes[number_key(&niches, b->niche)] * sqrtf((float)(b_at + 1) * b->work);
    g_free(niches.slots);
    g_ptr_array_sort(level, compare_orders);
}

typedef struct {
    grower *grower;
    const objective *objective;
    GHashTable *shapes;
    GPtrArray *made; /* all components of this call, which it owns */
} growth;

static void take_children(GPtrArray *next, growth *all, GPtrArray *children) {
    const objective *o = all->objective;
    const float literal_cost = all->grower->language->literal_cost;
    FOR_EACH (body, child, children) {
        if (!add_digest(all->shapes, child->shape)) {
            g_free(child);
            continue;
        }
        g_ptr_array_add(all->made, child);
        if (child->variable_count > all->grower->queries->arity && child->cost + literal_cost <= o->most_cost &&
            child->bound - o->price * literal_cost > o->floor)
            g_ptr_array_add(next, child);
    }
    g_ptr_array_unref(children);
}

/* Returns the next level. The batches do not depend on the threads, so neither does the result. */
static GPtrArray *extend_level(growth *all, const GPtrArray *level, uint64_t budget) {
    grower *g = all->grower;
    GPtrArray *next = g_ptr_array_new();
    const uint64_t end = g->work + budget,
                   steps = CLAMP(g->effort / 16 / MAX(g->queries->count, 1), LEAST_STEPS, MOST_STEPS);
    for (guint first = 0; first < MIN(level->len, MOST_OF_LEVEL) && g->work < end && !is_late(g->language->s);) {
        extension batch[BATCH];
        uint32_t count = 0;
        for (double planned = 0; count < BATCH && first < level->len && planned < (double)(end - g->work); count++) {
            batch[count] = (extension){g, all->objective, level->pdata[first++], .most_steps = steps};
            planned += batch[count].parent->work;
        }
        for_each_index(g->threads, count, extend, batch);
        for (const extension *e = batch; e < batch + count; e++) {
            g->work += e->work;
            take_children(next, all, e->children);
        }
    }
    return next;
}

/* Moves the measured ones to the pool. Of those with the same rows, the cheapest stays. */
static void fill_pool(grower *g, GPtrArray *made) {
    g_ptr_array_extend_and_steal(g->pool, made);
    g_ptr_array_sort(g->pool, compare_costs);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GPtrArray *kept = new_bodies();
    FOR_EACH (body, b, g->pool)
        if (b->is_measured && add_digest(seen, digest_of_set(b->rows, g->queries->words)))
            g_ptr_array_add(kept, g_steal_pointer(&g->pool->pdata[b_at]));
    g_ptr_array_unref(g->pool);
    g->pool = kept;
}

void grow_components(grower *g, const objective *o) {
    g_autofree body *root = body_new(g->queries, 0);
    for (uint32_t row = 0; row < g->queries->count; row++)
        put_row(root->rows, row);
    growth all = {g, o, g_hash_table_new(NULL, NULL), g_ptr_array_new()};
    GPtrArray *level = g_ptr_array_new();
    g_ptr_array_add(level, root);
    const uint64_t end = g->work + g->effort;
    for (uint32_t length = 0; length < MOST_LITERALS && level->len > 0 && (g->work < end || length < 2); length++) {
        order_level(level);
        GPtrArray *next = extend_level(&all, level, length < 2 ? g->effort / 2 : (end - g->work) / LEVEL_SHARE + 1);
        g_ptr_array_unref(level);
        level = next;
    }
    g_ptr_array_unref(level);
    g_hash_table_unref(all.shapes);
    fill_pool(g, all.made);
}

/* ---- The pool ---- */

typedef struct {
    const grower *grower;
    const objective *objective;
} pool_scoring;

enum { SCORED_AT_ONCE = 256, LEAST_POOL = 1024, MOST_POOL = 16384, WORK_OF_PLACE = 2048 };

static void score_pool(void *user, uint32_t index) {
    const grower *g = ((const pool_scoring *)user)->grower;
    const objective *o = ((const pool_scoring *)user)->objective;
    for (guint i = index * SCORED_AT_ONCE; i < MIN((index + 1) * SCORED_AT_ONCE, g->pool->len); i++) {
        body *b = g->pool->pdata[i];
        const moments sums = sum_moments(o, b->rows, g->queries->words);
        b->bound = most_value_of(o, sums, b->cost);
        b->promise = b->bound > o->floor ? rule_value_of(o, sums, b->cost) : -INFINITY;
    }
}

/* A short component may say nothing by itself and still complete a rule, so both kinds of rank count. */
void rank_pool(grower *g, const objective *o) {
    for_each_index(g->threads, (g->pool->len + SCORED_AT_ONCE - 1) / SCORED_AT_ONCE, score_pool, &(pool_scoring){g, o});
    g->work += (uint64_t)g->pool->len * (WORK_OF_CHILD / 2 + 3 * g->queries->words);
    g_ptr_array_sort(g->pool, compare_promises);
    FOR_EACH (body, b, g->pool)
        b->order = b->bound > o->floor ? (float)b_at : INFINITY;
    g_ptr_array_sort(g->pool, compare_costs);
    FOR_EACH (body, b, g->pool)
        b->order = MIN(b->order, (float)b_at);
    g_ptr_array_sort(g->pool, compare_orders);
    const uint64_t room = CLAMP(g->effort / (WORK_OF_PLACE + 32 * g->queries->words), LEAST_POOL, MOST_POOL);
    g_ptr_array_set_size(g->pool, (gint)MIN(g->pool->len, room));
}
