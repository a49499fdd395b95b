/* A large example on threads, against the same example on the plain path. A small grain makes it large. */
#include "dataset/columns.h"
#include "engine/bulk.h"
#include "engine/evaluate.h"
#include "support_folder.h"
#include "weights/parameters.h"

#include <math.h>

enum { NODES = 300, EDGES = 1200, WIDTH = 16, SMALL_GRAIN = 8, PLAIN_GRAIN = 1 << 26 };

static lrnn_heap heap;
static const lrnn_model *const model = &lrnn_compiled_model;
static char *text;
static size_t text_size;
static uint64_t state = 1;

static void tear_down(void) {
    cr_expect_eq(heap.used, 0);
    free(text);
    leave_folder();
}

TestSuite(bulk, .init = enter_folder, .fini = tear_down);

static uint32_t draw(uint32_t count) {
    state = lrnn_mix(state, 1);
    return (uint32_t)(state >> 32) % count;
}

/* Low numbers are hubs. */
static uint32_t draw_node(void) {
    return draw(1 + draw(NODES));
}

static void put_node(FILE *out, uint32_t node) {
    fprintf(out, node % 7 == 3 ? "'a long name), e(n1, %u'" : "n%u", node);
}

/* Facts repeat, and some text only looks like the end of an atom. `fault` stands after so many of the edges. */
static const char *write_graph(const char *labels, const char *fault, uint32_t edges_before) {
    FILE *out = open_memstream(&text, &text_size);
    fprintf(out, "%s :-\n", labels);
    for (uint32_t i = 0; i < NODES; i++) {
        for (uint32_t k = 0; k < WIDTH; k++)
            fprintf(out, "%c%.1f", k ? ',' : '[', i % 3 ? draw(19) / 10.0 - 0.9 : k == i % WIDTH);
        fputs("] f(", out), put_node(out, i), fprintf(out, "), 0.%u g(%s", draw(3) + 1, i % 2 ? "node:" : "");
        put_node(out, draw(NODES)), fputs("), kind(", out), put_node(out, i), fprintf(out, ", k%u),\n", draw(5));
    }
    for (uint32_t i = 0; i < EDGES; i++) {
        fputs(i == edges_before ? fault : "", out);
        fputs("e(", out), put_node(out, draw_node()), fputs(", ", out), put_node(out, draw_node());
        fputs(i % 50 == 1 ? "), /* e(a, b), e(b, c), */ " : i % 50 == 2 ? "), % stop(n1), stop(n2),\n" : "), ", out);
        if (i % 100 == 70)
            fprintf(out, "stop(n%u), 2 unread(x%u, n1),\n", draw(NODES), i);
    }
    fputs("last.\n", out);
    fclose(out);
    return text;
}

typedef struct {
    lrnn_parameters *parameters;
    lrnn_dataset *dataset;
    lrnn_error error;
} loaded;

static loaded begin_loading(lrnn_load_options *options) {
    const loaded l = {.parameters = lrnn_parameters_new(model, 1)};
    cr_assert(l.parameters);
    options->grounder = lrnn_grounding_for(l.parameters, false);
    return l;
}

static loaded load(const lrnn_data_files *files, uint32_t grain, uint32_t threads) {
    lrnn_load_options options = {.threads = threads, .grain = grain};
    loaded l = begin_loading(&options);
    l.dataset = lrnn_dataset_load(&heap, model, files, 1, &options);
    l.error = heap.error;
    heap.error.status = LRNN_OK;
    return l;
}

static void unload(loaded l) {
    lrnn_dataset_free(l.dataset);
    lrnn_parameters_free(l.parameters);
}

static double predict(loaded l, uint32_t query, lrnn_inference *inference) {
    const lrnn_query *asked = &l.dataset->queries[query];
    double value;
    if (inference->example != &l.dataset->examples[asked->example])
        lrnn_begin_inference(inference, &l.dataset->examples[asked->example]);
    cr_assert(lrnn_predict_query(&value, NULL, inference, asked), "%s", heap.error.message);
    return value;
}

static void expect_same_values(loaded a, loaded b) {
    cr_assert(a.dataset && b.dataset, "%s%s", a.error.message, b.error.message);
    cr_assert_eq(a.dataset->query_count, b.dataset->query_count);
    cr_expect_eq(a.dataset->examples->facts_hash, b.dataset->examples->facts_hash);
    cr_expect_eq(a.dataset->examples->form_hash, b.dataset->examples->form_hash);
    lrnn_inference x = {.heap = &heap, .evaluator = lrnn_evaluator_new(&heap, model)};
    lrnn_inference y = {.heap = &heap, .evaluator = lrnn_evaluator_new(&heap, model)};
    lrnn_infer_with(&x, (lrnn_ensemble){a.parameters->values, 1, 0});
    lrnn_infer_with(&y, (lrnn_ensemble){b.parameters->values, 1, 0});
    for (uint32_t i = 0; i < a.dataset->query_count; i++) {
        cr_assert_str_eq(a.dataset->queries[i].text, b.dataset->queries[i].text);
        cr_assert_float_eq(predict(a, i, &x), predict(b, i, &y), 1e-5, "%s", a.dataset->queries[i].text);
    }
    lrnn_end_inference(&x);
    lrnn_end_inference(&y);
}

static void expect_same_bytes(const lrnn_network *a, const lrnn_network *b) {
    cr_assert_eq(lrnn_network_bytes(a), lrnn_network_bytes(b));
    cr_expect(memcmp(a, b, lrnn_network_bytes(a)) == 0);
}

static void expect_same_usage(const lrnn_usage *a, const lrnn_usage *b) {
    cr_assert_eq(a->predicates.count, b->predicates.count);
    for (uint32_t i = 0; i < a->predicates.count; i++) {
        cr_expect_eq(a->predicates.items[i].predicate, b->predicates.items[i].predicate);
        cr_expect_eq(a->predicates.items[i].first_fact.line, b->predicates.items[i].first_fact.line);
    }
    cr_expect_arr_eq(a->fired.items, b->fired.items, a->fired.count);
}

Test(bulk, text_gives_the_plain_values_and_the_same_bytes_on_any_threads) {
    const lrnn_data_files files = {.examples = "<text>",
                                   .examples_text = write_graph("1 q(X), 0 whole, 1 pair(n1, n2)", "", 0)};
    const loaded plain = load(&files, PLAIN_GRAIN, 1), one = load(&files, SMALL_GRAIN, 1);
    const loaded three = load(&files, SMALL_GRAIN, 3);
    expect_same_values(plain, three);
    cr_expect_gt(plain.dataset->query_count, NODES / 2);
    expect_same_usage(plain.dataset->usage, three.dataset->usage);
    expect_same_bytes(one.dataset->examples->network, three.dataset->examples->network);
    /* Only folded sums can differ, by their rounding, and so fail to merge. */
    if (model->logic->merges)
        cr_expect_float_eq(three.dataset->examples->network->neuron_count,
                           plain.dataset->examples->network->neuron_count, 10);
    unload(plain), unload(one), unload(three);
}

Test(bulk, the_first_error_is_the_plain_one) {
    static const char *const faults[] = {"e(a b), ",   "[1, 2] f(n1), ", "g(kind:n1), g(other:n1), e(, ",
                                         "e(X, n1), ", "e('n1, n2), ",   "1e999 g(n1), "};
    for (uint32_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        const lrnn_data_files files = {.examples = "<text>",
                                       .examples_text = write_graph("1 whole", faults[i], 200 * i + 7)};
        const loaded plain = load(&files, PLAIN_GRAIN, 1), three = load(&files, SMALL_GRAIN, 3);
        cr_expect_eq(plain.error.status, LRNN_BAD_INPUT, "%s", faults[i]);
        cr_expect_str_eq(three.error.message, plain.error.message);
        unload(plain), unload(three);
        free(text);
    }
    text = NULL;
}

Test(bulk, the_budget_stops_the_same_rule) {
    lrnn_budget budget = {.groundings_option = "--max-groundings", .groundings = 100000};
    const lrnn_data_files files = {.examples = "<text>", .examples_text = write_graph("1 whole, 1 walks", "", 0)};
    heap.allocator.budget = &budget;
    const loaded plain = load(&files, PLAIN_GRAIN, 1), three = load(&files, SMALL_GRAIN, 3);
    cr_expect(strstr(plain.error.message, "100000 groundings") && strstr(plain.error.message, "walks"));
    cr_expect_str_eq(three.error.message, plain.error.message);
    unload(plain), unload(three);
    cr_expect_eq(budget.used_bytes, 0);
    heap.allocator.budget = NULL;
}

/* Long enough to be skimmed. The full stops in its comments and quotes end nothing. */
Test(bulk, a_long_statement_ends_where_it_does_and_keeps_its_lines) {
    enum { LINES = 40000 };
    FILE *out = open_memstream(&text, &text_size);
    fputs("1 whole :- g(a).\n1 whole :-\n", out);
    for (uint32_t i = 0; i < LINES; i++)
        fputs(i == LINES / 2       ? "/* "
              : i == LINES * 3 / 4 ? "*/ "
                                   : "",
              out),
            fputs(i > LINES / 2 && i < LINES * 3 / 4 ? "g(a), g(b). " : "", out),
            fprintf(out, "0.5 g(n%u), unread('x), y. :- %u'), unread(padding_of_some_length),\n", i % 100, i % 10);
    fputs("g(b).\n1 whole :- g(a b).\n", out);
    fclose(out);
    const lrnn_data_files sources[] = {{.examples = write_file("long.txt", text)},
                                       {.examples = "long.txt", .examples_text = text}};
    for (int i = 0; i < 2; i++) {
        const loaded l = load(&sources[i], 0, 2);
        cr_expect_eq(l.error.line, LINES + 4, "%s", l.error.message);
        cr_expect_eq(l.error.column, 16);
        unload(l);
    }
}

static loaded load_tables(const lrnn_table *tables, uint32_t count, lrnn_columns *columns, uint32_t grain) {
    lrnn_load_options options = {.threads = 3, .grain = grain};
    loaded l = begin_loading(&options);
    *columns = (lrnn_columns){.heap = &heap, .model = model};
    for (uint32_t i = 0; i < count; i++)
        cr_assert(lrnn_add_table(columns, &tables[i], i + 1 == count));
    l.dataset = lrnn_load_columns(columns, &options, &(lrnn_monitor){0});
    l.error = heap.error;
    heap.error.status = LRNN_OK;
    lrnn_columns_free(columns);
    return l;
}

Test(bulk, columns_give_the_plain_values_and_errors) {
    static int64_t nodes[NODES], from[EDGES], to[EDGES];
    static double features[NODES * WIDTH];
    for (uint32_t i = 0; i < NODES * WIDTH; i++)
        nodes[i / WIDTH] = i / WIDTH, features[i] = draw(9) / 8.0;
    for (uint32_t i = 0; i < EDGES; i++)
        from[i] = draw_node(), to[i] = (int64_t)draw_node() - 5;
    const lrnn_column node = {.numbers = nodes}, ends[] = {{.numbers = from}, {.numbers = to}};
    const lrnn_table tables[] = {
        {.predicate = "f", .arity = 1, .arguments = &node, .row_count = NODES, .values = features, .value_size = WIDTH},
        {.predicate = "e", .arity = 2, .arguments = ends, .row_count = EDGES},
        {.predicate = "q", .arity = 1, .arguments = &node, .row_count = NODES}};
    lrnn_columns columns;
    for (int is_faulty = 0; is_faulty < 2; is_faulty++) {
        const loaded plain = load_tables(tables, 3, &columns, PLAIN_GRAIN);
        const loaded three = load_tables(tables, 3, &columns, SMALL_GRAIN);
        if (is_faulty)
            cr_expect(strstr(three.error.message, "row 211 of 'f'"), "%s", three.error.message);
        else
            expect_same_values(plain, three);
        unload(plain), unload(three);
        features[211 * WIDTH] = features[290 * WIDTH] = INFINITY;
    }
}

Test(bulk, encoding_on_threads_gives_the_plain_bytes) {
    const lrnn_data_files files = {.examples = "<text>", .examples_text = write_graph("1 whole", "", 0)};
    const loaded plain = load(&files, PLAIN_GRAIN, 1);
    const lrnn_grounder_options options = lrnn_grounding_for(plain.parameters, false);
    lrnn_grounder *grounder = lrnn_restate(&heap, plain.dataset, 0, &options);
    cr_assert(grounder && lrnn_ask(grounder, lrnn_find_predicate(grounder, "q", 1, 1), LRNN_IDS(LRNN_VARIABLE(0))));
    cr_assert(lrnn_ground(grounder));
    const lrnn_graph *graph = lrnn_grounder_wiring(grounder)->db->graph;
    lrnn_encoder encoder = {.draft = {.heap = &heap, .model = model}}, other = encoder;
    lrnn_bulk bulk = lrnn_new_bulk(&heap, 3, SMALL_GRAIN);
    for (uint32_t count = 1; count < NODES / 2; count += 100) {
        const lrnn_output *outputs = lrnn_wired_outputs(grounder);
        expect_same_bytes(lrnn_encode_in_bulk(&bulk, &other, graph, outputs, count),
                          lrnn_encode(&encoder, graph, outputs, count));
        cr_expect(bulk.network.blocks);
    }
    lrnn_bulk_free(&bulk);
    lrnn_encoder_free(&encoder), lrnn_encoder_free(&other);
    lrnn_grounder_free(grounder);
    unload(plain);
}
