#include "search/quadratic.h"

#include <glib.h>
#include <math.h>
#include <stdbool.h>

#define LEAST_GAIN 1e-7
enum { VECTOR_COUNT = 5, MOST_SWEEPS = 500 };

quadratic quadratic_new(uint32_t size) {
    double *block = g_new0(double, (size_t)size *(size + VECTOR_COUNT)), *vectors = block + (size_t)size * size;
    return (quadratic){
        size, block, vectors, vectors + size, vectors + 2L * size, vectors + 3L * size, vectors + 4L * size};
}

void quadratic_free(quadratic *q) {
    g_free(q->curvature);
}

static double *row_of(const quadratic *q, uint32_t i) {
    return q->curvature + (size_t)i * q->size;
}

/* Lets unknown 0 follow the others. This centres the columns, without which coordinate descent would crawl. */
static void eliminate_first(quadratic *q) {
    for (uint32_t i = 1; i < q->size; i++) {
        const double share = row_of(q, i)[0] / q->curvature[0];
        q->slope[i] -= share * q->slope[0];
        for (uint32_t k = 1; k <= i; k++)
            row_of(q, k)[i] = row_of(q, i)[k] -= share * row_of(q, k)[0];
    }
}

static void descend_coordinates(quadratic *q) {
    double gain = INFINITY;
    for (int sweep = 0; sweep < MOST_SWEEPS && gain > LEAST_GAIN; sweep++) {
        gain = 0;
        for (uint32_t i = 1; i < q->size; i++) {
            const double *row = row_of(q, i), now = q->start[i] + q->step[i], pull = row[i] * now - q->slope[i];
            const double best = copysign(fmax(fabs(pull) - q->penalty[i], 0), pull) / row[i];
            for (uint32_t k = 1; k < q->size && best != now; k++)
                q->slope[k] += row[k] * (best - now);
            q->step[i] = best - q->start[i];
            gain = fmax(gain, row[i] * (best - now) * (best - now));
        }
    }
}

/* Gauss-Jordan in place, which needs no pivoting where the matrix is positive definite. */
static void solve_exactly(quadratic *q) {
    for (uint32_t p = 1; p < q->size; p++) {
        double *pivot_row = row_of(q, p);
        const double inverse = 1 / pivot_row[p];
        pivot_row[p] = 1;
        for (uint32_t k = 1; k < q->size; k++)
            pivot_row[k] *= inverse;
        for (uint32_t i = 1; i < q->size; i++) {
            double *row = row_of(q, i);
            const double factor = row[p];
            row[p] = i == p ? factor : 0;
            for (uint32_t k = 1; k < q->size && i != p; k++)
                row[k] -= factor * pivot_row[k];
        }
    }
    for (uint32_t i = 1; i < q->size; i++) {
        q->stiffness[i] = 1 / row_of(q, i)[i];
        for (uint32_t k = 1; k < q->size; k++)
            q->step[i] -= row_of(q, i)[k] * q->slope[k];
    }
}

void minimise_quadratic(quadratic *q) {
    bool has_penalty = false;
    for (uint32_t i = 1; i < q->size; i++)
        has_penalty |= q->penalty[i] > 0;
    eliminate_first(q);
    (has_penalty ? descend_coordinates : solve_exactly)(q);
    double slope = q->slope[0];
    for (uint32_t i = 1; i < q->size; i++)
        slope += row_of(q, i)[0] * q->step[i];
    q->step[0] = -slope / q->curvature[0];
}
