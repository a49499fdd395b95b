/* A table that gives each name a number: 0 for the first that is added, 1 for the next, and so on.
 *
 * Forgetting the newest names costs no more than adding them did, so the constants of one example after another can
 * come and go on top of the template's. */
#ifndef LRNN_NAMES_H
#define LRNN_NAMES_H

#include "base/memory.h"

#include <string.h>

/* ---- Hash tables ---- */

/* All of the runtime's tables use open addressing over ids, at most half full, indexed by a hash's top bits. */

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

/* A slot may hold this part of a hash in the bits that its id leaves, which spares reading other entries. */
static inline uint32_t lrnn_tag(const lrnn_words *slots, uint64_t hash) {
    return (uint32_t)hash & -slots->count;
}

static inline void lrnn_fill_slot(lrnn_words *slots, uint32_t slot, uint32_t id) {
    while (slots->items[slot] != LRNN_NONE)
        slot = lrnn_next_slot(slots, slot);
    slots->items[slot] = id;
}

/* ---- Names ---- */

typedef struct {
    const char *text; /* not terminated */
    uint32_t length;
} lrnn_text;

static inline bool lrnn_same_text(lrnn_text a, lrnn_text b) {
    if (a.length != b.length)
        return false;
    for (uint32_t i = 0; i < a.length; i++)
        if (a.text[i] != b.text[i])
            return false;
    return true;
}

typedef struct {
    uint64_t digest; /* tells apart any two names of equal length up to 8 bytes */
    uint32_t start, length;
} lrnn_name;

typedef struct {
    LRNN_ARRAY(lrnn_name) entries;
    LRNN_ARRAY(char) spellings; /* each followed by a zero */
    lrnn_words slots;
    uint32_t shift;
} lrnn_names;

static inline uint64_t lrnn_name_bytes(const char *text, size_t count) {
    uint64_t word = 0;
    memcpy(&word, text, count);
    return word;
}

/* Reads overlapping pieces of fixed size, which is much faster than a loop over the bytes. */
static inline uint64_t lrnn_name_digest(const char *text, uint32_t length) {
    if (length == 0)
        return 0;
    if (length < 4)
        return lrnn_name_bytes(text, 1) | lrnn_name_bytes(text + length / 2, 1) << 8 |
               lrnn_name_bytes(text + length - 1, 1) << 16;
    if (length <= 8) {
        uint32_t front, back;
        memcpy(&front, text, 4);
        memcpy(&back, text + length - 4, 4);
        return front | (uint64_t)back << 32;
    }
    uint64_t digest = 0;
    for (uint32_t at = 0; at + 8 < length; at += 8)
        digest = lrnn_mix(digest, lrnn_name_bytes(text + at, 8));
    return lrnn_mix(digest, lrnn_name_bytes(text + length - 8, 8));
}

static inline uint64_t lrnn_name_hash(uint64_t digest, uint32_t length) {
    return lrnn_mix(lrnn_mix(0, digest), length);
}

static inline bool lrnn_is_name(const lrnn_names *names, uint32_t id, const char *text, uint32_t length,
                                uint64_t digest) {
    const lrnn_name *entry = &names->entries.items[id];
    return entry->digest == digest && entry->length == length &&
           (length <= sizeof digest || memcmp(names->spellings.items + entry->start, text, length) == 0);
}

/* LRNN_NONE if it is not there. */
uint32_t lrnn_names_find(const lrnn_names *names, const char *text, uint32_t length);

/* LRNN_NONE if memory runs out. */
uint32_t lrnn_names_add(lrnn_heap *heap, lrnn_names *names, const char *text, uint32_t length);

/* The same, and faster for a name that is short, known, and in the first slot that is tried, as most constants are. */
static inline uint32_t lrnn_names_add_constant(lrnn_heap *heap, lrnn_names *names, const char *text, uint32_t length) {
    if (length <= sizeof(uint64_t) && names->slots.count > 0) {
        const uint64_t digest = lrnn_name_digest(text, length);
        const uint32_t held = names->slots.items[lrnn_name_hash(digest, length) >> names->shift];
        const uint32_t id = held & (names->slots.count - 1);
        if (held != LRNN_NONE && lrnn_is_name(names, id, text, length, digest))
            return id;
    }
    return lrnn_names_add(heap, names, text, length);
}

void lrnn_names_truncate(lrnn_names *names, uint32_t count);
void lrnn_names_free(lrnn_heap *heap, lrnn_names *names);

static inline lrnn_text lrnn_names_text(const lrnn_names *names, uint32_t id) {
    const lrnn_name *entry = &names->entries.items[id];
    return (lrnn_text){names->spellings.items + entry->start, entry->length};
}

/* Orders two names byte by byte. */
int lrnn_names_compare(const lrnn_names *names, uint32_t a, uint32_t b);

#endif
