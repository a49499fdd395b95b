/* Prints the tables for knowledge bases: which facts can be hidden (engine/hiding.h), and the plans that score a query
 * against all its answers (kernels/answer_plan.h). */
#include "emit/emit.h"

static void emit_restating(emitter *e, const restating *hiding) {
    GPtrArray *rows = context_list(e->ctx);
    FOR_EACH_VALUE (restatement, each, hiding->list) {
        add_row(e->ctx, rows, NULL,
                FIELDS({"query", predicate_id(e, each.query)}, {"fact", predicate_id(e, each.fact)},
                       {"hidden", predicate_id(e, each.hidden)}));
    }
    emit_line(&e->out, "#include \"engine/hiding.h\"\n");
    const char *list = emit_rows(&e->out, "lrnn_restatement", "restatements", rows);
    emit_structure(&e->out, "static const lrnn_restating restating",
                   FIELDS({"list", list}, {"count", c_count(e->ctx, rows->len)},
                          {"gone", hiding->gone ? predicate_id(e, hiding->gone) : "LRNN_NONE"},
                          {"derive", "lrnn_derive_with_hiding"}));
}

static const char *emit_table(emitter *e, const answer_plan *scoring, const char *type, const char *what,
                              const GPtrArray *rows) {
    const char *name =
        context_format(e->ctx, "%s_of_%s_%u", what, c_word(e->ctx, scoring->predicate->name), scoring->argument + 1);
    return emit_rows(&e->out, type, unique_name(e->ctx, e->taken_names, name), rows);
}

static const char *emit_parts(emitter *e, const answer_plan *scoring) {
    context *ctx = e->ctx;
    GPtrArray *rows = context_list(ctx);
    FOR_EACH_VALUE (answer_part, part, scoring->parts) {
        const predicate *candidate = part.candidate;
        const bool can_change = candidate && candidate->can_change;
        add_row(ctx, rows, NULL,
                FIELDS({"query", predicate_id(e, part.query)}, {"query_arguments", c_bits(ctx, part.query_arguments)},
                       {"candidate", candidate ? predicate_id(e, candidate) : "LRNN_NONE"},
                       {"key", c_bits(ctx, part.key)}, {"width", c_count(ctx, lrnn_size(part.query->shape))},
                       {"can_change", c_bool(can_change)},
                       {"local_arguments", can_change ? c_bits(ctx, candidate->local_arguments) : NULL}));
    }
    return emit_table(e, scoring, "lrnn_answer_part", "parts", rows);
}

static const char *emit_slices(emitter *e, const answer_plan *scoring) {
    context *ctx = e->ctx;
    GPtrArray *rows = context_list(ctx);
    FOR_EACH_VALUE (lrnn_answer_slice, slice, scoring->slices) {
        add_row(ctx, rows, NULL,
                FIELDS({"plane", c_count(ctx, slice.plane)}, {"part", c_count(ctx, slice.part)},
                       {"first", c_count(ctx, slice.first)}, {"width", c_count(ctx, slice.width)}));
    }
    return emit_table(e, scoring, "lrnn_answer_slice", "slices", rows);
}

static const char *emit_operations(emitter *e, const answer_plan *scoring) {
    static const char *const kinds[] = {"LRNN_SCORE_ADD", "LRNN_SCORE_MULTIPLY", "LRNN_SCORE_GATE",
                                        "LRNN_SCORE_FUNCTION"};
    context *ctx = e->ctx;
    GPtrArray *rows = context_list(ctx);
    FOR_EACH_VALUE (score_operation, op, scoring->operations) {
        const char *name = op.kind == LRNN_SCORE_FUNCTION ? transform_name(op.function.kind) : NULL;
        add_row(ctx, rows, NULL,
                FIELDS({"kind", kinds[op.kind]}, {"left", c_count(ctx, op.left)}, {"right", c_count(ctx, op.right)},
                       {"function", name ? c_count(ctx, op.function.kind) : NULL},
                       {"forward", name ? context_format(ctx, "lrnn_%s_of_tile", name) : NULL},
                       {"backward", name ? context_format(ctx, "lrnn_%s_slope_of_tile", name) : NULL},
                       {"parameter", op.function.slope == 0 ? NULL : c_double(ctx, op.function.slope)},
                       {"is_root", c_bool(op.function.kind == TRANSFORM_SQRT)}));
    }
    return emit_table(e, scoring, "lrnn_score_operation", "operations", rows);
}

static void add_plan(GPtrArray *rows, emitter *e, const answer_plan *scoring) {
    context *ctx = e->ctx;
    GPtrArray *opened = context_list(ctx);
    FOR_EACH (predicate, p, scoring->opened) {
        g_ptr_array_add(opened, (char *)predicate_id(e, p));
    }
    for (guint i = 0; e->t->hiding && i < e->t->hiding->assumed->len; i++)
        g_ptr_array_add(opened, (char *)predicate_id(e, g_ptr_array_index(e->t->hiding->assumed, i)));
    g_ptr_array_add(opened, "LRNN_NONE");
    const char *parts = emit_parts(e, scoring), *slices = emit_slices(e, scoring),
               *operations = emit_operations(e, scoring);
    add_row(ctx, rows, NULL,
            FIELDS({"predicate", predicate_id(e, scoring->predicate)}, {"place", c_count(ctx, scoring->argument + 1)},
                   {"sparse", scoring->sparse ? predicate_id(e, scoring->sparse) : "LRNN_NONE"},
                   {"opened", id_list(e, opened)}, {"parts", parts}, {"part_count", c_count(ctx, scoring->parts->len)},
                   {"slices", slices}, {"slice_count", c_count(ctx, scoring->slices->len)},
                   {"plane_count", c_count(ctx, scoring->plane_count)}, {"operations", operations},
                   {"operation_count", c_count(ctx, scoring->operations->len)},
                   {"has_tests", c_bool(scoring->has_tests)},
                   {"ends_in_sigmoid", c_bool(scoring->last.kind == TRANSFORM_SIGMOID)},
                   {"ends_saturating", c_bool(transform_has(scoring->last.kind, SATURATES))},
                   {"kernels", "&lrnn_kernels_of_scores"}));
}

void emit_answers(emitter *e) {
    const compiled_template *t = e->t;
    if (t->hiding) {
        emit_line(&e->out, "/* ---- The facts that queries restate ---- */\n");
        emit_restating(e, t->hiding);
    }
    if (t->answer_plans->len == 0)
        return;
    emit_line(&e->out, "/* ---- A query against all its answers ---- */\n\n#include \"kernels/scores.h\"\n");
    GPtrArray *rows = context_list(e->ctx);
    FOR_EACH (answer_plan, scoring, t->answer_plans) {
        add_plan(rows, e, scoring);
    }
    emit_rows(&e->out, "lrnn_answer_plan", "answer_plans", rows);
}
