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
        return "NULL";
    if (!has_backward(s))
        return way == FORWARD ? context_format(e->ctx, "lrnn_%s_forward", operation_name(s->op)) : "NULL";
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

static void add_if_set(emitter *e, GPtrArray *fields, const char *name, uint32_t value) {
    if (value)
        add_item(e, fields, ".%s = %u", name, value);
}

/* Whether its function is increasing, but rounds large arguments of some sign to one value. */
static bool saturates(const stage *s) {
    const transform_kind kind = s->transform.kind;
    return has_backward(s) && (kind == TRANSFORM_TANH || kind == TRANSFORM_SIGMOID || kind == TRANSFORM_LUKASIEWICZ ||
                               kind == TRANSFORM_EXP);
}

static const char *fields_of(emitter *e, const stage *s, uint32_t cache) {
    static const char *const formats[] = {"FIXED", "TERMS", "DATA", "ROWS"};
    const lrnn_stage known = describe_stage(s);
    GPtrArray *fields = context_list(e->ctx);
    add_item(e, fields, "%u, %u, LRNN_OPERANDS_%s", known.size, known.pitch, formats[known.format]);
    if (known.terms)
        add_item(e, fields, "%s", term_kinds(e, known.terms));
    add_item(e, fields, ".data = %s", stage_id(e, s->data));
    add_if_set(e, fields, "arity", known.arity);
    add_if_set(e, fields, "forwards_lone_input", known.forwards_lone_input);
    add_if_set(e, fields, "is_random", known.is_random);
    add_if_set(e, fields, "keeps_order", known.keeps_order);
    if (s->logit)
        add_item(e, fields, ".link = LRNN_LINK_%s, .logit = %s",
                 known.link == LRNN_LINK_SIGMOID ? "SIGMOID" : "SOFTMAX", stage_id(e, s->logit));
    if (saturates(s)) {
        stage bare = *s;
        bare.transform = (transform){0};
        add_item(e, fields, ".argument = %s", kernel_of(e, &bare, FORWARD));
    }
    if (s->lookup)
        add_item(e, fields, ".lookup = %s", stage_id(e, s->lookup));
    if (s->weight)
        add_item(e, fields, ".weight = %s", weight_id(e, s->weight));
    add_if_set(e, fields, "weight_extent", known.weight_extent);
    add_if_set(e, fields, "term_extent", known.term_extent);
    add_if_set(e, fields, "product_extent", known.product_extent);
    add_if_set(e, fields, "cache", cache_extent(s) ? cache : 0);
    return join_items(e->ctx, fields, ", ");
}

const char *emit_further_stages(emitter *e, const stage_set *set, uint32_t first, const char *name) {
    GPtrArray *rows = context_list(e->ctx);
    uint32_t cache = 0;
    FOR_EACH (stage, s, set->stages) {
        if (s->id >= first) {
            if (s->map)
                emit_map(e, s);
            const char *forward = kernel_of(e, s, FORWARD);
            const char *backward = first ? "NULL" : kernel_of(e, s, BACKWARD);
            const char *shift = first ? context_format(e->ctx, " - %u", first) : "", *id = stage_id(e, s);
            add_item(e, rows, "[%s%s] = {%s, %s,\n        %s}", id, shift, forward, backward, fields_of(e, s, cache));
        }
        cache += cache_extent(s);
    }
    emit_functions(&e->out, e->functions);
    return emit_rows(e, "lrnn_stage", name, rows);
}

void emit_kernels(emitter *e) {
    emit_further_stages(e, e->t->network->stages, 0, "stages");
}
