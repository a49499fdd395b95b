#include "learn/batch.h"

#include <stdlib.h>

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

static int compare_keys(const void *a, const void *b) {
    const uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

void lrnn_sort_keys(uint64_t *keys, size_t count) {
    if (count > 1)
        qsort(keys, count, sizeof *keys, compare_keys);
}
