#include "trainer/messages.h"

#include <stdio.h>
#include <string.h>

const char *lrnn_warning_name(int warning) {
    return warning < LRNN_DATA_WARNING_COUNT ? lrnn_data_warning_name(warning) : "unseen-embedding";
}

bool lrnn_print_warning(const lrnn_warning_levels *warnings, int warning, const char *place, const char *text) {
    const lrnn_warning_level level = warnings->levels[warning];
    if (level == LRNN_LEVEL_SILENT)
        return true;
    const bool is_error = level == LRNN_LEVEL_ERROR || warnings->are_errors;
    fprintf(stderr, "%s: %s: %s [-W%s%s]\n", place, is_error ? "error" : "warning", text, is_error ? "error=" : "",
            lrnn_warning_name(warning));
    return !is_error;
}

void lrnn_print_error(const char *program, const lrnn_error *error) {
    if (strstr(error->message, ": error: "))
        fprintf(stderr, "%s\n", error->message);
    else
        fprintf(stderr, "%s: error: %s\n", program, error->message);
}
