/* Interns names as dense ids, in order of first appearance. The newest can be forgotten at no more cost than it took
 * to add them, so an example's constants come and go on top of the template's. */
#ifndef LRNN_NAMES_H
#define LRNN_NAMES_H

#include "engine/memory.h"

typedef struct {
    const char *text; /* not terminated */
    uint32_t length;
} lrnn_text;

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

/* LRNN_NONE if it is not there. */
uint32_t lrnn_names_find(const lrnn_names *names, const char *text, uint32_t length);

/* LRNN_NONE if memory runs out. */
uint32_t lrnn_names_add(lrnn_heap *heap, lrnn_names *names, const char *text, uint32_t length);

void lrnn_names_truncate(lrnn_names *names, uint32_t count);
void lrnn_names_free(lrnn_heap *heap, lrnn_names *names);

static inline lrnn_text lrnn_names_text(const lrnn_names *names, uint32_t id) {
    const lrnn_name *entry = &names->entries.items[id];
    return (lrnn_text){names->spellings.items + entry->start, entry->length};
}

/* Orders two names byte by byte. */
int lrnn_names_compare(const lrnn_names *names, uint32_t a, uint32_t b);

#endif
