#include "learn/cross_validation.h"

#include <criterion/criterion.h>

enum { QUERIES = 47, FOLDS = 5 };

/* Writes the fold that holds out each query, and checks that every other fold trains on it. */
static void stratify(int *fold_of, const double *targets, uint64_t seed) {
    lrnn_query queries[QUERIES];
    for (int i = 0; i < QUERIES; i++) {
        queries[i] = (lrnn_query){.size = 1, .target = &targets[i]};
        fold_of[i] = -1;
    }
    const lrnn_dataset dataset = {.query_count = QUERIES, .queries = queries, .parts = &(lrnn_part){0, QUERIES}};
    lrnn_heap heap = {0};
    lrnn_selection all = {.dataset = &dataset};
    lrnn_split splits[FOLDS] = {0};
    cr_assert(lrnn_select_part(&all, &heap, 0));
    cr_assert(lrnn_stratify(splits, FOLDS, &heap, &all, lrnn_task_of(targets, QUERIES, 1), seed));
    for (int fold = 0; fold < FOLDS; fold++) {
        const lrnn_words test = splits[fold].test.queries, training = splits[fold].training.queries;
        cr_expect(test.count == QUERIES / FOLDS || test.count == QUERIES / FOLDS + 1);
        cr_expect_eq(test.count + training.count, QUERIES);
        for (uint32_t i = 0; i < test.count; i++) {
            cr_assert_eq(fold_of[test.items[i]], -1);
            fold_of[test.items[i]] = fold;
        }
        for (uint32_t i = 0; i < training.count; i++)
            cr_assert(fold_of[training.items[i]] != fold && (i == 0 || training.items[i - 1] < training.items[i]));
        lrnn_split_free(&splits[fold], &heap);
    }
    LRNN_FREE(&heap, all.queries);
    cr_expect_eq(heap.used, 0);
}

Test(cross_validation, folds_share_each_class_evenly) {
    double targets[QUERIES];
    for (int i = 0; i < QUERIES; i++)
        targets[i] = i % FOLDS == 0;
    int fold_of[QUERIES], again[QUERIES], reseeded[QUERIES], positives[FOLDS] = {0};
    stratify(fold_of, targets, 1);
    stratify(again, targets, 1);
    stratify(reseeded, targets, 2);
    for (int i = 0; i < QUERIES; i += FOLDS)
        positives[fold_of[i]]++;
    cr_expect_arr_eq(positives, ((int[]){2, 2, 2, 2, 2}), sizeof positives);
    cr_expect_arr_eq(fold_of, again, sizeof again);
    cr_expect_arr_neq(fold_of, reseeded, sizeof reseeded);
}

Test(cross_validation, folds_span_the_targets_of_a_regression) {
    double targets[QUERIES];
    for (int i = 0; i < QUERIES; i++)
        targets[i] = i;
    int fold_of[QUERIES], reseeded[QUERIES];
    stratify(fold_of, targets, 1);
    stratify(reseeded, targets, 2);
    for (int i = 0; i < QUERIES; i++)
        for (int earlier = i / FOLDS * FOLDS; earlier < i; earlier++)
            cr_expect_neq(fold_of[earlier], fold_of[i]);
    cr_expect_arr_neq(fold_of, reseeded, sizeof reseeded);
}
