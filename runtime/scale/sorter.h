/* Sorts any number of items: in memory, or in constant memory by merging sorted runs between two spills. */
#ifndef LRNN_SORTER_H
#define LRNN_SORTER_H

#include "data/spill.h"

/* They are sorted by group, then by their keys. */
typedef struct {
    uint64_t key, second_key;
    uint32_t group, payload;
} lrnn_sorted_item;

static inline int lrnn_compare_items(const lrnn_sorted_item *a, const lrnn_sorted_item *b) {
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->second_key > b->second_key) - (a->second_key < b->second_key);
}

/* Start with lrnn_empty_sorter. A call that fails sets the heap's error. */
typedef struct {
    LRNN_ARRAY(lrnn_sorted_item) run;
    lrnn_spill runs;
    uint64_t taken;
} lrnn_sorter;

static inline lrnn_sorter lrnn_empty_sorter(lrnn_heap *heap, bool spills) {
    return (lrnn_sorter){.runs = {.heap = heap, .most_pages = spills ? LRNN_FEW_PAGES : 0}};
}

void lrnn_sorter_free(lrnn_sorter *sorter);

/* Add them all, sort once, and take them until that gives false. */
bool lrnn_sorter_add(lrnn_sorter *sorter, lrnn_sorted_item item);
bool lrnn_sorter_sort(lrnn_sorter *sorter);
bool lrnn_sorter_take(lrnn_sorted_item *item, lrnn_sorter *sorter);

#endif
