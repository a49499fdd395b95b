/* Takes many questions through their tables, for weights that stay as they are. They go in waves, each with as many
 * tables as memory allows, and threads take turns within a wave. */
#include "score/questions.h"

#include "base/threads.h"

enum {
    MOST_WAVE_QUESTIONS = 1 << 14,
    MOST_WAVE_REALS = 1 << 24, /* of their vectors */
    LEAST_TURNS = 16,          /* of a wave, so that threads have work */
    LEAST_TURN_QUESTIONS = 6,
};

bool lrnn_start_answerer(lrnn_answering *answering, uint32_t thread) {
    lrnn_answerer *own = &answering->answerers[thread];
    if (!own->asker.heap) {
        own->heap.allocator = answering->heap->allocator;
        own->findings.pass.heap = &own->heap;
        own->sweeper = (lrnn_sweeper){.heap = &own->heap, .model = answering->knowledge->model};
        lrnn_query_grounder_start(&own->asker, &own->heap, answering->parameters, answering->knowledge);
    }
    return own->heap.error.status == LRNN_OK;
}

bool lrnn_answering_start(lrnn_answering *answering, lrnn_heap *heap, lrnn_parameters *parameters,
                          const lrnn_knowledge *knowledge, uint32_t threads) {
    *answering = (lrnn_answering){heap,
                                  parameters,
                                  knowledge,
                                  threads,
                                  .questions.heap = heap,
                                  .tables = {.heap = heap, .knowledge = knowledge, .threads = threads}};
    answering->answerers = lrnn_allocate(heap, threads * sizeof *answering->answerers);
    return answering->answerers &&
           (lrnn_start_answerer(answering, 0) || lrnn_pass_error(&heap->error, &answering->answerers->heap.error));
}

void lrnn_answering_stop(lrnn_answering *answering) {
    if (!answering->answerers)
        return;
    for (lrnn_answerer *own = answering->answerers; own < answering->answerers + answering->threads; own++) {
        lrnn_query_grounder_stop(&own->asker);
        lrnn_findings_free(&own->findings);
        lrnn_sweeper_free(&own->sweeper);
        for (int row = 0; row < LRNN_SWEEP_ROWS; row++)
            LRNN_FREE(&own->heap, own->listed[row]);
        LRNN_FREE(&own->heap, own->standings);
    }
    lrnn_release(answering->heap, answering->answerers, answering->threads * sizeof *answering->answerers);
    lrnn_tables_free(&answering->tables);
    lrnn_questions_free(&answering->questions);
}

typedef struct {
    lrnn_answering *answering;
    lrnn_open_query *questions;
    lrnn_turn_work *work;
    void *user;
} wave;

/* A turn starts from the bookmark, as the order of a sum depends on which neurons a grounder already has. */
static const lrnn_error *take_turn(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    const wave *job = user;
    lrnn_answerer *own = &job->answering->answerers[thread];
    const lrnn_float_mode mode = lrnn_flush_denormals();
    bool ok = lrnn_start_answerer(job->answering, thread) && lrnn_hide_atom(&own->asker, NULL);
    own->findings.is_for_order = true;
    for (uint32_t count; ok && first < end; first += count) {
        count = lrnn_count_alike(job->questions + first, end - first);
        ok = job->work(job->user, thread, job->questions + first, count);
    }
    lrnn_restore_float_mode(mode);
    return ok ? NULL : &own->heap.error;
}

/* Returns how many questions from `first` on it has given their tables, or 0 on failure. */
static uint32_t prepare_wave(lrnn_answering *answering, uint32_t first) {
    lrnn_questions *questions = &answering->questions;
    const size_t by_reals = 1 + MOST_WAVE_REALS / (1 + lrnn_most_vector_reals(answering->knowledge->model));
    uint32_t most = questions->list.count - first, count = 0;
    most = most < MOST_WAVE_QUESTIONS ? most : MOST_WAVE_QUESTIONS;
    most = most < by_reals ? most : (uint32_t)by_reals;
    lrnn_release_tables(&answering->tables);
    if (!lrnn_lay_out_questions(questions, answering->knowledge->model, first, most))
        return 0;
    for (; count < most && (count == 0 || !lrnn_has_many_tables(&answering->tables)); count++)
        if (!lrnn_find_tables(&answering->tables, &answering->answerers->asker, &questions->list.items[first + count]))
            return 0;
    const bool ok = lrnn_fill_tables(&answering->tables, answering->parameters, 0, false) &&
                    lrnn_measure_tables(&answering->tables, true);
    return ok ? count : 0;
}

bool lrnn_take_turns(lrnn_answering *answering, lrnn_turn_work *work, void *user) {
    if (!lrnn_sort_questions(&answering->questions, answering->knowledge->model))
        return false;
    for (uint32_t first = 0, count; first < answering->questions.list.count; first += count) {
        if (!(count = prepare_wave(answering, first)))
            return false;
        uint32_t turn = count / LEAST_TURNS < LEAST_TURN_QUESTIONS ? LEAST_TURN_QUESTIONS : count / LEAST_TURNS;
        turn = turn < LRNN_SWEEP_ROWS ? turn : LRNN_SWEEP_ROWS;
        wave job = {answering, answering->questions.list.items + first, work, user};
        if (!lrnn_parallel_for(&answering->heap->error, count, turn, answering->threads, take_turn, &job))
            return false;
    }
    return true;
}
