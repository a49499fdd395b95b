/* The special literals: their tests, and the constants that solve an equation. */
#include "engine/specials.h"

#include "base/text.h"
#include "engine/graph.h"

#include <math.h>
#include <stdlib.h>

/* ---- Testing ---- */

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

double lrnn_refuse_operand(const lrnn_database *db, uint32_t constant) {
    lrnn_fail(&db->heap->error, LRNN_BAD_INPUT,
              "%.80s is too large for @next, @add, @sub and @mod, which are exact only below 2^53; "
              "count from a later start, or in a larger unit",
              lrnn_names_text(&db->constants, constant).text);
    return NAN;
}

static lrnn_numbered numbered(const lrnn_database *db, uint32_t constant) {
    return (lrnn_numbered){lrnn_number_of(db, constant), lrnn_names_text(&db->constants, constant).text, constant};
}

static inline int compare_numbers(const lrnn_numbered *a, const lrnn_numbered *b) {
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return lrnn_is_huge(a->number) ? lrnn_compare_numerals(a->spelling, b->spelling) : 0;
}

int lrnn_compare(const lrnn_database *db, uint32_t a, uint32_t b) {
    if (!lrnn_is_numeric(db, a) || !lrnn_is_numeric(db, b))
        return lrnn_names_compare(&db->constants, a, b);
    const lrnn_numbered left = numbered(db, a), right = numbered(db, b);
    return compare_numbers(&left, &right);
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

/* ---- Solving for one argument ---- */

static int order_by_number(const void *left, const void *right) {
    const lrnn_numbered *a = left, *b = right;
    const int order = compare_numbers(a, b);
    return order ? order : (a->constant > b->constant) - (a->constant < b->constant);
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
            sorted[db->numeric_count++] = numbered(db, id);
    qsort(sorted, db->numeric_count, sizeof *sorted, order_by_number);
    for (uint32_t id = 0; id < count; id++)
        sorted[db->numeric_count + id] = numbered(db, id);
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
    if (low < high && lrnn_is_huge(sorted[low].number))
        lrnn_refuse_operand(db, sorted[low].constant);
    return (lrnn_range){low, high};
}

/* The first position in db->by_number whose number is not below this one. */
static uint32_t first_not_below(const lrnn_database *db, const lrnn_numbered *wanted) {
    uint32_t low = 0, high = db->numeric_count;
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (compare_numbers(&db->by_number.items[middle], wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

lrnn_range lrnn_equal_constants(lrnn_database *db, uint32_t constant) {
    if (!sort_numbers(db))
        return (lrnn_range){0, 0};
    if (!lrnn_is_numeric(db, constant))
        return (lrnn_range){db->numeric_count + constant, db->numeric_count + constant + 1};
    const lrnn_numbered wanted = numbered(db, constant);
    const uint32_t first = first_not_below(db, &wanted);
    uint32_t end = first;
    while (end < db->numeric_count && compare_numbers(&db->by_number.items[end], &wanted) == 0)
        end++;
    return (lrnn_range){first, end};
}

uint32_t lrnn_evaluated(lrnn_database *db, uint32_t predicate, const uint32_t *arguments, double value) {
    const uint32_t atom = lrnn_insert(db, predicate, arguments);
    if (atom != LRNN_NONE && db->atoms.items[atom].stated == LRNN_NONE)
        db->atoms.items[atom].stated = lrnn_number(db->graph, value);
    return atom;
}
