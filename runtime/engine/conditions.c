#include "engine/conditions.h"

#include "engine/specials.h"

#include <math.h>

/* Whether any of the first `firsts` arguments is spelt like a later one. */
static bool any_repeats(const uint32_t *arguments, uint32_t count, uint32_t firsts) {
    for (uint32_t i = 0; i < firsts; i++)
        for (uint32_t j = i + 1; j < count; j++)
            if (arguments[i] == arguments[j])
                return true;
    return false;
}

static bool compares(lrnn_goal_kind kind, int order) {
    return order < 0   ? kind == LRNN_GOAL_NEQ || kind == LRNN_GOAL_LT || kind == LRNN_GOAL_LEQ
           : order > 0 ? kind == LRNN_GOAL_NEQ || kind == LRNN_GOAL_GT || kind == LRNN_GOAL_GEQ
                       : kind == LRNN_GOAL_EQ || kind == LRNN_GOAL_LEQ || kind == LRNN_GOAL_GEQ;
}

bool lrnn_special_holds(const lrnn_database *db, lrnn_goal_kind kind, const uint32_t *x, uint32_t count) {
    switch (kind) {
    case LRNN_GOAL_TYPE:
        return lrnn_type(db, x[0]) == x[1];
    case LRNN_GOAL_ALLDIFF:
        return !any_repeats(x, count, count);
    case LRNN_GOAL_IN:
        return any_repeats(x, count, 1);
    case LRNN_GOAL_MAXCARD:
        return lrnn_has_at_most(db, x[0], x + 1, count - 1);
    case LRNN_GOAL_NEXT:
        return lrnn_operand(db, x[0]) + 1 == lrnn_operand(db, x[1]);
    case LRNN_GOAL_ADD:
        return lrnn_operand(db, x[0]) + lrnn_operand(db, x[1]) == lrnn_operand(db, x[2]);
    case LRNN_GOAL_SUB:
        return lrnn_operand(db, x[0]) - lrnn_operand(db, x[1]) == lrnn_operand(db, x[2]);
    case LRNN_GOAL_MOD:
        return fmod(lrnn_operand(db, x[0]), lrnn_operand(db, x[1])) == lrnn_operand(db, x[2]);
    case LRNN_GOAL_TRUE:
    case LRNN_GOAL_FALSE:
        return kind == LRNN_GOAL_TRUE;
    case LRNN_GOAL_EVAL:
        return lrnn_is_numeric(db, x[0]) && lrnn_is_numeric(db, x[1]);
    default:
        return compares(kind, lrnn_compare(db, x[0], x[1]));
    }
}
