/* Reads the command line, and refuses what cannot be meant. */
#include "driver/driver.h"

#include "base/diagnostics.h"
#include "base/text.h"
#include "emit/emit.h"

#include <string.h>

static const char usage[] =
    "Usage: lrnnc TEMPLATE [OPTION...] (-o OUTPUT | --check | --dump PASS)\n"
    "       lrnnc import ...    makes data from tables, graphs and molecules\n"
    "       lrnnc learn ...     finds a template's rules in data\n"
    "Compiles a Lifted Relational Neural Network template. The other two have a --help of their own.\n"
    "\n"
    "  -o NAME                   build the trainer, with $CC and $CFLAGS\n"
    "  -o NAME.c                 write the C file\n"
    "  -o NAME.so                build a shared library with the C API\n"
    "  -O0                       do not optimise the network\n";

static const char example[] = "Example:\n"
                              "  lrnnc model.lrnn --data examples.txt -o model\n"
                              "  ./model train examples.txt -o weights.safetensors\n";

/* ---- What `lrnnc learn` shares ---- */

bool add_to_list(void *list, lrnn_error *error, const char *value) {
    (void)error;
    g_ptr_array_add(list, (char *)value);
    return true;
}

bool set_warning(void *ctx, lrnn_error *error, const char *value) {
    if (configure_warning(ctx, value))
        return true;
    g_autoptr(GString) names = g_string_new(NULL);
    for (warning kind = 0; kind < WARNING_COUNT; kind++)
        g_string_append_printf(names, "%s%s", kind ? ", " : "", warning_name(kind));
    return lrnn_fail(error, LRNN_BAD_INPUT, "unknown warning in '-W%s'; the warnings are %s", value, names->str);
}

bool read_or_print_help(context *ctx, const lrnn_option *table, char *const *words, const char *before,
                        const char *after) {
    if (lrnn_asks_for_help(words)) {
        fputs(before, stdout);
        lrnn_print_options(stdout, table);
        printf("  -Wno-NAME                 silence a warning\n"
               "  -Werror[=NAME]            make all warnings errors, or that one\n\n%s",
               after);
        return false;
    }
    lrnn_error error = {0};
    if (!lrnn_read_command_line(&error, "lrnnc", table, words))
        report_error(ctx, NOWHERE, "%s", error.message);
    return error.status == LRNN_OK;
}

/* ---- Checks ---- */

static void check_choices(const options *o, context *ctx, const char *level) {
    static const char *const passes[] = {"expanded", "ast", "checked", BACKEND_PASSES, NULL};
    preset found;
    if (level && (strlen(level) != 1 || !strchr("0123", *level)))
        report_error(ctx, NOWHERE, "unknown option '-O%s'; did you mean '-o'?", level);
    else if (o->front.preset && !find_preset(&found, o->front.preset))
        report_error(ctx, NOWHERE, "unknown preset '%s'; the choices are fuzzy, tanh and linear", o->front.preset);
    else if (o->backend.for_gpu && o->backend.predictor.header)
        report_error(ctx, NOWHERE, "a predictor runs only on the CPU, so --gpu does not go with --predictor");
    else if (o->backend.dump && !g_strv_contains(passes, o->backend.dump))
        report_error(ctx, NOWHERE, "unknown pass '%s'; the passes are %s", o->backend.dump,
                     (char *)context_own(ctx, g_strjoinv(", ", (char **)passes), g_free));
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
    if (o->shows_version || (!o->template && (o->shows_cflags || o->shows_libs)))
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

bool read_options(options *o, context *ctx, char *const *words) {
    *o = (options){.front.defines = context_list(ctx)};
    const char *level = NULL;
    bool makes_predictor = false;
    const lrnn_option table[] = {
        {"--output", "OUTPUT", NULL, "-o", .text = &o->output},
        {"-O", "LEVEL", .text = &level, .overrides = true},
        {"--mpi", NULL, "let the trainer share its work under mpirun; builds it with $MPICC or mpicc",
         .flag = &o->uses_mpi},
        {"--gpu", NULL, "also emit kernels for a GPU, under CUDA or OpenCL", .flag = &o->backend.for_gpu},
        {"--predictor", NULL, "with -o NAME.c: write NAME.c and NAME.h, which predict and need only libc and libm",
         .flag = &makes_predictor},
        {"--weights", "FILE", "the trained weights to build into a predictor", .text = &o->backend.predictor.weights},
        {"--prefix", "P", "what a predictor's names start with; default: NAME", .text = &o->backend.predictor.prefix},
        {"--check", NULL, "only report errors and warnings", .flag = &o->only_checks},
        {"--dump", "PASS", "print the result of a pass; 'expanded' and 'checked' show how the template was read",
         .text = &o->backend.dump},
        {"--preset", "P", "the functions left unsaid: fuzzy (the paper), tanh (NeuraLogic) or linear (PyNeuraLogic)",
         .text = &o->front.preset},
        {"--data", "SAMPLE",
         "an examples file or a data folder: gives the shapes of inputs, and catches misspelt names",
         .text = &o->front.data},
        {"-D", "NAME=VALUE", "set a parameter of the template's schemas", .each = add_to_list,
         .user = o->front.defines},
        {"--double", NULL, "compute in double, not float", .flag = &o->front.use_doubles},
        {"-W", "NAME", .each = set_warning, .user = ctx},
        {"-MD", NULL, "also write the output's inputs, as a rule for make, to NAME.d", .flag = &o->lists_dependencies},
        {"-MF", "FILE", "write that rule to this file", .text = &o->dependencies},
        {"-MP", NULL, "add an empty rule for each input", .flag = &o->adds_phony_targets},
        {"--cflags", NULL, "print the flags that compile a generated file", .flag = &o->shows_cflags},
        {"--libs", NULL, "print the flags that link it", .flag = &o->shows_libs},
        {"--version", NULL, "print the version", .flag = &o->shows_version},
        {.text = &o->template},
        {.refusal = "two templates are given; one can import the other"},
        {0}};
    if (!read_or_print_help(ctx, table, words, usage, example))
        return false;
    o->backend.optimise = g_strcmp0(level, "0") != 0;
    o->backend.use_doubles = o->front.use_doubles;
    o->backend.predictor.header = makes_predictor ? new_code(ctx).text : NULL;
    check_choices(o, ctx, level);
    if (error_count(ctx) == 0)
        check_goal(o, ctx);
    if (error_count(ctx) == 0)
        settle_predictor(o, ctx);
    if (error_count(ctx) == 0)
        settle_dependencies(o, ctx);
    return error_count(ctx) == 0;
}
