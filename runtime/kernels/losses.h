/* The losses of one query, and their derivatives. Cross-entropy is computed from the logit where there is one, which
 * never saturates. They are portable: see portable.h. */
#ifndef LRNN_LOSSES_H
#define LRNN_LOSSES_H

#include "kernels/links.h"

typedef enum {
    LRNN_LOSS_MSE,           /* minimises the sum of squared errors, and reports their mean */
    LRNN_LOSS_XENT,          /* categorical after a softmax, else binary for each element */
    LRNN_LOSS_LOGITS,        /* cross-entropy of the output's sigmoid, or of its softmax if it is a vector */
    LRNN_LOSS_CONTRAST,      /* of a query against its negatives, so only for train/train.h */
    LRNN_LOSS_BINARY_LOGITS, /* cross-entropy of each element's sigmoid */
    LRNN_LOSS_MIXED,         /* no loss of a query: each target has the one that suits it */
    LRNN_LOSS_MAE,           /* absolute error; it and the next two are summed and reported as squared error is */
    LRNN_LOSS_HUBER,         /* half the squared error up to `huber_delta`, and linear beyond */
    LRNN_LOSS_GAUSSIAN,      /* negative log-likelihood: the output has means, and then the logs of their variances */
} lrnn_loss;

/* A loss with its parameter. */
typedef struct {
    lrnn_loss loss;
    double huber_delta;
} lrnn_criterion;

/* What stands for the logarithm of a number that is not positive, and for its slope. */
#define LRNN_WORST_SURPRISE 100.0
#define LRNN_STEEPEST_SLOPE 1e10

#define LRNN_LOG_OF_TWO_PI 1.8378770664093453
#define LRNN_LEAST_LOG_VARIANCE (-60.0) /* so that the slopes stay within a float */

/* A term with no share of the target counts for nothing, even if it is infinite. Nor does that of a gap. */
static inline double lrnn_weighted(double share, double surprise) {
    return share == 0 || isnan(share) ? 0 : share * surprise;
}

static inline double lrnn_known_part(double target) {
    return isnan(target) ? 0 : target;
}

/* Turns the derivative by an output, which has this value, into that by its logits. */
static inline void lrnn_chain_through_link(LRNN_GLOBAL double *slope, LRNN_GLOBAL const double *value, uint32_t size,
                                           lrnn_link link) {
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

static inline double lrnn_squared_error(LRNN_GLOBAL double *slope, LRNN_GLOBAL const double *value,
                                        LRNN_GLOBAL const double *target, uint32_t size) {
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
static inline double lrnn_robust_error(LRNN_GLOBAL double *slope, LRNN_GLOBAL const double *value,
                                       LRNN_GLOBAL const double *target, uint32_t size, double delta) {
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
static inline double lrnn_gaussian_surprise(LRNN_GLOBAL double *slope, LRNN_GLOBAL const double *value,
                                            LRNN_GLOBAL const double *target, uint32_t size) {
    const uint32_t means = size / 2;
    double sum = 0;
    uint32_t known = 0;
    for (uint32_t e = 0; e < size; e++)
        slope[e] = 0;
    for (uint32_t e = 0; e < means; e++) {
        if (isnan(target[e]))
            continue;
        const double log_variance = fmax(value[means + e], LRNN_LEAST_LOG_VARIANCE), error = value[e] - target[e];
        known++;
        slope[e] = error * exp(-log_variance);
        slope[means + e] = (1 - error * slope[e]) / 2;
        sum += (LRNN_LOG_OF_TWO_PI + log_variance + error * slope[e]) / 2;
    }
    return known ? sum / known : 0;
}

static inline double lrnn_binary_entropy(LRNN_GLOBAL double *slope, LRNN_GLOBAL const double *value,
                                         LRNN_GLOBAL const double *target, uint32_t size) {
    double sum = 0;
    for (uint32_t e = 0; e < size; e++) {
        const double yes = value[e], no = 1 - yes, t = target[e];
        sum += lrnn_weighted(t, yes > 0 ? -log(yes) : LRNN_WORST_SURPRISE) +
               lrnn_weighted(1 - t, no > 0 ? -log(no) : LRNN_WORST_SURPRISE);
        slope[e] = isnan(t) ? 0
                            : (1 - t) * (no > 0 ? 1 / no : LRNN_STEEPEST_SLOPE) -
                                  t * (yes > 0 ? 1 / yes : LRNN_STEEPEST_SLOPE);
    }
    return sum;
}

static inline double lrnn_entropy_of_sigmoids(LRNN_GLOBAL double *slope, LRNN_GLOBAL const double *logit,
                                              LRNN_GLOBAL const double *target, uint32_t size) {
    double sum = 0;
    for (uint32_t e = 0; e < size; e++) {
        const double z = logit[e], t = target[e], odds = exp(-fabs(z)); /* of the less likely side */
        if (isnan(t)) {
            slope[e] = 0;
            continue;
        }
        /* log1p would be a tenth of a small network's step. */
        sum += (odds < 1e-8 ? odds : log(1 + odds)) + lrnn_weighted(z > 0 ? 1 - t : t, fabs(z));
        slope[e] = (z > 0 ? 1 : odds) / (1 + odds) - t;
    }
    return sum;
}

/* The slope is mass * softmax - target, which is exact if `mass` is the sum of the target. */
static inline double lrnn_entropy_of_softmax(LRNN_GLOBAL double *slope, LRNN_GLOBAL const double *logit,
                                             LRNN_GLOBAL const double *target, uint32_t size, double mass) {
    double largest = -INFINITY, total = 0, sum = 0;
    for (uint32_t e = 0; e < size; e++)
        largest = logit[e] > largest ? logit[e] : largest;
    for (uint32_t e = 0; e < size; e++)
        total += slope[e] = exp(logit[e] - largest);
    const double log_total = log(total);
    for (uint32_t e = 0; e < size; e++) {
        sum += lrnn_weighted(target[e], largest - logit[e] + log_total);
        slope[e] = mass * slope[e] / total - lrnn_known_part(target[e]);
    }
    return sum;
}

/* The sum of the known elements. `whole` stands for it if there is no gap, unless that is NaN. */
static inline double lrnn_mass_of(LRNN_GLOBAL const double *target, uint32_t size, double whole) {
    double mass = 0;
    bool has_gap = false;
    for (uint32_t e = 0; e < size; e++) {
        mass += lrnn_known_part(target[e]);
        has_gap |= isnan(target[e]);
    }
    return has_gap || isnan(whole) ? mass : whole;
}

static inline double lrnn_loss_of_value(LRNN_GLOBAL double *slope, LRNN_GLOBAL const double *value,
                                        lrnn_criterion criterion, LRNN_GLOBAL const double *target, uint32_t size) {
    switch (criterion.loss) {
    case LRNN_LOSS_MSE:
        return lrnn_squared_error(slope, value, target, size);
    case LRNN_LOSS_MAE:
        return lrnn_robust_error(slope, value, target, size, 0);
    case LRNN_LOSS_HUBER:
        return lrnn_robust_error(slope, value, target, size, criterion.huber_delta);
    case LRNN_LOSS_GAUSSIAN:
        return lrnn_gaussian_surprise(slope, value, target, size);
    case LRNN_LOSS_XENT:
        return lrnn_binary_entropy(slope, value, target, size);
    default:
        return criterion.loss == LRNN_LOSS_LOGITS && size > 1
                   ? lrnn_entropy_of_softmax(slope, value, target, size, lrnn_mass_of(target, size, 1))
                   : lrnn_entropy_of_sigmoids(slope, value, target, size);
    }
}

/* Returns the loss as reported. `output` holds the query's value before its link, and may be overwritten. Writes to
 * `slope` the derivative, by that, of the loss as minimised. All three have `size` elements. A target of NaN is a gap,
 * and costs nothing. */
static inline double lrnn_query_loss(LRNN_GLOBAL double *slope, LRNN_GLOBAL double *output, lrnn_criterion criterion,
                                     LRNN_GLOBAL const double *target, uint32_t size, lrnn_link link) {
    const lrnn_loss loss = criterion.loss;
    if (loss == LRNN_LOSS_XENT && link == LRNN_LINK_SIGMOID)
        return lrnn_entropy_of_sigmoids(slope, output, target, size);
    if (loss == LRNN_LOSS_XENT && link == LRNN_LINK_SOFTMAX)
        return lrnn_entropy_of_softmax(slope, output, target, size, lrnn_mass_of(target, size, NAN));
    lrnn_apply_link(output, size, link);
    const double reported = lrnn_loss_of_value(slope, output, criterion, target, size);
    lrnn_chain_through_link(slope, output, size, link);
    return reported;
}

/* Cross-entropy of a softmax over the logits of a query and then its negatives. An atom that cannot be derived comes
 * with a logit of -infinity: it is no rival, and cannot be helped. `targets` is scratch. */
static inline double lrnn_contrast_loss(LRNN_GLOBAL double *slopes, LRNN_GLOBAL double *logits,
                                        LRNN_GLOBAL double *targets, uint32_t count, bool is_derivable) {
    for (uint32_t i = 0; i < count; i++) {
        logits[i] = is_derivable ? logits[i] : 0;
        targets[i] = i == 0;
    }
    const double loss = lrnn_entropy_of_softmax(slopes, logits, targets, count, 1);
    for (uint32_t i = 0; !is_derivable && i < count; i++)
        slopes[i] = 0;
    return loss;
}

/* ---- A softmax over all replacements, which is summed in shares ---- */

/* A sum of exponentials, as total * exp(largest). */
typedef struct {
    double largest, total;
} lrnn_exponential_sum;

static inline lrnn_exponential_sum lrnn_add_exponentials(lrnn_exponential_sum sum, lrnn_exponential_sum more) {
    if (more.total == 0 || sum.total == 0)
        return more.total == 0 ? sum : more;
    const bool rises = more.largest > sum.largest;
    lrnn_exponential_sum high = rises ? more : sum;
    const lrnn_exponential_sum low = rises ? sum : more;
    high.total += low.total * exp(low.largest - high.largest);
    return high;
}

/* As with negatives that are drawn, a query that cannot be derived ties with all its rivals, and cannot be helped. */
static inline double lrnn_loss_of_tie(uint32_t rival_count) {
    return log(1.0 + rival_count);
}

#endif
