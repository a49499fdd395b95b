/* What plan.c and plan_backward.c share: how to read operands, and what they know of each run. */
#ifndef LRNN_PLANNER_H
#define LRNN_PLANNER_H

#include "engine/plan.h"

enum {
    TILE_WORK = 1 << 15, /* some microseconds, on reals that stay in the second-level cache */
    RECENT_SLOTS = 256,
};

/* ---- Operands ---- */

/* Terms of one kind. Where a format has no kinds, its operands are terms of values without a factor. */
typedef struct {
    const uint32_t *words;
    uint32_t count, step, kind;
} term_list;

typedef struct {
    term_list lists[3];
    uint32_t list_count;
    const uint32_t *end;
} neuron_operands;

static inline uint32_t real_words(const lrnn_model *model) {
    return model->real_size / sizeof(uint32_t);
}

LRNN_ALWAYS_INLINE neuron_operands read_neuron(const uint32_t *words, const lrnn_stage *stage, uint32_t factor_words) {
    neuron_operands read;
    read.list_count = 0;
    if (stage->format == LRNN_OPERANDS_DATA) {
        const uint32_t n = *words++;
        words += n == LRNN_BORROWED ? 2 : n == LRNN_DENSE ? stage->size * factor_words : n * (1 + factor_words);
    } else if (stage->format == LRNN_OPERANDS_TERMS) {
        for (uint32_t kind = LRNN_TERMS_VALUE; kind <= stage->terms; kind *= 2) {
            if (!(stage->terms & kind))
                continue;
            const term_list list = {words + 1, *words, 1 + (kind == LRNN_TERMS_PRODUCT) + factor_words, kind};
            read.lists[read.list_count++] = list;
            words += 1 + (size_t)list.count * list.step;
        }
    } else {
        const uint32_t count = stage->format == LRNN_OPERANDS_ROWS ? *words++ * stage->arity : stage->arity;
        read.lists[read.list_count++] = (term_list){words, count, 1, LRNN_TERMS_VALUE};
        words += count + stage->is_random;
    }
    read.end = words;
    return read;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the first arguments are names to declare
#define FOR_EACH_LIST(list, read)                                                                                      \
    for (const term_list *list = (read).lists; list < (read).lists + (read).list_count; list++)

#define FOR_EACH_TERM(term, list)                                                                                      \
    for (const uint32_t *term = (list)->words; term < (list)->words + (size_t)(list)->count * (list)->step;            \
         term += (list)->step)
// NOLINTEND(bugprone-macro-parentheses)

/* The x of a term that is no weight alone. */
static inline uint32_t value_in(const uint32_t *term, const term_list *list) {
    return term[list->kind == LRNN_TERMS_PRODUCT];
}

/* Then those are its first terms. */
static inline bool sums_values(const lrnn_stage *stage) {
    return stage->is_sum && stage->terms & LRNN_TERMS_VALUE;
}

static inline uint32_t word_count(const lrnn_schedule *schedule, uint32_t run) {
    const lrnn_run *runs = lrnn_runs(schedule);
    return (run + 1 < schedule->run_count ? runs[run + 1].operands : schedule->operand_count) - runs[run].operands;
}

/* ---- The planner ---- */

typedef struct {
    uint32_t first, end, pitch; /* of its values */
    uint32_t neuron;            /* the number of its first */
    uint32_t place;             /* where its values really lie */
    uint32_t last_reader;       /* going forward; LRNN_NONE if its values must outlast that pass */
    bool learns;                /* a weight lies beneath it, or in it */
    bool is_read;               /* going backward, by some kernel */
    bool is_source;             /* of the mirror being planned */
} run_facts;

/* Memory that is in use until this run has had its turn. */
typedef struct {
    uint64_t first, end;
    uint32_t last_run;
} region;

/* For a neuron, by its number, or for a weight, by its offset. */
typedef struct {
    uint32_t target, offset;
    uint32_t factor[2];
} message;

typedef LRNN_ARRAY(message) message_list;

struct lrnn_planner {
    const lrnn_schedule *schedule;
    const uint32_t *operands;
    LRNN_ARRAY(run_facts) runs;
    LRNN_ARRAY(region) regions; /* going backward, in the order of their offsets */
    message_list to_neurons;
    message_list to_weights[2]; /* of the run at hand: from terms of weights, and from products */
    LRNN_ARRAY(uint64_t) keys;
    uint32_t one[2];       /* as a factor */
    uint32_t found;        /* the run of the last value that was looked up */
    uint32_t first_source; /* the earliest run that the one at hand has sent to */
    uint32_t recent[RECENT_SLOTS];
};

static inline run_facts *run_of(lrnn_planner *p, uint32_t offset) {
    run_facts *runs = p->runs.items;
    if (offset < runs[p->found].first || offset >= runs[p->found].end) {
        p->found = 0;
        for (uint32_t end = p->runs.count; end - p->found > 1;) {
            const uint32_t middle = p->found + (end - p->found) / 2;
            *(runs[middle].first <= offset ? &p->found : &end) = middle;
        }
    }
    return &runs[p->found];
}

uint64_t lrnn_work_of_run(const lrnn_model *model, const lrnn_schedule *schedule, uint32_t number);

/* Takes a tile off the front of a run. A tile owns whole blocks, as a run does. `messages` has the number of each
 * neuron's, or is NULL. */
lrnn_run lrnn_cut_tile(lrnn_run *rest, const lrnn_model *model, const uint32_t *operands, const uint32_t *messages);

/* After the forward pass is planned. */
bool lrnn_plan_backward(lrnn_plan *plan);

#endif
