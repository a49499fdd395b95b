/* Leads from a place in an expansion back to the schema and the instance that wrote it. */
#include "front/expand.h"

enum { LONGEST_SHOWN_LINE = 200 };

static void print_instance(GString *out, const binding *b) {
    if (!b || !b->is_in_block)
        return;
    print_instance(out, b->outer);
    if (b->binder->kind != PIECE_FOR)
        return;
    g_string_append_printf(out, "%s%s=", out->len ? ", " : "", b->binder->name);
    if (b->value.kind == DATUM_LIST)
        g_string_append(out, "[...]");
    else
        print_datum(out, &b->value);
}

const char *describe_instance(context *ctx, const binding *innermost) {
    GString *out = g_string_new(NULL);
    print_instance(out, innermost);
    const char *text = context_take(ctx, out);
    return *text ? text : NULL;
}

static const stretch *stretch_at(const GArray *stretches, uint32_t offset) {
    uint32_t low = 0, high = stretches->len;
    while (high - low > 1) {
        const uint32_t middle = low + (high - low) / 2;
        if (g_array_index(stretches, stretch, middle).start <= offset)
            low = middle;
        else
            high = middle;
    }
    return &g_array_index(stretches, stretch, low);
}

const binding *bindings_at(const GArray *stretches, uint32_t offset) {
    return stretch_at(stretches, offset)->bindings;
}

/* An empty span, such as the place of a missing comma, belongs to the byte before it. */
static const stretch *stretch_of(const GArray *stretches, span where) {
    return stretch_at(stretches, where.start - (where.start == where.end && where.start > 0));
}

/* Text is copied byte for byte. A word with holes is traced as a whole. */
static uint32_t written_offset(const stretch *s, uint32_t offset, bool is_end) {
    const span written = s->piece->span;
    if (s->piece->kind == PIECE_WORD)
        return is_end ? written.end : written.start;
    return MIN(written.start + (offset - s->start), written.end);
}

static span find_origin(const void *stretches, span where) {
    const stretch *first = stretch_of(stretches, where);
    const uint32_t start = written_offset(first, where.start, where.start == where.end);
    const uint32_t end =
        where.end > where.start ? written_offset(stretch_at(stretches, where.end - 1), where.end, true) : start;
    return (span){first->piece->span.file, start, MAX(start, end)};
}

static const char *explain_origin(context *ctx, const void *stretches, span where) {
    const stretch *s = stretch_of(stretches, where);
    const char *instance = describe_instance(ctx, s->bindings);
    if (!instance && s->piece->kind != PIECE_WORD)
        return NULL;
    const span line = context_line(ctx, where);
    const uint32_t length = line.end - line.start;
    return context_format(ctx, "%s%s%sthis reads: %.*s%s", instance ? "with " : "", instance ? instance : "",
                          instance ? " " : "", (int)MIN(length, LONGEST_SHOWN_LINE),
                          context_source(ctx, line.file)->text + line.start, length > LONGEST_SHOWN_LINE ? "..." : "");
}

void trace_expansion(context *ctx, uint32_t file, const GArray *stretches) {
    if (stretches->len > 0)
        context_trace_source(ctx, file, (source_tracer){find_origin, explain_origin, stretches});
}
