/* Products of a value with a row of weights, with another value, and with a scalar. Part of class.h. */

/* The scalar y = w . x, for the stage's weight. */
LRNN_INLINE void LRNN_OF_CLASS(lrnn_dot_forward)(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const lrnn_real *w = lrnn_stage_weight(pass, run);
    LRNN_ROLLED
    for (size_t i = 0; i < f.count; i++) {
        f.y[i] = LRNN_OF_CLASS(lrnn_inner)(w, f.values + f.operands[i], size);
    }
}

LRNN_INLINE void LRNN_OF_CLASS(lrnn_dot_backward)(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const lrnn_real *weight = lrnn_stage_weight(pass, run);
    lrnn_real *gradient = lrnn_stage_gradient(pass, run);
    LRNN_ROLLED
    for (uint32_t v = 0; v * LRNN_WIDTH < size; v++) {
        const LRNN_VECTOR w = LRNN_AT(weight, v);
        LRNN_VECTOR dw = LRNN_AT(gradient, v);
        LRNN_ROLLED
        for (size_t i = 0; i < f.count; i++) {
            const lrnn_real dy = f.dy[i];
            dw += dy * LRNN_AT(f.values + f.operands[i], v);
            LRNN_AT(f.adjoints + f.operands[i], v) += dy * w;
        }
        LRNN_AT(gradient, v) = dw;
    }
}

/* y = a * b, element by element. */
LRNN_INLINE void LRNN_OF_CLASS(lrnn_elproduct_forward)(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const uint32_t vectors = LRNN_OF_CLASS(lrnn_vectors)(size);
    LRNN_ROLLED
    for (size_t i = 0; i < f.count; i++) {
        const lrnn_real *a = f.values + f.operands[2 * i], *b = f.values + f.operands[2 * i + 1];
        for (uint32_t v = 0; v < vectors; v++)
            LRNN_AT(f.y, i * vectors + v) = LRNN_AT(a, v) * LRNN_AT(b, v);
    }
}

LRNN_INLINE void LRNN_OF_CLASS(lrnn_elproduct_backward)(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const uint32_t vectors = LRNN_OF_CLASS(lrnn_vectors)(size);
    LRNN_ROLLED
    for (size_t i = 0; i < f.count; i++) {
        const uint32_t a = f.operands[2 * i], b = f.operands[2 * i + 1];
        for (uint32_t v = 0; v < vectors; v++) {
            const LRNN_VECTOR dy = LRNN_AT(f.dy, i * vectors + v);
            LRNN_AT(f.adjoints + a, v) += dy * LRNN_AT(f.values + b, v);
            LRNN_AT(f.adjoints + b, v) += dy * LRNN_AT(f.values + a, v);
        }
    }
}

/* y = a * x, for a scalar a. */
LRNN_INLINE void LRNN_OF_CLASS(lrnn_scale_forward)(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const uint32_t vectors = LRNN_OF_CLASS(lrnn_vectors)(size);
    LRNN_ROLLED
    for (size_t i = 0; i < f.count; i++) {
        const lrnn_real a = f.values[f.operands[2 * i]], *x = f.values + f.operands[2 * i + 1];
        for (uint32_t v = 0; v < vectors; v++)
            LRNN_AT(f.y, i * vectors + v) = a * LRNN_AT(x, v);
    }
}

LRNN_INLINE void LRNN_OF_CLASS(lrnn_scale_backward)(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    LRNN_ROLLED
    for (size_t i = 0; i < f.count; i++) {
        const uint32_t a = f.operands[2 * i], x = f.operands[2 * i + 1];
        const lrnn_real *dy = f.dy + i * lrnn_stride(size);
        f.adjoints[a] += LRNN_OF_CLASS(lrnn_inner)(dy, f.values + x, size);
        LRNN_OF_CLASS(lrnn_add_scaled)(f.adjoints + x, f.values[a], dy, size);
    }
}

/* Every element of y is the scalar x. */
LRNN_INLINE void LRNN_OF_CLASS(lrnn_broadcast_forward)(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const uint32_t vectors = LRNN_OF_CLASS(lrnn_vectors)(size);
    LRNN_ROLLED
    for (size_t i = 0; i < f.count; i++) {
        const LRNN_VECTOR x = LRNN_OF_CLASS(lrnn_splat)(f.values[f.operands[i]]);
        for (uint32_t v = 0; v < vectors; v++)
            LRNN_AT(f.y, i * vectors + v) = LRNN_OF_CLASS(lrnn_trim)(x, v, size);
    }
}

LRNN_INLINE void LRNN_OF_CLASS(lrnn_broadcast_backward)(const lrnn_pass *pass, const lrnn_run *run, uint32_t size) {
    const lrnn_frame f = lrnn_frame_of(pass, run);
    const uint32_t vectors = LRNN_OF_CLASS(lrnn_vectors)(size);
    LRNN_ROLLED
    for (size_t i = 0; i < f.count; i++) {
        LRNN_VECTOR sum = LRNN_AT(f.dy, i * vectors);
        for (uint32_t v = 1; v < vectors; v++)
            sum += LRNN_AT(f.dy, i * vectors + v);
        f.adjoints[f.operands[i]] += LRNN_OF_CLASS(lrnn_total)(sum);
    }
}
