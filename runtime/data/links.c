#include "data/pairing.h"

#include "base/names.h"

/* The slots are the only part that is read in no order, so they get more memory. */
enum { LINK_SLOT_PAGES = 4 * LRNN_FEW_PAGES, LEAST_LINK_SLOT_BITS = 9, LINK_ALIGNMENT = 8 };

/* A slot's home is given by the top bits of its hash, so a table is read and its double written nearly in order. */
typedef struct {
    uint32_t hash;   /* 0 if it is empty */
    uint32_t record; /* its place, over LINK_ALIGNMENT */
} link_slot;

lrnn_links lrnn_no_links(lrnn_heap *heap, bool spills) {
    const lrnn_spill empty = {.heap = heap, .most_pages = spills ? LRNN_FEW_PAGES : 0};
    return (lrnn_links){.slots = {.heap = heap, .most_pages = spills ? LINK_SLOT_PAGES : 0},
                        .records = empty,
                        .entries = empty,
                        .slot_bits = LEAST_LINK_SLOT_BITS};
}

void lrnn_links_free(lrnn_links *links) {
    LRNN_FREE(links->records.heap, links->name);
    lrnn_spill_free(&links->slots);
    lrnn_spill_free(&links->records);
    lrnn_spill_free(&links->entries);
}

static uint32_t hash_of_link(lrnn_text name) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < name.length; i++)
        hash = lrnn_mix(hash, (unsigned char)name.text[i]);
    return (uint32_t)(lrnn_mix(hash, name.length) >> 32) | 1;
}

static uint64_t home_of_link(uint32_t hash, uint32_t bits) {
    return (uint64_t)(hash >> (32 - bits)) * sizeof(link_slot);
}

/* A spill has no end, so probing never wraps round. */
static bool double_link_slots(lrnn_links *links) {
    lrnn_spill doubled = {.heap = links->slots.heap, .most_pages = links->slots.most_pages};
    bool is_going = true;
    links->slot_bits++;
    for (uint64_t from = 0; is_going && from < links->slots.size; from += sizeof(link_slot)) {
        link_slot slot, there;
        if (!(is_going = lrnn_spill_read(&slot, &links->slots, from, sizeof slot)) || !slot.hash)
            continue;
        uint64_t to = home_of_link(slot.hash, links->slot_bits);
        while ((is_going = lrnn_spill_read(&there, &doubled, to, sizeof there)) && there.hash)
            to += sizeof there;
        is_going = is_going && lrnn_spill_write(&doubled, to, &slot, sizeof slot);
    }
    lrnn_spill_free(&links->slots);
    links->slots = doubled;
    return is_going;
}

static uint64_t place_after_link(const lrnn_link_record *link) {
    return (link->place + sizeof *link + link->length + LINK_ALIGNMENT - 1) / LINK_ALIGNMENT * LINK_ALIGNMENT;
}

bool lrnn_next_link(lrnn_link_record *link, lrnn_links *links, uint64_t *place) {
    if (*place >= links->records.size || !lrnn_spill_read(link, &links->records, *place, sizeof *link) ||
        !LRNN_RESERVE(links->records.heap, links->name, link->length) ||
        !lrnn_spill_read(links->name.items, &links->records, *place + sizeof *link, link->length))
        return false;
    *place = place_after_link(link);
    return true;
}

static bool is_link_at(lrnn_link_record *link, lrnn_links *links, uint64_t place, lrnn_text name) {
    if (!lrnn_next_link(link, links, &place) || link->length != name.length ||
        memcmp(links->name.items, name.text, name.length) != 0)
        return false;
    links->expected = place;
    return true;
}

bool lrnn_save_link(lrnn_links *links, const lrnn_link_record *link) {
    return lrnn_spill_write(&links->records, link->place, link, sizeof *link);
}

static bool add_link(lrnn_link_record *link, lrnn_links *links, lrnn_text name, uint32_t hash, uint64_t slot_place) {
    const uint64_t number = (links->records.size + LINK_ALIGNMENT - 1) / LINK_ALIGNMENT;
    if (number > UINT32_MAX)
        return lrnn_fail(&links->records.heap->error, LRNN_NO_MEMORY, "the links take more than 32 GiB");
    *link = (lrnn_link_record){number * LINK_ALIGNMENT, LRNN_NO_ENTRY, LRNN_NO_ENTRY, 0, name.length};
    return lrnn_spill_write(&links->slots, slot_place, &(link_slot){hash, (uint32_t)number}, sizeof(link_slot)) &&
           lrnn_save_link(links, link) && lrnn_spill_append(&links->records, name.text, name.length) &&
           (++links->count < 1u << (links->slot_bits - 1) || double_link_slots(links));
}

bool lrnn_find_link(lrnn_link_record *link, lrnn_links *links, lrnn_text name) {
    if (is_link_at(link, links, links->expected, name)) /* most often the examples are in the order of their queries */
        return true;
    const uint32_t hash = hash_of_link(name);
    link_slot slot;
    for (uint64_t at = home_of_link(hash, links->slot_bits);
         links->slots.heap->error.status == LRNN_OK && lrnn_spill_read(&slot, &links->slots, at, sizeof slot);
         at += sizeof slot) {
        if (!slot.hash)
            return add_link(link, links, name, hash, at);
        if (slot.hash == hash && is_link_at(link, links, (uint64_t)slot.record * LINK_ALIGNMENT, name))
            return true;
    }
    return false;
}

bool lrnn_add_entry(lrnn_links *links, lrnn_link_record *link, const lrnn_entry_record *entry, const char *text) {
    const uint64_t place = links->entries.size, before = link->last_entry;
    link->first_entry = before == LRNN_NO_ENTRY ? place : link->first_entry;
    link->last_entry = place;
    return (before == LRNN_NO_ENTRY ||
            lrnn_spill_write(&links->entries, before + offsetof(lrnn_entry_record, next), &place, sizeof place)) &&
           lrnn_spill_append(&links->entries, entry, sizeof *entry) &&
           lrnn_spill_append(&links->entries, text, entry->length) && lrnn_save_link(links, link);
}

bool lrnn_read_entry(lrnn_entry_record *entry, lrnn_chunk *texts, lrnn_heap *heap, lrnn_links *links, uint64_t place) {
    if (!lrnn_spill_read(entry, &links->entries, place, sizeof *entry) ||
        !lrnn_reserve_text(heap, texts, entry->length) ||
        !lrnn_spill_read(texts->text + texts->length, &links->entries, place + sizeof *entry, entry->length))
        return false;
    texts->length += entry->length;
    texts->text[texts->length++] = '\0';
    return true;
}
