/* One compilation: it owns every node and source file, and collects the diagnostics. */
#ifndef LRNNC_CONTEXT_H
#define LRNNC_CONTEXT_H

#include "base/lists.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct context context;

/* Bytes [start, end) of a source file. */
typedef struct {
    uint32_t file, start, end;
} span;

typedef struct {
    const char *path; /* as messages show it */
    uint32_t line, column;
} place;

context *context_create(void);
void context_free(context *ctx);

/* Everything these return lives until the context is freed. Memory is zeroed. */
void *context_alloc(context *ctx, size_t size);
#define context_new(ctx, type, count) ((type *)context_alloc(ctx, sizeof(type) * (size_t)(count)))
GPtrArray *context_list(context *ctx);
GArray *context_array(context *ctx, size_t element_size);
const char *context_format(context *ctx, const char *format, ...) G_GNUC_PRINTF(2, 3);
void *context_own(context *ctx, void *object, GDestroyNotify destroy);

/* A table from strings, which it borrows. */
GHashTable *context_map(context *ctx);
/* Frees the string and returns its text. */
const char *context_take(context *ctx, GString *string);

typedef struct {
    const char *path;
    const char *text; /* NULL for a file that is only mentioned */
    uint32_t length;
} source_file;

/* Borrows both strings. Returns the span of the whole text. */
span context_add_source(context *ctx, const char *path, const char *text, uint32_t length);
/* A span that stands for a line of a file that is not kept, or with line 0 for all of it. */
span context_mention(context *ctx, const char *path, uint32_t line);
const source_file *context_source(const context *ctx, uint32_t file);
uint32_t context_source_count(const context *ctx);
const char *context_text(context *ctx, span where);

/* Leads back from a source that schemas wrote. `origin` gives the place in the schema that wrote a span, and `explain`
 * a note on which instance it is, or NULL. */
typedef struct {
    span (*origin)(const void *user, span where);
    const char *(*explain)(context *ctx, const void *user, span where);
    const void *user;
} source_tracer;

void context_trace_source(context *ctx, uint32_t file, source_tracer tracer);
/* These ask the tracer. For a source without one, they return `where` itself and NULL. */
span context_origin(const context *ctx, span where);
const char *context_explain(context *ctx, span where);

/* Of the origin of `where`. Lines and columns count from 1, columns in characters. */
place context_place(const context *ctx, span where);
/* The line on which `where` starts, without its end. */
span context_line(const context *ctx, span where);

/* The index of the last item that starts at or before `offset`. Each begins with its start, a uint32_t, and they are in
 * that order. */
guint last_starting_by(const GArray *items, uint32_t offset);

/* What diagnostics.c keeps. */
struct diagnostics **context_diagnostics(context *ctx);

void report_error(context *ctx, span where, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Belongs to the error or warning reported last. */
void report_note(context *ctx, span where, const char *format, ...) G_GNUC_PRINTF(3, 4);

#endif
