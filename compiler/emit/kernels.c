/* Prints each stage's forward and backward kernel, as calls of runtime/kernels/ with constant shapes. */
#include "emit/emit.h"

#include "logic/build.h"

typedef enum { FORWARD, BACKWARD, DIRECTIONS } direction;

static const char *const direction_names[DIRECTIONS] = {"forward", "backward"};

static const char *term_kinds(emitter *e, unsigned terms) {
    static const char *const names[] = {"LRNN_TERMS_VALUE", "LRNN_TERMS_WEIGHT", "LRNN_TERMS_PRODUCT"};
    GPtrArray *kinds = context_list(e->ctx);
    for (unsigned bit = 0; bit < G_N_ELEMENTS(names); bit++)
        if (terms >> bit & 1)
            g_ptr_array_add(kinds, (char *)names[bit]);
    return join_items(e->ctx, kinds, " | ");
}

static const char *map_name(emitter *e, const stage *s) {
    return context_format(e->ctx, "map_%u", s->id);
}

static void emit_map(emitter *e, const stage *s) {
    GPtrArray *sources = context_list(e->ctx);
    for (uint32_t i = 0; i < lrnn_stride(s->size); i++)
        add_item(e, sources, i < s->size ? "%u" : "LRNN_NONE", i < s->size ? s->map[i] : 0);
    emit_packed(e, "uint32_t", map_name(e, s), sources);
}

static const char *shape_arguments(emitter *e, const stage *s) {
    static const char *const products[] = {"0", "LRNN_SCALAR_WEIGHT", "LRNN_SCALAR_VALUE", "LRNN_ELEMENTWISE"};
    switch (s->op) {
    case OP_SUM:
        return context_format(e->ctx, "%u, %s, %s", s->size, term_kinds(e, s->terms), products[s->product]);
    case OP_LINEAR:
        return context_format(e->ctx, "%u, %u", s->size, s->input_size);
    case OP_DOT:
    case OP_COSSIM:
        return context_format(e->ctx, "%u", s->input_size);
    case OP_MAX:
    case OP_MIN:
        return context_format(e->ctx, "%u, %u", s->size, s->arity);
    case OP_CHOOSE:
        return context_format(e->ctx, "%u, %s, %s", s->size, c_bool(s->least), c_bool(s->lexicographic));
    case OP_MATMUL:
        return context_format(e->ctx, "%u, %u, %u", s->rows, s->input_size, s->size / s->rows);
    case OP_REMAP:
        return context_format(e->ctx, "%u, %u, %s", s->size, s->input_size, map_name(e, s));
    case OP_PLACE:
        return context_format(e->ctx, "%u, %u, %u", s->size, s->input_size, s->at);
    case OP_DROPOUT:
        return context_format(e->ctx, "%u, %s", s->size, c_double(e->ctx, s->rate));
    case OP_LOAD:
        return context_format(e->ctx, "%u, %u", s->rows, s->size / s->rows);
    default:
        return context_format(e->ctx, "%u", s->size);
    }
}

/* Kernels that work on whole vectors come in a version for each class of stride. */
static const char *class_suffix(emitter *e, const stage *s) {
    const bool has_classes = s->op == OP_SUM || s->op == OP_LINEAR || s->op == OP_DOT || s->op == OP_LOOKUP ||
                             s->op == OP_MAX || s->op == OP_MIN || s->op == OP_ELPRODUCT || s->op == OP_SCALE ||
                             s->op == OP_BROADCAST;
    const uint32_t stride = lrnn_stride(s->op == OP_DOT ? s->input_size : s->size);
    return has_classes ? context_format(e->ctx, "_%u", MIN(stride, LRNN_BLOCK)) : "";
}

static const char *add_kernel(emitter *e, const stage *s, direction way, const stage *named_after, const code *body) {
    static const char *const parameters[] = {"const lrnn_pass *pass", "const lrnn_run *run", NULL};
    static const function_type kernel_type = {"void", parameters};
    const char *name = context_format(e->ctx, "%s_%s", direction_names[way], stage_word(e, named_after));
    const char *comment = way == FORWARD && s->origin ? rule_comment(e, s->origin) : NULL;
    return function_name(add_function(e->functions, &kernel_type, name, comment, body));
}

static const char *kernel_of(emitter *e, const stage *s, direction way) {
    if (way == BACKWARD && e->t->only_predicts)
        return NULL;
    if (!has_backward(s))
        return way == FORWARD ? context_format(e->ctx, "lrnn_%s_forward", operation_name(s->op)) : NULL;
    /* The operation is a function of its own, so that stages which differ only in what follows share its code. */
    stage bare = *s;
    bare.transform = (transform){0};
    code body = new_code(e->ctx, 1);
    emit_line(&body, "lrnn_%s_%s%s(pass, run, %s);", operation_name(s->op), direction_names[way], class_suffix(e, s),
              shape_arguments(e, s));
    const char *core = add_kernel(e, s, way, &bare, &body);
    if (s->transform.kind == TRANSFORM_IDENTITY)
        return core;
    const bool has_slope = s->transform.kind == TRANSFORM_LEAKYRELU;
    body = new_code(e->ctx, 1);
    if (way == FORWARD)
        emit_line(&body, "%s(pass, run);", core);
    emit_line(&body, "lrnn_%s_%s(pass, run, %u%s%s);", transform_name(s->transform.kind), direction_names[way], s->size,
              has_slope ? ", (lrnn_real)" : "", has_slope ? c_double(e->ctx, s->transform.slope) : "");
    if (way == BACKWARD)
        emit_line(&body, "%s(pass, run);", core);
    return add_kernel(e, s, way, s, &body);
}

static void add_stage(GPtrArray *rows, emitter *e, const stage *s, uint32_t cache) {
    static const char *const formats[] = {"LRNN_OPERANDS_FIXED", "LRNN_OPERANDS_TERMS", "LRNN_OPERANDS_DATA",
                                          "LRNN_OPERANDS_ROWS"};
    static const char *const links[] = {NULL, "LRNN_LINK_SIGMOID", "LRNN_LINK_SOFTMAX"};
    context *ctx = e->ctx;
    const lrnn_stage known = describe_stage(s);
    stage bare = *s;
    bare.transform = (transform){0};
    const char *forward = kernel_of(e, s, FORWARD);
    const char *backward = s->id < e->t->network->stage_count ? kernel_of(e, s, BACKWARD) : NULL;
    const bool saturates = has_backward(s) && transform_has(s->transform.kind, SATURATES);
    add_row(e, rows, stage_id(e, s),
            FIELDS({"forward", forward}, {"backward", backward},
                   {"argument", saturates ? kernel_of(e, &bare, FORWARD) : NULL}, {"size", c_count(ctx, known.size)},
                   {"pitch", c_count(ctx, known.pitch)}, {"format", formats[known.format]},
                   {"terms", known.terms ? term_kinds(e, known.terms) : NULL}, {"arity", c_count(ctx, known.arity)},
                   {"forwards_lone_input", c_bool(known.forwards_lone_input)}, {"is_random", c_bool(known.is_random)},
                   {"keeps_order", c_bool(known.keeps_order)}, {"data", stage_id(e, s->data)},
                   {"link", links[known.link]}, {"logit", stage_id(e, s->logit)}, {"lookup", stage_id(e, s->lookup)},
                   {"weight", s->weight ? weight_id(e, s->weight) : NULL},
                   {"weight_extent", c_count(ctx, known.weight_extent)},
                   {"term_extent", c_count(ctx, known.term_extent)},
                   {"product_extent", c_count(ctx, known.product_extent)},
                   {"cache", c_count(ctx, cache_extent(s) ? cache : 0)}));
}

void emit_kernels(emitter *e) {
    GPtrArray *rows = context_list(e->ctx);
    uint32_t cache = 0;
    FOR_EACH (stage, s, e->t->network->stages->stages) {
        if (s->map)
            emit_map(e, s);
        add_stage(rows, e, s, cache);
        cache += cache_extent(s);
    }
    emit_functions(&e->out, e->functions);
    emit_rows(e, "lrnn_stage", "stages", rows);
}
