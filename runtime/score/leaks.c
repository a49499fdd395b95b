/* Refuses a score that would be too good to be true: one on queries that training has seen, in this run or an earlier
 * one, or that are among the facts of their own example. Queries are compared by their hashes. */
#include "score/score.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

void lrnn_split_free(lrnn_split *split, lrnn_heap *heap) {
    LRNN_FREE(heap, split->training.queries);
    LRNN_FREE(heap, split->validation.queries);
    LRNN_FREE(heap, split->test.queries);
}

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
    return lrnn_knows_target(lrnn_selected(queries, index)) && lrnn_selected_weight(queries, index) > 0;
}

void lrnn_note_training(lrnn_provenance *provenance, const lrnn_selection *queries) {
    if (queries->origin->recipe)
        provenance->recipe = queries->origin->recipe;
    for (uint32_t i = 0; i < queries->queries.count; i++)
        if (lrnn_teaches(queries, i))
            lrnn_add_to_sketch(provenance, lrnn_hash_query(queries->dataset, lrnn_selected(queries, i)));
}

/* ---- The queries of one part, by their hashes ---- */

typedef struct {
    lrnn_heap *heap;
    const lrnn_selection *queries;
    const char *role; /* in messages */
    lrnn_names hashes;
    lrnn_words indexes; /* in `queries`, for each of the hashes; LRNN_NONE once it is excused */
} query_set;

static uint64_t hash_at(const lrnn_selection *queries, uint32_t index) {
    return lrnn_hash_query(queries->dataset, lrnn_selected(queries, index));
}

static bool fill_set(query_set *set) {
    for (uint32_t i = 0; i < set->queries->queries.count; i++) {
        if (!lrnn_knows_target(lrnn_selected(set->queries, i)))
            continue;
        const uint64_t hash = hash_at(set->queries, i);
        const uint32_t id = lrnn_names_add(set->heap, &set->hashes, (const char *)&hash, sizeof hash);
        if (id == LRNN_NONE || (id == set->indexes.count && !LRNN_PUSH(set->heap, set->indexes, i)))
            return false;
    }
    return true;
}

static void free_set(query_set *set) {
    lrnn_names_free(set->heap, &set->hashes);
    LRNN_FREE(set->heap, set->indexes);
}

/* The entry of `indexes`, or NULL. */
static uint32_t *find_in_set(const query_set *set, uint64_t hash) {
    const uint32_t id = lrnn_names_find(&set->hashes, (const char *)&hash, sizeof hash);
    return id >= set->indexes.count || set->indexes.items[id] == LRNN_NONE ? NULL : &set->indexes.items[id];
}

/* ---- Queries in two parts ---- */

static bool check_apart(const query_set *held, const lrnn_selection *seen, const char *role) {
    for (uint32_t i = 0; held->indexes.count > 0 && i < seen->queries.count; i++) {
        const uint32_t *index = lrnn_teaches(seen, i) ? find_in_set(held, hash_at(seen, i)) : NULL;
        if (index)
            return lrnn_fail(
                &held->heap->error, LRNN_BAD_INPUT,
                "%s: error: the %s query %.200s is not held out: it is also a %s query, with the same facts and target "
                "(%s); keep it in one part, or if these are different cases, give each example a fact "
                "that names it, such as id(17)",
                lrnn_place_of(held->queries, *index).text, held->role, lrnn_selected(seen, i)->text, role,
                lrnn_place_of(seen, i).text);
    }
    return true;
}

bool lrnn_check_overlap(lrnn_heap *heap, const lrnn_split *split) {
    query_set validation = {.heap = heap, .queries = &split->validation, .role = "validation"};
    query_set test = {.heap = heap, .queries = &split->test, .role = "test"};
    bool ok = fill_set(&validation) && fill_set(&test);
    ok = ok && check_apart(&validation, &split->training, "training");
    ok = ok && check_apart(&test, &split->training, "training");
    ok = ok && check_apart(&test, &split->validation, "validation");
    free_set(&validation);
    free_set(&test);
    return ok;
}

/* ---- Queries that are facts, or that the weights were trained on before ---- */

bool lrnn_check_own_answers(lrnn_heap *heap, const lrnn_selection *queries) {
    for (uint32_t i = 0; i < queries->queries.count; i++)
        if (lrnn_sees_own_answer(lrnn_selected(queries, i)))
            return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%s: error: " LRNN_OWN_ANSWER_MESSAGE,
                             lrnn_place_of(queries, i).text, lrnn_selected(queries, i)->text);
    return true;
}

/* Where too few examples differ, a split of ours has copies of a validation query in training. A run that goes on from
 * the weights of such a split must not be refused for those. */
static void excuse(query_set *held, const lrnn_selection *training) {
    for (uint32_t i = 0; held->indexes.count > 0 && i < training->queries.count; i++) {
        uint32_t *index = find_in_set(held, hash_at(training, i));
        if (index)
            *index = LRNN_NONE;
    }
}

static bool check_untrained(const query_set *held, const lrnn_provenance *provenance, const char *way_on) {
    for (uint32_t i = 0; i < provenance->count; i++) {
        const uint32_t *index = find_in_set(held, provenance->queries[i]);
        if (index)
            return lrnn_fail(&held->heap->error, LRNN_BAD_INPUT,
                             "%s: error: the %s query %.200s is not held out: the starting weights were trained on it, "
                             "so they have seen its target and would leak it into the score; %s",
                             lrnn_place_of(held->queries, *index).text, held->role,
                             lrnn_selected(held->queries, *index)->text, way_on);
    }
    return true;
}

bool lrnn_check_leaks(lrnn_heap *heap, const lrnn_provenance *provenance, const lrnn_split *split) {
    if (!lrnn_check_own_answers(heap, &split->test) || !lrnn_check_own_answers(heap, &split->validation))
        return false;
    if (provenance->count == 0)
        return true;
    query_set validation = {.heap = heap, .queries = &split->validation, .role = "validation"};
    query_set test = {.heap = heap, .queries = &split->test, .role = "test"};
    bool ok = fill_set(&validation) && fill_set(&test);
    if (ok)
        excuse(&validation, &split->training);
    ok = ok && check_untrained(&test, provenance,
                               "start without those weights, or from some that were trained on other data");
    ok = ok &&
         check_untrained(&validation, provenance,
                         "validate as their training did (with the same --validation and --seed), on new data, or not "
                         "at all");
    free_set(&validation);
    free_set(&test);
    return ok;
}

bool lrnn_check_untrained(lrnn_error *error, const lrnn_provenance *provenance, const lrnn_dataset *dataset,
                          const lrnn_data_files *files) {
    for (const lrnn_query *query = dataset->queries; query < dataset->queries + dataset->query_count; query++)
        if (lrnn_knows_target(query) && lrnn_sketch_has(provenance, lrnn_hash_query(dataset, query)))
            return lrnn_fail(error, LRNN_BAD_INPUT,
                             "%s: error: the test query %.200s is not held out: the weights were trained on it, with "
                             "the same facts and target; train without it, or to score it anyway, give eval the files "
                             "and not their folder",
                             lrnn_place_in(files, query->line).text, query->text);
    return true;
}
