#include "explain/explain.h"

#include "base/text.h"
#include "engine/specials.h"
#include "engine/wiring.h"

#include <stdio.h>
#include <stdlib.h>

static bool refuse_asking(lrnn_asking *asking, const char *origin) {
    return lrnn_fail(&asking->heap->error, LRNN_BAD_INPUT, "%s takes one atom, such as 'q(a)'", origin);
}

static bool read_one_atom(lrnn_asking *asking, lrnn_reader *reader, const char *origin) {
    const lrnn_chunk *chunk = &asking->chunk;
    if (chunk->statements.count != 1 || lrnn_has_neck(chunk->statements.items))
        return refuse_asking(asking, origin);
    lrnn_read_body(reader, chunk, chunk->statements.items);
    const lrnn_atom *atom = lrnn_next_atom(reader);
    if (!atom || atom->value)
        return refuse_asking(asking, origin);
    asking->atom = *atom;
    return (!lrnn_next_atom(reader) || refuse_asking(asking, origin)) && asking->heap->error.status == LRNN_OK;
}

/* The reader wants a full stop, which a user may leave out. */
static bool parse_asking(lrnn_asking *asking, const char *text, const char *origin) {
    lrnn_heap *heap = asking->heap;
    const size_t length = strlen(text), size = length + sizeof " .";
    char *statement = lrnn_allocate(heap, size);
    const char *rest = statement;
    lrnn_stream stream = {.heap = heap, .source = lrnn_text_source(&rest, origin)};
    lrnn_reader *reader = lrnn_reader_new(heap);
    if (statement)
        snprintf(statement, size, "%s%s", text, length && text[length - 1] == '.' ? "" : " .");
    const bool is_read = statement && reader && lrnn_next_chunk(&asking->chunk, heap, &stream, 2) &&
                         read_one_atom(asking, reader, origin);
    lrnn_reader_free(reader);
    lrnn_stream_free(&stream);
    lrnn_release(heap, statement, size);
    return is_read;
}

static bool is_named(const lrnn_predicate *predicate, lrnn_text name) {
    return !predicate->is_internal && strlen(predicate->name) == name.length &&
           memcmp(predicate->name, name.text, name.length) == 0;
}

static bool find_asked_predicate(lrnn_asking *asking, const lrnn_model *model) {
    const lrnn_atom *atom = &asking->atom;
    char name[200], hint[240] = "";
    snprintf(name, sizeof name, "%.*s", (int)atom->name.length, atom->name.text);
    lrnn_nearest nearest = {.wanted = name, .wanted_arity = atom->arity};
    for (asking->predicate = 0; asking->predicate < model->predicate_count; asking->predicate++) {
        const lrnn_predicate *predicate = &model->predicates[asking->predicate];
        if (predicate->arity == atom->arity && is_named(predicate, atom->name))
            return lrnn_spell_read_atom(asking->heap, &asking->spelling, atom);
        if (!predicate->is_internal)
            lrnn_consider_name(&nearest, predicate->name, predicate->arity);
    }
    if (nearest.name)
        snprintf(hint, sizeof hint, "; did you mean '%.200s/%u'?", nearest.name, nearest.arity);
    return lrnn_fail(&asking->heap->error, LRNN_BAD_INPUT, "the template has no predicate '%s/%u'%s", name, atom->arity,
                     hint);
}

bool lrnn_read_asking(lrnn_asking *asking, const lrnn_model *model, const char *text, const char *origin) {
    return parse_asking(asking, text, origin) && find_asked_predicate(asking, model);
}

static bool find_only_arity(uint32_t *arity, lrnn_heap *heap, const lrnn_model *model, lrnn_text name) {
    for (uint32_t id = 0, found = 0; id < model->predicate_count; id++) {
        const lrnn_predicate *predicate = &model->predicates[id];
        if (!is_named(predicate, name))
            continue;
        if (found++)
            return lrnn_fail(&heap->error, LRNN_BAD_INPUT,
                             "the template has both '%s/%u' and '%s/%u': name one of them", predicate->name, *arity,
                             predicate->name, predicate->arity);
        *arity = predicate->arity;
    }
    return true;
}

bool lrnn_read_asking_or_predicate(lrnn_asking *asking, const lrnn_model *model, const char *text, const char *origin) {
    if (strchr(text, '('))
        return lrnn_read_asking(asking, model, text, origin);
    const char *slash = strrchr(text, '/');
    const size_t digits = slash ? strspn(slash + 1, "0123456789") : 0;
    const bool has_arity = digits > 0 && digits <= 2 && !slash[1 + digits];
    lrnn_atom *atom = &asking->atom;
    *atom = (lrnn_atom){.name = {text, (uint32_t)(has_arity ? (size_t)(slash - text) : strlen(text))}};
    if (has_arity)
        atom->arity = (uint32_t)strtoul(slash + 1, NULL, 10);
    else if (!find_only_arity(&atom->arity, asking->heap, model, atom->name))
        return false;
    for (uint32_t i = 0; i < atom->arity && i < LRNN_MAX_ARITY; i++)
        atom->terms[i] = (lrnn_argument){.name = {"_", 1}, .is_variable = true};
    return find_asked_predicate(asking, model);
}

static bool is_same_variable(const lrnn_argument *a, const lrnn_argument *b) {
    return a->is_variable && a->name.length == b->name.length && !(a->name.length == 1 && a->name.text[0] == '_') &&
           memcmp(a->name.text, b->name.text, a->name.length) == 0;
}

static bool intern_asked_terms(lrnn_asking *asking, lrnn_database *db) {
    const uint32_t known = db->constants.entries.count;
    const lrnn_argument *arguments = asking->atom.terms;
    for (uint32_t i = 0; i < asking->atom.arity; i++) {
        uint32_t first = 0;
        while (first < i && !is_same_variable(&arguments[first], &arguments[i]))
            first++;
        asking->terms[i] = arguments[i].is_variable ? LRNN_VARIABLE(first)
                                                    : lrnn_names_add(db->heap, &db->constants, arguments[i].name.text,
                                                                     arguments[i].name.length);
    }
    asking->has_new_constant = db->constants.entries.count > known;
    if (lrnn_failed(db) || !asking->has_new_constant || !db->model->logic->uses_numbers)
        return !lrnn_failed(db);
    db->by_number.count = 0;
    return lrnn_read_numbers(db);
}

static void heed_types(lrnn_asking *asking, lrnn_database *db) {
    const bool has_matches = asking->answers.count > 0;
    for (uint32_t i = 0; i < asking->atom.arity; i++) {
        const lrnn_argument *argument = &asking->atom.terms[i];
        if (!argument->is_variable || !argument->type.text)
            continue;
        const uint32_t type = lrnn_names_find(&db->constants, argument->type.text, argument->type.length);
        if (type == LRNN_NONE)
            asking->answers.count = 0;
        lrnn_keep_typed_answers(&asking->answers, 0, db, i, type);
    }
    asking->lacks_types = has_matches && asking->answers.count == 0;
}

bool lrnn_ask_example(lrnn_asking *asking, const lrnn_grounder *grounder) {
    const lrnn_wiring *own = lrnn_grounder_wiring(grounder);
    lrnn_wiring wiring = {.db = own->db, .embed = own->embed, .user = own->user};
    lrnn_answer_list *answers = &asking->answers;
    answers->count = 0;
    bool goes_on = intern_asked_terms(asking, own->db) &&
                   lrnn_list_matches(answers, own->db, 0, asking->predicate, asking->terms, true);
    if (answers->count == 1 && answers->items[0].atom == LRNN_NONE)
        answers->count = 0;
    heed_types(asking, own->db);
    for (uint32_t i = 0; goes_on && i < answers->count; i++)
        goes_on = lrnn_wire_beneath(&wiring, answers->items[i].atom);
    lrnn_wiring_free(&wiring);
    return goes_on;
}

void lrnn_asking_free(lrnn_asking *asking) {
    LRNN_FREE(asking->heap, asking->spelling);
    LRNN_FREE(asking->heap, asking->answers);
    lrnn_chunk_free(asking->heap, &asking->chunk);
}
