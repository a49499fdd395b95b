#include "predict/loader.h"

#include "data/reader.h"
#include "engine/model.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

bool lrnn_loader_init(lrnn_loader *loader, lrnn_heap *heap, const lrnn_model *model, const lrnn_load_options *options) {
    *loader = (lrnn_loader){
        .heap = heap, .model = model, .needs_targets = options->needs_targets, .is_scored = options->is_scored};
    return lrnn_usage_init(&loader->usage, heap, model) && (loader->reader = lrnn_reader_new(heap)) &&
           (loader->grounder = lrnn_grounder_new(heap, model, &options->grounder));
}

void lrnn_loader_free(lrnn_loader *loader) {
    lrnn_heap *heap = loader->heap;
    lrnn_reader_free(loader->reader);
    if (loader->grounder)
        lrnn_grounder_free(loader->grounder);
    lrnn_usage_free(&loader->usage, heap);
    LRNN_FREE(heap, loader->queries);
    LRNN_FREE(heap, loader->orders);
    lrnn_arena_free(heap, &loader->arena);
    LRNN_FREE(heap, loader->questions);
    lrnn_names_free(heap, &loader->unmentioned);
    LRNN_FREE(heap, loader->stated);
    LRNN_FREE(heap, loader->spelling);
}

static bool loader_is_sound(const lrnn_loader *loader) {
    return loader->heap->error.status == LRNN_OK;
}

/* Gives a place to the grounder's failure. */
static bool place_failure(lrnn_loader *loader, const lrnn_chunk *chunk, const char *at) {
    const lrnn_error cause = loader->heap->error;
    loader->heap->error.status = LRNN_OK;
    lrnn_fail_at(loader->heap, chunk, at, "%s", cause.message);
    loader->heap->error.status = cause.status;
    return false;
}

static uint32_t intern_term(lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_argument *term) {
    const uint32_t constant = lrnn_intern(loader->grounder, term->name.text, term->name.length);
    if (!term->type.text || constant == LRNN_NONE)
        return constant;
    const uint32_t type = lrnn_intern(loader->grounder, term->type.text, term->type.length);
    if (type != LRNN_NONE && lrnn_set_type(loader->grounder, constant, type))
        return constant;
    place_failure(loader, chunk, term->type.text);
    return LRNN_NONE;
}

static bool check_range(lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_atom *atom) {
    bool overflows = false;
    for (uint32_t i = 0; i < lrnn_size(atom->value->shape); i++)
        overflows |= fabs(atom->value->elements[i]) > FLT_MAX;
    return !overflows || loader->model->real_size == sizeof(double) ||
           lrnn_fail_at(loader->heap, chunk, atom->start, "this value is too large for a float: compile with --double");
}

/* ---- Facts ---- */

typedef struct {
    char text[48];
} shape_words;

static shape_words describe_shape(lrnn_shape shape) {
    shape_words words = {"a scalar"};
    if (shape.cols > 1)
        snprintf(words.text, sizeof words.text, "a %u by %u matrix", shape.rows, shape.cols);
    else if (shape.rows > 1)
        snprintf(words.text, sizeof words.text, "a vector of %u", shape.rows);
    return words;
}

static shape_words declare_shape(lrnn_shape shape) {
    shape_words words;
    if (shape.cols > 1)
        snprintf(words.text, sizeof words.text, "(%u,%u)", shape.rows, shape.cols);
    else
        snprintf(words.text, sizeof words.text, "%u", shape.rows);
    return words;
}

static bool check_fact_shape(lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_atom *fact, lrnn_shape wanted) {
    const lrnn_shape shape = fact->value ? fact->value->shape : (lrnn_shape){1, 1};
    if (lrnn_same_shape(shape, wanted))
        return true;
    const int shown = lrnn_shown(fact->name);
    return lrnn_fail_at(loader->heap, chunk, fact->start,
                        "the model takes %s for '%.*s/%u', but this fact has %s; if the data is right, declare "
                        "'%.*s/%u [shape=%s]' in the template",
                        describe_shape(wanted).text, shown, fact->name.text, fact->arity,
                        fact->value ? describe_shape(shape).text : "no value", shown, fact->name.text, fact->arity,
                        declare_shape(shape).text);
}

static uint32_t intern_value(lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_atom *fact, uint32_t predicate) {
    if (!check_fact_shape(loader, chunk, fact, loader->model->predicates[predicate].shape))
        return LRNN_NONE;
    lrnn_value *value = fact->value;
    if (!value || (lrnn_size(value->shape) == 1 && value->elements[0] == 1))
        return LRNN_TRUE;
    if (value->memo >> 32 != loader->stamp) {
        if (!check_range(loader, chunk, fact))
            return LRNN_NONE;
        value->memo = (uint64_t)loader->stamp << 32 | lrnn_fact_value(loader->grounder, predicate, value->elements);
    }
    return (uint32_t)value->memo;
}

static uint32_t note_fact_predicate(lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_atom *fact) {
    const uint32_t index = lrnn_note_predicate(&loader->usage, loader->heap, loader->grounder, fact->name, fact->arity);
    if (index == LRNN_NONE)
        return LRNN_NONE;
    lrnn_data_predicate *noted = &loader->usage.predicates.items[index];
    if (!noted->first_fact.file)
        noted->first_fact = (lrnn_data_place){chunk->name, loader->part, lrnn_atom_line(loader->reader)};
    return noted->predicate;
}

static bool same_text(lrnn_text a, lrnn_text b) {
    if (a.length != b.length)
        return false;
    for (uint32_t i = 0; i < a.length; i++)
        if (a.text[i] != b.text[i])
            return false;
    return true;
}

bool lrnn_state_facts(lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_statement *example) {
    lrnn_text name = {0};
    uint32_t arity = LRNN_NONE, predicate = LRNN_NONE, constants[LRNN_MAX_ARITY];
    lrnn_read_body(loader->reader, chunk, example);
    for (const lrnn_atom *fact; (fact = lrnn_next_fact(loader->reader));) {
        if (fact->arity != arity || !same_text(fact->name, name)) {
            name = fact->name;
            arity = fact->arity;
            predicate = note_fact_predicate(loader, chunk, fact);
        }
        const uint32_t value = predicate == LRNN_NONE ? LRNN_TRUE : intern_value(loader, chunk, fact, predicate);
        for (uint32_t i = 0; i < arity; i++)
            constants[i] = intern_term(loader, chunk, &fact->terms[i]);
        if (predicate == LRNN_NONE && loader->hasher)
            lrnn_hash_unmentioned_fact(loader->hasher, name, constants, arity,
                                       fact->value ? fact->value->elements : NULL,
                                       fact->value ? lrnn_size(fact->value->shape) : 0);
        if (!loader_is_sound(loader))
            return false;
        if (!lrnn_state_fact(loader->grounder, predicate, constants, arity, value))
            return place_failure(loader, chunk, fact->start);
    }
    return loader_is_sound(loader);
}

lrnn_grounder *lrnn_restate_example(lrnn_heap *heap, const lrnn_model *model, const lrnn_grounder_options *options,
                                    const lrnn_chunk *chunk, const lrnn_statement *example) {
    lrnn_loader loader;
    lrnn_grounder *grounder = NULL;
    const bool is_ready = lrnn_loader_init(&loader, heap, model, &(lrnn_load_options){.grounder = *options});
    loader.stamp++;
    if (is_ready && lrnn_begin_example(loader.grounder) && lrnn_state_facts(&loader, chunk, example)) {
        grounder = loader.grounder;
        loader.grounder = NULL;
    }
    lrnn_loader_free(&loader);
    return grounder;
}

/* ---- Queries ---- */

/* Variables are numbered as they first occur, and each "_" is a new one. Their types bind the next query asked. */
bool lrnn_intern_query_terms(uint32_t *terms, lrnn_loader *loader, const lrnn_atom *atom) {
    uint32_t variable_count = 0;
    for (uint32_t i = 0; i < atom->arity; i++) {
        const lrnn_argument *term = &atom->terms[i];
        if (!term->is_variable) {
            terms[i] = intern_term(loader, loader->query_chunk, term);
            continue;
        }
        if (term->type.text &&
            !lrnn_require_type(loader->grounder, i, lrnn_intern(loader->grounder, term->type.text, term->type.length)))
            return false;
        uint32_t first = same_text(term->name, (lrnn_text){"_", 1}) ? i : 0;
        while (first < i && !(atom->terms[first].is_variable && same_text(atom->terms[first].name, term->name)))
            first++;
        terms[i] = first < i ? terms[first] : LRNN_VARIABLE(variable_count++);
    }
    return loader_is_sound(loader);
}

static const char *keep_spelling(lrnn_loader *loader) {
    return lrnn_arena_copy(loader->heap, &loader->arena, loader->spelling.items, loader->spelling.count + 1);
}

static const double *keep_elements(lrnn_loader *loader, const lrnn_value *value) {
    return lrnn_arena_copy(loader->heap, &loader->arena, value->elements, lrnn_size(value->shape) * sizeof(double));
}

/* A lone '?' stands for a whole target of any size. */
static bool widen_gap(lrnn_loader *loader, lrnn_query *query, uint32_t size) {
    double *gaps = lrnn_arena_take(loader->heap, &loader->arena, size * sizeof *gaps);
    for (uint32_t i = 0; gaps && i < size; i++)
        gaps[i] = NAN;
    query->target = gaps;
    query->size = size;
    return gaps != NULL;
}

/* Until now the query's size was its target's. */
static bool settle_size(lrnn_loader *loader, lrnn_question *question, uint32_t size) {
    lrnn_query *query = &question->query;
    if (query->target && query->size == 1 && size > 1 && isnan(query->target[0]))
        return widen_gap(loader, query, size);
    if (query->target && query->size != size)
        return lrnn_fail_at(loader->heap, question->chunk, question->start,
                            "this target has %u element%s, but the value of %.160s has %u", query->size,
                            query->size == 1 ? "" : "s", query->text, size);
    query->size = size;
    return true;
}

static bool read_target(lrnn_loader *loader, lrnn_query *query, const lrnn_atom *atom) {
    loader->usage.lacks_target |= !atom->value;
    if (!atom->value)
        return !loader->needs_targets ||
               lrnn_fail_at(loader->heap, loader->query_chunk, atom->start,
                            "this query needs a target: write the wanted value before it, as in '1 %.160s'",
                            query->text);
    query->size = lrnn_size(atom->value->shape);
    return check_range(loader, loader->query_chunk, atom) && (query->target = keep_elements(loader, atom->value));
}

static bool expect_unmentioned_fact(lrnn_loader *loader) {
    const uint32_t index =
        lrnn_names_add(loader->heap, &loader->unmentioned, loader->spelling.items, loader->spelling.count);
    return index != LRNN_NONE &&
           (index < loader->stated.count || LRNN_PUSH(loader->heap, loader->stated, (lrnn_stated_value){0}));
}

static bool ask_question(lrnn_loader *loader, const lrnn_atom *atom, uint32_t order) {
    const uint32_t noted = lrnn_note_predicate(&loader->usage, loader->heap, loader->grounder, atom->name, atom->arity);
    if (noted == LRNN_NONE || !lrnn_spell_read_atom(loader->heap, &loader->spelling, atom))
        return false;
    loader->usage.predicates.items[noted].is_asked = true;
    const uint32_t predicate = loader->usage.predicates.items[noted].predicate;
    const lrnn_query query = {.example = loader->example,
                              .output = LRNN_NONE,
                              .size = 1,
                              .predicate = predicate,
                              .line = lrnn_atom_line(loader->reader),
                              .text = keep_spelling(loader)};
    lrnn_question question = {query, order, noted, loader->query_chunk, atom->start, atom->has_variables};
    uint32_t terms[LRNN_MAX_ARITY];
    const bool can_match = predicate != LRNN_NONE || !atom->has_variables;
    if (!query.text || !read_target(loader, &question.query, atom) ||
        (can_match && !lrnn_intern_query_terms(terms, loader, atom)))
        return false;
    if (predicate == LRNN_NONE) {
        if (!atom->has_variables && !expect_unmentioned_fact(loader))
            return false;
    } else if (!settle_size(loader, &question, lrnn_size(loader->model->predicates[predicate].shape))) {
        return false;
    } else if (!lrnn_ask(loader->grounder, predicate, terms)) {
        return place_failure(loader, loader->query_chunk, atom->start);
    }
    return LRNN_PUSH(loader->heap, loader->questions, question);
}

/* Asks the atoms that the reader has been started on. */
static bool ask_questions(lrnn_loader *loader, uint32_t order) {
    for (const lrnn_atom *atom; (atom = lrnn_next_atom(loader->reader));)
        if (!ask_question(loader, atom, order))
            return false;
    return loader_is_sound(loader);
}

static bool ask_entries(lrnn_loader *loader, const lrnn_paired_chunk *paired, uint32_t first, uint32_t end) {
    for (uint32_t i = first; i < end; i++) {
        const lrnn_chunk *chunk = loader->query_chunk = lrnn_entry_text(paired, i);
        const lrnn_statement *entry = &paired->queries.statements.items[i];
        const uint32_t before = loader->questions.count;
        lrnn_read_body(loader->reader, chunk, entry);
        if (!ask_questions(loader, paired->entries.items[i]))
            return false;
        if (loader->questions.count == before)
            return lrnn_fail_at(loader->heap, chunk, chunk->text + entry->end, "expected a query, but found '.'");
    }
    return true;
}

static double total_of(lrnn_stated_value value) {
    double total = 0;
    for (uint32_t i = 0; i < value.size; i++)
        total += value.elements[i];
    return total;
}

/* The grounder keeps no facts of predicates that the template lacks, so the example is read again for them. */
static bool find_unmentioned_facts(lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_statement *example) {
    static const double one = 1;
    lrnn_read_body(loader->reader, chunk, example);
    for (const lrnn_atom *fact; (fact = lrnn_next_fact(loader->reader));) {
        if (!lrnn_spell_read_atom(loader->heap, &loader->spelling, fact))
            return false;
        const uint32_t index = lrnn_names_find(&loader->unmentioned, loader->spelling.items, loader->spelling.count);
        if (index == LRNN_NONE)
            continue;
        lrnn_stated_value *stated = &loader->stated.items[index], value = {&one, 1};
        if (fact->value)
            value = (lrnn_stated_value){fact->value->elements, lrnn_size(fact->value->shape)};
        if (!stated->elements || (loader->model->logic->is_fuzzy && total_of(value) > total_of(*stated)))
            *stated = (lrnn_stated_value){fact->value ? keep_elements(loader, fact->value) : &one, value.size};
    }
    return loader_is_sound(loader);
}

/* ---- Answers ---- */

static void tally_question(lrnn_loader *loader, lrnn_query_tally *tally, const lrnn_question *question) {
    const lrnn_data_place place = {question->chunk->name, loader->part, question->query.line};
    lrnn_query_sample *sample = lrnn_note_query(tally, place, question->order);
    if (!sample)
        return;
    const lrnn_data_predicate *noted = &loader->usage.predicates.items[question->data_predicate];
    const lrnn_text name = lrnn_names_text(&loader->usage.names, noted->name);
    sample->example = loader->example + 1;
    sample->arity = noted->arity;
    sample->is_mentioned = question->query.predicate != LRNN_NONE;
    snprintf(sample->name, sizeof sample->name, "%.*s", lrnn_shown(name), name.text);
    snprintf(sample->text, sizeof sample->text, "%s", question->query.text);
}

bool lrnn_sees_own_answer(const lrnn_query *query) {
    for (uint32_t i = 0; query->is_stated && query->target && i < query->size; i++)
        if (!isnan(query->target[i]))
            return true;
    return false;
}

bool lrnn_check_prediction(lrnn_error *error, const char *atom, uint32_t example, const double *value, uint32_t size) {
    for (uint32_t i = 0; i < size; i++)
        if (!isfinite(value[i]))
            return lrnn_fail(error, LRNN_NAN,
                             "the value of %.200s%s%.0u is %s; scale the facts down, or see where it arises with the "
                             "trainer's explain",
                             atom, example ? " in example " : "", example, isnan(value[i]) ? "NaN" : "infinite");
    return true;
}

static bool keep_query(lrnn_loader *loader, const lrnn_question *question) {
    if (loader->is_scored && lrnn_sees_own_answer(&question->query))
        return lrnn_fail_at(loader->heap, question->chunk, question->start, LRNN_OWN_ANSWER_MESSAGE,
                            question->query.text);
    if (!question->query.is_derivable)
        tally_question(loader, &loader->usage.underivable, question);
    return LRNN_PUSH(loader->heap, loader->queries, question->query) &&
           LRNN_PUSH(loader->heap, loader->orders, question->order);
}

static bool answer_from_facts(lrnn_loader *loader, lrnn_question *question) {
    lrnn_query *query = &question->query;
    const uint32_t index = lrnn_names_find(&loader->unmentioned, query->text, (uint32_t)strlen(query->text));
    const lrnn_stated_value stated = loader->stated.items[index];
    query->constant = stated.elements;
    query->is_derivable = query->is_stated = stated.elements != NULL;
    return (!stated.elements || settle_size(loader, question, stated.size)) && keep_query(loader, question);
}

static bool answer_from_network(lrnn_loader *loader, lrnn_question *question, uint32_t output, uint32_t atom) {
    lrnn_query *query = &question->query;
    query->output = output;
    query->is_derivable = atom != LRNN_NONE;
    query->is_stated = lrnn_example_states(loader->grounder, atom);
    if (question->has_variables && (!lrnn_spell_ground_atom(loader->heap, &loader->spelling, loader->grounder,
                                                            &loader->model->predicates[query->predicate],
                                                            lrnn_view_atom(loader->grounder, atom).constants) ||
                                    !(query->text = keep_spelling(loader))))
        return false;
    return keep_query(loader, question);
}

static bool collect_answers(lrnn_loader *loader) {
    uint32_t answer_count, output = 0, asked = 0;
    const lrnn_answer *answers = lrnn_answers(loader->grounder, &answer_count);
    for (uint32_t i = 0; i < loader->questions.count; i++) {
        lrnn_question *question = &loader->questions.items[i];
        const uint32_t first_output = output;
        if (question->query.predicate != LRNN_NONE) {
            for (; output < answer_count && answers[output].query == asked; output++)
                if (!answer_from_network(loader, question, output, answers[output].atom))
                    return false;
            asked++;
        } else if (!question->has_variables && !answer_from_facts(loader, question)) {
            return false;
        }
        if (question->has_variables && output == first_output)
            tally_question(loader, &loader->usage.unmatched, question);
    }
    return true;
}

static bool begin_loading(lrnn_loader *loader, const lrnn_chunk *query_chunk, uint32_t example) {
    loader->stamp++;
    loader->example = example;
    loader->query_chunk = query_chunk;
    loader->questions.count = loader->stated.count = 0;
    lrnn_names_truncate(&loader->unmentioned, 0);
    return lrnn_begin_example(loader->grounder);
}

bool lrnn_read_example(lrnn_loader *loader, const lrnn_pairing *pairing, const lrnn_paired_chunk *paired,
                       uint32_t index) {
    const lrnn_chunk *chunk = &paired->chunk;
    const lrnn_statement *example = &chunk->statements.items[index];
    const bool is_labelled = pairing->way == LRNN_BY_LABELS;
    const uint32_t first = index ? paired->ends.items[index - 1] : 0, end = paired->ends.items[index];
    if (!is_labelled && first == end && !pairing->needs_no_queries) {
        lrnn_read_body(loader->reader, chunk, example);
        lrnn_skip_facts(loader->reader);
        return false;
    }
    if (!begin_loading(loader, chunk, chunk->first + index) || !lrnn_state_facts(loader, chunk, example))
        return false;
    if (is_labelled)
        lrnn_read_head(loader->reader, chunk, example);
    if (!(is_labelled ? ask_questions(loader, loader->example) : ask_entries(loader, paired, first, end)))
        return false;
    return loader->stated.count == 0 || find_unmentioned_facts(loader, chunk, example);
}

const lrnn_network *lrnn_ground_example(lrnn_loader *loader, const lrnn_chunk *chunk, uint32_t index) {
    const lrnn_network *network = lrnn_ground(loader->grounder);
    if (!network) {
        place_failure(loader, chunk, chunk->text + chunk->statements.items[index].begin);
        return NULL;
    }
    lrnn_note_weights(&loader->usage, lrnn_network_schedule(network));
    return collect_answers(loader) ? network : NULL;
}

const lrnn_network *lrnn_load_example(lrnn_loader *loader, const lrnn_pairing *pairing, const lrnn_paired_chunk *paired,
                                      uint32_t index) {
    return lrnn_read_example(loader, pairing, paired, index) ? lrnn_ground_example(loader, &paired->chunk, index)
                                                             : NULL;
}
