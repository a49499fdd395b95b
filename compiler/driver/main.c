/* lrnnc: compiles a Lifted Relational Neural Network template to C, or on to a trainer or a library. */
#include "base/cleanup.h"
#include "base/diagnostics.h"
#include "driver/driver.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The passes, in order. Leaves in `out` the C file, or the dump that was asked for. */
static bool translate(GString *out, context *ctx, const options *o) {
    const syntax_tree tree = load_template(ctx, o->template, &o->front);
    if (!tree.statements)
        return false;
    if (g_strcmp0(o->backend.dump, "ast") == 0) {
        print_syntax_tree(out, &tree);
        return true;
    }
    if (g_strcmp0(o->backend.dump, "expanded") == 0) {
        print_expansion(out, ctx, &tree);
        return true;
    }
    program *prog = check_template(ctx, &tree, &o->front);
    if (!prog)
        return false;
    if (g_strcmp0(o->backend.dump, "checked") == 0) {
        print_program(out, prog);
        return true;
    }
    const bool is_done = backend_run(out, ctx, prog, &o->backend);
    if (o->uses_mpi && o->output)
        g_string_append(out, "\n#include \"lrnn_mpi.h\"\n");
    return is_done;
}

static void write_results(context *ctx, const options *o, const GString *out, const char *invoked_as) {
    output_kind kind = kind_of_output(o->output);
    if (o->uses_mpi && kind == OUTPUT_TRAINER)
        kind = OUTPUT_MPI_TRAINER;
    output_file outputs[3] = {{o->output, kind == OUTPUT_TEXT ? &generated_c : &built_model, out}};
    size_t count = 1;
    if (o->header)
        outputs[count++] = (output_file){o->header, &generated_c, o->backend.predictor.header};
    g_autoptr(GString) inputs = g_string_new(NULL);
    if (o->dependencies && print_dependencies(inputs, ctx, o->output, o->adds_phony_targets))
        outputs[count++] = (output_file){o->dependencies, &make_rule, inputs};
    for (size_t i = 0; i < count; i++)
        can_write_output(ctx, outputs[i].path, outputs[i].kind);
    const char *runtime = kind == OUTPUT_TEXT ? NULL : find_runtime(ctx, invoked_as);
    if (runtime && error_count(ctx) == 0)
        outputs[0].bytes = build_binary(ctx, kind, runtime, out);
    if (error_count(ctx) == 0)
        write_outputs(ctx, outputs, count);
}

static void compile(context *ctx, const options *o, const char *invoked_as) {
    GString *out = g_string_new(NULL);
    if (translate(out, ctx, o) && !compilation_failed(ctx)) {
        flush_diagnostics(ctx);
        if (o->backend.dump)
            fputs(out->str, stdout);
        else if (o->output)
            write_results(ctx, o, out, invoked_as);
    }
    g_string_free(out, true);
}

static void print_flags(context *ctx, const options *o, const char *invoked_as) {
    const char *runtime = find_runtime(ctx, invoked_as);
    GPtrArray *words = context_list(ctx);
    if (runtime && o->shows_cflags)
        add_compile_flags(words, ctx, runtime);
    if (runtime && o->shows_libs)
        add_link_flags(words, ctx, runtime);
    for (guint i = 0; i < words->len; i++)
        printf("%s%c", (const char *)words->pdata[i], i + 1 < words->len ? ' ' : '\n');
}

static int run(context *ctx, char **argv) {
    options o;
    if (!read_options(&o, ctx, argv + 1))
        return error_count(ctx) ? EXIT_BAD_USAGE : EXIT_SUCCESS;
    if (o.shows_version)
        puts("lrnnc " LRNNC_VERSION);
    else if (o.template)
        compile(ctx, &o, argv[0]);
    else
        print_flags(ctx, &o, argv[0]);
    return EXIT_SUCCESS;
}

/* The importer is a program of its own, so that lrnnc needs none of its libraries. Returns only on failure. */
static int run_importer(context *ctx, char **argv) {
    const char *runtime = find_runtime(ctx, argv[0]);
    if (runtime) {
        argv[1] = (char *)context_format(ctx, "%s/lrnn-import", runtime);
        execv(argv[1], argv + 1);
        report_error(ctx, NOWHERE, "cannot run '%s': %s", argv[1], g_strerror(errno));
    }
    return EXIT_BAD_INPUT;
}

int main(int argc, char **argv) {
    watch_for_failures("lrnnc");
    context *ctx = context_create();
    const char *command = argc > 1 ? argv[1] : "";
    const int status = g_str_equal(command, "import")  ? run_importer(ctx, argv)
                       : g_str_equal(command, "learn") ? run_learn(ctx, argv + 2)
                                                       : run(ctx, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        report_error(ctx, NOWHERE, "cannot write to standard output: %s", g_strerror(errno));
    const bool has_failed = compilation_failed(ctx);
    flush_diagnostics(ctx);
    context_free(ctx);
    return status == EXIT_SUCCESS && has_failed ? EXIT_BAD_INPUT : status;
}
