/* What the engine's hash tables share: open addressing over ids, at most half full, indexed by a hash's top bits. */
#ifndef LRNN_HASH_H
#define LRNN_HASH_H

#include "engine/memory.h"

#include <string.h>

static inline uint64_t lrnn_mix(uint64_t hash, uint64_t word) {
    return ((hash << 23 | hash >> 41) ^ word) * 0x9E3779B97F4A7C15u;
}

/* Empties `slots`, with room for `entries`, and sets the shift that turns a hash into a slot. */
static inline bool lrnn_clear_slots(lrnn_heap *heap, lrnn_words *slots, uint32_t *shift, size_t entries) {
    uint32_t bits = 4;
    while (((uint64_t)1 << bits) < 2 * (uint64_t)entries + 2)
        bits++;
    if (!LRNN_RESERVE(heap, *slots, (size_t)1 << (bits > 31 ? 31 : bits)))
        return false;
    slots->count = 1u << bits;
    *shift = 64 - bits;
    memset(slots->items, 0xff, slots->count * sizeof *slots->items);
    return true;
}

static inline uint32_t lrnn_next_slot(const lrnn_words *slots, uint32_t slot) {
    return (slot + 1) & (slots->count - 1);
}

static inline void lrnn_fill_slot(lrnn_words *slots, uint32_t slot, uint32_t id) {
    while (slots->items[slot] != LRNN_NONE)
        slot = lrnn_next_slot(slots, slot);
    slots->items[slot] = id;
}

#endif
