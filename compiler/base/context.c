/* The memory and the sources of one compilation.
 *
 * Small objects are cut from zeroed blocks; anything else is listed with the function that frees it. Each source has an
 * index of its lines, which turns a span into a line and a column. */
#include "base/context.h"

#include "base/text.h"

#include <stdalign.h>
#include <stddef.h>
#include <string.h>

enum { BLOCK_SIZE = 1 << 16, BYTES_PER_COUNT = 256 };

typedef struct {
    void *object;
    GDestroyNotify destroy;
} owned_object;

typedef struct {
    source_file file;
    source_tracer tracer;
    GArray *line_starts;
    uint32_t
        *character_counts; /* the characters before every BYTES_PER_COUNT-th byte, so that long lines cost no more */
} indexed_source;

struct context {
    GArray *owned;
    char *spare;
    size_t spare_size;
    GPtrArray *sources; /* of indexed_source */
    struct diagnostics *diagnostics;
};

context *context_create(void) {
    context *ctx = g_new0(context, 1);
    ctx->owned = g_array_new(false, false, sizeof(owned_object));
    ctx->sources = context_list(ctx);
    return ctx;
}

void context_free(context *ctx) {
    for (guint i = ctx->owned->len; i-- > 0;) {
        const owned_object owned = g_array_index(ctx->owned, owned_object, i);
        owned.destroy(owned.object);
    }
    g_array_unref(ctx->owned);
    g_free(ctx);
}

void *context_own(context *ctx, void *object, GDestroyNotify destroy) {
    const owned_object owned = {object, destroy};
    g_array_append_val(ctx->owned, owned);
    return object;
}

void *context_alloc(context *ctx, size_t size) {
    size = (MAX(size, 1) + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (size > BLOCK_SIZE / 8)
        return context_own(ctx, g_malloc0(size), g_free);
    if (size > ctx->spare_size) {
        ctx->spare = context_own(ctx, g_malloc0(BLOCK_SIZE), g_free);
        ctx->spare_size = BLOCK_SIZE;
    }
    ctx->spare_size -= size;
    return ctx->spare + ctx->spare_size;
}

GPtrArray *context_list(context *ctx) {
    return context_own(ctx, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
}

GArray *context_array(context *ctx, size_t element_size) {
    return context_own(ctx, g_array_new(false, true, (guint)element_size), (GDestroyNotify)g_array_unref);
}

GHashTable *context_map(context *ctx) {
    return context_own(ctx, g_hash_table_new(g_str_hash, g_str_equal), (GDestroyNotify)g_hash_table_unref);
}

static const char *copy_text(context *ctx, const char *text, size_t length) {
    return memcpy(context_alloc(ctx, length + 1), text, length);
}

const char *context_take(context *ctx, GString *string) {
    const char *text = copy_text(ctx, string->str, string->len);
    g_string_free(string, true);
    return text;
}

const char *context_format(context *ctx, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return context_own(ctx, text, g_free);
}

static uint32_t characters_before(const indexed_source *source, uint32_t block, uint32_t offset) {
    uint32_t count = source->character_counts[block];
    for (uint32_t at = block * BYTES_PER_COUNT; at < offset; at++)
        count += !lrnn_continues_character(source->file.text[at]);
    return count;
}

span context_add_source(context *ctx, const char *path, const char *text, uint32_t length) {
    indexed_source *added = context_new(ctx, indexed_source, 1);
    added->file = (source_file){path, text, length};
    added->line_starts = context_array(ctx, sizeof(uint32_t));
    for (uint32_t at = 0; at <= length; at++)
        if (at == 0 || text[at - 1] == '\n' || (text[at - 1] == '\r' && (at == length || text[at] != '\n')))
            g_array_append_val(added->line_starts, at);
    added->character_counts = context_new(ctx, uint32_t, length / BYTES_PER_COUNT + 1);
    for (uint32_t i = 1; i <= length / BYTES_PER_COUNT; i++)
        added->character_counts[i] = characters_before(added, i - 1, i * BYTES_PER_COUNT);
    g_ptr_array_add(ctx->sources, added);
    return (span){ctx->sources->len - 1, 0, length};
}

span context_mention(context *ctx, const char *path, uint32_t line) {
    const uint32_t last = ctx->sources->len - 1;
    const source_file *previous = ctx->sources->len ? context_source(ctx, last) : NULL;
    const bool is_same = previous && !previous->text && strcmp(previous->path, path) == 0;
    const uint32_t file = is_same ? last : context_add_source(ctx, context_format(ctx, "%s", path), NULL, 0).file;
    return (span){file, line, line};
}

const source_file *context_source(const context *ctx, uint32_t file) {
    return &((const indexed_source *)ctx->sources->pdata[file])->file;
}

uint32_t context_source_count(const context *ctx) {
    return ctx->sources->len;
}

const char *context_text(context *ctx, span where) {
    return copy_text(ctx, context_source(ctx, where.file)->text + where.start, where.end - where.start);
}

guint last_starting_by(const GArray *items, uint32_t offset) {
    const size_t size = g_array_get_element_size((GArray *)items);
    guint low = 0, high = items->len;
    while (high - low > 1) {
        const guint middle = low + (high - low) / 2;
        if (*(const uint32_t *)(const void *)(items->data + middle * size) <= offset)
            low = middle;
        else
            high = middle;
    }
    return low;
}

void context_trace_source(context *ctx, uint32_t file, source_tracer tracer) {
    ((indexed_source *)ctx->sources->pdata[file])->tracer = tracer;
}

static const source_tracer *tracer_of(const context *ctx, span where) {
    const indexed_source *source = where.file < ctx->sources->len ? ctx->sources->pdata[where.file] : NULL;
    return source && source->tracer.origin ? &source->tracer : NULL;
}

span context_origin(const context *ctx, span where) {
    const source_tracer *tracer = tracer_of(ctx, where);
    return tracer ? tracer->origin(tracer->user, where) : where;
}

const char *context_explain(context *ctx, span where) {
    const source_tracer *tracer = tracer_of(ctx, where);
    return tracer ? tracer->explain(ctx, tracer->user, where) : NULL;
}

place context_place(const context *ctx, span where) {
    where = context_origin(ctx, where);
    const indexed_source *source = ctx->sources->pdata[where.file];
    if (!source->file.text)
        return (place){source->file.path, where.start, 0};
    const uint32_t line = last_starting_by(source->line_starts, where.start);
    const uint32_t line_start = g_array_index(source->line_starts, uint32_t, line);
    const uint32_t column = characters_before(source, where.start / BYTES_PER_COUNT, where.start) -
                            characters_before(source, line_start / BYTES_PER_COUNT, line_start);
    return (place){source->file.path, line + 1, column + 1};
}

span context_line(const context *ctx, span where) {
    const indexed_source *source = ctx->sources->pdata[where.file];
    const uint32_t line = last_starting_by(source->line_starts, where.start);
    const uint32_t *starts = &g_array_index(source->line_starts, uint32_t, line);
    uint32_t end = line + 1 < source->line_starts->len ? starts[1] : source->file.length;
    while (end > starts[0] && (source->file.text[end - 1] == '\n' || source->file.text[end - 1] == '\r'))
        end--;
    return (span){where.file, starts[0], end};
}

struct diagnostics **context_diagnostics(context *ctx) {
    return &ctx->diagnostics;
}
