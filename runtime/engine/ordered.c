/* Ordered indexes, by which `order(C,O,T), T < Cut, T >= Cut - 90` visits only the rows within the bounds.
 *
 * An ordinary index finds the rows of the key C. The first time that a join wants them by T, they are sorted as a
 * group. From then on a bound costs a bisection. Groups that no join asks for are never sorted. */
#include "engine/conditions.h"

#include <stdlib.h>

#define FIRST_NAME ((uint64_t)1 << 63)

enum { UNSORTED_ROWS = 6, FEW_ROWS = 24 };

/* ---- Places ---- */

/* The bits of a double ascend with it, once those of a negative one are turned over. */
static uint64_t place_of_number(double number) {
    uint64_t bits;
    number += 0.0; /* -0 is 0 */
    memcpy(&bits, &number, sizeof bits);
    return (bits >> 63 ? ~bits : bits | (uint64_t)1 << 63) >> 1;
}

static uint64_t place_of_name(const lrnn_database *db, uint32_t constant) {
    const lrnn_text name = lrnn_names_text(&db->constants, constant);
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < sizeof bytes; i++)
        bytes = bytes << 8 | (i < name.length ? (unsigned char)name.text[i] : 0);
    return FIRST_NAME | bytes >> 1;
}

uint64_t lrnn_place_in_order(lrnn_database *db, uint32_t constant) {
    if (lrnn_is_numeric(db, constant))
        return place_of_number(lrnn_number_of(db, constant));
    const lrnn_quantity q = lrnn_quantity_of(db, constant);
    return q.kind == LRNN_NAME ? place_of_name(db, constant) : place_of_number(lrnn_as_real(q));
}

/* ---- Groups ---- */

static int by_place(const void *left, const void *right) {
    const lrnn_ordered_row *a = left, *b = right;
    return a->place != b->place ? (a->place > b->place) * 2 - 1 : (a->row > b->row) - (a->row < b->row);
}

/* Data often comes in the order of time, and then needs no sorting. */
static void sort_group(lrnn_ordered_row *rows, uint32_t count) {
    for (uint32_t i = 1; i < count; i++) {
        const lrnn_ordered_row moving = rows[i];
        if (moving.place < rows[i - 1].place && count > FEW_ROWS) {
            qsort(rows, count, sizeof *rows, by_place);
            return;
        }
        uint32_t at = i;
        for (; at > 0 && moving.place < rows[at - 1].place; at--)
            rows[at] = rows[at - 1];
        rows[at] = moving;
    }
}

typedef struct {
    uint32_t relation, index, first, column;
} group_name;

static uint32_t count_rows(const lrnn_database *db, const group_name *name) {
    return name->index == LRNN_NONE ? name->first + 1 : lrnn_remaining(db, name->index, name->first);
}

static bool note_relation(lrnn_database *db, uint32_t relation) {
    lrnn_words *ordered = &db->computing.ordered_relations;
    for (uint32_t i = 0; i < ordered->count; i++)
        if (ordered->items[i] == relation)
            return true;
    return LRNN_PUSH(db->heap, *ordered, relation);
}

/* Returns its number, or LRNN_NONE on failure. */
static uint32_t add_group(lrnn_database *db, const group_name *name) {
    lrnn_computing *c = &db->computing;
    const uint32_t arity = db->model->logic->arities[name->relation];
    const uint32_t count = count_rows(db, name);
    if (!LRNN_RESERVE(db->heap, c->rows, (size_t)c->rows.count + count) ||
        !LRNN_RESERVE(db->heap, c->group_ends, (size_t)c->group_ends.count + 1) || !note_relation(db, name->relation))
        return LRNN_NONE;
    lrnn_ordered_row *rows = c->rows.items + c->rows.count;
    for (uint32_t i = count, row = name->first; i-- > 0;) {
        rows[i] =
            (lrnn_ordered_row){lrnn_place_in_order(db, lrnn_row(db, name->relation, arity, row)[name->column]), row};
        row = name->index == LRNN_NONE ? row - 1 : lrnn_next(db, name->index, row);
    }
    sort_group(rows, count);
    const uint32_t group = lrnn_names_add(db->heap, &c->groups, (const char *)name, sizeof *name);
    if (group != LRNN_NONE)
        c->group_ends.items[c->group_ends.count++] = c->rows.count += count;
    return group;
}

/* ---- Windows ---- */

/* The first position in the window whose place is not below this one. */
static uint32_t first_from(const lrnn_database *db, lrnn_window w, uint64_t place) {
    while (w.at < w.end) {
        const uint32_t middle = w.at + (w.end - w.at) / 2;
        if (db->computing.rows.items[middle].place < place)
            w.at = middle + 1;
        else
            w.end = middle;
    }
    return w.at;
}

/* The same for a place that is above this one. */
static uint32_t first_after(const lrnn_database *db, lrnn_window w, uint64_t place) {
    if (w.at == w.end || db->computing.rows.items[w.at].place > place)
        return w.at;
    return first_from(db, w, place + 1);
}

/* The rows of the window that the bound cannot tell from itself. */
static lrnn_window rows_at_bound(const lrnn_database *db, lrnn_window w, lrnn_bound bound) {
    const bool is_name = bound.sum.kind == LRNN_NAME;
    const uint64_t least = is_name ? place_of_name(db, bound.sum.name) : place_of_number(bound.least);
    w.at = first_from(db, w, least);
    w.end = first_after(db, w, is_name ? least : place_of_number(bound.most));
    return w;
}

static lrnn_window narrow_window(const lrnn_database *db, lrnn_window w, const lrnn_bound *lower,
                                 const lrnn_bound *upper) {
    w.sure = w.at;
    if (lower && lower->sum.kind <= LRNN_NAME) {
        const lrnn_window near = rows_at_bound(db, w, *lower);
        w.at = near.at;
        w.sure = near.end;
    }
    if (upper && upper->sum.kind <= LRNN_NAME) {
        const lrnn_window near = rows_at_bound(db, w, *upper);
        w.unsure = near.at;
        w.end = near.end;
    } else {
        w.unsure = first_from(db, w, FIRST_NAME);
    }
    const bool is_sure = (!lower || lower->sum.kind <= LRNN_REAL) && (!upper || upper->sum.kind <= LRNN_REAL);
    w.unsure = is_sure && w.unsure > w.sure ? w.unsure : w.sure;
    return w;
}

lrnn_window lrnn_open_window(lrnn_database *db, uint32_t relation, uint32_t index, uint32_t first, uint32_t column,
                             const lrnn_bound *lower, const lrnn_bound *upper) {
    const lrnn_computing *c = &db->computing;
    const group_name name = {relation, index, first, column};
    if (count_rows(db, &name) <= UNSORTED_ROWS)
        return (lrnn_window){.index = index, .chained = first};
    if ((lower && lower->sum.kind == LRNN_UNDEFINED) || (upper && upper->sum.kind == LRNN_UNDEFINED))
        return (lrnn_window){.chained = LRNN_NONE};
    uint32_t group = lrnn_names_find(&c->groups, (const char *)&name, sizeof name);
    if (group == LRNN_NONE && (group = add_group(db, &name)) == LRNN_NONE)
        return (lrnn_window){.chained = LRNN_NONE};
    const lrnn_window whole = {
        .chained = LRNN_NONE, .at = group ? c->group_ends.items[group - 1] : 0, .end = c->group_ends.items[group]};
    return narrow_window(db, whole, lower, upper);
}
