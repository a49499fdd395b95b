/* Scores outcomes in two passes. The first finds the mean of each target, which is the baseline's prediction. The
 * second feeds each outcome to two meters of its target: the model's and the baseline's. */
#include "score/score.h"

#include "explain/trace.h"
#include "score/ranking.h"

#include <float.h>
#include <stdio.h>
#include <string.h>

/* ---- Room for the scores ---- */

static size_t figure_count(const lrnn_scores *scores, uint32_t target) {
    return 1 + (size_t)lrnn_scored_elements(scores->targets.list.items[target].task);
}

static size_t confusion_bytes(const lrnn_scores *scores, uint32_t target) {
    return lrnn_confusion_size(scores->targets.list.items[target].task) * sizeof(uint32_t);
}

static void clear_figures(lrnn_figures *figures) {
    figures->query_count = 0;
    for (lrnn_metric metric = 0; metric < LRNN_MOST_METRICS; metric++)
        figures->model[metric] = figures->baseline[metric] = figures->deviation[metric] = NAN;
}

/* `whole` lends its confusions, or is NULL. */
static bool make_room(lrnn_scores *scores, const lrnn_scores *whole) {
    lrnn_heap *heap = scores->targets.heap;
    clear_figures(&scores->mean);
    if (!LRNN_RESERVE(heap, scores->of_targets, scores->targets.list.count))
        return false;
    for (uint32_t t = 0; t < scores->targets.list.count; t++) {
        lrnn_target_scores *own = &scores->of_targets.items[scores->of_targets.count++];
        own->figures = lrnn_allocate(heap, figure_count(scores, t) * sizeof *own->figures);
        own->confusion = whole ? whole->of_targets.items[t].confusion : lrnn_allocate(heap, confusion_bytes(scores, t));
        if (!own->figures || !own->confusion)
            return false;
        for (size_t i = 0; i < figure_count(scores, t); i++)
            clear_figures(&own->figures[i]);
    }
    return true;
}

static bool start_scores(lrnn_scores *scores, lrnn_outcomes *outcomes, lrnn_objective objective) {
    *scores = (lrnn_scores){.objective = objective, .targets = {.heap = outcomes->heap, .model = outcomes->model}};
    if (objective.task.kind != LRNN_RANKS_ONLY && !lrnn_survey_targets(&scores->targets, outcomes, objective.loss))
        return false;
    if (objective.target_count == 1 && scores->targets.list.count == 1) /* it may be of more queries than these */
        scores->targets.list.items->task = objective.task;
    return make_room(scores, NULL);
}

bool lrnn_scores_start(lrnn_scores *whole, lrnn_heap *heap, const lrnn_selection *all, lrnn_objective objective) {
    lrnn_selected_outcomes selected = lrnn_outcomes_of(heap, all);
    return start_scores(whole, &selected.outcomes, objective);
}

static bool start_fold(lrnn_scores *fold, lrnn_heap *heap, const lrnn_scores *whole) {
    *fold = (lrnn_scores){.objective = whole->objective,
                          .targets = {.heap = heap, .model = whole->targets.model},
                          .borrows_confusions = true};
    for (uint32_t t = 0; t < whole->targets.list.count; t++) {
        const lrnn_text name = lrnn_names_text(&whole->targets.names, t);
        if (lrnn_names_add(heap, &fold->targets.names, name.text, name.length) == LRNN_NONE)
            return false;
        if (!LRNN_PUSH(heap, fold->targets.list, whole->targets.list.items[t]))
            return false;
    }
    return make_room(fold, whole);
}

void lrnn_scores_free(lrnn_scores *scores) {
    lrnn_heap *heap = scores->targets.heap;
    if (!heap)
        return;
    for (uint32_t t = 0; t < scores->of_targets.count; t++) {
        const lrnn_target_scores *own = &scores->of_targets.items[t];
        lrnn_release(heap, own->figures, figure_count(scores, t) * sizeof *own->figures);
        if (!scores->borrows_confusions)
            lrnn_release(heap, own->confusion, confusion_bytes(scores, t));
    }
    LRNN_FREE(heap, scores->of_targets);
    lrnn_targets_free(&scores->targets);
}

/* ---- Means ---- */

static void average_targets(lrnn_scores *scores) {
    scores->mean.query_count = 0;
    for (uint32_t t = 0; t < scores->of_targets.count; t++)
        scores->mean.query_count += scores->of_targets.items[t].figures->query_count;
    for (lrnn_metric metric = 0; metric < lrnn_metric_count(); metric++) {
        if (lrnn_is_rank_metric(metric)) /* ranks are of all targets together */
            continue;
        lrnn_mean model = {0}, baseline = {0};
        for (uint32_t t = 0; t < scores->of_targets.count; t++) {
            lrnn_mean_add(&model, scores->of_targets.items[t].figures->model[metric]);
            lrnn_mean_add(&baseline, scores->of_targets.items[t].figures->baseline[metric]);
        }
        scores->mean.model[metric] = lrnn_mean_of(model);
        scores->mean.baseline[metric] = lrnn_mean_of(baseline);
    }
}

/* Figures number `index` of a target, or the mean if that is LRNN_NONE. */
static const lrnn_figures *figures_at(const lrnn_scores *scores, uint32_t target, size_t index) {
    return target == LRNN_NONE ? &scores->mean : &scores->of_targets.items[target].figures[index];
}

static lrnn_figures mean_of_folds(const lrnn_scores *folds, uint32_t count, uint32_t target, size_t index) {
    lrnn_figures mean = {0};
    for (uint32_t i = 0; i < count; i++)
        mean.query_count += figures_at(&folds[i], target, index)->query_count;
    for (lrnn_metric metric = 0; metric < lrnn_metric_count(); metric++) {
        lrnn_mean model = {0}, baseline = {0}, variance = {0};
        for (uint32_t i = 0; i < count; i++) {
            lrnn_mean_add(&model, figures_at(&folds[i], target, index)->model[metric]);
            lrnn_mean_add(&baseline, figures_at(&folds[i], target, index)->baseline[metric]);
        }
        for (uint32_t i = 0; i < count; i++)
            lrnn_mean_add(&variance, pow(figures_at(&folds[i], target, index)->model[metric] - lrnn_mean_of(model), 2));
        mean.model[metric] = lrnn_mean_of(model);
        mean.baseline[metric] = lrnn_mean_of(baseline);
        mean.deviation[metric] = sqrt(lrnn_mean_of(variance));
    }
    return mean;
}

void lrnn_average_folds(lrnn_scores *whole, const lrnn_scores *folds, uint32_t count) {
    whole->mean = mean_of_folds(folds, count, LRNN_NONE, 0);
    for (uint32_t t = 0; t < whole->of_targets.count; t++)
        for (size_t i = 0; i < figure_count(whole, t); i++)
            whole->of_targets.items[t].figures[i] = mean_of_folds(folds, count, t, i);
    /* A target counts as much as any other, even if some folds leave its metric undefined. */
    if (whole->of_targets.count > 0)
        average_targets(whole);
}

/* ---- Measuring one target ---- */

/* The rows of a tally. The first four are the baseline, which predicts the mean target. */
enum { MEAN, SQUARES, KNOWN, LOGIT, OUTPUT, SLOPE, MARGIN, ROW_COUNT };

typedef struct {
    lrnn_target target;
    double huber_delta;
    lrnn_meter model, baseline;
    double *rows; /* ROW_COUNT of them, as wide as the target */
    uint32_t query_count;
    double loss_sum, baseline_sum;
} tally;

static double *row_of(const tally *t, int row) {
    return t->rows + (size_t)row * t->target.task.width;
}

static bool start_tally(tally *t, lrnn_heap *heap, lrnn_curves *curves, const lrnn_target *target,
                        uint32_t *confusion) {
    lrnn_task on_outputs = target->task;
    if (lrnn_takes_logits(target->loss))
        on_outputs.cut = 0;
    t->target = *target;
    t->rows = lrnn_allocate(heap, ROW_COUNT * sizeof(double) * target->task.width);
    lrnn_meter_start(&t->model, curves, on_outputs);
    lrnn_meter_start(&t->baseline, curves, target->task);
    t->model.confusion = confusion;
    return heap->error.status == LRNN_OK;
}

static void free_tally(tally *t, lrnn_heap *heap) {
    lrnn_meter_free(&t->model);
    lrnn_meter_free(&t->baseline);
    lrnn_release(heap, t->rows, ROW_COUNT * sizeof(double) * t->target.task.width);
}

static void preview_target(tally *t, const double *target) {
    for (uint32_t e = 0; e < t->target.task.width; e++) {
        row_of(t, MEAN)[e] += isnan(target[e]) ? 0 : target[e];
        row_of(t, SQUARES)[e] += isnan(target[e]) ? 0 : target[e] * target[e];
        row_of(t, KNOWN)[e] += !isnan(target[e]);
    }
    lrnn_meter_preview(&t->model, target);
    lrnn_meter_preview(&t->baseline, target);
}

static void settle_baseline(tally *t) {
    for (uint32_t e = 0; e < t->target.task.width; e++) {
        row_of(t, MEAN)[e] /= fmax(row_of(t, KNOWN)[e], 1);
        row_of(t, LOGIT)[e] = log(fmax(row_of(t, MEAN)[e], DBL_MIN));
    }
    const uint32_t half = t->target.loss == LRNN_LOSS_GAUSSIAN ? t->target.task.width / 2 : 0;
    for (uint32_t e = 0; e < half; e++) { /* and their variance */
        const double variance = row_of(t, SQUARES)[e] / fmax(row_of(t, KNOWN)[e], 1) - pow(row_of(t, MEAN)[e], 2);
        row_of(t, MEAN)[half + e] = log(fmax(variance, DBL_MIN));
    }
}

static double loss_from(tally *t, const double *stored, const double *target, lrnn_loss loss, lrnn_link link) {
    const uint32_t size = t->target.task.width;
    double *output = memcpy(row_of(t, OUTPUT), stored, size * sizeof *stored);
    return lrnn_query_loss(row_of(t, SLOPE), output, (lrnn_criterion){loss, t->huber_delta}, target, size, link);
}

static double baseline_loss(tally *t, const double *target) {
    const lrnn_loss loss = t->target.loss;
    const bool chooses_one =
        loss == LRNN_LOSS_LOGITS ? t->target.task.width > 1 : loss == LRNN_LOSS_XENT && t->target.has_softmax;
    if (chooses_one)
        return loss_from(t, row_of(t, LOGIT), target, LRNN_LOSS_XENT, LRNN_LINK_SOFTMAX);
    return loss_from(t, row_of(t, MEAN), target, lrnn_takes_any_target(loss) ? loss : LRNN_LOSS_XENT, LRNN_LINK_NONE);
}

/* The logits of one row may all be shifted alike, so only their softmax compares with that of another row. */
static lrnn_guess guess_of(tally *t, const lrnn_outcome *o) {
    const uint32_t size = o->query->size;
    const bool has_logits = t->target.loss == LRNN_LOSS_LOGITS && t->target.task.kind == LRNN_ONE_HOT;
    lrnn_guess guess = {o->value, row_of(t, MARGIN), .is_underivable = !o->query->is_derivable};
    if (has_logits) {
        guess.values = memcpy(row_of(t, OUTPUT), o->value, size * sizeof *o->value);
        lrnn_apply_link(row_of(t, OUTPUT), size, LRNN_LINK_SOFTMAX);
        lrnn_find_margins(row_of(t, MARGIN), guess.values, o->value, size, LRNN_LINK_SOFTMAX);
    } else {
        lrnn_find_margins(row_of(t, MARGIN), o->value, o->argument, size, o->query->link);
    }
    return guess;
}

static bool add_outcome(tally *t, const lrnn_outcome *o) {
    const double *target = o->query->target;
    t->query_count++;
    t->loss_sum +=
        loss_from(t, o->query->link == LRNN_LINK_NONE ? o->value : o->argument, target, t->target.loss, o->query->link);
    t->baseline_sum += baseline_loss(t, target);
    return lrnn_meter_add(&t->model, guess_of(t, o), target) &&
           lrnn_meter_add(&t->baseline, (lrnn_guess){.values = row_of(t, MEAN)}, target);
}

static void read_tally(lrnn_figures *figures, const tally *t) {
    if (t->query_count == 0)
        return;
    figures->query_count = t->query_count;
    lrnn_meter_read(figures->model, &t->model);
    lrnn_meter_read(figures->baseline, &t->baseline);
    figures->model[LRNN_METRIC_LOSS] = t->loss_sum / t->query_count;
    figures->baseline[LRNN_METRIC_LOSS] = t->baseline_sum / t->query_count;
    for (uint32_t e = 0; e < lrnn_scored_elements(t->target.task); e++) {
        figures[1 + e].query_count = (uint32_t)row_of(t, KNOWN)[e];
        lrnn_meter_read_column(figures[1 + e].model, &t->model, e);
        lrnn_meter_read_column(figures[1 + e].baseline, &t->baseline, e);
    }
}

/* ---- Measuring all targets ---- */

/* NULL on failure. */
static tally *tally_for(tally *tallies, lrnn_scores *scores, const lrnn_query *query) {
    const uint32_t target = lrnn_find_target(&scores->targets, query);
    if (target < scores->of_targets.count)
        return &tallies[target];
    lrnn_fail(&scores->targets.heap->error, LRNN_BAD_INPUT, "%.200s is none of the queries that set the tasks",
              query->text);
    return NULL;
}

static bool fill_tallies(tally *tallies, lrnn_scores *scores, lrnn_outcomes *outcomes) {
    lrnn_outcome o;
    for (uint64_t place = 0; lrnn_next_known(&o, outcomes, &place);) {
        tally *t = tally_for(tallies, scores, o.query);
        if (!t)
            return false;
        preview_target(t, o.query->target);
    }
    for (uint32_t t = 0; t < scores->of_targets.count; t++) {
        tallies[t].huber_delta = outcomes->scoring.huber_delta;
        settle_baseline(&tallies[t]);
    }
    for (uint64_t place = 0; lrnn_next_known(&o, outcomes, &place);) {
        tally *t = tally_for(tallies, scores, o.query);
        if (!t || !add_outcome(t, &o))
            return false;
    }
    return outcomes->heap->error.status == LRNN_OK;
}

static bool measure_outcomes(lrnn_scores *scores, lrnn_outcomes *outcomes) {
    lrnn_heap *heap = outcomes->heap;
    const uint32_t count = scores->of_targets.count;
    tally *tallies = lrnn_allocate(heap, count * sizeof *tallies);
    if (!tallies)
        return false;
    lrnn_curves curves = lrnn_no_curves(heap, outcomes->spills);
    bool ok = true;
    for (uint32_t t = 0; ok && t < count; t++)
        ok = start_tally(&tallies[t], heap, &curves, &scores->targets.list.items[t],
                         scores->of_targets.items[t].confusion);
    const lrnn_float_mode mode = lrnn_flush_denormals();
    ok = ok && fill_tallies(tallies, scores, outcomes);
    lrnn_restore_float_mode(mode);
    ok = ok && lrnn_finish_curves(&curves);
    for (uint32_t t = 0; t < count; t++) {
        if (ok)
            read_tally(scores->of_targets.items[t].figures, &tallies[t]);
        free_tally(&tallies[t], heap);
    }
    average_targets(scores);
    lrnn_curves_free(&curves);
    lrnn_release(heap, tallies, count * sizeof *tallies);
    return ok;
}

bool lrnn_score_stream(lrnn_scores *scores, lrnn_outcomes *outcomes, lrnn_objective objective) {
    return start_scores(scores, outcomes, objective) && measure_outcomes(scores, outcomes);
}

/* ---- Queries of a dataset ---- */

static bool predict_and_measure(lrnn_scores *scores, const lrnn_learner *learner, const lrnn_selection *queries) {
    const size_t size = lrnn_selected_size(queries);
    double *values = lrnn_allocate(learner->heap, 2 * size * sizeof *values);
    if (!values)
        return false;
    lrnn_prediction job = lrnn_prediction_of(learner->parameters, queries, learner->settings.threads);
    lrnn_selected_outcomes selected = lrnn_outcomes_of(learner->heap, queries);
    job.settings = &learner->settings;
    selected.values = values;
    selected.arguments = job.arguments = values + size;
    bool ok = lrnn_predict(values, NULL, learner->heap, &job, queries->queries.items, queries->queries.count);
    ok = ok && measure_outcomes(scores, &selected.outcomes);
    lrnn_release(learner->heap, values, 2 * size * sizeof *values);
    return ok;
}

/* Where only ranks count, there are no targets. */
static bool score_queries(lrnn_scores *scores, const lrnn_learner *learner, const lrnn_selection *queries,
                          const lrnn_selection *known, size_t known_count) {
    if (scores->of_targets.count > 0 && !predict_and_measure(scores, learner, queries))
        return false;
    return !learner->objective.task.is_ranked || lrnn_rank_queries(&scores->mean, learner, queries, known, known_count);
}

bool lrnn_score_selection(lrnn_scores *scores, const lrnn_learner *learner, const lrnn_selection *queries,
                          const lrnn_selection *known, size_t known_count) {
    return lrnn_scores_start(scores, learner->heap, queries, learner->objective) &&
           score_queries(scores, learner, queries, known, known_count);
}

bool lrnn_score_fold(lrnn_scores *fold, const lrnn_scores *whole, const lrnn_learner *learner,
                     const lrnn_selection *queries, const lrnn_selection *known, size_t known_count) {
    return start_fold(fold, learner->heap, whole) && score_queries(fold, learner, queries, known, known_count);
}

bool lrnn_query_losses(double *losses, const lrnn_learner *learner, const lrnn_selection *queries) {
    lrnn_heap *heap = learner->heap;
    lrnn_selected_outcomes selected = lrnn_outcomes_of(heap, queries);
    lrnn_targets targets = {.heap = heap, .model = selected.outcomes.model};
    lrnn_prediction job = lrnn_prediction_of(learner->parameters, queries, learner->settings.threads);
    job.settings = &learner->settings;
    const lrnn_loss loss = job.losses.common = learner->objective.loss;
    bool ok = loss != LRNN_LOSS_MIXED || lrnn_survey_targets(&targets, &selected.outcomes, loss);
    ok = ok && lrnn_assign_losses(&job.losses, &targets, queries);
    ok = ok && lrnn_predict(NULL, losses, heap, &job, queries->queries.items, queries->queries.count);
    LRNN_FREE(heap, job.losses.each);
    lrnn_targets_free(&targets);
    return ok;
}

/* ---- Finding where a NaN arose. Networks do not remember their rules, so the example is ground again ---- */

static const lrnn_query *first_failing_query(lrnn_heap *heap, const lrnn_parameters *parameters,
                                             const lrnn_selection *queries) {
    lrnn_evaluator *evaluator = lrnn_evaluator_new(heap, parameters->model);
    lrnn_scheduler *scheduler = lrnn_scheduler_new(heap, parameters->model);
    const lrnn_query *query = NULL;
    if (evaluator)
        lrnn_use_weights(evaluator, parameters->values);
    for (uint32_t i = 0; i < queries->queries.count && heap->error.status == LRNN_OK; i++) {
        query = lrnn_selected(queries, i);
        const lrnn_network *network = queries->dataset->examples[query->example].network;
        const lrnn_schedule *cone =
            query->output == LRNN_NONE || !network ? NULL : lrnn_cone(scheduler, network, &query->output, 1);
        if (cone)
            lrnn_forward(evaluator, cone);
    }
    lrnn_scheduler_free(scheduler);
    lrnn_evaluator_free(evaluator);
    return heap->error.status == LRNN_NAN ? query : NULL;
}

static void trace_query(lrnn_heap *heap, lrnn_parameters *parameters, const lrnn_dataset *dataset,
                        const lrnn_query *query) {
    const lrnn_grounder_options options = lrnn_grounding_for(parameters, true);
    lrnn_grounder *grounder = lrnn_restate(heap, dataset, query->example, &options);
    lrnn_tracer *tracer = lrnn_tracer_new(heap, parameters->model, false);
    uint32_t count;
    if (grounder && tracer && lrnn_ask_query(grounder, query) && lrnn_ground(grounder) &&
        lrnn_answers(grounder, &count)->atom != LRNN_NONE)
        lrnn_trace(tracer, grounder, parameters->values, parameters->count, lrnn_answers(grounder, &count)->atom);
    lrnn_tracer_free(tracer);
    lrnn_grounder_free(grounder);
}

void lrnn_blame_nan(lrnn_error *error, lrnn_parameters *parameters, const lrnn_selection *queries) {
    lrnn_heap heap = {.allocator = parameters->heap.allocator};
    const lrnn_query *query = error->status == LRNN_NAN ? first_failing_query(&heap, parameters, queries) : NULL;
    if (!query)
        return;
    heap.error.status = LRNN_OK;
    trace_query(&heap, parameters, queries->dataset, query);
    const size_t length = strlen(error->message);
    if (heap.error.status == LRNN_NAN)
        snprintf(error->message + length, sizeof error->message - length, "\n  %.800s", heap.error.message);
}
