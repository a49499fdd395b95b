/* The margins that order saturated values. */
#include "score/loss.h"

#include <float.h>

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
