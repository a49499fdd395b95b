/* Builds a knowledge base from queries, grounds new queries on it, and ranks the true ones among their rivals. */
#include "score/ranking.h"

#include "base/threads.h"

#include <string.h>

/* ---- The knowledge base ---- */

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

static bool add_queries(lrnn_knowledge *knowledge, const lrnn_selection *known, size_t known_count) {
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
        if (!add_query(knowledge, query))
            return false;
    }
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

static bool index_gaps(lrnn_knowledge *knowledge) {
    lrnn_sort_keys(knowledge->fillers.items, knowledge->fillers.count);
    for (uint32_t i = 0; i < knowledge->fillers.count; i++)
        if (knowledge->fillers.items[i] >> 32 == knowledge->gap_starts.count &&
            !LRNN_PUSH(knowledge->heap, knowledge->gap_starts, i))
            return false;
    return LRNN_PUSH(knowledge->heap, knowledge->gap_starts, knowledge->fillers.count);
}

bool lrnn_build_knowledge(lrnn_knowledge *knowledge, lrnn_heap *heap, lrnn_parameters *parameters,
                          const lrnn_selection *queries, const lrnn_selection *known, size_t known_count) {
    *knowledge = (lrnn_knowledge){.heap = heap, .model = parameters->model, .queries = queries};
    bool ok = add_queries(knowledge, known, known_count);
    ok = ok && index_gaps(knowledge);
    ok = ok && list_candidates(knowledge);
    return ok && lrnn_reserve_blanks(parameters, &heap->error);
}

void lrnn_knowledge_free(lrnn_knowledge *knowledge) {
    lrnn_heap *heap = knowledge->heap;
    lrnn_names_free(heap, &knowledge->constants);
    LRNN_FREE(heap, knowledge->words);
    for (int side = 0; side < LRNN_SIDE_COUNT; side++)
        LRNN_FREE(heap, knowledge->candidates[side]);
    LRNN_FREE(heap, knowledge->starts);
    LRNN_FREE(heap, knowledge->sides);
    lrnn_names_free(heap, &knowledge->gaps);
    LRNN_FREE(heap, knowledge->fillers);
    LRNN_FREE(heap, knowledge->gap_starts);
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

static uint32_t embed_atom(void *user, uint32_t embedding, const lrnn_text *arguments, uint32_t arity) {
    const lrnn_query_grounder *asker = user;
    return (asker->adopts ? lrnn_parameters_adopt : lrnn_parameters_look_up)(asker->parameters, embedding, arguments,
                                                                             arity);
}

/* One query on each predicate derives whatever is not derived on demand, which is then kept. */
static bool ask_each_predicate(lrnn_query_grounder *asker, const lrnn_knowledge *knowledge) {
    const size_t count = knowledge->model->predicate_count;
    bool *is_asked = lrnn_allocate(asker->heap, count * sizeof *is_asked), ok = is_asked != NULL;
    for (uint32_t i = 0; ok && i < knowledge->queries->queries.count; i++) {
        const uint32_t *atom = lrnn_atom_of(knowledge, knowledge->queries->queries.items[i]);
        ok = is_asked[atom[0]] || lrnn_ask_replaced(asker, atom, 0, 0);
        is_asked[atom[0]] = true;
    }
    lrnn_release(asker->heap, is_asked, count * sizeof *is_asked);
    return ok;
}

bool lrnn_query_grounder_start(lrnn_query_grounder *asker, lrnn_heap *heap, lrnn_parameters *parameters,
                               const lrnn_knowledge *knowledge) {
    *asker = (lrnn_query_grounder){.parameters = parameters, .heap = heap};
    const lrnn_selection *queries = knowledge->queries;
    const lrnn_grounder_options options = {.embed = embed_atom, .user = asker};
    asker->grounder = lrnn_restate(heap, queries->dataset, lrnn_selected(queries, 0)->example, &options);
    if (!asker->grounder)
        return false;
    for (uint32_t i = 0; i < knowledge->constants.entries.count; i++) {
        const lrnn_text name = lrnn_names_text(&knowledge->constants, i);
        const uint32_t id = lrnn_intern(asker->grounder, name.text, name.length);
        if (id == LRNN_NONE || !LRNN_PUSH(heap, asker->constants, id))
            return false;
    }
    if (!ask_each_predicate(asker, knowledge))
        return false;
    return lrnn_ground(asker->grounder) && lrnn_keep_example(asker->grounder);
}

void lrnn_query_grounder_stop(lrnn_query_grounder *asker) {
    lrnn_grounder_free(asker->grounder);
    LRNN_FREE(asker->heap, asker->constants);
}

bool lrnn_ask_replaced(lrnn_query_grounder *asker, const uint32_t *atom, uint32_t place, uint32_t constant) {
    uint32_t terms[LRNN_MAX_ARITY];
    for (uint32_t i = 1, arity = asker->parameters->model->predicates[atom[0]].arity; i <= arity; i++)
        terms[i - 1] = asker->constants.items[i == place ? constant : atom[i]];
    return lrnn_ask(asker->grounder, atom[0], terms);
}

const lrnn_schedule *lrnn_ground_asked(lrnn_query_grounder *asker) {
    const lrnn_network *network = lrnn_ground_more(asker->grounder);
    return network ? lrnn_network_schedule(network) : NULL;
}

/* ---- Ranks ---- */

/* The work goes in tiles of some true atoms by some candidates: small enough to stay in the cache, and square enough
 * that what lies beneath each atom and each candidate is shared by many. */
enum { TILE_ATOMS = 64, TILE_CANDIDATES = 32 };

/* What one thread keeps. It is started when the thread first gets work. */
typedef struct {
    lrnn_heap heap;
    lrnn_query_grounder asker;
    lrnn_evaluator *evaluator;
} ranker;

typedef struct {
    const lrnn_learner *learner;
    lrnn_knowledge knowledge;
    lrnn_words true_queries;
    lrnn_side side;             /* that is being replaced */
    double *ranks, *tied_ranks; /* of the true queries on that side: by the model, and if all atoms were tied */
    ranker *rankers;
} ranking;

/* What cannot be derived comes last. Equal values go by their margins, as under the curves of score/metrics.h. */
static double places_lost(const lrnn_evaluator *evaluator, const lrnn_output *own, const lrnn_output *rival) {
    if (own->value == LRNN_NONE || rival->value == LRNN_NONE)
        return lrnn_places_lost(own->value != LRNN_NONE, rival->value != LRNN_NONE);
    const lrnn_output *outputs[] = {own, rival};
    double values[2], margins[2];
    for (int i = 0; i < 2; i++) /* two logits need no sigmoid */
        (own->link == rival->link ? lrnn_read_stored : lrnn_read_output)(&values[i], evaluator, outputs[i]);
    if (values[0] != values[1])
        return lrnn_places_lost(values[0], values[1]);
    for (int i = 0; i < 2; i++) {
        double argument;
        lrnn_read_argument(&argument, evaluator, outputs[i]);
        lrnn_find_margins(&margins[i], &values[i], &argument, 1, LRNN_LINK_NONE);
    }
    return lrnn_places_lost(margins[0], margins[1]);
}

/* Sets the true queries from `first` to `end`, which have these gaps, against `count` candidates. */
static bool rank_tile(const ranking *job, ranker *thread, uint32_t first, uint32_t end, const lrnn_gap *gaps,
                      const uint32_t *candidates, uint32_t count) {
    uint32_t rivals[TILE_ATOMS] = {0};
    for (uint32_t i = 0; i < end - first; i++) {
        const uint32_t *atom = lrnn_atom_of(&job->knowledge, job->true_queries.items[first + i]);
        if (!lrnn_ask_replaced(&thread->asker, atom, 0, 0))
            return false;
        for (uint32_t k = 0; k < count; k++) {
            if (lrnn_fills_gap(gaps[i], candidates[k]))
                continue;
            if (!lrnn_ask_replaced(&thread->asker, atom, gaps[i].place, candidates[k]))
                return false;
            rivals[i]++;
        }
    }
    const lrnn_schedule *schedule = lrnn_ground_asked(&thread->asker);
    if (!schedule || !lrnn_forward(thread->evaluator, schedule) || !lrnn_compute_arguments(thread->evaluator))
        return false;
    const lrnn_output *own = lrnn_outputs(schedule);
    for (uint32_t i = 0; i < end - first; own += 1 + rivals[i++]) {
        job->tied_ranks[first + i] += rivals[i] * lrnn_places_lost(0, 0);
        for (uint32_t k = 1; k <= rivals[i]; k++)
            job->ranks[first + i] += places_lost(thread->evaluator, own, own + k);
    }
    return true;
}

/* A row of tiles. */
static const lrnn_error *rank_row(void *user, uint32_t thread_number, uint32_t first, uint32_t end) {
    const ranking *job = user;
    lrnn_parameters *parameters = job->learner->parameters;
    ranker *thread = &job->rankers[thread_number];
    lrnn_error *error = &thread->heap.error;
    if (!thread->evaluator) {
        thread->heap.allocator = job->learner->heap->allocator;
        thread->evaluator = lrnn_evaluator_new(&thread->heap, parameters->model);
        if (!thread->evaluator ||
            !lrnn_query_grounder_start(&thread->asker, &thread->heap, parameters, &job->knowledge))
            return error;
        lrnn_use_weights(thread->evaluator, parameters->values);
    }
    lrnn_gap gaps[TILE_ATOMS] = {{0}};
    for (uint32_t i = first; i < end; i++) {
        const uint32_t *atom = lrnn_atom_of(&job->knowledge, job->true_queries.items[i]);
        gaps[i - first] = lrnn_find_gap(&job->knowledge, atom, job->side);
        job->ranks[i] = job->tied_ranks[i] = 1;
    }
    const lrnn_words *candidates = &job->knowledge.candidates[job->side];
    for (uint32_t done = 0; done < candidates->count; done += TILE_CANDIDATES) {
        const uint32_t count = candidates->count - done < TILE_CANDIDATES ? candidates->count - done : TILE_CANDIDATES;
        if (!rank_tile(job, thread, first, end, gaps, candidates->items + done, count))
            return error;
        lrnn_progress report = {.phase = LRNN_PHASE_RANKING};
        if (!lrnn_report_progress(job->learner->monitor, error, &report, (double)(end - first) * count))
            return error;
    }
    return NULL;
}

static bool rank_true_queries(lrnn_figures *figures, ranking *job) {
    const lrnn_learner *learner = job->learner;
    lrnn_heap *heap = learner->heap;
    const uint32_t count = job->true_queries.count, threads = learner->settings.threads;
    if (count == 0)
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "no query is true, so there is none to rank");
    if (learner->monitor) {
        learner->monitor->done = learner->monitor->total = 0;
        for (lrnn_side side = 0; side < LRNN_SIDE_COUNT; side++)
            if (lrnn_is_replaced(&learner->settings, side))
                learner->monitor->total += (double)count * job->knowledge.candidates[side].count;
    }
    const size_t most = (size_t)LRNN_SIDE_COUNT * count;
    double *ranks = lrnn_allocate(heap, 2 * most * sizeof *ranks); /* the model's, and then the tied ones */
    job->rankers = lrnn_allocate(heap, threads * sizeof *job->rankers);
    bool ok = ranks && job->rankers;
    size_t done = 0;
    for (job->side = 0; ok && job->side < LRNN_SIDE_COUNT; job->side++) {
        if (!lrnn_is_replaced(&learner->settings, job->side))
            continue;
        job->ranks = ranks + done;
        job->tied_ranks = ranks + most + done;
        ok = lrnn_parallel_for(&heap->error, count, TILE_ATOMS, threads, rank_row, job);
        done += count;
    }
    if (ok) {
        lrnn_measure_ranks(figures->model, ranks, done);
        lrnn_measure_ranks(figures->baseline, ranks + most, done);
    }
    for (uint32_t i = 0; job->rankers && i < threads; i++) {
        lrnn_query_grounder_stop(&job->rankers[i].asker);
        lrnn_evaluator_free(job->rankers[i].evaluator);
    }
    lrnn_release(heap, job->rankers, threads * sizeof *job->rankers);
    lrnn_release(heap, ranks, 2 * most * sizeof *ranks);
    return ok;
}

bool lrnn_rank_queries(lrnn_figures *figures, const lrnn_learner *learner, const lrnn_selection *queries,
                       const lrnn_selection *known, size_t known_count) {
    ranking job = {.learner = learner};
    bool ok = lrnn_build_knowledge(&job.knowledge, learner->heap, learner->parameters, queries, known, known_count);
    for (uint32_t i = 0; ok && i < queries->queries.count; i++)
        if (lrnn_is_true(lrnn_selected(queries, i)))
            ok = LRNN_PUSH(learner->heap, job.true_queries, queries->queries.items[i]);
    ok = ok && rank_true_queries(figures, &job);
    figures->query_count = queries->queries.count;
    lrnn_knowledge_free(&job.knowledge);
    LRNN_FREE(learner->heap, job.true_queries);
    return ok;
}
