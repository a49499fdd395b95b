#include "train/fit.h"

#include <criterion/criterion.h>

enum { QUERIES = 47, FOLDS = 5 };

/* Writes the fold that holds out each query, and checks that their sizes are even. */
static void stratify(uint32_t *fold_of, const double *targets, uint64_t seed) {
    lrnn_query queries[QUERIES];
    lrnn_example examples[QUERIES];
    for (int i = 0; i < QUERIES; i++) {
        examples[i] = (lrnn_example){.facts_hash = i, .form_hash = i};
        queries[i] = (lrnn_query){.size = 1, .target = &targets[i], .example = i, .text = "q"};
    }
    const lrnn_dataset dataset = {.query_count = QUERIES, .queries = queries, .examples = examples};
    lrnn_heap heap = {0};
    lrnn_selection all = {.dataset = &dataset};
    cr_assert(lrnn_select(&all, &heap, NULL, QUERIES));
    cr_assert(lrnn_stratify(fold_of, FOLDS, &heap, &all, lrnn_task_of(targets, QUERIES, 1), seed));
    int sizes[FOLDS] = {0};
    for (int i = 0; i < QUERIES; i++)
        sizes[fold_of[i]]++;
    for (int fold = 0; fold < FOLDS; fold++)
        cr_expect(sizes[fold] == QUERIES / FOLDS || sizes[fold] == QUERIES / FOLDS + 1);
    LRNN_FREE(&heap, all.queries);
    cr_expect_eq(heap.used, 0);
}

Test(cross_validation, folds_share_each_class_evenly) {
    double targets[QUERIES];
    for (int i = 0; i < QUERIES; i++)
        targets[i] = i % FOLDS == 0;
    uint32_t fold_of[QUERIES], again[QUERIES], reseeded[QUERIES];
    int positives[FOLDS] = {0};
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
    uint32_t fold_of[QUERIES], reseeded[QUERIES];
    stratify(fold_of, targets, 1);
    stratify(reseeded, targets, 2);
    for (int i = 0; i < QUERIES; i++)
        for (int earlier = i / FOLDS * FOLDS; earlier < i; earlier++)
            cr_expect_neq(fold_of[earlier], fold_of[i]);
    cr_expect_arr_neq(fold_of, reseeded, sizeof reseeded);
}
