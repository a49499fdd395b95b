/* Each output has three rows: the sum of the members' values, the sum of their complements, and scratch. The second
 * keeps the logit of a mean of sigmoids exact where the mean itself rounds to 1. */
#include "engine/ensemble.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { ROWS_OF_SUMS = 3 };

static bool clear_sums(lrnn_mean_outputs *means, lrnn_heap *heap, const lrnn_schedule *schedule) {
    size_t total = 0;
    if (!LRNN_RESERVE(heap, means->starts, (size_t)schedule->output_count + 1))
        return false;
    for (uint32_t i = 0; i < schedule->output_count; i++) {
        means->starts.items[i] = (uint32_t)total;
        total += (size_t)ROWS_OF_SUMS * lrnn_outputs(schedule)[i].size;
    }
    if (!LRNN_RESERVE(heap, means->elements, total + 1))
        return false;
    memset(means->elements.items, 0, total * sizeof(double));
    return true;
}

static void add_member_output(double *sums, const lrnn_evaluator *evaluator, const lrnn_output *output) {
    double *complements = sums + output->size, *value = complements + output->size;
    lrnn_read_stored(value, evaluator, output);
    for (uint32_t e = 0; output->link == LRNN_LINK_SIGMOID && e < output->size; e++)
        complements[e] += 1 / (1 + exp(value[e]));
    lrnn_apply_link(value, output->size, (lrnn_link)output->link);
    for (uint32_t e = 0; e < output->size; e++)
        sums[e] += value[e];
}

/* A softmax takes no notice of the factor that would make a mean of the sums, and in a logit it cancels. */
static void store_mean(double *sums, const lrnn_output *output, uint32_t members) {
    for (uint32_t e = 0; e < output->size; e++) {
        const double complement = output->link == LRNN_LINK_SIGMOID ? sums[output->size + e] : 1;
        sums[e] =
            output->link == LRNN_LINK_NONE ? sums[e] / members : log(sums[e] + DBL_MIN) - log(complement + DBL_MIN);
    }
}

bool lrnn_forward_ensemble(lrnn_mean_outputs *means, lrnn_heap *heap, lrnn_evaluator *evaluator, lrnn_ensemble ensemble,
                           const lrnn_schedule *schedule) {
    const lrnn_output *outputs = lrnn_outputs(schedule);
    if (!clear_sums(means, heap, schedule))
        return false;
    for (uint32_t member = 0; member < ensemble.size; member++) {
        lrnn_use_weights(evaluator, lrnn_member_block(ensemble, member));
        if (!lrnn_forward(evaluator, schedule))
            return false;
        for (uint32_t i = 0; i < schedule->output_count; i++)
            add_member_output(means->elements.items + means->starts.items[i], evaluator, &outputs[i]);
    }
    for (uint32_t i = 0; i < schedule->output_count; i++)
        store_mean(means->elements.items + means->starts.items[i], &outputs[i], ensemble.size);
    return true;
}
