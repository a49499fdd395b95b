/* y = W x for all the neurons of a run, which share W. Part of class.h.
 *
 * W lies by columns, so y is a sum of columns scaled by the elements of x, with no sum across lanes. The adjoint of x
 * is the same product with a transposed copy of W, which lasts until the weights change. Large products go by tiles
 * that fill the registers, so that each load serves several multiplications. */

#ifndef LRNN_LINEAR_ONCE
#define LRNN_LINEAR_ONCE

/* A matrix applied to a run. Going forward, inputs are at `operands` and outputs lie side by side. Going backward,
 * inputs lie side by side and the results are added to the outputs at `operands`. */
typedef struct {
    const lrnn_real *matrix, *inputs;
    lrnn_real *outputs;
    const uint32_t *operands;
    uint32_t count, rows, cols;
    bool is_backward;
} lrnn_product;

LRNN_INLINE const lrnn_real *lrnn_product_input(const lrnn_product *p, size_t neuron) {
    return p->inputs + (p->is_backward ? neuron * lrnn_stride(p->cols) : p->operands[neuron]);
}

LRNN_INLINE lrnn_real *lrnn_product_output(const lrnn_product *p, size_t neuron) {
    return p->outputs + (p->is_backward ? p->operands[neuron] : neuron * lrnn_stride(p->rows));
}

LRNN_INLINE void lrnn_multiply_4(const lrnn_product *p);
LRNN_INLINE void lrnn_multiply_8(const lrnn_product *p);
LRNN_INLINE void lrnn_multiply_16(const lrnn_product *p);

/* Neurons whose inputs and adjoints stay in the cache while all the tiles of a gradient pass over them. */
enum { LRNN_GRADIENT_NEURONS = 64 };

typedef LRNN_VECTOR_OF(lrnn_real, 4) lrnn_quad;

#ifdef __clang__
#define LRNN_SHUFFLE_QUADS(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define LRNN_SHUFFLE_QUADS(a, b, ...) __builtin_shuffle(a, b, (LRNN_VECTOR_OF(lrnn_integer, 4)){__VA_ARGS__})
#endif

/* Transposes the corner of a matrix, up to 4 by 4, that has `rows` and `cols` left. */
LRNN_INLINE void lrnn_transpose_corner(lrnn_real *to, size_t to_stride, const lrnn_real *from, size_t from_stride,
                                       uint32_t rows, uint32_t cols) {
    lrnn_quad in[4], out[4];
    LRNN_UNROLLED
    for (uint32_t c = 0; c < 4; c++) {
        in[c] = c < cols ? *(const lrnn_quad *)(from + c * from_stride) : (lrnn_quad){0};
    }
    const lrnn_quad a = LRNN_SHUFFLE_QUADS(in[0], in[1], 0, 4, 1, 5), b = LRNN_SHUFFLE_QUADS(in[2], in[3], 0, 4, 1, 5);
    const lrnn_quad c = LRNN_SHUFFLE_QUADS(in[0], in[1], 2, 6, 3, 7), d = LRNN_SHUFFLE_QUADS(in[2], in[3], 2, 6, 3, 7);
    out[0] = LRNN_SHUFFLE_QUADS(a, b, 0, 1, 4, 5);
    out[1] = LRNN_SHUFFLE_QUADS(a, b, 2, 3, 6, 7);
    out[2] = LRNN_SHUFFLE_QUADS(c, d, 0, 1, 4, 5);
    out[3] = LRNN_SHUFFLE_QUADS(c, d, 2, 3, 6, 7);
    LRNN_UNROLLED
    for (uint32_t r = 0; r < 4; r++) {
        if (r < rows)
            *(lrnn_quad *)(to + r * to_stride) = out[r];
    }
}

/* The stage's weight, transposed. The cache starts as zeros, which pad it. */
LRNN_INLINE const lrnn_real *lrnn_transposed_weight(const lrnn_pass *pass, const lrnn_run *run, uint32_t rows,
                                                    uint32_t cols) {
    lrnn_real *to = (lrnn_real *)pass->cache + pass->stages[run->stage].cache;
    if (pass->cache_versions[run->stage] == pass->weights_version)
        return to;
    pass->cache_versions[run->stage] = pass->weights_version;
    const lrnn_real *from = lrnn_stage_weight(pass, run);
    const size_t to_stride = lrnn_stride(cols), from_stride = lrnn_stride(rows);
    LRNN_ROLLED
    for (uint32_t r = 0; r < rows; r += 4) {
        for (uint32_t c = 0; c < cols; c += 4)
            lrnn_transpose_corner(to + r * to_stride + c, to_stride, from + c * from_stride + r, from_stride, rows - r,
                                  cols - c);
    }
    return to;
}

#endif

/* `vectors` vectors, from number `first`, of the outputs of `height` neurons. */
LRNN_INLINE void LRNN_OF_CLASS(lrnn_multiply_tile)(const lrnn_product *p, size_t neuron, uint32_t height,
                                                   uint32_t first, uint32_t vectors) {
    const size_t stride = lrnn_stride(p->rows), at = (size_t)first * LRNN_WIDTH;
    const lrnn_real *x[LRNN_TILE_HEIGHT], *column = p->matrix + at;
    LRNN_VECTOR tile[LRNN_TILE_HEIGHT][LRNN_TILE_VECTORS];
    LRNN_UNROLLED
    for (uint32_t h = 0; h < height; h++) {
        x[h] = lrnn_product_input(p, neuron + h);
        LRNN_UNROLLED
        for (uint32_t v = 0; v < vectors; v++)
            tile[h][v] = LRNN_AT(column, v) * x[h][0];
    }
    for (size_t c = 1; c < p->cols; c++) {
        LRNN_UNROLLED
        for (uint32_t h = 0; h < height; h++) {
            LRNN_UNROLLED
            for (uint32_t v = 0; v < vectors; v++)
                tile[h][v] += LRNN_AT(column + c * stride, v) * x[h][c];
        }
    }
    LRNN_UNROLLED
    for (uint32_t h = 0; h < height; h++) {
        lrnn_real *y = lrnn_product_output(p, neuron + h) + at;
        LRNN_UNROLLED
        for (uint32_t v = 0; v < vectors; v++) {
            LRNN_AT(y, v) = p->is_backward ? LRNN_AT(y, v) + tile[h][v] : tile[h][v];
        }
    }
}

/* The same, for all the neurons. */
LRNN_INLINE void LRNN_OF_CLASS(lrnn_multiply_band)(const lrnn_product *p, uint32_t first, uint32_t vectors) {
    size_t i = 0;
    if (p->cols > LRNN_BLOCK) {
        LRNN_ROLLED
        for (; i + LRNN_TILE_HEIGHT <= p->count; i += LRNN_TILE_HEIGHT) {
            LRNN_OF_CLASS(lrnn_multiply_tile)(p, i, LRNN_TILE_HEIGHT, first, vectors);
        }
        LRNN_ROLLED
        for (; i + 2 <= p->count; i += 2)
            LRNN_OF_CLASS(lrnn_multiply_tile)(p, i, 2, first, vectors);
    }
    LRNN_ROLLED
    for (; i < p->count; i++)
        LRNN_OF_CLASS(lrnn_multiply_tile)(p, i, 1, first, vectors);
}

/* A small matrix stays in registers for the whole run. */
LRNN_INLINE void LRNN_OF_CLASS(lrnn_multiply_small)(const lrnn_product *p, uint32_t vectors) {
    LRNN_VECTOR matrix[LRNN_ACCUMULATORS];
    LRNN_UNROLLED
    for (uint32_t v = 0; v < vectors * p->cols; v++)
        matrix[v] = LRNN_AT(p->matrix, v);
    LRNN_ROLLED
    for (size_t i = 0; i < p->count; i++) {
        const lrnn_real *x = lrnn_product_input(p, i);
        lrnn_real *y = lrnn_product_output(p, i);
        LRNN_UNROLLED
        for (uint32_t v = 0; v < vectors; v++) {
            /* Two sums, of even and of odd columns, halve the wait for the result. */
            LRNN_VECTOR sums[2] = {matrix[v] * x[0], matrix[vectors + v] * x[1]};
            LRNN_UNROLLED
            for (uint32_t c = 2; c < p->cols; c++)
                sums[c % 2] += matrix[c * vectors + v] * x[c];
            LRNN_AT(y, v) = (p->is_backward ? LRNN_AT(y, v) + sums[1] : sums[1]) + sums[0];
        }
    }
}

LRNN_INLINE void LRNN_OF_CLASS(lrnn_multiply)(const lrnn_product *p) {
    const uint32_t vectors = LRNN_OF_CLASS(lrnn_vectors)(p->rows), rest = vectors % LRNN_TILE_VECTORS;
    if (vectors * p->cols <= LRNN_ACCUMULATORS) {
        LRNN_OF_CLASS(lrnn_multiply_small)(p, vectors);
        return;
    }
    LRNN_ROLLED
    for (uint32_t first = 0; first < vectors - rest; first += LRNN_TILE_VECTORS) {
        LRNN_OF_CLASS(lrnn_multiply_band)(p, first, LRNN_TILE_VECTORS);
    }
    if (rest)
        LRNN_OF_CLASS(lrnn_multiply_band)(p, vectors - rest, rest);
}

/* Adds each neuron's dy times x to `vectors` vectors of `height` columns. `dw` and the frame start at that corner. */
LRNN_INLINE void LRNN_OF_CLASS(lrnn_gradient_tile)(lrnn_real *dw, const lrnn_frame *f, size_t stride, size_t column,
                                                   uint32_t height, uint32_t vectors) {
    LRNN_VECTOR tile[LRNN_ACCUMULATORS];
    dw += column * stride;
    LRNN_UNROLLED
    for (uint32_t h = 0; h < height; h++) {
        LRNN_UNROLLED
        for (uint32_t v = 0; v < vectors; v++)
            tile[h * vectors + v] = (LRNN_VECTOR){0};
    }
    LRNN_ROLLED
    for (size_t i = 0; i < f->count; i++) {
        const lrnn_real *x = f->values + column + f->operands[i], *dy = f->dy + i * stride;
        LRNN_UNROLLED
        for (uint32_t h = 0; h < height; h++) {
            LRNN_UNROLLED
            for (uint32_t v = 0; v < vectors; v++)
                tile[h * vectors + v] += LRNN_AT(dy, v) * x[h];
        }
    }
    LRNN_UNROLLED
    for (uint32_t h = 0; h < height; h++) {
        LRNN_UNROLLED
        for (uint32_t v = 0; v < vectors; v++)
            LRNN_AT(dw + h * stride, v) += tile[h * vectors + v];
    }
}

/* The same, for `vectors` vectors, from number `first`, of all the columns. */
LRNN_INLINE void LRNN_OF_CLASS(lrnn_gradient_band)(lrnn_real *dw, lrnn_frame f, uint32_t rows, uint32_t cols,
                                                   uint32_t first, uint32_t vectors) {
    /* Tiles of equal height leave more registers free than full ones and a rest. */
    const uint32_t most = LRNN_ACCUMULATORS / vectors, tiles = (cols + most - 1) / most;
    const uint32_t height = (cols + tiles - 1) / tiles, rest = cols % height;
    dw += first * LRNN_WIDTH;
    f.dy += first * LRNN_WIDTH;
    LRNN_ROLLED
    for (uint32_t column = 0; column < cols - rest; column += height) {
        LRNN_OF_CLASS(lrnn_gradient_tile)(dw, &f, lrnn_stride(rows), column, height, vectors);
    }
    if (rest)
        LRNN_OF_CLASS(lrnn_gradient_tile)(dw, &f, lrnn_stride(rows), cols - rest, rest, vectors);
}

LRNN_INLINE void LRNN_OF_CLASS(lrnn_linear_forward)(const lrnn_pass *pass, const lrnn_run *run, uint32_t rows,
                                                    uint32_t cols) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const lrnn_product product = {lrnn_stage_weight(pass, run), f.values, f.y, f.operands, f.count, rows, cols, false};
    LRNN_OF_CLASS(lrnn_multiply)(&product);
}

LRNN_INLINE void LRNN_OF_CLASS(lrnn_linear_backward)(const lrnn_pass *pass, const lrnn_run *run, uint32_t rows,
                                                     uint32_t cols) {
    const lrnn_real *transposed = lrnn_transposed_weight(pass, run, rows, cols);
    const uint32_t vectors = LRNN_OF_CLASS(lrnn_vectors)(rows), rest = vectors % LRNN_TILE_VECTORS;
    const lrnn_frame f = lrnn_frame_of(pass, run);
    lrnn_real *dw = lrnn_stage_gradient(pass, run);
    lrnn_frame some = f;
    LRNN_ROLLED
    for (uint32_t left = f.count; left; left -= some.count) {
        some.count = left < 2 * LRNN_GRADIENT_NEURONS ? left : LRNN_GRADIENT_NEURONS;
        LRNN_ROLLED
        for (uint32_t first = 0; first < vectors - rest; first += LRNN_TILE_VECTORS) {
            LRNN_OF_CLASS(lrnn_gradient_band)(dw, some, rows, cols, first, LRNN_TILE_VECTORS);
        }
        if (rest)
            LRNN_OF_CLASS(lrnn_gradient_band)(dw, some, rows, cols, vectors - rest, rest);
        some.operands += some.count;
        some.dy += (size_t)some.count * lrnn_stride(rows);
    }
    if (pass->reads_constants)
        return;
    const lrnn_product product = {transposed, f.dy, f.adjoints, f.operands, f.count, cols, rows, true};
    if (cols <= 4)
        lrnn_multiply_4(&product);
    else if (cols <= 8)
        lrnn_multiply_8(&product);
    else
        lrnn_multiply_16(&product);
}
