/* The loops of optimiser.c, which includes them once for each precision, as REAL. They go block by block, so that
 * compilers vectorise them. The gradient is zero in the lanes that are not touched. */
#ifdef REAL

static void FOR_REAL(add_block)(REAL *restrict sum, REAL *restrict shard) {
    for (uint32_t lane = 0; lane < LRNN_BLOCK; lane++) {
        sum[lane] += shard[lane];
        shard[lane] = 0;
    }
}

static void FOR_REAL(collect_shards)(const lrnn_update *step) {
    for (uint32_t s = 0; s < step->shard_count; s++) {
        REAL *sum = step->gradient, *shard = step->shards[s];
        for (const lrnn_touch *touch = step->touches; touch < step->touches + step->touch_count; touch++)
            for (size_t block = touch->block; block < touch->block + touch->count; block++)
                FOR_REAL(add_block)(sum + block * LRNN_BLOCK, shard + block * LRNN_BLOCK);
    }
}

static double FOR_REAL(largest_square)(const lrnn_update *step) {
    REAL lanes[LRNN_BLOCK] = {0};
    for (const lrnn_touch *touch = step->touches; touch < step->touches + step->touch_count; touch++) {
        const REAL *gradient = (const REAL *)step->gradient + (size_t)touch->block * LRNN_BLOCK;
        for (uint32_t block = 0; block < touch->count; block++, gradient += LRNN_BLOCK) {
            for (uint32_t lane = 0; lane < LRNN_BLOCK; lane++) {
                const REAL size = gradient[lane] > -gradient[lane] ? gradient[lane] : -gradient[lane];
                lanes[lane] = size > lanes[lane] ? size : lanes[lane];
            }
        }
    }
    double largest = 0;
    for (uint32_t lane = 0; lane < LRNN_BLOCK; lane++)
        largest = lanes[lane] > largest ? lanes[lane] : largest;
    return largest * largest;
}

/* Embedded atoms lie in the order in which they were met, so the sum must not depend on its order. Each square is
 * rounded into two parts on fixed grids, on which up to 2^31 of them add exactly (Demmel and Nguyen, 2013). */
static double FOR_REAL(squared_norm)(const lrnn_update *step) {
    const double largest = FOR_REAL(largest_square)(step);
    if (largest == 0 || largest > 0x1p900)
        return largest;
    const double coarse = ldexp(1.5, ilogb(largest) + 32), fine = ldexp(coarse, -22);
    double highs[LRNN_BLOCK] = {0}, lows[LRNN_BLOCK] = {0};
    for (const lrnn_touch *touch = step->touches; touch < step->touches + step->touch_count; touch++) {
        const REAL *gradient = (const REAL *)step->gradient + (size_t)touch->block * LRNN_BLOCK;
        for (uint32_t block = 0; block < touch->count; block++, gradient += LRNN_BLOCK) {
            for (uint32_t lane = 0; lane < LRNN_BLOCK; lane++) {
                const double square = (double)gradient[lane] * gradient[lane], high = square + coarse - coarse;
                highs[lane] += high;
                lows[lane] += square - high + fine - fine;
            }
        }
    }
    for (uint32_t lane = 1; lane < LRNN_BLOCK; lane++) {
        highs[0] += highs[lane];
        lows[0] += lows[lane];
    }
    return highs[0] + lows[0];
}

static inline void FOR_REAL(penalise)(REAL *restrict gradient, REAL *restrict weights, lrnn_adjustment by,
                                      uint32_t count) {
    const REAL scale = (REAL)by.scale, l1 = (REAL)by.l1, l2 = (REAL)by.l2, kept = (REAL)(1 - by.shrink);
    for (uint32_t lane = 0; lane < count; lane++) {
        const REAL weight = weights[lane];
        gradient[lane] = LRNN_PENALISED(gradient[lane], weight, scale, l1, l2);
        weights[lane] = kept * weight;
    }
}

static inline void FOR_REAL(add_momentum)(REAL *restrict gradient, REAL *restrict velocity, REAL momentum,
                                          uint32_t count) {
    for (uint32_t lane = 0; lane < count; lane++)
        gradient[lane] = velocity[lane] = momentum * velocity[lane] + gradient[lane];
}

static inline void FOR_REAL(adjust_lanes)(const lrnn_update *step, lrnn_adjustment by, size_t at, uint32_t count) {
    FOR_REAL(penalise)((REAL *)step->gradient + at, (REAL *)step->weights + at, by, count);
    if (by.momentum > 0)
        FOR_REAL(add_momentum)((REAL *)step->gradient + at, (REAL *)step->mean + at, (REAL)by.momentum, count);
}

static void FOR_REAL(adjust)(const lrnn_update *step, lrnn_adjustment by) {
    for (const lrnn_touch *touch = step->touches; touch < step->touches + step->touch_count; touch++) {
        const uint32_t touched = touch->lanes & LRNN_ALL_LANES;
        for (size_t block = touch->block; touched == LRNN_ALL_LANES && block < touch->block + touch->count; block++)
            FOR_REAL(adjust_lanes)(step, by, block * LRNN_BLOCK, LRNN_BLOCK);
        for (uint32_t lanes = touched == LRNN_ALL_LANES ? 0 : touched; lanes; lanes &= lanes - 1)
            FOR_REAL(adjust_lanes)(step, by, (size_t)touch->block * LRNN_BLOCK + (size_t)__builtin_ctz(lanes), 1);
    }
}

#endif
