#include "score/flow.h"

#include <string.h>

/* Followed by the value, its argument, the target if there is one, and the text. */
typedef struct __attribute__((may_alias)) {
    uint32_t words, example, size, line;
    uint32_t predicate;
    uint8_t link;
    bool is_derivable, is_stated, has_target;
} row_head;

enum { WORD = sizeof(uint64_t), HEAD_WORDS = (sizeof(row_head) + WORD - 1) / WORD };

double *lrnn_add_row(lrnn_rows *rows, lrnn_heap *heap, const lrnn_query *query, lrnn_link link) {
    const size_t size = query->size, length = strlen(query->text),
                 text_at = HEAD_WORDS + (query->target ? 3 : 2) * size;
    const size_t words = text_at + length / WORD + 1;
    if (!LRNN_RESERVE(heap, *rows, rows->count + words))
        return NULL;
    uint64_t *row = memset(rows->items + rows->count, 0, words * WORD);
    rows->count += (uint32_t)words;
    *(row_head *)row =
        (row_head){(uint32_t)words, query->example,      query->size,      query->line,          query->predicate,
                   (uint8_t)link,   query->is_derivable, query->is_stated, query->target != NULL};
    if (query->target)
        memcpy(row + HEAD_WORDS + 2 * size, query->target, size * WORD);
    memcpy(row + text_at, query->text, length + 1);
    return (double *)(row + HEAD_WORDS);
}

size_t lrnn_open_row(lrnn_outcome *outcome, lrnn_query *query, const uint64_t *row) {
    const row_head *head = (const row_head *)row;
    const double *value = (const double *)(row + HEAD_WORDS), *argument = value + head->size,
                 *rest = argument + head->size;
    *query = (lrnn_query){.example = head->example,
                          .size = head->size,
                          .line = head->line,
                          .predicate = head->predicate,
                          .is_derivable = head->is_derivable,
                          .is_stated = head->is_stated,
                          .target = head->has_target ? rest : NULL,
                          .text = (const char *)(head->has_target ? rest + head->size : rest)};
    *outcome = (lrnn_outcome){.query = query, .link = (lrnn_link)head->link, .value = value, .argument = argument};
    return head->words;
}

static bool read_rows(lrnn_rows *rows, lrnn_spill *spill, uint64_t place, size_t size) {
    return LRNN_RESERVE(spill->heap, *rows, size) && lrnn_spill_read(rows->items, spill, place, size * WORD);
}

/* ---- Kept rows ---- */

static bool read_kept(lrnn_outcome *outcome, lrnn_outcomes *outcomes, uint64_t *place, bool needs_link) {
    (void)needs_link;
    lrnn_kept_rows *kept = (lrnn_kept_rows *)outcomes;
    row_head head;
    if (*place == kept->spill.size || !lrnn_spill_read(&head, &kept->spill, *place, sizeof head) ||
        !read_rows(&kept->row, &kept->spill, *place, head.words))
        return false;
    *place += WORD * lrnn_open_row(outcome, &kept->query, kept->row.items);
    return true;
}

static lrnn_place locate_kept(const lrnn_outcomes *outcomes) {
    const lrnn_kept_rows *kept = (const lrnn_kept_rows *)outcomes;
    return lrnn_place_in(kept->files, kept->query.line);
}

lrnn_kept_rows lrnn_no_kept_rows(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files) {
    return (lrnn_kept_rows){
        .outcomes = {.read = read_kept, .locate = locate_kept, .heap = heap, .model = model, .spills = true},
        .files = files,
        .spill = {.heap = heap, .most_pages = LRNN_FEW_PAGES}};
}

void lrnn_kept_rows_free(lrnn_kept_rows *kept) {
    LRNN_FREE(kept->spill.heap, kept->row);
    lrnn_spill_free(&kept->spill);
}

bool lrnn_keep_rows(void *kept, const uint64_t *rows, size_t size) {
    return lrnn_spill_append(&((lrnn_kept_rows *)kept)->spill, rows, size * WORD);
}

/* ---- The queue ---- */

/* There is one for each entry, at its number. */
typedef struct {
    uint64_t place;
    uint32_t size, is_waiting;
} waiting_rows;

lrnn_row_queue lrnn_empty_queue(lrnn_heap *heap, lrnn_row_taker *take, void *user) {
    const lrnn_spill empty = {.heap = heap, .most_pages = LRNN_FEW_PAGES};
    return (lrnn_row_queue){.take = take, .user = user, .places = empty, .rows = empty};
}

void lrnn_queue_free(lrnn_row_queue *queue) {
    LRNN_FREE(queue->rows.heap, queue->entry);
    lrnn_spill_free(&queue->places);
    lrnn_spill_free(&queue->rows);
}

bool lrnn_queue_rows(lrnn_row_queue *queue, uint32_t entry, const uint64_t *rows, uint32_t size) {
    waiting_rows waiting = {queue->rows.size, size, true};
    if (entry != queue->next) {
        queue->waiting++;
        return lrnn_spill_write(&queue->places, entry * (uint64_t)sizeof waiting, &waiting, sizeof waiting) &&
               lrnn_spill_append(&queue->rows, rows, (size_t)size * WORD);
    }
    if (!queue->take(queue->user, rows, size))
        return false;
    for (queue->next++; queue->waiting > 0; queue->next++, queue->waiting--) {
        if (!lrnn_spill_read(&waiting, &queue->places, queue->next * (uint64_t)sizeof waiting, sizeof waiting))
            return false;
        if (!waiting.is_waiting)
            break;
        if (!read_rows(&queue->entry, &queue->rows, waiting.place, waiting.size) ||
            !queue->take(queue->user, queue->entry.items, waiting.size))
            return false;
    }
    return true;
}
