/* Decides which queries go with which example, and hands the examples out in file order, a chunk at a time.
 *
 * An entry is a list of queries: a statement of the queries file, or without one, an example's label. It is handed out
 * as text with its example, and read by whoever grounds that. Entries that go by position are read in step with the
 * examples; those with links are all read first. */
#ifndef LRNN_PAIRING_H
#define LRNN_PAIRING_H

#include "base/spill.h"
#include "data/folder.h"
#include "data/reader.h"

/* The entries of a queries file by their links, and which example has each link. Private to the pairing. */
typedef struct {
    lrnn_spill slots, records, entries;
    uint32_t count, slot_bits;
    uint64_t expected; /* the record after the last one found */
    LRNN_ARRAY(char) name;
} lrnn_links;

typedef struct {
    lrnn_heap *heap;
    lrnn_stream examples, queries;
    const char *text, *queries_text; /* what is left of them, if they are no files */
    uint32_t example_count;          /* handed out so far */
    uint32_t entry_count;            /* read so far from the queries file */
    enum { LRNN_BY_LABELS, LRNN_BY_POSITION, LRNN_BY_LINKS, LRNN_ALL_ON_ONE } way;
    bool needs_no_queries; /* set it after opening, to let an example go without */
    lrnn_chunk last_entry; /* so far, of those that go by position */
    lrnn_links links;
    lrnn_characters spelling;
    lrnn_reader *reader;
} lrnn_pairing;

/* Examples, and for each its entries: those from lrnn_first_entry to ends[i]. Empty when zeroed. */
typedef struct {
    lrnn_chunk chunk;
    bool has_labels;              /* they are the entries */
    lrnn_chunk queries;           /* otherwise this has a statement for each entry */
    LRNN_ARRAY(lrnn_chunk) views; /* with links: for each entry, the part of that text in which its statement lies */
    lrnn_words entries, ends;     /* `entries` has their places in their file, from 0 */
} lrnn_paired_chunk;

void lrnn_paired_chunk_free(lrnn_heap *heap, lrnn_paired_chunk *paired);

static inline uint32_t lrnn_first_entry(const lrnn_paired_chunk *paired, uint32_t example) {
    return example ? paired->ends.items[example - 1] : 0;
}

/* Starts the reader on the queries of an entry, and returns the text that they lie in. */
const lrnn_chunk *lrnn_start_entry(lrnn_reader *reader, const lrnn_paired_chunk *paired, uint32_t entry);

/* Close it even if this fails. With `spills`, links take constant memory, and temporary files. */
bool lrnn_open_pairing(lrnn_pairing *pairing, lrnn_heap *heap, const lrnn_data_files *files, bool spills);
void lrnn_close_pairing(lrnn_pairing *pairing);

/* Fills `paired`, which lives on `heap`, with ends.count examples: none at the end. Only one thread at a time may call.
 * A failure sets the error of the pairing's heap, and leaves the examples before it. */
void lrnn_next_examples(lrnn_paired_chunk *paired, lrnn_heap *heap, lrnn_pairing *pairing);

/* After the last example: fails if any entry or example was left without its partner. */
bool lrnn_check_pairing(lrnn_pairing *pairing);

/* ---- The atoms of whole files, for the compiler, which has no model to ground them with ---- */

typedef struct {
    const lrnn_atom *atom;
    lrnn_reader *reader; /* for lrnn_atom_line */
    const char *file;
    uint32_t example; /* from 0 */
    bool is_query;
} lrnn_seen_atom;

/* It fails by setting the heap's error. */
typedef void lrnn_atom_visitor(void *user, const lrnn_seen_atom *seen);

enum { LRNN_FACTS = 1, LRNN_QUERIES = 2 };

/* Shows each example's facts and then its queries, as far as they are `wanted`. Without LRNN_QUERIES, an example needs
 * none. Returns the number of examples. Check the heap's error. */
uint32_t lrnn_visit_atoms(lrnn_heap *heap, const lrnn_data_files *files, unsigned wanted, lrnn_atom_visitor *visit,
                          void *user);

#endif
