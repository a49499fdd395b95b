/* The entries of a queries file by their links, and which example has each link. Links come in any order, so all must
 * be kept; they are kept in spills, so that they need not fit in memory. */
#ifndef LRNN_LINKS_H
#define LRNN_LINKS_H

#include "data/spill.h"
#include "data/stream.h"
#include "engine/names.h"

#define LRNN_NO_ENTRY UINT64_MAX

typedef struct {
    uint64_t place;                   /* of this record, which its name follows */
    uint64_t first_entry, last_entry; /* their places, or LRNN_NO_ENTRY */
    uint32_t example_line;            /* 0 until an example has it */
    uint32_t length;                  /* of its name */
} lrnn_link_record;

/* An entry's text runs from the full stop before it to its own, and the statement's offsets are in that text. */
typedef struct {
    uint64_t next; /* with the same link */
    lrnn_statement statement;
    size_t length;
    uint32_t order, line, column;
} lrnn_entry_record;

/* A call that fails sets the error of the spills' heap. */
typedef struct {
    lrnn_spill slots, records, entries;
    uint32_t count, slot_bits;
    uint64_t expected; /* the record after the last one found */
    LRNN_ARRAY(char) name;
} lrnn_links;

lrnn_links lrnn_no_links(lrnn_heap *heap, bool spills);
void lrnn_links_free(lrnn_links *links);

/* Adds it if it is new. */
bool lrnn_find_link(lrnn_link_record *link, lrnn_links *links, lrnn_text name);
bool lrnn_save_link(lrnn_links *links, const lrnn_link_record *link);

/* Reads the link at `*place`, and its name into `name`, and moves on. The first is at 0. False after the last. */
bool lrnn_next_link(lrnn_link_record *link, lrnn_links *links, uint64_t *place);

/* Saves the link too. */
bool lrnn_add_entry(lrnn_links *links, lrnn_link_record *link, const lrnn_entry_record *entry, const char *text);

/* Appends its text to `texts`, which lives on `heap`, and after it a zero. */
bool lrnn_read_entry(lrnn_entry_record *entry, lrnn_chunk *texts, lrnn_heap *heap, lrnn_links *links, uint64_t place);

#endif
