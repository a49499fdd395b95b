#include "engine/specials.h"

#include "data/letters.h"
#include "engine/graph.h"

#include <math.h>
#include <stdlib.h>

bool lrnn_read_numbers(lrnn_database *db) {
    const uint32_t count = db->constants.entries.count;
    if (!LRNN_RESERVE(db->heap, db->numbers, count))
        return false;
    for (uint32_t id = 0; id < count; id++) {
        const lrnn_text name = lrnn_names_text(&db->constants, id);
        const char *end = name.text + name.length;
        double number = NAN;
        const bool is_numeric = name.length && *name.text != '+' && lrnn_scan_number(&number, name.text, end) == end;
        db->numbers.items[id] = is_numeric ? number : NAN;
    }
    return true;
}

int lrnn_compare(const lrnn_database *db, uint32_t a, uint32_t b) {
    if (!lrnn_is_numeric(db, a) || !lrnn_is_numeric(db, b))
        return lrnn_names_compare(&db->constants, a, b);
    return (lrnn_number_of(db, a) > lrnn_number_of(db, b)) - (lrnn_number_of(db, a) < lrnn_number_of(db, b));
}

bool lrnn_has_at_most(const lrnn_database *db, uint32_t most, const uint32_t *constants, uint32_t count) {
    uint32_t different = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t first = 0;
        while (constants[first] != constants[i])
            first++;
        different += first == i;
    }
    return different <= lrnn_number_of(db, most);
}

static int order_by_number(const void *left, const void *right) {
    const lrnn_numbered *a = left, *b = right;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return (a->constant > b->constant) - (a->constant < b->constant);
}

static bool sort_numbers(lrnn_database *db) {
    const uint32_t count = db->constants.entries.count;
    if (db->by_number.count)
        return true;
    if (!LRNN_RESERVE(db->heap, db->by_number, 2 * (size_t)count + 1))
        return false;
    lrnn_numbered *sorted = db->by_number.items;
    db->numeric_count = 0;
    for (uint32_t id = 0; id < count; id++)
        if (lrnn_is_numeric(db, id))
            sorted[db->numeric_count++] = (lrnn_numbered){lrnn_number_of(db, id), id};
    qsort(sorted, db->numeric_count, sizeof *sorted, order_by_number);
    for (uint32_t id = 0; id < count; id++)
        sorted[db->numeric_count + id] = (lrnn_numbered){lrnn_number_of(db, id), id};
    db->by_number.count = db->numeric_count + count;
    return true;
}

lrnn_range lrnn_solve(lrnn_database *db, double addend, double sum) {
    if (!sort_numbers(db))
        return (lrnn_range){0, 0};
    /* Rounded addition is monotone, so bisection is exact where subtracting would not be. */
    const lrnn_numbered *sorted = db->by_number.items;
    uint32_t low = 0, high = db->numeric_count;
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (sorted[middle].number + addend < sum)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < db->numeric_count && sorted[high].number + addend == sum)
        high++;
    return (lrnn_range){low, high};
}

lrnn_range lrnn_equal_constants(lrnn_database *db, uint32_t constant) {
    if (lrnn_is_numeric(db, constant) || !sort_numbers(db))
        return lrnn_solve(db, 0, lrnn_number_of(db, constant));
    return (lrnn_range){db->numeric_count + constant, db->numeric_count + constant + 1};
}

uint32_t lrnn_evaluated(lrnn_database *db, uint32_t predicate, const uint32_t *arguments, double value) {
    const uint32_t atom = lrnn_insert(db, predicate, arguments);
    if (atom != LRNN_NONE && db->atoms.items[atom].stated == LRNN_NONE)
        db->atoms.items[atom].stated = lrnn_number(db->graph, value);
    return atom;
}
