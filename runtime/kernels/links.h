/* The last function of a query, which its stored value still lacks. It is portable: see portable.h. */
#ifndef LRNN_LINKS_H
#define LRNN_LINKS_H

#include "kernels/portable.h"

#include <math.h>

/* Turns logits into values, in place. */
static inline void lrnn_apply_link(LRNN_GLOBAL double *elements, uint32_t size, lrnn_link link) {
    if (link == LRNN_LINK_SIGMOID) {
        for (size_t e = 0; e < size; e++)
            elements[e] = 1 / (1 + exp(-elements[e]));
    } else if (link == LRNN_LINK_SOFTMAX) {
        double largest = -INFINITY, total = 0;
        for (size_t e = 0; e < size; e++)
            largest = elements[e] > largest ? elements[e] : largest;
        for (size_t e = 0; e < size; e++)
            total += elements[e] = exp(elements[e] - largest);
        for (size_t e = 0; e < size; e++)
            elements[e] /= total;
    }
}

#endif
