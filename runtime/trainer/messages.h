/* The trainer's warnings and errors, on standard error. */
#ifndef LRNN_MESSAGES_H
#define LRNN_MESSAGES_H

#include "data/warnings.h"

/* Numbered on from those of the data. */
enum { LRNN_WARN_UNSEEN_EMBEDDING = LRNN_DATA_WARNING_COUNT, LRNN_WARNING_COUNT };

const char *lrnn_warning_name(int warning);

typedef enum { LRNN_LEVEL_DEFAULT, LRNN_LEVEL_SILENT, LRNN_LEVEL_SHOWN, LRNN_LEVEL_ERROR } lrnn_warning_level;

typedef struct {
    lrnn_warning_level levels[LRNN_WARNING_COUNT];
    bool are_errors; /* all that are shown */
} lrnn_warning_levels;

/* Returns false if it is an error. */
bool lrnn_print_warning(const lrnn_warning_levels *warnings, int warning, const char *place, const char *text);

/* A message with no place of its own gets the program's name. */
void lrnn_print_error(const char *program, const lrnn_error *error);

#endif
