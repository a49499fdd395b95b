/* Steps, whole runs, ranks, folds, leaks and pruning, through their headers and with no API instance. */
#include "prune/prune.h"
#include "support_folder.h"
#include "unit/support_heap.h"

enum { EXAMPLES = 12, NODES = 5 };

static const lrnn_data_files classes = {.examples = "classes.txt"};
static const lrnn_data_files links = {.examples = "graph.txt", .queries = "links.txt"};

static void set_up(void) {
    enter_folder();
    g_autoptr(GString) examples = g_string_new(NULL), queries = g_string_new(NULL);
    for (int i = 0; i < EXAMPLES; i++)
        g_string_append_printf(examples, "%d q :- %d.5 f(a), -0.%d f(b).\n", i % 2, i % 2, i + 10);
    for (int i = 0; i < NODES; i++)
        g_string_append_printf(queries, "1 link(n%d,n%d).\n", i, (i + 1) % NODES);
    write_file(classes.examples, examples->str);
    write_file(links.examples, "node(n0), node(n1), node(n2), node(n3), node(n4), near(n0,n1), near(n3,n1).\n");
    write_file(links.queries, queries->str);
}

TestSuite(learning, .init = set_up, .fini = leave_folder);

/* All the queries of some files, and a learner with fresh weights. It must not move. */
typedef struct {
    lrnn_heap heap;
    lrnn_dataset *dataset;
    lrnn_origin origin;
    lrnn_selection all;
    lrnn_learner learner;
} fixture;

/* `options` are names and values, up to NULL. */
static void start(fixture *f, const lrnn_data_files *files, const char *const *options) {
    *f = (fixture){0};
    f->learner = (lrnn_learner){&f->heap, lrnn_parameters_new(&lrnn_compiled_model, 0), .settings.threads = 1};
    for (; *options; options += 2)
        cr_assert(lrnn_set_setting(&f->learner.settings, &f->heap.error, options[0], options[1]));
    const lrnn_load_options loading = {.grounder = lrnn_grounding_for(f->learner.parameters, false), .threads = 1};
    f->dataset = lrnn_dataset_load(&f->heap, &lrnn_compiled_model, files, 1, &loading);
    cr_assert(f->dataset, "%s", f->heap.error.message);
    f->all = (lrnn_selection){.dataset = f->dataset, .origin = &f->origin};
    cr_assert(lrnn_select(&f->all, &f->heap, NULL, f->dataset->query_count));
}

static void stop(fixture *f) {
    LRNN_FREE(&f->heap, f->all.queries);
    lrnn_dataset_free(f->dataset);
    lrnn_parameters_free(f->learner.parameters);
    cr_expect_eq(f->heap.used, 0);
}

/* ---- Steps ---- */

/* One step on all queries, always with the same negatives. Returns the loss before it. */
static double step_at_rate(lrnn_training_set *set, double rate) {
    lrnn_settings settings = set->settings;
    settings.rate = rate;
    set->negatives = lrnn_random_stream(1, "the same");
    const lrnn_words *queries = &set->queries->queries;
    lrnn_optimiser optimiser;
    double loss = 0;
    cr_assert(lrnn_optimiser_start(&optimiser, set->heap, set->parameters, &settings, queries->count));
    cr_assert(lrnn_training_set_train(set, &optimiser, queries->items, queries->count, queries->count, &loss));
    lrnn_optimiser_stop(&optimiser);
    return loss;
}

static void expect_step_down_the_gradient(const lrnn_data_files *files, const char *negatives, const char *loss) {
    fixture f;
    start(&f, files, (const char *[]){"optimizer", "sgd", "lr", "1", "negatives", negatives, "loss", loss, NULL});
    lrnn_parameters *weights = f.learner.parameters;
    lrnn_training_set set;
    cr_assert(lrnn_plan_learner(&f.learner, &f.all, f.all.queries.count));
    cr_assert(lrnn_training_set_begin(&set, &f.heap, weights, &f.all, NULL, &f.learner.settings));
    lrnn_parameters *wanted = lrnn_parameters_copy(weights);
    double steepest = 0;
    for (uint32_t t = 0; t < weights->tensors.count; t++) {
        for (uint32_t i = 0; i < lrnn_size(weights->tensors.items[t].weight->shape); i++) {
            const double value = lrnn_tensor_get(weights, t, i), h = 0.01;
            lrnn_tensor_set(weights, t, i, value + h);
            const double above = step_at_rate(&set, 0);
            lrnn_tensor_set(weights, t, i, value - h);
            const double slope = (above - step_at_rate(&set, 0)) / (2 * h);
            lrnn_tensor_set(weights, t, i, value);
            lrnn_tensor_set(wanted, t, i, value - slope);
            steepest = fmax(steepest, fabs(slope));
        }
    }
    cr_expect_gt(steepest, 0.05);
    step_at_rate(&set, 1);
    for (uint32_t t = 0; t < weights->tensors.count; t++)
        for (uint32_t i = 0; i < lrnn_size(weights->tensors.items[t].weight->shape); i++)
            cr_expect_float_eq(lrnn_tensor_get(weights, t, i), lrnn_tensor_get(wanted, t, i), 2e-3 * steepest, "%s: %s",
                               loss, lrnn_tensor_name(weights, t));
    lrnn_parameters_free(wanted);
    lrnn_training_set_end(&set);
    stop(&f);
}

Test(learning, a_step_goes_down_the_gradient_of_its_loss) {
    expect_step_down_the_gradient(&classes, "0", "xent"); /* a pass for each example */
    expect_step_down_the_gradient(&links, "0", "mse");    /* one pass */
}

Test(learning, so_does_a_step_with_negatives) {
    expect_step_down_the_gradient(&links, "3", "contrast");
    expect_step_down_the_gradient(&links, "3", "xent");
}

/* ---- Ranks ---- */

/* Only `near` tells links apart. Each of the 10 ranks has 4 rivals. link(n0,n1) is first as link(n0,?), and ties with
 * link(n3,n1) as link(?,n1). link(n3,n4) comes after link(n3,n1) as link(n3,?). All else is one tie. */
Test(learning, ranks_are_filtered_and_ties_get_their_mean) {
    fixture f;
    start(&f, &links, (const char *[]){"rank", "true", NULL});
    lrnn_parameters *weights = f.learner.parameters;
    for (uint32_t t = 0; t < weights->tensors.count; t++)
        for (uint32_t i = 0, size = lrnn_size(weights->tensors.items[t].weight->shape); i < size; i++)
            lrnn_tensor_set(weights, t, i, size == 1);
    lrnn_scores scores;
    cr_assert(lrnn_plan_learner(&f.learner, &f.all, NODES));
    cr_assert(lrnn_score_selection(&scores, &f.learner, &f.all, NULL, 0));
    cr_expect_float_eq(scores.mean.model[lrnn_find_metric("mrr")], (1 + 1 / 1.5 + 1 / 3.5 + 7 / 3.0) / 10, 1e-12);
    cr_expect_float_eq(scores.mean.model[lrnn_find_metric("hits_at_3")], 0.9, 1e-12);
    cr_expect_float_eq(scores.mean.baseline[lrnn_find_metric("mrr")], 1 / 3.0, 1e-12);
    lrnn_scores_free(&scores);
    stop(&f);
}

/* ---- Leaks ---- */

static lrnn_selection some_of(const fixture *f, uint32_t first, uint32_t count) {
    return (lrnn_selection){f->dataset, &f->origin, {.items = f->all.queries.items + first, .count = count}};
}

Test(learning, queries_that_training_has_seen_are_not_held_out) {
    fixture f;
    start(&f, &classes, (const char *[]){NULL});
    const lrnn_split apart = {.training = some_of(&f, 0, 6), .test = some_of(&f, 6, 6)};
    const lrnn_split overlapping = {.training = some_of(&f, 0, 7), .test = apart.test};
    lrnn_provenance *provenance = &f.learner.parameters->provenance;
    lrnn_note_training(provenance, &apart.training);
    cr_expect(lrnn_check_overlap(&f.heap, &apart) && lrnn_check_leaks(&f.heap, provenance, &apart));

    cr_expect_not(lrnn_check_overlap(&f.heap, &overlapping));
    cr_expect(strstr(f.heap.error.message, "classes.txt:7: error: the test query q is not held out: it is also"));
    f.heap.error.status = LRNN_OK;
    lrnn_note_training(provenance, &overlapping.training);
    cr_expect_not(lrnn_check_leaks(&f.heap, provenance, &apart));
    cr_expect(strstr(f.heap.error.message, "the starting weights were trained on it"));
    stop(&f);
}

/* ---- Whole runs, with each allocation failing in turn ---- */

static void fail_each_allocation(const lrnn_data_files *files, const char *const *options, size_t stride,
                                 bool (*run)(fixture *f, lrnn_learner *learner)) {
    failing_allocator allocator = {.has_failed = true};
    for (size_t n = 0; allocator.has_failed; n += stride) {
        fixture f;
        start(&f, files, options);
        allocator = (failing_allocator){.fail_at = n};
        lrnn_heap heap = failing_heap(&allocator);
        f.learner.heap = &heap;
        cr_assert_eq(run(&f, &f.learner), !allocator.has_failed, "allocation %zu: '%s'", n, heap.error.message);
        cr_assert_eq(heap.error.status, allocator.has_failed ? LRNN_NO_MEMORY : LRNN_OK, "allocation %zu", n);
        cr_assert_eq(heap.used, 0, "a leak when allocation %zu fails", n);
        stop(&f);
    }
    cr_expect_gt(allocator.fail_at, 20);
}

static bool cross_validate(fixture *f, lrnn_learner *learner) {
    lrnn_cv_result result = {0};
    const bool ok = lrnn_cross_validate_folds(&result, learner, &f->all, NULL, NULL);
    cr_expect(!ok || (result.folds == 2 && result.scores.mean.query_count == f->all.queries.count));
    lrnn_scores_free(&result.scores);
    return ok;
}

Test(learning, cross_validation_survives_every_failed_allocation) {
    fail_each_allocation(&classes,
                         (const char *[]){"folds", "2", "epochs", "1", "batch", "3", "validation", "0.3", NULL}, 1,
                         cross_validate);
    fail_each_allocation(&links, (const char *[]){"folds", "2", "epochs", "1", "negatives", "2", NULL}, 1,
                         cross_validate);
}

static void ignore_variant(const lrnn_pruning *pruning, uint32_t rule_count, double metric, bool is_accepted) {
    (void)pruning, (void)rule_count, (void)metric, (void)is_accepted;
}

static bool prune(fixture *f, lrnn_learner *learner) {
    lrnn_pruning pruning = {*learner, f->dataset, &f->origin, .tolerance = 0.01, .report = ignore_variant};
    const bool ok = lrnn_prune(&pruning, &classes);
    cr_expect(!ok || (pruning.result->mask.rule_count <= 3 && pruning.side_count == 2)); /* no query needs `link` */
    lrnn_pruning_free(&pruning);
    return ok;
}

Test(learning, pruning_survives_failed_allocations) {
    fail_each_allocation(&classes, (const char *[]){"epochs", "1", NULL}, 7, prune);
}
