/* Names are compared by edit distance, where swapping two neighbours is one edit and letter case is free. */
#include "data/nearest.h"

#include "data/letters.h"

#include <string.h>

enum { LONGEST_COMPARED = 64 };

static bool same_letter(char a, char b) {
    return a == b || ((a ^ b) == 'a' - 'A' && (a | b) >= 'a' && (a | b) <= 'z');
}

/* Names that differ in a digit, such as layer1 and layer2, are seldom slips for each other. */
static size_t replacement_cost(char a, char b) {
    return same_letter(a, b) ? 0 : lrnn_is_digit(a) && lrnn_is_digit(b) ? 2 : 1;
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t rows[3][LONGEST_COMPARED + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = row[j - 1] + 1;
            if (i > 0)
                row[j] = smaller(row[j], smaller(above[j] + 1, above[j - 1] + replacement_cost(a[i - 1], b[j - 1])));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                row[j] = smaller(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

bool lrnn_is_one_typo_away(const char *a, const char *b) {
    return strlen(b) <= LONGEST_COMPARED && edit_distance(a, strlen(a), b, strlen(b)) <= 1;
}

void lrnn_consider_name(lrnn_nearest *nearest, const char *name, uint32_t arity) {
    uint32_t cost = arity != nearest->wanted_arity;
    if (strcmp(name, nearest->wanted) != 0) {
        const size_t length = strlen(name), wanted_length = strlen(nearest->wanted);
        const size_t longer = length > wanted_length ? length : wanted_length, allowed = smaller((longer + 1) / 4, 3);
        if (longer > LONGEST_COMPARED || longer - smaller(length, wanted_length) > allowed)
            return;
        const size_t edits = edit_distance(name, length, nearest->wanted, wanted_length);
        if (edits > allowed)
            return;
        cost += 2 + 2 * (uint32_t)edits;
    }
    if (cost > 0 && (!nearest->name || cost < nearest->cost)) {
        nearest->name = name;
        nearest->arity = arity;
        nearest->cost = cost;
    }
}
