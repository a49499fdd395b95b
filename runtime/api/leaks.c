#include "api/instance.h"

#include "data/folder.h"

#include <string.h>

/* ---- Recipes ---- */

static const lrnn_data *data_of(const lrnn_selection *selection) {
    return (const lrnn_data *)selection->origin;
}

static bool find_recipe(lrnn_data *data) {
    for (uint32_t i = 0; i < data->files.count; i++) {
        const lrnn_data_files *files = &data->files.items[i];
        const uint64_t own = files->examples_text ? 0 : lrnn_recipe_of(files->examples);
        if (!lrnn_check_recipe(&data->instance->heap.error, files->examples, own, data->origin.recipe))
            return false;
        if (own) {
            data->origin.recipe = own;
            data->imported_file = files->examples;
        }
    }
    return data->knows_recipe = true;
}

static bool has_recipe(const lrnn_data *data, uint64_t trained) {
    return lrnn_check_recipe(&data->instance->heap.error, data->imported_file, data->origin.recipe, trained);
}

bool lrnn_check_data_recipe(lrnn_data *data) {
    return (data->knows_recipe || find_recipe(data)) && has_recipe(data, data->instance->parameters->provenance.recipe);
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

/* ---- Given splits ---- */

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

static bool check_same_import(const lrnn_selection *held, const lrnn_selection *training) {
    return !held->queries.count || !training->queries.count || has_recipe(data_of(held), training->origin->recipe);
}

bool lrnn_check_given_split(lrnn_instance *instance, const lrnn_split *split) {
    query_set validation = {.heap = &instance->heap, .queries = &split->validation, .role = "validation"};
    query_set test = {.heap = &instance->heap, .queries = &split->test, .role = "test"};
    const bool is_sound = check_same_import(&split->validation, &split->training) && fill_set(&validation) &&
                          fill_set(&test) && check_apart(&validation, &split->training, "training") &&
                          check_apart(&test, &split->training, "training") &&
                          check_apart(&test, &split->validation, "validation");
    free_set(&validation);
    free_set(&test);
    return is_sound;
}

/* ---- Weights that were trained before ---- */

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

/* Where too few examples differ, a split of ours has copies of a validation query in training. A run that goes on from
 * the weights of such a split must not be refused for those. */
static bool check_weights(lrnn_instance *instance, const lrnn_split *split) {
    const lrnn_provenance *provenance = &instance->parameters->provenance;
    if (provenance->count == 0)
        return true;
    query_set validation = {.heap = &instance->heap, .queries = &split->validation, .role = "validation"};
    query_set test = {.heap = &instance->heap, .queries = &split->test, .role = "test"};
    const bool has_memory = fill_set(&validation) && fill_set(&test);
    if (has_memory)
        excuse(&validation, &split->training);
    const bool is_sound =
        has_memory &&
        check_untrained(&test, provenance,
                        "start without those weights, or from some that were trained on other data") &&
        check_untrained(&validation, provenance,
                        "validate as their training did (with the same --validation and --seed), on new data, or not "
                        "at all");
    free_set(&validation);
    free_set(&test);
    return is_sound;
}

/* ---- Queries that are facts ---- */

bool lrnn_check_unstated(lrnn_instance *instance, const lrnn_selection *queries) {
    for (uint32_t i = 0; i < queries->queries.count; i++)
        if (lrnn_sees_own_answer(lrnn_selected(queries, i)))
            return lrnn_fail(&instance->heap.error, LRNN_BAD_INPUT, "%s: error: " LRNN_OWN_ANSWER_MESSAGE,
                             lrnn_place_of(queries, i).text, lrnn_selected(queries, i)->text);
    return true;
}

/* ---- Whole splits ---- */

bool lrnn_check_held_out(lrnn_instance *instance, const lrnn_split *split) {
    return lrnn_check_unstated(instance, &split->test) && lrnn_check_unstated(instance, &split->validation) &&
           check_weights(instance, split);
}

/* Through the API's own checks of queries that are scored. */
static bool select_part(lrnn_selection *selection, lrnn_data *data, uint32_t part) {
    lrnn_heap *heap = &data->instance->heap;
    const lrnn_part range = part < data->dataset->part_count ? data->dataset->parts[part] : (lrnn_part){0};
    lrnn_words known = {0};
    bool is_going = true;
    for (uint32_t query = range.first; is_going && query < range.first + range.count; query++)
        is_going = !lrnn_knows_target(&data->dataset->queries[query]) || LRNN_PUSH(heap, known, query);
    if (is_going && known.count > 0)
        is_going = lrnn_select_subset(selection, data->instance, &(lrnn_subset){data, known.items, known.count}, true);
    LRNN_FREE(heap, known);
    return is_going;
}

bool lrnn_check_folder(lrnn_data *data, lrnn_data *test) {
    lrnn_instance *instance = data->instance;
    lrnn_split split = {0};
    const bool is_selected = select_part(&split.training, data, 0) && select_part(&split.validation, data, 1) &&
                             (!test || select_part(&split.test, test, 0));
    const bool is_sound =
        is_selected && lrnn_check_given_split(instance, &split) && lrnn_check_held_out(instance, &split);
    lrnn_split_free(&split, &instance->heap);
    return is_sound;
}

/* ---- The caller's own loop ---- */

bool lrnn_note_step(lrnn_data *data, const lrnn_selection *queries) {
    lrnn_instance *instance = data->instance;
    const uint32_t total = data->dataset->query_count;
    if (data->noted_era != instance->era) {
        if (!LRNN_RESERVE(&instance->heap, data->is_noted, total))
            return false;
        memset(data->is_noted.items, false, total * sizeof(bool));
        data->noted_era = instance->era;
    }
    for (uint32_t i = 0; i < queries->queries.count; i++) {
        uint32_t *query = &queries->queries.items[i];
        if (data->is_noted.items[*query])
            continue;
        data->is_noted.items[*query] = lrnn_teaches(queries, i);
        const lrnn_selection one = {queries->dataset, queries->origin, {.items = query, .count = 1}};
        lrnn_note_training(&instance->parameters->provenance, &one);
    }
    return true;
}
