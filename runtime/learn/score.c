#include "learn/score.h"

#include "engine/evaluate.h"
#include "learn/predict.h"

#include <float.h>
#include <math.h>
#include <string.h>

static bool is_sound(const lrnn_outcomes *outcomes) {
    return outcomes->heap->error.status == LRNN_OK;
}

/* ---- The objective ---- */

static void check_probabilities(lrnn_error *error, const lrnn_query *query) {
    for (const double *target = query->target; target < query->target + query->size; target++)
        if (*target < 0 || *target > 1)
            lrnn_fail(error, LRNN_BAD_INPUT,
                      "cross-entropy needs targets from 0 to 1, but the query %s on line %u has %g", query->text,
                      query->line, *target);
}

bool lrnn_choose_objective_of(lrnn_objective *objective, lrnn_outcomes *outcomes, const lrnn_loss *loss) {
    lrnn_census census = {0};
    bool has_link = false, lacks_link = false;
    lrnn_outcome o;
    for (uint64_t place = 0; is_sound(outcomes) && outcomes->read(&o, outcomes, &place, !loss && !lacks_link);) {
        lrnn_count_targets(&census, o.query->target, o.query->size);
        has_link |= o.link != LRNN_LINK_NONE;
        lacks_link |= o.query->is_derivable && o.link == LRNN_LINK_NONE;
        if (loss && *loss != LRNN_LOSS_MSE)
            check_probabilities(&outcomes->heap->error, o.query);
    }
    const lrnn_task task = objective->task = lrnn_task_of_census(&census);
    const bool suits_cross_entropy = task.kind != LRNN_REGRESSION && task.cut != 0 && has_link && !lacks_link;
    objective->loss = loss ? *loss : suits_cross_entropy ? LRNN_LOSS_XENT : LRNN_LOSS_MSE;
    return is_sound(outcomes);
}

/* ---- The baseline: under each loss, the best constant for queries of one size is their mean target ---- */

typedef struct {
    uint32_t size, count;
    bool is_categorical; /* cross-entropy takes these queries as a choice of one element */
    double *mean;        /* followed by its logits */
} constant_guess;

typedef struct {
    lrnn_outcomes *outcomes;
    lrnn_loss loss;
    LRNN_ARRAY(constant_guess) guesses; /* by size */
    LRNN_ARRAY(double) scratch;         /* twice the largest size */
    lrnn_meter model, baseline;
} scoring;

/* Adds it if it is new. NULL if memory runs out. */
static constant_guess *guess_for(scoring *s, uint32_t size) {
    lrnn_heap *heap = s->outcomes->heap;
    uint32_t at = 0;
    while (at < s->guesses.count && s->guesses.items[at].size < size)
        at++;
    if (at < s->guesses.count && s->guesses.items[at].size == size)
        return &s->guesses.items[at];
    if (!LRNN_RESERVE(heap, s->guesses, s->guesses.count + 1) || !LRNN_RESERVE(heap, s->scratch, 2 * (size_t)size))
        return NULL;
    constant_guess *guess = &s->guesses.items[at];
    memmove(guess + 1, guess, (s->guesses.count++ - at) * sizeof *guess);
    *guess = (constant_guess){size, 0, s->loss == LRNN_LOSS_LOGITS && size > 1,
                              lrnn_allocate(heap, 2 * sizeof(double) * size)};
    return guess->mean ? guess : NULL;
}

static bool survey_targets(scoring *s) {
    lrnn_outcome o;
    for (uint64_t place = 0; s->outcomes->read(&o, s->outcomes, &place, s->loss == LRNN_LOSS_XENT);) {
        const lrnn_query *query = o.query;
        constant_guess *guess = guess_for(s, query->size);
        if (!guess)
            return false;
        guess->is_categorical |= s->loss == LRNN_LOSS_XENT && o.link == LRNN_LINK_SOFTMAX;
        guess->count++;
        for (uint32_t k = 0; k < query->size; k++)
            guess->mean[k] += query->target[k];
        lrnn_meter_preview(&s->model, query->target, query->size);
        lrnn_meter_preview(&s->baseline, query->target, query->size);
    }
    for (uint32_t i = 0; i < s->guesses.count; i++) {
        const constant_guess *guess = &s->guesses.items[i];
        for (uint32_t k = 0; k < guess->size; k++)
            guess->mean[guess->size + k] = log(fmax(guess->mean[k] /= guess->count, DBL_MIN));
    }
    return is_sound(s->outcomes);
}

static double loss_from(scoring *s, const double *stored, const lrnn_query *query, lrnn_loss loss, lrnn_link link) {
    double *output = memcpy(s->scratch.items, stored, query->size * sizeof *stored);
    return lrnn_query_loss(output + query->size, output, loss, query->target, query->size, link);
}

static bool sum_baseline_loss(double *sum, scoring *s) {
    const lrnn_loss loss = s->loss == LRNN_LOSS_MSE ? s->loss : LRNN_LOSS_XENT;
    lrnn_outcome o;
    for (uint32_t i = 0; i < s->guesses.count; i++) {
        const constant_guess *guess = &s->guesses.items[i];
        for (uint64_t place = 0; s->outcomes->read(&o, s->outcomes, &place, false);)
            if (o.query->size == guess->size)
                *sum += guess->is_categorical
                            ? loss_from(s, guess->mean + guess->size, o.query, loss, LRNN_LINK_SOFTMAX)
                            : loss_from(s, guess->mean, o.query, loss, LRNN_LINK_NONE);
    }
    return is_sound(s->outcomes);
}

/* ---- Scores ---- */

static double loss_of(scoring *s, const lrnn_outcome *o) {
    if (o->loss)
        return *o->loss;
    const lrnn_float_mode mode = lrnn_flush_denormals();
    const double loss = loss_from(s, o->stored, o->query, s->loss, o->link);
    lrnn_restore_float_mode(mode);
    return loss;
}

static bool measure_outcomes(lrnn_scores *scores, scoring *s) {
    double loss_sum = 0, baseline_sum = 0;
    lrnn_outcome o;
    scores->query_count = 0;
    for (uint64_t place = 0; s->outcomes->read(&o, s->outcomes, &place, false); scores->query_count++) {
        const lrnn_query *query = o.query;
        const constant_guess *guess = guess_for(s, query->size);
        loss_sum += loss_of(s, &o);
        if (!guess || !lrnn_meter_add(&s->model, o.value, query->target, query->size) ||
            !lrnn_meter_add(&s->baseline, guess->mean, query->target, query->size))
            return false;
    }
    if (!sum_baseline_loss(&baseline_sum, s))
        return false;
    scores->model[LRNN_METRIC_LOSS] = loss_sum / scores->query_count;
    scores->baseline[LRNN_METRIC_LOSS] = baseline_sum / scores->query_count;
    return lrnn_meter_read(scores->model, &s->model) && lrnn_meter_read(scores->baseline, &s->baseline);
}

bool lrnn_score_outcomes(lrnn_scores *scores, lrnn_outcomes *outcomes, lrnn_objective objective) {
    lrnn_heap *heap = outcomes->heap;
    scoring s = {.outcomes = outcomes, .loss = objective.loss};
    lrnn_task on_outputs = objective.task;
    if (objective.loss == LRNN_LOSS_LOGITS)
        on_outputs.cut = 0;
    lrnn_meter_start(&s.model, heap, on_outputs, outcomes->spills);
    lrnn_meter_start(&s.baseline, heap, objective.task, outcomes->spills);
    s.model.confusion = scores->confusion;
    const bool is_done = is_sound(outcomes) && survey_targets(&s) && measure_outcomes(scores, &s);
    lrnn_meter_free(&s.model);
    lrnn_meter_free(&s.baseline);
    for (uint32_t i = 0; i < s.guesses.count; i++)
        lrnn_release(heap, s.guesses.items[i].mean, 2 * sizeof(double) * s.guesses.items[i].size);
    LRNN_FREE(heap, s.guesses);
    LRNN_FREE(heap, s.scratch);
    return is_done;
}

/* ---- Queries of a dataset ---- */

typedef struct {
    lrnn_outcomes outcomes; /* first, so that it leads back here */
    const lrnn_selection *queries;
    const double *values, *losses; /* NULL until they are predicted */
    size_t value_place;
} selected_outcomes;

/* A link is looked up only if it is needed, as its network may be on disk. */
static bool read_selected(lrnn_outcome *outcome, lrnn_outcomes *outcomes, uint64_t *place, bool needs_link) {
    selected_outcomes *self = (selected_outcomes *)outcomes;
    if (*place == self->queries->queries.count)
        return false;
    const uint32_t index = (uint32_t)(*place)++;
    const lrnn_query *query = lrnn_selected(self->queries, index);
    const size_t first = index ? self->value_place : 0;
    *outcome = (lrnn_outcome){.query = query,
                              .link = needs_link ? lrnn_query_link(self->queries->dataset, query) : LRNN_LINK_NONE};
    if (self->values) {
        outcome->value = self->values + first;
        outcome->loss = self->losses + index;
    }
    self->value_place = first + query->size;
    return true;
}

bool lrnn_choose_objective(lrnn_objective *objective, lrnn_heap *heap, const lrnn_selection *queries,
                           const lrnn_loss *loss) {
    selected_outcomes selected = {.outcomes = {read_selected, heap, false}, .queries = queries};
    return lrnn_choose_objective_of(objective, &selected.outcomes, loss);
}

static bool predict_selected(double *values, double *losses, lrnn_heap *heap, const lrnn_parameters *parameters,
                             const lrnn_selection *queries, lrnn_loss loss, uint32_t threads) {
    const lrnn_prediction job = {.model = parameters->model,
                                 .weights = parameters->values,
                                 .dataset = queries->dataset,
                                 .threads = threads,
                                 .loss = loss};
    return lrnn_predict(values, losses, heap, &job, queries->queries.items, queries->queries.count);
}

bool lrnn_mean_loss(double *mean, double *values, lrnn_heap *heap, const lrnn_parameters *parameters,
                    const lrnn_selection *queries, const double *weights, lrnn_loss loss, uint32_t threads) {
    const uint32_t count = queries->queries.count;
    double *losses = lrnn_allocate(heap, count * sizeof *losses), sum = 0;
    const bool is_done = losses && predict_selected(values, losses, heap, parameters, queries, loss, threads);
    for (uint32_t i = 0; is_done && i < count; i++)
        sum += losses[i] * (weights ? weights[queries->queries.items[i]] : 1);
    *mean = sum / count;
    lrnn_release(heap, losses, count * sizeof *losses);
    return is_done;
}

bool lrnn_score(lrnn_scores *scores, lrnn_heap *heap, const lrnn_parameters *parameters, const lrnn_selection *queries,
                lrnn_objective objective, uint32_t threads) {
    for (int metric = 0; metric < LRNN_METRIC_COUNT; metric++)
        scores->model[metric] = scores->baseline[metric] = NAN;
    if (objective.task.kind == LRNN_RANKS_ONLY)
        return true;
    const size_t size = lrnn_selected_size(queries), bytes = (size + queries->queries.count) * sizeof(double);
    double *values = lrnn_allocate(heap, bytes);
    if (!values)
        return false;
    selected_outcomes selected = {{read_selected, heap, false}, queries, values, values + size, 0};
    const bool is_done = predict_selected(values, values + size, heap, parameters, queries, objective.loss, threads) &&
                         lrnn_score_outcomes(scores, &selected.outcomes, objective);
    lrnn_release(heap, values, bytes);
    return is_done;
}
