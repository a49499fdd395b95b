#include "base/random.h"
#include "dataset/selection.h"

#include <criterion/criterion.h>
#include <string.h>

enum { QUERIES = 240, BATCH = 16 };

/* Writes a shuffle of queries on these examples, before and after they are joined. */
static void shuffle(uint32_t *plain, uint32_t *joined, const uint32_t *example_of, uint64_t seed) {
    lrnn_query queries[QUERIES];
    for (uint32_t i = 0; i < QUERIES; i++) {
        queries[i] = (lrnn_query){.example = example_of[i]};
        plain[i] = i;
    }
    const lrnn_dataset dataset = {.example_count = QUERIES, .query_count = QUERIES, .queries = queries};
    lrnn_random random = lrnn_random_stream(seed, "a test");
    lrnn_shuffle(&random, plain, QUERIES);
    memcpy(joined, plain, QUERIES * sizeof *plain);
    lrnn_heap heap = {0};
    lrnn_shuffler shuffler = {0};
    cr_assert(lrnn_join_examples(joined, QUERIES, BATCH, &shuffler, &heap, &dataset));
    lrnn_release_shuffler(&shuffler, &heap);
    cr_expect_eq(heap.used, 0);
    bool is_there[QUERIES] = {0};
    for (uint32_t i = 0; i < QUERIES; i++)
        is_there[joined[i]] = true;
    cr_assert_null(memchr(is_there, false, sizeof is_there));
}

/* The times that the order moves on to another example, in examples of this many queries. */
static uint32_t count_moves(uint32_t size, bool *is_unchanged) {
    uint32_t example_of[QUERIES], plain[QUERIES], joined[QUERIES], moves = 0;
    for (uint32_t i = 0; i < QUERIES; i++)
        example_of[i] = i / size;
    shuffle(plain, joined, example_of, 1);
    for (uint32_t i = 1; i < QUERIES; i++)
        moves += example_of[joined[i]] != example_of[joined[i - 1]];
    *is_unchanged = memcmp(plain, joined, sizeof plain) == 0;
    return moves;
}

Test(shuffle, keeps_the_queries_of_a_small_example_together) {
    bool is_unchanged;
    cr_expect_eq(count_moves(12, &is_unchanged), QUERIES / 12 - 1);
}

Test(shuffle, mixes_large_examples_batch_by_batch) {
    bool is_unchanged;
    const uint32_t moves = count_moves(80, &is_unchanged);
    cr_expect(moves > 2 && moves < QUERIES / BATCH);
}

Test(shuffle, goes_query_by_query_in_one_example_or_with_one_query_each) {
    bool is_unchanged;
    count_moves(QUERIES, &is_unchanged);
    cr_expect(is_unchanged);
    count_moves(1, &is_unchanged);
    cr_expect(is_unchanged);
}

Test(shuffle, does_not_favour_examples_with_many_queries) {
    enum { ROUNDS = 200 };
    uint32_t example_of[QUERIES], plain[QUERIES], joined[QUERIES];
    for (uint32_t i = 0; i < QUERIES; i++)
        example_of[i] = i < BATCH ? 0 : i;
    double mean_place = 0;
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        shuffle(plain, joined, example_of, seed);
        for (uint32_t i = 0; i < QUERIES; i++)
            mean_place += joined[i] == 0 ? (double)i / QUERIES / ROUNDS : 0;
    }
    cr_expect_float_eq(mean_place, 0.5, 0.07);
}
