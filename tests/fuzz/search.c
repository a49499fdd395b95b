/* Any bytes as metarules or background knowledge and, after FUZZ_QUERIES, labelled examples. Whatever `lrnnc learn`
 * writes must compile. */
#include "input.h"

#include "base/diagnostics.h"
#include "driver/driver.h"
#include "front/front.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require_template(const char *path) {
    context *ctx = context_create();
    GString *out = g_string_new(NULL);
    const front_options options = {0};
    const syntax_tree tree = load_template(ctx, path, &options);
    program *prog = tree.statements ? check_template(ctx, &tree, &options) : NULL;
    const bool compiles = prog && backend_run(out, ctx, prog, &(backend_options){.optimise = true});
    if (!compiles)
        flush_diagnostics(ctx);
    fuzz_require(compiles, "what the search writes compiles");
    g_string_free(out, true);
    context_free(ctx);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    fuzz_part metarules = {bytes, size};
    const fuzz_part examples = fuzz_split(&metarules, FUZZ_QUERIES);
    if (!examples.bytes || g_strstr_len((const char *)bytes, (gssize)metarules.size, "import"))
        return 0;
    context *ctx = context_create();
    const char *path = fuzz_file(0, &metarules, 1), *found = context_format(ctx, "%s.lrnn", path);
    /* The length picks the options, so that an input stays two plain files. */
    const char *words[] = {path,         fuzz_file(1, &examples, 1),           "-o", found, "--seconds=1",
                           "--rounds=3", size % 2 ? "--folds=0" : "--folds=2", NULL};
    run_learn(ctx, (char *const *)words);
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    if (error_count(ctx) == 0)
        require_template(found);
    remove(found);
    context_free(ctx);
    return 0;
}
