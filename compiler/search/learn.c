/* `lrnnc learn`: reads its command line, the metarules and the data, runs the search, and writes what was found. */
#include "driver/driver.h"

#include "base/diagnostics.h"
#include "search/fit.h"

#include <stdio.h>

static const char learn_usage[] =
    "Usage: lrnnc learn METARULES DATA -o TEMPLATE [OPTION...]\n"
    "Finds a few weighted rules of the forms that the metarules allow, and writes them as a template.\n"
    "DATA is an examples file, an examples file and a queries file, or a data folder.\n"
    "\n";

static const char learn_example[] = "Example:\n"
                                    "  echo '#for P, Q, R: P(X,Y) :- Q(X,Z), R(Z,Y).' > chain.lrnn\n"
                                    "  lrnnc learn chain.lrnn examples.txt queries.txt -o found.lrnn\n";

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

/* False after printing the help, or reporting bad usage. */
static bool read_learn_options(learn_options *o, context *ctx, char *const *words) {
    *o = (learn_options){.front = {.preset = "fuzzy", .defines = context_list(ctx), .keeps_metarules = true},
                         .search = {.rules = 20, .rounds = 8, .folds = FOLDS_TO_SUIT, .seconds = 600}};
    const char *rules = NULL, *seconds = NULL, *rounds = NULL, *folds = NULL, *seed = NULL;
    const lrnn_option known[] = {
        {"--output", "TEMPLATE", NULL, "-o", .text = &o->output},
        {"--rules", "N", "the most for one predicate that is asked, with those that it invents; default: 20",
         .text = &rules, .overrides = true},
        {"--seconds", "N", "after which the best round so far is kept; default: 600", .text = &seconds,
         .overrides = true},
        {"--rounds", "N", "the most; with 1, nothing is invented or recursive; default: 8", .text = &rounds,
         .overrides = true},
        {"--folds", "K", "if the folder has no validation files; 0 for none; default: 5, or 10 for up to 50 queries",
         .text = &folds, .overrides = true},
        {"--seed", "S", "decides the folds; default: 0", .text = &seed, .overrides = true},
        {"-D", "NAME=VALUE", "set a parameter of the schemas", .each = add_to_list, .user = o->front.defines},
        {"-W", "NAME", .each = set_warning, .user = ctx},
        {.text = &o->metarules},
        {.text = &o->front.data},
        {.text = &o->queries},
        {.refusal = "DATA is at most two files"},
        {0}};
    if (!read_or_print_help(ctx, known, words, learn_usage, learn_example))
        return false;
    read_number(&o->search.rules, ctx, "--rules", rules, 1, 1000);
    read_number(&o->search.seconds, ctx, "--seconds", seconds, 1, INT32_MAX);
    read_number(&o->search.rounds, ctx, "--rounds", rounds, 1, 1000);
    read_number(&o->search.folds, ctx, "--folds", folds, 0, 1000);
    read_number(&o->search.seed, ctx, "--seed", seed, 0, UINT32_MAX);
    if (o->search.folds == 1)
        report_error(ctx, NOWHERE, "one fold would leave nothing to train on; give --folds 2 or more, or 0 for none");
    if (error_count(ctx) == 0 && (!o->front.data || !o->output))
        report_error(ctx, NOWHERE, "learn needs METARULES, DATA and -o TEMPLATE; see 'lrnnc learn --help'");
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
    *tree = load_template(ctx, o->metarules, &o->front);
    front_options without_data = o->front;
    without_data.data = NULL; /* which would lack every metavariable */
    return tree->statements ? check_template(ctx, tree, &without_data) : NULL;
}

static bool is_found_template(const char *bytes, size_t size) {
    return lrnn_bytes_start_with(bytes, size, "% Found by lrnnc learn");
}

static const lrnn_file_kind found_template = {.name = "a template that lrnnc learn wrote",
                                              .recognises = is_found_template};

static void search_and_write(search *s, const learn_options *o, const program *prog) {
    g_autoptr(GPtrArray) theory = find_theory(s);
    if (!theory)
        return;
    /* What remains takes about as long as one round's last step, and a stop would lose the theory. So time and signals
     * no longer count. */
    s->options.seconds = UINT32_MAX;
    s->is_interrupted = &(sig_atomic_t){0};
    s->state = RUNNING;
    g_autoptr(GString) text = g_string_new(NULL);
    write_theory(text, s, theory, prog);
    if (s->split_count > 0)
        show_progress(s, "validated on %s%s", s->data->has_validation ? "" : "folds of ", s->data->scored_file);
    if (write_outputs(s->ctx, &(output_file){o->output, &found_template, text}, 1))
        show_progress(s, "wrote %s: %s", o->output, describe_theory(s, theory));
    if (s->split_count > 0 && summarise(s, sets_of(theory), theory->len).size.rules == 0)
        show_progress(s, "no rule helps on validation; try other metarules or, with few queries, --folds 0");
}

static void learn(context *ctx, const learn_options *o) {
    search s = {.ctx = ctx, .options = o->search, .steps_left = UINT64_MAX, .is_interrupted = &is_interrupted};
    s.start = s.last_shown = g_get_monotonic_time();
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
    s.targets = context_array(ctx, sizeof(target));
    s.scratch = context_array(ctx, sizeof(uint32_t));
    s.random = lrnn_random_stream(o->search.seed, "search");
    if (!read_forms(&s, prog, tree.metavariables) || !read_targets(&s) || compilation_failed(ctx))
        return;
    flush_diagnostics(ctx);
    signal(SIGINT, on_interrupt);
    signal(SIGTERM, on_interrupt);
    search_and_write(&s, o, prog);
}

int run_learn(context *ctx, char *const *words) {
    learn_options o;
    if (!read_learn_options(&o, ctx, words))
        return error_count(ctx) ? EXIT_BAD_USAGE : EXIT_SUCCESS;
    learn(ctx, &o);
    return EXIT_SUCCESS;
}
