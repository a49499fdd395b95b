/* Facts and queries go straight into the grounder. What this file adds is their checks, the place of each failure, the
 * record of each query, and the notes for warnings. */
#include "predict/loader.h"

#include "engine/wiring.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

LRNN_COLD bool lrnn_start_loader(lrnn_loader *loader, const lrnn_model *model, const lrnn_grounder_options *options) {
    loader->model = model;
    loader->reader = lrnn_reader_new(loader->heap);
    loader->grounder = lrnn_grounder_new(loader->heap, model, options);
    return lrnn_usage_init(&loader->usage, loader->heap, model) && loader->reader && loader->grounder;
}

LRNN_COLD void lrnn_loader_free(lrnn_loader *loader) {
    lrnn_heap *heap = loader->heap;
    lrnn_reader_free(loader->reader);
    lrnn_grounder_free(loader->grounder);
    lrnn_usage_free(&loader->usage, heap);
    LRNN_FREE(heap, loader->queries);
    LRNN_FREE(heap, loader->orders);
    lrnn_arena_free(heap, &loader->arena);
    LRNN_FREE(heap, loader->sources);
    LRNN_FREE(heap, loader->spelling);
}

static bool loader_is_sound(const lrnn_loader *loader) {
    return loader->heap->error.status == LRNN_OK;
}

bool lrnn_begin_loading(lrnn_loader *loader) {
    const bool has_begun = lrnn_begin_example(loader->grounder);
    if (!loader->keeps_queries) {
        loader->queries.count = loader->orders.count = 0;
        lrnn_arena_clear(loader->heap, &loader->arena);
    }
    loader->stamp++;
    loader->first_query = loader->queries.count;
    loader->sources.count = 0;
    return has_begun && loader_is_sound(loader);
}

/* ---- Facts ---- */

bool lrnn_fits_model(const lrnn_model *model, const double *elements, size_t size, bool is_target) {
    const double most = model->real_size == sizeof(float) ? FLT_MAX : DBL_MAX;
    bool fits = true;
    for (size_t i = 0; i < size; i++)
        fits &= fabs(elements[i]) <= most || (is_target && isnan(elements[i]));
    return fits;
}

uint32_t lrnn_value_neuron(lrnn_graph *graph, uint32_t predicate, const double *elements) {
    const lrnn_model *model = LRNN_MODEL(graph);
    const uint32_t size = lrnn_size(model->predicates[predicate].shape);
    if (size == 1 && (!elements || *elements == 1))
        return LRNN_TRUE;
    if (!elements || !lrnn_fits_model(model, elements, size, false))
        return LRNN_NONE;
    const uint32_t neuron = lrnn_data_neuron(graph, model->logic->predicates[predicate].data_stage, elements);
    return graph->heap->error.status == LRNN_OK ? neuron : LRNN_NONE;
}

LRNN_ALWAYS_INLINE bool load_fact(lrnn_fact *fact, lrnn_grounder *grounder, lrnn_hasher *hasher) {
    if (fact->predicate == LRNN_NONE) {
        if (LRNN_IN_TRAINER && hasher && !hasher->take_unmentioned(hasher, fact))
            return false;
    } else if (fact->value == LRNN_NONE) {
        fact->value = lrnn_value_neuron(lrnn_grounder_wiring(grounder)->db->graph, fact->predicate, fact->elements);
        if (fact->value == LRNN_NONE)
            return false;
    }
    return lrnn_state_fact(grounder, fact->predicate, fact->constants, fact->arity, fact->value);
}

bool lrnn_load_fact(lrnn_fact *fact, lrnn_grounder *grounder, lrnn_hasher *hasher) {
    return load_fact(fact, grounder, hasher);
}

/* ---- Facts as text ---- */

LRNN_COLD bool lrnn_place_failure(lrnn_loader *loader, const lrnn_chunk *chunk, const char *at) {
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
    lrnn_place_failure(loader, chunk, term->type.text);
    return LRNN_NONE;
}

static LRNN_COLD bool refuse_large_value(lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_atom *atom) {
    return lrnn_fail_at(loader->heap, chunk, atom->start, "this value is too large for a float: compile with --double");
}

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

static LRNN_COLD bool refuse_shape(lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_atom *fact,
                                   lrnn_shape shape, lrnn_shape wanted) {
    const int shown = lrnn_shown(fact->name);
    return lrnn_fail_at(loader->heap, chunk, fact->start,
                        "the model takes %s for '%.*s/%u', but this fact has %s; if the data is right, declare "
                        "'%.*s/%u [shape=%s]' in the template",
                        describe_shape(wanted).text, shown, fact->name.text, fact->arity,
                        fact->value ? describe_shape(shape).text : "no value", shown, fact->name.text, fact->arity,
                        declare_shape(shape).text);
}

static LRNN_OUT_OF_LINE uint32_t note_fact_predicate(lrnn_loader *loader, const lrnn_chunk *chunk,
                                                     const lrnn_atom *fact) {
    const uint32_t index = lrnn_note_predicate(&loader->usage, loader->heap, loader->grounder, fact->name, fact->arity);
    if (index == LRNN_NONE)
        return LRNN_NONE;
    lrnn_data_predicate *noted = &loader->usage.predicates.items[index];
    if (!noted->first_fact.file)
        noted->first_fact = (lrnn_data_place){chunk->name, loader->part, lrnn_atom_line(loader->reader)};
    return noted->predicate;
}

/* The predicates of the last facts, by their names' hashes. */
enum { RECENT_BITS = 5 };

typedef struct {
    uint64_t digest;
    lrnn_text name;
    uint32_t arity, predicate;
} recent_predicate;

static inline uint32_t predicate_of_fact(recent_predicate *recent, lrnn_loader *loader, const lrnn_chunk *chunk,
                                         const lrnn_atom *fact) {
    const lrnn_text name = fact->name;
    const uint64_t digest = lrnn_name_digest(name.text, name.length);
    recent += lrnn_mix(0, digest) >> (64 - RECENT_BITS);
    if (!recent->name.text || recent->digest != digest || recent->arity != fact->arity ||
        recent->name.length != name.length || (name.length > sizeof digest && !lrnn_same_text(recent->name, name)))
        *recent = (recent_predicate){digest, name, fact->arity, note_fact_predicate(loader, chunk, fact)};
    return recent->predicate;
}

/* The reader remembers repeated vectors, and a value's memo keeps the grounder's number for it, with the example's
 * stamp. */
bool lrnn_load_read_facts(lrnn_loader *loader, const lrnn_chunk *chunk) {
    lrnn_names *names = &lrnn_grounder_wiring(loader->grounder)->db->constants;
    recent_predicate recent[1 << RECENT_BITS] = {{0}};
    uint32_t constants[LRNN_MAX_ARITY];
    for (const lrnn_atom *atom; (atom = lrnn_next_fact(loader->reader));) {
        lrnn_fact fact = {predicate_of_fact(recent, loader, chunk, atom), atom->name, constants, .arity = atom->arity};
        const lrnn_shape shape = atom->value ? atom->value->shape : (lrnn_shape){1, 1};
        if (fact.predicate != LRNN_NONE &&
            !lrnn_same_shape(shape, LRNN_MODEL(loader)->predicates[fact.predicate].shape))
            return refuse_shape(loader, chunk, atom, shape, LRNN_MODEL(loader)->predicates[fact.predicate].shape);
        for (uint32_t i = 0; i < fact.arity; i++) {
            const lrnn_argument *term = &atom->terms[i];
            constants[i] = term->type.text
                               ? intern_term(loader, chunk, term)
                               : lrnn_names_add_constant(loader->heap, names, term->name.text, term->name.length);
        }
        if (!loader_is_sound(loader))
            return false;

        lrnn_value *value = atom->value;
        fact.elements = value ? value->elements : NULL;
        fact.size = value ? lrnn_size(value->shape) : 0;
        fact.value = !value ? LRNN_TRUE : value->memo >> 32 == loader->stamp ? (uint32_t)value->memo : LRNN_NONE;
        if (!load_fact(&fact, loader->grounder, loader->hasher))
            return loader_is_sound(loader) ? refuse_large_value(loader, chunk, atom)
                                           : lrnn_place_failure(loader, chunk, atom->start);
        if (value)
            value->memo = (uint64_t)loader->stamp << 32 | fact.value;
    }
    return loader_is_sound(loader);
}

bool lrnn_load_text_facts(lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_statement *statement) {
    lrnn_read_body(loader->reader, chunk, statement);
    return lrnn_load_read_facts(loader, chunk);
}

/* ---- Queries ---- */

static lrnn_query *add_query(lrnn_loader *loader, uint32_t predicate, const lrnn_tuple *tuple, uint64_t variables,
                             uint32_t order) {
    lrnn_heap *heap = loader->heap;
    const uint32_t size = predicate == LRNN_NONE ? 1 : lrnn_size(LRNN_MODEL(loader)->predicates[predicate].shape);
    lrnn_query query = {.output = LRNN_NONE, .size = size, .predicate = predicate};
    if (!lrnn_name_query(&query, heap, &loader->arena, &loader->spelling, tuple, variables))
        return NULL;
    if (!LRNN_PUSH(heap, loader->sources, (lrnn_query_source){.has_variables = variables != 0}) ||
        !LRNN_PUSH(heap, loader->orders, order) || !LRNN_PUSH(heap, loader->queries, query))
        return NULL;
    return &loader->queries.items[loader->queries.count - 1];
}

lrnn_query *lrnn_load_query(lrnn_loader *loader, uint32_t predicate, const uint32_t *terms, uint32_t order) {
    lrnn_tuple tuple;
    const lrnn_predicate *asked = &LRNN_MODEL(loader)->predicates[predicate];
    const uint64_t variables = lrnn_tuple_of_terms(&tuple, loader->grounder, asked, terms);
    lrnn_query *query = add_query(loader, predicate, &tuple, variables, order);
    return query && lrnn_ask(loader->grounder, predicate, terms) ? query : NULL;
}

/* ---- Queries as text ---- */

/* Variables are numbered as they first occur, and each "_" is a new one. Their types bind the next query asked. */
bool lrnn_intern_query_terms(uint32_t *terms, lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_atom *atom) {
    uint32_t variable_count = 0;
    for (uint32_t i = 0; i < atom->arity; i++) {
        const lrnn_argument *term = &atom->terms[i];
        if (!term->is_variable) {
            terms[i] = intern_term(loader, chunk, term);
            continue;
        }
        if (term->type.text &&
            !lrnn_require_type(loader->grounder, i, lrnn_intern(loader->grounder, term->type.text, term->type.length)))
            return false;
        uint32_t first = lrnn_same_text(term->name, (lrnn_text){"_", 1}) ? i : 0;
        while (first < i && !(atom->terms[first].is_variable && lrnn_same_text(atom->terms[first].name, term->name)))
            first++;
        terms[i] = first < i ? terms[first] : LRNN_VARIABLE(variable_count++);
    }
    return loader_is_sound(loader);
}

static const double *keep_elements(lrnn_loader *loader, const lrnn_value *value) {
    return lrnn_arena_copy(loader->heap, &loader->arena, value->elements, lrnn_size(value->shape) * sizeof(double));
}

/* The query's size has been that of its target, if it has one; its value has `size` elements. A lone '?' stands for a
 * whole target of any size. */
static bool settle_size(lrnn_loader *loader, lrnn_query *query, const lrnn_query_source *source, uint32_t size) {
    if (query->target && query->size == 1 && size > 1 && isnan(query->target[0])) {
        double *gaps = lrnn_arena_take(loader->heap, &loader->arena, size * sizeof *gaps);
        if (!gaps)
            return false;
        for (uint32_t i = 0; i < size; i++)
            gaps[i] = NAN;
        query->target = gaps;
    } else if (query->target && query->size != size) {
        return lrnn_fail_at(loader->heap, source->chunk, source->start,
                            "this target has %u element%s, but the value of %.160s has %u", query->size,
                            query->size == 1 ? "" : "s", query->text, size);
    }
    query->size = size;
    return true;
}

/* One-hot targets repeat, and the reader gives each repeat the same address. So the last query that had this address is
 * likely to have a copy already. */
static const double *keep_target(lrnn_loader *loader, const lrnn_value *value) {
    const uint32_t size = lrnn_size(value->shape);
    uint32_t *last = &loader->target_holders[lrnn_mix(0, (uintptr_t)value) >> (64 - LRNN_TARGET_BITS)];
    const lrnn_query *holder = *last < loader->queries.count ? &loader->queries.items[*last] : NULL;
    *last = loader->queries.count - 1;
    if (holder && holder->target && holder->size == size &&
        !memcmp(holder->target, value->elements, size * sizeof(double)))
        return holder->target;
    return keep_elements(loader, value);
}

static bool read_target(lrnn_loader *loader, lrnn_query *query, const lrnn_chunk *chunk, const lrnn_atom *atom) {
    loader->usage.lacks_target |= !atom->value;
    if (!atom->value)
        return !loader->needs_targets ||
               lrnn_fail_at(loader->heap, chunk, atom->start,
                            "this query needs a target: write the wanted value before it, as in '1 %.160s'",
                            query->text);
    query->size = lrnn_size(atom->value->shape);
    if (!lrnn_fits_model(LRNN_MODEL(loader), atom->value->elements, query->size, true))
        return refuse_large_value(loader, chunk, atom);
    query->target = keep_target(loader, atom->value);
    return query->target != NULL;
}

static bool load_text_query(lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_atom *atom, uint32_t order) {
    const uint32_t noted = lrnn_note_predicate(&loader->usage, loader->heap, loader->grounder, atom->name, atom->arity);
    if (noted == LRNN_NONE)
        return false;
    loader->usage.predicates.items[noted].is_asked = true;
    const uint32_t predicate = loader->usage.predicates.items[noted].predicate;

    lrnn_tuple tuple;
    const uint64_t variables = lrnn_tuple_of_atom(&tuple, atom);
    lrnn_query *query = add_query(loader, predicate, &tuple, variables, order);
    if (!query)
        return false;
    lrnn_query_source *source = &loader->sources.items[loader->sources.count - 1];
    source->chunk = chunk;
    source->start = atom->start;
    query->line = lrnn_atom_line(loader->reader);
    if (!read_target(loader, query, chunk, atom))
        return false;

    uint32_t terms[LRNN_MAX_ARITY];
    if (predicate == LRNN_NONE) /* its constants may still have types */
        return atom->has_variables || lrnn_intern_query_terms(terms, loader, chunk, atom);
    if (!lrnn_intern_query_terms(terms, loader, chunk, atom) ||
        !settle_size(loader, query, source, lrnn_size(LRNN_MODEL(loader)->predicates[predicate].shape)))
        return false;
    return lrnn_ask(loader->grounder, predicate, terms) || lrnn_place_failure(loader, chunk, atom->start);
}

bool lrnn_load_text_queries(lrnn_loader *loader, const lrnn_chunk *chunk, uint32_t order) {
    for (const lrnn_atom *atom; (atom = lrnn_next_atom(loader->reader));)
        if (!load_text_query(loader, chunk, atom, order))
            return false;
    return loader_is_sound(loader);
}

/* ---- Queries on predicates that only the data has. The grounder keeps no such facts, so they are read again. ---- */

typedef struct {
    const double *elements; /* NULL unless the fact is there */
    uint32_t size;
} stated_value;

static double total_of(stated_value value) {
    double total = 0;
    for (uint32_t i = 0; i < value.size; i++)
        total += value.elements[i];
    return total;
}

/* Finds a value for each of the `wanted` atoms. Of repeated facts the first counts, or in fuzzy logic the largest. */
static void find_values(stated_value *values, lrnn_loader *loader, const lrnn_names *wanted) {
    static const double one = 1;
    for (const lrnn_atom *fact; (fact = lrnn_next_fact(loader->reader));) {
        if (!lrnn_spell_read_atom(loader->heap, &loader->spelling, fact))
            return;
        const uint32_t index = lrnn_names_find(wanted, loader->spelling.items, loader->spelling.count);
        if (index == LRNN_NONE)
            continue;
        stated_value value = {&one, 1};
        if (fact->value)
            value = (stated_value){fact->value->elements, lrnn_size(fact->value->shape)};
        if (!values[index].elements ||
            (LRNN_MODEL(loader)->logic->is_fuzzy && total_of(value) > total_of(values[index])))
            values[index] = (stated_value){fact->value ? keep_elements(loader, fact->value) : &one, value.size};
    }
}

bool lrnn_answer_from_text(lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_statement *statement) {
    lrnn_query *queries = loader->queries.items;
    lrnn_names wanted = {0};
    for (uint32_t i = loader->first_query; i < loader->queries.count; i++)
        if (queries[i].predicate == LRNN_NONE && !loader->sources.items[i - loader->first_query].has_variables)
            lrnn_names_add(loader->heap, &wanted, queries[i].text, (uint32_t)strlen(queries[i].text));
    const size_t bytes = wanted.entries.count * sizeof(stated_value);
    stated_value *values = bytes ? lrnn_allocate(loader->heap, bytes) : NULL;
    if (values) {
        lrnn_read_body(loader->reader, chunk, statement);
        find_values(values, loader, &wanted);
    }
    for (uint32_t i = loader->first_query; values && i < loader->queries.count && loader_is_sound(loader); i++) {
        const uint32_t index = lrnn_names_find(&wanted, queries[i].text, (uint32_t)strlen(queries[i].text));
        if (index == LRNN_NONE || !values[index].elements)
            continue;
        queries[i].constant = values[index].elements;
        queries[i].is_derivable = queries[i].is_stated = true;
        settle_size(loader, &queries[i], &loader->sources.items[i - loader->first_query], values[index].size);
    }
    lrnn_release(loader->heap, values, bytes);
    lrnn_names_free(loader->heap, &wanted);
    return loader_is_sound(loader);
}

/* ---- Answers ---- */

static LRNN_COLD void tally_query(lrnn_loader *loader, lrnn_query_tally *tally, const lrnn_query *query,
                                  const lrnn_query_source *source, uint32_t order) {
    const lrnn_data_place place = {source->chunk ? source->chunk->name : "<queries>", loader->part, query->line};
    lrnn_query_sample *sample = lrnn_note_query(tally, place, order);
    if (!sample)
        return;
    lrnn_tuple tuple;
    lrnn_query_tuple(&tuple, query);
    sample->example = loader->number;
    sample->arity = query->arity;
    sample->is_mentioned = query->predicate != LRNN_NONE;
    snprintf(sample->name, sizeof sample->name, "%.*s", lrnn_shown(tuple.predicate), tuple.predicate.text);
    snprintf(sample->text, sizeof sample->text, "%s", query->text);
}

/* Puts a ground query at place `at` of the loader's, which may be their end. No template can derive a stranded one. */
static bool put_answer(lrnn_loader *loader, uint32_t at, const lrnn_query *query, const lrnn_query_source *source,
                       uint32_t order, bool is_stranded) {
    if (loader->is_scored && lrnn_sees_own_answer(query))
        return lrnn_fail_at(loader->heap, source->chunk, source->start, LRNN_OWN_ANSWER_MESSAGE, query->text);
    if (!query->is_derivable && !is_stranded)
        tally_query(loader, &loader->usage.underivable, query, source, order);
    if (at == loader->queries.count)
        return LRNN_PUSH(loader->heap, loader->orders, order) && LRNN_PUSH(loader->heap, loader->queries, *query);
    loader->queries.items[at] = *query;
    return true;
}

/* A query with variables takes the names of the atom that answers it. */
static bool take_answer(lrnn_query *query, lrnn_loader *loader, const lrnn_network *network, uint32_t output,
                        uint32_t atom, bool has_variables) {
    query->output = output;
    query->is_derivable = atom != LRNN_NONE;
    query->link =
        query->is_derivable ? (uint8_t)lrnn_outputs(lrnn_network_schedule(network))[output].link : LRNN_LINK_NONE;
    query->is_stated = lrnn_example_states(loader->grounder, atom);
    if (!has_variables)
        return true;
    lrnn_tuple tuple;
    lrnn_tuple_of_terms(&tuple, loader->grounder, &LRNN_MODEL(loader)->predicates[query->predicate],
                        lrnn_view_atom(loader->grounder, atom).constants);
    return lrnn_name_query(query, loader->heap, &loader->arena, &loader->spelling, &tuple, 0);
}

/* Ground queries are answered in place. If any has variables, the answers go after the queries, and then move down. */
static bool collect_answers(lrnn_loader *loader, const lrnn_network *network) {
    const uint32_t first = loader->first_query, end = loader->queries.count;
    uint32_t start = first;
    for (uint32_t i = 0; i < loader->sources.count; i++)
        start = loader->sources.items[i].has_variables ? end : start;

    uint32_t answer_count, at = start, output = 0, asked = 0;
    const lrnn_answer *answers = lrnn_answers(loader->grounder, &answer_count);
    for (uint32_t i = first; i < end; i++) {
        const lrnn_query_source *source = &loader->sources.items[i - first];
        const uint32_t order = loader->orders.items[i], before = at;
        lrnn_query query = loader->queries.items[i];
        if (query.predicate != LRNN_NONE) {
            for (; output < answer_count && answers[output].query == asked; output++)
                if (!take_answer(&query, loader, network, output, answers[output].atom, source->has_variables) ||
                    !put_answer(loader, at++, &query, source, order,
                                LRNN_IN_TRAINER && lrnn_is_stranded(loader->grounder, asked)))
                    return false;
            asked++;
        } else if (!source->has_variables && !put_answer(loader, at++, &query, source, order, false)) {
            return false;
        }
        if (at == before)
            tally_query(loader, &loader->usage.unmatched, &query, source, order);
    }

    for (uint32_t i = 0; start != first && i < at - start; i++) {
        loader->queries.items[first + i] = loader->queries.items[start + i];
        loader->orders.items[first + i] = loader->orders.items[start + i];
    }
    loader->queries.count = loader->orders.count = first + at - start;
    return true;
}

const lrnn_network *lrnn_ground_example(lrnn_loader *loader) {
    const lrnn_network *network = lrnn_ground(loader->grounder);
    if (!network && loader->chunk)
        lrnn_place_failure(loader, loader->chunk, loader->chunk->text + loader->statement->begin);
    return network && collect_answers(loader, network) ? network : NULL;
}
