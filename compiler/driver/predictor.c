/* The file is its own header, the runtime that it needs, the model, the weights and the exports, in that order. */
#include "driver/predictor.h"

#include "base/diagnostics.h"
#include "logic/build.h"

static const char program_part[] = "\nint main(int count, char **arguments) {\n"
                                   "    return lrnn_predictor_main(&built_in_predictor, count, arguments);\n"
                                   "}\n";

static GString *fill_in(context *ctx, const char *path, const char *prefix) {
    GString *text = g_string_append(new_code(ctx, 0).text, embedded_text(ctx, path));
    g_string_replace(text, "$prefix", prefix, 0);
    g_string_replace(text, "$PREFIX", context_own(ctx, g_ascii_strup(prefix, -1), g_free), 0);
    return text;
}

static GPtrArray *prefixed_names(context *ctx, const char *text, const char *prefix) {
    GPtrArray *found = context_list(ctx);
    for (const char *word, *end = text + strlen(text); (word = next_identifier(&text, end));)
        if (g_ascii_strncasecmp(word, prefix, strlen(prefix)) == 0 && word[strlen(prefix)] == '_')
            g_ptr_array_add(found, (char *)context_format(ctx, "%.*s", (int)(text - word), word));
    return found;
}

static void check_prefix(context *ctx, const char *header, const char *body, const char *exports, const char *prefix) {
    GString *others = g_string_append(new_code(ctx, 0).text, body);
    g_string_replace(others, exports, "", 1);
    GHashTable *taken = context_map(ctx);
    const GPtrArray *used = prefixed_names(ctx, others->str, prefix), *exported = prefixed_names(ctx, header, prefix);
    FOR_EACH (char, name, used) {
        g_hash_table_add(taken, name);
    }
    FOR_EACH (char, name, exported) {
        if (g_hash_table_remove(taken, name))
            report_error(ctx, NOWHERE, "the predictor has another use for the name '%s'; choose another --prefix",
                         name);
    }
}

void emit_predictor(GString *out, context *ctx, const compiled_template *t, const predictor_options *wanted) {
    code library = new_code(ctx, 0);
    emit_c(library.text, ctx, t);
    if (!emit_built_in_weights(&library, ctx, t, wanted->weights))
        return;
    const char *exports = fill_in(ctx, "predict/exports.c.in", wanted->prefix)->str;
    emit_line(&library, "\n%s", exports);
    GString *body = new_code(ctx, 0).text, *declarations = fill_in(ctx, "predict/exports.h.in", wanted->prefix);
    paste_runtime(body, ctx, library.text->str, program_part);

    const char *origin =
        context_format(ctx, "/* A predictor that lrnnc generated from %s. It is yours, to use on any terms.",
                       c_comment(ctx, t->prog->name));
    g_string_replace(declarations, "$calls\n", typed_calls(ctx, t->prog, wanted->prefix), 1);
    g_string_append_printf(wanted->header, "%s */\n%s", origin, declarations->str);
    check_prefix(ctx, declarations->str, body->str, exports, wanted->prefix);
    g_string_append_printf(out, "%s\n * It needs only libc and libm. With -DLRNN_MAIN it is a program. */\n%s%s%s",
                           origin, embedded_text(ctx, "predict/opening.in"), declarations->str, body->str);
}
