/* A predictor as a program: the trainer's `predict`, with the weights built in. */
#include "base/machine.h"
#include "data/folder.h"
#include "predict/predictor.h"
#include "predict/usage.h"

#include <errno.h>
#include <string.h>

enum { PREDICTOR_DONE, PREDICTOR_BAD_INPUT, PREDICTOR_BAD_USAGE };

typedef struct {
    const char *program, *data, *queries;
    bool is_json, shows_help;
    uint64_t most_bytes, most_groundings;
    lrnn_warning_levels warnings;
    lrnn_error error;
} predictor_run;

static void print_predictor_help(const char *program, const lrnn_model *model) {
    printf("Usage: %s DATA [OPTION...]\n\n"
           "Prints each query's example, atom and value under the template %s.\n"
           "DATA is an examples file, an examples file and a queries file, or a data folder.\n"
           "'-' is standard input, whose examples are answered as they arrive.\n\n"
           "  --json              print JSON\n"
           "  --max-memory SIZE   as in 500M or 8G; default: from the machine\n"
           "  --max-groundings N  of one example; default: from the machine\n"
           "  -WNAME, -Wno-NAME   show or silence a warning\n"
           "  -Werror[=NAME]      make all warnings, or one, an error\n"
           "  -h, --help          print this help\n\n"
           "Example:\n  %s new.txt --json\n",
           program, model->name, program);
}

/* What follows `prefix`, or NULL. */
static const char *text_after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static bool names_option(const char *word, const char *option) {
    const char *rest = text_after(word, option);
    return rest && (*rest == '\0' || *rest == '=');
}

static void set_warning_level(predictor_run *run, const char *word) {
    const char *silenced = text_after(word, "-Wno-"), *fatal = text_after(word, "-Werror=");
    const char *name = silenced ? silenced : fatal ? fatal : word + strlen("-W");
    int warning = 0;
    while (warning < LRNN_WARNING_COUNT && strcmp(lrnn_warning_name(warning), name) != 0)
        warning++;
    if (warning == LRNN_WARNING_COUNT)
        lrnn_fail(&run->error, LRNN_BAD_INPUT, "unknown warning '%s'", name);
    else
        run->warnings.levels[warning] = silenced ? LRNN_LEVEL_SILENT : fatal ? LRNN_LEVEL_ERROR : LRNN_LEVEL_SHOWN;
}

/* Returns how many further words it takes. With no `limit`, the value is passed over. */
static int read_option_value(predictor_run *run, uint64_t *limit, const char *word, const char *next) {
    const char *sign = strchr(word, '='), *value = sign ? sign + 1 : next;
    const uint64_t before = limit ? *limit : 0;
    if (!value)
        lrnn_fail(&run->error, LRNN_BAD_INPUT, "'%s' needs a value", word);
    else if (limit && !lrnn_read_size(limit, value))
        lrnn_fail(&run->error, LRNN_BAD_INPUT, "'%.*s' takes a positive number, not '%s'", (int)strcspn(word, "="),
                  word, value);
    else if (before && before != *limit)
        fprintf(stderr, "%s: note: %.*s is given twice, and '%s' overrides the first\n", run->program,
                (int)strcspn(word, "="), word, value);
    return !sign;
}

/* Likewise. --seed and --threads change no prediction. */
static int read_predictor_option(predictor_run *run, const char *word, const char *next) {
    if (names_option(word, "--seed"))
        return read_option_value(run, NULL, word, next);
    if (names_option(word, "--threads"))
        return read_option_value(run, &(uint64_t){0}, word, next);
    if (names_option(word, "--max-memory"))
        return read_option_value(run, &run->most_bytes, word, next);
    if (names_option(word, "--max-groundings"))
        return read_option_value(run, &run->most_groundings, word, next);
    if (strcmp(word, "--json") == 0)
        run->is_json = true;
    else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        run->shows_help = true;
    else if (strcmp(word, "-Werror") == 0)
        run->warnings.are_errors = true;
    else if (text_after(word, "-W"))
        set_warning_level(run, word);
    else if (names_option(word, "--weights"))
        lrnn_fail(&run->error, LRNN_BAD_INPUT, "the weights are built in; for others, make the predictor again");
    else
        lrnn_fail(&run->error, LRNN_BAD_INPUT, "unknown option '%s'", word);
    return 0;
}

static bool read_predictor_arguments(predictor_run *run, int count, char **words) {
    bool takes_options = true;
    for (int i = 1; i < count; i++) {
        if (takes_options && strcmp(words[i], "--") == 0)
            takes_options = false;
        else if (takes_options && words[i][0] == '-' && words[i][1])
            i += read_predictor_option(run, words[i], words[i + 1]);
        else if (run->queries)
            lrnn_fail(&run->error, LRNN_BAD_INPUT, "unexpected '%s': DATA is at most two files", words[i]);
        else
            *(run->data ? &run->queries : &run->data) = words[i];
    }
    if (!run->data && !run->shows_help)
        lrnn_fail(&run->error, LRNN_BAD_INPUT, "no data is given; '-' stands for standard input");
    return run->error.status == LRNN_OK;
}

static void give_warning(predictor_run *run, int warning, const char *place, const char *text) {
    if (!lrnn_print_warning(&run->warnings, warning, place, text))
        lrnn_fail(&run->error, LRNN_BAD_INPUT, "stopped, because -Werror makes a warning an error");
}

static void give_data_warning(void *run, lrnn_data_warning kind, const char *place, const char *text) {
    give_warning(run, (int)kind, place, text);
}

static void warn_of_predicted_data(predictor_run *run, lrnn_workspace *ws) {
    const lrnn_model *model = ws->predictor->model;
    lrnn_usage *usage = &ws->loader.usage;
    for (uint32_t rule = 0; rule < model->rule_count; rule++)
        usage->fired.items[rule] = lrnn_rule_fired(ws->loader.grounder, rule);
    lrnn_warn_of_data(&ws->heap, model, &(lrnn_dataset){.usage = usage}, give_data_warning, run);
    if (ws->untrained_count > 0)
        give_warning(run, LRNN_WARN_UNSEEN_EMBEDDING, run->program,
                     "some embedded atoms were never seen in training, so their weights are zero");
    lrnn_check_facts_are_read(&ws->heap.error, model, usage);
}

static void predict_data(predictor_run *run, lrnn_workspace *ws) {
    lrnn_data_layout layout;
    if (lrnn_find_data(&layout, &ws->heap, run->data, run->queries)) {
        const lrnn_data_files *files = layout.split.test.examples ? &layout.split.test : &layout.split.train;
        if (!files->examples)
            lrnn_fail(&run->error, LRNN_BAD_INPUT, "%s has no training or test files of its own", run->data);
        else if (lrnn_check_recipe(&run->error, files->examples, lrnn_recipe_of(files->examples),
                                   ws->predictor->recipe) &&
                 lrnn_stream_predictions(stdout, ws, files, run->is_json))
            warn_of_predicted_data(run, ws);
    }
    lrnn_data_layout_free(&layout, &ws->heap);
    if (ws->heap.error.status != LRNN_OK)
        run->error = ws->heap.error;
}

static void predict_within_budget(predictor_run *run, const lrnn_predictor *predictor) {
    lrnn_budget budget = {.memory_option = "--max-memory", .groundings_option = "--max-groundings"};
    lrnn_set_budget(&budget, lrnn_machine_bytes(), run->most_bytes, run->most_groundings);
    lrnn_workspace *ws = lrnn_workspace_new(predictor, (lrnn_allocator){.budget = &budget});
    if (ws)
        predict_data(run, ws);
    else
        lrnn_fail(&run->error, LRNN_NO_MEMORY, "out of memory%s", run->most_bytes ? " (--max-memory)" : "");
    lrnn_workspace_free(ws);
}

int lrnn_predictor_main(const lrnn_predictor *predictor, int count, char **arguments) {
    predictor_run run = {.program = count > 0 ? arguments[0] : "predictor"};
    /* New data may be a single example, which cannot be expected to use every rule. */
    run.warnings.levels[LRNN_WARN_UNFIRED_RULE] = run.warnings.levels[LRNN_WARN_UNREACHED_WEIGHT] = LRNN_LEVEL_SILENT;
    if (!read_predictor_arguments(&run, count, arguments)) {
        fprintf(stderr, "%s: error: %s\nTry '%s --help'.\n", run.program, run.error.message, run.program);
        return PREDICTOR_BAD_USAGE;
    }
    if (run.shows_help)
        print_predictor_help(run.program, predictor->model);
    else
        predict_within_budget(&run, predictor);
    if (fflush(stdout) != 0 || ferror(stdout))
        lrnn_fail(&run.error, LRNN_IO_ERROR, "cannot write to standard output: %s", strerror(errno));
    if (run.error.status != LRNN_OK)
        lrnn_print_error(run.program, &run.error);
    return run.error.status == LRNN_OK ? PREDICTOR_DONE : PREDICTOR_BAD_INPUT;
}
