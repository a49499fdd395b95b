#include "cli/job.h"

#include "base/text.h"
#include "data/reader.h"

#include "weights/json.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum { READ_BYTES = 1 << 16 };

/* Returns the text after any byte-order mark, with a zero at its end; or NULL. */
static const char *read_whole(lrnn_characters *text, lrnn_heap *heap, const char *path) {
    static const char mark[] = "\xef\xbb\xbf";
    lrnn_source source;
    ptrdiff_t count = lrnn_open_source(&source, &heap->error, path);
    while (count > 0 && LRNN_RESERVE(heap, *text, (size_t)text->count + READ_BYTES + 1)) {
        count = source.read(source.user, text->items + text->count, READ_BYTES);
        if (count < 0)
            lrnn_fail(&heap->error, LRNN_IO_ERROR, "cannot read %s: %s", path, strerror(errno));
        text->count += count > 0 ? (uint32_t)count : 0;
    }
    lrnn_close_source(&source);
    if (heap->error.status != LRNN_OK || !text->items)
        return NULL;
    text->items[text->count] = '\0';
    return text->items + (strncmp(text->items, mark, strlen(mark)) == 0 ? strlen(mark) : 0);
}

/* ---- Weights of queries ---- */

typedef LRNN_ARRAY(double) numbers;

static bool read_numbers(numbers *list, lrnn_heap *heap, const char *path, const char *text, const char *end) {
    for (const char *at = lrnn_skip_blanks(text, end); at < end;) {
        double number;
        const char *after = lrnn_scan_number(&number, at, NULL), *next = lrnn_skip_blanks(after, end);
        if (after == at || (next == after && next < end) || !isfinite(number) || number < 0)
            return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%s:%u: error: expected a weight such as 0.5, not '%.*s'",
                             path, 1 + lrnn_count_lines(text, at), (int)fmin(40, (double)strcspn(at, "\r\n")), at);
        if (!LRNN_PUSH(heap, *list, number))
            return false;
        at = next;
    }
    return true;
}

bool lrnn_read_query_weights(lrnn_job *job, lrnn_data *data, uint32_t parts) {
    const char *path = job->options.query_weights;
    if (!path)
        return true;
    const uint32_t wanted = data->dataset->parts[parts - 1].first + data->dataset->parts[parts - 1].count;
    lrnn_characters text = {0};
    numbers weights = {0};
    const char *start = read_whole(&text, job->heap, path);
    bool is_going = start && read_numbers(&weights, job->heap, path, start, text.items + text.count) &&
                    (weights.count == wanted ||
                     lrnn_fail(&job->heap->error, LRNN_BAD_INPUT, "%s: error: it has %u weights for %u queries", path,
                               weights.count, wanted));
    while (is_going && weights.count < lrnn_data_query_count(data))
        is_going = LRNN_PUSH(job->heap, weights, 1);
    is_going = is_going && lrnn_data_weigh_queries(data, weights.items, weights.count) == LRNN_RESULT_OK;
    LRNN_FREE(job->heap, weights);
    LRNN_FREE(job->heap, text);
    return is_going;
}

/* ---- Folds ---- */

typedef struct {
    lrnn_heap *heap;
    const char *path;
    uint32_t query_count, fold;
    bool *is_taken; /* by a side of this fold */
} splits_reader;

/* A missing list is an empty one. */
static bool read_side(lrnn_words *queries, splits_reader *reader, const json_t *object, const char *key) {
    const json_t *list = json_object_get(object, key);
    lrnn_error *error = &reader->heap->error;
    if (list && !json_is_array(list))
        return lrnn_fail(error, LRNN_BAD_INPUT, "%s: error: in fold %u, \"%s\" is no list", reader->path, reader->fold,
                         key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const json_int_t query = json_is_integer(item) ? json_integer_value(item) : -1;
        if (query < 0 || query >= reader->query_count)
            return lrnn_fail(error, LRNN_BAD_INPUT,
                             "%s: error: in fold %u, item %zu of \"%s\" is not the number of a query, from 0 to %u",
                             reader->path, reader->fold, i + 1, key, reader->query_count - 1);
        if (reader->is_taken[query])
            return lrnn_fail(error, LRNN_BAD_INPUT, "%s: error: fold %u has query %u twice", reader->path, reader->fold,
                             (uint32_t)query);
        reader->is_taken[query] = true;
        if (!LRNN_PUSH(reader->heap, *queries, (uint32_t)query))
            return false;
    }
    return true;
}

static bool read_fold(lrnn_listed_fold *fold, splits_reader *reader, const json_t *entry) {
    const json_t *inner = json_array_get(json_object_get(entry, "model_selection"), 0);
    inner = inner ? inner : entry;
    memset(reader->is_taken, 0, reader->query_count * sizeof *reader->is_taken);
    if (!read_side(&fold->test, reader, entry, "test") || !read_side(&fold->validation, reader, inner, "validation") ||
        !read_side(&fold->training, reader, inner, "train"))
        return false;
    for (uint32_t query = 0; !json_object_get(inner, "train") && query < reader->query_count; query++)
        if (!reader->is_taken[query] && !LRNN_PUSH(reader->heap, fold->training, query))
            return false;
    return (fold->test.count && fold->training.count) ||
           lrnn_fail(&reader->heap->error, LRNN_BAD_INPUT, "%s: error: fold %u has no \"%s\" queries", reader->path,
                     reader->fold, fold->test.count ? "train" : "test");
}

bool lrnn_read_splits(lrnn_listed_folds *folds, lrnn_heap *heap, const char *path, uint32_t query_count) {
    splits_reader reader = {heap, path, query_count, 0, lrnn_allocate(heap, query_count * sizeof(bool))};
    lrnn_characters text = {0};
    const char *start = reader.is_taken ? read_whole(&text, heap, path) : NULL;
    json_error_t fault;
    json_t *list = start ? lrnn_parse_json(&fault, &heap->error, start, strlen(start), 0) : NULL;
    if (start && !list)
        lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%s:%d:%d: error: %s", path, fault.line, fault.column, fault.text);
    bool is_going =
        list &&
        (json_array_size(list) > 0 ||
         lrnn_fail(&heap->error, LRNN_BAD_INPUT,
                   "%s: error: expected a list of folds, such as [{\"test\": [0, 2]}, {\"test\": [1, 3]}]", path));
    while (is_going && reader.fold < json_array_size(list))
        is_going = LRNN_PUSH(heap, *folds, (lrnn_listed_fold){0}) &&
                   read_fold(&folds->items[folds->count - 1], &reader, json_array_get(list, reader.fold++));
    json_decref(list);
    LRNN_FREE(heap, text);
    lrnn_release(heap, reader.is_taken, query_count * sizeof(bool));
    return is_going;
}
