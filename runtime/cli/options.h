/* The trainer's command line. */
#ifndef LRNN_CLI_OPTIONS_H
#define LRNN_CLI_OPTIONS_H

#include "base/settings.h"
#include "cli/print.h"
#include "predict/usage.h"

typedef enum {
    LRNN_COMMAND_TRAIN,
    LRNN_COMMAND_PREDICT,
    LRNN_COMMAND_EVAL,
    LRNN_COMMAND_CV,
    LRNN_COMMAND_GROUND,
    LRNN_COMMAND_EXPLAIN,
    LRNN_COMMAND_WEIGHTS,
    LRNN_COMMAND_PRUNE,
    LRNN_COMMAND_DESCRIBE,
    LRNN_COMMAND_COUNT
} lrnn_command;

/* What is not given is zero or NULL. */
typedef struct {
    const char *program;
    lrnn_command command;
    const char *data, *queries, *weights, *output;
    const char *init_from, *query_weights, *splits, *known, *log;
    double tolerance; /* has its default */
    lrnn_settings settings;
    uint64_t member;
    bool is_json, is_csv, shows_columns, shows_timings, shows_spread;
    lrnn_ground_format ground_format;
    lrnn_explain_options explain;
    const char *show;
    uint64_t top;
    lrnn_warning_levels warnings;
} lrnn_options;

typedef enum { LRNN_OPTIONS_READY, LRNN_OPTIONS_HELPED, LRNN_OPTIONS_BAD } lrnn_options_outcome;

/* Prints the help if it is asked for, and the fault if there is one. Borrows the arguments. */
lrnn_options_outcome lrnn_read_options(lrnn_options *options, const lrnn_model *model, int count, char **arguments);

#endif
