/* Tables of commands and of options drive the parsing, the help and the suggestions alike. The options of learning
 * come from base/settings.h, and are numbered on from those here. */
#include "cli/options.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_LONG_CODE 256 /* above every short option's letter */

static const struct {
    const char *name, *usage, *summary, *example;
} commands[LRNN_COMMAND_COUNT] = {
    {"train", "DATA -o FILE", "Learn the weights and save them", "examples.txt queries.txt -o model.safetensors"},
    {"predict", "DATA", "Print each query's example, atom and value", "new.txt --weights model.safetensors"},
    {"eval", "DATA", "Score the weights, beside the best constant prediction", "test.txt --weights model.safetensors"},
    {"cv", "DATA", "Cross-validate, with stratified folds", "examples.txt queries.txt --folds 5 --epochs 200"},
    {"ground", "DATA", "Show the ground networks, and count atoms and groundings",
     "one.txt --dot | dot -Tsvg > one.svg"},
    {"explain", "DATA", "Show the proof behind a prediction, or why there is none",
     "test.txt --weights model.safetensors --example 3 --query 'q(a)'"},
    {"weights", "", "Print the template with its weights filled in", "--weights model.safetensors > learned.lrnn"},
    {"prune", "DATA --weights FILE -o TEMPLATE", "Remove the rules that do not matter, and retrain the rest",
     "examples.txt queries.txt --weights model.safetensors -o small.lrnn"},
};

enum {
    IN_TRAIN = 1 << LRNN_COMMAND_TRAIN,
    IN_EVAL = 1 << LRNN_COMMAND_EVAL,
    IN_CV = 1 << LRNN_COMMAND_CV,
    IN_GROUND = 1 << LRNN_COMMAND_GROUND,
    IN_PREDICT = 1 << LRNN_COMMAND_PREDICT,
    IN_EXPLAIN = 1 << LRNN_COMMAND_EXPLAIN,
    IN_PRUNE = 1 << LRNN_COMMAND_PRUNE,
    IN_FITTING = IN_TRAIN | IN_CV | IN_PRUNE,
    IN_ALL = (1 << LRNN_COMMAND_COUNT) - 1,
    IN_APPLYING = IN_ALL & ~(IN_TRAIN | IN_CV | IN_GROUND),
    WITH_DATA = IN_ALL & ~(1 << LRNN_COMMAND_WEIGHTS),
};

typedef enum {
    OPTION_OUTPUT,
    OPTION_INIT_FROM,
    OPTION_QUERY_WEIGHTS,
    OPTION_SPLITS,
    OPTION_KNOWN,
    OPTION_LOG,
    OPTION_TOLERANCE,
    OPTION_CSV,
    OPTION_SHOW,
    OPTION_QUERY,
    OPTION_EXAMPLE,
    OPTION_ELEMENT,
    OPTION_DEPTH,
    OPTION_BREADTH,
    OPTION_STEPS,
    OPTION_FACTS,
    OPTION_DOT,
    OPTION_COUNTS,
    OPTION_JSON,
    OPTION_WEIGHTS,
    OPTION_TIMINGS,
    OPTION_HELP,
    FIRST_SETTING,
    OPTION_COUNT = FIRST_SETTING + LRNN_SETTING_COUNT + 2 /* the settings, then the opposites of their switches */
} option_id;

typedef struct {
    const char *name, *value;
    char letter;
    unsigned commands;
    const char *summary;
} option_row;

static const option_row own_options[FIRST_SETTING] = {
    [OPTION_OUTPUT] = {"output", "FILE", 'o', IN_TRAIN | IN_PRUNE, "where to save the result"},
    [OPTION_INIT_FROM] = {"init-from", "FILE", 0, IN_FITTING,
                          "start from another template's weights that match by name"},
    [OPTION_QUERY_WEIGHTS] = {"query-weights", "FILE", 0, IN_FITTING, "a factor for each query's loss, one a line"},
    [OPTION_SPLITS] = {"splits", "FILE", 0, IN_CV, "the folds, as lists of query numbers in JSON"},
    [OPTION_KNOWN] = {"known", "QUERIES", 0, IN_EVAL, "more true atoms for ranks to pass over"},
    [OPTION_LOG] = {"log", "FILE", 0, IN_TRAIN | IN_CV, "write each epoch's losses: CSV for *.csv, else JSON lines"},
    [OPTION_TOLERANCE] = {"tolerance", "X", 0, IN_PRUNE, "how much of the score may be lost; default: 0.01"},
    [OPTION_CSV] = {"csv", NULL, 0, 1 << LRNN_COMMAND_WEIGHTS, "print a row for each element of each weight"},
    [OPTION_SHOW] = {"show", "P", 0, IN_PREDICT, "print the atoms of P, P/2 or P(a,X) instead of the queries"},
    [OPTION_QUERY] = {"query", "ATOM", 0, IN_EXPLAIN, "any atom; default: the example's own queries"},
    [OPTION_EXAMPLE] = {"example", "N", 0, IN_EXPLAIN, "counted from 1; default: the first that has the query"},
    [OPTION_ELEMENT] = {"element", "K", 0, IN_EXPLAIN, "of a vector, from 1; default: the largest"},
    [OPTION_DEPTH] = {"depth", "N", 0, IN_EXPLAIN, "how many rules deep; default: 10"},
    [OPTION_BREADTH] = {"breadth", "N", 0, IN_EXPLAIN, "groundings of one atom; default: 3, or 10 failing rules"},
    [OPTION_STEPS] = {"steps", "N", 0, IN_EXPLAIN, "groundings in all, roughly; default: 12, or 30 failing rules"},
    [OPTION_FACTS] = {"facts", "N", 0, IN_EXPLAIN, "how many facts to rank; default: 10"},
    [OPTION_DOT] = {"dot", NULL, 0, IN_GROUND | IN_EXPLAIN, "print graphs for Graphviz"},
    [OPTION_COUNTS] = {"counts", NULL, 0, IN_GROUND, "print only the counts"},
    [OPTION_JSON] = {"json", NULL, 0, WITH_DATA, "print JSON"},
    [OPTION_WEIGHTS] = {"weights", "FILE", 0, IN_ALL, "start from saved weights, not from the template's"},
    [OPTION_TIMINGS] = {"timings", NULL, 0, IN_ALL, "print the time taken to standard error, as JSON"},
    [OPTION_HELP] = {"help", NULL, 'h', IN_ALL, "print this help"},
};

static const struct {
    const char *name, *summary;
    lrnn_setting setting;
} opposites[OPTION_COUNT - FIRST_SETTING - LRNN_SETTING_COUNT] = {
    {"no-shuffle", "train on the queries in file order", LRNN_SETTING_SHUFFLE},
    {"no-rank", "leave out the ranks", LRNN_SETTING_RANK},
};

static option_row row_of(int id) {
    if (id < FIRST_SETTING)
        return own_options[id];
    const int opposite = id - FIRST_SETTING - LRNN_SETTING_COUNT;
    const lrnn_setting_info *info =
        lrnn_setting_at(opposite < 0 ? (lrnn_setting)(id - FIRST_SETTING) : opposites[opposite].setting);
    const unsigned users = (info->uses & LRNN_FOR_TRAINING ? IN_FITTING : 0) |
                           (info->uses & LRNN_FOR_SCORING ? IN_EVAL : 0) | (info->uses & LRNN_FOR_FOLDS ? IN_CV : 0) |
                           (info->uses & LRNN_FOR_NETWORKS ? WITH_DATA & ~(IN_GROUND | IN_EXPLAIN) : 0) |
                           (info->uses & LRNN_FOR_CHECKPOINTS ? IN_TRAIN : 0) |
                           (info->uses & LRNN_FOR_APPLYING ? IN_APPLYING : 0) |
                           (info->uses & LRNN_FOR_ALL ? IN_ALL : 0);
    return opposite < 0 ? (option_row){info->name, info->value, 0, users, info->help}
                        : (option_row){opposites[opposite].name, NULL, 0, users, opposites[opposite].summary};
}

static bool takes(const lrnn_options *options, unsigned command_set) {
    return command_set >> options->command & 1;
}

/* ---- Help ---- */

static const char data_help[] = "DATA is an examples file, an examples file and a queries file, or a data folder.\n";

static void print_overview(const char *program, const lrnn_model *model) {
    printf("Usage: %s COMMAND [DATA] [OPTION...]\n\nThe trainer of the template %s.\n\n", program, model->name);
    for (int i = 0; i < LRNN_COMMAND_COUNT; i++)
        printf("  %-9s%s\n  %-9s  %s %s %s\n", commands[i].name, commands[i].summary, "", program, commands[i].name,
               commands[i].example);
    printf("\n%s'%s COMMAND --help' lists a command's options.\n", data_help, program);
}

static void print_command_help(const lrnn_options *options) {
    const char *name = commands[options->command].name, *usage = commands[options->command].usage;
    printf("Usage: %s %s %s%s[OPTION...]\n\n%s.\n%s\n", options->program, name, usage, *usage ? " " : "",
           commands[options->command].summary, takes(options, WITH_DATA) ? data_help : "");
    for (int i = 0; i < OPTION_COUNT; i++) {
        if (!takes(options, row_of(i).commands))
            continue;
        int width = row_of(i).letter ? printf("  -%c, ", row_of(i).letter) : printf("      ");
        width += printf("--%s %s", row_of(i).name, row_of(i).value ? row_of(i).value : "");
        printf("%*s %s\n", width < 27 ? 27 - width : 0, "", row_of(i).summary);
    }
    printf("  -WNAME, -Wno-NAME         show or silence a warning\n"
           "  -Werror[=NAME]            make all warnings, or one, an error\n\nWarnings:\n");
    for (int i = 0; i < LRNN_WARNING_COUNT; i++)
        printf("  %s\n", lrnn_warning_name(i));
    printf("\nExample:\n  %s %s %s\n", options->program, name, commands[options->command].example);
}

/* ---- Faults ---- */

__attribute__((format(printf, 2, 3))) static bool misused(const lrnn_options *options, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: error: ", options->program);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    const bool has_command = options->command < LRNN_COMMAND_COUNT;
    fprintf(stderr, "\nTry '%s%s%s --help'.\n", options->program, has_command ? " " : "",
            has_command ? commands[options->command].name : "");
    return false;
}

static bool unknown(const lrnn_options *options, const char *kind, const char *word, const char *prefix,
                    const char *nearest) {
    if (nearest)
        return misused(options, "unknown %s '%s'; did you mean '%s%s'?", kind, word, prefix, nearest);
    return misused(options, "unknown %s '%s'", kind, word);
}

static bool unknown_option(const lrnn_options *options, const char *word) {
    char name[64];
    const char *bare = word + strspn(word, "-");
    snprintf(name, sizeof name, "%.*s", (int)strcspn(bare, "="), bare);
    lrnn_nearest nearest = {.wanted = name};
    const char *completion = NULL;
    for (int i = 0; i < OPTION_COUNT; i++) {
        if (!takes(options, row_of(i).commands))
            continue;
        lrnn_consider_name(&nearest, row_of(i).name, 0);
        if (!completion && strncmp(row_of(i).name, name, strlen(name)) == 0)
            completion = row_of(i).name;
    }
    return unknown(options, "option", word, "--", completion ? completion : nearest.name);
}

/* ---- Values ---- */

static bool read_count(uint32_t *count, const lrnn_options *options, option_id id) {
    char *end;
    errno = 0;
    const unsigned long long number = strtoull(optarg, &end, 10);
    *count = (uint32_t)number;
    return (isdigit((unsigned char)*optarg) && !*end && errno == 0 && number >= 1 && number <= INT32_MAX) ||
           misused(options, "--%s needs a whole number from 1 to %d, not '%s'", row_of(id).name, INT32_MAX, optarg);
}

static bool read_tolerance(lrnn_options *options) {
    const char *rest = optarg;
    return (lrnn_next_listed_number(&options->tolerance, &rest) && !*rest) ||
           misused(options, "--tolerance needs a number that is not negative, such as 0.01, not '%s'", optarg);
}

static bool read_setting(lrnn_options *options, option_id id) {
    const int opposite = (int)id - FIRST_SETTING - LRNN_SETTING_COUNT;
    const char *name = opposite < 0 ? row_of(id).name : lrnn_setting_at(opposites[opposite].setting)->name;
    const char *value = row_of(id).value ? optarg : opposite < 0 ? "true" : "false";
    lrnn_error error = {0};
    return lrnn_set_setting(&options->settings, &error, name, value) || misused(options, "--%s", error.message);
}

static bool read_ground_format(lrnn_options *options, lrnn_ground_format format) {
    const lrnn_ground_format before = options->ground_format;
    if (before != LRNN_GROUND_TEXT && (before == LRNN_GROUND_DOT) != (format == LRNN_GROUND_DOT))
        return misused(options, "--dot goes with neither --counts nor --json");
    options->ground_format = before == LRNN_GROUND_JSON ? before : format;
    return true;
}

static bool apply_option(lrnn_options *options, option_id id) {
    lrnn_explain_limits *limits = &options->explain.limits;
    const char **const texts[FIRST_SETTING] = {[OPTION_OUTPUT] = &options->output,
                                               [OPTION_INIT_FROM] = &options->init_from,
                                               [OPTION_QUERY_WEIGHTS] = &options->query_weights,
                                               [OPTION_SPLITS] = &options->splits,
                                               [OPTION_KNOWN] = &options->known,
                                               [OPTION_LOG] = &options->log,
                                               [OPTION_SHOW] = &options->show,
                                               [OPTION_QUERY] = &options->explain.query,
                                               [OPTION_WEIGHTS] = &options->weights};
    uint32_t *const counts[FIRST_SETTING] = {[OPTION_EXAMPLE] = &options->explain.example,
                                             [OPTION_ELEMENT] = &limits->element,
                                             [OPTION_DEPTH] = &limits->depth,
                                             [OPTION_BREADTH] = &limits->breadth,
                                             [OPTION_STEPS] = &limits->steps,
                                             [OPTION_FACTS] = &limits->facts};
    if (id >= FIRST_SETTING)
        return read_setting(options, id);
    if (counts[id])
        return read_count(counts[id], options, id);
    if (texts[id])
        *texts[id] = optarg;
    switch (id) {
    case OPTION_TOLERANCE:
        return read_tolerance(options);
    case OPTION_DOT:
        return read_ground_format(options, LRNN_GROUND_DOT);
    case OPTION_COUNTS:
        return read_ground_format(options, LRNN_GROUND_COUNTS);
    case OPTION_JSON:
        options->is_json = true;
        return read_ground_format(options, LRNN_GROUND_JSON);
    default:
        options->is_csv |= id == OPTION_CSV;
        options->shows_timings |= id == OPTION_TIMINGS;
        return true;
    }
}

static bool skip_prefix(const char **text, const char *prefix) {
    const bool is_there = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += is_there ? strlen(prefix) : 0;
    return is_there;
}

static bool read_warning(lrnn_options *options, const char *name) {
    if (strcmp(name, "error") == 0) {
        options->warnings.are_errors = true;
        return true;
    }
    if (strcmp(name, "no-random-weights") == 0) /* who silences the complaint has asked for them */
        return lrnn_set_setting(&options->settings, &(lrnn_error){0}, "random-weights", "true");
    const lrnn_warning_level level = skip_prefix(&name, "no-")      ? LRNN_LEVEL_SILENT
                                     : skip_prefix(&name, "error=") ? LRNN_LEVEL_ERROR
                                                                    : LRNN_LEVEL_SHOWN;
    lrnn_nearest nearest = {.wanted = name};
    for (int i = 0; i < LRNN_WARNING_COUNT; i++) {
        if (strcmp(lrnn_warning_name(i), name) == 0) {
            options->warnings.levels[i] = level;
            return true;
        }
        lrnn_consider_name(&nearest, lrnn_warning_name(i), 0);
    }
    return unknown(options, "warning", name, "", nearest.name);
}

/* ---- The line ---- */

static bool read_operand(lrnn_options *options, const char *word) {
    if (!takes(options, WITH_DATA))
        return misused(options, "unexpected '%s': name a weights file with --weights", word);
    if (options->queries)
        return misused(options, "unexpected '%s': DATA is at most two files", word);
    *(options->data ? &options->queries : &options->data) = word;
    return true;
}

/* The option whose whole name follows the dashes of `word`, or OPTION_COUNT. */
static option_id spelt_option(const char *word) {
    const char *name = word + strspn(word, "-");
    const size_t length = strcspn(name, "=");
    option_id id = 0;
    while (id < OPTION_COUNT && (strlen(row_of(id).name) != length || strncmp(row_of(id).name, name, length) != 0))
        id++;
    return id;
}

/* `given` has the value of each option so far. A later setting overrides an earlier one, as scripts expect. Of two
 * files, atoms or lists of names, both may have been meant. */
static bool check_repeat(const lrnn_options *options, const char *given[OPTION_COUNT], option_id id) {
    const int opposite = (int)id - FIRST_SETTING - LRNN_SETTING_COUNT;
    const int own = opposite < 0 ? (int)id : FIRST_SETTING + (int)opposites[opposite].setting;
    const int setting = own - FIRST_SETTING;
    const char *before = given[own], *name = row_of(own).name;
    given[own] = row_of(id).value ? optarg : row_of(id).name;
    if (!before || strcmp(before, given[own]) == 0)
        return true;
    if (setting < 0 || setting == LRNN_SETTING_FREEZE || setting == LRNN_SETTING_CACHE ||
        setting == LRNN_SETTING_CHECKPOINT)
        return misused(options, "--%s is given twice, as '%s' and as '%s', but takes one value", name, before,
                       given[own]);
    fprintf(stderr, "%s: note: --%s is given twice, and '%s' overrides '%s'\n", options->program, name, given[own],
            before);
    return true;
}

/* `code` is what getopt_long made of `word`. It would take an abbreviation, which a new option could break, and read
 * -optimizer as -o ptimizer; we refuse both. */
static bool read_word(lrnn_options *options, const char *given[OPTION_COUNT], int code, const char *word) {
    if (code == 1)
        return read_operand(options, word);
    const bool is_long = word[1] == '-';
    const option_id spelt = spelt_option(word);
    if (is_long != (spelt < OPTION_COUNT) || (!is_long && code == '?'))
        return unknown_option(options, word);
    if (code == ':' || code == '?')
        return misused(options, "'%s' %s", word, code == ':' ? "needs a value" : "takes no value");
    if (code == 'W')
        return read_warning(options, optarg);
    const option_id id = is_long ? spelt : OPTION_OUTPUT;
    if (!takes(options, row_of(id).commands))
        return misused(options, "%s has no option '%s'", commands[options->command].name, word);
    return check_repeat(options, given, id) && apply_option(options, id);
}

static bool read_words(lrnn_options *options, int count, char **words) {
    struct option long_options[OPTION_COUNT + 1] = {0};
    for (int i = 0; i < OPTION_COUNT; i++)
        long_options[i] = (struct option){row_of(i).name, row_of(i).value != NULL, NULL, FIRST_LONG_CODE + i};
    const char *given[OPTION_COUNT] = {0};
    for (int at = 1, code; (code = getopt_long(count, words, "-:o:W:", long_options, NULL)) != -1; at = optind)
        if (!read_word(options, given, code, words[at]))
            return false;
    for (int at = optind; at < count; at++)
        if (!read_operand(options, words[at]))
            return false;
    if (takes(options, WITH_DATA) && !options->data)
        return misused(options, "%s needs DATA: an examples file, or a data folder", commands[options->command].name);
    if (options->log && options->output && strcmp(options->log, options->output) == 0)
        return misused(options, "--log and -o name the same file");
    if (options->splits && options->settings.folds)
        return misused(options, "--splits has its own folds, so it does not go with --folds");
    if (takes(options, IN_PRUNE) && !options->output)
        return misused(options, "prune needs -o FILE, to save the smaller template");
    return options->output || !takes(options, IN_TRAIN) || misused(options, "train needs -o FILE, to save the weights");
}

static bool read_command(lrnn_options *options, const char *word) {
    lrnn_nearest nearest = {.wanted = word};
    for (options->command = 0; options->command < LRNN_COMMAND_COUNT; options->command++) {
        if (strcmp(commands[options->command].name, word) == 0)
            return true;
        lrnn_consider_name(&nearest, commands[options->command].name, 0);
    }
    if (*word == '\0' || *word == '-')
        return misused(options,
                       "a command must come first: train, predict, eval, cv, ground, explain, weights or prune");
    return unknown(options, "command", word, "", nearest.name);
}

static bool asks_for_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

lrnn_options_outcome lrnn_read_options(lrnn_options *options, const lrnn_model *model, int count, char **arguments) {
    *options = (lrnn_options){.program = count > 0 ? arguments[0] : "model", .tolerance = 0.01};
    const char *first = count > 1 ? arguments[1] : "";
    if (asks_for_help(first) || strcmp(first, "help") == 0) {
        print_overview(options->program, model);
        return LRNN_OPTIONS_HELPED;
    }
    if (!read_command(options, first))
        return LRNN_OPTIONS_BAD;
    for (int i = 2; i < count && strcmp(arguments[i], "--") != 0; i++) {
        if (asks_for_help(arguments[i])) {
            print_command_help(options);
            return LRNN_OPTIONS_HELPED;
        }
    }
    return read_words(options, count - 1, arguments + 1) ? LRNN_OPTIONS_READY : LRNN_OPTIONS_BAD;
}
