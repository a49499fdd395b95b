/* A pass over the examples of a pair of files, by the threads of data/dataset.c. */
#ifndef LRNN_SCAN_H
#define LRNN_SCAN_H

#include "data/loader.h"

/* Is shown a chunk on the thread that took it, and grounds its examples with lrnn_load_example, unless the loader's
 * heap has failed already. Every chunk that is taken is shown. It stops the scan by setting that heap's error. */
typedef void lrnn_chunk_visitor(void *user, lrnn_loader *loader, const lrnn_pairing *pairing,
                                const lrnn_paired_chunk *paired);

/* Goes through the examples on all threads in constant memory, and keeps none: the dataset has only its usage and
 * underivable_count. The failure reported is the earliest in the file. NULL on failure.
 * `users` is an array with an element of `user_size` bytes for each thread, which `visit` and `embed` are given. */
lrnn_dataset *lrnn_dataset_scan(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files,
                                const lrnn_load_options *options, lrnn_chunk_visitor *visit, void *users,
                                size_t user_size);

#endif
