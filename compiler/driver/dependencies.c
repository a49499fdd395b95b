/* Names are escaped as make reads them, which differs a little between a target and a prerequisite. */
#include "driver/driver.h"

#include "base/diagnostics.h"
#include "base/output_file.h"

#include <string.h>

#define NAME "(?:\\\\.|[^\\s:\\\\])++"

/* One rule with a prerequisite on each line, then any empty rules; so not a makefile. */
static bool is_make_rule(const char *bytes, size_t size) {
    g_autoptr(GRegex) form =
        g_regex_new("\\A" NAME ": " NAME "(?: \\\\\n  " NAME ")*+\n(?:" NAME ":\n)*+\\z", G_REGEX_RAW, 0, NULL);
    return size < INT32_MAX && g_regex_match_full(form, bytes, (gssize)size, 0, 0, NULL, NULL);
}

const lrnn_file_kind make_rule = {.name = "a list of dependencies", .recognises = is_make_rule};

static void print_name(GString *out, context *ctx, const char *path, bool is_target) {
    if (strpbrk(path, "\n\r\t;=\\"))
        report_error(ctx, NOWHERE, "make cannot read the name '%s' in a dependency file", path);
    for (; *path; path++) {
        if (strchr(" #:*?[", *path) || *path == (is_target ? '%' : '|'))
            g_string_append_c(out, '\\');
        g_string_append(g_string_append_c(out, *path), *path == '$' ? "$" : "");
    }
}

bool print_dependencies(GString *out, context *ctx, const char *target, bool phony) {
    GPtrArray *inputs = context_list(ctx);
    GHashTable *seen = context_map(ctx);
    for (uint32_t file = 0; file < context_source_count(ctx); file++) {
        char *path = (char *)context_source(ctx, file)->path;
        if (g_hash_table_add(seen, path) && g_file_test(path, G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(inputs, path);
    }
    print_name(out, ctx, target, true);
    g_string_append_c(out, ':');
    for (guint i = 0; i < inputs->len; i++)
        print_name(g_string_append(out, i ? " \\\n  " : " "), ctx, inputs->pdata[i], false);
    g_string_append_c(out, '\n');
    for (guint i = 1; phony && i < inputs->len; i++) {
        print_name(out, ctx, inputs->pdata[i], true);
        g_string_append(out, ":\n");
    }
    return error_count(ctx) == 0;
}
