/* The kernels of stages, for a device: see dialect.h and layout.h. The compiler calls them with constant shapes, as it
 * does those of runtime/kernels/, and with the same arguments.
 *
 * Forward, a kernel writes its row's value. Backward, lrnn_gather_adjoint finds the row's adjoint, and the operation's
 * own kernel then writes a message for each operand. Products with a matrix are left to a library.
 *
 * Sums carry nearly every edge, so there a thread takes up to eight elements. Elsewhere it takes one element, or a
 * whole row if the elements depend on each other. compiler/emit/device.c knows which. */
#include "device/functions.h"
#include "device/place.h"

/* ---- Operands ---- */

LRNN_INLINE LRNN_GLOBAL const lrnn_part_tables *lrnn_tables(const lrnn_place *p) {
    return (LRNN_GLOBAL const lrnn_part_tables *)(p->words + p->segment->tables);
}

LRNN_INLINE LRNN_GLOBAL const lrnn_term *lrnn_terms(const lrnn_place *p, uint32_t list) {
    return (LRNN_GLOBAL const lrnn_term *)(p->words + lrnn_tables(p)->terms[list]);
}

LRNN_INLINE lrnn_span lrnn_span_of(const lrnn_place *p, uint32_t list) {
    const uint32_t first = p->task.over_pieces ? lrnn_tables(p)->pieces[list] : lrnn_tables(p)->rows[list];
    return ((LRNN_GLOBAL const lrnn_span *)(p->words + first))[p->own];
}

LRNN_INLINE LRNN_GLOBAL const lrnn_real *lrnn_value(const lrnn_place *p, lrnn_term term) {
    return lrnn_area(p, term.area) + term.offset;
}

/* Number `index` of the part's operands, in a stage that has one record for each. */
LRNN_INLINE LRNN_GLOBAL const lrnn_real *lrnn_operand(const lrnn_place *p, uint32_t index) {
    return lrnn_value(p, lrnn_terms(p, LRNN_OPERANDS)[index]);
}

LRNN_INLINE LRNN_GLOBAL lrnn_real *lrnn_result(const lrnn_place *p, uint32_t size) {
    return lrnn_own(p, p->task.is_bare ? LRNN_AREA_ADJOINTS : LRNN_AREA_VALUES, p->own, size);
}

LRNN_INLINE LRNN_GLOBAL lrnn_real *lrnn_adjoint(const lrnn_place *p, uint32_t size) {
    return lrnn_own(p, LRNN_AREA_ADJOINTS, p->own, size);
}

/* `size` is that of the stage's largest operand. */
LRNN_INLINE LRNN_GLOBAL lrnn_real *lrnn_message(const lrnn_place *p, uint32_t operand, uint32_t size) {
    return lrnn_own(p, LRNN_AREA_MESSAGES, operand, size);
}

LRNN_INLINE lrnn_real lrnn_inner(LRNN_GLOBAL const lrnn_real *a, LRNN_GLOBAL const lrnn_real *b, uint32_t size) {
    lrnn_real sum = 0;
    for (uint32_t e = 0; e < size; e++)
        sum += a[e] * b[e];
    return sum;
}

/* ---- Shares: the elements of a value that one thread of a sum takes ---- */

typedef struct LRNN_ALIGNED {
    lrnn_real e[4];
} lrnn_quad;

typedef struct {
    lrnn_quad quads[2];
} lrnn_share;

#define LRNN_EACH_OF_SHARE(k, size) _Pragma("unroll") for (uint32_t k = 0; (k) < lrnn_share_size(size); (k)++)
#define LRNN_AT(share, k) (share).quads[(k) / 4].e[(k) % 4]

LRNN_INLINE lrnn_share lrnn_no_share(void) {
    const lrnn_share zeros = {{{{0, 0, 0, 0}}, {{0, 0, 0, 0}}}};
    return zeros;
}

/* A thread has a quad in each half of the value, so that neighbouring threads load neighbouring quads. */
LRNN_INLINE uint32_t lrnn_second_quad(const lrnn_place *p, uint32_t size) {
    return p->lane + lrnn_stride(size) / 8;
}

LRNN_INLINE lrnn_share lrnn_load(const lrnn_place *p, LRNN_GLOBAL const lrnn_real *value, uint32_t size) {
    lrnn_share share = lrnn_no_share();
    if (size == 1)
        share.quads[0].e[0] = *value;
    else
        share.quads[0] = ((LRNN_GLOBAL const lrnn_quad *)value)[p->lane];
    if (lrnn_share_size(size) == 8)
        share.quads[1] = ((LRNN_GLOBAL const lrnn_quad *)value)[lrnn_second_quad(p, size)];
    return share;
}

LRNN_INLINE void lrnn_store(const lrnn_place *p, LRNN_GLOBAL lrnn_real *value, lrnn_share share, uint32_t size) {
    if (size == 1)
        *value = share.quads[0].e[0];
    else
        ((LRNN_GLOBAL lrnn_quad *)value)[p->lane] = share.quads[0];
    if (lrnn_share_size(size) == 8)
        ((LRNN_GLOBAL lrnn_quad *)value)[lrnn_second_quad(p, size)] = share.quads[1];
}

LRNN_INLINE lrnn_share lrnn_add_scaled(lrnn_share sum, lrnn_real factor, lrnn_share x, uint32_t size) {
    LRNN_EACH_OF_SHARE(k, size) LRNN_AT(sum, k) += factor * LRNN_AT(x, k);
    return sum;
}

/* ---- Functions ---- */

LRNN_INLINE void lrnn_store_result(const lrnn_place *p, lrnn_share x, uint32_t size, uint32_t function,
                                   lrnn_real slope) {
    if (!p->task.is_bare) {
        LRNN_EACH_OF_SHARE(k, size) LRNN_AT(x, k) = lrnn_function_value(function, slope, LRNN_AT(x, k));
    }
    lrnn_store(p, lrnn_result(p, size), x, size);
}

/* In place, after an operation that is no sum. */
LRNN_INLINE void lrnn_function_forward(const lrnn_place *p, uint32_t size, uint32_t function, lrnn_real slope) {
    lrnn_store_result(p, lrnn_load(p, lrnn_result(p, size), size), size, function, slope);
}

LRNN_INLINE void lrnn_softmax_forward(const lrnn_place *p, uint32_t size) {
    LRNN_GLOBAL lrnn_real *y = lrnn_result(p, size);
    lrnn_subtract_largest(y, size);
    for (uint32_t e = 0; e < size; e++)
        y[e] = lrnn_exp_value(y[e]);
    lrnn_divide_by_sum(y, size);
}

LRNN_INLINE void lrnn_softmax_backward(const lrnn_place *p, uint32_t size) {
    lrnn_softmax_adjoint(lrnn_adjoint(p, size), lrnn_result(p, size), size);
}

LRNN_INLINE void lrnn_sparsemax_forward(const lrnn_place *p, uint32_t size) {
    lrnn_sparsemax_value(lrnn_result(p, size), size);
}

LRNN_INLINE void lrnn_sparsemax_backward(const lrnn_place *p, uint32_t size) {
    lrnn_sparsemax_adjoint(lrnn_adjoint(p, size), lrnn_result(p, size), size);
}

/* ---- Sums ---- */

typedef struct {
    uint32_t list, size, terms, product;
    bool has_masks;
} lrnn_summation;

/* The template defines it: the rate of a stage of dropout, and 0 for any other. */
LRNN_INLINE double lrnn_dropout_rate(uint32_t stage);

LRNN_INLINE uint32_t lrnn_records(lrnn_summation s) {
    return s.has_masks || s.product != LRNN_NO_PRODUCT ? 2 : 1;
}

LRNN_INLINE lrnn_real lrnn_factor_of(const lrnn_place *p, LRNN_GLOBAL const lrnn_term *term, bool has_masks) {
    if (!has_masks)
        return term->factor;
    const lrnn_dropping d = lrnn_dropping_of(p->areas[LRNN_DROPOUT_SEED], lrnn_dropout_rate(term[1].area));
    return term->factor * lrnn_survival(d, term[1].offset);
}

LRNN_INLINE lrnn_share lrnn_add_product(const lrnn_place *p, lrnn_share sum, lrnn_summation s,
                                        LRNN_GLOBAL const lrnn_term *term) {
    LRNN_GLOBAL const lrnn_real *x = lrnn_value(p, *term), *w = p->weights + term[1].offset;
    if (s.product == LRNN_SCALAR_WEIGHT)
        return lrnn_add_scaled(sum, term->factor * *w, lrnn_load(p, x, s.size), s.size);
    if (s.product == LRNN_SCALAR_VALUE)
        return lrnn_add_scaled(sum, term->factor * *x, lrnn_load(p, w, s.size), s.size);
    const lrnn_share of_w = lrnn_load(p, w, s.size), of_x = lrnn_load(p, x, s.size);
    LRNN_EACH_OF_SHARE(k, s.size) LRNN_AT(sum, k) += term->factor * LRNN_AT(of_w, k) * LRNN_AT(of_x, k);
    return sum;
}

LRNN_INLINE LRNN_GLOBAL lrnn_real *lrnn_sum_of_piece(const lrnn_place *p, uint32_t piece, uint32_t stride) {
    return p->memory + p->task.scratch + (uint64_t)piece * stride;
}

/* Returns false for a piece, whose sum it keeps for the row. */
LRNN_INLINE bool lrnn_gather(lrnn_share *result, const lrnn_place *p, lrnn_summation s) {
    const lrnn_span span = lrnn_span_of(p, s.list);
    LRNN_GLOBAL const lrnn_term *terms = lrnn_terms(p, s.list);
    lrnn_share sum = lrnn_no_share();
    for (uint32_t k = 0; k < span.piece_count; k++) {
        const uint32_t piece = p->segment->first_piece[s.list] + span.first_piece + k;
        sum = lrnn_add_scaled(sum, 1, lrnn_load(p, lrnn_sum_of_piece(p, piece, lrnn_stride(s.size)), s.size), s.size);
    }
    const uint32_t end = span.piece_count ? span.begin : span.end;
#pragma unroll 4
    for (uint32_t i = span.begin; i < end; i++) {
        LRNN_GLOBAL const lrnn_term *term = terms + (uint64_t)i * lrnn_records(s);
        if (s.product != LRNN_NO_PRODUCT && term[1].area != LRNN_NONE) {
            sum = lrnn_add_product(p, sum, s, term);
            continue;
        }
        const bool is_weight = s.terms & LRNN_TERMS_WEIGHT && term->area == LRNN_AREA_WEIGHTS;
        LRNN_GLOBAL const lrnn_real *x = is_weight ? p->weights + term->offset : lrnn_value(p, *term);
        sum = lrnn_add_scaled(sum, lrnn_factor_of(p, term, s.has_masks), lrnn_load(p, x, s.size), s.size);
    }
    if (p->task.over_pieces)
        lrnn_store(p, lrnn_sum_of_piece(p, p->index, lrnn_stride(s.size)), sum, s.size);
    *result = sum;
    return !p->task.over_pieces;
}

LRNN_INLINE void lrnn_sum_forward(const lrnn_place *p, uint32_t size, uint32_t terms, uint32_t product,
                                  uint32_t function, lrnn_real slope) {
    const lrnn_summation s = {LRNN_OPERANDS, size, terms, product, false};
    lrnn_share sum;
    if (lrnn_gather(&sum, p, s))
        lrnn_store_result(p, sum, size, function, slope);
}

/* Its terms are the columns of the matrix. */
LRNN_INLINE void lrnn_lookup_forward(const lrnn_place *p, uint32_t size, bool has_masks, uint32_t function,
                                     lrnn_real slope) {
    const lrnn_summation s = {LRNN_OPERANDS, size, LRNN_TERMS_WEIGHT, LRNN_NO_PRODUCT, has_masks};
    lrnn_share sum;
    if (lrnn_gather(&sum, p, s))
        lrnn_store_result(p, sum, size, function, slope);
}

/* The adjoint of a row of any stage, taken back through its function if that works by element. */
LRNN_INLINE void lrnn_gather_adjoint(const lrnn_place *p, uint32_t size, uint32_t function, lrnn_real slope) {
    const lrnn_summation s = {LRNN_READ_BY, size, LRNN_TERMS_VALUE, LRNN_NO_PRODUCT, false};
    lrnn_share dy;
    if (!lrnn_gather(&dy, p, s))
        return;
    if (function != LRNN_IDENTITY) {
        const lrnn_share y = lrnn_load(p, lrnn_result(p, size), size);
        LRNN_EACH_OF_SHARE(k, size)
        LRNN_AT(dy, k) = lrnn_function_adjoint(function, slope, LRNN_AT(y, k), LRNN_AT(dy, k));
    }
    lrnn_store(p, lrnn_adjoint(p, size), dy, size);
}

/* Element `e` of the adjoint of one factor of c * own * other, either of which may be a scalar. */
LRNN_INLINE lrnn_real lrnn_adjoint_of_factor(LRNN_GLOBAL const lrnn_real *dy, LRNN_GLOBAL const lrnn_real *other,
                                             bool own_is_scalar, bool other_is_scalar, uint32_t size, uint32_t e) {
    return own_is_scalar ? lrnn_inner(dy, other, size) : dy[e] * other[other_is_scalar ? 0 : e];
}

/* Only products send messages. */
LRNN_INLINE void lrnn_sum_backward(const lrnn_place *p, uint32_t size, uint32_t terms, uint32_t product) {
    const lrnn_span span = lrnn_span_of(p, LRNN_OPERANDS);
    const bool scalar_x = product == LRNN_SCALAR_VALUE, scalar_w = product == LRNN_SCALAR_WEIGHT;
    LRNN_GLOBAL const lrnn_real *dy =
        lrnn_own(p, LRNN_AREA_ADJOINTS, p->task.over_pieces ? span.first_piece : p->own, size);
    for (uint32_t i = span.begin; span.piece_count == 0 && i < span.end; i++) {
        LRNN_GLOBAL const lrnn_term *term = lrnn_terms(p, LRNN_OPERANDS) + 2 * (uint64_t)i;
        if (term[1].area != LRNN_NONE)
            lrnn_message(p, i, scalar_x ? 1 : size)[p->lane] =
                term->factor *
                lrnn_adjoint_of_factor(dy, p->weights + term[1].offset, scalar_x, scalar_w, size, p->lane);
    }
}

/* ---- Gradients: a piece sums some of one weight's terms, and a thread takes one real of that weight ---- */

LRNN_INLINE void lrnn_gradient_of_terms(const lrnn_place *p, lrnn_summation s, uint32_t e) {
    const lrnn_span span = lrnn_span_of(p, s.list);
    const bool scalar_x = s.product == LRNN_SCALAR_VALUE, scalar_w = s.product == LRNN_SCALAR_WEIGHT;
    const uint32_t end = e < s.size ? span.end : span.begin;
    lrnn_real sum = 0;
#pragma unroll 4
    for (uint32_t i = span.begin; i < end; i++) {
        const lrnn_term use = lrnn_terms(p, s.list)[i];
        LRNN_GLOBAL const lrnn_term *term = lrnn_terms(p, LRNN_OPERANDS) + (uint64_t)use.offset * lrnn_records(s);
        LRNN_GLOBAL const lrnn_real *dy = lrnn_own(p, LRNN_AREA_ADJOINTS, use.area, s.size);
        if (s.list == LRNN_GRADIENT_OF_WEIGHTS)
            sum += lrnn_factor_of(p, term, s.has_masks) * dy[e];
        else
            sum += term->factor * lrnn_adjoint_of_factor(dy, lrnn_value(p, *term), scalar_w, scalar_x, s.size, e);
    }
    lrnn_sum_of_piece(p, p->index, p->task.width)[p->lane] = sum;
}

LRNN_INLINE void lrnn_sum_gradient(const lrnn_place *p, uint32_t size, uint32_t terms, uint32_t product,
                                   uint32_t list) {
    const lrnn_summation s = {list, size, terms, product, false};
    lrnn_gradient_of_terms(p, s, p->lane);
}

LRNN_INLINE void lrnn_lookup_gradient(const lrnn_place *p, uint32_t size, bool has_masks) {
    const lrnn_summation s = {LRNN_GRADIENT_OF_WEIGHTS, size, LRNN_TERMS_WEIGHT, LRNN_NO_PRODUCT, has_masks};
    lrnn_gradient_of_terms(p, s, p->lane);
}

LRNN_INLINE void lrnn_load_gradient(const lrnn_place *p, uint32_t rows, uint32_t cols) {
    const lrnn_summation s = {LRNN_GRADIENT_OF_WEIGHTS, rows * cols, LRNN_TERMS_WEIGHT, LRNN_NO_PRODUCT, false};
    const uint32_t row = p->lane % lrnn_stride(rows), col = p->lane / lrnn_stride(rows);
    lrnn_gradient_of_terms(p, s, row < rows && col < cols ? row * cols + col : LRNN_NONE);
}

/* ---- Copies ---- */

LRNN_INLINE void lrnn_data_forward(const lrnn_place *p, uint32_t size) {
    LRNN_GLOBAL const lrnn_real *values = (LRNN_GLOBAL const lrnn_real *)lrnn_terms(p, LRNN_OPERANDS);
    lrnn_store(p, lrnn_result(p, size), lrnn_load(p, values + (uint64_t)p->own * lrnn_stride(size), size), size);
}

/* Lays the inputs of a matrix side by side, for the library. */
LRNN_INLINE void lrnn_pack_inputs(const lrnn_place *p, uint32_t size) {
    LRNN_GLOBAL lrnn_real *packed = p->memory + p->task.scratch + (uint64_t)p->index * lrnn_stride(size);
    lrnn_store(p, packed, lrnn_load(p, lrnn_operand(p, p->own), size), size);
}

LRNN_INLINE void lrnn_load_forward(const lrnn_place *p, uint32_t rows, uint32_t cols) {
    const lrnn_shape shape = {rows, cols};
    lrnn_result(p, rows * cols)[p->lane] =
        p->weights[lrnn_terms(p, LRNN_OPERANDS)[p->own].offset + lrnn_weight_slot(shape, p->lane)];
}

#include "device/operations.h"
