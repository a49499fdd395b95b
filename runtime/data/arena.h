/* Memory that is handed out piece by piece, never moves, and is freed all at once. */
#ifndef LRNN_ARENA_H
#define LRNN_ARENA_H

#include "engine/memory.h"

typedef struct lrnn_arena_block lrnn_arena_block;

/* Empty when zeroed. */
typedef struct {
    lrnn_arena_block *blocks;
    char *spare;
    size_t spare_size, total_size;
} lrnn_arena;

/* A piece aligned to 8 bytes, or NULL if memory runs out. */
void *lrnn_arena_take(lrnn_heap *heap, lrnn_arena *arena, size_t size);
void *lrnn_arena_copy(lrnn_heap *heap, lrnn_arena *arena, const void *bytes, size_t size);

/* Empties `from` into `arena`, and charges it to `heap` instead of `from_heap`. They must share an allocator. */
void lrnn_arena_adopt(lrnn_heap *heap, lrnn_arena *arena, lrnn_heap *from_heap, lrnn_arena *from);

void lrnn_arena_free(lrnn_heap *heap, lrnn_arena *arena);

#endif
