/* What the conditions of engine/conditions.h keep in a database. All of it is built when a join first needs it. */
#ifndef LRNN_COMPUTING_H
#define LRNN_COMPUTING_H

#include "base/names.h"

typedef struct {
    double number;
    uint32_t constant;
} lrnn_numbered;

/* A row, with the place of one of its constants in the order of all constants. */
typedef struct {
    uint64_t place;
    uint32_t row;
} lrnn_ordered_row;

typedef struct {
    /* Arithmetic. */
    lrnn_words small_wholes;  /* the constant that spells each, or LRNN_NONE while that is not known */
    LRNN_ARRAY(double) dates; /* for each of the first constants: its day, or NaN */
    /* Of the first `surveyed` constants, the numbers and dates that are no small whole numbers in their plain spelling.
     * The first `sorted` of them ascend. */
    LRNN_ARRAY(lrnn_numbered) irregulars;
    uint32_t surveyed, sorted;

    /* Ordered indexes. */
    lrnn_names groups;                 /* each names the rows of one key of an index, ordered by one column */
    lrnn_words group_ends;             /* in `rows` */
    LRNN_ARRAY(lrnn_ordered_row) rows; /* group by group */
    lrnn_words ordered_relations;

    /* Aggregates. One may need another, so the last three are stacks. */
    struct lrnn_accumulator *fold; /* the innermost that is under way */
    lrnn_names seen_tuples;
    lrnn_words best_tuples;
    LRNN_ARRAY(double) partials;
} lrnn_computing;

static inline void lrnn_forget_orders(lrnn_computing *c) {
    lrnn_names_truncate(&c->groups, 0);
    c->group_ends.count = c->rows.count = c->ordered_relations.count = 0;
}

/* Call it when the relation loses rows. */
static inline void lrnn_forget_order_of(lrnn_computing *c, uint32_t relation) {
    for (uint32_t i = 0; i < c->ordered_relations.count; i++)
        if (c->ordered_relations.items[i] == relation)
            lrnn_forget_orders(c);
}

static inline void lrnn_computing_reset(lrnn_computing *c) {
    c->small_wholes.count = c->dates.count = c->irregulars.count = c->surveyed = c->sorted = 0;
    if (c->groups.entries.count)
        lrnn_forget_orders(c);
}

static inline void lrnn_computing_free(lrnn_heap *heap, lrnn_computing *c) {
    LRNN_FREE(heap, c->small_wholes);
    LRNN_FREE(heap, c->dates);
    LRNN_FREE(heap, c->irregulars);
    lrnn_names_free(heap, &c->groups);
    LRNN_FREE(heap, c->group_ends);
    LRNN_FREE(heap, c->rows);
    LRNN_FREE(heap, c->ordered_relations);
    lrnn_names_free(heap, &c->seen_tuples);
    LRNN_FREE(heap, c->best_tuples);
    LRNN_FREE(heap, c->partials);
}

#endif
