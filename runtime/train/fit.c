/* Plans a run of training, and takes it through its epochs and restarts.
 *
 * An epoch goes in slices of whole batches. Between two slices the state is whole, so that is where progress is
 * reported, the caller may interrupt, and a checkpoint is saved. */
#include "train/checkpoint.h"

#include "base/threads.h"
#include "device/device.h"

#include <string.h>

#define QUERIES_PER_REPORT 1024
#define QUERIES_PER_REPORT_OF_DEVICE 32768 /* which stands idle from a report until the host has made the next step */
#define LONG_STRIDE_S 0.1

/* ---- Planning ---- */

static uint32_t clamped(uint64_t value, uint32_t least, uint32_t most) {
    return value < least ? least : value > most ? most : (uint32_t)value;
}

/* A small set needs many epochs to make enough steps, and a large one has made them after a few. */
static uint32_t default_epochs(uint32_t query_count, uint32_t batch) {
    const uint32_t steps_per_epoch = clamped(((uint64_t)query_count + batch - 1) / batch, 1, UINT32_MAX);
    return clamped(4000 / steps_per_epoch, 20, 2000);
}

/* Through a matrix, the steps of many elements add up in each output. Scalars can take longer ones. */
static double default_adam_rate(const lrnn_model *model) {
    bool has_only_scalars = true;
    for (uint32_t i = 0; i < model->weight_count + model->embedding_count; i++) {
        const lrnn_weight *entry =
            i < model->weight_count ? &model->weights[i] : &model->embeddings[i - model->weight_count];
        has_only_scalars &= !entry->learnable || lrnn_size(entry->shape) == 1;
    }
    return has_only_scalars ? 0.03 : 0.01;
}

void lrnn_complete_settings(lrnn_settings *s, const lrnn_model *model, uint32_t query_count) {
    const char *const *given = s->texts;
    if (!given[LRNN_SETTING_OPTIMIZER] && s->momentum > 0)
        s->method = LRNN_METHOD_MOMENTUM;
    if (!given[LRNN_SETTING_MOMENTUM] && s->method == LRNN_METHOD_MOMENTUM)
        s->momentum = 0.9;
    if (!given[LRNN_SETTING_DECAY] && s->method == LRNN_METHOD_ADAMW)
        s->decay = 0.01;
    if (!given[LRNN_SETTING_BATCH])
        s->batch = clamped(query_count / 16, 1, s->negatives ? 256 : 32);
    if (!given[LRNN_SETTING_EPOCHS])
        s->epochs = default_epochs(query_count, s->batch);
    if (!given[LRNN_SETTING_RATE]) /* A batch's gradient is a sum. Adam's steps do not grow with it, but SGD's do. */
        s->rate = lrnn_uses_adam(s) ? default_adam_rate(model) : 0.1 * (1 - s->momentum) / s->batch;
    if (!given[LRNN_SETTING_RATE] && !given[LRNN_SETTING_SCHEDULE])
        s->schedule = LRNN_RATE_COSINE;
    if (!given[LRNN_SETTING_INTERVAL])
        s->checkpoint_interval = 60;
    if (!given[LRNN_SETTING_HUBER_DELTA])
        s->huber_delta = 1;
    s->shuffles |= !given[LRNN_SETTING_SHUFFLE];
    s->ranks |= !given[LRNN_SETTING_RANK] && (s->negatives > 0 || given[LRNN_SETTING_CORRUPT]);
    s->restarts += !s->restarts;
    s->repeats += !s->repeats;
    s->folds = s->folds ? s->folds : 10;
}

static bool are_all_true(const lrnn_selection *queries) {
    for (uint32_t i = 0; i < queries->queries.count; i++)
        if (lrnn_selected(queries, i)->size != 1 || !lrnn_is_true(lrnn_selected(queries, i)))
            return false;
    return true;
}

/* Fills in the loss, and the other defaults that depend on the targets. Standardising is no default for SGD, whose
 * steps would grow as the variance shrinks. */
static void adopt_objective(lrnn_settings *settings, lrnn_objective objective) {
    const bool is_early = settings->is_early = lrnn_resumes_early_checkpoint(settings);
    const bool has_numbers = objective.task.kind == LRNN_REGRESSION || objective.task.kind == LRNN_MIXED;
    const bool is_loss_given = settings->texts[LRNN_SETTING_LOSS];
    settings->loss = is_early && !is_loss_given ? lrnn_early_default_loss(settings) : objective.loss;
    if (!settings->texts[LRNN_SETTING_STANDARDISE])
        settings->standardises =
            objective.target_count > 1 && has_numbers && lrnn_uses_adam(settings) && !is_loss_given && !is_early;
}

bool lrnn_plan_learner(lrnn_learner *learner, const lrnn_selection *queries, uint32_t count) {
    lrnn_settings *settings = &learner->settings;
    lrnn_objective *objective = &learner->objective;
    lrnn_complete_settings(settings, learner->parameters->model, count);
    if (!settings->texts[LRNN_SETTING_ENSEMBLE])
        settings->members = learner->parameters->members;
    const lrnn_loss given = (lrnn_loss)settings->loss;
    const bool is_given = settings->texts[LRNN_SETTING_LOSS], are_true = are_all_true(queries);
    const bool contrasts = is_given ? given == LRNN_LOSS_CONTRAST : settings->negatives && are_true;
    if (!lrnn_choose_objective(objective, learner->heap, queries, is_given && !contrasts ? &given : NULL))
        return false;
    objective->task.is_ranked = settings->ranks;
    if (settings->ranks && are_true)
        objective->task.kind = LRNN_RANKS_ONLY;
    adopt_objective(settings, *objective);
    if (contrasts)
        settings->loss = LRNN_LOSS_CONTRAST;
    return !contrasts || (settings->negatives && are_true) ||
           lrnn_fail(&learner->heap->error, LRNN_BAD_INPUT,
                     "the loss 'contrast' needs the option negatives, and only true queries");
}

const char *lrnn_training_setting(char number[LRNN_NUMBER_BYTES], const lrnn_settings *settings, lrnn_setting setting) {
    const unsigned uses = lrnn_setting_at(setting)->uses;
    if ((setting >= LRNN_SETTING_THREADS && setting <= LRNN_SETTING_DEVICE_MEMORY) || uses == LRNN_FOR_FOLDS ||
        uses & (LRNN_FOR_FILES | LRNN_FOR_APPLYING))
        return NULL;
    const double value = lrnn_setting_number(settings, setting);
    if (settings->texts[setting] || isnan(value))
        return settings->texts[setting] ? settings->texts[setting] : lrnn_setting_word(settings, setting);
    lrnn_format_real(number, value, value == floor(value) ? sizeof(double) : sizeof(float));
    return number;
}

/* The plan reads as a command line, with the main settings and those that were given. */
bool lrnn_report_plan(const lrnn_learner *learner, double count, uint32_t folds) {
    const uint64_t main_ones = 1u << LRNN_SETTING_EPOCHS | 1u << LRNN_SETTING_RATE | 1u << LRNN_SETTING_OPTIMIZER |
                               1u << LRNN_SETTING_BATCH | 1u << LRNN_SETTING_LOSS | 1u << LRNN_SETTING_SCHEDULE;
    const lrnn_settings *settings = &learner->settings;
    char plan[1024], number[LRNN_NUMBER_BYTES];
    snprintf(plan, sizeof plan, "%.0f %s:", count, count == 1 ? "query" : "queries");
    for (lrnn_setting setting = 0; setting < LRNN_SETTING_COUNT; setting++) {
        const lrnn_setting_info *info = lrnn_setting_at(setting);
        const char *value = lrnn_training_setting(number, settings, setting);
        const size_t length = strlen(plan);
        if (!value || !(main_ones >> setting & 1 || settings->texts[setting]))
            continue;
        if (info->value)
            snprintf(plan + length, sizeof plan - length, " --%s %s", info->name, value);
        else
            snprintf(plan + length, sizeof plan - length, " --%s%s", strcmp(value, "false") == 0 ? "no-" : "",
                     info->name);
    }
    if (learner->parameters->model->device_stages)
        lrnn_describe_device(plan + strlen(plan), sizeof plan - strlen(plan), settings);
    lrnn_progress report = {
        .phase = LRNN_PHASE_TRAINING, .epochs = settings->epochs, .loss = NAN, .validation_loss = NAN, .plan = plan};
    if (learner->monitor) {
        learner->monitor->done = 0;
        learner->monitor->total = round(count * folds) * settings->members * settings->restarts * settings->epochs;
    }
    return settings->epochs == 0 || lrnn_report_progress(learner->monitor, &learner->heap->error, &report, 0);
}

/* ---- Epochs ---- */

static bool validates(const lrnn_fitting *fit) {
    return fit->validation->queries.count > 0;
}

/* Under MPI, all ranks are interrupted if one is. It does not fail alone, since that would lose the checkpoint. */
static bool report_progress(lrnn_fitting *fit, double more) {
    lrnn_error *error = &fit->heap->error;
    if (!fit->communicator)
        return lrnn_report_progress(fit->monitor, error, &fit->report, more);
    double stops = !lrnn_report_progress(fit->monitor, &(lrnn_error){0}, &fit->report, more);
    if (!lrnn_agree(fit->communicator, error, &stops))
        return false;
    fit->monitor->is_interrupted = stops > 0;
    return stops == 0 || lrnn_fail(error, LRNN_BAD_INPUT, "interrupted");
}

/* Here the state is whole, so a run can stop and later go on. */
static bool pause_and_report(lrnn_fitting *fit, double more) {
    fit->report.run = fit->runs_before + fit->run;
    const bool goes_on = report_progress(fit, more);
    if (!goes_on)
        lrnn_fetch_training(&fit->training_set);
    lrnn_checkpoint_if_due(fit);
    return goes_on;
}

static bool keep_if_best_epoch(lrnn_fitting *fit) {
    lrnn_progress *report = &fit->report;
    if (validates(fit))
        lrnn_rest_steps(&fit->training_set);
    if (validates(fit) && !lrnn_training_set_loss(&report->validation_loss, &fit->validation_set)) {
        lrnn_blame_nan(&fit->heap->error, fit->parameters, fit->validation);
        return false;
    }
    const double loss = validates(fit) ? report->validation_loss : report->loss;
    if (fit->epoch == 0 || loss < fit->least_loss) {
        fit->least_loss = isnan(loss) ? INFINITY : loss;
        fit->best_epoch = fit->epoch;
        if (validates(fit))
            memcpy(fit->best_of_run, fit->parameters->values, fit->block_bytes);
    }
    return true;
}

static bool blame_divergence(lrnn_fitting *fit) {
    lrnn_error *error = &fit->heap->error;
    const lrnn_error cause = *error;
    if (cause.status != LRNN_NAN)
        return false;
    error->status = LRNN_OK;
    lrnn_fail(error, LRNN_NAN, "%s, in epoch %u; if training diverged, lower the learning rate", cause.message,
              fit->report.epoch);
    lrnn_blame_nan(error, fit->parameters, fit->training);
    return false;
}

static uint32_t queries_per_report(const lrnn_fitting *fit) {
    return lrnn_device_of(fit->settings) ? QUERIES_PER_REPORT_OF_DEVICE : QUERIES_PER_REPORT;
}

/* Trains up to query number `end` of the order, or less far if steps are so slow that a report is due before. */
static bool train_towards(lrnn_fitting *fit, uint32_t end) {
    const uint32_t batch = fit->settings->batch;
    for (const double start = lrnn_now(); fit->done < end;) {
        const uint32_t size = end - fit->done < fit->stride ? end - fit->done : fit->stride;
        const uint32_t *queries = fit->order.queries.items + fit->done;
        if (!lrnn_training_set_train(&fit->training_set, &fit->optimiser, queries, size, batch, &fit->loss_sum))
            return blame_divergence(fit);
        fit->done += size;
        double taken = lrnn_follows(fit->communicator) ? 0 : lrnn_now() - start;
        if (!lrnn_agree(fit->communicator, &fit->heap->error, &taken))
            return false;
        if (taken > LONG_STRIDE_S) {
            fit->stride /= taken > 4 * LONG_STRIDE_S && fit->stride > batch ? 2 : 1;
            break;
        }
        fit->stride *= fit->stride < queries_per_report(fit) ? 2 : 1;
    }
    return true;
}

/* After resuming, it runs the rest of an epoch. */
static bool run_epoch(lrnn_fitting *fit) {
    const uint32_t batch = fit->settings->batch, count = fit->order.queries.count;
    const uint32_t wanted =
        queries_per_report(fit) / (lrnn_device_of(fit->settings) ? 1 : 1 + fit->settings->negatives / 8);
    const uint32_t slice = batch < wanted ? wanted / batch * batch : batch;
    lrnn_progress *report = &fit->report;
    report->epoch = fit->epoch + 1;
    if (fit->done == 0 && fit->settings->shuffles &&
        !lrnn_training_set_shuffle(&fit->training_set, &fit->random, fit->order.queries.items, count))
        return false;
    do {
        const uint32_t first = fit->done, left_of_slice = slice - first % slice;
        if (!train_towards(fit, count - first < left_of_slice ? count : first + left_of_slice))
            return false;
        const uint32_t size = fit->done - first;
        report->loss = fit->loss_sum / fit->done;
        report->rate = fit->optimiser.rate;
        report->ends_epoch = fit->done == count;
        if (report->ends_epoch) {
            fit->epoch++;
            fit->done = 0;
            fit->loss_sum = 0;
        }
        if (report->ends_epoch && !keep_if_best_epoch(fit))
            return false;
        if (!pause_and_report(fit, size))
            return false;
    } while (fit->done > 0);
    return true;
}

static bool run_epochs(lrnn_fitting *fit) {
    const lrnn_settings *settings = fit->settings;
    while (fit->epoch < settings->epochs && (!settings->patience || fit->epoch - fit->best_epoch < settings->patience))
        if (!run_epoch(fit))
            return false;
    if (!lrnn_fetch_training(&fit->training_set))
        return false;
    if (validates(fit))
        memcpy(fit->parameters->values, fit->best_of_run, fit->block_bytes);
    fit->report.epoch = fit->epoch;
    fit->report.ends_epoch = false;
    const double skipped = (double)(settings->epochs - fit->epoch) * fit->order.queries.count;
    return skipped == 0 || pause_and_report(fit, skipped);
}

/* ---- Runs ---- */

/* Another run draws the weights anew, but for those that are frozen, or were loaded or trained before. */
static void redraw_weights(lrnn_fitting *fit, uint64_t seed) {
    lrnn_parameters *parameters = fit->parameters;
    memcpy(parameters->values, fit->start, fit->block_bytes);
    for (uint32_t i = 0; i < parameters->tensors.count; i++) {
        const lrnn_tensor *tensor = &parameters->tensors.items[i];
        if (tensor->is_known && !tensor->is_set && tensor->weight->learnable &&
            !lrnn_is_frozen(parameters, i, fit->settings->texts[LRNN_SETTING_FREEZE]))
            lrnn_draw_tensor(parameters, i, seed);
    }
}

static bool prepare_run(lrnn_fitting *fit) {
    const lrnn_words *queries = &fit->training->queries;
    lrnn_settings settings = *fit->settings;
    if (++fit->run > 1) {
        settings.seed = lrnn_random_bits(&fit->seeds);
        redraw_weights(fit, settings.seed);
    }
    fit->random = lrnn_random_stream(settings.seed, "the order of queries");
    fit->report =
        (lrnn_progress){.phase = LRNN_PHASE_TRAINING, .epochs = settings.epochs, .loss = NAN, .validation_loss = NAN};
    fit->epoch = fit->order.queries.count = 0;
    lrnn_optimiser_stop(&fit->optimiser);
    if (!lrnn_select(&fit->order, fit->heap, queries->items, queries->count))
        return false;
    if (!lrnn_optimiser_start(&fit->optimiser, fit->heap, fit->parameters, &settings, queries->count))
        return false;
    fit->optimiser.masks_by_place = fit->is_early;
    return true;
}

/* The weights that a run starts from count as its epoch 0. */
static bool start_run(lrnn_fitting *fit) {
    return keep_if_best_epoch(fit) && pause_and_report(fit, 0);
}

/* Counts the work that was done before the checkpoint. */
static bool report_resumption(lrnn_fitting *fit) {
    const double epochs = (double)(fit->run - 1) * fit->settings->epochs + fit->epoch;
    fit->report.run = fit->runs_before + fit->run;
    fit->report.epoch = fit->epoch + (fit->done > 0);
    return fit->is_finished || report_progress(fit, epochs * fit->order.queries.count + fit->done);
}

static bool keep_if_best_run(lrnn_fitting *fit) {
    const uint32_t runs = fit->settings->restarts;
    double loss = fit->least_loss;
    if (runs > 1 && !validates(fit) && !lrnn_training_set_loss(&loss, &fit->training_set))
        return blame_divergence(fit);
    if (fit->run == 1 || loss < fit->kept_loss) {
        fit->kept_loss = loss;
        fit->kept = (lrnn_fit_result){.epochs = fit->epoch,
                                      .kept_epoch = validates(fit) ? fit->best_epoch : fit->epoch,
                                      .kept_run = fit->run,
                                      .training_loss = fit->report.loss,
                                      .validation_loss = validates(fit) ? fit->least_loss : NAN};
        if (runs > 1)
            memcpy(fit->best, fit->parameters->values, fit->block_bytes);
    }
    return true;
}

static bool run_all(lrnn_fitting *fit) {
    if (!prepare_run(fit) || !lrnn_begin_checkpoints(fit))
        return false;
    if (!(fit->has_file ? report_resumption(fit) : start_run(fit)))
        return false;
    if (fit->is_finished)
        return true;
    for (;;) {
        if (!run_epochs(fit) || !keep_if_best_run(fit))
            return false;
        if (fit->run == fit->settings->restarts)
            break;
        if (!prepare_run(fit) || !start_run(fit))
            return false;
    }
    if (fit->best)
        memcpy(fit->parameters->values, fit->best, fit->block_bytes);
    fit->is_finished = true;
    lrnn_checkpoint_if_due(fit);
    return true;
}

/* The training sets may have moved the block, so its copies come after them. */
static bool train_from_copy(lrnn_fitting *fit) {
    lrnn_parameters *parameters = fit->parameters;
    lrnn_heap *heap = fit->heap;
    const size_t bytes = fit->block_bytes = (size_t)parameters->count * parameters->model->real_size;
    fit->start = lrnn_allocate(heap, bytes);
    fit->best_of_run = validates(fit) ? lrnn_allocate(heap, bytes) : NULL;
    fit->best = fit->settings->restarts > 1 ? lrnn_allocate(heap, bytes) : NULL;
    bool ok = false;
    if (fit->start && heap->error.status == LRNN_OK) {
        const lrnn_provenance before = parameters->provenance;
        memcpy(fit->start, parameters->values, bytes);
        lrnn_note_training(&parameters->provenance, fit->training);
        ok = run_all(fit);
        if (ok || (fit->monitor && fit->monitor->is_interrupted)) {
            lrnn_mark_trained(parameters);
        } else {
            memcpy(parameters->values, fit->start, bytes);
            parameters->provenance = before;
        }
    }
    lrnn_release(heap, fit->best, bytes);
    lrnn_release(heap, fit->best_of_run, bytes);
    lrnn_release(heap, fit->start, bytes);
    return ok;
}

bool lrnn_fit(lrnn_fit_result *result, const lrnn_learner *learner, const lrnn_split *split, uint32_t runs_before) {
    lrnn_heap *heap = learner->heap;
    const lrnn_settings *settings = &learner->settings;
    lrnn_fitting fit = {.parameters = learner->parameters,
                        .heap = heap,
                        .settings = settings,
                        .monitor = learner->monitor,
                        .communicator = split->training.dataset->communicator,
                        .training = &split->training,
                        .validation = &split->validation,
                        .runs_before = runs_before,
                        .stride = settings->batch,
                        .seeds = lrnn_random_stream(settings->seed, "the restarts"),
                        .kept = {.kept_run = 1, .training_loss = NAN, .validation_loss = NAN}};
    bool ok = lrnn_training_set_begin(&fit.training_set, heap, fit.parameters, fit.training, NULL, settings);
    if (ok && settings->epochs > 0 && validates(&fit))
        ok = lrnn_training_set_begin(&fit.validation_set, heap, fit.parameters, fit.validation, fit.training, settings);
    if (ok && settings->epochs > 0)
        ok = train_from_copy(&fit);
    *result = fit.kept;
    lrnn_training_set_end(&fit.validation_set);
    lrnn_training_set_end(&fit.training_set);
    lrnn_optimiser_stop(&fit.optimiser);
    LRNN_FREE(heap, fit.order.queries);
    return ok;
}

bool lrnn_fit_split(lrnn_fit_result *result, lrnn_learner *learner, lrnn_split *split) {
    lrnn_settings *settings = &learner->settings;
    lrnn_heap *heap = learner->heap;
    lrnn_complete_settings(settings, learner->parameters->model, 1);
    if (settings->epochs > 0) {
        const bool is_early = lrnn_resumes_early_checkpoint(settings);
        if (!is_early && !lrnn_drop_weightless(&split->training, &heap->error, "training"))
            return false;
        if (!is_early && !lrnn_drop_weightless(&split->validation, &heap->error, "validation"))
            return false;
        if (!lrnn_check_overlap(heap, split))
            return false;
        if (!lrnn_hold_out(split, heap, settings, !is_early))
            return false;
        if (!lrnn_check_leaks(heap, &learner->parameters->provenance, split))
            return false;
        if (!lrnn_plan_learner(learner, &split->training, split->training.queries.count))
            return false;
    }
    if (!lrnn_choose_device(learner, &split->training, 1))
        return false;
    if (!lrnn_report_plan(learner, split->training.queries.count, 1))
        return false;
    return lrnn_fit_ensemble(result, learner, split, 0);
}
