#include "learn/selection.h"

#include <math.h>
#include <stdio.h>

lrnn_place lrnn_place_in(const lrnn_data_files *files, uint32_t line) {
    lrnn_place place;
    snprintf(place.text, sizeof place.text, "%.280s:%u", files->queries ? files->queries : files->examples, line);
    return place;
}

lrnn_place lrnn_place_of(const lrnn_selection *selection, uint32_t index) {
    const lrnn_dataset *dataset = selection->dataset;
    const lrnn_query *query = lrnn_selected(selection, index);
    const lrnn_data_files *files = selection->origin->files;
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

bool lrnn_knows_target(const lrnn_query *query) {
    for (uint32_t i = 0; query->target && i < query->size; i++)
        if (!isnan(query->target[i]))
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
