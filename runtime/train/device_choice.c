/* Decides whether a job gains from a GPU, by a rough reckoning from its schedules.
 *
 * It times nothing, and assumes a large CPU whatever the machine has. So the same job on the same GPU always gets the
 * same choice, and with it the same bytes, and a doubtful one stays on the CPU. */
#include "train/fit.h"

#include "device/device.h"

#include <stdio.h>

/* Rates that a CPU of 16 cores reaches at best, in floats. A pass both ways reads each operand about twice. */
#define CPU_FLOPS 1.5e12
#define CPU_OPERANDS_PER_S 2e10

#define START_S 2.5 /* for the driver, the libraries and compiling */
#define LAUNCHES_OF_RUN_S 25e-6
#define TRANSLATED_WORD_S 20e-9
#define SHARE_OF_PEAK 0.4
#define FLOPS_PER_OPERAND 400 /* that take a GPU as long */

/* Of one epoch. */
typedef struct {
    double flops, operands;       /* the second counts elements */
    double words, cut_words;      /* of schedules, that are translated once and at every step */
    double most_runs, most_bytes; /* of one example */
} epoch_work;

static void add_example(epoch_work *work, const lrnn_model *model, const lrnn_schedule *schedule, bool is_cut) {
    const lrnn_run *runs = lrnn_runs(schedule);
    double operands = 0;
    for (uint32_t i = 0; i < schedule->run_count; i++) {
        const lrnn_stage *stage = &model->stages[runs[i].stage];
        const lrnn_device_kind kind = model->device_stages[runs[i].stage].kind;
        const double words =
            (i + 1 < schedule->run_count ? runs[i + 1].operands : schedule->operand_count) - runs[i].operands;
        work->flops += kind == LRNN_DEVICE_PRODUCT ? 6.0 * runs[i].count * stage->size * stage->input_size : 0;
        operands += kind == LRNN_DEVICE_DATA ? 0 : (runs[i].count + words / 2) * stage->size;
    }
    work->operands += operands;
    *(is_cut ? &work->cut_words : &work->words) += schedule->operand_count;
    work->most_runs = fmax(work->most_runs, schedule->run_count);
    work->most_bytes =
        fmax(work->most_bytes, 5.0 * model->real_size * schedule->value_count + 16.0 * schedule->operand_count);
}

/* False if memory runs out. */
static bool reckon_epoch(epoch_work *work, const lrnn_learner *learner, const lrnn_selection *queries) {
    const lrnn_settings *settings = &learner->settings;
    lrnn_batch examples = {0};
    const bool ok =
        lrnn_gather_batch(&examples, learner->heap, queries->dataset, queries->queries.items, queries->queries.count);
    for (uint32_t g = 0; ok && g < examples.groups.count; g++) {
        const lrnn_group *group = &examples.groups.items[g];
        const lrnn_network *network = queries->dataset->examples[group->example].network;
        if (network)
            add_example(work, learner->parameters->model, lrnn_network_schedule(network),
                        group->count > settings->batch || settings->neighbours || settings->negatives);
    }
    lrnn_release_batch(&examples, learner->heap);
    return ok;
}

static double seconds_on_cpu(epoch_work work) {
    return work.flops / CPU_FLOPS + work.operands / CPU_OPERANDS_PER_S;
}

static bool gains(epoch_work work, double steps, double epochs, double flops) {
    const double epoch = steps * work.most_runs * LAUNCHES_OF_RUN_S + work.cut_words * TRANSLATED_WORD_S +
                         (work.flops + FLOPS_PER_OPERAND * work.operands) / (SHARE_OF_PEAK * flops);
    return epoch < seconds_on_cpu(work) / 2 &&
           START_S + work.words * TRANSLATED_WORD_S + epochs * epoch < epochs * seconds_on_cpu(work);
}

/* No driver is loaded for a job that no GPU would speed up. A GPU that cannot be opened is passed over. */
static lrnn_processor best_processor(const lrnn_learner *learner, epoch_work work, double steps, double epochs) {
    const lrnn_settings *settings = &learner->settings;
    const lrnn_model *model = learner->parameters->model;
    const double bytes = work.most_bytes + 5.0 * learner->parameters->count * model->real_size;
    for (lrnn_processor kind = LRNN_ON_CUDA; kind < LRNN_PROCESSORS && gains(work, steps, epochs, INFINITY); kind++) {
        lrnn_error ignored = {0};
        const lrnn_device_traits *traits = lrnn_find_device(settings->devices, &ignored, model, kind);
        if (traits && traits->is_gpu && gains(work, steps, epochs, traits->flops) &&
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
    epoch_work work = {0};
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
