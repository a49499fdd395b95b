/* The trainer's commands, and the options of each. Those of learning come from the table of base/settings.h. */
#include "cli/options.h"

#include "base/options.h"
#include "base/text.h"

#include <string.h>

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
    {"describe", "", "Print the template's predicates, rules and options, as JSON", "> model.json"},
};

enum {
    IN_TRAIN = 1 << LRNN_COMMAND_TRAIN,
    IN_EVAL = 1 << LRNN_COMMAND_EVAL,
    IN_CV = 1 << LRNN_COMMAND_CV,
    IN_GROUND = 1 << LRNN_COMMAND_GROUND,
    IN_PREDICT = 1 << LRNN_COMMAND_PREDICT,
    IN_EXPLAIN = 1 << LRNN_COMMAND_EXPLAIN,
    IN_PRUNE = 1 << LRNN_COMMAND_PRUNE,
    IN_DESCRIBE = 1 << LRNN_COMMAND_DESCRIBE,
    IN_FITTING = IN_TRAIN | IN_CV | IN_PRUNE,
    IN_ALL = (1 << LRNN_COMMAND_COUNT) - 1,
    IN_APPLYING = IN_ALL & ~(IN_TRAIN | IN_CV | IN_GROUND | IN_DESCRIBE),
    WITH_DATA = IN_ALL & ~(1 << LRNN_COMMAND_WEIGHTS | IN_DESCRIBE),
};

static const char data_help[] = "DATA is an examples file, an examples file and a queries file, or a data folder.\n";

enum { MOST_OPTIONS = LRNN_SETTING_COUNT + 40, EXPLAIN_COUNTS = 6 };

/* One command's table of options, and the texts that are read as values once all are known. */
typedef struct {
    lrnn_options *options;
    lrnn_option table[MOST_OPTIONS];
    uint32_t count;
    char setting_names[LRNN_SETTING_COUNT][32], refusal[32];
    const char *settings[LRNN_SETTING_COUNT], *explain_counts[EXPLAIN_COUNTS], *tolerance, *member, *top;
    bool wants_dot, wants_counts;
} command_line;

static bool takes(const lrnn_options *options, unsigned command_set) {
    return command_set >> options->command & 1;
}

/* ---- The table ---- */

/* The other commands have a row for it too, which refuses it by name. */
static void add_option(command_line *line, unsigned command_set, lrnn_option row) {
    if (!takes(line->options, command_set))
        row = (lrnn_option){.name = row.name, .value = row.value, .alias = row.alias, .refusal = line->refusal};
    line->table[line->count++] = row;
}

static void add_text(command_line *line, unsigned command_set, const char **text, const char *name, const char *value,
                     const char *help) {
    add_option(line, command_set, (lrnn_option){name, value, help, .text = text});
}

static void add_flag(command_line *line, unsigned command_set, bool *flag, const char *name, const char *help) {
    add_option(line, command_set, (lrnn_option){name, NULL, help, .flag = flag});
}

static void add_own_options(command_line *line) {
    lrnn_options *o = line->options;
    const char **counts = line->explain_counts;
    add_option(line, IN_TRAIN | IN_PRUNE,
               (lrnn_option){"--output", "FILE", "where to save the result", "-o", .text = &o->output});
    add_text(line, IN_FITTING, &o->init_from, "--init-from", "FILE",
             "start from another template's weights that match");
    add_text(line, IN_FITTING, &o->query_weights, "--query-weights", "FILE",
             "a factor for each query's loss, one a line");
    add_text(line, IN_CV, &o->splits, "--splits", "FILE", "the folds, as lists of query numbers in JSON");
    add_text(line, IN_PREDICT, &line->top, "--top", "K", "of a query with a variable, print the K best answers");
    add_text(line, IN_EVAL | IN_PREDICT, &o->known, "--known", "QUERIES", "true atoms for ranks or --top to pass over");
    add_text(line, IN_TRAIN | IN_CV, &o->log, "--log", "FILE",
             "write each epoch's losses: CSV for *.csv, else JSON lines");
    add_text(line, IN_PRUNE, &line->tolerance, "--tolerance", "X", "how much of the score may be lost; default: 0.01");
    add_flag(line, 1 << LRNN_COMMAND_WEIGHTS | IN_PREDICT, &o->is_csv, "--csv",
             takes(o, IN_PREDICT) ? "for imported tables: print each row's key, class and probability"
                                  : "print a row for each element of each weight");
    add_flag(line, IN_EXPLAIN, &o->shows_columns, "--columns", "rank the imported tables and columns by importance");
    add_text(line, IN_PREDICT, &o->show, "--show", "P", "print the atoms of P, P/2 or P(a,X) instead of the queries");
    add_flag(line, IN_PREDICT, &o->shows_spread, "--spread", "add the standard deviation among an ensemble's members");
    add_text(line, IN_EXPLAIN, &o->explain.query, "--query", "ATOM", "any atom; default: the example's own queries");
    add_text(line, IN_EXPLAIN, &counts[0], "--example", "N", "counted from 1; default: the first that has the query");
    add_text(line, IN_EXPLAIN, &counts[1], "--element", "K", "of a vector, from 1; default: the largest");
    add_text(line, IN_EXPLAIN, &counts[2], "--depth", "N", "how many rules deep; default: 10");
    add_text(line, IN_EXPLAIN, &counts[3], "--breadth", "N", "groundings of one atom; default: 3, or 10 failing rules");
    add_text(line, IN_EXPLAIN, &counts[4], "--steps", "N",
             "groundings in all, roughly; default: 12, or 30 failing rules");
    add_text(line, IN_EXPLAIN, &counts[5], "--facts", "N", "how many facts to rank; default: 10");
    add_flag(line, IN_GROUND | IN_EXPLAIN, &line->wants_dot, "--dot", "print graphs for Graphviz");
    add_flag(line, IN_GROUND, &line->wants_counts, "--counts", "print only the counts");
    add_flag(line, WITH_DATA, &o->is_json, "--json", "print JSON");
    add_text(line, IN_ALL & ~IN_DESCRIBE, &o->weights, "--weights", "FILE",
             "start from saved weights, not from the template's");
    add_text(line, IN_ALL & ~IN_DESCRIBE, &line->member, "--member", "N",
             "take only this member of an ensemble, from 1");
    add_flag(line, IN_ALL, &o->shows_timings, "--timings", "print the time taken to standard error, as JSON");
}

static unsigned commands_of_setting(lrnn_setting setting) {
    const unsigned uses = lrnn_setting_at(setting)->uses;
    return (uses & LRNN_FOR_TRAINING ? IN_FITTING : 0) | (uses & LRNN_FOR_SCORING ? IN_EVAL : 0) |
           (uses & LRNN_FOR_FOLDS ? IN_CV : 0) |
           (uses & LRNN_FOR_NETWORKS ? WITH_DATA & ~(IN_GROUND | IN_EXPLAIN) : 0) |
           (uses & LRNN_FOR_CHECKPOINTS ? IN_TRAIN : 0) | (uses & LRNN_FOR_APPLYING ? IN_APPLYING : 0) |
           (uses & LRNN_FOR_ALL ? IN_ALL : 0);
}

/* A later setting overrides an earlier one, as scripts expect, unless it names files or weights. */
static void add_setting(command_line *line, lrnn_setting setting, lrnn_option row) {
    row.text = &line->settings[setting];
    row.overrides =
        setting != LRNN_SETTING_FREEZE && setting != LRNN_SETTING_CACHE && setting != LRNN_SETTING_CHECKPOINT;
    add_option(line, commands_of_setting(setting), row);
}

static void add_settings(command_line *line) {
    for (lrnn_setting setting = 0; setting < LRNN_SETTING_COUNT; setting++) {
        const lrnn_setting_info *info = lrnn_setting_at(setting);
        snprintf(line->setting_names[setting], sizeof *line->setting_names, "--%s", info->name);
        add_setting(line, setting,
                    (lrnn_option){line->setting_names[setting], info->value, info->help, .constant = "true"});
    }
    add_setting(line, LRNN_SETTING_SHUFFLE,
                (lrnn_option){"--no-shuffle", NULL, "train on the queries in file order", .constant = "false"});
    add_setting(line, LRNN_SETTING_RANK, (lrnn_option){"--no-rank", NULL, "leave out the ranks", .constant = "false"});
}

static bool read_warning_option(void *user, lrnn_error *error, const char *value) {
    command_line *line = user;
    if (strcmp(value, "no-random-weights") != 0)
        return lrnn_set_warning_level(&line->options->warnings, error, value);
    line->settings[LRNN_SETTING_RANDOM_WEIGHTS] = "true"; /* who silences the complaint has asked for them */
    return true;
}

static void make_table(command_line *line) {
    lrnn_options *o = line->options;
    snprintf(line->refusal, sizeof line->refusal, "%s has no option", commands[o->command].name);
    add_own_options(line);
    add_settings(line);
    add_option(line, IN_ALL, (lrnn_option){"-W", "NAME", .each = read_warning_option, .user = line});
    if (takes(o, WITH_DATA)) {
        add_option(line, IN_ALL, (lrnn_option){.text = &o->data});
        add_option(line, IN_ALL, (lrnn_option){.text = &o->queries});
    }
    const char *surplus = takes(o, WITH_DATA)     ? "DATA is at most two files"
                          : takes(o, IN_DESCRIBE) ? "describe takes no data"
                                                  : "name a weights file with --weights";
    add_option(line, IN_ALL, (lrnn_option){.refusal = surplus});
}

/* ---- Help ---- */

static void print_overview(const char *program, const lrnn_model *model) {
    printf("Usage: %s COMMAND [DATA] [OPTION...]\n\nThe trainer of the template %s.\n\n", program, model->name);
    for (int i = 0; i < LRNN_COMMAND_COUNT; i++)
        printf("  %-9s%s\n  %-9s  %s %s %s\n", commands[i].name, commands[i].summary, "", program, commands[i].name,
               commands[i].example);
    printf("\n%s'%s COMMAND --help' lists a command's options.\n", data_help, program);
}

static void print_command_help(const command_line *line) {
    const lrnn_options *options = line->options;
    const char *name = commands[options->command].name, *usage = commands[options->command].usage;
    printf("Usage: %s %s %s%s[OPTION...]\n\n%s.\n%s\n", options->program, name, usage, *usage ? " " : "",
           commands[options->command].summary, takes(options, WITH_DATA) ? data_help : "");
    lrnn_print_options(stdout, line->table);
    printf(LRNN_WARNING_OPTIONS_HELP "\nWarnings:\n");
    for (int i = 0; i < LRNN_WARNING_COUNT; i++)
        printf("  %s\n", lrnn_warning_name(i));
    printf("\nExample:\n  %s %s %s\n", options->program, name, commands[options->command].example);
}

/* ---- Values ---- */

static bool read_settings(command_line *line, lrnn_error *error) {
    lrnn_error cause = {0};
    for (lrnn_setting i = 0; i < LRNN_SETTING_COUNT; i++)
        if (line->settings[i] &&
            !lrnn_set_setting(&line->options->settings, &cause, lrnn_setting_at(i)->name, line->settings[i]))
            return lrnn_fail(error, LRNN_BAD_INPUT, "--%s", cause.message);
    const char *rest = line->tolerance;
    if (rest && !(lrnn_next_listed_number(&line->options->tolerance, &rest) && !*rest))
        return lrnn_fail(error, LRNN_BAD_INPUT,
                         "--tolerance needs a number that is not negative, such as 0.01, not '%s'", line->tolerance);
    if (line->top && !lrnn_read_count(&line->options->top, error, "--top", line->top, 1, INT32_MAX))
        return false;
    return !line->member ||
           lrnn_read_count(&line->options->member, error, "--member", line->member, 1, LRNN_MOST_MEMBERS);
}

static bool read_explain_counts(command_line *line, lrnn_error *error) {
    static const char *const names[EXPLAIN_COUNTS] = {"--example", "--element", "--depth",
                                                      "--breadth", "--steps",   "--facts"};
    lrnn_explain_limits *limits = &line->options->explain.limits;
    uint32_t *const fields[EXPLAIN_COUNTS] = {&line->options->explain.example,
                                              &limits->element,
                                              &limits->depth,
                                              &limits->breadth,
                                              &limits->steps,
                                              &limits->facts};
    for (int i = 0; i < EXPLAIN_COUNTS; i++) {
        uint64_t count = 0;
        if (line->explain_counts[i] && !lrnn_read_count(&count, error, names[i], line->explain_counts[i], 1, INT32_MAX))
            return false;
        *fields[i] = (uint32_t)count;
    }
    return true;
}

/* What is wrong with the options as a whole, or NULL. */
static const char *find_conflict(const command_line *line) {
    const lrnn_options *o = line->options;
    if (line->wants_dot && (line->wants_counts || o->is_json))
        return "--dot goes with neither --counts nor --json";
    if (o->log && o->output && strcmp(o->log, o->output) == 0)
        return "--log and -o name the same file";
    if (o->shows_spread && o->show)
        return "--spread is of the queries, so it does not go with --show";
    if (takes(o, IN_PREDICT) && o->is_csv && (o->is_json || o->show || o->shows_spread))
        return "--csv goes with none of --json, --show and --spread";
    if (o->shows_columns && (o->explain.query || line->wants_dot))
        return "--columns is of all queries, so it goes with neither --query nor --dot";
    if (o->splits && o->settings.folds)
        return "--splits has its own folds, so it does not go with --folds";
    if (takes(o, IN_PRUNE) && !o->output)
        return "prune needs -o FILE, to save the smaller template";
    return takes(o, IN_TRAIN) && !o->output ? "train needs -o FILE, to save the weights" : NULL;
}

static bool read_words(command_line *line, lrnn_error *error, char *const *words) {
    lrnn_options *o = line->options;
    if (!lrnn_read_command_line(error, o->program, line->table, words) || !read_settings(line, error) ||
        !read_explain_counts(line, error))
        return false;
    o->ground_format = line->wants_dot      ? LRNN_GROUND_DOT
                       : o->is_json         ? LRNN_GROUND_JSON
                       : line->wants_counts ? LRNN_GROUND_COUNTS
                                            : LRNN_GROUND_TEXT;
    if (takes(o, WITH_DATA) && !o->data)
        return lrnn_fail(error, LRNN_BAD_INPUT, "%s needs DATA: an examples file, or a data folder",
                         commands[o->command].name);
    return !find_conflict(line) || lrnn_fail(error, LRNN_BAD_INPUT, "%s", find_conflict(line));
}

/* ---- The line ---- */

static bool read_command(lrnn_options *options, lrnn_error *error, const char *word) {
    lrnn_nearest nearest = {.wanted = word};
    for (options->command = 0; options->command < LRNN_COMMAND_COUNT; options->command++) {
        if (strcmp(commands[options->command].name, word) == 0)
            return true;
        lrnn_consider_name(&nearest, commands[options->command].name, 0);
    }
    if (*word == '\0' || *word == '-')
        return lrnn_fail(
            error, LRNN_BAD_INPUT,
            "a command must come first: train, predict, eval, cv, ground, explain, weights, prune or describe");
    return lrnn_refuse_unknown(error, "command", word, "", nearest.name);
}

static lrnn_options_outcome report_bad_usage(const lrnn_options *options, const lrnn_error *error) {
    const bool has_command = options->command < LRNN_COMMAND_COUNT;
    fprintf(stderr, "%s: error: %s\nTry '%s%s%s --help'.\n", options->program, error->message, options->program,
            has_command ? " " : "", has_command ? commands[options->command].name : "");
    return LRNN_OPTIONS_BAD;
}

lrnn_options_outcome lrnn_read_options(lrnn_options *options, const lrnn_model *model, int count, char **arguments) {
    *options = (lrnn_options){.program = count > 0 ? arguments[0] : "model", .tolerance = 0.01};
    char *const first[] = {count > 1 ? arguments[1] : "", NULL};
    if (lrnn_asks_for_help(first) || strcmp(*first, "help") == 0) {
        print_overview(options->program, model);
        return LRNN_OPTIONS_HELPED;
    }
    lrnn_error error = {0};
    if (!read_command(options, &error, *first))
        return report_bad_usage(options, &error);
    command_line line = {.options = options};
    make_table(&line);
    if (lrnn_asks_for_help(arguments + 2)) {
        print_command_help(&line);
        return LRNN_OPTIONS_HELPED;
    }
    return read_words(&line, &error, arguments + 2) ? LRNN_OPTIONS_READY : report_bad_usage(options, &error);
}
