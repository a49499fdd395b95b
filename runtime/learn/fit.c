#include "learn/fit.h"

#include "learn/blame.h"
#include "learn/course.h"
#include "learn/random.h"

#include <math.h>
#include <string.h>

#define QUERIES_PER_REPORT 1024

typedef struct {
    lrnn_parameters *parameters;
    lrnn_heap *heap;
    lrnn_settings settings; /* with the seed of the run */
    lrnn_monitor *monitor;
    const lrnn_selection *training, *validation;
    size_t block_bytes;
    void *start, *best_of_run, *best; /* copies of the parameter block; the last two only where they are needed */

    /* Of one run. */
    lrnn_course course, check;
    lrnn_descent descent;
    lrnn_selection order;
    lrnn_random random;
    lrnn_progress report;
    lrnn_fit_result result;
    double least_loss;
    uint32_t best_epoch;
} fitting;

/* ---- Epochs ---- */

static bool validates(const fitting *fit) {
    return fit->validation->queries.count > 0;
}

static bool judge_epoch(fitting *fit) {
    lrnn_progress *report = &fit->report;
    if (validates(fit) && !lrnn_course_loss(&report->validation_loss, &fit->check)) {
        lrnn_blame_nan(&fit->heap->error, fit->parameters, fit->validation);
        return false;
    }
    const double loss = validates(fit) ? report->validation_loss : report->loss;
    if (report->epoch == 0 || loss < fit->least_loss) {
        fit->least_loss = isnan(loss) ? INFINITY : loss;
        fit->best_epoch = report->epoch;
        if (validates(fit))
            memcpy(fit->best_of_run, fit->parameters->values, fit->block_bytes);
    }
    return true;
}

static bool blame_divergence(fitting *fit) {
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

static bool run_epoch(fitting *fit) {
    const uint32_t batch = fit->settings.batch, count = fit->order.queries.count;
    const uint32_t wanted = QUERIES_PER_REPORT / (1 + fit->settings.negatives / 8);
    const uint32_t slice = batch < wanted ? wanted / batch * batch : batch;
    lrnn_progress *report = &fit->report;
    report->epoch++;
    if (fit->settings.shuffles)
        lrnn_shuffle(&fit->random, fit->order.queries.items, count);
    double loss_sum = 0;
    for (uint32_t done = 0; done < count;) {
        const uint32_t size = count - done < slice ? count - done : slice;
        if (!lrnn_course_train(&fit->course, &fit->descent, fit->order.queries.items + done, size, batch, &loss_sum))
            return blame_divergence(fit);
        done += size;
        report->loss = loss_sum / done;
        report->rate = fit->descent.rate;
        report->ends_epoch = done == count;
        if ((report->ends_epoch && !judge_epoch(fit)) ||
            !lrnn_report_progress(fit->monitor, &fit->heap->error, report, size))
            return false;
    }
    return true;
}

static bool run_epochs(fitting *fit) {
    const lrnn_settings *settings = &fit->settings;
    lrnn_progress *report = &fit->report;
    if (!judge_epoch(fit) || !lrnn_report_progress(fit->monitor, &fit->heap->error, report, 0))
        return false;
    while (report->epoch < settings->epochs &&
           (!settings->patience || report->epoch - fit->best_epoch < settings->patience))
        if (!run_epoch(fit))
            return false;
    if (validates(fit))
        memcpy(fit->parameters->values, fit->best_of_run, fit->block_bytes);
    fit->result = (lrnn_fit_result){.epochs = report->epoch,
                                    .kept_epoch = validates(fit) ? fit->best_epoch : report->epoch,
                                    .training_loss = report->loss,
                                    .validation_loss = validates(fit) ? fit->least_loss : NAN};
    report->ends_epoch = false;
    const double skipped = (double)(settings->epochs - report->epoch) * fit->order.queries.count;
    return skipped == 0 || lrnn_report_progress(fit->monitor, &fit->heap->error, report, skipped);
}

/* ---- Runs ---- */

/* Another run draws the weights anew, but for those that are frozen, or were loaded or trained before. */
static void redraw_weights(fitting *fit) {
    lrnn_parameters *parameters = fit->parameters;
    memcpy(parameters->values, fit->start, fit->block_bytes);
    for (uint32_t i = 0; i < parameters->tensors.count; i++) {
        const lrnn_tensor *tensor = &parameters->tensors.items[i];
        if (tensor->is_known && !tensor->is_set && tensor->weight->learnable &&
            !lrnn_is_frozen(parameters, i, fit->settings.texts[LRNN_SETTING_FREEZE]))
            lrnn_draw_tensor(parameters, i, fit->settings.seed);
    }
}

static bool run_once(fitting *fit, uint32_t run) {
    const lrnn_words *queries = &fit->training->queries;
    fit->random = lrnn_random_stream(fit->settings.seed, "the order of queries");
    fit->report = (lrnn_progress){
        .phase = LRNN_PHASE_TRAINING, .run = run, .epochs = fit->settings.epochs, .loss = NAN, .validation_loss = NAN};
    fit->order.queries.count = 0;
    lrnn_descent_stop(&fit->descent);
    return lrnn_select(&fit->order, fit->heap, queries->items, queries->count) &&
           lrnn_descent_start(&fit->descent, fit->heap, fit->parameters, &fit->settings, queries->count) &&
           run_epochs(fit);
}

static bool run_all(lrnn_fit_result *result, fitting *fit, uint32_t runs_before) {
    const uint32_t runs = fit->settings.restarts;
    lrnn_random seeds = lrnn_random_stream(fit->settings.seed, "the restarts");
    double least_loss = INFINITY;
    for (uint32_t run = 1; run <= runs; run++) {
        if (run > 1) {
            fit->settings.seed = lrnn_random_bits(&seeds);
            redraw_weights(fit);
        }
        if (!run_once(fit, runs_before + run))
            return false;
        double loss = fit->least_loss;
        if (runs > 1 && !validates(fit) && !lrnn_course_loss(&loss, &fit->course))
            return blame_divergence(fit);
        if (run == 1 || loss < least_loss) {
            least_loss = loss;
            *result = fit->result;
            result->kept_run = run;
            if (runs > 1)
                memcpy(fit->best, fit->parameters->values, fit->block_bytes);
        }
    }
    if (runs > 1)
        memcpy(fit->parameters->values, fit->best, fit->block_bytes);
    return true;
}

/* The courses may have moved the block, so its copies come after them. */
static bool train_from_copy(lrnn_fit_result *result, fitting *fit, uint32_t runs_before) {
    lrnn_parameters *parameters = fit->parameters;
    lrnn_heap *heap = fit->heap;
    const size_t bytes = fit->block_bytes = (size_t)parameters->count * parameters->model->real_size;
    fit->start = lrnn_allocate(heap, bytes);
    fit->best_of_run = validates(fit) ? lrnn_allocate(heap, bytes) : NULL;
    fit->best = fit->settings.restarts > 1 ? lrnn_allocate(heap, bytes) : NULL;
    bool is_done = false;
    if (fit->start && heap->error.status == LRNN_OK) {
        memcpy(fit->start, parameters->values, bytes);
        is_done = run_all(result, fit, runs_before);
        if (is_done || (fit->monitor && fit->monitor->is_interrupted))
            lrnn_mark_trained(parameters);
        else
            memcpy(parameters->values, fit->start, bytes);
    }
    lrnn_release(heap, fit->best, bytes);
    lrnn_release(heap, fit->best_of_run, bytes);
    lrnn_release(heap, fit->start, bytes);
    return is_done;
}

bool lrnn_fit(lrnn_fit_result *result, lrnn_parameters *parameters, lrnn_heap *heap, const lrnn_selection *training,
              const lrnn_selection *validation, const lrnn_settings *settings, lrnn_monitor *monitor,
              uint32_t runs_before) {
    fitting fit = {.parameters = parameters,
                   .heap = heap,
                   .settings = *settings,
                   .monitor = monitor,
                   .training = training,
                   .validation = validation};
    *result = (lrnn_fit_result){.kept_run = 1, .training_loss = NAN, .validation_loss = NAN};
    const bool is_done =
        lrnn_course_begin(&fit.course, heap, parameters, training, NULL, settings) &&
        (settings->epochs == 0 ||
         ((!validates(&fit) || lrnn_course_begin(&fit.check, heap, parameters, validation, training, settings)) &&
          train_from_copy(result, &fit, runs_before)));
    lrnn_course_end(&fit.check);
    lrnn_course_end(&fit.course);
    lrnn_descent_stop(&fit.descent);
    LRNN_FREE(heap, fit.order.queries);
    return is_done;
}
