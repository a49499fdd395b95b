#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN_CHARACTERS = 60, TEXT_BLOCK_SIZE = 64 << 10 };

static GPtrArray *kept;
static GStringChunk *texts;

static void G_GNUC_PRINTF(3, 0) report(const char *place, const char *kind, const char *format, va_list arguments) {
    fprintf(stderr, "%s: %s: ", place ? place : "lrnnc import", kind);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void fail(const char *place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(place, "error", format, arguments);
    va_end(arguments);
    exit(1);
}

void fail_usage(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(NULL, "error", format, arguments);
    va_end(arguments);
    exit(2);
}

void note(const char *place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(place, "note", format, arguments);
    va_end(arguments);
}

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

const char *text_of_count(uint32_t count) {
    char digits[16];
    return keep_text(digits, (size_t)snprintf(digits, sizeof digits, "%u", count));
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

int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}
