/* What the steps of a training set keep, and what those on the CPU (step.c) and on a device (device_step.c) share.
 * It is only for those files. */
#ifndef LRNN_STEPPER_H
#define LRNN_STEPPER_H

#include "train/cones.h"

enum { MOST_SHARDS = 16, CACHE_LINE = 64 };

typedef struct lrnn_device_steps lrnn_device_steps;

/* What one thread keeps. */
typedef struct {
    lrnn_heap heap;
    lrnn_evaluator *evaluator;
    lrnn_cutter cutter;
    LRNN_ARRAY(lrnn_loss_term) terms; /* of the pass at hand */
    LRNN_ARRAY(double) scratch;
} worker;

typedef struct {
    const lrnn_group *groups; /* its examples */
    uint32_t group_count;
    lrnn_reals gradient;
    LRNN_ARRAY(lrnn_touch) touches; /* of its passes, merged */
    uint32_t *touch_of_block;       /* its number plus 1, or 0 */
    double loss_sum;
    const lrnn_error *error; /* NULL unless it failed */
    char apart[CACHE_LINE];  /* from the next, which another thread writes */
} shard;

struct lrnn_stepper {
    lrnn_training_set *set;
    lrnn_heap *heap;
    const lrnn_model *model;
    const lrnn_dataset *dataset;
    uint32_t block_count; /* of the weights at the start, which covers all that the dataset touches */
    lrnn_cones cones;     /* only without negatives */
    LRNN_ARRAY(worker) workers;
    double alone_until;                /* a time before which one thread does all the work */
    lrnn_sampler sampler;              /* only with negatives that are drawn */
    lrnn_all_negatives *all_negatives; /* or NULL */
    lrnn_device_steps *on_device;      /* or NULL */

    /* Of the step at hand. */
    lrnn_optimiser *optimiser;
    const uint32_t *queries;
    uint32_t count;
    double *loss_sum;
    lrnn_batch batch;
    const uint32_t *grouped; /* the queries that `batch` was gathered from: all, or those that this rank holds */
    uint32_t shard_count;
    shard shards[MOST_SHARDS]; /* the first also takes the sum of them all */
    void *gradients[MOST_SHARDS];
    const lrnn_update *update;
    uint64_t updated_blocks;

    /* Only under MPI. */
    lrnn_allreduce *reducer;
    LRNN_ARRAY(bool) is_here; /* for each query */
    lrnn_words own_queries;
};

/* After a failure, which may be a worker's or already the stepper's own. */
static inline bool fail_with(lrnn_stepper *s, const lrnn_error *of_worker) {
    lrnn_pass_error(&s->heap->error, of_worker);
    return false;
}

/* ---- The schedule of a pass ---- */

/* Groups by example those queries of the step whose networks this rank holds. */
bool lrnn_gather_step(lrnn_stepper *s);

/* Draws the masks of dropout, and the neighbours. */
static inline uint64_t seed_of_pass(const lrnn_optimiser *optimiser, uint32_t example) {
    const uint64_t mixed = (optimiser->settings.seed * 0x9e3779b97f4a7c15u + optimiser->steps) * 0xbf58476d1ce4e5b9u;
    return (((mixed ^ mixed >> 31) + example) * 0x94d049bb133111ebu | 1) - optimiser->masks_by_place;
}

/* The terms are sorted. A batch from the C API may repeat a query, and then lacks another. */
static inline bool is_full_batch(const lrnn_stepper *s, const lrnn_loss_term *terms, uint32_t count) {
    bool is_full = count == s->set->queries->queries.count;
    for (uint32_t i = 1; is_full && i < count; i++)
        is_full = terms[i].query != terms[i - 1].query;
    return is_full;
}

/* It also lists the worker's terms, one for each query. NULL on failure. */
LRNN_ALWAYS_INLINE const lrnn_schedule *schedule_pass(lrnn_stepper *s, worker *w, const lrnn_group *group,
                                                      uint64_t seed) {
    if (!LRNN_RESERVE(&w->heap, w->terms, group->count))
        return NULL;
    if (s->set->settings.negatives)
        return lrnn_ground_with_negatives(w->terms.items, &s->sampler, &s->set->negatives, s->queries, s->count, seed);
    const uint32_t query = s->grouped[group->first];
    if (group->count == 1 && s->cones.plans[query].schedule) {
        w->terms.items[0] = (lrnn_loss_term){query, s->dataset->queries[query].output == LRNN_NONE ? LRNN_NONE : 0, 0};
        return s->cones.plans[query].schedule;
    }
    const lrnn_schedule *schedule =
        lrnn_cut_pass(w->terms.items, &w->cutter, &s->cones, &(lrnn_pass_queries){group, &s->batch, s->grouped, seed});
    if (schedule && !s->cones.sampled && is_full_batch(s, w->terms.items, group->count))
        lrnn_name_schedule(w->evaluator, 1); /* it is the same in each epoch */
    return schedule;
}

/* ---- The update ---- */

static inline void merge_touches(shard *part, const lrnn_touch *touches, uint32_t count) {
    for (const lrnn_touch *touch = touches; touch < touches + count; touch++) {
        uint32_t *number = &part->touch_of_block[touch->block];
        if (*number) {
            part->touches.items[*number - 1].lanes |= touch->lanes;
        } else {
            part->touches.items[part->touches.count++] = *touch;
            *number = part->touches.count;
        }
    }
}

static inline void forget_touches(shard *part) {
    for (uint32_t t = 0; t < part->touches.count; t++)
        part->touch_of_block[part->touches.items[t].block] = 0;
    part->touches.count = 0;
}

/* Queries that cannot be derived have no gradient, though their negatives may. */
static inline bool has_gradient(const lrnn_stepper *s) {
    for (uint32_t i = 0; i < s->count; i++)
        if (s->dataset->queries[s->queries[i]].is_derivable)
            return true;
    return s->set->settings.negatives;
}

/* Adds up the losses and the touches of the shards, and those of all ranks. Their gradients are left to the update,
 * unless they must travel. */
bool lrnn_join_shards(lrnn_update *update, lrnn_stepper *s);

/* ---- On a device ---- */

/* Sets `on_device`, if the settings name a device and it can serve. Stop it even if this fails. */
bool lrnn_start_on_device(lrnn_stepper *s, bool only_measures, uint32_t batch);
void lrnn_stop_on_device(lrnn_stepper *s);

/* Steps go between these two, and only the second waits for the device. It follows even if they fail. */
bool lrnn_begin_device_steps(lrnn_stepper *s);
bool lrnn_step_on_device(lrnn_stepper *s);
bool lrnn_end_device_steps(lrnn_stepper *s);

void lrnn_rest_device_steps(lrnn_stepper *s);

#endif
