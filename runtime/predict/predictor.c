/* What stands behind a predictor's exports and its program. Calls are the source here: they take the loader's steps one
 * by one. Every buffer only grows, so a warm workspace allocates nothing. */
#include "predict/predictor.h"

#include <errno.h>
#include <string.h>

/* ---- Embedded atoms. They are found by bisection, so their table needs no setting up. ---- */

static int compare_embedded(const lrnn_text *arguments, const char *const *listed, uint32_t arity) {
    for (uint32_t i = 0; i < arity; i++) {
        const size_t length = arguments[i].length, listed_length = strlen(listed[i]);
        const int order = memcmp(arguments[i].text, listed[i], length < listed_length ? length : listed_length);
        if (order != 0 || length != listed_length)
            return order != 0 ? order : length < listed_length ? -1 : 1;
    }
    return 0;
}

/* The offset of an atom's weight, or LRNN_NONE if it is not listed. */
static uint32_t find_embedded(const lrnn_embedded_atoms *atoms, const lrnn_text *arguments, uint32_t arity) {
    for (uint32_t low = 0, high = atoms->count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        const int order = arity ? compare_embedded(arguments, atoms->arguments + (size_t)middle * arity, arity) : 0;
        if (order == 0)
            return atoms->offsets[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return LRNN_NONE;
}

static uint32_t embed_built_in(void *user, uint32_t embedding, const lrnn_text *arguments, uint32_t arity) {
    lrnn_workspace *ws = user;
    const lrnn_embedded_atoms *atoms = &ws->predictor->embedded[embedding];
    const uint32_t offset = find_embedded(atoms, arguments, arity);
    ws->untrained_count += offset == LRNN_NONE && atoms->others_are_untrained;
    return offset == LRNN_NONE ? atoms->other_offset : offset;
}

/* ---- The workspace ---- */

/* Gives back all memory but the workspace's own. */
static LRNN_COLD void empty_workspace(lrnn_workspace *ws) {
    lrnn_heap *heap = &ws->heap;
    lrnn_loader_free(&ws->loader);
    lrnn_end_inference(&ws->inference);
    lrnn_chunk_free(heap, &ws->stream.rest);
    lrnn_chunk_free(heap, &ws->chunk);
    LRNN_FREE(heap, ws->results);
    LRNN_FREE(heap, ws->elements);
    *ws = (lrnn_workspace){.heap = ws->heap, .budget = ws->budget, .predictor = ws->predictor};
    ws->loader.heap = ws->inference.heap = ws->stream.heap = heap;
    heap->error.status = LRNN_OK;
}

static LRNN_COLD bool renew_workspace(lrnn_workspace *ws) {
    const lrnn_model *model = ws->predictor->model;
    empty_workspace(ws);
    if (!lrnn_start_loader(&ws->loader, model, &(lrnn_grounder_options){.embed = embed_built_in, .user = ws}))
        return false;
    ws->inference.evaluator = lrnn_evaluator_new(&ws->heap, model);
    if (!ws->inference.evaluator)
        return false;
    lrnn_infer_with(&ws->inference, ws->predictor->weights);
    return true;
}

LRNN_COLD lrnn_workspace *lrnn_workspace_new(const lrnn_predictor *predictor, lrnn_allocator allocator) {
    lrnn_heap heap = {.allocator = allocator};
    lrnn_workspace *ws = lrnn_allocate(&heap, sizeof *ws);
    if (!ws)
        return NULL;
    ws->heap = heap;
    ws->budget = *allocator.budget;
    ws->heap.allocator.budget = &ws->budget;
    ws->predictor = predictor;
    if (lrnn_workspace_begin(ws) == LRNN_OK)
        return ws;
    lrnn_workspace_free(ws);
    return NULL;
}

LRNN_COLD void lrnn_workspace_free(lrnn_workspace *ws) {
    if (!ws)
        return;
    empty_workspace(ws);
    lrnn_heap heap = ws->heap;
    lrnn_release(&heap, ws, sizeof *ws);
}

/* It starts afresh after memory ran out, or what that example took would starve the next; and before a stamp comes
 * round again, as the reader remembers values by theirs. */
lrnn_status lrnn_workspace_begin(lrnn_workspace *ws) {
    const bool is_spent =
        !ws->inference.evaluator || ws->heap.error.status == LRNN_NO_MEMORY || ws->loader.stamp == UINT32_MAX;
    if (!is_spent || renew_workspace(ws))
        lrnn_begin_loading(&ws->loader);
    ws->is_open = true;
    ws->has_added_fact = false;
    lrnn_forget_predicates(&ws->loader.usage);
    ws->results.count = ws->elements.count = 0;
    return ws->heap.error.status;
}

static bool workspace_takes_input(lrnn_workspace *ws) {
    if (!ws->is_open)
        lrnn_fail(&ws->heap.error, LRNN_BAD_INPUT, "this example has been predicted: begin another");
    return ws->heap.error.status == LRNN_OK;
}

/* ---- Atoms in parts ---- */

static const lrnn_predicate *named_predicate(lrnn_workspace *ws, uint32_t predicate) {
    const lrnn_model *model = ws->predictor->model;
    if (predicate >= model->predicate_count || model->predicates[predicate].is_internal)
        lrnn_fail(&ws->heap.error, LRNN_BAD_INPUT, "no predicate has the number %u", predicate);
    return workspace_takes_input(ws) ? &model->predicates[predicate] : NULL;
}

static uint32_t intern_given_name(lrnn_workspace *ws, const char *name) {
    const size_t length = name ? strlen(name) : 0;
    if (name && length <= LRNN_MAX_NAME_LENGTH)
        return lrnn_intern(ws->loader.grounder, name, (uint32_t)length);
    lrnn_fail(&ws->heap.error, LRNN_BAD_INPUT, "a name must be a string of at most %d bytes", LRNN_MAX_NAME_LENGTH);
    return LRNN_NONE;
}

lrnn_status lrnn_workspace_state(lrnn_workspace *ws, uint32_t predicate, const char *const *constants,
                                 const double *value) {
    const lrnn_predicate *p = named_predicate(ws, predicate);
    if (!p)
        return ws->heap.error.status;
    uint32_t ids[LRNN_MAX_ARITY];
    for (uint32_t i = 0; i < p->arity; i++)
        ids[i] = intern_given_name(ws, constants[i]);
    const lrnn_model *model = ws->predictor->model;
    const uint32_t size = lrnn_size(p->shape);
    lrnn_fact fact = {
        .predicate = predicate, .constants = ids, .arity = p->arity, .elements = value, .value = LRNN_NONE};
    ws->has_added_fact = true;
    if (ws->heap.error.status == LRNN_OK && !lrnn_load_fact(&fact, ws->loader.grounder, NULL))
        lrnn_fail(&ws->heap.error, LRNN_BAD_INPUT,
                  "a fact of '%.200s/%u' needs %u finite number%s in the range of a %s", p->name, p->arity, size,
                  size == 1 ? "" : "s", model->real_size == sizeof(float) ? "float" : "double");
    return ws->heap.error.status;
}

lrnn_status lrnn_workspace_set_type(lrnn_workspace *ws, const char *constant, const char *type) {
    if (!workspace_takes_input(ws))
        return ws->heap.error.status;
    const uint32_t constant_id = intern_given_name(ws, constant), type_id = intern_given_name(ws, type);
    if (ws->heap.error.status == LRNN_OK)
        lrnn_set_type(ws->loader.grounder, constant_id, type_id);
    return ws->heap.error.status;
}

lrnn_status lrnn_workspace_ask(lrnn_workspace *ws, uint32_t predicate, const char *const *constants) {
    const lrnn_predicate *p = named_predicate(ws, predicate);
    if (!p)
        return ws->heap.error.status;
    uint32_t terms[LRNN_MAX_ARITY] = {0}, variable_count = 0;
    for (uint32_t i = 0; i < p->arity; i++)
        terms[i] = constants[i] ? intern_given_name(ws, constants[i]) : LRNN_VARIABLE(variable_count++);
    if (ws->heap.error.status == LRNN_OK)
        lrnn_load_query(&ws->loader, predicate, terms, 0);
    return ws->heap.error.status;
}

/* ---- Atoms as text ---- */

typedef bool statement_taker(lrnn_workspace *ws, const lrnn_statement *statement);

static lrnn_status take_statements(lrnn_workspace *ws, const char *text, const char *name, statement_taker *take) {
    if (!text)
        lrnn_fail(&ws->heap.error, LRNN_BAD_INPUT, "the text of %s is NULL", name);
    if (!text || !workspace_takes_input(ws))
        return ws->heap.error.status;
    lrnn_stream *stream = &ws->stream;
    stream->source = lrnn_text_source(&text, name);
    stream->is_drained = false;
    stream->rest.length = stream->rest.line = stream->rest.first = 0;
    const lrnn_chunk *chunk = &ws->chunk;
    bool goes_on = lrnn_next_chunk(&ws->chunk, &ws->heap, stream, UINT32_MAX);
    stream->source.user = NULL;
    for (uint32_t i = 0; goes_on && i < chunk->statements.count; i++) {
        const lrnn_statement *statement = &chunk->statements.items[i];
        goes_on = lrnn_has_neck(statement) ? lrnn_fail_at(&ws->heap, chunk, chunk->text + statement->neck,
                                                          "a label has no place here: give facts and queries apart")
                                           : take(ws, statement);
    }
    return ws->heap.error.status;
}

static bool take_facts(lrnn_workspace *ws, const lrnn_statement *statement) {
    return lrnn_load_text_facts(&ws->loader, &ws->chunk, statement);
}

static bool take_queries(lrnn_workspace *ws, const lrnn_statement *statement) {
    lrnn_loader *loader = &ws->loader;
    lrnn_read_body(loader->reader, &ws->chunk, statement);
    for (const lrnn_atom *atom; (atom = lrnn_next_atom(loader->reader));) {
        const uint32_t predicate =
            lrnn_find_predicate(loader->grounder, atom->name.text, atom->name.length, atom->arity);
        if (predicate == LRNN_NONE)
            return lrnn_fail_at(&ws->heap, &ws->chunk, atom->start, "the template has no '%.*s/%u'",
                                lrnn_shown(atom->name), atom->name.text, atom->arity);
        uint32_t terms[LRNN_MAX_ARITY];
        if (!lrnn_intern_query_terms(terms, loader, &ws->chunk, atom) || !lrnn_load_query(loader, predicate, terms, 0))
            return false;
    }
    return ws->heap.error.status == LRNN_OK;
}

lrnn_status lrnn_workspace_read_facts(lrnn_workspace *ws, const char *text) {
    return take_statements(ws, text, "<facts>", take_facts);
}

lrnn_status lrnn_workspace_read_queries(lrnn_workspace *ws, const char *text) {
    return take_statements(ws, text, "<queries>", take_queries);
}

/* ---- Results ---- */

/* Only text can name a predicate that was not meant. */
static void check_read_facts(lrnn_workspace *ws) {
    lrnn_usage *usage = &ws->loader.usage;
    for (uint32_t i = 0; i < usage->predicates.count; i++) {
        lrnn_data_predicate *noted = &usage->predicates.items[i];
        for (uint32_t query = 0; query < ws->loader.queries.count; query++)
            noted->is_asked |= noted->predicate == ws->loader.queries.items[query].predicate;
    }
    lrnn_check_facts_are_read(&ws->heap.error, ws->predictor->model, usage);
}

static bool predict_answers(lrnn_workspace *ws, const lrnn_example *example) {
    lrnn_begin_inference(&ws->inference, example);
    for (uint32_t i = 0; i < ws->loader.queries.count; i++) {
        const lrnn_query *query = &ws->loader.queries.items[i];
        const uint32_t start = ws->elements.count;
        if (!LRNN_RESERVE(&ws->heap, ws->elements, (size_t)start + query->size) ||
            !LRNN_PUSH(&ws->heap, ws->results, start))
            return false;
        ws->elements.count += query->size;
        if (!lrnn_predict_query(ws->elements.items + start, NULL, &ws->inference, query))
            return false;
    }
    return true;
}

lrnn_status lrnn_workspace_answer(lrnn_workspace *ws) {
    if (ws->is_open && ws->loader.queries.count == 0)
        lrnn_fail(&ws->heap.error, LRNN_BAD_INPUT, "no query has been asked");
    if (ws->is_open && !ws->has_added_fact)
        check_read_facts(ws);
    const lrnn_example example = {.network = workspace_takes_input(ws) ? lrnn_ground_example(&ws->loader) : NULL};
    ws->is_open = false;
    if (!example.network || !predict_answers(ws, &example))
        ws->results.count = 0;
    return ws->heap.error.status;
}

lrnn_predicted lrnn_workspace_result(const lrnn_workspace *ws, size_t index) {
    if (index >= ws->results.count)
        return (lrnn_predicted){0};
    const lrnn_query *query = &ws->loader.queries.items[index];
    return (lrnn_predicted){query->text, ws->elements.items + ws->results.items[index], query->size,
                            query->is_derivable};
}

/* ---- Files: the driver on one thread, with a sink that prints ---- */

typedef struct {
    FILE *out;
    bool is_json;
    lrnn_workspace *ws;
    lrnn_rows buffer;
    lrnn_row_queue queue;
} row_printer;

static bool print_rows(void *user, const uint64_t *rows, size_t size) {
    const row_printer *printer = user;
    lrnn_row_view row;
    for (size_t at = 0; at < size;) {
        at += lrnn_view_row(&row, rows + at);
        lrnn_put_prediction(printer->out, printer->is_json, row.query.example + 1, &row.query, row.value, NULL,
                            printer->ws->predictor->model->real_size);
    }
    return true;
}

static bool print_example(void *user, lrnn_loader *loader, const lrnn_example *example, uint32_t place) {
    (void)place;
    row_printer *printer = user;
    return lrnn_predict_rows(&printer->buffer, loader->heap, &printer->ws->inference, loader, example) &&
           lrnn_queue_rows(&printer->queue, &printer->buffer);
}

static void flush_rows(void *user, lrnn_loader *loader) {
    const row_printer *printer = user;
    if (fflush(printer->out) != 0 || ferror(printer->out))
        lrnn_fail(&loader->heap->error, LRNN_IO_ERROR, "cannot write the predictions: %s", strerror(errno));
}

bool lrnn_stream_predictions(FILE *out, lrnn_workspace *ws, const lrnn_data_files *files, bool is_json) {
    lrnn_heap *heap = &ws->heap;
    row_printer printer = {out, is_json, ws, .queue = lrnn_empty_queue(heap, false, print_rows, &printer)};
    const lrnn_sink sink = {.take_example = print_example, .end_chunk = flush_rows, .user = &printer};
    const bool is_done = lrnn_drive_files(&ws->loader, ws->predictor->model, files, &(lrnn_load_options){0}, &sink);
    lrnn_queue_free(&printer.queue);
    LRNN_FREE(heap, printer.buffer);
    return is_done;
}
