/* Selections of a dataset's queries, and batches, which gather a list of queries by example. */
#include "dataset/selection.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

lrnn_place lrnn_place_in(const lrnn_data_files *files, uint32_t line) {
    lrnn_place place;
    snprintf(place.text, sizeof place.text, "%.280s:%u", files->queries ? files->queries : files->examples, line);
    return place;
}

lrnn_place lrnn_place_of(const lrnn_selection *selection, uint32_t index) {
    const lrnn_dataset *dataset = selection->dataset;
    const lrnn_query *query = lrnn_selected(selection, index);
    const lrnn_data_files *files = dataset->files;
    if (!files) {
        lrnn_place place;
        snprintf(place.text, sizeof place.text, "<tables>, example %u", dataset->examples[query->example].number - 1);
        return place;
    }
    for (const lrnn_part *part = dataset->parts; selection->queries.items[index] >= part->first + part->count; part++)
        files++;
    return lrnn_place_in(files, query->line);
}

bool lrnn_select(lrnn_selection *selection, lrnn_heap *heap, const uint32_t *queries, size_t count) {
    if (!LRNN_RESERVE(heap, selection->queries, selection->queries.count + count))
        return false;
    for (uint32_t i = 0; i < count; i++)
        selection->queries.items[selection->queries.count++] = queries ? queries[i] : i;
    return true;
}

size_t lrnn_selected_size(const lrnn_selection *selection) {
    size_t size = 0;
    for (uint32_t i = 0; i < selection->queries.count; i++)
        size += lrnn_selected(selection, i)->size;
    return size;
}

bool lrnn_any_derivable(const lrnn_selection *selection) {
    for (uint32_t i = 0; i < selection->queries.count; i++)
        if (lrnn_selected(selection, i)->is_derivable)
            return true;
    return false;
}

void lrnn_drop_untargeted(lrnn_selection *selection) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < selection->queries.count; i++)
        if (lrnn_knows_target(lrnn_selected(selection, i)))
            selection->queries.items[kept++] = selection->queries.items[i];
    selection->queries.count = kept;
}

bool lrnn_drop_gaps(lrnn_selection *selection, lrnn_error *error) {
    const uint32_t count = selection->queries.count;
    lrnn_drop_untargeted(selection);
    return count == 0 || selection->queries.count > 0 ||
           lrnn_fail(error, LRNN_BAD_INPUT, "no query has a known target: all %u are gaps", count);
}

void lrnn_keep_weighted(lrnn_selection *selection) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < selection->queries.count; i++)
        if (lrnn_selected_weight(selection, i) > 0)
            selection->queries.items[kept++] = selection->queries.items[i];
    selection->queries.count = kept;
}

bool lrnn_drop_weightless(lrnn_selection *selection, lrnn_error *error, const char *role) {
    const uint32_t count = selection->queries.count;
    lrnn_keep_weighted(selection);
    return count == 0 || selection->queries.count > 0 ||
           lrnn_fail(error, LRNN_BAD_INPUT, "all %u %s queries have the weight 0", count, role);
}

/* ---- Batches ---- */

bool lrnn_gather_batch(lrnn_batch *batch, lrnn_heap *heap, const lrnn_dataset *dataset, const uint32_t *queries,
                       uint32_t count) {
    const uint32_t examples = dataset->example_count;
    if (!LRNN_RESERVE(heap, batch->groups, count < examples ? count : examples) ||
        !LRNN_RESERVE(heap, batch->next, count) || !LRNN_RESERVE(heap, batch->group_of_example, examples))
        return false;
    while (batch->group_of_example.count < examples)
        batch->group_of_example.items[batch->group_of_example.count++] = LRNN_NONE;

    lrnn_group *groups = batch->groups.items;
    batch->groups.count = 0;
    for (uint32_t position = 0; position < count; position++) {
        const uint32_t example = dataset->queries[queries ? queries[position] : position].example;
        uint32_t *number = &batch->group_of_example.items[example];
        batch->next.items[position] = LRNN_NONE;
        if (*number < batch->groups.count && groups[*number].example == example) {
            lrnn_group *group = &groups[*number];
            batch->next.items[group->last] = position;
            group->last = position;
            group->count++;
        } else {
            *number = batch->groups.count++;
            groups[*number] = (lrnn_group){example, position, position, 1};
        }
    }
    return true;
}

void lrnn_release_batch(lrnn_batch *batch, lrnn_heap *heap) {
    LRNN_FREE(heap, batch->groups);
    LRNN_FREE(heap, batch->next);
    LRNN_FREE(heap, batch->group_of_example);
}

/* Cuts the run that starts at `first` off its example's list, and returns where the next starts. The run takes the
 * place of its query with the lowest index: that of its first would send long runs to the front. */
static uint32_t place_run(lrnn_shuffler *shuffler, uint32_t first, uint32_t batch) {
    const uint32_t *queries = shuffler->shuffled.items;
    uint32_t *next = shuffler->examples.next.items, last = first, place = first;
    for (uint32_t length = 1; length < batch && next[last] != LRNN_NONE; length++) {
        last = next[last];
        place = queries[last] < queries[place] ? last : place;
    }
    const uint32_t rest = next[last];
    next[last] = LRNN_NONE;
    shuffler->run_at.items[place] = first;
    return rest;
}

bool lrnn_join_examples(uint32_t *queries, uint32_t count, uint32_t batch, lrnn_shuffler *shuffler, lrnn_heap *heap,
                        const lrnn_dataset *dataset) {
    const lrnn_batch *examples = &shuffler->examples;
    if (!LRNN_RESERVE(heap, shuffler->shuffled, count) || !LRNN_RESERVE(heap, shuffler->run_at, count) ||
        !lrnn_gather_batch(&shuffler->examples, heap, dataset, queries, count))
        return false;
    const uint32_t *shuffled = memcpy(shuffler->shuffled.items, queries, count * sizeof *queries);
    for (uint32_t place = 0; place < count; place++)
        shuffler->run_at.items[place] = LRNN_NONE;
    for (uint32_t g = 0; g < examples->groups.count; g++)
        for (uint32_t first = examples->groups.items[g].first; first != LRNN_NONE;)
            first = place_run(shuffler, first, batch);
    for (uint32_t place = 0; place < count; place++)
        for (uint32_t at = shuffler->run_at.items[place]; at != LRNN_NONE; at = examples->next.items[at])
            *queries++ = shuffled[at];
    return true;
}

void lrnn_release_shuffler(lrnn_shuffler *shuffler, lrnn_heap *heap) {
    lrnn_release_batch(&shuffler->examples, heap);
    LRNN_FREE(heap, shuffler->shuffled);
    LRNN_FREE(heap, shuffler->run_at);
    *shuffler = (lrnn_shuffler){0};
}
