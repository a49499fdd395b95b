#include "base/random.h"
#include "engine/matrix.h"
#include "engine/operands.h"

#include <criterion/criterion.h>
#include <stdlib.h>

/* Small whole numbers, whose sums of products are exact in any order. */
static void *whole_numbers(lrnn_random *random, size_t count, uint32_t real_size) {
    void *reals = malloc(count * real_size + 1);
    for (size_t i = 0; i < count; i++)
        lrnn_set_real(reals, i, real_size, (double)lrnn_random_below(random, 9) - 4);
    return reals;
}

static lrnn_matrix random_matrix(lrnn_random *random, size_t rows, size_t cols, uint32_t real_size, bool by_rows) {
    void *reals = whole_numbers(random, rows * cols, real_size);
    return by_rows ? lrnn_by_rows(reals, cols) : lrnn_transposed(lrnn_by_rows(reals, rows));
}

static double element(lrnn_matrix m, size_t row, size_t col, uint32_t real_size) {
    return lrnn_get_real(m.reals, row * m.row_step + col * m.col_step, real_size);
}

Test(matrix, products_are_right_in_every_layout) {
    static const size_t shapes[][3] = {{1, 1, 1}, {7, 0, 5}, {6, 128, 64}, {13, 131, 67}, {390, 19, 290}};
    lrnn_random random = {1};
    for (uint32_t trial = 0; trial < 16 * sizeof shapes / sizeof *shapes; trial++) {
        const size_t rows = shapes[trial / 16][0], inner = shapes[trial / 16][1], cols = shapes[trial / 16][2];
        const uint32_t real_size = trial & 1 ? sizeof(double) : sizeof(float);
        lrnn_random again = random;
        const lrnn_matrix before = random_matrix(&again, rows, cols, real_size, true);
        lrnn_matrix_product p = {.rows = rows, .inner = inner, .cols = cols, .real_size = real_size, .adds = trial & 2};
        p.c = random_matrix(&random, rows, cols, real_size, true);
        p.a = random_matrix(&random, rows, inner, real_size, trial & 4);
        p.b = random_matrix(&random, inner, cols, real_size, trial & 8);
        lrnn_multiply_matrices(&p, 3);
        size_t wrong = 0;
        for (size_t at = 0; at < rows * cols; at++) {
            double sum = p.adds ? element(before, at / cols, at % cols, real_size) : 0;
            for (size_t k = 0; k < inner; k++)
                sum += element(p.a, at / cols, k, real_size) * element(p.b, k, at % cols, real_size);
            wrong += element(p.c, at / cols, at % cols, real_size) != sum;
        }
        cr_expect_eq(wrong, 0, "trial %u", trial);
        free(before.reals);
        free(p.a.reals);
        free(p.b.reals);
        free(p.c.reals);
    }
}

Test(matrix, rows_are_summed_at_every_width) {
    static const uint32_t widths[] = {1, 4, 8, 16, 48, 340}, starts[] = {0, 2, 2, 3};
    lrnn_random random = {2};
    for (uint32_t trial = 0; trial < 2 * sizeof widths / sizeof *widths; trial++) {
        const uint32_t width = widths[trial / 2], real_size = trial & 1 ? sizeof(double) : sizeof(float);
        void *from = whole_numbers(&random, 2 * (size_t)width, real_size);
        void *to = whole_numbers(&random, 3 * (size_t)width, real_size);
        uint32_t terms[9], *term = terms;
        for (uint32_t i = 0; i < 3; i++) {
            *term = i % 2 * width;
            term = lrnn_put_factor(term + 1, i + 2, real_size);
        }
        lrnn_sum_rows(&(lrnn_row_sums){to, from, starts, terms, NULL, 3, width, width, real_size});
        for (size_t e = 0; e < width; e++) {
            const double first = lrnn_get_real(from, e, real_size), second = lrnn_get_real(from, width + e, real_size);
            const double sums[] = {2 * first + 3 * second, 0, 4 * first};
            for (size_t i = 0; i < 3; i++)
                cr_assert_eq(lrnn_get_real(to, i * width + e, real_size), sums[i], "width %u", width);
        }
        free(from);
        free(to);
    }
}
