/* A predictor as a program: the trainer's `predict`, with the weights built in. */
#include "base/machine.h"
#include "base/options.h"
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

static void print_predictor_help(const char *program, const lrnn_model *model, const lrnn_option *table) {
    printf("Usage: %s DATA [OPTION...]\n\n"
           "Prints each query's example, atom and value under the template %s.\n"
           "DATA is an examples file, an examples file and a queries file, or a data folder.\n"
           "'-' is standard input, whose examples are answered as they arrive.\n\n",
           program, model->name);
    lrnn_print_options(stdout, table);
    printf(LRNN_WARNING_OPTIONS_HELP "\nExample:\n  %s new.txt --json\n", program);
}

static void read_limit(uint64_t *limit, lrnn_error *error, const char *name, const char *text) {
    if (text && !lrnn_read_size(limit, text))
        lrnn_fail(error, LRNN_BAD_INPUT, "'%s' takes a positive number, not '%s'", name, text);
}

/* --seed and --threads are taken as the trainer takes them, but change no prediction. */
static bool read_predictor_arguments(predictor_run *run, const lrnn_model *model, char *const *words) {
    const char *memory = NULL, *groundings = NULL, *seed = NULL, *threads = NULL;
    const lrnn_option table[] = {
        {"--json", NULL, "print JSON", .flag = &run->is_json},
        {"--max-memory", "SIZE", "as in 500M or 8G; default: from the machine", .text = &memory, .overrides = true},
        {"--max-groundings", "N", "of one example; default: from the machine", .text = &groundings, .overrides = true},
        {"--seed", "S", .text = &seed, .overrides = true},
        {"--threads", "N", .text = &threads, .overrides = true},
        {"--weights", "FILE", .refusal = "the weights are built in; for others, make the predictor again with"},
        {"-W", "NAME", .each = lrnn_set_warning_level, .user = &run->warnings},
        {.text = &run->data},
        {.text = &run->queries},
        {.refusal = "DATA is at most two files"},
        {0}};
    if ((run->shows_help = lrnn_asks_for_help(words))) {
        print_predictor_help(run->program, model, table);
        return true;
    }
    lrnn_read_command_line(&run->error, run->program, table, words);
    read_limit(&run->most_bytes, &run->error, "--max-memory", memory);
    read_limit(&run->most_groundings, &run->error, "--max-groundings", groundings);
    read_limit(&(uint64_t){0}, &run->error, "--threads", threads);
    if (!run->data)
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
    lrnn_warn_of_data(&ws->heap, model, usage, give_data_warning, run);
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
    if (!read_predictor_arguments(&run, predictor->model, arguments + (count > 0))) {
        fprintf(stderr, "%s: error: %s\nTry '%s --help'.\n", run.program, run.error.message, run.program);
        return PREDICTOR_BAD_USAGE;
    }
    if (!run.shows_help)
        predict_within_budget(&run, predictor);
    if (fflush(stdout) != 0 || ferror(stdout))
        lrnn_fail(&run.error, LRNN_IO_ERROR, "cannot write to standard output: %s", strerror(errno));
    if (run.error.status != LRNN_OK)
        lrnn_print_error(run.program, &run.error);
    return run.error.status == LRNN_OK ? PREDICTOR_DONE : PREDICTOR_BAD_INPUT;
}
