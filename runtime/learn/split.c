#include "learn/split.h"

#include <math.h>
#include <stdlib.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* ---- Gathering groups ---- */

typedef struct {
    uint64_t key; /* its group, or its form */
    uint32_t task, item;
} member;

typedef struct {
    uint32_t task;
    double mean;
} stratum;

typedef struct {
    const member *members;
    const stratum *strata;
    uint32_t size, stratum_count;
    uint64_t lot;
} group;

static int compare_members(const void *a, const void *b) {
    const member *first = a, *second = b;
    if (first->key != second->key)
        return COMPARE(first->key, second->key);
    return first->task != second->task ? COMPARE(first->task, second->task) : COMPARE(first->item, second->item);
}

/* Returns the number of different keys. */
static uint32_t sort_members(member *members, const lrnn_split_item *items, uint32_t count, bool by_form) {
    for (uint32_t i = 0; i < count; i++)
        members[i] = (member){by_form ? items[i].form : items[i].group, items[i].task, i};
    qsort(members, count, sizeof *members, compare_members);
    uint32_t different = 0;
    for (uint32_t i = 0; i < count; i++)
        different += i == 0 || members[i].key != members[i - 1].key;
    return different;
}

/* The group that starts at `members`, of which `left` remain. It writes its strata, at most one for each member. */
static group gather_group(stratum *strata, const member *members, uint32_t left, const lrnn_split_item *items) {
    group g = {.members = members, .strata = strata, .lot = UINT64_MAX};
    double sum = 0, known = 0;
    for (; g.size < left && members[g.size].key == members->key; g.size++) {
        const lrnn_split_item *item = &items[members[g.size].item];
        g.lot = item->lot < g.lot ? item->lot : g.lot;
        if (isnan(item->stratum))
            continue;
        if (g.stratum_count == 0 || strata[g.stratum_count - 1].task != item->task) {
            g.stratum_count++;
            sum = known = 0;
        }
        sum += item->stratum;
        strata[g.stratum_count - 1] = (stratum){item->task, sum / ++known};
    }
    return g;
}

static int compare_groups(const void *a, const void *b) {
    const group *first = a, *second = b;
    for (uint32_t i = 0; i < first->stratum_count && i < second->stratum_count; i++) {
        const stratum ours = first->strata[i], theirs = second->strata[i];
        if (ours.task != theirs.task)
            return COMPARE(ours.task, theirs.task);
        if (ours.mean != theirs.mean)
            return COMPARE(ours.mean, theirs.mean);
    }
    if (first->stratum_count != second->stratum_count)
        return COMPARE(first->stratum_count, second->stratum_count);
    return first->lot != second->lot ? COMPARE(first->lot, second->lot) : COMPARE(first->members, second->members);
}

/* ---- Dealing them out ---- */

typedef struct {
    double share, owed;
    bool is_waiting; /* it has a share, and no group yet */
} part;

typedef struct {
    part *parts;
    uint32_t *order; /* in which ties between parts are settled */
    uint32_t count, waiting;
    double whole, least_share;
} dealer;

static void start_dealing(dealer *d, const double *shares) {
    d->least_share = INFINITY;
    for (uint32_t p = 0; p < d->count; p++) {
        const double share = shares ? shares[p] : 1;
        d->parts[p] = (part){.share = share, .is_waiting = share > 0};
        d->order[p] = p;
        d->waiting += share > 0;
        d->whole += share;
        d->least_share = share > 0 ? fmin(share, d->least_share) : d->least_share;
    }
    d->whole = round(d->whole);
}

/* Where a handful of forms repeat throughout, as with a few yes-or-no columns, new data will repeat them too. */
static bool are_too_few(const dealer *d, uint32_t forms, uint32_t groups) {
    return forms < d->waiting || (forms * d->least_share < 2 * d->whole && forms < groups - forms);
}

/* The part for the next group. The last of the groups that are `left` go to the parts that have none. */
static uint32_t deal(dealer *d, uint32_t size, uint32_t left) {
    part *neediest = NULL;
    for (uint32_t i = 0; i < d->count; i++) {
        part *p = &d->parts[d->order[i]];
        p->owed += p->share * size;
        const bool is_eligible = left <= d->waiting ? p->is_waiting : p->share > 0;
        if (is_eligible && (!neediest || p->owed > neediest->owed))
            neediest = p;
    }
    neediest = neediest ? neediest : d->parts;
    neediest->owed -= d->whole * size;
    d->waiting -= neediest->is_waiting;
    neediest->is_waiting = false;
    return (uint32_t)(neediest - d->parts);
}

uint32_t lrnn_split_items(uint32_t *part_of, lrnn_heap *heap, const lrnn_split_item *items, uint32_t count,
                          lrnn_split_parts parts) {
    member *members = lrnn_allocate(heap, count * sizeof *members);
    stratum *strata = lrnn_allocate(heap, count * sizeof *strata);
    group *groups = lrnn_allocate(heap, count * sizeof *groups);
    dealer d = {.count = parts.count};
    d.parts = lrnn_allocate(heap, parts.count * sizeof *d.parts);
    d.order = lrnn_allocate(heap, parts.count * sizeof *d.order);
    uint32_t group_count = 0;
    if (!members || !strata || !groups || !d.parts || !d.order)
        goto done;

    start_dealing(&d, parts.shares);
    const uint32_t given_groups = sort_members(members, items, count, false);
    if (are_too_few(&d, sort_members(members, items, count, true), given_groups))
        sort_members(members, items, count, false);
    for (uint32_t i = 0; i < count; i += groups[group_count++].size)
        groups[group_count] = gather_group(strata + i, members + i, count - i, items);
    qsort(groups, group_count, sizeof *groups, compare_groups);

    for (uint32_t i = 0; i < group_count; i++) {
        if (parts.random && i % parts.count == 0)
            lrnn_shuffle(parts.random, d.order, parts.count);
        const uint32_t chosen = deal(&d, groups[i].size, group_count - i);
        for (uint32_t k = 0; k < groups[i].size; k++)
            part_of[groups[i].members[k].item] = chosen;
    }
done:
    lrnn_release(heap, d.order, parts.count * sizeof *d.order);
    lrnn_release(heap, d.parts, parts.count * sizeof *d.parts);
    lrnn_release(heap, groups, count * sizeof *groups);
    lrnn_release(heap, strata, count * sizeof *strata);
    lrnn_release(heap, members, count * sizeof *members);
    return group_count;
}
