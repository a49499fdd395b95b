/* The passes of the back end, in order, from a checked program to C.
 *
 * Each pass is verified as soon as it has run, and `--dump PASS` prints its result in place of the C. */
#include "driver/driver.h"

#include "base/diagnostics.h"
#include "driver/predictor.h"

/* With `explains`, the wiring gets the rule neurons too. False after an error. */
static bool run_passes(compiled_template *t, context *ctx, bool explains) {
    t->traits = find_traits(ctx, t->written);
    verify_traits(t->written, t->traits);

    program *prog = desugar(ctx, t->written);
    t->sets = split_answer_sets(ctx, prog, t->only_predicts);
    if (error_count(ctx) > 0)
        return false;
    t->hiding = allow_hiding(ctx, prog);
    t->answer_plans = t->only_predicts || t->sets ? context_list(ctx) : plan_answers(ctx, prog);
    find_changes(prog, t->hiding);
    verify_desugared(prog);
    t->prog = prog;

    const stratification *order = stratify(ctx, prog, prog->rules);
    if (!order)
        return false;
    verify_strata(order);

    const GPtrArray *family_rules = t->optimise && !t->sets ? form_families(ctx, prog, order) : NULL;
    verify_families(prog);

    schema *tables = new_schema(ctx, prog);
    t->tables = tables;
    t->plain = plan_joins(ctx, tables, prog, order);
    if (!t->plain)
        return false;
    verify_plan(ctx, t->plain);

    if (family_rules) { /* a second grounder, for the examples that families can serve */
        order = stratify(ctx, prog, family_rules);
        t->with_families = order ? plan_joins(ctx, tables, prog, order) : NULL;
        if (!t->with_families)
            return false;
        verify_strata(order);
        verify_plan(ctx, t->with_families);
    }

    t->layout = lay_out_weights(ctx, prog);
    verify_layout(ctx, prog, t->layout);

    t->network = lower_program(ctx, prog, t->optimise, explains);
    if (error_count(ctx) > 0)
        return false;
    verify_wiring(prog, t->network);
    return true;
}

static void print_dump(GString *out, context *ctx, const compiled_template *t, const char *pass) {
    const plan *fastest = t->with_families ? t->with_families : t->plain;
    if (g_str_equal(pass, "traits"))
        print_traits(out, t->written, t->traits);
    else if (g_str_equal(pass, "desugared"))
        print_desugared(out, desugar(ctx, t->written)); /* as it was before the families */
    else if (g_str_equal(pass, "strata"))
        print_strata(out, fastest->order);
    else if (g_str_equal(pass, "families"))
        print_families(out, t->prog);
    else if (g_str_equal(pass, "plan"))
        print_plan(out, t->prog, fastest);
    else if (g_str_equal(pass, "layout"))
        print_layout(out, t->prog, t->layout);
    else if (g_str_equal(pass, "wiring"))
        print_wiring(out, t->prog, t->network);
    else
        print_stages(out, t->network->stages);
}

bool backend_run(GString *out, context *ctx, const program *written, const backend_options *wanted) {
    compiled_template t = {.written = written,
                           .use_doubles = wanted->use_doubles,
                           .optimise = wanted->optimise,
                           .for_gpu = wanted->for_gpu,
                           .only_predicts = wanted->predictor.header != NULL};
    if (!run_passes(&t, ctx, !t.only_predicts && !wanted->dump))
        return false;
    if (wanted->dump)
        print_dump(out, ctx, &t, wanted->dump);
    else if (t.only_predicts)
        emit_predictor(out, ctx, &t, &wanted->predictor);
    else
        emit_c(out, ctx, &t);
    return error_count(ctx) == 0;
}
