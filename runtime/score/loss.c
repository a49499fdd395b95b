/* The losses and their derivatives, and the margins that order saturated values. */
#include "score/loss.h"

#include "engine/evaluate.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* What stands for the logarithm of a number that is not positive, and for its slope. */
#define WORST_SURPRISE 100.0
#define STEEPEST_SLOPE 1e10

#define LOG_OF_TWO_PI 1.8378770664093453
#define LEAST_LOG_VARIANCE (-60.0) /* so that the slopes stay within a float */

/* A term with no share of the target counts for nothing, even if it is infinite. Nor does that of a gap. */
static double weighted(double share, double surprise) {
    return share == 0 || isnan(share) ? 0 : share * surprise;
}

static double known_part(double target) {
    return isnan(target) ? 0 : target;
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
    uint32_t known = 0;
    for (uint32_t e = 0; e < size; e++) {
        const double error = isnan(target[e]) ? 0 : value[e] - target[e];
        known += !isnan(target[e]);
        sum += error * error;
        slope[e] = 2 * error;
    }
    return known ? sum / known : 0;
}

/* Huber's loss, of which absolute error is the limit once it is divided by `delta`. For that, pass 0. */
static double robust_error(double *slope, const double *value, const double *target, uint32_t size, double delta) {
    const double steepest = delta > 0 ? delta : 1;
    double sum = 0;
    uint32_t known = 0;
    for (uint32_t e = 0; e < size; e++) {
        const double error = isnan(target[e]) ? 0 : value[e] - target[e];
        const bool is_near = fabs(error) <= delta;
        known += !isnan(target[e]);
        sum += is_near ? error * error / 2 : steepest * (fabs(error) - delta / 2);
        slope[e] = is_near ? error : copysign(steepest, error);
    }
    return known ? sum / known : 0;
}

/* Nix and Weigend (1994). The targets of the second half are not read. */
static double gaussian_surprise(double *slope, const double *value, const double *target, uint32_t size) {
    const uint32_t half = size / 2;
    double sum = 0;
    uint32_t known = 0;
    memset(slope, 0, size * sizeof *slope);
    for (uint32_t e = 0; e < half; e++) {
        if (isnan(target[e]))
            continue;
        const double log_variance = fmax(value[half + e], LEAST_LOG_VARIANCE), error = value[e] - target[e];
        known++;
        slope[e] = error * exp(-log_variance);
        slope[half + e] = (1 - error * slope[e]) / 2;
        sum += (LOG_OF_TWO_PI + log_variance + error * slope[e]) / 2;
    }
    return known ? sum / known : 0;
}

static double binary_entropy(double *slope, const double *value, const double *target, uint32_t size) {
    double sum = 0;
    for (uint32_t e = 0; e < size; e++) {
        const double yes = value[e], no = 1 - yes, t = target[e];
        sum += weighted(t, yes > 0 ? -log(yes) : WORST_SURPRISE) + weighted(1 - t, no > 0 ? -log(no) : WORST_SURPRISE);
        slope[e] =
            isnan(t) ? 0 : (1 - t) * (no > 0 ? 1 / no : STEEPEST_SLOPE) - t * (yes > 0 ? 1 / yes : STEEPEST_SLOPE);
    }
    return sum;
}

static double sigmoid_entropy(double *slope, const double *logit, const double *target, uint32_t size) {
    double sum = 0;
    for (uint32_t e = 0; e < size; e++) {
        const double z = logit[e], t = target[e], odds = exp(-fabs(z)); /* of the less likely side */
        if (isnan(t)) {
            slope[e] = 0;
            continue;
        }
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
        slope[e] = mass * slope[e] / total - known_part(target[e]);
    }
    return sum;
}

/* The sum of the known elements. `whole` stands for it if there is no gap, unless that is NaN. */
static double mass_of(const double *target, uint32_t size, double whole) {
    double mass = 0;
    bool has_gap = false;
    for (uint32_t e = 0; e < size; e++) {
        mass += known_part(target[e]);
        has_gap |= isnan(target[e]);
    }
    return has_gap || isnan(whole) ? mass : whole;
}

static double loss_of_value(double *slope, const double *value, lrnn_criterion criterion, const double *target,
                            uint32_t size) {
    switch (criterion.loss) {
    case LRNN_LOSS_MSE:
        return squared_error(slope, value, target, size);
    case LRNN_LOSS_MAE:
        return robust_error(slope, value, target, size, 0);
    case LRNN_LOSS_HUBER:
        return robust_error(slope, value, target, size, criterion.huber_delta);
    case LRNN_LOSS_GAUSSIAN:
        return gaussian_surprise(slope, value, target, size);
    case LRNN_LOSS_XENT:
        return binary_entropy(slope, value, target, size);
    default:
        return criterion.loss == LRNN_LOSS_LOGITS && size > 1
                   ? softmax_entropy(slope, value, target, size, mass_of(target, size, 1))
                   : sigmoid_entropy(slope, value, target, size);
    }
}

double lrnn_query_loss(double *slope, double *output, lrnn_criterion criterion, const double *target, uint32_t size,
                       lrnn_link link) {
    const lrnn_loss loss = criterion.loss;
    if (loss == LRNN_LOSS_XENT && link == LRNN_LINK_SIGMOID)
        return sigmoid_entropy(slope, output, target, size);
    if (loss == LRNN_LOSS_XENT && link == LRNN_LINK_SOFTMAX)
        return softmax_entropy(slope, output, target, size, mass_of(target, size, NAN));
    lrnn_apply_link(output, size, link);
    const double reported = loss_of_value(slope, output, criterion, target, size);
    lrnn_chain_through_link(slope, output, size, link);
    return reported;
}

/* ---- Margins ---- */

/* The log-odds of one element of a softmax against all others. */
static double log_odds(const double *logit, uint32_t size, uint32_t element) {
    double largest = -INFINITY, total = 0;
    for (uint32_t e = 0; e < size; e++)
        largest = e != element && logit[e] > largest ? logit[e] : largest;
    for (uint32_t e = 0; e < size && isfinite(largest); e++)
        total += e == element ? 0 : exp(logit[e] - largest);
    return isfinite(largest) ? logit[element] - largest - log(total) : INFINITY;
}

static void find_softmax_margins(double *margins, const double *value, const double *logit, uint32_t size) {
    uint32_t top = 0;
    for (uint32_t e = 1; e < size; e++)
        top = logit[e] > logit[top] ? e : top;
    const double log_total = logit[top] - log(value[top]);
    for (uint32_t e = 0; e < size; e++)
        margins[e] = value[e] < DBL_MIN ? logit[e] - log_total : 0;
    if (value[top] > 1 - FLT_EPSILON)
        margins[top] = log_odds(logit, size, top);
}

void lrnn_find_margins(double *margins, const double *value, const double *argument, uint32_t size, lrnn_link link) {
    if (link == LRNN_LINK_SOFTMAX) {
        find_softmax_margins(margins, value, argument, size);
        return;
    }
    for (uint32_t e = 0; e < size; e++)
        margins[e] = argument[e] == value[e] ? 0 : argument[e];
}
