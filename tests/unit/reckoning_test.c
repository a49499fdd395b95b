#include "device/reckoning.h"

#include <criterion/criterion.h>

enum { NEURONS = 1000, INPUTS = 100, WIDTH = 64, WORDS = NEURONS * (1 + INPUTS) };

/* Of one run, whose neurons each pool some inputs. */
static lrnn_epoch_work work_of(lrnn_device_stage on_device) {
    const lrnn_stage stage = {.size = WIDTH, .pitch = WIDTH};
    const lrnn_model model = {.real_size = sizeof(float), .stages = &stage, .device_stages = &on_device};
    const struct {
        lrnn_schedule head;
        lrnn_run run;
    } schedule = {{.run_count = 1, .operand_count = WORDS, .value_count = NEURONS * WIDTH}, {.count = NEURONS}};
    lrnn_epoch_work work = {0};
    lrnn_reckon_example(&work, &model, &schedule.head, false);
    return work;
}

Test(reckoning, a_maximum_needs_memory_for_each_input_and_a_sum_does_not) {
    const double messages = (double)NEURONS * INPUTS * WIDTH * sizeof(float);
    cr_expect_gt(work_of((lrnn_device_stage){LRNN_DEVICE_OPERATION, .message_size = WIDTH}).most_bytes, messages);
    cr_expect_lt(work_of((lrnn_device_stage){.kind = LRNN_DEVICE_SUM}).most_bytes, messages / 4);
}

Test(reckoning, only_long_training_with_large_steps_gains) {
    const lrnn_epoch_work work = {.flops = 1e12, .most_runs = 20};
    const double flops = 5e13;
    cr_expect(lrnn_training_gains(work, 10, 100, flops));
    cr_expect_not(lrnn_training_gains(work, 10, 1, flops), "starting takes longer than one epoch");
    cr_expect_not(lrnn_training_gains(work, 1e4, 100, flops), "launches take longer than small steps");
}
