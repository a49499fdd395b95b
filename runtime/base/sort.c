/* A radix sort in place, from the highest bits in which the keys differ (McIlroy, Bostic and McIlroy, 1993). */
#include "base/sort.h"

enum { FEW_KEYS = 48, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

static void insert_keys(uint64_t *keys, size_t count) {
    for (size_t i = 1; i < count; i++) {
        const uint64_t moving = keys[i];
        size_t at = i;
        for (; at > 0 && moving < keys[at - 1]; at--)
            keys[at] = keys[at - 1];
        keys[at] = moving;
    }
}

void lrnn_sort_keys(uint64_t *keys, size_t count) {
    if (count <= FEW_KEYS) {
        insert_keys(keys, count);
        return;
    }
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++)
        differing |= keys[i] ^ keys[0];
    if (differing == 0)
        return;
    const int bits = 64 - __builtin_clzll(differing), shift = bits > DIGIT_BITS ? bits - DIGIT_BITS : 0;
    size_t next[DIGITS], ends[DIGITS] = {0};
    for (size_t i = 0; i < count; i++)
        ends[(keys[i] >> shift) % DIGITS]++;
    for (size_t digit = 0, total = 0; digit < DIGITS; digit++) {
        next[digit] = total;
        ends[digit] = total += ends[digit];
    }
    for (size_t digit = 0, start = 0; digit < DIGITS; start = ends[digit++]) {
        while (next[digit] < ends[digit]) {
            const uint64_t key = keys[next[digit]];
            size_t *place = &next[(key >> shift) % DIGITS];
            keys[next[digit]] = keys[*place];
            keys[(*place)++] = key;
        }
        lrnn_sort_keys(keys + start, ends[digit] - start);
    }
}
