/* The runtime is found beside lrnnc itself, so a build folder and an installed tree both work from anywhere. */
#define _XOPEN_SOURCE 700 /* for realpath */
#include "driver/driver.h"

#include "base/cleanup.h"
#include "base/diagnostics.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__x86_64__) || defined(__i386__)
#define HOST_FLAG "-march=native"
#elif defined(__aarch64__) || defined(__powerpc64__)
#define HOST_FLAG "-mcpu=native"
#else
#define HOST_FLAG ""
#endif

static char *own_path(const char *invoked_as) {
    char *path = realpath("/proc/self/exe", NULL);
    if (path)
        return path;
    char *found = g_find_program_in_path(invoked_as);
    path = found ? realpath(found, NULL) : NULL;
    g_free(found);
    return path;
}

const char *find_runtime(context *ctx, const char *invoked_as) {
    const char *self = context_own(ctx, own_path(invoked_as), free);
    const char *folder = context_own(ctx, g_path_get_dirname(self ? self : invoked_as), g_free);
    const char *places[] = {folder, context_own(ctx, g_canonicalize_filename("../lib/lrnn", folder), g_free),
                            /* where `pip install --target` leaves it */
                            context_own(ctx, g_canonicalize_filename("../lrnn/tools", folder), g_free)};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if (g_file_test(context_format(ctx, "%s/liblrnn.a", places[i]), G_FILE_TEST_IS_REGULAR))
            return places[i];
    report_error(ctx, NOWHERE, "cannot find the runtime: liblrnn.a is neither in '%s' nor in '%s'", places[0],
                 places[1]);
    return NULL;
}

/* Splits as a shell would, but expands nothing. */
static bool add_words(GPtrArray *words, context *ctx, const char *text) {
    char **split = NULL;
    GError *error = NULL;
    const bool is_split = g_shell_parse_argv(text, NULL, &split, &error) || error->code == G_SHELL_ERROR_EMPTY_STRING;
    if (!is_split)
        report_error(ctx, NOWHERE, "cannot split '%s' into words: %s", text, error->message);
    g_clear_error(&error);
    for (char **word = context_own(ctx, split, (GDestroyNotify)g_strfreev); word && *word; word++)
        g_ptr_array_add(words, *word);
    return is_split;
}

void add_compile_flags(GPtrArray *words, context *ctx, const char *runtime) {
    add_words(words, ctx, "-O3 " HOST_FLAG " -ffp-contract=fast -fno-math-errno " LRNN_SANITIZERS);
    g_ptr_array_add(words, (void *)context_format(ctx, "-I%s/include", runtime));
}

void add_link_flags(GPtrArray *words, context *ctx, const char *runtime) {
    g_ptr_array_add(words, (void *)context_format(ctx, "%s/liblrnn.a", runtime));
    /* The manylinux wheel has static libraries there, for a system without development packages. */
    g_ptr_array_add(words, (void *)context_format(ctx, "-L%s", runtime));
    add_words(words, ctx, LRNN_LIBS " " LRNN_SANITIZERS);
}

/* One symbol draws the whole API from the runtime. Its calls stay inside the library, so that models do not mix, and
 * the library is never unloaded, as its idle threads may outlive its use. */
static void add_library_flags(GPtrArray *words, context *ctx, const char *runtime) {
#ifdef __APPLE__
    (void)runtime;
    add_words(words, ctx, "-dynamiclib -fvisibility=hidden -Wl,-u,_lrnn_instance_new");
#else
    add_words(words, ctx, "-shared -fPIC -fvisibility=hidden -Wl,-u,lrnn_instance_new,-Bsymbolic,-z,nodelete -Xlinker");
    g_ptr_array_add(words, (void *)context_format(ctx, "--version-script=%s/include/exports.map", runtime));
#endif
}

static const char *variable_or(const char *name, const char *fallback) {
    const char *value = g_getenv(name);
    return value && value[strspn(value, " \t")] ? value : fallback;
}

output_kind kind_of_output(const char *path) {
    if (g_str_has_suffix(path, ".c"))
        return OUTPUT_TEXT;
    return g_str_has_suffix(path, ".so") || g_str_has_suffix(path, ".dylib") ? OUTPUT_LIBRARY : OUTPUT_TRAINER;
}

/* MPI's wrapper is told to use the same C compiler as without it. */
static char **environment_for(context *ctx, output_kind kind) {
    static const char *const wrapped[] = {"OMPI_CC", "MPICH_CC"};
    char **environment = g_get_environ();
    for (size_t i = 0; kind == OUTPUT_MPI_TRAINER && i < G_N_ELEMENTS(wrapped); i++)
        environment = g_environ_setenv(environment, wrapped[i], variable_or("CC", LRNN_CC), false);
    return context_own(ctx, environment, (GDestroyNotify)g_strfreev);
}

static bool run_compiler(context *ctx, output_kind kind, const char *runtime, const char *source, const char *binary) {
    GPtrArray *command = context_list(ctx);
    const bool uses_mpi = kind == OUTPUT_MPI_TRAINER;
    if (!add_words(command, ctx, uses_mpi ? variable_or("MPICC", "mpicc") : variable_or("CC", LRNN_CC)))
        return false;
    add_compile_flags(command, ctx, runtime);
    g_ptr_array_add(command, "-pipe"); /* so the assembler works beside the compiler */
    if (kind == OUTPUT_LIBRARY)
        add_library_flags(command, ctx, runtime);
    g_ptr_array_add(command, (void *)source);
    add_link_flags(command, ctx, runtime);
    /* Copying the runtime's debugging sections is half of the linker's work. The symbols stay, for profilers. */
    if (!*LRNN_SANITIZERS && !strstr(variable_or("CFLAGS", ""), "-g"))
        g_ptr_array_add(command, "-Wl,-S");
    g_ptr_array_add(command, "-o");
    g_ptr_array_add(command, (void *)binary);
    if (!add_words(command, ctx, variable_or("CFLAGS", "")))
        return false;
    g_ptr_array_add(command, NULL);

    GError *error = NULL;
    int status;
    const char *compiler = command->pdata[0];
    if (!run_child(&status, (char **)command->pdata, environment_for(ctx, kind), &error))
        report_error(ctx, NOWHERE,
                     uses_mpi ? "--mpi needs MPI, but '%s' cannot be run; install it (Debian: libopenmpi-dev and "
                                "openmpi-bin), or set $MPICC: %s"
                              : "cannot run the C compiler '%s'; set $CC to one: %s",
                     compiler, error->message);
    else if (status != 0)
        report_error(ctx, NOWHERE, "the C compiler '%s' failed: it %s %d", compiler,
                     WIFEXITED(status) ? "ended with status" : "was killed by signal",
                     WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    const bool is_built = !error && status == 0;
    g_clear_error(&error);
    return is_built;
}

static const GString *build_in(context *ctx, const char *folder, output_kind kind, const char *runtime,
                               const GString *code, GError **error) {
    const char *source = remove_at_end(context_format(ctx, "%s/model.c", folder));
    const char *binary = remove_at_end(context_format(ctx, "%s/model", folder));
    /* GCC copies the path of a header with inline assembly into its output unescaped, so an odd one goes by a link. */
    const char *link = remove_at_end(context_format(ctx, "%s/runtime", folder));
    if (strpbrk(runtime, "\"\n") && symlink(runtime, link) == 0)
        runtime = link;
    GString *built = context_new(ctx, GString, 1);
    if (!g_file_set_contents_full(source, code->str, (gssize)code->len, G_FILE_SET_CONTENTS_NONE, 0600, error))
        return NULL;
    if (!run_compiler(ctx, kind, runtime, source, binary))
        return NULL;
    if (!g_file_get_contents(binary, &built->str, &built->len, error))
        return NULL;
    context_own(ctx, built->str, g_free);
    return built;
}

const GString *build_binary(context *ctx, output_kind kind, const char *runtime, const GString *code) {
    g_autoptr(GError) error = NULL;
    const char *made = context_own(ctx, g_dir_make_tmp("lrnnc-XXXXXX", &error), g_free);
    /* An absolute path cannot be taken for an option of the C compiler. */
    const char *folder = made ? remove_at_end(context_own(ctx, g_canonicalize_filename(made, NULL), g_free)) : NULL;
    const GString *built = folder ? build_in(ctx, folder, kind, runtime, code, &error) : NULL;
    if (error)
        report_error(ctx, NOWHERE, "cannot build in a temporary folder, which $TMPDIR chooses: %s", error->message);
    remove_now();
    return built;
}
