#include "base/split.h"

#include <criterion/criterion.h>
#include <math.h>

enum { ITEMS = 120, PARTS = 3 };

static const double shares[PARTS] = {0.6, 0.2, 0.2};
static lrnn_split_item items[ITEMS];
static uint32_t part_of[ITEMS];

/* Groups of `size` neighbours, whose forms repeat after `forms` groups. */
static void make_items(uint32_t size, uint32_t forms) {
    lrnn_random random = lrnn_random_stream(1, "test");
    for (uint32_t i = 0; i < ITEMS; i++)
        items[i] = (lrnn_split_item){.group = i / size, .form = i / size % forms, .lot = lrnn_random_bits(&random)};
}

static uint32_t split(const double *wanted) {
    lrnn_heap heap = {0};
    const uint32_t groups = lrnn_split_items(part_of, &heap, items, ITEMS, (lrnn_split_parts){PARTS, wanted, NULL});
    cr_expect_eq(heap.used, 0);
    return groups;
}

/* Of the items of a task that have a stratum. */
static void expect_sizes(uint32_t task, double stratum, int training, int validation, int test) {
    int sizes[PARTS] = {0};
    for (uint32_t i = 0; i < ITEMS; i++)
        sizes[part_of[i]] += items[i].task == task && items[i].stratum == stratum;
    cr_expect_arr_eq(sizes, ((int[]){training, validation, test}), sizeof sizes);
}

Test(split, divides_each_stratum_as_the_whole) {
    make_items(1, ITEMS);
    for (uint32_t i = 0; i < ITEMS; i++)
        items[i].stratum = i % 4 == 0;
    cr_expect_eq(split(shares), ITEMS);
    expect_sizes(0, 1, 18, 6, 6);
    expect_sizes(0, 0, 54, 18, 18);
}

Test(split, keeps_groups_whole_and_equal_ones_together) {
    make_items(2, 20);
    cr_expect_eq(split(shares), 20);
    for (uint32_t i = 0; i < ITEMS; i++)
        cr_expect_eq(part_of[i], part_of[i % 40 / 2 * 2]);
    expect_sizes(0, 0, 72, 24, 24);
}

Test(split, parts_equal_groups_if_too_few_differ) {
    make_items(2, 4);
    cr_expect_eq(split(shares), ITEMS / 2);
    for (uint32_t i = 0; i < ITEMS; i += 2)
        cr_expect_eq(part_of[i], part_of[i + 1]);
    expect_sizes(0, 0, 72, 24, 24);
}

Test(split, stratifies_each_task_and_its_gaps) {
    make_items(2, ITEMS);
    for (uint32_t i = 0; i < ITEMS; i += 2) {
        items[i].stratum = i < ITEMS / 2;
        items[i + 1].task = 1;
        items[i + 1].stratum = ((double[]){0, 1, NAN})[i / 2 % 3];
    }
    split(shares);
    expect_sizes(0, 1, 18, 6, 6);
    expect_sizes(1, 0, 12, 4, 4);
    expect_sizes(1, 1, 12, 4, 4);
}

Test(split, leaves_only_a_part_without_a_share_empty) {
    make_items(ITEMS / 2, ITEMS);
    cr_expect_eq(split((double[]){99, 0, 1}), 2);
    expect_sizes(0, 0, 60, 0, 60);
}
