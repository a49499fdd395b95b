#include "base/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SPILL_PAGE_SIZE = 4096, LONGEST_SPILL_PATH = 4096 };

struct lrnn_spill_page {
    uint64_t start;
    bool is_changed;
    char bytes[SPILL_PAGE_SIZE];
};

ptrdiff_t lrnn_read_at(void *bytes, int file, uint64_t place, size_t size) {
    size_t done = 0;
    for (ssize_t count = 1; done < size && count != 0; done += count > 0 ? (size_t)count : 0)
        if ((count = pread(file, (char *)bytes + done, size - done, (off_t)(place + done))) < 0 && errno != EINTR)
            return -1;
    return (ptrdiff_t)done;
}

bool lrnn_write_at(int file, uint64_t place, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t count = pwrite(file, (const char *)bytes + done, size - done, (off_t)(place + done));
        if (count < 0 && errno != EINTR)
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

static const char *spill_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static bool fail_to_spill(lrnn_spill *spill) {
    return lrnn_fail(&spill->heap->error, LRNN_IO_ERROR, "cannot use a temporary file in %s (TMPDIR): %s",
                     spill_folder(), strerror(errno));
}

static bool open_spill_file(lrnn_spill *spill) {
    char path[LONGEST_SPILL_PATH];
    snprintf(path, sizeof path, "%s/lrnn-XXXXXX", spill_folder());
    spill->file = mkstemp(path);
    spill->has_file = spill->file >= 0;
    return spill->has_file && unlink(path) == 0 && fcntl(spill->file, F_SETFD, FD_CLOEXEC) == 0;
}

static bool exchange_spill_page(lrnn_spill *spill, lrnn_spill_page *page, uint64_t start) {
    if (page->is_changed && !((spill->has_file || open_spill_file(spill)) &&
                              lrnn_write_at(spill->file, page->start, page->bytes, SPILL_PAGE_SIZE)))
        return fail_to_spill(spill);
    const bool is_filed = spill->has_file && start < spill->size;
    const ptrdiff_t count = is_filed ? lrnn_read_at(page->bytes, spill->file, start, SPILL_PAGE_SIZE) : 0;
    if (count < 0)
        return fail_to_spill(spill);
    memset(page->bytes + count, 0, SPILL_PAGE_SIZE - (size_t)count);
    page->start = start;
    page->is_changed = false;
    return true;
}

/* Each page has one place in memory that it can take. NULL on failure. */
static lrnn_spill_page *fetch_spill_page(lrnn_spill *spill, uint64_t place) {
    const uint64_t number = place / SPILL_PAGE_SIZE, start = number * SPILL_PAGE_SIZE;
    const uint32_t slot = spill->most_pages ? (uint32_t)number % spill->most_pages : (uint32_t)number;
    while (spill->pages.count <= slot)
        if (!LRNN_PUSH(spill->heap, spill->pages, NULL))
            return NULL;
    lrnn_spill_page **page = &spill->pages.items[slot];
    if (*page)
        return (*page)->start == start || exchange_spill_page(spill, *page, start) ? *page : NULL;
    if ((*page = lrnn_allocate(spill->heap, sizeof **page)))
        (*page)->start = start;
    return *page;
}

/* It is copied by memmove: GCC makes a slow inline loop of a memcpy whose size it knows to be small. */
static size_t part_within_page(uint64_t place, size_t size) {
    const size_t left = SPILL_PAGE_SIZE - place % SPILL_PAGE_SIZE;
    return size < left ? size : left;
}

bool lrnn_spill_read(void *bytes, lrnn_spill *spill, uint64_t place, size_t size) {
    for (size_t done = 0, part; done < size; done += part, place += part) {
        const lrnn_spill_page *page = fetch_spill_page(spill, place);
        if (!page)
            return false;
        part = part_within_page(place, size - done);
        memmove((char *)bytes + done, page->bytes + place % SPILL_PAGE_SIZE, part);
    }
    return true;
}

bool lrnn_spill_write(lrnn_spill *spill, uint64_t place, const void *bytes, size_t size) {
    for (size_t done = 0, part; done < size; done += part, place += part) {
        lrnn_spill_page *page = fetch_spill_page(spill, place);
        if (!page)
            return false;
        part = part_within_page(place, size - done);
        memmove(page->bytes + place % SPILL_PAGE_SIZE, (const char *)bytes + done, part);
        page->is_changed = true;
        spill->size = place + part > spill->size ? place + part : spill->size;
    }
    return true;
}

void lrnn_spill_free(lrnn_spill *spill) {
    for (uint32_t i = 0; i < spill->pages.count; i++)
        lrnn_release(spill->heap, spill->pages.items[i], sizeof(lrnn_spill_page));
    LRNN_FREE(spill->heap, spill->pages);
    if (spill->has_file)
        close(spill->file);
    *spill = (lrnn_spill){.heap = spill->heap, .most_pages = spill->most_pages};
}

/* ---- Sorter ---- */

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
