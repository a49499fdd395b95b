/* `lrnnc learn`: reads its command line, any metarules and the data, chooses a search, and writes what was found. */
#include "driver/driver.h"

#include "base/diagnostics.h"
#include "base/threads.h"
#include "search/grow.h"
#include "search/paths.h"

#include <stdio.h>

static const char learn_usage[] =
    "Usage: lrnnc learn [METARULES] DATA -o TEMPLATE [OPTION...]\n"
    "Finds weighted rules in the data, and writes them as a template.\n"
    "DATA is a data folder, an examples file, or an examples file and a queries file.\n"
    "METARULES is a template with background knowledge, or with the forms that rules may take.\n"
    "\n";

static const char learn_example[] = "Examples:\n"
                                    "  lrnnc learn data/ -o found.lrnn\n"
                                    "  echo '#for P, Q, R: P(X,Y) :- Q(X,Z), R(Z,Y).' > chain.lrnn\n"
                                    "  lrnnc learn chain.lrnn examples.txt queries.txt -o found.lrnn\n";

enum { USUAL_RULES = 20, MOST_RULES = 1000 };

typedef struct {
    const char *metarules, *queries, *output;
    front_options front;
    search_options search;
} learn_options;

/* ---- The command line ---- */

static void read_number(uint32_t *number, context *ctx, const char *name, const char *text, uint32_t least,
                        uint32_t most) {
    uint64_t count = *number;
    lrnn_error error = {0};
    if (text && !lrnn_read_count(&count, &error, name, text, least, most))
        report_error(ctx, NOWHERE, "%s", error.message);
    *number = (uint32_t)count;
}

/* For the first of two files. Examples that have a file of queries need no neck, and a template has one or a schema. */
static bool is_plain_examples(const char *path) {
    if (g_str_has_suffix(path, ".lrnn") || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return false;
    if (g_str_has_suffix(path, ".gz") || g_pattern_match_simple("*xamples.txt", path))
        return true;
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) &&
           !g_regex_match_simple(":-|<=|\xe2\x86\x90|^\\s*(#|import\\s)", text, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

/* The files were read as METARULES, EXAMPLES and QUERIES. This moves them along if there are no metarules. */
static void place_files(learn_options *o) {
    if (!o->metarules || o->queries ||
        (o->front.data && (g_file_test(o->front.data, G_FILE_TEST_IS_DIR) || !is_plain_examples(o->metarules))))
        return;
    o->queries = o->front.data;
    o->front.data = g_steal_pointer(&o->metarules);
}

/* False after printing the help, or reporting bad usage. */
static bool read_learn_options(learn_options *o, context *ctx, char *const *words) {
    *o = (learn_options){
        .front = {.preset = "fuzzy", .defines = context_list(ctx), .keeps_metarules = true},
        .search = {.rounds = 8, .folds = FOLDS_TO_SUIT, .seconds = 600, .threads = lrnn_default_threads()}};
    const char *rules = NULL, *seconds = NULL, *rounds = NULL, *folds = NULL, *seed = NULL, *threads = NULL;
    const lrnn_option known[] = {
        {"--output", "TEMPLATE", NULL, "-o", .text = &o->output},
        {"--rules", "N", "the most for one predicate that is asked, or one relation; default: 20, but more in a graph",
         .text = &rules, .overrides = true},
        {"--seconds", "N", "after which the best theory so far is written; default: 600", .text = &seconds,
         .overrides = true},
        {"--rounds", "N", "the most, with metarules; with 1, nothing is invented or recursive; default: 8",
         .text = &rounds, .overrides = true},
        {"--folds", "K", "if the folder has no validation files; 0 for none; default: 5, or 10 for up to 50 queries",
         .text = &folds, .overrides = true},
        {"--seed", "S", "decides the folds and the samples; default: 0", .text = &seed, .overrides = true},
        {"--threads", "N", "changes no result; default: one for each processor", .text = &threads, .overrides = true},
        {"-D", "NAME=VALUE", "set a parameter of the schemas", .each = add_to_list, .user = o->front.defines},
        {"-W", "NAME", .each = set_warning, .user = ctx},
        {.text = &o->metarules},
        {.text = &o->front.data},
        {.text = &o->queries},
        {.refusal = "DATA is at most two files"},
        {0}};
    if (!read_or_print_help(ctx, known, words, learn_usage, learn_example))
        return false;
    read_number(&o->search.rules, ctx, "--rules", rules, 1, MOST_PATH_RULES);
    read_number(&o->search.seconds, ctx, "--seconds", seconds, 1, INT32_MAX);
    read_number(&o->search.rounds, ctx, "--rounds", rounds, 1, 1000);
    read_number(&o->search.folds, ctx, "--folds", folds, 0, 1000);
    read_number(&o->search.seed, ctx, "--seed", seed, 0, UINT32_MAX);
    read_number(&o->search.threads, ctx, "--threads", threads, 1, LRNN_MOST_THREADS);
    place_files(o);
    if (o->search.folds == 1)
        report_error(ctx, NOWHERE, "one fold would leave nothing to train on; give --folds 2 or more, or 0 for none");
    if (error_count(ctx) == 0 && (!o->front.data || !o->output || g_str_has_suffix(o->front.data, ".lrnn")))
        report_error(ctx, NOWHERE, "learn needs DATA and -o TEMPLATE; see 'lrnnc learn --help'");
    return error_count(ctx) == 0;
}

/* ---- The search ---- */

static volatile sig_atomic_t is_interrupted;

/* The first signal asks the search to end with what it has; a second is fatal. */
static void on_interrupt(int number) {
    is_interrupted = 1;
    signal(number, SIG_DFL);
}

static program *read_metarules(syntax_tree *tree, context *ctx, const learn_options *o) {
    *tree = o->metarules ? load_template(ctx, o->metarules, &o->front) : (syntax_tree){.statements = context_list(ctx)};
    if (tree->statements && tree->statements->len == 0 && error_count(ctx) == 0) {
        program *empty = context_new(ctx, program, 1);
        empty->predicates = empty->rules = context_list(ctx);
        return empty;
    }
    front_options without_data = o->front;
    without_data.data = NULL; /* which would lack every metavariable */
    return tree->statements ? check_template(ctx, tree, &without_data) : NULL;
}

static bool is_found_template(const char *bytes, size_t size) {
    return lrnn_bytes_start_with(bytes, size, "% Found by lrnnc learn");
}

static const lrnn_file_kind found_template = {.name = "a template that lrnnc learn wrote",
                                              .recognises = is_found_template};

/* Returns a description of what was found. */
static const char *search_rules(GString *text, search *s, const program *prog) {
    s->options.rules = s->options.rules ? MIN(s->options.rules, MOST_RULES) : USUAL_RULES;
    g_autoptr(GPtrArray) theory = s->metarules->len > 0 ? find_theory(s) : grow_theory(s);
    const bool was_cut_short = s->was_cut_short;
    begin_last_phase(s);
    write_theory(text, s, theory, prog);
    s->was_cut_short = was_cut_short;
    const theory_summary total = summarise(s, sets_of(theory), theory->len);
    if (s->split_count > 0 && (!total.is_exact || s->data->has_validation))
        show_progress(s, "validated on %s%s", s->data->has_validation ? "" : "folds of ", s->data->scored_file);
    if (s->split_count > 0 && total.size.rules == 0 && !was_cut_short)
        show_progress(s, "no rule helps on validation; try %s or, with few queries, --folds 0",
                      s->metarules->len > 0 ? "other metarules" : "background knowledge");
    return describe_theory(s, theory);
}

static void search_and_write(search *s, const learn_options *o, const program *prog) {
    g_autoptr(GString) text = g_string_new(NULL);
    const char *found = is_knowledge_graph(s) ? search_paths(text, s, prog) : search_rules(text, s, prog);
    if (s->data->heap.error.status != LRNN_OK) {
        report_error(s->ctx, NOWHERE, "%s", s->data->heap.error.message);
        return;
    }
    if (s->was_cut_short)
        show_progress(s, "%s; keeping the best theory so far", *s->is_interrupted ? "interrupted" : "time ran short");
    if (write_outputs(s->ctx, &(output_file){o->output, &found_template, text}, 1))
        show_progress(s, "wrote %s: %s", o->output, found);
}

static void learn(context *ctx, const learn_options *o) {
    search s = {.ctx = ctx, .options = o->search, .is_interrupted = &is_interrupted};
    s.start = s.last_shown = lrnn_now();
    signal(SIGINT, on_interrupt);
    signal(SIGTERM, on_interrupt);
    syntax_tree tree;
    const program *prog = read_metarules(&tree, ctx, o);
    if (!prog)
        return;
    s.data = survey_task(ctx, o->front.data, o->queries);
    if (!s.data || !can_write_output(ctx, o->output, &found_template))
        return;
    s.invented = tree.invented;
    s.metarules = context_list(ctx);
    s.concepts = context_list(ctx);
    s.given = context_list(ctx);
    s.readable = context_list(ctx);
    s.targets = context_array(ctx, sizeof(target));
    s.vector_targets = context_list(ctx);
    s.classes = context_array(ctx, sizeof(uint32_t));
    s.scratch = context_array(ctx, sizeof(uint32_t));
    s.random = lrnn_random_stream(o->search.seed, "search");
    begin_phase(&s, 1);
    if (!read_forms(&s, prog, tree.metavariables) || !read_targets(&s) || compilation_failed(ctx))
        return;
    flush_diagnostics(ctx);
    search_and_write(&s, o, prog);
}

int run_learn(context *ctx, char *const *words) {
    learn_options o;
    if (!read_learn_options(&o, ctx, words))
        return error_count(ctx) ? EXIT_BAD_USAGE : EXIT_SUCCESS;
    learn(ctx, &o);
    return EXIT_SUCCESS;
}
