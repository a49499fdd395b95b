/* The loops of matrix.c, which includes them once for each instruction set. It defines VECTOR_BYTES, TILE_VECTORS, the
 * attribute TARGET, and FOR_TARGET, which makes a name of its own. This file includes itself for each precision. */
#if defined TARGET && !defined REAL

#define REAL float
#define NAMED(name) FOR_TARGET(name##_floats)
#include "engine/matrix_loops.h"
#undef REAL
#undef NAMED

#define REAL double
#define NAMED(name) FOR_TARGET(name##_doubles)
#include "engine/matrix_loops.h"
#undef REAL
#undef NAMED

static const matrix_loops FOR_TARGET(loops)[] = {{FOR_TARGET(multiply_floats), FOR_TARGET(sum_rows_floats)},
                                                 {FOR_TARGET(multiply_doubles), FOR_TARGET(sum_rows_doubles)}};

#undef VECTOR_BYTES
#undef TILE_VECTORS
#undef TARGET
#undef FOR_TARGET

#elif defined TARGET

#define VECTOR NAMED(vector)
#define LANES (VECTOR_BYTES / sizeof(REAL))
#define PANEL (TILE_VECTORS * LANES)

typedef REAL VECTOR __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(REAL))));
typedef REAL NAMED(quad) __attribute__((vector_size(4 * sizeof(REAL)), aligned(sizeof(REAL))));

/* ---- Products ---- */

/* Copies `depth` rows of `width` columns, and fills each row up with zeros. */
TARGET static void NAMED(pack)(REAL *restrict panel, const REAL *restrict b, lrnn_matrix steps, size_t depth,
                               size_t width) {
    if (width < PANEL)
        memset(panel, 0, depth * PANEL * sizeof *panel);
    for (size_t k = 0; steps.col_step == 1 && k < depth; k++)
        memcpy(panel + k * PANEL, b + k * steps.row_step, width == PANEL ? PANEL * sizeof *b : width * sizeof *b);
    for (size_t j = 0; steps.col_step != 1 && j < width; j++)
        UNROLLED for (size_t k = 0; k < depth; k++) panel[k * PANEL + j] = b[k * steps.row_step + j * steps.col_step];
}

/* TILE_ROWS rows of a, times the panel. */
TARGET static void NAMED(multiply_tile)(REAL *c, size_t c_step, const REAL *const *a, size_t a_step,
                                        const VECTOR *panel, size_t depth, bool adds) {
    VECTOR tile[TILE_ROWS][TILE_VECTORS];
    UNROLLED for (size_t r = 0; r < TILE_ROWS; r++) {
        UNROLLED for (size_t v = 0; v < TILE_VECTORS; v++) {
            tile[r][v] = adds ? ((VECTOR *)(c + r * c_step))[v] : (VECTOR){0};
        }
    }
    for (size_t k = 0; k < depth; k++, panel += TILE_VECTORS) {
        __builtin_prefetch(a[0] + k * a_step + REALS_AHEAD, 0, 2); /* for a later tile, if a lies by columns */
        UNROLLED for (size_t r = 0; r < TILE_ROWS; r++) {
            UNROLLED for (size_t v = 0; v < TILE_VECTORS; v++) tile[r][v] += panel[v] * a[r][k * a_step];
        }
    }
    UNROLLED for (size_t r = 0; r < TILE_ROWS; r++) {
        UNROLLED for (size_t v = 0; v < TILE_VECTORS; v++)((VECTOR *)(c + r * c_step))[v] = tile[r][v];
    }
}

/* All the rows of a, from column `first`, times the panel. A tile at an edge goes through a whole one. */
TARGET static void NAMED(multiply_panel)(REAL *c, const lrnn_matrix_product *p, const VECTOR *panel, size_t first,
                                         size_t depth, size_t width) {
    const size_t c_step = p->c.row_step;
    const bool adds = p->adds || first > 0;
    for (size_t row = 0; row < p->rows; row += TILE_ROWS, c += TILE_ROWS * c_step) {
        const size_t height = at_most(p->rows - row, TILE_ROWS);
        const REAL *a[TILE_ROWS];
        for (size_t r = 0; r < TILE_ROWS; r++)
            a[r] = (const REAL *)p->a.reals + (row + at_most(r, height - 1)) * p->a.row_step + first * p->a.col_step;
        if (height == TILE_ROWS && width == PANEL) {
            NAMED(multiply_tile)(c, c_step, a, p->a.col_step, panel, depth, adds);
            continue;
        }
        REAL whole[TILE_ROWS * PANEL] = {0};
        for (size_t r = 0; adds && r < height; r++)
            memcpy(whole + r * PANEL, c + r * c_step, width * sizeof *c);
        NAMED(multiply_tile)(whole, PANEL, a, p->a.col_step, panel, depth, adds);
        for (size_t r = 0; r < height; r++)
            memcpy(c + r * c_step, whole + r * PANEL, width * sizeof *c);
    }
}

TARGET static void NAMED(multiply)(const lrnn_matrix_product *p) {
    _Alignas(VECTOR_BYTES) VECTOR panel[PANEL_DEPTH * TILE_VECTORS];
    for (size_t first = 0; first < p->inner || first == 0; first += PANEL_DEPTH) {
        for (size_t col = 0; col < p->cols; col += PANEL) {
            const size_t depth = at_most(p->inner - first, PANEL_DEPTH), width = at_most(p->cols - col, PANEL);
            const REAL *b = (const REAL *)p->b.reals + first * p->b.row_step + col * p->b.col_step;
            NAMED(pack)((REAL *)panel, b, p->b, depth, width);
            NAMED(multiply_panel)((REAL *)p->c.reals + col, p, panel, first, depth, width);
        }
    }
}

/* ---- Sums of rows ---- */

#define TERM_WORDS (1 + sizeof(REAL) / sizeof(uint32_t))

/* Defines a function that does `parts` values of this type in each sum, from real number `at` on. The rows lie far
 * apart, so it asks for those of later terms while it adds. */
// NOLINTBEGIN(bugprone-macro-parentheses): one argument is a type
#define SUM_PARTS(name, type, parts)                                                                                   \
    TARGET static void NAMED(name)(const lrnn_row_sums *sums, size_t at) {                                             \
        const lrnn_row_sums s = *sums;                                                                                 \
        const REAL *from = (const REAL *)s.from + at;                                                                  \
        const uint32_t *term = s.terms + s.starts[0] * TERM_WORDS, *last = s.terms + s.starts[s.count] * TERM_WORDS;   \
        for (size_t i = 0; i < s.count; i++) {                                                                         \
            type *to = (type *)((REAL *)s.to + at + (s.targets ? s.targets[i] : i * s.pitch)), sum[parts];             \
            UNROLLED for (size_t v = 0; v < (parts); v++) sum[v] = s.targets ? to[v] : (type){0};                      \
            for (const uint32_t *end = s.terms + s.starts[i + 1] * TERM_WORDS; term < end; term += TERM_WORDS) {       \
                const bool has_later = (size_t)(last - term) > TERMS_AHEAD * TERM_WORDS;                               \
                const char *later = (const char *)(from + term[has_later ? TERMS_AHEAD * TERM_WORDS : 0]);             \
                REAL factor;                                                                                           \
                memcpy(&factor, term + 1, sizeof factor);                                                              \
                UNROLLED for (size_t byte = 0; byte < sizeof sum; byte += 64) __builtin_prefetch(later + byte);        \
                UNROLLED for (size_t v = 0; v < (parts); v++) sum[v] += factor * ((const type *)(from + *term))[v];    \
            }                                                                                                          \
            UNROLLED for (size_t v = 0; v < (parts); v++) to[v] = sum[v];                                              \
        }                                                                                                              \
    }
// NOLINTEND(bugprone-macro-parentheses)

SUM_PARTS(sum_many_vectors, VECTOR, 4 * TILE_VECTORS)
SUM_PARTS(sum_few_vectors, VECTOR, 4)
SUM_PARTS(sum_vectors, VECTOR, 1)
SUM_PARTS(sum_quads, NAMED(quad), 1)
SUM_PARTS(sum_reals, REAL, 1)

static void NAMED(sum_rows)(const lrnn_row_sums *sums) {
    size_t at = 0;
    for (; sums->width - at >= 4 * PANEL; at += 4 * PANEL)
        NAMED(sum_many_vectors)(sums, at);
    for (; sums->width - at >= 4 * LANES; at += 4 * LANES)
        NAMED(sum_few_vectors)(sums, at);
    for (; sums->width - at >= LANES; at += LANES)
        NAMED(sum_vectors)(sums, at);
    for (; sums->width - at >= 4; at += 4)
        NAMED(sum_quads)(sums, at);
    for (; at < sums->width; at++)
        NAMED(sum_reals)(sums, at);
}

#undef VECTOR
#undef LANES
#undef PANEL
#undef TERM_WORDS
#undef SUM_PARTS

#endif
