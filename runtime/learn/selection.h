/* Some of a dataset's queries, such as those to train on or those held out. */
#ifndef LRNN_SELECTION_H
#define LRNN_SELECTION_H

#include "data/dataset.h"

/* Start with (lrnn_selection){.dataset = ...}, and end with LRNN_FREE of `queries`. */
typedef struct {
    const lrnn_dataset *dataset;
    lrnn_words queries;
} lrnn_selection;

static inline const lrnn_query *lrnn_selected(const lrnn_selection *selection, uint32_t index) {
    return &selection->dataset->queries[selection->queries.items[index]];
}

/* Adds the queries of one part of the dataset. False if memory runs out. */
bool lrnn_select_part(lrnn_selection *selection, lrnn_heap *heap, uint32_t part);

void lrnn_drop_untargeted(lrnn_selection *selection);

/* The elements of all their values. */
size_t lrnn_selected_size(const lrnn_selection *selection);

bool lrnn_any_derivable(const lrnn_selection *selection);

#endif
