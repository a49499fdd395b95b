/* One compilation: it owns every node and source file, and collects the diagnostics. */
#ifndef LRNNC_CONTEXT_H
#define LRNNC_CONTEXT_H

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

/* Everything these return lives until the context is freed. Memory is zeroed. */
void *context_alloc(context *ctx, size_t size);
#define context_new(ctx, type, count) ((type *)context_alloc(ctx, sizeof(type) * (size_t)(count)))
GPtrArray *context_list(context *ctx);
GArray *context_array(context *ctx, size_t element_size);
const char *context_format(context *ctx, const char *format, ...) G_GNUC_PRINTF(2, 3);
void *context_own(context *ctx, void *object, GDestroyNotify destroy);

place context_place(const context *ctx, span where);

void report_error(context *ctx, span where, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Belongs to the error or warning reported last. */
void report_note(context *ctx, span where, const char *format, ...) G_GNUC_PRINTF(3, 4);

#endif
