/* The small files that go with data: weights of queries, and folds. A failure sets the heap's error. */
#ifndef LRNN_SIDE_FILES_H
#define LRNN_SIDE_FILES_H

#include "trainer/job.h"

/* Applies --query-weights, if it is given: a number for each query of the data's first `parts` parts, in order. */
bool lrnn_read_query_weights(lrnn_job *job, lrnn_data *data, uint32_t parts);

typedef struct {
    lrnn_words training, validation, test;
} lrnn_listed_fold;

typedef LRNN_ARRAY(lrnn_listed_fold) lrnn_listed_folds;

/* Appends the folds of a JSON file. The caller frees them even if this fails. */
bool lrnn_read_splits(lrnn_listed_folds *folds, lrnn_heap *heap, const char *path, uint32_t query_count);

#endif
