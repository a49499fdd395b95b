/* How a query is scored against all its answers at once. The compiler finds this in compiler/neural/answers.c.
 *
 * A rule is dense if its body falls into a side that knows the query and a side that knows the candidate, as in
 *
 *     holds(H,R,T) :- r(R) @ (e(H) * e(T)).
 *
 * It then gives a part: two internal predicates, here with the values r(R) * e(H) and e(T). A plane holds a number for
 * each query and candidate, and is a sum of matrix products of slices of such parts. Operations turn the planes into
 * the scores, element by element. The other rules are sparse: they derive few answers, and add to one plane. */
#ifndef LRNN_ANSWER_PLAN_H
#define LRNN_ANSWER_PLAN_H

#include "base/memory.h"
#include "kernels/portable.h"

/* Candidates that are scored together. Rows of this length spread evenly over a cache. */
enum { LRNN_TILE = 448 };

/* Both values have `width` elements. One more follows in a slice's eyes: 1 if the atom is true, and 0 if it is not. */
typedef struct {
    uint32_t query, candidate;     /* predicates. Without the second, every candidate has a value of ones */
    uint64_t query_arguments, key; /* the arguments of the query that each takes; the candidate follows its key */
    uint32_t width;
    bool can_change;          /* the candidate's value, when a fact is hidden */
    uint64_t local_arguments; /* of the candidate's predicate: only a fact that has all of these can change it */
} lrnn_answer_part;

typedef struct {
    uint32_t plane, part, first, width;
} lrnn_answer_slice;

/* Slots are the planes, and then the results of the operations. Each is read once. */
typedef struct {
    uint32_t kind, left, right;
    uint32_t function; /* its row in transformations.h, for a device */
    void (*forward)(void *y, const void *x, double parameter);
    void (*backward)(void *dx, const void *y, const void *dy, double parameter);
    double parameter;
    bool is_root; /* a square root, whose argument rounding may have taken below zero */
} lrnn_score_operation;

typedef struct lrnn_score_kernels lrnn_score_kernels;

typedef struct lrnn_answer_plan {
    uint32_t predicate, place; /* the argument that is replaced, from 1 */
    uint32_t sparse;           /* the predicate that sums the sparse rules, or LRNN_NONE */
    const uint32_t *opened;    /* up to LRNN_NONE: predicates that it knows by their rules, so facts would be missed */
    uint32_t part_count, slice_count, plane_count, operation_count;
    const lrnn_answer_part *parts;
    const lrnn_answer_slice *slices;
    const lrnn_score_operation *operations;
    bool has_tests; /* it is wrong for a candidate that is one of the query's own constants */
    bool ends_in_sigmoid, ends_saturating;
    const lrnn_score_kernels *kernels;
} lrnn_answer_plan;

/* One query against one tile. Each pointer is to LRNN_TILE aligned reals. */
typedef struct {
    const lrnn_answer_plan *plan;
    uint32_t operation_count; /* the plan's, or one less for the argument of its last function */
    void *slots[LRNN_MOST_SLOTS], *adjoints[LRNN_MOST_SLOTS];
    double noise[LRNN_MOST_SLOTS]; /* how far rounding may have moved each plane */
    void *scores;                  /* -infinity where the atom cannot be derived */
    void *errors;                  /* how far each score may be from that of the atom's own network */
} lrnn_score_row;

typedef struct {
    uint32_t present, above; /* scores that are not -infinity, and those that are surely above a level */
    uint32_t listed;
    uint16_t columns[LRNN_TILE];
} lrnn_score_tally;

/* kernels/scores.h has them, as they are compiled with the model. */
struct lrnn_score_kernels {
    /* Fills in the scores from the planes, and then the errors. */
    void (*evaluate)(lrnn_score_row *row);
    void (*bound)(lrnn_score_row *row);
    /* The scores have been replaced by their adjoints. It replaces the planes by theirs. */
    void (*differentiate)(lrnn_score_row *row);

    /* Lists the scores that are within their error of `level`; with `lists_above`, also those above it. */
    void (*tally)(lrnn_score_tally *tally, const lrnn_score_row *row, double level, bool lists_above);
    /* Returns the sum of exp(score - largest), and sets `largest`. */
    double (*sum_exponentials)(double *largest, const void *scores);
    /* Replaces each score by factor * exp(score - shift). */
    void (*exponentiate)(void *scores, double shift, double factor);
    /* Returns the cross-entropy of the sigmoids against 0, and replaces each score by factor times its derivative. */
    double (*sigmoid_entropy)(void *scores, double factor);
    /* Adds to element (i, j) of `sums` the inner product of row i of `a` and row j of `b`, which are tiles. */
    void (*add_inner_products)(void *sums, size_t pitch, const void *a, uint32_t rows, const void *b, uint32_t cols);
};

#endif
