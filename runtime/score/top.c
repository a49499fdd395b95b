/* The best answers of queries with variables.
 *
 * Where a plan serves the query, a sweep keeps only the candidates that may be among the best, given how far rounding
 * can have moved their scores, and these are then evaluated by their own networks. Any other query is simply asked.
 * Either way, the values are those that `predict` gives for the same atoms with nothing hidden. */
#include "score/ranking.h"

#include "engine/wiring.h"
#include "score/questions.h"

#include <math.h>
#include <stdlib.h>

enum { QUERIES_AT_ONCE = 4096, ANSWERS_AT_ONCE = 1 << 20 }; /* that wait to be passed on in order */

/* A column that may be among the best, with the bounds of its score. */
typedef struct {
    uint32_t column;
    double least, most;
} contender;

typedef struct {
    LRNN_ARRAY(contender) list;
    double level; /* that enough of them surely reach */
    size_t room;  /* for contenders, before the list is cut down again */
} shortlist;

typedef struct {
    lrnn_standing standing;
    const lrnn_database *db;
    const uint32_t *constants; /* the grounder's */
    uint32_t arity;
} finalist;

/* What one thread keeps, on the heap of its answerer. */
typedef struct {
    shortlist shortlists[LRNN_SWEEP_ROWS];
    LRNN_ARRAY(finalist) finalists;
    lrnn_words constants;
    lrnn_characters spelling;
    lrnn_arena results;
} selector;

typedef struct {
    const uint32_t *atom, *types;
    const lrnn_best_answer *answers;
    uint32_t answer_count;
} asked_query;

typedef struct {
    const lrnn_top_options *options;
    lrnn_knowledge knowledge;
    lrnn_answering answering;
    lrnn_words atoms, types;       /* of all queries; a type stands where its argument does */
    LRNN_ARRAY(asked_query) asked; /* those at hand, by the numbers of their questions */
    selector *selectors;
} top_job;

static const lrnn_database *database_of(const lrnn_answerer *own) {
    return lrnn_grounder_wiring(own->asker.grounder)->db;
}

/* ---- The best of the finalists ---- */

static int by_standing(const void *left, const void *right) {
    const finalist *a = left, *b = right;
    const double places = lrnn_places_behind(a->standing, b->standing);
    if (places != 0.5)
        return places > 0 ? 1 : -1;
    for (uint32_t i = 0; i < a->arity; i++)
        if (a->constants[i] != b->constants[i])
            return lrnn_names_compare(&a->db->constants, a->constants[i], b->constants[i]);
    return 0;
}

static bool keep_best(top_job *job, uint32_t thread, const lrnn_open_query *question) {
    lrnn_answerer *own = &job->answering.answerers[thread];
    selector *s = &job->selectors[thread];
    const lrnn_predicate *predicate = &job->knowledge.model->predicates[question->atom[0]];
    const uint32_t count = s->finalists.count < job->options->count ? s->finalists.count : job->options->count;
    lrnn_best_answer *answers = lrnn_arena_take(&own->heap, &s->results, ((size_t)count + 1) * sizeof *answers);
    if (s->finalists.count > 1)
        qsort(s->finalists.items, s->finalists.count, sizeof *s->finalists.items, by_standing);
    for (uint32_t i = 0; answers && i < count; i++) {
        const finalist *best = &s->finalists.items[i];
        if (!lrnn_spell_ground_atom(&own->heap, &s->spelling, own->asker.grounder, predicate, best->constants))
            return false;
        const char *text = lrnn_arena_copy(&own->heap, &s->results, s->spelling.items, (size_t)s->spelling.count + 1);
        answers[i] = (lrnn_best_answer){0, text, lrnn_value_of(best->standing), best->standing.is_derivable};
        if (!text || !lrnn_check_prediction(&own->heap.error, text, 0, &answers[i].value, 1))
            return false;
    }
    job->asked.items[question->number].answers = answers;
    job->asked.items[question->number].answer_count = count;
    return answers;
}

/* ---- Queries without a plan ---- */

static bool is_known(const lrnn_answerer *own, const lrnn_open_query *question, uint32_t answer) {
    uint32_t atom[1 + LRNN_MAX_ARITY] = {question->atom[0]};
    for (uint32_t place = 1; place <= question->arity; place++)
        atom[place] = lrnn_answer_constant(&own->asker, answer, place);
    return lrnn_fills_gap(lrnn_find_gap(own->asker.knowledge, atom, LRNN_LAST_SIDE), atom[question->arity]);
}

/* As without --top, a variable stands for what rules derive. */
static bool is_answer(const lrnn_answerer *own, const lrnn_open_query *question, const uint32_t *types, uint32_t atom) {
    const lrnn_atom_view view = lrnn_view_atom(own->asker.grounder, atom);
    for (uint32_t i = 0; i < question->arity; i++)
        if (types[1 + i] != LRNN_NONE && lrnn_type(database_of(own), view.constants[i]) != types[1 + i])
            return false;
    return view.first_grounding != LRNN_NONE && !is_known(own, question, atom);
}

static bool ask_plainly(top_job *job, uint32_t thread, const lrnn_open_query *question) {
    lrnn_answerer *own = &job->answering.answerers[thread];
    selector *s = &job->selectors[thread];
    lrnn_kept_pass *pass = &own->findings.pass;
    lrnn_ask_replaced(&own->asker, question->atom, 0, 0);
    if (!lrnn_keep_round(pass, &own->asker) || !lrnn_run_pass(pass, job->answering.parameters, 0) ||
        !lrnn_compute_arguments(pass->evaluator))
        return false;
    uint32_t count;
    const lrnn_answer *answers = lrnn_answers(own->asker.grounder, &count);
    s->finalists.count = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!question->is_alone && !is_answer(own, question, job->asked.items[question->number].types, answers[i].atom))
            continue;
        const uint32_t *constants =
            question->is_alone ? question->atom + 1 : lrnn_view_atom(own->asker.grounder, answers[i].atom).constants;
        if (!LRNN_PUSH(&own->heap, s->finalists,
                       (finalist){lrnn_standing_of(pass, i, true), database_of(own), constants, question->arity}))
            return false;
    }
    return keep_best(job, thread, question);
}

/* ---- Queries with a plan. Here a column is the number of its constant, in the knowledge and in the grounder ---- */

static int by_least(const void *left, const void *right) {
    const double a = ((const contender *)left)->least, b = ((const contender *)right)->least;
    return (a < b) - (a > b);
}

static void cut_down(shortlist *kept, uint32_t wanted) {
    contender *list = kept->list.items;
    if (kept->list.count > wanted) {
        qsort(list, kept->list.count, sizeof *list, by_least);
        kept->level = list[wanted - 1].least;
        uint32_t count = 0;
        for (uint32_t i = 0; i < kept->list.count; i++)
            if (list[i].most >= kept->level)
                list[count++] = list[i];
        kept->list.count = count;
    }
    kept->room = 2 * (size_t)(kept->list.count > wanted ? kept->list.count : wanted);
}

static bool has_type(const top_job *job, const lrnn_answerer *own, const lrnn_open_query *question, uint32_t column) {
    const uint32_t type = job->asked.items[question->number].types[question->gap.place];
    return type == LRNN_NONE || lrnn_type(database_of(own), column) == type;
}

static bool add_contenders(top_job *job, uint32_t thread, const lrnn_open_query *question, uint32_t index,
                           uint32_t tile) {
    lrnn_answerer *own = &job->answering.answerers[thread];
    shortlist *kept = &job->selectors[thread].shortlists[index];
    const uint32_t real_size = job->knowledge.model->real_size;
    lrnn_score_row *row = lrnn_row_of(&own->sweeper, index, question->plan->ends_saturating);
    lrnn_score_tally tally;
    question->plan->kernels->bound(row);
    question->plan->kernels->tally(&tally, row, kept->level, true);
    for (uint32_t k = 0; k < tally.listed; k++) {
        const double score = lrnn_get_real(row->scores, tally.columns[k], real_size);
        const double error = lrnn_get_real(row->errors, tally.columns[k], real_size);
        const bool is_sure = isfinite(score) && isfinite(error);
        const contender made = {tile * LRNN_TILE + tally.columns[k], is_sure ? score - error : -INFINITY,
                                is_sure ? score + error : INFINITY};
        if (made.most < kept->level || !has_type(job, own, question, made.column))
            continue;
        if (!LRNN_PUSH(&own->heap, kept->list, made))
            return false;
        if (kept->list.count > kept->room)
            cut_down(kept, job->options->count);
    }
    return true;
}

/* The contenders that are left, and the exceptions to the plan. */
static bool list_finalists(top_job *job, uint32_t thread, const lrnn_open_query *question, uint32_t index) {
    lrnn_answerer *own = &job->answering.answerers[thread];
    selector *s = &job->selectors[thread];
    lrnn_words *columns = own->listed;
    cut_down(&s->shortlists[index], job->options->count);
    columns->count = s->finalists.count = 0;
    if (!LRNN_RESERVE(&own->heap, *columns, (size_t)s->shortlists[index].list.count + question->entry_count + 1))
        return false;
    for (uint32_t i = 0; i < s->shortlists[index].list.count; i++)
        columns->items[columns->count++] = s->shortlists[index].list.items[i].column;
    for (uint32_t i = 0; i < question->entry_count; i++)
        if (question->entries[i].kind == LRNN_ENTRY_WHOLE && has_type(job, own, question, question->entries[i].column))
            columns->items[columns->count++] = question->entries[i].column;
    if (!LRNN_RESERVE(&own->heap, own->standings, (size_t)columns->count + 1) ||
        !LRNN_RESERVE(&own->heap, s->constants, (size_t)columns->count * question->arity + 1) ||
        !lrnn_score_exactly(own->standings.items, &own->findings, &own->asker, question, columns->items,
                            columns->count))
        return false;
    for (uint32_t i = 0; i < columns->count; i++) {
        uint32_t *constants = s->constants.items + (size_t)i * question->arity;
        memcpy(constants, question->atom + 1, question->arity * sizeof *constants);
        constants[question->gap.place - 1] = columns->items[i];
        const finalist made = {own->standings.items[i], database_of(own), constants, question->arity};
        if (made.standing.is_derivable && !LRNN_PUSH(&own->heap, s->finalists, made))
            return false;
    }
    return true;
}

static bool select_by_plan(top_job *job, uint32_t thread, lrnn_open_query *questions, uint32_t count) {
    lrnn_sweeper *sweeper = &job->answering.answerers[thread].sweeper;
    for (shortlist *kept = job->selectors[thread].shortlists; kept < job->selectors[thread].shortlists + count;
         kept++) {
        kept->list.count = 0;
        kept->level = -INFINITY;
        kept->room = 2 * (size_t)job->options->count;
    }
    bool ok = lrnn_begin_sweep(sweeper, questions, count, job->answering.questions.pitch);
    for (uint32_t tile = 0; ok && tile < sweeper->tile_count; tile++) {
        lrnn_score_tile(sweeper, tile);
        for (uint32_t i = 0; ok && i < count; i++)
            ok = add_contenders(job, thread, &questions[i], i, tile);
    }
    for (uint32_t i = 0; ok && i < count; i++)
        ok = list_finalists(job, thread, &questions[i], i) && keep_best(job, thread, &questions[i]);
    return ok;
}

static bool select_turn(void *user, uint32_t thread, lrnn_open_query *questions, uint32_t count) {
    top_job *job = user;
    lrnn_answerer *own = &job->answering.answerers[thread];
    for (uint32_t done; count > 0; questions += done, count -= done) {
        done = questions->plan ? lrnn_survey(&own->findings, &own->asker, questions, count) : 1;
        if (done == 0 ||
            !(questions->plan ? select_by_plan(job, thread, questions, done) : ask_plainly(job, thread, questions)))
            return false;
    }
    return true;
}

/* ---- The queries of an example ---- */

static bool read_queries(top_job *job, lrnn_heap *heap, const lrnn_model *model, const lrnn_grounder *grounder) {
    uint32_t types[1 + LRNN_MAX_ARITY] = {0};
    lrnn_query_cursor cursor = {0};
    for (const uint32_t *atom; (atom = lrnn_next_asked(types + 1, grounder, &cursor));) {
        const lrnn_predicate *predicate = &model->predicates[*atom];
        if (lrnn_size(predicate->shape) != 1)
            return lrnn_fail(&heap->error, LRNN_BAD_INPUT,
                             "the best answers need values that can be put in order, but '%.200s/%u' is no scalar",
                             predicate->name, predicate->arity);
        for (uint32_t i = 0; i <= predicate->arity; i++)
            if (!LRNN_PUSH(heap, job->atoms, atom[i]) || !LRNN_PUSH(heap, job->types, types[i]))
                return false;
    }
    return true;
}

static bool add_question(top_job *job, uint32_t start) {
    lrnn_questions *questions = &job->answering.questions;
    const uint32_t *atom = job->atoms.items + start, arity = lrnn_atom_arity(&job->knowledge, atom);
    uint32_t variables = 0, place = 0;
    for (uint32_t i = 1; i <= arity; i++) {
        variables += atom[i] >= LRNN_VARIABLE(0);
        place = atom[i] >= LRNN_VARIABLE(0) ? i : place;
    }
    if (!LRNN_PUSH(questions->heap, job->asked, (asked_query){.atom = atom, .types = job->types.items + start}))
        return false;
    if (variables == 1 && (place == 1 || place == arity))
        return lrnn_add_question(questions, &job->answering.answerers->asker, atom,
                                 place == 1 ? LRNN_FIRST_SIDE : LRNN_LAST_SIDE, false);
    const lrnn_open_query plain = {
        .atom = atom, .arity = arity, .number = questions->list.count, .is_alone = variables == 0};
    return LRNN_PUSH(questions->heap, questions->list, plain);
}

static bool pass_answers(top_job *job, uint32_t first_query) {
    for (uint32_t i = 0; i < job->asked.count; i++) {
        for (uint32_t k = 0; k < job->asked.items[i].answer_count; k++) {
            lrnn_best_answer answer = job->asked.items[i].answers[k];
            answer.query = first_query + i;
            if (!job->options->take(job->options->user, &answer))
                return false;
        }
    }
    for (uint32_t thread = 0; thread < job->answering.threads; thread++)
        lrnn_arena_clear(&job->answering.answerers[thread].heap, &job->selectors[thread].results);
    return true;
}

static bool answer_queries(uint32_t *query_count, top_job *job) {
    const uint32_t by_answers = 1 + ANSWERS_AT_ONCE / job->options->count;
    for (uint32_t start = 0; start < job->atoms.count; *query_count += job->asked.count) {
        job->answering.questions.list.count = job->asked.count = 0;
        for (; start < job->atoms.count && job->asked.count < QUERIES_AT_ONCE && job->asked.count < by_answers;
             start += 1 + lrnn_atom_arity(&job->knowledge, job->atoms.items + start))
            if (!add_question(job, start))
                return false;
        if (!lrnn_take_turns(&job->answering, select_turn, job) || !pass_answers(job, *query_count))
            return false;
    }
    return true;
}

static void free_selectors(top_job *job) {
    for (uint32_t thread = 0; job->selectors && thread < job->answering.threads; thread++) {
        lrnn_heap *heap = &job->answering.answerers[thread].heap;
        selector *s = &job->selectors[thread];
        for (int row = 0; row < LRNN_SWEEP_ROWS; row++)
            LRNN_FREE(heap, s->shortlists[row].list);
        LRNN_FREE(heap, s->finalists);
        LRNN_FREE(heap, s->constants);
        LRNN_FREE(heap, s->spelling);
        lrnn_arena_free(heap, &s->results);
    }
}

/* Until weights have been trained, an embedded atom gets its first value when it is met, which moves the weights. That
 * is done on a copy, by one thread. */
bool lrnn_find_best_answers(uint32_t *query_count, const lrnn_learner *learner, const lrnn_grounder *grounder,
                            const lrnn_top_options *options) {
    lrnn_heap *heap = learner->heap;
    const lrnn_model *model = learner->parameters->model;
    const bool adopts = model->embedding_count && !learner->parameters->new_atoms_are_zero;
    const uint32_t threads = adopts ? 1 : learner->settings.threads;
    lrnn_parameters *parameters = adopts ? lrnn_parameters_copy(learner->parameters) : learner->parameters;
    top_job job = {.options = options};
    lrnn_arena arena = {0};
    const lrnn_facts *facts = lrnn_keep_facts(heap, &arena, grounder);
    *query_count = 0;
    if (!parameters)
        lrnn_fail(&heap->error, LRNN_NO_MEMORY, "out of memory");
    if (!parameters || !facts || !read_queries(&job, heap, model, grounder) || job.atoms.count == 0)
        goto done;
    if (!lrnn_build_knowledge_of_facts(&job.knowledge, heap, parameters, facts, &job.atoms, options->known,
                                       options->known_count))
        goto done;
    job.knowledge.adopts = adopts;
    if (lrnn_answering_start(&job.answering, heap, parameters, &job.knowledge, threads))
        job.selectors = lrnn_allocate(heap, threads * sizeof *job.selectors);
    if (job.selectors)
        answer_queries(query_count, &job);
done:
    free_selectors(&job);
    lrnn_release(heap, job.selectors, threads * sizeof *job.selectors);
    lrnn_answering_stop(&job.answering);
    lrnn_knowledge_free(&job.knowledge);
    LRNN_FREE(heap, job.atoms);
    LRNN_FREE(heap, job.types);
    LRNN_FREE(heap, job.asked);
    lrnn_arena_free(heap, &arena);
    if (adopts)
        lrnn_parameters_free(parameters);
    return heap->error.status == LRNN_OK;
}
