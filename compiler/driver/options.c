/* Reads the command line, and refuses what cannot be meant. */
#include "driver/driver.h"

#include "base/diagnostics.h"
#include "base/text.h"
#include "emit/emit.h"

#include <string.h>

const char usage_text[] =
    "Usage: lrnnc TEMPLATE [OPTION...] (-o OUTPUT | --check | --dump PASS)\n"
    "       lrnnc import ...    makes data from tables, graphs and molecules\n"
    "       lrnnc learn ...     finds a template's rules in data\n"
    "Compiles a Lifted Relational Neural Network template. The other two have a --help of their own.\n"
    "\n"
    "  -o NAME.c       write the C file\n"
    "  -o NAME         build the trainer, with $CC and $CFLAGS\n"
    "  -o NAME.so      build a shared library with the C API\n"
    "  --mpi           let the trainer share its work under mpirun; builds it with $MPICC or mpicc\n"
    "  --predictor     with -o NAME.c: write NAME.c and NAME.h, which predict and need only libc and libm\n"
    "  --weights FILE  the trained weights to build into a predictor\n"
    "  --prefix P      what a predictor's names start with; default: NAME\n"
    "  --check         only report errors and warnings\n"
    "  --dump PASS     print the result of a pass; 'expanded' and 'checked' show how the template was read\n"
    "  --preset P      the functions left unsaid: fuzzy (the paper), tanh (NeuraLogic) or linear (PyNeuraLogic)\n"
    "  --data SAMPLE   an examples file or a data folder: gives the shapes of inputs, and catches misspelt names\n"
    "  -D NAME=VALUE   set a parameter of the template's schemas\n"
    "  --double        compute in double, not float\n"
    "  -O0             do not optimise the network\n"
    "  -Wno-NAME       silence a warning\n"
    "  -Werror[=NAME]  make all warnings errors, or that one\n"
    "  -MD             also write the output's inputs, as a rule for make, to NAME.d or to -MF FILE\n"
    "  -MP             add an empty rule for each of them\n"
    "  --cflags        print the flags that compile a generated file\n"
    "  --libs          print the flags that link it\n"
    "  --version, --help\n"
    "\n"
    "Example:\n"
    "  lrnnc model.lrnn --data examples.txt -o model\n"
    "  ./model train examples.txt -o weights.safetensors\n";

enum { CHECK = 256, DUMP, PRESET, DATA, DOUBLE, CFLAGS, LIBS, VERSION, PREDICTOR, PREFIX, WEIGHTS, MPI };

static const struct option long_options[] = {
    {"output", required_argument, NULL, 'o'},
    {"check", no_argument, NULL, CHECK},
    {"dump", required_argument, NULL, DUMP},
    {"preset", required_argument, NULL, PRESET},
    {"data", required_argument, NULL, DATA},
    {"double", no_argument, NULL, DOUBLE},
    {"cflags", no_argument, NULL, CFLAGS},
    {"libs", no_argument, NULL, LIBS},
    {"version", no_argument, NULL, VERSION},
    {"help", no_argument, NULL, 'h'},
    {"predictor", no_argument, NULL, PREDICTOR},
    {"prefix", required_argument, NULL, PREFIX},
    {"weights", required_argument, NULL, WEIGHTS},
    {"mpi", no_argument, NULL, MPI},
    {0},
};

static void report_unknown_option(context *ctx, const char *argument, const struct option *words) {
    const char *name = argument + strspn(argument, "-");
    lrnn_nearest nearest = {.wanted = context_format(ctx, "%.*s", (int)strcspn(name, "="), name)};
    for (const struct option *known = words; known->name; known++)
        lrnn_consider_name(&nearest, known->name, 0);
    report_error(ctx, NOWHERE, "unknown option '%s'%s", argument,
                 did_you_mean(ctx, nearest.name ? context_format(ctx, "--%s", nearest.name) : NULL));
}

static void report_unknown_warning(context *ctx, const char *option) {
    report_error(ctx, NOWHERE, "unknown warning in '-W%s'", option);
    GString *names = g_string_new(NULL);
    for (warning kind = 0; kind < WARNING_COUNT; kind++)
        g_string_append_printf(names, "%s%s", kind ? ", " : "", warning_name(kind));
    report_note(ctx, NOWHERE, "the warnings are %s", context_take(ctx, names));
}

int next_option(context *ctx, int argc, char **argv, const char *letters, const struct option *words) {
    opterr = 0;
    int index = -1;
    const char *word = argv[MAX(optind, 1)];
    const int option = error_count(ctx) == 0 ? getopt_long(argc, argv, letters, words, &index) : -1;
    if (index >= 0 && !g_str_has_prefix(word + strlen("--"), words[index].name)) /* a new option could break it */
        report_error(ctx, NOWHERE, "unknown option '%s'; did you mean '--%s'?", word, words[index].name);
    else if (option == ':')
        report_error(ctx, NOWHERE, "'%s' needs a value", argv[optind - 1]);
    else if (option == '?')
        report_unknown_option(ctx, optopt > 0 && optopt < CHECK ? context_format(ctx, "-%c", optopt) : argv[optind - 1],
                              words);
    else if (option == 'W' && !configure_warning(ctx, optarg))
        report_unknown_warning(ctx, optarg);
    return error_count(ctx) == 0 ? option : -1;
}

void check_once(context *ctx, const struct option *words, int option, const char *before, const char *value) {
    while (words->val != option)
        words++;
    if (before && !g_str_equal(before, value))
        report_error(ctx, NOWHERE, "--%s is given twice, as '%s' and as '%s', but takes one value", words->name, before,
                     value);
}

static void check_pass_name(context *ctx, const char *name) {
    static const char *const passes[] = {"expanded", "ast", "checked", BACKEND_PASSES, NULL};
    if (!g_strv_contains(passes, name))
        report_error(ctx, NOWHERE, "unknown pass '%s'; the passes are %s", name,
                     (char *)context_own(ctx, g_strjoinv(", ", (char **)passes), g_free));
}

static void take_argument(options *out, context *ctx, int option, const char *argument) {
    preset found;
    if (option == 1 && out->template)
        report_error(ctx, NOWHERE, "two templates are given, '%s' and '%s'; one can import the other", out->template,
                     argument);
    else if (option == 'O' && (strlen(argument) != 1 || !strchr("0123", argument[0])))
        report_error(ctx, NOWHERE, "unknown option '-O%s'; did you mean '-o'?", argument);
    else if (option == PRESET && !find_preset(&found, argument))
        report_error(ctx, NOWHERE, "unknown preset '%s'; the choices are fuzzy, tanh and linear", argument);
    else if (option == DUMP)
        check_pass_name(ctx, argument);

    const char **slot = option == 1         ? &out->template
                        : option == 'o'     ? &out->output
                        : option == DUMP    ? &out->backend.dump
                        : option == PRESET  ? &out->front.preset
                        : option == DATA    ? &out->front.data
                        : option == PREFIX  ? &out->backend.predictor.prefix
                        : option == WEIGHTS ? &out->backend.predictor.weights
                                            : NULL;
    if (slot && option != 1)
        check_once(ctx, long_options, option, *slot, argument);
    if (slot)
        *slot = argument;
    if (option == 'O')
        out->backend.optimise = argument[0] != '0';
    if (option == 'D')
        g_ptr_array_add(out->front.defines, (char *)argument);
}

/* Reads what follows "-M". The file of -MF may be the next word. */
static void take_dependency_option(options *out, context *ctx, const char *letters, char **argv) {
    out->lists_dependencies |= strcmp(letters, "D") == 0;
    out->adds_phony_targets |= strcmp(letters, "P") == 0;
    if (letters[0] == 'F' && out->dependencies)
        report_error(ctx, NOWHERE, "-MF is given twice, but takes one value");
    else if (letters[0] == 'F' && (letters[1] || argv[optind]))
        out->dependencies = letters[1] ? letters + 1 : argv[optind++];
    else if (letters[0] == 'F')
        report_error(ctx, NOWHERE, "'-MF' needs a value");
    else if (strcmp(letters, "D") != 0 && strcmp(letters, "P") != 0)
        report_error(ctx, NOWHERE, "unknown option '-M%s'; the choices are -MD, -MF FILE and -MP", letters);
}

static const char *with_suffix(context *ctx, const char *path, const char *suffix) {
    const char *slash = strrchr(path, '/'), *dot = strrchr(slash ? slash : path, '.');
    return context_format(ctx, "%.*s%s", (int)(dot ? (size_t)(dot - path) : strlen(path)), path, suffix);
}

static void settle_dependencies(options *o, context *ctx) {
    if (!o->lists_dependencies && (o->dependencies || o->adds_phony_targets))
        report_error(ctx, NOWHERE, "-MF and -MP go with -MD");
    else if (o->lists_dependencies && !o->output)
        report_error(ctx, NOWHERE, "-MD goes with -o OUTPUT");
    else if (o->lists_dependencies && !o->dependencies)
        o->dependencies = with_suffix(ctx, o->output, ".d");
    if (o->dependencies && (g_strcmp0(o->dependencies, o->output) == 0 || g_strcmp0(o->dependencies, o->header) == 0))
        report_error(ctx, NOWHERE, "'%s' cannot hold the dependencies too; name another file with -MF",
                     o->dependencies);
}

static void settle_predictor(options *o, context *ctx) {
    predictor_options *wanted = &o->backend.predictor;
    if (!wanted->header && (wanted->weights || wanted->prefix))
        report_error(ctx, NOWHERE, "--weights and --prefix go with --predictor");
    else if (wanted->header && (!o->output || kind_of_output(o->output) != OUTPUT_TEXT))
        report_error(ctx, NOWHERE, "a predictor is a C file: give -o NAME.c");
    if (!wanted->header || !o->output || error_count(ctx) > 0)
        return;
    o->header = with_suffix(ctx, o->output, ".h");
    if (!wanted->prefix)
        wanted->prefix = c_word(ctx, context_own(ctx, g_path_get_basename(with_suffix(ctx, o->output, "")), g_free));
    if (!g_regex_match_simple("^(?!lrnn(_|$))[a-z][a-z0-9_]*\\z", wanted->prefix, G_REGEX_CASELESS, 0))
        report_error(ctx, NOWHERE,
                     "'%s' cannot start C names; give --prefix a letter, then letters, digits or '_', but not 'lrnn'",
                     wanted->prefix);
}

static void check_goal(const options *o, context *ctx) {
    if (o->shows_help || o->shows_version || (!o->template && (o->shows_cflags || o->shows_libs)))
        return;
    if (o->shows_cflags || o->shows_libs)
        report_error(ctx, NOWHERE, "--cflags and --libs take no template");
    else if (!o->template)
        report_error(ctx, NOWHERE, "no template is given; see 'lrnnc --help'");
    else if (!!o->output + o->only_checks + !!o->backend.dump != 1)
        report_error(ctx, NOWHERE, "give one of -o OUTPUT, --check and --dump PASS");
    else if (o->uses_mpi && (o->backend.predictor.header || (o->output && kind_of_output(o->output) == OUTPUT_LIBRARY)))
        report_error(ctx, NOWHERE, "--mpi goes with a trainer, not with a library or a predictor");
}

bool read_options(options *out, context *ctx, int argc, char **argv) {
    *out = (options){.backend.optimise = true, .front.defines = context_list(ctx)};
    for (int option; (option = next_option(ctx, argc, argv, "-:o:O:W:D:M:h", long_options)) != -1;) {
        out->uses_mpi |= option == MPI;
        out->only_checks |= option == CHECK;
        out->shows_cflags |= option == CFLAGS;
        out->shows_libs |= option == LIBS;
        out->shows_version |= option == VERSION;
        out->shows_help |= option == 'h';
        out->front.use_doubles = out->backend.use_doubles |= option == DOUBLE;
        if (option == PREDICTOR)
            out->backend.predictor.header = new_code(ctx, 0).text;
        else if (option == 'M' && optarg)
            take_dependency_option(out, ctx, optarg, argv);
        else if (optarg)
            take_argument(out, ctx, option, optarg);
    }
    for (int i = optind; i < argc && error_count(ctx) == 0; i++)
        take_argument(out, ctx, 1, argv[i]);
    if (error_count(ctx) == 0)
        check_goal(out, ctx);
    if (error_count(ctx) == 0)
        settle_predictor(out, ctx);
    if (error_count(ctx) == 0)
        settle_dependencies(out, ctx);
    return error_count(ctx) == 0;
}
