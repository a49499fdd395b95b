#include "dataset/storage.h"

#include "base/format.h"

#include <string.h>

enum { ALIGNMENT = 8 };

typedef struct {
    uint32_t examples, queries, parts, predicates, atoms, orders, example_ends;
} content_counts;

/* Followed by its target and its constant, if it has them, and by its text. */
typedef struct {
    uint32_t example, output, size, predicate, line;
    uint8_t arity;
    bool is_derivable : 1, is_stated : 1, has_target : 1, has_constant : 1;
} stored_query;

/* Followed by its name. */
typedef struct {
    uint32_t length, arity, predicate, part, line;
    bool has_fact, is_asked;
} stored_predicate;

static size_t padded(size_t size) {
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* ---- Writing ---- */

static void put(FILE *out, const void *bytes, size_t size) {
    if (size > 0)
        lrnn_put_bytes(out, bytes, size);
    lrnn_put_bytes(out, (char[ALIGNMENT]){0}, padded(size) - size);
}

static void put_query(FILE *out, const lrnn_query *q) {
    const stored_query stored = {q->example, q->output,       q->size,      q->predicate,      q->line,
                                 q->arity,   q->is_derivable, q->is_stated, q->target != NULL, q->constant != NULL};
    put(out, &stored, sizeof stored);
    put(out, q->target, q->target ? q->size * sizeof(double) : 0);
    put(out, q->constant, q->constant ? q->size * sizeof(double) : 0);
    put(out, q->text, lrnn_query_text_bytes(q));
}

static void put_tally(FILE *out, lrnn_query_tally tally) {
    for (uint32_t i = 0; i < LRNN_FEW; i++)
        tally.first[i].place.file = NULL;
    put(out, &tally, sizeof tally);
}

static void put_usage(FILE *out, const lrnn_usage *usage) {
    for (uint32_t i = 0; i < usage->predicates.count; i++) {
        const lrnn_data_predicate *p = &usage->predicates.items[i];
        const lrnn_text name = lrnn_names_text(&usage->names, p->name);
        const lrnn_data_place fact = p->first_fact;
        const stored_predicate stored = {name.length, p->arity,          p->predicate, fact.part,
                                         fact.line,   fact.file != NULL, p->is_asked};
        put(out, &stored, sizeof stored);
        put(out, name.text, name.length);
    }
    put(out, usage->fired.items, usage->fired.count * sizeof *usage->fired.items);
    put(out, usage->reached.items, usage->reached.count * sizeof *usage->reached.items);
    put(out, &usage->lacks_target, sizeof usage->lacks_target);
    put_tally(out, usage->underivable);
    put_tally(out, usage->unmatched);
}

void lrnn_write_contents(FILE *out, const lrnn_dataset *dataset, const lrnn_parameters *parameters,
                         uint32_t first_tensor) {
    const lrnn_storage *storage = dataset->storage;
    const content_counts counts = {dataset->example_count,
                                   dataset->query_count,
                                   dataset->part_count,
                                   dataset->usage->predicates.count,
                                   parameters->tensors.count - first_tensor,
                                   storage->orders.count,
                                   storage->example_ends.count};
    put(out, &counts, sizeof counts);
    put(out, dataset->examples, counts.examples * sizeof *dataset->examples);
    put(out, dataset->parts, counts.parts * sizeof *dataset->parts);
    put(out, storage->orders.items, counts.orders * sizeof(uint32_t));
    put(out, storage->example_ends.items, counts.example_ends * sizeof(uint32_t));
    for (uint32_t i = 0; i < counts.queries; i++)
        put_query(out, &dataset->queries[i]);
    put_usage(out, dataset->usage);
    for (uint32_t i = first_tensor; i < parameters->tensors.count; i++)
        put(out, lrnn_tensor_name(parameters, i), strlen(lrnn_tensor_name(parameters, i)) + 1);
}

/* ---- Reading ---- */

static const void *take(const char **at, size_t size) {
    const char *start = *at;
    *at += padded(size);
    return start;
}

static void take_copy(void *copy, const char **at, size_t size) {
    if (size > 0)
        memcpy(copy, take(at, size), size);
}

static bool take_words(lrnn_words *words, lrnn_heap *heap, const char **at, uint32_t count) {
    if (!LRNN_RESERVE(heap, *words, count))
        return false;
    take_copy(words->items, at, (words->count = count) * sizeof(uint32_t));
    return true;
}

static const char *take_text(const char **at) {
    return take(at, strlen(*at) + 1);
}

static lrnn_query take_query(const char **at) {
    const stored_query *s = take(at, sizeof *s);
    lrnn_query query = {s->example,      s->output,    s->size, s->predicate, s->line, s->arity,
                        s->is_derivable, s->is_stated, NULL,    NULL,         NULL};
    query.target = s->has_target ? take(at, s->size * sizeof(double)) : NULL;
    query.constant = s->has_constant ? take(at, s->size * sizeof(double)) : NULL;
    query.text = *at;
    take(at, lrnn_query_text_bytes(&query));
    return query;
}

static void take_tally(lrnn_query_tally *tally, const char **at, const lrnn_data_files *files) {
    take_copy(tally, at, sizeof *tally);
    for (uint32_t i = 0; i < LRNN_FEW && i < tally->count; i++) {
        const lrnn_data_files *part = &files[tally->first[i].place.part];
        tally->first[i].place.file = part->queries ? part->queries : part->examples;
    }
}

static bool take_usage(lrnn_usage *usage, lrnn_heap *heap, const char **at, const lrnn_data_files *files,
                       uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const stored_predicate *s = take(at, sizeof *s);
        if (lrnn_note_predicate(usage, heap, NULL, (lrnn_text){take(at, s->length), s->length}, s->arity) == LRNN_NONE)
            return false;
        lrnn_data_predicate *noted = &usage->predicates.items[i];
        noted->predicate = s->predicate;
        noted->first_fact = (lrnn_data_place){s->has_fact ? files[s->part].examples : NULL, s->part, s->line};
        noted->is_asked = s->is_asked;
    }
    take_copy(usage->fired.items, at, usage->fired.count * sizeof *usage->fired.items);
    take_copy(usage->reached.items, at, usage->reached.count * sizeof *usage->reached.items);
    take_copy(&usage->lacks_target, at, sizeof usage->lacks_target);
    take_tally(&usage->underivable, at, files);
    take_tally(&usage->unmatched, at, files);
    return true;
}

bool lrnn_read_contents(lrnn_storage *storage, lrnn_parameters *parameters, const char *contents) {
    lrnn_heap *heap = storage->heap;
    const char **at = &contents;
    const content_counts *counts = take(at, sizeof *counts);
    if (!LRNN_RESERVE(heap, storage->examples, counts->examples) ||
        !LRNN_RESERVE(heap, storage->parts, counts->parts) || !LRNN_RESERVE(heap, storage->queries, counts->queries))
        return false;
    storage->examples.count = counts->examples;
    storage->parts.count = counts->parts;
    take_copy(storage->examples.items, at, counts->examples * sizeof(lrnn_example));
    take_copy(storage->parts.items, at, counts->parts * sizeof(lrnn_part));
    if (!take_words(&storage->orders, heap, at, counts->orders) ||
        !take_words(&storage->example_ends, heap, at, counts->example_ends))
        return false;
    while (storage->queries.count < counts->queries)
        storage->queries.items[storage->queries.count++] = take_query(at);
    bool is_going = take_usage(&storage->usage, heap, at, storage->dataset.files, counts->predicates);
    for (uint32_t i = 0; is_going && i < counts->atoms; i++)
        is_going = lrnn_require_tensor(parameters, take_text(at)) != LRNN_NONE;
    return is_going;
}
