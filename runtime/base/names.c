#include "base/names.h"

/* The slot that holds the name, or the empty one where it belongs. */
static inline uint32_t *name_slot(const lrnn_names *names, const char *text, uint32_t length, uint64_t digest) {
    const uint64_t hash = lrnn_name_hash(digest, length);
    const uint32_t tag = lrnn_tag(&names->slots, hash);
    for (uint32_t slot = (uint32_t)(hash >> names->shift);; slot = lrnn_next_slot(&names->slots, slot)) {
        const uint32_t held = names->slots.items[slot];
        if (held == LRNN_NONE ||
            ((held ^ tag) < names->slots.count && lrnn_is_name(names, held ^ tag, text, length, digest)))
            return &names->slots.items[slot];
    }
}

uint32_t lrnn_names_find(const lrnn_names *names, const char *text, uint32_t length) {
    const uint32_t held =
        names->slots.count ? *name_slot(names, text, length, lrnn_name_digest(text, length)) : LRNN_NONE;
    return held == LRNN_NONE ? LRNN_NONE : held & (names->slots.count - 1);
}

static uint64_t hash_of(const lrnn_names *names, uint32_t id) {
    return lrnn_name_hash(names->entries.items[id].digest, names->entries.items[id].length);
}

static bool grow_name_slots(lrnn_heap *heap, lrnn_names *names) {
    if (!lrnn_clear_slots(heap, &names->slots, &names->shift, (size_t)names->entries.count + 128))
        return false;
    for (uint32_t id = 0; id < names->entries.count; id++) {
        const uint64_t hash = hash_of(names, id);
        lrnn_fill_slot(&names->slots, (uint32_t)(hash >> names->shift), lrnn_tag(&names->slots, hash) | id);
    }
    return true;
}

uint32_t lrnn_names_add(lrnn_heap *heap, lrnn_names *names, const char *text, uint32_t length) {
    const uint64_t digest = lrnn_name_digest(text, length);
    if (names->entries.count >= names->slots.count / 2 && !grow_name_slots(heap, names))
        return LRNN_NONE;
    uint32_t *slot = name_slot(names, text, length, digest);
    if (*slot != LRNN_NONE)
        return *slot & (names->slots.count - 1);
    const uint32_t start = names->spellings.count, id = names->entries.count;
    if (!LRNN_RESERVE(heap, names->spellings, (size_t)start + length + 1) ||
        !LRNN_PUSH(heap, names->entries, (lrnn_name){digest, start, length}))
        return LRNN_NONE;
    names->spellings.count += length + 1;
    *slot = lrnn_tag(&names->slots, lrnn_name_hash(digest, length)) | id;
    ((char *)memcpy(names->spellings.items + start, text, length))[length] = '\0';
    return id;
}

void lrnn_names_truncate(lrnn_names *names, uint32_t count) {
    /* Newest first: no older name was displaced by a newer one, so emptying its slot breaks no probe sequence. */
    while (names->entries.count > count) {
        const uint32_t id = --names->entries.count;
        uint32_t slot = (uint32_t)(hash_of(names, id) >> names->shift);
        while ((names->slots.items[slot] & (names->slots.count - 1)) != id)
            slot = lrnn_next_slot(&names->slots, slot);
        names->slots.items[slot] = LRNN_NONE;
        names->spellings.count = names->entries.items[id].start;
    }
}

LRNN_COLD void lrnn_names_free(lrnn_heap *heap, lrnn_names *names) {
    LRNN_FREE(heap, names->entries);
    LRNN_FREE(heap, names->spellings);
    LRNN_FREE(heap, names->slots);
}

int lrnn_names_compare(const lrnn_names *names, uint32_t a, uint32_t b) {
    const lrnn_text x = lrnn_names_text(names, a), y = lrnn_names_text(names, b);
    const int order = memcmp(x.text, y.text, x.length < y.length ? x.length : y.length);
    return order ? order : (x.length > y.length) - (x.length < y.length);
}
