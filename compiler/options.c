/* Reads the command line, and refuses what cannot be meant. */
#include "options.h"

#include "data/nearest.h"
#include "diagnostics.h"

#include <getopt.h>
#include <string.h>

const char usage_text[] =
    "Usage: lrnnc TEMPLATE [OPTION...] (-o OUTPUT | --check | --dump PASS)\n"
    "Compiles a Lifted Relational Neural Network template.\n"
    "\n"
    "  -o NAME.c       write the C file\n"
    "  -o NAME         build the trainer, with $CC and $CFLAGS\n"
    "  --check         only report errors and warnings\n"
    "  --dump PASS     print the result of a pass; 'ast' and 'checked' show how the template was read\n"
    "  --preset P      the functions left unsaid: fuzzy (the paper), tanh (NeuraLogic) or linear (PyNeuraLogic)\n"
    "  --data SAMPLE   an examples file or a data folder: gives the shapes of inputs, and catches misspelt names\n"
    "  --double        compute in double, not float\n"
    "  -O0             do not optimise the network\n"
    "  -Wno-NAME       silence a warning\n"
    "  -Werror[=NAME]  make all warnings errors, or that one\n"
    "  --cflags        print the flags that compile a generated file\n"
    "  --libs          print the flags that link it\n"
    "  --version, --help\n"
    "\n"
    "Example:\n"
    "  lrnnc model.lrnn --data examples.txt -o model\n"
    "  ./model train examples.txt -o weights.safetensors\n";

enum { CHECK = 256, DUMP, PRESET, DATA, DOUBLE, CFLAGS, LIBS, VERSION, NOT_BUILT };

static const struct option long_options[] = {
    {"output", required_argument, NULL, 'o'},        {"check", no_argument, NULL, CHECK},
    {"dump", required_argument, NULL, DUMP},         {"preset", required_argument, NULL, PRESET},
    {"data", required_argument, NULL, DATA},         {"double", no_argument, NULL, DOUBLE},
    {"cflags", no_argument, NULL, CFLAGS},           {"libs", no_argument, NULL, LIBS},
    {"version", no_argument, NULL, VERSION},         {"help", no_argument, NULL, 'h'},
    {"predictor", no_argument, NULL, NOT_BUILT},     {"prefix", required_argument, NULL, NOT_BUILT},
    {"weights", required_argument, NULL, NOT_BUILT}, {0},
};

static void report_unknown_option(context *ctx, const char *argument) {
    const char *name = argument + strspn(argument, "-");
    lrnn_nearest nearest = {.wanted = context_format(ctx, "%.*s", (int)strcspn(name, "="), name)};
    for (const struct option *known = long_options; known->name; known++)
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

static void check_pass_name(context *ctx, const char *name) {
    static const char *const passes[] = {"ast", "checked", BACKEND_PASSES, NULL};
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
    else if (option == 'W' && !configure_warning(ctx, argument))
        report_unknown_warning(ctx, argument);
    else if (option == PRESET && !find_preset(&found, argument))
        report_error(ctx, NOWHERE, "unknown preset '%s'; the choices are fuzzy, tanh and linear", argument);
    else if (option == DUMP)
        check_pass_name(ctx, argument);

    const char **slot = option == 1        ? &out->template
                        : option == 'o'    ? &out->output
                        : option == DUMP   ? &out->backend.dump
                        : option == PRESET ? &out->front.preset
                        : option == DATA   ? &out->front.data
                                           : NULL;
    if (slot)
        *slot = argument;
    if (option == 'O')
        out->backend.optimise = argument[0] != '0';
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
    else if (o->output && (g_str_has_suffix(o->output, ".so") || g_str_has_suffix(o->output, ".dylib")))
        report_error(ctx, NOWHERE, "a shared library, '-o %s', is not supported yet", o->output);
}

bool read_options(options *out, context *ctx, int argc, char **argv) {
    *out = (options){.backend.optimise = true};
    opterr = 0;
    for (int option, index = 0; (option = getopt_long(argc, argv, "-:o:O:W:h", long_options, &index)) != -1;) {
        out->only_checks |= option == CHECK;
        out->shows_cflags |= option == CFLAGS;
        out->shows_libs |= option == LIBS;
        out->shows_version |= option == VERSION;
        out->shows_help |= option == 'h';
        out->front.use_doubles = out->backend.use_doubles |= option == DOUBLE;
        if (option == NOT_BUILT)
            report_error(ctx, NOWHERE, "'--%s' is not supported yet", long_options[index].name);
        else if (option == ':')
            report_error(ctx, NOWHERE, "'%s' needs a value", argv[optind - 1]);
        else if (option == '?')
            report_unknown_option(ctx,
                                  optopt > 0 && optopt < CHECK ? context_format(ctx, "-%c", optopt) : argv[optind - 1]);
        else if (optarg)
            take_argument(out, ctx, option, optarg);
        if (error_count(ctx) > 0)
            return false;
    }
    for (int i = optind; i < argc; i++)
        take_argument(out, ctx, 1, argv[i]);
    if (error_count(ctx) == 0)
        check_goal(out, ctx);
    return error_count(ctx) == 0;
}
