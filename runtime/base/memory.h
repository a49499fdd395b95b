/* Allocation and failure for code that is a guest in another program: nothing here exits or prints. */
#ifndef LRNN_MEMORY_H
#define LRNN_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LRNN_NONE UINT32_MAX

/* For functions that are fast only with their constant arguments folded in. */
#define LRNN_ALWAYS_INLINE static inline __attribute__((always_inline))

/* For a function that seldom runs. It is compiled to be small, and its callers need save no registers for it. */
#define LRNN_COLD __attribute__((cold, noinline))

/* For the slower path of a function that is called often. */
#define LRNN_OUT_OF_LINE __attribute__((noinline))

typedef enum { LRNN_OK, LRNN_BAD_INPUT, LRNN_NO_MEMORY, LRNN_NAN, LRNN_IO_ERROR } lrnn_status;

/* The first failure sticks until its owner clears it, so a chain of calls needs one check at its end. */
typedef struct {
    lrnn_status status;
    char message[1024];
    /* After lrnn_fail_in, the message is "file:line:column: error: cause", and these are its parts. Otherwise 0. */
    uint32_t file_length, line, column;
    uint32_t cause; /* where it starts in the message */
} lrnn_error;

/* Records a failure unless one is there already. Returns false. */
bool lrnn_fail(lrnn_error *error, lrnn_status status, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* A line or a column of 0 is left out. */
typedef struct {
    const char *file;
    uint32_t line, column;
} lrnn_location;

/* The same for a failure that has a place. */
bool lrnn_fail_in(lrnn_error *error, lrnn_status status, lrnn_location at, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Records the failure of `from`, if it has one, as lrnn_fail would. Returns true if it has none. */
bool lrnn_pass_error(lrnn_error *error, const lrnn_error *from);

/* The limits of all the heaps that share it, on any threads. engine/database.h sets them. */
typedef struct {
    const char *memory_option, *groundings_option; /* what a message says to raise */
    size_t used_bytes, most_bytes;                 /* 0 for no limit */
    size_t example_bytes;                          /* what grounding a small example may add; 0 for no limit */
    uint64_t groundings, groundings_per_input;     /* of one example */
} lrnn_budget;

/* `resize` acts as realloc, and as free when new_size is 0. If it is NULL, libc's are used. */
typedef struct {
    void *(*resize)(void *user, void *block, size_t old_size, size_t new_size);
    void *user;
    lrnn_budget *budget; /* or NULL */
} lrnn_allocator;

/* Where one thread's objects get memory and report failures. A zeroed one is ready for use. */
typedef struct {
    lrnn_allocator allocator;
    size_t used;
    size_t limit; /* of `used`, while an example is ground; 0 for none */
    lrnn_error error;
} lrnn_heap;

/* Fails as an allocation would, if so many more bytes are past a limit. */
bool lrnn_can_afford(lrnn_heap *heap, uint64_t bytes);

/* Puts a heap that has no budget yet under one, with what it holds. */
void lrnn_join_budget(lrnn_heap *heap, lrnn_budget *budget);

/* Zeroed memory, or NULL with the heap's error set. */
void *lrnn_allocate(lrnn_heap *heap, size_t size);
void lrnn_release(lrnn_heap *heap, void *block, size_t size);

/* Says that a part of a block will not be read again, so the system may take its pages back. */
void lrnn_discard(const lrnn_heap *heap, void *bytes, size_t size);

/* A growable array, empty when zeroed. Counts stay below LRNN_NONE. */
#define LRNN_ARRAY(type)                                                                                               \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        uint32_t count, capacity;                                                                                      \
    }

typedef LRNN_ARRAY(uint32_t) lrnn_words;

bool lrnn_grow(lrnn_heap *heap, void *items, uint32_t *capacity, size_t wanted, size_t item_size);

/* Makes room for `wanted` items in all; new ones are not initialised. False if memory runs out. */
#define LRNN_RESERVE(heap, array, wanted)                                                                              \
    ((size_t)(wanted) <= (array).capacity ||                                                                           \
     lrnn_grow(heap, &(array).items, &(array).capacity, wanted, sizeof *(array).items))

#define LRNN_PUSH(heap, array, ...)                                                                                    \
    (LRNN_RESERVE(heap, array, (size_t)(array).count + 1) && ((array).items[(array).count++] = (__VA_ARGS__), true))

#define LRNN_FREE(heap, array) lrnn_release(heap, (array).items, (array).capacity * sizeof *(array).items)

/* ---- Arena ---- */

/* Memory that is handed out piece by piece, never moves, and is freed all at once. */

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

/* Forgets all pieces but keeps room for as many, so that the same use again allocates nothing. */
void lrnn_arena_clear(lrnn_heap *heap, lrnn_arena *arena);

void lrnn_arena_free(lrnn_heap *heap, lrnn_arena *arena);

#endif
