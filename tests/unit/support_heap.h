/* A heap that fails one chosen allocation, for tests that fail each in turn. */
#ifndef SUPPORT_HEAP_H
#define SUPPORT_HEAP_H

#include "base/memory.h"

#include <stdlib.h>

typedef struct {
    size_t fail_at; /* counted from 0 */
    size_t calls;
    bool has_failed;
} failing_allocator;

static inline void *failing_resize(void *user, void *block, size_t old_size, size_t new_size) {
    (void)old_size;
    failing_allocator *allocator = user;
    if (new_size == 0) {
        free(block);
        return NULL;
    }
    if (allocator->calls++ != allocator->fail_at)
        return realloc(block, new_size);
    allocator->has_failed = true;
    return NULL;
}

static inline lrnn_heap failing_heap(failing_allocator *allocator) {
    return (lrnn_heap){.allocator = {.resize = failing_resize, .user = allocator}};
}

#endif
