/* Builds a knowledge base from queries, and grounds new queries on it. */
#include "score/knowledge.h"

#include "engine/conditions.h"
#include "engine/hiding.h"
#include "engine/wiring.h"
#include "kernels/answer_plan.h"

#include <stdlib.h>
#include <string.h>

/* ---- The knowledge base ---- */

enum { BOTH_SIDES = (1 << LRNN_SIDE_COUNT) - 1 };

/* Writes the atom with one side left out. Returns its length in bytes. */
static uint32_t spell_gap(uint32_t *gap, uint32_t arity, const uint32_t *atom, lrnn_side side) {
    const uint32_t bytes = (1 + arity) * (uint32_t)sizeof *atom;
    memcpy(gap, atom, bytes);
    gap[lrnn_side_place(arity, side)] = LRNN_NONE;
    return bytes;
}

static bool add_query(lrnn_knowledge *knowledge, const lrnn_query *query) {
    lrnn_heap *heap = knowledge->heap;
    const uint32_t arity = knowledge->model->predicates[query->predicate].arity, start = knowledge->words.count;
    lrnn_tuple tuple;
    lrnn_query_tuple(&tuple, query);
    if (!LRNN_PUSH(heap, knowledge->words, query->predicate))
        return false;
    for (uint32_t i = 0; i < arity; i++) {
        const uint32_t constant =
            lrnn_names_add(heap, &knowledge->constants, tuple.arguments[i].text, tuple.arguments[i].length);
        if (constant == LRNN_NONE || !LRNN_PUSH(heap, knowledge->words, constant))
            return false;
        if (constant == knowledge->sides.count && !LRNN_PUSH(heap, knowledge->sides, 0))
            return false;
    }
    const uint32_t *atom = knowledge->words.items + start;
    for (lrnn_side side = 0; side < LRNN_SIDE_COUNT; side++) {
        const uint32_t constant = atom[lrnn_side_place(arity, side)];
        knowledge->sides.items[constant] |= (uint8_t)(1u << side);
        if (!lrnn_is_true(query))
            continue;
        uint32_t gap[1 + LRNN_MAX_ARITY];
        const uint32_t bytes = spell_gap(gap, arity, atom, side);
        const uint64_t id = lrnn_names_add(heap, &knowledge->gaps, (const char *)gap, bytes);
        if (id == LRNN_NONE || !LRNN_PUSH(heap, knowledge->fillers, id << 32 | constant))
            return false;
    }
    return true;
}

/* Why a query has no place in a knowledge base, or NULL. */
static const char *fault_of(const lrnn_model *model, const lrnn_query *query) {
    if (query->predicate == LRNN_NONE)
        return "is on a predicate that the template lacks";
    if (model->predicates[query->predicate].arity == 0)
        return "has no argument to replace";
    return query->size != 1 ? "is no scalar" : NULL;
}

static bool add_queries(lrnn_knowledge *knowledge) {
    const lrnn_selection *queries = knowledge->queries;
    if (!LRNN_RESERVE(knowledge->heap, knowledge->starts, (size_t)queries->dataset->query_count + 1))
        return false;
    for (uint32_t i = 0; i < queries->queries.count; i++) {
        const lrnn_query *query = lrnn_selected(queries, i);
        const char *fault = fault_of(knowledge->model, query);
        if (fault || query->example != lrnn_selected(queries, 0)->example)
            return lrnn_fail(&knowledge->heap->error, LRNN_BAD_INPUT,
                             "negatives and ranks need the queries of one knowledge base, but %.200s %s", query->text,
                             fault ? fault : "is on another example than the first");
        knowledge->starts.items[queries->queries.items[i]] = knowledge->words.count;
        if (knowledge->samples.items[query->predicate] == LRNN_NONE)
            knowledge->samples.items[query->predicate] = knowledge->words.count;
        if (!add_query(knowledge, query))
            return false;
    }
    return true;
}

static bool add_known(lrnn_knowledge *knowledge, const lrnn_selection *known, size_t known_count) {
    for (size_t k = 0; k < known_count; k++) {
        for (uint32_t i = 0; i < known[k].queries.count; i++) {
            const lrnn_query *query = lrnn_selected(&known[k], i);
            if (!fault_of(knowledge->model, query) && !add_query(knowledge, query))
                return false;
        }
    }
    return true;
}

static bool list_candidates(lrnn_knowledge *knowledge) {
    lrnn_heap *heap = knowledge->heap;
    const uint32_t count = knowledge->sides.count;
    knowledge->shares_candidates = count && memchr(knowledge->sides.items, BOTH_SIDES, count);
    for (int side = 0; side < LRNN_SIDE_COUNT; side++) {
        lrnn_words *candidates = &knowledge->candidates[side];
        for (uint32_t constant = 0; constant < count; constant++) {
            const bool is_met =
                knowledge->sides.items[constant] & (knowledge->shares_candidates ? BOTH_SIDES : 1u << side);
            if (!LRNN_PUSH(heap, knowledge->columns[side], is_met ? candidates->count : LRNN_NONE) ||
                (is_met && !LRNN_PUSH(heap, *candidates, constant)))
                return false;
        }
    }
    return true;
}

/* An atom may be in several of the selections, but counts once. */
static bool index_gaps(lrnn_knowledge *knowledge) {
    uint64_t *fillers = knowledge->fillers.items;
    uint32_t kept = 0;
    lrnn_sort_keys(fillers, knowledge->fillers.count);
    for (uint32_t i = 0; i < knowledge->fillers.count; i++) {
        if (fillers[i] >> 32 == knowledge->gap_starts.count && !LRNN_PUSH(knowledge->heap, knowledge->gap_starts, kept))
            return false;
        if (kept == 0 || fillers[i] != fillers[kept - 1])
            fillers[kept++] = fillers[i];
    }
    return LRNN_PUSH(knowledge->heap, knowledge->gap_starts, kept);
}

static bool begin_knowledge(lrnn_knowledge *knowledge, lrnn_heap *heap, lrnn_parameters *parameters) {
    *knowledge = (lrnn_knowledge){.heap = heap, .model = parameters->model};
    while (knowledge->samples.count < parameters->model->predicate_count)
        if (!LRNN_PUSH(heap, knowledge->samples, LRNN_NONE))
            return false;
    return lrnn_reserve_blanks(parameters, &heap->error);
}

bool lrnn_build_knowledge(lrnn_knowledge *knowledge, lrnn_heap *heap, lrnn_parameters *parameters,
                          const lrnn_selection *queries, const lrnn_selection *known, size_t known_count) {
    bool ok = begin_knowledge(knowledge, heap, parameters);
    knowledge->queries = queries;
    ok = ok && add_queries(knowledge);
    ok = ok && add_known(knowledge, known, known_count);
    return ok && index_gaps(knowledge) && list_candidates(knowledge);
}

/* A sample has any constant for each variable, as its answers are not wanted. */
static bool add_samples(lrnn_knowledge *knowledge, const lrnn_words *asked) {
    for (const uint32_t *atom = asked->items; atom < asked->items + asked->count;
         atom += 1 + lrnn_atom_arity(knowledge, atom)) {
        if (knowledge->samples.items[*atom] != LRNN_NONE)
            continue;
        knowledge->samples.items[*atom] = knowledge->words.count;
        for (uint32_t i = 0; i <= lrnn_atom_arity(knowledge, atom); i++)
            if (!LRNN_PUSH(knowledge->heap, knowledge->words,
                           atom[i] >= LRNN_VARIABLE(0) && knowledge->sides.count ? 0 : atom[i]))
                return false;
    }
    return true;
}

bool lrnn_build_knowledge_of_facts(lrnn_knowledge *knowledge, lrnn_heap *heap, lrnn_parameters *parameters,
                                   const lrnn_facts *facts, const lrnn_words *asked, const lrnn_selection *known,
                                   size_t known_count) {
    bool ok = begin_knowledge(knowledge, heap, parameters);
    knowledge->facts = facts;
    for (const lrnn_text *name = facts->constants; ok && name < facts->constants + facts->constant_count; name++)
        ok = lrnn_names_add(heap, &knowledge->constants, name->text, name->length) != LRNN_NONE &&
             LRNN_PUSH(heap, knowledge->sides, BOTH_SIDES);
    ok = ok && add_samples(knowledge, asked);
    ok = ok && add_known(knowledge, known, known_count);
    return ok && index_gaps(knowledge) && list_candidates(knowledge);
}

void lrnn_knowledge_free(lrnn_knowledge *knowledge) {
    lrnn_heap *heap = knowledge->heap;
    lrnn_names_free(heap, &knowledge->constants);
    LRNN_FREE(heap, knowledge->words);
    for (int side = 0; side < LRNN_SIDE_COUNT; side++) {
        LRNN_FREE(heap, knowledge->candidates[side]);
        LRNN_FREE(heap, knowledge->columns[side]);
    }
    LRNN_FREE(heap, knowledge->samples);
    LRNN_FREE(heap, knowledge->starts);
    LRNN_FREE(heap, knowledge->sides);
    lrnn_names_free(heap, &knowledge->gaps);
    LRNN_FREE(heap, knowledge->fillers);
    LRNN_FREE(heap, knowledge->gap_starts);
}

bool lrnn_find_atom_of(uint32_t *atom, const lrnn_knowledge *knowledge, const lrnn_query *query) {
    lrnn_tuple tuple;
    lrnn_query_tuple(&tuple, query);
    atom[0] = query->predicate;
    for (uint32_t i = 0; i < tuple.arity; i++)
        if ((atom[1 + i] = lrnn_names_find(&knowledge->constants, tuple.arguments[i].text,
                                           tuple.arguments[i].length)) == LRNN_NONE)
            return false;
    return !fault_of(knowledge->model, query);
}

lrnn_gap lrnn_find_gap(const lrnn_knowledge *knowledge, const uint32_t *atom, lrnn_side side) {
    const uint32_t arity = knowledge->model->predicates[atom[0]].arity;
    uint32_t words[1 + LRNN_MAX_ARITY];
    const uint32_t bytes = spell_gap(words, arity, atom, side);
    const uint32_t id = lrnn_names_find(&knowledge->gaps, (const char *)words, bytes);
    lrnn_gap gap = {.place = lrnn_side_place(arity, side)};
    if (id != LRNN_NONE) {
        gap.first = knowledge->fillers.items + knowledge->gap_starts.items[id];
        gap.end = knowledge->fillers.items + knowledge->gap_starts.items[id + 1];
    }
    return gap;
}

/* ---- Grounding new queries ---- */

static lrnn_database *database_of(const lrnn_query_grounder *asker) {
    return lrnn_grounder_wiring(asker->grounder)->db;
}

static uint32_t embed_atom(void *user, uint32_t embedding, const lrnn_text *arguments, uint32_t arity) {
    lrnn_query_grounder *asker = user;
    const uint32_t found = lrnn_parameters_look_up(asker->parameters, embedding, arguments, arity);
    if (!asker->adopts)
        return found;
    asker->adopted_count += found == asker->parameters->blanks.items[embedding];
    return lrnn_parameters_adopt(asker->parameters, embedding, arguments, arity);
}

static bool state_example(lrnn_query_grounder *asker) {
    const lrnn_knowledge *knowledge = asker->knowledge;
    const lrnn_grounder_options options = {.samples = knowledge->neighbours > 0, .embed = embed_atom, .user = asker};
    if (knowledge->queries)
        asker->grounder = lrnn_restate(asker->heap, knowledge->queries->dataset,
                                       lrnn_selected(knowledge->queries, 0)->example, &options);
    else
        asker->grounder = lrnn_grounder_new(asker->heap, knowledge->model, &options);
    return asker->grounder && (knowledge->queries || lrnn_state_kept_facts(asker->grounder, knowledge->facts));
}

static bool intern_constants(lrnn_query_grounder *asker) {
    const lrnn_names *constants = &asker->knowledge->constants;
    for (uint32_t i = 0; i < constants->entries.count; i++) {
        const lrnn_text name = lrnn_names_text(constants, i);
        const uint32_t id = lrnn_intern(asker->grounder, name.text, name.length);
        if (id == LRNN_NONE || !LRNN_PUSH(asker->heap, asker->constants, id))
            return false;
        while (asker->own_constants.count <= id)
            if (!LRNN_PUSH(asker->heap, asker->own_constants, LRNN_NONE))
                return false;
        asker->own_constants.items[id] = i;
    }
    return true;
}

/* Facts of a predicate would be missed by a plan that takes its rules apart. */
static bool check_opened(lrnn_query_grounder *asker) {
    const lrnn_model *model = asker->knowledge->model;
    for (uint32_t i = 0; i < model->answer_plan_count; i++) {
        bool has_facts = false;
        for (const uint32_t *opened = model->answer_plans[i].opened; *opened != LRNN_NONE; opened++)
            has_facts |= database_of(asker)->relations[*opened].count > 0;
        if (!LRNN_PUSH(asker->heap, asker->can_plan, !has_facts))
            return false;
    }
    return true;
}

typedef struct {
    lrnn_database *db;
    uint32_t constant;
} numeral;

static int by_number(const void *left, const void *right) {
    const numeral *a = left, *b = right;
    return lrnn_order_constants(a->db, a->constant, b->constant);
}

/* A plan takes a test of difference to pass for all constants but one. That fails where 1 and 1.0 are both there. */
static bool check_tests(lrnn_query_grounder *asker) {
    lrnn_database *db = database_of(asker);
    const lrnn_model *model = db->model;
    bool has_tests = false, has_twins = false, ok = true;
    for (uint32_t i = 0; i < model->answer_plan_count; i++)
        has_tests |= model->answer_plans[i].has_tests && model->logic->uses_numbers;
    LRNN_ARRAY(numeral) numerals = {0};
    for (uint32_t i = 0; has_tests && ok && i < asker->constants.count; i++)
        if (lrnn_quantity_of(db, asker->constants.items[i]).kind != LRNN_NAME)
            ok = LRNN_PUSH(asker->heap, numerals, (numeral){db, asker->constants.items[i]});
    if (numerals.count > 1)
        qsort(numerals.items, numerals.count, sizeof *numerals.items, by_number);
    for (uint32_t i = 1; i < numerals.count; i++)
        has_twins |= lrnn_constants_compare(db, numerals.items[i - 1].constant, '=', numerals.items[i].constant);
    for (uint32_t i = 0; has_twins && i < model->answer_plan_count; i++)
        asker->can_plan.items[i] &= !model->answer_plans[i].has_tests;
    LRNN_FREE(asker->heap, numerals);
    return ok;
}

/* A predicate that hiding can change is derived on demand, or else belongs to the domain's stratum. */
static void complete_if_whole(lrnn_database *db, uint32_t predicate) {
    if (predicate != LRNN_NONE && db->program->strata[db->program->stratum_of[predicate]].pattern_count == 0)
        lrnn_complete(db, predicate);
}

/* Derives what the queries rest on and is not derived on demand, so that no round has to. */
static bool complete_beneath(lrnn_query_grounder *asker) {
    lrnn_database *db = database_of(asker);
    const lrnn_model *model = db->model;
    lrnn_words queue = {0};
    bool *is_met = lrnn_allocate(asker->heap, model->predicate_count * sizeof *is_met);
    if (!is_met || !LRNN_RESERVE(asker->heap, queue, model->predicate_count))
        goto done;
    for (uint32_t predicate = 0; predicate < model->predicate_count; predicate++)
        if ((is_met[predicate] = asker->knowledge->samples.items[predicate] != LRNN_NONE))
            queue.items[queue.count++] = predicate;
    for (uint32_t number = 0; number < model->answer_plan_count; number++) {
        const lrnn_answer_plan *plan = &model->answer_plans[number];
        for (uint32_t i = 0; is_met[plan->predicate] && i < plan->part_count; i++)
            complete_if_whole(db, plan->parts[i].query);
        complete_if_whole(db, is_met[plan->predicate] ? plan->sparse : LRNN_NONE);
    }
    for (uint32_t at = 0; at < queue.count; at++) {
        complete_if_whole(db, queue.items[at]);
        for (uint32_t rule = model->predicates[queue.items[at]].first_rule; rule != LRNN_NONE;
             rule = model->rules[rule].next_rule)
            for (const lrnn_goal *goal = model->rules[rule].body;
                 goal < model->rules[rule].body + model->rules[rule].body_count; goal++)
                if (goal->kind == LRNN_GOAL_ATOM && !is_met[goal->predicate])
                    is_met[queue.items[queue.count++] = goal->predicate] = true;
    }
done:
    LRNN_FREE(asker->heap, queue);
    lrnn_release(asker->heap, is_met, model->predicate_count * sizeof *is_met);
    return !lrnn_failed(db);
}

bool lrnn_query_grounder_start(lrnn_query_grounder *asker, lrnn_heap *heap, lrnn_parameters *parameters,
                               const lrnn_knowledge *knowledge) {
    *asker = (lrnn_query_grounder){
        .knowledge = knowledge, .parameters = parameters, .heap = heap, .adopts = knowledge->adopts};
    if (!state_example(asker) || !intern_constants(asker) || !check_opened(asker))
        return false;
    for (const uint32_t *start = knowledge->samples.items; start < knowledge->samples.items + knowledge->samples.count;
         start++)
        if (*start != LRNN_NONE && !lrnn_ask_replaced(asker, knowledge->words.items + *start, 0, 0))
            return false;
    /* An atom that was wired now would keep all its groundings in every round. */
    const bool is_begun =
        knowledge->neighbours ? lrnn_derive_answers(asker->grounder) : lrnn_ground(asker->grounder) != NULL;
    if (!is_begun || !check_tests(asker))
        return false;
    if (!knowledge->model->logic->restating && !complete_beneath(asker)) /* where facts can be hidden, that is done */
        return false;
    if (!lrnn_keep_example(asker->grounder))
        return false;
    asker->kept_words = database_of(asker)->groundings.count;
    return true;
}

void lrnn_query_grounder_stop(lrnn_query_grounder *asker) {
    if (!asker->heap)
        return;
    lrnn_grounder_free(asker->grounder);
    LRNN_FREE(asker->heap, asker->can_plan);
    LRNN_FREE(asker->heap, asker->constants);
    LRNN_FREE(asker->heap, asker->own_constants);
    LRNN_FREE(asker->heap, asker->hidden);
    lrnn_wiring_draw_free(&asker->draw, asker->heap);
}

/* Writes the atom's terms as the grounder knows them. */
static void translate(uint32_t *terms, const lrnn_query_grounder *asker, const uint32_t *atom, uint32_t place,
                      uint32_t term) {
    for (uint32_t i = 1, arity = lrnn_atom_arity(asker->knowledge, atom); i <= arity; i++) {
        const uint32_t own = i == place ? term : atom[i];
        terms[i - 1] = own >= LRNN_VARIABLE(0) ? own : asker->constants.items[own];
    }
}

bool lrnn_ask_replaced(lrnn_query_grounder *asker, const uint32_t *atom, uint32_t place, uint32_t term) {
    uint32_t terms[LRNN_MAX_ARITY];
    translate(terms, asker, atom, place, term);
    return lrnn_ask(asker->grounder, atom[0], terms);
}

const lrnn_schedule *lrnn_ground_asked(lrnn_query_grounder *asker) {
    const lrnn_network *network = lrnn_ground_more(asker->grounder);
    return network ? lrnn_network_schedule(network) : NULL;
}

uint32_t lrnn_answer_constant(const lrnn_query_grounder *asker, uint32_t atom, uint32_t place) {
    const uint32_t constant = lrnn_view_atom(asker->grounder, atom).constants[place - 1];
    return constant < asker->own_constants.count ? asker->own_constants.items[constant] : LRNN_NONE;
}

size_t lrnn_work_of_round(const lrnn_query_grounder *asker) {
    return (database_of(asker)->groundings.count - asker->kept_words) / (LRNN_GROUNDING_BODY + 2);
}

bool lrnn_has_own_fact(const lrnn_query_grounder *asker, const uint32_t *atom) {
    uint32_t terms[LRNN_MAX_ARITY];
    translate(terms, asker, atom, 0, 0);
    return lrnn_restated_fact(database_of(asker), atom[0], terms) != LRNN_NONE;
}

static bool add_hidden(lrnn_query_grounder *asker, const uint32_t *atom) {
    lrnn_words *hidden = &asker->hidden;
    const uint32_t arity = lrnn_atom_arity(asker->knowledge, atom);
    if (!lrnn_has_own_fact(asker, atom))
        return true;
    if (!LRNN_RESERVE(asker->heap, *hidden, (size_t)hidden->count + 1 + arity))
        return false;
    hidden->items[hidden->count] = atom[0];
    translate(hidden->items + hidden->count + 1, asker, atom, 0, 0);
    hidden->count += 1 + arity;
    return true;
}

static bool begin_afresh(lrnn_query_grounder *asker) {
    lrnn_draw_while_wiring(&asker->draw, asker->grounder, 0, 0);
    return lrnn_hide_facts(asker->grounder, asker->hidden.items, asker->hidden.count);
}

bool lrnn_hide_atom(lrnn_query_grounder *asker, const uint32_t *atom) {
    asker->hidden.count = 0;
    return (!atom || add_hidden(asker, atom)) && begin_afresh(asker);
}

bool lrnn_hide_queries(lrnn_query_grounder *asker, const uint32_t *queries, uint32_t count) {
    asker->hidden.count = 0;
    for (uint32_t i = 0; asker->knowledge->model->logic->restating && i < count; i++)
        if (!add_hidden(asker, lrnn_atom_of(asker->knowledge, queries[i])))
            return false;
    return begin_afresh(asker);
}

void lrnn_draw_neighbours(lrnn_query_grounder *asker, uint64_t seed) {
    lrnn_draw_while_wiring(&asker->draw, asker->grounder, asker->knowledge->neighbours, seed);
}
