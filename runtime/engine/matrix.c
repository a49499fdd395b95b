/* A product goes by panels of b, each copied into the first-level cache, and by tiles of c that fill the registers
 * (Goto and van de Geijn, 2008). Threads take blocks of c. The loops are in matrix_loops.h. */
#include "engine/matrix.h"

#include "base/threads.h"
#include "engine/evaluate.h"

#include <string.h>

#ifdef LRNN_PREDICTOR
#error "predictors do without threads"
#endif

/* Standard C would round each product before it is added. */
#ifdef __clang__
#pragma STDC FP_CONTRACT ON
#define UNROLLED
#else
#pragma GCC optimize("fp-contract=fast")
#define UNROLLED _Pragma("GCC unroll 16")
#endif

enum {
    TILE_ROWS = 6,
    PANEL_DEPTH = 128,
    MOST_BLOCK_ROWS = 64 * TILE_ROWS, /* whose part of a stays in the second-level cache */
    LEAST_BLOCK_ROWS = 8 * TILE_ROWS, /* that pay for copying a panel */
    BLOCK_COLS = 256,
    LEAST_SHARED_WORK = 1 << 21, /* multiplications; fewer would not pay for waking a thread */
    TERMS_AHEAD = 6,
    REALS_AHEAD = 48,
};

typedef struct {
    void (*multiply)(const lrnn_matrix_product *product);
    void (*sum_rows)(const lrnn_row_sums *sums);
} matrix_loops;

static inline size_t at_most(size_t count, size_t most) {
    return count < most ? count : most;
}

#define VECTOR_BYTES 16
#define TILE_VECTORS 2
#define TARGET
#define FOR_TARGET(name) name##_anywhere
#include "engine/matrix_loops.h"

#ifdef __x86_64__
#define VECTOR_BYTES 32
#define TILE_VECTORS 2
#define TARGET __attribute__((target("avx2,fma")))
#define FOR_TARGET(name) name##_avx2
#include "engine/matrix_loops.h"

#define VECTOR_BYTES 64
#define TILE_VECTORS 4
#define TARGET __attribute__((target("avx512f,fma")))
#define FOR_TARGET(name) name##_avx512
#include "engine/matrix_loops.h"
#endif

static const matrix_loops *loops_for(uint32_t real_size) {
    const size_t precision = real_size == sizeof(double);
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        return &loops_avx512[precision];
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &loops_avx2[precision];
#endif
    return &loops_anywhere[precision];
}

void lrnn_sum_rows(const lrnn_row_sums *sums) {
    loops_for(sums->real_size)->sum_rows(sums);
}

typedef struct {
    const lrnn_matrix_product *whole;
    size_t block_rows, blocks_down;
} blocked_product;

static void move_corner(lrnn_matrix *m, size_t row, size_t col, uint32_t real_size) {
    m->reals = (char *)m->reals + (row * m->row_step + col * m->col_step) * real_size;
}

static const lrnn_error *multiply_blocks(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    (void)thread;
    const blocked_product *job = user;
    const lrnn_float_mode mode = lrnn_flush_denormals();
    for (size_t block = first; block < end; block++) {
        const size_t row = block % job->blocks_down * job->block_rows, col = block / job->blocks_down * BLOCK_COLS;
        lrnn_matrix_product part = *job->whole;
        part.rows = at_most(part.rows - row, job->block_rows);
        part.cols = at_most(part.cols - col, BLOCK_COLS);
        move_corner(&part.c, row, col, part.real_size);
        move_corner(&part.a, row, 0, part.real_size);
        move_corner(&part.b, 0, col, part.real_size);
        loops_for(part.real_size)->multiply(&part);
    }
    lrnn_restore_float_mode(mode);
    return NULL;
}

static size_t parts_of(size_t count, size_t part) {
    return (count + part - 1) / part;
}

void lrnn_multiply_matrices(const lrnn_matrix_product *product, uint32_t threads) {
    if (product->rows == 0 || product->cols == 0)
        return;
    if ((double)product->rows * (double)product->inner * (double)product->cols < LEAST_SHARED_WORK)
        threads = 1;
    const size_t across = parts_of(product->cols, BLOCK_COLS);
    const size_t for_threads = at_most(parts_of(threads, across), parts_of(product->rows, LEAST_BLOCK_ROWS));
    const size_t down = parts_of(parts_of(product->rows, MOST_BLOCK_ROWS), for_threads) * for_threads;
    blocked_product job = {product, .block_rows = parts_of(parts_of(product->rows, down), TILE_ROWS) * TILE_ROWS};
    job.blocks_down = parts_of(product->rows, job.block_rows);
    lrnn_parallel_for(NULL, (uint32_t)(job.blocks_down * across), 1, threads, multiply_blocks, &job);
}
