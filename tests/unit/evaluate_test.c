/* The evaluator on a schedule made by hand: a = 2 w0 + w1 feeds b = sqrt(a); the outputs are a, as a logit, and one
 * that cannot be derived. */
#include "engine/evaluate.h"
#include "kernels/kernels.h"
#include "support_heap.h"

#include <criterion/criterion.h>
#include <float.h>
#include <math.h>
#include <string.h>

static void a_forward(const lrnn_pass *pass, const lrnn_run *run) {
    lrnn_sum_forward_1(pass, run, 1, LRNN_TERMS_WEIGHT, 0);
}

static void a_backward(const lrnn_pass *pass, const lrnn_run *run) {
    lrnn_sum_backward_1(pass, run, 1, LRNN_TERMS_WEIGHT, 0);
}

static void b_forward(const lrnn_pass *pass, const lrnn_run *run) {
    lrnn_broadcast_forward_4(pass, run, 3);
    lrnn_sqrt_forward(pass, run, 3);
    ((float *)pass->values)[run->first + 3] = NAN; /* as an infinite factor leaves in padding */
}

static const lrnn_stage stages[] = {{.forward = a_forward, .backward = a_backward, .size = 1, .pitch = 1},
                                    {.forward = b_forward, .size = 3, .pitch = 4}};
static const lrnn_model plain_model = {.real_size = sizeof(float), .stage_count = 2, .stages = stages};

enum { FLOAT_ONE = 0x3f800000, FLOAT_TWO = 0x40000000 };

static const struct {
    lrnn_schedule header;
    lrnn_run runs[2];
    lrnn_output outputs[2];
    uint32_t operands[6];
} network = {{.run_count = 2, .output_count = 2, .operand_count = 6, .value_count = 2 * LRNN_BLOCK},
             {{0, 1, 0, 0}, {1, 1, LRNN_BLOCK, 5}},
             {{0, 1, LRNN_LINK_SIGMOID}, {LRNN_NONE, 2, LRNN_LINK_SOFTMAX}},
             {2, 0, FLOAT_TWO, 1, FLOAT_ONE, 0}};

/* Sets `logit` to a. */
static lrnn_status evaluate(double *logit, lrnn_heap *heap, const lrnn_model *model, float w0) {
    const float weights[LRNN_BLOCK] = {w0};
    lrnn_evaluator *evaluator = lrnn_evaluator_new(heap, model);
    if (evaluator) {
        lrnn_use_weights(evaluator, weights);
        if (lrnn_forward(evaluator, &network.header))
            lrnn_read_stored(logit, evaluator, network.outputs);
    }
    lrnn_evaluator_free(evaluator);
    return heap->error.status;
}

Test(evaluate, gives_outputs_and_adds_up_gradients) {
    lrnn_heap heap = {0};
    const float weights[LRNN_BLOCK] = {0.25F, 1};
    float gradient[LRNN_BLOCK] = {0};
    lrnn_evaluator *evaluator = lrnn_evaluator_new(&heap, &plain_model);
    lrnn_use_weights(evaluator, weights);
    for (int pass = 1; pass <= 2; pass++) {
        double values[2];
        cr_assert(lrnn_forward(evaluator, &network.header));
        lrnn_read_output(values, evaluator, &network.outputs[0]);
        cr_assert_float_eq(values[0], 1 / (1 + exp(-1.5)), 1e-12);
        lrnn_read_output(values, evaluator, &network.outputs[1]);
        cr_assert(values[0] == 0 && values[1] == 0);
        lrnn_seed(evaluator, &network.outputs[1], (double[]){7, 7});
        lrnn_seed(evaluator, &network.outputs[0], (double[]){1});
        lrnn_seed(evaluator, &network.outputs[0], (double[]){2});
        lrnn_backward(evaluator, gradient);
        cr_assert(gradient[0] == 6.0 * pass && gradient[1] == 3.0 * pass);
    }
    lrnn_evaluator_free(evaluator);
    cr_assert_eq(heap.used, 0);
}

Test(evaluate, a_nan_is_an_error_unless_it_is_padding) {
    lrnn_model wary_model = plain_model;
    wary_model.may_hide_nan = true;
    lrnn_heap heap = {0};
    double logit;
    cr_assert_eq(evaluate(&logit, &heap, &wary_model, 1), LRNN_OK);
    cr_assert_eq(evaluate(&logit, &heap, &wary_model, -1), LRNN_NAN);
    cr_assert_not_null(strstr(heap.error.message, "NaN"));
    cr_assert_eq(evaluate(&logit, &(lrnn_heap){0}, &plain_model, NAN), LRNN_NAN);
}

#if defined __SSE2__ || defined __aarch64__
Test(evaluate, flushes_denormals_only_inside) {
    volatile float tiny = FLT_MIN / 8;
    double logit = 1;
    cr_assert_eq(evaluate(&logit, &(lrnn_heap){0}, &plain_model, tiny), LRNN_OK);
    cr_assert_eq(logit, 0);
    cr_assert_gt(tiny * 2, 0);
}
#endif

Test(evaluate, survives_every_failed_allocation) {
    for (failing_allocator allocator = {.has_failed = true}; allocator.has_failed; allocator.fail_at++) {
        allocator = (failing_allocator){.fail_at = allocator.fail_at};
        lrnn_heap heap = failing_heap(&allocator);
        double logit;
        const lrnn_status status = evaluate(&logit, &heap, &plain_model, 1);
        cr_assert_eq(status, allocator.has_failed ? LRNN_NO_MEMORY : LRNN_OK);
        cr_assert_eq(heap.used, 0);
    }
}
