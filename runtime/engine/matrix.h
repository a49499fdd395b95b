/* Dense algebra on the reals of any model, at sizes that are known only at run time.
 *
 *     lrnn_multiply_matrices(&(lrnn_matrix_product){.c = lrnn_by_rows(scores, entities), .a = lrnn_by_rows(queries,
 * width), .b = lrnn_transposed(lrnn_by_rows(table, width)), ...}, threads);
 *
 * The library is built for any processor, so these choose their vector instructions when they are called. They allocate
 * nothing, and cannot fail. */
#ifndef LRNN_MATRIX_H
#define LRNN_MATRIX_H

#include "base/memory.h"

/* Element (r, c) is real number r * row_step + c * col_step. */
typedef struct {
    void *reals;
    size_t row_step, col_step;
} lrnn_matrix;

static inline lrnn_matrix lrnn_by_rows(const void *reals, size_t pitch) {
    return (lrnn_matrix){(void *)reals, pitch, 1};
}

static inline lrnn_matrix lrnn_transposed(lrnn_matrix m) {
    return (lrnn_matrix){m.reals, m.col_step, m.row_step};
}

/* c = a b, or c += a b. Only c is written, and it lies by rows. */
typedef struct {
    lrnn_matrix c, a, b; /* rows by cols, rows by inner, and inner by cols */
    size_t rows, inner, cols;
    uint32_t real_size;
    bool adds;
} lrnn_matrix_product;

/* Each element is summed in the order of `inner`. So its bytes depend neither on the number of threads, nor on which
 * other rows and columns the call has. */
void lrnn_multiply_matrices(const lrnn_matrix_product *product, uint32_t threads);

/* Sums of scaled rows: the product of a sparse matrix with a dense one. Sum i has the terms from starts[i] to
 * starts[i + 1]. A term is the offset of a row in `from`, and then its factor, as in kernels/schedule.h. */
typedef struct {
    void *to;
    const void *from;
    const uint32_t *starts, *terms;
    const uint32_t
        *targets; /* the offsets in `to` that the sums are added to; if NULL, they are written `pitch` apart */
    uint32_t count, pitch;
    uint32_t width; /* reals in a row: 1 or a multiple of 4 */
    uint32_t real_size;
} lrnn_row_sums;

void lrnn_sum_rows(const lrnn_row_sums *sums);

#endif
