#include "learn/fit.h"

#include "learn/random.h"
#include "learn/score.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define QUERIES_PER_REPORT 1024

/* ---- Defaults ---- */

static uint32_t clamped(uint64_t value, uint32_t least, uint32_t most) {
    return value < least ? least : value > most ? most : (uint32_t)value;
}

uint32_t lrnn_default_batch(uint32_t query_count) {
    return clamped(query_count / 16, 1, 32);
}

/* A small set needs many epochs to make enough steps, and a large one has made them after a few. */
uint32_t lrnn_default_epochs(uint32_t query_count, uint32_t batch) {
    const uint32_t steps_per_epoch = clamped(((uint64_t)query_count + batch - 1) / batch, 1, UINT32_MAX);
    return clamped(4000 / steps_per_epoch, 20, 2000);
}

/* A batch's gradient is a sum. Adam's steps do not grow with it, but those of SGD do. */
double lrnn_default_rate(lrnn_optimizer optimizer, uint32_t batch) {
    return optimizer == LRNN_ADAM ? 0.01 : 0.1 / batch;
}

/* ---- The embedded atoms that training reaches ---- */

static int compare_keys(const void *a, const void *b) {
    const uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* Writes a key for each query that has a network beneath it: its example, then its output. Returns their number. */
static uint32_t sorted_outputs(uint64_t *keys, const lrnn_selection *queries) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < queries->queries.count; i++) {
        const lrnn_query *query = lrnn_selected(queries, i);
        if (query->is_derivable && query->output != LRNN_NONE)
            keys[count++] = (uint64_t)query->example << 32 | query->output;
    }
    qsort(keys, count, sizeof *keys, compare_keys);
    return count;
}

static bool mark_touches(uint16_t *touched, const lrnn_schedule *cone) {
    for (uint32_t i = 0; cone && i < cone->touch_count; i++)
        touched[lrnn_touches(cone)[i].block] |= lrnn_touches(cone)[i].lanes;
    return cone;
}

static bool settle_embeddings(lrnn_parameters *parameters, lrnn_heap *heap, const lrnn_selection *training) {
    const size_t block_count = parameters->count / LRNN_BLOCK, query_count = training->queries.count;
    uint16_t *touched = lrnn_allocate(heap, block_count * sizeof *touched);
    uint64_t *keys = lrnn_allocate(heap, query_count * sizeof *keys);
    uint32_t *outputs = lrnn_allocate(heap, query_count * sizeof *outputs);
    lrnn_scheduler *scheduler = lrnn_scheduler_new(heap, parameters->model);
    bool is_done = touched && keys && outputs && scheduler;
    const uint32_t key_count = is_done ? sorted_outputs(keys, training) : 0;
    for (uint32_t at = 0; is_done && at < key_count;) {
        const uint32_t example = keys[at] >> 32;
        uint32_t count = 0;
        while (at < key_count && keys[at] >> 32 == example)
            outputs[count++] = (uint32_t)keys[at++];
        const lrnn_network *network = training->dataset->examples[example].network;
        is_done = mark_touches(touched, lrnn_cone(scheduler, network, outputs, count));
    }
    if (is_done)
        lrnn_settle_embeddings(parameters, touched);
    if (scheduler)
        lrnn_scheduler_free(scheduler);
    lrnn_release(heap, outputs, query_count * sizeof *outputs);
    lrnn_release(heap, keys, query_count * sizeof *keys);
    lrnn_release(heap, touched, block_count * sizeof *touched);
    return is_done;
}

/* ---- Epochs ---- */

typedef struct {
    lrnn_parameters *parameters;
    lrnn_heap *heap;
    const lrnn_selection *validation;
    const lrnn_fit_options *options;
    lrnn_training *training;
    lrnn_random random;
    uint32_t *order, count; /* the training queries */
    lrnn_progress progress;
    void *best; /* a copy of the parameter block, if there is validation */
    size_t block_bytes;
    double best_loss;
    uint32_t kept_epoch;
} fitting;

static bool validate(fitting *fit) {
    if (!fit->best) {
        fit->kept_epoch = fit->progress.epoch;
        return true;
    }
    const lrnn_training_options *options = &fit->options->training;
    double *loss = &fit->progress.validation_loss;
    if (!lrnn_mean_loss(loss, NULL, fit->heap, fit->parameters, fit->validation, options->loss, options->threads))
        return false;
    if (fit->progress.epoch == 0 || *loss <= fit->best_loss) {
        fit->best_loss = *loss;
        fit->kept_epoch = fit->progress.epoch;
        memcpy(fit->best, fit->parameters->values, fit->block_bytes);
    }
    return true;
}

static bool run_epoch(fitting *fit) {
    const lrnn_fit_options *options = fit->options;
    const uint32_t batch = options->training.batch;
    const uint32_t slice = batch < QUERIES_PER_REPORT ? QUERIES_PER_REPORT / batch * batch : batch;
    lrnn_progress *progress = &fit->progress;
    progress->epoch++;
    if (options->shuffles)
        lrnn_shuffle(&fit->random, fit->order, fit->count);
    double loss_sum = 0;
    for (uint32_t done = 0; done < fit->count;) {
        progress->queries = fit->count - done < slice ? fit->count - done : slice;
        if (!lrnn_train(fit->training, fit->order + done, progress->queries, &loss_sum))
            return false;
        done += progress->queries;
        progress->loss = loss_sum / done;
        progress->ends_epoch = done == fit->count;
        if (progress->ends_epoch && !validate(fit))
            return false;
        if (options->report)
            options->report(options->user, progress);
    }
    return true;
}

static bool run_epochs(fitting *fit, const lrnn_selection *training) {
    lrnn_parameters *parameters = fit->parameters;
    lrnn_heap *heap = fit->heap;
    fit->order = lrnn_allocate(heap, fit->count * sizeof *fit->order);
    fit->best = fit->validation->queries.count ? lrnn_allocate(heap, fit->block_bytes) : NULL;
    fit->training = lrnn_training_new(heap, parameters->model, parameters->values, parameters->count, training->dataset,
                                      &fit->options->training);
    bool is_going = fit->order && fit->training && heap->error.status == LRNN_OK && validate(fit);
    if (is_going)
        memcpy(fit->order, training->queries.items, fit->count * sizeof *fit->order);
    while (is_going && fit->progress.epoch < fit->options->epochs)
        is_going = run_epoch(fit);
    if (fit->training)
        lrnn_training_free(fit->training);
    if (is_going && fit->best)
        memcpy(parameters->values, fit->best, fit->block_bytes);
    lrnn_release(heap, fit->best, fit->block_bytes);
    lrnn_release(heap, fit->order, fit->count * sizeof *fit->order);
    return is_going;
}

static void explain_nan(lrnn_error *error, uint32_t epoch) {
    const lrnn_error cause = *error;
    if (cause.status != LRNN_NAN || epoch == 0)
        return;
    error->status = LRNN_OK;
    lrnn_fail(error, LRNN_NAN, "%s, in epoch %u; if training diverged, lower the learning rate", cause.message, epoch);
}

bool lrnn_fit(uint32_t *kept_epoch, lrnn_parameters *parameters, lrnn_heap *heap, const lrnn_selection *training,
              const lrnn_selection *validation, const lrnn_fit_options *options) {
    if (!lrnn_any_derivable(training))
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT,
                         "no training query can be derived, so there is nothing to learn from");
    if (parameters->model->embedding_count && !settle_embeddings(parameters, heap, training))
        return false;
    fitting fit = {.parameters = parameters,
                   .heap = heap,
                   .validation = validation,
                   .options = options,
                   .random = lrnn_random_stream(parameters->seed, "the order of queries"),
                   .count = training->queries.count,
                   .progress.validation_loss = NAN,
                   .block_bytes = (size_t)parameters->count * parameters->model->real_size};
    const bool is_done = options->epochs == 0 || run_epochs(&fit, training);
    explain_nan(&heap->error, fit.progress.epoch);
    *kept_epoch = fit.kept_epoch;
    return is_done;
}
