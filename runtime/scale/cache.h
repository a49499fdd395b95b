/* Ground networks in a mapped file, which later runs on the same template and data use again.
 *
 * A file is named by its key, a digest of all that its networks depend on. It holds them, then scale/contents.h, then
 * the key and a digest of itself. It is built under another name and renamed when whole, and never changed after. */
#ifndef LRNN_CACHE_H
#define LRNN_CACHE_H

#include "data/dataset.h"
#include "learn/parameters.h"

/* Gives what lrnn_dataset_load gives with a grounder for these parameters, and adds the same atoms to them.
 * Data that cannot be read twice, such as a pipe, is mapped all the same, but its file is not kept. */
lrnn_dataset *lrnn_load_through_cache(lrnn_heap *heap, const char *folder, lrnn_parameters *parameters,
                                      const lrnn_data_files *files, uint32_t count, const lrnn_load_options *options);

#endif
