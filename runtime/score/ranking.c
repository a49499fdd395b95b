/* Filtered ranks, by the model and by counting.
 *
 * A plan's products round otherwise than an atom's own network does. So they decide only the rivals that are surely
 * above or below the true atom, and the few that come near it are evaluated by their networks. The ranks are therefore
 * those that asking for each atom would give, ties included. */
#include "score/ranking.h"

#include "score/questions.h"

#include <math.h>

typedef struct {
    const lrnn_learner *learner;
    lrnn_knowledge knowledge;
    lrnn_answering answering;
    LRNN_ARRAY(double) ranks; /* by the numbers of the questions */
} ranking;

/* ---- By the model ---- */

static lrnn_standing own_standing(const lrnn_open_query *question) {
    const lrnn_entry *entry = lrnn_find_entry(question, question->own);
    return entry ? entry->standing : (lrnn_standing){0};
}

/* The places lost to the whole entries, and to the rivals that are neither those nor among the `present` others. */
static double places_behind_entries(const lrnn_open_query *question, uint32_t present) {
    const lrnn_standing own = own_standing(question);
    double places = 0;
    for (uint32_t i = 0; i < question->entry_count; i++) {
        const lrnn_entry *entry = &question->entries[i];
        if (entry->kind != LRNN_ENTRY_WHOLE || entry->column == question->own)
            continue;
        places += lrnn_places_behind(own, entry->standing);
        present++;
    }
    return places + (question->rival_count - present) * lrnn_places_behind(own, (lrnn_standing){0});
}

/* The true atom as the rows of a sweep see it. */
typedef struct {
    double level;
    bool is_argument; /* of the last function, which tells apart values that have saturated */
    uint32_t present, above;
} contest;

/* An atom that has been folded into a constant has no argument. */
static contest begin_contest(const lrnn_open_query *question) {
    const lrnn_standing own = own_standing(question);
    const bool has_argument = !own.is_derivable || own.link == LRNN_LINK_SIGMOID || own.argument != own.stored;
    contest made = {.is_argument = question->plan->ends_saturating && has_argument};
    made.level = !own.is_derivable ? -INFINITY : made.is_argument ? own.argument : lrnn_value_of(own);
    return made;
}

/* Counts the rivals that are surely above, and lists those that are near. */
static bool sweep_rivals(contest *contests, lrnn_answerer *own, uint32_t count) {
    lrnn_sweeper *sweeper = &own->sweeper;
    const lrnn_score_kernels *kernels = sweeper->row.plan->kernels;
    for (uint32_t tile = 0; tile < sweeper->tile_count; tile++) {
        lrnn_score_tile(sweeper, tile);
        for (uint32_t i = 0; i < count; i++) {
            lrnn_score_row *row = lrnn_row_of(sweeper, i, contests[i].is_argument);
            lrnn_score_tally tally;
            kernels->bound(row);
            kernels->tally(&tally, row, contests[i].level, false);
            contests[i].present += tally.present;
            contests[i].above += tally.above;
            for (uint32_t k = 0; k < tally.listed; k++)
                if (!LRNN_PUSH(&own->heap, own->listed[i], tile * LRNN_TILE + tally.columns[k]))
                    return false;
        }
    }
    return true;
}

static bool rank_by_plan(ranking *job, lrnn_answerer *own, lrnn_open_query *questions, uint32_t count) {
    contest contests[LRNN_SWEEP_ROWS];
    for (uint32_t i = 0; i < count; i++) {
        contests[i] = begin_contest(&questions[i]);
        own->listed[i].count = 0;
    }
    if (!lrnn_begin_sweep(&own->sweeper, questions, count, job->answering.questions.pitch) ||
        !sweep_rivals(contests, own, count))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        const lrnn_words near = own->listed[i];
        double *rank = &job->ranks.items[questions[i].number];
        *rank = 1 + contests[i].above + places_behind_entries(&questions[i], contests[i].present);
        if (near.count == 0)
            continue;
        if (!LRNN_RESERVE(&own->heap, own->standings, (size_t)near.count + 1) ||
            !lrnn_score_exactly(own->standings.items, &own->findings, &own->asker, &questions[i], near.items,
                                near.count))
            return false;
        for (uint32_t k = 0; k < near.count; k++)
            *rank += lrnn_places_behind(own->standings.items[near.count], own->standings.items[k]);
    }
    return true;
}

static bool rank_turn(void *user, uint32_t thread, lrnn_open_query *questions, uint32_t count) {
    ranking *job = user;
    lrnn_answerer *own = &job->answering.answerers[thread];
    for (uint32_t done; count > 0; questions += done, count -= done) {
        done = lrnn_survey(&own->findings, &own->asker, questions, count);
        if (done == 0 || (questions->plan && !rank_by_plan(job, own, questions, done)))
            return false;
        for (uint32_t i = 0; !questions->plan && i < done; i++)
            job->ranks.items[questions[i].number] = 1 + places_behind_entries(&questions[i], 0);
        lrnn_progress report = {.phase = LRNN_PHASE_RANKING};
        if (!lrnn_report_progress(job->learner->monitor, &own->heap.error, &report, done))
            return false;
    }
    return true;
}

/* ---- By counting ---- */

/* A group is a predicate, a side and middle arguments. */
typedef struct {
    lrnn_heap *heap;
    const lrnn_knowledge *knowledge;
    lrnn_names ranked, groups;
    LRNN_ARRAY(uint64_t) mentions; /* a group, then a constant; sorted */
    LRNN_ARRAY(uint64_t) counts;   /* a group, then how many mentions one of its constants has; sorted */
} counting;

static uint32_t bytes_of(const counting *c, const uint32_t *atom) {
    return (1 + lrnn_atom_arity(c->knowledge, atom)) * (uint32_t)sizeof *atom;
}

/* In the high half. */
static uint64_t group_of(counting *c, const uint32_t *atom, lrnn_side side) {
    uint32_t words[1 + LRNN_MAX_ARITY];
    memcpy(words, atom, bytes_of(c, atom));
    words[1] = words[lrnn_atom_arity(c->knowledge, atom)] = side;
    return (uint64_t)lrnn_names_add(c->heap, &c->groups, (const char *)words, bytes_of(c, atom)) << 32;
}

static void count_training(counting *c, const lrnn_selection *known) {
    for (uint32_t i = 0; i < known->queries.count; i++) {
        const lrnn_query *query = lrnn_selected(known, i);
        uint32_t atom[1 + LRNN_MAX_ARITY];
        if (known->queries.items[i] >= known->dataset->parts->count || !lrnn_is_true(query) ||
            !lrnn_find_atom_of(atom, c->knowledge, query) ||
            lrnn_names_find(&c->ranked, (const char *)atom, bytes_of(c, atom)) != LRNN_NONE)
            continue;
        for (lrnn_side side = 0; side < LRNN_SIDE_COUNT; side++)
            (void)LRNN_PUSH(c->heap, c->mentions, group_of(c, atom, side) | atom[lrnn_side_place(query->arity, side)]);
    }
}

/* How many of the sorted keys are below this one. */
static uint32_t keys_below(const uint64_t *keys, uint32_t count, uint64_t key) {
    uint32_t first = 0;
    while (first < count) {
        const uint32_t middle = first + (count - first) / 2;
        if (keys[middle] < key)
            first = middle + 1;
        else
            count = middle;
    }
    return first;
}

#define KEYS_BETWEEN(array, least, end)                                                                                \
    (keys_below((array).items, (array).count, end) - keys_below((array).items, (array).count, least))

static double rank_by_counts(counting *c, const lrnn_open_query *question) {
    const uint64_t group = group_of(c, question->atom, question->side), next_group = group + ((uint64_t)1 << 32);
    const uint64_t own_key = group | question->atom[question->gap.place];
    const uint32_t own = KEYS_BETWEEN(c->mentions, own_key, own_key + 1);
    const uint32_t above = KEYS_BETWEEN(c->counts, group + own + 1, next_group);
    const uint32_t tied = own ? KEYS_BETWEEN(c->counts, group + own, group + own + 1)
                              : c->knowledge->candidates[question->side].count - above;
    double rank = 1 + above + tied * lrnn_places_lost(own, own);
    for (const uint64_t *filler = question->gap.first; filler < question->gap.end; filler++)
        rank -= lrnn_places_lost(own,
                                 KEYS_BETWEEN(c->mentions, group | (uint32_t)*filler, (group | (uint32_t)*filler) + 1));
    return rank;
}

static bool rank_by_counting(ranking *job, const lrnn_selection *known, size_t known_count) {
    const lrnn_questions *questions = &job->answering.questions;
    counting c = {.heap = job->learner->heap, .knowledge = &job->knowledge};
    for (uint32_t i = 0; i < questions->list.count; i++)
        lrnn_names_add(c.heap, &c.ranked, (const char *)questions->list.items[i].atom,
                       bytes_of(&c, questions->list.items[i].atom));
    for (size_t k = 0; k < known_count && c.mentions.count == 0; k++)
        count_training(&c, &known[k]);
    lrnn_sort_keys(c.mentions.items, c.mentions.count);
    for (uint32_t first = 0, end = 0; first < c.mentions.count; first = end) {
        while (end < c.mentions.count && c.mentions.items[end] == c.mentions.items[first])
            end++;
        (void)LRNN_PUSH(c.heap, c.counts, (c.mentions.items[first] & ~(uint64_t)UINT32_MAX) | (end - first));
    }
    lrnn_sort_keys(c.counts.items, c.counts.count);
    for (uint32_t i = 0; i < questions->list.count; i++)
        job->ranks.items[questions->list.items[i].number] = rank_by_counts(&c, &questions->list.items[i]);
    lrnn_names_free(c.heap, &c.ranked);
    lrnn_names_free(c.heap, &c.groups);
    LRNN_FREE(c.heap, c.mentions);
    LRNN_FREE(c.heap, c.counts);
    return c.heap->error.status == LRNN_OK;
}

/* ---- The whole ---- */

static bool add_questions(ranking *job, const lrnn_selection *queries) {
    lrnn_questions *questions = &job->answering.questions;
    for (lrnn_side side = 0; side < LRNN_SIDE_COUNT; side++)
        for (uint32_t i = 0; lrnn_is_replaced(&job->learner->settings, side) && i < queries->queries.count; i++)
            if (lrnn_is_true(lrnn_selected(queries, i)) &&
                !lrnn_add_question(questions, &job->answering.answerers->asker,
                                   lrnn_atom_of(&job->knowledge, queries->queries.items[i]), side, true))
                return false;
    if (questions->list.count == 0)
        return lrnn_fail(&questions->heap->error, LRNN_BAD_INPUT, "no query is true, so there is none to rank");
    return LRNN_RESERVE(questions->heap, job->ranks, questions->list.count);
}

bool lrnn_rank_queries(lrnn_figures *figures, const lrnn_learner *learner, const lrnn_selection *queries,
                       const lrnn_selection *known, size_t known_count) {
    ranking job = {.learner = learner};
    figures->query_count = queries->queries.count;
    if (!lrnn_build_knowledge(&job.knowledge, learner->heap, learner->parameters, queries, known, known_count))
        goto done;
    if (!lrnn_answering_start(&job.answering, learner->heap, learner->parameters, &job.knowledge,
                              learner->settings.threads) ||
        !add_questions(&job, queries))
        goto done;
    const uint32_t count = job.answering.questions.list.count;
    if (learner->monitor) {
        learner->monitor->done = 0;
        learner->monitor->total = count;
    }
    if (!lrnn_take_turns(&job.answering, rank_turn, &job))
        goto done;
    lrnn_measure_ranks(figures->model, job.ranks.items, count);
    if (rank_by_counting(&job, known, known_count))
        lrnn_measure_ranks(figures->baseline, job.ranks.items, count);
done:
    lrnn_answering_stop(&job.answering);
    lrnn_knowledge_free(&job.knowledge);
    LRNN_FREE(learner->heap, job.ranks);
    return learner->heap->error.status == LRNN_OK;
}
