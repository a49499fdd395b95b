#include "base/random.h"
#include "base/sort.h"

#include <criterion/criterion.h>
#include <stdlib.h>

static int by_value(const void *left, const void *right) {
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

Test(sort, agrees_with_qsort) {
    enum { MOST = 3000 };
    static const uint64_t masks[] = {0, 1, 0x1ff, 0xf0000000f, 0x8000000000000001, UINT64_MAX};
    static uint64_t keys[MOST], wanted[MOST];
    lrnn_random random = {3};
    for (size_t mask = 0; mask < sizeof masks / sizeof *masks; mask++) {
        for (size_t count = 1; count <= MOST; count = 7 * count + 1) {
            for (size_t i = 0; i < count; i++)
                keys[i] = wanted[i] = lrnn_random_bits(&random) & masks[mask];
            qsort(wanted, count, sizeof *wanted, by_value);
            lrnn_sort_keys(keys, count);
            cr_expect_arr_eq(keys, wanted, count * sizeof *keys);
        }
    }
}
