/* What a set of targets asks of a model: classes, numbers, or ranks. The trainer and the search for rules both decide
 * it here, so that they agree.
 *
 *     lrnn_target_summary summary = {0};
 *     lrnn_summarise_target(&summary, (double[]){0, 1, 0}, 3);
 *     lrnn_summarise_target(&summary, (double[]){1, 0, 0}, 3);
 *     lrnn_task_of_summary(&summary).kind == LRNN_ONE_HOT
 *
 * A yes is the target 1, and a no is 0 or -1. An element of NaN is a gap: it is not known, and counts in nothing. */
#ifndef LRNN_TASK_H
#define LRNN_TASK_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    LRNN_REGRESSION,
    LRNN_LABELS,     /* each element is a yes or a no: two classes, or several labels */
    LRNN_ONE_HOT,    /* each row has one yes among several elements */
    LRNN_RANKS_ONLY, /* all queries are true, and count only against the atoms that are not */
    LRNN_MIXED,      /* several targets, of classes and of numbers */
} lrnn_task_kind;

/* Values and targets come in rows of `width` elements. */
typedef struct {
    lrnn_task_kind kind;
    uint32_t width;
    double cut;     /* a value above it means yes */
    bool is_ranked; /* filtered ranks are measured too */
} lrnn_task;

/* What the known elements of some rows of targets are like. Empty when zeroed. */
typedef struct {
    uint64_t rows, elements, ones, zeros, minus_ones;
    uint32_t width;
    bool has_gaps, has_fractions;
    bool has_labels; /* some row has several ones, or is whole and has none */
    double least, most;
    /* Weighted sums. They are of differences from the first element, so that a large mean costs no digits. */
    double first, weight, sum, squares;
} lrnn_target_summary;

/* Adds a row, which counts `factor` times in the sums. Rows are of one size, and not all gaps. */
static inline void lrnn_summarise_target(lrnn_target_summary *summary, const double *row, uint32_t size,
                                         double factor) {
    uint32_t known = 0, ones = 0;
    for (uint32_t i = 0; i < size; i++) {
        const double target = row[i];
        if (isnan(target))
            continue;
        if (summary->elements + known++ == 0)
            summary->first = summary->least = summary->most = target;
        if (target == 0)
            summary->zeros++;
        else if (target == 1)
            ones++;
        else if (target == -1)
            summary->minus_ones++;
        else if (!summary->has_fractions)
            summary->has_fractions = target != trunc(target);
        summary->least = target < summary->least ? target : summary->least;
        summary->most = target > summary->most ? target : summary->most;
        summary->weight += factor;
        summary->sum += factor * (target - summary->first);
        summary->squares += factor * (target - summary->first) * (target - summary->first);
    }
    summary->rows++;
    summary->elements += known;
    summary->ones += ones;
    summary->width = size;
    summary->has_gaps |= known < size;
    summary->has_labels |= ones > 1 || (ones == 0 && known == size);
}

/* One of the first three kinds. Targets are classes if they are all 1 or 0, or all 1 or -1. */
static inline lrnn_task lrnn_task_of_summary(const lrnn_target_summary *summary) {
    if (summary->ones + (summary->minus_ones ? summary->minus_ones : summary->zeros) < summary->elements)
        return (lrnn_task){.kind = LRNN_REGRESSION, .width = summary->width};
    const bool is_one_hot = summary->width > 1 && !summary->has_labels && !summary->has_gaps;
    return (lrnn_task){
        .kind = is_one_hot ? LRNN_ONE_HOT : LRNN_LABELS, .width = summary->width, .cut = summary->minus_ones ? 0 : 0.5};
}

static inline lrnn_task lrnn_task_of(const double *targets, size_t rows, uint32_t width) {
    lrnn_target_summary summary = {0};
    for (size_t row = 0; row < rows; row++)
        lrnn_summarise_target(&summary, targets + row * width, width, 1);
    return lrnn_task_of_summary(&summary);
}

/* ---- Filtered ranks (Bordes and others, 2013) ---- */

/* A true atom is ranked among its rivals: the atoms that replace its first or its last argument, and are not known to
 * be true. Its rank is 1 plus the sum of lrnn_places_lost over its rivals. */

typedef enum { LRNN_FIRST_SIDE, LRNN_LAST_SIDE, LRNN_SIDE_COUNT } lrnn_side;

/* Where the argument on that side stands in an atom whose arguments follow one leading word. */
static inline uint32_t lrnn_side_place(uint32_t arity, lrnn_side side) {
    return side == LRNN_FIRST_SIDE ? 1 : arity;
}

/* A tie costs half a place, so that tied atoms get the mean of the ranks that they span. */
static inline double lrnn_places_lost(double own_score, double rival_score) {
    return rival_score > own_score ? 1 : rival_score == own_score ? 0.5 : 0;
}

#endif
