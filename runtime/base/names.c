#include "base/names.h"

static inline uint64_t name_bytes(const char *text, size_t count) {
    uint64_t word = 0;
    memcpy(&word, text, count);
    return word;
}

/* Reads overlapping pieces of fixed size, which is much faster than a loop over the bytes. */
static inline uint64_t name_digest(const char *text, uint32_t length) {
    if (length == 0)
        return 0;
    if (length < 4)
        return name_bytes(text, 1) | name_bytes(text + length / 2, 1) << 8 | name_bytes(text + length - 1, 1) << 16;
    if (length <= 8) {
        uint32_t front, back;
        memcpy(&front, text, 4);
        memcpy(&back, text + length - 4, 4);
        return front | (uint64_t)back << 32;
    }
    uint64_t digest = 0;
    for (uint32_t at = 0; at + 8 < length; at += 8)
        digest = lrnn_mix(digest, name_bytes(text + at, 8));
    return lrnn_mix(digest, name_bytes(text + length - 8, 8));
}

static inline uint32_t name_home(const lrnn_names *names, uint64_t digest, uint32_t length) {
    return (uint32_t)(lrnn_mix(lrnn_mix(0, digest), length) >> names->shift);
}

/* The slot that holds the name, or the empty one where it belongs. */
static inline uint32_t name_slot(const lrnn_names *names, const char *text, uint32_t length, uint64_t digest) {
    for (uint32_t slot = name_home(names, digest, length);; slot = lrnn_next_slot(&names->slots, slot)) {
        const uint32_t id = names->slots.items[slot];
        if (id == LRNN_NONE)
            return slot;
        const lrnn_name *entry = &names->entries.items[id];
        if (entry->digest == digest && entry->length == length &&
            (length <= 8 || memcmp(names->spellings.items + entry->start, text, length) == 0))
            return slot;
    }
}

uint32_t lrnn_names_find(const lrnn_names *names, const char *text, uint32_t length) {
    if (names->slots.count == 0)
        return LRNN_NONE;
    return names->slots.items[name_slot(names, text, length, name_digest(text, length))];
}

static bool grow_name_slots(lrnn_heap *heap, lrnn_names *names) {
    if (!lrnn_clear_slots(heap, &names->slots, &names->shift, (size_t)names->entries.count + 128))
        return false;
    for (uint32_t id = 0; id < names->entries.count; id++) {
        const lrnn_name *entry = &names->entries.items[id];
        lrnn_fill_slot(&names->slots, name_home(names, entry->digest, entry->length), id);
    }
    return true;
}

uint32_t lrnn_names_add(lrnn_heap *heap, lrnn_names *names, const char *text, uint32_t length) {
    if (names->entries.count >= names->slots.count / 2 && !grow_name_slots(heap, names))
        return LRNN_NONE;
    const uint64_t digest = name_digest(text, length);
    uint32_t *id = &names->slots.items[name_slot(names, text, length, digest)];
    if (*id != LRNN_NONE)
        return *id;
    const uint32_t start = names->spellings.count;
    if (!LRNN_RESERVE(heap, names->spellings, (size_t)start + length + 1) ||
        !LRNN_PUSH(heap, names->entries, (lrnn_name){digest, start, length}))
        return LRNN_NONE;
    memcpy(names->spellings.items + start, text, length);
    names->spellings.items[start + length] = '\0';
    names->spellings.count += length + 1;
    *id = names->entries.count - 1;
    return *id;
}

void lrnn_names_truncate(lrnn_names *names, uint32_t count) {
    /* Newest first: no older name was displaced by a newer one, so emptying its slot breaks no probe sequence. */
    while (names->entries.count > count) {
        const uint32_t id = --names->entries.count;
        const lrnn_name *entry = &names->entries.items[id];
        uint32_t slot = name_home(names, entry->digest, entry->length);
        while (names->slots.items[slot] != id)
            slot = lrnn_next_slot(&names->slots, slot);
        names->slots.items[slot] = LRNN_NONE;
        names->spellings.count = entry->start;
    }
}

void lrnn_names_free(lrnn_heap *heap, lrnn_names *names) {
    LRNN_FREE(heap, names->entries);
    LRNN_FREE(heap, names->spellings);
    LRNN_FREE(heap, names->slots);
}

int lrnn_names_compare(const lrnn_names *names, uint32_t a, uint32_t b) {
    const lrnn_text x = lrnn_names_text(names, a), y = lrnn_names_text(names, b);
    const int order = memcmp(x.text, y.text, x.length < y.length ? x.length : y.length);
    return order ? order : (x.length > y.length) - (x.length < y.length);
}
