/* Counts the work of schedules, and turns it into seconds by rates that are rounded against the GPU. */
#include "device/reckoning.h"

#include <math.h>

/* Rates that a CPU of 16 cores reaches at best, in floats. A pass both ways reads each operand about twice. */
#define CPU_FLOPS 1.5e12
#define CPU_OPERANDS_PER_S 2e10

#define START_S 4.0 /* for the driver, the libraries and compiling */
#define LAUNCHES_OF_RUN_S 25e-6
#define TRANSLATED_WORD_S 20e-9
#define SHARE_OF_PEAK 0.4
#define FLOPS_PER_OPERAND 400 /* that take a GPU as long */

#define FORWARD_SHARE (1.0 / 3) /* of the work of a pass both ways */
#define PREDICTION_START_S 3e-3 /* for its memory and the weights */
#define TRANSLATING_THREADS 8

void lrnn_reckon_example(lrnn_epoch_work *work, const lrnn_model *model, const lrnn_schedule *schedule, bool is_cut) {
    const lrnn_run *runs = lrnn_runs(schedule);
    double operands = 0, reals = 5.0 * schedule->value_count;
    for (uint32_t i = 0; i < schedule->run_count; i++) {
        const lrnn_stage *stage = &model->stages[runs[i].stage];
        const lrnn_device_kind kind = model->device_stages[runs[i].stage].kind;
        const double words =
            (i + 1 < schedule->run_count ? runs[i + 1].operands : schedule->operand_count) - runs[i].operands;
        work->flops += kind == LRNN_DEVICE_PRODUCT ? 6.0 * runs[i].count * stage->size * stage->input_size : 0;
        operands += kind == LRNN_DEVICE_DATA ? 0 : (runs[i].count + words / 2) * stage->size;
        /* Each operand of a maximum or a product has a message, which may take far more than all the values. */
        if (kind != LRNN_DEVICE_PRODUCT)
            reals += words / (kind == LRNN_DEVICE_SUM ? 3 : 1) * model->device_stages[runs[i].stage].message_size;
    }
    work->operands += operands;
    *(is_cut ? &work->cut_words : &work->words) += schedule->operand_count;
    work->most_runs = fmax(work->most_runs, schedule->run_count);
    const double bytes = reals * model->real_size + 16.0 * schedule->operand_count;
    work->bytes += bytes;
    work->most_bytes = fmax(work->most_bytes, bytes);
}

static double seconds_on_cpu(lrnn_epoch_work work) {
    return work.flops / CPU_FLOPS + work.operands / CPU_OPERANDS_PER_S;
}

bool lrnn_training_gains(lrnn_epoch_work work, double steps, double epochs, double flops) {
    const double epoch = steps * work.most_runs * LAUNCHES_OF_RUN_S + work.cut_words * TRANSLATED_WORD_S +
                         (work.flops + FLOPS_PER_OPERAND * work.operands) / (SHARE_OF_PEAK * flops);
    return epoch < seconds_on_cpu(work) / 2 &&
           START_S + work.words * TRANSLATED_WORD_S + epochs * epoch < epochs * seconds_on_cpu(work);
}

bool lrnn_predicting_gains(lrnn_epoch_work work, double batches, double members, double flops) {
    const double pass = batches * work.most_runs * LAUNCHES_OF_RUN_S +
                        (work.flops + FLOPS_PER_OPERAND * work.operands) / (SHARE_OF_PEAK * flops);
    const double start = PREDICTION_START_S + work.words * TRANSLATED_WORD_S / fmin(batches, TRANSLATING_THREADS);
    return start + members * FORWARD_SHARE * pass < members * FORWARD_SHARE * seconds_on_cpu(work);
}
