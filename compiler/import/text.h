/* What the text of a cell means: a number, a missing value, a name, a constant. All texts here are UTF-8. */
#ifndef IMPORTER_TEXT_H
#define IMPORTER_TEXT_H

#include "import/support.h"

/* A lasting copy without the spaces around it, or NULL if nothing is left. */
const char *trim_cell(const char *text, size_t length);

/* Such as NA, null or ?. */
bool means_missing(const char *cell);

/* Also NULL, a dash, a dot or "none". */
bool is_gap_among_numbers(const char *cell);

bool is_digits(const char *cell);

/* As 12.0 and 12,0 do. */
bool ends_in_point_zero(const char *cell);

/* The currency sign or the % of a cell that is a number, or 0. */
gunichar unit_of(const char *number);

/* The quick way for the commonest cells: false unless it is just a few digits. */
static inline bool read_digits(double *number, const char *cell) {
    enum { SAFE_DIGITS = 9 };
    uint32_t whole = 0, length = 0;
    for (; g_ascii_isdigit(cell[length]) && length < SAFE_DIGITS; length++)
        whole = whole * 10 + (uint32_t)(cell[length] - '0');
    *number = whole;
    return !cell[length];
}

/* Reads a whole cell, with '.' or ',' as its decimal mark. It may group thousands, and have a currency or a % sign. */
bool read_number(double *number, const char *cell, char decimal_mark);

/* A number under either mark. */
bool is_number(const char *cell);

/* A number with something else, as in "5 kg", "<0.1" or "(12)". */
bool is_decorated_number(const char *cell);

/* With its accents composed (Unicode NFC). */
const char *composed(const char *cell);

/* One spelling for those that mean the same: accents composed, and 12.0 as 12. `folded` also drops letter case. */
const char *canonical(const char *cell);
const char *folded(const char *cell);

/* Folded, and a whole number without leading zeros. */
const char *loosely(const char *cell);

/* The constant that stands for a text. Different texts give different constants. */
const char *constant_for(const char *text);

/* A lower-case word made from a name. */
const char *word_for(const char *name);

#endif
