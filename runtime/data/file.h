/* Data files by their paths. */
#ifndef LRNN_FILE_H
#define LRNN_FILE_H

#include "data/reader.h"

/* "-" is standard input. The source borrows the path. Closing one that is zeroed, or failed to open, does nothing. */
bool lrnn_open_plain_source(lrnn_source *source, lrnn_error *error, const char *path);
void lrnn_close_source(lrnn_source *source);

#ifndef LRNN_PREDICTOR
/* The same, but what starts like gzip is unpacked. Only this needs zlib, which predictors do without. */
bool lrnn_open_source(lrnn_source *source, lrnn_error *error, const char *path);
#else
#define lrnn_open_source lrnn_open_plain_source
#endif

/* Returns false to stop the reading. */
typedef bool lrnn_fact_visitor(void *user, const lrnn_atom *fact, uint32_t line, bool opens_example);

/* Shows each fact of an examples file, but not its labels. False, with the heap's error set, if the file is bad. */
bool lrnn_read_facts(lrnn_heap *heap, const char *path, lrnn_fact_visitor *visit, void *user);

#endif
