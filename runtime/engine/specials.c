/* The special literals: the numbers that they read, their tests and their values. */
#include "engine/specials.h"

#include "base/text.h"
#include "engine/graph.h"

#include <math.h>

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

int lrnn_compare(const lrnn_database *db, uint32_t a, uint32_t b) {
    if (!lrnn_is_numeric(db, a) || !lrnn_is_numeric(db, b))
        return lrnn_names_compare(&db->constants, a, b);
    const double x = lrnn_number_of(db, a), y = lrnn_number_of(db, b);
    if (x != y || !lrnn_is_huge(x))
        return (x > y) - (x < y);
    return lrnn_compare_numerals(lrnn_names_text(&db->constants, a).text, lrnn_names_text(&db->constants, b).text);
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

uint32_t lrnn_evaluated(lrnn_database *db, uint32_t predicate, const uint32_t *arguments, double value) {
    const uint32_t atom = lrnn_insert(db, predicate, arguments);
    if (atom != LRNN_NONE && db->atoms.items[atom].stated == LRNN_NONE)
        db->atoms.items[atom].stated = lrnn_number(db->graph, value);
    return atom;
}
