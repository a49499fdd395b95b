/* Only links can make an example answer a later entry of the queries file before an earlier one. Its rows then wait
 * among the loader's queries, which are emptied whenever all have been printed. */
#include "predict/predictor.h"

#include <errno.h>
#include <string.h>

typedef struct {
    uint32_t first_row, row_count;
    bool is_answered;
} awaited_entry;

typedef struct {
    FILE *out;
    bool is_json;
    lrnn_workspace *ws;
    lrnn_pairing pairing;
    lrnn_paired_chunk paired;
    lrnn_words value_starts; /* per row, in the workspace's elements */
    uint32_t printed_count;  /* of those rows */
    awaited_entry *entries;  /* NULL unless there are links */
    uint32_t next_entry;
} prediction_stream;

static bool run_example(prediction_stream *s, const lrnn_schedule *schedule, const lrnn_query *first) {
    lrnn_error *error = &s->ws->heap.error;
    if (lrnn_forward(s->ws->evaluator, schedule) || error->status != LRNN_NAN)
        return error->status == LRNN_OK;
    error->status = LRNN_OK;
    return lrnn_fail(error, LRNN_NAN, "a value is NaN in example %u", first->example + 1);
}

/* Gives values to the rows that the last example added. */
static bool evaluate_rows(prediction_stream *s, const lrnn_schedule *schedule) {
    lrnn_workspace *ws = s->ws;
    const lrnn_loader *loader = &ws->loader;
    if (s->value_starts.count < loader->queries.count &&
        !run_example(s, schedule, &loader->queries.items[s->value_starts.count]))
        return false;
    while (s->value_starts.count < loader->queries.count) {
        const lrnn_query *query = &loader->queries.items[s->value_starts.count];
        if (!LRNN_RESERVE(&ws->heap, ws->elements, (size_t)ws->elements.count + query->size) ||
            !LRNN_PUSH(&ws->heap, s->value_starts, ws->elements.count))
            return false;
        double *value = ws->elements.items + ws->elements.count;
        ws->elements.count += query->size;
        if (query->output != LRNN_NONE)
            lrnn_read_output(value, ws->evaluator, &lrnn_outputs(schedule)[query->output]);
        for (uint32_t i = 0; query->output == LRNN_NONE && i < query->size; i++)
            value[i] = query->constant ? query->constant[i] : 0;
        if (!lrnn_check_prediction(&ws->heap.error, query->text, query->example + 1, value, query->size))
            return false;
    }
    return true;
}

static void print_rows(prediction_stream *s, uint32_t first, uint32_t count) {
    const lrnn_workspace *ws = s->ws;
    for (uint32_t row = first; row < first + count; row++) {
        const lrnn_query *query = &ws->loader.queries.items[row];
        lrnn_put_prediction(s->out, s->is_json, query->example + 1, query,
                            ws->elements.items + s->value_starts.items[row], ws->predictor->model->real_size);
    }
    s->printed_count += count;
}

static void print_in_turn(prediction_stream *s, uint32_t example, uint32_t first_row) {
    const lrnn_words *orders = &s->ws->loader.orders, *ends = &s->paired.ends;
    for (uint32_t i = example ? ends->items[example - 1] : 0; i < ends->items[example]; i++)
        s->entries[s->paired.entries.items[i]].is_answered = true;
    for (uint32_t row = orders->count; row-- > first_row;) {
        s->entries[orders->items[row]].first_row = row;
        s->entries[orders->items[row]].row_count++;
    }
    for (; s->next_entry < s->pairing.entry_count && s->entries[s->next_entry].is_answered; s->next_entry++)
        print_rows(s, s->entries[s->next_entry].first_row, s->entries[s->next_entry].row_count);
}

static bool stream_example(prediction_stream *s, uint32_t example) {
    lrnn_workspace *ws = s->ws;
    lrnn_loader *loader = &ws->loader;
    const uint32_t first_row = loader->queries.count;
    const lrnn_network *network = lrnn_load_example(loader, &s->pairing, &s->paired, example);
    if (!network || !evaluate_rows(s, lrnn_network_schedule(network)))
        return ws->heap.error.status == LRNN_OK;
    if (s->entries)
        print_in_turn(s, example, first_row);
    else
        print_rows(s, 0, loader->queries.count);
    if (s->printed_count == loader->queries.count) {
        loader->queries.count = loader->orders.count = ws->elements.count = s->value_starts.count = 0;
        s->printed_count = 0;
        lrnn_arena_free(&ws->heap, &loader->arena);
    }
    return true;
}

/* False after the last chunk. The examples before a failure of the pairing are still answered. */
static bool stream_chunk(prediction_stream *s) {
    lrnn_heap *heap = &s->ws->heap;
    lrnn_next_examples(&s->paired, heap, &s->pairing);
    const lrnn_error later = heap->error;
    heap->error.status = LRNN_OK;
    for (uint32_t i = 0; i < s->paired.ends.count; i++)
        if (!stream_example(s, i))
            return false;
    heap->error = later;
    if (fflush(s->out) != 0 || ferror(s->out))
        lrnn_fail(&heap->error, LRNN_IO_ERROR, "cannot write the predictions: %s", strerror(errno));
    return heap->error.status == LRNN_OK && s->paired.ends.count > 0;
}

bool lrnn_stream_predictions(FILE *out, lrnn_workspace *ws, const lrnn_data_files *files, bool is_json) {
    lrnn_heap *heap = &ws->heap;
    prediction_stream s = {.out = out, .is_json = is_json, .ws = ws};
    bool goes_on = lrnn_open_pairing(&s.pairing, heap, files);
    const size_t entry_bytes = s.pairing.entry_count * sizeof *s.entries;
    if (goes_on && s.pairing.way == LRNN_BY_LINKS)
        goes_on = (s.entries = lrnn_allocate(heap, entry_bytes)) != NULL;
    while (goes_on)
        goes_on = stream_chunk(&s);
    const bool is_done = heap->error.status == LRNN_OK && lrnn_check_pairing(&s.pairing);
    lrnn_release(heap, s.entries, entry_bytes);
    LRNN_FREE(heap, s.value_starts);
    lrnn_paired_chunk_free(heap, &s.paired);
    lrnn_close_pairing(&s.pairing);
    return is_done;
}
