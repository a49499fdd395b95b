/* Bytes that may outgrow memory. So many pages stay in memory, and the others go to a temporary file that has no name,
 * which is made only when it is needed. Bytes that were never written are zero. */
#ifndef LRNN_SPILL_H
#define LRNN_SPILL_H

#include "engine/memory.h"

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

#endif
