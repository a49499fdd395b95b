#include "engine/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool lrnn_fail(lrnn_error *error, lrnn_status status, const char *format, ...) {
    if (error->status != LRNN_OK)
        return false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = status;
    return false;
}

static void *resize_block(lrnn_heap *heap, void *block, size_t old_size, size_t new_size) {
    if (heap->limit && new_size > heap->limit - (heap->used - old_size)) {
        lrnn_fail(&heap->error, LRNN_NO_MEMORY, "the memory limit of %zu bytes is reached", heap->limit);
        return NULL;
    }
    const lrnn_allocator *own = &heap->allocator;
    void *moved = own->resize ? own->resize(own->user, block, old_size, new_size) : realloc(block, new_size);
    if (moved)
        heap->used += new_size - old_size;
    else
        lrnn_fail(&heap->error, LRNN_NO_MEMORY, "out of memory");
    return moved;
}

void *lrnn_allocate(lrnn_heap *heap, size_t size) {
    void *block = resize_block(heap, NULL, 0, size ? size : 1);
    return block ? memset(block, 0, size) : NULL;
}

void lrnn_release(lrnn_heap *heap, void *block, size_t size) {
    if (!block)
        return;
    size = size ? size : 1;
    heap->used -= size;
    if (heap->allocator.resize)
        heap->allocator.resize(heap->allocator.user, block, size, 0);
    else
        free(block);
}

bool lrnn_grow(lrnn_heap *heap, void *items, uint32_t *capacity, size_t wanted, size_t item_size) {
    const size_t most = SIZE_MAX / item_size < INT32_MAX ? SIZE_MAX / item_size : INT32_MAX;
    if (wanted > most)
        return lrnn_fail(&heap->error, LRNN_NO_MEMORY, "a table needs more than %zu entries", most);
    size_t grown = (size_t)*capacity + *capacity / 2 + 16;
    grown = grown < wanted ? wanted : grown > most ? most : grown;
    void *block;
    memcpy(&block, items, sizeof block);
    block = resize_block(heap, block, *capacity * item_size, grown * item_size);
    if (!block)
        return false;
    memcpy(items, &block, sizeof block);
    *capacity = (uint32_t)grown;
    return true;
}
