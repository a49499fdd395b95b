/* Decides which queries go with which example, and hands the examples out in file order, a chunk at a time.
 *
 * The queries file is kept as text, and each of its statements, an entry, is read by whoever grounds its example. */
#ifndef LRNN_PAIRING_H
#define LRNN_PAIRING_H

#include "data/folder.h"
#include "data/spelling.h"

typedef struct {
    uint32_t first_entry, last_entry; /* LRNN_NONE if no query has this link */
    uint32_t example_line;            /* 0 until an example has it */
} lrnn_pairing_link;

typedef struct {
    lrnn_heap *heap;
    lrnn_stream examples;
    const char *text;       /* what is left of them, if they are no file */
    uint32_t example_count; /* handed out so far */
    enum { LRNN_BY_LABELS, LRNN_BY_POSITION, LRNN_BY_LINKS, LRNN_ALL_ON_ONE } way;
    bool needs_no_queries; /* set it after opening, to let an example go without */
    lrnn_chunk queries;    /* the whole file; its name is NULL if there is none */
    lrnn_names link_names;
    LRNN_ARRAY(lrnn_pairing_link) links;
    lrnn_words next_entry; /* with the same link */
    lrnn_characters spelling;
    lrnn_reader *reader;
} lrnn_pairing;

/* Examples, and for each its entries: those from ends[i - 1], or 0, to ends[i]. Empty when zeroed. */
typedef struct {
    lrnn_chunk chunk;
    lrnn_words entries, ends;
} lrnn_paired_chunk;

void lrnn_paired_chunk_free(lrnn_heap *heap, lrnn_paired_chunk *paired);

/* Close it even if this fails. */
bool lrnn_open_pairing(lrnn_pairing *pairing, lrnn_heap *heap, const lrnn_data_files *files);
void lrnn_close_pairing(lrnn_pairing *pairing);

/* Fills `paired`, which lives on `heap`, with ends.count examples: none at the end. Only one thread at a time may call.
 * A failure sets the error of the pairing's heap, and leaves the examples before it. */
void lrnn_next_examples(lrnn_paired_chunk *paired, lrnn_heap *heap, lrnn_pairing *pairing);

/* After the last example: fails if any entry or example was left without its partner. */
bool lrnn_check_pairing(lrnn_pairing *pairing);

#endif
