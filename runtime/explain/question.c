/* Atoms as a user writes them: reads a question such as "p(a,X)" and finds its answers in a grounded example, and maps
 * the atoms that the compiler added back to those of the template. */
#include "explain/explain.h"

#include "base/text.h"
#include "engine/answer_sets.h"
#include "engine/specials.h"

#include <stdio.h>
#include <stdlib.h>

/* ---- Reading a question ---- */

static bool refuse_asking(lrnn_question *asking, const char *origin) {
    return lrnn_fail(&asking->heap->error, LRNN_BAD_INPUT, "%s takes one atom, such as 'q(a)'", origin);
}

static bool read_one_atom(lrnn_question *asking, lrnn_reader *reader, const char *origin) {
    const lrnn_chunk *chunk = &asking->chunk;
    if (chunk->statements.count != 1 || lrnn_has_neck(chunk->statements.items))
        return refuse_asking(asking, origin);
    lrnn_read_body(reader, chunk, chunk->statements.items);
    const lrnn_atom *atom = lrnn_next_atom(reader);
    if (!atom || atom->value)
        return refuse_asking(asking, origin);
    asking->atom = *atom;
    if (lrnn_next_atom(reader))
        return refuse_asking(asking, origin);
    return asking->heap->error.status == LRNN_OK;
}

/* The reader wants a full stop, which a user may leave out. */
static bool parse_asking(lrnn_question *asking, const char *text, const char *origin) {
    lrnn_heap *heap = asking->heap;
    const size_t length = strlen(text), size = length + sizeof " .";
    char *statement = lrnn_allocate(heap, size);
    const char *rest = statement;
    lrnn_stream stream = {.heap = heap, .source = lrnn_text_source(&rest, origin)};
    lrnn_reader *reader = lrnn_reader_new(heap);
    bool is_read = false;
    if (statement && reader) {
        snprintf(statement, size, "%s%s", text, length && text[length - 1] == '.' ? "" : " .");
        if (lrnn_next_chunk(&asking->chunk, heap, &stream, 2))
            is_read = read_one_atom(asking, reader, origin);
    }
    lrnn_reader_free(reader);
    lrnn_stream_free(&stream);
    lrnn_release(heap, statement, size);
    return is_read;
}

static bool is_named(const lrnn_predicate *predicate, lrnn_text name) {
    return !predicate->is_internal && strlen(predicate->name) == name.length &&
           memcmp(predicate->name, name.text, name.length) == 0;
}

static bool find_asked_predicate(lrnn_question *asking, const lrnn_model *model) {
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

bool lrnn_read_asking(lrnn_question *asking, const lrnn_model *model, const char *text, const char *origin) {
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

bool lrnn_read_asking_or_predicate(lrnn_question *asking, const lrnn_model *model, const char *text,
                                   const char *origin) {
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

/* ---- Asking an example ---- */

static bool is_same_variable(const lrnn_argument *a, const lrnn_argument *b) {
    return a->is_variable && a->name.length == b->name.length && !(a->name.length == 1 && a->name.text[0] == '_') &&
           memcmp(a->name.text, b->name.text, a->name.length) == 0;
}

static bool intern_asked_terms(lrnn_question *asking, lrnn_database *db) {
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
    return lrnn_read_numbers(db);
}

static void keep_typed_answers(lrnn_question *asking, lrnn_database *db) {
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

/* As in a prediction, a ground atom does not see the fact that it restates. */
static bool hide_own_fact(const lrnn_question *asking, const lrnn_grounder *grounder) {
    uint32_t query[1 + LRNN_MAX_ARITY] = {asking->predicate};
    memcpy(query + 1, asking->terms, asking->atom.arity * sizeof *query);
    return !lrnn_grounder_wiring(grounder)->db->model->logic->restating ||
           lrnn_hide_facts((lrnn_grounder *)grounder, query, 1 + asking->atom.arity);
}

bool lrnn_ask_example(lrnn_question *asking, const lrnn_grounder *grounder) {
    const lrnn_wiring *own = lrnn_grounder_wiring(grounder);
    lrnn_wiring wiring = {.db = own->db, .embed = own->embed, .user = own->user};
    lrnn_answer_list *answers = &asking->answers;
    answers->count = 0;
    bool goes_on = intern_asked_terms(asking, own->db) && hide_own_fact(asking, grounder) &&
                   lrnn_list_matches(answers, own->db, 0, asking->predicate, asking->terms, true);
    if (answers->count == 1 && answers->items[0].atom == LRNN_NONE)
        answers->count = 0;
    keep_typed_answers(asking, own->db);
    for (uint32_t i = 0; goes_on && i < answers->count; i++)
        goes_on = lrnn_wire_beneath(&wiring, answers->items[i].atom);
    lrnn_wiring_free(&wiring);
    return goes_on;
}

void lrnn_asking_free(lrnn_question *asking) {
    LRNN_FREE(asking->heap, asking->spelling);
    LRNN_FREE(asking->heap, asking->answers);
    lrnn_chunk_free(asking->heap, &asking->chunk);
}

/* ---- Atoms as they are written ---- */

static const lrnn_model *model_of(const lrnn_grounder *grounder) {
    return lrnn_grounder_wiring(grounder)->db->model;
}

uint32_t lrnn_written_predicate(const lrnn_grounder *grounder, uint32_t atom) {
    const lrnn_model *model = model_of(grounder);
    const lrnn_atom_view view = lrnn_view_atom(grounder, atom);
    if (!model->predicates[view.predicate].is_internal)
        return view.predicate;
    const bool is_derived = view.first_grounding != LRNN_NONE;
    return lrnn_across_sets(
        model, is_derived ? model->rules[lrnn_view_grounding(grounder, view.first_grounding).rule].written_head
                          : view.predicate);
}

uint32_t lrnn_set_of(const lrnn_grounder *grounder, uint32_t atom) {
    const lrnn_predicate *predicates = model_of(grounder)->predicates;
    const lrnn_atom_view view = lrnn_view_atom(grounder, atom);
    const uint32_t arity = predicates[lrnn_written_predicate(grounder, atom)].arity;
    return predicates[view.predicate].arity > arity ? view.constants[arity] : LRNN_NONE;
}

uint32_t lrnn_written_atom(const lrnn_grounder *grounder, uint32_t atom) {
    const uint32_t predicate = lrnn_written_predicate(grounder, atom);
    if (model_of(grounder)->predicates[predicate].is_internal)
        return atom;
    return lrnn_find_atom(grounder, predicate, lrnn_view_atom(grounder, atom).constants);
}

uint32_t lrnn_shared_score(const lrnn_grounder *grounder, lrnn_grounding_view grounding) {
    const lrnn_model *model = model_of(grounder);
    const lrnn_rule *rule = &model->rules[grounding.rule];
    if (!rule->is_internal || lrnn_in_set(model, rule->head) != LRNN_NONE)
        return LRNN_NONE;
    return model->predicates[lrnn_across_sets(model, rule->head)].is_internal ? LRNN_NONE : grounding.body[0];
}

bool lrnn_spell_written_atom(lrnn_heap *heap, lrnn_characters *out, const lrnn_grounder *grounder, uint32_t atom) {
    lrnn_predicate predicate = model_of(grounder)->predicates[lrnn_written_predicate(grounder, atom)];
    const bool is_special = predicate.is_internal && predicate.name[0] == '@';
    predicate.name += is_special; /* which would otherwise be quoted */
    if (!lrnn_spell_ground_atom(heap, out, grounder, &predicate, lrnn_view_atom(grounder, atom).constants) ||
        !LRNN_RESERVE(heap, *out, (size_t)out->count + 2))
        return false;
    if (is_special) {
        memmove(out->items + 1, out->items, ++out->count);
        out->items[0] = '@';
    }
    return true;
}
