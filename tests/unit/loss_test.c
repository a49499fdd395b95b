#include "score/loss.h"

#include <criterion/criterion.h>
#include <math.h>

typedef struct {
    double loss, slope[3];
} scored;

static scored score(lrnn_loss loss, lrnn_link link, uint32_t size, const double *stored, const double *target) {
    scored result = {0};
    double output[3];
    for (uint32_t e = 0; e < size; e++)
        output[e] = stored[e];
    result.loss = lrnn_query_loss(result.slope, output, (lrnn_criterion){loss, 0.25}, target, size, link);
    return result;
}

static scored score_scalar(lrnn_loss loss, lrnn_link link, double stored, double target) {
    return score(loss, link, 1, &stored, &target);
}

Test(loss, follows_the_formulas) {
    const double y[] = {0.2, 0.5, 0.9}, t[] = {0, 0.3, 0.7};
    const double binary = -log(0.8) - log(0.5) - 0.7 * log(0.9) - 0.3 * log(0.1);
    const double categorical = log(exp(0.2) + exp(0.5) + exp(0.9)) - 0.3 * 0.5 - 0.7 * 0.9;
    const double logits[] = {log(0.25), 0, log(9)};
    cr_assert_float_eq(score(LRNN_LOSS_MSE, LRNN_LINK_NONE, 3, y, t).loss, 0.04, 1e-12);
    cr_assert_float_eq(score(LRNN_LOSS_MSE, LRNN_LINK_SIGMOID, 3, logits, t).loss, 0.04, 1e-12);
    cr_assert_float_eq(score(LRNN_LOSS_XENT, LRNN_LINK_NONE, 3, y, t).loss, binary, 1e-12);
    cr_assert_float_eq(score(LRNN_LOSS_XENT, LRNN_LINK_SIGMOID, 3, logits, t).loss, binary, 1e-12);
    cr_assert_float_eq(score(LRNN_LOSS_XENT, LRNN_LINK_SOFTMAX, 3, y, t).loss, categorical, 1e-12);
    cr_assert_float_eq(score(LRNN_LOSS_LOGITS, LRNN_LINK_NONE, 3, y, t).loss, categorical, 1e-12);
    cr_assert_float_eq(score_scalar(LRNN_LOSS_LOGITS, LRNN_LINK_NONE, log(9), 1).loss, -log(0.9), 1e-12);
}

Test(loss, slopes_match_central_differences) {
    const double target[] = {0.1, 0.3, 0.6}, step = 1e-6;
    for (int loss = LRNN_LOSS_MSE; loss <= LRNN_LOSS_LOGITS; loss++)
        for (int link = LRNN_LINK_NONE; link <= LRNN_LINK_SOFTMAX; link++)
            for (uint32_t size = 1; size <= 3; size += 2)
                for (uint32_t e = 0; e < size; e++) {
                    double stored[] = {0.2, 0.5, 0.9};
                    const double slope = score(loss, link, size, stored, target).slope[e];
                    stored[e] += step;
                    const double above = score(loss, link, size, stored, target).loss;
                    stored[e] -= 2 * step;
                    const double rise = above - score(loss, link, size, stored, target).loss;
                    const double minimised = loss == LRNN_LOSS_MSE ? rise * size : rise;
                    cr_assert_float_eq(slope, minimised / (2 * step), 1e-7, "loss %d, link %d", loss, link);
                }
}

Test(loss, errors_of_numbers_follow_their_formulas) {
    const double y[] = {0.2, 1.5, 7}, t[] = {0, 2.5, NAN};
    cr_assert_float_eq(score(LRNN_LOSS_MAE, LRNN_LINK_NONE, 3, y, t).loss, (0.2 + 1) / 2, 1e-12);
    cr_assert_float_eq(score(LRNN_LOSS_HUBER, LRNN_LINK_NONE, 3, y, t).loss, (0.02 + 0.25 * 0.875) / 2, 1e-12);
    const double density = exp(-0.5 * 0.5 / (2 * 4)) / sqrt(2 * acos(-1) * 4);
    cr_assert_float_eq(score(LRNN_LOSS_GAUSSIAN, LRNN_LINK_NONE, 2, (double[]){3, log(4)}, t + 1).loss, -log(density),
                       1e-12);
}

Test(loss, errors_of_numbers_have_their_slopes) {
    const double target[] = {0.1, NAN}, step = 1e-6;
    for (int loss = LRNN_LOSS_MAE; loss <= LRNN_LOSS_GAUSSIAN; loss++)
        for (int tenths = -8; tenths <= 8; tenths += 2)
            for (uint32_t e = 0; e < 2; e++) {
                double stored[] = {tenths / 10.0, -0.7};
                const double slope = score(loss, LRNN_LINK_NONE, 2, stored, target).slope[e];
                stored[e] += step;
                const double above = score(loss, LRNN_LINK_NONE, 2, stored, target).loss;
                stored[e] -= 2 * step;
                const double rise = above - score(loss, LRNN_LINK_NONE, 2, stored, target).loss;
                cr_assert_float_eq(slope, rise / (2 * step), 1e-7, "loss %d at %d", loss, tenths);
            }
}

Test(loss, a_saturated_logit_still_has_a_slope) {
    const scored wrong = score_scalar(LRNN_LOSS_XENT, LRNN_LINK_SIGMOID, -1000, 1);
    cr_assert(wrong.loss == 1000 && wrong.slope[0] == -1);
    const scored right = score_scalar(LRNN_LOSS_XENT, LRNN_LINK_SIGMOID, INFINITY, 1);
    cr_assert(right.loss == 0 && right.slope[0] == 0);
    const scored classes =
        score(LRNN_LOSS_XENT, LRNN_LINK_SOFTMAX, 3, (double[]){1000, 0, -INFINITY}, (double[]){0, 1, 0});
    cr_assert(classes.loss == 1000 && classes.slope[0] == 1 && classes.slope[1] == -1 && classes.slope[2] == 0);
}

Test(loss, an_impossible_probability_costs_100) {
    const scored low = score_scalar(LRNN_LOSS_XENT, LRNN_LINK_NONE, 0, 1);
    cr_assert(low.loss == 100 && low.slope[0] == -1e10);
    const scored high = score_scalar(LRNN_LOSS_XENT, LRNN_LINK_NONE, 1.5, 0);
    cr_assert(high.loss == 100 && high.slope[0] == 1e10);
    cr_assert_eq(score_scalar(LRNN_LOSS_XENT, LRNN_LINK_NONE, 0, 0).loss, 0);
}
