/* Two tables, of commands and of options, drive the parsing, the help and the suggestions alike. */
#include "trainer/options.h"

#include "data/nearest.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#ifdef _OPENMP
#include <omp.h>
#endif

#define MOST_THREADS 1024
#define MOST_FOLDS 100000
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
};

enum {
    IN_TRAIN = 1 << LRNN_COMMAND_TRAIN,
    IN_EVAL = 1 << LRNN_COMMAND_EVAL,
    IN_CV = 1 << LRNN_COMMAND_CV,
    IN_GROUND = 1 << LRNN_COMMAND_GROUND,
    IN_PREDICT = 1 << LRNN_COMMAND_PREDICT,
    IN_EXPLAIN = 1 << LRNN_COMMAND_EXPLAIN,
    IN_FITTING = IN_TRAIN | IN_CV,
    IN_ALL = (1 << LRNN_COMMAND_COUNT) - 1,
    WITH_DATA = IN_ALL & ~(1 << LRNN_COMMAND_WEIGHTS),
};

typedef enum {
    OPTION_OUTPUT,
    OPTION_FOLDS,
    OPTION_EPOCHS,
    OPTION_RATE,
    OPTION_OPTIMIZER,
    OPTION_BATCH,
    OPTION_KEEP_ORDER,
    OPTION_LOSS,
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
    OPTION_SEED,
    OPTION_THREADS,
    OPTION_TIMINGS,
    OPTION_HELP,
    OPTION_COUNT
} option_id;

static const struct {
    const char *name, *value;
    char letter;
    unsigned commands;
    const char *summary;
} table[OPTION_COUNT] = {
    [OPTION_OUTPUT] = {"output", "FILE", 'o', IN_TRAIN, "where to save the weights"},
    [OPTION_FOLDS] = {"folds", "K", 0, IN_CV, "default: the folders fold_* of DATA, else 10"},
    [OPTION_EPOCHS] = {"epochs", "N", 0, IN_FITTING, "default: about 4000 steps, in 20 to 2000 epochs"},
    [OPTION_RATE] = {"lr", "X", 0, IN_FITTING, "learning rate; default: 0.01 for adam, 0.1 / batch for sgd"},
    [OPTION_OPTIMIZER] = {"optimizer", "NAME", 0, IN_FITTING, "adam (the default) or sgd"},
    [OPTION_BATCH] = {"batch", "B", 0, IN_FITTING, "queries in a step; default: a 16th of them, from 1 to 32"},
    [OPTION_KEEP_ORDER] = {"no-shuffle", NULL, 0, IN_FITTING, "train on the queries in file order"},
    [OPTION_LOSS] = {"loss", "NAME", 0, IN_FITTING | IN_EVAL, "mse, xent or logits; default: to suit the targets"},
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
    [OPTION_SEED] = {"seed", "S", 0, IN_ALL, "for random weights, shuffles and folds; default: 0"},
    [OPTION_THREADS] = {"threads", "N", 0, IN_ALL, "changes no result; default: one for each processor"},
    [OPTION_TIMINGS] = {"timings", NULL, 0, IN_ALL, "print the time taken to standard error, as JSON"},
    [OPTION_HELP] = {"help", NULL, 'h', IN_ALL, "print this help"},
};

static const char *const optimizer_names[] = {[LRNN_SGD] = "sgd", [LRNN_ADAM] = "adam", NULL};
static const char *const loss_names[] = {
    [LRNN_LOSS_MSE] = "mse", [LRNN_LOSS_XENT] = "xent", [LRNN_LOSS_LOGITS] = "logits", NULL};

const char *lrnn_optimizer_name(lrnn_optimizer optimizer) {
    return optimizer_names[optimizer];
}

const char *lrnn_loss_name(lrnn_loss loss) {
    return loss_names[loss];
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
        if (!takes(options, table[i].commands))
            continue;
        int width = table[i].letter ? printf("  -%c, ", table[i].letter) : printf("      ");
        width += printf("--%s %s", table[i].name, table[i].value ? table[i].value : "");
        printf("%*s%s\n", 24 - width, "", table[i].summary);
    }
    printf("  -WNAME, -Wno-NAME     show or silence a warning\n"
           "  -Werror[=NAME]        make all warnings, or one, an error\n\nWarnings:\n");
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
        if (!takes(options, table[i].commands))
            continue;
        lrnn_consider_name(&nearest, table[i].name, 0);
        if (!completion && strncmp(table[i].name, name, strlen(name)) == 0)
            completion = table[i].name;
    }
    return unknown(options, "option", word, "--", completion ? completion : nearest.name);
}

/* ---- Values ---- */

static bool read_integer(uint64_t *number, const lrnn_options *options, option_id id, uint64_t least, uint64_t most) {
    char *end;
    errno = 0;
    *number = strtoull(optarg, &end, 10);
    if (isdigit((unsigned char)*optarg) && !*end && errno == 0 && *number >= least && *number <= most)
        return true;
    return misused(options, "--%s needs a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", table[id].name,
                   least, most, optarg);
}

static bool read_count(uint32_t *count, const lrnn_options *options, option_id id, uint32_t least, uint32_t most) {
    uint64_t number;
    const bool is_valid = read_integer(&number, options, id, least, most);
    *count = (uint32_t)number;
    return is_valid;
}

static bool read_rate(lrnn_options *options) {
    char *end;
    const double rate = options->training.rate = strtod(optarg, &end);
    options->has_rate = true;
    return (end != optarg && !*end && isfinite(rate) && rate >= 0) ||
           misused(options, "--lr needs a number that is not negative, such as 0.01, not '%s'", optarg);
}

/* The place of the option's value among the names, or -1. */
static int choice_among(const char *const *names) {
    for (int i = 0; names[i]; i++)
        if (strcmp(names[i], optarg) == 0)
            return i;
    return -1;
}

static bool read_ground_format(lrnn_options *options, lrnn_ground_format format) {
    const lrnn_ground_format before = options->ground_format;
    if (before != LRNN_GROUND_TEXT && (before == LRNN_GROUND_DOT) != (format == LRNN_GROUND_DOT))
        return misused(options, "--dot goes with neither --counts nor --json");
    options->ground_format = before == LRNN_GROUND_JSON ? before : format;
    return true;
}

static bool apply_option(lrnn_options *options, option_id id) {
    switch (id) {
    case OPTION_OUTPUT:
        options->output = optarg;
        return true;
    case OPTION_FOLDS:
        return read_count(&options->folds, options, id, 2, MOST_FOLDS);
    case OPTION_EPOCHS:
        options->has_epochs = true;
        return read_count(&options->epochs, options, id, 0, INT32_MAX);
    case OPTION_RATE:
        return read_rate(options);
    case OPTION_OPTIMIZER:
        options->training.optimizer = choice_among(optimizer_names);
        return choice_among(optimizer_names) >= 0 || misused(options, "--optimizer is adam or sgd, not '%s'", optarg);
    case OPTION_BATCH:
        return read_count(&options->training.batch, options, id, 1, INT32_MAX);
    case OPTION_KEEP_ORDER:
        options->keeps_order = true;
        return true;
    case OPTION_LOSS:
        options->has_loss = true;
        options->training.loss = choice_among(loss_names);
        return choice_among(loss_names) >= 0 || misused(options, "--loss is mse, xent or logits, not '%s'", optarg);
    case OPTION_SHOW:
        options->show = optarg;
        return true;
    case OPTION_QUERY:
        options->explain.query = optarg;
        return true;
    case OPTION_EXAMPLE:
        return read_count(&options->explain.example, options, id, 1, INT32_MAX);
    case OPTION_ELEMENT:
        return read_count(&options->explain.limits.element, options, id, 1, INT32_MAX);
    case OPTION_DEPTH:
        return read_count(&options->explain.limits.depth, options, id, 1, INT32_MAX);
    case OPTION_BREADTH:
        return read_count(&options->explain.limits.breadth, options, id, 1, INT32_MAX);
    case OPTION_STEPS:
        return read_count(&options->explain.limits.steps, options, id, 1, INT32_MAX);
    case OPTION_FACTS:
        return read_count(&options->explain.limits.facts, options, id, 1, INT32_MAX);
    case OPTION_DOT:
        return read_ground_format(options, LRNN_GROUND_DOT);
    case OPTION_COUNTS:
        return read_ground_format(options, LRNN_GROUND_COUNTS);
    case OPTION_JSON:
        options->is_json = true;
        return read_ground_format(options, LRNN_GROUND_JSON);
    case OPTION_WEIGHTS:
        options->weights = optarg;
        return true;
    case OPTION_SEED:
        return read_integer(&options->seed, options, id, 0, UINT64_MAX);
    case OPTION_THREADS:
        return read_count(&options->training.threads, options, id, 1, MOST_THREADS);
    default:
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
    while (id < OPTION_COUNT && (strlen(table[id].name) != length || strncmp(table[id].name, name, length) != 0))
        id++;
    return id;
}

/* `code` is what getopt_long made of `word`. It would take an abbreviation, which a new option could break, and read
 * -optimizer as -o ptimizer; we refuse both. */
static bool read_word(lrnn_options *options, int code, const char *word) {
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
    if (!takes(options, table[id].commands))
        return misused(options, "%s has no option '%s'", commands[options->command].name, word);
    return apply_option(options, id);
}

static bool read_words(lrnn_options *options, int count, char **words) {
    struct option long_options[OPTION_COUNT + 1] = {0};
    for (int i = 0; i < OPTION_COUNT; i++)
        long_options[i] = (struct option){table[i].name, table[i].value != NULL, NULL, FIRST_LONG_CODE + i};
    for (int at = 1, code; (code = getopt_long(count, words, "-:o:W:", long_options, NULL)) != -1; at = optind)
        if (!read_word(options, code, words[at]))
            return false;
    for (int at = optind; at < count; at++)
        if (!read_operand(options, words[at]))
            return false;
    if (takes(options, WITH_DATA) && !options->data)
        return misused(options, "%s needs DATA: an examples file, or a data folder", commands[options->command].name);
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
        return misused(options, "a command must come first: train, predict, eval, cv, ground or weights");
    return unknown(options, "command", word, "", nearest.name);
}

static bool asks_for_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static uint32_t processor_count(void) {
#ifdef _OPENMP
    return omp_get_max_threads() < MOST_THREADS ? omp_get_max_threads() : MOST_THREADS;
#else
    return 1;
#endif
}

lrnn_options_outcome lrnn_read_options(lrnn_options *options, const lrnn_model *model, int count, char **arguments) {
    *options = (lrnn_options){.program = count > 0 ? arguments[0] : "model",
                              .training = {.optimizer = LRNN_ADAM, .threads = processor_count()}};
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
