/* The importer's messages and memory. One run reports all that is wrong with its input, but shows only the first few
 * errors of each kind. Nothing that is kept is freed before the run ends. */
#include "import/support.h"

#include <inttypes.h>
#include <stdlib.h>

enum { SHOWN_CHARACTERS = 60, SHOWN_ALIKE = 5, LISTED_NAMES = 12, TEXT_BLOCK_SIZE = 64 << 10 };

/* The errors with one subject and one format. */
typedef struct {
    const void *subject;
    const char *format;
    uint64_t count;
    const char *first_hidden_place;
} error_kind;

static GHashTable *error_kinds;
static GPtrArray *cut_short; /* the kinds with errors that were not shown */
static uint64_t errors;
static GPtrArray *kept;
static GStringChunk *texts;

/* ---- Messages ---- */

static void G_GNUC_PRINTF(3, 0) report(const char *place, const char *kind, const char *format, va_list arguments) {
    fprintf(stderr, "%s: %s: ", place ? place : "lrnnc import", kind);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

static _Noreturn void stop(int status) {
    for (guint i = 0; cut_short && i < cut_short->len; i++) {
        const error_kind *kind = cut_short->pdata[i];
        note(kind->first_hidden_place, "from here on, %" PRIu64 " more of the same error", kind->count - SHOWN_ALIKE);
    }
    exit(status);
}

void fail_with(int status, const char *place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(place, "error", format, arguments);
    va_end(arguments);
    stop(status);
}

void note(const char *place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(place, "note", format, arguments);
    va_end(arguments);
}

static guint hash_kind(const void *kind) {
    return g_direct_hash(((const error_kind *)kind)->subject);
}

static gboolean is_same_kind(const void *a, const void *b) {
    const error_kind *first = a, *second = b;
    return first->subject == second->subject && strcmp(first->format, second->format) == 0;
}

void report_error(const void *subject, const char *place, const char *format, ...) {
    if (errors++ == 0) {
        error_kinds = g_hash_table_new(hash_kind, is_same_kind);
        cut_short = new_list();
    }
    const error_kind wanted = {.subject = subject, .format = format};
    error_kind *kind = g_hash_table_lookup(error_kinds, &wanted);
    if (!kind) {
        kind = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(error_kinds, kind);
    }
    if (++kind->count <= SHOWN_ALIKE) {
        va_list arguments;
        va_start(arguments, format);
        report(place, "error", format, arguments);
        va_end(arguments);
    } else if (kind->count == SHOWN_ALIKE + 1) {
        kind->first_hidden_place = place;
        g_ptr_array_add(cut_short, kind);
    }
}

uint64_t error_count(void) {
    return errors;
}

void stop_on_errors(void) {
    if (errors > 0)
        stop(1);
}

/* ---- Memory and texts that last ---- */

void *keep(void *memory) {
    if (!kept)
        kept = g_ptr_array_new();
    g_ptr_array_add(kept, memory);
    return memory;
}

GPtrArray *new_list(void) {
    return keep(g_ptr_array_new());
}

GHashTable *new_text_map(void) {
    return keep(g_hash_table_new(g_str_hash, g_str_equal));
}

char *text_of(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return keep(text);
}

char *keep_text(const char *text, size_t length) {
    if (!texts)
        texts = g_string_chunk_new(TEXT_BLOCK_SIZE);
    return g_string_chunk_insert_len(texts, text, (gssize)length);
}

/* Most rows are named so, and snprintf would take as long as reading them. */
const char *text_of_count(uint32_t count) {
    char digits[16], *const end = digits + sizeof digits, *first = end;
    do
        *--first = (char)('0' + count % 10);
    while (count /= 10);
    return keep_text(first, (size_t)(end - first));
}

const char *shown(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *out = g_string_new(NULL);
    const char *at = valid;
    for (int i = 0; *at && i < SHOWN_CHARACTERS; at = g_utf8_next_char(at), i++)
        g_string_append_unichar(out, g_unichar_iscntrl(g_utf8_get_char(at)) ? '?' : g_utf8_get_char(at));
    if (*at)
        g_string_append(out, "...");
    return keep(g_string_free(out, false));
}

const char *for_shell(const char *text) {
    bool is_plain = true;
    for (const char *at = text; *at; at++) {
        if (g_ascii_iscntrl(*at))
            return for_shell(shown(text));
        is_plain &= g_ascii_isalnum(*at) || strchr("_.,=-", *at);
    }
    return is_plain ? text : keep(g_shell_quote(text));
}

const char *listing(const GPtrArray *names) {
    GString *text = keep(g_string_new(NULL));
    for (guint i = 0; i < MIN(names->len, LISTED_NAMES); i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "", (const char *)names->pdata[i]);
    if (names->len > LISTED_NAMES)
        g_string_append_printf(text, " and %u more", names->len - LISTED_NAMES);
    return text->str;
}
