/* The kernels that score one query against a tile of candidates: see answer_plan.h. Each lane is one candidate.
 * A model includes this after kernels.h, if it has a plan. */
#ifndef LRNN_SCORES_H
#define LRNN_SCORES_H

#include "kernels/answer_plan.h"
#include "kernels/kernels.h"

enum { LRNN_TILE_LENGTH = LRNN_TILE / LRNN_LANES };

#define LRNN_ALONG_TILE(v) LRNN_ROLLED for (size_t v = 0; (v) < LRNN_TILE_LENGTH; (v)++)
#define LRNN_NO_SCORE (-(lrnn_real)__builtin_inf())

/* ---- Functions ---- */

// clang-format off
#define LRNN_TILE_FUNCTION(name, y_formula, dx_formula)                                                                \
    LRNN_SHARED void lrnn_##name##_of_tile(void *ys, const void *xs, double parameter __attribute__((unused))) {       \
        LRNN_ALONG_TILE(v) {                                                                                           \
            const lrnn_vector x = ((const lrnn_vector *)xs)[v];                                                        \
            ((lrnn_vector *)ys)[v] = y_formula;                                                                        \
        }                                                                                                              \
    }                                                                                                                  \
    LRNN_SHARED void lrnn_##name##_slope_of_tile(void *dxs, const void *ys, const void *dys,                           \
                                                 double parameter __attribute__((unused))) {                           \
        LRNN_ALONG_TILE(v) {                                                                                           \
            const lrnn_vector y = ((const lrnn_vector *)ys)[v], dy = ((const lrnn_vector *)dys)[v];                    \
            ((lrnn_vector *)dxs)[v] = lrnn_select_16(dy == 0, dy, dx_formula);                                         \
        }                                                                                                              \
    }

#define LRNN_TRANSFORM(name, NAME, least, most, traits)
#define LRNN_ACTIVATION(name, ...) LRNN_TILE_FUNCTION(name, lrnn_##name##_value(x), lrnn_##name##_adjoint(y, dy))
#include "kernels/transformations.h"

LRNN_TILE_FUNCTION(leakyrelu, lrnn_leakyrelu_value(x, (lrnn_real)parameter),
                   lrnn_leakyrelu_adjoint(y, dy, (lrnn_real)parameter))
// clang-format on

/* ---- From the planes to the scores, and back ---- */

LRNN_INLINE uint32_t lrnn_last_slot(const lrnn_score_row *row) {
    return row->operation_count ? row->plan->plane_count + row->operation_count - 1 : LRNN_SUM_PLANE;
}

LRNN_INLINE void lrnn_operate_on_tile(lrnn_score_row *row, const lrnn_score_operation *op, uint32_t slot) {
    lrnn_vector *y = row->slots[slot], *a = row->slots[op->left];
    const lrnn_vector *b = row->slots[op->right], noise = lrnn_splat_16((lrnn_real)row->noise[op->left]);
    row->noise[slot] = op->kind == LRNN_SCORE_ADD ? row->noise[op->left] + row->noise[op->right] : 0;
    const uint32_t kind = op->kind;
    if (kind != LRNN_SCORE_FUNCTION) {
        LRNN_ALONG_TILE(v) y[v] = lrnn_combine_slots(kind, a[v], b[v]);
    } else {
        if (op->is_root) {
            LRNN_ALONG_TILE(v) a[v] = lrnn_clear_of_noise(a[v], noise);
        }
        op->forward(y, a, op->parameter);
    }
}

LRNN_SHARED void lrnn_evaluate_tile(lrnn_score_row *row) {
    for (uint32_t i = 0; i < row->operation_count; i++)
        lrnn_operate_on_tile(row, &row->plan->operations[i], row->plan->plane_count + i);
    const lrnn_vector *presence = row->slots[LRNN_PRESENCE_PLANE], *result = row->slots[lrnn_last_slot(row)];
    lrnn_vector *scores = row->scores;
    LRNN_ALONG_TILE(v) scores[v] = lrnn_select_16(presence[v] > 0, result[v], lrnn_splat_16(LRNN_NO_SCORE));
}

/* From the adjoint of the last slot to those of all others. */
LRNN_SHARED void lrnn_spread_adjoints(lrnn_score_row *row) {
    for (uint32_t i = row->operation_count; i-- > 0;) {
        const lrnn_score_operation *op = &row->plan->operations[i];
        const uint32_t slot = row->plan->plane_count + i;
        const lrnn_vector *dy = row->adjoints[slot], *a = row->slots[op->left], *b = row->slots[op->right];
        lrnn_vector *da = row->adjoints[op->left], *db = row->adjoints[op->right];
        const uint32_t kind = op->kind;
        if (kind != LRNN_SCORE_FUNCTION) {
            LRNN_ALONG_TILE(v) {
                da[v] = lrnn_adjoint_of_slot(kind, false, b[v], dy[v]);
                db[v] = lrnn_adjoint_of_slot(kind, true, a[v], dy[v]);
            }
        } else {
            op->backward(da, row->slots[slot], dy, op->parameter);
        }
    }
}

/* To first order: each slot's own rounding, times the score's derivative by that slot. */
LRNN_SHARED void lrnn_bound_tile(lrnn_score_row *row) {
    const lrnn_real rounding = sizeof(lrnn_real) == sizeof(float) ? (lrnn_real)0x1p-21 : (lrnn_real)0x1p-50;
    const uint32_t last = lrnn_last_slot(row);
    lrnn_vector *errors = row->errors, *seed = row->adjoints[last];
    if (row->operation_count == 0) {
        LRNN_ALONG_TILE(v) errors[v] = lrnn_splat_16((lrnn_real)row->noise[last]);
        return;
    }
    LRNN_ALONG_TILE(v) errors[v] = lrnn_splat_16(0), seed[v] = lrnn_splat_16(1);
    lrnn_spread_adjoints(row);
    for (uint32_t slot = LRNN_SUM_PLANE; slot <= last; slot++) {
        const lrnn_real noise = slot < row->plan->plane_count ? (lrnn_real)row->noise[slot] : 0;
        const lrnn_vector *x = row->slots[slot], *dx = row->adjoints[slot];
        LRNN_ALONG_TILE(v) errors[v] += lrnn_chain(lrnn_vector_abs(dx[v]), noise + rounding * lrnn_vector_abs(x[v]));
    }
}

LRNN_SHARED void lrnn_differentiate_tile(lrnn_score_row *row) {
    const size_t bytes = LRNN_TILE * sizeof(lrnn_real);
    __builtin_memcpy(row->operation_count ? row->adjoints[lrnn_last_slot(row)] : row->slots[LRNN_SUM_PLANE],
                     row->scores, bytes);
    lrnn_spread_adjoints(row);
    for (uint32_t plane = LRNN_SUM_PLANE; row->operation_count && plane < row->plan->plane_count; plane++)
        __builtin_memcpy(row->slots[plane], row->adjoints[plane], bytes);
}

/* ---- Ranks ---- */

/* A true lane of a mask is -1. */
LRNN_INLINE uint32_t lrnn_count_lanes(lrnn_mask sums) {
    lrnn_integer count = 0;
    for (int lane = 0; lane < LRNN_LANES; lane++)
        count -= sums[lane];
    return (uint32_t)count;
}

/* A NaN is neither above nor below, so it is listed. */
LRNN_SHARED void lrnn_tally_tile(lrnn_score_tally *tally, const lrnn_score_row *row, double level, bool lists_above) {
    const lrnn_vector *scores = row->scores, *errors = row->errors, mark = lrnn_splat_16((lrnn_real)level);
    const lrnn_mask unlisted = lists_above ? (lrnn_mask){0} : ~(lrnn_mask){0};
    lrnn_mask is_listed[LRNN_TILE_LENGTH], present = {0}, above = {0}, listed = {0};
    LRNN_ALONG_TILE(v) {
        const lrnn_mask is_present = scores[v] != LRNN_NO_SCORE, is_above = scores[v] - errors[v] > mark;
        is_listed[v] = is_present & ~(scores[v] + errors[v] < mark) & ~(is_above & unlisted);
        present += is_present;
        above += is_above;
        listed += is_listed[v];
    }
    tally->present = lrnn_count_lanes(present);
    tally->above = lrnn_count_lanes(above);
    tally->listed = lrnn_count_lanes(listed);
    for (uint32_t column = 0, count = 0; count < tally->listed; column++) {
        tally->columns[count] = (uint16_t)column;
        count += is_listed[column / LRNN_LANES][column % LRNN_LANES] != 0;
    }
}

/* ---- Losses ---- */

LRNN_SHARED double lrnn_sum_exponentials(double *largest, const void *tile) {
    const lrnn_vector *scores = tile;
    lrnn_vector peaks = scores[0], sums = {0};
    LRNN_ALONG_TILE(v) peaks = lrnn_larger_16(scores[v], peaks);
    lrnn_real peak = LRNN_NO_SCORE;
    for (int lane = 0; lane < LRNN_LANES; lane++)
        peak = peaks[lane] > peak ? peaks[lane] : peak;
    *largest = peak;
    const lrnn_real shift = peak == LRNN_NO_SCORE ? 0 : peak;
    LRNN_ALONG_TILE(v) sums += lrnn_vector_exp(scores[v] - shift);
    return lrnn_total_16(sums);
}

LRNN_SHARED void lrnn_exponentiate(void *tile, double shift, double factor) {
    lrnn_vector *scores = tile;
    LRNN_ALONG_TILE(v) scores[v] = (lrnn_real)factor * lrnn_vector_exp(scores[v] - (lrnn_real)shift);
}

/* The entropy is max(x, 0) + log(1 + odds). The logarithm is taken once, of a product that is kept less its 1. */
LRNN_SHARED double lrnn_sigmoid_entropy(void *tile, double factor) {
    lrnn_vector *scores = tile, excess = {0}, product = {0};
    LRNN_ALONG_TILE(v) {
        const lrnn_vector x = scores[v], odds = lrnn_vector_exp(-lrnn_vector_abs(x));
        excess += lrnn_at_least(x, 0);
        product += odds + product * odds;
        scores[v] = (lrnn_real)factor * lrnn_select_16(x > 0, lrnn_splat_16(1), odds) / (1 + odds);
    }
    double entropy = lrnn_total_16(excess), whole = 0;
    for (int lane = 0; lane < LRNN_LANES; lane++)
        whole += product[lane] + whole * product[lane];
    return entropy + __builtin_log1p(whole);
}

/* ---- The gradient of the queries ---- */

LRNN_INLINE void lrnn_add_some_products(lrnn_real *sums, size_t pitch, const lrnn_vector *a, uint32_t rows,
                                        const lrnn_vector *b, uint32_t cols) {
    lrnn_vector block[LRNN_TILE_HEIGHT][LRNN_TILE_VECTORS] = {0};
    LRNN_ALONG_TILE(v) {
        LRNN_UNROLLED
        for (size_t i = 0; i < rows; i++) {
            LRNN_UNROLLED
            for (size_t j = 0; j < cols; j++)
                block[i][j] += a[i * LRNN_TILE_LENGTH + v] * b[j * LRNN_TILE_LENGTH + v];
        }
    }
    LRNN_UNROLLED
    for (size_t i = 0; i < rows; i++) {
        LRNN_UNROLLED
        for (size_t j = 0; j < cols; j++)
            sums[i * pitch + j] += lrnn_total_16(block[i][j]);
    }
}

LRNN_INLINE void lrnn_add_band_of_products(lrnn_real *sums, size_t pitch, const lrnn_vector *a, uint32_t rows,
                                           const lrnn_vector *b, uint32_t cols) {
    size_t j = 0;
    for (; j + LRNN_TILE_VECTORS <= cols; j += LRNN_TILE_VECTORS)
        lrnn_add_some_products(sums + j, pitch, a, rows, b + j * LRNN_TILE_LENGTH, LRNN_TILE_VECTORS);
    LRNN_ROLLED
    for (; j < cols; j++)
        lrnn_add_some_products(sums + j, pitch, a, rows, b + j * LRNN_TILE_LENGTH, 1);
}

/* Both factors lie along the candidates, so a general product would first have to transpose one. */
LRNN_SHARED void lrnn_add_inner_products(void *sums, size_t pitch, const void *a, uint32_t rows, const void *b,
                                         uint32_t cols) {
    lrnn_real *to = sums;
    const lrnn_vector *from = a;
    size_t i = 0;
    for (; i + LRNN_TILE_HEIGHT <= rows; i += LRNN_TILE_HEIGHT)
        lrnn_add_band_of_products(to + i * pitch, pitch, from + i * LRNN_TILE_LENGTH, LRNN_TILE_HEIGHT, b, cols);
    LRNN_ROLLED
    for (; i < rows; i++)
        lrnn_add_band_of_products(to + i * pitch, pitch, from + i * LRNN_TILE_LENGTH, 1, b, cols);
}

static const lrnn_score_kernels lrnn_kernels_of_scores = {
    .evaluate = lrnn_evaluate_tile,
    .bound = lrnn_bound_tile,
    .differentiate = lrnn_differentiate_tile,
    .tally = lrnn_tally_tile,
    .sum_exponentials = lrnn_sum_exponentials,
    .exponentiate = lrnn_exponentiate,
    .sigmoid_entropy = lrnn_sigmoid_entropy,
    .add_inner_products = lrnn_add_inner_products,
};

#endif
