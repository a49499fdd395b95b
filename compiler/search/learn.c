#include "driver/driver.h"

#include "base/diagnostics.h"
#include "search/clock.h"
#include "search/forms.h"
#include "search/rounds.h"
#include "search/targets.h"
#include "search/write.h"

#include <getopt.h>
#include <signal.h>
#include <stdio.h>

static const char learn_usage[] =
    "Usage: lrnnc learn METARULES DATA -o TEMPLATE [OPTION...]\n"
    "Finds a few weighted rules of the forms that the metarules allow, and writes them as a template.\n"
    "DATA is an examples file, an examples file and a queries file, or a data folder.\n"
    "\n"
    "  --rules N       the most for one predicate that is asked, with those that it invents; default: 20\n"
    "  --seconds N     after which the best round so far is kept; default: 600\n"
    "  --rounds N      the most; with 1, nothing is invented or recursive; default: 8\n"
    "  --folds K       to validate with, unless the folder has validation files; 0 for none;\n"
    "                  default: 5, or 10 for up to 50 queries\n"
    "  --seed S        decides the folds; default: 0\n"
    "  -D NAME=VALUE   set a parameter of the schemas\n"
    "  -Wno-NAME, -Werror[=NAME], --help\n"
    "\n"
    "Example:\n"
    "  echo '#for P, Q, R: P(X,Y) :- Q(X,Z), R(Z,Y).' > chain.lrnn\n"
    "  lrnnc learn chain.lrnn examples.txt queries.txt -o found.lrnn\n";

typedef struct {
    const char *metarules, *queries, *output;
    front_options front;
    search_options search;
    bool shows_help;
} learn_options;

/* ---- The command line ---- */

enum { RULES = 256, SECONDS, ROUNDS, FOLDS, SEED };

static const struct option long_options[] = {
    {"rules", required_argument, NULL, RULES},
    {"seconds", required_argument, NULL, SECONDS},
    {"rounds", required_argument, NULL, ROUNDS},
    {"folds", required_argument, NULL, FOLDS},
    {"seed", required_argument, NULL, SEED},
    {"output", required_argument, NULL, 'o'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static void take_number(search_options *o, context *ctx, int option) {
    const struct {
        uint32_t *field, least, most;
    } numbers[] = {{&o->rules, 1, 1000},
                   {&o->seconds, 1, INT32_MAX},
                   {&o->rounds, 1, 1000},
                   {&o->folds, 0, 1000},
                   {&o->seed, 0, UINT32_MAX}},
      *wanted = &numbers[option - RULES];
    guint64 number = 0;
    if (!g_ascii_string_to_unsigned(optarg, 10, wanted->least, wanted->most, &number, NULL))
        report_error(ctx, NOWHERE, "--%s needs a whole number from %u to %u, not '%s'",
                     long_options[option - RULES].name, wanted->least, wanted->most, optarg);
    else if (option == FOLDS && number == 1)
        report_error(ctx, NOWHERE, "one fold would leave nothing to train on; give --folds 2 or more, or 0 for none");
    *wanted->field = (uint32_t)number;
}

static void take_operand(learn_options *o, context *ctx, const char *word) {
    if (o->queries)
        report_error(ctx, NOWHERE, "unexpected '%s': DATA is at most two files", word);
    *(!o->metarules ? &o->metarules : !o->front.data ? &o->front.data : &o->queries) = word;
}

static bool read_learn_options(learn_options *o, context *ctx, int argc, char **argv) {
    *o = (learn_options){.front = {.preset = "fuzzy", .defines = context_list(ctx), .keeps_metarules = true},
                         .search = {.rules = 20, .rounds = 8, .folds = FOLDS_TO_SUIT, .seconds = 600}};
    uint32_t times[SEED - RULES + 1] = {0};
    for (int option; (option = next_option(ctx, argc, argv, "-:o:W:D:h", long_options)) != -1;) {
        o->shows_help |= option == 'h';
        if (option == 'o') {
            check_once(ctx, long_options, option, o->output, optarg);
            o->output = optarg;
        }
        if (option >= RULES && times[option - RULES]++)
            report_warning(ctx, WARN_REPEATED, NOWHERE, "--%s is given twice, and '%s' overrides the first",
                           long_options[option - RULES].name, optarg);
        if (option >= RULES)
            take_number(&o->search, ctx, option);
        else if (option == 'D')
            g_ptr_array_add(o->front.defines, optarg);
        else if (option == 1)
            take_operand(o, ctx, optarg);
    }
    for (int i = optind; i < argc && error_count(ctx) == 0; i++)
        take_operand(o, ctx, argv[i]);
    if (error_count(ctx) == 0 && !o->shows_help && (!o->front.data || !o->output))
        report_error(ctx, NOWHERE, "learn needs METARULES, DATA and -o TEMPLATE; see 'lrnnc learn --help'");
    return error_count(ctx) == 0;
}

/* ---- The search ---- */

static volatile sig_atomic_t is_interrupted;

/* The first asks the search to end with what it has; a second is fatal. */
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
    GPtrArray *theory = find_theory(s);
    if (!theory)
        return;
    /* What remains takes about as long as one round's last step, and is not worth losing. */
    s->options.seconds = UINT32_MAX;
    s->is_interrupted = &(sig_atomic_t){0};
    s->state = GOING;
    GString *text = g_string_new(NULL);
    write_theory(text, s, theory, prog);
    if (s->split_count > 0)
        show_progress(s, "validated on %s%s", s->ev->has_validation ? "" : "folds of ", s->ev->scored_file);
    if (write_outputs(s->ctx, &(output_file){o->output, &found_template, text}, 1))
        show_progress(s, "wrote %s: %s", o->output, describe_theory(s, theory));
    if (s->split_count > 0 && size_of_rule_sets(s, (rule_set **)theory->pdata, theory->len).rules == 0)
        show_progress(s, "no rule helps on validation; try other metarules or, with few queries, --folds 0");
    g_string_free(text, true);
    g_ptr_array_unref(theory);
}

static void learn(context *ctx, const learn_options *o) {
    search s = {.ctx = ctx, .options = o->search, .steps_left = UINT64_MAX, .is_interrupted = &is_interrupted};
    s.start = s.last_shown = g_get_monotonic_time();
    syntax_tree tree;
    const program *prog = read_metarules(&tree, ctx, o);
    if (!prog || !(s.ev = read_evidence(ctx, o->front.data, o->queries)) ||
        !can_write_output(ctx, o->output, &found_template))
        return;
    s.invented = tree.invented;
    s.metarules = context_list(ctx);
    s.concepts = context_list(ctx);
    s.given = context_list(ctx);
    s.targets = context_array(ctx, sizeof(target));
    s.places = context_zeroed_words(ctx);
    s.random = lrnn_random_stream(o->search.seed, "search");
    if (!read_forms(&s, prog, tree.metavariables) || !read_targets(&s) || compilation_failed(ctx))
        return;
    flush_diagnostics(ctx);
    signal(SIGINT, on_interrupt);
    signal(SIGTERM, on_interrupt);
    search_and_write(&s, o, prog);
}

int run_learn(context *ctx, int argc, char **argv) {
    learn_options o;
    if (!read_learn_options(&o, ctx, argc, argv))
        return EXIT_BAD_USAGE;
    if (o.shows_help)
        fputs(learn_usage, stdout);
    else
        learn(ctx, &o);
    return EXIT_SUCCESS;
}
