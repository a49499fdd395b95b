/* The work goes in tiles of some contests by some candidates: small enough to stay in the cache, and square enough that
 * what lies beneath each query and each candidate is shared by many. */
#include "score/score.h"

#include "base/threads.h"
#include "score/knowledge.h"

enum { TILE_CONTESTS = 64, TILE_CANDIDATES = 32 };

/* One true atom against the candidates for one side. */
typedef struct {
    const uint32_t *atom;
    uint32_t place;
    lrnn_fillers fillers;
    uint32_t rivals, better, tied;
} contest;

typedef struct {
    lrnn_parameters *parameters;
    const lrnn_selection *queries;
    lrnn_monitor *monitor;
    lrnn_knowledge knowledge;
    lrnn_words atoms;
    LRNN_ARRAY(contest) contests;
} tournament;

static int compare_numbers(double a, double b) {
    return (a > b) - (a < b);
}

/* What cannot be derived comes last. Equal values go by their margins, as under the curves of score/metrics.h. */
static int compare_outputs(const lrnn_evaluator *evaluator, const lrnn_output *a, const lrnn_output *b) {
    if (a->value == LRNN_NONE || b->value == LRNN_NONE)
        return (a->value != LRNN_NONE) - (b->value != LRNN_NONE);
    const lrnn_output *outputs[] = {a, b};
    double values[2], margins[2];
    for (int i = 0; i < 2; i++) /* two logits need no sigmoid */
        (a->link == b->link ? lrnn_read_stored : lrnn_read_output)(&values[i], evaluator, outputs[i]);
    if (values[0] != values[1])
        return compare_numbers(values[0], values[1]);
    for (int i = 0; i < 2; i++) {
        double argument;
        lrnn_read_argument(&argument, evaluator, outputs[i]);
        lrnn_find_margins(&margins[i], &values[i], &argument, 1, LRNN_LINK_NONE);
    }
    return compare_numbers(margins[0], margins[1]);
}

static bool play_tile(lrnn_inquiry *inquiry, contest *contests, uint32_t count, const uint32_t *candidates,
                      uint32_t candidate_count) {
    uint32_t rivals[TILE_CONTESTS] = {0};
    for (uint32_t i = 0; i < count; i++) {
        if (!lrnn_inquire(inquiry, contests[i].atom, 0, 0))
            return false;
        for (uint32_t k = 0; k < candidate_count; k++) {
            if (lrnn_is_filler(contests[i].fillers, candidates[k]))
                continue;
            if (!lrnn_inquire(inquiry, contests[i].atom, contests[i].place, candidates[k]))
                return false;
            rivals[i]++;
        }
    }
    const lrnn_schedule *schedule = lrnn_inquiry_forward(inquiry);
    if (!schedule || !lrnn_compute_arguments(inquiry->evaluator))
        return false;
    const lrnn_output *own = lrnn_outputs(schedule);
    for (uint32_t i = 0; i < count; own += 1 + rivals[i++]) {
        contests[i].rivals += rivals[i];
        for (uint32_t k = 1; k <= rivals[i]; k++) {
            const int order = compare_outputs(inquiry->evaluator, own + k, own);
            contests[i].better += order > 0;
            contests[i].tied += order == 0;
        }
    }
    return true;
}

static uint32_t at_most(uint32_t count, uint32_t most) {
    return count < most ? count : most;
}

static bool play_row(lrnn_inquiry *inquiry, const tournament *t, contest *contests, uint32_t count, lrnn_side side) {
    const lrnn_words *candidates = &t->knowledge.candidates[side];
    for (uint32_t first = 0; first < candidates->count; first += TILE_CANDIDATES) {
        const uint32_t width = at_most(candidates->count - first, TILE_CANDIDATES);
        lrnn_progress report = {.phase = LRNN_PHASE_RANKING};
        if (!play_tile(inquiry, contests, count, candidates->items + first, width) ||
            !lrnn_report_progress(t->monitor, &inquiry->heap.error, &report, (double)count * width))
            return false;
    }
    return true;
}

typedef struct {
    tournament *tournament;
    contest *contests;
    lrnn_side side;
    lrnn_work_queue queue;
    lrnn_error *error;
    pthread_mutex_t lock; /* of the error */
} side_job;

static void play_rows(void *user, uint32_t thread) {
    (void)thread;
    side_job *job = user;
    tournament *t = job->tournament;
    lrnn_inquiry inquiry;
    bool is_going = lrnn_inquiry_start(&inquiry, t->parameters, &t->knowledge, t->queries, &t->atoms);
    for (uint32_t first, end; is_going && lrnn_take_items(&first, &end, &job->queue);)
        is_going = play_row(&inquiry, t, job->contests + first, end - first, job->side);
    pthread_mutex_lock(&job->lock);
    if (!is_going)
        lrnn_fail(job->error, inquiry.heap.error.status, "%s", inquiry.heap.error.message);
    pthread_mutex_unlock(&job->lock);
    lrnn_inquiry_stop(&inquiry);
}

/* The contests from `first` on are all for one side. */
static bool play_side(tournament *t, lrnn_heap *heap, uint32_t first, lrnn_side side, uint32_t threads) {
    const uint32_t count = t->contests.count - first, rows = (count + TILE_CONTESTS - 1) / TILE_CONTESTS;
    side_job job = {.tournament = t,
                    .contests = t->contests.items + first,
                    .side = side,
                    .queue = {.count = count, .size = TILE_CONTESTS},
                    .error = &heap->error,
                    .lock = PTHREAD_MUTEX_INITIALIZER};
    lrnn_run_threads(at_most(threads, rows), play_rows, &job);
    return heap->error.status == LRNN_OK;
}

static bool add_contests(tournament *t, lrnn_heap *heap, lrnn_side side) {
    for (uint32_t i = 0; i < t->queries->queries.count; i++) {
        const uint32_t *atom = t->knowledge.words.items + t->atoms.items[t->queries->queries.items[i]];
        const contest entry = {.atom = atom,
                               .place = lrnn_side_place(t->knowledge.model, atom, side),
                               .fillers = lrnn_find_fillers(&t->knowledge, atom, side)};
        if (lrnn_is_true(lrnn_selected(t->queries, i)) && !LRNN_PUSH(heap, t->contests, entry))
            return false;
    }
    return t->contests.count || lrnn_fail(&heap->error, LRNN_BAD_INPUT, "no query is true, so there is none to rank");
}

static void measure_ranks(double *metrics, const tournament *t, bool is_baseline) {
    static const double most[] = {1, 3, 10};
    lrnn_mean reciprocal = {0}, hits[sizeof most / sizeof *most] = {{0}};
    for (const contest *c = t->contests.items; c < t->contests.items + t->contests.count; c++) {
        const double rank = is_baseline ? 1 + c->rivals / 2.0 : 1 + c->better + c->tied / 2.0;
        lrnn_mean_add(&reciprocal, 1 / rank);
        for (size_t k = 0; k < sizeof most / sizeof *most; k++)
            lrnn_mean_add(&hits[k], rank <= most[k]);
    }
    metrics[LRNN_METRIC_MRR] = lrnn_mean_of(reciprocal);
    for (size_t k = 0; k < sizeof most / sizeof *most; k++)
        metrics[LRNN_METRIC_HITS_AT_1 + k] = lrnn_mean_of(hits[k]);
}

static bool play_sides(tournament *t, lrnn_heap *heap, const lrnn_settings *settings) {
    const lrnn_side from = settings->corruption == LRNN_CORRUPT_LAST ? LRNN_LAST_SIDE : LRNN_FIRST_SIDE;
    const lrnn_side to = settings->corruption == LRNN_CORRUPT_FIRST ? LRNN_FIRST_SIDE : LRNN_LAST_SIDE;
    for (lrnn_side side = from; side <= to; side++) {
        const uint32_t first = t->contests.count;
        if (!add_contests(t, heap, side))
            return false;
        if (t->monitor && side == from) {
            const lrnn_words *candidates = t->knowledge.candidates;
            t->monitor->done = 0;
            t->monitor->total =
                t->contests.count * ((double)candidates[from].count + (to > from) * candidates[to].count);
        }
        if (!play_side(t, heap, first, side, settings->threads))
            return false;
    }
    return true;
}

bool lrnn_rank(lrnn_scores *scores, lrnn_heap *heap, lrnn_parameters *parameters, const lrnn_selection *queries,
               const lrnn_selection *known, size_t known_count, const lrnn_settings *settings, lrnn_monitor *monitor) {
    tournament t = {.parameters = parameters,
                    .queries = queries,
                    .monitor = monitor,
                    .knowledge = {.heap = heap, .model = parameters->model}};
    bool is_going = lrnn_add_knowledge(&t.knowledge, &t.atoms, queries);
    for (size_t i = 0; is_going && i < known_count; i++)
        is_going = lrnn_add_knowledge(&t.knowledge, NULL, &known[i]);
    is_going = is_going && lrnn_close_knowledge(&t.knowledge) && lrnn_reserve_blanks(parameters, &heap->error) &&
               play_sides(&t, heap, settings);
    if (is_going) {
        scores->mean.query_count = queries->queries.count;
        measure_ranks(scores->mean.model, &t, false);
        measure_ranks(scores->mean.baseline, &t, true);
    }
    lrnn_knowledge_free(&t.knowledge);
    LRNN_FREE(heap, t.atoms);
    LRNN_FREE(heap, t.contests);
    return is_going;
}
