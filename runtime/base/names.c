#include "base/names.h"

uint32_t lrnn_names_find(const lrnn_names *names, const char *text, uint32_t length) {
    if (names->slots.count == 0)
        return LRNN_NONE;
    return names->slots.items[lrnn_name_slot(names, text, length, lrnn_name_digest(text, length))];
}

static bool grow_name_slots(lrnn_heap *heap, lrnn_names *names) {
    if (!lrnn_clear_slots(heap, &names->slots, &names->shift, (size_t)names->entries.count + 128))
        return false;
    for (uint32_t id = 0; id < names->entries.count; id++) {
        const lrnn_name *entry = &names->entries.items[id];
        lrnn_fill_slot(&names->slots, lrnn_name_home(names, entry->digest, entry->length), id);
    }
    return true;
}

uint32_t lrnn_names_add(lrnn_heap *heap, lrnn_names *names, const char *text, uint32_t length) {
    if (names->entries.count >= names->slots.count / 2 && !grow_name_slots(heap, names))
        return LRNN_NONE;
    const uint64_t digest = lrnn_name_digest(text, length);
    uint32_t *id = &names->slots.items[lrnn_name_slot(names, text, length, digest)];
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
        uint32_t slot = lrnn_name_home(names, entry->digest, entry->length);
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
