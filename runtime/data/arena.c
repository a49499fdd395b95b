#include "data/arena.h"

#include <string.h>

enum { SMALLEST_BLOCK = 1 << 10, LARGEST_BLOCK = 256 << 10 };

struct lrnn_arena_block {
    lrnn_arena_block *next;
    size_t size;
    double bytes[];
};

static char *add_arena_block(lrnn_heap *heap, lrnn_arena *arena, size_t size) {
    lrnn_arena_block *block = lrnn_allocate(heap, sizeof *block + size);
    if (!block)
        return NULL;
    block->next = arena->blocks;
    block->size = sizeof *block + size;
    arena->blocks = block;
    arena->total_size += size;
    return (char *)block->bytes;
}

void *lrnn_arena_take(lrnn_heap *heap, lrnn_arena *arena, size_t size) {
    const size_t padded = (size + 7) & ~(size_t)7;
    if (padded > arena->spare_size) {
        const size_t block = SMALLEST_BLOCK + (arena->total_size < LARGEST_BLOCK ? arena->total_size : LARGEST_BLOCK);
        const bool stands_alone = padded > block / 16; /* so that little is wasted at the end of a block */
        char *added = add_arena_block(heap, arena, stands_alone ? padded : block);
        if (!added || stands_alone)
            return added;
        arena->spare = added;
        arena->spare_size = block;
    }
    void *piece = arena->spare;
    arena->spare += padded;
    arena->spare_size -= padded;
    return piece;
}

void *lrnn_arena_copy(lrnn_heap *heap, lrnn_arena *arena, const void *bytes, size_t size) {
    void *copy = lrnn_arena_take(heap, arena, size);
    return copy ? memcpy(copy, bytes, size) : NULL;
}

void lrnn_arena_adopt(lrnn_heap *heap, lrnn_arena *arena, lrnn_heap *from_heap, lrnn_arena *from) {
    for (lrnn_arena_block *block; (block = from->blocks);) {
        from->blocks = block->next;
        block->next = arena->blocks;
        arena->blocks = block;
        from_heap->used -= block->size;
        heap->used += block->size;
    }
    *from = (lrnn_arena){0};
}

void lrnn_arena_free(lrnn_heap *heap, lrnn_arena *arena) {
    for (lrnn_arena_block *block; (block = arena->blocks);) {
        arena->blocks = block->next;
        lrnn_release(heap, block, block->size);
    }
    *arena = (lrnn_arena){0};
}
