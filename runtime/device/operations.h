/* The kernels of the operations that are neither sums nor products with a matrix. Part of stages.h.
 *
 * `p->lane` is the thread's element. Going backward, that is an element of the messages. */

/* ---- Extremes, products and choices, of any number of operands ---- */

/* Where the winning row of `arity` operands starts. The first of equal rows wins, and so does a NaN. */
LRNN_INLINE uint32_t lrnn_extreme_row(lrnn_real *best, const lrnn_place *p, lrnn_span span, uint32_t arity,
                                      bool least) {
    uint32_t winner = span.begin;
    *best = least ? INFINITY : -INFINITY;
    for (uint32_t row = span.begin; row < span.end; row += arity) {
        lrnn_real x = lrnn_operand(p, row)[p->lane];
        for (uint32_t k = 1; k < arity; k++)
            x += lrnn_operand(p, row + k)[p->lane];
        if ((least ? x < *best : x > *best) || LRNN_IS_NAN(x)) {
            *best = x;
            winner = row;
        }
    }
    return winner;
}

LRNN_INLINE void lrnn_extreme_forward(const lrnn_place *p, uint32_t size, uint32_t arity, bool least) {
    lrnn_real best;
    lrnn_extreme_row(&best, p, lrnn_span_of(p, LRNN_OPERANDS), arity, least);
    lrnn_result(p, size)[p->lane] = best;
}

LRNN_INLINE void lrnn_extreme_backward(const lrnn_place *p, uint32_t size, uint32_t arity, bool least) {
    const lrnn_span span = lrnn_span_of(p, LRNN_OPERANDS);
    lrnn_real best;
    const uint32_t winner = lrnn_extreme_row(&best, p, span, arity, least);
    const lrnn_real dy = lrnn_adjoint(p, size)[p->lane];
    for (uint32_t i = span.begin; i < span.end; i++)
        lrnn_message(p, i, size)[p->lane] = i - winner < arity ? dy : 0;
}

#define lrnn_max_forward(...) lrnn_extreme_forward(__VA_ARGS__, false)
#define lrnn_max_backward(...) lrnn_extreme_backward(__VA_ARGS__, false)
#define lrnn_min_forward(...) lrnn_extreme_forward(__VA_ARGS__, true)
#define lrnn_min_backward(...) lrnn_extreme_backward(__VA_ARGS__, true)

LRNN_INLINE void lrnn_factors_forward(const lrnn_place *p, uint32_t size, bool is_noisyor) {
    const lrnn_span span = lrnn_span_of(p, LRNN_OPERANDS);
    double y = is_noisyor ? 0 : 1;
    for (uint32_t i = span.begin; i < span.end; i++)
        y = lrnn_with_factor(y, lrnn_operand(p, i)[p->lane], is_noisyor);
    lrnn_result(p, size)[p->lane] = (lrnn_real)y;
}

LRNN_INLINE void lrnn_factors_backward(const lrnn_place *p, uint32_t size, bool is_noisyor) {
    const lrnn_span span = lrnn_span_of(p, LRNN_OPERANDS);
    lrnn_factors factors = {lrnn_adjoint(p, size)[p->lane], 0};
    for (uint32_t i = span.begin; i < span.end; i++)
        lrnn_count_factor(&factors, lrnn_operand(p, i)[p->lane], is_noisyor);
    for (uint32_t i = span.begin; i < span.end; i++)
        lrnn_message(p, i, size)[p->lane] = lrnn_factor_adjoint(factors, lrnn_operand(p, i)[p->lane], is_noisyor);
}

#define lrnn_product_forward(...) lrnn_factors_forward(__VA_ARGS__, false)
#define lrnn_product_backward(...) lrnn_factors_backward(__VA_ARGS__, false)
#define lrnn_noisyor_forward(...) lrnn_factors_forward(__VA_ARGS__, true)
#define lrnn_noisyor_backward(...) lrnn_factors_backward(__VA_ARGS__, true)

LRNN_INLINE uint32_t lrnn_chosen(const lrnn_place *p, lrnn_span span, uint32_t size, bool least, bool lexicographic) {
    uint32_t winner = span.begin;
    lrnn_real best = lrnn_sum_elements(lrnn_operand(p, winner), size);
    for (uint32_t i = span.begin + 1; i < span.end; i++)
        if (lrnn_beats(&best, lrnn_operand(p, i), lrnn_operand(p, winner), size, least, lexicographic))
            winner = i;
    return winner;
}

LRNN_INLINE void lrnn_choose_forward(const lrnn_place *p, uint32_t size, bool least, bool lexicographic) {
    const uint32_t winner = lrnn_chosen(p, lrnn_span_of(p, LRNN_OPERANDS), size, least, lexicographic);
    for (uint32_t e = 0; e < size; e++)
        lrnn_result(p, size)[e] = lrnn_operand(p, winner)[e];
}

LRNN_INLINE void lrnn_choose_backward(const lrnn_place *p, uint32_t size, bool least, bool lexicographic) {
    const lrnn_span span = lrnn_span_of(p, LRNN_OPERANDS);
    const uint32_t winner = lrnn_chosen(p, span, size, least, lexicographic);
    for (uint32_t i = span.begin; i < span.end; i++)
        for (uint32_t e = 0; e < size; e++)
            lrnn_message(p, i, size)[e] = i == winner ? lrnn_adjoint(p, size)[e] : 0;
}

/* ---- Two operands, a and b ---- */

#define LRNN_A (2 * p->own)
#define LRNN_B (2 * p->own + 1)

LRNN_INLINE void lrnn_elproduct_forward(const lrnn_place *p, uint32_t size) {
    lrnn_result(p, size)[p->lane] = lrnn_operand(p, LRNN_A)[p->lane] * lrnn_operand(p, LRNN_B)[p->lane];
}

LRNN_INLINE void lrnn_elproduct_backward(const lrnn_place *p, uint32_t size) {
    const lrnn_real dy = lrnn_adjoint(p, size)[p->lane];
    lrnn_message(p, LRNN_A, size)[p->lane] = dy * lrnn_operand(p, LRNN_B)[p->lane];
    lrnn_message(p, LRNN_B, size)[p->lane] = dy * lrnn_operand(p, LRNN_A)[p->lane];
}

LRNN_INLINE void lrnn_scale_forward(const lrnn_place *p, uint32_t size) {
    lrnn_result(p, size)[p->lane] = *lrnn_operand(p, LRNN_A) * lrnn_operand(p, LRNN_B)[p->lane];
}

LRNN_INLINE void lrnn_scale_backward(const lrnn_place *p, uint32_t size) {
    lrnn_message(p, LRNN_B, size)[p->lane] = *lrnn_operand(p, LRNN_A) * lrnn_adjoint(p, size)[p->lane];
    if (p->lane == 0)
        *lrnn_message(p, LRNN_A, size) = lrnn_inner(lrnn_adjoint(p, size), lrnn_operand(p, LRNN_B), size);
}

LRNN_INLINE uint32_t lrnn_picked(const lrnn_place *p, uint32_t size) {
    const uint32_t index = (uint32_t)*lrnn_operand(p, LRNN_A);
    return index < size ? index : 0;
}

LRNN_INLINE void lrnn_element_forward(const lrnn_place *p, uint32_t size) {
    *lrnn_result(p, 1) = lrnn_operand(p, LRNN_B)[lrnn_picked(p, size)];
}

LRNN_INLINE void lrnn_element_backward(const lrnn_place *p, uint32_t size) {
    lrnn_message(p, LRNN_A, size)[p->lane] = 0;
    lrnn_message(p, LRNN_B, size)[p->lane] = p->lane == lrnn_picked(p, size) ? *lrnn_adjoint(p, 1) : 0;
}

LRNN_INLINE void lrnn_matmul_forward(const lrnn_place *p, uint32_t rows, uint32_t inner, uint32_t cols) {
    LRNN_GLOBAL const lrnn_real *a = lrnn_operand(p, LRNN_A) + p->lane / cols * inner;
    LRNN_GLOBAL const lrnn_real *b = lrnn_operand(p, LRNN_B) + p->lane % cols;
    lrnn_real sum = 0;
    for (uint32_t k = 0; k < inner; k++)
        sum += a[k] * b[k * cols];
    lrnn_result(p, rows * cols)[p->lane] = sum;
}

LRNN_INLINE void lrnn_matmul_backward(const lrnn_place *p, uint32_t rows, uint32_t inner, uint32_t cols) {
    const uint32_t size = (rows > cols ? rows : cols) * inner, e = p->lane;
    LRNN_GLOBAL const lrnn_real *a = lrnn_operand(p, LRNN_A), *b = lrnn_operand(p, LRNN_B);
    LRNN_GLOBAL const lrnn_real *dy = lrnn_adjoint(p, rows * cols);
    if (e < rows * inner)
        lrnn_message(p, LRNN_A, size)[e] = lrnn_inner(dy + e / inner * cols, b + e % inner * cols, cols);
    lrnn_real sum = 0;
    for (uint32_t r = 0; e < inner * cols && r < rows; r++)
        sum += a[r * inner + e / cols] * dy[r * cols + e % cols];
    lrnn_message(p, LRNN_B, size)[e] = sum;
}

LRNN_INLINE lrnn_angle lrnn_angle_between(const lrnn_place *p, uint32_t size) {
    LRNN_GLOBAL const lrnn_real *a = lrnn_operand(p, LRNN_A), *b = lrnn_operand(p, LRNN_B);
    return lrnn_angle_of(lrnn_inner(a, a, size), lrnn_inner(b, b, size), lrnn_inner(a, b, size));
}

LRNN_INLINE void lrnn_cossim_forward(const lrnn_place *p, uint32_t size) {
    *lrnn_result(p, 1) = lrnn_angle_between(p, size).cosine;
}

LRNN_INLINE void lrnn_cossim_backward(const lrnn_place *p, uint32_t size) {
    const lrnn_angle angle = lrnn_angle_between(p, size);
    for (uint32_t own = 0; own < 2; own++) {
        const lrnn_turn turn = lrnn_cosine_adjoint(angle, own, *lrnn_adjoint(p, 1));
        LRNN_GLOBAL const lrnn_real *x = lrnn_operand(p, LRNN_A + own), *other = lrnn_operand(p, LRNN_B - own);
        for (uint32_t e = 0; e < size; e++)
            lrnn_message(p, LRNN_A + own, size)[e] = turn.toward * other[e] + turn.along * x[e];
    }
}

/* ---- One operand ---- */

LRNN_INLINE void lrnn_broadcast_forward(const lrnn_place *p, uint32_t size) {
    lrnn_result(p, size)[p->lane] = *lrnn_operand(p, p->own);
}

LRNN_INLINE void lrnn_broadcast_backward(const lrnn_place *p, uint32_t size) {
    *lrnn_message(p, p->own, 1) = lrnn_sum_elements(lrnn_adjoint(p, size), size);
}

LRNN_INLINE void lrnn_remap_forward(const lrnn_place *p, uint32_t size, uint32_t source_size,
                                    LRNN_IN_TABLE uint32_t *map) {
    lrnn_result(p, size)[p->lane] = map[p->lane] == LRNN_NONE ? 0 : lrnn_operand(p, p->own)[map[p->lane]];
}

LRNN_INLINE void lrnn_remap_backward(const lrnn_place *p, uint32_t size, uint32_t source_size,
                                     LRNN_IN_TABLE uint32_t *map) {
    LRNN_GLOBAL lrnn_real *dx = lrnn_message(p, p->own, source_size);
    for (uint32_t e = 0; e < source_size; e++)
        dx[e] = 0;
    for (uint32_t e = 0; e < size; e++)
        if (map[e] != LRNN_NONE)
            dx[map[e]] += lrnn_adjoint(p, size)[e];
}

LRNN_INLINE void lrnn_place_forward(const lrnn_place *p, uint32_t size, uint32_t source_size, uint32_t at) {
    lrnn_result(p, size)[p->lane] = p->lane - at < source_size ? lrnn_operand(p, p->own)[p->lane - at] : 0;
}

LRNN_INLINE void lrnn_place_backward(const lrnn_place *p, uint32_t size, uint32_t source_size, uint32_t at) {
    lrnn_message(p, p->own, source_size)[p->lane] = lrnn_adjoint(p, size)[at + p->lane];
}

LRNN_INLINE void lrnn_norm_forward(const lrnn_place *p, uint32_t size) {
    lrnn_norm_value(lrnn_result(p, size), lrnn_operand(p, p->own), size);
}

LRNN_INLINE void lrnn_norm_backward(const lrnn_place *p, uint32_t size) {
    LRNN_GLOBAL lrnn_real *dx = lrnn_message(p, p->own, size);
    for (uint32_t e = 0; e < size; e++)
        dx[e] = 0;
    lrnn_add_norm_adjoint(dx, lrnn_operand(p, p->own), lrnn_adjoint(p, size), size);
}

/* The operand's two records stand where two operands would. */
LRNN_INLINE lrnn_real lrnn_mask_of(const lrnn_place *p, double rate) {
    const lrnn_dropping d = lrnn_dropping_of(p->areas[LRNN_DROPOUT_SEED], rate);
    const lrnn_term keys = lrnn_terms(p, LRNN_OPERANDS)[LRNN_B];
    return lrnn_survival(d, (d.has_keys ? keys.offset : keys.area) + p->lane);
}

LRNN_INLINE void lrnn_dropout_forward(const lrnn_place *p, uint32_t size, double rate) {
    lrnn_result(p, size)[p->lane] = lrnn_operand(p, LRNN_A)[p->lane] * lrnn_mask_of(p, rate);
}

LRNN_INLINE void lrnn_dropout_backward(const lrnn_place *p, uint32_t size, double rate) {
    lrnn_message(p, p->own, size)[p->lane] = lrnn_adjoint(p, size)[p->lane] * lrnn_mask_of(p, rate);
}
