/* Chooses the device of a training that was given none, by device/reckoning.h. */
#include "train/fit.h"

#include "device/device.h"
#include "device/reckoning.h"

#include <stdio.h>

/* False if memory runs out. */
static bool reckon_epoch(lrnn_epoch_work *work, const lrnn_learner *learner, const lrnn_selection *queries) {
    const lrnn_settings *settings = &learner->settings;
    lrnn_batch examples = {0};
    const bool ok =
        lrnn_gather_batch(&examples, learner->heap, queries->dataset, queries->queries.items, queries->queries.count);
    for (uint32_t g = 0; ok && g < examples.groups.count; g++) {
        const lrnn_group *group = &examples.groups.items[g];
        const lrnn_network *network = queries->dataset->examples[group->example].network;
        if (network)
            lrnn_reckon_example(work, learner->parameters->model, lrnn_network_schedule(network),
                                group->count > settings->batch || settings->neighbours || settings->negatives);
    }
    lrnn_release_batch(&examples, learner->heap);
    return ok;
}

/* No driver is loaded for a job that no GPU would speed up. A GPU that cannot be opened is passed over. */
static lrnn_processor best_processor(const lrnn_learner *learner, lrnn_epoch_work work, double steps, double epochs) {
    const lrnn_settings *settings = &learner->settings;
    const lrnn_model *model = learner->parameters->model;
    const double bytes = work.most_bytes + 5.0 * learner->parameters->count * model->real_size;
    for (lrnn_processor kind = LRNN_ON_CUDA;
         kind < LRNN_PROCESSORS && lrnn_training_gains(work, steps, epochs, INFINITY); kind++) {
        lrnn_error ignored = {0};
        const lrnn_device_traits *traits = lrnn_find_device(settings->devices, &ignored, model, kind);
        if (traits && traits->is_gpu && lrnn_training_gains(work, steps, epochs, traits->flops) &&
            bytes < fmin(0.75 * (double)lrnn_usable_bytes(traits, settings), (double)traits->largest_buffer) &&
            lrnn_open_device(settings->devices, &ignored, model, kind))
            return kind;
    }
    return LRNN_ON_CPU;
}

bool lrnn_choose_device(lrnn_learner *learner, const lrnn_selection *queries, double times) {
    lrnn_settings *settings = &learner->settings;
    if (settings->processor != LRNN_ON_ANY)
        return true;
    settings->processor = LRNN_ON_CPU;
    lrnn_epoch_work work = {0};
    if (!learner->parameters->model->device_stages || !settings->devices || settings->epochs == 0)
        return true;
    if (!reckon_epoch(&work, learner, queries))
        return false;
    const double epochs = settings->patience ? fmin(settings->epochs, 2.0 * settings->patience) : settings->epochs;
    const lrnn_processor own = best_processor(learner, work, ceil((double)queries->queries.count / settings->batch),
                                              epochs * times * settings->restarts * settings->members);
    /* Ranks that rounded differently would drift apart. */
    lrnn_communicator *communicator = queries->dataset->communicator;
    double votes = own == LRNN_ON_CUDA ? 1 : own == LRNN_ON_OPENCL ? -1 : 0;
    if (!lrnn_agree(communicator, &learner->heap->error, &votes))
        return false;
    settings->processor = fabs(votes) == (communicator ? communicator->ranks.count : 1) ? own : LRNN_ON_CPU;
    return true;
}

uint32_t lrnn_runs_at_once(const lrnn_settings *settings) {
    return lrnn_device_of(settings) ? 1 : settings->threads;
}

void lrnn_describe_device(char *text, size_t room, const lrnn_settings *settings) {
    const lrnn_device *device = lrnn_device_of(settings);
    if (device)
        snprintf(text, room, " --device %s (%s)", lrnn_choice_name(LRNN_SETTING_DEVICE, settings->processor),
                 lrnn_traits_of(device)->name);
    else
        snprintf(text, room, " --device cpu");
}
