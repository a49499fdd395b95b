/* Adds up the gradients of MPI ranks. They first agree on which weights any of them touched, and then send just those.
 *
 * Each rank lays out the embedded atoms in the order in which it met them, so they travel in the order of their names.
 */
#include "train/train.h"

#include "engine/network.h"

#include <string.h>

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

static const lrnn_tensor *atom_of(const lrnn_allreduce *reducer, uint32_t place) {
    return &reducer->parameters->tensors
                .items[reducer->tensors.items[reducer->parameters->model->weight_count + place]];
}

static bool make_tables(lrnn_allreduce *reducer) {
    const lrnn_parameters *parameters = reducer->parameters;
    lrnn_heap *heap = reducer->heap;
    const uint32_t first = reducer->own_blocks * LRNN_BLOCK;
    const uint32_t atoms = parameters->tensors.count - parameters->model->weight_count;
    reducer->marks.count = reducer->own_blocks + lrnn_whole_blocks(atoms) / LRNN_BLOCK;
    if (!lrnn_sorted_tensors(&reducer->tensors, heap, parameters, false) ||
        !LRNN_RESERVE(heap, reducer->atom_at, parameters->count - first) ||
        !LRNN_RESERVE(heap, reducer->marks, reducer->marks.count + 1) ||
        !LRNN_RESERVE(heap, reducer->touches, (size_t)reducer->own_blocks + atoms) ||
        !lrnn_reserve_reals(heap, &reducer->packed, parameters->count, parameters->model->real_size))
        return false;
    for (uint32_t i = 0; i < parameters->count - first; i++)
        reducer->atom_at.items[i] = LRNN_NONE;
    for (uint32_t place = 0; place < atoms; place++)
        reducer->atom_at.items[atom_of(reducer, place)->offset - first] = place;
    return true;
}

lrnn_allreduce *lrnn_allreduce_new(lrnn_heap *heap, lrnn_communicator *communicator,
                                   const lrnn_parameters *parameters) {
    lrnn_allreduce *reducer = lrnn_allocate(heap, sizeof *reducer);
    if (!reducer)
        return NULL;
    *reducer = (lrnn_allreduce){.heap = heap,
                                .communicator = communicator,
                                .parameters = parameters,
                                .own_blocks = parameters->model->parameter_count / LRNN_BLOCK};
    if (make_tables(reducer))
        return reducer;
    lrnn_allreduce_free(reducer);
    return NULL;
}

void lrnn_allreduce_free(lrnn_allreduce *reducer) {
    if (!reducer)
        return;
    lrnn_heap *heap = reducer->heap;
    LRNN_FREE(heap, reducer->tensors);
    LRNN_FREE(heap, reducer->atom_at);
    LRNN_FREE(heap, reducer->marks);
    LRNN_FREE(heap, reducer->touches);
    lrnn_release_reals(heap, &reducer->packed);
    lrnn_release(heap, reducer, sizeof *reducer);
}

static void mark_touch(lrnn_allreduce *reducer, lrnn_touch touch) {
    uint16_t *marks = reducer->marks.items;
    if (touch.block < reducer->own_blocks) {
        for (uint32_t block = touch.block; block < touch.block + touch.count; block++)
            marks[block] |= (uint16_t)touch.lanes;
        return;
    }
    const uint32_t *atom_at = reducer->atom_at.items + (size_t)(touch.block - reducer->own_blocks) * LRNN_BLOCK;
    for (uint32_t lanes = touch.lanes & LRNN_ALL_LANES; lanes; lanes &= lanes - 1) {
        const uint32_t place = atom_at[__builtin_ctz(lanes)];
        if (place != LRNN_NONE)
            marks[reducer->own_blocks + place / LRNN_BLOCK] |= (uint16_t)(1u << place % LRNN_BLOCK);
    }
}

static void list_touches(lrnn_allreduce *reducer) {
    const uint16_t *marks = reducer->marks.items;
    reducer->touches.count = 0;
    for (uint32_t block = 0; block < reducer->own_blocks; block++)
        if (marks[block])
            reducer->touches.items[reducer->touches.count++] = (lrnn_touch){block, 1, marks[block]};
    for (uint32_t word = reducer->own_blocks; word < reducer->marks.count; word++) {
        for (uint32_t bits = marks[word]; bits; bits &= bits - 1) {
            const lrnn_tensor *atom = atom_of(reducer, (word - reducer->own_blocks) * LRNN_BLOCK + __builtin_ctz(bits));
            reducer->touches.items[reducer->touches.count++] =
                lrnn_touch_of(atom->offset, lrnn_weight_extent(atom->weight->shape));
        }
    }
}

/* Copies each touch from its first lane to its last, to `packed` or back. Returns the number of reals. */
static size_t move_touched(const lrnn_allreduce *reducer, char *gradient, bool packs) {
    const size_t real_size = reducer->parameters->model->real_size;
    size_t count = 0;
    for (uint32_t t = 0; t < reducer->touches.count; t++) {
        const lrnn_touch touch = reducer->touches.items[t];
        const size_t first = (size_t)__builtin_ctz(touch.lanes), end = 32 - (size_t)__builtin_clz(touch.lanes);
        const size_t length = (size_t)(touch.count - 1) * LRNN_BLOCK + end - first;
        char *loose = gradient + ((size_t)touch.block * LRNN_BLOCK + first) * real_size;
        char *packed = (char *)reducer->packed.items + count * real_size;
        memcpy(packs ? packed : loose, packs ? loose : packed, length * real_size);
        count += length;
    }
    return count;
}

/* Nothing can fail after lrnn_agree, so one call of it serves both sums. */
bool lrnn_allreduce_step(lrnn_update *step, double *loss, lrnn_allreduce *reducer) {
    const lrnn_ranks *ranks = &reducer->communicator->ranks;
    memset(reducer->marks.items, 0, reducer->marks.count * sizeof *reducer->marks.items);
    for (uint32_t t = 0; t < step->touch_count; t++)
        mark_touch(reducer, step->touches[t]);
    if (!lrnn_agree(reducer->communicator, &reducer->heap->error, loss))
        return false;
    ranks->reduce(reducer->marks.items, reducer->marks.count, LRNN_OR_LANES);
    list_touches(reducer);
    step->touches = reducer->touches.items;
    step->touch_count = reducer->touches.count;
    if (step->gradient) {
        const bool is_float = reducer->parameters->model->real_size == sizeof(float);
        ranks->reduce(reducer->packed.items, move_touched(reducer, step->gradient, true),
                      is_float ? LRNN_ADD_FLOATS : LRNN_ADD_DOUBLES);
        move_touched(reducer, step->gradient, false);
    }
    return true;
}
