/* What weights were trained on. It goes wherever they go: into files, and on through further training. */
#ifndef LRNN_PROVENANCE_H
#define LRNN_PROVENANCE_H

#include "learn/selection.h"

#define LRNN_SKETCH_SIZE 1024

/* Of many queries it keeps those with the least hashes (a bottom-k sketch). That is a random sample which depends on
 * neither their order nor their repeats, so it meets any sizeable part of them. Empty when zeroed. */
typedef struct {
    uint64_t recipe; /* see learn/recipe.h */
    uint32_t count;
    uint64_t queries[LRNN_SKETCH_SIZE]; /* ascending */
} lrnn_provenance;

/* Of a query's atom, its target as floats, and its example's facts. Files store it, so it must never change. */
uint64_t lrnn_hash_query(const lrnn_dataset *dataset, const lrnn_query *query);

/* Whether training on it would reveal a target: it has one that is not all gaps, and its loss counts. */
bool lrnn_teaches(const lrnn_selection *queries, uint32_t index);

void lrnn_add_to_sketch(lrnn_provenance *provenance, uint64_t hash);
void lrnn_note_training(lrnn_provenance *provenance, const lrnn_selection *queries);

/* Fails if the sketch has a query of the dataset, which comes from these test files. */
bool lrnn_check_untrained(lrnn_error *error, const lrnn_provenance *provenance, const lrnn_dataset *dataset,
                          const lrnn_data_files *files);

#endif
