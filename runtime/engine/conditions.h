/* Conditions that compute with constants, as the emitted joins call them: arithmetic.c has numbers and equations,
 * ordered.c the ordered indexes, and aggregates.c the aggregates.
 *
 *     T >= Cut - 90     lrnn_compares(db, RULE, lrnn_quantity_of(db, T), LRNN_AT_LEAST,
 *                                     lrnn_calculate(lrnn_quantity_of(db, Cut), '-', lrnn_quantity_of(db, CONST_90)))
 *
 * Calculating has no effect of its own. A fault travels in the result, and becomes an error where that is used. */
#ifndef LRNN_CONDITIONS_H
#define LRNN_CONDITIONS_H

#include "engine/specials.h"

/* ---- Quantities ---- */

typedef enum {
    LRNN_WHOLE,
    LRNN_REAL,      /* a fraction; or a constant such as 1e30 */
    LRNN_NAME,      /* a constant that is no number and no date */
    LRNN_UNDEFINED, /* the result of arithmetic on a name, of which no condition holds */
    LRNN_OVERFLOW,
    LRNN_DIVISION_BY_ZERO,
} lrnn_quantity_kind;

typedef struct {
    union {
        int64_t whole;
        double real;
        uint32_t name;
    };
    lrnn_quantity_kind kind;
} lrnn_quantity;

static inline lrnn_quantity lrnn_whole(int64_t whole) {
    return (lrnn_quantity){.whole = whole, .kind = LRNN_WHOLE};
}

/* The quantity must be a number. */
static inline double lrnn_as_real(lrnn_quantity q) {
    return q.kind == LRNN_WHOLE ? (double)q.whole : q.real;
}

/* Of any double. NaN is undefined. */
lrnn_quantity lrnn_from_real(double real);

lrnn_quantity lrnn_quantity_in_general(lrnn_database *db, uint32_t constant);

static inline lrnn_quantity lrnn_quantity_of(lrnn_database *db, uint32_t constant) {
    const double number = lrnn_number_of(db, constant);
    return __builtin_fabs(number) < 0x1p53 && (double)(int64_t)number == number
               ? lrnn_whole((int64_t)number)
               : lrnn_quantity_in_general(db, constant);
}

lrnn_quantity lrnn_calculate_in_general(lrnn_quantity a, char symbol, lrnn_quantity b);

LRNN_ALWAYS_INLINE lrnn_quantity lrnn_calculate(lrnn_quantity a, char symbol, lrnn_quantity b) {
    int64_t result;
    if (a.kind == LRNN_WHOLE && b.kind == LRNN_WHOLE) {
        if ((symbol == '+' && !__builtin_add_overflow(a.whole, b.whole, &result)) ||
            (symbol == '-' && !__builtin_sub_overflow(a.whole, b.whole, &result)) ||
            (symbol == '*' && !__builtin_mul_overflow(a.whole, b.whole, &result)))
            return lrnn_whole(result);
        if ((symbol == LRNN_QUOTIENT || symbol == LRNN_REMAINDER) && b.whole > 0)
            return lrnn_whole(symbol == LRNN_QUOTIENT ? a.whole / b.whole : a.whole % b.whole);
    }
    return lrnn_calculate_in_general(a, symbol, b);
}

static inline lrnn_quantity lrnn_negative(lrnn_quantity q) {
    return lrnn_calculate(lrnn_whole(0), '-', q);
}

/* Whether the quantity is a number or a name. If it is a fault, this fails with a message that names the rule,
 * unless that is LRNN_NONE. */
bool lrnn_is_defined(lrnn_database *db, uint32_t rule, lrnn_quantity q);

/* ---- Comparing. Two numbers compare by value, and two names by spelling; a number and a name only differ. ---- */

/* Of an order that is below, at or above zero. */
LRNN_ALWAYS_INLINE bool lrnn_order_is(char symbol, int order) {
    return symbol == '!' ? order != 0
           : order == 0  ? symbol == '=' || symbol == LRNN_AT_MOST || symbol == LRNN_AT_LEAST
           : order < 0   ? symbol == '<' || symbol == LRNN_AT_MOST
                         : symbol == '>' || symbol == LRNN_AT_LEAST;
}

bool lrnn_compares_in_general(lrnn_database *db, uint32_t rule, lrnn_quantity a, char symbol, lrnn_quantity b);

LRNN_ALWAYS_INLINE bool lrnn_compares(lrnn_database *db, uint32_t rule, lrnn_quantity a, char symbol, lrnn_quantity b) {
    if (a.kind == LRNN_WHOLE && b.kind == LRNN_WHOLE)
        return lrnn_order_is(symbol, (a.whole > b.whole) - (a.whole < b.whole));
    return lrnn_compares_in_general(db, rule, a, symbol, b);
}

bool lrnn_constants_compare_in_general(lrnn_database *db, uint32_t a, char symbol, uint32_t b);

/* For two bare constants, whose digits all count, however many there are. */
LRNN_ALWAYS_INLINE bool lrnn_constants_compare(lrnn_database *db, uint32_t a, char symbol, uint32_t b) {
    const double x = lrnn_number_of(db, a), y = lrnn_number_of(db, b);
    if (x < y || x > y || a == b)
        return lrnn_order_is(symbol, (x > y) - (x < y));
    return lrnn_constants_compare_in_general(db, a, symbol, b);
}

/* An order of all constants: numbers by value, then names. Those that are otherwise equal go by spelling. */
int lrnn_order_constants(lrnn_database *db, uint32_t a, uint32_t b);

/* ---- Making constants. They last as long as the example, and are no part of its facts. ---- */

uint32_t lrnn_make_in_general(lrnn_database *db, uint32_t rule, lrnn_quantity q);

/* The constant that spells the quantity. LRNN_NONE if that is undefined, or on failure. */
static inline uint32_t lrnn_make(lrnn_database *db, uint32_t rule, lrnn_quantity q) {
    const lrnn_words *known = &db->computing.small_wholes;
    return q.kind == LRNN_WHOLE && (uint64_t)q.whole < known->count && known->items[q.whole] != LRNN_NONE
               ? known->items[q.whole]
               : lrnn_make_in_general(db, rule, q);
}

/* The constant for `Z = X`: a number is spelt as arithmetic spells it, and any other constant stays as it is. */
uint32_t lrnn_respell(lrnn_database *db, uint32_t constant);

/* Whether the constant is one of 0, 1, ..., size - 1, spelt so. */
bool lrnn_is_index(const lrnn_database *db, uint32_t constant, uint32_t size);

/* For those that interpret rules. The second gives the constant for the first term of an assignment. */
bool lrnn_formula_holds(lrnn_database *db, uint32_t rule, const char *comparison, const uint32_t *constants);
uint32_t lrnn_formula_result(lrnn_database *db, uint32_t rule, const char *assignment, const uint32_t *constants);

/* ---- Bounds ----
 *
 * A condition such as `Cut - T <= 90` is solved for its one unknown, by moving terms across: T >= Cut + -90. Doubles
 * may round that sum otherwise than the condition's own. So a bound is an interval. It only spares a join the constants
 * that cannot fit, and the condition is still tested on the others. */

typedef struct {
    lrnn_quantity sum;
    double least, most; /* if the sum is a number */
    bool is_exact;      /* all its terms are whole */
} lrnn_bound;

/* For a bound that is one bare constant: digits that are too many for arithmetic are rounded. */
lrnn_quantity lrnn_loose_quantity_of(lrnn_database *db, uint32_t constant);

/* Fills in `bound`, and returns it. */
const lrnn_bound *lrnn_sum_bound(lrnn_bound *bound, const lrnn_quantity *terms, uint32_t count);

#define LRNN_BOUND(count, ...) lrnn_sum_bound(&(lrnn_bound){0}, (const lrnn_quantity[]){__VA_ARGS__}, count)

/* The constants that may be equal to a bound. */
typedef struct {
    uint32_t constant; /* the one that lrnn_next_solution has found */

    /* Private. */
    uint32_t name, next_irregular;
    uint64_t wholes_left;
    int64_t whole;
    double least, most;
} lrnn_solutions;

/* With `makes`, the bound's own constant is made if there is none yet. */
lrnn_solutions lrnn_solve(lrnn_database *db, uint32_t rule, const lrnn_bound *equal, bool makes);
bool lrnn_next_solution(lrnn_database *db, lrnn_solutions *solutions);

/* ---- Ordered indexes ---- */

/* Rows that are yet to be visited. */
typedef struct {
    uint32_t index, chained; /* a few rows are not worth sorting, and are all visited: then this is the next one */
    uint32_t at, end;        /* otherwise, positions among the ordered rows */
    uint32_t sure, unsure;   /* those between these two are certain to lie within the bounds */
} lrnn_window;

/* Of the rows that an index chains from `first`, those whose column may lie within the bounds. With the
 * index LRNN_NONE, of all rows up to `first`. A bound may be NULL. The relation must have all its rows with that key.
 */
lrnn_window lrnn_open_window(lrnn_database *db, uint32_t relation, uint32_t index, uint32_t first, uint32_t column,
                             const lrnn_bound *lower, const lrnn_bound *upper);

/* LRNN_NONE after the last. */
static inline uint32_t lrnn_next_in_window(const lrnn_database *db, lrnn_window *w) {
    const uint32_t row = w->chained;
    if (row == LRNN_NONE)
        return w->at < w->end ? db->computing.rows.items[w->at++].row : LRNN_NONE;
    w->chained = w->index == LRNN_NONE ? row - 1 : lrnn_next(db, w->index, row);
    return row;
}

/* A number that ascends with lrnn_order_constants, though close constants may share it. */
uint64_t lrnn_place_in_order(lrnn_database *db, uint32_t constant);

/* ---- Aggregates ----
 *
 * An aggregate is an internal predicate that is derived on demand. It is asked by its keys, which are its last
 * arguments, and its first arguments are the result. Its one join stores nothing, and only calls lrnn_add_tuple. */

/* Adds the rows for these keys, unless it has done so before. `most` is the number of a `top`, and otherwise 1. False
 * on failure. */
bool lrnn_aggregate(lrnn_database *db, lrnn_fold_kind kind, uint32_t most, uint32_t predicate, uint32_t demands,
                    const uint32_t *keys);

/* Hands a tuple to the aggregate that is under way. False on failure. */
bool lrnn_add_tuple(lrnn_database *db, uint32_t rule, const uint32_t *tuple, uint32_t length, bool may_repeat);

/* As lrnn_next_in_window, for a `count` of its rows: the sure ones are counted at once, and not returned. */
uint32_t lrnn_next_to_count(lrnn_database *db, lrnn_window *w);

/* The same, for tuples that start with the ordered column: the best come first, and it ends when none can compete. */
uint32_t lrnn_next_to_compete(lrnn_database *db, lrnn_window *w);

#endif
