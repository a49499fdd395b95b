/* Storage and sorting for data that may outgrow memory.
 *
 * A spill is an array of bytes. A fixed number of its pages stay in memory, and the others go to a nameless temporary
 * file, which is made only when it is needed. Bytes that were never written are zero. */
#ifndef LRNN_SPILL_H
#define LRNN_SPILL_H

#include "base/memory.h"

/* About a megabyte. It is prime, so that two readers seldom want the same place in memory. */
enum { LRNN_FEW_PAGES = 251 };

typedef struct lrnn_spill_page lrnn_spill_page;

/* Start with (lrnn_spill){.heap = ..., .most_pages = ...}. A call that fails sets the heap's error. */
typedef struct {
    lrnn_heap *heap;
    uint32_t most_pages; /* 0 keeps all in memory */
    uint64_t size;       /* where the furthest write ended */
    LRNN_ARRAY(lrnn_spill_page *) pages;
    bool has_file;
    int file;
} lrnn_spill;

bool lrnn_spill_read(void *bytes, lrnn_spill *spill, uint64_t place, size_t size);
bool lrnn_spill_write(lrnn_spill *spill, uint64_t place, const void *bytes, size_t size);

static inline bool lrnn_spill_append(lrnn_spill *spill, const void *bytes, size_t size) {
    return lrnn_spill_write(spill, spill->size, bytes, size);
}

/* Leaves it empty, and ready for use. */
void lrnn_spill_free(lrnn_spill *spill);

/* Like pread and pwrite, but they stop short only at the end of the file, or with -1 or false and errno set. */
ptrdiff_t lrnn_read_at(void *bytes, int file, uint64_t place, size_t size);
bool lrnn_write_at(int file, uint64_t place, const void *bytes, size_t size);

/* ---- Sorting ---- */

/* Sorts any number of items: in memory, or in constant memory by merging sorted runs between two spills. */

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
