#include "learn/loss.h"

#include "engine/evaluate.h"

#include <math.h>

/* What stands for the logarithm of a number that is not positive, and for its slope. */
#define WORST_SURPRISE 100.0
#define STEEPEST_SLOPE 1e10

/* A term with no share of the target counts for nothing, even if it is infinite. */
static double weighted(double share, double surprise) {
    return share == 0 ? 0 : share * surprise;
}

void lrnn_chain_through_link(double *slope, const double *value, uint32_t size, lrnn_link link) {
    if (link == LRNN_LINK_SIGMOID) {
        for (uint32_t e = 0; e < size; e++)
            slope[e] *= value[e] * (1 - value[e]);
    } else if (link == LRNN_LINK_SOFTMAX) {
        double mean = 0;
        for (uint32_t e = 0; e < size; e++)
            mean += slope[e] * value[e];
        for (uint32_t e = 0; e < size; e++)
            slope[e] = value[e] * (slope[e] - mean);
    }
}

static double squared_error(double *slope, const double *value, const double *target, uint32_t size) {
    double sum = 0;
    for (uint32_t e = 0; e < size; e++) {
        const double error = value[e] - target[e];
        sum += error * error;
        slope[e] = 2 * error;
    }
    return sum / size;
}

static double binary_entropy(double *slope, const double *value, const double *target, uint32_t size) {
    double sum = 0;
    for (uint32_t e = 0; e < size; e++) {
        const double yes = value[e], no = 1 - yes, t = target[e];
        sum += weighted(t, yes > 0 ? -log(yes) : WORST_SURPRISE) + weighted(1 - t, no > 0 ? -log(no) : WORST_SURPRISE);
        slope[e] = (1 - t) * (no > 0 ? 1 / no : STEEPEST_SLOPE) - t * (yes > 0 ? 1 / yes : STEEPEST_SLOPE);
    }
    return sum;
}

static double sigmoid_entropy(double *slope, const double *logit, const double *target, uint32_t size) {
    double sum = 0;
    for (uint32_t e = 0; e < size; e++) {
        const double z = logit[e], t = target[e], odds = exp(-fabs(z)); /* of the less likely side */
        /* log1p would be a tenth of a small network's step. */
        sum += (odds < 1e-8 ? odds : log(1 + odds)) + weighted(z > 0 ? 1 - t : t, fabs(z));
        slope[e] = (z > 0 ? 1 : odds) / (1 + odds) - t;
    }
    return sum;
}

/* The slope is mass * softmax - target, which is exact if `mass` is the sum of the target. */
static double softmax_entropy(double *slope, const double *logit, const double *target, uint32_t size, double mass) {
    double largest = -INFINITY, total = 0, sum = 0;
    for (uint32_t e = 0; e < size; e++)
        largest = logit[e] > largest ? logit[e] : largest;
    for (uint32_t e = 0; e < size; e++)
        total += slope[e] = exp(logit[e] - largest);
    const double log_total = log(total);
    for (uint32_t e = 0; e < size; e++) {
        sum += weighted(target[e], largest - logit[e] + log_total);
        slope[e] = mass * slope[e] / total - target[e];
    }
    return sum;
}

double lrnn_query_loss(double *slope, double *output, lrnn_loss loss, const double *target, uint32_t size,
                       lrnn_link link) {
    if (loss == LRNN_LOSS_XENT && link == LRNN_LINK_SIGMOID)
        return sigmoid_entropy(slope, output, target, size);
    if (loss == LRNN_LOSS_XENT && link == LRNN_LINK_SOFTMAX) {
        double mass = 0;
        for (uint32_t e = 0; e < size; e++)
            mass += target[e];
        return softmax_entropy(slope, output, target, size, mass);
    }
    lrnn_apply_link(output, size, link);
    const double reported = loss == LRNN_LOSS_MSE    ? squared_error(slope, output, target, size)
                            : loss == LRNN_LOSS_XENT ? binary_entropy(slope, output, target, size)
                            : size == 1              ? sigmoid_entropy(slope, output, target, size)
                                                     : softmax_entropy(slope, output, target, size, 1);
    lrnn_chain_through_link(slope, output, size, link);
    return reported;
}
