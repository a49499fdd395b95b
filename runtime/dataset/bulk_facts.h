/* States the facts of a large example on threads, a wave at a time: see engine/bulk.h. The example gets the same
 * constants, values and atoms as from the loader alone, and fails with the same error. */
#ifndef LRNN_BULK_FACTS_H
#define LRNN_BULK_FACTS_H

#include "dataset/columns.h"
#include "engine/bulk.h"

/* Stands in for lrnn_load_text_facts, in a loader that has a bulk. */
bool lrnn_load_text_in_bulk(lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_statement *statement);

/* States the first rows of the range, and takes them out of it. It leaves those from a faulty one on, and a table that
 * is small or that the template does not mention. False if memory runs out. */
bool lrnn_state_rows_in_bulk(lrnn_row_range *range, lrnn_bulk *bulk, lrnn_grounder *grounder,
                             const lrnn_column_table *table);

#endif
