/* Sums of terms, which carry nearly every edge of a ground network. Part of class.h.
 *
 * A neuron's sum stays in registers while its terms are read. A wide one is done in parts, each of which reads them. */

#ifndef LRNN_SUMS_ONCE
#define LRNN_SUMS_ONCE

enum { LRNN_SUM_VECTORS = 8, LRNN_LONG_SUM = 12 };

typedef struct {
    lrnn_frame frame;
    uint32_t terms, product;
    uint32_t weight_step; /* reals for each unit of a weight term's w */
    bool is_backward;
} lrnn_summation;

LRNN_INLINE lrnn_summation lrnn_summation_of(const lrnn_pass *pass, const lrnn_run *run, uint32_t terms,
                                             uint32_t product, bool is_backward) {
    return (lrnn_summation){lrnn_frame_of(pass, run), terms, product, 1, is_backward};
}

/* A look-up is a sum of weight terms that count in columns of the stage's weight. */
LRNN_INLINE lrnn_summation lrnn_summation_of_columns(const lrnn_pass *pass, const lrnn_run *run, uint32_t rows,
                                                     bool is_backward) {
    lrnn_summation sum = {lrnn_frame_of(pass, run), LRNN_TERMS_WEIGHT, 0, lrnn_stride(rows), is_backward};
    if (is_backward)
        sum.frame.gradient = lrnn_stage_gradient(pass, run);
    sum.frame.weights = lrnn_stage_weight(pass, run);
    return sum;
}

#endif

/* Vector number `index` of one term of this kind. */
LRNN_INLINE LRNN_VECTOR LRNN_OF_CLASS(lrnn_term)(const lrnn_summation *sum, uint32_t kind, const uint32_t *term,
                                                 size_t index) {
    const lrnn_frame *f = &sum->frame;
    if (kind == LRNN_TERMS_VALUE)
        return lrnn_coefficient(term + 1) * LRNN_AT(f->values + term[0], index);
    if (kind == LRNN_TERMS_WEIGHT)
        return lrnn_coefficient(term + 1) * LRNN_AT(f->weights + (size_t)term[0] * sum->weight_step, index);
    const lrnn_real *w = f->weights + term[0], *x = f->values + term[1], c = lrnn_coefficient(term + 2);
    if (sum->product == LRNN_SCALAR_WEIGHT)
        return c * *w * LRNN_AT(x, index);
    if (sum->product == LRNN_SCALAR_VALUE)
        return c * *x * LRNN_AT(w, index);
    return c * LRNN_AT(w, index) * LRNN_AT(x, index);
}

/* This and the two that scatter take a count and that many terms from `words`, and return what follows them. */
LRNN_INLINE const uint32_t *LRNN_OF_CLASS(lrnn_gather_terms)(LRNN_VECTOR *y, const lrnn_summation *sum, uint32_t kind,
                                                             const uint32_t *words, uint32_t first, uint32_t vectors) {
    const size_t step = kind == LRNN_TERMS_PRODUCT ? LRNN_PRODUCT_WORDS : LRNN_TERM_WORDS;
    uint32_t n = *words++;
    if (vectors == 1) {
        /* In a long sum each addition would wait for the last, so terms are first added among themselves. */
        LRNN_ROLLED
        for (; __builtin_expect(n >= LRNN_LONG_SUM, false); n -= 4, words += 4 * step) {
            LRNN_VECTOR four = LRNN_OF_CLASS(lrnn_term)(sum, kind, words, first);
            LRNN_UNROLLED
            for (size_t k = 1; k < 4; k++)
                four += LRNN_OF_CLASS(lrnn_term)(sum, kind, words + k * step, first);
            *y += four;
        }
    }
    LRNN_ROLLED
    for (; n; n--, words += step) {
        LRNN_UNROLLED
        for (uint32_t v = 0; v < vectors; v++)
            y[v] += LRNN_OF_CLASS(lrnn_term)(sum, kind, words, (size_t)first + v);
    }
    return words;
}

LRNN_INLINE const uint32_t *LRNN_OF_CLASS(lrnn_scatter_terms)(lrnn_real *to, size_t step, const LRNN_VECTOR *dy,
                                                              const uint32_t *words, uint32_t vectors) {
    LRNN_ROLLED
    for (uint32_t n = *words++; n; n--, words += LRNN_TERM_WORDS) {
        lrnn_real *dx = to + words[0] * step;
        const lrnn_real c = lrnn_coefficient(words + 1);
        LRNN_UNROLLED
        for (uint32_t v = 0; v < vectors; v++)
            LRNN_AT(dx, v) += c * dy[v];
    }
    return words;
}

/* The adjoint of one factor of c * own * other, either of which may be a scalar. */
LRNN_INLINE void LRNN_OF_CLASS(lrnn_add_to_factor)(lrnn_real *own, bool own_is_scalar, const lrnn_real *other,
                                                   bool other_is_scalar, lrnn_real c, const LRNN_VECTOR *dy,
                                                   uint32_t first, uint32_t vectors) {
    if (own_is_scalar) {
        LRNN_VECTOR inner = dy[0] * LRNN_AT(other, first);
        LRNN_UNROLLED
        for (uint32_t v = 1; v < vectors; v++)
            inner += dy[v] * LRNN_AT(other, first + v);
        *own += c * LRNN_OF_CLASS(lrnn_total)(inner);
    } else if (other_is_scalar) {
        const lrnn_real factor = c * *other;
        LRNN_UNROLLED
        for (uint32_t v = 0; v < vectors; v++)
            LRNN_AT(own, first + v) += factor * dy[v];
    } else {
        LRNN_UNROLLED
        for (uint32_t v = 0; v < vectors; v++) {
            LRNN_AT(own, first + v) += c * dy[v] * LRNN_AT(other, first + v);
        }
    }
}

LRNN_INLINE const uint32_t *LRNN_OF_CLASS(lrnn_scatter_products)(const lrnn_summation *sum, const LRNN_VECTOR *dy,
                                                                 const uint32_t *words, uint32_t first,
                                                                 uint32_t vectors) {
    const lrnn_frame *f = &sum->frame;
    const bool scalar_w = sum->product == LRNN_SCALAR_WEIGHT, scalar_x = sum->product == LRNN_SCALAR_VALUE;
    LRNN_ROLLED
    for (uint32_t n = *words++; n; n--, words += LRNN_PRODUCT_WORDS) {
        const uint32_t w = words[0], x = words[1];
        const lrnn_real c = lrnn_coefficient(words + 2);
        LRNN_OF_CLASS(lrnn_add_to_factor)(f->gradient + w, scalar_w, f->values + x, scalar_x, c, dy, first, vectors);
        LRNN_OF_CLASS(lrnn_add_to_factor)(f->adjoints + x, scalar_x, f->weights + w, scalar_w, c, dy, first, vectors);
    }
    return words;
}

/* Does `vectors` vectors of one neuron, from number `first`, and returns the next neuron's operands. */
LRNN_INLINE const uint32_t *LRNN_OF_CLASS(lrnn_sum_part)(const lrnn_summation *sum, size_t neuron_at,
                                                         const uint32_t *words, uint32_t first, uint32_t vectors) {
    const lrnn_frame *f = &sum->frame;
    const size_t at = (size_t)first * LRNN_WIDTH;
    LRNN_VECTOR part[LRNN_SUM_VECTORS];
    LRNN_UNROLLED
    for (uint32_t v = 0; v < vectors; v++)
        part[v] = sum->is_backward ? LRNN_AT(f->dy + neuron_at + at, v) : (LRNN_VECTOR){0};
    if (sum->is_backward) {
        if (sum->terms & LRNN_TERMS_VALUE)
            words = LRNN_OF_CLASS(lrnn_scatter_terms)(f->adjoints + at, 1, part, words, vectors);
        if (sum->terms & LRNN_TERMS_WEIGHT)
            words = LRNN_OF_CLASS(lrnn_scatter_terms)(f->gradient + at, sum->weight_step, part, words, vectors);
        if (sum->terms & LRNN_TERMS_PRODUCT)
            words = LRNN_OF_CLASS(lrnn_scatter_products)(sum, part, words, first, vectors);
        return words;
    }
    if (sum->terms & LRNN_TERMS_VALUE)
        words = LRNN_OF_CLASS(lrnn_gather_terms)(part, sum, LRNN_TERMS_VALUE, words, first, vectors);
    if (sum->terms & LRNN_TERMS_WEIGHT)
        words = LRNN_OF_CLASS(lrnn_gather_terms)(part, sum, LRNN_TERMS_WEIGHT, words, first, vectors);
    if (sum->terms & LRNN_TERMS_PRODUCT)
        words = LRNN_OF_CLASS(lrnn_gather_terms)(part, sum, LRNN_TERMS_PRODUCT, words, first, vectors);
    LRNN_UNROLLED
    for (uint32_t v = 0; v < vectors; v++)
        LRNN_AT(f->y + neuron_at + at, v) = part[v];
    return words;
}

LRNN_INLINE void LRNN_OF_CLASS(lrnn_sum_run)(const lrnn_summation *sum, uint32_t size) {
    const uint32_t vectors = LRNN_OF_CLASS(lrnn_vectors)(size), rest = vectors % LRNN_SUM_VECTORS;
    const uint32_t *words = sum->frame.operands, *next = words;
    const size_t stride = (size_t)vectors * LRNN_WIDTH;
    LRNN_ROLLED
    for (size_t at = 0; at < sum->frame.count * stride; at += stride, words = next) {
        LRNN_ROLLED
        for (uint32_t first = 0; first < vectors - rest; first += LRNN_SUM_VECTORS)
            next = LRNN_OF_CLASS(lrnn_sum_part)(sum, at, words, first, LRNN_SUM_VECTORS);
        if (rest)
            next = LRNN_OF_CLASS(lrnn_sum_part)(sum, at, words, vectors - rest, rest);
    }
}

/* y = the sum of c * value[x], of c * weight[w] and of c * weight[w] * value[x], for the kinds in `terms`. */
LRNN_INLINE void LRNN_OF_CLASS(lrnn_sum_forward)(const lrnn_pass *pass, const lrnn_run *run, uint32_t size,
                                                 uint32_t terms, uint32_t product) {
    const lrnn_summation sum = lrnn_summation_of(pass, run, terms, product, false);
    LRNN_OF_CLASS(lrnn_sum_run)(&sum, size);
}

LRNN_INLINE void LRNN_OF_CLASS(lrnn_sum_backward)(const lrnn_pass *pass, const lrnn_run *run, uint32_t size,
                                                  uint32_t terms, uint32_t product) {
    const lrnn_summation sum = lrnn_summation_of(pass, run, terms, product, true);
    LRNN_OF_CLASS(lrnn_sum_run)(&sum, size);
}

/* y = W x, for the stage's weight and a constant x that is given by its elements other than zero. */
LRNN_INLINE void LRNN_OF_CLASS(lrnn_lookup_forward)(const lrnn_pass *pass, const lrnn_run *run, uint32_t rows) {
    const lrnn_summation sum = lrnn_summation_of_columns(pass, run, rows, false);
    LRNN_OF_CLASS(lrnn_sum_run)(&sum, rows);
}

LRNN_INLINE void LRNN_OF_CLASS(lrnn_lookup_backward)(const lrnn_pass *pass, const lrnn_run *run, uint32_t rows) {
    const lrnn_summation sum = lrnn_summation_of_columns(pass, run, rows, true);
    LRNN_OF_CLASS(lrnn_sum_run)(&sum, rows);
}
