/* What the importer uses that knows nothing of tables: messages, memory, and the meaning of one cell's UTF-8 text. */
#ifndef IMPORTER_SUPPORT_H
#define IMPORTER_SUPPORT_H

#include "base/lists.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define NO_ROW UINT32_MAX

/* ---- Messages and memory (support.c) ---- */

/* These print to standard error. The place may be NULL. Bad input ends with status 1, bad usage with 2. */
_Noreturn void fail_with(int status, const char *place, const char *format, ...) G_GNUC_PRINTF(3, 4);
#define fail(place, ...) fail_with(1, place, __VA_ARGS__)
#define fail_usage(...) fail_with(2, NULL, __VA_ARGS__)
void note(const char *place, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Reports bad input and goes on, so that one run shows all that is wrong. `subject` is what the error is about, such as
 * a column or a table, or NULL. Of the errors with one subject and one format, the first few are shown and the rest are
 * counted. */
void report_error(const void *subject, const char *place, const char *format, ...) G_GNUC_PRINTF(3, 4);
uint64_t error_count(void);

/* Ends the run with status 1 if an error was reported. Call it before a step that needs sound input. */
void stop_on_errors(void);

/* Marks memory as meant to last, and returns it. */
void *keep(void *memory);
#define NEW(type, count) ((type *)keep(g_malloc0_n((gsize)(count) + 1, sizeof(type))))
GPtrArray *new_list(void);
GHashTable *new_text_map(void);
char *text_of(const char *format, ...) G_GNUC_PRINTF(1, 2);
const char *text_of_count(uint32_t count);
char *keep_text(const char *text, size_t length);

/* A user's text, cut short and safe for a terminal or a comment. */
const char *shown(const char *text);

/* In quotes, if a shell would need them. */
const char *for_shell(const char *text);

/* The first few, as in "a, b, c and 20 more". */
const char *listing(const GPtrArray *names);

/* ---- Cells (text.c) ---- */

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

/* Under either mark. */
bool read_any_number(double *number, const char *cell);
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

/* The different words of a text, in lower case. The caller frees the list. */
GPtrArray *words_of(const char *text);

/* The constant that stands for a text. Different texts give different constants. */
const char *constant_for(const char *text);

/* A lower-case word made from a name. */
const char *word_for(const char *name);

#endif
