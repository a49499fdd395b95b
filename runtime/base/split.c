#include "base/split.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* ---- Gathering groups ---- */

typedef struct {
    union {
        uint64_t key; /* its group, or its form */
        double mean;  /* see `group` */
    };
    uint32_t task, item;
} member;

/* To save memory, its first members hold its strata in place of their keys: a task and its mean in each. */
typedef struct {
    const member *members;
    uint32_t size, stratum_count;
    uint64_t lot;
} group;

static int compare_tasks(const void *a, const void *b) {
    const member *first = a, *second = b;
    return first->task != second->task ? COMPARE(first->task, second->task) : COMPARE(first->item, second->item);
}

/* A stable radix sort, since qsort would be a quarter of a large import. `spare` has room for as many. */
static void sort_by_key(member *members, member *spare, uint32_t count) {
    enum { BITS = 11, DIGITS = 1 << BITS };
    uint64_t varying = 0;
    bool is_sorted = true;
    for (uint32_t i = 1; i < count; i++) {
        varying |= members[i].key ^ members[0].key;
        is_sorted &= members[i - 1].key <= members[i].key;
    }
    member *from = members, *to = spare;
    for (int shift = 0; shift < 64 && !is_sorted; shift += BITS) {
        if ((varying >> shift) % DIGITS == 0)
            continue;
        uint32_t starts[DIGITS + 1] = {0};
        for (uint32_t i = 0; i < count; i++)
            starts[(from[i].key >> shift) % DIGITS + 1]++;
        for (uint32_t digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (uint32_t i = 0; i < count; i++)
            to[starts[(from[i].key >> shift) % DIGITS]++] = from[i];
        member *const sorted = to;
        to = from;
        from = sorted;
    }
    if (from != members)
        memcpy(members, from, count * sizeof *members);
}

/* By key, then task, then item. Returns the number of different keys. */
static uint32_t sort_members(member *members, member *spare, const lrnn_split_item *items, uint32_t count,
                             bool by_form) {
    for (uint32_t i = 0; i < count; i++)
        members[i] = (member){.key = by_form ? items[i].form : items[i].group, .task = items[i].task, .item = i};
    sort_by_key(members, spare, count);
    uint32_t different = 0;
    for (uint32_t first = 0, end = 1; first < count; first = end++, different++) {
        bool is_sorted = true;
        for (; end < count && members[end].key == members[first].key; end++)
            is_sorted &= members[end - 1].task <= members[end].task;
        if (!is_sorted)
            qsort(members + first, end - first, sizeof *members, compare_tasks);
    }
    return different;
}

/* The group that starts at `members`, of which `left` remain. */
static group gather_group(member *members, uint32_t left, const lrnn_split_item *items) {
    group g = {.members = members, .lot = UINT64_MAX};
    const uint64_t key = members->key;
    double sum = 0, known = 0;
    for (; g.size < left && members[g.size].key == key; g.size++) {
        const lrnn_split_item *item = &items[members[g.size].item];
        g.lot = item->lot < g.lot ? item->lot : g.lot;
        if (isnan(item->stratum))
            continue;
        if (g.stratum_count == 0 || members[g.stratum_count - 1].task != item->task) {
            members[g.stratum_count++].task = item->task;
            sum = known = 0;
        }
        sum += item->stratum;
        members[g.stratum_count - 1].mean = sum / ++known;
    }
    return g;
}

static int compare_groups(const void *a, const void *b) {
    const group *first = a, *second = b;
    for (uint32_t i = 0; i < first->stratum_count && i < second->stratum_count; i++) {
        const member ours = first->members[i], theirs = second->members[i];
        if (ours.task != theirs.task)
            return COMPARE(ours.task, theirs.task);
        if (ours.mean != theirs.mean)
            return COMPARE(ours.mean, theirs.mean);
    }
    if (first->stratum_count != second->stratum_count)
        return COMPARE(first->stratum_count, second->stratum_count);
    return first->lot != second->lot ? COMPARE(first->lot, second->lot) : COMPARE(first->members, second->members);
}

/* A key that sorts as the number does. */
static uint64_t key_of_number(double number) {
    uint64_t bits;
    number += 0.0; /* -0 is 0 */
    memcpy(&bits, &number, sizeof bits);
    return bits >> 63 ? ~bits : bits | 1ull << 63;
}

/* Lists the groups in the order of compare_groups, each as the `item` of a member. */
static void sort_groups(member *order, member *spare, group *groups, uint32_t count) {
    bool has_one_task = true;
    for (uint32_t i = 0; i < count && has_one_task; i++)
        has_one_task = groups[i].stratum_count == 1 && groups[i].members->task == 0;
    if (!has_one_task)
        qsort(groups, count, sizeof *groups, compare_groups);
    for (uint32_t i = 0; i < count; i++)
        order[i] = (member){.key = groups[i].lot, .item = i};
    if (!has_one_task)
        return;
    sort_by_key(order, spare, count);
    for (uint32_t i = 0; i < count; i++)
        order[i].key = key_of_number(groups[order[i].item].members->mean);
    sort_by_key(order, spare, count);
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
    member *members = lrnn_allocate(heap, 3 * sizeof *members * count);
    group *groups = lrnn_allocate(heap, count * sizeof *groups);
    dealer d = {.count = parts.count};
    d.parts = lrnn_allocate(heap, parts.count * sizeof *d.parts);
    d.order = lrnn_allocate(heap, parts.count * sizeof *d.order);
    uint32_t group_count = 0;
    if (!members || !groups || !d.parts || !d.order)
        goto done;

    member *order = members + count, *spare = order + count;
    start_dealing(&d, parts.shares);
    const uint32_t given_groups = sort_members(members, spare, items, count, false);
    if (are_too_few(&d, sort_members(members, spare, items, count, true), given_groups))
        sort_members(members, spare, items, count, false);
    for (uint32_t i = 0; i < count; i += groups[group_count++].size)
        groups[group_count] = gather_group(members + i, count - i, items);
    sort_groups(order, spare, groups, group_count);

    for (uint32_t i = 0; i < group_count; i++) {
        if (parts.random && i % parts.count == 0)
            lrnn_shuffle(parts.random, d.order, parts.count);
        const group *g = &groups[order[i].item];
        const uint32_t chosen = deal(&d, g->size, group_count - i);
        for (uint32_t k = 0; k < g->size; k++)
            part_of[g->members[k].item] = chosen;
    }
done:
    lrnn_release(heap, d.order, parts.count * sizeof *d.order);
    lrnn_release(heap, d.parts, parts.count * sizeof *d.parts);
    lrnn_release(heap, groups, count * sizeof *groups);
    lrnn_release(heap, members, 3 * sizeof *members * count);
    return group_count;
}

/* ---- Forward in time ---- */

static bool starts_group(const member *sorted, uint32_t at, const lrnn_split_item *items, bool keeps_ties) {
    return at == 0 || sorted[at].key != sorted[at - 1].key ||
           (!keeps_ties && items[sorted[at].item].lot != items[sorted[at - 1].item].lot);
}

static uint32_t count_groups(const member *sorted, uint32_t count, const lrnn_split_item *items, bool keeps_ties) {
    uint32_t groups = 0;
    for (uint32_t i = 0; i < count; i++)
        groups += starts_group(sorted, i, items, keeps_ties);
    return groups;
}

static double share_of(lrnn_split_parts parts, uint32_t p) {
    return parts.shares ? parts.shares[p] : 1;
}

/* A part ends at the start of a group: the one nearest to its share, or the last that leaves each later part one. */
uint32_t lrnn_split_in_order(uint32_t *part_of, lrnn_heap *heap, const lrnn_split_item *items, uint32_t count,
                             lrnn_split_parts parts) {
    member *sorted = lrnn_allocate(heap, 2 * sizeof *sorted * count);
    if (!sorted)
        return 0;
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = (member){.key = items[i].lot, .item = i};
    sort_by_key(sorted, sorted + count, count);
    for (uint32_t i = 0; i < count; i++)
        sorted[i].key = key_of_number(items[sorted[i].item].stratum);
    sort_by_key(sorted, sorted + count, count);

    uint32_t waiting = 0, current = LRNN_NONE;
    double whole = 0, due = 0;
    for (uint32_t p = 0; p < parts.count; p++) {
        waiting += share_of(parts, p) > 0;
        whole += share_of(parts, p);
    }
    const uint32_t times = count_groups(sorted, count, items, true);
    const bool keeps_ties = times >= waiting;
    uint32_t left = count_groups(sorted, count, items, keeps_ties);
    if (times > 1 && left < waiting)
        lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%u rows are too few for %u parts in time", left, waiting);
    for (uint32_t first = 0, end = 1; first < count; first = end++, left--) {
        while (end < count && !starts_group(sorted, end, items, keeps_ties))
            end++;
        if (waiting > 0 && (first + (end - first) / 2.0 > due || left == waiting)) {
            while (share_of(parts, ++current) == 0)
                continue;
            due += share_of(parts, current) / whole * count;
            waiting--;
        }
        for (uint32_t i = first; i < end; i++)
            part_of[sorted[i].item] = current;
    }
    lrnn_release(heap, sorted, 2 * sizeof *sorted * count);
    return heap->error.status == LRNN_OK ? times : 0;
}
