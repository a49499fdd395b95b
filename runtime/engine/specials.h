/* The special literals, such as @lt(X,Y) and @add(X,Y,Z).
 *
 * lrnn_special_holds is their one test. The emitted joins call it with a constant kind, which leaves only that case.
 * The joins that interpret rules, for explanations and for the search for rules, call it too.
 *
 * A constant that is not numeric has the number NaN, so every arithmetic test on it fails by itself. */
#ifndef LRNN_SPECIALS_H
#define LRNN_SPECIALS_H

#include "engine/database.h"

/* Reads the numbers of the example's constants. Call it once they are all interned. */
bool lrnn_read_numbers(lrnn_database *db);

static inline double lrnn_number_of(const lrnn_database *db, uint32_t constant) {
    return db->numbers.items[constant];
}

static inline bool lrnn_is_numeric(const lrnn_database *db, uint32_t constant) {
    return !__builtin_isnan(lrnn_number_of(db, constant));
}

/* From 2^53 on, neighbouring whole numbers round to one double. */
static inline bool lrnn_is_huge(double number) {
    return __builtin_fabs(number) >= 0x1p53;
}

/* Fails, and returns NaN. */
double lrnn_refuse_operand(const lrnn_database *db, uint32_t constant);

/* Its number, for arithmetic that decides what is true. */
static inline double lrnn_operand(const lrnn_database *db, uint32_t constant) {
    const double number = lrnn_number_of(db, constant);
    return lrnn_is_huge(number) ? lrnn_refuse_operand(db, constant) : number;
}

/* Below, at or above zero: by number if both are numeric, else by spelling. All digits of huge numbers count. */
int lrnn_compare(const lrnn_database *db, uint32_t a, uint32_t b);

/* @maxcard */
bool lrnn_has_at_most(const lrnn_database *db, uint32_t most, const uint32_t *constants, uint32_t count);

/* Whether any of the first `firsts` constants is also a later one. */
LRNN_ALWAYS_INLINE bool lrnn_any_repeats(const uint32_t *x, uint32_t count, uint32_t firsts) {
    for (uint32_t i = 0; i < firsts; i++)
        for (uint32_t j = i + 1; j < count; j++)
            if (x[i] == x[j])
                return true;
    return false;
}

/* Whether the special literal holds of its `count` constants `x`. */
LRNN_ALWAYS_INLINE bool lrnn_special_holds(const lrnn_database *db, lrnn_goal_kind kind, const uint32_t *x,
                                           uint32_t count) {
    switch (kind) {
    case LRNN_GOAL_EQ:
    case LRNN_GOAL_NEQ:
        return (lrnn_compare(db, x[0], x[1]) == 0) == (kind == LRNN_GOAL_EQ);
    case LRNN_GOAL_LT:
    case LRNN_GOAL_GEQ:
        return (lrnn_compare(db, x[0], x[1]) < 0) == (kind == LRNN_GOAL_LT);
    case LRNN_GOAL_GT:
    case LRNN_GOAL_LEQ:
        return (lrnn_compare(db, x[0], x[1]) > 0) == (kind == LRNN_GOAL_GT);
    case LRNN_GOAL_TYPE:
        return lrnn_type(db, x[0]) == x[1];
    case LRNN_GOAL_ALLDIFF:
        return !lrnn_any_repeats(x, count, count);
    case LRNN_GOAL_IN:
        return lrnn_any_repeats(x, count, 1);
    case LRNN_GOAL_MAXCARD:
        return lrnn_has_at_most(db, x[0], x + 1, count - 1);
    case LRNN_GOAL_NEXT:
        return lrnn_operand(db, x[0]) + 1 == lrnn_operand(db, x[1]);
    case LRNN_GOAL_ADD:
        return lrnn_operand(db, x[0]) + lrnn_operand(db, x[1]) == lrnn_operand(db, x[2]);
    case LRNN_GOAL_SUB:
        return lrnn_operand(db, x[0]) - lrnn_operand(db, x[1]) == lrnn_operand(db, x[2]);
    case LRNN_GOAL_MOD:
        return __builtin_fmod(lrnn_operand(db, x[0]), lrnn_operand(db, x[1])) == lrnn_operand(db, x[2]);
    case LRNN_GOAL_TRUE:
    case LRNN_GOAL_FALSE:
        return kind == LRNN_GOAL_TRUE;
    default: /* an _eval literal, which holds wherever it has a value */
        return lrnn_is_numeric(db, x[0]) && lrnn_is_numeric(db, x[1]);
    }
}

/* The atom of an _eval literal, which has this value. LRNN_NONE on failure. */
uint32_t lrnn_evaluated(lrnn_database *db, uint32_t predicate, const uint32_t *arguments, double value);

#endif
