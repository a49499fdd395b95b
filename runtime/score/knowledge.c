#include "score/knowledge.h"

#include "dataset/selection.h"

#include <string.h>

void lrnn_knowledge_free(lrnn_knowledge *knowledge) {
    lrnn_heap *heap = knowledge->heap;
    lrnn_names_free(heap, &knowledge->constants);
    LRNN_FREE(heap, knowledge->words);
    for (int side = 0; side < LRNN_SIDE_COUNT; side++)
        LRNN_FREE(heap, knowledge->candidates[side]);
    lrnn_reader_free(knowledge->reader);
    LRNN_FREE(heap, knowledge->sides);
    lrnn_names_free(heap, &knowledge->gaps);
    LRNN_FREE(heap, knowledge->fillers);
    LRNN_FREE(heap, knowledge->gap_starts);
}

const lrnn_atom *lrnn_read_query(lrnn_reader *reader, const lrnn_query *query) {
    const lrnn_chunk chunk = {
        .name = "a query", .text = (char *)query->text, .length = strlen(query->text), .line = 1, .column = 1};
    lrnn_read_body(reader, &chunk, &(lrnn_statement){.end = chunk.length, .line = 1});
    return lrnn_next_fact(reader);
}

static bool read_constants(lrnn_text *names, lrnn_reader *reader, const lrnn_query *query) {
    const lrnn_atom *atom = lrnn_read_query(reader, query);
    for (uint32_t i = 0; atom && i < atom->arity; i++)
        names[i] = atom->terms[i].name;
    return atom != NULL;
}

bool lrnn_ask_again(lrnn_grounder *grounder, lrnn_reader *reader, const lrnn_model *model, const lrnn_query *query) {
    lrnn_text names[LRNN_MAX_ARITY] = {{0}};
    uint32_t terms[LRNN_MAX_ARITY];
    if (!read_constants(names, reader, query))
        return false;
    for (uint32_t i = 0; i < model->predicates[query->predicate].arity; i++)
        if ((terms[i] = lrnn_intern(grounder, names[i].text, names[i].length)) == LRNN_NONE)
            return false;
    return lrnn_ask(grounder, query->predicate, terms);
}

/* Returns the gap's length in bytes. */
static uint32_t spell_gap(uint32_t *gap, const lrnn_model *model, const uint32_t *atom, lrnn_side side) {
    const uint32_t bytes = (1 + model->predicates[atom[0]].arity) * (uint32_t)sizeof *atom;
    memcpy(gap, atom, bytes);
    gap[lrnn_side_place(model, atom, side)] = LRNN_NONE;
    return bytes;
}

static bool note_side(lrnn_knowledge *knowledge, const uint32_t *atom, lrnn_side side, bool is_true) {
    const uint32_t constant = atom[lrnn_side_place(knowledge->model, atom, side)];
    knowledge->sides.items[constant] |= (uint8_t)(1u << side);
    if (!is_true)
        return true;
    uint32_t gap[1 + LRNN_MAX_ARITY];
    const uint32_t bytes = spell_gap(gap, knowledge->model, atom, side);
    const uint64_t id = lrnn_names_add(knowledge->heap, &knowledge->gaps, (const char *)gap, bytes);
    return id != LRNN_NONE && LRNN_PUSH(knowledge->heap, knowledge->fillers, id << 32 | constant);
}

static bool add_query(lrnn_knowledge *knowledge, const lrnn_query *query) {
    lrnn_heap *heap = knowledge->heap;
    const uint32_t arity = knowledge->model->predicates[query->predicate].arity, start = knowledge->words.count;
    lrnn_text names[LRNN_MAX_ARITY] = {{0}};
    if (!read_constants(names, knowledge->reader, query) || !LRNN_PUSH(heap, knowledge->words, query->predicate))
        return false;
    for (uint32_t i = 0; i < arity; i++) {
        const uint32_t constant = lrnn_names_add(heap, &knowledge->constants, names[i].text, names[i].length);
        if (constant == LRNN_NONE || !LRNN_PUSH(heap, knowledge->words, constant) ||
            (constant == knowledge->sides.count && !LRNN_PUSH(heap, knowledge->sides, 0)))
            return false;
    }
    return note_side(knowledge, knowledge->words.items + start, LRNN_FIRST_SIDE, lrnn_is_true(query)) &&
           note_side(knowledge, knowledge->words.items + start, LRNN_LAST_SIDE, lrnn_is_true(query));
}

static const char *fault_of(const lrnn_model *model, const lrnn_query *query, uint32_t example) {
    if (query->predicate == LRNN_NONE)
        return "is on a predicate that the template lacks";
    if (model->predicates[query->predicate].arity == 0)
        return "has no argument to replace";
    return query->size != 1            ? "is no scalar"
           : query->example != example ? "is on another example than the first"
                                       : NULL;
}

bool lrnn_add_knowledge(lrnn_knowledge *knowledge, lrnn_words *atoms, const lrnn_selection *queries) {
    lrnn_heap *heap = knowledge->heap;
    if ((!knowledge->reader && !(knowledge->reader = lrnn_reader_new(heap))) ||
        (atoms && !LRNN_RESERVE(heap, *atoms, queries->dataset->query_count)))
        return false;
    for (uint32_t i = 0; i < queries->queries.count; i++) {
        const lrnn_query *query = lrnn_selected(queries, i);
        const char *fault =
            fault_of(knowledge->model, query, atoms ? lrnn_selected(queries, 0)->example : query->example);
        if (fault && atoms)
            return lrnn_fail(&heap->error, LRNN_BAD_INPUT,
                             "negatives and ranks need the queries of one knowledge base, but %.200s %s", query->text,
                             fault);
        if (atoms)
            atoms->items[queries->queries.items[i]] = knowledge->words.count;
        if (!fault && !add_query(knowledge, query))
            return false;
    }
    return true;
}

static bool list_candidates(lrnn_knowledge *knowledge) {
    const uint8_t both = (1u << LRNN_SIDE_COUNT) - 1;
    knowledge->shares_candidates =
        knowledge->sides.count && memchr(knowledge->sides.items, both, knowledge->sides.count);
    for (int side = 0; side < LRNN_SIDE_COUNT; side++)
        for (uint32_t constant = 0; constant < knowledge->sides.count; constant++)
            if (knowledge->sides.items[constant] & (knowledge->shares_candidates ? both : 1u << side) &&
                !LRNN_PUSH(knowledge->heap, knowledge->candidates[side], constant))
                return false;
    return true;
}

bool lrnn_close_knowledge(lrnn_knowledge *knowledge) {
    lrnn_sort_keys(knowledge->fillers.items, knowledge->fillers.count);
    for (uint32_t i = 0; i < knowledge->fillers.count; i++)
        if (knowledge->fillers.items[i] >> 32 == knowledge->gap_starts.count &&
            !LRNN_PUSH(knowledge->heap, knowledge->gap_starts, i))
            return false;
    return LRNN_PUSH(knowledge->heap, knowledge->gap_starts, knowledge->fillers.count) && list_candidates(knowledge);
}

lrnn_fillers lrnn_find_fillers(const lrnn_knowledge *knowledge, const uint32_t *atom, lrnn_side side) {
    uint32_t gap[1 + LRNN_MAX_ARITY];
    const uint32_t bytes = spell_gap(gap, knowledge->model, atom, side);
    const uint32_t id = lrnn_names_find(&knowledge->gaps, (const char *)gap, bytes);
    if (id == LRNN_NONE)
        return (lrnn_fillers){0};
    const uint32_t *starts = knowledge->gap_starts.items;
    return (lrnn_fillers){knowledge->fillers.items + starts[id], knowledge->fillers.items + starts[id + 1]};
}
