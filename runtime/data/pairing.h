/* Decides which queries go with which example, and hands the examples out in file order, a chunk at a time.
 *
 * Each statement of the queries file, an entry, is handed out as text with its example, and read by whoever grounds
 * that. Entries that go by position are read in step with the examples; those with links are all read first. */
#ifndef LRNN_PAIRING_H
#define LRNN_PAIRING_H

#include "base/names.h"
#include "base/spill.h"
#include "data/folder.h"
#include "data/reader.h"
#include "data/stream.h"

/* ---- Links ---- */

/* The entries of a queries file by their links, and which example has each link. Links come in any order, so all must
 * be kept; they are kept in spills, so that they need not fit in memory. */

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

/* ---- Pairing ---- */

typedef struct {
    lrnn_heap *heap;
    lrnn_stream examples, queries;
    const char *text, *queries_text; /* what is left of them, if they are no files */
    uint32_t example_count;          /* handed out so far */
    uint32_t entry_count;            /* read so far */
    uint32_t chunk_count;
    enum { LRNN_BY_LABELS, LRNN_BY_POSITION, LRNN_BY_LINKS, LRNN_ALL_ON_ONE } way;
    bool needs_no_queries; /* set it after opening, to let an example go without */
    lrnn_chunk last_entry; /* so far, of those that go by position */
    lrnn_links links;
    lrnn_characters spelling;
    lrnn_reader *reader;
} lrnn_pairing;

/* Examples, and for each its entries: those from ends[i - 1], or 0, to ends[i]. Empty when zeroed. */
typedef struct {
    uint32_t number; /* how many came before it */
    lrnn_chunk chunk;
    lrnn_chunk queries;           /* has a statement for each entry */
    LRNN_ARRAY(lrnn_chunk) views; /* with links: for each entry, the part of that text in which its statement lies */
    lrnn_words entries, ends;     /* `entries` has their places in their file, from 0 */
} lrnn_paired_chunk;

void lrnn_paired_chunk_free(lrnn_heap *heap, lrnn_paired_chunk *paired);

/* What paired->queries.statements.items[entry] is to be read from. */
static inline const lrnn_chunk *lrnn_entry_text(const lrnn_paired_chunk *paired, uint32_t entry) {
    return paired->views.count ? &paired->views.items[entry] : &paired->queries;
}

/* Close it even if this fails. With `spills`, links take constant memory, and temporary files. */
bool lrnn_open_spilling_pairing(lrnn_pairing *pairing, lrnn_heap *heap, const lrnn_data_files *files, bool spills);
void lrnn_close_pairing(lrnn_pairing *pairing);

static inline bool lrnn_open_pairing(lrnn_pairing *pairing, lrnn_heap *heap, const lrnn_data_files *files) {
    return lrnn_open_spilling_pairing(pairing, heap, files, false);
}

/* Fills `paired`, which lives on `heap`, with ends.count examples: none at the end. Only one thread at a time may call.
 * A failure sets the error of the pairing's heap, and leaves the examples before it. */
void lrnn_next_examples(lrnn_paired_chunk *paired, lrnn_heap *heap, lrnn_pairing *pairing);

/* After the last example: fails if any entry or example was left without its partner. */
bool lrnn_check_pairing(lrnn_pairing *pairing);

#endif
