#if defined __linux__ && !defined LRNN_PREDICTOR
#define _DEFAULT_SOURCE /* madvise */
#define LRNN_HUGE_PAGES
#endif

#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef LRNN_HUGE_PAGES
#include <sys/mman.h>

enum { PAGE = 4 << 10, HUGE_PAGE = 2 << 20, LEAST_HUGE_BLOCK = 4 * HUGE_PAGE, HEADER = 64 };
#endif

bool lrnn_fail(lrnn_error *error, lrnn_status status, const char *format, ...) {
    if (error->status != LRNN_OK)
        return false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = status;
    error->file_length = error->line = error->column = error->cause = 0;
    return false;
}

bool lrnn_fail_in(lrnn_error *error, lrnn_status status, lrnn_location at, const char *format, ...) {
    if (error->status != LRNN_OK)
        return false;
    lrnn_fail(error, status, "%s%s%.0u%s%.0u: error: ", at.file, at.line ? ":" : "", at.line, at.column ? ":" : "",
              at.column);
    error->cause = (uint32_t)strlen(error->message);
    error->file_length = (uint32_t)strnlen(at.file, error->cause);
    error->line = at.line;
    error->column = at.column;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message + error->cause, sizeof error->message - error->cause, format, arguments);
    va_end(arguments);
    return false;
}

bool lrnn_pass_error(lrnn_error *error, const lrnn_error *from) {
    if (error->status == LRNN_OK && from->status != LRNN_OK)
        *error = *from;
    return from->status == LRNN_OK;
}

static bool refuse_bytes(lrnn_heap *heap, size_t limit, const char *scope) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB"};
    size_t unit = 0;
    for (; limit >= 10 << 10 && unit + 1 < sizeof units / sizeof *units; unit++)
        limit >>= 10;
    return lrnn_fail(&heap->error, LRNN_NO_MEMORY, "the memory limit of %zu %s%s (%s) is reached", limit, units[unit],
                     scope, heap->allocator.budget->memory_option);
}

static bool passes_limit(size_t used, uint64_t added, size_t limit) {
    return limit && (used > limit || added > limit - used);
}

bool lrnn_can_afford(lrnn_heap *heap, uint64_t bytes) {
    const lrnn_budget *budget = heap->allocator.budget;
    if (!budget)
        return true;
    if (passes_limit(__atomic_load_n(&budget->used_bytes, __ATOMIC_RELAXED), bytes, budget->most_bytes))
        return refuse_bytes(heap, budget->most_bytes, "");
    return !passes_limit(heap->used, bytes, heap->limit) || refuse_bytes(heap, heap->limit, " for one example");
}

/* Wraps round for bytes that are given back. */
static void count_bytes(lrnn_heap *heap, size_t added) {
    heap->used += added;
    if (heap->allocator.budget)
        __atomic_fetch_add(&heap->allocator.budget->used_bytes, added, __ATOMIC_RELAXED);
}

void lrnn_join_budget(lrnn_heap *heap, lrnn_budget *budget) {
    const size_t held = heap->used;
    heap->used = 0;
    heap->allocator.budget = budget;
    count_bytes(heap, held);
}

/* libc's own allocation. A large block takes huge pages, which spare most faults and misses of the TLB. Linux aligns a
 * mapping to them, and keeps them when it moves, only if its size is a multiple of theirs, with malloc's header. */
static void *resize_in_libc(void *block, size_t size, bool clears) {
#ifdef LRNN_HUGE_PAGES
    if (size >= LEAST_HUGE_BLOCK && size < SIZE_MAX / 2) {
        const size_t pages = (size + HEADER + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
        char *moved = clears ? calloc(1, pages - HEADER) : realloc(block, pages - HEADER);
        if (moved)
            madvise(moved - (uintptr_t)moved % PAGE, pages, MADV_HUGEPAGE);
        return moved;
    }
    if (clears)
        return calloc(1, size);
#endif
    void *moved = realloc(block, size);
    return moved && clears ? memset(moved, 0, size) : moved;
}

/* The bytes are counted before they are taken, which may be slow, so that other threads see them. */
static void *resize_block(lrnn_heap *heap, void *block, size_t old_size, size_t new_size, bool clears) {
    if (!lrnn_can_afford(heap, new_size - old_size))
        return NULL;
    count_bytes(heap, new_size - old_size);
    const lrnn_allocator *own = &heap->allocator;
    void *moved =
        own->resize ? own->resize(own->user, block, old_size, new_size) : resize_in_libc(block, new_size, clears);
    if (moved)
        return clears && own->resize ? memset(moved, 0, new_size) : moved;
    count_bytes(heap, old_size - new_size);
    lrnn_fail(&heap->error, LRNN_NO_MEMORY, "out of memory");
    return NULL;
}

void *lrnn_allocate(lrnn_heap *heap, size_t size) {
    return resize_block(heap, NULL, 0, size ? size : 1, true);
}

void lrnn_release(lrnn_heap *heap, void *block, size_t size) {
    if (!block)
        return;
    size = size ? size : 1;
    count_bytes(heap, -size);
    if (heap->allocator.resize)
        heap->allocator.resize(heap->allocator.user, block, size, 0);
    else
        free(block);
}

void lrnn_discard(const lrnn_heap *heap, void *bytes, size_t size) {
#ifdef LRNN_HUGE_PAGES
    const size_t skipped = -(uintptr_t)bytes % HUGE_PAGE;
    if (!heap->allocator.resize && size > skipped + HUGE_PAGE)
        madvise((char *)bytes + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_DONTNEED);
#else
    (void)heap, (void)bytes, (void)size;
#endif
}

bool lrnn_grow(lrnn_heap *heap, void *items, uint32_t *capacity, size_t wanted, size_t item_size) {
    const size_t most = SIZE_MAX / item_size < INT32_MAX ? SIZE_MAX / item_size : INT32_MAX;
    if (wanted > most)
        return lrnn_fail(&heap->error, LRNN_NO_MEMORY, "a table needs more than %zu entries", most);
    size_t grown = (size_t)*capacity + *capacity / 2 + 16;
    grown = grown < wanted ? wanted : grown > most ? most : grown;
    void *block;
    memcpy(&block, items, sizeof block);
    block = resize_block(heap, block, *capacity * item_size, grown * item_size, false);
    if (!block)
        return false;
    memcpy(items, &block, sizeof block);
    *capacity = (uint32_t)grown;
    return true;
}

/* ---- Arena ---- */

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

void lrnn_arena_clear(lrnn_heap *heap, lrnn_arena *arena) {
    const size_t size = arena->total_size;
    if (arena->blocks && arena->blocks->next) {
        lrnn_arena_free(heap, arena);
        add_arena_block(heap, arena, size);
    }
    arena->spare = arena->blocks ? (char *)arena->blocks->bytes : NULL;
    arena->spare_size = arena->total_size;
}

void lrnn_arena_free(lrnn_heap *heap, lrnn_arena *arena) {
    for (lrnn_arena_block *block; (block = arena->blocks);) {
        arena->blocks = block->next;
        lrnn_release(heap, block, block->size);
    }
    *arena = (lrnn_arena){0};
}
