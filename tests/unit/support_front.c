#include "support_front.h"

#include "base/diagnostics.h"

#include <criterion/criterion.h>
#include <stdio.h>

static void remove_path(void *path) {
    remove(path);
    g_free(path);
}

const char *write_scratch_file(context *ctx, const char *name, const char *text) {
    const char *folder = context_own(ctx, g_dir_make_tmp("lrnn-test-XXXXXX", NULL), remove_path);
    const char *path = context_own(ctx, g_build_filename(folder, name, NULL), remove_path);
    cr_assert(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    return path;
}

checked_text check_text(const char *text, const char *defaults, const char *sample) {
    context *ctx = context_create();
    const char *path = write_scratch_file(ctx, "t.lrnn", text);
    const front_options options = {.preset = defaults,
                                   .data = sample ? write_scratch_file(ctx, "e.txt", sample) : NULL};
    checked_text result = {.ctx = ctx, .tree = load_template(ctx, path, &options)};
    result.prog = result.tree.statements ? check_template(ctx, &result.tree, &options) : NULL;

    GString *messages = g_string_new(NULL), *dump = g_string_new(NULL);
    print_diagnostics(messages, ctx, false);
    g_string_replace(messages, path, "t.lrnn", 0);
    if (result.prog)
        print_program(dump, result.prog);
    result.messages = context_take(ctx, messages);
    result.dump = context_take(ctx, dump);
    return result;
}

void expect_fragments(const char *text, const char *wanted, const char *subject) {
    char **fragments = g_strsplit(wanted, "\n", -1);
    const char *rest = text;
    for (char **fragment = fragments; *fragment && rest; fragment++) {
        rest = strstr(rest, *fragment);
        cr_expect_not_null(rest, "for\n%s\nexpected\n%s\nin\n%s", subject, *fragment, text);
        rest = rest ? rest + strlen(*fragment) : NULL;
    }
    g_strfreev(fragments);
}

const char *expand_template(context *ctx, const char *text, const char *define, const char *sample) {
    front_options options = {.data = sample ? write_scratch_file(ctx, "e.txt", sample) : NULL};
    options.defines = context_list(ctx);
    if (define)
        g_ptr_array_add(options.defines, (void *)define);
    const char *path = write_scratch_file(ctx, "t.lrnn", text);
    const syntax_tree tree = load_template(ctx, path, &options);
    GString *out = g_string_new(NULL);
    if (tree.statements)
        print_expansion(out, ctx, &tree);
    print_diagnostics(out, ctx, false);
    g_string_replace(out, path, "t.lrnn", 0);
    return context_take(ctx, out);
}
