#include "train/allreduce.h"

#include "engine/evaluate.h"
#include "engine/network.h"

#include <string.h>

#define ALL_LANES ((1u << LRNN_BLOCK) - 1)

struct lrnn_allreduce {
    lrnn_heap *heap;
    lrnn_communicator *communicator;
    const lrnn_parameters *parameters;
    uint32_t own_blocks; /* those of the template's weights; the embedded atoms follow */
    lrnn_words tensors;  /* in the order that all ranks share */
    lrnn_words atom_at;  /* for each real after the template's: the place among the atoms of one that starts there */
    LRNN_ARRAY(uint16_t) marks; /* the touched lanes of the template's blocks, and then a bit for each atom */
    LRNN_ARRAY(lrnn_touch) touches;
    lrnn_reals packed;
};

static const lrnn_tensor *atom_of(const lrnn_allreduce *pool, uint32_t place) {
    return &pool->parameters->tensors.items[pool->tensors.items[pool->parameters->model->weight_count + place]];
}

static bool make_tables(lrnn_allreduce *pool) {
    const lrnn_parameters *parameters = pool->parameters;
    lrnn_heap *heap = pool->heap;
    const uint32_t first = pool->own_blocks * LRNN_BLOCK;
    const uint32_t atoms = parameters->tensors.count - parameters->model->weight_count;
    pool->marks.count = pool->own_blocks + lrnn_whole_blocks(atoms) / LRNN_BLOCK;
    if (!lrnn_sorted_tensors(&pool->tensors, heap, parameters, false) ||
        !LRNN_RESERVE(heap, pool->atom_at, parameters->count - first) ||
        !LRNN_RESERVE(heap, pool->marks, pool->marks.count + 1) ||
        !LRNN_RESERVE(heap, pool->touches, (size_t)pool->own_blocks + atoms) ||
        !lrnn_reserve_reals(heap, &pool->packed, parameters->count, parameters->model->real_size))
        return false;
    for (uint32_t i = 0; i < parameters->count - first; i++)
        pool->atom_at.items[i] = LRNN_NONE;
    for (uint32_t place = 0; place < atoms; place++)
        pool->atom_at.items[atom_of(pool, place)->offset - first] = place;
    return true;
}

lrnn_allreduce *lrnn_allreduce_new(lrnn_heap *heap, lrnn_communicator *communicator,
                                   const lrnn_parameters *parameters) {
    lrnn_allreduce *pool = lrnn_allocate(heap, sizeof *pool);
    if (!pool)
        return NULL;
    *pool = (lrnn_allreduce){.heap = heap,
                             .communicator = communicator,
                             .parameters = parameters,
                             .own_blocks = parameters->model->parameter_count / LRNN_BLOCK};
    if (make_tables(pool))
        return pool;
    lrnn_allreduce_free(pool);
    return NULL;
}

void lrnn_allreduce_free(lrnn_allreduce *pool) {
    if (!pool)
        return;
    lrnn_heap *heap = pool->heap;
    LRNN_FREE(heap, pool->tensors);
    LRNN_FREE(heap, pool->atom_at);
    LRNN_FREE(heap, pool->marks);
    LRNN_FREE(heap, pool->touches);
    lrnn_release_reals(heap, &pool->packed);
    lrnn_release(heap, pool, sizeof *pool);
}

static void mark_touch(lrnn_allreduce *pool, lrnn_touch touch) {
    uint16_t *marks = pool->marks.items;
    if (touch.block < pool->own_blocks) {
        for (uint32_t block = touch.block; block < touch.block + touch.count; block++)
            marks[block] |= (uint16_t)touch.lanes;
        return;
    }
    const uint32_t *atom_at = pool->atom_at.items + (size_t)(touch.block - pool->own_blocks) * LRNN_BLOCK;
    for (uint32_t lanes = touch.lanes & ALL_LANES; lanes; lanes &= lanes - 1) {
        const uint32_t place = atom_at[__builtin_ctz(lanes)];
        if (place != LRNN_NONE)
            marks[pool->own_blocks + place / LRNN_BLOCK] |= (uint16_t)(1u << place % LRNN_BLOCK);
    }
}

static void list_touches(lrnn_allreduce *pool) {
    const uint16_t *marks = pool->marks.items;
    pool->touches.count = 0;
    for (uint32_t block = 0; block < pool->own_blocks; block++)
        if (marks[block])
            pool->touches.items[pool->touches.count++] = (lrnn_touch){block, 1, marks[block]};
    for (uint32_t word = pool->own_blocks; word < pool->marks.count; word++) {
        for (uint32_t bits = marks[word]; bits; bits &= bits - 1) {
            const lrnn_tensor *atom = atom_of(pool, (word - pool->own_blocks) * LRNN_BLOCK + __builtin_ctz(bits));
            pool->touches.items[pool->touches.count++] =
                lrnn_touch_of(atom->offset, lrnn_weight_extent(atom->weight->shape));
        }
    }
}

/* Copies each touch from its first lane to its last, to `packed` or back. Returns the number of reals. */
static size_t move_touched(const lrnn_allreduce *pool, char *gradient, bool packs) {
    const size_t real_size = pool->parameters->model->real_size;
    size_t count = 0;
    for (uint32_t t = 0; t < pool->touches.count; t++) {
        const lrnn_touch touch = pool->touches.items[t];
        const size_t first = (size_t)__builtin_ctz(touch.lanes), end = 32 - (size_t)__builtin_clz(touch.lanes);
        const size_t length = (size_t)(touch.count - 1) * LRNN_BLOCK + end - first;
        char *loose = gradient + ((size_t)touch.block * LRNN_BLOCK + first) * real_size;
        char *packed = (char *)pool->packed.items + count * real_size;
        memcpy(packs ? packed : loose, packs ? loose : packed, length * real_size);
        count += length;
    }
    return count;
}

/* Nothing can fail after the roll call, so one serves both sums. */
bool lrnn_allreduce_step(lrnn_update *step, double *loss, lrnn_allreduce *pool) {
    const lrnn_ranks *ranks = &pool->communicator->ranks;
    memset(pool->marks.items, 0, pool->marks.count * sizeof *pool->marks.items);
    for (uint32_t t = 0; t < step->touch_count; t++)
        mark_touch(pool, step->touches[t]);
    if (!lrnn_agree(pool->communicator, &pool->heap->error, loss))
        return false;
    ranks->reduce(pool->marks.items, pool->marks.count, LRNN_OR_LANES);
    list_touches(pool);
    step->touches = pool->touches.items;
    step->touch_count = pool->touches.count;
    if (step->gradient) {
        const bool is_float = pool->parameters->model->real_size == sizeof(float);
        ranks->reduce(pool->packed.items, move_touched(pool, step->gradient, true),
                      is_float ? LRNN_ADD_FLOATS : LRNN_ADD_DOUBLES);
        move_touched(pool, step->gradient, false);
    }
    return true;
}
