#include "backend.h"

#include "diagnostics.h"
#include "emit/emit.h"
#include "logic/desugar.h"
#include "neural/families.h"
#include "neural/ranges.h"
#include "predictor/emit_predictor.h"

static bool dumps(const backend_options *options, const char *pass) {
    return g_strcmp0(options->dump, pass) == 0;
}

static void print_result(GString *out, context *ctx, const compiled_template *t, const backend_options *options) {
    const plan *fastest = t->with_families ? t->with_families : t->plain;
    if (dumps(options, "families"))
        print_families(out, t->prog);
    else if (dumps(options, "strata"))
        print_strata(out, fastest->order);
    else if (dumps(options, "plan"))
        print_plan(out, t->prog, fastest);
    else if (dumps(options, "kernels"))
        print_stages(out, t->network->stages);
    else if (t->only_predicts)
        emit_predictor(out, ctx, t, &options->predictor);
    else
        emit_c(out, ctx, t);
}

bool backend_run(GString *out, context *ctx, program *prog, const backend_options *options) {
    find_ranges(prog);
    desugar(ctx, prog);
    const stratification *order = stratify(ctx, prog, prog->rules);
    if (!order)
        return false;
    const GPtrArray *family_rules = options->optimise ? form_families(ctx, prog, order) : NULL;

    compiled_template t = {.prog = prog, .use_doubles = options->use_doubles, .optimise = options->optimise};
    t.only_predicts = options->predictor.header != NULL;
    schema *tables = new_schema(ctx, prog);
    t.tables = tables;
    t.plain = plan_joins(ctx, tables, prog, order);
    if (!t.plain)
        return false;
    const stratification *family_order = family_rules ? stratify(ctx, prog, family_rules) : NULL;
    t.with_families = family_order ? plan_joins(ctx, tables, prog, family_order) : NULL;
    t.layout = lay_out_weights(ctx, prog);
    t.network = lower_program(ctx, prog, options->optimise);
    if (error_count(ctx) > 0)
        return false;
    print_result(out, ctx, &t, options);
    return error_count(ctx) == 0;
}
