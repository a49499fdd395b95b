#include "neural/lower.h"

#include "logic/build.h"

static const struct {
    const char *name;
    lrnn_operand_format format;
    uint32_t arity;
} operations[] = {
    [OP_DATA] = {"data", LRNN_OPERANDS_DATA, 0},        [OP_SUM] = {"sum", LRNN_OPERANDS_TERMS, 0},
    [OP_LINEAR] = {"linear", LRNN_OPERANDS_FIXED, 1},   [OP_DOT] = {"dot", LRNN_OPERANDS_FIXED, 1},
    [OP_LOOKUP] = {"lookup", LRNN_OPERANDS_DATA, 0},    [OP_COUNT] = {"count", LRNN_OPERANDS_TERMS, 0},
    [OP_MAX] = {"max", LRNN_OPERANDS_ROWS, 0},          [OP_MIN] = {"min", LRNN_OPERANDS_ROWS, 0},
    [OP_CHOOSE] = {"choose", LRNN_OPERANDS_ROWS, 1},    [OP_ELPRODUCT] = {"elproduct", LRNN_OPERANDS_FIXED, 2},
    [OP_SCALE] = {"scale", LRNN_OPERANDS_FIXED, 2},     [OP_MATMUL] = {"matmul", LRNN_OPERANDS_FIXED, 2},
    [OP_COSSIM] = {"cossim", LRNN_OPERANDS_FIXED, 2},   [OP_BROADCAST] = {"broadcast", LRNN_OPERANDS_FIXED, 1},
    [OP_REMAP] = {"remap", LRNN_OPERANDS_FIXED, 1},     [OP_PLACE] = {"place", LRNN_OPERANDS_FIXED, 1},
    [OP_LOAD] = {"load", LRNN_OPERANDS_TERMS, 0},       [OP_NORM] = {"norm", LRNN_OPERANDS_FIXED, 1},
    [OP_DROPOUT] = {"dropout", LRNN_OPERANDS_FIXED, 1},
};

const char *operation_name(operation op) {
    return operations[op].name;
}

stage_set *new_stage_set(context *ctx) {
    stage_set *set = context_new(ctx, stage_set, 1);
    *set = (stage_set){.ctx = ctx, .stages = context_list(ctx), .by_key = context_map(ctx)};
    find_stage(set, (stage){.op = OP_DATA, .size = 1});
    return set;
}

static lrnn_link link_of(const stage *s) {
    return s->transform.kind == TRANSFORM_SIGMOID   ? LRNN_LINK_SIGMOID
           : s->transform.kind == TRANSFORM_SOFTMAX ? LRNN_LINK_SOFTMAX
                                                    : LRNN_LINK_NONE;
}

static char *key_of(const stage *s) {
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%d %u %u %u %u %u %u %d %d %d %u %d %a", s->op, s->size, s->input_size, s->rows, s->arity,
                    s->at, s->terms, s->product, s->least, s->lexicographic, s->weight ? s->weight->id + 1 : 0,
                    s->transform.kind, s->transform.kind == TRANSFORM_LEAKYRELU ? s->transform.slope : 0);
    g_string_append_printf(key, " %a", s->rate);
    for (uint32_t i = 0; s->map && i < s->size; i++)
        g_string_append_printf(key, " %u", s->map[i]);
    return g_string_free(key, false);
}

stage *find_stage(stage_set *set, stage wanted) {
    char *key = key_of(&wanted);
    stage *s = g_hash_table_lookup(set->by_key, key);
    if (s) {
        g_free(key);
        return s;
    }
    s = context_new(set->ctx, stage, 1);
    *s = wanted;
    s->id = set->stages->len;
    g_ptr_array_add(set->stages, s);
    g_hash_table_insert(set->by_key, context_own(set->ctx, key, g_free), s);
    s->data = find_stage(set, (stage){.op = OP_DATA, .size = s->size});
    if (link_of(s) != LRNN_LINK_NONE) {
        wanted.transform = (transform){0};
        s->logit = find_stage(set, wanted);
    }
    return s;
}

lrnn_stage describe_stage(const stage *s) {
    const uint32_t stride = lrnn_stride(s->size);
    const bool is_extreme = s->op == OP_MAX || s->op == OP_MIN, is_plain = s->transform.kind == TRANSFORM_IDENTITY;
    lrnn_stage described = {
        .size = s->size,
        .pitch = is_extreme ? 2 * stride : stride,
        .format = (uint8_t)operations[s->op].format,
        .terms = (uint8_t)s->terms,
        .link = (uint8_t)link_of(s),
        .forwards_lone_input = is_plain && (s->op == OP_SUM || s->op == OP_CHOOSE || is_extreme),
        .keeps_order = s->op == OP_CHOOSE && !s->lexicographic,
        .is_random = s->op == OP_DROPOUT,
        .arity = is_extreme ? s->arity : operations[s->op].arity,
        .weight_extent = s->weight ? lrnn_weight_extent(s->weight->shape) : 0,
    };
    if (s->terms & LRNN_TERMS_WEIGHT)
        described.term_extent =
            s->op == OP_LOAD ? lrnn_weight_extent((lrnn_shape){s->rows, s->size / s->rows}) : stride;
    if (s->terms & LRNN_TERMS_PRODUCT)
        described.product_extent = s->product == PRODUCT_SCALAR_WEIGHT ? 1 : stride;
    return described;
}

uint32_t cache_extent(const stage *s) {
    return s->op == OP_LINEAR ? lrnn_whole_blocks(lrnn_stride(s->input_size) * s->size) : 0;
}

bool has_backward(const stage *s) {
    return s->op != OP_DATA && s->op != OP_COUNT;
}

bool can_break_down(const stage *s) {
    return s->op == OP_COSSIM || transform_has(s->transform.kind, BREAKS_DOWN);
}

void print_stages(GString *out, const stage_set *set) {
    FOR_EACH (stage, s, set->stages) {
        g_string_append_printf(out, "%u: %s of size %u", s->id, operation_name(s->op), s->size);
        if (s->weight)
            g_string_append_printf(out, " by '%s'", s->weight->name);
        if (s->transform.kind != TRANSFORM_IDENTITY)
            g_string_append_printf(out, ", then %s", transform_name(s->transform.kind));
        if (s->origin)
            g_string_append_printf(out, ", for %s", s->origin->text);
        g_string_append_c(out, '\n');
    }
}
