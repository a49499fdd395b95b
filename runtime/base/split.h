/* The one stratified split: of cross-validation, validation, pruning, the search for rules and the importer.
 *
 * Items are gathered into groups, which are sorted by stratum, ties by lot. Each group then goes to the part that is
 * furthest behind its share, so every stratum is divided as the whole is. */
#ifndef LRNN_SPLIT_H
#define LRNN_SPLIT_H

#include "base/memory.h"
#include "base/random.h"

typedef struct {
    uint64_t group; /* such as its example: a group is never divided */
    uint64_t form;  /* the same throughout a group. Groups of one form are equal, and count as one group, unless too few
                       forms remain: fewer than parts, or mostly repeats and under two for the smallest part */
    uint64_t lot;   /* random bits; a group has the least of its items' */
    uint32_t task;  /* which target it has, if there are several: groups are sorted by one task after another */
    double stratum; /* its class or target, or NaN for none; a group has the mean for each task */
} lrnn_split_item;

typedef struct {
    uint32_t count;
    const double *shares; /* of the items, adding up to a whole number such as 1 or 100; NULL for equal ones */
    lrnn_random *random;  /* NULL, or it varies the order of the parts, for strata that seldom tie */
} lrnn_split_parts;

/* Writes the part of each item, and returns the number of groups; 0 also if memory runs out. A part with a share stays
 * empty only if there are fewer groups than such parts. */
uint32_t lrnn_split_items(uint32_t *part_of, lrnn_heap *heap, const lrnn_split_item *items, uint32_t count,
                          lrnn_split_parts parts);

/* The same for parts that follow each other in time, which is an item's stratum. Items of one time stay together,
 * unless there are fewer times than parts; then those of one lot do. Returns the number of times; 0 if memory runs out,
 * or with an error if the items are too few. */
uint32_t lrnn_split_in_order(uint32_t *part_of, lrnn_heap *heap, const lrnn_split_item *items, uint32_t count,
                             lrnn_split_parts parts);

#endif
