/* Minimises slope . step + step . curvature . step / 2 + the sum of penalty * |start + step|. */
#ifndef LRNNC_QUADRATIC_H
#define LRNNC_QUADRATIC_H

#include <stdint.h>

/* Unknown 0 has no penalty. */
typedef struct {
    uint32_t size;
    double *curvature; /* row-major and positive definite; only the lower triangle is given */
    double *slope, *start, *penalty;

    double *step;
    double *stiffness; /* only without penalties: the curvature along each unknown, if the others follow it */
} quadratic;

/* All zeros. */
quadratic quadratic_new(uint32_t size);
void quadratic_free(quadratic *q);

/* Overwrites the curvature and the slope. */
void minimise_quadratic(quadratic *q);

#endif
