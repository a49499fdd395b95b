/* Reads a command line by a table of options, which also gives the help and the suggestions for a typo.
 *
 *     const lrnn_option table[] = {
 *         {"--output", "FILE", "where to save it", .alias = "-o", .text = &output},
 *         {"--json", NULL, "print JSON", .flag = &is_json},
 *         {.text = &input},
 *         {0}};
 *     lrnn_read_command_line(&error, "tool", table, argv + 1);
 *
 * A value follows as the next word, or as in --output=FILE and -oFILE. No option may be abbreviated, since a new one
 * could break that. "-" is an operand, and so is every word after "--". */
#ifndef LRNN_OPTIONS_H
#define LRNN_OPTIONS_H

#include "base/memory.h"

#include <stdio.h>

/* A row without a name takes operands: the first such row whose `text` is still NULL, or any other. */
typedef struct {
    const char *name;  /* with its dashes */
    const char *value; /* what stands for its value in the help; NULL if it takes none */
    const char *help;  /* NULL leaves it out of the help */
    const char *alias; /* a short name, or NULL */

    /* One of these four says what giving it does. */
    bool *flag;
    const char **text; /* gets the value, or `constant` if it takes none */
    bool (*each)(void *user, lrnn_error *error, const char *value);
    const char *refusal; /* why it cannot be given here; for an option, a phrase that its name completes */

    void *user;
    const char *constant;
    bool overrides; /* a second text replaces the first, with a note. Else it is an error: both may have been meant */
} lrnn_option;

/* Whether -h or --help is among the words, which end with NULL. */
bool lrnn_asks_for_help(char *const *words);

/* The table ends with a row of zeros. Texts point into the words. `program` is for notes on standard error. */
bool lrnn_read_command_line(lrnn_error *error, const char *program, const lrnn_option *table, char *const *words);

void lrnn_print_options(FILE *out, const lrnn_option *table);

/* Fails with "unknown KIND 'WORD'", and suggests the nearest name, after `prefix`, unless that is NULL. */
bool lrnn_refuse_unknown(lrnn_error *error, const char *kind, const char *word, const char *prefix,
                         const char *nearest);

/* Reads a whole number within bounds. The error starts with `name`. */
bool lrnn_read_count(uint64_t *count, lrnn_error *error, const char *name, const char *text, uint64_t least,
                     uint64_t most);

#endif
