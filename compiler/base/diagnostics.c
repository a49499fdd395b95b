/* Collects diagnostics, and renders them only at the end, each with its source line and a caret:
 *
 *     t.lrnn:1:9: error: unknown special predicate '@nq'; did you mean '@neq'?
 *         1 | h(X) :- @nq(X, a).
 *           |         ^~~~~~~~~ */
#include "base/diagnostics.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_ERRORS = 100,
    MOST_LIKE_WARNINGS = 5, /* generated templates repeat one slip in hundreds of rules */
    BYTES_BEFORE_CARET = 80,
    BYTES_OF_LINE = 160,
};

typedef enum { SEVERITY_ERROR, SEVERITY_WARNING, SEVERITY_NOTE } severity;

typedef struct diagnostic {
    severity severity;
    span span;
    const char *text;
    const char *option;      /* that controls it, or NULL */
    const char *replacement; /* of the span, in a mended line */
    const char *instance;    /* of the schema that wrote the span, or NULL */
    bool is_worded;          /* the text has its own place and source line */
    struct diagnostic *note;
} diagnostic;

typedef struct {
    bool is_silenced, is_error, is_never_error;
    uint32_t count;
} warning_state;

typedef struct diagnostics {
    GPtrArray *reported; /* of diagnostic */
    GHashTable *seen;    /* a file that is imported twice has its faults twice */
    diagnostic *last;    /* takes the next note; NULL if it was left out */
    warning_state warnings[WARNING_COUNT];
    bool warnings_are_errors, has_fatal_warning;
    uint32_t error_count, distinct_errors;
} diagnostics;

static diagnostics *state_of(context *ctx) {
    diagnostics **state = context_diagnostics(ctx);
    if (!*state) {
        *state = context_new(ctx, diagnostics, 1);
        (*state)->reported = context_list(ctx);
        (*state)->seen = context_map(ctx);
    }
    return *state;
}

const char *warning_name(warning kind) {
    static const char *const names[WARNING_COUNT] = {
        [WARN_MISSING_PREDICATE] = "missing-predicate",
        [WARN_UNREAD_PREDICATE] = "unread-predicate",
        [WARN_SINGLETON_VARIABLE] = "singleton-variable",
        [WARN_DISCONNECTED_BODY] = "disconnected-body",
        [WARN_NEGATED_VARIABLE] = "negated-variable",
        [WARN_HYPHENATED_VARIABLE] = "hyphenated-variable",
        [WARN_DOMAIN_ARITHMETIC] = "domain-arithmetic",
        [WARN_NO_EFFECT] = "no-effect",
        [WARN_REPEATED] = "repeated",
        [WARN_OVERLAPPING_FACTS] = "overlapping-facts",
        [WARN_SHIFTED_WEIGHT] = "shifted-weight",
    };
    return names[kind];
}

static bool skip_prefix(const char **text, const char *prefix) {
    const bool has_it = g_str_has_prefix(*text, prefix);
    *text += has_it ? strlen(prefix) : 0;
    return has_it;
}

bool configure_warning(context *ctx, const char *option) {
    diagnostics *state = state_of(ctx);
    const bool is_off = skip_prefix(&option, "no-");
    if (strcmp(option, "error") == 0) {
        state->warnings_are_errors = !is_off;
        return true;
    }
    const bool is_about_errors = skip_prefix(&option, "error=");
    for (warning kind = 0; kind < WARNING_COUNT; kind++) {
        if (strcmp(option, warning_name(kind)) != 0)
            continue;
        warning_state *named = &state->warnings[kind];
        if (is_about_errors) {
            named->is_error = !is_off;
            named->is_never_error = is_off;
        }
        if (!is_about_errors || !is_off)
            named->is_silenced = is_off;
        return true;
    }
    return false;
}

static diagnostic *new_diagnostic(context *ctx, severity level, span where, const char *text) {
    diagnostic *made = context_new(ctx, diagnostic, 1);
    *made = (diagnostic){.severity = level, .span = context_origin(ctx, where), .text = text};
    made->instance = context_explain(ctx, where);
    return made;
}

/* Returns NULL if it is left out: as a repeat, in another instance of a schema too, or as one more than `most`. */
static diagnostic *add(context *ctx, severity level, span where, const char *text, uint32_t *count, uint32_t most) {
    diagnostics *state = state_of(ctx);
    state->last = NULL;
    const span origin = context_origin(ctx, where);
    const char *key = context_format(ctx, "%u %u %s", origin.file, origin.start, text);
    if (!g_hash_table_add(state->seen, (void *)key) || ++*count > most)
        return NULL;
    state->last = new_diagnostic(ctx, level, where, text);
    g_ptr_array_add(state->reported, state->last);
    return state->last;
}

#define FORMAT_MESSAGE(text, ctx, format)                                                                              \
    va_list arguments;                                                                                                 \
    va_start(arguments, format);                                                                                       \
    const char *const text = context_own(ctx, g_strdup_vprintf(format, arguments), g_free);                            \
    va_end(arguments)

static diagnostic *add_error(context *ctx, span where, const char *text) {
    diagnostics *state = state_of(ctx);
    state->error_count++;
    return add(ctx, SEVERITY_ERROR, where, text, &state->distinct_errors, MOST_ERRORS);
}

void report_error(context *ctx, span where, const char *format, ...) {
    FORMAT_MESSAGE(text, ctx, format);
    add_error(ctx, where, text);
}

void report_runtime_error(context *ctx, const char *message) {
    diagnostic *added = add_error(ctx, NOWHERE, context_format(ctx, "%s", message));
    if (added)
        added->is_worded = strstr(message, ": error: ") != NULL;
}

bool error_is_shown(context *ctx) {
    return state_of(ctx)->distinct_errors < MOST_ERRORS;
}

bool warning_is_shown(context *ctx, warning kind) {
    const warning_state *named = &state_of(ctx)->warnings[kind];
    return !named->is_silenced && named->count < MOST_LIKE_WARNINGS;
}

void report_warning(context *ctx, warning kind, span where, const char *format, ...) {
    diagnostics *state = state_of(ctx);
    warning_state *named = &state->warnings[kind];
    state->last = NULL;
    if (named->is_silenced)
        return;
    const bool is_error = named->is_error || (state->warnings_are_errors && !named->is_never_error);
    state->has_fatal_warning |= is_error;
    FORMAT_MESSAGE(text, ctx, format);
    diagnostic *added =
        add(ctx, is_error ? SEVERITY_ERROR : SEVERITY_WARNING, where, text, &named->count, MOST_LIKE_WARNINGS);
    if (added)
        added->option = context_format(ctx, "-W%s%s", is_error ? "error=" : "", warning_name(kind));
}

static void add_note(context *ctx, span where, const char *text, const char *replacement) {
    diagnostics *state = state_of(ctx);
    if (!state->last)
        return;
    state->last = state->last->note = new_diagnostic(ctx, SEVERITY_NOTE, where, text);
    state->last->replacement = replacement;
}

void report_note(context *ctx, span where, const char *format, ...) {
    FORMAT_MESSAGE(text, ctx, format);
    add_note(ctx, where, text, NULL);
}

void report_mended_line(context *ctx, span where, const char *replacement) {
    add_note(ctx, where, "write it like this", replacement);
}

const char *did_you_mean(context *ctx, const char *name) {
    return name ? context_format(ctx, "; did you mean '%s'?", name) : "";
}

uint32_t error_count(context *ctx) {
    return state_of(ctx)->error_count;
}

bool compilation_failed(context *ctx) {
    return error_count(ctx) > 0 || state_of(ctx)->has_fatal_warning;
}

/* Appends users' text so that it cannot steer a terminal. Returns the columns that it takes. */
static uint32_t print_safely(GString *out, const char *text, size_t length) {
    uint32_t width = 0;
    for (const char *end = text + length; text < end;) {
        gunichar c = g_utf8_get_char_validated(text, end - text);
        text = g_unichar_validate(c) ? g_utf8_next_char(text) : text + 1;
        c = c == '\t' ? ' ' : !g_unichar_validate(c) || g_unichar_iscntrl(c) ? 0xFFFD : c;
        g_string_append_unichar(out, c);
        width += g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
    }
    return width;
}

/* Goes back no further than a character is long, as the text may not be UTF-8. */
static uint32_t character_start(const char *text, uint32_t at, uint32_t lowest) {
    for (int back = 0; back < 3 && at > lowest && lrnn_continues_character(text[at]); back++)
        at--;
    return at;
}

static void print_source_line(GString *out, const context *ctx, const diagnostic *d, bool in_colour) {
    const char *text = context_source(ctx, d->span.file)->text;
    const span line = context_line(ctx, d->span);
    const uint32_t start = MIN(d->span.start, line.end);
    const uint32_t from = character_start(text, start - MIN(start - line.start, BYTES_BEFORE_CARET), line.start);
    const uint32_t to = line.end - from > BYTES_OF_LINE ? character_start(text, from + BYTES_OF_LINE, start) : line.end;
    const uint32_t end = CLAMP(d->span.end, start, to);

    const size_t margin_start = out->len;
    g_string_append_printf(out, "%5u", context_place(ctx, d->span).line);
    const int margin = (int)(out->len - margin_start);
    g_string_append(out, from > line.start ? " | ..." : " | ");
    const uint32_t indent = (from > line.start ? 3 : 0) + print_safely(out, text + from, start - from);
    const uint32_t width = d->replacement ? print_safely(out, d->replacement, strlen(d->replacement))
                                          : print_safely(out, text + start, end - start);
    print_safely(out, text + end, to - end);
    g_string_append_printf(out, "%s\n%*s | %*s%s^", to < line.end ? "..." : "", margin, "", (int)indent, "",
                           in_colour ? "\033[1;32m" : "");
    for (uint32_t i = 1; i < width; i++)
        g_string_append_c(out, '~');
    g_string_append(out, in_colour ? "\033[0m\n" : "\n");
}

static void print_place(GString *out, const context *ctx, span where) {
    const place at = where.file == NOWHERE.file ? (place){.path = "lrnnc"} : context_place(ctx, where);
    print_safely(out, at.path, strlen(at.path));
    if (at.line)
        g_string_append_printf(out, ":%u", at.line);
    if (at.column)
        g_string_append_printf(out, ":%u", at.column);
}

static void print_one(GString *out, const context *ctx, const diagnostic *d, bool in_colour) {
    static const char *const labels[] = {"error:", "warning:", "note:"};
    static const char *const colours[] = {"\033[1;31m", "\033[1;35m", "\033[1;36m"};
    if (d->is_worded) {
        g_string_append_printf(out, "%s%s", d->text, g_str_has_suffix(d->text, "\n") ? "" : "\n");
        return;
    }
    print_place(out, ctx, d->span);
    g_string_append_printf(out, ": %s%s%s ", in_colour ? colours[d->severity] : "", labels[d->severity],
                           in_colour ? "\033[0m" : "");
    print_safely(out, d->text, strlen(d->text));
    if (d->option)
        g_string_append_printf(out, " [%s]", d->option);
    g_string_append_c(out, '\n');
    if (d->span.file != NOWHERE.file && context_source(ctx, d->span.file)->text)
        print_source_line(out, ctx, d, in_colour);
    if (d->instance && !d->replacement) {
        g_string_append(out, "      = ");
        print_safely(out, d->instance, strlen(d->instance));
        g_string_append_c(out, '\n');
    }
}

static int compare_places(const void *left, const void *right) {
    const span a = (*(const diagnostic *const *)left)->span, b = (*(const diagnostic *const *)right)->span;
    return a.file != b.file ? ORDER(a.file, b.file) : ORDER(a.start, b.start);
}

void print_diagnostics(GString *out, context *ctx, bool in_colour) {
    diagnostics *state = state_of(ctx);
    g_ptr_array_sort(state->reported, compare_places);
    for (guint i = 0; i < state->reported->len; i++)
        for (const diagnostic *d = state->reported->pdata[i]; d; d = d->note)
            print_one(out, ctx, d, in_colour);
    g_ptr_array_set_size(state->reported, 0);
    for (warning kind = 0; kind < WARNING_COUNT; kind++) {
        if (state->warnings[kind].count > MOST_LIKE_WARNINGS)
            g_string_append_printf(out, "lrnnc: note: %u more of -W%s not shown\n",
                                   state->warnings[kind].count - MOST_LIKE_WARNINGS, warning_name(kind));
        state->warnings[kind].count = 0;
    }
    if (state->distinct_errors > MOST_ERRORS)
        g_string_append_printf(out, "lrnnc: note: %u more errors not shown\n", state->distinct_errors - MOST_ERRORS);
}

void flush_diagnostics(context *ctx) {
    GString *text = g_string_new(NULL);
    print_diagnostics(text, ctx, isatty(STDERR_FILENO) && !g_getenv("NO_COLOR") && g_strcmp0(g_getenv("TERM"), "dumb"));
    fputs(text->str, stderr);
    g_string_free(text, true);
}
