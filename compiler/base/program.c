/* The names of the language's presets, special predicates and functions, and how to read a literal. */
#include "base/program.h"

#include <math.h>

#define NAME_IN(names, kind) ((size_t)(kind) < G_N_ELEMENTS(names) ? (names)[kind] : NULL)

const char *preset_name(preset kind) {
    static const char *const names[] = {"fuzzy", "tanh", "linear"};
    return NAME_IN(names, kind);
}

const char *special_name(special kind) {
    return kind <= LRNN_GOAL_ELEMENT ? lrnn_goal_name(kind) : NULL;
}

const char *fold_name(lrnn_fold_kind kind) {
    static const char *const names[] = {"", "count", "sum", "min", "max", "top"};
    return NAME_IN(names, kind);
}

static const struct {
    const char *name;
    lrnn_interval range;
    unsigned traits;
} transforms[] = {
#define LRNN_TRANSFORM(name, NAME, least, most, traits) {#name, {least, most}, traits},
#define LRNN_ACTIVATION(name, NAME, least, most, traits, y, dx) {#name, {least, most}, BY_ELEMENT | (traits)},
#include "kernels/transformations.h"
};

const char *transform_name(transform_kind kind) {
    return kind < G_N_ELEMENTS(transforms) ? transforms[kind].name : NULL;
}

bool transform_has(transform_kind kind, transform_trait trait) {
    return transforms[kind].traits & trait;
}

lrnn_interval transform_range(transform_kind kind) {
    return transforms[kind].range;
}

const char *combination_name(combination kind) {
    static const char *const names[] = {"sum",      "avg",     "max",       "min",      "noisyor",
                                        "count",    "product", "elproduct", "concat",   "concat(axis=0)",
                                        "crosssum", "cossim",  "softmax",   "sparsemax"};
    G_STATIC_ASSERT(G_N_ELEMENTS(names) == COMBINE_SPARSEMAX + 1);
    return NAME_IN(names, kind);
}

const char *aggregation_name(aggregation kind) {
    static const char *const names[] = {"sum",   "avg",     "max",     "min",   "elmax",
                                        "elmin", "product", "noisyor", "count", "softmax"};
    G_STATIC_ASSERT(G_N_ELEMENTS(names) == AGGREGATE_SOFTMAX + 1);
    return NAME_IN(names, kind);
}

bool lists_constants(const literal *l) {
    if (l->special != LRNN_GOAL_IN || l->negated || l->arity < 2 || !l->terms[0].is_variable)
        return false;
    for (uint32_t i = 1; i < l->arity; i++)
        if (l->terms[i].is_variable)
            return false;
    return true;
}
