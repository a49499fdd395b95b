/* The names of the language's presets, special predicates and functions. */
#include "base/program.h"

#define NAME_IN(names, kind) ((size_t)(kind) < G_N_ELEMENTS(names) ? (names)[kind] : NULL)

const char *preset_name(preset kind) {
    static const char *const names[] = {"fuzzy", "tanh", "linear"};
    return NAME_IN(names, kind);
}

const char *special_name(special kind) {
    static const char *const names[] = {"",         "eq",       "neq",      "lt",       "leq",      "gt",
                                        "geq",      "alldiff",  "in",       "maxcard",  "next",     "add",
                                        "sub",      "mod",      "true",     "false",    "add_eval", "sub_eval",
                                        "mul_eval", "div_eval", "mod_eval", "max_eval", "min_eval"};
    G_STATIC_ASSERT(G_N_ELEMENTS(names) == SPECIAL_MIN_EVAL + 1);
    return NAME_IN(names, kind);
}

const char *transform_name(transform_kind kind) {
    static const char *const names[] = {"identity", "tanh",      "sigmoid", "lukasiewicz", "relu",    "leakyrelu",
                                        "exp",      "log",       "sqrt",    "signum",      "inverse", "reverse",
                                        "softmax",  "sparsemax", "norm",    "transpose",   "slice",   "reshape"};
    G_STATIC_ASSERT(G_N_ELEMENTS(names) == TRANSFORM_RESHAPE + 1);
    return NAME_IN(names, kind);
}

const char *combination_name(combination kind) {
    static const char *const names[] = {
        "sum",      "avg",    "max",     "min",      "count", "product", "elproduct", "concat", "concat(axis=0)",
        "crosssum", "cossim", "softmax", "sparsemax"};
    G_STATIC_ASSERT(G_N_ELEMENTS(names) == COMBINE_SPARSEMAX + 1);
    return NAME_IN(names, kind);
}

const char *aggregation_name(aggregation kind) {
    static const char *const names[] = {"sum", "avg", "max", "min", "elmax", "elmin", "count", "softmax"};
    G_STATIC_ASSERT(G_N_ELEMENTS(names) == AGGREGATE_SOFTMAX + 1);
    return NAME_IN(names, kind);
}
