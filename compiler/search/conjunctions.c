/* Makes rules of the pool's components, by a beam search over their intersections.
 *
 * The conjunctions of the highest value are mostly one broad one, with small changes. A precise rule is reached only
 * through narrower ones, so the beam also keeps the best of each breadth. */
#include "search/grow.h"

enum {
    BREADTHS = 10,
    KEPT_OF_BREADTH = 8,
    LEAST_BEAM = 12,
    WORK_OF_TRIAL = 16,
    PARTS_PER_BEAM = 16,
    SHARE_OF_EFFORT = 12
};

typedef struct {
    uint32_t count;
    const body *parts[MOST_COMPONENTS];
    float cost, value;
    uint32_t breadth; /* 0 for the broadest */
    uint32_t order;
} conjunction;

/* The best few, the best first. */
typedef struct {
    conjunction *items;
    uint32_t count, room;
} shortlist;

static bool would_take(const shortlist *list, float value) {
    return list->count < list->room || value > list->items[list->count - 1].value;
}

static void take(shortlist *list, const conjunction *c) {
    uint32_t at = list->count < list->room ? list->count++ : list->count - 1;
    for (; at > 0 && list->items[at - 1].value < c->value; at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = *c;
}

/* The trials of one conjunction with each part. */
typedef struct {
    const grower *grower;
    const objective *objective;
    const conjunction *parent;
    const body *const *parts;
    uint32_t part_count;
    shortlist open[BREADTHS], finished;
} branching;

static void intersect(uint64_t *rows, const sample *queries, const conjunction *c, const uint64_t *within) {
    memcpy(rows, within, queries->words * sizeof *rows);
    for (uint32_t k = 0; k < c->count; k++)
        for (uint32_t i = 0; i < queries->words; i++)
            rows[i] &= c->parts[k]->rows[i];
}

static bool is_finished(const objective *o, moments sums) {
    return !o->is_exact || sums[2] == 0;
}

/* Each step is a factor of about 1.6 in the share of the queries that the conjunction would help. */
static uint32_t breadth_of(const objective *o, moments sums) {
    const int side = !o->only_raises && sums[2] > sums[0] ? 2 : 0;
    uint32_t breadth = 0;
    for (float least = o->total[side] * 0.62f; breadth + 1 < BREADTHS && sums[side] < least; breadth++)
        least *= 0.62f;
    return breadth;
}

static void branch(void *branchings, uint32_t index) {
    branching *b = (branching *)branchings + index;
    const objective *o = b->objective;
    const sample *queries = b->grower->queries;
    g_autofree uint64_t *rows = g_new(uint64_t, queries->words);
    intersect(rows, queries, b->parent, o->relevant);
    objective within = *o;
    within.relevant = rows;
    const moments before = sum_moments(&within, rows, queries->words);
    for (uint32_t i = 0; i < b->part_count; i++) {
        const float cost = b->parent->cost + b->parts[i]->cost;
        const moments sums = cost > o->most_cost ? before : sum_moments(&within, b->parts[i]->rows, queries->words);
        if ((sums[2] == before[2] && (o->only_raises || sums[0] == before[0])) || sums[0] < o->least_true)
            continue;
        conjunction c = *b->parent;
        c.parts[c.count++] = b->parts[i];
        c.cost = cost;
        c.value = rule_value_of(o, sums, cost);
        if (is_finished(o, sums) && c.value > o->floor && would_take(&b->finished, c.value) &&
            most_value_of(o, sums, cost) > -INFINITY)
            take(&b->finished, &c);
        shortlist *open = &b->open[c.breadth = breadth_of(o, sums)];
        if (!(o->is_exact && sums[2] == 0) && would_take(open, c.value) && most_value_of(o, sums, cost + 1) > o->floor)
            take(open, &c);
    }
}

static int compare_values(const void *left, const void *right) {
    return ORDER(((const conjunction *)right)->value, ((const conjunction *)left)->value);
}

/* Leaves the best few that differ in their rows. */
static void keep_best(GArray *list, const grower *g, const objective *o, guint count) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autofree uint64_t *rows = g_new(uint64_t, g->queries->words);
    g_array_sort(list, compare_values);
    guint kept = 0;
    for (guint i = 0; i < list->len && kept < count; i++) {
        intersect(rows, g->queries, &g_array_index(list, conjunction, i), o->relevant);
        if (add_digest(seen, digest_of_set(rows, g->queries->words)))
            g_array_index(list, conjunction, kept++) = g_array_index(list, conjunction, i);
    }
    g_array_set_size(list, kept);
}

static int compare_orders(const void *left, const void *right) {
    return ORDER(((const conjunction *)left)->order, ((const conjunction *)right)->order);
}

static void narrow_beam(GArray *beam, const grower *g, const objective *o, guint width) {
    keep_best(beam, g, o, beam->len);
    uint32_t ranks[BREADTHS] = {0};
    for (guint i = 0; i < beam->len; i++) {
        conjunction *c = &g_array_index(beam, conjunction, i);
        const uint32_t rank = ranks[c->breadth]++;
        c->order = MIN(i, 2 * rank + 1);
    }
    g_array_sort(beam, compare_orders);
    g_array_set_size(beam, MIN(beam->len, width));
}

/* A later part may have made an earlier one idle. */
static void drop_idle_parts(conjunction *c, const grower *g, const objective *o) {
    g_autofree uint64_t *rows = g_new(uint64_t, g->queries->words);
    for (uint32_t k = c->count; k-- > 0 && c->count > 1;) {
        conjunction shorter = *c;
        shorter.cost -= c->parts[k]->cost;
        memmove(shorter.parts + k, shorter.parts + k + 1, (--shorter.count - k) * sizeof *shorter.parts);
        intersect(rows, g->queries, &shorter, o->relevant);
        const moments sums = sum_moments(o, rows, g->queries->words);
        shorter.value = rule_value_of(o, sums, shorter.cost);
        if (is_finished(o, sums) && shorter.value > c->value)
            *c = shorter;
    }
}

static body *join_parts(const sample *queries, const conjunction *c) {
    uint32_t length = 0;
    for (uint32_t k = 0; k < c->count; k++)
        length += c->parts[k]->length;
    body *joined = body_new(queries, length);
    intersect(joined->rows, queries, c, c->parts[0]->rows);
    for (uint32_t k = 0; k < c->count; k++) {
        const body *part = c->parts[k];
        for (uint32_t i = 0; i < part->length; i++) {
            body_literal *l = &joined->literals[joined->length++];
            *l = part->literals[i];
            for (uint8_t *v = l->variables; v < l->variables + l->mode->arity; v++)
                *v = *v < queries->arity || *v == NO_VARIABLE ? *v
                                                              : (uint8_t)(*v + joined->variable_count - queries->arity);
        }
        joined->shape += part->shape;
        joined->variable_count += part->variable_count - queries->arity;
    }
    joined->cost = c->cost;
    joined->promise = c->value;
    return joined;
}

/* Replaces the beam by the conjunctions of one more part, and adds to `found` those that can stand as rules. */
static void widen(GArray *beam, GArray *found, branching pattern, uint32_t open_room, uint32_t finished_room) {
    const guint count = beam->len;
    g_autofree branching *branchings = g_new(branching, count);
    g_autofree conjunction *room = g_new(conjunction, (size_t)count * (BREADTHS * open_room + finished_room));
    for (guint i = 0; i < count; i++) {
        conjunction *own = room + (size_t)i * (BREADTHS * open_room + finished_room);
        branchings[i] = pattern;
        branchings[i].parent = &g_array_index(beam, conjunction, i);
        for (uint32_t k = 0; k < BREADTHS; k++, own += open_room)
            branchings[i].open[k] = (shortlist){own, 0, open_room};
        branchings[i].finished = (shortlist){own, 0, finished_room};
    }
    for_each_index(pattern.grower->threads, count, branch, branchings);
    g_array_set_size(beam, 0);
    for (const branching *b = branchings; b < branchings + count; b++) {
        for (uint32_t k = 0; k < BREADTHS; k++)
            g_array_append_vals(beam, b->open[k].items, b->open[k].count);
        g_array_append_vals(found, b->finished.items, b->finished.count);
    }
}

GPtrArray *find_conjunctions(grower *g, const objective *o, uint32_t count) {
    rank_pool(g, o);
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    FOR_EACH (body, part, g->pool)
        if (part->bound > o->floor)
            g_ptr_array_add(parts, part);
    const uint32_t trial_work = WORK_OF_TRIAL + 2 * g->queries->words;
    const double trials = (double)g->effort / SHARE_OF_EFFORT / trial_work;
    const uint32_t part_count = MIN(parts->len, (uint32_t)sqrt(trials * PARTS_PER_BEAM) + LEAST_BEAM);
    const uint32_t width = (uint32_t)CLAMP(trials / MAX(part_count, 1), LEAST_BEAM, 4 * sqrt(trials) + LEAST_BEAM);

    objective rising = *o;
    g_autoptr(GArray) beam = g_array_set_size(g_array_new(false, true, sizeof(conjunction)), 1);
    g_autoptr(GArray) found = NEW_ARRAY(conjunction);
    for (uint32_t depth = 0; depth < MOST_COMPONENTS && beam->len > 0 && !is_late(g->language->s); depth++) {
        const branching pattern = {g, &rising, .parts = (const body *const *)parts->pdata,
                                   .part_count = depth ? part_count : parts->len};
        const guint before = found->len;
        g->work += (uint64_t)beam->len * pattern.part_count * trial_work;
        widen(beam, found, pattern, depth ? KEPT_OF_BREADTH : width / 2, count);
        narrow_beam(beam, g, o, width);
        const float best = before ? g_array_index(found, conjunction, 0).value : -INFINITY;
        keep_best(found, g, o, count);
        if (found->len == count)
            rising.floor = g_array_index(found, conjunction, count - 1).value;
        /* Where rules need not be exact, a part that adds nothing is seldom followed by one that does. */
        if (!o->is_exact && depth >= 2 && !(found->len && g_array_index(found, conjunction, 0).value > best))
            break;
    }
    for (guint i = 0; i < found->len; i++)
        drop_idle_parts(&g_array_index(found, conjunction, i), g, o);
    g_array_sort(found, compare_values);
    GPtrArray *bodies = new_bodies();
    FOR_EACH_VALUE (conjunction, c, found)
        g_ptr_array_add(bodies, join_parts(g->queries, &c));
    return bodies;
}
