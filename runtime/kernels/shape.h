/* How values and weights lie in memory. The layout is the same on every target.
 *
 * A value is its elements, row-major, then zeros up to its stride. A weight lies by columns, each padded like a value,
 * so a scalar, a row and a column lie the same way as a value and as a weight. Padding is always zero. */
#ifndef LRNN_SHAPE_H
#define LRNN_SHAPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Elements in the widest vector. Runs of values, and weights this large, start at a multiple of it. */
#define LRNN_BLOCK 16u

typedef struct {
    uint32_t rows, cols;
} lrnn_shape;

static inline uint32_t lrnn_size(lrnn_shape shape) {
    return shape.rows * shape.cols;
}

static inline bool lrnn_same_shape(lrnn_shape a, lrnn_shape b) {
    return a.rows == b.rows && a.cols == b.cols;
}

static inline uint32_t lrnn_whole_blocks(uint32_t size) {
    return (size + LRNN_BLOCK - 1) & ~(LRNN_BLOCK - 1);
}

static inline uint32_t lrnn_stride(uint32_t size) {
    return size <= 1 ? 1 : size <= 4 ? 4 : size <= 8 ? 8 : lrnn_whole_blocks(size);
}

static inline uint32_t lrnn_weight_extent(lrnn_shape shape) {
    return lrnn_stride(lrnn_stride(shape.rows) * shape.cols);
}

/* Where a weight keeps its element number `index`, counted row-major. */
static inline uint32_t lrnn_weight_slot(lrnn_shape shape, uint32_t index) {
    return index % shape.cols * lrnn_stride(shape.rows) + index / shape.cols;
}

/* The runtime is built once for both precisions, so it reaches reals through their size in bytes. */
static inline double lrnn_get_real(const void *reals, size_t index, uint32_t real_size) {
    return real_size == sizeof(double) ? ((const double *)reals)[index] : ((const float *)reals)[index];
}

static inline void lrnn_set_real(void *reals, size_t index, uint32_t real_size, double value) {
    if (real_size == sizeof(double))
        ((double *)reals)[index] = value;
    else
        ((float *)reals)[index] = (float)value;
}

#endif
