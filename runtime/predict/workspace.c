/* Facts and queries go straight to the grounder. Every buffer only grows, so a warm workspace allocates nothing. */
#include "predict/predictor.h"

#include "data/reader.h"

#include <float.h>
#include <math.h>
#include <string.h>

static uint32_t embed_built_in(void *user, uint32_t embedding, const lrnn_text *arguments, uint32_t arity) {
    lrnn_workspace *ws = user;
    const lrnn_embedded_atoms *atoms = &ws->predictor->embedded[embedding];
    const uint32_t offset = lrnn_find_embedded(atoms, arguments, arity);
    ws->untrained_count += offset == LRNN_NONE && atoms->others_are_untrained;
    return offset == LRNN_NONE ? atoms->other_offset : offset;
}

/* Gives back all memory but the workspace's own. */
static void empty_workspace(lrnn_workspace *ws) {
    if (ws->loader.heap)
        lrnn_loader_free(&ws->loader);
    lrnn_evaluator_free(ws->evaluator);
    lrnn_chunk_free(&ws->heap, &ws->stream.rest);
    lrnn_chunk_free(&ws->heap, &ws->chunk);
    LRNN_FREE(&ws->heap, ws->asked_terms);
    LRNN_FREE(&ws->heap, ws->asked_starts);
    LRNN_FREE(&ws->heap, ws->results);
    LRNN_FREE(&ws->heap, ws->texts);
    LRNN_FREE(&ws->heap, ws->elements);
    *ws =
        (lrnn_workspace){.heap = ws->heap, .budget = ws->budget, .predictor = ws->predictor, .stream.heap = &ws->heap};
    ws->heap.error.status = LRNN_OK;
}

static bool renew_workspace(lrnn_workspace *ws) {
    empty_workspace(ws);
    const lrnn_load_options options = {.grounder = {.embed = embed_built_in, .user = ws}};
    if (!lrnn_loader_init(&ws->loader, &ws->heap, ws->predictor->model, &options) ||
        !(ws->evaluator = lrnn_evaluator_new(&ws->heap, ws->predictor->model)))
        return false;
    lrnn_use_weights(ws->evaluator, ws->predictor->weights);
    return true;
}

lrnn_workspace *lrnn_workspace_new(const lrnn_predictor *predictor, lrnn_allocator allocator) {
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

void lrnn_workspace_free(lrnn_workspace *ws) {
    if (!ws)
        return;
    empty_workspace(ws);
    lrnn_heap heap = ws->heap;
    lrnn_release(&heap, ws, sizeof *ws);
}

/* It starts afresh after memory ran out, or what that example took would starve the next; and before a stamp comes
 * round again, as the reader remembers values by theirs. */
lrnn_status lrnn_workspace_begin(lrnn_workspace *ws) {
    const bool is_spent = !ws->evaluator || ws->heap.error.status == LRNN_NO_MEMORY || ws->loader.stamp == UINT32_MAX;
    if (!is_spent || renew_workspace(ws))
        lrnn_begin_example(ws->loader.grounder);
    ws->loader.stamp++;
    ws->is_open = true;
    ws->has_added_fact = false;
    lrnn_forget_predicates(&ws->loader.usage);
    ws->asked_terms.count = ws->asked_starts.count = ws->results.count = ws->texts.count = ws->elements.count = 0;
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

static uint32_t intern_given_value(lrnn_workspace *ws, uint32_t predicate, const double *value) {
    const lrnn_model *model = ws->predictor->model;
    const lrnn_predicate *p = &model->predicates[predicate];
    const uint32_t size = lrnn_size(p->shape);
    if (size == 1 && (!value || *value == 1))
        return LRNN_TRUE;
    const double largest = model->real_size == sizeof(float) ? FLT_MAX : DBL_MAX;
    uint32_t sound = 0;
    while (value && sound < size && fabs(value[sound]) <= largest)
        sound++;
    if (sound == size)
        return lrnn_fact_value(ws->loader.grounder, predicate, value);
    lrnn_fail(&ws->heap.error, LRNN_BAD_INPUT, "a fact of '%.200s/%u' needs %u finite number%s in the range of a %s",
              p->name, p->arity, size, size == 1 ? "" : "s", model->real_size == sizeof(float) ? "float" : "double");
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
    const uint32_t stated = intern_given_value(ws, predicate, value);
    ws->has_added_fact = true;
    if (ws->heap.error.status == LRNN_OK)
        lrnn_state_fact(ws->loader.grounder, predicate, ids, p->arity, stated);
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

/* The terms are kept to spell the query if it cannot be derived. */
static bool pose_query(lrnn_workspace *ws, uint32_t predicate, const uint32_t *terms) {
    bool is_kept = ws->heap.error.status == LRNN_OK && LRNN_PUSH(&ws->heap, ws->asked_starts, ws->asked_terms.count) &&
                   LRNN_PUSH(&ws->heap, ws->asked_terms, predicate);
    for (uint32_t i = 0; is_kept && i < ws->predictor->model->predicates[predicate].arity; i++)
        is_kept = LRNN_PUSH(&ws->heap, ws->asked_terms, terms[i]);
    return is_kept && lrnn_ask(ws->loader.grounder, predicate, terms);
}

lrnn_status lrnn_workspace_ask(lrnn_workspace *ws, uint32_t predicate, const char *const *constants) {
    const lrnn_predicate *p = named_predicate(ws, predicate);
    if (!p)
        return ws->heap.error.status;
    uint32_t terms[LRNN_MAX_ARITY] = {0}, variable_count = 0;
    for (uint32_t i = 0; i < p->arity; i++)
        terms[i] = constants[i] ? intern_given_name(ws, constants[i]) : LRNN_VARIABLE(variable_count++);
    pose_query(ws, predicate, terms);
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
    return lrnn_state_facts(&ws->loader, &ws->chunk, statement);
}

static bool take_queries(lrnn_workspace *ws, const lrnn_statement *statement) {
    lrnn_loader *loader = &ws->loader;
    loader->query_chunk = &ws->chunk;
    lrnn_read_body(loader->reader, &ws->chunk, statement);
    for (const lrnn_atom *atom; (atom = lrnn_next_atom(loader->reader));) {
        const uint32_t predicate =
            lrnn_find_predicate(loader->grounder, atom->name.text, atom->name.length, atom->arity);
        if (predicate == LRNN_NONE)
            return lrnn_fail_at(&ws->heap, &ws->chunk, atom->start, "the template has no '%.*s/%u'",
                                lrnn_shown(atom->name), atom->name.text, atom->arity);
        uint32_t terms[LRNN_MAX_ARITY];
        if (!lrnn_intern_query_terms(terms, loader, atom) || !pose_query(ws, predicate, terms))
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

static bool keep_result(lrnn_workspace *ws, lrnn_answer answer, const lrnn_output *output) {
    lrnn_heap *heap = &ws->heap;
    const lrnn_grounder *grounder = ws->loader.grounder;
    lrnn_characters *spelling = &ws->loader.spelling;
    const uint32_t *asked = ws->asked_terms.items + ws->asked_starts.items[answer.query];
    const lrnn_kept_result result = {ws->texts.count, ws->elements.count, output->size, answer.atom != LRNN_NONE};
    if (!lrnn_spell_ground_atom(heap, spelling, grounder, &ws->predictor->model->predicates[asked[0]],
                                result.is_derivable ? lrnn_view_atom(grounder, answer.atom).constants : asked + 1) ||
        !LRNN_RESERVE(heap, ws->texts, (size_t)result.text + spelling->count + 1) ||
        !LRNN_RESERVE(heap, ws->elements, (size_t)result.value + result.size))
        return false;
    memcpy(ws->texts.items + result.text, spelling->items, spelling->count + 1);
    lrnn_read_output(ws->elements.items + result.value, ws->evaluator, output);
    if (!lrnn_check_prediction(&heap->error, spelling->items, 0, ws->elements.items + result.value, result.size))
        return false;
    ws->texts.count += spelling->count + 1;
    ws->elements.count += result.size;
    return LRNN_PUSH(heap, ws->results, result);
}

/* Only text can name a predicate that was not meant. */
static void check_read_facts(lrnn_workspace *ws) {
    lrnn_usage *usage = &ws->loader.usage;
    for (uint32_t i = 0; i < usage->predicates.count; i++) {
        lrnn_data_predicate *noted = &usage->predicates.items[i];
        for (uint32_t query = 0; query < ws->asked_starts.count; query++)
            noted->is_asked |= noted->predicate == ws->asked_terms.items[ws->asked_starts.items[query]];
    }
    lrnn_check_facts_are_read(&ws->heap.error, ws->predictor->model, usage);
}

lrnn_status lrnn_workspace_answer(lrnn_workspace *ws) {
    if (ws->asked_starts.count == 0)
        lrnn_fail(&ws->heap.error, LRNN_BAD_INPUT, "no query has been asked");
    if (!ws->has_added_fact)
        check_read_facts(ws);
    const lrnn_network *network = workspace_takes_input(ws) ? lrnn_ground(ws->loader.grounder) : NULL;
    ws->is_open = false;
    ws->results.count = 0;
    if (!network)
        return ws->heap.error.status;
    const lrnn_schedule *schedule = lrnn_network_schedule(network);
    uint32_t count;
    const lrnn_answer *answers = lrnn_answers(ws->loader.grounder, &count);
    bool is_sound = lrnn_forward(ws->evaluator, schedule);
    for (uint32_t i = 0; is_sound && i < count; i++)
        is_sound = keep_result(ws, answers[i], &lrnn_outputs(schedule)[i]);
    ws->results.count = is_sound ? count : 0;
    return ws->heap.error.status;
}

lrnn_predicted lrnn_workspace_result(const lrnn_workspace *ws, size_t index) {
    if (index >= ws->results.count)
        return (lrnn_predicted){0};
    const lrnn_kept_result *kept = &ws->results.items[index];
    return (lrnn_predicted){ws->texts.items + kept->text, ws->elements.items + kept->value, kept->size,
                            kept->is_derivable};
}
