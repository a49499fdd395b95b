#include "weights/parameters.h"

#include <math.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t lrnn_hash_query(const lrnn_dataset *dataset, const lrnn_query *query) {
    uint64_t hash =
        XXH3_64bits_withSeed(query->text, strlen(query->text), dataset->examples[query->example].facts_hash);
    for (uint32_t i = 0; i < query->size; i++) {
        const float element = isnan(query->target[i]) ? INFINITY : (float)query->target[i] + 0.0F; /* -0 is 0 */
        hash = XXH3_64bits_withSeed(&element, sizeof element, hash);
    }
    return hash;
}

bool lrnn_teaches(const lrnn_selection *queries, uint32_t index) {
    const double *factors = queries->origin->weights;
    return lrnn_knows_target(lrnn_selected(queries, index)) && (!factors || factors[queries->queries.items[index]] > 0);
}

/* The number of lesser hashes. */
static uint32_t place_in_sketch(const lrnn_provenance *provenance, uint64_t hash) {
    uint32_t place = 0;
    for (uint32_t end = provenance->count; place < end;) {
        const uint32_t middle = (place + end) / 2;
        if (provenance->queries[middle] < hash)
            place = middle + 1;
        else
            end = middle;
    }
    return place;
}

void lrnn_add_to_sketch(lrnn_provenance *provenance, uint64_t hash) {
    uint64_t *hashes = provenance->queries;
    if (provenance->count == LRNN_SKETCH_SIZE && hash > hashes[LRNN_SKETCH_SIZE - 1])
        return;
    const uint32_t place = place_in_sketch(provenance, hash);
    if (place < provenance->count && hashes[place] == hash)
        return;
    provenance->count += provenance->count < LRNN_SKETCH_SIZE;
    memmove(hashes + place + 1, hashes + place, (provenance->count - 1 - place) * sizeof *hashes);
    hashes[place] = hash;
}

void lrnn_note_training(lrnn_provenance *provenance, const lrnn_selection *queries) {
    if (queries->origin->recipe)
        provenance->recipe = queries->origin->recipe;
    for (uint32_t i = 0; i < queries->queries.count; i++)
        if (lrnn_teaches(queries, i))
            lrnn_add_to_sketch(provenance, lrnn_hash_query(queries->dataset, lrnn_selected(queries, i)));
}

bool lrnn_check_untrained(lrnn_error *error, const lrnn_provenance *provenance, const lrnn_dataset *dataset,
                          const lrnn_data_files *files) {
    for (const lrnn_query *query = dataset->queries; query < dataset->queries + dataset->query_count; query++) {
        if (!lrnn_knows_target(query))
            continue;
        const uint64_t hash = lrnn_hash_query(dataset, query);
        const uint32_t place = place_in_sketch(provenance, hash);
        if (place < provenance->count && provenance->queries[place] == hash)
            return lrnn_fail(error, LRNN_BAD_INPUT,
                             "%s: error: the test query %.200s is not held out: the weights were trained on it, with "
                             "the same facts and target; train without it, or to score it anyway, give eval the files "
                             "and not their folder",
                             lrnn_place_in(files, query->line).text, query->text);
    }
    return true;
}
