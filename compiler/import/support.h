/* Messages and memory. The importer is a short run: what it reads lives until its end. */
#ifndef IMPORTER_SUPPORT_H
#define IMPORTER_SUPPORT_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define NO_ROW UINT32_MAX

/* Goes through a GPtrArray, which must hold no NULL. */
#define FOR_EACH(type, item, list)                                                                                     \
    for (guint item##_index = 0; item##_index < (list)->len; item##_index++)                                           \
        for (__typeof__(type) *(item) = (list)->pdata[item##_index], *item##_once = (item); item##_once;               \
             item##_once = NULL)

/* These print to standard error. The place may be NULL. Bad input ends with status 1, bad usage with 2. */
_Noreturn void fail(const char *place, const char *format, ...) G_GNUC_PRINTF(2, 3);
_Noreturn void fail_usage(const char *format, ...) G_GNUC_PRINTF(1, 2);
void note(const char *place, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Reports bad input and goes on, so that one run shows all that is wrong. `subject` is what the error is about, such as
 * a column or a table, or NULL. Of the errors with one subject and one format, the first few are shown and the rest are
 * counted. */
void report_error(const void *subject, const char *place, const char *format, ...) G_GNUC_PRINTF(3, 4);
uint64_t error_count(void);

/* Ends the run with status 1 if an error was reported. Call it before a step that needs sound input. */
void stop_on_errors(void);

/* Marks memory as meant to last, and returns it. */
void *keep(void *memory);
#define NEW(type, count) ((type *)keep(g_malloc0_n((gsize)(count) + 1, sizeof(type))))
GPtrArray *new_list(void);
GHashTable *new_text_map(void);
char *text_of(const char *format, ...) G_GNUC_PRINTF(1, 2);
const char *text_of_count(uint32_t count);
char *keep_text(const char *text, size_t length);

/* A user's text, cut short and safe for a terminal or a comment. */
const char *shown(const char *text);

/* For qsort and g_ptr_array_sort. */
int compare_texts(const void *a, const void *b);

#endif
