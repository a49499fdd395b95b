/* Signs that a template and its data do not fit each other. Most often the cause is a typo. */
#ifndef LRNN_DATA_WARNINGS_H
#define LRNN_DATA_WARNINGS_H

#include "data/dataset.h"

typedef enum {
    LRNN_WARN_MISSING_PREDICATE,
    LRNN_WARN_UNREAD_PREDICATE,
    LRNN_WARN_UNFIRED_RULE,
    LRNN_WARN_UNREACHED_WEIGHT,
    LRNN_WARN_UNDERIVABLE_QUERY,
    LRNN_DATA_WARNING_COUNT
} lrnn_data_warning;

/* As in -Wno-NAME, such as "unfired-rule". */
const char *lrnn_data_warning_name(lrnn_data_warning kind);

/* `place` is "file:line:column", "file:line" or "file". `text` is one line, without "warning:" or the name. */
typedef void lrnn_warning_printer(void *user, lrnn_data_warning kind, const char *place, const char *text);

/* Words a few warnings of each kind, then one that counts the rest. False if memory runs out. */
bool lrnn_warn_of_data(lrnn_heap *heap, const lrnn_model *model, const lrnn_dataset *dataset,
                       lrnn_warning_printer *print, void *user);

#endif
