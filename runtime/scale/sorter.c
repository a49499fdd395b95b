#include "scale/sorter.h"

#include <stdlib.h>

enum { RUN_LENGTH = 1 << 16, ITEM_SIZE = sizeof(lrnn_sorted_item) };

/* The rest of a run, in bytes, and its first item. */
typedef struct {
    uint64_t at, end;
    lrnn_sorted_item item;
} run_cursor;

static int compare_items(const void *left, const void *right) {
    return lrnn_compare_items(left, right);
}

static void sort_run(lrnn_sorter *sorter) {
    if (sorter->run.count > 1)
        qsort(sorter->run.items, sorter->run.count, ITEM_SIZE, compare_items);
}

static bool spill_run(lrnn_sorter *sorter) {
    sort_run(sorter);
    const size_t bytes = (size_t)sorter->run.count * ITEM_SIZE;
    sorter->run.count = 0;
    return lrnn_spill_append(&sorter->runs, sorter->run.items, bytes);
}

bool lrnn_sorter_add(lrnn_sorter *sorter, lrnn_sorted_item item) {
    return (!sorter->runs.most_pages || sorter->run.count < RUN_LENGTH || spill_run(sorter)) &&
           LRNN_PUSH(sorter->runs.heap, sorter->run, item);
}

static bool read_first(run_cursor *cursor, lrnn_spill *runs) {
    return cursor->at == cursor->end || lrnn_spill_read(&cursor->item, runs, cursor->at, ITEM_SIZE);
}

static bool merge_pair(lrnn_spill *merged, lrnn_spill *runs, uint64_t start, uint64_t run_bytes) {
    const uint64_t middle = runs->size - start < run_bytes ? runs->size : start + run_bytes;
    run_cursor left = {.at = start, .end = middle};
    run_cursor right = {.at = middle, .end = runs->size - middle < run_bytes ? runs->size : middle + run_bytes};
    bool is_going = read_first(&left, runs) && read_first(&right, runs);
    while (is_going && (left.at < left.end || right.at < right.end)) {
        const bool is_right =
            left.at == left.end || (right.at < right.end && compare_items(&right.item, &left.item) < 0);
        run_cursor *least = is_right ? &right : &left;
        least->at += ITEM_SIZE;
        is_going = lrnn_spill_append(merged, &least->item, ITEM_SIZE) && read_first(least, runs);
    }
    return is_going;
}

bool lrnn_sorter_sort(lrnn_sorter *sorter) {
    lrnn_spill *runs = &sorter->runs;
    if (runs->size == 0) {
        sort_run(sorter);
        return true;
    }
    bool is_going = spill_run(sorter);
    for (uint64_t run_bytes = (uint64_t)RUN_LENGTH * ITEM_SIZE; is_going && run_bytes < runs->size; run_bytes *= 2) {
        lrnn_spill merged = {.heap = runs->heap, .most_pages = runs->most_pages};
        for (uint64_t start = 0; is_going && start < runs->size; start += 2 * run_bytes)
            is_going = merge_pair(&merged, runs, start, run_bytes);
        lrnn_spill_free(runs);
        *runs = merged;
    }
    return is_going;
}

bool lrnn_sorter_take(lrnn_sorted_item *item, lrnn_sorter *sorter) {
    const uint64_t index = sorter->taken++;
    if (index >= sorter->run.count)
        return index * ITEM_SIZE < sorter->runs.size &&
               lrnn_spill_read(item, &sorter->runs, index * ITEM_SIZE, ITEM_SIZE);
    *item = sorter->run.items[index];
    return true;
}

void lrnn_sorter_free(lrnn_sorter *sorter) {
    LRNN_FREE(sorter->runs.heap, sorter->run);
    lrnn_spill_free(&sorter->runs);
}
