#include "driver/driver.h"

#include "base/diagnostics.h"
#include "driver/predictor.h"
#include "emit/emit.h"
#include "logic/build.h"
#include "neural/neural.h"

static bool dumps(const backend_options *wanted, const char *pass) {
    return g_strcmp0(wanted->dump, pass) == 0;
}

static void print_result(GString *out, context *ctx, const compiled_template *t, const backend_options *wanted) {
    const plan *fastest = t->with_families ? t->with_families : t->plain;
    if (dumps(wanted, "families"))
        print_families(out, t->prog);
    else if (dumps(wanted, "strata"))
        print_strata(out, fastest->order);
    else if (dumps(wanted, "plan"))
        print_plan(out, t->prog, fastest);
    else if (dumps(wanted, "kernels"))
        print_stages(out, t->network->stages);
    else if (t->only_predicts)
        emit_predictor(out, ctx, t, &wanted->predictor);
    else
        emit_c(out, ctx, t);
}

bool backend_run(GString *out, context *ctx, const program *written, const backend_options *wanted) {
    program *prog = desugar(ctx, written);
    const stratification *order = stratify(ctx, prog, prog->rules);
    if (!order)
        return false;
    const GPtrArray *family_rules = wanted->optimise ? form_families(ctx, prog, order) : NULL;

    compiled_template t = {.written = written,
                           .prog = prog,
                           .traits = find_traits(ctx, written),
                           .use_doubles = wanted->use_doubles,
                           .optimise = wanted->optimise};
    t.only_predicts = wanted->predictor.header != NULL;
    schema *tables = new_schema(ctx, prog);
    t.tables = tables;
    t.plain = plan_joins(ctx, tables, prog, order);
    if (!t.plain)
        return false;
    const stratification *family_order = family_rules ? stratify(ctx, prog, family_rules) : NULL;
    t.with_families = family_order ? plan_joins(ctx, tables, prog, family_order) : NULL;
    t.layout = lay_out_weights(ctx, prog);
    t.network = lower_program(ctx, prog, wanted->optimise, !t.only_predicts && !wanted->dump);
    if (error_count(ctx) > 0)
        return false;
    print_result(out, ctx, &t, wanted);
    return error_count(ctx) == 0;
}
