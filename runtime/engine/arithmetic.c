/* Arithmetic on constants, and the constants that solve an equation.
 *
 * Whole numbers are 64-bit integers, and exact. All others are doubles, and a double that comes out whole is a whole
 * number from then on. A result becomes a constant by its spelling, so it is the same constant as one in the data that
 * is spelt alike. */
#include "engine/conditions.h"

#include "base/date.h"
#include "base/format.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>

/* ---- Quantities ---- */

static lrnn_quantity no_number(lrnn_quantity_kind kind) {
    return (lrnn_quantity){.kind = kind};
}

static bool is_number(lrnn_quantity q) {
    return q.kind <= LRNN_REAL;
}

lrnn_quantity lrnn_from_real(double real) {
    if (!(fabs(real) < 0x1p63))
        return no_number(isnan(real) ? LRNN_UNDEFINED : LRNN_OVERFLOW);
    return (double)(int64_t)real == real ? lrnn_whole((int64_t)real) : (lrnn_quantity){.real = real, .kind = LRNN_REAL};
}

/* A double has lost its last digits, but its spelling has them. Beyond 64 bits, 1e30 is a real number, but digits alone
 * claim to be exact. */
static lrnn_quantity huge_value(const char *spelling, double number) {
    const char *digit = spelling + (*spelling == '-'), *exponent = digit + strcspn(digit, "eE");
    const size_t before_point = strspn(digit, "0123456789");
    const bool may_be_real = digit[before_point] && isfinite(number);
    bool overflows = fabs(number) > 0x1p63;
    int64_t whole = 0;
    for (long left = overflows ? 0 : (long)before_point + (*exponent ? strtol(exponent + 1, NULL, 10) : 0); left > 0;
         left--) {
        digit += *digit == '.';
        const int next = digit < exponent ? *digit++ - '0' : 0;
        overflows |= __builtin_mul_overflow(whole, 10, &whole);
        overflows |= __builtin_add_overflow(whole, number < 0 ? -next : next, &whole);
    }
    if (!overflows)
        return lrnn_whole(whole);
    return may_be_real ? (lrnn_quantity){.real = number, .kind = LRNN_REAL} : no_number(LRNN_OVERFLOW);
}

/* NaN if it is no date. */
static double day_of(lrnn_database *db, uint32_t constant) {
    lrnn_computing *c = &db->computing;
    if (!LRNN_RESERVE(db->heap, c->dates, (size_t)constant + 1))
        return NAN;
    for (; c->dates.count <= constant; c->dates.count++) {
        const lrnn_text name = lrnn_names_text(&db->constants, c->dates.count);
        double *day = &c->dates.items[c->dates.count];
        if (!lrnn_is_digit(*name.text) || lrnn_is_numeric(db, c->dates.count) ||
            !lrnn_scan_date(day, name.text, name.length))
            *day = NAN;
    }
    return c->dates.items[constant];
}

/* As a double, which is NaN for a name. */
static double rough_value(lrnn_database *db, uint32_t constant) {
    return lrnn_is_numeric(db, constant) ? lrnn_number_of(db, constant) : day_of(db, constant);
}

lrnn_quantity lrnn_quantity_in_general(lrnn_database *db, uint32_t constant) {
    const double number = rough_value(db, constant);
    if (isnan(number))
        return (lrnn_quantity){.name = constant, .kind = LRNN_NAME};
    return lrnn_is_huge(number) ? huge_value(lrnn_names_text(&db->constants, constant).text, number)
                                : lrnn_from_real(number);
}

/* What lrnn_calculate leaves: sums and products that overflow, and divisions by a number that is not zero. */
static lrnn_quantity calculate_wholes(int64_t a, char symbol, int64_t b) {
    if (symbol == '+' || symbol == '-' || symbol == '*')
        return no_number(LRNN_OVERFLOW);
    if (b == -1) /* the one division that can overflow */
        return symbol == LRNN_REMAINDER ? lrnn_whole(0) : a == INT64_MIN ? no_number(LRNN_OVERFLOW) : lrnn_whole(-a);
    if (symbol == LRNN_REMAINDER)
        return lrnn_whole(a % b);
    return symbol == LRNN_QUOTIENT || a % b == 0 ? lrnn_whole(a / b) : lrnn_from_real((double)a / (double)b);
}

lrnn_quantity lrnn_calculate_in_general(lrnn_quantity a, char symbol, lrnn_quantity b) {
    if (a.kind == LRNN_NAME || a.kind == LRNN_UNDEFINED || b.kind == LRNN_NAME || b.kind == LRNN_UNDEFINED)
        return no_number(LRNN_UNDEFINED);
    if (!is_number(a) || !is_number(b))
        return is_number(a) ? b : a;
    const double x = lrnn_as_real(a), y = lrnn_as_real(b);
    if (y == 0 && (symbol == '/' || symbol == LRNN_QUOTIENT || symbol == LRNN_REMAINDER))
        return no_number(LRNN_DIVISION_BY_ZERO);
    if (a.kind == LRNN_WHOLE && b.kind == LRNN_WHOLE)
        return calculate_wholes(a.whole, symbol, b.whole);
    return lrnn_from_real(symbol == '+'             ? x + y
                          : symbol == '-'           ? x - y
                          : symbol == '*'           ? x * y
                          : symbol == '/'           ? x / y
                          : symbol == LRNN_QUOTIENT ? trunc(x / y)
                                                    : fmod(x, y));
}

bool lrnn_is_defined(lrnn_database *db, uint32_t rule, lrnn_quantity q) {
    if (q.kind <= LRNN_UNDEFINED || rule == LRNN_NONE)
        return q.kind < LRNN_UNDEFINED;
    return lrnn_fail(&db->heap->error, LRNN_BAD_INPUT, "%s, in the rule at %.200s, %.500s",
                     q.kind == LRNN_OVERFLOW ? "overflow: a number does not fit in 64 bits" : "division by zero",
                     db->model->rules[rule].place, db->model->rules[rule].text);
}

/* ---- Comparing ---- */

/* Both must be numbers, or both names. */
static int order_quantities(const lrnn_database *db, lrnn_quantity a, lrnn_quantity b) {
    if (a.kind == LRNN_NAME)
        return lrnn_names_compare(&db->constants, a.name, b.name);
    if (a.kind == LRNN_WHOLE && b.kind == LRNN_WHOLE)
        return (a.whole > b.whole) - (a.whole < b.whole);
    return (lrnn_as_real(a) > lrnn_as_real(b)) - (lrnn_as_real(a) < lrnn_as_real(b));
}

bool lrnn_compares_in_general(lrnn_database *db, uint32_t rule, lrnn_quantity a, char symbol, lrnn_quantity b) {
    if (a.kind == LRNN_UNDEFINED || b.kind == LRNN_UNDEFINED || !lrnn_is_defined(db, rule, a) ||
        !lrnn_is_defined(db, rule, b))
        return false;
    return is_number(a) == is_number(b) ? lrnn_order_is(symbol, order_quantities(db, a, b)) : symbol == '!';
}

bool lrnn_constants_compare_in_general(lrnn_database *db, uint32_t a, char symbol, uint32_t b) {
    const double x = rough_value(db, a), y = rough_value(db, b);
    if (isnan(x) != isnan(y) || (isnan(x) && (symbol == '=' || symbol == '!')))
        return symbol == '!';
    return lrnn_order_is(symbol, isnan(x) || (x == y && lrnn_is_huge(x)) ? lrnn_compare(db, a, b) : (x > y) - (x < y));
}

int lrnn_order_constants(lrnn_database *db, uint32_t a, uint32_t b) {
    const double x = rough_value(db, a), y = rough_value(db, b);
    if (x < y || x > y || a == b)
        return (x > y) - (x < y);
    if (isnan(x) != isnan(y))
        return isnan(x) ? 1 : -1;
    const int order = lrnn_is_huge(x) ? lrnn_compare(db, a, b) : 0;
    return order ? order : lrnn_names_compare(&db->constants, a, b);
}

/* ---- Making constants ---- */

static lrnn_text spell_whole(char text[LRNN_NUMBER_BYTES], int64_t whole) {
    char *end = text + LRNN_NUMBER_BYTES, *at = end;
    uint64_t rest = whole < 0 ? -(uint64_t)whole : (uint64_t)whole;
    do
        *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    if (whole < 0)
        *--at = '-';
    return (lrnn_text){at, (uint32_t)(end - at)};
}

/* The table of small whole numbers takes no more room than the constants do. */
static void remember_whole(lrnn_database *db, int64_t whole, uint32_t constant) {
    lrnn_words *known = &db->computing.small_wholes;
    if ((uint64_t)whole >= 4 * (uint64_t)db->constants.entries.count + 256 ||
        !LRNN_RESERVE(db->heap, *known, whole + 1))
        return;
    while (known->count <= whole)
        known->items[known->count++] = LRNN_NONE;
    known->items[whole] = constant;
}

uint32_t lrnn_make_in_general(lrnn_database *db, uint32_t rule, lrnn_quantity q) {
    if (!is_number(q))
        return lrnn_is_defined(db, rule, q) ? q.name : LRNN_NONE;
    char text[LRNN_NUMBER_BYTES];
    const lrnn_text name = q.kind == LRNN_WHOLE ? spell_whole(text, q.whole)
                                                : (lrnn_text){text, (uint32_t)lrnn_format_shortest(text, q.real)};
    if (!LRNN_RESERVE(db->heap, db->numbers, (size_t)db->constants.entries.count + 1))
        return LRNN_NONE;
    const uint32_t constant = lrnn_names_add(db->heap, &db->constants, name.text, name.length);
    if (constant == LRNN_NONE)
        return LRNN_NONE;
    db->numbers.items[constant] = lrnn_as_real(q);
    if (q.kind == LRNN_WHOLE)
        remember_whole(db, q.whole, constant);
    return constant;
}

/* LRNN_NONE if no constant spells it. */
static uint32_t find_whole(lrnn_database *db, int64_t whole) {
    const lrnn_words *known = &db->computing.small_wholes;
    if ((uint64_t)whole < known->count && known->items[whole] != LRNN_NONE)
        return known->items[whole];
    char text[LRNN_NUMBER_BYTES];
    const lrnn_text name = spell_whole(text, whole);
    const uint32_t constant = lrnn_names_find(&db->constants, name.text, name.length);
    if (constant != LRNN_NONE)
        remember_whole(db, whole, constant);
    return constant;
}

uint32_t lrnn_respell(lrnn_database *db, uint32_t constant) {
    const lrnn_quantity q = lrnn_quantity_of(db, constant);
    return lrnn_is_numeric(db, constant) && is_number(q) ? lrnn_make(db, LRNN_NONE, q) : constant;
}

/* Whether it is spelt as arithmetic spells a whole number, and a double tells it from its neighbours. */
static bool is_regular(const lrnn_database *db, uint32_t constant) {
    const char *text = lrnn_names_text(&db->constants, constant).text, *digits = text + (*text == '-');
    if (*digits == '0')
        return !text[1];
    return *digits && !digits[strspn(digits, "0123456789")] && !lrnn_is_huge(lrnn_number_of(db, constant));
}

bool lrnn_is_index(const lrnn_database *db, uint32_t constant, uint32_t size) {
    return lrnn_number_of(db, constant) >= 0 && lrnn_number_of(db, constant) < size && is_regular(db, constant);
}

/* ---- Interpreting formulas ---- */

typedef struct {
    const char *at;
    const uint32_t *constants;
} formula_cursor;

static lrnn_quantity next_operand(lrnn_database *db, formula_cursor *cursor) {
    const char symbol = *cursor->at++;
    if (symbol == LRNN_TERM)
        return lrnn_quantity_of(db, *cursor->constants++);
    const lrnn_quantity first = next_operand(db, cursor);
    return symbol == LRNN_NEGATIVE ? lrnn_negative(first) : lrnn_calculate(first, symbol, next_operand(db, cursor));
}

bool lrnn_formula_holds(lrnn_database *db, uint32_t rule, const char *comparison, const uint32_t *constants) {
    if (comparison[1] == LRNN_TERM && comparison[2] == LRNN_TERM)
        return lrnn_constants_compare(db, constants[0], *comparison, constants[1]);
    formula_cursor cursor = {comparison + 1, constants};
    const lrnn_quantity left = next_operand(db, &cursor);
    return lrnn_compares(db, rule, left, *comparison, next_operand(db, &cursor));
}

uint32_t lrnn_formula_result(lrnn_database *db, uint32_t rule, const char *assignment, const uint32_t *constants) {
    if (assignment[2] == LRNN_TERM)
        return lrnn_respell(db, constants[1]);
    return lrnn_make(db, rule, next_operand(db, &(formula_cursor){assignment + 2, constants + 1}));
}

/* ---- Solving ---- */

lrnn_quantity lrnn_loose_quantity_of(lrnn_database *db, uint32_t constant) {
    const lrnn_quantity q = lrnn_quantity_of(db, constant);
    return q.kind == LRNN_OVERFLOW ? (lrnn_quantity){.real = lrnn_number_of(db, constant), .kind = LRNN_REAL} : q;
}

/* Each addition may round by half a unit in the last place of the largest sum, here and in the condition itself. */
const lrnn_bound *lrnn_sum_bound(lrnn_bound *bound, const lrnn_quantity *terms, uint32_t count) {
    lrnn_quantity sum = terms[0];
    for (uint32_t i = 1; i < count; i++)
        sum = lrnn_calculate(sum, '+', terms[i]);
    *bound = (lrnn_bound){sum, .is_exact = sum.kind == LRNN_WHOLE};
    double size = 0, rough = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!is_number(terms[i]))
            return bound;
        rough += lrnn_as_real(terms[i]);
        size += fabs(lrnn_as_real(terms[i]));
        bound->is_exact &= terms[i].kind == LRNN_WHOLE;
    }
    if (!is_number(sum)) /* only this sum overflows, which is no fault of the rule's */
        bound->sum = (lrnn_quantity){.real = rough, .kind = LRNN_REAL};
    const double slack = count > 1 ? size * count * 0x1p-51 : 0;
    bound->least = lrnn_as_real(bound->sum) - slack;
    bound->most = lrnn_as_real(bound->sum) + slack;
    return bound;
}

static int by_number(const void *left, const void *right) {
    const lrnn_numbered *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

/* Takes in the constants that have been made since. They are sorted in once they would slow a search down. */
static void survey_constants(lrnn_database *db) {
    lrnn_computing *c = &db->computing;
    for (; c->surveyed < db->constants.entries.count; c->surveyed++) {
        const double number = rough_value(db, c->surveyed);
        if (!isnan(number) && !is_regular(db, c->surveyed))
            (void)LRNN_PUSH(db->heap, c->irregulars, (lrnn_numbered){number, c->surveyed});
    }
    const uint64_t unsorted = c->irregulars.count - c->sorted;
    if (unsorted * unsorted > 16 * (uint64_t)c->irregulars.count) {
        qsort(c->irregulars.items, c->irregulars.count, sizeof *c->irregulars.items, by_number);
        c->sorted = c->irregulars.count;
    }
}

lrnn_solutions lrnn_solve(lrnn_database *db, uint32_t rule, const lrnn_bound *equal, bool makes) {
    lrnn_solutions found = {.name = LRNN_NONE, .next_irregular = LRNN_NONE, .least = equal->least, .most = equal->most};
    if (!is_number(equal->sum)) {
        found.name = lrnn_is_defined(db, rule, equal->sum) ? equal->sum.name : LRNN_NONE;
        return found;
    }
    if (makes && fabs(lrnn_as_real(equal->sum)) <= 0x1p63)
        lrnn_make(db, rule, equal->sum);
    if (db->computing.surveyed < db->constants.entries.count)
        survey_constants(db);
    found.next_irregular = db->computing.irregulars.count ? 0 : LRNN_NONE;
    if (equal->is_exact) {
        found.whole = equal->sum.whole;
        found.wholes_left = !lrnn_is_huge(lrnn_as_real(equal->sum));
    } else if (equal->least < 0x1p53 && equal->most > -0x1p53) {
        found.whole = (int64_t)ceil(fmax(equal->least, 1 - 0x1p53));
        found.wholes_left = (uint64_t)((int64_t)floor(fmin(equal->most, 0x1p53 - 1)) - found.whole + 1);
    }
    return found;
}

/* They go by their ids, as an inner loop may sort the list again. */
static uint32_t find_irregular(const lrnn_computing *c, const lrnn_solutions *wanted) {
    const lrnn_numbered *all = c->irregulars.items;
    uint32_t at = 0, first = LRNN_NONE;
    for (uint32_t high = c->sorted; at < high;) {
        const uint32_t middle = at + (high - at) / 2;
        if (all[middle].number < wanted->least)
            at = middle + 1;
        else
            high = middle;
    }
    for (; at < c->irregulars.count; at++) {
        if (at < c->sorted && all[at].number > wanted->most)
            at = c->sorted - 1;
        else if (all[at].number >= wanted->least && all[at].number <= wanted->most &&
                 all[at].constant >= wanted->next_irregular && all[at].constant < first)
            first = all[at].constant;
    }
    return first;
}

bool lrnn_next_solution(lrnn_database *db, lrnn_solutions *s) {
    s->constant = s->name;
    s->name = LRNN_NONE;
    while (s->constant == LRNN_NONE && s->wholes_left > 0 && (s->wholes_left == 1 || lrnn_try(db)))
        s->constant = find_whole(db, s->whole + (int64_t)--s->wholes_left);
    if (s->constant == LRNN_NONE && s->next_irregular != LRNN_NONE) {
        s->constant = find_irregular(&db->computing, s);
        s->next_irregular = s->constant + 1;
    }
    return s->constant != LRNN_NONE;
}
