/* The losses and their derivatives, and the margins that order saturated values. */
#include "score/loss.h"

#include "engine/evaluate.h"

#include <float.h>
#include <math.h>

/* What stands for the logarithm of a number that is not positive, and for its slope. */
#define WORST_SURPRISE 100.0
#define STEEPEST_SLOPE 1e10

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

double lrnn_query_loss(double *slope, double *output, lrnn_loss loss, const double *target, uint32_t size,
                       lrnn_link link) {
    if (loss == LRNN_LOSS_XENT && link == LRNN_LINK_SIGMOID)
        return sigmoid_entropy(slope, output, target, size);
    if (loss == LRNN_LOSS_XENT && link == LRNN_LINK_SOFTMAX)
        return softmax_entropy(slope, output, target, size, mass_of(target, size, NAN));
    lrnn_apply_link(output, size, link);
    const bool chooses_one = loss == LRNN_LOSS_LOGITS && size > 1;
    const double reported = loss == LRNN_LOSS_MSE    ? squared_error(slope, output, target, size)
                            : loss == LRNN_LOSS_XENT ? binary_entropy(slope, output, target, size)
                            : chooses_one ? softmax_entropy(slope, output, target, size, mass_of(target, size, 1))
                                          : sigmoid_entropy(slope, output, target, size);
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
