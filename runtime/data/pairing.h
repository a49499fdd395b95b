/* Decides which queries go with which example, and hands the examples out in file order, a chunk at a time.
 *
 * Each statement of the queries file, an entry, is handed out as text with its example, and read by whoever grounds
 * that. Entries that go by position are read in step with the examples; those with links are all read first. */
#ifndef LRNN_PAIRING_H
#define LRNN_PAIRING_H

#include "data/folder.h"
#include "data/links.h"
#include "data/spelling.h"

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
