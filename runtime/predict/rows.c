/* A buffer holds, for each entry of the queries, a word with its number and the size of its rows, and then those. */
#include "predict/rows.h"

#include "base/format.h"

#include <string.h>

/* A row is this, its value, its argument, its target if it has one, and its text, all padded to whole words. */
typedef struct __attribute__((may_alias)) {
    uint32_t words, example, size, line, predicate;
    uint8_t link, arity;
    bool is_derivable : 1, is_stated : 1, has_target : 1;
} row_head;

enum { WORD = sizeof(uint64_t), HEAD_WORDS = (sizeof(row_head) + WORD - 1) / WORD };

/* Returns the room for its value and its argument, or NULL if memory runs out. */
static double *add_row(lrnn_rows *rows, lrnn_heap *heap, const lrnn_example *example, const lrnn_query *query) {
    const size_t size = query->size, text_bytes = lrnn_query_text_bytes(query);
    const size_t text_at = HEAD_WORDS + (query->target ? 3 : 2) * size,
                 words = text_at + (text_bytes + WORD - 1) / WORD;
    if (!LRNN_RESERVE(heap, *rows, rows->count + words))
        return NULL;
    uint64_t *row = memset(rows->items + rows->count, 0, words * WORD);
    rows->count += (uint32_t)words;
    const lrnn_output *output = lrnn_output_of(example, query);
    *(row_head *)row = (row_head){.words = (uint32_t)words,
                                  .example = example->number - 1,
                                  .size = query->size,
                                  .line = query->line,
                                  .predicate = query->predicate,
                                  .link = output ? (uint8_t)output->link : LRNN_LINK_NONE,
                                  .arity = query->arity,
                                  .is_derivable = query->is_derivable,
                                  .is_stated = query->is_stated,
                                  .has_target = query->target != NULL};
    if (query->target)
        memcpy(row + HEAD_WORDS + 2 * size, query->target, size * WORD);
    memcpy(row + text_at, query->text, text_bytes);
    return (double *)(row + HEAD_WORDS);
}

size_t lrnn_view_row(lrnn_row_view *view, const uint64_t *row) {
    const row_head *head = (const row_head *)row;
    view->value = (const double *)(row + HEAD_WORDS);
    view->argument = view->value + head->size;
    const double *rest = view->argument + head->size;
    view->query = (lrnn_query){.example = head->example,
                               .size = head->size,
                               .line = head->line,
                               .predicate = head->predicate,
                               .arity = head->arity,
                               .link = head->link,
                               .is_derivable = head->is_derivable,
                               .is_stated = head->is_stated,
                               .target = head->has_target ? rest : NULL,
                               .text = (const char *)(head->has_target ? rest + head->size : rest)};
    return head->words;
}

/* The loader's queries are in the order of its entries. */
static bool add_entries(lrnn_rows *buffer, lrnn_heap *heap, lrnn_inference *inference, const lrnn_loader *loader) {
    for (uint32_t i = 0, at = loader->first_query; i < loader->entry_count; i++) {
        const uint32_t start = buffer->count, entry = loader->entries[i];
        if (!LRNN_PUSH(heap, *buffer, 0))
            return false;
        for (; at < loader->queries.count && loader->orders.items[at] == entry; at++) {
            const lrnn_query *query = &loader->queries.items[at];
            double *value = add_row(buffer, heap, inference->example, query);
            if (!value ||
                !lrnn_predict_query(value, loader->needs_targets ? value + query->size : NULL, inference, query))
                return false;
        }
        buffer->items[start] = (uint64_t)entry << 32 | (buffer->count - start - 1);
    }
    return true;
}

bool lrnn_predict_rows(lrnn_rows *buffer, lrnn_heap *heap, lrnn_inference *inference, const lrnn_loader *loader,
                       const lrnn_example *example) {
    const uint32_t before = buffer->count;
    lrnn_begin_inference(inference, example);
    const lrnn_float_mode mode = lrnn_flush_denormals();
    const bool is_done = add_entries(buffer, heap, inference, loader);
    lrnn_restore_float_mode(mode);
    if (!is_done) {
        buffer->count = before;
        lrnn_pass_error(&inference->heap->error, &heap->error);
    }
    return is_done;
}

static bool read_rows(lrnn_rows *rows, lrnn_spill *spill, uint64_t place, size_t size) {
    return LRNN_RESERVE(spill->heap, *rows, size) && lrnn_spill_read(rows->items, spill, place, size * WORD);
}

bool lrnn_read_spilled_row(lrnn_rows *row, lrnn_spill *spill, uint64_t place) {
    row_head head;
    return lrnn_spill_read(&head, spill, place, sizeof head) && read_rows(row, spill, place, head.words);
}

/* ---- The queue ---- */

/* There is one for each entry, at its number. */
typedef struct {
    uint64_t place;
    uint32_t size, is_waiting;
} waiting_rows;

lrnn_row_queue lrnn_empty_queue(lrnn_heap *heap, bool spills, lrnn_row_taker *take, void *user) {
    const lrnn_spill empty = {.heap = heap, .most_pages = spills ? LRNN_FEW_PAGES : 0};
    return (lrnn_row_queue){.take = take, .user = user, .places = empty, .rows = empty};
}

void lrnn_queue_free(lrnn_row_queue *queue) {
    LRNN_FREE(queue->rows.heap, queue->entry);
    lrnn_spill_free(&queue->places);
    lrnn_spill_free(&queue->rows);
}

/* Takes all the rows of one entry, which may be none. */
static bool queue_entry(lrnn_row_queue *queue, uint32_t entry, const uint64_t *rows, uint32_t size) {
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

bool lrnn_queue_rows(lrnn_row_queue *queue, lrnn_rows *buffer) {
    const uint64_t *words = buffer->items;
    const uint32_t end = buffer->count;
    buffer->count = 0;
    for (uint32_t at = 0; at < end; at += 1 + (uint32_t)words[at])
        if (!queue_entry(queue, (uint32_t)(words[at] >> 32), words + at + 1, (uint32_t)words[at]))
            return false;
    return true;
}

/* ---- Printing ---- */

/* `opening` goes before them in JSON. They may be NULL. */
static void put_row_elements(FILE *out, bool is_json, const char *opening, const double *elements, uint32_t count,
                             uint32_t real_size) {
    for (uint32_t i = 0; elements && i < count; i++) {
        lrnn_put_text(out, !is_json ? "\t" : i ? ", " : opening);
        (is_json ? lrnn_put_json_real : lrnn_put_real)(out, elements[i], real_size);
    }
}

/* Both formats have the same fields, between other separators. lrnn_json would escape the keys of every row, which
 * costs 3% of predicting a knowledge base. */
void lrnn_put_prediction(FILE *out, bool is_json, uint32_t example, const lrnn_query *query, const double *values,
                         const double *spreads, uint32_t real_size) {
    lrnn_put_text(out, is_json ? "{\"example\": " : "");
    lrnn_put_count(out, example);
    lrnn_put_text(out, is_json ? ", \"query\": " : "\t");
    (is_json ? lrnn_put_json_string : lrnn_put_tsv_field)(out, query->text, strlen(query->text));
    put_row_elements(out, is_json, ", \"value\": [", values, query->size, real_size);
    put_row_elements(out, is_json, "], \"spread\": [", spreads, query->size, real_size);
    put_row_elements(out, is_json, "], \"target\": [", is_json ? query->target : NULL, query->size, sizeof(double));
    lrnn_put_text(out, !is_json ? "\n" : query->is_derivable ? "]}\n" : "], \"derivable\": false}\n");
}
