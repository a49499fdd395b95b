/* Any bytes as a template, through every pass to C. What follows FUZZ_QUERIES, if anything, is the sample of --data. */
#include "input.h"

#include "base/diagnostics.h"
#include "driver/driver.h"
#include "front/front.h"

#include <stdlib.h>
#include <string.h>

/* Imports must stay in the scratch folder: a device or a pipe could wait for ever. */
static bool may_import_from_afar(fuzz_part template) {
    char *text = fuzz_text(template);
    const char *import = strstr(text, "import");
    const bool may = import && strchr(import, '/');
    free(text);
    return may;
}

static bool translate(GString *out, context *ctx, const char *path, const front_options *options, bool optimise) {
    const syntax_tree tree = load_template(ctx, path, options);
    if (!tree.statements)
        return false;
    print_syntax_tree(out, &tree);
    program *prog = check_template(ctx, &tree, options);
    if (!prog)
        return false;
    print_program(out, prog);
    return backend_run(out, ctx, prog, &(backend_options){.optimise = optimise, .use_doubles = options->use_doubles});
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    fuzz_part template = {bytes, size};
    const fuzz_part sample = fuzz_split(&template, FUZZ_QUERIES);
    if (may_import_from_afar(template))
        return 0;
    /* The length picks the options, so that an input stays a plain template. */
    const front_options options = {.data = sample.bytes ? fuzz_file(1, &sample, 1) : NULL,
                                   .use_doubles = size % 3 == 0};
    context *ctx = context_create();
    GString *out = g_string_new(NULL);
    const bool is_translated = translate(out, ctx, fuzz_file(0, &template, 1), &options, size % 4 != 0);
    fuzz_require(is_translated || error_count(ctx) > 0, "a refusal has a message");
    print_diagnostics(out, ctx, false);
    g_string_free(out, true);
    context_free(ctx);
    return 0;
}
